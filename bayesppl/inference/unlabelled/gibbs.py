"""A Gibbs sampler: parameters given the classes z, then z given the parameters.

Renaming two classes among the unlabelled rows leads to another mode, which no row-by-row step
would reach. So a Metropolis step proposes that, with the parameters integrated out.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from bayesppl.arrays import Floats
from bayesppl.display import progress
from bayesppl.factors.encoding import Rows
from bayesppl.factors.factor import Factor
from bayesppl.factors.parts import Draws, Parameters, Shares
from bayesppl.inference import predictions
from bayesppl.inference.draws import joint_of
from bayesppl.inference.gathering import Gathered, Labelled, gather
from bayesppl.inference.unlabelled.completion import Completion
from bayesppl.inference.unlabelled.mixing import Mixing, renaming
from bayesppl.model import Posterior

CHAINS, WARM_UP = 4, 60
# Each chain's sweeps. A run that falls short is the warm-up of the next.
LENGTHS = (200, 600, 1800)
SWEEPS_PER_SWAP = 5
# The imputations kept of each chain: fewer, where their statistics would be too many numbers.
MOST_KEPT, FEWEST_KEPT, MOST_NUMBERS = 100, 2, 2**24
# The most numbers of each parameter whose mixing is measured.
WATCHED = 24
# A chain that ends its warm-up this many nats below the best is in a mode of no weight.
HOPELESS = 20


class Run(NamedTuple):
    """The statistics of the unlabelled rows under each imputation, one chain after another."""

    imputed: list[Gathered]
    mixing: Mixing


@dataclass(eq=False)
class Chains:
    """They move together, along a leading axis, so that a sweep of all costs the calls of one."""

    completion: Completion
    rows: Rows
    rng: np.random.Generator
    # The state: the statistics of the unlabelled rows in their present classes.
    added: Gathered

    @cached_property
    def _copies(self) -> Rows:
        return self.rows[np.tile(np.arange(self.rows.count), CHAINS)]

    def sweep(self) -> tuple[Draws, Floats]:
        """Move on. Returns the parameters drawn, and the probabilities chains × classes × rows."""
        posterior = self.completion.given(self.added)
        parameters = [self._draw(factor) for factor in posterior.factors]
        log_shares = posterior.shares.draw(1, self.rng)["theta"].reshape(CHAINS, 1, -1)
        drawn = Draws([*parameters, {"theta": log_shares}])
        classes = len(posterior.classes)
        joint = joint_of(replace(posterior, factors=self.completion.resolved or ()), drawn)
        proba = joint.total(self.rows).reshape(CHAINS, classes, -1)
        proba -= proba.max(axis=1, keepdims=True)
        np.exp(proba, out=proba)
        proba /= proba.sum(axis=1, keepdims=True)
        below = proba[:, :-1].cumsum(axis=1) < self.rng.random((CHAINS, 1, self.rows.count))
        # Each chain's classes are gathered as classes apart.
        labels = (below.sum(axis=1) + classes * np.arange(CHAINS)[:, None]).astype(np.int32)
        apart = gather(posterior.factors, Labelled(self._copies, labels.ravel()), CHAINS * classes)
        self.added = _mapped(apart, lambda x: x.reshape(CHAINS, classes, *x.shape[1:]))
        return drawn, proba

    def _draw(self, factor: Factor[Any]) -> Parameters:
        if factor.families[0].is_multivariate:
            draws = [one.draw(1, self.rng) for one in _at_once_or_by_chain(factor)]
            return {name: np.concatenate([draw[name] for draw in draws]) for name in draws[0]}
        # A belief takes its leading axis for that of the draws, or puts theirs before it.
        return {
            name: x[0] if x.ndim > 3 else x for name, x in factor.draw(CHAINS, self.rng).items()
        }

    def propose_swap(self) -> None:
        before, each = self.added, np.arange(CHAINS)[:, None]
        same = np.indices(before.class_counts.shape)[1]
        pairs, swapped = self.rng.permuted(same, axis=1)[:, :2], same.copy()
        swapped[each, pairs] = pairs[:, ::-1]
        gain = self.log_joint(_mapped(before, lambda x: x[each, swapped])) - self.log_joint(before)
        order = np.where((gain > -self.rng.exponential(size=CHAINS))[:, None], swapped, same)
        self.added = _mapped(before, lambda x: x[each, order])

    def log_joint(self, added: Gathered) -> Floats:
        """Each chain's log p(data, z), up to a constant."""
        posterior = self.completion.given(added)
        parts = [*map(_at_once_or_by_chain, posterior.factors), [posterior.shares]]
        pieces = (np.array([_log_evidence(one) for one in part]) for part in parts)
        return np.sum([x.reshape(CHAINS, -1).sum(axis=1) for x in pieces], axis=0)

    def one(self, chain: int) -> Gathered:
        return _mapped(self.added, lambda x: x[chain].copy())


