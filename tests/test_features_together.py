"""Features that meet: a stated prior or an earlier study in a check, and a code for missing."""

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp


def survey(rows, seed=0):
    rng = np.random.default_rng(seed)
    y, shared = rng.integers(2, size=rows), rng.normal(size=rows)
    X = pd.DataFrame({name: y + shared + rng.normal(0, 0.3, rows) for name in "ab"})
    return X.assign(skewed=rng.lognormal(y, 1.5)), y


def test_a_code_for_missing_is_named_where_the_interval_contradicts_the_probability():
    # The wide class wins in nearly every draw, and the small one's heavier tail in the predictive.
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 2, 500), rng.normal(0, 1, 100)][:, None]
    model = bp.NaiveBayes().fit(X, [0] * 500 + [1] * 100)
    with pytest.warns(UserWarning, match="For 1 of 2 rows the probability lies far"):
        _, upper = model.predict_interval([[1.0], [999.0]], random_state=0)
    assert model.predict_proba([[999.0]])[0, 1] > 0.99 > 0.01 > upper[1, 1]


def test_a_study_tunes_a_model_whose_column_has_a_dict_of_settings():
    model = bp.NaiveBayes(columns={"a": {"m0": {0: 0, 1: 1}}})
    study = bp.study(*survey(60), model=model, verify=False)
    assert not study.failed
    assert study.tuned is not None


def test_a_setting_that_the_family_lacks_names_the_column():
    with pytest.raises(ValueError, match=r"Column 'a' has the family Binned.*'m0'"):
        bp.NaiveBayes(columns={"a": {"m0": 1}}, dependence="tree").fit(*survey(60))


def test_the_check_of_a_borrowing_model_suggests_one_that_still_borrows():
    prior, (X, y) = bp.NaiveBayes().fit(*survey(50, 1)).as_prior(), survey(300)
    suggested = bp.check(bp.NaiveBayes(prior=prior), X, y).suggested
    assert (suggested.dependence, suggested.prior) == ("auto", prior)
    with pytest.raises(ValueError, match="fit it with the families and parents"):
        bp.NaiveBayes(prior=prior, numeric=bp.MultivariateNormal()).fit(X, y)


def test_a_column_of_a_group_has_no_plot_of_its_own_parameters():
    model = bp.NaiveBayes(numeric=bp.MultivariateNormal()).fit(*survey(30))
    with pytest.raises(ValueError, match="'a' shares its parameters with others"):
        bp.plots.parameters(model, "a")


def test_rows_in_the_place_of_the_column_are_told_the_order():
    X, y = survey(30)
    with pytest.raises(TypeError, match="column comes before the rows"):
        bp.plots.predictive(bp.NaiveBayes().fit(X, y), X, y, "a")
