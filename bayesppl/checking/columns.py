"""Each column against its family: its outlying cells, its shape, and a family that fits better."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.checking.cells import CELLS_A_CALL, Cells, outlying
from bayesppl.checking.shapes import Shapes, shapes_of
from bayesppl.checking.tails import Asked, Tails, held_out_tails
from bayesppl.compiled import chunks
from bayesppl.data.table import Table
from bayesppl.factors.factor import Factor
from bayesppl.factors.family import Family
from bayesppl.families import Binned, Categorical, LogNormal, Normal, Poisson
from bayesppl.families.support import REAL_LINE
from bayesppl.fitting.settings import Settings
from bayesppl.fitting.training import Training, fit_table
from bayesppl.tuning.families import BINNED_MU

# Outlying cells that are more than this part of a column, and more than a few, are its shape.
OUTLYING_SHARE, FEW = 0.02, 3
# A family is offered as better only if its own misfit is small, or has a p-value above this.
PLAUSIBLE = 0.01
SPIKE_SHARE = 0.25


class Standards(NamedTuple):
    """What is flagged: a p-value below that of its kind and, for a shape, a size of ``least``."""

    cell: float
    column: float
    least: float


@dataclass
class ColumnFinding:
    misfit: float
    p_value: float
    is_flagged: bool
    # The tail probability of each outlying cell, by row.
    cells: dict[int, float] = field(default_factory=dict)
    problem: str = ""
    better: Family | None = None


class _Judged(NamedTuple):
    shapes: Shapes
    # Rows × columns, with NaN for a cell that is not outlying.
    outliers: Floats
    is_stray: Flags


@dataclass(frozen=True)
class ColumnCheck:
    """``sample`` flags the rows on which shapes are judged. Cells are judged on all."""

    training: Training
    members: list[Ints]
    sample: Flags
    standards: Standards

    def of(self, factor: Factor[Any]) -> dict[int, ColumnFinding]:
        """By position. Raises NotImplementedError if the factor has no distribution function."""
        if factor.encoding.accepts_sparse:
            raise NotImplementedError
        values = factor.read(self.training.table)[:]
        judged = self._judge(factor, values)
        misfit, p_value = judged.shapes.misfit, judged.shapes.p_value
        is_flagged = (p_value < self.standards.column) & (misfit >= self.standards.least)
        findings = [
            ColumnFinding(misfit[d], p_value[d], bool(is_flagged[d]), _by_row(outliers))
            for d, outliers in enumerate(judged.outliers.T)
        ]
        if values.dtype.kind == "f":
            self._diagnose_numbers(factor, judged, np.flatnonzero(is_flagged), findings)
        else:
            for d in np.flatnonzero(is_flagged).tolist():
                findings[d].problem = "is at odds with its prior"
                findings[d].better = _with_learned_prior(factor.families[d])
        return dict(zip(factor.encoding.positions.tolist(), findings, strict=True))

    def _judge(self, factor: Factor[Any], values: Floats) -> _Judged:
        if values.dtype.kind != "f":
            # A level's held-out probability is about 1/n at the least, which is never outlying.
            nothing = np.broadcast_to(False, values.shape)
            shapes = self._shapes(factor, values, np.broadcast_to(0.0, values.shape))
            return _Judged(shapes, np.broadcast_to(np.nan, values.shape), nothing)
        cells = Cells.of(values, self.training.labels, self.members)
        outliers = outlying(factor, cells, self.standards.cell)
        is_outlying = ~np.isnan(outliers)
        most = np.maximum(FEW, OUTLYING_SHARE * np.isfinite(cells.values).sum(axis=0))
        are_few = (is_outlying & ~cells.is_stray).sum(axis=0) <= most
        aside = is_outlying & (cells.is_stray | are_few)
        kept = np.where(aside, np.nan, cells.values)
        shapes = self._shapes(cells.without(factor, aside), kept, cells.half_steps)
        return _Judged(shapes, outliers, cells.is_stray & is_outlying)

    def _shapes(self, factor: Factor[Any], values: Floats, half_steps: Floats) -> Shapes:
        classes, columns = len(self.members), values.shape[1]

        def tails() -> Iterator[tuple[int, Tails]]:
            for label, members in enumerate(self.members):
                rows = members[self.sample[members]]
                for span in chunks(len(rows), max(1, CELLS_A_CALL // (classes * columns))):
                    part = values[rows[span]]
                    asked = Asked(
                        label, part, np.ones(part.shape, np.bool_), half_steps[rows[span]]
                    )
                    yield label, held_out_tails(factor, asked)

        return shapes_of(tails(), classes, columns)

    def _diagnose_numbers(
        self, factor: Factor[Any], judged: _Judged, flagged: Ints, findings: list[ColumnFinding]
    ) -> None:
        """Name each flagged column's problem and mend. Cells that the mend explains are dropped."""
        if not len(flagged):
            return
        values = self.training.table.numbers(factor.encoding.positions[flagged])[:]
        is_stray, unmended = judged.is_stray[:, flagged], np.ones(len(flagged), np.bool_)
        for x, d in zip(values.T, flagged.tolist(), strict=True):
            findings[d].problem = _problem(factor.families[d], x, judged.shapes, d)
            findings[d].better = bins_for(self.training)
            findings[d].cells = {
                r: p for r, p in findings[d].cells.items() if judged.is_stray[r, d]
            }

        for family in (Poisson(outside="missing"), LogNormal(outside="missing"), Normal()):
            outside = family.support.excludes(values)
            tried = np.flatnonzero(unmended & ~(outside & ~is_stray).any(axis=0))
            if not len(tried):
                continue
            alone = self.training._replace(table=Table(np.where(outside, np.nan, values)[:, tried]))
            fit, data = fit_table(Settings(numeric=family), alone)
            trial = self._judge(fit.posterior.factors[0], data.rows.values[0][:])
            fits = (trial.shapes.p_value > PLAUSIBLE) | (trial.shapes.misfit < self.standards.least)
            fits &= trial.shapes.misfit < judged.shapes.misfit[flagged[tried]] / 2
            for t in np.flatnonzero(fits).tolist():
                d, unmended[tried[t]] = flagged[tried[t]], False
                impossible = dict.fromkeys(np.flatnonzero(outside[:, tried[t]]).tolist(), 0.0)
                findings[d].better = family
                findings[d].cells = _by_row(trial.outliers[:, t]) | impossible
                if type(family) is type(factor.families[d]):
                    findings[d].problem = "is at odds with its prior"


