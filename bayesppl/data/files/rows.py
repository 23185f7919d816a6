"""Rows that are not cases: blank ones, totals and repeats of the header."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.arrays import Flags
from bayesppl.data.files.cells import matches

TOTAL = r"(?i)\s*((grand |sous-|sub)?tota(l|ls|ux)|sum|somme|mean|average|moyenne)(\PL.*)?"


def _empty(cells: pa.Array) -> Flags:
    if pa.types.is_string(cells.type):
        return pc.utf8_is_space(cells).fill_null(True).to_numpy(zero_copy_only=False)
    return cells.is_null().to_numpy(zero_copy_only=False)


def blank_rows(chunk: pa.RecordBatch) -> Flags:
    blank = np.ones(len(chunk), bool)
    for cells in chunk.columns:
        blank &= _empty(cells)
        if not blank.any():
            break
    return blank


def summary_rows(chunk: pa.RecordBatch, first: str, target: str) -> Flags:
    """Totals, which have no class, and the headers inside files that were joined end to end."""
    found = pc.and_(pc.equal(chunk[first], first), pc.equal(chunk[target], target))
    if (classless := _empty(chunk[target])).any():
        found = pc.or_kleene(found, pc.and_(matches(chunk[first], TOTAL), classless))
    return found.fill_null(False).to_numpy(zero_copy_only=False)
