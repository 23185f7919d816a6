"""Each function here is one compilation, so the tests share a few."""

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp


@pytest.fixture(scope="session")
def penguins():
    X, y = bp.datasets.load("penguins")
    return X[["island", "bill_length_mm", "bill_depth_mm"]], y


@pytest.fixture(scope="session")
def robust(penguins):
    model = bp.NaiveBayes(columns={"bill_length_mm": bp.StudentT()}, random_state=0)
    return model.fit(*penguins)


@pytest.fixture(scope="session")
def small():
    rng = np.random.default_rng(0)
    y = np.array(["a", "b"] * 15)
    X = pd.DataFrame({"x": rng.normal(1.5 * (y == "b")), "colour": rng.choice(["r", "g"], 30)})
    X.loc[3, "x"] = np.nan
    return X, y
