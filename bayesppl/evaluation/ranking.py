"""The area under the ROC curve, from pairs of rows that one fitted model scored.

Probabilities from different fits do not rank rows fairly: leaving a row out lowers its own class's
probability for it, which breaks every tie against that class.
"""

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.evaluation.splits import Splits


def can_rank(splits: Splits) -> bool:
    """Whether most rows are tested beside a row of another class."""
    starts = np.cumsum(splits.sizes) - splits.sizes
    lowest, highest = (ends.reduceat(splits.actual, starts) for ends in (np.minimum, np.maximum))
    return bool(splits.sizes[lowest < highest].sum() > len(splits.rows) / 2)


def roc_auc_terms(splits: Splits, scores: Floats, weights: Floats, mix: Floats) -> Floats:
    """One term for each of ``splits.rows``, from DeLong's placement values.

    Their mean is the mean AUC of each class against the rest, and their spread gives its standard
    error. ``weights`` are frequencies, and ``mix`` reweights each class among the rest.
    """
    factor, by_class = mix[splits.actual], []
    parts = np.split(np.arange(len(scores)), np.cumsum(splits.sizes)[:-1])
    for k in [1] if len(splits.classes) == 2 else np.unique(splits.actual):
        positive = splits.actual == k
        # For each row, the weight of its pairs, and of those that are in the right order.
        pairs, right = np.zeros((2, len(scores)))
        for part in parts:
            inside, outside = part[positive[part]], part[~positive[part]]
            for rows, others, sign in ((inside, outside, 1), (outside, inside, -1)):
                mass = weights[others] * factor[others]
                pairs[rows] = mass.sum()
                right[rows] = _mass_below(sign * scores[rows, k], sign * scores[others, k], mass)
        if total := (weights * factor) @ pairs:
            auc = (weights * factor) @ right / total
            by_class.append(auc + (right - auc * pairs) * factor * 2 * weights.sum() / total)
    return np.mean(by_class, axis=0) if by_class else np.full(len(scores), np.nan)


def _mass_below(values: Floats, others: Floats, mass: Floats) -> Floats:
    """The mass of the others below each value, with half of any tie."""
    by_size: Ints = others.argsort()
    others, cumulative = others[by_size], np.r_[0, mass[by_size].cumsum()]
    # Searching for values in order is several times faster on large tables.
    order, below = values.argsort(), np.empty(len(values))
    first, last = others.searchsorted(values[order]), others.searchsorted(values[order], "right")
    below[order] = (cumulative[first] + cumulative[last]) / 2
    return below
