"""The model. Read this file first.

    p(x, k) = π_k · Π_f p_f(x_f | k)

A row has a class k, drawn from the class shares π, and then each factor f draws its columns.
Given the classes, the parameters of different factors are independent a posteriori, so each is
solved alone. A conjugate one needs only the sufficient statistics of its rows:

    Belief      what a family writes: a conjugate distribution, and its update
    Conjugate   what follows for any family: posterior, five estimates, evidence, power-scaling
    Posterior   the product of the factors: the joint, and the evidence of the whole

Arrays are classes × slots, where a slot is a numeric column or one level of a column of labels.
Any axes before those two, such as draws or left-out rows, broadcast.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.factors.encoding import Rows
from bayesppl.factors.factor import Factor
from bayesppl.factors.parts import Distribution, Draws, Estimate, Parameters, Part, Shares
from bayesppl.factors.scorers import Joint
from bayesppl.factors.statistics import Statistics


@dataclass(frozen=True, eq=False)
class Belief(ABC):
    """A conjugate distribution over a likelihood's parameters: a prior, or a posterior.

    A subclass is a frozen dataclass whose fields are float arrays, classes × slots. `Parameters`
    are dicts of such arrays by name. A `Distribution` is a frozen SciPy one of that shape.
    """

    # The fields' values at which the density is constant.
    flat: ClassVar[Mapping[str, float]]

    @abstractmethod
    def update(self, seen: Any) -> Self:
        """Bayes' rule: the belief after rows whose `Statistics` are ``seen``."""

    def log_normaliser(self) -> Floats:
        """The log of the integral of the unnormalised density."""
        raise NotImplementedError(f"{type(self).__name__} must write log_normaliser.")

    @abstractmethod
    def mode(self) -> Parameters:
        """The parameters of highest density."""

    @abstractmethod
    def marginals(self) -> dict[str, Distribution]:
        """The distribution of each parameter."""

    def likelihood(self, parameters: Parameters) -> Distribution:
        """The distribution of a value, given the parameters."""
        raise NotImplementedError(f"{type(self).__name__} must write likelihood.")

    def predictive(self) -> Distribution:
        """The distribution of a value, with the parameters integrated out."""
        raise NotImplementedError(f"{type(self).__name__} must write predictive.")

    def plug_in(self) -> Parameters:
        """One value that stands for the belief: by default, its mean."""
        return {name: marginal.mean() for name, marginal in self.marginals().items()}

    def draw(self, size: int, rng: np.random.Generator) -> Parameters:
        """Draws, size × classes × slots. Parameters that depend on each other need their own."""
        shape = size, *np.broadcast_shapes(*(np.shape(getattr(self, f.name)) for f in fields(self)))
        return {name: marginal.rvs(shape, rng) for name, marginal in self.marginals().items()}

    def log_evidence(self, seen: Any) -> Floats:
        """log ∫ likelihood × this belief, which is a ratio of normalisers."""
        return self.update(seen).log_normaliser() - self.log_normaliser()

    def settings(self) -> Mapping[str, Floats]:
        """The belief as a user would state it. By default, its fields."""
        return vars(self)

    def to_power(self, power: float) -> Self:
        """The density raised to a power: at 0 it is flat, and at 1 it is as it was."""
        moved = {f: flat + power * (getattr(self, f) - flat) for f, flat in self.flat.items()}
        return self if power == 1 else replace(self, **moved)


