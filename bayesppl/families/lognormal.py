"""Positive columns whose logs are Normal."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesppl.arrays import Flags, Floats
from bayesppl.data.table import Table
from bayesppl.families.base import Estimate, Scorer, weigh
from bayesppl.families.normal import Normal, NormalBlock
from bayesppl.families.support import require_outside, supported


@dataclass(frozen=True, repr=False)
class LogNormal(Normal):
    """log x | k ~ Normal(m_k, σ²_k), with the prior of `Normal` on the scale of log x.

    Densities are those of x itself, so evidence is comparable with other families'. A value of 0
    or less is an error, or with ``outside="missing"`` is left out with a warning.
    """

    outside: str = "error"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_outside(self.outside)


class LogNormalBlock(NormalBlock, family=LogNormal):
    def read(self, table: Table) -> Floats:
        values = table.numbers(self.positions)[:]
        return np.log(supported(self, values, values <= 0, "a value of 0 or less"))

    def _scorer(
        self, centre: Floats, spread: Floats, nu: Floats | None, influence: Flags
    ) -> Scorer:
        return partial(_with_jacobian, super()._scorer(centre, spread, nu, influence), influence)

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer:
        of_logs = super().scorer_without(label, weight, estimate)
        return partial(_with_jacobian, of_logs, self._influence(estimate))

    def plausible(self, grid: Floats) -> Floats:
        return grid[grid > 0]

    def log_evidence(self) -> Floats:
        n, mean_log, _ = self.overall
        return super().log_evidence() - n * mean_log * self.active

    def describe(self, index: int) -> str:
        return ("Log" if self.active[index] else "") + super().describe(index)


def _with_jacobian(
    of_logs: Scorer, influence: Flags, logs: Floats, powers: Floats | None
) -> Floats:
    return of_logs(logs, powers) - weigh((logs * influence).T[:, None], powers)
