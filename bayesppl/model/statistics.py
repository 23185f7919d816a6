"""Gathering statistics from rows, and adding them."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bayesppl import limits
from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import chunks, in_threads
from bayesppl.families import Block
from bayesppl.model.schema import Rows


class Labelled(NamedTuple):
    """Training rows, with each one's class and, unless they are all 1, its weight."""

    rows: Rows
    labels: Ints
    weights: Floats | None = None

    def take(self, rows: slice | Ints) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.rows[rows], self.labels[rows], weights)

    def full_weights(self) -> Floats:
        return np.ones(self.rows.count) if self.weights is None else self.weights


class Statistics(NamedTuple):
    class_counts: Floats
    by_block: list[Floats]


def add(blocks: Sequence[Block], first: Statistics, second: Statistics) -> Statistics:
    pairs = zip(blocks, first.by_block, second.by_block, strict=True)
    return Statistics(first.class_counts + second.class_counts, [b.add(x, y) for b, x, y in pairs])


def check_size(blocks: Sequence[Block], classes: int) -> int:
    cells = classes * sum(block.width for block in blocks)
    advice = "Is the class continuous, or is one of the columns an identifier?"
    limits.check(cells, limits.TABLE_CELLS, "table cells (classes × levels)", advice)
    return cells


def gather(blocks: Sequence[Block], data: Labelled, classes: int) -> Statistics:
    """One pass over the rows. The chunks do not depend on the cores, so nor does the result."""

    def of_chunk(span: slice) -> Statistics:
        chunk = data.take(span)
        labels, weights = chunk.labels, chunk.full_weights()
        pairs = zip(blocks, chunk.rows.values, strict=True)
        by_block = [block.gather(values, labels, weights, classes) for block, values in pairs]
        return Statistics(np.bincount(labels, weights, classes).astype(np.float64), by_block)

    # A chunk holds far more cells than its statistics, or adding would cost more than gathering.
    step = max(2**19, 16 * check_size(blocks, classes)) // data.rows.cells_per_row
    return reduce(partial(add, blocks), in_threads(of_chunk, chunks(max(1, data.rows.count), step)))
