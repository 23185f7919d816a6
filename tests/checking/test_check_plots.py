"""The map of dependence, and the predictive plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesppl as bp
from bayesppl.checking.replicates import replicates

X, y = bp.datasets.load("penguins")


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def test_the_map_holds_each_strength_and_boxes_the_flagged():
    found = bp.check(bp.NaiveBayes(), X, y, suggest=False)
    axes = bp.plots.dependence(found).axes[0]
    across, down = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.xaxis, axes.yaxis))
    image = axes.images[0].get_array()
    for pair in found.pairs.itertuples():
        assert image[down.index(pair.second), across.index(pair.first)] == pair.strength
    assert len(axes.patches) == found.pairs.flagged.sum()
    assert bp.plots.dependence(found, most=3).axes[0].images[0].get_array().shape == (2, 2)


def test_the_prior_predictive_of_a_number_is_the_stated_student_t():
    family = bp.Normal(m0={"a": 0, "b": 10}, kappa0=4, nu0=9, s0=2)
    model = bp.NaiveBayes(numeric=family).fit([[100.0], [101], [103]], ["a", "b", "b"])
    found = replicates(model, 0, None, None, "prior", 200, 0)
    expected = stats.t(9, [[0], [10]], 2 * np.sqrt(5 / 4)).cdf(found.points)
    # One table's share has a standard deviation below 0.2.
    np.testing.assert_allclose(found.simulated.mean(axis=1), expected, atol=4 * 0.2 / 200**0.5)


def test_levels_are_drawn_at_their_shares_in_the_data():
    figure = bp.plots.predictive(bp.NaiveBayes().fit(X, y), "island", X, y, draws=5)
    drawn = [axes.lines[-1].get_xdata() for axes in figure.axes]
    np.testing.assert_allclose(drawn, pd.crosstab(y, X.island, normalize="index"))
    assert "posterior predictive" in [text.get_text() for text in figure.legends[0].texts]


def test_a_stray_cell_does_not_stretch_the_prior_axis():
    model = bp.NaiveBayes().fit(X, y)
    wild = X.assign(bill_depth_mm=X.bill_depth_mm.where(X.index != 0, 9999))
    axes = bp.plots.predictive(model, "bill_depth_mm", wild, y, "prior", draws=20).axes[0]
    points, shares = axes.lines[-1].get_data()
    assert points[-1] < 100
    np.testing.assert_allclose(
        shares, stats.ecdf(wild.bill_depth_mm[y == "Adelie"].dropna()).cdf.evaluate(points)
    )


def test_what_cannot_be_drawn_is_named():
    model = bp.NaiveBayes().fit(X, y)
    with pytest.raises(ValueError, match="nearest is 'island'"):
        bp.plots.predictive(model, "iland")
    with pytest.raises(ValueError, match="both X and y"):
        bp.plots.predictive(model, "island", X)
    with pytest.raises(ValueError, match="no pair"):
        bp.plots.dependence(bp.check(model, X[["island"]], y))