def bins_for(training: Training) -> Binned:
    """Bins fit any shape. Their number grows as a histogram's does, with a class's rows."""
    rows_a_class = training.table.rows / len(training.classes)
    return Binned(int(np.clip(1.5 * rows_a_class ** (1 / 3), 3, 32)), mu=BINNED_MU)


def _with_learned_prior(family: Family) -> Family:
    if isinstance(family, Binned):
        return Binned(family.bins, family.edges, mu="evidence")
    return Categorical(mu="evidence")


def _by_row(outliers: Floats) -> dict[int, float]:
    rows = np.flatnonzero(~np.isnan(outliers))
    return dict(zip(rows.tolist(), outliers[rows].tolist(), strict=True))


HEAVY_TAILS = "has heavy tails"


def _problem(family: Family, values: Floats, shapes: Shapes, d: int) -> str:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    spread, skew, tails = shapes.spread[d], shapes.skew[d], shapes.tails[d]
    if len(distinct) <= 5:
        return f"takes only {len(distinct)} values"
    if counts.max() > max(SPIKE_SHARE * counts.sum(), 2 * np.sort(counts)[-2]):
        return f"has a spike at {distinct[counts.argmax()]:g}"
    if getattr(family, "support", REAL_LINE).whole:
        return f"varies {'more' if spread > 0 else 'less'} than its mean allows"
    if np.linalg.norm([spread, skew, tails]) < shapes.misfit[d] / 2:
        return "has other shapes in different classes"
    if abs(skew) > 0.6 * abs(tails):
        return f"is skewed to the {'right' if skew > 0 else 'left'}"
    return HEAVY_TAILS if spread < 0 else "is flat or has several peaks"
