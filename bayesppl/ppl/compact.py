"""The same posterior with a few flat variables: the prior times the likelihood of the statistics.

Its cost does not depend on the rows, nor its compilation on any size. Nothing here reads the
closed-form posterior. Counts do shape the free coordinates, but each change of variable comes with
its Jacobian, so it can make sampling slow and never wrong.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.families import Block
from bayesppl.families.base import Parameters
from bayesppl.model.draws import Draws
from bayesppl.model.posterior import Posterior
from bayesppl.ppl.density import LogDensity
from bayesppl.ppl.graphs import Given, values_at
from bayesppl.ppl.hyperprior import unconstrained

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
    inputs: dict[str, Floats]

    @property
    def size(self) -> int:
        """The number of its free coordinates."""
        return self.statement.coordinates * sum(k * cells for k, cells in self.shapes.values())


class Weights(NamedTuple):
    """Which terms of a group's `Density` count. They are data, so all share one compilation."""

    prior: float = 1.0
    likelihood: float = 1.0
    jacobian: float = 1.0

    def as_data(self, group: Group) -> dict[str, Floats]:
        return {f"{group.name} {term}": np.array(w, float) for term, w in self._asdict().items()}


class CompactModel:
    """The free vector holds each group's coordinates in turn, and then μ's if it has a prior."""

    def __init__(self, posterior: Posterior) -> None:
        import bayesppl.ppl.statements  # noqa: F401  (registers the built-in families)

        posterior.require_proper()
        self.parts = posterior.parts
        self._mu = unconstrained(posterior.settings.mu, "μ") if posterior.mu_posterior else None
        members: dict[Statement, list[int]] = {}
        for p, part in enumerate(self.parts):
            if part.active.any():
                members.setdefault(_statement_of(part), []).append(p)
        if not members:
            raise ValueError("This model has no parameter to draw: every column is constant.")
        # In one order whatever the columns', since each order is a graph to compile.
        self.groups = sorted((self._group(*x) for x in members.items()), key=lambda g: g.name)
        self.size = sum(group.size for group in self.groups) + (self._mu is not None)
        self._data = {f"{g.name}_{key}": x for g in self.groups for key, x in g.inputs.items()}

    def _group(self, statement: Statement, members: list[int]) -> Group:
        parts = [self.parts[p] for p in members]
        shapes = [(part.statistics.shape[1], len(statement.cells(part))) for part in parts]
        by_part = [statement.inputs(part, self._mu is not None) for part in parts]
        inputs = {
            key: np.concatenate(
                [np.broadcast_to(x[key], k).ravel() for x, k in zip(by_part, shapes, strict=True)],
                dtype=np.float64,
            )
            for key in by_part[0]
        }
        by_position = dict(zip(members, shapes, strict=True))
        return Group(type(statement).__name__, statement, by_position, inputs)

    @cached_property
    def log_density(self) -> LogDensity:
        """The posterior's density over the free vector."""
        data = dict(self._data)
        for group in self.groups:
            data |= Weights().as_data(group)
        return LogDensity(self._total, data, self.size)

    def terms(self, of: Group, weights: Weights) -> LogDensity:
        """Some terms of one group's density."""
        data: dict[str, Floats] = {}
        for group in self.groups:
            data |= (weights if group is of else Weights(0, 0, 0)).as_data(group)
        return self.log_density.with_data(data)

    def _total(self, free: Any, given: Given) -> Any:
        total = 0 if self._mu is None else self._mu(free[-1]).log_density
        for group, density in self._densities(free, given):
            terms = (given[f"{group.name} {t}"] * getattr(density, t) for t in Weights._fields)
            total += sum(terms).sum()  # type: ignore[union-attr]
        return total

    def _densities(self, free: Any, given: Given) -> Iterator[tuple[Group, Density]]:
        mu, start = None if self._mu is None else self._mu(free[-1]).value, 0
        for group in self.groups:
            inputs = {key: given[f"{group.name}_{key}"] for key in group.inputs}
            length = next(iter(inputs.values())).shape[0]
            coordinates = range(group.statement.coordinates)
            own = [free[start + i * length : start + (i + 1) * length] for i in coordinates]
            start += len(own) * length
            yield group, group.statement.density(own, SimpleNamespace(**inputs), mu)

    def _outputs(self, free: Any, given: Given) -> dict[tuple[str, str], Any]:
        outputs = {} if self._mu is None else {("", "mu"): self._mu(free[-1]).value}
        for group, density in self._densities(free, given):
            outputs |= {(group.name, key): output for key, output in density.outputs.items()}
        return outputs

    def draws(self, free: Floats) -> Draws:
        """Each part's parameters, and μ, at free vectors (draws, size)."""
        outputs = values_at(self._outputs, free, self._data)
        found: list[Parameters] = [{} for _ in self.parts]
        for group in self.groups:
            own = {key: x for (name, key), x in outputs.items() if name == group.name}
            for p, span, shape in _spans(group):
                shaped = {key: x[:, span].reshape(len(free), *shape) for key, x in own.items()}
                found[p] = group.statement.parameters(self.parts[p], shaped)
        return Draws(found, outputs.get(("", "mu")))


def _spans(group: Group) -> Iterator[tuple[int, slice, tuple[int, int]]]:
    start = 0
    for p, shape in group.shapes.items():
        yield p, slice(start, start := start + shape[0] * shape[1]), shape


def _statement_of(block: Block) -> Statement:
    for kind in type(block).__mro__:
        if kind in Statement.by_block:
            return Statement.by_block[kind]
    raise NotImplementedError(f"{type(block).__name__} has no compact PyMC statement.")
