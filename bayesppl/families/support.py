"""Values that a family cannot have produced."""

import warnings
from typing import Any

import numpy as np

from bayesppl.arrays import Flags, Floats
from bayesppl.data.table import refuse_cells
from bayesppl.families.base import Block


class UnseenValueWarning(UserWarning):
    """A query holds a value that the model has no term for, and it was treated as missing."""


def require_outside(outside: Any) -> None:
    if outside not in ("error", "missing"):
        raise ValueError(f"outside must be 'error' or 'missing', not {outside!r}.")


def supported(block: Block, values: Floats, impossible: Flags, what: str) -> Floats:
    """The values, with impossible ones refused or made missing as each column's family says."""
    for family, columns in block.families.groups():
        names, bad = [block.names[d] for d in columns], impossible[:, columns]
        problem = f"{what}, which {type(family).__name__} cannot produce"
        if family.outside == "error":
            refuse_cells(bad, names, problem, "Mend it, or choose another family such as Binned.")
        for d in np.flatnonzero(bad.any(axis=0)):
            message = f"Column {names[d]!r} holds {problem}. It is treated as missing."
            warnings.warn(message, UnseenValueWarning, stacklevel=2)
    return np.where(impossible, np.nan, values.astype(np.float64))
