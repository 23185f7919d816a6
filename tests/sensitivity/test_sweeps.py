import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesppl as bp
from tests.tables import SUNNY, mixed

GRIDS = [
    {"mu": [0.1, 3, 100]},
    {"alpha": [0.5, 2], "estimate": ["map", "laplace"]},
    {"class_prior": ["uniform", {"A": 0.7, "B": 0.2, "C": 0.1}, None]},
    {"class_alpha": [0.1, 50]},
    {"numeric__nu0": [1, 30], "numeric__kappa0": [0.01, 5]},
    {"columns__colour__mu": [0.1, 30]},
    {"columns__mass__s0": [1, 300]},
    {"mu": ["evidence", 2], "base": ["marginal", None]},
    {"numeric": [bp.Normal(), bp.Binned(3), "auto"]},
    {"attribute_weights": [None, "shared", {"colour": 0}]},
]


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: "+".join(grid))
def test_each_row_equals_a_fresh_fit_and_evaluation(grid, cv):
    X, y = mixed(0, rows=24)
    table = bp.sweep(bp.NaiveBayes(), X, y, cv, **grid)
    own = bp.evaluate(bp.NaiveBayes(), X, y, cv).predicted
    assert len(table) == np.prod([len(values) for values in grid.values()])
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        fresh = bp.NaiveBayes().set_params(**{name: row[name] for name in grid})
        result = bp.evaluate(fresh, X, y, cv)
        expected = (
            fresh.fit(X, y).log_evidence(),
            result.log_loss,
            result.error,
            np.mean(result.predicted != own),
        )
        assert_allclose(
            [row[name] for name in ("log_evidence", "log_loss", "error", "changed")],
            expected,
            atol=1e-9,
            rtol=0,
        )


def marked(table, name, mark):
    return table.loc[table["mark"].str.contains(mark), name].tolist()


def test_the_default_grid_marks_named_priors_and_the_best():
    X, y = mixed(0)
    by_mu, by_alpha = (bp.sweep(bp.NaiveBayes(), X, y, over=over) for over in (None, "alpha"))
    assert marked(by_mu, "mu", "Perks") == [1]
    assert marked(by_mu, "mu", "Laplace") == []  # The arities differ.
    assert_allclose(
        marked(by_mu, "mu", "best evidence"), bp.NaiveBayes(mu="evidence").fit(X, y).mu_, rtol=1e-4
    )
    assert [marked(by_alpha, "alpha", name) for name in ("Laplace", "Jeffreys")] == [[1], [0.5]]
    one = bp.sweep(bp.NaiveBayes(), X, y, over="columns__colour__mu")
    assert [marked(one, "columns__colour__mu", name) for name in ("Laplace", "Jeffreys")] == [
        [4],
        [2],
    ]


def test_a_table_of_numbers_sweeps_the_numeric_prior():
    X, y = mixed(0)
    assert bp.sweep(bp.NaiveBayes(), X[["length"]], y).parameters == ["numeric__nu0"]


def test_queries_are_followed_along_the_path():
    X, y = bp.datasets.load("tennis")
    table = bp.sweep(bp.NaiveBayes(mu=3), X, y, mu=[0, 3, 100], queries=SUNNY)
    oui = table.queries.xs("Oui", level="class")
    assert_allclose(oui["probability"].iloc[1], 0.28777, atol=1e-6)
    assert (oui["upper"] - oui["lower"]).iloc[1:].is_monotonic_decreasing
    assert np.isnan(table["log_evidence"][0])
    assert_allclose(table.tipping["above"], 21.852, atol=1e-4)


def test_findings_follow_from_the_evaluations():
    X, y = mixed(2, rows=200)
    grid = [1000, 0.01, 0.1, 1, 10, 100]
    findings = bp.sweep(bp.NaiveBayes(), X, y, mu=grid).findings
    results = {mu: bp.evaluate(bp.NaiveBayes(mu=mu), X, y, "loo") for mu in grid}
    best = min(results, key=lambda mu: results[mu].log_loss)
    gaps = {
        mu: result.terms("log_loss") - results[best].terms("log_loss")
        for mu, result in results.items()
    }
    alike = [mu for mu, gap in gaps.items() if gap.mean() <= stats.sem(gap)]
    assert (findings.best, findings.low, findings.high) == (best, min(alike), max(alike))
    predictions = pd.DataFrame({mu: results[mu].predicted for mu in alike})
    assert findings.changed == (predictions.nunique(axis=1) > 1).sum()
    assert f"{findings.changed} of 200 held-out predictions." in repr(findings)


def test_fragile_rows_are_those_that_change_soonest():
    X, y = mixed(2, rows=600)
    findings = bp.sweep(bp.NaiveBayes(), X, y).findings
    held, grid = bp.NaiveBayes().held_out(X, y), np.geomspace(*findings.ends, 600)
    grid = grid[np.argsort(abs(np.log(grid / findings.best)))]
    decisions = np.array([held.log_proba(mu=mu).argmax(axis=1) for mu in grid])
    changed = decisions != decisions[0]
    first = np.where(changed.any(axis=0), changed.argmax(axis=0), len(grid))
    rows = findings.fragile.index
    assert set(rows[:3]) <= set(np.argsort(first)[:5])
    assert_allclose(findings.fragile["near μ"], grid[first[rows]], rtol=0.1)
    assert findings.fragile["becomes"].tolist() == list(held.classes[decisions[first[rows], rows]])


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"mu": [1, -1]}, "mu must"),
        ({"alpha": [np.inf]}, "alpha must"),
        ({"lambda_": [1]}, "'lambda_'"),
        ({"over": "nu"}, "'nu'"),
        ({"numeric__nu": [1]}, "'nu'.*'nu0'"),
        ({"columns__color__mu": [1]}, "'color'"),
        ({"mu": []}, "mu has no values"),
        ({"over": "numeric__s0"}, "no default grid"),
    ],
)
def test_bad_grids_are_named(grid, message):
    with pytest.raises(ValueError, match=message):
        bp.sweep(bp.NaiveBayes(), *mixed(0), **grid)
