"""Every option against every verb, each held against a refit or an identity.

python -m benchmarks.cross [PAIRS] [--sampled]

Each exact option runs alone, and then in PAIRS seeded pairs, on every core. With --sampled, each
sampled option does, and its partners are the exact ones.
"""

import json
import pickle
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import preliz as pz
import pymc as pm
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from sklearn.base import clone

import bayesppl as bp

ROWS, PACKAGE = 48, Path(bp.__file__).parent


def table(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(ROWS) % 3)
    length, colour = rng.normal(y, 1 + y / 2), (y + rng.binomial(3, 0.25, ROWS)) % 4
    X = pd.DataFrame(
        {
            "length": length,
            "colour": pd.Categorical.from_codes(colour, list("rgbk")),
            "mass": np.exp(3 + length / 4 + rng.normal(y % 2, 1, ROWS) / 4),
            "shape": pd.Categorical.from_codes((colour + (rng.random(ROWS) < 0.2)) % 2, ["o", "x"]),
            "flag": 1 + (rng.random(ROWS) < (1 + y) / 4),
            "visits": rng.poisson(1 + y),
            "calls": rng.poisson(3 - y),
        }
    )
    has_gaps = ["length", "colour", "shape"]
    X[has_gaps] = X[has_gaps].mask(rng.random((ROWS, 3)) < 0.08)
    return X, np.array(list("ABC"))[y]


def earlier_study(params, seed):
    X, y = table(seed + 1000)
    structure = {
        name: params[name] for name in ("numeric", "columns", "dependence") if name in params
    }
    return bp.NaiveBayes(**structure).fit(X, y).as_prior()


def by_shape(x):
    centre = pm.Normal("centre", x.mean(), 2 * x.std(), dims="class")
    shift = pm.ZeroSumNormal("shift", x.std(), dims="shape")
    scale = pm.HalfNormal("scale", x.std())
    return lambda k, shape: pm.Normal.dist(mu=centre[k] + shift[shape], sigma=scale)


EXACT = {
    "default": {},
    **{name: {"estimate": name} for name in ("ml", "laplace", "map", "plugin")},
    "ddof": {"estimate": "laplace", "ddof": 1},
    "alpha": {"alpha": 0.5},
    "mu by class": {"mu": {"A": 9}},
    "evidence": {"mu": "evidence"},
    "evidence per column": {"mu": "evidence-per-column"},
    "prior on mu": {"mu": pz.LogNormal(1, 1)},
    "marginal": {"base": "marginal"},
    "class_alpha": {"class_alpha": {"A": 5}},
    "uniform shares": {"class_prior": "uniform"},
    "fixed shares": {"class_prior": [0.7, 0.2, 0.1]},
    "uncertain shares": {"class_prior": pz.Dirichlet([7, 2, 1])},
    "prior by class": {"columns": {"length": bp.Normal(m0={"A": -1}, kappa0={"A": 5})}},
    "base by class": {"columns": {"shape": bp.Categorical(base={"A": {"o": 0.9, "x": 0.1}})}},
    "earlier study": {"prior_weight": 0.4},
    "LogNormal": {"columns": {"mass": bp.LogNormal()}},
    "Poisson": {"columns": {"visits": bp.Poisson()}},
    "edges": {"columns": {"mass": bp.Binned(edges=[0, 20, 30, np.inf])}},
    "quantiles": {"columns": {"mass": bp.Binned(3)}},
    "Multinomial": {"columns": {("visits", "calls"): bp.Multinomial()}},
    "Bernoulli": {"columns": {("visits", "calls"): bp.Bernoulli()}},
    "multivariate": {"columns": {("length", "mass"): bp.MultivariateNormal()}},
    "shared covariance": {"columns": {("length", "mass"): bp.MultivariateNormal(shared=True)}},
    "parent": {"dependence": {"shape": "colour"}},
    "naive base": {"dependence": {"shape": "colour"}, "base": "naive"},
    "tree": {"dependence": "tree"},
    "auto": {"numeric": "auto"},
    "fixed powers": {"attribute_weights": {"flag": 0.5}},
    "shared power": {"attribute_weights": "shared"},
    "learned powers": {"attribute_weights": "loo"},
    "best": {"numeric": "auto", "dependence": "auto", "attribute_weights": "loo"},
}
SAMPLED = {
    "StudentT": {"columns": {"length": bp.StudentT()}, "random_state": 0},
    "Ordinal": {"columns": {"colour": bp.Ordinal(list("rgbk"))}, "random_state": 0},
    "Sampled": {"columns": {"length": bp.Sampled(by_shape, given="shape")}, "random_state": 0},
}


