"""From a table to a posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesppl.arrays import Floats, Ints, Labels
from bayesppl.data.labels import as_weights, codes_among, encode_labels
from bayesppl.data.table import Table
from bayesppl.model.family_choice import choose_families
from bayesppl.model.posterior import Posterior
from bayesppl.model.schema import Rows, Schema, automatic
from bayesppl.model.settings import AUTO, Settings
from bayesppl.model.statistics import Labelled, gather
from bayesppl.model.tempering import learn_powers


class Training(NamedTuple):
    """A table with its classes, and only rows of positive weight."""

    table: Table
    classes: Labels
    labels: Ints
    weights: Floats | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> "Training":
        table = X if isinstance(X, Table) else Table(X)
        if not table.rows or not table.width:
            empty = "feature(s)" if table.rows else "sample(s)"
            raise ValueError(
                f"X has 0 {empty} (shape={table.data.shape}) while a minimum of 1 is required."
            )
        weights = as_weights(sample_weight, table.rows)
        if y is not None and hasattr(y, "__len__") and len(y) != table.rows:
            raise ValueError(f"X has {table.rows:,} rows, but y has {len(y):,} labels.")
        kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        if kept is not None and weights is not None:
            if not len(kept):
                raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
            table, weights = table.take(kept), weights[kept]
        if classes is None:
            return cls(table, *encode_labels(y, kept), weights)
        declared = encode_labels(classes)[0]
        return cls(table, declared, codes_among(y, declared.tolist(), kept), weights)

    def take(self, rows: Ints) -> "Training":
        weights = None if self.weights is None else self.weights[rows]
        return Training(self.table.take(rows), self.classes, self.labels[rows], weights)


def fit(
    settings: Settings, training: Training, levels: Mapping[int, Sequence[Any]] | None = None
) -> tuple[Posterior, Labelled]:
    """The posterior, and the rows as it read them. ``levels`` declares levels by position."""
    table = training.table
    schema = Schema(
        table.names, table.named, table.numeric_flags(settings.counts_words), training.classes
    )
    if table.is_frame:
        schema = replace(schema, reading=table.data.attrs.get("reading"))
    if AUTO in (settings.numeric, *(settings.columns or {}).values()):
        positions = np.array(automatic(schema.requested(settings)), np.intp)
        if len(positions):
            values = table.numbers(positions)[:]

            def trial(family: Any, columns: Ints) -> tuple[Posterior, Labelled]:
                alone = replace(_for_choosing(settings), numeric=family, columns=None)
                return fit(alone, training._replace(table=Table(values[:, columns])))

            chosen = dict(zip(positions.tolist(), choose_families(values, trial), strict=True))
            schema = replace(schema, chosen=chosen)
    empty = schema.empty_blocks(settings)
    blocks, read = zip(
        *(b.learn(table, training.weights, levels or {}) for b in empty), strict=True
    )
    data = Labelled(Rows(table.rows, read), training.labels, training.weights)
    class_counts, statistics = gather(blocks, data, len(training.classes))
    blocks = tuple(block.holding(s) for block, s in zip(blocks, statistics, strict=True))
    posterior = Posterior(settings, schema, class_counts, blocks)
    if settings.learns_powers:
        plain = posterior.with_settings(_for_choosing(settings, posterior.shared_mu)).checked()
        powers = learn_powers(plain, data, shared=settings.attribute_weights == "shared")
        posterior = replace(posterior, schema=replace(schema, powers=powers))
    return posterior, data


def _for_choosing(settings: Settings, shared_mu: float | None = None) -> Settings:
    """Choices are made untempered, at the data's class shares, and with a learned μ held still."""
    plain = settings.changed(attribute_weights=None, class_prior=None)
    if isinstance(settings.mu, str) or settings.has_mu_prior:
        return plain.changed(mu=shared_mu)
    return plain
