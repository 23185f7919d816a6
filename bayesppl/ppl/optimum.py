"""The optima of PyMC's densities, found numerically, to hold the closed-form MAP and ML against."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayesppl.arrays import Floats, Ints
from bayesppl.ppl.compact import CompactModel, Weights
from bayesppl.ppl.density import LogDensity
from bayesppl.results.naming import Naming


class Optimum(NamedTuple):
    """By parameter: the value, NaN where there is no single inner optimum, and why not."""

    values: Floats
    flaws: np.ndarray


def optima(naming: Naming) -> Iterator[tuple[str, Optimum]]:
    """The likelihood's optimum ("ml") and the density's ("map"), with no Jacobian in either."""
    compact = CompactModel(naming.posterior.given({}))
    for estimate in ("ml", "map"):
        weights = Weights(prior=estimate == "map", jacobian=0)
        flaws: list[Any] = [{} for _ in compact.parts]
        best, start = np.zeros(compact.size), 0
        for group in compact.groups:
            # Tables and columns are independent, so those with a flaw can stay where they are.
            own = {p: group.statement.flaws(compact.parts[p], estimate) for p in group.members}
            for p, why in own.items():
                flaws[p] = dict.fromkeys(compact.parts[p].prior_share(), why)
            moving = start + np.flatnonzero(group.sound(compact.parts, own))
            # Each group by itself, so that a large term's rounding does not hide a small one.
            best[moving] = maximum(compact.terms(group, weights), moving)
            start += group.size
        why, values = naming.flat(flaws), naming.natural(compact.draws(best[None]).parts)[0]
        yield estimate, Optimum(np.where(why == "", values, np.nan), why)


def maximum(density: LogDensity, moving: Ints) -> Floats:
    """The coordinates ``moving`` at which a density is highest, with the others held at 0."""
    free = np.zeros(density.size)

    options = {"ftol": 0, "gtol": 1e-7, "maxiter": 3000}

    def loss(steps: Floats, unit: Floats) -> tuple[float, Floats]:
        free[moving] = steps * unit
        value, gradient = density(free)
        return -value, -gradient[moving] * unit

    def search(start: Floats, unit: Floats) -> Floats:
        return unit * minimize(loss, start / unit, (unit,), "L-BFGS-B", True, options=options).x

    if not len(moving):
        return free[moving]
    ones = np.ones(len(moving))
    best = search(0 * ones, ones)
    # The coordinates suit the posterior, so under a strong prior the likelihood is all but flat in
    # them. A second search takes its units from the curvature.
    curvature = np.abs(loss(best + 1e-3, ones)[1] - loss(best, ones)[1]) / 1e-3
    return search(best, np.nan_to_num(curvature, nan=1).clip(1e-14, 1) ** -0.5)
