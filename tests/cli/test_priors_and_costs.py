import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import preliz as pz
import pytest
from numpy.testing import assert_allclose

import bayesppl as bp
from tests.tables import mixed

PRIORS = """
mu = 3
class_prior = { 1 = { Beta = [5, 95] } }
prior = "pilot.model"
prior_weight = 0.3

[numeric]
nu0 = 5

[columns.mass]
family = "normal"
m0 = { 1 = 1040 }

[columns.shape]
mu = { 1 = 20 }
base.1 = { round = 0.8, flat = 0.2 }
"""


@pytest.fixture
def table(run):
    X, y = mixed(0, classes=2)
    y = (y == "B").astype(int)
    X.assign(sick=y).to_csv("table.csv", index=False)
    return X, y


def test_a_file_of_priors_is_the_model_in_python(run, table):
    X, y = table
    Path("priors").mkdir()
    Path("priors/expert.toml").write_text(PRIORS.replace("\n", "\r\n"), "utf-8-sig")
    pilot = bp.NaiveBayes().fit(X[:20], y[:20])
    pilot.save("priors/pilot.model")
    shape = {"mu": {1: 20}, "base": {1: {"round": 0.8, "flat": 0.2}}}
    model = bp.NaiveBayes(
        mu=3,
        class_prior={1: pz.Beta(5, 95)},
        prior=pilot.as_prior(),
        prior_weight=0.3,
        numeric=bp.Normal(nu0=5),
        columns={"mass": bp.Normal(m0={1: 1040}), "shape": shape},
    ).fit(X, y)
    given = "table.csv", "--priors", "priors/expert.toml"
    run("fit", *given, "-o", "out.model")
    assert "No conflict with the earlier study" in run.err
    assert_allclose(bp.load("out.model").predict_proba(X), model.predict_proba(X))
    found = json.loads(run("evaluate", *given, "--cv", "loo", "--alpha", "2", "--json"))
    expected = bp.evaluate(model.with_params(alpha=2), X, y, "loo")
    assert_allclose(found["log_loss"], expected.log_loss)
    run("fit", *given, "-o", "priors/pilot.model", status=2)
    assert "is an input" in run.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mew = 3", "mew: Unknown parameter 'mew'"),
        ("mu = -1", "mu: mu must"),
        ("mu = { sick = 'many' }", "mu: mu of the class 'sick'"),
        ("alpha = 1\nmu = 2", "Give alpha or mu"),
        ("mu = ", "line 1"),
        ("prior = 'none.model'", "prior: Give a saved model's file"),
        ("prior_weight = 0.5", "prior_weight: it weighs an earlier study"),
        (
            "class_prior = { sick = { Bta = [1, 2] } }",
            "class_prior: There is no distribution 'Bta'",
        ),
        ("class_prior = { sick = { Beta = [1, -2] } }", "class_prior: Beta takes"),
        ("[numeric]\nfamily = 'Normel'", "numeric: family must .* Did you mean 'Normal'"),
        ("[numeric]\nmu = 2", "numeric: Unknown parameter 'mu'"),
        ("[columns.mass]\nfamily = 'Normal'\nkapa0 = 1", "columns.mass: .*'kappa0'"),
        ("[columns.mass]\nnu0 = -1", "columns.mass: nu0 must"),
        ("[columns.mass]\nprior_weight = 1", "columns.mass: .*'prior_weight'"),
        ("[columns.shape]\nbase = { round = 0.5 }", "columns.shape: base must sum to 1"),
        ("columns = 3", "columns: columns must map"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text + "\n")
    with pytest.raises(ValueError, match=f"p.toml: .*{message}"):
        bp.read_priors(tmp_path / "p.toml")


def test_costs_decide_in_predict_and_evaluate(run):
    X, y = mixed(0, classes=2)
    y = np.where(y == "A", "<=1:2", ">1:2")
    X.assign(ratio=y).to_csv("table.csv", index=False)
    costs, typed = {(">1:2", "<=1:2"): 9}, ("--costs", ">1:2:<=1:2=9")
    run("fit", "table.csv", "-o", "m")
    found = pd.read_csv(io.StringIO(run("predict", "m", "table.csv", *typed)))
    model = bp.NaiveBayes().fit(X, y)
    assert found["class"].tolist() == model.predict(X, costs=costs).tolist()
    assert (found["class"] != model.predict(X)).any()
    assert_allclose(found["cost(<=1:2)"], 9 * found["p(>1:2)"], rtol=1e-5)
    scored = run(
        "evaluate", "table.csv", "--cv", "loo", "--json", *typed, "--prevalence", ">1:2=.1"
    )
    expected = bp.evaluate(model, X, y, "loo", costs=costs, prevalence={">1:2": 0.1})
    assert json.loads(scored)["confusion"] == expected.minimize_cost().to_dict()["confusion"]
    for bad in ("sick:well=9", ">1:2:<=1:2", ">1:2:<=1:2=nan"):
        run("predict", "m", "table.csv", "--costs", bad, status=2)
        assert "costs" in run.err


def test_compare_is_compare_many(run, table):
    other = mixed(1)
    other[0].assign(kind=other[1]).to_csv("other.csv", index=False)
    Path("sceptic.toml").write_text("mu = 50")
    words = "--models laplace,bayes,sceptic.toml --sizes 5,20 --repeats 4 --json"
    outputs = "--figure", "f.svg", "--latex", "t.tex"
    found = json.loads(run("compare", "table.csv", "other.csv", *words.split(), *outputs))
    models = {
        "laplace": bp.NaiveBayes(estimate="laplace"),
        "bayes": bp.NaiveBayes(),
        "sceptic": bp.NaiveBayes(mu=50),
    }
    expected = bp.compare_many(models, {"table": table, "other": other}, sizes=[5, 20], repeats=4)
    assert_allclose([row["score"] for row in found["scores"]], expected.scores["score"])
    assert Path("t.tex").read_text("utf-8") == expected.to_latex()
    assert "<svg" in Path("f.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare table.csv --models laplace,bays", "not 'bays'"),
        ("compare table.csv --figure f.doc", "--figure must"),
        ("compare table.csv --latex table.csv", "is an input"),
        ("compare table.csv --sizes 5,ten", "5,10,20"),
        ("compare table.csv --baseline ml", "'ml'"),
        ("evaluate table.csv --dependence shape", "CHILD=PARENT"),
        ("evaluate table.csv --priors none.toml", "none.toml: No such file"),
    ],
)
def test_bad_options_are_named(run, table, words, message):
    run(*words.split(), status=2)
    assert message in run.err


@pytest.mark.parametrize(
    ("words", "params"),
    [
        ("--dependence shape=colour", {"dependence": {"shape": "colour"}}),
        ("--dependence tree", {"dependence": "tree"}),
        ("--family multivariate-normal", {"numeric": bp.MultivariateNormal()}),
    ],
)
def test_options_that_relax_independence(run, table, words, params):
    run("fit", "table.csv", "-o", "m", *words.split())
    expected = bp.NaiveBayes(**params).fit(*table).predict_proba(table[0])
    assert_allclose(bp.load("m").predict_proba(table[0]), expected)
