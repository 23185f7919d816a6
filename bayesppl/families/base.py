"""What every family provides. A family is a `Family` (the prior, as the user states it) and a
`Block` (the mathematics, for all of a model's columns of that family at once).

Shapes: K classes, n rows, T terms (usually one a column), and W cells. A cell is a place that
holds statistics and parameters: a numeric column, or a level of a categorical one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate
from math import isfinite
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.data.table import Table

ESTIMATES = ("ml", "laplace", "map", "plugin", "predictive")

type Parameters = dict[str, Floats]
"""Arrays (..., K, W) by parameter name."""

type Scorer = Callable[[Any, Floats | None], Floats]
"""Takes rows of a block's values, and returns log densities: (K, n), summed over the terms with
the given powers, or (T, K, n) when the powers are None. A missing cell scores 0."""


class Estimate(NamedTuple):
    """How parameters are estimated from statistics."""

    name: str
    ddof: float = 0
    # A probability of zero is scored as α times its slope in α, so that the limit can be taken.
    log_alpha: float = -np.inf


class Smoothing(NamedTuple):
    """The model's Dirichlet prior, which a column follows unless it has its own."""

    alpha: float | None = 1.0
    mu: Any = None
    base: Literal["marginal"] | None = None


@dataclass(frozen=True, repr=False)
class Family:
    """A likelihood and the settings of its conjugate prior. Subclasses are frozen dataclasses."""

    block: ClassVar[type["Block"]]
    # The fields that shape the statistics, and so cannot change without a refit.
    structural: ClassVar[tuple[str, ...]] = ()

    @property
    def structure(self) -> list[Any]:
        return [getattr(self, name) for name in self.structural]

    def __repr__(self) -> str:
        values = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        given = (f"{name}={value!r}" for name, value, default in values if value is not default)
        return f"{type(self).__name__}({', '.join(given)})"


FAMILIES: dict[str, type[Family]] = {}
"""Every family defined so far, by name, for opening saved models."""


@dataclass(frozen=True, eq=False)
class Assignment:
    """Which of a few families each of many columns has."""

    families: tuple[Family, ...]
    choice: Ints

    def __getitem__(self, column: int) -> Family:
        return self.families[self.choice[column]]

    def take(self, columns: Ints) -> "Assignment":
        return Assignment(self.families, self.choice[columns])

    def groups(self) -> Iterator[tuple[Any, Ints]]:
        order, sizes = self.choice.argsort(kind="stable"), np.bincount(self.choice).tolist()
        for family, size, end in zip(self.families, sizes, accumulate(sizes), strict=False):
            if size:
                yield family, order[end - size : end]

    def setting(self, name: str) -> Floats:
        """A numeric setting of each column, NaN where it is None."""
        return np.array([getattr(f, name, None) for f in self.families], np.float64)[self.choice]


