"""Leave-one-out where μ is learned again without each row, from a few passes over all the rows.

By the chain rule, the evidence of the other rows is that of all of them less the row's own term:

    log p(others | μ) = log p(all | μ) − log p(row | others, μ)

Both are smooth in log μ, so their values at a few nodes give them between the nodes, to rounding.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebval, chebvander
from scipy import sparse
from scipy.special import logsumexp

from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import chunks
from bayesppl.factors.encoding import Rows
from bayesppl.factors.parts import Estimate
from bayesppl.factors.scorers import Scorer, Terms
from bayesppl.inference import predictions
from bayesppl.inference.gathering import Labelled
from bayesppl.inference.leave_one_out import Answers, leave_one_out, leave_one_out_deciding
from bayesppl.inference.mixture import MuPosterior
from bayesppl.model import Posterior
from bayesppl.tuning.mu import (
    COARSE,
    REACH,
    coarse_best,
    decide_mu,
    is_shared_and_learned,
    refined_best,
)

NODES = chebpts1(18)
_TO_COEFFICIENTS = np.linalg.inv(chebvander(NODES, len(NODES) - 1))
# The most terms, nodes × terms × classes × rows, that are held at once.
MOST_TERMS = 2**25
PREDICTIVE = Estimate("predictive")


def leave_one_out_learning_mu(
    posterior: Posterior, setting: Any, data: Labelled, question: predictions.Question
) -> Answers:
    """The answer for each row from the others, under the μ that they alone would learn.

    ``posterior`` is the one before μ is decided, and ``setting`` is the model's ``mu=``.
    """
    if posterior.estimate.name == "ml":  # No μ makes a difference.
        return leave_one_out(posterior, data, question)
    curves = Curves(posterior, data, is_shared_and_learned(setting))
    has_prior = curves.is_shared and not isinstance(setting, str)
    if not curves.can_be_subtracted() or (
        has_prior and (curves.count > 1 or posterior.estimate.name != "predictive")
    ):
        decide = partial(decide_mu, setting=setting)
        return leave_one_out_deciding(posterior, data, question, lambda x: decide(x).posterior)
    score = partial(_at_best_mu, curves)
    if has_prior:
        score = partial(_over_mu, curves, decide_mu(posterior, setting).learned)  # type: ignore[arg-type]
    rows, per_row = np.arange(data.rows.count), len(curves.powers) * len(posterior.classes)
    spans = chunks(len(rows), MOST_TERMS // (len(NODES) * per_row))
    scores = np.hstack([score(rows[span]) for span in spans])

    others = [f for f in range(len(posterior.factors)) if f not in curves.moving]
    factors: list[Any] = [*(posterior.factors[f] for f in others), _Scored()]
    powers = [*(posterior.powers[f] for f in others), np.ones(1)]
    values = Rows(len(rows), [*(data.rows.values[f] for f in others), scores.T])
    rest = replace(posterior, factors=factors, powers=powers)
    return leave_one_out(rest, data._replace(rows=values), question)


class _Scored:
    """Stands for the factors that depend on μ. Its values are their scores, rows × classes."""

    def softened(self, log_alpha: float) -> Self:
        return self

    def scorer_without(self, label: int, weight: float, estimate: Estimate) -> Scorer:
        return Terms(lambda scores: scores.T[None].copy())


class Curves:
    """The factors that depend on a learned μ, with a curve along log μ for each such μ.

    Curve 0 is that of the shared μ, if there is one. A term that depends on no μ joins it.
    """

    def __init__(self, posterior: Posterior, data: Labelled, is_shared: bool) -> None:
        self.posterior, factors = posterior, list[Any](posterior.factors)
        self.is_shared = is_shared and any(factor.follows_mu for factor in factors)
        self.moving = [
            f for f, x in enumerate(factors) if x.learns_mu or (is_shared and x.follows_mu)
        ]
        self.factors = [factors[f] for f in self.moving]
        self.data = data._replace(
            rows=Rows(data.rows.count, [data.rows.values[f] for f in self.moving])
        )
        self.powers = np.concatenate([posterior.powers[f] for f in self.moving])
        # For each factor, the curve of each of its tables.
        self.curve_of: list[Ints] = []
        self.count = int(self.is_shared)
        for learns in (factor.priors.learns for factor in self.factors):
            self.curve_of.append(np.where(learns, self.count + learns.cumsum() - 1, 0))
            self.count += int(learns.sum())

    def can_be_subtracted(self) -> bool:
        """The chain rule takes whole rows out, and a mode has corners where a count crosses 1."""
        return (
            self.posterior.estimate.name != "map"
            and self.data.full_weights().min() >= 1
            and all(factor.obeys_chain_rule for factor in self.factors)
            and all(
                len(x.encoding.term_names) == len(curves) or not x.learns_mu
                for x, curves in zip(self.factors, self.curve_of, strict=True)
            )
        )

    def at(self, log_mu: Floats, rows: Ints, with_scores: bool) -> tuple[Floats, Floats]:
        """At one μ a curve: the evidence of the others, curves × rows; and, if wanted, the rows'
        tempered scores, curves × classes × rows."""
        mu, factors, evidence = np.exp(log_mu), [], np.zeros(self.count)
        for factor, curves in zip(self.factors, self.curve_of, strict=True):
            factor = factor.with_mu(mu[0]) if self.is_shared else factor
            factors.append(factor.with_mu(mu[curves], own=True) if factor.learns_mu else factor)
            evidence += np.bincount(curves, factors[-1].log_evidence(), self.count)
        terms = self._terms(factors, PREDICTIVE, rows)
        own = self._by_curve(terms[:, self.data.labels[rows], np.arange(len(rows))])
        if not with_scores:
            return evidence[:, None] - own, np.empty(0)
        if self.posterior.estimate.name != "predictive":
            terms = self._terms(factors, self.posterior.estimate, rows)
        return evidence[:, None] - own, self._by_curve(terms * self.powers[:, None, None])

    def _terms(self, factors: list[Any], estimate: Estimate, rows: Ints) -> Floats:
        ones = [np.ones(len(self.posterior.powers[f])) for f in self.moving]
        posterior = Posterior(self.posterior.shares, factors, estimate, ones)
        terms = np.empty((len(self.powers), len(posterior.classes), len(rows)))
        for part, found in leave_one_out(posterior, self.data, predictions.terms, len(terms), rows):
            terms[..., rows.searchsorted(part)] = found[1:]
        return terms

    def _by_curve(self, by_term: Floats) -> Floats:
        if self.count == 1:
            return by_term.sum(axis=0, keepdims=True)
        pairs = zip(self.curve_of, self.moving, strict=True)
        curves = np.concatenate([x[: len(self.posterior.powers[f])] for x, f in pairs])
        member = sparse.csc_array((np.ones(len(curves)), curves, np.arange(len(curves) + 1)))
        return (member @ by_term.reshape(len(curves), -1)).reshape(-1, *by_term.shape[1:])


def _at_best_mu(curves: Curves, rows: Ints) -> Floats:
    """The rows' scores, classes × rows, at the μ of highest evidence without each."""
    coarse = [curves.at(np.full(curves.count, log_mu), rows, False)[0] for log_mu in COARSE]
    start, is_peak = coarse_best(np.array(coarse))
    scores = np.zeros((len(curves.posterior.classes), len(rows)))
    waiting = np.ones(start.shape, np.bool_)
    # Most rows leave the best μ near where it was, so one set of nodes serves them all.
    while len(near := np.flatnonzero(waiting.any(axis=0))):
        centre = start[np.arange(curves.count), waiting.argmax(axis=1)]
        served = (waiting & (start == centre[:, None]))[:, near]
        near, served = near[served.any(axis=0)], served[:, served.any(axis=0)]
        at_nodes = [curves.at(centre + REACH * node, rows[near], True) for node in NODES]
        evidence, score = (
            np.tensordot(_TO_COEFFICIENTS, x, 1) for x in zip(*at_nodes, strict=True)
        )
        flat = evidence.reshape(len(NODES), -1)
        offset = refined_best(lambda x: chebval(x / REACH, flat, False), np.zeros(flat.shape[1]))  # noqa: B023
        offset = np.where(is_peak[:, near], offset.reshape(served.shape), 0)
        found = chebval(offset[:, None] / REACH, score, False)
        scores[:, near] += np.where(served[:, None], found, 0).sum(axis=0)
        waiting[:, near] &= ~served
    return scores


def _over_mu(curves: Curves, mu: MuPosterior, rows: Ints) -> Floats:
    """Likewise, averaged over μ's posterior without each row, on the nodes of the whole one."""
    log_weights, total = [], np.full((len(curves.posterior.classes), len(rows)), -np.inf)
    for node, log_weight in zip(mu.nodes, mu.log_prior_weights, strict=True):
        (evidence,), (score,) = curves.at(np.log([node]), rows, True)
        log_weights.append(log_weight + evidence)
        total = np.logaddexp(total, log_weights[-1] + score)
    return total - logsumexp(log_weights, axis=0)
