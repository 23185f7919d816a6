"""Distributions known through draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesppl.arrays import Floats, Reals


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

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """The sorted draws, and the distribution function at the middle of each one's step."""
        order = self.draws.argsort(axis=0)
        weights = self.weights[order]
        return np.take_along_axis(self.draws, order, 0), weights.cumsum(axis=0) - weights / 2

    def _interpolated(self, at: Reals, inputs: Floats, outputs: Floats) -> Floats:
        result = at + np.zeros(self.draws.shape[1:])
        for k, slot in np.ndindex(self.draws.shape[1:]):
            own = ..., k, slot
            result[own] = np.interp(result[own], inputs[own], outputs[own])
        return result
