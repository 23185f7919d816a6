from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import bayesppl as bp
from bayesppl.sensitivity.credal import Counts, log_infimum
from tests.tables import SUNNY, mixed, table_t, tennis


@pytest.mark.parametrize(("estimate", "mu"), [("laplace", 18.0041), ("predictive", 21.8520)])
def test_the_tennis_tipping_point(estimate, mu):
    for model, over in ((tennis(mu=3, estimate=estimate), None), (tennis(estimate=estimate), "mu")):
        point = bp.tipping_points(model, SUNNY, over).iloc[0]
        assert (point["predicted"], point["class_above"], point["class_below"]) == (
            "Non",
            "Oui",
            None,
        )
        assert point["above"] == pytest.approx(mu, abs=5e-5)
        assert np.isnan(point["below"])
    back = bp.tipping_points(tennis(mu=100, estimate=estimate), SUNNY).iloc[0]
    assert (back["below"], back["class_below"]) == (pytest.approx(mu, abs=5e-5), "Non")


@pytest.mark.parametrize("estimate", ["predictive", "map"])
def test_tipping_points_agree_with_a_fine_scan(estimate):
    X, y = mixed(3, rows=30)
    model = bp.NaiveBayes(estimate=estimate).fit(X, y)
    points = bp.tipping_points(model, X)
    for side, end in (("below", 1e-8), ("above", 1e10)):
        grid = np.geomspace(1, end, 1000)
        changed = np.array([model.with_params(alpha=a).predict(X) for a in grid]) != model.predict(
            X
        )
        first = np.where(changed.any(axis=0), grid[changed.argmax(axis=0)], np.nan)
        assert_allclose(points[side], first, rtol=0.025)
    assert points["above"].count() > 0


def test_credal_classes_on_table_t():
    model = bp.NaiveBayes().fit(*table_t())
    queries = [["red", "small"], ["green", "small"]]
    assert bp.credal_classes(model, queries, s=1).tolist() == [{"A"}, {"A", "B"}]
    assert bp.credal_classes(model, queries[:1], s=2).tolist() == [{"A", "B"}]
    counts = Counts.of(model.posterior, model.fitted.encode(queries)[:])
    triple = np.array([[0], [0], [1]])
    assert_allclose(np.exp([log_infimum(counts, s, *triple)[0] for s in (1, 2)]), [2, 8 / 9])


@pytest.mark.parametrize("seed", range(4))
def test_credal_classes_agree_with_brute_force(seed):
    X, y = mixed(seed, rows=45)
    X, s, classes = X[["colour", "shape", "length"]], 1.5, list("ABC")
    model = bp.NaiveBayes().fit(X, y)
    # Every t(class) on a grid, with each t(class, level) anywhere from 0 to t(class).
    steps = np.array([t for t in product(range(61), repeat=2) if sum(t) <= 60])
    t = np.c_[steps, 60 - steps.sum(axis=1)].clip(1e-6)[:, None] / 60 * s
    parts = np.array(list(product([1e-9, 0.5, 1], repeat=3)))
    density, found = np.exp(model.explain(X)["length"]), bp.credal_classes(model, X, s)
    for row, query in X.iterrows():
        joint = ((np.unique_counts(y).counts + t) * density[row].to_numpy())[:, :, None]
        for axis, (name, level) in enumerate(query[:2].dropna().items()):
            n, n_level = (
                [mask[y == k].sum() for k in classes]
                for mask in (X[name].notna(), X[name] == level)
            )
            joint = joint * np.expand_dims((n_level + t * parts) / (n + t), 1 + axis)
        least = (joint[..., :, None] / joint[..., None, :]).min(axis=(0, 1, 2))
        if not np.isclose(least[~np.eye(3, dtype=bool)], 1, atol=1e-3).any():
            assert found[row] == {
                k for k, beaten in zip(classes, (least > 1).any(axis=0), strict=True) if not beaten
            }
    assert found.map(len).nunique() > 1


def test_relevance():
    assert bp.relevance(bp.NaiveBayes().fit(*table_t()))["colour"] == pytest.approx(5 / 8)
    X, y = mixed(0, rows=2000)
    found = bp.relevance(
        bp.NaiveBayes().fit(X.assign(noise=np.random.default_rng(1).normal(size=2000)), y)
    )
    assert found.round().to_dict() == {"length": 1, "colour": 1, "mass": 1, "shape": 0, "noise": 0}


def test_power_scaling_is_blind_to_a_flat_prior():
    table = bp.power_sensitivity(tennis())
    assert table["prior"].isna().all()
    assert table["diagnosis"].str.contains("blind.*sweep").all()
    assert (
        not bp.power_sensitivity(tennis(alpha=2, class_alpha=2))["diagnosis"]
        .str.contains("blind")
        .any()
    )


def test_power_scaling_agrees_with_arviz():
    rng = np.random.default_rng(0)
    x, v = rng.normal(3, 1, 40), np.repeat(["a", "b"], [30, 10])
    model = bp.NaiveBayes(alpha=12, numeric=bp.Normal(0, 4, 6, 1)).fit(
        pd.DataFrame({"x": x, "v": v}), [0] * 40
    )
    estimates = []
    for seed in range(5):
        draws = model.sample(random_state=seed)
        m, variance, theta = (
            draws.posterior[n].values[:, :, 0] for n in ("mean_x", "variance_x", "theta_v")
        )
        prior = stats.invgamma.logpdf(variance, 3, scale=3) + stats.norm.logpdf(
            m, 0, np.sqrt(variance / 4)
        )
        likelihood = stats.norm.logpdf(x, m[..., None], np.sqrt(variance)[..., None]).sum(axis=-1)
        groups = {
            "log_prior": prior + np.log(theta) @ [11, 11],
            "log_likelihood": likelihood + np.log(theta) @ [30, 10],
        }
        for group, values in groups.items():
            draws[group] = xr.Dataset({"all": (("chain", "draw"), values)})
        estimates.append(
            az.psense_summary(draws, var_names=["mean_x", "variance_x", "theta_v"], round_to=6)
        )
    table = bp.power_sensitivity(model)
    sampled = np.mean([estimate[["prior", "likelihood"]] for estimate in estimates], axis=0)
    assert_allclose(table[["prior", "likelihood"]], sampled, rtol=0.15)
    assert table["diagnosis"].tolist() == estimates[0]["diagnosis"].tolist()
