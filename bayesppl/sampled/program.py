"""A family's function, run once inside a PyMC model, and its likelihood as NumPy can compute it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rvs_in_graph
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, FunctionGraph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors, toposort

from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import chunks
from bayesppl.ppl.graphs import uncompiled
from bayesppl.ppl.statement import Tensor
from bayesppl.results.naming import CLASS, coordinate
from bayesppl.sampled.rows import SampledEncoding

type NamedDraws = Mapping[str, np.ndarray]
"""Draws of a program's variables by name, each (draws, ...) in the variable's own shape."""

# PyTensor's settings are global, and its functions keep state between their steps.
ONE_AT_A_TIME = RLock()
_NUMBERS_AT_ONCE = 2**16
_IN_PYTHON = "FAST_COMPILE"
_RETURN = "return lambda k: pm.Normal.dist(mu=centre[k], sigma=scale[k])"


class Program:
    """The priors, in ``model``, and the distribution of the rows given the variables there.

    Parameters
    ----------
    family : SampledFamily
    encoding : SampledEncoding
    classes : sequence
    values : ndarray of shape (rows, columns)
        The training values, which the function's ``x`` holds.
    summaries : sequence of ndarray, optional
        What the likelihood reads of ``x``, where ``values`` only stand in for the training ones.
    """

    def __init__(
        self,
        family: Any,
        encoding: SampledEncoding,
        classes: Sequence[Any],
        values: Floats,
        summaries: Sequence[np.ndarray] | None = None,
    ) -> None:
        self.encoding, self.name = encoding, encoding.term_names[0]
        self.k = pt.lvector("k")
        self.given = [pt.dvector() if s.levels is None else pt.lvector() for s in encoding.given]
        with ONE_AT_A_TIME:
            self.model = pm.Model(coords=_coordinates(encoding, classes), model=None)
            stated = self._run(family, classes, values)
            self.variables = {v.name: v for v in self.model.free_RVs + self.model.deterministics}
            # The likelihood reads each variable as an input, and so does not see its prior.
            inputs = {variable: variable.type(name) for name, variable in self.variables.items()}
            self.distribution = replaced([stated], inputs)[0]
            read = set(ancestors([self.distribution]))
            self.inputs = {x.name: x for x in inputs.values() if x in read}
            self._refuse_idle(stated, read)
            of_x = list(summaries_of(self.x, [self.distribution]))
            self.summaries = list(evaluated(of_x) if summaries is None else summaries)
            self.fixed = dict(zip(of_x, self.summaries, strict=True))
            self.value, self.log_density = self._log_density()

    def error(self, problem: str) -> ValueError:
        return ValueError(f"Column {self.name!r}: {problem}")

    def _run(self, family: Any, classes: Sequence[Any], values: Floats) -> Tensor:
        own = self.encoding.own
        x = values[:, 0] if len(own) == 1 else values[:, : len(own)]
        is_coded = all(source.levels is not None for source in own)
        with self.model:
            try:
                self.x = pm.Data("x", np.ascontiguousarray(x))
                likelihood = family.state(self.x.astype("int64") if is_coded else self.x, classes)
                stated = likelihood(self.k, *self.given) if _is_function(likelihood) else None
            except Exception as error:
                advice = self._advice(error)
                raise self.error(f"{family!r} raised {error!r}.{advice}") from error
        if not isinstance(stated, pt.TensorVariable) or stated in self.model.basic_RVs:
            raise self.error(f"its function returns no distribution. End it as in `{_RETURN}`.")
        if self.model.observed_RVs:
            raise self.error("its function must observe nothing, or rows would count twice.")
        for variable in self.model.discrete_value_vars:
            raise self.error(
                f"NUTS cannot sample the discrete {variable.name!r}. Sum it out with pm.Mixture."
            )
        if not self.model.free_RVs:
            raise self.error("its function defines no prior, so there is nothing to learn.")
        return stated

    def _advice(self, error: Exception) -> str:
        numbers = [source.name for source in self.encoding.given if source.levels is None]
        if not numbers or not isinstance(error, KeyError | IndexError | TypeError | ValueError):
            return ""
        return (
            f" The given column {numbers[0]!r} comes as numbers. If they are labels, add "
            f"columns={{{numbers[0]!r}: bp.Categorical()}}."
        )

    def _refuse_idle(self, stated: Tensor, read: set[Any]) -> None:
        if read.isdisjoint([self.k, *self.given]) or not 0 < stated.ndim <= self.x.ndim:
            raise self.wrong_shape()
        used = set(ancestors([stated, *self.model.potentials]))
        for variable in (v for v in self.model.free_RVs if v not in used):
            raise self.error(f"the likelihood does not depend on the prior {variable.name!r}.")

    def wrong_shape(self) -> ValueError:
        width = len(self.encoding.own)
        shape = "(rows,)" if width == 1 else f"(rows, {width})"
        return self.error(
            f"its distribution must have the shape {shape}, where k has the shape (rows,). Index "
            "each parameter that has the dimension 'class' by k."
        )

    def outside_support(self, row: Floats, advice: str) -> ValueError:
        own = zip(self.encoding.own, row.tolist(), strict=False)
        cells = [f"{x:.15g}" if s.levels is None else repr(s.levels[int(x)]) for s, x in own]
        return ValueError(
            f"Column {self.name!r} holds {', '.join(cells)}, which its likelihood cannot produce. "
            + advice
        )

    def _log_density(self) -> tuple[Tensor, Tensor]:
        """A symbolic value, and its log density by row."""
        value = self.x.type("value")
        if self.distribution.ndim != value.ndim:
            raise self.wrong_shape()
        try:
            terms = pm.logp(self.distribution, value.astype(self.distribution.dtype), False)
        except (NotImplementedError, RuntimeError) as error:
            problem = f"its function returns no distribution. End it as in `{_RETURN}`."
            raise self.error(problem) from error
        if rvs_in_graph(terms):
            raise self.error("a parameter of its likelihood is a .dist. Give that prior a name.")
        if self.is_discrete:  # The cast would round a fraction.
            is_whole = pt.eq(value, pt.floor(value))
            is_whole = is_whole.all(axis=1) if terms.ndim < value.ndim else is_whole
            terms = pt.switch(is_whole, terms, -np.inf)
        return value, terms.sum(axis=1) if terms.ndim > 1 else terms

    @property
    def is_discrete(self) -> bool:
        return np.dtype(self.distribution.dtype).kind != "f"

    @cached_property
    def dims(self) -> dict[str, list[str | None]]:
        """Each variable's dimensions, with None for one that has no name."""
        stated = self.model.named_vars_to_dims
        return {
            name: [*stated.get(name, ()), *[None] * variable.ndim][: variable.ndim]
            for name, variable in self.variables.items()
        }

    def describe(self) -> str:
        """The likelihood's name and each prior's."""
        priors = ", ".join(f"{v.name} ~ {_kind_of(v)}" for v in self.model.free_RVs)
        return f"{_kind_of(self.distribution)};  {priors}"

    # Rows, as the graphs take them

    @property
    def row_inputs(self) -> list[Tensor]:
        return [self.k, self.value, *self.given]

    def row_arrays(self, labels: Ints, values: Floats) -> list[np.ndarray]:
        width = len(self.encoding.own)
        columns = [labels, values[:, 0] if width == 1 else values[:, :width], *values.T[width:]]
        pairs = zip(columns, self.row_inputs, strict=True)
        return [np.ascontiguousarray(column, symbol.dtype) for column, symbol in pairs]

    # The likelihood

    def _of_rows(self, by_row: Tensor) -> Callable[[NamedDraws, Ints, Floats], Floats]:
        """From draws, and the labels and values of complete rows, to an array draws × rows."""
        fixed = {x: pt.constant(value, dtype=x.dtype) for x, value in self.fixed.items()}
        function = over_draws(replaced([by_row], fixed), [*self.inputs.values()], self.row_inputs)

        def in_chunks(draws: NamedDraws, labels: Ints, values: Floats) -> Floats:
            size = len(next(iter(draws.values())))
            terms = np.empty((size, len(labels)))
            parameters = [np.asarray(draws[name], x.dtype) for name, x in self.inputs.items()]
            for rows in chunks(len(labels), _NUMBERS_AT_ONCE // 16):
                arrays = self.row_arrays(labels[rows], values[rows])
                for span in chunks(size, _NUMBERS_AT_ONCE // len(arrays[0])):
                    (terms[span, rows],) = function(*(x[span] for x in parameters), *arrays)
            terms[np.isnan(terms)] = -np.inf
            return terms

        return in_chunks

    @cached_property
    def log_likelihoods(self) -> Callable[[NamedDraws, Ints, Floats], Floats]:
        """log p(row | its label, draw)."""
        return self._of_rows(self.log_density)

    @cached_property
    def log_cdf(self) -> Callable[[NamedDraws, Ints, Floats], Floats]:
        """log P(X ≤ value | its label, draw). NotImplementedError where PyMC has none."""
        if self.value.ndim > 1:
            raise NotImplementedError("A group of columns has no distribution function.")
        value = pt.floor(self.value) if self.is_discrete else self.value
        with ONE_AT_A_TIME:
            value = value.astype(self.distribution.dtype)
            return self._of_rows(pm.logcdf(self.distribution, value, warn_rvs=False))

    def draw_values(self, parameters: NamedDraws, labels: Ints, given: Floats, seed: Any) -> Floats:
        """A value for each row, rows × columns, under one draw's parameters."""
        known = {x: parameters[name] for name, x in self.inputs.items()} | self.fixed
        known |= dict(zip([self.k, *self.given], [labels, *given.T], strict=True))
        constants = {x: pt.constant(np.asarray(value, x.dtype)) for x, value in known.items()}
        with ONE_AT_A_TIME:
            drawn = pm.draw(replaced([self.distribution], constants)[0], 1, seed, mode=_IN_PYTHON)
        return drawn.reshape(len(labels), -1)

    def draw_prior(self, size: int, seed: Any) -> NamedDraws:
        if self.model.potentials:
            raise self.error("a prior with a Potential cannot be drawn from.")
        with ONE_AT_A_TIME:
            drawn = pm.draw(list(self.variables.values()), size, seed, mode=_IN_PYTHON)
        pairs = zip(self.variables, drawn, strict=True)
        return {name: np.asarray(x if size > 1 else x[None]) for name, x in pairs}


def _is_function(likelihood: object) -> bool:
    return callable(likelihood) and not isinstance(likelihood, pt.TensorVariable)


def _kind_of(variable: Tensor) -> str:
    return getattr(variable.owner.op, "_print_name", ["a transformed distribution"])[0]


def _coordinates(encoding: SampledEncoding, classes: Sequence[Any]) -> dict[str, list[Any]]:
    own = encoding.own
    coords = {str(s.name): coordinate(s.levels) for s in encoding.given if s.levels is not None}
    if len(own) > 1:
        coords["column"] = coordinate(encoding.names)
    elif own[0].levels is not None:
        coords["level"] = coordinate(own[0].levels)
    return coords | {CLASS: coordinate(classes)}


def replaced(outputs: Sequence[Tensor], replacements: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """The graphs with some variables replaced, and whatever lay behind those cut off."""
    new = {old: old.type.filter_variable(x, allow_convert=True) for old, x in replacements.items()}
    for node in toposort(outputs, blockers=list(new)):
        if any(x in new for x in node.inputs) and not all(x in new for x in node.outputs):
            clone = node.clone_with_new_inputs([new.get(x, x) for x in node.inputs], strict=False)
            new = dict(zip(node.outputs, clone.outputs, strict=True)) | new
    return [new.get(output, output) for output in outputs]


def over_draws(
    outputs: list[Tensor], parameters: list[Tensor], others: list[Tensor]
) -> Callable[..., list[np.ndarray]]:
    """A NumPy function of the parameters, each with a leading axis of draws, and then the other
    inputs. A failed check of a parameter gives −∞."""
    batched = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in parameters}
    with ONE_AT_A_TIME:
        graph = FunctionGraph(outputs=outputs, copy_inputs=False)
        in2out(local_check_parameter_to_ninf_switch).rewrite(graph)
        function = uncompiled([*batched.values(), *others], vectorize_graph(graph.outputs, batched))

    def locked(*arrays: np.ndarray) -> list[np.ndarray]:
        with ONE_AT_A_TIME:
            return function(*arrays)

    return locked


def summaries_of(x: Tensor, outputs: Sequence[Tensor]) -> Iterator[Tensor]:
    """The largest parts of some graphs that depend on ``x`` alone, such as ``x.mean()``."""
    only_x, mixed, found = {x}, set[Tensor](), list[Tensor]()
    for node in toposort(outputs):
        roots = (v for v in node.inputs if v.owner is None and not isinstance(v, Constant))
        is_array = all(isinstance(v, pt.TensorVariable) for v in node.outputs)
        reads_x = not only_x.isdisjoint(node.inputs)
        reads_more = not mixed.isdisjoint(node.inputs) or any(root is not x for root in roots)
        if reads_more or (reads_x and not is_array):
            mixed.update(node.outputs)
            found += node.inputs
        elif reads_x:
            only_x.update(node.outputs)
    return (v for v in dict.fromkeys([*found, *outputs]) if v in only_x)


def evaluated(outputs: Sequence[Tensor]) -> list[np.ndarray]:
    return [np.array(x) for x in uncompiled([], list(outputs))()] if outputs else []


def shared_in(outputs: Sequence[Tensor]) -> list[SharedVariable]:
    return [x for x in ancestors(outputs) if isinstance(x, SharedVariable)]
