"""Normal columns with a Normal-Inverse-Gamma prior."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, gammaln, poch

from bayesppl.arrays import Flags, Floats
from bayesppl.compiled import TILE, formula, kernel, log_of_sum, pick
from bayesppl.families.base import (
    ESTIMATES,
    Estimate,
    Family,
    Parameters,
    Scorer,
    require_number,
    run_scoring,
)
from bayesppl.families.moments import CANCELLATION, MomentsBlock, joined, pooled, without

VARIANCE_FLOOR = 1e-9
# A query counts as at most this many standard deviations out, so that its square is finite.
FARTHEST = 1e140
_MAP, _PREDICTIVE = ESTIMATES.index("map"), ESTIMATES.index("predictive")


@dataclass(frozen=True, repr=False)
class Normal(Family):
    """x | k ~ Normal(m_k, σ²_k);  m_k ~ Normal(m0, σ²_k/κ0);  σ²_k ~ InverseGamma(ν0/2, ν0·s0²/2).

    A setting left as None comes from the training statistics: ``m0`` is the column's mean, ``s0``
    the pooled within-class standard deviation, and ``kappa0`` is min(1, s0² / the column's
    variance). That prior has no units and is worth ``nu0`` observations.
    """

    m0: float | None = None
    kappa0: float | None = None
    nu0: float = 2.0
    s0: float | None = None

    def __post_init__(self) -> None:
        require_number("m0", self.m0, least=-np.inf)
        require_number("nu0", self.nu0, inclusive=False, required=True)
        for name in ("kappa0", "s0"):
            require_number(name, getattr(self, name), inclusive=False)


class NormalInverseGamma(NamedTuple):
    """m | σ² ~ Normal(centre, σ²/kappa);  σ² ~ InverseGamma(nu/2, squares/2)."""

    centre: Any
    kappa: Any
    nu: Any
    squares: Any


@formula
def _resolve(given: Any, mean: Any, variance: Any, within: Any, cap: Any) -> Any:
    """The prior: the settings given, and defaults for those that are NaN."""
    m0, kappa0, nu0, s0 = given
    scale = pick(s0 == s0, s0 * s0, pick(within > 0, np.minimum(within, cap), variance))
    kappa = pick(kappa0 == kappa0, kappa0, np.minimum(1.0, scale / variance))
    return pick(m0 == m0, m0, mean), kappa, nu0, nu0 * scale


@formula
def _update(prior: Any, n: Any, mean: Any, m2: Any) -> Any:
    m0, kappa0, nu0, squares = prior
    gap = pick(n > 0, m0 - mean, 0.0)
    pull = kappa0 / (kappa0 + n)
    centre = pick(n > 0, mean + pull * gap, m0)
    return centre, kappa0 + n, nu0 + n, squares + m2 + n * pull * gap * gap


@formula
def _centre_and_spread(kind: int, ddof: float, prior: Any, moments: Any, column: Any) -> Any:
    """The mean and variance under ESTIMATES[kind]; for the Student-t, ν·scale² as the variance."""
    n, mean, m2 = moments
    if kind < _MAP:
        variance = pick(m2 > 0, m2 / pick(n > ddof, n - ddof, n), VARIANCE_FLOOR * column[1])
        return pick(n > 0, mean, column[0]), pick(n > 0, variance, column[1])
    centre, kappa, nu, squares = _update(prior, n, mean, m2)
    return centre, squares * ((kappa + 1) / kappa if kind == _PREDICTIVE else 1 / (nu + 3))


def _shape(nu: Floats, student: bool) -> Floats:
    """The constant and the slope of a log density, less its -½ log(spread)."""
    if student:
        return np.array([np.log(poch(nu / 2, 0.5) / np.sqrt(np.pi)), (nu + 1) / 2])
    return np.array([np.full(nu.shape, -0.5 * np.log(2 * np.pi)), np.full(nu.shape, 0.5)])


@formula
def _log_density(constant: float, slope: float, square: float, student: bool) -> float:
    return constant - slope * (log_of_sum(1.0, square) if student else square)


def _chi2_limit(n: Floats) -> Floats:
    """χ²_0.001(n − 1), which turns M2 into a 99.9% upper confidence limit of the variance."""
    distinct, inverse = np.unique(n, return_inverse=True)
    return np.nan_to_num(2 * gammaincinv((distinct - 1) / 2, 0.001))[inverse]


@formula
def _cap(m2: Any, chi2: Any) -> Any:
    return pick((m2 > 0) & (chi2 > 0), m2 / chi2, np.inf)


@formula
def _within(m2: Any, n: Any, classes: Any) -> Any:
    return m2 / pick(n > classes, n - classes, n)


class NormalBlock(MomentsBlock, family=Normal):
    @cached_property
    def _given(self) -> Floats:
        return np.array([self.families.setting(name) for name in ("m0", "kappa0", "nu0", "s0")])

    @cached_property
    def active(self) -> Flags:
        # A prior given in full needs no scale from the data, so Bayes' rule applies as it stands.
        return self.varies | ~np.isnan(self._given).any(axis=0)

    @cached_property
    def _column(self) -> tuple[Floats, Floats]:
        n, mean, m2 = self.overall
        return mean, np.divide(m2, n, out=np.ones_like(n), where=self.varies)

    @cached_property
    def _caps(self) -> Floats:
        with np.errstate(all="ignore"):
            return _cap(self.statistics[2], _chi2_limit(self.statistics[0]))

    @cached_property
    def prior(self) -> NormalInverseGamma:
        n, _, m2 = self.statistics
        with np.errstate(all="ignore"):
            within = _within(m2.sum(axis=0), self.overall[0], (n > 0).sum(axis=0))
            cap = self._caps.min(axis=0)
            return NormalInverseGamma(*_resolve(self._given, *self._column, within, cap))

    @cached_property
    def posterior(self) -> NormalInverseGamma:
        return NormalInverseGamma(*_update(self.prior, *self.statistics))

    def _influence(self, estimate: Estimate) -> Flags:
        return self.varies if ESTIMATES.index(estimate.name) < _MAP else self.active

    def _estimated(self, estimate: Estimate) -> tuple[Floats, Floats]:
        kind = ESTIMATES.index(estimate.name)
        prior = self.prior if kind >= _MAP else None
        with np.errstate(all="ignore"):
            return _centre_and_spread(kind, estimate.ddof, prior, self.statistics, self._column)

    def point(self, estimate: Estimate) -> Parameters:
        return dict(zip(("mean", "variance"), self._estimated(estimate), strict=True))

    def floored(self, estimate: Estimate) -> int:
        n, _, m2 = self.statistics
        is_textbook = ESTIMATES.index(estimate.name) < _MAP
        return int(((n > 0) & (m2 == 0) & self.varies).sum()) if is_textbook else 0

    def _scorer(
        self, centre: Floats, spread: Floats, nu: Floats | None, influence: Flags
    ) -> Scorer:
        constant, slope = _shape(spread if nu is None else nu, nu is not None)
        width = np.sqrt(spread)
        tables = [centre, 1 / width, (constant - np.log(width)) * influence, slope * influence]
        reach = FARTHEST * width.min(axis=0)
        bounds = np.array([self._column[0] - reach, self._column[0] + reach])
        return partial(_score, _scores, len(centre), (bounds, np.array(tables), nu is not None))

    def scorer_given(self, parameters: Parameters) -> Scorer:
        return self._scorer(parameters["mean"], parameters["variance"], None, self.active)

    def scorer(self, estimate: Estimate) -> Scorer:
        nu = self.posterior.nu if estimate.name == "predictive" else None
        return self._scorer(*self._estimated(estimate), nu, self._influence(estimate))

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer:
        others = np.arange(self.statistics.shape[1]) != label
        n, _, m2 = self.statistics
        remaining = np.maximum(n - weight * ~others[:, None], 0)
        rest = [
            *pooled(self.statistics[:, others]),
            m2[others].sum(axis=0),
            (remaining > 0).sum(axis=0),
            self._caps[others].min(axis=0, initial=np.inf),
            _chi2_limit(remaining[label]),
            self._influence(estimate),
        ]
        kind = ESTIMATES.index(estimate.name)
        shape = _shape(self._given[2] + remaining, kind == _PREDICTIVE)
        tables = np.concatenate([self.statistics, shape]), np.array([*self._given, *rest])
        settings = int(label), float(weight), kind, float(estimate.ddof)
        return partial(_score, _scores_without, len(n), (*tables, *settings))

    def log_evidence(self) -> Floats:
        def log_normaliser(p: NormalInverseGamma) -> Floats:
            return gammaln(p.nu / 2) - p.nu / 2 * np.log(np.pi * p.squares) - np.log(p.kappa) / 2

        by_class = log_normaliser(self.posterior) - log_normaliser(self.prior)
        return np.where(self.active, by_class.sum(axis=0), 0.0)

    def draw(self, size: int, rng: np.random.Generator) -> Parameters:
        centre, kappa, nu, squares = self.posterior
        shape = (size, *centre.shape)
        # With a tiny ν0 and no rows, a χ² draw can underflow.
        variance = squares / np.maximum(rng.chisquare(nu, shape), 1e-100)
        mean = centre + np.sqrt(variance / kappa) * rng.standard_normal(shape)
        return {"mean": mean, "variance": variance}

    def marginals(self, prior_power: float = 1, data_power: float = 1) -> dict[str, Any]:
        from scipy import stats

        (m0, kappa0, nu0, squares0), (n, mean, m2) = self.prior, self.statistics
        prior = (
            m0,
            prior_power * kappa0,
            nu0 + (prior_power - 1) * (nu0 + 3),
            prior_power * squares0,
        )
        centre, kappa, nu, squares = _update(prior, data_power * n, mean, data_power * m2)
        return {
            "mean": stats.t(nu, centre, np.sqrt(squares / nu / kappa)),
            "variance": stats.invgamma(nu / 2, scale=squares / 2),
        }

    def prior_share(self) -> Parameters:
        prior, posterior = self.prior, self.posterior
        return {"mean": prior.kappa / posterior.kappa, "variance": prior.nu / posterior.nu}

    def describe(self, index: int) -> str:
        if not self.active[index]:
            return "constant or empty: no influence"
        m0, kappa, nu, squares = (part[index] for part in self.prior)
        return (
            f"Normal(m_k, σ²_k);  m_k ~ Normal({m0:.4g}, σ²_k/{kappa:.3g});  "
            f"σ²_k ~ InverseGamma({nu / 2:.4g}, {squares / 2:.4g})"
        )


def _score(loop: Any, classes: int, tables: Any, values: Floats, powers: Floats | None) -> Floats:
    return run_scoring(loop, values, powers, classes, *tables)


@kernel
def _scores(
    values: Floats, powers: Floats, bounds: Floats, tables: Floats, student: bool, out: Floats
) -> None:
    x = np.empty(TILE)
    for start in range(0, values.shape[0], TILE):
        for d in range(values.shape[1]):
            column, low, high = values[start : start + TILE, d], bounds[0, d], bounds[1, d]
            for i in range(len(column)):
                value = np.float64(column[i])
                value = low if value < low else value
                x[i] = high if value > high else value
            for k in range(out.shape[1]):
                centre, inverse_width = tables[0, k, d], tables[1, k, d]
                constant, slope = powers[d] * tables[2, k, d], powers[d] * tables[3, k, d]
                total = out[d % len(out), k, start:]
                for i in range(len(column)):
                    z = (x[i] - centre) * inverse_width
                    total[i] += _log_density(constant, slope, z * z, student) if z == z else 0.0


@kernel
def _scores_without(
    values: Floats,
    powers: Floats,
    by_class: Floats,
    by_column: Floats,
    label: int,
    weight: float,
    kind: int,
    ddof: float,
    out: Floats,
) -> None:
    # The default prior moves with every row taken out, and with it every class's density.
    x = np.empty(TILE)
    for start in range(0, values.shape[0], TILE):
        for d in range(values.shape[1]):
            m0, kappa0, nu0, s0, rest_n, rest_mean, rest_m2 = by_column[:7, d]
            rest_within, classes, rest_cap, chi2, influence = by_column[7:, d]
            if influence == 0:
                continue
            own_n, own_mean, own_m2 = by_class[:3, label, d]
            column, power = values[start : start + TILE, d], powers[d]
            for i in range(len(column)):
                x[i] = column[i]
            for k in range(out.shape[1]):
                class_n, class_mean, class_m2, constant, slope = by_class[:, k, d]
                total = out[d % len(out), k, start:]
                for i in range(len(column)):
                    n, mean, m2 = without(own_n, own_mean, own_m2, x[i], weight)
                    all_n, all_mean, all_m2 = joined(rest_n, rest_mean, rest_m2, n, mean, m2)
                    whole = all_mean, all_m2 / all_n if all_m2 > 0 else 1.0
                    within = _within(rest_within + m2, all_n, classes)
                    cap = np.minimum(rest_cap, _cap(m2, chi2))
                    prior = _resolve((m0, kappa0, nu0, s0), whole[0], whole[1], within, cap)
                    moments = (n, mean, m2) if k == label else (class_n, class_mean, class_m2)
                    centre, spread = _centre_and_spread(kind, ddof, prior, moments, whole)
                    square = np.minimum((x[i] - centre) ** 2 / spread, FARTHEST**2)
                    term = _log_density(constant, slope, square, kind == _PREDICTIVE)
                    term = power * (term - 0.5 * log_of_sum(0.0, spread))
                    exact = (n > 1e-9 * own_n) & (m2 >= CANCELLATION * own_m2)
                    total[i] += (term if exact else np.nan) if x[i] == x[i] else 0.0
