"""Learning μ: the value of highest evidence, or a posterior under a prior of its own."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesppl.arrays import Flags, Floats
from bayesppl.inference.mixture import Mixture, MuPosterior, along, evidence_along_mu, with_mu
from bayesppl.model import Posterior

# An optimum at 0 or infinity is reported as such, and the model stands at the end of this range.
LOWEST, HIGHEST = 1e-8, 1e10
COARSE, _STEP = np.linspace(np.log(LOWEST), np.log(HIGHEST), 43, retstep=True)
REACH = 1.25 * _STEP


class Decided(NamedTuple):
    """A posterior whose every μ is known, and what was learned, as `NaiveBayes.mu_` gives it."""

    posterior: Posterior
    learned: float | pd.Series | MuPosterior | None = None
    # The number at which a μ that all columns share, and that the data decided, stands.
    shared: float | None = None


def decide_mu(posterior: Posterior, setting: Any) -> Decided:
    """Learn whatever the model's ``mu=`` and the families leave to the data."""
    by_column: dict[Hashable, float] = {}
    factors = list(posterior.factors)
    learners: list[tuple[int, Any]] = [(f, x) for f, x in enumerate(factors) if x.learns_mu]
    for f, factor in learners:
        at = partial(factor.with_mu, own=True)
        best = best_mu(partial(along, factor, at=at), len(factor.priors.learns))
        factors[f], names = at(best), factor.encoding.evidence_names
        by_column |= {names[t]: reported(best[t]) for t in np.flatnonzero(factor.priors.learns)}
    posterior = replace(posterior, factors=factors) if learners else posterior
    if is_shared_and_learned(setting) and any(factor.follows_mu for factor in factors):
        if isinstance(setting, str):
            shared = float(best_mu(partial(evidence_along_mu, factors))[0])
            return Decided(with_mu(posterior, shared), reported(shared), shared)
        mixture = Mixture.of(posterior, setting)
        return Decided(mixture, mixture.mu, mixture.mu.median())
    return Decided(posterior, pd.Series(by_column, name="mu") if by_column else None)


def is_shared_and_learned(setting: object) -> bool:
    return hasattr(setting, "logpdf") or (isinstance(setting, str) and setting == "evidence")


def best_mu(log_evidence: Callable[[Floats], Floats], size: int = 1) -> Floats:
    """Maximise ``size`` curves at once. The function maps μ (points × size) to the same shape.

    A curve that does not depend on μ gets 1.
    """
    start, is_inside = coarse_best(log_evidence(np.exp(COARSE)[:, None].repeat(size, axis=1)))
    refined = refined_best(lambda log_mu: log_evidence(np.exp(log_mu)), start)
    return np.select([is_inside, start < 0, start > 0], [np.exp(refined), LOWEST, HIGHEST], 1.0)


def coarse_best(heights: Floats) -> tuple[Floats, Flags]:
    """From curves on the `COARSE` grid: each one's best log μ, and whether that is a peak."""
    # Towards either end the curve levels off into rounding noise.
    noise = 1e-7 + 1e-11 * np.abs(heights.max(axis=0))
    at_low, at_high = heights[[0, -1]] >= heights.max(axis=0) - noise
    ends = [0.0, COARSE[0], COARSE[-1]]
    best = np.select([at_low & at_high, at_low, at_high], ends, COARSE[heights.argmax(axis=0)])
    return best, ~(at_low | at_high)


def refined_best(height: Callable[[Floats], Floats], start: Floats) -> Floats:
    """The peaks in log μ within `REACH` of these, on ever finer grids."""
    best, step = start, _STEP
    for _ in range(6):
        grid = best + np.linspace(-step, step, 11)[:, None]
        best, step = grid[height(grid).argmax(axis=0), np.arange(len(best))], step / 5
    return best


def reported(mu: float) -> float:
    """A learned μ, with the ends of the search shown as 0 and infinity."""
    return {LOWEST: 0.0, HIGHEST: np.inf}.get(mu, float(mu))
