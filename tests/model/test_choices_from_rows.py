import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate
from sklearn.model_selection import KFold

import bayesppl as bp
from bayesppl.families import UnseenValueWarning
from tests.tables import each_left_out, mixed, refitted

CHOOSING = [
    {"numeric": "auto"},
    {"numeric": bp.Binned(4)},
    {"attribute_weights": "loo"},
    {"attribute_weights": "shared"},
]


def bin_counts(x, bins):
    model = bp.NaiveBayes(numeric=bp.Binned(bins)).fit(np.c_[x], np.zeros(len(x)))
    return model.summary().table["count"].tolist()


def test_bins_hold_equal_counts_ties_and_spikes():
    assert bin_counts(np.arange(100), 4) == [25] * 4
    assert bin_counts(np.r_[np.zeros(70), np.arange(1, 31)], 4) == [70, 10, 10, 10]
    assert bin_counts(np.r_[np.arange(-15, 0), np.zeros(70), np.arange(1, 16)], 3) == [15, 70, 15]
    assert bin_counts([1, 1, 2, 5, 5, 5], 10) == [2, 1, 3]
    assert bin_counts([1.0, np.nextafter(1, 2)], 10) == [1, 1]
    assert bin_counts([3, 3], 10) == []


def test_a_binned_density_integrates_to_one():
    x = np.random.default_rng(0).exponential(size=200)
    model = bp.NaiveBayes(numeric=bp.Binned(5)).fit(np.c_[x], np.zeros(200))
    edges = model.fitted.levels[0]
    grid = np.linspace(edges[0], edges[-1], 100_001)
    assert integrate.trapezoid(np.exp(model.explain(np.c_[grid])[0]), grid) == pytest.approx(
        1, abs=1e-3
    )


def shapes(rows=3000):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    columns = {
        "normal": rng.normal(y),
        "skewed": rng.lognormal(1.5 * y, 1.5),
        "two humps": rng.normal(
            y * rng.choice([-3, 3], rows) + (1 - y) * rng.choice([-6, 0, 6], rows), 0.5
        ),
    }
    return pd.DataFrame(columns), y


def test_auto_finds_each_columns_shape():
    model = bp.NaiveBayes(numeric="auto").fit(*shapes())
    assert [type(family) for family in model.families_.values()] == [
        bp.Normal,
        bp.LogNormal,
        bp.Binned,
    ]
    assert repr(model.summary()).count("chosen by leave-one-out") == 3
    with pytest.warns(UnseenValueWarning, match="'skewed'"):
        assert (model.predict_proba({"skewed": 0}) == model.predict_proba({"normal": np.nan})).all()


def test_copies_of_a_column_share_its_weight():
    X, y = shapes()
    X = pd.DataFrame(dict.fromkeys("abcd", X["normal"]))
    for kind in ("shared", "loo"):
        assert_allclose(
            bp.NaiveBayes(attribute_weights=kind).fit(X, y).attribute_weights_, 0.25, rtol=0.1
        )
    X["own"] = np.random.default_rng(1).normal(y)
    model = bp.NaiveBayes(attribute_weights="loo").fit(X, y)
    assert_allclose(model.attribute_weights_, [0.25] * 4 + [1], rtol=0.2)
    assert_allclose(model.explain(X).sum(axis=1), model.predict_joint_log_proba(X).ravel())
    assert "tempered" in repr(model.summary())
    assert model.log_evidence() == bp.NaiveBayes().fit(X, y).log_evidence()


@pytest.mark.parametrize("params", CHOOSING, ids=str)
def test_statistics_cannot_update_a_choice(params):
    X, y = mixed(0)
    model = bp.NaiveBayes(**params).fit(X, y)
    for update in (lambda: model.partial_fit(X, y), lambda: bp.merge([model, model])):
        with pytest.raises(ValueError, match="choices from its rows"):
            update()
    with pytest.raises(ValueError, match="fit again"):
        bp.NaiveBayes().fit(X, y).with_params(**params)


@pytest.mark.parametrize("params", CHOOSING, ids=str)
def test_choices_are_made_inside_each_training_part(params):
    X, y = mixed(0, rows=18)
    folds = list(KFold(3).split(X))
    for splits, given in ((folds, folds), (each_left_out(18), None)):
        assert_allclose(
            bp.NaiveBayes(**params).held_out(X, y, given).log_proba(),
            refitted(params, X, y, splits),
            atol=1e-9,
        )


@pytest.mark.parametrize("params", CHOOSING, ids=str)
def test_weights_equal_repeats(params):
    X, y = mixed(0)
    weights = np.arange(len(y)) % 3
    repeated = bp.NaiveBayes(**params).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert_allclose(
        bp.NaiveBayes(**params).fit(X, y, weights).predict_proba(X),
        repeated.predict_proba(X),
        atol=1e-5,
    )


@pytest.mark.parametrize("estimate", ["ml", "laplace", "predictive"])
def test_tuning_survives_awkward_data(estimate):
    X, y = mixed(0, rows=30)
    X, y[0] = X.assign(flat=1.0, empty=np.nan, sure=(y == "A") * 1.0), "D"
    model = bp.NaiveBayes(numeric="auto", attribute_weights="loo", estimate=estimate)
    model.fit(X, y, np.linspace(0.2, 2, 30))
    assert (model.attribute_weights_ >= 0).all()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_every_family_is_judged_on_the_same_sample_of_a_long_table(monkeypatch):
    monkeypatch.setattr("bayesppl.tuning.powers.MOST_TERMS", 2 * 6000)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    # Only the first column could be LogNormal, which must not earn it more rows to lose on.
    X = np.c_[rng.lognormal(y, 1 + y), rng.normal(size=(6000, 9))]
    assert isinstance(bp.NaiveBayes(numeric="auto").fit(X, y).families_[0], bp.LogNormal)
