"""Sample weights and prevalence, against tables in which rows are repeated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesppl as bp
from bayesppl.evaluation import make_splits

X, y = make_classification(90, 5, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(4, size=90)
PROBA = GaussianNB().fit(X, y).predict_proba(X)
SHARES = {0: 0.7, 1: 0.2, 2: 0.1}


def test_precision_at_a_prevalence():
    actual = ["sick"] * 12 + ["well"] * 88
    predicted = ["sick"] * 8 + ["well"] * 4 + ["sick"] * 2 + ["well"] * 86
    result = bp.score(actual, predicted, prevalence={"sick": 0.01})
    assert_allclose(result.per_class["precision"]["sick"], 8 / 35)
    assert_allclose(result.per_class["recall"], [2 / 3, 43 / 44])
    assert "reweighted to 1% sick, 99% well" in repr(result)
    # Bayes' rule on Jeffreys' posteriors of the two rates.
    hit, alarm = np.random.default_rng(0).beta([8.5, 2.5], [4.5, 86.5], (100_000, 2)).T
    expected = np.quantile(hit / (hit + 99 * alarm), [0.05, 0.95])
    assert_allclose(result.per_class_intervals.loc["sick"].iloc[:2], expected, rtol=0.08)


def test_weights_are_repeated_rows():
    rows, costs = np.repeat(np.arange(90), WEIGHTS), {(0, 1): 5}
    for prevalence in (None, SHARES):
        weighted, repeated = (
            bp.score(y[r], proba=PROBA[r], sample_weight=w, costs=costs, prevalence=prevalence)
            for r, w in ((np.arange(90), WEIGHTS), (rows, None))
        )
        assert_allclose(weighted.summary, repeated.summary, atol=1e-6)
        assert_allclose(weighted.per_class_intervals, repeated.per_class_intervals)
        assert_allclose(weighted.calibration(), repeated.calibration())
    weighted, repeated = (
        bp.compare({p: bp.score(y[r], proba=P[r], sample_weight=w) for p, P in both.items()})
        for both in [{"fit": PROBA, "guess": np.full((90, 3), 1 / 3)}]
        for r, w in ((np.arange(90), WEIGHTS), (rows, None))
    )
    assert_allclose(weighted.table.select_dtypes("number"), repeated.table.select_dtypes("number"))


def test_a_prevalence_gives_the_measures_of_a_table_with_that_mix():
    rows = np.repeat(np.arange(90), np.array([7, 2, 1])[y])
    moved = bp.score(y, proba=PROBA, prevalence=np.bincount(y[rows]) / len(rows))
    expected = bp.score(y[rows], proba=PROBA[rows])
    assert_allclose(moved.summary["estimate"], expected.summary["estimate"], atol=1e-6)


def test_a_row_of_no_weight_is_absent_even_if_impossible():
    result = bp.score([0, 1, 1], proba=[0.5, 0.5, 0], sample_weight=[1, 1, 0])
    assert (result.log_loss, result.impossible_rows) == (np.log(2), 0)


@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9)),
        bp.NaiveBayes(),
        make_pipeline(StandardScaler(), bp.NaiveBayes()),
    ],
)
def test_weights_reach_the_training_rows(model):
    pairs, rows = make_splits(X, y, 3).pairs, np.repeat(np.arange(90), WEIGHTS)
    repeated = [tuple(np.flatnonzero(np.isin(rows, part)) for part in pair) for pair in pairs]
    found = bp.evaluate(model, X, y, pairs, sample_weight=WEIGHTS)
    expected = bp.evaluate(model, X[rows], y[rows], repeated)
    assert_allclose(found.summary["estimate"], expected.summary["estimate"], atol=1e-5)
    found = bp.evaluate(model, X, y, test=(X, y, WEIGHTS), sample_weight=WEIGHTS)
    expected = bp.evaluate(model, X[rows], y[rows], test=(X[rows], y[rows]))
    assert_allclose(found.summary, expected.summary, atol=1e-5)


@pytest.mark.parametrize("model", [GaussianNB(), bp.NaiveBayes(), make_pipeline(bp.NaiveBayes())])
def test_leave_one_out_leaves_out_one_repeat(model):
    weights = 1 + WEIGHTS[:20]
    rows = np.repeat(np.arange(20), weights)
    found = bp.evaluate(model, X[:20], y[:20], "loo", sample_weight=weights)
    assert_allclose(found.proba[rows], bp.evaluate(model, X[rows], y[rows], "loo").proba, atol=1e-7)
    assert np.isnan(found.roc_auc)


@pytest.mark.parametrize("protocol", [{"cv": 3}, {"test": (X, y)}])
def test_a_model_predicts_under_the_prevalence(protocol):
    ours = bp.NaiveBayes(class_prior="uniform")
    search = GridSearchCV(ours, {"alpha": [1]}, cv=2)
    fixed, theirs = bp.NaiveBayes(class_prior=SHARES), GaussianNB(priors=list(SHARES.values()))
    for model, same in [
        *((model, fixed) for model in (ours, make_pipeline(ours), search)),
        (GaussianNB(), theirs),
        (GaussianNB(priors=[0.1, 0.1, 0.8]), theirs),
    ]:
        found = bp.evaluate(model, X, y, prevalence=SHARES, **protocol)
        expected = bp.evaluate(same, X, y, **protocol)
        assert_allclose(found.proba, expected.proba, atol=1e-12)
        assert (found.predicted == expected.predicted).all()


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 9}])
def test_a_model_that_knows_nothing_predicts_the_prevalence(class_weight):
    model = LogisticRegression(class_weight=class_weight, tol=1e-9)
    result = bp.evaluate(model, np.zeros((90, 1)), y == 0, 3, prevalence={True: 0.05})
    assert_allclose(result.proba[:, 1], 0.05, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prevalence": {7: 0.5}}, "names 7"),
        ({"prevalence": {0: 0.5}}, r"no share for the classes \[1, 2\]"),
        ({"prevalence": {0: 50, 1: 30, 2: 20}}, "sum to 1"),
        ({"prevalence": 0.05}, "must map the classes"),
        ({"prevalence": SHARES, "test": (X[y > 0], y[y > 0])}, r"\[0\] has none"),
        ({"prevalence": SHARES, "model": FrozenEstimator(GaussianNB().fit(X, y))}, "frozen"),
        ({"sample_weight": -WEIGHTS}, "negative"),
        ({"sample_weight": WEIGHTS[1:]}, "X has 90 rows"),
        ({"test": (X, y, 0 * WEIGHTS)}, "weight of zero"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        bp.evaluate(**{"model": GaussianNB(), "X": X, "y": y} | arguments)
