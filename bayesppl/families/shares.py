"""The class shares π: one Dirichlet table, whose levels are the classes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.families.base import Assignment, Estimate, Parameters, Smoothing, Variable
from bayesppl.families.categorical import Categorical, CodedBlock


class ClassShares(CodedBlock):
    @classmethod
    def of(cls, classes: Sequence[Any], counts: Floats, class_alpha: Floats) -> "ClassShares":
        if (class_alpha == class_alpha[0]).all():
            family = Categorical(alpha=float(class_alpha[0]))
        else:
            family = Categorical(mu=class_alpha.sum(), base=class_alpha / class_alpha.sum())
        families = Assignment((family,), np.array([0]))
        return cls(
            np.array([-1]), ["(class)"], families, Smoothing(), [classes], counts[None, None]
        )

    def point(self, estimate: Estimate) -> Parameters:
        return super().point(_for_shares(estimate))

    def point_without(self, label: int, weight: float, estimate: Estimate) -> Parameters:
        """The shares with ``weight`` less in one class."""
        counts = self.statistics.copy()
        counts[..., label] -= weight
        return self.holding(counts).point(estimate)

    def describe(self, index: int) -> str:
        return super().describe(index).replace("θ_k", "π").split(", μ =")[0]

    def variables(self) -> Iterator[Variable]:
        if self.width > 1:
            yield Variable("theta", self.names[0], np.arange(self.width))


def _for_shares(estimate: Estimate) -> Estimate:
    # Laplace smoothing, as scikit-learn and e1071 apply it, leaves the class shares alone.
    return Estimate("ml" if estimate.name == "laplace" else estimate.name)
