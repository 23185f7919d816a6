"""Columns of labels."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import TILE, kernel
from bayesppl.data.codes import encode
from bayesppl.data.matching import LabelIndex, as_text_too, in_order, union
from bayesppl.data.table import Table
from bayesppl.families.base import Assignment, Block, Parameters, Scorer, run_scoring
from bayesppl.families.dirichlet import WIDE, DirichletBlock, DirichletFamily
from bayesppl.families.support import UnseenValueWarning


@dataclass(frozen=True, repr=False)
class Categorical(DirichletFamily):
    """x | k ~ Categorical(θ_k);  θ_k ~ Dirichlet(μ · base).

    The smoothed probability of a level is (n + μ·base) / (n_k + μ). Give ``mu``, the pseudo-counts
    in all, or ``alpha`` = μ / arity; with neither, the column follows the model. ``mu="evidence"``
    learns this column's own μ. ``base`` is uniform unless it maps each level to its share, or is
    "marginal" for the column's overall frequencies.
    """


class CodedBlock(DirichletBlock):
    """A table a column, read as codes (rows × columns) with -1 for a missing cell."""

    def gather(self, values: Ints, labels: Ints, weights: Floats, classes: int) -> Floats:
        counts = np.zeros((1, classes, self.width))
        if self.width:
            _count(values, self.offsets, labels, weights, counts[0])
        return counts

    def scorer_given(self, parameters: Parameters) -> Scorer:
        table = np.zeros((self.width + 1, len(parameters["theta"])))
        table[:-1] = parameters["theta"].T
        return partial(_score, self.offsets, table)

    def level_counts(self, values: Ints) -> Floats:
        counts = np.hstack([self.counts, np.zeros((len(self.counts), 1))])
        level = counts[:, self.offsets[:-1] + values].transpose(1, 0, 2)
        both = np.broadcast_arrays(level, self.totals(self.counts))
        return np.where(((values >= 0) & (self.arities > 1))[:, None], both, np.nan)

    def _shared_columns(self, other: Self) -> list[tuple[int, int]]:
        there = {position: d for d, position in enumerate(other.positions.tolist())}
        return [(d, there[p]) for d, p in enumerate(self.positions.tolist()) if p in there]

    def widened(self, other: Self) -> Self:
        levels = list(self.levels) or [[]] * len(self.positions)
        for here, there in self._shared_columns(other):
            before, levels[here] = levels[here], union(levels[here], other.levels[there])
            if levels[here] is not before and (twice := as_text_too(levels[here])):
                raise ValueError(
                    f"Column {self.names[here]!r} holds {twice[0]!r} in some rows and the text "
                    f"{str(twice[0])!r} in others. Give the column one type, such as text."
                )
        return replace(self, levels=levels)

    def cells_of(self, other: Self) -> tuple[Any, Any]:
        cells_here, cells_there = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for here, there in self._shared_columns(other):
            found = LabelIndex(self.table_levels(here)).find(other.table_levels(there))
            cells_here.append(self.offsets[here] + np.array(found, np.intp))
            cells_there.append(np.arange(other.offsets[there], other.offsets[there + 1]))
        return np.concatenate(cells_here), np.concatenate(cells_there)


class CategoricalBlock(CodedBlock, family=Categorical):
    def learn(
        self, table: Table, weights: Floats | None, declared: Mapping[int, Sequence[Any]]
    ) -> tuple[Self, Ints]:
        part = table.dense(self.positions)
        dtypes = list(part.dtypes) if table.is_frame else [None] * len(self.positions)
        levels: list[Sequence[Any]] = [[]] * len(self.positions)
        extra = [declared.get(position) for position in self.positions.tolist()]
        for family, columns in self.families.groups():
            for d in columns if hasattr(family.base, "keys") else ():
                extra[d] = extra[d] or in_order(family.base.keys())

        def numbering(d: int, labels: list[Any], _: Any) -> list[int]:
            if np.inf in labels[:1] + labels[-1:] or -np.inf in labels[:1] + labels[-1:]:
                raise ValueError(f"Column {self.names[d]!r} holds infinity. Replace it with NaN.")
            levels[d] = labels if isinstance(dtypes[d], pd.CategoricalDtype) else in_order(labels)
            if more := extra[d]:
                # A base may spell an observed level another way; only its other keys are new.
                found = LabelIndex(more).find(labels)
                spelled = {more[i]: label for i, label in zip(found, labels, strict=True) if i >= 0}
                levels[d] = union([spelled.get(level, level) for level in more], levels[d])
            if levels[d] == labels:
                return list(range(len(labels)))
            return LabelIndex(levels[d]).find(labels)

        codes = encode(part, numbering)
        return replace(self, levels=levels), codes

    @cached_property
    def _indexes(self) -> list[LabelIndex]:
        return [LabelIndex(levels) for levels in self.levels]

    def read(self, table: Table) -> Ints:
        unseen: dict[int, list[Any]] = {}

        def numbering(d: int, labels: list[Any], occurring: Any) -> list[int]:
            found = self._indexes[d].find(labels)
            if -1 in found and self.levels[d]:
                rows = zip(labels, found, occurring(), strict=True)
                unseen[d] = [label for label, code, occurs in rows if occurs and code < 0]
            return found

        codes = encode(table.dense(self.positions), numbering)
        if problems := [self._unseen(d, unseen[d]) for d in sorted(unseen) if unseen[d]]:
            more = f" So do {len(problems) - 5:,} more columns." if len(problems) > 5 else ""
            warnings.warn(" ".join(problems[:5]) + more, UnseenValueWarning, stacklevel=2)
        return codes

    def narrowed(self, values: Ints) -> tuple[Block, Ints]:
        if self.width <= WIDE or not self.arities.all():
            return self, values
        used = [np.unique(column[column >= 0]) for column in values.T]
        codes = [
            np.where(x < 0, -1, kept.searchsorted(x))
            for x, kept in zip(values.T, used, strict=True)
        ]
        return lumping(self, dict(enumerate(used))), np.array(codes, np.int32).T

    def _unseen(self, d: int, labels: list[Any]) -> str:
        others = f" and {len(labels) - 1:,} other value(s)" if len(labels) > 1 else ""
        return (
            f"Column {self.names[d]!r} holds {labels[0]!r}{others}, never seen in training and so "
            f"treated as missing. The nearest level is {self._indexes[d].nearest(labels[0])!r}."
        )


def lumping(block: DirichletBlock, kept: Mapping[int, Ints]) -> CategoricalBlock:
    """Some of a block's tables, each with the levels kept and one more for the rest."""
    counts, families, levels = [], [], []
    for t, cells in kept.items():
        table, prior = block.lumped(t, cells)
        follows = block.follows[t] and block.smoothing.alpha is None
        labels = block.table_levels(t)
        counts.append(table)
        families.append(Categorical(**prior | {"mu": None} if follows else prior))
        levels.append([*(labels[i] for i in cells.tolist()), "(the rest)"][: table.shape[1]])
    return CategoricalBlock(
        block.positions[list(kept)],
        [block.evidence_names[t] for t in kept],
        Assignment(tuple(families), np.arange(len(kept))),
        block.smoothing,
        levels,
        np.hstack(counts)[None],
    )


