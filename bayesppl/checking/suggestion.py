"""A model that mends what was flagged, chosen among a few by held-out log loss."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Ints
from bayesppl.checking.mends import Mend
from bayesppl.classifier import NaiveBayes
from bayesppl.evaluation.splits import dealt_folds
from bayesppl.families import UnseenValueWarning
from bayesppl.fitting.training import Training

FOLDS = 5
# So that a probability of 0 leaves a loss that can be compared.
WORST_LOSS = 50.0
# One ruined row makes a standard error as large as the gap, so a gap must be small as well.
NEGLIGIBLE_LOSS, NEGLIGIBLE_SHARE = 0.01, 0.1
AS_IT_IS = "the model as it is"
_TRIAL = ["log_loss", "change", "standard_error"]


class Suggestion(NamedTuple):
    chosen: Mend
    # The held-out loss of the model as it is, and of each mend.
    trials: pd.DataFrame
    # Why some mends could not be fitted, by name.
    refusals: dict[str, str]


def choose(model: NaiveBayes, mends: Sequence[Mend], training: Training, seed: int) -> Suggestion:
    """The first of the mends whose loss is neither clearly nor much above the best one's.

    One that raises the loss is taken only if none lowers it, and then only within a standard error.
    """
    rows, as_it_is = training.table.rows, Mend(AS_IT_IS, model)
    splits = dealt_folds(training.labels, FOLDS, np.random.RandomState(seed))
    losses, refusals = {}, {}
    for mend in (as_it_is, *mends):
        try:
            losses[mend.name] = _losses(mend.model, training, splits)
        except ValueError as error:  # Such as a prior that the mended columns cannot take.
            refusals[mend.name] = str(error)
            if mend is as_it_is:
                return Suggestion(as_it_is, pd.DataFrame(columns=_TRIAL), refusals)

    def gap(name: str, other: str) -> tuple[float, float]:
        differences = losses[name] - losses[other]
        return differences.mean(), differences.std() / np.sqrt(rows)

    scores = [(losses[name].mean(), *gap(name, AS_IT_IS)) for name in losses]
    trials = pd.DataFrame(scores, pd.Index(list(losses), name="model"), _TRIAL)
    tried = trials.iloc[1:]
    lower, harmless = tried.change < 0, tried.change <= tried.standard_error
    allowed = tried.log_loss[lower if lower.any() else harmless]
    slack = max(NEGLIGIBLE_LOSS, NEGLIGIBLE_SHARE * allowed.min())
    gaps = {name: gap(name, allowed.idxmin()) for name in allowed.index}
    near_best = [name for name, (mean, error) in gaps.items() if mean <= min(error, slack)]
    return Suggestion(next((m for m in mends if m.name in near_best), as_it_is), trials, refusals)


def _losses(model: NaiveBayes, training: Training, splits: list[tuple[Ints, Ints]]) -> Floats:
    with warnings.catch_warnings():
        # A cell that a mend treats as missing has already been reported as outlying.
        warnings.simplefilter("ignore", UnseenValueWarning)
        held_out = model.held_out(training.table, training.classes[training.labels], splits)
        log_proba = held_out.log_proba()
    labels = held_out.labels[np.concatenate([test for _, test in splits])]
    return np.minimum(-log_proba[np.arange(len(labels)), labels], WORST_LOSS)
