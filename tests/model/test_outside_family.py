from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesppl as bp
from bayesppl.families import Support
from bayesppl.inference.leave_one_out import Removal
from bayesppl.sensitivity.paths import swept_priors
from bayesppl.testing import check_family
from tests.exponential import Exponential, Gamma

y = np.arange(60) % 2
X = np.random.default_rng(0).exponential(1 + 4 * y[:, None], (60, 2))
X[5, 0] = np.nan


@pytest.mark.parametrize("family", [Exponential(), Exponential(shape={0: 5}, rate={1: 9})], ids=str)
def test_the_manuals_family_keeps_the_contract(family):
    check_family(family, X, y)


def test_its_predictive_is_the_lomax():
    model = bp.NaiveBayes(numeric=Exponential(), class_prior="uniform").fit(X[:, 1:], y)
    expected = [stats.lomax.logpdf(3, 32, scale=1 + X[y == k, 1].sum()) for k in (0, 1)]
    assert_allclose(model.predict_joint_log_proba([[3]])[0] + np.log(2), expected)


def test_it_gets_the_rest_with_no_further_code(monkeypatch):
    model = bp.NaiveBayes(numeric=Exponential()).fit(X, y)
    with pytest.raises(ValueError, match="negative value, which Exponential cannot produce"):
        model.predict_proba([[-1, 1]])
    assert swept_priors(model.fitted) == ["numeric__shape"]
    assert bp.power_sensitivity(model)["likelihood"].gt(0).all()
    assert (model.simulate(50, random_state=0).X > 0).all()
    assert "rate_k ~ Gamma(2, 1)" in repr(model.summary())
    monkeypatch.setattr(Removal, "recounted", None)
    assert bp.sweep(model, X, y)["error"].min() < 0.3


def broken(**methods):
    methods = {"update": lambda b, seen: type(b)(**vars(Gamma.update(b, seen)))} | methods
    belief = dataclass(frozen=True)(type("Broken", (Gamma,), methods))
    return type("BrokenExponential", (Exponential,), {"belief": belief})()


@pytest.mark.parametrize(
    ("family", "named"),
    [
        (
            broken(update=lambda b, seen: type(b)(b.shape + seen.total, b.rate + seen.count)),
            "chain",
        ),
        (
            broken(update=lambda b, seen: type(b)(b.shape + 2 * seen.count, b.rate + seen.total)),
            "chain",
        ),
        (
            broken(likelihood=lambda b, p: stats.expon(scale=1.2 / p["rate"])),
            "mean of the likelihood",
        ),
        (broken(mode=lambda b: {"rate": (b.shape + 2) / b.rate}), "maximises the likelihood"),
        (type("Anywhere", (Exponential,), {"support": Support()})(), "outside the support"),
    ],
)
def test_a_fault_is_named(family, named):
    with pytest.raises(AssertionError, match=f"breaks the property that .*{named}"):
        check_family(family, X, y)
