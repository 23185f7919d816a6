"""Adding the statistics of models fitted on different rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from bayesppl.arrays import Flags, Ints
from bayesppl.data.labels import as_classes, check_classes
from bayesppl.data.matching import in_order
from bayesppl.data.queries import positions_of
from bayesppl.families import Block
from bayesppl.model.posterior import Posterior
from bayesppl.model.schema import Schema
from bayesppl.model.statistics import check_size


def require_additive(posterior: Posterior) -> None:
    if posterior.chosen_from_rows:
        raise ValueError(
            "This model makes choices from its rows (numeric='auto', learned attribute weights or "
            "quantile bins), and adding statistics cannot update them. Fit it on all the rows at "
            "once, or fix the choices with columns=, Binned(edges=) and a mapping of weights."
        )


def merged(parts: Sequence[Posterior]) -> Posterior:
    """The posterior of all the parts' rows, which must have the same settings.

    Columns are aligned by name, and levels and classes by label.
    """
    for part in parts:
        require_additive(part)
    parts = [_in_order_of(parts[0].schema, part) for part in parts]
    classes = _all_classes(parts)
    schema = replace(parts[0].schema, classes=classes, numeric=_numeric_flags(parts))
    position = {label: k for k, label in enumerate(classes.tolist())}
    places = [np.array([position[label] for label in part.classes]) for part in parts]
    class_counts = np.zeros(len(classes))
    for part, at in zip(parts, places, strict=True):
        class_counts[at] += part.class_counts
    sources = [
        (block, at) for part, at in zip(parts, places, strict=True) for block in part.gathered
    ]
    blocks = list(schema.empty_blocks(parts[0].settings))
    _require_same_families(schema, blocks, [block for block, _ in sources])
    return Posterior(
        parts[0].settings, schema, class_counts, [_sum(b, sources, len(classes)) for b in blocks]
    )


def _sum(block: Block, sources: list[tuple[Block, Ints]], classes: int) -> Block:
    sources = [(source, at) for source, at in sources if type(source) is type(block)]
    block = reduce(type(block).widened, (source for source, _ in sources), block)
    check_size([block], classes)

    def aligned(source: Block, at: Ints) -> np.ndarray:
        is_same = source.levels == block.levels and np.array_equal(
            source.positions, block.positions
        )
        if is_same and len(at) == classes:
            return source.statistics
        here, there = block.cells_of(source)
        statistics = np.zeros((len(source.statistics), classes, block.width))
        statistics[:, at[:, None], here] = source.statistics[..., there]
        return statistics

    return block.holding(reduce(block.add, (aligned(*source) for source in sources)))


def _in_order_of(schema: Schema, part: Posterior) -> Posterior:
    names = part.schema.names
    if list(names) == list(schema.names):
        return part
    if odd := set(names) ^ set(schema.names):
        raise ValueError(f"Only some of the models have the column {odd.pop()!r}.")
    new = np.array(positions_of(names, schema.names))
    blocks = [replace(block, positions=new[block.positions]) for block in part.gathered]
    numeric = part.schema.numeric[np.argsort(new)]
    return replace(part, schema=replace(part.schema, numeric=numeric), gathered=blocks)


def _all_classes(parts: Sequence[Posterior]) -> Any:
    labels = {label for part in parts for label in part.classes}
    check_classes(list(labels))
    if len({isinstance(part.classes[0], str) for part in parts}) > 1:
        raise ValueError("The classes are text in some rows and numbers in others. Use one type.")
    whole = (part.schema.classes for part in parts if len(part.class_counts) == len(labels))
    return next(whole, as_classes(in_order(labels)))


def _numeric_flags(parts: Sequence[Posterior]) -> Flags:
    """A column with no value has no type of its own, so the first part with a value decides."""
    numeric = parts[0].schema.numeric.copy()
    differs = any((part.schema.numeric != numeric).any() for part in parts)
    for part in reversed(parts) if differs else ():
        for block in part.gathered:
            filled = block.positions[~block.empty_columns()]
            numeric[filled] = part.schema.numeric[filled]
    return numeric


def _require_same_families(schema: Schema, blocks: list[Block], sources: list[Block]) -> None:
    kinds = np.empty(len(schema.names), object)
    for block in blocks:
        kinds[block.positions] = type(block).__name__
    for source in sources:
        if (differs := kinds[source.positions] != type(source).__name__).any():
            for d in np.flatnonzero(differs & ~source.empty_columns()).tolist():
                raise ValueError(
                    f"Column {source.names[d]!r} is of one family in some rows and of another in "
                    "the rest, as when it holds numbers here and text there. Give it one type, or "
                    "declare it with columns=."
                )