class Cell:
    """A model with its table. Each public method is a verb, and raises if the answer is wrong."""

    def __init__(self, params, seed):
        if "prior_weight" in params:
            params = params | {"prior": earlier_study(params, seed)}
        self.X, self.y = table(seed)
        self.unfitted = bp.NaiveBayes(**params)
        self.model = clone(self.unfitted).fit(self.X, self.y)
        self.Q = table(seed + 1)[0][:6]
        # Searches stop at a tolerance, and samplers have Monte Carlo error.
        self.tolerance = 0.06 if "random_state" in params else 1e-4

    def _fit(self, rows, weights=None, **changes):
        model = self.unfitted.with_params(**changes)
        return model.partial_fit(self.X.iloc[rows], self.y[rows], list("ABC"), weights)

    def _same(self, other):
        found, expected = (model.predict_proba(self.Q) for model in (other, self.model))
        assert_allclose(found, expected, atol=self.tolerance, equal_nan=False)

    def explain(self):
        joint = self.model.predict_joint_log_proba(self.Q)
        assert_allclose(self.model.explain(self.Q).sum(axis=1), joint.ravel())
        assert_allclose(self.model.predict_proba(self.Q).sum(axis=1), 1)

    def costs(self):
        costs = np.array([[0, 9, 9], [1, 0, 1], [1, 1, 0]])
        cheapest = (self.model.predict_proba(self.Q) @ costs).argmin(axis=1)
        assert (self.model.predict(self.Q, costs=costs) == self.model.classes_[cheapest]).all()

    def shuffled(self):
        self._same(self._fit(np.random.default_rng(0).permutation(ROWS)))

    def weights(self):
        rows, weights = np.arange(ROWS), 1 + np.arange(ROWS) % 3
        found, expected = self._fit(rows, weights), self._fit(rows.repeat(weights))
        assert_allclose(
            found.predict_proba(self.Q), expected.predict_proba(self.Q), atol=self.tolerance
        )

    def merge(self):
        self._same(bp.merge(map(self._fit, np.split(np.arange(ROWS), [5, 20]))))

    def partial_fit(self):
        self._same(self._fit(np.arange(9)).partial_fit(self.X[9:], self.y[9:]))

    def dask(self):
        frame = dd.from_pandas(self.X.assign(y=self.y), npartitions=3)
        found = self.model.predict_proba(frame[list(self.X)]).compute()
        assert_allclose(found, self.model.predict_proba(self.X))
        self._same(clone(self.unfitted).fit(frame[list(self.X)], frame["y"]))

    def unlabelled(self):
        # Rows with no class and no cell say nothing, but they take the sampler's way.
        blank = self.X[:2].mask(np.ones((2, self.X.shape[1]), bool))
        found = (
            clone(self.unfitted).set_params(random_state=0).fit(self.X, self.y, unlabelled=blank)
        )
        # It keeps 400 draws, too few for every probability of a far row to be close.
        gaps = abs(found.predict_proba(self.Q) - self.model.predict_proba(self.Q))
        assert gaps.mean() < 0.02, gaps

    def with_params(self):
        self._same(
            self.model.with_params(prior_weight=0.9).with_params(**self.unfitted.get_params())
        )

    def save(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder, "model"))
            self._same(bp.load(Path(folder, "model"), by_shape))
        self._same(pickle.loads(pickle.dumps(self.model)))

    def _held_out(self, cv, splits):
        found = bp.evaluate(self.unfitted, self.X, self.y, cv).proba
        for train, test in splits:
            expected = self._fit(train).predict_proba(self.X.iloc[test])
            assert_allclose(found[test], expected, atol=self.tolerance, equal_nan=False)

    def leave_one_out(self):
        self._held_out("loo", [(np.delete(np.arange(ROWS), row), [row]) for row in range(5)])

    def folds(self):
        self._held_out(FOLDS, FOLDS)

    def prevalence(self):
        shares = {"A": 0.1, "B": 0.3, "C": 0.6}
        found = bp.evaluate(self.unfitted, self.X, self.y, FOLDS, prevalence=shares).proba
        train, test = FOLDS[0]
        expected = self._fit(train, class_prior=shares).predict_proba(self.X.iloc[test])
        assert_allclose(found[test], expected, atol=self.tolerance, equal_nan=False)

    def sweep(self):
        path = bp.sweep(self.unfitted, self.X, self.y, FOLDS, mu=[0.5, 20])
        fresh = bp.evaluate(self.unfitted.with_params(mu=20), self.X, self.y, FOLDS)
        assert_allclose(path["log_loss"].iloc[-1], fresh.log_loss, atol=self.tolerance)

    def summary(self):
        found = self.model.summary().table
        assert (found["lower"] <= found["upper"]).all()

    def evidence(self):
        assert_allclose(self.model.log_evidence(), self._fit(np.arange(ROWS)[::-1]).log_evidence())

    def draws(self):
        tree = self.model.sample(random_state=0)
        # A learned tree's default base turns on the estimate, so the one in use is stated.
        base = self.model.fitted.settings.smoothing.base or "uniform"
        expected = self.model.with_params(estimate="predictive", base=base).predict_proba(self.Q)
        assert_allclose(self.model.predict_proba(self.Q, draws=tree), expected, atol=0.08)
        given, new = (self.model.predict_interval(self.Q, 0.5, 0, draws) for draws in (tree, 4000))
        assert_allclose(given, new, atol=0.08)

    def simulate(self):
        for source in ("posterior", "prior"):
            made = self.model.simulate(30, source, random_state=0)
            assert list(made.X) == list(self.X)
            assert_allclose(made.proba.sum(axis=1), 1)

    def as_prior(self):
        shares = {"class_prior": "uniform", "estimate": "predictive"}
        later = self._fit(
            np.arange(20, ROWS), prior=self._fit(np.arange(20)).as_prior(), prior_weight=1, **shares
        )
        if later.mu_ is None and not later.fitted.chosen_from_rows:  # Those see the new rows alone.
            expected = self.model.with_params(**shares).predict_proba(self.Q)
            assert_allclose(later.predict_proba(self.Q), expected, atol=self.tolerance)

    def tipping_points(self):
        found = bp.tipping_points(self.model, self.Q, over="class_prior__A")
        for row, point in found["above"].dropna().items():
            shares = np.exp(self.model.explain(self.Q[:1])["(class)"].droplevel("row"))
            stated = self.model.with_params(class_prior=shares.to_dict())
            beyond = stated.with_params(class_prior__A=point + (1 - point) / 100)
            assert beyond.predict(self.Q[row : row + 1])[0] == found["class_above"][row]

    def credal_classes(self):
        narrow, wide = (bp.credal_classes(self.model, self.Q, s) for s in (1, 5))
        assert all(map(set.issubset, narrow, wide))

    def power_sensitivity(self):
        assert bp.power_sensitivity(self.model)["likelihood"].ge(0).all()

    def relevance(self):
        assert bp.relevance(self.model).dropna().between(0, 1).all()

    def check(self):
        X = self.X.assign(mass=self.X["mass"].where(self.X.index > 0, 9999))
        found = bp.check(self.unfitted, X, self.y)
        assert found.suggested.fit(X, self.y).predict(self.Q).shape == (6,)

    def to_pymc(self):
        names = set(self.model.to_pymc(self.X, self.y).named_vars)
        assert set(self.model.sample(draws=2, chains=1).posterior) <= names

    def verify(self):
        found = bp.verify(self.model)
        assert found.passed, found.verdict

    def plots(self):
        figures = [
            bp.plots.explanation(self.model, self.Q),
            bp.plots.intervals(self.model, self.Q),
            bp.plots.parameters(self.model, "flag"),
            bp.plots.predictive(self.model, "mass", self.X, self.y, draws=3),
            bp.plots.densities(self.model, self.X, self.y, "mass"),
            bp.plots.nomogram(self.model, self.X),
        ]
        assert all(any(axes.has_data() for axes in figure.axes) for figure in figures)

    def study(self):
        result = bp.study(self.X, self.y, self.unfitted, verify=False)
        assert json.dumps(result.to_dict(), allow_nan=False)
        assert not result.failed, result.failed


