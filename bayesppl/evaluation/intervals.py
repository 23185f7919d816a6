"""Credible intervals for the measures."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesppl.arrays import Floats
from bayesppl.evaluation.measures import class_mean, outcomes, rates, ratio
from bayesppl.tails import tails

DRAWS = 4000
JEFFREYS = 0.5


def share_interval(hits: Any, misses: Any, prob: float) -> Floats:
    """(lower, upper) for a proportion under Jeffreys' prior."""
    bounds = [special.betaincinv(hits + JEFFREYS, misses + JEFFREYS, q) for q in tails(prob)]
    return _closed(bounds, ratio(hits, hits + misses))


def mean_interval(values: Floats, prob: float) -> Floats:
    """(lower, upper) for the mean of independent values, by Student's t."""
    if len(values) < 2 or not np.isfinite(values).all():
        return np.full(2, np.nan)
    error = values.std(ddof=1) / np.sqrt(len(values))
    return values.mean() + error * special.stdtrit(len(values) - 1, tails(prob))


def class_intervals(confusion: Floats, beta: float, prob: float) -> dict[str, Floats]:
    """(lower, upper) by class, for each rate."""
    tp, fp, fn = outcomes(confusion)
    f_draws = rates(*_draw_outcomes(confusion, JEFFREYS), beta)["f_score"]
    f_bounds = np.quantile(f_draws, tails(prob), axis=0)
    return {
        "precision": share_interval(tp, fp, prob),
        "recall": share_interval(tp, fn, prob),
        "specificity": share_interval(np.maximum(confusion.sum() - tp - fp - fn, 0), fp, prob),
        "f_score": _closed(f_bounds, rates(tp, fp, fn, beta)["f_score"]),
    }


def class_means(confusion: Floats, beta: float, prob: float) -> pd.DataFrame:
    """The macro and weighted means of each rate, with their intervals."""
    tp, fp, fn = outcomes(confusion)
    drawn_tp, drawn_fp, drawn_fn = _draw_outcomes(confusion, _mean_prior(confusion))
    drawn = rates(drawn_tp, drawn_fp, drawn_fn, beta)
    weightings = {"macro": (1, 1), "weighted": (tp + fn, drawn_tp + drawn_fn)}
    rows = {}
    for kind, (weights, drawn_weights) in weightings.items():
        for name, observed in rates(tp, fp, fn, beta).items():
            estimate = class_mean(observed, weights)
            draws = class_mean(np.where(np.isnan(observed), np.nan, drawn[name]), drawn_weights)
            rows[f"{kind}_{name}"] = [estimate, *_closed(np.quantile(draws, tails(prob)), estimate)]
    return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "lower", "upper"])


def balanced_accuracy_mean(confusion: Floats) -> float:
    """The exact posterior mean of the mean recall."""
    support, prior = confusion.sum(axis=1), _mean_prior(confusion)
    return float(((np.diag(confusion) + prior) / (support + 2 * prior))[support > 0].mean())


def _mean_prior(confusion: Floats) -> float:
    # A fixed prior on each of K rates would pull their mean to ½ with the weight of K priors.
    return 2 / max(2, int(np.count_nonzero(confusion.sum(axis=1))))


def _draw_outcomes(confusion: Floats, prior: float) -> tuple[Floats, Floats, Floats]:
    """Posterior (draws, classes) of TP, FP and FN, up to a scale that cancels in every rate.

    Gamma cells make each precision and recall Beta(hits + prior, misses + prior). One class's FN
    is another's FP, so both come from the same draw.
    """
    rng = np.random.default_rng(0)  # An interval is a function of the counts alone.
    tp, fp, fn = rng.gamma(prior, size=(3, len(confusion), DRAWS))
    for actual, predicted in np.argwhere(confusion):
        cell = rng.gamma(confusion[actual, predicted], size=DRAWS)
        if actual == predicted:
            tp[actual] += cell
        else:
            fn[actual] += cell
            fp[predicted] += cell
    return tp.T, fp.T, fn.T


def _closed(bounds: Any, estimate: Floats) -> Floats:
    """Stretch an interval to hold its estimate, as for a perfect score; undefined stays so."""
    return np.array([np.minimum(bounds[0], estimate), np.maximum(bounds[1], estimate)])
