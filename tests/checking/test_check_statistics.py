"""The pieces of a check, each against a refit, SciPy or enumeration."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.metrics import mutual_info_score

import bayesppl as bp
from bayesppl.checking import pairs
from bayesppl.checking.association import Coded, associate
from bayesppl.checking.shapes import shapes_of
from bayesppl.checking.tails import Asked, Tails, held_out_tails


def tails_of_first_class(model, X, y):
    (factor,) = model.fit(X, y).posterior.factors
    values = model.fitted.encode(X).values[0][:][y == 0]
    asked = Asked(0, values, np.ones(values.shape, bool), np.zeros(values.shape))
    return held_out_tails(factor, asked)


def refitted_density(model, X, y, row):
    rest = model.with_params().fit(np.delete(X, row, 0), np.delete(y, row))
    return lambda x: np.exp(rest.explain(np.reshape(x, (-1, 1))).to_numpy()[::2, -1])


@pytest.mark.parametrize("family", [bp.Normal(), bp.LogNormal(), bp.Normal(m0={0: 3}, nu0=9)])
def test_a_tail_is_the_integral_of_a_refit_density(family):
    X, y = np.random.default_rng(0).lognormal(size=(12, 1)), np.repeat([0, 1], 6)
    model = bp.NaiveBayes(numeric=family)
    tails, density = tails_of_first_class(model, X, y), refitted_density(model, X, y, 2)
    # Over log x, with the nodes of one rule, so that the model is asked once.
    above, _ = integrate.fixed_quad(
        lambda t: density(X[2, 0] * np.exp(t)) * X[2, 0] * np.exp(t), 0, 40, n=400
    )
    assert tails.at_least[2, 0] == pytest.approx(above, abs=1e-5)
    assert tails.at_most[2, 0] == pytest.approx(1 - above, abs=1e-5)


def test_both_tails_of_a_count_hold_its_own_probability():
    X, y = np.array([[3, 1, 4, 1, 5, 9, 2, 6.0]]).T, np.repeat([0, 1], 4)
    model = bp.NaiveBayes(numeric=bp.Poisson())
    tails, chances = tails_of_first_class(model, X, y), refitted_density(model, X, y, 2)(range(5))
    assert tails.at_most[2, 0] == pytest.approx(chances.sum())
    assert tails.at_least[2, 0] == pytest.approx(1 - chances[:4].sum())


def test_levels_are_taken_from_the_commonest():
    X, y = pd.DataFrame({"x": list("cbba" + "ccc")}), np.repeat([0, 1], [4, 3])
    tails = tails_of_first_class(bp.NaiveBayes(), X, y)
    # Without a b, the first class has one each of c, b and a, and so 2/6 for each.
    assert (tails.at_most[1, 0], tails.at_least[1, 0]) == pytest.approx((4 / 6, 4 / 6))


def test_misfit_is_the_distance_of_the_density_from_the_uniform():
    u = np.sqrt((np.arange(100_000) + 0.5) / 100_000)[:, None]  # Its density is 2u.
    assert shapes_of([(0, Tails(u, 1 - u))], 1, 1).misfit == pytest.approx(3**-0.5, abs=1e-3)
    halves = Tails(np.array([[0.5], [1.0]] * 50), np.array([[1.0], [0.5]] * 50))
    assert shapes_of([(0, halves)], 1, 1).p_value == pytest.approx(1)


def association_of(a, b, are_numbers):
    strata = np.zeros(len(a), int)
    coded = Coded.of(np.array([a, b], float), np.full(2, are_numbers), [np.arange(len(a))])
    return associate(coded, strata, np.array([0]), np.array([1]))


def test_information_is_taken_less_its_mean_over_all_shuffles():
    a, b = [0, 0, 0, 1, 1, 2], [0, 0, 0, 1, 1, 1]
    shuffled = np.mean([mutual_info_score(a, order) for order in set(permutations(b))])
    expected = np.sqrt(1 - np.exp(-2 * (mutual_info_score(a, b) - shuffled)))
    assert association_of([*a, np.nan], [*b, 1], False).strength == pytest.approx(expected)


def test_a_full_table_has_the_p_value_of_the_g_test():
    a, b = np.random.default_rng(0).integers(3, size=(2, 20_000))
    table = stats.contingency.crosstab(a, b).count
    expected = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert association_of(a, b, False).p_value == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("rho", [-0.8, 0.3])
def test_strength_is_the_correlation_whatever_the_scales(rho):
    a, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    b = np.exp(rho * a + np.sqrt(1 - rho**2) * noise)
    assert association_of(a, b, True).strength == pytest.approx(abs(rho), abs=0.025)


def test_screening_keeps_the_most_correlated_pairs(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 50)
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(600, 40))
    sizes = np.triu(np.abs(np.corrcoef(scores)), 1)
    expected = zip(*np.nonzero(sizes >= np.sort(sizes, axis=None)[-50]), strict=True)
    found = zip(*pairs._most_correlated(scores, np.zeros(40, int), rng), strict=True)
    assert set(found) == set(expected)