FOLDS = [(np.flatnonzero(np.arange(ROWS) % 3 != k), np.arange(k, ROWS, 3)) for k in range(3)]
VERBS = [name for name in vars(Cell) if not name.startswith("_")]


def combined(first, second):
    columns = first.get("columns", {}) | second.get("columns", {})
    cleared = {"alpha": None, "mu": None} if {"alpha", "mu"} & second.keys() else {}
    return first | cleared | second | ({"columns": columns} if columns else {})


def outcomes(params, seed, verbs=VERBS):
    """For each verb: "right", "refused" with the reason, or "wrong" with the error."""
    try:
        cell = Cell(params, seed)
    except ValueError as error:
        yield "fit", "refused", str(error)
        return
    for verb in verbs:
        try:
            getattr(cell, verb)()
            yield verb, "right", ""
        except Exception as error:
            # NumPy's own ValueError is no refusal.
            raiser = traceback.extract_tb(error.__traceback__)[-1]
            is_ours = PACKAGE in Path(raiser.filename).parents and raiser.line.startswith("raise")
            outcome = "refused" if type(error) is ValueError and is_ours else "wrong"
            yield verb, outcome, f"{error!s:.400} ({type(error).__name__})"


def outcomes_of_pair(first, second, seed):
    warnings.simplefilter("ignore")
    options = EXACT | SAMPLED
    found = list(outcomes(combined(options[first], options[second]), seed))
    plt.close("all")
    return f"{first} + {second}, seed {seed}", found


def main(pairs, options):
    rng, tally, reasons = np.random.default_rng(0), Counter(), Counter()
    cases = [(name,) * 2 for name in options]
    others = [(first, second) for first in options for second in EXACT if first != second]
    cases += rng.choice(others, pairs, replace=False).tolist()
    jobs = (delayed(outcomes_of_pair)(*case, seed) for seed, case in enumerate(cases))
    for case, found in Parallel(-1, return_as="generator")(jobs):
        for verb, outcome, why in found:
            tally[outcome] += 1
            if outcome == "wrong":
                print(f"WRONG: {case}, {verb}: {' '.join(why.split())}", flush=True)
            elif outcome == "refused":
                reasons[verb, why] += 1
    for (verb, why), count in sorted(reasons.items()):
        print(f"{count:4} × {verb}: {why}")
    print(dict(tally))


if __name__ == "__main__":
    from benchmarks.cross import main  # So that workers can pickle `by_shape` by its name.

    pairs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 0)
    main(pairs, SAMPLED if "--sampled" in sys.argv else EXACT)
