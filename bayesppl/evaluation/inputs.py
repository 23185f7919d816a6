"""What the evaluation functions accept, and the checks that they share."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, ShuffleSplit

from bayesppl.arrays import Floats, Labels
from bayesppl.display import counted

type Protocol = (
    int | float | str | BaseCrossValidator | ShuffleSplit | Iterable[tuple[ArrayLike, ArrayLike]]
)
type Prevalence = Mapping[Hashable, float] | pd.Series | ArrayLike

SUM_TOLERANCE = 1e-5  # Wide enough for float32.


def require_same_length(**named: Any) -> None:
    """Refuse columns that cannot belong to one table in memory. None is skipped."""
    given = {name: values for name, values in named.items() if values is not None}
    for name, values in given.items():
        if hasattr(values, "__dask_graph__"):
            raise TypeError(
                f"{name} is a Dask collection, and evaluation needs the rows in memory. Call "
                ".compute() once on the table that holds both X and y, after .sample(frac=0.1) if "
                "it is large, and take them from the result."
            )
    lengths = {name: _row_count(values) for name, values in given.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {counted(n, 'row')}" for name, n in lengths.items())
        raise ValueError(f"The lengths differ: {found}.")
    if 0 in lengths.values():
        raise ValueError(f"{next(iter(lengths))} has no rows.")


def _row_count(values: Any) -> int:
    if hasattr(values, "shape"):
        return values.shape[0]
    return len(pd.DataFrame(values) if isinstance(values, dict) else values)


def require_two_classes(classes: Labels) -> None:
    if len(classes) < 2:
        raise ValueError(f"There is a single class, {classes.tolist()}; evaluation needs two.")


def prevalence_shares(prevalence: Prevalence, classes: Labels) -> Floats:
    """Each class's share, in the order of ``classes``. A mapping may leave one class the rest."""
    names = classes.tolist()
    if isinstance(prevalence, Mapping | pd.Series):
        given = dict(prevalence)
        if unknown := [label for label in given if label not in names]:
            raise ValueError(f"prevalence names {unknown[0]!r}, but the classes are {names}.")
        if len(missing := [label for label in names if label not in given]) > 1:
            raise ValueError(f"prevalence gives no share for the classes {missing}.")
        prevalence = [given.get(label, 1 - sum(given.values())) for label in names]
    shares = np.asarray(prevalence, dtype=float)
    if shares.shape != (len(names),):
        raise ValueError(f"prevalence must map the classes {names} to their shares.")
    if not ((shares > 0).all() and abs(shares.sum() - 1) <= SUM_TOLERANCE):
        raise ValueError(
            f"The shares in prevalence must be positive and sum to 1, not {shares.tolist()}."
        )
    return shares / shares.sum()
