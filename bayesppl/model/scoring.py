"""From blocks' scorers to the joint log-probability, and from that to every prediction.

Arrays here have classes before rows, (K, n), so that sums over classes run along whole rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import chunks, in_threads, kernel
from bayesppl.families.base import Scorer
from bayesppl.model.schema import Rows


@dataclass(frozen=True)
class Joint:
    """log p(x, k) = log π_k + Σ power · log p(x_d | k)."""

    log_shares: Floats
    scorers: Sequence[Scorer]
    powers: Sequence[Floats]

    def __call__(self, rows: Rows) -> Floats:
        parts = zip(self.scorers, rows.values, self.powers, strict=True)
        total, *others = (scorer(values, powers) for scorer, values, powers in parts)
        for part in (*others, self.log_shares[:, None]):
            total += part
        return total

    def terms(self, rows: Rows) -> Floats:
        """The parts of the sum, (1 + T, K, n): the class shares, then each term with its power."""
        shares = np.broadcast_to(self.log_shares[:, None], (1, len(self.log_shares), rows.count))
        parts = zip(self.scorers, rows.values, strict=True)
        terms = np.concatenate([shares, *(scorer(values, None) for scorer, values in parts)])
        powers = np.concatenate([[1], *self.powers])
        terms[powers == 0] = 0
        terms *= powers[:, None, None]
        return terms


@dataclass(frozen=True)
class MixedJoint(Joint):
    """The joint averaged over μ. The inherited fields are those at μ's posterior median."""

    log_weights: Floats
    joint_at_node: Callable[[int], Joint]

    def __call__(self, rows: Rows) -> Floats:
        total = np.full((len(self.log_shares), rows.count), -np.inf)
        for node, log_weight in enumerate(self.log_weights):
            total = np.logaddexp(total, log_weight + self.joint_at_node(node)(rows))
        return total

    def terms(self, rows: Rows) -> Floats:
        """One term more: the average does not split by column, so what it adds stands apart."""
        terms = super().terms(rows)
        with np.errstate(invalid="ignore"):
            return np.concatenate([terms, np.nan_to_num(self(rows) - terms.sum(axis=0))[None]])


type JointAt = Callable[[float], Joint]
"""Gives the joint with zero probabilities scored at this log α; -inf leaves them zero."""

type Question = Callable[[JointAt, Rows], np.ndarray]
"""Asks something of some rows, which run along the answer's last axis."""


def joint_log_proba(joint_at: JointAt, rows: Rows) -> Floats:
    return joint_at(-np.inf)(rows)


def terms(joint_at: JointAt, rows: Rows) -> Floats:
    return joint_at(-np.inf).terms(rows)


def log_odds(joint_at: JointAt, rows: Rows) -> Floats:
    """The joint less its highest class's. A row that no class allows gets the limit as α → 0."""
    joint = joint_log_proba(joint_at, rows)
    top = joint.max(axis=0)
    if len(impossible := (top == -np.inf).nonzero()[0]):
        # Each class's joint tends to c · α^order, and the lowest order wins.
        log_c, at_lower_alpha = (joint_at(log_alpha)(rows[impossible]) for log_alpha in (0, -1e6))
        with np.errstate(invalid="ignore"):
            order = np.nan_to_num((log_c - at_lower_alpha) / 1e6, nan=np.inf)
        joint[:, impossible] = np.where(order <= order.min(axis=0) + 1e-6, log_c, -np.inf)
        top = joint.max(axis=0)
    joint -= top
    return joint


def proba(joint_at: JointAt, rows: Rows) -> Floats:
    odds = log_odds(joint_at, rows)
    np.exp(odds, out=odds)
    odds *= 1 / odds.sum(axis=0)
    return odds


def log_proba(joint_at: JointAt, rows: Rows) -> Floats:
    odds = log_odds(joint_at, rows)
    odds -= np.log(np.exp(odds).sum(axis=0))
    return odds


def best_class(joint_at: JointAt, rows: Rows) -> np.ndarray:
    odds, best = log_odds(joint_at, rows), np.zeros(rows.count, np.int32)
    _first_zeros(odds, best)
    return best


@kernel
def _first_zeros(odds: Floats, out: Ints) -> None:
    # NumPy's argmax along the first axis would take longer than the scores.
    for k in range(len(odds) - 1, -1, -1):
        for i in range(len(out)):
            out[i] = k if odds[k, i] == 0 else out[i]


def averaged(joint: Joint, classes: int) -> JointAt:
    """The mean of a joint whose "classes" are the K classes of one draw after another."""

    def mean(rows: Rows) -> Floats:
        by_draw = joint(rows).reshape(len(joint.log_shares) // classes, classes, rows.count)
        return logsumexp(by_draw, axis=0) - np.log(len(by_draw))

    return lambda _: mean  # type: ignore[return-value]


def rows_per_chunk(rows: Rows, outputs: int) -> int:
    """Few enough that a chunk's scores stay in cache, and that a wide table fills every core."""
    return max(8, min(2**17 // outputs, max(256, 2**20 // rows.cells_per_row)))


def by_chunk(answer: Callable[[Rows], np.ndarray], rows: Rows, outputs: int) -> np.ndarray:
    """Answer for all rows, with rows first. ``outputs`` is the working values that a row takes."""
    first, *rest = chunks(max(1, rows.count), rows_per_chunk(rows, outputs))
    if not rest:
        return np.ascontiguousarray(answer(rows[first]).T)
    sample = answer(rows[:1])
    result = np.empty((rows.count, *sample.T.shape[1:]), sample.dtype)

    def fill(span: Any) -> None:
        result[span] = answer(rows[span]).T

    list(in_threads(fill, [first, *rest]))
    return result
