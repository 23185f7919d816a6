"""Blocks of word counts, kept sparse."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.compiled import chunks, in_threads, kernel
from bayesppl.data.table import Table

_NEGATIVE_OR_INFINITE, _REPEATED, _MISSING = range(3)


@dataclass(frozen=True)
class SparseRows:
    """A CSR matrix whose slices share its memory, which SciPy's do not."""

    data: np.ndarray
    indices: Ints
    indptr: Ints
    width: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def size(self) -> int:
        return int(self.indptr[-1] - self.indptr[0])

    @property
    def arrays(self) -> tuple[np.ndarray, Ints, Ints]:
        return self.data, self.indices, self.indptr

    def __getitem__(self, rows: slice | Ints) -> "SparseRows":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            return SparseRows(self.data, self.indices, self.indptr[start : stop + 1], self.width)
        lengths = self.indptr[rows + 1] - self.indptr[rows]
        indptr = np.concatenate([[0], lengths.cumsum()])
        entries = np.arange(indptr[-1]) + (self.indptr[rows] - indptr[:-1]).repeat(lengths)
        return SparseRows(self.data[entries], self.indices[entries], indptr, self.width)

    def entries(self) -> tuple[Ints, Ints, np.ndarray]:
        """The row, the column and the value of each stored entry."""
        span = slice(self.indptr[0], self.indptr[-1])
        return (
            np.arange(len(self)).repeat(np.diff(self.indptr)),
            self.indices[span],
            self.data[span],
        )

    def sums_by_class(self, labels: Ints, weights: Floats, classes: int) -> Floats:
        sums = np.zeros((classes, self.width))
        _sum_by_class(*self.arrays, labels, weights, sums)
        return sums

    def times(self, table: Floats) -> Floats:
        """The product with a table (columns × K), as K × rows. A count of 0 times -inf is 0."""
        product = np.empty((len(self), table.shape[1]))
        _multiply(*self.arrays, table, product)
        return np.ascontiguousarray(product.T)


def read_counts(
    table: Table, positions: Ints, names: Sequence[Hashable]
) -> tuple[SparseRows, bool]:
    """These columns as checked counts, and whether any is missing."""
    is_sparse = sparse.issparse(table.data)
    matrix = table.select(positions) if is_sparse else sparse.csr_array(table.numbers(positions)[:])
    counts = _rows_of(matrix)
    found = np.zeros(3, np.bool_)
    spans = chunks(len(counts), len(counts) * 2**21 // max(1, counts.size))
    list(in_threads(lambda s: _inspect(*counts[s].arrays, counts.width, found), spans))
    if found[_REPEATED]:
        matrix = matrix.copy()
        matrix.sum_duplicates()
        counts = _rows_of(matrix)
    if found[_NEGATIVE_OR_INFINITE]:
        column = counts.indices[((counts.data < 0) | np.isinf(counts.data)).argmax()]
        raise ValueError(
            f"Negative values in data: column {names[column]!r} holds a negative or infinite "
            "count. Mend it, or choose a family for measurements, such as Normal."
        )
    return counts, bool(found[_MISSING])


def _rows_of(matrix: sparse.csr_array) -> SparseRows:
    indices, indptr = matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
    return SparseRows(np.ascontiguousarray(matrix.data), indices, indptr, matrix.shape[1])


@kernel
def _inspect(data: np.ndarray, indices: Ints, indptr: Ints, width: int, out: Flags) -> None:
    last_row = np.full(width, -1, np.int32)
    bad = repeated = missing = False
    for i in range(len(indptr) - 1):
        for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            word = np.uint32(indices[j])
            bad |= (data[j] < 0) | (data[j] > 1e300)
            missing |= data[j] != data[j]
            repeated |= last_row[word] == i
            last_row[word] = i
    for problem, occurs in enumerate((bad, repeated, missing)):
        if occurs:
            out[problem] = True


@kernel
def _sum_by_class(
    data: np.ndarray, indices: Ints, indptr: Ints, labels: Ints, weights: Floats, out: Floats
) -> None:
    for i in range(len(labels)):
        sums, weight = out[labels[i]], weights[i]
        for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            sums[np.uint32(indices[j])] += weight * data[j]


@kernel
def _multiply(data: np.ndarray, indices: Ints, indptr: Ints, table: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for k in range(table.shape[1]):
            total = 0.0
            for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                term = data[j] * table[np.uint32(indices[j]), k]
                total += term if data[j] > 0 else 0.0
            out[i, k] = total
