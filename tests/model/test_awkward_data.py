import pickle
import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from scipy import sparse, stats

import bayesppl as bp
from bayesppl.families import UnseenValueWarning
from tests.tables import ESTIMATES, each_left_out, mixed, refitted, table_t

every_estimate = pytest.mark.parametrize("estimate", ESTIMATES)


def fitted(X=None, y=None, **params):
    if X is None:
        X, y = table_t()
    return bp.NaiveBayes(**params).fit(X, list(y))


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (["red", "small"], 96 / 121),
        ([None, "small"], 8 / 13),
        (["red", np.nan], 16 / 21),
        ([pd.NA, None], 4 / 7),
    ],
)
def test_missing_cells_are_left_out(query, expected):
    model = fitted()
    assert model.predict_proba([query])[0, 0] == approx(expected)
    assert_allclose(model.explain([query]).sum(axis=1), model.predict_joint_log_proba([query])[0])


def test_an_unseen_level_is_missing_with_one_warning():
    with pytest.warns(UnseenValueWarning, match="'colour' holds 'gren'.*'green'") as caught:
        assert_allclose(fitted().predict_proba([["gren", "large"]] * 3)[:, 0], 16 / 31)
    assert len(caught) == 1


def test_a_declared_level_is_smoothed():
    X, y = table_t()
    X["colour"] = pd.Categorical(X["colour"], ["red", "green", "blue"])
    assert fitted(X, y).predict_proba([["blue", "large"]])[0, 0] == approx(8 / 17)


def test_an_unused_category_of_a_query_does_not_warn():
    query = pd.DataFrame(
        {"size": ["small"], "colour": pd.Categorical(["red"], ["blue", "red"]), "x": 1}
    )
    with warnings.catch_warnings(action="error"):
        assert fitted().predict_proba(query)[0, 0] == approx(96 / 121)


def test_a_query_between_two_spellings_is_not_guessed():
    model = fitted(pd.DataFrame({"v": ["hid", "hId"]}), "AB")
    assert model.predict([["hId"]]) == ["B"]
    with pytest.warns(UnseenValueWarning):
        assert model.predict_proba([["HID"]])[0, 0] == approx(0.5)


@pytest.mark.parametrize("dtype", [int, float, np.float32, object])
@pytest.mark.parametrize("codes", [(-1, 100), (3, 200), (0, 255), (10**6, 7)])
def test_integer_codes_are_only_labels(codes, dtype):
    red, green = codes
    X = np.array([[red, 0], [red, 0], [green, 1], [green, 1], [green, 0]], dtype)
    model = fitted(X, "AAABB", columns={(0, 1): bp.Categorical()})
    assert model.predict_proba([[red, 0]])[0, 0] == approx(96 / 121)


def test_column_types_follow_dtypes():
    X = pd.DataFrame(
        {"b": [True, False], "i": [1, 2], "n": pd.array([1, None], "Int64"), "s": ["1", "2"]}
    )
    X["o"], X["c"] = pd.Series([None, 2.5], dtype=object), pd.Categorical([1, 2])
    kinds = [type(family).__name__[0] for family in fitted(X, "AB").families_.values()]
    assert kinds == list("CNNCNC")


def test_classes_are_the_observed_ones():
    X, y = table_t()
    model = bp.NaiveBayes().fit(X, y.astype(pd.CategoricalDtype(list("CBA"))))
    assert model.classes_.tolist() == ["A", "B"]
    assert model.predict_proba([["red", "small"]])[0, 0] == approx(96 / 121)


@every_estimate
@pytest.mark.parametrize("value", [7, 0.1, 1e200, np.nan])
def test_a_constant_or_empty_column_has_no_influence(value, estimate):
    model = fitted(column(*[value] * 7), "AAABBBB", estimate=estimate, class_prior="uniform")
    assert model.predict_proba(column(7, 0.1, 9)).tolist() == [[0.5, 0.5]] * 3


