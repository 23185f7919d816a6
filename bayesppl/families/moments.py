"""Centred moments (n, mean, M2): the statistics of the numeric families."""

from functools import cached_property
from typing import Any

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.compiled import formula, kernel, reduction
from bayesppl.data.table import refuse_cells
from bayesppl.families.base import Block

# Taking a row out is exact enough while it leaves at least this part of M2.
CANCELLATION = 1e-3


@formula
def joined(n1: Any, mean1: Any, m2_1: Any, n2: Any, mean2: Any, m2_2: Any) -> tuple[Any, Any, Any]:
    """The moments of two samples together. Equal values keep an M2 of exactly 0."""
    n, gap = n1 + n2, mean2 - mean1
    share = n2 / np.maximum(n, 1e-300)
    return n, mean1 + gap * share, m2_1 + m2_2 + gap * (n1 * share) * gap


@formula
def without(n: Any, mean: Any, m2: Any, x: Any, weight: Any) -> tuple[Any, Any, Any]:
    """The moments with one value taken out."""
    gap = x - mean
    shift = gap * (weight / (n - weight))
    return n - weight, mean - shift, m2 - n * gap * shift


def pooled(moments: Floats) -> Floats:
    """The moments of each column over all classes, (3, K, W) → (3, W)."""
    n, mean, m2 = moments[:3]
    total = n.sum(axis=0)
    if not len(n):
        return np.array([total] * 3)
    # Measuring from one class's mean keeps a constant column exactly constant.
    pivot = np.take_along_axis(mean, n.argmax(axis=0)[None], axis=0)[0]
    centre = pivot + (n * (mean - pivot)).sum(axis=0) / np.maximum(total, 1e-300)
    return np.array([total, centre, (m2 + n * (mean - centre) * (mean - centre)).sum(axis=0)])


class MomentsBlock(Block):
    """A block whose first three statistics are the centred moments."""

    def gather(self, values: Floats, labels: Ints, weights: Floats, classes: int) -> Floats:
        moments = np.zeros((3, classes, values.shape[1]))
        _gather(values, labels, weights, moments)
        return moments

    def add(self, first: Floats, second: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # `check` names the column.
            total = first + second
            total[:3] = joined(*first[:3], *second[:3])
        return total

    @cached_property
    def overall(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return pooled(self.statistics)

    @cached_property
    def varies(self) -> Flags:
        return self.overall[2] > 0

    def check(self) -> None:
        (n, mean, _), (_, centre, spread) = self.statistics[:3], self.overall
        too_narrow = (spread < 1e-280) & ((spread > 0) | ((n > 0) & (mean != centre)))
        refuse_cells(
            too_narrow | ~(spread < 1e300),
            self.names,
            "numbers whose spread is beyond 1e150 or within 1e-140",
            "Their squares do not fit a float: rescale the column, or mend a stray value.",
        )


@reduction
def _moments_of(x: Floats, weights: Floats) -> tuple[float, float, float]:
    pivot = 0.0
    for i in range(len(x)):
        if x[i] == x[i]:
            pivot = x[i]
            break
    n = total = m2 = 0.0
    for i in range(len(x)):
        weight, gap = weights[i], x[i] - pivot
        n += weight if gap == gap else 0.0
        total += weight * gap if gap == gap else 0.0
    mean = pivot + total / n if n > 0 else 0.0
    for i in range(len(x)):
        weight, gap = weights[i], x[i] - mean
        m2 += weight * gap * gap if gap == gap else 0.0
    return n, mean, m2


@kernel
def _gather(values: Floats, labels: Ints, weights: Floats, out: Floats) -> None:
    # Each tile of rows is sorted by class, so that the sums run over contiguous memory.
    classes = out.shape[1]
    tile = max(2048, 32 * classes)
    x, sorted_weights = np.empty(tile), np.empty(tile)
    slot, ends = np.empty(tile, np.uint32), np.empty(classes + 1, np.uint32)
    for start in range(0, len(labels), tile):
        size = min(tile, len(labels) - start)
        for k in range(classes + 1):
            ends[k] = 0
        for i in range(size):
            slot[i] = ends[labels[start + i] + 1]
            ends[labels[start + i] + 1] += 1
        for k in range(classes):
            ends[k + 1] += ends[k]
        for i in range(size):
            slot[i] += ends[labels[start + i]]
            sorted_weights[slot[i]] = weights[start + i]
        for d in range(values.shape[1]):
            column = values[start:, d]
            for i in range(size):
                x[slot[i]] = column[i]
            for k in range(classes):
                n, mean, m2 = _moments_of(x[ends[k] : ends[k + 1]], sorted_weights[ends[k] :])
                out[0, k, d], out[1, k, d], out[2, k, d] = joined(
                    out[0, k, d], out[1, k, d], out[2, k, d], n, mean, m2
                )
