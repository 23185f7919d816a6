"""Checks on the variables that a user's function adds to a PyMC model."""

from collections.abc import Mapping, Sequence
from typing import Any

import pymc as pm
from pytensor.graph.traversal import ancestors

from bayesppl.display import abridged, did_you_mean


def check_ranks(model: pm.Model, dims: Mapping[str, Sequence[str]]) -> None:
    """Refuse a variable that has the name of a parameter in ``dims``, but not its axes."""
    for name, variable in model.named_vars.items():
        if name in dims and variable.ndim != len(dims[name]):
            raise ValueError(f"The prior {name!r} needs dims={dims[name]}.")


def refuse_unused(model: pm.Model, names: Sequence[str], parameters: Sequence[str]) -> None:
    """Refuse a variable on which nothing observed depends: it would be sampled and ignored.

    Parameters
    ----------
    model : pymc.Model
        With its likelihoods in place.
    names : sequence of str
        The user's variables.
    parameters : sequence of str
        The names under which the model would have used a variable.
    """
    used = _behind_the_observed(model)
    unused = [n for n in names if model[n] not in used and not _is_imputed(n, model)]
    if not unused:
        return
    # The last one defined is the one that the others were meant to serve.
    advice = did_you_mean(unused[-1], (name for name in parameters if name not in names))
    raise ValueError(
        f"Nothing observed depends on {', '.join(map(repr, unused))}, so it would have no effect."
        f"{advice} A prior takes effect under the name of a parameter: {abridged(parameters, 12)}. "
        "Add a quantity that is only to be recorded after to_pymc, inside `with` its model."
    )


def _behind_the_observed(model: pm.Model) -> set[Any]:
    """A potential counts as observed if it bears on a random variable that does."""
    used = set(ancestors(model.observed_RVs))
    waiting = [set(ancestors([potential])) for potential in model.potentials]
    while joined := [p for p in waiting if not used.isdisjoint(p.intersection(model.free_RVs))]:
        used.update(*joined)
        waiting = [p for p in waiting if p not in joined]
    return used


def _is_imputed(name: str, model: pm.Model) -> bool:
    """PyMC splits an observed variable that has missing values into three."""
    return f"{name.removesuffix('_unobserved')}_observed" in model