class Variable(NamedTuple):
    """A named part of a block's parameters, as PyMC and ArviZ see it."""

    parameter: str
    column: Hashable
    cells: Ints | int
    # The labels along each axis of `cells`.
    axes: Mapping[str, Sequence[Any]] = {}


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """The columns of one family, with their additive statistics (statistics × K × W). Immutable.

    A subclass names its family, ``class CountBlock(Block, family=Count)``, and writes the abstract
    methods. The defaults suit numeric columns with one cell each.
    """

    positions: Ints
    names: Sequence[Hashable]
    families: Assignment
    smoothing: Smoothing
    # Whatever else reading takes, per column: levels, or the edges of bins.
    levels: Sequence[Sequence[Any]] = ()
    statistics: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))

    # Whether `point` and `draw` hold the logs of the parameters.
    log_scale: ClassVar[bool] = False
    accepts_sparse: ClassVar[bool] = False

    def __init_subclass__(cls, family: type[Family] | None = None) -> None:
        if family is not None:
            family.block = cls
            FAMILIES[family.__name__] = family

    def learn(
        self, table: Table, weights: Floats | None, declared: Mapping[int, Sequence[Any]]
    ) -> tuple[Self, Any]:
        """The block with its levels set, and the values of the training rows."""
        return self, self.read(table)

    def read(self, table: Table) -> Any:
        """The block's values: anything with a ``size`` that can be indexed by rows."""
        return table.numbers(self.positions)

    @abstractmethod
    def gather(self, values: Any, labels: Ints, weights: Floats, classes: int) -> Floats:
        """The statistics of these rows. The first is the weight seen, and no rows give zeros."""

    def add(self, first: Floats, second: Floats) -> Floats:
        """The statistics of two sets of rows together."""
        return first + second

    @abstractmethod
    def point(self, estimate: Estimate) -> Parameters:
        """The parameters under an estimate that is not "predictive"."""

    @abstractmethod
    def scorer_given(self, parameters: Parameters) -> Scorer:
        """The likelihood at parameters (any number of classes × W)."""

    @abstractmethod
    def scorer(self, estimate: Estimate) -> Scorer:
        """The likelihood at an estimate's `point`, or for "predictive", its posterior mean."""

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer | None:
        """Scores each row of class ``label`` with ``weight`` of it taken out of the statistics.

        A row scored NaN is recounted by the caller, and every row is when there is no such scorer.
        """
        return None

    @abstractmethod
    def log_evidence(self) -> Floats:
        """The log marginal likelihood of each of `evidence_names`."""

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Parameters:
        """Independent posterior draws, size × K × W."""

    @abstractmethod
    def marginals(self, prior_power: float = 1, data_power: float = 1) -> dict[str, Any]:
        """Each parameter's frozen SciPy distribution, K × W, under prior^a × likelihood^b."""

    def uniforms(self, draws: Parameters) -> Parameters:
        """Draws mapped through their exact marginal distribution functions."""
        return {name: marginal.cdf(draws[name]) for name, marginal in self.marginals().items()}

    @abstractmethod
    def prior_share(self) -> Parameters:
        """The part of each posterior's weight that is the prior's."""

    @abstractmethod
    def describe(self, index: int) -> str:
        """The generative model of ``evidence_names[index]``, with its resolved prior."""

    def check(self) -> None:  # noqa: B027
        """Raise if the settings do not fit the data."""

    @property
    def is_proper(self) -> bool:
        return True

    def require_proper(self) -> None:
        if not self.is_proper:
            raise ValueError(
                "With a pseudo-count of 0 the prior is improper, so it has no evidence and cannot "
                "be sampled. Give alpha, mu and class_alpha values above 0."
            )

    def level_counts(self, values: Any) -> Floats | None:
        """For columns of labels, (2, n, K, T): the weight seen at each row's level, and at any."""
        return None

    def narrowed(self, values: Any) -> tuple["Block", Any]:
        """A block with no more parameters than these rows need, and the rows as it reads them."""
        return self, values

    def plausible(self, grid: Floats) -> Floats:
        """The points of an even grid, or near it, at which a column can have a density."""
        return grid

    def table_sizes(self) -> tuple[Ints, Floats]:
        """The arity and the μ of each Dirichlet table."""
        return np.empty(0, np.intp), np.empty(0)

    def rows_seen(self) -> Floats | None:
        """The weight of the rows that had a value, for each of `evidence_names`."""
        return self.statistics[0].sum(axis=0)

    def floored(self, estimate: Estimate) -> int:
        """How many variances this estimate had to raise above zero."""
        return 0

    def learned_mu(self) -> dict[Hashable, float]:
        """The μ of each column that learns its own."""
        return {}

    @property
    def term_names(self) -> Sequence[Hashable]:
        return self.names

    @property
    def evidence_names(self) -> Sequence[Hashable]:
        return self.names

    @property
    def chosen_from_rows(self) -> bool:
        """Whether the levels depend on the rows in a way that statistics cannot update."""
        return False

    @property
    def follows_mu(self) -> bool:
        """Whether any column takes the model's μ."""
        return False

    @cached_property
    def active(self) -> Flags:
        """Which cells have parameters that bear on the class."""
        return np.ones(len(self.positions), np.bool_)

    def cell_labels(self) -> tuple[Sequence[Hashable], Sequence[Any]]:
        """The column and the level of each cell."""
        return self.names, [""] * len(self.names)

    def variables(self) -> Iterator[Variable]:
        parameters = list(self.prior_share())
        for cell in np.flatnonzero(self.active).tolist():
            yield from (Variable(name, self.names[cell], cell) for name in parameters)

    def empty_columns(self) -> Flags:
        """Which columns have had no value yet."""
        return ~self.statistics[0].any(axis=0)

    def widened(self, other: Self) -> Self:
        """This block with the other's levels too, and no meaningful statistics."""
        return self

    @property
    def width(self) -> int:
        return len(self.positions)

    def cells_of(self, other: Self) -> tuple[Any, Any]:
        """The cells here and in ``other`` that stand for the same column and level."""
        _, here, there = np.intersect1d(self.positions, other.positions, True, return_indices=True)
        return here, there

    def holding(self, statistics: Floats) -> Self:
        return replace(self, statistics=statistics)


def weigh(terms: Floats, powers: Floats | None) -> Floats:
    """What a `Scorer` returns, from terms (T, K, n) that are NaN at missing cells."""
    terms = np.where(np.isnan(terms), 0.0, terms)
    if powers is None:
        return terms
    return np.einsum("t,tkn->kn", powers[powers > 0], terms[powers > 0])


def run_scoring(
    loop: Callable[..., None], values: np.ndarray, powers: Floats | None, classes: int, *tables: Any
) -> Floats:
    """Run a kernel that adds each column's term to ``out[0]``, or to a slot of its own."""
    rows, columns = values.shape
    out = np.zeros((columns if powers is None else 1, classes, rows))
    loop(values, np.ones(columns) if powers is None else powers, *tables, out)
    return out if powers is None else out[0]


def require_number(
    name: str, value: Any, least: float = 0, inclusive: bool = True, required: bool = False
) -> None:
    """Raise unless a setting is a finite number in range or, if it is not required, None."""
    if value is None and not required:
        return
    is_number = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    if not is_number or value < least or (value == least and not inclusive):
        bound = f" of {least:g} or more" if inclusive else f" above {least:g}"
        raise ValueError(
            f"{name} must be a finite number{bound if least > -np.inf else ''}, not {value!r}."
        )