def _mapped(gathered: Gathered, function: Callable[[Floats], Floats]) -> Gathered:
    return Gathered(function(gathered.class_counts), [x.map(function) for x in gathered.by_factor])


def _at_once_or_by_chain(factor: Factor[Any]) -> Sequence[Factor[Any]]:
    """A group's matrices need not broadcast over chains."""
    if not factor.families[0].is_multivariate:
        return [factor]
    by_chain = zip(*factor.seen, strict=True)
    return [factor.under_same_prior(factor.statistics(*fields)) for fields in by_chain]


def _log_evidence(part: Any) -> Floats:
    # A table's own evidence would put another base in the place of one made of counts.
    is_table = part.is_smoothed or isinstance(part, Shares)
    return part.prior.log_evidence(part.seen) if is_table else part.log_evidence()


def warmed_up(completion: Completion, rows: Rows, seed: int | None) -> Chains:
    """The chains, best first. Each starts from a draw given the labelled rows alone."""
    start = _mapped(completion.nothing(), lambda x: np.array([x] * CHAINS))
    chains, found = Chains(completion, rows, np.random.default_rng(seed), start), []
    for sweep in range(WARM_UP):
        _, proba = chains.sweep()
        if sweep >= WARM_UP - 10:  # This estimates the log weight of the chain's mode.
            found.append(chains.log_joint(chains.added) + entr(proba).sum(axis=(1, 2)))
        chains.propose_swap()
    heights = np.array(found).T
    ranked = np.argsort(-heights.mean(axis=1))
    is_hopeless = heights[ranked].max(axis=1) < heights[ranked[0]].min() - HOPELESS
    sources = np.where(is_hopeless, ranked[0], ranked)
    return replace(chains, added=_mapped(chains.added, lambda x: x[sources]))


def impute(chains: Chains, usual: Posterior) -> Run:
    """Run the chains until they have mixed. ``usual`` tells the groups of rows apart."""
    numbers = sum(field.size for seen in chains.added.by_factor for field in seen)
    kept = int(np.clip(MOST_NUMBERS // max(1, numbers), FEWEST_KEPT, MOST_KEPT))
    usual_proba = predictions.proba(usual.joint_at, chains.rows)
    for length in LENGTHS:
        run = _run(chains, length, kept, usual_proba)
        if run.mixing.is_enough:
            break
    return run


def _run(chains: Chains, length: int, kept: int, usual: Floats) -> Run:
    keeps = set(np.linspace(length - 1, 0, kept, endpoint=False).astype(int).tolist())
    by_sweep, watched, namings = [], [], Counter[tuple[int, ...]]()
    for sweep in progress(range(length), "Imputing classes"):
        if sweep % SWEEPS_PER_SWAP == 0:
            chains.propose_swap()
        drawn, proba = chains.sweep()
        flat = (x.reshape(CHAINS, -1) for part in drawn.parts for x in part.values())
        watched.append(np.hstack([x[:, :: 1 + x.shape[1] // WATCHED] for x in flat]))
        if sweep in keeps:
            by_sweep.append([chains.one(chain) for chain in range(CHAINS)])
            namings.update(renaming(own, usual) for own in proba)
    imputed = [one for by_chain in zip(*by_sweep, strict=True) for one in by_chain]
    return Run(imputed, Mixing.of(np.array(watched).T, 1 - max(namings.values()) / len(imputed)))