@every_estimate
def test_a_wide_column_does_not_swamp_a_narrow_one(estimate):
    X = np.c_[[0.001, 0.002, 0.003, 0.007, 0.008, 0.009], [-1e6, 0, 1e6] * 2]
    alone = fitted(X[:, :1], "AAABBB", estimate=estimate).predict_log_proba([[0.002]])
    assert_allclose(
        fitted(X, "AAABBB", estimate=estimate).predict_log_proba([[0.002, 0]]), alone, atol=1e-12
    )


@every_estimate
def test_one_row_at_a_time(estimate):
    X, model = column(4, 4, 7, 9), bp.NaiveBayes(estimate=estimate)
    for row, label in zip(X, "AABB", strict=True):
        model.partial_fit([row.tolist()], [label])
    expected = fitted(X, "AABB", estimate=estimate).predict_joint_log_proba(column(4, 5))
    assert_allclose(model.predict_joint_log_proba(column(4, 5)), expected)


@pytest.mark.parametrize(("mean", "sd"), [(20, 0.1), (0, 10)])
def test_the_prior_leaves_a_tight_class_tight(mean, sd):
    z = stats.norm.ppf((np.arange(50) + 0.5) / 50)
    model = fitted(np.r_[0.1 * z, mean + sd * z][:, None], "A" * 50 + "B" * 50)
    median = np.sqrt(model.sample(random_state=0).posterior["variance_0"].median(["chain", "draw"]))
    assert_allclose(median, np.array([0.1, sd]) * z.std(ddof=1), rtol=0.1)


@every_estimate
def test_a_far_class_does_not_blur_near_ones(estimate):
    X = column(1, 2, 3, 7, 8, 9, 1e9 + 1, 1e9 + 2, 1e9 + 3)
    assert fitted(X, "AAABBBCCC", estimate=estimate).predict_proba([[2]])[0, 0] > 0.99


@every_estimate
@pytest.mark.parametrize("far", [1e200, -1.7e308])
def test_a_huge_query_goes_to_the_widest_class(estimate, far):
    proba = fitted(column(1, 2, 3, 0, 10, 20), "AAABBB", estimate=estimate).predict_proba([[far]])
    assert proba.sum() == approx(1)
    assert proba[0, 1] > 0.9


def test_variances_are_floored_only_when_zero():
    model = fitted(column(4, 4, 7, 9, np.nan), "AABBC")
    estimates = model.summary().table["ml"][0]
    assert_allclose(estimates["variance"], [4.5e-9, 1, 4.5])
    assert_allclose(estimates["mean"], [4, 8, 6])


def test_a_table_with_no_weight_is_the_base():
    X = pd.DataFrame({"v": ["a", "b", None]})
    model = fitted(X, "AAB", columns={"v": bp.Categorical(mu=1, base=[0.3, 0.7])})
    table = model.summary().table.loc["v", "theta", "B"]
    assert_allclose(table[["ml", "map"]].T, [[0.3, 0.7]] * 2)


@pytest.mark.parametrize(
    "query", [["a", "y", "p"], ["a", "y", "q"], ["b", "x", "r"], ["c", "x", "q"]]
)
def test_an_impossible_row_gets_the_limit_in_alpha(query):
    X = [list(row) for row in ("axp", "axp", "axr", "byq", "byp", "czq", "czr")]
    model = fitted(X, "AAABBCC", estimate="ml")
    assert np.isneginf(model.predict_joint_log_proba([query])).all()
    nearly = model.with_params(estimate="laplace", alpha=1e-12).predict_proba([query])
    assert_allclose(model.predict_proba([query]), nearly, atol=1e-9)
    unsmoothed, nearly = (model.with_params(estimate="predictive", alpha=a) for a in (0, 1e-12))
    assert_allclose(unsmoothed.predict_proba([query]), nearly.predict_proba([query]), atol=1e-9)


def test_a_class_with_no_row_does_not_inherit_an_impossible_one():
    model = bp.NaiveBayes(estimate="ml").partial_fit(
        [list("uuu"), list("vvv")], list("AB"), list("ABC")
    )
    assert_allclose(model.predict_proba([["u", "v", None]]), [[0.5, 0.5, 0]])


