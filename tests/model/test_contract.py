"""What every family must do. The PyMC half of the contract is in tests/ppl."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import bayesppl as bp
from bayesppl.factors.family import FAMILIES
from bayesppl.inference.draws import exact_draws
from bayesppl.results.naming import Naming
from bayesppl.results.trees import to_tree
from tests.cases import CASES
from tests.tables import ESTIMATES, each_left_out, refitted

every_estimate = pytest.mark.parametrize("estimate", ESTIMATES)


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def assert_same_predictions(a, b, X):
    for estimate in ESTIMATES:
        joints = (m.with_params(estimate=estimate).predict_joint_log_proba(X) for m in (a, b))
        assert_allclose(*joints, rtol=1e-10, atol=1e-10)
    assert_allclose(a.log_evidence(), b.log_evidence(), rtol=1e-11)


def test_every_family_has_a_case():
    built_in = {name for name, f in FAMILIES.items() if f is getattr(bp, name, None)}
    assert built_in == set(CASES)


def test_merge_equals_fit(case):
    X, y = case.table()
    parts = np.array_split(np.argsort(y), [1, 9, 30])
    models = [bp.NaiveBayes(numeric=case.default).fit(X.iloc[rows], y[rows]) for rows in parts]
    models[2] = bp.NaiveBayes(numeric=case.default).fit(X.iloc[parts[2], ::-1], y[parts[2]])
    assert_same_predictions(bp.merge(models), bp.NaiveBayes(numeric=case.default).fit(X, y), X)


def test_weights_equal_repeats(case):
    X, y = case.table()
    weights = np.arange(len(y)) % 4
    weighted = bp.NaiveBayes(numeric=case.default).fit(X, y, weights)
    repeated = bp.NaiveBayes(numeric=case.default).fit(
        X.loc[X.index.repeat(weights)], y.repeat(weights)
    )
    assert_same_predictions(weighted, repeated, X)


@every_estimate
@pytest.mark.parametrize("more", [{}, {"alpha": 0}, {"alpha": 0.3, "base": "marginal", "ddof": 1}])
def test_leave_one_out_equals_refit(case, estimate, more):
    X, y = case.table(rows=16)
    y[0] = 3
    params = {"numeric": case.default, "estimate": estimate} | more
    held = bp.NaiveBayes(**params).held_out(X, y)
    for method in ("log_proba", "joint_log_proba"):
        expected = refitted(params, X, y, each_left_out(len(y)), f"predict_{method}")
        assert_allclose(getattr(held, method)(), expected, rtol=1e-9, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize(
    "splitter",
    [
        KFold(4),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        ShuffleSplit(3, random_state=0),
        TimeSeriesSplit(3),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_folds_equal_refit(case, splitter):
    X, y = case.table()
    splits = list(splitter.split(X))
    held = bp.NaiveBayes(numeric=case.default).held_out(X, y, splits)
    for estimate in ESTIMATES:
        expected = refitted({"numeric": case.default, "estimate": estimate}, X, y, splits)
        assert_allclose(held.log_proba(estimate=estimate), expected, rtol=1e-9, atol=1e-9)


def test_evidence_equals_the_chain_rule(case):
    X, y = case.table()
    model = bp.NaiveBayes(numeric=case.fixed).partial_fit(X[:1], y[:1], classes=[0, 1, 2])
    chained = (
        case.predictive(X[:0], X.iloc[0]) + np.log(1 / 3)
        if case is not CASES["Categorical"]
        else model.log_evidence()
    )
    for i in range(1, len(y)):
        chained += model.predict_joint_log_proba(X[i : i + 1])[0, y[i]]
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    assert_allclose(model.log_evidence(), chained, rtol=1e-11)


@pytest.mark.parametrize("estimate", ["ml", "predictive"])
def test_densities_equal_scipy(case, estimate):
    (X, y), (Q, _) = case.table(), case.table(seed=1, rows=8)
    model = bp.NaiveBayes(numeric=case.fixed, estimate=estimate, class_prior="uniform")
    model.set_params(columns=dict.fromkeys("uvw", case.fixed)).fit(X, y)
    expected = [[getattr(case, estimate)(X[y == k], q) for k in range(3)] for _, q in Q.iterrows()]
    assert_allclose(model.predict_joint_log_proba(Q) + np.log(3), expected, rtol=1e-10, atol=1e-12)


@every_estimate
def test_terms_add_up_also_when_tempered(case, estimate):
    X, y = case.table()
    plain = bp.NaiveBayes(numeric=case.default, estimate=estimate).fit(X, y)
    terms = plain.explain(X)
    tempered = plain.with_params(attribute_weights={terms.columns[1]: 0.25})
    terms.iloc[:, 1] *= 0.25
    assert_allclose(tempered.explain(X), terms)
    assert_allclose(terms.sum(axis=1), tempered.predict_joint_log_proba(X).ravel())


def test_draws_follow_their_marginals_and_average_to_the_predictive(case):
    X, y = case.table()
    model = bp.NaiveBayes(numeric=case.default).fit(X, y)
    names, draws = Naming(model.posterior), exact_draws(model.posterior, 4000, 0)
    uniforms = names.flat(
        [part.uniforms(d) for part, d in zip(names.parts, draws.parts, strict=True)]
    )
    assert stats.kstest(uniforms, "uniform").pvalue.min() > 1e-4 / uniforms.shape[1]
    tree = to_tree(names, draws, chains=20)
    by_chain = [
        np.exp(model.predict_joint_log_proba(X[:5], tree.sel(chain=[c]))) for c in range(20)
    ]
    own = np.arange(5), y[:5]
    gap = np.mean(by_chain, axis=0) - np.exp(model.predict_joint_log_proba(X[:5]))
    assert (np.abs(gap) <= 6 * stats.sem(by_chain))[own].all()


def test_intervals_are_quantiles_of_per_draw_probabilities(case):
    X, y = case.table()
    model = bp.NaiveBayes(numeric=case.default).fit(X, y)
    tree = model.sample(draws=25, chains=1, random_state=0)
    by_draw = [model.predict_proba(X, tree.sel(draw=[d])) for d in range(25)]
    expected = np.quantile(by_draw, [0.1, 0.9], axis=0)
    assert_allclose(model.predict_interval(X, 0.8, draws=tree), expected, atol=1e-12)
    assert_allclose(model.predict_interval(X, 0.8, random_state=0, draws=25), expected, atol=1e-12)


def test_saving_and_pickling_change_nothing(case, tmp_path):
    X, y = case.table()
    model = bp.NaiveBayes(numeric=case.fixed).fit(X, y)
    expected = model.predict_joint_log_proba(X)
    model.save(tmp_path / "model")
    for copy in (bp.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_joint_log_proba(X) == expected).all()
        assert repr(copy.summary()) == repr(model.summary())
        assert copy.partial_fit(X, y).class_count_.sum() == 2 * len(y)
