"""How far the prior can move before a prediction changes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from bayesppl.arrays import Floats, Ints
from bayesppl.classifier import NaiveBayes
from bayesppl.data.queries import row_labels
from bayesppl.factors.encoding import Rows
from bayesppl.fitting.fit import Fit
from bayesppl.inference import predictions
from bayesppl.sensitivity import paths
from bayesppl.tuning.mu import HIGHEST, LOWEST

# The search steps by this much in log μ. A change that is undone within one step goes unseen.
STEP = 0.1
# Classes that tie, as all do at a huge μ with equal shares, differ by rounding alone.
_TIE = 1e-11


def tipping_points(model: NaiveBayes, X: Any, over: str | None = None) -> pd.DataFrame:
    """For each row, the nearest μ or α on each side of the model's at which its class changes.

    The columns are ``predicted``, ``below``, ``class_below``, ``above`` and ``class_above``; both
    are missing on a side where the class never changes, from 1e-8 to 1e10. ``over`` is "mu" or
    "alpha", by default as the model spells its prior. In the other spelling the search starts from
    μ = α × the mean arity, and ``predicted`` is the class there.
    """
    fit, settings = model.fitted, model.fitted.settings
    over = over or ("alpha" if settings.mu is None else "mu")
    if over not in ("mu", "alpha"):
        raise ValueError(f"over must be 'mu' or 'alpha', not {over!r}.")
    rows, start = fit.encode(X), np.log(np.clip(_start(fit, over), LOWEST, HIGHEST))
    predicted = predictions.answer(
        paths.at(fit, over, np.exp(start)).posterior, predictions.best_class, rows
    )
    classes = model.classes_.astype(object)
    table = pd.DataFrame({"predicted": model.classes_[predicted]}, row_labels(X, rows.count))
    for side, end in (("below", LOWEST), ("above", HIGHEST)):
        points, becomes = np.full(rows.count, np.nan), np.full(rows.count, None)
        grid = np.linspace(start, np.log(end), int(abs(np.log(end) - start) / STEP) + 2)
        for row, point, label in _first_changes(fit, over, rows, predicted, grid):
            points[row], becomes[row] = point, classes[label]
        table[side], table[f"class_{side}"] = points, pd.Series(becomes, table.index, object)
    return table.rename_axis(columns=over)


def _start(fit: Fit, over: str) -> float:
    smoothing: Any = fit.settings.smoothing
    arities = paths.arities_on(fit, over)
    arity = arities.mean() if len(arities) else 1.0
    if smoothing.mu is None:
        return (1.0 if smoothing.alpha is None else smoothing.alpha) * (
            arity if over == "mu" else 1
        )
    if isinstance(smoothing.mu, str):
        raise ValueError("Each column has learned its own μ, so there is no one μ to move from.")
    return (fit.decided.shared or smoothing.mu) / (arity if over == "alpha" else 1)


def _first_changes(
    fit: Fit, over: str, rows: Rows, predicted: Ints, grid: Floats
) -> Iterator[tuple[int, float, int]]:
    def leads(log_value: float, which: Ints, part: Rows) -> tuple[Floats, Ints]:
        """How far each row's class is ahead of its closest rival, and that rival."""
        odds = predictions.answer(
            paths.at(fit, over, np.exp(log_value)).posterior, predictions.log_odds, part
        )
        odds, own = np.maximum(odds, -1e3), (np.arange(len(which)), predicted[which])
        lead = odds[own] + _TIE
        odds[own] = -np.inf
        return lead - odds.max(axis=1), odds.argmax(axis=1)

    waiting, part = np.arange(rows.count), rows[:]
    for step in range(1, len(grid) if len(paths.arities_on(fit, over)) else 0):
        if (behind := leads(grid[step], waiting, part)[0] < 0).any():
            for row in waiting[behind]:
                one = np.array([row]), rows[row : row + 1]
                root = brentq(
                    lambda x, *one: leads(x, *one)[0][0], *grid[step - 1 : step + 1], one, 1e-11
                )
                beyond = root + 1e-6 * np.sign(grid[1] - grid[0])
                yield row, float(np.exp(root)), int(leads(beyond, *one)[1][0])
            waiting = waiting[~behind]
            part = rows[waiting]
        if not len(waiting):
            return
