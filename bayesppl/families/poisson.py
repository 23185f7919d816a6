"""Count columns with a Gamma prior on the rate."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import gammaln

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.data.table import Table
from bayesppl.families.base import Estimate, Family, Parameters, Scorer, require_number, weigh
from bayesppl.families.dirichlet import log_gamma_draws, log_rising
from bayesppl.families.moments import CANCELLATION, MomentsBlock, without
from bayesppl.families.support import require_outside, supported


@dataclass(frozen=True, repr=False)
class Poisson(Family):
    """x | k ~ Poisson(λ_k);  λ_k ~ Gamma(shape, rate).

    With no ``rate``, the prior's mean is the column's mean. The predictive is negative binomial.
    A negative or fractional value is an error, or with ``outside="missing"`` is left out with a
    warning.
    """

    shape: float = 1.0
    rate: float | None = None
    outside: str = "error"

    def __post_init__(self) -> None:
        require_number("shape", self.shape, inclusive=False, required=True)
        require_number("rate", self.rate, inclusive=False)
        require_outside(self.outside)


class PoissonBlock(MomentsBlock, family=Poisson):
    """The statistics are the moments, Σ x and Σ log x!."""

    log_scale = True

    def read(self, table: Table) -> Floats:
        values = table.numbers(self.positions)[:]
        impossible = (values < 0) | (values > np.floor(values))
        counts = supported(self, values, impossible, "a negative or fractional count")
        return np.minimum(counts, 1e300)  # Beyond this, log x! overflows.

    def gather(self, values: Floats, labels: Ints, weights: Floats, classes: int) -> Floats:
        # Σ x is summed apart from n · mean so that whole numbers stay whole.
        sums = [
            [np.bincount(labels, weights * np.nan_to_num(x), classes) for x in part.T]
            for part in (values, gammaln(values + 1))
        ]
        moments = super().gather(values, labels, weights, classes)
        return np.concatenate([moments, np.transpose(sums, (0, 2, 1))])

    @cached_property
    def active(self) -> Flags:
        return self.varies | ~np.isnan(self.families.setting("rate"))

    @property
    def _counts(self) -> tuple[Floats, Floats]:
        """The rows seen, and the sum of their values."""
        return self.statistics[0], self.statistics[3]

    def _prior_given(self, column_mean: Floats) -> tuple[Floats, Floats]:
        shape, rate = self.families.setting("shape"), self.families.setting("rate")
        return shape, np.where(
            np.isnan(rate), shape / np.where(column_mean > 0, column_mean, 1), rate
        )

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The Gamma's shape and rate."""
        return self._prior_given(self.overall[1])

    @cached_property
    def posterior(self) -> tuple[Floats, Floats]:
        return self.prior[0] + self.statistics[3], self.prior[1] + self.statistics[0]

    def _log_rate(
        self, estimate: Estimate, n: Floats, total: Floats, column_mean: Floats
    ) -> Floats:
        shape, rate = self._prior_given(column_mean)
        if estimate.name in ("ml", "laplace"):
            events, exposure = np.where(n > 0, total, column_mean), np.where(n > 0, n, 1)
        else:
            events, exposure = shape + total - (estimate.name == "map"), rate + n
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(events > 0, np.log(events), estimate.log_alpha) - np.log(exposure)

    def point(self, estimate: Estimate) -> Parameters:
        return {"rate": self._log_rate(estimate, *self._counts, self.overall[1])}

    def _terms(
        self, estimate: Estimate, x: Floats, n: Floats, total: Floats, mean: Floats
    ) -> Floats:
        """Log densities, rows × K × W."""
        if estimate.name != "predictive":
            influence = self.varies if estimate.name in ("ml", "laplace") else self.active
            # The rate's limit in α is 0, whatever stands in for log α.
            rate = np.exp(self._log_rate(estimate._replace(log_alpha=-np.inf), n, total, mean))
            return _poisson(x, self._log_rate(estimate, n, total, mean), rate, influence)
        shape, rate = self._prior_given(mean)
        shape, rate = shape + total, rate + n
        ways = log_rising(shape, x) - gammaln(x + 1)
        return np.where(self.active, ways - shape * np.log1p(1 / rate) - x * np.log1p(rate), 0.0)

    def scorer(self, estimate: Estimate) -> Scorer:
        return partial(self._score, estimate)

    def _score(self, estimate: Estimate, values: Floats, powers: Floats | None) -> Floats:
        terms = self._terms(estimate, values[:, None], *self._counts, self.overall[1])
        return weigh(terms.T, powers)

    def scorer_given(self, parameters: Parameters) -> Scorer:
        log_rate, rate = parameters["rate"], np.exp(parameters["rate"])
        return lambda values, powers: weigh(
            _poisson(values[:, None], log_rate, rate, self.active).T, powers
        )

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer:
        own = weight * (np.arange(self.statistics.shape[1]) == label)[:, None]
        (n, total), (rows, centre, m2) = self._counts, self.overall

        def score(values: Floats, powers: Floats | None) -> Floats:
            x = values[:, None]
            with np.errstate(all="ignore"):
                _, mean, spread = without(rows, centre, m2, x, weight)
                terms = self._terms(estimate, x, n - own, total - own * x, mean)
            cancels = (spread < CANCELLATION * m2).any(axis=(1, 2))
            return np.where(cancels, np.nan, weigh(terms.T, powers))

        return score

    def plausible(self, grid: Floats) -> Floats:
        return np.unique(grid[grid >= 0].round())

    def log_evidence(self) -> Floats:
        (shape, rate), (n, _, _, total, log_factorials) = self.prior, self.statistics
        exposure = shape * np.log1p(n / rate) + total * np.log(rate + n)
        return (log_rising(shape, total) - exposure - log_factorials).sum(axis=0) * self.active

    def draw(self, size: int, rng: np.random.Generator) -> Parameters:
        shape, rate = self.posterior
        return {"rate": log_gamma_draws(shape, size, rng) - np.log(rate)}

    def marginals(self, prior_power: float = 1, data_power: float = 1) -> dict[str, Any]:
        from scipy import stats

        (shape, rate), (n, total) = self.prior, data_power * self.statistics[[0, 3]]
        shape = shape + (prior_power - 1) * (shape - 1) + total
        return {"rate": stats.gamma(shape, scale=1 / (prior_power * rate + n))}

    def uniforms(self, draws: Parameters) -> Parameters:
        return super().uniforms({"rate": np.exp(draws["rate"])})

    def prior_share(self) -> Parameters:
        return {"rate": self.prior[1] / self.posterior[1]}

    def describe(self, index: int) -> str:
        if not self.active[index]:
            return "constant or empty: no influence"
        return f"Poisson(λ_k);  λ_k ~ Gamma({self.prior[0][index]:.4g}, {self.prior[1][index]:.4g})"


def _poisson(x: Floats, log_rate: Floats, rate: Floats, influence: Flags) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.where(influence, np.where(x == 0, 0, x * log_rate) - rate - gammaln(x + 1), 0.0)
