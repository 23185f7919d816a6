"""Score against the number of training rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.arrays import Ints, Seed
from bayesppl.display import Heading, Part, Printable, progress
from bayesppl.evaluation.comparison import require_defined
from bayesppl.evaluation.measures import require_metric
from bayesppl.evaluation.predicting import predict_splits
from bayesppl.evaluation.result import Evaluation, check_settings
from bayesppl.evaluation.splits import (
    APPARENT,
    Splits,
    as_random_state,
    make_splits,
    shuffled_by_class,
)
from bayesppl.tails import tails

DEFAULT_SIZES = 8


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Printable):
    """The result of :func:`learning_curve`. ``scores`` has a row per model, size and split."""

    scores: pd.DataFrame
    metric: str
    prob: float

    @cached_property
    def table(self) -> pd.DataFrame:
        """Per model and size: the splits' ``mean`` and ``median`` score, the band from ``lower``
        to ``upper`` that holds ``prob`` of them, and how many were ``infinite``."""
        rows = []
        for key, group in self.scores.dropna().groupby(["model", "size"], sort=False):
            values = group["score"].to_numpy()
            # Interpolating between infinite scores would give NaN.
            band = np.quantile(values, tails(self.prob), method="nearest")
            rows.append([*key, values.mean(), np.median(values), *band, np.isinf(values).sum()])
        columns = ["model", "size", "mean", "median", "lower", "upper", "infinite"]
        return pd.DataFrame(rows, columns=columns)

    def parts(self) -> Iterator[Part]:
        yield Heading(f"Held-out {self.metric.replace('_', ' ')} by number of training rows")
        yield f"The band from lower to upper holds {100 * self.prob:g}% of the splits' scores."
        table = self.table.set_index(["model", "size"])
        yield table if table["infinite"].any() else table.drop(columns="infinite")


def learning_curve(
    models: Any,
    X: Any,
    y: Any,
    cv: Any = "holdout",
    *,
    sizes: Sequence[float] | None = None,
    metric: str = "log_loss",
    groups: Any = None,
    repeats: int | None = None,
    costs: Any = None,
    prob: float = 0.9,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> LearningCurve:
    """Score a model, or named models, trained on growing stratified parts of each training set.

    ``sizes`` are numbers of rows, or if all are floats up to 1, shares of the training set; by
    default up to eight, evenly spaced in logarithm. ``repeats`` is 20 for a holdout and otherwise
    1. All models get the same rows. The other arguments are as in :func:`compare`.
    """
    require_metric(metric)
    if not isinstance(models, Mapping):
        models = {type(models).__name__: models}
    if repeats is None:
        repeats = 20 if isinstance(cv, float) or (isinstance(cv, str) and cv == "holdout") else 1
    rng = as_random_state(random_state)
    splits = make_splits(X, y, cv, groups=groups, repeats=repeats, random_state=rng)
    check_settings(splits.classes, costs, 1, prob)
    if splits.pairs is None or splits.protocol == APPARENT:
        raise ValueError("A learning curve needs folds or a holdout, not 'loo' or 'apparent'.")
    pairs = [(train[_stratified_order(splits.codes[train], rng)], test) for train, test in splits]
    counts = _row_counts(sizes, min(len(train) for train, _ in pairs), len(splits.classes))
    steps, rows = [(name, size) for name in models for size in counts], []
    for name, size in progress(steps, "Learning curve"):
        smaller = replace(splits, pairs=[(np.sort(train[:size]), test) for train, test in pairs])
        predictions = predict_splits(models[name], X, smaller, groups, n_jobs)
        result = Evaluation(smaller, *predictions, costs=costs)
        require_defined(result, metric, name)
        for number, part in enumerate(_each_split(result), 1):
            rows.append([name, size, number, getattr(part, metric)])
    scores = pd.DataFrame(rows, columns=["model", "size", "split", "score"])
    return LearningCurve(scores, metric, prob)


def _stratified_order(codes: Ints, rng: np.random.RandomState) -> Ints:
    """An order that opens with a row of each class, then keeps the classes in proportion."""
    order = shuffled_by_class(codes, rng)
    ordered, counts = codes[order], np.bincount(codes)
    rank = np.arange(len(codes)) - (np.cumsum(counts) - counts)[ordered]
    return order[np.lexsort((rng.random(len(codes)), rank / counts[ordered]))]


def _row_counts(sizes: Any, most: int, classes: int) -> Ints:
    if sizes is None:
        sizes = np.geomspace(min(max(2 * classes, 5), most), most, DEFAULT_SIZES)
    given = np.atleast_1d(sizes)
    are_shares = given.dtype.kind == "f" and (given <= 1).all()
    counts = np.round(given * most if are_shares else given)
    if not (len(counts) and ((counts >= 1) & (counts <= most)).all()):
        raise ValueError(f"sizes must come to between 1 and {most} training rows, not {sizes}.")
    return np.unique(counts.astype(int))


def _each_split(result: Evaluation) -> Iterator[Evaluation]:
    splits, log_proba, decisions = result.splits, result.split_log_proba, result.split_decisions
    for size, end in zip(splits.sizes, np.cumsum(splits.sizes), strict=True):
        part = slice(end - size, end)
        yield Evaluation(
            Splits.all_tested(splits.protocol, splits.classes, splits.actual[part]),
            None if log_proba is None else log_proba[part],
            None if decisions is None else decisions[part],
            costs=result.costs,
        )
