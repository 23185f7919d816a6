"""The same posterior with a few flat variables: the prior times the likelihood of the statistics.

Its cost does not depend on the rows, nor its compilation on any size. Nothing here reads the
closed-form posterior. Counts do shape the free coordinates, but each change of variable comes with
its Jacobian, so it can make sampling slow and never wrong.
"""

from collections.abc import Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.factors.parts import Draws, Estimate
from bayesppl.model import Posterior
from bayesppl.ppl import statements  # noqa: F401  (registers the built-in families)
from bayesppl.ppl.density import LogDensity
from bayesppl.ppl.graphs import Given, values_at
from bayesppl.ppl.hyperprior import unconstrained
from bayesppl.ppl.statement import Density, Statement


class Group(NamedTuple):
    """The parts that share a statement, laid end to end."""

    name: str
    statement: Statement
    # Each part's position, and its classes × slots.
    shapes: dict[int, tuple[int, int]]
    inputs: dict[str, Floats]

    @property
    def size(self) -> int:
        """The number of its free coordinates."""
        return self.statement.coordinates * sum(k * slots for k, slots in self.shapes.values())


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
        posterior.require_proper()
        self.parts: list[Any] = posterior.parts
        mu = posterior.hyperparameters.get("mu")
        self._mu = unconstrained(mu.prior, "μ") if mu else None
        # Statements that inherit one density are one group.
        members: dict[str, list[int]] = {}
        for p, part in enumerate(self.parts):
            if next(part.variables(), None):
                members.setdefault(Statement.of(part).density.__qualname__, []).append(p)
        if not members:
            raise ValueError("This model has no parameter to draw: every column is constant.")
        # In one order whatever the columns', since each order is a graph to compile.
        self.groups = sorted((self._group(*x) for x in members.items()), key=lambda g: g.name)
        self.size = sum(group.size for group in self.groups) + (self._mu is not None)
        self._data = {f"{g.name}_{key}": x for g in self.groups for key, x in g.inputs.items()}

    def _group(self, name: str, members: list[int]) -> Group:
        parts = [self.parts[p] for p in members]
        statement = Statement.of(parts[0])
        shapes = [(len(part.seen.count), len(statement.slots(part))) for part in parts]
        by_part = [statement.inputs(part, self._mu is not None) for part in parts]
        inputs = {
            key: np.concatenate(
                [np.broadcast_to(x[key], k).ravel() for x, k in zip(by_part, shapes, strict=True)],
                dtype=np.float64,
            )
            for key in by_part[0]
        }
        by_position = dict(zip(members, shapes, strict=True))
        return Group(name.removesuffix(".density"), statement, by_position, inputs)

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
        # A part with no variable, such as fixed shares, stays where it is.
        points = (part.point(Estimate("plugin")) for part in self.parts)
        found = [{name: np.tile(x, (len(free), 1, 1)) for name, x in p.items()} for p in points]
        for group in self.groups:
            own = {key: x for (name, key), x in outputs.items() if name == group.name}
            for p, span, shape in _spans(group):
                shaped = {key: x[:, span].reshape(len(free), *shape) for key, x in own.items()}
                found[p] = group.statement.parameters(self.parts[p], shaped)
        return Draws(found, {key: x for (name, key), x in outputs.items() if not name})


def _spans(group: Group) -> Iterator[tuple[int, slice, tuple[int, int]]]:
    start = 0
    for p, shape in group.shapes.items():
        yield p, slice(start, start := start + shape[0] * shape[1]), shape
