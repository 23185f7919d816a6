"""The same posterior with a few flat variables: the prior times the likelihood of the statistics.

Its cost does not depend on the rows, nor its compilation on the columns. Nothing here reads the
closed-form posterior. Counts do shape the free coordinates, but each change of variable comes with
its Jacobian, so it can make sampling slow and never wrong.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pymc as pm
import pytensor

from bayesppl.arrays import Floats, Ints
from bayesppl.families import Block
from bayesppl.families.base import Parameters
from bayesppl.model.posterior import Posterior

BOUNDARY, UNBOUNDED, NOT_UNIQUE = "on the boundary", "unbounded", "not unique"


class Density(NamedTuple):
    """Log densities up to constants, with an element for each class and cell."""

    prior: Any
    likelihood: Any
    # From the free coordinates to the parameters in which the prior is declared.
    jacobian: Any
    # What `Statement.parameters` needs of a draw.
    outputs: dict[str, Any]


class Statement(ABC):
    """A family's compact form: ``class Mine(Statement, block=MyBlock)``."""

    by_block: ClassVar[dict[type[Block], "Statement"]] = {}
    # The free coordinates of each class and cell.
    coordinates: ClassVar[int] = 1

    def __init_subclass__(cls, block: type) -> None:
        Statement.by_block[block] = cls()

    def cells(self, block: Any) -> Ints:
        """The cells that have free coordinates."""
        return np.arange(block.width)

    @abstractmethod
    def inputs(self, block: Any, has_mu: bool) -> dict[str, Floats]:
        """The numbers that the density needs, each broadcastable to K × `cells`."""

    @abstractmethod
    def density(self, free: list[Any], given: Any, mu: Any) -> Density:
        """Elementwise in the free coordinates and ``given``, whose attributes are the inputs."""

    def parameters(self, block: Any, outputs: Parameters) -> Parameters:
        """The block's parameters, from the outputs (..., K, `cells`)."""
        return outputs

    @abstractmethod
    def flaws(self, block: Any, estimate: str) -> np.ndarray:
        """Why each of K × W has no single inner optimum under "ml" or "map", or ""."""


class Group(NamedTuple):
    """The parts that share a statement, laid end to end."""

    name: str
    statement: Statement
    # Each part's position, and its K × cells.
    shapes: dict[int, tuple[int, int]]
    free: list[Any]
    density: Density


class CompactModel:
    def __init__(self, posterior: Posterior) -> None:
        import bayesppl.ppl.statements  # noqa: F401  (registers the built-in families)

        posterior.require_proper()
        self.parts = posterior.parts
        self.data: dict[str, Floats] = {}
        members: dict[Statement, list[int]] = {}
        for p, part in enumerate(self.parts):
            if part.active.any():
                members.setdefault(_statement_of(part), []).append(p)
        if not members:
            raise ValueError("This model has no parameter to draw: every column is constant.")
        with pm.Model() as self.model:
            mu = posterior.settings.mu.to_pymc("mu") if posterior.mu_posterior else None
            self.groups = [self._group(*member, mu) for member in members.items()]

    def _group(self, statement: Statement, members: list[int], mu: Any) -> Group:
        name, parts = type(statement).__name__, [self.parts[p] for p in members]
        shapes = [(part.statistics.shape[1], len(statement.cells(part))) for part in parts]
        inputs = [statement.inputs(part, mu is not None) for part in parts]
        laid_out = [
            np.array([np.broadcast_to(values, shape).ravel() for values in x.values()], np.float64)
            for x, shape in zip(inputs, shapes, strict=True)
        ]
        # Not a constant, so that compiled code is reused; and only one, since each costs nutpie
        # half a second of compiling.
        self.data[f"{name}_data"] = np.hstack(laid_out)
        data = pytensor.shared(self.data[f"{name}_data"], f"{name}_data")
        given = SimpleNamespace(**{key: data[row] for row, key in enumerate(inputs[0])})
        free = [
            pm.Flat(f"{name}_free_{i}", shape=data.shape[1]) for i in range(statement.coordinates)
        ]
        density = statement.density(free, given, mu)
        pm.Potential(name, density.prior + density.likelihood + density.jacobian)
        for key, output in density.outputs.items():
            pm.Deterministic(f"{name}_{key}", output)
        return Group(name, statement, dict(zip(members, shapes, strict=True)), free, density)

    def parameters(self, outputs: Mapping[str, Floats]) -> list[Parameters]:
        """Each part's parameters, from the values (..., size) of the model's deterministics."""
        found: list[Parameters] = [{} for _ in self.parts]
        for group in self.groups:
            for p, span, shape in _spans(group):
                values = {
                    key: outputs[f"{group.name}_{key}"][..., span] for key in group.density.outputs
                }
                shaped = {key: x.reshape(*x.shape[:-1], *shape) for key, x in values.items()}
                found[p] = group.statement.parameters(self.parts[p], shaped)
        return found


def _spans(group: Group) -> Iterator[tuple[int, slice, tuple[int, int]]]:
    start = 0
    for p, shape in group.shapes.items():
        yield p, slice(start, start := start + shape[0] * shape[1]), shape


def _statement_of(block: Block) -> Statement:
    for kind in type(block).__mro__:
        if kind in Statement.by_block:
            return Statement.by_block[kind]
    raise NotImplementedError(f"{type(block).__name__} has no compact PyMC statement.")
