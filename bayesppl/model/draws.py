"""Posterior draws: making exact ones, and predicting from any."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesppl import limits
from bayesppl.arrays import Floats, Seed
from bayesppl.families.base import Block, Parameters
from bayesppl.model import scoring
from bayesppl.model.posterior import Posterior
from bayesppl.model.schema import Rows
from bayesppl.model.scoring import Joint
from bayesppl.tails import tails


class Draws(NamedTuple):
    """Parameters (draws × K × W) for each of a posterior's `parts`, and μ if it has a prior."""

    parts: list[Parameters]
    mu: Floats | None = None


def check_draws(posterior: Posterior, size: int) -> None:
    if size < 1:
        raise ValueError(f"draws and chains must be at least 1, but they make {size} draws.")
    cells = len(posterior.class_counts) * sum(block.width for block in posterior.blocks)
    limits.check(
        size * cells, limits.DRAWN_VALUES, "values (draws × parameters)", "Ask for fewer draws."
    )


def parts_given(posterior: Posterior, mu: Floats | None) -> list[Block]:
    """The posterior's parts, conditional on each draw of μ if there are any."""
    if mu is None:
        return posterior.parts
    return [*posterior.blocks_at(mu[:, None, None]), *posterior.parts[len(posterior.blocks) :]]


def exact_draws(posterior: Posterior, size: int, random_state: Seed) -> Draws:
    check_draws(posterior, size)
    rng = np.random.default_rng(random_state)
    mu = posterior.mu_posterior.ppf(rng.random(size)) if posterior.mu_posterior else None
    return Draws([part.draw(size, rng) for part in parts_given(posterior, mu)], mu)


def joint_of(posterior: Posterior, draws: Draws) -> Joint:
    """The joint with the classes of one draw after another as its classes."""
    stacked = [
        {name: x.reshape(len(x) * x.shape[1], x.shape[2]) for name, x in part.items()}
        for part in draws.parts
    ]
    scorers = [
        block.scorer_given(given) for block, given in zip(posterior.blocks, stacked, strict=False)
    ]
    if posterior.fixed_shares is None:
        log_shares = stacked[-1]["theta"].ravel()
    else:
        size = len(next(iter(draws.parts[0].values())))
        log_shares = np.tile(posterior.log_shares(posterior.settings.how), size)
    return Joint(log_shares, scorers, posterior.powers)


def answer_from(
    posterior: Posterior, draws: Draws, question: scoring.Question, rows: Rows
) -> Floats:
    """Answer with the joint averaged over the draws, which is the predictive's definition."""
    joint = joint_of(posterior, draws)
    joint_at = scoring.averaged(joint, len(posterior.class_counts))
    return scoring.by_chunk(lambda part: question(joint_at, part), rows, _outputs(joint))


def intervals(posterior: Posterior, draws: Draws, rows: Rows, prob: float) -> tuple[Floats, Floats]:
    """Equal-tailed quantiles of the per-draw class probabilities."""
    joint, classes = joint_of(posterior, draws), len(posterior.class_counts)
    size = len(joint.log_shares) // classes
    ranks = (size - 1) * tails(prob)
    below, above = np.floor(ranks).astype(int), np.ceil(ranks).astype(int)

    def quantiles(part: Rows) -> Floats:
        by_draw = joint(part).reshape(size, classes, part.count)
        by_draw = np.maximum(by_draw, -1e300).transpose(1, 2, 0).copy()
        odds = np.exp(by_draw - by_draw.max(axis=0))
        ordered = np.sort(odds / odds.sum(axis=0))  # Sorting is faster than np.quantile.
        bounds = ordered[..., below] + (ranks - below) * (ordered[..., above] - ordered[..., below])
        return bounds.transpose(2, 0, 1)

    bounds = scoring.by_chunk(quantiles, rows, _outputs(joint))
    return bounds[..., 0], bounds[..., 1]


def exact_intervals(
    posterior: Posterior, rows: Rows, prob: float, size: int, random_state: Seed
) -> tuple[Floats, Floats]:
    """Intervals from new draws, which leave out the levels and words that these rows lack."""
    if not posterior.mu_posterior:  # That posterior needs every level.
        pairs = zip(posterior.blocks, rows.values, strict=True)
        blocks, values = zip(*(block.narrowed(x) for block, x in pairs), strict=True)
        posterior, rows = (
            replace(posterior.with_mu_fixed(), gathered=blocks),
            Rows(rows.count, values),
        )
    return intervals(posterior, exact_draws(posterior, size, random_state), rows, prob)


def _outputs(joint: Joint) -> int:
    # Kernels vectorise along rows, so chunks may outgrow the cache to keep enough of them.
    return max(1, len(joint.log_shares) // 8)
