"""Whether probabilities mean what they say: Cox's logistic regression on the claimed log odds."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.evaluation.measures import LOSS_CAP

NEWTON_STEPS = 100


class Claims(NamedTuple):
    """For each prediction, the log odds given to one class, and whether that class was true."""

    log_odds: Floats
    came_true: Flags

    @classmethod
    def of(cls, log_proba: Floats, actual: Ints, target: Ints | int) -> "Claims":
        is_target = np.arange(log_proba.shape[1]) == np.reshape(target, (-1, 1))
        with np.errstate(divide="ignore"):
            rest = np.log(np.exp(log_proba).sum(axis=1, where=~is_target))
        log_odds = log_proba[np.arange(len(actual)), target] - rest
        return cls(log_odds.clip(-LOSS_CAP, LOSS_CAP), actual == target)


def slope_terms(claims: Claims, weights: Floats, factor: Floats) -> Floats:
    """Terms whose mean is b in logit P(true) = a + b·log odds; NaN where no finite b fits best."""
    true, false = (claims.log_odds[(claims.came_true == side) & (weights > 0)] for side in (1, 0))
    if not (len(true) and len(false) and true.min() < false.max() and false.min() < true.max()):
        return np.full(len(weights), np.nan)
    centred = claims.log_odds - claims.log_odds.mean()
    design = np.array([np.ones(len(weights)), centred])
    return _logistic_terms(design, 0.0, claims.came_true, weights, factor)[1]


def intercept_terms(claims: Claims, weights: Floats, factor: Floats) -> Floats:
    """Terms whose mean is a in logit P(true) = a + log odds: calibration in the large."""
    if len(np.unique(claims.came_true[weights > 0])) < 2:
        return np.full(len(weights), np.nan)
    design = np.ones((1, len(weights)))
    return _logistic_terms(design, claims.log_odds, claims.came_true, weights, factor)[0]


def _logistic_terms(
    design: Floats, offset: Floats | float, outcome: Flags, weights: Floats, factor: Floats
) -> Floats:
    """Each coefficient plus each row's influence on it, (coefficients, rows).

    A row counts ``weights`` times, and each time with the importance ``factor``.
    """
    mass, sign = weights * factor / weights.sum(), np.where(outcome, 1, -1)

    def misfit(coefficients: Floats) -> float:
        return -mass @ special.log_expit(sign * (coefficients @ design + offset))

    coefficients = np.zeros(len(design))
    current = misfit(coefficients)
    for _ in range(NEWTON_STEPS):
        fitted = special.expit(coefficients @ design + offset)
        curvature = design * (mass * fitted * (1 - fitted)) @ design.T
        influence = np.linalg.pinv(curvature) @ design * (outcome - fitted)
        step = influence @ mass
        if abs(step).max() < 1e-7:
            return coefficients[:, None] + influence * factor
        # Far from the optimum, a whole Newton step overshoots.
        while (trial := misfit(coefficients + step)) > current + 1e-12:
            step /= 2
        coefficients, current = coefficients + step, trial
    return np.full(design.shape, np.nan)
