"""Names for the array types used throughout."""

from typing import Any

import numpy as np

type Floats = np.ndarray[Any, np.dtype[np.float64]]
type Ints = np.ndarray[Any, np.dtype[np.integer[Any]]]
type Flags = np.ndarray[Any, np.dtype[np.bool_]]
type Labels = np.ndarray[Any, Any]
type Reals = Any
"""What a `formula` computes on: arrays in Python, and single floats in a kernel."""
type Seed = int | np.random.Generator | np.random.RandomState | None


def evenly_spaced(count: int, most: int) -> Ints:
    """At most ``most`` of the positions below ``count``, the first and the last among them."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.intp))
