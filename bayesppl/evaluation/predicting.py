"""Predictions for held-out rows: by a model's own shortcut if it has one, else by refitting."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.parallel import Parallel, delayed

from bayesppl.arrays import Floats, Ints, Labels
from bayesppl.display import progress
from bayesppl.evaluation.splits import APPARENT, Pair, Splits


class Predictions(NamedTuple):
    """Log probabilities and decided class codes; a model may give either alone."""

    log_proba: Floats | None
    decisions: Ints | None = None
    held_out: Any = None


def predict_splits(
    model: Any, X: Any, splits: Splits, groups: Any = None, n_jobs: int | None = None
) -> Predictions:
    """Predict ``splits.rows``, each from the training part of its split."""
    classes, codes = splits.classes, splits.codes
    if splits.protocol == APPARENT:
        return predict_aligned(fit_copy(model, X, classes[codes], groups), X, classes)
    if _has_shortcut(model):
        # Labels that are already coded spare the model a second pass over text.
        coded = pd.Series(pd.Categorical.from_codes(codes, classes, validate=False))
        held = model.held_out(X, coded, splits.pairs)
        # Only leave-one-out has a later use for the statistics: its joint score.
        return Predictions(held.log_proba(), held_out=held if splits.pairs is None else None)
    X, y = indexable(X, classes[codes])
    if _has_shortcut(getattr(model, "estimator", None)):
        X = _with_declared_levels(X)
    jobs = (delayed(_refit)(model, X, y, classes, pair, groups) for pair in splits)
    done = list(progress(Parallel(n_jobs, return_as="generator")(jobs), "Refitting", len(splits)))
    log_probas = [part.log_proba for part in done if part.log_proba is not None]
    return Predictions(
        np.concatenate(log_probas) if len(log_probas) == len(done) else None,
        np.concatenate([part.decisions for part in done]),
    )


def fit_copy(model: Any, X: Any, y: Labels, groups: Any = None) -> Any:
    """Fit a clone. A search that itself splits by group is given the groups."""
    splits_by_group = "Group" in type(getattr(model, "cv", None)).__name__
    return clone(model).fit(X, y, **({"groups": groups} if splits_by_group else {}))


def predict_aligned(fitted: Any, X: Any, classes: Labels) -> Predictions:
    """A fitted model's own decisions, and its log probabilities in the order of ``classes``."""
    decisions = pd.Index(classes).get_indexer(np.ravel(fitted.predict(X)))
    if (decisions < 0).any():
        raise ValueError(f"{type(fitted).__name__} predicts values that are not classes of y.")
    if not hasattr(fitted, "predict_proba"):
        return Predictions(None, decisions)
    with np.errstate(divide="ignore"):
        if hasattr(fitted, "predict_log_proba"):
            log_proba = fitted.predict_log_proba(X)
        else:
            log_proba = np.log(fitted.predict_proba(X))
    if np.isnan(log_proba).any():
        raise ValueError(f"{type(fitted).__name__} gave NaN as a probability.")
    return Predictions(align(log_proba, fitted.classes_, classes), decisions)


def align(log_proba: Floats, known: Labels, classes: Labels) -> Floats:
    """Give probability 0 to the classes that a model does not know."""
    aligned = np.full((len(log_proba), len(classes)), -np.inf)
    aligned[:, pd.Index(classes).get_indexer(known)] = log_proba
    return aligned


def _refit(model: Any, X: Any, y: Labels, classes: Labels, pair: Pair, groups: Any) -> Predictions:
    train, test = pair
    if not _ends_in_shortcut(model):
        train_groups = None if groups is None else np.asarray(groups)[train]
        fitted = fit_copy(model, _safe_indexing(X, train), y[train], train_groups)
        model = getattr(fitted, "best_estimator_", None)
        if not _ends_in_shortcut(model):
            return predict_aligned(fitted, _safe_indexing(X, test), classes)
    # The last step goes through its shortcut, which is what declares all levels and classes.
    if isinstance(model, Pipeline):
        if len(model) > 1:
            steps = clone(model[:-1])
            X_train = steps.fit_transform(_safe_indexing(X, train), y[train])
            X, y = _stack(X_train, steps.transform(_safe_indexing(X, test))), y[np.r_[train, test]]
            pair = np.arange(len(train)), np.arange(len(train), len(y))
        model = model[-1]
    held = model.held_out(X, y, [pair])
    log_proba = align(held.log_proba(), held.classes, classes)
    return Predictions(log_proba, log_proba.argmax(axis=1))


def _has_shortcut(model: Any) -> bool:
    return hasattr(model, "held_out")


def _ends_in_shortcut(model: Any) -> bool:
    # A subclass of Pipeline may resample rows, so only the plain one is taken apart.
    return _has_shortcut(model[-1] if type(model) is Pipeline else model)


def _with_declared_levels(X: Any) -> Any:
    """Make text columns categorical, so that a search's inner folds meet no unknown level."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.astype(dict.fromkeys(X.select_dtypes(["object", "string", "bool"]), "category"))


def _stack(top: Any, bottom: Any) -> Any:
    if sparse.issparse(top):
        return sparse.vstack([top, bottom], format="csr")
    if hasattr(top, "vstack"):  # polars
        return top.vstack(bottom)
    if isinstance(top, pd.DataFrame):
        # Categoricals whose levels differ would otherwise lose their type.
        categorical = dict.fromkeys(top.select_dtypes("category"), "category")
        return pd.concat([top, bottom]).astype(categorical)
    return np.concatenate([top, bottom])
