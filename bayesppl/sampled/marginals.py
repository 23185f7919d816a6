"""Distributions known through draws, with the methods of a frozen SciPy one that callers use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesppl.arrays import Floats, Ints, Reals


@dataclass(frozen=True, eq=False)
class Empirical:
    """Each of classes × slots, from draws (draws, classes, slots) with weights that sum to 1."""

    draws: Floats
    weights: Floats

    def mean(self) -> Floats:
        return np.tensordot(self.weights, self.draws, 1)

    def var(self) -> Floats:
        return np.tensordot(self.weights, (self.draws - self.mean()) ** 2, 1)

    def std(self) -> Floats:
        return np.sqrt(self.var())

    def ppf(self, q: Reals) -> Floats:
        return self._interpolated(q, *self._steps[::-1])

    def cdf(self, x: Reals) -> Floats:
        return self._interpolated(x, *self._steps)

    def pdf(self, x: Reals) -> Floats:
        """For drawing: the share of the draws near x, over the width of that window."""
        half = (self.ppf(0.75) - self.ppf(0.25)) / 5
        return (self.cdf(x + half) - self.cdf(x - half)) / (2 * half)

    # ``dist(*args, **kwds)`` makes it again, and with some of the args, makes a part of it.

    @property
    def args(self) -> tuple[Ints, ...]:
        return tuple(np.indices(self.draws.shape[1:]))

    @property
    def kwds(self) -> dict[str, Floats]:
        return {}

    def dist(self, classes: Ints, slots: Ints) -> "Empirical":
        return Empirical(self.draws[:, classes, slots], self.weights)

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """The sorted draws, and the distribution function at the middle of each one's step."""
        order = self.draws.argsort(axis=0)
        weights = self.weights[order]
        return np.take_along_axis(self.draws, order, 0), weights.cumsum(axis=0) - weights / 2

    def _interpolated(self, at: Reals, inputs: Floats, outputs: Floats) -> Floats:
        result = at + np.zeros(self.draws.shape[1:])
        classes, slots = self.draws.shape[1:]
        for k, slot in np.ndindex(classes, slots):
            # An axis of length 1 broadcasts.
            own = ..., k if classes > 1 else slice(None), slot if slots > 1 else slice(None)
            result[own] = np.interp(result[own], inputs[:, k, slot], outputs[:, k, slot])
        return result
