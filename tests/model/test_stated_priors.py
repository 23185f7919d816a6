"""Priors by class, an earlier study, an uncertain prevalence and costs, against fractions."""

import pickle

import numpy as np
import pandas as pd
import preliz as pz
import pytest
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import bayesppl as bp
from tests.tables import each_left_out, mixed, refitted

D = pd.DataFrame({"test": ["pos"] * 3 + ["neg", "pos"] + ["neg"] * 5}), ["sick"] * 4 + ["well"] * 6
BASES = {"sick": {"pos": 0.8, "neg": 0.2}, "well": {"pos": 0.1, "neg": 0.9}}
EXPERT = {"test": bp.Categorical(base=BASES, mu={"sick": 20, "well": 10})}
POSITIVE = {"test": "pos"}


def expert(**params):
    return bp.NaiveBayes(columns=EXPERT, **params).fit(*D)


def p_sick(model, query=POSITIVE):
    return model.predict_proba(query)[0, 0]


def test_a_prior_by_class():
    assert expert().summary().table["mean"]["test", "theta", :, "pos"].tolist() == approx(
        [19 / 24, 1 / 8]
    )
    assert p_sick(expert()) == approx(95 / 116)
    assert p_sick(expert(), {"test": None}) == approx(5 / 12)
    assert "in sick: θ_k ~ Dirichlet(4, 16), μ = 20" in repr(expert().summary())


def test_one_class_changes_and_the_others_keep_their_prior():
    assert p_sick(expert().with_params(columns__test__mu__sick=0)) == approx(30 / 37)
    plain = bp.NaiveBayes(alpha=2).fit(*D)
    for changed in (plain.with_params(mu__sick=0), plain.with_params(columns__test__alpha__sick=0)):
        assert p_sick(changed) == approx((5 * 3 / 4) / (5 * 3 / 4 + 7 * 3 / 10))
    three = bp.NaiveBayes(numeric=bp.Normal(nu0=5)).with_params(numeric__nu0__B=9).fit(*mixed(0))
    assert three.posterior.factors[1].prior.nu[:, 0].tolist() == [5, 9, 5]


@pytest.mark.parametrize(
    "prevalence",
    [
        {"sick": 0.05, "well": 0.95},
        {"sick": 0.05},
        {"sick": pz.Beta(5, 95)},
        {"well": pz.Beta(95, 5)},
        pz.Dirichlet([5, 95]),
    ],
)
def test_a_prevalence(prevalence, tmp_path):
    model = expert(class_prior=prevalence)
    model.save(tmp_path / "model")
    assert p_sick(model) == p_sick(bp.load(tmp_path / "model")) == approx(1 / 4)
    assert model.log_evidence() == approx(expert(class_prior=[0.05, 0.95]).log_evidence())
    assert model.with_params(estimate="map").predict_proba({"test": None})[0, 0] == approx(0.05)
    assert model.predict(POSITIVE) == ["well"]
    assert model.predict(POSITIVE, costs={("sick", "well"): 9}) == ["sick"]
    assert model.predict(POSITIVE, costs=[[0, 2.9], [1, 0]]) == ["well"]


def test_an_uncertain_prevalence_widens_intervals_and_is_not_updated():
    fixed, doubted = (expert(class_prior={"sick": share}) for share in (0.05, pz.Beta(5, 95)))
    narrow, wide = (
        np.ptp(m.predict_interval(POSITIVE, random_state=0), axis=0) for m in (fixed, doubted)
    )
    assert (wide > narrow).all()
    found = doubted.predict_interval({"test": None}, random_state=0, draws=20_000)
    assert_allclose(np.array(found)[:, 0, 0], pz.Beta(5, 95).ppf([0.05, 0.95]), rtol=0.05)
    assert "not updated by the rows" in repr(doubted.summary())


def test_setting_one_share_keeps_the_others_in_proportion():
    model = bp.NaiveBayes(class_prior={"A": 0.5, "B": 0.4, "C": 0.1}).fit(*mixed(0))
    assert_allclose(
        model.with_params(class_prior__A=0.9).predict_proba({"mass": None}), [[0.9, 0.08, 0.02]]
    )


@pytest.mark.parametrize("shares", [[0.5, 0.4, 0.1], pz.Dirichlet([5, 4, 1])])
def test_setting_one_share_never_drops_the_others(shares):
    with pytest.raises(ValueError, match="as a mapping from class"):
        bp.NaiveBayes(class_prior=shares).with_params(class_prior__A=0.9)


def test_a_power_prior():
    model = bp.NaiveBayes(prior=bp.NaiveBayes().fit(*D).as_prior(), prior_weight=0.5).fit(*D)
    table = model.summary().table.xs("pos", level="level")
    assert table["mean"].tolist() == approx([11 / 16, 5 / 22])
    assert table["ml"].tolist() == approx([3 / 4, 1 / 6])
    assert p_sick(model) == approx(121 / 177)
    assert "an earlier study of 10 rows, at a weight of 0.5" in repr(model.summary())