def _score(offsets: Ints, table: Floats, codes: Ints, powers: Floats | None) -> Floats:
    return run_scoring(_look_up, codes, powers, table.shape[1], offsets, table)


@kernel
def _count(codes: Ints, offsets: Ints, labels: Ints, weights: Floats, out: Floats) -> None:
    for d in range(codes.shape[1]):
        first = offsets[d]
        for i in range(codes.shape[0]):
            # A missing cell adds 0 to the first cell: a branch would be mispredicted.
            cell, is_present = first + codes[i, d], codes[i, d] >= 0
            out[np.uint32(labels[i]), np.uint64(cell * is_present)] += weights[i] * is_present


@kernel
def _look_up(codes: Ints, powers: Floats, offsets: Ints, table: Floats, out: Floats) -> None:
    # Four columns a pass spare three trips through the sums. The table's last row is zeros, and
    # stands for a missing cell, a power of 0, and the columns that a pass lacks.
    classes, columns, blank = table.shape[1], codes.shape[1], len(table) - 1
    tile, group = max(4, min(TILE, 4096 // classes)), 4 if len(out) == 1 else 1
    sums, cells, power = np.empty((tile, classes)), np.empty((4, tile), np.uint32), np.empty(4)
    for start in range(0, codes.shape[0], tile):
        size = min(tile, codes.shape[0] - start)
        for first in range(0, columns, group):
            for j in range(4):
                d = min(first + j, columns - 1)
                power[j] = powers[d] if j < group and first + j < columns else 0.0
                column, offset, counts = codes[start:, d], offsets[d], power[j] > 0
                for i in range(size):
                    cells[j, i] = offset + column[i] if counts & (column[i] >= 0) else blank
            p0, p1, p2, p3, fresh = power[0], power[1], power[2], power[3], first == 0 or group == 1
            for i in range(size):
                a, b, c, e = cells[0, i], cells[1, i], cells[2, i], cells[3, i]
                for k in range(classes):
                    terms = (
                        p0 * table[a, k] + p1 * table[b, k] + p2 * table[c, k] + p3 * table[e, k]
                    )
                    sums[i, k] = terms if fresh else sums[i, k] + terms
            if group == 1 or first + group >= columns:
                for k in range(classes):
                    total = out[first % len(out), k, start:]
                    for i in range(size):
                        total[i] = sums[i, k]
