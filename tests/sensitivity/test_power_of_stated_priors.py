"""Power-scaling with priors by class and an earlier study, against the powered densities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import rel_entr

import bayesppl as bp


def sensitivity(log_density, log_scaled):
    """The definition, by quadrature over the range that 4,000 draws would span."""

    def cdf(power):
        log_p = log_density + (power - 1) * log_scaled
        mass = np.exp(log_p - log_p.max())
        return (mass.cumsum() - mass / 2) / mass.sum()

    inside = abs(cdf(1) - 0.5) < 0.5 - 1.5e-4

    def distance(p, q):
        gap = (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)) / np.log(2)
        return np.sqrt(gap.sum() / (p + q).sum())

    p, moved = cdf(1)[inside], (cdf(power)[inside] for power in (1 / 1.01, 1.01))
    return np.mean([max(distance(p, q), distance(1 - p, 1 - q)) for q in moved]) / np.log2(1.01)


@pytest.mark.parametrize("weight", [0, 0.4])
def test_the_whole_prior_of_each_class_is_scaled(weight):
    X, y = pd.DataFrame({"test": list("+++-+-----")}), ["sick"] * 4 + ["well"] * 6
    test = bp.Categorical(base={"sick": {"+": 0.2, "-": 0.8}}, mu={"sick": 20, "well": 6})
    earlier = bp.NaiveBayes().fit(X, y, np.full(10, 5)).as_prior()
    model = bp.NaiveBayes(columns={"test": test}, prior=earlier, prior_weight=weight).fit(X, y)
    table = bp.power_sensitivity(model).sort_index()
    theta = np.linspace(0, 1, 20_001)[1:-1]
    logs = np.log([theta, 1 - theta])
    for label, stated, counts in [("sick", [4, 16], [3, 1]), ("well", [3, 3], [1, 5])]:
        likelihood = np.array(counts) @ logs
        prior = (np.array(stated) - 1) @ logs + 5 * weight * likelihood
        expected = [sensitivity(prior + likelihood, x) for x in (prior, likelihood)]
        found = table.loc[("test", "theta", label, "+"), ["prior", "likelihood"]]
        assert_allclose(found.astype(float), expected, rtol=0.02)


def test_marginals_that_are_not_scipys_are_scaled_too():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = bp.NaiveBayes(numeric=bp.MultivariateNormal(nu0=300)).fit(X, np.arange(30) % 2)
    correlations = bp.power_sensitivity(model).xs("correlation", level="parameter")
    assert (correlations["prior"] > correlations["likelihood"]).all()
