"""The formulas of the measures, on plain arrays."""

from typing import Any

import numpy as np

from bayesppl.arrays import Floats, Ints

# A larger log loss means a probability too small for a float.
RULED_OUT = -np.log(np.finfo(float).tiny)
HIGHER_IS_BETTER = {
    "accuracy": True,
    "error": False,
    "balanced_accuracy": True,
    "cost": False,
    "log_loss": False,
    "brier": False,
    "roc_auc": True,
}


def require_metric(metric: str) -> None:
    if metric not in HIGHER_IS_BETTER:
        raise ValueError(f"metric must be one of {', '.join(HIGHER_IS_BETTER)}, not {metric!r}.")


def ratio(numerator: Any, denominator: Any) -> Floats:
    """NaN, never 0, where there is nothing to divide by."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)


def outcomes(confusion: Any) -> tuple[Any, Any, Any]:
    """Each class's TP, FP and FN, from counts with actual classes in rows."""
    tp = np.diag(confusion)
    return tp, confusion.sum(axis=0) - tp, confusion.sum(axis=1) - tp


def rates(tp: Any, fp: Any, fn: Any, beta: float) -> dict[str, Floats]:
    hits = (1 + beta**2) * tp
    return {
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "f_score": ratio(hits, hits + beta**2 * fn + fp),
    }


def class_mean(values: Floats, weights: Any) -> Floats:
    """The weighted mean over the last axis, leaving undefined values out."""
    weights = np.where(np.isnan(values), 0, weights)
    return ratio(np.nansum(values * weights, axis=-1), weights.sum(axis=-1))


def brier_terms(proba: Floats, actual: Ints) -> Floats:
    """Each row's squared distance from certainty; halved for two classes, as is the custom."""
    misses = proba - (actual[:, None] == np.arange(proba.shape[1]))
    return (misses**2).sum(axis=1) / (2 if proba.shape[1] == 2 else 1)


def balanced_accuracy_terms(correct: Floats, actual: Ints) -> Floats:
    """One term a row, whose mean is the mean recall and whose spread gives its standard error."""
    support = np.bincount(actual)
    recall = ratio(np.bincount(actual, correct), support)
    weight = len(actual) / (np.count_nonzero(support) * support[actual])
    return np.nanmean(recall) + (correct - recall[actual]) * weight


def roc_auc_terms(proba: Floats, actual: Ints) -> Floats:
    """The same for the mean one-against-rest AUC, from DeLong's placement values."""
    present = np.unique(actual)
    if len(present) < 2:
        return np.full(len(actual), np.nan)
    scored = present[1:] if proba.shape[1] == 2 else present
    terms = np.zeros(len(actual))
    for k in scored:
        positive = actual == k
        inside, outside = proba[positive, k], proba[~positive, k]
        wins, losses = _share_below(inside, outside), 1 - _share_below(outside, inside)
        auc = wins.mean()
        terms[positive] += auc + (wins - auc) * len(actual) / len(inside)
        terms[~positive] += auc + (losses - auc) * len(actual) / len(outside)
    return terms / len(scored)


def _share_below(values: Floats, others: Floats) -> Floats:
    # Searching for values in order is several times faster on large tables.
    order, others, ranks = values.argsort(), np.sort(others), np.empty(len(values))
    ranks[order] = others.searchsorted(values[order]) + others.searchsorted(values[order], "right")
    return ranks / (2 * len(others))
