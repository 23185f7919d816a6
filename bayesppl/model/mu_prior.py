"""The posterior of μ under a prior of its own. It has one dimension, so quadrature is exact."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.special import logsumexp

from bayesppl.arrays import Floats

NODES = 64
# The range kept is where the density is within this many nats of its peak.
_DEPTH = 30


class MuPosterior:
    """p(μ | data) ∝ prior(μ) · evidence(μ), integrated over log μ."""

    def __init__(self, prior: Any, log_evidence: Callable[[Floats], Floats]) -> None:
        self.prior, self._log_evidence = prior, log_evidence
        low, high = np.log(np.clip(np.array(prior.support, np.float64), 1e-40, 1e20))
        for _ in range(8):
            grid = np.linspace(low, high, 141)
            # Cell centres avoid the ends of a bounded prior, where its density may be infinite.
            heights = self._log_density((grid[1:] + grid[:-1]) / 2)
            first, last = np.flatnonzero(heights >= heights.max() - _DEPTH)[[0, -1]]
            low, high = grid[max(first - 1, 0)], grid[min(last + 2, 140)]
            if last - first > 100:
                break
        # Nodes crowd at the peak and thin out along a tail that a vague prior makes long.
        first, last = np.flatnonzero(heights >= heights.max() - 2)[[0, -1]]
        near = grid[[first, last + 1]]
        self._peak, self._width = near.mean(), (near[1] - near[0]) / 2
        self._ends = np.arcsinh((np.array([low, high]) - self._peak) / self._width)
        points, weights = np.polynomial.legendre.leggauss(NODES)
        half = (self._ends[1] - self._ends[0]) / 2
        t = self._ends.mean() + half * points
        log_weights = self._log_density_in(t) + np.log(weights * half)
        self.nodes: Floats = self._mu_at(t)
        self.log_evidence = float(logsumexp(log_weights))
        self.log_weights: Floats = log_weights - self.log_evidence

    def _mu_at(self, t: Floats) -> Floats:
        return np.exp(self._peak + self._width * np.sinh(t))

    def _log_density(self, log_mu: Floats) -> Floats:
        mu = np.exp(log_mu)
        heights = self.prior.logpdf(mu) + log_mu + self._log_evidence(mu)
        return np.nan_to_num(heights, nan=-np.inf, neginf=-np.inf)

    def _log_density_in(self, t: Floats) -> Floats:
        return self._log_density(np.log(self._mu_at(t))) + np.log(self._width * np.cosh(t))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """log μ, and the distribution function there."""
        density = Chebyshev.interpolate(
            lambda t: np.exp(self._log_density_in(t) - self.log_evidence), 2 * NODES, self._ends
        )
        t = np.linspace(self._ends[0], self._ends[1], 8001)
        area = np.maximum.accumulate(density.integ(lbnd=self._ends[0])(t))
        return np.log(self._mu_at(t)), area / area[-1]

    def cdf(self, mu: Any) -> Floats:
        return np.interp(np.log(mu), *self._table)

    def ppf(self, q: Any) -> Floats:
        return np.exp(np.interp(q, *self._table[::-1]))

    def pdf(self, mu: Any) -> Floats:
        mu = np.atleast_1d(mu).astype(np.float64)
        return np.exp(self._log_density(np.log(mu)) - self.log_evidence) / mu

    def median(self) -> float:
        return float(self.ppf(0.5))

    def mean(self) -> float:
        return self._moment(1)

    def std(self) -> float:
        second = self._moment(2)
        return float(np.sqrt(second - self.mean() ** 2)) if np.isfinite(second) else np.inf

    def _moment(self, order: int) -> float:
        terms = np.exp(self.log_weights) * self.nodes**order
        # The evidence levels off, so a heavy tail of the prior is the posterior's too.
        diverges = np.isinf(self.prior.support[1]) and terms[-8:].sum() > 1e-3 * terms.sum()
        return np.inf if diverges else float(terms.sum())

    def __repr__(self) -> str:
        low, median, high = self.ppf([0.05, 0.5, 0.95])
        return f"posterior median {median:.4g}, 90% interval {low:.4g} to {high:.4g}"
