import io

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp
from benchmarks.unlabelled import mixed_table


def test_fit_uses_the_rows_with_no_class(run):
    y = np.array(["well", "sick"] * 30)
    X = mixed_table((y == "sick").astype(int), np.random.default_rng(0)).drop(columns="visits")
    X.assign(state=np.where(np.arange(60) < 30, y, "")).to_csv("rows.csv", index=False)
    assert "Fitted 30 rows" in run("fit", "rows.csv", "--unlabelled", "--seed", "3", "-o", "m")
    assert "Summing out the class of 30 rows with none in 'state'." in run.err
    assert "Left out" not in run.err
    model = bp.NaiveBayes(random_state=3).fit(X[:30], y[:30], unlabelled=X[30:])
    predicted = pd.read_csv(io.StringIO(run("predict", "m", "rows.csv", "--intervals")))
    assert predicted["p(sick)"].to_numpy() == pytest.approx(model.predict_proba(X)[:, 0], abs=1e-5)
    run("predict", "m", "rows.csv", "--alpha", "2", status=2)
    assert "needs another call of fit" in run.err


def test_a_measure_is_refused_as_the_class(run):
    ages = [*range(20, 80, 2), *[None] * 10]
    pd.DataFrame({"state": ["well", "sick"] * 20, "age": ages}).to_csv("rows.csv", index=False)
    run("fit", "rows.csv", "--unlabelled", "-o", "m", status=2)
    assert "'age' looks like a measure" in run.err
