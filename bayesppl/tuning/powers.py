"""Attribute weights: a power for each column's likelihood, fitted on leave-one-out terms."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bayesppl.arrays import Floats, Ints
from bayesppl.inference import predictions
from bayesppl.inference.gathering import Labelled, gather
from bayesppl.inference.leave_one_out import leave_one_out
from bayesppl.model import Posterior

# The penalty on a power's distance from the mean power is quadratic with this precision up to
# about the knee, and linear beyond it, so that a few decisive columns can stand far out.
SHRINKAGE, KNEE = 8.0, 0.25
# The precision of the mean power about 1.
SHARED_SHRINKAGE = 0.25
# On n rows an added term's penalty is that of its power over n / (n + this), since a few rows are
# too easy to separate.
CAUTION_ROWS = 100
# With more columns than this for each row, the powers are checked on held-out folds.
CROWDED, FOLDS = 0.4, 5
# Those few rows gain about this many nats by luck, so the least scale so near the best is taken.
CHANCE_GAIN = 1.0
# Past this many leave-one-out terms (rows × columns × classes), a sample of rows stands for all.
MOST_TERMS = 30_000_000
_FEWEST_ROWS = 2_000


def count_terms(posterior: Posterior) -> int:
    return sum(map(len, posterior.powers))


def sample_of_rows(rows: int, terms_a_row: int) -> Ints:
    size = max(_FEWEST_ROWS, MOST_TERMS // terms_a_row)
    if size >= rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def learn_powers(
    posterior: Posterior, data: Labelled, shared: bool, own_factors: int | None = None
) -> Floats:
    """The powers ≥ 0 that maximise Σ log p(class | row, the other rows), less their penalty.

    Those of the first ``own_factors`` shrink toward their mean, and those of added ones toward 0.
    """
    learn = partial(_penalised_powers, shared=shared, own_factors=own_factors)
    powers = learn(posterior, data)
    is_crowded = sum(map(len, posterior.powers[:own_factors])) > CROWDED * data.full_weights().sum()
    can_refit = data.rows.count >= FOLDS and all(f.is_additive for f in posterior.factors)
    if is_crowded and can_refit and not shared:
        return powers * _held_out_scale(posterior, data, learn)
    return powers


def _held_out_scale(
    posterior: Posterior, data: Labelled, learn: Callable[[Posterior, Labelled], Floats]
) -> float:
    """The factor from 0 to 1 on all the powers that suits rows on which none was fitted.

    Among many columns, some agree with the classes by luck, in their leave-one-out terms too. Only
    rows that had no part in the statistics or in the powers can show how much of the fit that is.
    """
    # Dealing the rows out by class and by density makes the folds independent of their order.
    density = predictions.answer(posterior, predictions.joint_log_proba, data.rows).max(axis=1)
    order, classes = np.lexsort([density, data.labels]), len(posterior.classes)
    ends = np.cumsum(list(map(len, posterior.powers)))[:-1]
    log_shares, scores = posterior.joint.log_shares, np.empty((len(order), classes))
    for tested in (order[fold::FOLDS] for fold in range(FOLDS)):
        part = data.take(np.setdiff1d(order, tested))
        pairs = zip(
            posterior.factors, gather(posterior.factors, part, classes).by_factor, strict=True
        )
        trained = replace(posterior, factors=[f.with_statistics(seen) for f, seen in pairs])
        trained = replace(trained, powers=np.split(learn(trained, part), ends))
        scores[tested] = predictions.answer(trained, predictions.log_proba, data.rows[tested])
    scores, own = np.maximum(scores, -700) - np.maximum(log_shares, -700), data.labels[:, None]

    def loss(scale: float) -> float:
        log_proba = log_softmax(np.maximum(log_shares, -700) + scale * scores, axis=1)
        return -data.full_weights() @ np.take_along_axis(log_proba, own, axis=1)[:, 0]

    scales = np.linspace(0, 1, 101)
    losses = np.array(list(map(loss, scales)))
    return float(scales[np.argmax(losses <= losses.min() + CHANCE_GAIN)])


def _penalised_powers(
    posterior: Posterior, data: Labelled, shared: bool, own_factors: int | None
) -> Floats:
    units = [np.ones(len(powers)) for powers in posterior.powers]
    rows = data.full_weights().sum()
    for f in range(own_factors or len(units), len(units)):
        added: Any = posterior.factors[f]
        units[f] *= rows / (rows + CAUTION_ROWS) / added.spread
    posterior = replace(posterior, powers=units)
    asked = sample_of_rows(data.rows.count, count_terms(posterior) * len(posterior.classes))
    margins, weights = _margins(posterior, data, asked)
    if shared:
        margins = np.array([margins[0], margins[1:].sum(axis=0)])
    own_terms = 1 if shared else sum(map(len, units[:own_factors]))
    return _best_powers(margins, weights, own_terms) * np.concatenate(units)


def _best_powers(margins: Floats, weights: Floats, own_terms: int) -> Floats:
    from scipy.optimize import minimize

    offsets, slopes = margins[0], margins[1:].reshape(len(margins) - 1, -1)
    is_own = np.arange(len(slopes)) < own_terms
    # Columns differ a thousandfold in the size of their terms, which would stall the search.
    scale = 1 / np.sqrt(np.einsum("tj,tj->t", slopes, slopes) / len(offsets) + SHRINKAGE)
    scale = np.maximum(scale, scale.max() / 1e3)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        powers = scaled * scale
        joint = offsets + (powers @ slopes).reshape(offsets.shape)
        top = joint.max(axis=0)
        odds = np.exp(joint - top)
        total = odds.sum(axis=0)
        centre = powers[is_own].mean()
        gaps = powers - centre * is_own
        root = np.sqrt(1 + (gaps / KNEE) ** 2)
        pull = SHRINKAGE * gaps / root
        penalty = SHRINKAGE * KNEE**2 * (root - 1).sum() + SHARED_SHRINKAGE * (centre - 1) ** 2 / 2
        pull[is_own] += SHARED_SHRINKAGE * (centre - 1) / own_terms - pull[is_own].mean()
        gradient = slopes @ (odds * (weights / total)).ravel() + pull
        return weights @ (top + np.log(total)) + penalty, gradient * scale

    options = {"ftol": 1e-11, "gtol": 1e-7, "maxcor": 30}
    start, bounds = 0.5 * is_own / scale, [(0, None)] * len(scale)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return best.x * scale


def _margins(posterior: Posterior, data: Labelled, asked: Ints) -> tuple[Floats, Floats]:
    """Each term of each class less that of the row's own class, (1 + T, K, n), and row weights."""
    size = count_terms(posterior)
    margins = np.empty((1 + size, len(posterior.classes), len(asked)))
    weights, all_weights, filled = np.empty(len(asked)), data.full_weights(), 0
    for rows, terms in leave_one_out(posterior, data, predictions.terms, size, asked):
        span, filled = slice(filled, filled + len(rows)), filled + len(rows)
        terms = np.maximum(terms, -1e300)
        own = terms[:, data.labels[rows], np.arange(len(rows))]
        # A zero count or a floored variance gives a term too large to weigh.
        margins[..., span] = np.clip(terms - own[:, None], -700, 700)
        weights[span] = all_weights[rows]
    return margins, weights
