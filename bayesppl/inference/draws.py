"""Posterior draws: making exact ones, and predicting from any."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from bayesppl import limits
from bayesppl.arrays import Floats, Seed
from bayesppl.factors.encoding import Rows
from bayesppl.factors.parts import Draws
from bayesppl.factors.scorers import Joint
from bayesppl.inference.predictions import Question, by_chunk
from bayesppl.inference.unlabelled.posterior import Imputed
from bayesppl.model import Posterior
from bayesppl.tails import tails


def check_draws(posterior: Posterior, size: int) -> None:
    if size < 1:
        raise ValueError(f"draws and chains must be at least 1, but they make {size} draws.")
    slots = len(posterior.classes) * sum(f.encoding.drawn_width for f in posterior.factors)
    limits.check(
        size * slots, limits.DRAWN_VALUES, "values (draws × parameters)", "Ask for fewer draws."
    )


def exact_draws(posterior: Posterior, size: int, random_state: Seed) -> Draws:
    check_draws(posterior, size)
    return posterior.draw(size, np.random.default_rng(random_state))


def joint_of(posterior: Posterior, draws: Draws) -> Joint:
    """The joint with the classes of one draw after another as its classes."""
    *by_factor, shares = draws.parts
    size, classes = len(shares["theta"]), len(posterior.classes)

    def stacked(x: Floats) -> Floats:
        by_class = np.broadcast_to(x, (size, classes, x.shape[-1]))
        return by_class.reshape(size * classes, x.shape[-1])

    scorers = [
        factor.scorer_given({name: stacked(x) for name, x in parameters.items()})
        for factor, parameters in zip(posterior.factors, by_factor, strict=True)
    ]
    return Joint(shares["theta"].ravel(), scorers, posterior.powers)


@dataclass(frozen=True)
class _MeanOverDraws(Joint):
    classes: int

    def total(self, rows: Rows) -> Floats:
        size = len(self.log_shares) // self.classes
        by_draw = super().total(rows).reshape(size, self.classes, rows.count)
        return logsumexp(by_draw, axis=0) - np.log(size)


def answer_from(posterior: Posterior, draws: Draws, question: Question, rows: Rows) -> Floats:
    """Answer with the joint averaged over the draws, which is the predictive's definition."""
    joint = joint_of(posterior, draws)
    mean = _MeanOverDraws(joint.log_shares, joint.scorers, joint.powers, len(posterior.classes))
    return by_chunk(lambda part: question(lambda _: mean, part), rows, _outputs(joint))


def intervals(posterior: Posterior, draws: Draws, rows: Rows, prob: float) -> tuple[Floats, Floats]:
    """Equal-tailed quantiles of the per-draw class probabilities."""
    joint, classes = joint_of(posterior, draws), len(posterior.classes)
    size = len(joint.log_shares) // classes
    ranks = (size - 1) * tails(prob)
    below, above = np.floor(ranks).astype(int), np.ceil(ranks).astype(int)

    def quantiles(part: Rows) -> Floats:
        by_draw = joint.total(part).reshape(size, classes, part.count)
        by_draw = np.maximum(by_draw, -1e300).transpose(1, 2, 0).copy()
        odds = np.exp(by_draw - by_draw.max(axis=0))
        ordered = np.sort(odds / odds.sum(axis=0))  # Sorting is faster than np.quantile.
        bounds = ordered[..., below] + (ranks - below) * (ordered[..., above] - ordered[..., below])
        return bounds.transpose(2, 0, 1)

    bounds = by_chunk(quantiles, rows, _outputs(joint))
    return bounds[..., 0], bounds[..., 1]


def exact_intervals(
    posterior: Posterior, rows: Rows, prob: float, size: int, random_state: Seed
) -> tuple[Floats, Floats]:
    """Intervals from new draws, which leave out the levels and words that these rows lack."""
    pairs = zip(posterior.factors, rows.values, strict=True)
    factors, values = zip(*(factor.narrowed(x) for factor, x in pairs), strict=True)
    posterior = replace(posterior, factors=factors)
    if isinstance(posterior, Imputed):
        posterior = posterior.narrowed(rows)
    rows = Rows(rows.count, values)
    return intervals(posterior, exact_draws(posterior, size, random_state), rows, prob)


def _outputs(joint: Joint) -> int:
    # Kernels vectorise along rows, so chunks may outgrow the cache to keep enough of them.
    return max(1, len(joint.log_shares) // 8)
