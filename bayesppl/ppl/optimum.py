"""The optima of PyMC's densities, found numerically, to hold the closed-form MAP and ML against."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy.optimize import minimize

from bayesppl.arrays import Flags, Floats
from bayesppl.model.naming import Names
from bayesppl.ppl.compact import CompactModel


class Optimum(NamedTuple):
    """By parameter: the value, NaN where there is no single inner optimum, and why not."""

    values: Floats
    flaws: np.ndarray


def optima(names: Names) -> Iterator[tuple[str, Optimum]]:
    """The likelihood's optimum ("ml") and the density's ("map"), with no Jacobian in either."""
    compact = CompactModel(names.posterior.with_mu_fixed())
    for estimate in ("ml", "map"):
        outputs: dict[str, Floats] = {}
        flaws: list[Any] = [{} for _ in compact.parts]
        for name, statement, shapes, free, density in compact.groups:
            # Tables and columns are independent, so those with a flaw can stay where they are.
            moves = []
            for p in shapes:
                part = compact.parts[p]
                why = statement.flaws(part, estimate)
                flaws[p] = dict.fromkeys(part.prior_share(), why)
                moves.append((why[:, statement.cells(part)] == "").ravel())
            height = density.likelihood + density.prior if estimate == "map" else density.likelihood
            loss, read = _functions(-height.sum(), list(density.outputs.values()), free)
            best = _minimum(loss, np.tile(np.concatenate(moves), (len(free), 1)))
            outputs |= {f"{name}_{k}": x for k, x in zip(density.outputs, read(*best), strict=True)}
        why = names.flat(flaws)
        yield (
            estimate,
            Optimum(np.where(why == "", names.natural(compact.parameters(outputs)), np.nan), why),
        )


def _functions(loss: Any, outputs: list[Any], free: list[Any]) -> tuple[Callable, Callable]:
    inputs = [variable.type() for variable in free]
    loss, *outputs = graph_replace([loss, *outputs], dict(zip(free, inputs, strict=True)))
    # A few hundred evaluations in Python cost less than compiling.
    gradients: Any = pt.grad(loss, inputs)
    with_gradient = pytensor.function(inputs, [loss, *gradients], mode="FAST_COMPILE")
    return with_gradient, pytensor.function(inputs, outputs, mode="FAST_COMPILE")


def _minimum(loss: Callable, moves: Flags) -> Floats:
    def objective(x: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            value, *gradients = loss(*x.reshape(moves.shape))
        return value, (np.array(gradients) * moves).ravel()

    options = {"ftol": 0, "gtol": 1e-7, "maxiter": 3000}
    best = minimize(objective, np.zeros(moves.size), jac=True, method="L-BFGS-B", options=options)
    return best.x.reshape(moves.shape)
