"""The dependence that a model already has."""

from dataclasses import dataclass, field

import numpy as np

from bayesppl.arrays import Flags, Ints
from bayesppl.data.table import Table
from bayesppl.fitting.fit import Fit


@dataclass(frozen=True)
class Structure:
    """Columns are positions in the table."""

    # Sets of columns among which every pair is modelled together.
    groups: list[Ints] = field(default_factory=list)
    parents: dict[int, int] = field(default_factory=dict)
    # Each row's level or bin of each parent, as the model reads it; -1 where it is missing.
    parent_codes: dict[int, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Fit, table: Table) -> "Structure":
        factors = fit.posterior.factors
        return cls([f.encoding.positions for f in factors if f.families[0].is_multivariate])

    def joins(self, first: Ints, second: Ints) -> Flags:
        pairs = zip(first.tolist(), second.tolist(), strict=True)
        parent = self.parents.get
        joined = np.array([parent(a) == b or parent(b) == a for a, b in pairs], np.bool_)
        for group in self.groups:
            joined |= np.isin(first, group) & np.isin(second, group)
        return joined

    def separators(self, first: Ints, second: Ints) -> Ints:
        """For each pair, a column given which the model holds it independent; -1 if none is needed.

        Two columns of one tree depend on each other through it. A column is independent of all but
        its descendants once its parent is known.
        """
        lines = {column: self._line(column) for column in np.union1d(first, second).tolist()}

        def separator(a: int, b: int) -> int:
            if lines[a][-1] != lines[b][-1]:
                return -1
            return self.parents[a if len(lines[a]) >= len(lines[b]) else b]

        return np.array(list(map(separator, first.tolist(), second.tolist())), np.intp)

    def _line(self, column: int) -> list[int]:
        """The column, and then its ancestors."""
        line = [column]
        while line[-1] in self.parents:
            line.append(self.parents[line[-1]])
        return line

    def strata(self, separator: int, labels: Ints) -> Ints:
        """The rows' classes, split by the separator's levels."""
        if separator < 0:
            return labels
        codes = self.parent_codes[separator].astype(np.int64)
        return np.where(codes < 0, -1, codes * (labels.max() + 1) + labels)
