"""Tables of probabilities with Dirichlet priors: the mathematics that labels and words share.

A block lays its tables end to end along the cell axis. The model's μ may be an array (..., 1, 1),
such as one value a draw; everything that derives from it then gains those leading axes.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, gammaln

from bayesppl import limits
from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.data.matching import LabelIndex
from bayesppl.families.base import (
    Block,
    Estimate,
    Family,
    Parameters,
    Scorer,
    Variable,
    require_number,
)
from bayesppl.families.best_mu import best_mu, reported

# A block wider than this draws only the levels that a query has, for its intervals.
WIDE = 2_000
PER_COLUMN = "evidence-per-column"


@dataclass(frozen=True, repr=False)
class DirichletFamily(Family):
    """A family whose prior is Dirichlet(μ · base). With no alpha or mu, it takes the model's."""

    alpha: float | None = None
    mu: float | str | None = None
    base: Mapping[Any, float] | Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        require_one_of(self.alpha, self.mu)
        require_number("alpha", self.alpha)
        if not (isinstance(self.mu, str) and self.mu == "evidence"):
            require_number("mu", self.mu)
        if isinstance(self.base, str):
            if self.base != "marginal":
                raise ValueError(f"base must be shares or 'marginal', not {self.base!r}.")
        elif self.base is not None:
            require_shares("base", self.base, allow_zero=False)


def require_one_of(alpha: Any, mu: Any) -> None:
    if alpha is not None and mu is not None:
        raise ValueError(
            "Give alpha or mu, not both: they spell one prior, with mu = alpha × arity."
        )


def require_shares(name: str, shares: Any, allow_zero: bool) -> None:
    values = list(dict(shares).values()) if hasattr(shares, "keys") else np.ravel(shares).tolist()
    for value in values:
        require_number(f"Each share in {name}", value, inclusive=allow_zero, required=True)
    if abs(sum(values) - 1) > 1e-8:
        raise ValueError(f"{name} must sum to 1, but it sums to {sum(values):.10g}.")


def by_label(name: str, given: Any, labels: Sequence[Any]) -> Floats:
    """Numbers given as a mapping from label, or as a list in the labels' order."""
    if not hasattr(given, "keys"):
        if len(given) != len(labels):
            raise ValueError(f"{name} has {len(given)} values, for the {len(labels)} of {labels}.")
        return np.array(given, np.float64)
    given = dict(given)
    found = LabelIndex(list(given)).find(labels)
    used = set(found)
    if -1 in used or len(used) < len(found):
        lacking = (
            labels[found.index(-1)] if -1 in used else next(x for x in labels if x not in given)
        )
        raise ValueError(f"{name} misses {lacking!r}.")
    if unknown := [label for i, label in enumerate(given) if i not in used]:
        raise ValueError(f"{name} names {unknown[0]!r}, which is not among {list(labels)[:20]}.")
    return np.array(list(given.values()), np.float64)[found]


def log_rising(a: Any, n: Any) -> Floats:
    """log Γ(a + n) − log Γ(a), without the cancellation of that difference at large a."""
    with np.errstate(invalid="ignore"):
        return np.where(n == 0, 0.0, gammaln(n) - betaln(a, n))


