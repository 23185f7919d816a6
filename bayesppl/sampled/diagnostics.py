"""Draws of one sampled factor, and whether they can be trusted."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from bayesppl.arrays import Flags, Floats
from bayesppl.display import counted
from bayesppl.inference.convergence import worst_mixing
from bayesppl.results.trees import LEAST_ESS, MOST_R_HAT


class SamplingWarning(UserWarning):
    """The draws of a sampled column may not stand for its posterior."""


class Diagnostics(NamedTuple):
    """The worst of each measure over a factor's parameters."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int

    @classmethod
    def of(cls, draws: Mapping[str, Floats], diverging: Flags) -> "Diagnostics":
        """From draws (chains · draws, ...) by name, and flags (chains, draws)."""

        scalars = np.hstack([x.reshape(len(x), -1) for x in draws.values()]).T
        # A sum to zero over one class cannot move. If nothing moved, the measures say so.
        moving = np.ptp(scalars, axis=1) > 0
        scalars = (scalars[moving] if moving.any() else scalars).reshape(-1, *diverging.shape)
        return cls(*worst_mixing(scalars), int(diverging.sum()))

    @property
    def faults(self) -> list[str]:
        """Every comparison is written so that NaN fails it."""
        ess = np.minimum(self.ess_bulk, self.ess_tail)
        found = {
            f"its chains disagree (R-hat {self.r_hat:.3f})": not self.r_hat < MOST_R_HAT,
            f"it has too few effective draws ({ess:.0f})": not ess >= LEAST_ESS,
            f"it had {counted(self.divergences, 'divergence')}": self.divergences > 0,
        }
        return [fault for fault, applies in found.items() if applies]

    def sentence(self, column: Hashable) -> str:
        if self.faults:
            return (
                f"The sampling of column {column!r} cannot be trusted: {'; '.join(self.faults)}. "
                "Raise its family's draws, tune or target_accept, or give it firmer priors."
            )
        return (
            f"Column {column!r} is sampled: R-hat at most {self.r_hat:.3f}, at least "
            f"{min(self.ess_bulk, self.ess_tail):,.0f} effective draws, no divergence."
        )
