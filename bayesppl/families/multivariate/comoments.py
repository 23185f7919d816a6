"""Centred moments of each pair of columns."""

from dataclasses import dataclass
from math import isqrt
from typing import NamedTuple, Self

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.factors.statistics import Statistics
from bayesppl.families.moments import Moments


class Scatter(NamedTuple):
    """The sufficient statistics of complete rows of D columns."""

    rows: Floats  # classes × 1
    mean: Floats  # classes × D
    squares: Floats  # classes × D × D: Σ (x − mean)(x − mean)ᵀ


@dataclass(frozen=True, eq=False)
class CoMoments(Statistics):
    """Slot i·D + j describes the rows that have both column i and column j: their weight, their
    mean of column i, and the sum of the products of their deviations."""

    mean: Floats
    products: Floats

    @classmethod
    def of_rows(cls, rows: Floats, weight: Floats) -> Self:
        """The statistics of each row alone, (..., D) to (..., D²)."""
        present = ~np.isnan(rows)
        count = weight * _flat(outer(present))
        mean = np.where(count != 0, rows.repeat(rows.shape[-1], axis=-1), 0.0)
        return cls(count, mean, np.zeros(1))

    @classmethod
    def gather(cls, values: Floats, labels: Ints, weights: Floats, classes: int) -> Self:
        size = values.shape[1]
        found = np.zeros((3, classes, size, size))
        # 16-bit keys get a radix sort.
        order, ends = labels.astype(np.int16).argsort(kind="stable"), np.bincount(labels).cumsum()
        values = np.ascontiguousarray(values, np.float64)
        with np.errstate(over="ignore", invalid="ignore"):  # `Moments.check` names the column.
            for k, members in enumerate(np.split(order, ends[:-1])):
                if len(members):
                    _of_one_class(values.take(members, axis=0), weights[members], found[:, k])
        return cls(*_flat(found))

    def plus(self, other: Self) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            count, gap = self.count + other.count, other.mean - self.mean
            share = other.count / np.maximum(count, 1e-300)
            between = gap * _flat(_square(gap).mT) * (self.count * share)
            return type(self)(
                count, self.mean + gap * share, self.products + other.products + between
            )

    def scaled(self, weight: float) -> Self:
        return type(self)(weight * self.count, self.mean * (weight > 0), weight * self.products)

    def by_column(self) -> Moments:
        """The moments of each column alone."""
        return Moments(*(diagonal(_square(field)) for field in self))

    def squares(self, columns: Ints) -> Floats:
        """The scatter matrix of these columns, with each missing cell at its class's mean."""
        count, mean, products = (_square(field)[..., columns[:, None], columns] for field in self)
        shift = mean - diagonal(mean)[..., None]
        return products + count * shift * shift.mT

    def lack_cells(self, columns: Ints) -> bool:
        """Whether some row has one of these columns and not another."""
        count = _square(self.count)[..., columns[:, None], columns]
        return bool((count < (1 - 1e-12) * diagonal(count)[..., None]).any())


def _of_one_class(x: Floats, weights: Floats, out: Floats) -> None:
    """Write the three fields to ``out``. The rows ``x`` are overwritten."""
    # Measuring from one of its own values keeps a constant column exactly constant.
    missing, roots = np.isnan(x), np.sqrt(weights)[:, None]
    if not missing.any():
        x -= (pivot := x[0].copy())
        x -= (offset := weights @ x / weights.sum())
        if (weights != 1).any():
            x *= roots
        out[0], out[1], out[2] = weights.sum(), (pivot + offset)[:, None], x.T @ x
        return
    pivot = np.nan_to_num(x[missing.argmin(axis=0), np.arange(x.shape[1])])
    present, x = roots * ~missing, np.where(missing, 0.0, x - pivot) * roots
    count = present.T @ present
    offset = (roots * x).sum(axis=0) / np.maximum(count.diagonal(), 1e-300)
    x -= present * offset
    shift = x.T @ present / np.maximum(count, 1e-300)
    np.fill_diagonal(shift, 0)
    mean = np.where(count > 0, (pivot + offset)[:, None] + shift, 0.0)
    out[0], out[1], out[2] = count, mean, x.T @ x - count * shift * shift.T


def outer(vectors: np.ndarray) -> np.ndarray:
    """Each vector times its own transpose, (..., D) to (..., D, D)."""
    return vectors[..., :, None] * vectors[..., None, :]


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=-2, axis2=-1)


def as_diagonal(vectors: Floats) -> Floats:
    return vectors[..., None] * np.eye(vectors.shape[-1])


def _square(slots: Floats) -> Floats:
    size = isqrt(slots.shape[-1])
    return slots.reshape(*slots.shape[:-1], size, size)


def _flat(matrices: Floats) -> Floats:
    return matrices.reshape(*matrices.shape[:-2], matrices.shape[-1] ** 2)
