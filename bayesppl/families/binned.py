"""Numeric columns cut into bins: the factor of labels, behind another encoding."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import in_threads, kernel
from bayesppl.data.stated import ByClass
from bayesppl.data.table import Table
from bayesppl.factors.family import Assignment
from bayesppl.families.coded import CodedFactor, CodeEncoding
from bayesppl.families.dirichlet import Tables
from bayesppl.families.smoothing import Base, DirichletFamily


class BinEncoding(CodeEncoding):
    """``levels`` holds each column's edges."""

    def learn(
        self,
        table: Table,
        families: Assignment,
        weights: Floats | None,
        declared: Mapping[int, Sequence[Any]],
    ) -> tuple[Self, Ints]:
        values = table.numbers(self.positions)[:]

        def edges_of(d: int) -> list[float]:
            x, edges = values[:, d], families[d].edges
            if edges is None:
                return quantile_edges(x, weights, families[d].bins)
            if (outside := (x < edges[0]) | (x > edges[-1])).any():
                raise ValueError(
                    f"Column {self.names[d]!r} holds {x[outside][0]:g}, outside its edges. The "
                    "edges include the outer ones, which may be -np.inf and np.inf."
                )
            return list(edges)

        edges = list(in_threads(edges_of, range(values.shape[1]), table.rows > 20_000))
        encoding = replace(self, levels=edges)
        return encoding, encoding._binned(values)

    def read(self, table: Table, families: Assignment) -> Ints:
        return self._binned(table.numbers(self.positions)[:])

    def _binned(self, values: Floats) -> Ints:
        codes = np.empty(values.shape[::-1], np.int32)

        def cut(d: int) -> None:
            _find_bins(values[:, d : d + 1], np.array(self.levels[d], np.float64), codes[d])

        list(in_threads(cut, range(len(codes)), len(values) > 20_000))
        return codes.T

    @cached_property
    def tables(self) -> Tables:
        return Tables(np.array([max(0, len(edges) - 1) for edges in self.levels], np.intp))

    def table_levels(self, table: int) -> Sequence[str]:
        edges = self.levels[table]
        digits = next(p for p in (4, 8, 17) if len({f"{e:.{p}g}" for e in edges}) == len(edges))
        return [f"[{low:.{digits}g}, {high:.{digits}g})" for low, high in pairwise(edges)]

    @cached_property
    def log_widths(self) -> Floats:
        widths = [np.diff(edges) for edges in self.levels]
        for column in (column for column in widths if len(column)):
            for end, neighbour in ((0, 1), (-1, -2)):
                if np.isinf(column[end]):
                    column[end] = np.nan_to_num(column[neighbour], posinf=1)
        return np.log(np.concatenate(widths))

    def cells_of(self, column: int, codes: Ints, rng: np.random.Generator) -> Floats:
        """Uniform within each bin."""
        if not self.levels[column]:
            return np.full(len(codes), np.nan)
        edges, widths = self.levels[column], np.exp(self.log_widths[self.tables.slots(column)])
        lows = np.where(np.isinf(edges[:-1]), edges[1] - widths[0], edges[:-1])
        return lows[codes] + widths[codes] * rng.random(len(codes))

    def chosen_from_rows(self, families: Assignment) -> bool:
        return any(family.edges is None for family, _ in families.groups())

    def widened(self, other: Self, keep_codes: bool = False) -> Self:
        levels = list(self.levels) or [[]] * len(self.positions)
        for here, there in zip(*self.columns_of(other), strict=True):
            if levels[here] and other.levels[there] and levels[here] != other.levels[there]:
                raise ValueError(
                    f"Column {self.names[here]!r} is cut at other edges in the two sets of rows. "
                    f"Give both the same: bp.Binned(edges={other.levels[there]})."
                )
            levels[here] = levels[here] or other.levels[there]
        return replace(self, levels=levels)


