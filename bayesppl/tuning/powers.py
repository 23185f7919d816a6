"""Attribute weights: a power for each column's likelihood, fitted on leave-one-out terms."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.inference import predictions
from bayesppl.inference.gathering import Labelled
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
# Past this many leave-one-out terms (rows × columns × classes), a sample of rows stands for all.
MOST_TERMS = 30_000_000
_FEWEST_ROWS = 2_000


def count_terms(posterior: Posterior) -> int:
    return sum(map(len, posterior.powers))


def sample_of_rows(posterior: Posterior, data: Labelled) -> Ints:
    per_row = count_terms(posterior) * len(posterior.classes)
    size = max(_FEWEST_ROWS, MOST_TERMS // per_row)
    if size >= data.rows.count:
        return np.arange(data.rows.count)
    return np.sort(np.random.default_rng(0).choice(data.rows.count, size, replace=False))


def learn_powers(
    posterior: Posterior, data: Labelled, shared: bool, own_factors: int | None = None
) -> Floats:
    """The powers ≥ 0 that maximise Σ log p(class | row, the other rows), less their penalty.

    Those of the first ``own_factors`` shrink toward their mean, and those of added ones toward 0.
    """
    units = [np.ones(len(powers)) for powers in posterior.powers]
    rows = data.full_weights().sum()
    for f in range(own_factors or len(units), len(units)):
        added: Any = posterior.factors[f]
        units[f] *= rows / (rows + CAUTION_ROWS) / added.spread
    posterior = replace(posterior, powers=units)
    margins, weights = _margins(posterior, data, sample_of_rows(posterior, data))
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
