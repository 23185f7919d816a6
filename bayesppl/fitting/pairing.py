"""Pairing the partitions of a Dask X with those of y and the weights, row for row.

Dask does not fix the order in which a shuffle leaves its rows, and it optimises each collection
by itself, which would give X and y a shuffle each. So columns of one frame leave it together.
Others are taken from the graphs as they were written, where a shared step runs once, and whatever
was reordered apart is refused.
"""

import re
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

_CURE = (
    "Keep them as columns of one Dask frame until the fit, as in "
    "fit(frame[columns], frame['y']). Add a column before dd.from_pandas, which sorts by the "
    "index, and call persist on the whole frame."
)
# The tasks of Dask's shuffles of frames: on disk, as tasks, and from worker to worker.
_SHUFFLE = re.compile("diskshuffle|taskshuffle|simpleshuffle|shuffle-transfer|hash-join-transfer")


def is_lazy(X: Any) -> bool:
    return type(X).__module__.startswith("dask")


def paired_partitions(X: Any, y: Any, sample_weight: Any) -> tuple[list[Any], ...]:
    """The delayed partitions of X, y and the weights, in three lists of one length."""
    if y is None:
        raise ValueError("NaiveBayes requires y to be passed, but the target y is None.")
    is_uniform = sample_weight is None or np.isscalar(sample_weight)
    columns = {"y": y} if is_uniform else {"y": y, "sample_weight": sample_weight}
    if _are_columns_of_one_frame(X, list(columns.values())):
        parts, *others = _taken_together(X, list(columns.values()))
    else:
        parts = _delayed(X)
        others = [_paired_with(X, parts, column, name) for name, column in columns.items()]
    return parts, others[0], [sample_weight] * len(parts) if is_uniform else others[1]


def _selected_from(frame: Any) -> Any:
    """The step from which a frame or a series only selects columns."""
    step = frame.expr
    while type(step).__name__ in ("Projection", "Drop") and step.frame.ndim == 2:
        step = step.frame
    return step


def _are_columns_of_one_frame(X: Any, columns: list[Any]) -> bool:
    if not all(map(_is_frame, [X, *columns])) or X.ndim != 2 or any(c.ndim != 1 for c in columns):
        return False
    is_shared = len({_selected_from(frame)._name for frame in [X, *columns]}) == 1
    return is_shared and X.columns.is_unique


def _taken_together(X: Any, columns: list[Any]) -> list[list[Any]]:
    """One collection can be optimised safely, which leaves its other columns unread."""
    from dask.dataframe.dask_expr import new_collection

    features, names = list(X.columns), [column.name for column in columns]
    whole = new_collection(_selected_from(X))[list(dict.fromkeys(features + names))]
    # Dask's optimiser fails on a selection from what `categorize` returns.
    pieces = whole.to_delayed(optimize_graph=not _steps(whole, "Categorize"))
    return [[piece[selection] for piece in pieces] for selection in [features, *names]]


def _paired_with(X: Any, parts: list[Any], column: Any, name: str) -> list[Any]:
    import dask

    if not is_lazy(column) and not isinstance(column, pd.Series):
        column = np.array(column, object if isinstance(column, list | tuple) else None)
    pieces = _delayed(column)
    sorted_apart = _is_frame(X) and not _is_array(column) and _sorts(X) != _sorts(column)
    if sorted_apart or _shuffles(parts) != _shuffles(pieces):
        raise ValueError(f"Dask has reordered the rows of X and of {name} separately. {_CURE}")
    both_frames = _is_frame(X) and _is_frame(column)
    if not (both_frames and len(parts) == len(pieces) and _sources(X) == _sources(column)):
        wanted, found = _lengths(X, parts), _lengths(column, pieces)
        if sum(wanted) != sum(found):
            raise ValueError(f"X has {sum(wanted):,} rows, but {name} has {sum(found):,} values.")
        pieces = _recut(pieces, found, wanted)
    # Of a persisted frame's past nothing is known, so only its index can vouch for its order.
    needs_unique_index = both_frames and _persisted(X) != _persisted(column)
    return [
        dask.delayed(_checked)(part, piece, name, needs_unique_index)
        for part, piece in zip(parts, pieces, strict=True)
    ]


def _checked(part: Any, piece: Any, name: str, needs_unique_index: bool) -> Any:
    agree = len(part) == len(piece)
    if agree and isinstance(part, pd.DataFrame) and isinstance(piece, pd.Series | pd.DataFrame):
        only_counts = any(isinstance(x.index, pd.RangeIndex) for x in (part, piece))
        agree = only_counts or part.index.equals(piece.index)
        agree &= not needs_unique_index or part.index.is_unique
    if not agree:
        raise ValueError(f"The rows of X and of {name} cannot be matched by their index. {_CURE}")
    return piece


def _is_frame(collection: Any) -> bool:
    return is_lazy(collection) and hasattr(collection, "map_partitions")


def _is_array(collection: Any) -> bool:
    return is_lazy(collection) and not _is_frame(collection)


def _delayed(collection: Any) -> list[Any]:
    if not is_lazy(collection):
        return [collection]
    if _is_frame(collection):
        return collection.to_delayed(optimize_graph=False)
    whole_rows = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _shuffles(pieces: list[Any]) -> set[str]:
    keys = pieces[0].dask if is_lazy(pieces[0]) else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return set(filter(_SHUFFLE.search, names))


def _steps(collection: Any, kind: str) -> list[Any]:
    steps = collection.expr.walk() if _is_frame(collection) else ()
    return [step for step in steps if type(step).__name__ == kind]


def _sources(frame: Any) -> set[str]:
    return {step._name for step in frame.expr.walk() if not step.dependencies()}


def _persisted(frame: Any) -> set[str]:
    return {step._name for step in _steps(frame, "FromGraph")}


def _sorts(collection: Any) -> set[str]:
    """A token for each index that `dd.from_pandas` has had to sort."""
    from dask.base import tokenize

    indexes = [s.operand("frame").index for s in _steps(collection, "FromPandas") if s.sort]
    return {tokenize(index) for index in indexes if not index.is_monotonic_increasing}


def _lengths(collection: Any, pieces: list[Any]) -> tuple[int, ...]:
    import dask

    if _is_array(collection) and not np.isnan(collection.shape[0]):
        return collection.chunks[0]
    if not is_lazy(collection):
        return (len(collection),)
    return dask.compute(*map(dask.delayed(len), pieces))


def _recut(pieces: list[Any], found: tuple[int, ...], wanted: tuple[int, ...]) -> list[Any]:
    """Pieces of the lengths ``found``, cut and joined to the lengths ``wanted``."""
    import dask

    if found == wanted:
        return pieces
    starts, recut = np.cumsum([0, *found[:-1]]), []
    for start, stop in pairwise(np.cumsum([0, *wanted])):
        first, last = np.searchsorted(starts, [start, max(start, stop - 1)], "right") - 1
        spans = [
            _span(pieces[p], slice(max(0, start - starts[p]), stop - starts[p]))
            for p in range(first, last + 1)
        ]
        recut.append(dask.delayed(_joined)(*spans))
    return recut


def _span(piece: Any, rows: slice) -> Any:
    import dask

    return (
        dask.delayed(_span)(piece, rows) if is_lazy(piece) else getattr(piece, "iloc", piece)[rows]
    )


def _joined(*spans: Any) -> Any:
    return np.concatenate(spans) if isinstance(spans[0], np.ndarray) else pd.concat(spans)
