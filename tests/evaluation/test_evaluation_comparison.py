"""Comparisons and learning curves."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import model_selection as ms
from sklearn.datasets import load_iris, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import bayesppl as bp
from bayesppl.evaluation.differences import Pairing, correlated_t_test
from bayesppl.evaluation.signed_rank import signed_rank_test

X, y = load_iris(return_X_y=True)
MODELS = {"guess": DummyClassifier(), "bayes": GaussianNB()}


def chances(difference):
    return [difference.p_better, difference.p_equal, difference.p_worse]


def test_textbook_correlated_t_test():
    scores = {"a": np.array([0.02, 0.04, 0, 0.03, 0.01]), "b": np.zeros(5)}
    expected = [0.8004, 0.1759, 0.0237]
    assert_allclose(
        chances(correlated_t_test(scores, Pairing(0.2), "accuracy", 0.01, 0.9)), expected, 0, 5e-5
    )
    assert_allclose(
        chances(correlated_t_test(scores, Pairing(0.2), "error", 0.01, 0.9))[::-1],
        expected,
        0,
        5e-5,
    )


def test_compare_pairs_the_folds():
    cv = ms.RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    guess, bayes = (
        -ms.cross_val_score(model, X, y, cv=cv, scoring="neg_log_loss") for model in MODELS.values()
    )
    posterior = stats.t(9, np.mean(bayes - guess), np.std(bayes - guess, ddof=1) * 0.35**0.5)
    [found] = bp.compare(MODELS, X, y, 5, repeats=2).differences
    assert (found.model, found.baseline, found.verdict) == ("bayes", "guess", "better")
    assert_allclose([found.lower, found.upper], posterior.interval(0.9))
    assert_allclose(found.density["density"], posterior.pdf(found.density["difference"]))


def test_one_test_set_pairs_the_rows():
    comparison = bp.compare(MODELS, X, y, "holdout", metric="error")
    guess, bayes = (1.0 * (r.predicted != r.actual) for r in comparison.results.values())
    [found] = comparison.differences
    assert_allclose(
        [found.lower, found.upper], stats.ttest_rel(bayes, guess).confidence_interval(0.9)
    )


def test_evaluations_compare_only_on_the_same_splits():
    results = {name: bp.evaluate(model, X, y, 3) for name, model in MODELS.items()}
    assert bp.compare(results).table.equals(bp.compare(MODELS, X, y, 3).table)
    results["other"] = bp.evaluate(GaussianNB(), X, y, 3, random_state=1)
    with pytest.raises(ValueError, match="'other' was not evaluated on the same splits"):
        bp.compare(results)


@pytest.mark.parametrize("cv", [5, "loo", "holdout"])
def test_scores_made_elsewhere_compare_on_the_same_rows(cv):
    guess, bayes = (bp.evaluate(model, X, y, cv) for model in MODELS.values())
    given = bp.score(bayes.actual, proba=bayes.proba[:, ::-1], classes=[2, 1, 0])
    found = bp.compare({"bayes": given, "guess": guess}).pair("bayes", "guess")
    expected = bp.compare({"bayes": bayes, "guess": guess}).pair("bayes", "guess")
    assert_allclose([found.lower, found.upper], [expected.lower, expected.upper])
    with pytest.raises(ValueError, match="same splits or rows"):
        bp.compare({"guess": guess, "reversed": bp.score(bayes.actual[::-1], proba=bayes.proba)})


def test_auc_is_paired_by_fold():
    table, labels = make_classification(flip_y=0, random_state=0)
    cv = ms.StratifiedKFold(5)
    by_fold = ms.cross_val_score(GaussianNB(), table, labels, cv=cv, scoring="roc_auc")
    [found] = bp.compare(MODELS, table, labels, cv, metric="roc_auc").differences
    assert_allclose(found.difference, by_fold.mean() - 0.5)
    assert_allclose(found.scale, by_fold.std(ddof=1) * (1 / 5 + 1 / 4) ** 0.5)


def test_a_name_in_a_plot_stays_text():
    name, tree = "$5_{ to $10", DecisionTreeClassifier(random_state=0)
    labels = np.array([name, "$b^$", "c"])[y]
    comparison = bp.compare(
        {name: GaussianNB(), "$^$": tree, "guess": MODELS["guess"]}, X, labels, 3
    )
    models = {"$^$": bp.NaiveBayes(estimate="laplace"), name: bp.NaiveBayes()}
    tables = {name: (X, labels), "other": (X[::2], y[::2])}
    for figure in (
        bp.plots.difference(comparison),
        bp.plots.difference(comparison.pair(name, "guess")),
        bp.plots.calibration(comparison),
        bp.plots.confusion(comparison.results[name]),
        bp.plots.learning_curve(bp.learning_curve(models, X, labels, sizes=[9], repeats=2)),
        bp.plots.experiment(bp.compare_many(models, tables, sizes=[5, 9], repeats=2)),
        bp.plots.experiment(bp.compare_many(models, tables, cv=2)),
    ):
        figure.canvas.draw()
        assert any(name in text.get_text() for text in figure.findobj(Text))
        plt.close(figure)


def test_zero_and_infinite_differences_get_plain_answers():
    tree = DecisionTreeClassifier(random_state=0)
    models = {"a": GaussianNB(), "b": GaussianNB(), "tree": tree, "twin": tree}
    comparison = bp.compare(models, X, y, 3, rope=0)
    assert chances(comparison.pair("a", "b")) == [0, 1, 0]
    assert chances(comparison.pair("a", "tree")) == [1, 0, 0]
    assert comparison.pair("tree", "twin").verdict == "undefined"
    assert "same in every split" in repr(comparison.pair("a", "b"))
    for sentence in ("identical", "of tree is infinite", "of both is infinite"):
        assert sentence in repr(comparison)


@pytest.mark.parametrize("huge", [1, 3, 15, 29])
def test_huge_losses_cannot_hide_a_model_that_wins_every_split(huge):
    rng = np.random.default_rng(huge)
    sound = rng.normal(0.7, 0.1, 30)
    wild = sound + rng.uniform(0.02, 0.2, 30)
    wild[:huge] = 10 ** rng.uniform(2, 10, huge)
    found = correlated_t_test({"wild": wild, "sound": sound}, Pairing(0.1), "log_loss", 0.01, 0.9)
    assert (found.verdict, found.winner, found.wins, found.losses) == ("worse", "sound", 0, 30)
    assert 0 < found.lower < found.difference < found.upper
    assert "wild wins 0 and loses 30 of 30 splits" in repr(found)


def test_capping_never_favours_the_model_with_the_worse_mean():
    scores = {"wild": np.r_[50, np.full(29, 0.5)], "sound": np.full(30, 0.7)}
    found = correlated_t_test(scores, Pairing(0.1), "log_loss", 0.01, 0.9)
    assert (found.verdict, found.wins) == ("undecided", 29)


def test_one_ruinous_row_decides_as_an_infinite_one_does():
    rng = np.random.default_rng(0)
    table = np.r_[np.zeros(19), 1, rng.normal(size=20)][:, None]
    labels = np.repeat([0, 1], 20)
    models = {"textbook": GaussianNB(), "guess": DummyClassifier()}
    comparison = bp.compare(models, table, labels, "loo")
    assert np.sum(comparison.results["textbook"].terms("log_loss") > 1000) == 1
    assert comparison.differences[0].winner == "guess"


@pytest.mark.parametrize("cv", ["loo", 10])
def test_noise_seldom_has_a_winner_even_with_no_rope(cv):
    rng, named = np.random.default_rng(0), []
    models = {name: bp.NaiveBayes(estimate=name) for name in ("laplace", "predictive")}
    for _ in range(30):
        noise = pd.DataFrame(rng.choice(list("abc"), (300, 5)))
        [found] = bp.compare(models, noise, rng.integers(2, size=300), cv, rope=0).differences
        named.append(found.winner is not None or found.lower * found.upper > 0)
    assert np.mean(named) <= 0.1


def test_signed_rank_test_against_a_closed_form():
    # Of gains of one size, wins cancel losses, and the prior's two decide the pairs they are in.
    gains = np.array([1, 1, 1, 1, 1, -1]) * np.inf
    top, bottom, wins, losses = np.random.default_rng(1).dirichlet([0.6, 0.6, 5, 1], 200_000).T
    better, worse = (
        own**2 + prior**2 + 2 * prior * (wins + losses)
        for own, prior in ((wins, top), (losses, bottom))
    )
    expected = np.bincount(np.argmax([better, 1 - better - worse, worse], axis=0)) / 200_000
    assert_allclose(signed_rank_test(gains, 0.01, np.random.RandomState(0)), expected, atol=0.02)


@pytest.mark.parametrize("tables", [2, 3, 4, 5, 6, 7])
def test_equal_models_seldom_get_a_verdict_over_tables(tables):
    # Between equal models every pattern of signs is as likely as any other.
    signs = np.array(list(product([-1, 1], repeat=tables)))
    rng = np.random.RandomState(0)
    verdicts = [signed_rank_test(g, 0, rng).verdict for g in signs * np.arange(1, tables + 1)]
    assert np.isin(verdicts, ["better", "worse"]).mean() <= 0.1


def test_compare_many():
    tables = {f"table {seed}": make_classification(random_state=seed) for seed in range(6)}
    many = bp.compare_many(MODELS | {"twin": GaussianNB()}, tables, cv=3, metric="error")
    assert many.table["verdict"].tolist() == ["better", "better", "practically equal"]
    assert many.table[["wins", "ties"]].to_numpy().tolist() == [[6, 0], [6, 0], [0, 6]]
    errors = many.scores.set_index(["table", "model"])["error"]
    assert errors["table 4", "bayes"] == bp.evaluate(GaussianNB(), *tables["table 4"], 3).error
    assert "signed-rank" in repr(many)


def test_learning_curve():
    curve = bp.learning_curve(MODELS, X, y, 5, sizes=[3, 30, 120], metric="error")
    table = curve.table.set_index(["model", "size"])
    assert_allclose(table.loc["guess", "mean"], 2 / 3)
    assert_allclose(table["mean"]["bayes", 120], bp.evaluate(GaussianNB(), X, y, 5).error)
    # Stratified parts leave the guess at exactly a third for each class.
    guesses = bp.learning_curve(DummyClassifier(), X, y, sizes=[0.1, 0.5], repeats=3, stratify=True)
    assert guesses.table["size"].tolist() == [12, 60]
    assert_allclose(guesses.scores["score"], np.log(3))


def test_infinite_losses_are_capped_and_counted():
    curve = bp.learning_curve(DecisionTreeClassifier(random_state=0), X, y, sizes=[6], repeats=5)
    assert_allclose(curve.scores["score"], -np.log(1e-15) * curve.scores["error"])
    assert curve.table.loc[0, "infinite"] == np.count_nonzero(curve.scores["error"]) > 0
    assert "infinite" in repr(curve)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.compare({"a": GaussianNB()}, X, y), "two or more models"),
        (lambda: bp.compare(MODELS), "with X and y"),
        (lambda: bp.compare(MODELS, X, y, metric="f"), "metric must be one of"),
        (lambda: bp.compare(MODELS, X, y, rope=-1), "rope must"),
        (lambda: bp.compare(MODELS, X, y, 2, metric="cost"), "needs costs="),
        (lambda: bp.compare(MODELS | {"svm": LinearSVC()}, X, y, 2), "'svm' needs probabilities"),
        (lambda: bp.compare_many(MODELS, {"a": (X, y[1:]), "b": (X, y)}), "table 'a'"),
        (lambda: bp.learning_curve(MODELS, X, y, sizes=[500]), "between 1 and 120"),
        (lambda: bp.learning_curve(MODELS, X, y, "loo"), "needs folds or a holdout"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
