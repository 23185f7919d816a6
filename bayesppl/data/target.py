"""Whether the column taken as the class can be one."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.data.table import Table
from bayesppl.display import counted

# Up to this many values pass for classes, whatever they look like.
FEW = 12
_CLASS_NAME = re.compile(
    r"(^|[\W_])(class|classe|label|target|outcome|species|diagnosis|type|group|y)($|[\W_])", re.I
)


def require_classes(X: Any, y: Any, was_guessed: bool = False) -> None:
    """Refuse a measure or an identifier as the class, and name the likely column of ``X``.

    A column that was only guessed to be the class is also refused if it holds many numbers that
    are not codes counted from 0 or 1.
    """
    if np.ndim(y) != 1:
        return  # Reading the labels says what is wrong with them.
    column = y.to_pandas() if hasattr(y, "to_pandas") else pd.Series(y)
    values = pd.Index(column.dropna().unique())
    numbers = values.to_numpy(float) if values.dtype.kind in "iuf" else np.empty(0)
    has_fractions = (numbers != np.round(numbers)).any()
    are_mostly_alone = len(values) > max(FEW, len(column) / 2)
    are_no_codes = len(numbers) > FEW and (numbers.min() > 1 or numbers.max() > 1.1 * len(numbers))
    if not (has_fractions or are_mostly_alone or (was_guessed and are_no_codes)):
        return
    name = "y" if column.name in (None, "") else f"The column {column.name!r}"
    kind = "a measure" if len(numbers) else "an identifier"
    size = f"{counted(len(values), 'different value')} in {counted(len(column), 'row')}"
    cure = "Name the class with --target, or give it as y."
    if (likely := _likely_class(Table(X))) is not None:
        cure = f"The class is probably {likely!r}: name it with --target, or give it as y."
    if has_fractions or are_mostly_alone:
        otherwise = "To predict this column, put its values into groups first."
    else:
        otherwise = f"If these numbers are classes, --target {column.name!r} says so."
    raise ValueError(f"{name} looks like {kind}, not a class: it has {size}. {cure} {otherwise}")


def _likely_class(table: Table) -> Hashable | None:
    """Of the columns with a few repeated values: one named like a class, or else the first."""
    if not table.named:
        return None
    levels = table.data.nunique().to_numpy()

    def unlikeness(p: int) -> tuple[bool, bool, int]:
        return not _CLASS_NAME.search(str(table.names[p])), p > 0, levels[p]

    candidates = np.flatnonzero((levels > 1) & (levels <= min(table.rows / 2, 100))).tolist()
    candidates = [p for p in candidates if levels[p] <= FEW or not unlikeness(p)[0]]
    return table.names[min(candidates, key=unlikeness)] if candidates else None
