"""Tables × training sizes × models."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import bayesppl as bp
from bayesppl.evaluation.gaps import SOURCES

X, y = load_iris(return_X_y=True)
LABELS = pd.DataFrame(X.round().astype(str))
MODELS = {name: bp.NaiveBayes(estimate=name) for name in ("ml", "laplace", "predictive")}
TABLES = {"numbers": (X, y), "labels": (LABELS, y), "a & b_2 [μ]": (X[::5], y[::5])}
SETTINGS = {"sizes": [4, 20, 100], "baseline": "laplace", "repeats": 6}


@pytest.fixture(scope="module")
def result():
    return bp.compare_many(MODELS, TABLES, **SETTINGS)


def test_scores_are_tidy_and_finite(result):
    scores = result.scores.set_index(["table", "size", "model"])
    assert scores.index.is_unique
    assert len(scores) == (3 + 3 + 2) * 3  # The short table cannot fill 100 rows.
    assert np.isfinite(scores[["score", "se"]]).all(axis=None)
    assert np.isinf(scores["log_loss"]).any()
    assert "no row's loss exceeds 34.5" in repr(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["table"][0]["size"] == 4


def test_each_size_summarises_the_paired_differences(result):
    wide = result.scores.pivot(index=["size", "table"], columns="model", values="score")
    for row in result.table.itertuples():
        gaps = (wide[row.model] - wide["laplace"])[row.size]
        assert_allclose([row.difference, row.se], [gaps.mean(), stats.sem(gaps)], atol=1e-12)
        assert (row.wins, row.losses) == ((gaps < -0.01).sum(), (gaps > 0.01).sum())
        assert row.verdict not in ("better", "worse")  # Three tables cannot name a winner.


def test_the_sources_add_up_to_the_difference(result):
    both = result.gaps.merge(result.per_table, on=["table", "size", "model"])
    assert len(both) == len(result.per_table)
    assert_allclose(both[SOURCES].sum(axis=1), both["difference"], atol=1e-9)
    gaps = both.set_index(["table", "model", "size"]).sort_index()
    assert_allclose(gaps.loc["labels"][["zero_variance", "integration"]], 0, atol=1e-9)
    assert gaps["zero_variance"]["numbers", "predictive", 4] < -1
    assert (gaps.xs(100, level="size")[["absent_class", "zero_variance"]] == 0).all(axis=None)


def test_an_absent_class_in_fractions():
    # Trained on A, A, B with no useful column, the shares are (2/3, 1/3, 0) and (3/6, 2/6, 1/6).
    table, labels = pd.DataFrame({"x": ["same"] * 6}), list("AABABC")
    curve = bp.learning_curve(
        MODELS, table, labels, [([0, 1, 2], [3, 4, 5])], sizes=[3], baseline="laplace"
    )
    gap = curve.gaps.set_index("model").loc["predictive"]
    assert_allclose(gap["absent_class"], (np.log(6) + np.log(1e-15) - 2 * np.log(5 / 6)) / 3)
    assert_allclose(gap["prior"], np.log((2 / 3 * 1 / 3) / (3 / 5 * 2 / 5)) / 3)


def test_samples_are_random_unless_stratified():
    random, stratified = (
        bp.learning_curve(MODELS, LABELS, y, sizes=[3], repeats=60, stratify=flag)
        for flag in (False, True)
    )
    lacking = random.scores.query("model == 'laplace'")["log_loss"] == np.inf
    # Three rows hold all three classes 2 times in 9.
    assert stats.binomtest(lacking.sum(), 60, 7 / 9).pvalue > 0.001
    assert np.isfinite(stratified.scores.query("model == 'laplace'")["log_loss"]).all()


def test_a_sample_of_one_class_stops_no_classifier():
    curve = bp.learning_curve(LogisticRegression(), X, y, sizes=[1], repeats=3, metric="error")
    assert_allclose(curve.scores["score"], 2 / 3)


def test_processes_change_nothing(result):
    from joblib import parallel_config

    with parallel_config("threading"):
        shared = bp.compare_many(MODELS, TABLES, n_jobs=2, **SETTINGS)
    assert shared.scores.equals(result.scores)
    assert shared.table.equals(result.table)


def test_a_table_may_set_parameters_of_its_own():
    counts, words = np.round(X).astype(int), {"numeric": bp.Multinomial()}
    found = bp.compare_many(MODELS, {"words": (counts, y, words)}, cv=3, baseline="laplace")
    expected = bp.evaluate(bp.NaiveBayes(**words), counts, y, 3).log_loss
    assert_allclose(found.scores["score"].iloc[-1], expected)
    assert found.table["baseline"].tolist() == ["laplace"] * 2


def test_latex(result):
    rows = [line.split(" & ") for line in result.to_latex().splitlines() if "pm" in line]
    at_20 = result.scores.query("size == 20 and model == 'predictive'")["score"]
    assert [row[0] for row in rows] == ["4", "20", "100"]
    shown = [float(number) for number in re.findall(r"[\d.]+", rows[1][3])]
    assert_allclose(shown, [at_20.mean(), stats.sem(at_20)], atol=0.005)
    assert ["mathbf" in cell for cell in rows[1]] == [False, False, False, True]
    assert r"a \& b\_2 {[}$\mu$] &" in result.to_latex("table", 20)
    assert r"$\infty$" in bp.compare_many(MODELS, TABLES, cv=2).to_latex()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"baseline": "lapalce"}, "baseline must be one of"),
        ({"sizes": [0.5]}, "whole numbers"),
        ({"sizes": [100]}, "table 'a & b"),
        ({"tables": {"one": X}}, r"must be \(X, y\)"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        bp.compare_many(**{"models": MODELS, "tables": TABLES} | SETTINGS | arguments)
