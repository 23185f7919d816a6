"""A fitted model's intervals, from new draws or from a tree."""

import warnings

import numpy as np

from bayesppl.arrays import Floats, Seed
from bayesppl.factors.encoding import Rows
from bayesppl.families.support import UnseenValueWarning
from bayesppl.fitting.fit import Fit
from bayesppl.inference import predictions
from bayesppl.inference.intervals import exact_intervals, intervals
from bayesppl.model import Posterior
from bayesppl.results.foreign_draws import draws_for
from bayesppl.results.trees import Tree


def intervals_of(
    fit: Fit, rows: Rows, prob: float, draws: int | Tree, random_state: Seed
) -> tuple[Floats, Floats]:
    posterior = fit.posterior
    if isinstance(draws, int | np.integer):
        lower, upper = exact_intervals(posterior, rows, prob, int(draws), random_state)
        _warn_of_far_rows(posterior, rows, lower, upper)
        return lower, upper
    given, rng = draws_for(fit, draws), np.random.default_rng(random_state)
    # A tree has no variable for the terms that dependence="auto" adds, so their spread is drawn.
    for f in range(fit.own_factors, len(posterior.factors)):
        given.parts[f] = posterior.factors[f].draw(given.size, rng)
    return intervals(posterior, given, rows, prob)


def _warn_of_far_rows(posterior: Posterior, rows: Rows, lower: Floats, upper: Floats) -> None:
    """Only a rare draw makes a far row likely. The predictive follows it, and quantiles do not."""
    if posterior.estimate.name != "predictive":
        return
    proba = predictions.answer(posterior, predictions.proba, rows)
    if count := (np.maximum(lower - proba, proba - upper) > 0.5).any(axis=1).sum():
        warnings.warn(
            f"For {count:,} of {rows.count:,} rows the probability lies far outside its interval, "
            "so trust neither: a value is unlike any in training. If it is a code for missing, "
            "such as 99, make it missing.",
            UnseenValueWarning,
            stacklevel=4,
        )
