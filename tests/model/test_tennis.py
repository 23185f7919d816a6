"""Quinlan's 14 days, against values worked by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import bayesppl as bp
from tests.tables import SUNNY, tennis

NUMERIC_DAY = [["Ensoleillé", 18, 90, "Fort"]]


def numeric_tennis(**params):
    return bp.NaiveBayes(**params).fit(*bp.datasets.load("tennis-numeric"))


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"estimate": "ml"}, 125 / 611),
        ({"estimate": "ml", "class_prior": "uniform"}, (2 / 243) / (2 / 243 + 36 / 625)),
        ({"estimate": "map", "alpha": 1}, 125 / 611),
        ({"estimate": "laplace", "alpha": 1}, 1176 / 4201),
        ({}, 392 / 1481),
        ({"estimate": "plugin"}, 392 / 1481),
        ({"estimate": "map", "alpha": 2, "class_alpha": 2}, 392 / 1481),
        ({"estimate": "laplace", "alpha": 0}, 125 / 611),
    ],
)
def test_exact_fractions(params, expected):
    assert tennis(**params).predict_proba(SUNNY)[0, 1] == approx(expected, abs=1e-14)
    assert tennis().with_params(**params).predict_proba(SUNNY)[0, 1] == approx(expected, abs=1e-14)


@pytest.mark.parametrize(("estimate", "expected"), [("laplace", 0.303797), ("predictive", 0.28777)])
def test_mu_arity_smoothing(estimate, expected):
    assert tennis(mu=3, estimate=estimate).predict_proba(SUNNY)[0, 1] == approx(expected, abs=5e-7)


def test_levels_as_people_type_them():
    typed = [["ensoleillé", "fraiche", " e\u0301levée", "FORT"]]
    assert tennis(estimate="ml").predict_proba(typed)[0, 1] == approx(125 / 611)


def test_likelihoods_and_counts():
    model = tennis(estimate="ml")
    likelihoods = np.exp(model.explain(SUNNY).drop(columns="(class)").sum(axis=1))
    assert likelihoods.tolist() == approx([36 / 625, 2 / 243])
    counts = model.summary().table["count"].droplevel("parameter")
    assert [counts["Ciel", "Oui", level] for level in ("Ensoleillé", "Couvert", "Pluie")] == [
        2,
        4,
        3,
    ]
    assert [counts["Température", "Non", x] for x in ("Chaude", "Tiède", "Fraîche")] == [2, 2, 1]
    assert model.class_count_.tolist() == [5, 9]


def test_the_zero_count():
    overcast = {"Ciel": "Couvert"}
    assert tennis(estimate="ml").predict_proba(overcast).tolist() == [[0, 1]]
    smoothed = tennis(estimate="laplace", mu=3)
    assert smoothed.predict_proba(overcast)[0, 1] == approx(6 / 7)
    assert smoothed.summary().table["laplace"]["Ciel", "theta", "Non"].to_dict() == approx(
        {"Ensoleillé": 4 / 8, "Couvert": 1 / 8, "Pluie": 3 / 8}
    )


@pytest.mark.parametrize(
    ("params", "expected"),
    [({"estimate": "ml"}, 0.193547), ({"estimate": "ml", "ddof": 1}, 0.207902), ({}, 0.291181)],
)
def test_numeric_day(params, expected):
    assert numeric_tennis(**params).predict_proba(NUMERIC_DAY)[0, 1] == approx(expected, abs=5e-7)


@pytest.mark.parametrize(
    ("column", "ddof", "means", "sds"),
    [
        ("Température", 0, [22.3, 21.5], [3.530, 2.906]),
        ("Température", 1, [22.3, 21.5], [3.947, 3.082]),
        ("Humidité", 0, [86.2, 79.111], [8.704, 9.631]),
        ("Humidité", 1, [86.2, 79.111], [9.731, 10.216]),
    ],
)
def test_means_and_deviations(column, ddof, means, sds):
    estimates = numeric_tennis(ddof=ddof).summary().table["ml"][column]
    assert estimates["mean"].tolist() == approx(means, abs=6e-4)
    assert np.sqrt(estimates["variance"]).tolist() == approx(sds, abs=6e-4)


def test_densities():
    def densities(ddof, column):
        return np.exp(
            numeric_tennis(estimate="ml", ddof=ddof).explain(NUMERIC_DAY)[column]
        ).tolist()

    assert densities(0, "Température") == approx([0.0538, 0.0665], abs=5e-5)
    assert densities(1, "Humidité") == approx([0.0380, 0.0221], abs=5e-5)


def test_evidence():
    assert tennis(alpha=1).log_evidence() == approx(-65.357526, abs=5e-7)
    assert tennis(mu=3).log_evidence() == approx(-64.837863, abs=5e-7)


def test_a_base_gives_the_m_estimate():
    base = {"Couvert": 0.5, "Ensoleillé": 0.3, "Pluie": 0.2}
    model = tennis(columns={"Ciel": bp.Categorical(mu=2, base=base)}, class_prior="uniform")
    non, oui = (0 + 2 * 0.5) / (5 + 2), (4 + 2 * 0.5) / (9 + 2)
    assert model.predict_proba({"Ciel": "Couvert"})[0, 1] == approx(oui / (oui + non))


def test_a_marginal_base_shrinks_toward_overall_frequencies():
    model = tennis(mu=2, base="marginal", class_prior="uniform")
    non, oui = (0 + 2 * 4 / 14) / (5 + 2), (4 + 2 * 4 / 14) / (9 + 2)
    assert model.predict_proba({"Ciel": "Couvert"})[0, 1] == approx(oui / (oui + non))


def test_the_summary_shows_priors_and_their_share():
    summary = numeric_tennis(mu=3).summary()
    assert "θ_k ~ Dirichlet(1.5, 1.5)" in repr(summary)
    assert "m_k ~ Normal(21.79, σ²_k/1)" in repr(summary)
    assert summary.table["prior_share"]["Vent", "theta", "Non", "Fort"] == approx(3 / 8)
    assert isinstance(summary.table.index, pd.MultiIndex)
