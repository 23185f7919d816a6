import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesppl as bp
from tests.tables import mixed


def expected_failures(model):
    updating = ["check_fit_score_takes_y", "check_n_features_in_after_fitting"]
    reason = "Quantile bins are chosen from the rows, so a second partial_fit is refused."
    return dict.fromkeys(updating, reason) if model.numeric == bp.Binned() else {}


@parametrize_with_checks(
    [
        bp.NaiveBayes(),
        bp.NaiveBayes(estimate="ml"),
        bp.NaiveBayes(numeric=bp.Multinomial()),
        bp.NaiveBayes(numeric=bp.Binned()),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_agrees(peer, params, X, y, given=None, weights=None):
    given = X if given is None else given
    model = bp.NaiveBayes(estimate="laplace", **params).fit(given, y, weights)
    peer.fit(X, y, weights)
    assert_allclose(
        model.predict_joint_log_proba(given), peer.predict_joint_log_proba(X), atol=1e-9, rtol=0
    )
    assert_allclose(model.predict_proba(given), peer.predict_proba(X), atol=1e-9, rtol=0)
    assert (model.predict(given) == peer.predict(X)).all()


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "float32": np.float32,
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [50, 120_001])
def test_gaussian(layout, rows):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=rows)
    X = rng.normal(y[:, None], 1, (rows, 6)).astype(np.float32).astype(float)
    peer = naive_bayes.GaussianNB(var_smoothing=0)
    assert_agrees(peer, {}, X, y, LAYOUTS[layout](X), rng.random(rows))


@pytest.mark.parametrize("layout", [*LAYOUTS, "text"])
@pytest.mark.parametrize("rows", [200, 200_001])
def test_categorical(layout, rows):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    X = (rng.integers(3, size=(rows, 6)) + y[:, None]) % [2, 3, 4, 5, 5, 5]
    given = pd.DataFrame(np.array(list("edcba"))[X]) if layout == "text" else LAYOUTS[layout](X)
    params = {"numeric": bp.Categorical(), "alpha": 0.4}
    assert_agrees(naive_bayes.CategoricalNB(alpha=0.4), params, X, y, given)


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.asarray]
)
@pytest.mark.parametrize("name", ["Multinomial", "Bernoulli"])
def test_words(name, form):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    X = rng.poisson(rng.gamma(0.3, size=(3, 40))[y])
    peer = getattr(naive_bayes, f"{name}NB")()
    assert_agrees(peer, {"numeric": getattr(bp, name)()}, X, y, form(X), rng.random(300))


def test_a_word_stored_twice_counts_as_a_repeat():
    twice = sparse.csr_array(([1, 1, 1], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    model = bp.NaiveBayes(numeric=bp.Multinomial()).fit(twice, [0, 1])
    assert_allclose(model.predict_proba(twice), model.predict_proba([[2, 0], [0, 1]]))
    assert twice.nnz == 3


def test_word_counts_by_hand():
    model = bp.NaiveBayes(numeric=bp.Multinomial(), estimate="ml").fit([[3, 0], [1, 2]], ["A", "B"])
    assert_allclose(model.predict_proba([[1, 0]]), [[3 / 4, 1 / 4]])


def test_a_huge_sparse_matrix_stays_sparse():
    X = sparse.eye_array(300_000, format="csr")
    for family in (bp.Multinomial(), bp.Bernoulli()):
        y = np.arange(300_000) % 2
        assert (bp.NaiveBayes(numeric=family).fit(X, y).predict(X) == y).all()


def test_pipelines():
    texts = ["win cash now", "cash cash prize", "see you at lunch", "lunch at noon"]
    spam = make_pipeline(CountVectorizer(), bp.NaiveBayes(numeric=bp.Multinomial()))
    assert spam.fit(texts, list("sshh")).predict(["cash prize", "at noon"]).tolist() == ["s", "h"]
    X, y = mixed(0)
    X = X[["length", "mass"]]
    scaled = make_pipeline(StandardScaler(), bp.NaiveBayes()).fit(X, y)
    assert_allclose(scaled.predict_proba(X), bp.NaiveBayes().fit(X, y).predict_proba(X))


def test_grid_search_reaches_into_families():
    X, y = mixed(0, rows=90)
    grid = {"mu": [1, 1e6], "numeric__nu0": [2, 5]}
    search = GridSearchCV(bp.NaiveBayes(), grid, scoring="neg_log_loss", cv=3).fit(X, y)
    assert search.best_params_["mu"] == 1
    assert len(set(search.cv_results_["mean_test_score"])) == 4
