"""Posterior draws: making exact ones, and predicting from any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayesppl import limits
from bayesppl.arrays import Floats, Seed
from bayesppl.factors.encoding import Rows
from bayesppl.factors.parts import Draws, Estimate, Parameters, Part
from bayesppl.factors.scorers import Joint
from bayesppl.inference.predictions import Question, by_chunk
from bayesppl.model import Posterior


def check_draws(posterior: Posterior, size: int) -> None:
    if size < 1:
        raise ValueError(f"draws and chains must be at least 1, but they make {size} draws.")
    values = size * posterior.drawn_size
    limits.check(values, limits.DRAWN_VALUES, "values (draws × parameters)", "Ask for fewer draws.")


def exact_draws(posterior: Posterior, size: int, random_state: Seed) -> Draws:
    check_draws(posterior, size)
    return posterior.draw(size, np.random.default_rng(random_state))


def standing_still(parts: Sequence[Part], size: int) -> list[Parameters]:
    """The plug-in as every draw: any valid value serves for a slot that has no variable."""
    points = (part.point(Estimate("plugin")) for part in parts)
    return [{name: np.tile(x, (size, 1, 1)) for name, x in point.items()} for point in points]


def joint_of(posterior: Posterior, draws: Draws) -> Joint:
    """The joint with the classes of one draw after another as its classes."""
    *by_factor, shares = draws.parts
    size, classes = draws.size, len(posterior.classes)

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
    return by_chunk(lambda part: question(lambda _: mean, part), rows, working_values(joint))


def working_values(joint: Joint) -> int:
    """Kernels vectorise along rows, so chunks may outgrow the cache to keep enough of them."""
    return max(1, len(joint.log_shares) // 8)
