"""The ends of a central interval."""

import numpy as np

from bayesppl.arrays import Floats


def tails(prob: float) -> Floats:
    """The two quantiles that bound a central interval of this probability."""
    if not 0 < prob < 1:
        raise ValueError(f"prob must be between 0 and 1, such as 0.9, not {prob!r}.")
    return np.array([1 - prob, 1 + prob]) / 2
