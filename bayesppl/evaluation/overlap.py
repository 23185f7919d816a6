"""How much cross-validation's shared training rows add to the variance of a score.

Row i trains the model that tests row j, and the reverse, so their losses are correlated. The
covariance of two blocks' mean losses is the expected product of what each does to the other's
loss, which leaving out both at once measures. The variance it adds runs from nothing, for a model
that its training rows hardly move, to as much again, for one that has learned only noise.
"""

import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.evaluation import measures
from bayesppl.evaluation.predicting import Learner
from bayesppl.evaluation.splits import Splits

# The added variance, as a share of that of independent rows. It passes 1 a little in small tables.
MOST = 1.25
BLOCKS_FROM_STATISTICS, BLOCKS_BY_REFITTING = 8, 5
FEWEST_UNITS, MOST_ROWS = 24, 20_000


def added_variance(learner: Learner | None, splits: Splits) -> float:
    """The share by which overlap raises a score's variance; the most, if it cannot be measured."""
    units = np.arange(len(splits.codes)) if splits.groups is None else splits.groups
    if learner is None or units.max() + 1 < FEWEST_UNITS:
        return MOST
    count = BLOCKS_FROM_STATISTICS if learner.has_shortcut else BLOCKS_BY_REFITTING
    place = np.random.default_rng(0).permutation(units.max() + 1)[units]
    kept = np.flatnonzero(place < max(FEWEST_UNITS, (units.max() + 1) * MOST_ROWS / len(units)))
    block, left_out = place % count, np.array(list(combinations(range(count), 2)))
    is_tested = (np.isin(block[kept], two) for two in left_out)
    trials = replace(splits, pairs=[(kept[~tested], kept[tested]) for tested in is_tested])
    try:
        with warnings.catch_warnings(action="ignore"):
            log_proba, decisions, _ = learner.predict(trials)
    except ValueError:  # The smaller training parts are too small for this model.
        return MOST
    # The Brier score is smooth and bounded, so it measures the overlap with the least noise.
    if log_proba is None:
        losses = np.where(decisions == trials.actual, 0.0, 1.0)
    else:
        losses = measures.brier_terms(np.exp(log_proba), trials.actual)
    own = block[trials.rows]
    other = left_out.sum(axis=1)[trials.numbers] - own
    by_pair = measures.mean_by(own * count + other, losses, None, count**2).reshape(count, count)
    # The trials train on fewer rows than the table has, and overlap more in proportion.
    covariance = _mutual_effect(by_pair) * (count - 2) / count
    by_unit = measures.mean_by(place[trials.rows], losses, None)
    independent = np.mean((losses - losses.mean()) ** 2) / len(kept)
    if splits.groups is not None:
        independent = max(independent, np.nanvar(by_unit) / len(by_unit))
    return float(np.clip(covariance / independent, 0, MOST)) if independent else 0.0


def _mutual_effect(losses: Floats) -> float:
    """The covariance of entry (a, b), block a's loss without block b, with entry (b, a).

    How hard a block is to predict, and how much it teaches every other, are taken out first.
    """
    count = len(losses)
    own, other = np.nonzero(~np.eye(count, dtype=bool))
    design = np.hstack([np.eye(count)[own], np.eye(count)[other]])
    fit = np.linalg.lstsq(design, losses[own, other])[0]
    residuals = np.zeros((count, count))
    residuals[own, other] = losses[own, other] - design @ fit
    return float((residuals * residuals.T).sum() / (count * (count - 3)))
