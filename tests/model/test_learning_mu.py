import numpy as np
import pandas as pd
import preliz as pz
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import bayesppl as bp
from bayesppl.tuning import mu_left_out
from tests.tables import SUNNY, each_left_out, mixed, refitted, tennis


def best_by_scipy(model, name):
    def loss(log_mu):
        return -model.with_params(**{name: np.exp(log_mu)}).log_evidence()

    return np.exp(optimize.minimize_scalar(loss, bounds=(-5, 8), options={"xatol": 1e-7}).x)


def test_shared_mu_maximises_the_evidence():
    model = bp.NaiveBayes(mu="evidence").fit(*mixed(0))
    assert_allclose(model.mu_, best_by_scipy(model, "mu"), rtol=1e-4)
    X, _ = mixed(1)
    assert_allclose(model.predict_proba(X), model.with_params(mu=model.mu_).predict_proba(X))


def test_each_column_learns_its_own():
    y = np.repeat(["A", "B"], 12)
    X = pd.DataFrame(
        {"sure": y, "useless": list("xy") * 12, "partly": list("p" * 10 + "qq" + "ppp" + "q" * 9)}
    )
    model = bp.NaiveBayes(mu="evidence-per-column").fit(X, y)
    assert model.mu_[["sure", "useless"]].tolist() == [0, np.inf]
    assert_allclose(model.mu_["partly"], best_by_scipy(model, "columns__partly__mu"), rtol=1e-4)
    assert "μ = 0" in repr(model.summary())
    assert "μ = ∞" in repr(model.summary())
    alone = bp.NaiveBayes(columns={"partly": bp.Categorical(mu="evidence")}).fit(X, y)
    assert alone.mu_.to_dict() == {"partly": model.mu_["partly"]}


def test_tennis_prefers_no_dependence_at_all():
    assert tennis(mu="evidence").mu_ == np.inf


@pytest.mark.parametrize("mu", ["evidence", "evidence-per-column", pz.Gamma(2, 0.5)], ids=str)
def test_mu_is_learned_inside_each_training_part(mu):
    X, y = mixed(0, rows=12)
    held = bp.NaiveBayes(mu=mu).held_out(X, y).log_proba()
    assert_allclose(held, refitted({"mu": mu}, X, y, each_left_out(12)), atol=1e-9)


@pytest.mark.parametrize(
    ("prior", "oracle"),
    [
        (pz.Gamma(2, 0.5), stats.gamma(2, scale=2)),
        (pz.Gamma(0.1, 0.01), stats.gamma(0.1, scale=100)),
        (pz.LogNormal(0, 3), stats.lognorm(3)),
        (pz.HalfCauchy(5), stats.halfcauchy(scale=5)),
        (pz.Uniform(1, 4), stats.uniform(1, 3)),
    ],
)
def test_a_prior_on_mu_is_integrated_over(prior, oracle):
    plain, model = tennis(), tennis(mu=prior)

    def integrand(log_mu):
        fixed = plain.with_params(mu=np.exp(log_mu))
        weight = np.exp(fixed.log_evidence() + 62 + oracle.logpdf(np.exp(log_mu)) + log_mu)
        return weight * np.r_[1, np.exp(fixed.predict_joint_log_proba(SUNNY)[0])]

    low, high = np.log(np.clip(oracle.support(), 1e-6, 1e12))
    total, *joint = integrate.quad_vec(integrand, low, high, epsrel=1e-8)[0]
    assert_allclose(model.log_evidence(), np.log(total) - 62, rtol=1e-8)
    assert_allclose(np.exp(model.predict_joint_log_proba(SUNNY)[0]), joint / total, rtol=1e-6)
    assert_allclose(model.explain(SUNNY).sum(axis=1), model.predict_joint_log_proba(SUNNY)[0])
    below = integrate.quad_vec(integrand, low, np.log(model.mu_.ppf(0.2)), epsrel=1e-6)[0][0]
    assert_allclose(below / total, 0.2, atol=1e-4)


def test_a_heavy_tailed_prior_has_no_posterior_mean():
    assert tennis(mu=pz.HalfCauchy(5)).mu_.mean() == np.inf
    with pytest.raises(ValueError, match="positive numbers"):
        tennis(mu=pz.Normal(3, 1))


def long_mixed(seed):
    X, y = mixed(seed, rows=45)
    rng = np.random.default_rng(seed)
    words = {name: rng.poisson(1 + (y == "A") * i) for i, name in enumerate("pqr")}
    return X.assign(sure=y, flag=rng.integers(2, size=45), **words), y


@pytest.mark.parametrize(
    "params",
    [
        {"mu": "evidence"},
        {"mu": "evidence", "estimate": "laplace", "attribute_weights": {"colour": 0.5}},
        {
            "mu": "evidence",
            "columns": {tuple("pqr"): bp.Multinomial(), "shape": {"mu": "evidence"}},
        },
        {"mu": "evidence", "columns": {tuple("pqr"): bp.Bernoulli()}, "estimate": "plugin"},
        {"mu": "evidence-per-column", "columns": {"shape": {"mu": 3}}},
        {"mu": pz.LogNormal(0, 2), "columns": {tuple("pqr"): bp.Multinomial()}},
    ],
    ids=range(6),
)
def test_leave_one_out_learns_mu_again_without_recounting(params, monkeypatch):
    X, y = long_mixed(0)
    expected = refitted(params, X, y, each_left_out(45)[:15], "predict_joint_log_proba")
    monkeypatch.setattr(mu_left_out, "leave_one_out_deciding", None)
    monkeypatch.setattr(mu_left_out, "MOST_TERMS", 43 * 3 * 4 * 30)
    found = bp.NaiveBayes(**params).held_out(X, y).joint_log_proba()
    # The search for μ stops at steps of 6e-5 in its log, and rounding may tip it to the next.
    assert_allclose(found[:15], expected, atol=1e-4)
    assert np.median(np.abs(found[:15] - expected)) < 1e-8
