"""The built-in families' compact forms."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesppl.arrays import Floats, Ints
from bayesppl.families.base import Parameters
from bayesppl.families.dirichlet import DirichletBlock
from bayesppl.families.normal import NormalBlock
from bayesppl.families.poisson import PoissonBlock
from bayesppl.ppl.compact import BOUNDARY, NOT_UNIQUE, UNBOUNDED, Density, Statement


def stretched(w: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """A logit that makes a density like Beta(a, b) nearly Normal in w, and log(d logit / dw).

    A concentration under 1 gives the logit a long exponential tail, which a quadratic term folds
    into a Normal one. Linear and sinh stretches diverge on sparse tables.
    """
    big_a, big_b = pt.maximum(a, 1), pt.maximum(b, 1)
    scale, left, right = pt.sqrt((1 / big_a + 1 / big_b) / 2), big_a / a - 1, big_b / b - 1
    up, rising = pt.softplus(w), pt.sigmoid(w)
    down = up - w
    logit = pt.log(big_a / big_b) + scale * w + (right * up**2 - left * down**2) / 2
    return logit, pt.log(scale + right * up * rising + left * down * (1 - rising))


class Sticks(Statement, block=DirichletBlock):
    """Each table is a stick, broken once for every level but the last."""

    def cells(self, block: DirichletBlock) -> Ints:
        return np.flatnonzero(np.arange(block.width) < block.spread(block.offsets[1:]) - 1)

    def inputs(self, block: DirichletBlock, has_mu: bool) -> dict[str, Floats]:
        by_cell = {"n": block.counts, "levels": np.ones(block.width), "a": block.pseudo_counts}
        if has_mu:
            by_cell["a"], by_cell["base"] = block.pseudo_counts_in_mu()
        cells = self.cells(block)
        inputs: dict[str, Floats] = {}
        for name, values in by_cell.items():
            onward = _running_sums(block, values, backward=True)
            inputs |= {name: values[..., cells], f"{name}_after": onward[..., cells + 1]}
        return inputs

    def density(self, free: list[Any], given: Any, mu: Any) -> Density:
        a, b, normaliser = given.a, given.a_after, 0
        if mu is not None:
            a, b = a + mu * given.base, b + mu * given.base_after
            normaliser = pt.special.betaln(a, b)
        logit, log_slope = stretched(free[0], a + given.n, b + given.n_after)
        log_taken, log_left = -pt.softplus(-logit), -pt.softplus(logit)
        return Density(
            prior=(a - 1) * log_taken + (b - given.levels_after) * log_left - normaliser,
            likelihood=given.n * log_taken + given.n_after * log_left,
            jacobian=log_taken + given.levels_after * log_left + log_slope,
            outputs={"logit": logit},
        )

    def parameters(self, block: DirichletBlock, outputs: Parameters) -> Parameters:
        logit, cells = outputs["logit"], self.cells(block)
        taken, left = np.zeros((2, *logit.shape[:-1], block.width))
        taken[..., cells], left[..., cells + 1] = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
        return {"theta": taken + _running_sums(block, left)}

    def flaws(self, block: DirichletBlock, estimate: str) -> np.ndarray:
        exponents = block.counts + (estimate == "map") * (block.pseudo_counts - 1)
        least, most = (block.spread(block.totals(exponents, f)) for f in (np.minimum, np.maximum))
        return np.select([least < 0, most == 0, least == 0], [UNBOUNDED, NOT_UNIQUE, BOUNDARY], "")


def _running_sums(block: DirichletBlock, by_cell: Floats, backward: bool = False) -> Floats:
    step = -1 if backward else 1
    tables = np.split(by_cell, block.offsets[1:-1], axis=-1)
    return np.concatenate([t[..., ::step].cumsum(axis=-1)[..., ::step] for t in tables], axis=-1)


class Moments(Statement, block=NormalBlock):
    """In standard units for each class and column, with the mean scaled by its own σ."""

    coordinates = 2

    def inputs(self, block: NormalBlock, has_mu: bool) -> dict[str, Floats]:
        (n, mean, m2), (m0, kappa0, nu0, squares0) = block.statistics, block.prior
        origin = np.where(n > 0, mean + (m0 - mean) * kappa0 / (kappa0 + n), m0)
        unit = np.sqrt((squares0 + m2 + kappa0 * (origin - m0) ** 2) / (nu0 + n))
        return {
            "origin": origin,
            "unit": unit,
            "n": n,
            "mean": np.where(n > 0, mean - origin, 0) / unit,
            "m2": m2 / unit**2,
            "m0": (m0 - origin) / unit,
            "kappa0": kappa0,
            "nu0": nu0,
            "squares0": squares0 / unit**2,
        }

    def density(self, free: list[Any], given: Any, mu: Any) -> Density:
        log_variance = free[0] / pt.sqrt(given.nu0 + given.n)
        variance = pt.exp(log_variance)
        m = free[1] * pt.sqrt(variance / (given.kappa0 + given.n))
        squares = given.m2 + given.n * (m - given.mean) ** 2
        # PyMC's own densities, so that the prior is not our formula twice.
        prior = pm.InverseGamma.logp(variance, given.nu0 / 2, given.squares0 / 2)
        return Density(
            prior=prior + pm.Normal.logp(m, given.m0, pt.sqrt(variance / given.kappa0)),
            likelihood=-(given.n * log_variance + squares / variance) / 2,
            jacobian=1.5 * log_variance,
            outputs={"mean": given.origin + given.unit * m, "variance": given.unit**2 * variance},
        )

    def flaws(self, block: NormalBlock, estimate: str) -> np.ndarray:
        n, _, m2 = block.statistics
        is_ml = estimate == "ml"
        return np.select([is_ml & (n == 0), is_ml & (m2 == 0)], [NOT_UNIQUE, UNBOUNDED], "")


class Rates(Statement, block=PoissonBlock):
    def inputs(self, block: PoissonBlock, has_mu: bool) -> dict[str, Floats]:
        (shape, rate), (n, total) = block.prior, block.statistics[[0, 3]]
        return {"shape": shape, "rate": rate, "n": n, "total": total}

    def density(self, free: list[Any], given: Any, mu: Any) -> Density:
        far = 1e12  # A Gamma is the limit of b times a Beta(a, b).
        logit, log_slope = stretched(free[0], given.shape + given.total, far)
        log_rate = logit + pt.log(far / (given.rate + given.n))
        return Density(
            prior=(given.shape - 1) * log_rate - given.rate * pt.exp(log_rate),
            likelihood=given.total * log_rate - given.n * pt.exp(log_rate),
            jacobian=log_rate + log_slope,
            outputs={"rate": log_rate},
        )

    def flaws(self, block: PoissonBlock, estimate: str) -> np.ndarray:
        n, total = block.statistics[[0, 3]]
        exponent = total + (estimate == "map") * (block.prior[0] - 1)
        cases = [(estimate == "ml") & (n == 0), exponent < 0, exponent == 0]
        return np.select(cases, [NOT_UNIQUE, UNBOUNDED, BOUNDARY], "")
