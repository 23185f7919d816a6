"""A model's columns and classes, and which family each column has."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints, Labels
from bayesppl.data.matching import LabelIndex
from bayesppl.data.queries import positions_of
from bayesppl.data.table import take_rows
from bayesppl.families import Block, Family
from bayesppl.families.base import Assignment
from bayesppl.model.settings import AUTO, CATEGORICAL, Settings, family_with


@dataclass(frozen=True, eq=False)
class Schema:
    """What a fit learned apart from statistics and levels."""

    names: Sequence[Hashable]
    named: bool
    # Which columns came as numbers.
    numeric: Flags
    classes: Labels
    # Choices made from the rows: the families of "auto" by position, and each term's power.
    chosen: Mapping[int, Family] = field(default_factory=dict)
    powers: Floats | None = None
    # How the training file was read, as plain JSON data, if the table came from one.
    reading: object = None

    def requested(self, settings: Settings) -> Assignment:
        """Each column's family as the settings give it, which may be "auto"."""
        families = [CATEGORICAL, settings.numeric_family]
        choice = self.numeric.astype(np.intp)
        index = LabelIndex(self.names if settings.columns else ())
        for key, given in (settings.columns or {}).items():
            is_group = isinstance(key, tuple | range) and key not in index.exact
            positions = np.array(positions_of(key if is_group else [key], index), np.intp)
            before = choice[positions]
            for old in np.unique(before):
                choice[positions[before == old]] = len(families)
                families.append(
                    family_with(families[old], given) if isinstance(given, dict) else given
                )
        return Assignment(tuple(families), choice)

    def assignment(self, settings: Settings) -> Assignment:
        requested = self.requested(settings)
        if AUTO not in requested.families:
            return requested
        picked = list(dict.fromkeys(self.chosen.values()))
        for position in automatic(requested):
            requested.choice[position] = len(requested.families) + picked.index(
                self.chosen[position]
            )
        return Assignment((*requested.families, *picked), requested.choice)

    def empty_blocks(self, settings: Settings) -> Iterator[Block]:
        """A block for each kind of family in use, with no levels or statistics yet."""
        assignment = self.assignment(settings)
        columns: dict[type[Block], list[Ints]] = {}
        for family, positions in assignment.groups():
            columns.setdefault(family.block, []).append(positions)
        # The order must not depend on the settings: learned powers are stored in it.
        for kind in sorted(columns, key=lambda kind: kind.__name__):
            parts = columns[kind]
            positions = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
            whole = len(positions) == len(self.names)
            names = self.names if whole else [self.names[p] for p in positions]
            yield kind(positions, names, assignment.take(positions), settings.smoothing)


def automatic(requested: Assignment) -> list[int]:
    """The positions of the columns whose family is "auto"."""
    return sorted(p for family, at in requested.groups() if family == AUTO for p in at.tolist())


@dataclass(frozen=True)
class Rows:
    """Rows as the blocks read them: one array of values a block."""

    count: int
    values: Sequence[Any]

    def __getitem__(self, rows: slice | Ints) -> "Rows":
        count = len(range(self.count)[rows]) if isinstance(rows, slice) else len(rows)
        return Rows(count, [take_rows(values, rows) for values in self.values])

    @property
    def cells_per_row(self) -> int:
        return max(1, sum(values.size for values in self.values) // max(1, self.count))
