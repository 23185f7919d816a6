"""A Gibbs sampler: parameters given the classes z, then z given the parameters.

Renaming two classes among the unlabelled rows leads to another mode, which no row-by-row step
would reach. So a Metropolis step proposes that, with the parameters integrated out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from bayesppl.arrays import Floats
from bayesppl.display import progress
from bayesppl.factors.encoding import Rows
from bayesppl.factors.parts import Draws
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
class Chain:
    completion: Completion
    rows: Rows
    rng: np.random.Generator
    # The state: the statistics of the unlabelled rows in their present classes.
    added: Gathered

    def sweep(self) -> tuple[Draws, Floats]:
        """Move on. Returns the parameters drawn, and the class probabilities under them."""
        posterior = self.completion.given(self.added)
        drawn = posterior.draw(1, self.rng)
        joint = joint_of(posterior, drawn)
        proba = predictions.proba(lambda _: joint, self.rows)
        below = proba[:-1].cumsum(axis=0) < self.rng.random(self.rows.count)
        labelled = Labelled(self.rows, below.sum(axis=0, dtype=np.int32))
        self.added = gather(posterior.factors, labelled, len(proba))
        return drawn, proba

    def propose_swap(self) -> None:
        order = np.arange(len(self.added.class_counts))
        pair = self.rng.permutation(order)[:2]
        order[pair] = pair[::-1]
        by_factor = [seen.map(lambda field: field[order]) for seen in self.added.by_factor]
        swapped = Gathered(self.added.class_counts[order], by_factor)
        if -self.rng.exponential() < self.log_joint(swapped) - self.log_joint(self.added):
            self.added = swapped

    def log_joint(self, added: Gathered) -> float:
        """log p(data, z), up to a constant."""
        return sum(map(_log_evidence, self.completion.given(added).parts))

    def warm_up(self) -> Floats:
        """Returns estimates of the log weight of the mode in which it ends."""
        heights = []
        for sweep in range(WARM_UP):
            _, proba = self.sweep()
            if sweep >= WARM_UP - 10:
                heights.append(self.log_joint(self.added) + entr(proba).sum())
            self.propose_swap()
        return np.array(heights)


def _log_evidence(part: Any) -> float:
    # A table's own evidence would put another base in the place of one made of counts.
    pieces = part.prior.log_evidence(part.seen) if part.is_smoothed else part.log_evidence()
    return float(pieces.sum())


def warmed_up(completion: Completion, rows: Rows, seed: int | None) -> list[Chain]:
    """The chains, best first. Each starts from a draw given the labelled rows alone."""
    start, rngs = completion.nothing(rows), np.random.default_rng(seed).spawn(CHAINS)
    chains = [Chain(completion, rows, rng, start) for rng in rngs]
    ranked = sorted(((chain.warm_up(), chain) for chain in chains), key=lambda x: -x[0].mean())
    top, best = ranked[0]
    return [
        replace(chain, added=best.added) if heights.max() < top.min() - HOPELESS else chain
        for heights, chain in ranked
    ]


def impute(chains: Sequence[Chain], usual: Posterior) -> Run:
    """Run the chains until they have mixed. ``usual`` tells the groups of rows apart."""
    numbers = sum(field.size for seen in chains[0].added.by_factor for field in seen)
    kept = int(np.clip(MOST_NUMBERS // (CHAINS * max(1, numbers)), FEWEST_KEPT, MOST_KEPT))
    usual_proba = predictions.proba(usual.joint_at, chains[0].rows)
    for length in LENGTHS:
        run = _run(chains, length, kept, usual_proba)
        if run.mixing.is_enough:
            break
    return run


def _run(chains: Sequence[Chain], length: int, kept: int, usual: Floats) -> Run:
    keeps = set(np.linspace(length - 1, 0, kept, endpoint=False).astype(int).tolist())
    imputed, watched, namings = [], [], Counter[tuple[int, ...]]()
    steps = [(chain, sweep) for chain in chains for sweep in range(length)]
    for chain, sweep in progress(steps, "Imputing classes"):
        if sweep % SWEEPS_PER_SWAP == 0:
            chain.propose_swap()
        drawn, proba = chain.sweep()
        flat = (x.ravel() for part in drawn.parts for x in part.values())
        watched.append(np.concatenate([x[:: 1 + len(x) // WATCHED] for x in flat]))
        if sweep in keeps:
            imputed.append(chain.added)
            namings[renaming(proba, usual)] += 1
    by_chain = np.array(watched).T.reshape(-1, len(chains), length)
    return Run(imputed, Mixing.of(by_chain, 1 - max(namings.values()) / len(imputed)))
