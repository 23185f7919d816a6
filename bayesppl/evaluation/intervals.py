"""Credible intervals for the measures."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesppl.arrays import Floats, Ints
from bayesppl.evaluation.measures import class_mean, mean, outcomes, rates, ratio
from bayesppl.tails import tails

DRAWS = 4000
JEFFREYS = 0.5


def share_interval(hits: Floats, misses: Floats, prob: float) -> Floats:
    """(lower, upper) for a proportion under Jeffreys' prior."""
    bounds = [special.betaincinv(hits + JEFFREYS, misses + JEFFREYS, q) for q in tails(prob)]
    return _closed(np.array(bounds), ratio(hits, hits + misses))


class MeanError(NamedTuple):
    """How a mean varies from sample to sample."""

    variance: float
    skewness: float
    df: float

    @classmethod
    def of(cls, values: Floats, weights: Floats, groups: Ints | None) -> "MeanError":
        """Under frequency weights. Groups are independent, as rows are without them."""
        total = weights.sum()
        deviations = np.where(weights > 0, values - mean(values, weights), 0) / total
        if groups is not None:
            deviations = np.bincount(groups, weights * deviations)
            weights = (np.bincount(groups, weights) > 0).astype(float)
        if (units := weights.sum()) < 2:
            return cls(np.nan, np.nan, np.nan)
        if not (spread := np.sqrt(weights @ deviations**2)):
            return cls(0.0, 0.0, units - 1)
        standard = deviations / spread
        skew = float((weights * standard) @ standard**2)
        return cls(spread**2 * units / (units - 1), skew, units - 1)

    def reach(self, prob: float) -> Floats:
        """(lower, upper) less the mean: Student's t, with Hall's correction for skewness.

        A sample that lacks the rare large losses has both a low mean and a low variance, so the
        plain interval too often falls short.
        """
        t, a = special.stdtrit(self.df, tails(prob)), self.skewness / 6
        if abs(a) > 1e-9:
            t = (1 - np.cbrt(1 - 6 * a * (t + a))) / (2 * a)
        return np.sqrt(self.variance) * t


