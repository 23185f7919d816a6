import numpy as np
import preliz as pz
import pymc as pm
import pytest

import bayesppl as bp
from tests import tables


def to_pymc(priors):
    X, y = tables.mixed(0)
    return bp.NaiveBayes().to_pymc(X.rename(columns={"length": "LENGTH"}), y, priors)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("sigma_mass", "variance_mass"),
        ("Variance_mass", "Did you mean 'variance_mass'"),
        ("mean_length", "Did you mean 'mean_LENGTH'"),
        ("mu", "pi"),
        ("z", "theta_colour"),
    ],
)
def test_a_prior_that_nothing_observed_depends_on_is_refused(name, hint):
    with pytest.raises(ValueError, match=f"Nothing observed depends on '{name}'.*{hint}"):
        to_pymc(lambda: pm.HalfNormal(name, dims="class"))


def test_a_misspelt_twin_and_a_potential_do_not_hide_it():
    def twins():
        sd = pm.HalfNormal("sd", dims="class")
        pm.Deterministic("variance_mass", sd**2, dims="class")
        pm.Deterministic("variance_length", sd**2, dims="class")

    with pytest.raises(ValueError, match=r"on 'variance_length', .* mean 'variance_LENGTH'"):
        to_pymc(twins)
    with pytest.raises(ValueError, match="on 'sigma_mass', 'small'"):
        to_pymc(lambda: pm.Potential("small", -pm.HalfNormal("sigma_mass")))


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_hyperpriors_potentials_and_other_observations_are_welcome():
    def priors():
        mean = pm.Normal("mean_mass", pm.Normal("centre", pm.Data("guess", 1e3)), dims="class")
        pm.Potential("alike", -pm.HalfNormal("pull") * mean.var())
        pm.Normal("pilot", mean[0], pm.HalfNormal("noise"), observed=[990, np.nan])

    assert {"centre", "pull", "noise"} < {variable.name for variable in to_pymc(priors).free_RVs}


def test_a_prior_needs_its_axes():
    with pytest.raises(ValueError, match="'mean_mass' needs dims"):
        to_pymc(lambda: pm.Normal("mean_mass"))


def test_a_prior_on_mu_that_pymc_lacks_is_named():
    model = tables.tennis(mu=pz.LogLogistic(2, 3))
    message = "PyMC cannot state the prior on μ, a PreliZ LogLogistic"
    with pytest.raises(ValueError, match=message):
        bp.verify(model)
    with pytest.raises(ValueError, match=message):
        model.to_pymc(*bp.datasets.load("tennis"))
    assert model.sample("exact", 5).posterior["mu"].min() > 0
