"""Names for the array types used throughout.

The dtypes are for the reader. NumPy's own annotations lose track of them through arithmetic, and
do not let an element index a list.
"""

from typing import Any

import numpy as np

type Floats = np.ndarray[Any, Any]
type Ints = np.ndarray[Any, Any]
type Flags = np.ndarray[Any, Any]
type Labels = np.ndarray[Any, Any]
type Seed = int | np.random.Generator | np.random.RandomState | None
