"""A sampled factor in `to_pymc`: its program's variables, under the whole model's names."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayesppl.arrays import Floats
from bayesppl.ppl.statement import Scope, Tensor
from bayesppl.results.naming import CLASS
from bayesppl.sampled.program import ONE_AT_A_TIME, Program, replaced, shared_in


def explicit(factor: Any, values: Floats, scope: Scope) -> None:
    present = ~np.isnan(values).any(axis=1)
    if factor.solution.seen.table is None:  # A file keeps no rows, so these scale the priors.
        program = Program(factor.family, factor.encoding, factor.classes, values[present])
    else:
        program = factor.solution.program
    own, model = program.model, pm.modelcontext(None)
    stem = scope.naming.stems[scope.part, factor.name]
    data = shared_in([*program.variables.values(), *own.potentials, program.distribution])
    known = {x: pt.constant(x.get_value()) for x in data if isinstance(x.type, pt.TensorType)}
    known |= {
        v: model[f"{n}_{stem}"] for n, v in program.variables.items() if f"{n}_{stem}" in model
    }
    # A variable that only served one of the user's own priors is no longer wanted.
    wanted = [*(program.variables[name] for name in program.inputs), *own.deterministics]
    needed = set(ancestors([*wanted, *own.potentials], blockers=list(known)))

    def dims_of(variable: Tensor) -> list[str]:
        """In the variable's own order, in which the class need not come first."""
        others = (dim for dim in scope.naming.dims[f"{variable.name}_{stem}"] if dim != CLASS)
        return [CLASS if dim == CLASS else next(others) for dim in program.dims[variable.name]]

    with ONE_AT_A_TIME:
        for name, old in own.named_vars.items():
            if old in known or old not in needed:
                continue
            (new,), name = replaced([old], known), f"{name}_{stem}"
            if old in own.free_RVs:
                transform, start = own.rvs_to_transforms[old], own.rvs_to_initial_values[old]
                new = old.owner.clone().outputs[old.index] if new is old else new
                known[old] = model.register_rv(
                    new,
                    name,
                    dims=dims_of(old),
                    default_transform=transform,
                    initval=replaced([start], known)[0] if hasattr(start, "owner") else start,
                )
            elif old in own.deterministics:
                known[old] = pm.Deterministic(name, new, dims=dims_of(old))
            elif old in own.potentials:
                pm.Potential(name, new)
        dim, y = scope.rows(factor.name, present)
        _, x, *given = program.row_arrays(np.zeros(present.sum(), np.intp), values[present])
        known |= {symbol: known[program.variables[n]] for n, symbol in program.inputs.items()}
        known |= dict(zip(program.given, map(pt.constant, given), strict=True))
        known[program.k] = pt.as_tensor(y).astype("int64")
        dims = [dim]
        if x.ndim > 1:
            dims.append(f"column_{stem}")
            model.add_coord(dims[-1], own.coords["column"])
        (distribution,) = replaced([program.distribution], known)
        model.register_rv(distribution, f"x_{stem}", observed=x, dims=tuple(dims))
