"""A block of words, each present or absent."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.data.table import Table
from bayesppl.families.base import Parameters, Scorer, Variable, weigh
from bayesppl.families.dirichlet import DirichletBlock, DirichletFamily
from bayesppl.families.sparse import SparseRows, read_counts

LEVELS = ("absent", "present")


@dataclass(frozen=True, repr=False)
class Bernoulli(DirichletFamily):
    """(x > 0) | k ~ Bernoulli(θ_k);  θ_k ~ Beta, a Dirichlet(μ · base) on "absent" and "present".

    The columns of this family, dense or sparse, add up to one term called "presence".
    """


class BernoulliBlock(DirichletBlock, family=Bernoulli):
    """Values hold a 1 in column d where word d is present, and in D + d where it is missing."""

    likelihood = "Bernoulli"
    accepts_sparse = True

    @property
    def term_names(self) -> Sequence[Hashable]:
        return ["presence"]

    @cached_property
    def arities(self) -> Ints:
        return np.full(len(self.positions), 2)

    def table_levels(self, index: int) -> Sequence[Any]:
        return LEVELS

    def totals(self, by_cell: Floats, combine: np.ufunc = np.add) -> Floats:
        return combine(by_cell[..., 0::2], by_cell[..., 1::2])

    def empty_columns(self) -> Flags:
        return np.zeros(len(self.positions), np.bool_)

    def cells_of(self, other: Any) -> tuple[Any, Any]:
        here, there = (
            (2 * columns[:, None] + [0, 1]).ravel() for columns in super().cells_of(other)
        )
        return here, there

    def read(self, table: Table) -> SparseRows:
        counts, has_missing = read_counts(table, self.positions, self.names)
        indices, words = counts.indices, counts.width
        if has_missing:
            indices = np.where(np.isnan(counts.data), indices + words, indices)
        return SparseRows(counts.data != 0, indices, counts.indptr, words * (1 + has_missing))

    def gather(self, values: SparseRows, labels: Ints, weights: Floats, classes: int) -> Floats:
        sums = values.sums_by_class(labels, weights, classes).reshape(
            classes, -1, len(self.positions)
        )
        rows = np.bincount(labels, weights, classes)[:, None]
        counts = np.empty((1, classes, self.width))
        absent = rows - sums.sum(axis=1)
        # Fractional weights summed in two orders leave a trace where there is no row.
        counts[0, :, 0::2], counts[0, :, 1::2] = absent * (absent > 1e-13 * rows), sums[:, 0]
        return counts

    def scorer_given(self, parameters: Parameters) -> Scorer:
        log_theta = parameters["theta"]
        zero = np.isneginf(log_theta)
        # Zeros are counted apart, since a row's score is a sum of differences.
        zeros = _relative_to_absent(zero.astype(np.float64)) if zero.any() else None
        return partial(_score, _relative_to_absent(np.where(zero, 0, log_theta)), zeros)

    def variables(self) -> Iterator[Variable]:
        cells = np.arange(self.width).reshape(-1, 2)
        yield Variable("theta", "presence", cells, {"word": self.names, "level": LEVELS})


def _relative_to_absent(table: Floats) -> tuple[Floats, Floats]:
    """The score of a row with no word, and what each stored entry changes."""
    absent, present = table[:, 0::2], table[:, 1::2]
    return absent.sum(axis=1)[:, None], np.hstack([present - absent, -absent]).T.copy()


def _score(finite: Any, zeros: Any, values: SparseRows, powers: Floats | None) -> Floats:
    scores = finite[0] + values.times(finite[1])
    if zeros is not None:
        scores[zeros[0] + values.times(zeros[1]) > 0] = -np.inf
    return weigh(scores[None], powers)
