"""Rows so unlike the training rows that the predictive and the draws disagree about them."""

import warnings

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.factors.encoding import Rows
from bayesppl.families.support import UnseenValueWarning
from bayesppl.inference import predictions
from bayesppl.model import Posterior


def warn_of_far_rows(posterior: Posterior, rows: Rows, lower: Floats, upper: Floats) -> None:
    """Only a rare draw makes such a row likely. The predictive follows it, and quantiles do not."""
    if posterior.estimate.name != "predictive":
        return
    proba = predictions.answer(posterior, predictions.proba, rows)
    if count := (np.maximum(lower - proba, proba - upper) > 0.5).any(axis=1).sum():
        warnings.warn(
            f"For {count:,} of {rows.count:,} rows the probability lies far outside its interval, "
            "so trust neither: a value is unlike any in training. If it is a code for missing, "
            "such as 99, make it missing.",
            UnseenValueWarning,
            stacklevel=3,
        )
