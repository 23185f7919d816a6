"""Where the gap in log loss between two `NaiveBayes` models comes from.

A row's loss is −log P(a class of the sample) − log P(its class | a class of the sample). The first
term, and the whole loss of a row whose class the sample lacks, is due to absent classes. The gap
in the rest is crossed in two steps, through the "plugin" estimate: the prior, then the integration.
The prior's step counts as a zero variance in a sample where just one model had to floor one.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.classifier import NaiveBayes
from bayesppl.data.table import Table
from bayesppl.evaluation.measures import LOSS_CAP
from bayesppl.evaluation.refitting import is_naive_bayes
from bayesppl.evaluation.result import Evaluation
from bayesppl.evaluation.splits import Splits
from bayesppl.families import LogNormal, Normal

SOURCES = ["absent_class", "zero_variance", "prior", "integration"]
_WITHOUT_NUMERIC_PRIOR = ("ml", "laplace")


class Gaps:
    """Splits each explainable model's gap from the baseline among the `SOURCES`.

    ``stepping_stones`` holds the further models that must be evaluated for that.
    """

    def __init__(self, models: Mapping[str, BaseEstimator], baseline: str, X: Any, y: Any) -> None:
        own: dict[str, NaiveBayes] = {n: m for n, m in models.items() if is_naive_bayes(m)}
        self._models = own if baseline in own and len(own) > 1 else {}
        self._baseline = baseline
        self.stepping_stones = {
            _stone(name): model.with_params(estimate="plugin")
            for name, model in self._models.items()
            if model.estimate == "predictive"
        }
        self._floors = {n: m.estimate in _WITHOUT_NUMERIC_PRIOR for n, m in self._models.items()}
        self._measures = np.empty((len(y), 0))
        if len(set(self._floors.values())) > 1:
            floored = next(own[name] for name, floors in self._floors.items() if floors)
            self._measures = _normal_columns(floored, X, y)

    def by_sample(self, results: Mapping[str, Evaluation]) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each model's name, and its gap by source in each of the results' splits."""
        if not self._models:
            return
        splits = results[self._baseline].splits
        classes = len(splits.classes)
        seen = np.array([np.bincount(splits.codes[t], minlength=classes) > 0 for t, _ in splits])
        has_zero = np.array([self._has_zero_variance(splits, train) for train, _ in splits])

        def stages(name: str) -> tuple[Floats, Floats, Floats]:
            """The parts of a model's loss: absent classes, the plug-in's, and the integration's."""
            whole = splits.mean_by_split(results[name].terms("capped_log_loss"))
            among_seen = plugged_in = _loss_among_seen(results[name], seen)
            if _stone(name) in self.stepping_stones:
                plugged_in = _loss_among_seen(results[_stone(name)], seen)
            return whole - among_seen, plugged_in, among_seen - plugged_in

        start = np.array(stages(self._baseline))
        for name in (name for name in self._models if name != self._baseline):
            absent, prior, integration = np.array(stages(name)) - start
            is_floor = has_zero & (self._floors[name] != self._floors[self._baseline])
            parts = absent, prior * is_floor, prior * ~is_floor, integration
            yield name, pd.DataFrame(dict(zip(SOURCES, parts, strict=True))) + 0.0

    def _has_zero_variance(self, splits: Splits, train: Ints) -> bool:
        """Whether a column that varies in the sample is constant within one of its classes."""
        if not self._measures.size:
            return False
        rows = train[np.argsort(splits.codes[train])]
        starts = np.flatnonzero(np.diff(splits.codes[rows], prepend=-1))
        lowest, highest = (f.reduceat(self._measures[rows], starts) for f in (np.fmin, np.fmax))
        varies = np.fmin.reduce(lowest) < np.fmax.reduce(highest)
        return bool(((lowest == highest) & varies).any())


def _stone(name: str) -> str:
    return f"{name} (plugged in)"


def _loss_among_seen(result: Evaluation, seen: Flags) -> Floats:
    """Each split's mean capped loss, given that a row is of a class in the training sample."""
    splits, losses = result.splits, result.terms("log_loss").copy()
    assert result.split_log_proba is not None
    for number, end in enumerate(np.cumsum(splits.sizes)):
        if seen[number].all():
            continue
        part = slice(end - splits.sizes[number], end)
        scores, given_seen = result.split_log_proba[part], losses[part]
        if scores[:, ~seen[number]].max() > -np.inf:
            with np.errstate(invalid="ignore"):
                given_seen = given_seen + special.logsumexp(scores[:, seen[number]], axis=1)
        losses[part] = np.where(seen[number, splits.actual[part]], given_seen, 0)
    return splits.mean_by_split(np.fmin(losses, LOSS_CAP))


def _normal_columns(model: NaiveBayes, X: Any, y: Any) -> Floats:
    """The columns that have a variance to estimate, (rows, columns)."""
    families = model.with_params().fit(X, y).families_.values()
    if not (chosen := [j for j, f in enumerate(families) if isinstance(f, Normal | LogNormal)]):
        return np.empty((len(y), 0))
    return np.asarray(Table.of(X).numbers(np.array(chosen))[:], np.float64)