def test_modes():
    X = pd.DataFrame({"v": pd.Categorical(list("aaab"), list("ab"))})
    assert fitted(X, "AAAA", alpha=2).summary().table["map"].iloc[0] == approx(2 / 3)
    X["v"] = X["v"].cat.add_categories("c")
    assert fitted(X, "AAAA", alpha=0.5).summary().table["map"].tolist() == approx(
        [2.5 / 3, 0.5 / 3, 0]
    )


def test_tiny_pseudo_counts_keep_draws_finite():
    X = pd.DataFrame({"v": pd.Categorical(list("aaaaaabbbb"), list("abcd"))})
    model = fitted(X, "A" * 10, alpha=0.01)
    assert model.summary().table["mean"].tolist()[2:] == approx([0.000996] * 2, abs=5e-7)
    theta = model.sample(random_state=0).posterior["theta_v"].values.reshape(-1, 4)
    assert np.isfinite(stats.dirichlet.logpdf(theta.T, [6.01, 4.01, 0.01, 0.01])).all()


@pytest.mark.parametrize("params", [{"alpha": 0}, {"mu": 0}, {"class_alpha": 0}])
def test_an_improper_prior_predicts_but_does_not_sample(params):
    model = fitted(**params)
    assert model.predict([["red", "small"]]) == ["A"]
    for refused in (model.log_evidence, model.sample, lambda: model.sample("nuts")):
        with pytest.raises(ValueError, match="improper"):
            refused()


def test_a_weight_of_zero_removes_levels_and_classes():
    X, y = table_t()
    X.loc[5], y[5] = ["blue", "huge"], "C"
    model = bp.NaiveBayes().fit(X, y, sample_weight=[1, 1, 1, 1, 1, 0])
    assert_allclose(model.predict_proba([["red", "small"]]), [[96 / 121, 25 / 121]])


@every_estimate
@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-100), (-5e90, 1e90)])
def test_units_do_not_matter(shift, scale, estimate):
    X, y = mixed(0)
    moved = X.assign(length=shift + scale * X["length"])
    expected = fitted(X, y, estimate=estimate).predict_proba(X)
    assert_allclose(fitted(moved, y, estimate=estimate).predict_proba(moved), expected, atol=1e-8)


def test_class_shares():
    X = column(1, 1, 1)
    assert_allclose(
        fitted(X, "ABC", class_prior=(0.7, 0.2, 0.1)).predict_proba([[1]]), [[0.7, 0.2, 0.1]]
    )
    assert_allclose(fitted(X, "ABB", class_prior={"B": 1, "A": 0}).predict_proba([[1]]), [[0, 1]])
    assert_allclose(
        fitted(X, "ABB", class_alpha={"B": 1, "A": 6}).predict_proba([[1]]), [[0.7, 0.3]]
    )


