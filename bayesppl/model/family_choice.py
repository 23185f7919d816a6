"""Choosing each numeric column's family by leave-one-out."""

from collections.abc import Callable

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.families import Binned, Family, LogNormal, Normal, Poisson
from bayesppl.model import scoring
from bayesppl.model.leave_one_out import leave_one_out
from bayesppl.model.posterior import Posterior
from bayesppl.model.statistics import Labelled
from bayesppl.model.tempering import sample_of_rows

BINS = (3, 5, 8, 16, 32, 64, 128)
# One pseudo-count a bin would swamp a small class once there are many bins.
BINNED_MU = 2.0
# The best of many noisy scores flatters itself, so a family must beat the Normal by this many nats.
HANDICAPS = {Normal: 0, LogNormal: 1, Poisson: 1, Binned: 2}


def choose_families(
    values: Floats, trial: Callable[[Family, Ints], tuple[Posterior, Labelled]]
) -> list[Family]:
    """For each column, the family under which it alone best predicts left-out rows' classes.

    ``trial`` fits one family to some of the columns. Ties go to the earlier, simpler candidate.
    """
    anywhere = np.ones(values.shape[1], np.bool_)
    most_distinct = max(len(np.unique(column[:100_000])) for column in values.T)
    # A query may fall where training had no value, and must not be refused for a family's sake.
    candidates = {
        Normal(): anywhere,
        LogNormal(outside="missing"): ~(values <= 0).any(axis=0),
        Poisson(outside="missing"): ~((values < 0) | (values > np.floor(values))).any(axis=0),
    } | {
        Binned(bins, mu=BINNED_MU): anywhere
        for bins in BINS
        if bins == BINS[0] or bins < 2 * most_distinct
    }
    scores = np.full((len(candidates), values.shape[1]), -np.inf)
    for row, (family, eligible) in zip(scores, candidates.items(), strict=True):
        if eligible.any():
            row[eligible] = _log_scores(*trial(family, np.flatnonzero(eligible)))
            row -= HANDICAPS[type(family)]
    families = list(candidates)
    return [families[best] for best in (scores >= scores.max(axis=0) - 1e-6).argmax(axis=0)]


def _log_scores(posterior: Posterior, data: Labelled) -> Floats:
    """Σ log p(class | this column, the other rows), for each column."""
    columns, weights = len(posterior.term_names), data.full_weights()
    total = np.zeros(columns)
    asked = sample_of_rows(posterior, data)
    for rows, terms in leave_one_out(posterior.checked(), data, scoring.terms, columns, asked):
        joint = np.maximum(terms[1:] + terms[0], -1e300)
        joint -= joint.max(axis=1, keepdims=True)
        own = joint[:, data.labels[rows], np.arange(len(rows))]
        total += np.maximum(own - np.log(np.exp(joint).sum(axis=1)), -50) @ weights[rows]
    return total