class Conjugate[B: Belief](Part):
    """Everything that follows from a conjugate prior and the statistics of the rows."""

    # Whether "laplace" smooths it. Textbooks smooth tables, and neither numbers nor class shares.
    is_smoothed: ClassVar[bool] = False
    seen: Statistics

    @property
    @abstractmethod
    def prior(self) -> B:
        """The belief before these rows, with every setting resolved."""

    @cached_property
    def posterior(self) -> B:
        return self.prior.update(self.seen)

    def ignores_prior(self, estimate: Estimate) -> bool:
        return estimate.name == "ml" or (estimate.name == "laplace" and not self.is_smoothed)

    def point(self, estimate: Estimate) -> Parameters:
        """Four estimates put one value into the likelihood. The fifth, "predictive", averages
        the likelihood over the posterior; where one value is wanted of it, that is the plug-in."""
        if self.ignores_prior(estimate):
            return self.maximum_likelihood(estimate)
        if estimate.name == "map":
            return self.posterior.mode()
        return self.posterior.plug_in()

    def maximum_likelihood(self, estimate: Estimate) -> Parameters:
        """The mode under a flat prior."""
        return self.prior.to_power(0).update(self.seen).mode()

    def log_evidence(self) -> Floats:
        self.require_proper()
        return self.prior.log_evidence(self.seen).sum(axis=-2)

    def draw(self, size: int, rng: np.random.Generator) -> Parameters:
        self.require_proper()
        return self.posterior.draw(size, rng)

    def draw_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        self.require_proper()
        return self.prior.draw(size, rng)

    def marginals(self, prior_power: float = 1, data_power: float = 1) -> dict[str, Distribution]:
        """A power of the likelihood is the likelihood of scaled statistics."""
        return self.prior.to_power(prior_power).update(self.seen.scaled(data_power)).marginals()

    def counts(self) -> Parameters:
        return dict.fromkeys(self.prior_share(), self.seen.count)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The class shares and the factors, given the rows. Immutable, with resolved priors only."""

    shares: Shares
    factors: Sequence[Factor]
    estimate: Estimate
    # For each factor, the power of each of its terms: 1, unless the model is tempered.
    powers: Sequence[Floats]

    # Whether its draws may be made in any order, and so in batches.
    draws_independently: ClassVar[bool] = True

    @cached_property
    def joint(self) -> Joint:
        """log p(x, k) of new rows, under the estimate."""
        scorers = [factor.scorer(self.estimate) for factor in self.factors]
        return Joint(self.shares.log_shares(self.estimate), scorers, self.powers)

    def joint_at(self, log_alpha: float) -> Joint:
        """The joint with α in place of each zero count, for rows that no class would allow."""
        return self.joint if log_alpha == -np.inf else self.softened(log_alpha).joint

    def softened(self, log_alpha: float) -> "Posterior":
        factors = [factor.softened(log_alpha) for factor in self.factors]
        return Posterior(self.shares, factors, self.estimate, self.powers)

    def log_evidence(self) -> float:
        """log p(X, y): the parts are independent, so their evidences multiply."""
        return float(sum(part.log_evidence().sum() for part in self.parts))

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Independent draws of every parameter."""
        return Draws([part.draw(size, rng) for part in self.parts])

    def draw_prior(self, size: int, rng: np.random.Generator) -> Draws:
        return Draws([part.draw_prior(size, rng) for part in self.parts])

    def narrowed(self, rows: Rows) -> tuple[Self, Rows]:
        """The posterior with no more parameters than these rows need, and the rows as it reads."""
        pairs = zip(self.factors, rows.values, strict=True)
        factors, values = zip(*(factor.narrowed(x) for factor, x in pairs), strict=True)
        return replace(self, factors=factors), Rows(rows.count, values)

    @property
    def parts(self) -> list[Part]:
        """Everything that has parameters."""
        return [*self.factors, self.shares]

    @property
    def classes(self) -> Sequence[Any]:
        return self.shares.classes

    @property
    def drawn_size(self) -> int:
        """About how many numbers one draw holds."""
        return len(self.classes) * max(1, sum(f.encoding.drawn_width for f in self.factors))

    @property
    def is_proper(self) -> bool:
        return all(part.is_proper for part in self.parts)

    @property
    def has_evidence(self) -> bool:
        return all(part.has_evidence and part.is_proper for part in self.parts)

    def require_proper(self) -> None:
        for part in self.parts:
            part.require_proper()

    def require_labelled(self, what: str) -> None:
        """Raise if unlabelled rows have tied the factors together (inference/unlabelled/)."""

    # A prior on a setting makes a mixture of posteriors (inference/mixture.py). This one is the
    # mixture of itself alone.

    @property
    def hyperparameters(self) -> Mapping[str, Distribution]:
        """The posterior of each setting that has a prior of its own."""
        return {}

    def given(self, hyperparameters: Mapping[str, Floats]) -> "Posterior":
        """The posterior at these values of them, one a draw; with none, at their medians."""
        return self

    def components(self) -> Iterator[tuple[float, "Posterior"]]:
        """The posteriors that this one averages, each after its weight."""
        yield 1.0, self
