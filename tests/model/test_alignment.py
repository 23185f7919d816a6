"""The right column, level and setting, whatever their order, type or spelling."""

import numpy as np
import pandas as pd
import preliz as pz
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesppl as bp
from tests.tables import mixed, tennis


def test_integer_column_names_are_names():
    X, y = mixed(0)
    numbered = X.set_axis(range(4), axis=1)
    expected, flipped = bp.NaiveBayes().fit(X, y).predict_proba(X), numbered[[3, 2, 1, 0]]
    for training, query in ((numbered, flipped), (flipped, numbered), (X, numbered)):
        assert_allclose(bp.NaiveBayes().fit(training, y).predict_proba(query), expected)
    halves = bp.NaiveBayes().fit(numbered[:30], y[:30]).partial_fit(flipped[30:], y[30:])
    assert_allclose(halves.predict_proba(numbered), expected)


def test_a_setting_changes_the_family_that_a_column_has():
    X, y = mixed(0)
    both = {("colour", "shape"): bp.Categorical(mu=3, base="marginal")}
    model = bp.NaiveBayes(numeric=bp.Binned(4), columns=both)
    families = model.set_params(columns__mass__mu=2, columns__Colour__alpha=5).fit(X, y).families_
    assert families["mass"] == bp.Binned(4, mu=2)
    assert families["colour"] == bp.Categorical(alpha=5, base="marginal")
    assert families["shape"] == bp.Categorical(mu=3, base="marginal")


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_booleans_can_count_words(form):
    X = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1]])
    model = bp.NaiveBayes(numeric=bp.Multinomial())
    expected = model.fit(X, list("AAB")).predict_proba(X)
    assert_allclose(model.fit(form(X > 0), list("AAB")).predict_proba(form(X > 0)), expected)


def test_a_level_does_not_split_when_its_type_drifts():
    model = bp.NaiveBayes(columns={"c": bp.Categorical()}).fit({"c": [1, 2]}, list("AB"))
    with pytest.raises(ValueError, match="'c' holds 1 in some rows and the text '1'"):
        model.partial_fit({"c": ["1", "3+"]}, list("AB"))
    with pytest.raises(ValueError, match="numeric, but holds"):
        bp.NaiveBayes().fit({"x": [*np.array([1.5, 2.5]), "?"]}, list("AAB"))


def test_draws_suit_the_same_columns_in_another_order():
    X, y = mixed(0)
    X = X.set_axis(["CD4+", "CD4_2", "CD4-", "CD4"], axis=1)
    model, flipped = bp.NaiveBayes().fit(X, y), bp.NaiveBayes().fit(X.iloc[:, ::-1], y)
    draws = model.sample(draws=20, random_state=0)
    assert_allclose(flipped.predict_proba(X, draws), model.predict_proba(X, draws))
    assert_allclose(
        model.predict_proba(X, draws.sel(chain=0)), model.predict_proba(X, draws.sel(chain=[0]))
    )


def test_changing_an_attribute_leaves_the_model_alone():
    model = tennis()
    model.class_count_ /= 14
    assert model.predict_proba({"Ciel": None})[0, 1] == pytest.approx(10 / 16)


def test_an_empty_column_of_labels_has_no_influence_on_intervals():
    X, y = mixed(0)
    X = X[["length"]].assign(notes=None)
    model = bp.NaiveBayes().fit(X, y)
    alone = bp.NaiveBayes().fit(X[["length"]], y)
    assert_allclose(*(m.predict_interval(X, random_state=0) for m in (model, alone)))


@pytest.mark.parametrize("family", [bp.Categorical(), bp.Multinomial()], ids=str)
def test_an_interval_draws_only_the_levels_that_it_needs(family):
    levels, y = 200_000, np.arange(200_010) % 2
    codes = np.r_[np.arange(levels), [0, 5] * 5]
    X = (
        codes[:, None]
        if family == bp.Categorical()
        else sparse.eye_array(levels, format="csr")[codes]
    )
    model = bp.NaiveBayes(numeric=family, class_prior="uniform").fit(X, y)
    lower, upper = model.predict_interval(X[[0]], draws=20_000, random_state=0)
    # The two θs are Gamma(7) and Gamma(1) over nearly the same total.
    assert_allclose(stats.beta.cdf([lower[0, 0], upper[0, 0]], 7, 1), [0.05, 0.95], atol=0.01)


def test_mistaken_priors_are_named():
    X, y = bp.datasets.load("tennis-numeric")
    with pytest.raises(ValueError, match="Did you mean 'variance_Humidité'"):
        bp.NaiveBayes().to_pymc(X, y, lambda: pm.HalfNormal("variance_humidite", dims="class"))
    with pytest.raises(ValueError, match="needs dims"):
        bp.NaiveBayes().to_pymc(X, y, lambda: pm.HalfNormal("variance_Humidité"))
    with pytest.raises(ValueError, match="with its parameters given"):
        tennis(mu=pz.Gamma())


def test_a_dict_of_columns_is_a_table():
    X, y = bp.datasets.load("tennis")
    for given in (X.to_dict("list"), X.to_dict(), X.to_dict("records")):
        assert bp.evaluate(bp.NaiveBayes(), given, y, cv="loo").error == 0.5
        assert_allclose(tennis().predict_proba(given), tennis().predict_proba(X))
