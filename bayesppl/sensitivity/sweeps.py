"""One table, many priors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesppl.arrays import Seed
from bayesppl.classifier import NaiveBayes
from bayesppl.data.queries import row_labels
from bayesppl.display import progress
from bayesppl.evaluation import Evaluation, make_splits
from bayesppl.fitting.fit import Fit
from bayesppl.sensitivity import paths
from bayesppl.sensitivity.findings import Findings, Scored, findings_of, paired_error, varies
from bayesppl.sensitivity.tipping import tipping_points


class Sweep(pd.DataFrame):
    """A row a setting: its parameters, ``log_evidence``, held-out ``log_loss`` and ``error``, the
    share of predictions ``changed`` from the model's own, the paired standard error ``se`` of the
    log loss against the best setting's, and a ``mark`` for named and best priors.

    ``parameters`` names what was swept. With query rows, ``queries`` has ``probability``,
    ``lower`` and ``upper`` by setting, row and class, and along μ or α, ``tipping`` has their
    tipping points. Along one numeric parameter, ``findings`` says it all in sentences.
    """

    _metadata: ClassVar[list[str]] = ["parameters", "queries", "tipping", "findings", "_fits"]
    parameters: list[str]
    queries: pd.DataFrame | None
    tipping: pd.DataFrame | None
    findings: Findings | None
    _fits: list[Fit]

    def follow(self, queries: Any, prob: float = 0.9, random_state: Seed = 0) -> None:
        """Set ``queries`` and ``tipping`` for these rows, under the models of the whole table."""
        own, *others = self._fits
        along = [_along(fit, queries, prob, random_state) for fit in others]
        self.queries = pd.concat(along, keys=range(len(along)), names=["setting"])
        if (
            self.findings
            and self.parameters[0] in ("mu", "alpha")
            and not isinstance(own.settings.smoothing.mu, str)
        ):
            self.tipping = tipping_points(NaiveBayes.from_fit(own), queries, self.parameters[0])


def sweep(
    model: NaiveBayes,
    X: Any,
    y: Any,
    cv: Any = "loo",
    *,
    over: str | None = None,
    queries: Any = None,
    prob: float = 0.9,
    groups: Any = None,
    repeats: int = 1,
    random_state: Seed = 0,
    **grid: Any,
) -> Sweep:
    """Evidence and held-out scores at each setting, equal to a fresh fit and evaluation there.

    ``grid`` gives values for any of the model's parameters: ``mu=[0.1, 1]``, ``class_prior=[...]``,
    ``numeric__nu0=[...]``, ``columns__colour__mu=[...]``. Several make a full grid. ``over`` names
    a parameter to sweep on a default grid; with neither, that is μ, or α if the model was given
    one. ``cv``, ``groups`` and ``repeats`` are as in `evaluate`.
    """
    if not isinstance(model, NaiveBayes):
        raise TypeError(f"sweep needs a NaiveBayes, not a {type(model).__name__}. Try compare.")
    splits = make_splits(X, y, cv, groups=groups, repeats=repeats, random_state=random_state)
    held = model.held_out(X, y, splits.pairs)
    whole, optimum = held.fit(), np.nan
    values = {name: _as_list(name, given) for name, given in grid.items()}
    if not values or (over is not None and over not in values):
        over = over or next(iter(paths.swept_priors(whole)), "class_alpha")
        path, optimum = paths.default_grid(whole, over)
        values[over] = path.tolist()
    settings = [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
    for setting in settings:
        whole.settings.changed(**setting)  # Refuse a bad value before the work, not after it.

    name, *others = values
    is_path = not others and all(isinstance(value, Real) for value in values[name])
    # A path is walked in order, so that each prediction's change is caught between neighbours.
    order = np.argsort(values[name], kind="stable") if is_path else np.arange(len(settings))
    unchanged = Evaluation(splits, held.log_proba())
    own, before, walked = Scored.of(unchanged, unchanged), None, []
    for index in progress(order, "Sweeping"):
        fit = held.fit(**settings[index])
        now = Evaluation(splits, held.log_proba(**settings[index]))
        # A copy with no cached tables, which shares the statistics.
        light = replace(fit, gathered=[replace(factor) for factor in fit.gathered])
        walked.append((Scored.of(now, before or now), paths.log_evidence(fit), light))
        before = now
    scored, evidence, fits = zip(*(walked[step] for step in np.argsort(order)), strict=True)

    best = min(scored, key=lambda score: score.log_loss)
    result = Sweep(settings)
    result["log_evidence"] = evidence
    result["log_loss"] = [score.log_loss for score in scored]
    result["error"] = [score.error for score in scored]
    result["changed"] = [np.mean(score.decisions != own.decisions) for score in scored]
    result["se"] = [paired_error(splits, score, best) for score in scored]
    result["mark"] = _marks(result, list(values), whole, optimum)
    result.parameters = list(values)
    result.findings = (
        findings_of(result, name, splits, scored, own, optimum, row_labels(X, len(splits.codes)))
        if is_path
        else None
    )
    result.queries, result.tipping, result._fits = None, None, [whole, *fits]
    if queries is not None:
        result.follow(queries, prob, random_state)
    return result


def _as_list(name: str, given: Any) -> Sequence[Any]:
    is_one = isinstance(given, str | Mapping) or not np.iterable(given)
    if not (values := [given] if is_one else list(given)):
        raise ValueError(f"{name} has no values to sweep.")
    return values


def _along(fit: Fit, queries: Any, prob: float, random_state: Seed) -> pd.DataFrame:
    model = NaiveBayes.from_fit(fit)
    proba = model.predict_proba(queries)
    lower = upper = np.full(proba.shape, np.nan)
    if fit.posterior.is_proper:
        lower, upper = model.predict_interval(queries, prob, random_state)
    index = pd.MultiIndex.from_product(
        [row_labels(queries, len(proba)), model.classes_], names=["row", "class"]
    )
    return pd.DataFrame(
        {"probability": proba.ravel(), "lower": lower.ravel(), "upper": upper.ravel()}, index
    )


def _marks(table: pd.DataFrame, names: list[str], whole: Fit, optimum: float) -> list[str]:
    marks: list[list[str]] = [[] for _ in range(len(table))]
    for name in (name for name in names if table[name].dtype.kind in "iuf"):
        for label, value in paths.named_priors(whole, name).items():
            for row in np.flatnonzero(np.isclose(table[name], value, rtol=1e-12, atol=0)):
                marks[row].append(label)
    if varies(table["log_evidence"]):
        beyond = {0: " (still rising toward 0)", np.inf: " (still rising toward ∞)"}.get(
            optimum, ""
        )
        marks[int(table["log_evidence"].argmax())].append(paths.BEST_EVIDENCE + beyond)
    if varies(table["log_loss"]):
        marks[int(table["log_loss"].argmin())].append("best log loss")
    return [", ".join(row) for row in marks]
