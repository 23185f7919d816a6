"""A sampled factor in a file: its draws, and neither its rows nor its function.

The function is run again on opening. To tell whether it is the same one, the file has a probe: the
log likelihood of three made-up rows under a few draws.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.results.json_values import MissingCodeError
from bayesppl.sampled.diagnostics import Diagnostics
from bayesppl.sampled.solution import OPTIMA, Sample, Solution

_PROBED_DRAWS = 5


def as_arrays(solution: Solution) -> dict[str, np.ndarray]:
    program = solution.program
    stand_in = solution.stand_in[0] if solution.stand_in else _quartiles(solution.seen.values)
    arrays = {
        "diverging": solution.chains.diverging,
        "diagnostics": np.array(solution.diagnostics),
        "stand_in": stand_in,
        "probe": _probe(solution, stand_in),
        **{f"log_terms/{term}": x for term, x in solution.log_terms.items()},
        **{f"summaries/{i}": x for i, x in enumerate(program.summaries)},
    }
    for group, named in {"draws": solution.draws, **solution.optima}.items():
        arrays |= {f"{group}/{name}": x for name, x in named.items()}
    if solution.stand_in is None:
        holds_rows = any(x.ndim and len(x) == len(program.x.get_value()) for x in program.summaries)
        try:
            opened(replace(solution), arrays)
        except MissingCodeError:
            holds_rows = True
        if holds_rows:
            raise program.error(
                "its likelihood reads the training values themselves, which a saved model does "
                "not keep. Use x only in the priors, or through expressions such as x.mean()."
            )
    return arrays


def opened(solution: Solution, arrays: Mapping[str, np.ndarray]) -> Solution:
    """A new solution, filled in with what a file holds."""

    def group(prefix: str) -> dict[str, Any]:
        parts = ((key.partition("/"), x) for key, x in arrays.items())
        return {name: x for (head, _, name), x in parts if head == prefix}

    solution.stand_in = arrays["stand_in"], list(group("summaries").values())
    solution.chains = Sample(group("draws"), arrays["diverging"])
    solution.optima = {estimate: group(estimate) for estimate in OPTIMA}
    solution.log_terms = group("log_terms")
    r_hat, ess_bulk, ess_tail, divergences = arrays["diagnostics"].tolist()
    solution.diagnostics = Diagnostics(r_hat, ess_bulk, ess_tail, int(divergences))
    problem = (
        f"The function given for column {solution.encoding.term_names[0]!r} does not state the "
        "model that was saved. Give the one that it was fitted with, or fit it again."
    )
    try:
        is_same = solution.program.variables.keys() == solution.draws.keys() and np.allclose(
            _probe(solution, arrays["stand_in"]), arrays["probe"], rtol=1e-6, atol=1e-6
        )
    except (ValueError, TypeError, IndexError) as error:
        raise MissingCodeError(problem) from error
    if not is_same:
        raise MissingCodeError(problem)
    return solution


def _quartiles(values: Floats) -> Floats:
    """Those of each column's distinct values."""
    quartiles = [0.25, 0.5, 0.75]
    return np.array([np.quantile(np.unique(x), quartiles, method="nearest") for x in values.T]).T


def _probe(solution: Solution, values: Floats) -> Floats:
    return solution.by_class({n: x[:_PROBED_DRAWS] for n, x in solution.draws.items()}, values)