@every_estimate
def test_leaving_out_a_huge_outlier(estimate):
    X, y = mixed(1, rows=20)
    X.loc[3, "length"] = 1e9
    expected = refitted({"estimate": estimate}, X, y, each_left_out(20))
    assert_allclose(
        bp.NaiveBayes(estimate=estimate).held_out(X, y).log_proba(), expected, 1e-9, 1e-9
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alpha": 1, "mu": 1}, "not both"),
        ({"alpha": -1}, "alpha must"),
        ({"mu": np.inf}, "mu must"),
        ({"mu": "best"}, "mu must"),
        ({"class_alpha": np.nan}, "class_alpha must"),
        ({"estimate": "bayes"}, "estimate must"),
        ({"class_prior": (0.7, 0.7)}, "class_prior must sum to 1"),
        ({"class_prior": (1.2, -0.2)}, "class_prior"),
        ({"class_prior": {"A": 1}}, "class_prior misses 'B'"),
        ({"columns": {"color": bp.Categorical()}}, "'color'.*'colour'"),
        ({"columns": {"colour": "categorical"}}, "Give a family"),
        ({"columns": {"colour": bp.Normal()}}, "'colour' is numeric, but holds 'red'"),
        (
            {"columns": {"colour": bp.Categorical(base={"red": 1})}},
            "base of 'colour' misses 'green'",
        ),
        ({"attribute_weights": {"colour": -1}}, "attribute_weights"),
        ({"attribute_weights": {"shade": 1}}, "'shade'"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        fitted(**params)


def test_bad_changes_are_named():
    with pytest.raises(ValueError, match="base must sum to 1"):
        bp.Categorical(base=[0.5, 0.6])
    with pytest.raises(ValueError, match=r"Unknown parameter 'alfa'.*'alpha'"):
        fitted().with_params(alfa=1)
    with pytest.raises(ValueError, match="fit again"):
        fitted(*mixed(0)).with_params(numeric=bp.Binned())


@pytest.mark.parametrize(
    ("values", "params", "message"),
    [
        ([1.0, np.inf], {}, "infinity"),
        ([1.0, -np.inf], {"numeric": bp.Binned()}, "infinity"),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), {}, "dates"),
        ([date(2020, 1, 1), date(2020, 1, 2)], {}, "dates"),
        ([1, "n/a"], {}, "numeric, but holds 'n/a'"),
        ([1e200, -1e200], {}, "spread"),
        ([1e-200, 2e-200], {}, "spread"),
        ([1, -1], {"numeric": bp.Poisson()}, "negative"),
        ([1, -1], {"numeric": bp.Multinomial()}, "negative"),
        ([1, 0], {"numeric": bp.LogNormal()}, "0 or less"),
        ([1, 9], {"numeric": bp.Binned(edges=[0, 1, 2])}, "outside its edges"),
    ],
)
def test_bad_columns_are_named(values, params, message):
    with pytest.raises(ValueError, match=f"'bad'.*{message}"):
        fitted(pd.DataFrame({"good": [1, 2], "bad": values}), "AB", **params)


def test_bad_tables_and_labels():
    X, y = table_t()
    for labels, message in [
        (["A", None, "A", np.nan, "B"], "2 of the 5 class labels"),
        (list("AB"), "5 rows, but y has 2"),
        ([0.1, 0.2, 0.3, 0.4, 0.5], "continuous"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(X, labels)
    with pytest.raises(ValueError, match=r"20,000 classes.*continuous"):
        fitted(np.zeros((20_000, 1)), range(20_000))
    with pytest.raises(ValueError, match=r"table cells.*identifier"):
        fitted(np.arange(20_000)[:, None], np.arange(20_000) % 9000, numeric=bp.Categorical())
    with pytest.raises(ValueError, match="draws × parameters"):
        fitted().sample(draws=10**8)
    with pytest.raises(ValueError, match="lacks the column.*'size'"):  # noqa: RUF043
        fitted().predict(X[["colour"]])
    with pytest.raises(ValueError, match="Two columns"):
        fitted(X.set_axis(["a", "a"], axis=1), y)
    with pytest.raises(TypeError, match="never made dense"):
        fitted(sparse.eye(5), y)


def test_a_failed_update_loses_nothing():
    model = fitted(*mixed(0))
    before = pickle.dumps(model.fitted.class_counts)
    X, y = mixed(1)
    with pytest.raises(ValueError, match="'mass' is of one family"):
        model.partial_fit(X.assign(mass="heavy"), y)
    assert pickle.dumps(model.fitted.class_counts) == before


cells = st.sampled_from([0, 1, 1, 2, -3.5, 1e9, 1e-9, np.nan])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(cells, cells, st.sampled_from("AABC")), min_size=2, max_size=7),
    st.sampled_from(ESTIMATES),
)
def test_any_small_table_gives_probabilities_and_exact_leave_one_out(rows, estimate):
    X = pd.DataFrame(
        {"x": [float(r[0]) for r in rows], "v": [None if r[1] != r[1] else str(r[1]) for r in rows]}
    )
    y = [r[2] for r in rows]
    params = {"estimate": estimate, "numeric": bp.Normal()}
    model = fitted(X, y, **params)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_allclose(model.predict_proba({"x": 1e300}).sum(axis=1), 1)
    expected = refitted(params, X, y, each_left_out(len(y)), "predict_joint_log_proba")
    assert_allclose(model.held_out(X, y).joint_log_proba(), expected, rtol=1e-6, atol=1e-9)