def log_gamma_draws(shape: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Logs of Gamma draws, (size, K, W), finite however small the shape."""
    dims = (size, *shape.shape[-2:])
    if shape.min(initial=1) >= 1:
        return np.log(rng.standard_gamma(shape, dims))
    return np.log(rng.standard_gamma(shape + 1, dims)) - rng.standard_exponential(dims) / shape


class DirichletBlock(Block):
    """The one statistic is the count in each cell."""

    log_scale = True
    likelihood = "Categorical"

    @cached_property
    def arities(self) -> Ints:
        return np.array([len(levels) for levels in self.levels], np.intp)

    def table_levels(self, index: int) -> Sequence[Any]:
        return self.levels[index]

    def table_families(self) -> Iterator[tuple[DirichletFamily, Ints]]:
        return self.families.groups()

    @cached_property
    def offsets(self) -> Ints:
        return np.concatenate([[0], self.arities.cumsum()])

    @property
    def width(self) -> int:
        return int(self.offsets[-1])

    @property
    def counts(self) -> Floats:
        return self.statistics[0]

    @cached_property
    def active(self) -> Flags:
        return self.spread(self.arities > 1)

    def spread(self, by_table: Any) -> Any:
        """Each table's value in each of its cells."""
        return by_table.repeat(self.arities, axis=-1)

    def totals(self, by_cell: Floats, combine: np.ufunc = np.add) -> Floats:
        """The sum over each table's cells."""
        filled = self.arities > 0
        sums = combine.reduceat(by_cell, self.offsets[:-1][filled], axis=-1)
        if filled.all():
            return sums
        padded = np.zeros((*by_cell.shape[:-1], len(filled)))
        padded[..., filled] = sums
        return padded

    @cached_property
    def _sources(self) -> tuple[Floats, Flags, Flags]:
        """Each table's own μ; whether it takes the model's; and whether it learns its own."""
        mu = np.zeros(len(self.arities))
        follows, learns = np.zeros((2, len(mu)), np.bool_)
        for family, tables in self.table_families():
            inherits = family.alpha is None and family.mu is None
            prior = self.smoothing if inherits else family
            if prior.alpha is not None:
                mu[tables] = prior.alpha * self.arities[tables]
            elif not inherits and not isinstance(prior.mu, str):
                mu[tables] = prior.mu
            learns[tables] = isinstance(prior.mu, str) and (not inherits or prior.mu == PER_COLUMN)
            follows[tables] = inherits
        return mu, follows, learns

    @property
    def follows(self) -> Flags:
        """Which tables take the model's α or μ."""
        return self._sources[1] & ~self._sources[2]

    @property
    def follows_mu(self) -> bool:
        return bool((self.follows & (self.arities > 1)).any())

    @cached_property
    def mu(self) -> Floats:
        """Each table's pseudo-counts in all."""
        mu, _, learns = self._sources
        if learns.any():
            learned = best_mu(lambda grid: self._log_evidence(grid[:, None]), len(mu))
            mu = np.where(learns, learned, mu)
        if self.smoothing.mu is not None and self.follows.any():
            mu = np.where(self.follows, self.smoothing.mu, mu)
        return mu

    @cached_property
    def _base_parts(self) -> tuple[Floats, Flags]:
        """The base as given, and the cells where it is the marginal instead."""
        base = self.spread(1 / np.maximum(self.arities, 1))
        marginal = np.zeros(len(self.arities), np.bool_)
        for family, tables in self.table_families():
            given = self.smoothing.base if family.base is None else family.base
            marginal[tables] = isinstance(given, str)
            for t in () if given is None or isinstance(given, str) else tables:
                name = f"The base of {self.evidence_names[t]!r}"
                shares = by_label(name, given, self.table_levels(t))
                base[self.offsets[t] : self.offsets[t + 1]] = shares / shares.sum()
        return base, self.spread(marginal)

    def _base_without(self, weight: float) -> Floats:
        """Each cell's base share when ``weight`` is taken from that cell alone."""
        given, marginal = self._base_parts
        if not marginal.any():
            return given
        seen = self.counts.sum(axis=0)
        # A level with no rows counts as 1/V of a row, or its prior would be improper.
        before, after = (np.where(n > 0, n, given) for n in (seen, seen - weight))
        return np.where(
            marginal, after / (self.spread(self.totals(before)) - before + after), given
        )

    @cached_property
    def base(self) -> Floats:
        return self._base_without(0)

    @cached_property
    def pseudo_counts(self) -> Floats:
        return self._pseudo_counts(self.base)

    def pseudo_counts_in_mu(self) -> tuple[Floats, Floats]:
        """The pseudo-counts as a line in the model's μ: its intercept and its slope."""
        follows = self.spread(self.follows)
        return self.pseudo_counts * ~follows, self.base * follows

    def _pseudo_counts(self, base: Floats) -> Floats:
        # α·V · 1/V must be α to the last bit: the mode turns on whether it exceeds 1.
        arity = self.spread(self.arities)
        return np.where(
            base == 1 / arity, self.spread(self.mu) / arity, self.spread(self.mu) * base
        )

    @cached_property
    def concentration(self) -> Floats:
        """The posterior's parameters."""
        return self.counts + self.pseudo_counts

    def check(self) -> None:
        advice = "Is one of the columns an identifier, or free text? Drop it."
        limits.check(int(self.arities.max()), limits.LEVELS, "levels in one column", advice)
        if any(family.base is not None for family, _ in self.table_families()):
            self._base_parts  # noqa: B018

    @property
    def is_proper(self) -> bool:
        return not ((self.pseudo_counts == 0) & self.active).any()

    def table_sizes(self) -> tuple[Ints, Floats]:
        return self.arities, self.mu

    def rows_seen(self) -> Floats | None:
        return self.totals(self.counts.sum(axis=0))

    @staticmethod
    def mass(estimate: Estimate, counts: Floats, pseudo_counts: Floats) -> Floats:
        """What an estimate's probabilities are proportional to."""
        if estimate.name == "ml":
            return np.maximum(counts, 0)
        return np.maximum(counts + (pseudo_counts - (estimate.name == "map")), 0)

    def _log_shares(self, estimate: Estimate, mass: Floats, total: Floats, base: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            log_shares = np.log(mass / total)
            if estimate.log_alpha > -np.inf:
                slope = np.log(self.spread(self.arities) * base / total)
                log_shares = np.where(mass > 0, log_shares, estimate.log_alpha + slope)
        return log_shares if total.all() else np.where(total > 0, log_shares, np.log(base))

    def point(self, estimate: Estimate) -> Parameters:
        mass = self.mass(estimate, self.counts, self.pseudo_counts)
        return {
            "theta": self._log_shares(estimate, mass, self.spread(self.totals(mass)), self.base)
        }

    def scorer(self, estimate: Estimate) -> Scorer:
        # A row uses θ once, so the posterior mean is already the predictive.
        return self.scorer_given(self.point(estimate))

    def has_shortcut(self, estimate: Estimate) -> bool:
        """Whether a row's removal leaves the prior of other levels as it was."""
        return not (
            self._sources[2].any() or (estimate.name == "map" and self._base_parts[1].any())
        )

    def point_without(self, label: int, weight: float, estimate: Estimate) -> Parameters:
        """Each cell's estimate after a row of class ``label`` is taken from that very cell."""
        counts, base = self.counts.copy(), self._base_without(weight)
        counts[label] -= weight
        pseudo_counts = self._pseudo_counts(base)
        before = self.mass(estimate, self.counts, self.pseudo_counts)
        mass = self.mass(estimate, counts, pseudo_counts)
        # The total of a marginal base's pseudo-counts stays μ while this cell's part of it moves.
        lost = self.mass(estimate, self.counts, pseudo_counts) - mass
        total = self.spread(self.totals(before)) - lost
        return {"theta": self._log_shares(estimate, mass, total, base)}

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer | None:
        if not self.has_shortcut(estimate):
            return None
        return self.scorer_given(self.point_without(label, weight, estimate))

    def _log_evidence(self, mu: Floats) -> Floats:
        if mu.ndim == 3 and len(mu) * self.counts.size > 2**22:  # One μ at a time, to spare memory.
            return np.array([self._log_evidence(one) for one in mu])
        cells = self.totals(log_rising(self.spread(mu) * self.base, self.counts))
        by_class = cells - log_rising(mu, self.totals(self.counts))
        return np.where(self.arities > 1, by_class.sum(axis=-2), 0.0)

    def log_evidence(self) -> Floats:
        self.require_proper()
        return self._log_evidence(self.mu)

    def _log_totals(self, logs: Floats) -> Floats:
        top = np.nan_to_num(self.spread(self.totals(logs, np.maximum)))
        with np.errstate(divide="ignore"):
            return top + self.spread(np.log(self.totals(np.exp(logs - top))))

    def draw(self, size: int, rng: np.random.Generator) -> Parameters:
        self.require_proper()
        logs = log_gamma_draws(np.where(self.active, self.concentration, 1), size, rng)
        return {"theta": logs - self._log_totals(logs)}

    def _beta(self, concentration: Floats) -> tuple[Floats, Floats]:
        return concentration, self.spread(self.totals(concentration)) - concentration

    def marginals(self, prior_power: float = 1, data_power: float = 1) -> dict[str, Any]:
        from scipy import stats

        prior = self.pseudo_counts + (prior_power - 1) * (self.pseudo_counts - 1)
        return {"theta": stats.beta(*self._beta(prior + data_power * self.counts))}

    def uniforms(self, draws: Parameters) -> Parameters:
        # A θ near 1 has lost its digits, but the other levels' sum has not.
        log_theta, (a, b) = draws["theta"], self._beta(self.concentration)
        large = log_theta > np.log(0.5)
        log_x = np.where(large, self._log_totals(np.where(large, -np.inf, log_theta)), log_theta)
        a, b = np.where(large, b, a), np.where(large, a, b)
        tail = betainc(a, b, np.exp(log_x))
        deep = (log_x < -600) & (a > 0)
        tail[deep] = np.exp(a[deep] * log_x[deep] - np.log(a[deep]) - betaln(a[deep], b[deep]))
        return {"theta": np.where(large, 1 - tail, tail)}

    def prior_share(self) -> Parameters:
        with np.errstate(invalid="ignore"):
            return {"theta": self.spread(self.mu / (self.mu + self.totals(self.counts)))}

    def lumped(self, table: int, kept: Ints) -> tuple[Floats, dict[str, Any]]:
        """A table's counts and prior with the levels not ``kept`` summed into a last one.

        A Dirichlet's sums are Dirichlet, so the levels kept have the posterior that they had.
        """
        cells = np.arange(self.offsets[table], self.offsets[table + 1])
        order, starts = (
            np.r_[cells[kept], np.delete(cells, kept)],
            np.arange(min(len(kept) + 1, len(cells))),
        )
        counts, base = (
            np.add.reduceat(x[..., order], starts, axis=-1) for x in (self.counts, self.base)
        )
        return counts, {"mu": float(self.mu[table]), "base": base.tolist()}

    def learned_mu(self) -> dict[Hashable, float]:
        tables = np.flatnonzero(self._sources[2]).tolist()
        return {self.evidence_names[t]: float(reported(self.mu[t])) for t in tables}

    def describe(self, index: int) -> str:
        if self.arities[index] < 2:
            return "one level or none: no influence"
        pseudo = self.pseudo_counts[self.offsets[index] : self.offsets[index + 1]]
        listed = ", ".join(f"{a:.4g}" for a in pseudo[:6]) + (", …" if len(pseudo) > 6 else "")
        weight = f"μ = {self.mu[index]:.4g} over {len(pseudo):,} levels"
        return f"{self.likelihood}(θ_k);  θ_k ~ Dirichlet({listed}), {weight}"

    def cell_labels(self) -> tuple[Sequence[Hashable], Sequence[Any]]:
        columns = chain.from_iterable(map(repeat, self.evidence_names, self.arities))
        levels = chain.from_iterable(map(self.table_levels, range(len(self.arities))))
        return list(columns), list(levels)

    def variables(self) -> Iterator[Variable]:
        for t in np.flatnonzero(self.arities > 1).tolist():
            cells = np.arange(self.offsets[t], self.offsets[t + 1])
            yield Variable("theta", self.evidence_names[t], cells, {"level": self.table_levels(t)})

    def empty_columns(self) -> Flags:
        return self.arities == 0