@dataclass(frozen=True, eq=False)
class ConfusionPosterior:
    """Beliefs about the rates of a confusion matrix, with actual classes in rows.

    ``counts`` are worth that many independent rows. With a ``prevalence``, each row of the matrix
    is rescaled to it.
    """

    counts: Floats
    prevalence: Floats | None
    beta: float
    prob: float

    def accuracy(self) -> Floats:
        """(lower, upper)."""
        right, total = np.trace(self._observed), self._observed.sum()
        if self.prevalence is None:
            return share_interval(right, np.maximum(total - right, 0), self.prob)
        return self._bounds(self._draw(self._mean_prior / 2)[0].sum(axis=1), right / total)

    def by_class(self) -> dict[str, Floats]:
        """(lower, upper) by class, for each rate."""
        tp, fp, fn = outcomes(self.counts)
        hits, false_alarms, misses = outcomes(self._observed)
        observed = rates(hits, false_alarms, misses, self.beta)
        drawn_tp, drawn_fp, drawn_fn = self._draw(JEFFREYS)
        drawn = rates(drawn_tp, drawn_fp, drawn_fn, self.beta)
        if self.prevalence is None:
            precision = share_interval(tp, fp, self.prob)
            tn = np.maximum(self.counts.sum() - tp - fp - fn, 0)
            specificity = share_interval(tn, fp, self.prob)
        else:
            precision, others = (
                self._bounds(drawn["precision"], observed["precision"]),
                1 - self.prevalence,
            )
            specificity = self._bounds(1 - drawn_fp / others, 1 - false_alarms / others).clip(0, 1)
        return {
            "precision": precision,
            "recall": share_interval(tp, fn, self.prob),
            "specificity": specificity,
            "f_score": self._bounds(drawn["f_score"], observed["f_score"]),
        }

    def class_means(self) -> pd.DataFrame:
        """The macro and weighted means of each rate: ``estimate``, ``lower`` and ``upper``."""
        tp, fp, fn = outcomes(self._observed)
        drawn_tp, drawn_fp, drawn_fn = self._draw(self._mean_prior)
        drawn = rates(drawn_tp, drawn_fp, drawn_fn, self.beta)
        typical = rates(drawn_tp.mean(0), drawn_fp.mean(0), drawn_fn.mean(0), self.beta)
        typical_f = np.where(tp + fp + fn > 0, typical["f_score"], np.nan)
        weightings = {"macro": (np.ones(1), np.ones(1)), "weighted": (tp + fn, drawn_tp + drawn_fn)}
        rows = {}
        for kind, (weights, drawn_weights) in weightings.items():
            for name, observed in rates(tp, fp, fn, self.beta).items():
                estimate = class_mean(observed, weights)
                draws = class_mean(np.where(np.isnan(observed), np.nan, drawn[name]), drawn_weights)
                if name == "f_score":
                    # F is concave, so noise in the counts lowers the estimate and then the draws
                    # again. Over many small classes that outgrows the interval.
                    bias = draws.mean() - class_mean(typical_f, np.mean(drawn_weights, axis=0))
                    draws = (draws - 2 * bias).clip(0, 1)
                rows[f"{kind}_{name}"] = [estimate, *self._bounds(draws, estimate)]
        return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "lower", "upper"])

    def balanced_accuracy_mean(self) -> float:
        """The exact posterior mean of the mean recall."""
        support, prior = self.counts.sum(axis=1), self._mean_prior
        return float(((np.diag(self.counts) + prior) / (support + 2 * prior))[support > 0].mean())

    @cached_property
    def _observed(self) -> Floats:
        if self.prevalence is None:
            return self.counts
        return self.counts * (self.prevalence / self.counts.sum(axis=1))[:, None]

    @property
    def _mean_prior(self) -> float:
        # A fixed prior on each of K rates would pull their mean to ½ with the weight of K priors.
        return 2 / max(2, int(np.count_nonzero(self.counts.sum(axis=1))))

    def _draw(self, prior: float) -> tuple[Floats, Floats, Floats]:
        """Posterior (draws, classes) of TP, FP and FN, up to a scale that cancels in every rate.

        Gamma cells make each precision and recall Beta(hits + prior, misses + prior). One class's
        FN is another's FP, so both come from the same draw.
        """
        rng = np.random.default_rng(0)  # An interval is a function of the counts alone.
        tp, fp, fn = rng.gamma(prior, size=(3, len(self.counts), DRAWS))
        if self.prevalence is not None:
            support = self.counts.sum(axis=1)
            fp *= ((1 - self.prevalence) / (support.sum() - support))[:, None]
        for actual, row in enumerate(self.counts):
            predicted = np.flatnonzero(row)
            cells = rng.gamma(row[predicted, None], size=(len(predicted), DRAWS))
            is_wrong = predicted != actual
            tp[actual] += cells[~is_wrong].sum(axis=0)
            fn[actual] += cells[is_wrong].sum(axis=0)
            if self.prevalence is not None:
                scale = self.prevalence[actual] / (tp[actual] + fn[actual])
                tp[actual], fn[actual], cells = (
                    tp[actual] * scale,
                    fn[actual] * scale,
                    cells * scale,
                )
            fp[predicted[is_wrong]] += cells[is_wrong]
        return tp.T, fp.T, fn.T

    def _bounds(self, draws: Floats, estimate: Floats) -> Floats:
        return _closed(np.quantile(draws, tails(self.prob), axis=0), estimate)


def _closed(bounds: Floats, estimate: Floats) -> Floats:
    """Stretch an interval to hold its estimate, as for a perfect score; undefined stays so."""
    return np.array([np.minimum(bounds[0], estimate), np.maximum(bounds[1], estimate)])