@pytest.mark.parametrize("weight", [0, 0.3, 1])
@pytest.mark.parametrize("estimate", ["map", "plugin", "predictive"])
def test_an_earlier_study_is_weighted_rows_whatever_it_lacks(weight, estimate):
    (X, y), (old, old_y) = mixed(0), mixed(1, classes=2)
    X = X.assign(flag=np.arange(60) % 2, sometimes=np.arange(60) % 2)
    old = (
        old.drop(columns="mass")
        .assign(extra=1.5, sometimes=np.arange(60) % 3, flag=1)
        .iloc[:, ::-1]
    )
    old["colour"] = old["colour"].replace({"k": "purple"})
    model = bp.NaiveBayes(estimate=estimate, class_prior="uniform")
    later = model.with_params(prior=clone(model).fit(old, old_y).as_prior(), prior_weight=weight)
    both = pd.concat([X, old])[list(X)]
    model.fit(both, np.r_[y, old_y], np.r_[np.ones(60), np.full(60, weight)])
    queries = both if weight else X
    assert_allclose(later.fit(X, y).predict_proba(queries), model.predict_proba(queries))


def test_auto_keeps_the_family_that_an_earlier_study_gave_a_column():
    (X, y), (old, old_y) = mixed(0), mixed(1)
    study = bp.NaiveBayes(columns={"mass": bp.LogNormal()}).fit(old, old_y).as_prior()
    families = bp.NaiveBayes(numeric="auto", prior=study).fit(X, y).families_
    assert (type(families["mass"]), type(families["length"])) == (bp.LogNormal, bp.Normal)


def test_studies_chain():
    studies, model = [mixed(seed) for seed in range(3)], None
    for X, y in studies:
        prior = model and model.as_prior()
        model = bp.NaiveBayes(class_prior="uniform", prior=prior, prior_weight=0.5).fit(X, y)
    X, y = pd.concat([X for X, _ in studies]), np.concatenate([y for _, y in studies])
    whole = bp.NaiveBayes(class_prior="uniform").fit(X, y, np.repeat([0.25, 0.5, 1], 60))
    assert_allclose(model.predict_proba(X), whole.predict_proba(X))


def everything_stated():
    old, old_y = mixed(1)
    earlier = bp.NaiveBayes().fit(old.assign(flag=np.arange(60) % 2), old_y)
    columns = {"length": bp.Normal(m0={"A": 1, ...: 2}, kappa0=3), "shape": {"mu": {"B": 7}}}
    return {
        "prior": earlier.as_prior(),
        "prior_weight": 0.3,
        "columns": columns,
        "class_prior": pz.Dirichlet([9, 3, 4]),
    }


def test_stated_priors_survive_cloning_saving_merging_and_searching(tmp_path):
    X, y = mixed(0)
    X, params = X.assign(flag=np.arange(60) // 2 % 2), everything_stated()
    model = bp.NaiveBayes(**params).fit(X, y)
    model.save(tmp_path / "model")
    halves = [clone(model).fit(X[rows], y[rows]) for rows in (slice(30), slice(30, 60))]
    for other in (bp.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), bp.merge(halves)):
        assert_allclose(other.predict_proba(X), model.predict_proba(X), rtol=1e-12)
    grid = {"prior_weight": [0, 1], "columns__length__m0__A": [0, 500]}
    search = GridSearchCV(model, grid, cv=3, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_["columns__length__m0__A"] == 0
    assert len(set(search.cv_results_["mean_test_score"])) == 4


@pytest.mark.parametrize("mu", [None, "evidence"])
def test_leave_one_out_equals_refit(mu):
    (X, y), params = mixed(0, rows=12), everything_stated() | {"mu": mu}
    expected = refitted(params, X, y, each_left_out(12))
    assert_allclose(bp.NaiveBayes(**params).held_out(X, y).log_proba(), expected, atol=1e-9)


def test_pymc_confirms_stated_priors():
    X, y = mixed(0)
    model = bp.NaiveBayes(**everything_stated()).fit(X, y)
    assert bp.verify(model).passed
    generative = model.to_pymc(X, y)
    assert_allclose(generative["pi"].owner.inputs[-1].eval(), [9, 3, 4])
    assert_allclose(generative["y"].owner.inputs[-1].eval().ravel(), np.array([9, 3, 4]) / 16)


def earlier(X, y):
    return {"prior": bp.NaiveBayes().fit(X, y).as_prior()}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"mu": {"ill": 3}}, "mu names 'ill', which is not among the classes"),
        ({"columns": {"test": {"base": {"ill": BASES["sick"]}}}}, "'test' names 'ill'"),
        (
            {"columns": {"test": {"base": {"sick": {"poz": 0.8, "neg": 0.2}}}}},
            "misses 'pos', and names 'poz'",
        ),
        ({"columns": {"test": {"mu": {"sick": -1}}}}, "mu of the class 'sick' must"),
        ({"columns": {"age": bp.Normal(m0={"ill": 3})}}, "m0 names 'ill'"),
        ({"class_prior": {"ill": pz.Beta(5, 95)}}, "class_prior names 'ill'"),
        ({"class_prior": pz.Dirichlet([1, 2, 3])}, "class_prior has 3 values"),
        ({"class_prior": {"sick": pz.Normal(0, 1)}}, "pz.Beta"),
        ({"prior_weight": -1}, "prior_weight must"),
        ({"prior": [0.5, 0.5]}, "as_prior"),
        (
            earlier(pd.DataFrame({"test": [1.5, 2, 3]}), ["sick"] * 3),
            "earlier study.*'test'.*Normal and Categorical",
        ),
        (earlier(D[0], ["ill"] * 10), "earlier study has the class 'ill'"),
        (earlier(D[0].rename(columns={"test": "other"}), D[1]), "shares no column"),
    ],
)
def test_a_mistake_in_a_prior_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        bp.NaiveBayes(**params).fit(D[0].assign(age=np.arange(10.0)), D[1])
