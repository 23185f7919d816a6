"""How well chains have mixed."""

import numpy as np

from bayesppl.arrays import Floats


def worst_mixing(scalars: Floats) -> tuple[float, float, float]:
    """The highest R-hat, and the least bulk and tail ESS, of scalars × chains × draws."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return (
            float(np.max(array_stats.rhat(scalars))),
            float(np.min(array_stats.ess(scalars, method="bulk"))),
            float(np.min(array_stats.ess(scalars, method="tail", prob=(0.05, 0.95)))),
        )
