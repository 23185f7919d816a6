"""Comparisons and learning curves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import model_selection as ms
from sklearn.datasets import load_iris, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import bayesppl as bp
from bayesppl.evaluation.differences import correlated_t_test, signed_rank_test

X, y = load_iris(return_X_y=True)
MODELS = {"guess": DummyClassifier(), "bayes": GaussianNB()}


def chances(difference):
    return [difference.p_better, difference.p_equal, difference.p_worse]


def test_textbook_correlated_t_test():
    scores = {"a": np.array([0.02, 0.04, 0, 0.03, 0.01]), "b": np.zeros(5)}
    expected = [0.8004, 0.1759, 0.0237]
    assert_allclose(
        chances(correlated_t_test(scores, 0.2, "accuracy", 0.01, 0.9)), expected, 0, 5e-5
    )
    assert_allclose(
        chances(correlated_t_test(scores, 0.2, "error", 0.01, 0.9))[::-1], expected, 0, 5e-5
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


def test_signed_rank_test_against_a_closed_form():
    # With two wins and three losses, all infinite, the larger total weight decides.
    gains = np.array([1, 1, -1, -1, -1]) * np.inf
    rng = np.random.default_rng(1)
    prior, wins, losses = rng.dirichlet([0.5, 2, 3], 200_000).T
    regions = [wins**2 + 2 * wins * prior, prior**2 + 2 * wins * losses]
    regions.append(1 - sum(regions))
    expected = np.bincount(np.argmax(regions, axis=0)) / 200_000
    assert_allclose(signed_rank_test(gains, 0.01, np.random.RandomState(0)), expected, atol=0.01)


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
    guesses = bp.learning_curve(DummyClassifier(), X, y, sizes=[0.1, 0.5], repeats=3)
    assert guesses.table["size"].tolist() == [12, 60]
    assert_allclose(guesses.scores["score"], np.log(3))


def test_infinite_scores_keep_their_band():
    curve = bp.learning_curve(DecisionTreeClassifier(random_state=0), X, y, sizes=[6], repeats=5)
    assert curve.table.loc[0, "upper"] == np.inf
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
