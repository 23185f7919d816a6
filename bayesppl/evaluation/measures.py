"""The formulas of the measures, on plain arrays."""

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.arrays import Floats, Ints

# A larger log loss means a probability too small for a float.
RULED_OUT = -np.log(np.finfo(float).tiny)
# Where losses must stay finite, a probability counts as at least 1e-15.
LOSS_CAP = 15 * np.log(10)
HIGHER_IS_BETTER = {
    "accuracy": True,
    "error": False,
    "balanced_accuracy": True,
    "cost": False,
    "log_loss": False,
    "capped_log_loss": False,
    "brier": False,
    "roc_auc": True,
}


def require_metric(metric: str) -> None:
    if metric not in HIGHER_IS_BETTER:
        raise ValueError(f"metric must be one of {', '.join(HIGHER_IS_BETTER)}, not {metric!r}.")


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN, never 0, where there is nothing to divide by."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)


def outcomes(confusion: Floats) -> tuple[Floats, Floats, Floats]:
    """Each class's TP, FP and FN, from counts with actual classes in rows."""
    tp = np.diag(confusion)
    return tp, confusion.sum(axis=0) - tp, confusion.sum(axis=1) - tp


def rates(tp: Floats, fp: Floats, fn: Floats, beta: float) -> dict[str, Floats]:
    hits = (1 + beta**2) * tp
    return {
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "f_score": ratio(hits, hits + beta**2 * fn + fp),
    }


def class_mean(values: Floats, weights: Floats | float) -> Floats:
    """The weighted mean over the last axis, leaving undefined values out."""
    weights = np.where(np.isnan(values), 0, weights)
    return ratio(np.nansum(values * weights, axis=-1), weights.sum(axis=-1))


def brier_terms(proba: Floats, actual: Ints) -> Floats:
    """Each row's squared distance from certainty; halved for two classes, as is the custom."""
    misses = proba - (actual[:, None] == np.arange(proba.shape[1]))
    return (misses**2).sum(axis=1) / (2 if proba.shape[1] == 2 else 1)


def mean(values: Floats, weights: Floats | None) -> float:
    """A mean under frequency weights, in which a row of no weight is absent even if infinite."""
    if weights is None:
        return float(values.mean())
    return float(ratio(_weighted(values, weights).sum(), weights.sum()))


def mean_by(labels: Ints, values: Floats, weights: Floats | None, count: int = 0) -> Floats:
    """That mean for each label from 0 up; NaN for one with no weight."""
    totals = np.bincount(labels, _weighted(values, weights), count)
    return ratio(totals, np.bincount(labels, weights, count))


def _weighted(values: Floats, weights: Floats | None) -> Floats:
    return values if weights is None else np.where(weights > 0, values, 0) * weights


def terms_at_mix(values: Floats, actual: Ints, weights: Floats | None, mix: Floats) -> Floats:
    """Terms whose mean is that of ``values`` at this mix of classes.

    The mix is fixed, so only the spread within classes is left in them, and theirs gives the
    standard error.
    """
    by_class = mean_by(actual, values, weights, len(mix))
    tested = np.bincount(actual, weights, len(mix))
    factor = np.divide(mix * tested.sum(), tested, out=np.zeros(len(mix)), where=tested > 0)
    if not np.isfinite(overall := mean(by_class, mix)):
        return values * factor[actual]
    return overall + (values - by_class[actual]) * factor[actual]
