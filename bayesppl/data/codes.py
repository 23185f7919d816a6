"""Columns of labels as integer codes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.arrays import Flags, Ints
from bayesppl.compiled import TILE, chunks, in_threads, kernel

# Whole numbers below this are their own codes, which spares a hash table.
_SMALL = 255
_MANY_ROWS = 20_000

type Numbering = Callable[[int, list[Any], Callable[[], Flags]], Sequence[int]]
"""Given a column's position, its labels and a way to ask which occur: each label's code."""


def encode(part: pd.DataFrame | np.ndarray, numbering: Numbering) -> Ints:
    """Codes, rows × columns, with -1 for a missing cell.

    A column's labels are the observed ones, or a pandas categorical's declared ones.
    """
    rows, width = part.shape
    codes = np.empty((width, rows), np.int32)
    seen = np.zeros((width, _SMALL + 1), np.bool_)
    if isinstance(part, pd.DataFrame) and _is_one_number_type(set(part.dtypes)):
        part = part.to_numpy()
    if isinstance(part, pd.DataFrame):
        columns, is_small = [column.array for _, column in part.items()], [False] * width
    else:
        array = part if part.dtype.kind != "f" or part.itemsize == 8 else part.astype(np.float64)
        spans = chunks(rows, max(TILE, 2**20 // width))
        list(in_threads(lambda s: _copy_small(array[s], s.start, codes, seen), spans))
        columns, is_small = list(array.T), (~seen[:, _SMALL]).tolist()

    def encode_column(d: int) -> None:
        if is_small[d]:
            raw, present = codes[d], seen[d].nonzero()[0].tolist()
            labels = list(map(bool, present)) if columns[d].dtype == bool else present
        else:
            raw, labels = _factorize(columns[d])
            present = list(range(len(labels)))
        wanted = numbering(d, labels, lambda: np.isin(present, raw))
        if wanted != present:
            lookup = np.full(present[-1] + 2, -1, np.int32)
            lookup[present] = wanted
            _renumber(np.ascontiguousarray(raw), lookup, codes[d])
        elif not is_small[d]:
            codes[d] = raw

    list(in_threads(encode_column, range(width), rows > _MANY_ROWS and not all(is_small)))
    return codes.T


def _is_one_number_type(dtypes: set[Any]) -> bool:
    return len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind in "iufb" for d in dtypes)


def _factorize(column: Any) -> tuple[Ints, list[Any]]:
    if isinstance(column, pd.Categorical):
        raw, labels = column.codes, column.categories
    elif isinstance(column, np.ndarray):
        raw, labels = pd.factorize(column)
    else:
        raw, labels = column.factorize()
    if labels.dtype.kind == "f":  # A missing cell turns a column of integer codes into floats.
        return raw, [int(x) if x.is_integer() else x for x in labels.tolist()]
    return raw, [x.item() if isinstance(x, np.generic) else x for x in labels.tolist()]


@kernel
def _copy_small(values: np.ndarray, first_row: int, out: Ints, out_seen: Flags) -> None:
    for start in range(0, values.shape[0], TILE):
        for d in range(values.shape[1]):
            column, codes = values[start : start + TILE, d], out[d, first_row + start :]
            for i in range(len(column)):
                x = column[i]
                code = np.uint8(x) if 0 <= x < _SMALL and np.uint8(x) == x else np.uint8(_SMALL)
                codes[i] = code if x == x else -1
                # Reading first keeps threads from fighting over the cache line.
                if not out_seen[d, code] and x == x:
                    out_seen[d, code] = True


@kernel
def _renumber(raw: Ints, lookup: Ints, out: Ints) -> None:
    for i in range(len(raw)):
        out[i] = lookup[raw[i]]
