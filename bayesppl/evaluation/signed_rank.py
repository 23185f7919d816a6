"""The Bayesian signed-rank test over tables (Benavoli, Corani, Demšar and Zaffalon)."""

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.evaluation.differences import Chances

DRAWS = 10_000
# In tables. With no such prior, three wins in three would be all but certain.
PRIOR_WEIGHT = 0.6


def signed_rank_test(gains: Floats, rope: float, rng: np.random.RandomState) -> Chances:
    """The chances that better, equal or worse is the likeliest outcome on a new table.

    The gains, one a table, get Dirichlet weights, along with a prior win and a prior loss of
    twice the largest gain. Each draw votes for the region that holds most of the weighted
    pairwise means.
    """
    if not len(gains):
        return Chances(np.nan, np.nan, np.nan)
    if not gains.any():
        return Chances(0.0, 1.0, 0.0)
    # An infinite gain outweighs any finite one, and cancels an infinite loss.
    infinite = 4 * abs(gains[np.isfinite(gains)]).max(initial=1 + rope)
    gains = gains.clip(-infinite, infinite)
    beyond = 2 * abs(gains).max()
    values = np.r_[beyond, -beyond, gains]
    weights = rng.dirichlet(np.r_[PRIOR_WEIGHT, PRIOR_WEIGHT, np.ones(len(gains))], DRAWS)
    sums = np.add.outer(values, values)
    better, worse = (
        (weights @ np.heaviside(side - 2 * rope, 0.5) * weights).sum(axis=1)
        for side in (sums, -sums)
    )
    votes = np.argmax([better, 1 - better - worse, worse], axis=0)
    return Chances(*(np.bincount(votes, minlength=3) / DRAWS).tolist())
