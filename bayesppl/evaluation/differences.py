"""Bayesian tests of whether one model beats another (Benavoli, Corani, Demšar and Zaffalon)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from bayesppl.arrays import Floats
from bayesppl.display import Part, Printable, number
from bayesppl.evaluation.measures import HIGHER_IS_BETTER
from bayesppl.tails import tails

ROUNDING = 1e-12  # Two routes to the same score differ by less than this.
DECISIVE = 0.95
SIGNED_RANK_DRAWS = 50_000
SIGNED_RANK_PRIOR = 0.5


@dataclass(frozen=True, repr=False)
class Difference(Printable):
    """The posterior of ``model``'s score minus ``baseline``'s: Student-t(df, difference, scale).

    ``p_better``, ``p_equal`` and ``p_worse`` speak of ``model``; equal means within ±``rope``.
    ``scale`` is 0 where all splits agree, and NaN where a score is infinite.
    """

    model: str
    baseline: str
    metric: str
    rope: float
    prob: float
    difference: float
    scale: float
    df: int
    lower: float
    upper: float
    p_better: float
    p_equal: float
    p_worse: float
    verdict: str

    @property
    def density(self) -> pd.DataFrame:
        """The posterior ``density`` along ``difference``; empty where it has no spread."""
        if not self.scale > 0:
            return pd.DataFrame({"difference": [], "density": []})
        posterior = stats.t(self.df, self.difference, self.scale)
        grid = np.linspace(posterior.ppf(0.002), posterior.ppf(0.998), 401)
        return pd.DataFrame({"difference": grid, "density": posterior.pdf(grid)})

    def parts(self) -> Iterator[Part]:
        metric = self.metric.replace("_", " ")
        opening = f"{self.model} against {self.baseline}: {self.verdict}."
        if np.isnan(self.difference):
            yield f"{opening} The {metric} of both is infinite; compare their error instead."
        elif np.isinf(self.difference):
            loser = self.model if self.p_worse else self.baseline
            yield f"{opening} The {metric} of {loser} is infinite."
        elif self.verdict == "identical":
            yield f"{opening} Their {metric} is the same in every split."
        else:
            yield (
                f"{opening} The difference in {metric} is {number(self.difference)} "
                f"({100 * self.prob:g}% interval {number(self.lower)} to {number(self.upper)}). "
                f"The probabilities of better, equal within ±{self.rope:g} and worse are "
                f"{self.p_better:.3f}, {self.p_equal:.3f} and {self.p_worse:.3f}."
            )


def correlated_t_test(
    scores: dict[str, Floats], test_share: float, metric: str, rope: float, prob: float
) -> Difference:
    """Compare the first of two models' paired scores with the second.

    Training parts overlap, so the mean of n differences has scale² = s²(1/n + ρ/(1 − ρ)), where
    ρ is the test share.
    """
    (model, ours), (baseline, theirs) = scores.items()
    with np.errstate(invalid="ignore"):
        differences = ours - theirs
        mean, n = float(differences.mean()), len(differences)
        scale = float(differences.std(ddof=1) * np.sqrt(1 / n + test_share / (1 - test_share)))
    identical = bool((abs(differences) < ROUNDING).all())
    if identical:
        mean = scale = 0.0
    gain = mean if HIGHER_IS_BETTER[metric] else -mean
    lower = upper = mean
    if scale > 0:
        lower, upper = (mean + scale * special.stdtrit(n - 1, tails(prob))).tolist()
        better, worse = special.stdtr(n - 1, (np.array([gain, -gain]) - rope) / scale).tolist()
    elif np.isnan(mean):
        better = worse = np.nan
    else:
        better, worse = float(gain > rope), float(gain < -rope)
    chances = better, float(np.maximum(1 - better - worse, 0)), worse
    answer = "identical" if identical else verdict(*chances)
    return Difference(
        model, baseline, metric, rope, prob, mean, scale, n - 1, lower, upper, *chances, answer
    )


def signed_rank_test(gains: Floats, rope: float, rng: np.random.RandomState) -> Floats:
    """The chances that better, equal or worse is the likeliest outcome on a new table.

    The gains, one a table, get Dirichlet weights along with a prior pseudo-table at 0. Each draw
    votes for the region that holds most of the weighted pairwise means.
    """
    if not len(gains):
        return np.full(3, np.nan)
    if not gains.any():
        return np.array([0.0, 1.0, 0.0])
    weights = rng.dirichlet(np.r_[SIGNED_RANK_PRIOR, np.ones(len(gains))], SIGNED_RANK_DRAWS)
    with np.errstate(invalid="ignore"):
        sums = np.add.outer(np.r_[0, gains], np.r_[0, gains])
    sums[np.isnan(sums)] = 0  # An infinite win and an infinite loss cancel.
    better, worse = (
        (weights @ np.heaviside(side - 2 * rope, 0.5) * weights).sum(axis=1)
        for side in (sums, -sums)
    )
    votes = np.argmax([better, 1 - better - worse, worse], axis=0)
    return np.bincount(votes, minlength=3) / SIGNED_RANK_DRAWS


def verdict(better: float, equal: float, worse: float) -> str:
    if np.isnan(better):
        return "undefined"
    chances = {"better": better, "practically equal": equal, "worse": worse}
    return next((word for word, chance in chances.items() if chance >= DECISIVE), "undecided")
