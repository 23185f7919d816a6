"""Poisson columns in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesppl.arrays import Floats
from bayesppl.families import Poisson
from bayesppl.ppl.statement import (
    BOUNDARY,
    NOT_UNIQUE,
    UNBOUNDED,
    Density,
    Scope,
    Statement,
    Tensor,
)
from bayesppl.ppl.statements.tables import stretched


class Rates(Statement, family=Poisson):
    def explicit(self, factor: Any, values: Floats, scope: Scope) -> None:
        for d in np.flatnonzero(factor.active).tolist():
            column, x, prior = factor.encoding.names[d], values[:, d], factor.prior
            rate = scope.prior(
                pm.Gamma, "rate", column, alpha=prior.shape[:, d], beta=prior.rate[:, d]
            )
            scope.observe(pm.Poisson, column, x, ~np.isnan(x), mu=rate)

    def inputs(self, factor: Any, has_mu: bool) -> dict[str, Floats]:
        prior, seen = factor.prior, factor.seen
        return {"shape": prior.shape, "rate": prior.rate, "n": seen.count, "total": seen.total}

    def density(self, free: list[Tensor], given: Any, mu: Tensor | None) -> Density:
        far = 1e12  # A Gamma is the limit of b times a Beta(a, b).
        logit, log_slope = stretched(free[0], given.shape + given.total, far)
        log_rate = logit + pt.log(far / (given.rate + given.n))
        return Density(
            prior=(given.shape - 1) * log_rate - given.rate * pt.exp(log_rate),
            likelihood=given.total * log_rate - given.n * pt.exp(log_rate),
            jacobian=log_rate + log_slope,
            outputs={"rate": log_rate},
        )

    def flaws(self, factor: Any, estimate: str) -> np.ndarray:
        n, total = factor.seen.count, factor.seen.total
        exponent = total + (estimate == "map") * (factor.prior.shape - 1)
        cases = [(estimate == "ml") & (n == 0), exponent < 0, exponent == 0]
        return np.select(cases, [NOT_UNIQUE, UNBOUNDED, BOUNDARY], "")
