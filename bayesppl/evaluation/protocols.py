"""Evaluate a model, or score predictions made elsewhere."""

from typing import Any

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Ints, Labels, Seed
from bayesppl.data.labels import encode_labels
from bayesppl.display import counted
from bayesppl.evaluation.predicting import align, fit_copy, predict_aligned, predict_splits
from bayesppl.evaluation.result import Evaluation, check_settings
from bayesppl.evaluation.splits import Splits, make_splits, require_same_length, require_two_classes

SUM_TOLERANCE = 1e-5  # Wide enough for float32.


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    *,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    repeats: int = 1,
    costs: Any = None,
    beta: float = 1.0,
    prob: float = 0.9,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Evaluation:
    """Train copies of a scikit-learn classifier and measure them on rows they did not see.

    Parameters
    ----------
    cv
        A number of stratified, shuffled folds (default 10); "loo"; "holdout" (80/20) or a test
        share; "apparent"; a scikit-learn splitter; or a list of (train, test) row positions.
    test
        ``(X_test, y_test)``, in place of ``cv``: train on all of ``X`` and test on these.
    groups
        A label per row. Rows with the same label stay on one side of every split.
    repeats
        How many times to draw the folds or the holdout.
    costs
        The cost of each (actual, predicted) pair: a matrix, a DataFrame with actual classes in
        rows, or a mapping of pairs in which other mistakes cost 1.
    beta
        F-beta counts recall ``beta`` times as much as precision.
    prob
        The probability of each interval.
    n_jobs
        Processes to refit on. ``NaiveBayes`` works from its statistics instead.
    """
    settings: dict[str, Any] = {"costs": costs, "beta": beta, "prob": prob}
    if test is None:
        cv = 10 if cv is None else cv
        splits = make_splits(X, y, cv, groups=groups, repeats=repeats, random_state=random_state)
        check_settings(splits.classes, **settings)
        return Evaluation(splits, *predict_splits(model, X, splits, groups, n_jobs), **settings)
    if cv is not None or repeats != 1:
        raise ValueError("Give either a test set or cv and repeats, not both.")
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise ValueError("test must be (X_test, y_test). To hold out a share of X, use cv=0.2.")
    classes, (train_codes, codes) = _encode_together(y, test[1])
    require_same_length(X=X, y=train_codes, groups=groups)
    require_same_length(X_test=test[0], y_test=codes)
    require_two_classes(classes[np.unique(train_codes)])
    fitted = fit_copy(model, X, classes[train_codes], groups)
    splits = Splits.all_tested("given test set", classes, codes)
    return Evaluation(splits, *predict_aligned(fitted, test[0], classes), **settings)


def score(
    y_true: Any,
    y_pred: Any = None,
    *,
    proba: Any = None,
    classes: Any = None,
    costs: Any = None,
    beta: float = 1.0,
    prob: float = 0.9,
) -> Evaluation:
    """Measure predictions made elsewhere: classes ``y_pred``, probabilities ``proba``, or both.

    ``classes`` names the columns of ``proba``. By default they are a DataFrame's own, or else the
    sorted labels found. ``costs``, ``beta`` and ``prob`` are as in :func:`evaluate`.
    """
    if proba is None and np.ndim(y_pred) == 2 and np.shape(y_pred)[1] > 1:
        y_pred, proba = None, y_pred
    if (
        y_pred is not None
        and np.asarray(y_pred).dtype.kind == "f"
        and (np.mod(y_pred, 1) > 0).any()
    ):
        raise ValueError("y_pred holds fractions, not classes. Pass probabilities as proba=.")
    if y_pred is None and proba is None:
        raise ValueError("Give predicted classes (y_pred), probabilities (proba), or both.")
    require_same_length(y_true=y_true, y_pred=y_pred, proba=proba)
    if classes is None and isinstance(proba, pd.DataFrame):
        classes = None if isinstance(proba.columns, pd.RangeIndex) else proba.columns
    found, (codes, decisions, columns) = _encode_together(y_true, y_pred, classes)
    require_two_classes(found)
    if columns is not None and sorted(columns) != list(range(len(found))):
        raise ValueError(f"The classes {list(classes)} must name each of {found.tolist()} once.")
    log_proba = None
    if proba is not None:
        named = found if columns is None else found[columns]
        log_proba = align(_checked_log(proba, named), named, found)
    splits = Splits.all_tested("given predictions", found, codes)
    return Evaluation(splits, log_proba, decisions, costs=costs, beta=beta, prob=prob)


def _encode_together(*label_sets: Any) -> tuple[Labels, list[Any]]:
    """The classes of all the sets, and each set's codes among them; None stays None."""
    encoded = [None if labels is None else encode_labels(labels) for labels in label_sets]
    each = [pd.Index(pair[0]) for pair in encoded if pair is not None]
    if len({isinstance(found[0], str) for found in each}) > 1:
        raise ValueError(f"The labels mix text and numbers: {[found[0] for found in each]}.")
    classes, _ = encode_labels(np.concatenate(each))

    def recode(own: Labels, codes: Ints) -> Ints:
        return pd.Index(classes).get_indexer(own.astype(classes.dtype))[codes]

    return classes, [None if pair is None else recode(*pair) for pair in encoded]


def _checked_log(given: Any, classes: Labels) -> Floats:
    proba = np.asarray(given, dtype=float)
    if proba.ndim == 1 and len(classes) == 2:
        proba = np.column_stack([1 - proba, proba])
    if proba.shape[1:] != (len(classes),):
        raise ValueError(
            f"proba has shape {proba.shape}, but needs a column for each of {classes.tolist()}. "
            "Name its columns with classes=."
        )
    if not ((proba >= 0) & (proba <= 1 + SUM_TOLERANCE)).all():
        raise ValueError("Probabilities must lie between 0 and 1, and sum to 1 in every row.")
    sums = proba.sum(axis=1)
    if len(off := np.flatnonzero(abs(sums - 1) > SUM_TOLERANCE)):
        raise ValueError(
            f"The probabilities do not sum to 1 in {counted(len(off), 'row')}: "
            f"row {off[0]} sums to {sums[off[0]]:.6g}."
        )
    with np.errstate(divide="ignore"):
        return np.log(proba)
