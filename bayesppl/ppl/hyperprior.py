"""A PreliZ prior on one number, stated by PyMC."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pymc as pm
from pytensor.graph import graph_replace
from pytensor.tensor import TensorVariable


class Hyperparameter(NamedTuple):
    value: TensorVariable
    # Of the free coordinate, so with the Jacobian.
    log_density: TensorVariable


def pymc_variable(prior: Any, name: str, symbol: str) -> TensorVariable:
    """A PreliZ ``prior`` as the variable ``name`` of the current model; errors say ``symbol``."""
    try:
        return prior.to_pymc(name)
    except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
        raise ValueError(
            f"PyMC cannot state the prior on {symbol}, a PreliZ {type(prior).__name__}, so NUTS, "
            "verify and to_pymc cannot use it. Choose one that PyMC has, such as Gamma or "
            "LogNormal. Predictions and sample('exact') work as it is."
        ) from error


def unconstrained(prior: Any, symbol: str) -> Callable[[TensorVariable], Hyperparameter]:
    """From a free coordinate to a number with a PreliZ ``prior``, by PyMC's own transform."""
    with pm.Model(model=None) as model:
        variable = pymc_variable(prior, "hyperparameter", symbol)
    graphs = [*model.replace_rvs_by_values([variable]), model.logp()]
    (coordinate,) = model.value_vars
    return lambda free: Hyperparameter._make(graph_replace(graphs, {coordinate: free}))