@dataclass(frozen=True, repr=False, init=False)
class Binned(DirichletFamily):
    """bin(x) | k ~ Categorical(θ_k);  θ_k ~ Dirichlet(μ · base);  the density is θ / width.

    A query beyond the edges falls in the nearest bin.

    Parameters
    ----------
    bins : int, default 10
        The column is cut at quantiles into at most this many bins. Equal values stay together,
        and a value that fills a bin by itself, such as a spike at zero, gets one to itself.
    edges : sequence of float, optional
        All the edges instead, outer ones included, as for ``np.histogram``. Those may be
        infinite, and such a bin counts as wide as its neighbour.
    alpha, mu, base : optional
        The prior, as for `Categorical`. A base is a list, with a share for each bin.
    """

    bins: int = 10
    edges: Sequence[float] | None = None

    encoding: ClassVar[type] = BinEncoding
    factor: ClassVar[type] = CodedFactor
    structural: ClassVar[tuple[str, ...]] = ("bins", "edges")

    def __init__(
        self,
        bins: int = 10,
        edges: Sequence[float] | None = None,
        *,
        alpha: ByClass | None = None,
        mu: ByClass | str | None = None,
        base: Base | Mapping[Hashable, Base] | str | None = None,
    ) -> None:
        if not isinstance(bins, int | np.integer) or bins < 2:
            raise ValueError(f"bins must be a whole number of 2 or more, not {bins!r}.")
        if edges is not None:
            edges = tuple(map(float, edges))
            if len(edges) < 3 or not all(a < b for a, b in pairwise(edges)):
                raise ValueError(f"edges must be three or more rising numbers, not {edges}.")
        vars(self).update(bins=bins, edges=edges)
        super().__init__(alpha, mu, base)


def quantile_edges(x: Floats, weights: Floats | None, bins: int) -> list[float]:
    """Edges midway between observed values, for bins of about equal weight."""
    present = ~np.isnan(x)
    mass: Floats
    if weights is None:
        values, mass = np.unique(x[present], return_counts=True)
    else:
        values, inverse = np.unique(x[present], return_inverse=True)
        mass = np.bincount(inverse, weights[present])
    if len(values) < 2:
        return []
    cuts = np.arange(1, len(values))
    if len(values) > bins:
        cuts = _cuts(mass.astype(np.float64), bins)
    values = values.astype(np.float64)
    below, above = values[cuts - 1], values[cuts]
    inner = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
    first, last = (
        values[0] - (values[1] - values[0]) / 2,
        values[-1] + (values[-1] - values[-2]) / 2,
    )
    return [float(first), *inner.tolist(), float(max(last, np.nextafter(values[-1], np.inf)))]


def _cuts(mass: Floats, bins: int) -> Ints:
    """The positions among distinct values at which new bins start."""
    # Spikes take a bin each, and the other values share the rest evenly.
    spikes = np.flatnonzero(mass * bins >= mass.sum())
    fences = np.setdiff1d([spikes, spikes + 1], [0, len(mass)])
    if len(fences) >= bins:
        return np.sort(fences[np.argsort(-np.maximum(mass[fences - 1], mass[fences]))[: bins - 1]])
    rest = mass.copy()
    rest[spikes] = 0
    parts = bins - len(fences)
    # A value joins the bin in which the middle of its weight falls.
    middles = rest.cumsum() - rest / 2
    even = np.searchsorted(middles, rest.sum() * np.arange(1, parts) / parts * (1 + 1e-12))
    return np.setdiff1d(np.union1d(fences, even), [0, len(mass)]).astype(np.intp)


@kernel
def _find_bins(column: Floats, edges: Floats, out: Ints) -> None:
    for i in range(len(column)):
        x, low, size = column[i, 0], 0, len(edges) - 1
        while size > 1:  # A binary search with no branch on the data.
            half = size // 2
            low += half * (edges[low + half] <= x)
            size -= half
        out[i] = low if x == x and size > 0 else -1
