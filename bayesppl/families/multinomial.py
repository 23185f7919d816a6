"""A block of word counts as one table."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.compiled import formula, kernel, log_of_sum
from bayesppl.data.table import Table
from bayesppl.families.base import Assignment, Block, Estimate, Parameters, Scorer, weigh
from bayesppl.families.dirichlet import WIDE, DirichletBlock, DirichletFamily, log_rising
from bayesppl.families.sparse import SparseRows, read_counts


@dataclass(frozen=True, repr=False)
class Multinomial(DirichletFamily):
    """Each word of a row | k ~ Categorical(θ_k);  θ_k ~ Dirichlet(μ · base) over the columns.

    All the columns of this family form one block of counts, dense or sparse, and one term called
    "words". The predictive is Dirichlet-multinomial, so a word's repeats count for less than its
    first use. Densities are those of the sequence of words, with no multinomial coefficient.
    """


class MultinomialBlock(DirichletBlock, family=Multinomial):
    likelihood = "Multinomial"
    accepts_sparse = True

    @property
    def term_names(self) -> Sequence[Hashable]:
        return ["words"]

    @property
    def evidence_names(self) -> Sequence[Hashable]:
        return self.term_names

    @cached_property
    def arities(self) -> Ints:
        return np.array([len(self.positions)])

    def table_levels(self, index: int) -> Sequence[Any]:
        return self.names

    def table_families(self) -> Iterator[tuple[DirichletFamily, Ints]]:
        family, *others = (family for family, _ in self.families.groups())
        if any(other != family for other in others):
            raise ValueError("The Multinomial columns form one table, so give them one prior.")
        yield family, np.array([0])

    def empty_columns(self) -> Flags:
        return np.zeros(len(self.positions), np.bool_)

    def rows_seen(self) -> None:
        return None

    def read(self, table: Table) -> SparseRows:
        counts, has_missing = read_counts(table, self.positions, self.names)
        return replace(counts, data=np.nan_to_num(counts.data)) if has_missing else counts

    def gather(self, values: SparseRows, labels: Ints, weights: Floats, classes: int) -> Floats:
        return values.sums_by_class(labels, weights, classes)[None]

    def narrowed(self, values: SparseRows) -> tuple[Block, SparseRows]:
        if self.width <= WIDE:
            return self, values
        _, words, data = values.entries()
        used, indices = np.unique(words, return_inverse=True)
        counts, prior = self.lumped(0, used)
        width = counts.shape[1]
        families = Assignment((Multinomial(**prior),), np.zeros(width, np.intp))
        block = MultinomialBlock(
            np.arange(width), range(width), families, self.smoothing, (), counts[None]
        )
        return block, SparseRows(
            data, indices.astype(np.int32), values.indptr - values.indptr[0], width
        )

    def scorer_given(self, parameters: Parameters) -> Scorer:
        return partial(_score, np.ascontiguousarray(parameters["theta"].T))

    def scorer(self, estimate: Estimate) -> Scorer:
        if self._proper(estimate).name != "predictive":
            return super().scorer(estimate)
        concentration = np.ascontiguousarray(self.concentration.T)
        return partial(
            _score_bursts, concentration, np.log(concentration), concentration.sum(axis=0)
        )

    def _proper(self, estimate: Estimate) -> Estimate:
        """With no pseudo-counts there is no posterior to integrate over."""
        is_improper = estimate.name == "predictive" and not self.mu.all()
        return estimate._replace(name="plugin") if is_improper else estimate

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer | None:
        if not self.has_shortcut(estimate) or self._base_parts[1].any():
            return None
        estimate = self._proper(estimate)
        of_others = self.scorer(estimate)
        before = self.mass(estimate, self.counts[label], self.pseudo_counts)

        def score(values: SparseRows, powers: Floats | None) -> Floats:
            rows, words, x = values.entries()
            by_row = partial(np.bincount, rows, minlength=len(values))
            mass = self.mass(
                estimate, self.counts[label, words] - weight * x, self.pseudo_counts[words]
            )
            total = before.sum() - by_row(before[words] - mass)
            with np.errstate(divide="ignore", invalid="ignore"):
                if estimate.name == "predictive":
                    own = by_row(log_rising(mass, x)) - log_rising(total, by_row(x))
                else:
                    unseen = estimate.log_alpha + np.log(self.width * self.base[words])
                    logs = np.where(mass > 0, np.log(mass), unseen)
                    own = by_row(np.where(x > 0, x * logs, 0)) - by_row(x) * np.log(total)
            terms = of_others(values, None)
            terms[0, label] = own
            return np.where(total > 1e-3 * before.sum(), weigh(terms, powers), np.nan)

        return score


def _score(log_theta: Floats, values: SparseRows, powers: Floats | None) -> Floats:
    return weigh(values.times(log_theta)[None], powers)


def _score_bursts(
    concentration: Floats, logs: Floats, totals: Floats, values: SparseRows, powers: Floats | None
) -> Floats:
    out = np.zeros((len(values), len(totals)))
    _dirichlet_multinomial(*values.arrays, concentration, logs, totals, out)
    return weigh(out.T[None], powers)


@formula
def _log_rising(a: float, n: float) -> float:
    """`log_rising` for a kernel, by Stirling's series where log Γ would cancel."""
    if a < 1000:
        return math.lgamma(a + n) - math.lgamma(a)
    series = (a - 0.5) * log_of_sum(1.0, n / a) + n * (log_of_sum(0.0, a + n) - 1)
    return series + (1 / (a + n) - 1 / a) / 12 - (1 / (a + n) ** 3 - 1 / a**3) / 360


@kernel
def _dirichlet_multinomial(
    data: np.ndarray,
    indices: Ints,
    indptr: Ints,
    concentration: Floats,
    logs: Floats,
    totals: Floats,
    out: Floats,
) -> None:
    for i in range(len(out)):
        length = 0.0
        for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            word, x = np.uint32(indices[j]), np.float64(data[j])
            length += x
            if x == 1:
                for k in range(len(totals)):
                    out[i, k] += logs[word, k]
            elif x <= 8 and x == np.floor(x):
                for k in range(len(totals)):
                    product = 1.0
                    for repeat in range(int(x)):
                        product *= concentration[word, k] + repeat
                    out[i, k] += log_of_sum(0.0, product)
            else:
                for k in range(len(totals)):
                    out[i, k] += _log_rising(concentration[word, k], x)
        for k in range(len(totals)):
            out[i, k] -= _log_rising(totals[k], length)
