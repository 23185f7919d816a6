"""Intervals for class probabilities: their quantiles over posterior draws."""

from functools import partial

import numpy as np

from bayesppl import limits
from bayesppl.arrays import Floats, Seed
from bayesppl.compiled import chunks, in_threads
from bayesppl.factors.encoding import Rows
from bayesppl.factors.parts import Draws
from bayesppl.families.special import exponentials
from bayesppl.inference.draws import exact_draws, joint_of, seeded_batches, working_values
from bayesppl.inference.predictions import by_chunk
from bayesppl.model import Posterior
from bayesppl.tails import tails

# The most parameter values that are drawn at once, and the most scores that are kept at once.
MOST_DRAWN, MOST_SCORES = 2**20, 2**22


def intervals(posterior: Posterior, draws: Draws, rows: Rows, prob: float) -> tuple[Floats, Floats]:
    """Equal-tailed quantiles of the per-draw class probabilities."""
    joint = joint_of(posterior, draws)
    quantiles = partial(_quantiles, len(posterior.classes), tails(prob))
    bounds = by_chunk(lambda part: quantiles(joint.total(part)), rows, working_values(joint))
    return bounds[..., 0], bounds[..., 1]


def exact_intervals(
    posterior: Posterior, rows: Rows, prob: float, size: int, random_state: Seed
) -> tuple[Floats, Floats]:
    """Intervals from new draws, which leave out the levels and words that these rows lack.

    A wide model is drawn in batches, and only the scores of each batch are kept.
    """
    posterior, rows = posterior.narrowed(rows)
    classes, ends = len(posterior.classes), tails(prob)
    if size * posterior.drawn_size <= MOST_DRAWN:
        return intervals(posterior, exact_draws(posterior, size, random_state), rows, prob)
    limits.check(
        size * classes, limits.TABLE_CELLS, "scores a row (draws × classes)", "Ask for fewer draws."
    )
    # Each block of rows meets the same draws.
    batches = seeded_batches(posterior, size, MOST_DRAWN, random_state)

    def bounds_of(part: Rows) -> Floats:
        scores = in_threads(lambda x: joint_of(posterior, x.draws(posterior)).total(part), batches)
        return _quantiles(classes, ends, np.concatenate(list(scores))).T

    blocks = chunks(max(1, rows.count), MOST_SCORES // (size * classes))
    bounds = np.concatenate([bounds_of(rows[block]) for block in blocks])
    return bounds[..., 0], bounds[..., 1]


def _quantiles(classes: int, ends: Floats, joints: Floats) -> Floats:
    """From (draws × classes) × rows of log joints, to ends × classes × rows of probabilities."""
    size = len(joints) // classes
    ranks = (size - 1) * ends
    below, above = np.floor(ranks).astype(int), np.ceil(ranks).astype(int)
    odds = joints.reshape(size, classes, joints.shape[1]).transpose(1, 2, 0).copy()
    np.maximum(odds, -1e300, out=odds)
    odds -= odds.max(axis=0)
    odds = exponentials(odds)
    odds /= odds.sum(axis=0)
    odds.sort()  # This is faster than np.quantile.
    bounds = odds[..., below] + (ranks - below) * (odds[..., above] - odds[..., below])
    return bounds.transpose(2, 0, 1)
