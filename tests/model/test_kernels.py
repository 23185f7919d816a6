"""The fused kernels against SciPy, on shapes that reach each of their paths."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import bayesppl as bp
from bayesppl.inference import intervals


@pytest.mark.parametrize("gaps_in_training", [False, True])
@pytest.mark.parametrize("estimate", ["plugin", "predictive"])
def test_runs_of_columns_score_as_each_does_alone(gaps_in_training, estimate):
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    X, queries = rng.normal(y[:, None], size=(90, 47)), rng.normal(size=(300, 47))
    X[:5, 30] = np.nan if gaps_in_training else 0
    queries[rng.random(queries.shape) < 0.05] = np.nan
    queries[0], queries[140, 7], queries[280] = 1e6, -1e100, 1e30
    weights = {3: 0.5, 4: 0.5, 9: 0}
    model = bp.NaiveBayes(estimate=estimate, attribute_weights=weights, class_prior="uniform")
    distribution = model.fit(X, y).posterior.factors[0].distribution(model.posterior.estimate)
    terms = np.nan_to_num(distribution.logpdf(queries[:, None]))
    expected = terms @ model.attribute_weights_.to_numpy() - np.log(3)
    assert_allclose(model.predict_joint_log_proba(queries), expected, rtol=1e-12)


@pytest.mark.parametrize("classes", [2, 8, 11])
@pytest.mark.parametrize("alpha", [1e-12, 0.5, 1e5])
def test_word_counts_of_any_size(classes, alpha):
    rng, y = np.random.default_rng(0), np.arange(44) % classes
    X = rng.poisson(0.1, (44, 300))
    queries = np.vstack([rng.poisson(rate, (4, 300)) for rate in (0, 0.05, 1, 12)]).astype(float)
    queries[5, :3] = 0.25, 2.5, 4000
    model = bp.NaiveBayes(numeric=bp.Multinomial(alpha=alpha), class_prior="uniform")
    a = alpha + np.array([X[y == k].sum(axis=0) for k in range(classes)])
    ways = (special.gammaln(a + queries[:, None]) - special.gammaln(a)).sum(axis=-1)
    lengths, totals = queries.sum(axis=1, keepdims=True), a.sum(axis=1)
    expected = ways - special.gammaln(totals + lengths) + special.gammaln(totals) - np.log(classes)
    found = model.fit(X, y).predict_joint_log_proba(sparse.csr_array(queries))
    assert_allclose(found, expected, rtol=1e-7)
    plain = model.with_params(estimate="plugin").predict_joint_log_proba(queries)
    assert_allclose(plain, queries @ np.log(a / totals[:, None]).T - np.log(classes))


def test_intervals_drawn_in_batches_are_those_of_one_batch(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    X = rng.normal(y[:, None] / 3, size=(60, 4))
    model = bp.NaiveBayes().fit(X, y)
    at_once = model.predict_interval(X[:9], random_state=0, draws=20_000)
    monkeypatch.setattr(intervals, "MOST_DRAWN", 12 * 777)
    batched = model.predict_interval(X[:9], random_state=0, draws=20_000)
    assert_allclose(batched, at_once, atol=0.02)
    monkeypatch.setattr(intervals, "MOST_SCORES", 2 * 60_000)
    assert_allclose(model.predict_interval(X[:9], random_state=0, draws=20_000), batched)


@pytest.mark.parametrize("family", [bp.Normal(), bp.Bernoulli()], ids=str)
def test_intervals_of_a_wide_model_never_hold_all_the_draws(family):
    X, y = np.random.default_rng(0).poisson(1, (40, 2000)), np.arange(40) % 8
    model = bp.NaiveBayes(numeric=family).fit(X, y)
    tracemalloc.start()
    model.predict_interval(X[:1], random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 1000 * 8 * 2000 * 8
