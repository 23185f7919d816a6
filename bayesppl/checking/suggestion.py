"""A model that mends what was flagged, chosen among a few by held-out log loss."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from bayesppl.arrays import Floats, Ints
from bayesppl.checking.columns import ColumnFinding, bins_for
from bayesppl.classifier import NaiveBayes
from bayesppl.evaluation.splits import shuffled_by_class
from bayesppl.factors.family import Family
from bayesppl.fitting.fit import Fit
from bayesppl.fitting.settings import Settings
from bayesppl.fitting.training import Training

FOLDS = 5
# So that a probability of 0 leaves a loss that can be compared.
WORST_LOSS = 50.0
AS_IT_IS = "the model as it is"


class Suggestion(NamedTuple):
    model: NaiveBayes
    # The name of the trial that was chosen, and every trial's held-out loss.
    chosen: str
    trials: pd.DataFrame


def candidates(
    model: NaiveBayes,
    fit: Fit,
    training: Training,
    columns: Mapping[int, ColumnFinding],
    pairs: Sequence[tuple[int, int]],
) -> Iterator[tuple[str, NaiveBayes]]:
    """Unfitted models by name, from the simplest."""
    names = fit.schema.names
    families = {
        names[position]: finding.better or bins_for(training)
        for position, finding in columns.items()
        if finding.is_flagged or finding.cells
    }
    if families:
        yield "other families", with_families(model, families)


def with_families(model: NaiveBayes, families: Mapping[Hashable, Family]) -> NaiveBayes:
    return model.with_params(columns={**(model.columns or {}), **families})


def choose(
    model: NaiveBayes, mends: Mapping[str, NaiveBayes], training: Training, seed: int
) -> Suggestion:
    """The simplest mend that is within a standard error of the best one.

    Mends that lower the loss come first. The model stays as it is if every one clearly raises it.
    """
    rows = training.table.rows
    dealt = np.argsort(shuffled_by_class(training.labels, np.random.RandomState(seed))) % FOLDS
    splits = list(PredefinedSplit(dealt).split())
    models = {AS_IT_IS: model, **mends}
    losses = {name: _losses(each, training, splits) for name, each in models.items()}

    def gap(name: str, other: str) -> tuple[float, float]:
        differences = losses[name] - losses[other]
        return differences.mean(), differences.std() / np.sqrt(rows)

    trials = pd.DataFrame(
        [(name, losses[name].mean(), *gap(name, AS_IT_IS)) for name in models],
        columns=["model", "log_loss", "change", "standard_error"],
    ).set_index("model")
    tried = trials.iloc[1:]
    lower, harmless = tried.change < 0, tried.change <= tried.standard_error
    allowed = tried[lower if lower.any() else harmless]
    if allowed.empty:
        return Suggestion(model, AS_IT_IS, trials)
    best = allowed.log_loss.idxmin()
    chosen = next(name for name in allowed.index if np.less_equal(*gap(name, best)))
    return Suggestion(models[chosen], chosen, trials)


def _losses(model: NaiveBayes, training: Training, splits: list[tuple[Ints, Ints]]) -> Floats:
    held_out = model.held_out(training.table, training.classes[training.labels], splits)
    labels = held_out.labels[np.concatenate([test for _, test in splits])]
    return np.minimum(-held_out.log_proba()[np.arange(len(labels)), labels], WORST_LOSS)


def as_code(model: NaiveBayes) -> str:
    """Python that makes the model."""

    def code(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{key!r}: {code(item)}" for key, item in value.items()) + "}"
        return f"bp.{value!r}" if isinstance(value, Family) else repr(value)

    given = ((field, code(getattr(model, field.name))) for field in fields(Settings))
    changed = [f"{field.name}={text}" for field, text in given if text != code(field.default)]
    return f"bp.NaiveBayes({', '.join(changed)})"
