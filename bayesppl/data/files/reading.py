"""Read a labelled table, chunk by chunk or whole."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from bayesppl.data.files.columns import Column, Decision, Tally
from bayesppl.data.files.formats import FilePath, open_source
from bayesppl.data.files.identifiers import are_whole
from bayesppl.data.files.options import ReadOptions
from bayesppl.data.files.rows import blank_rows, summary_rows
from bayesppl.data.files.source import CHUNK_ROWS, Source, ahead
from bayesppl.data.files.survey import choose_columns, find_target, used_names
from bayesppl.display import counted


class ReadWarning(UserWarning):
    """Something in a file was left out or reinterpreted."""


@dataclass(frozen=True)
class Folded[State]:
    value: State
    target: str
    rows: int
    notes: list[str]


def fold_table[State](
    path: FilePath,
    options: ReadOptions,
    start: Callable[[], State],
    step: Callable[[State, pd.DataFrame], State],
    *,
    chunk_rows: int = CHUNK_ROWS,
) -> Folded[State]:
    """Fold ``step`` over a file's chunks, in bounded memory.

    Each chunk names its class column in ``attrs["target"]``. Types are guessed from the first
    rows. If the whole file proves the guess wrong, the fold runs once more from a new ``start()``.
    """
    with open_source(path, options, check_header=True) as source:
        scan = _Scan(source, options, chunk_rows)
        decisions = scan.guess()
        while True:
            state = start()
            for frame in ahead(scan.frames(decisions)):
                state = step(state, frame) if len(frame) else state
            if not scan.rows:
                raise ValueError("The file has column names but no rows.")
            guessed, decisions = decisions, [column.decide(final=True) for column in scan.columns]
            if decisions == guessed:
                break
    notes = scan.notes + [note for decision in decisions for note in decision.notes]
    if scan.summaries:
        notes.append(f"Left out {counted(scan.summaries, 'row')} of totals or repeated names.")
    return Folded(state, scan.target, scan.rows, notes)


def read_table(path: FilePath, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or ARFF file: numbers as numbers, text as categoricals.

    The keywords are the fields of `ReadOptions`: ``target``, ``header``, ``ignore``,
    ``categorical``, ``numeric``, ``missing``, ``spelling``, ``separator``, ``decimal``,
    ``encoding``, ``sheet`` and ``skip``. ``attrs["target"]`` names the class column.
    ``attrs["notes"]`` lists what was left out or decided, and a `ReadWarning` repeats it.
    """
    folded: Folded[list[pd.DataFrame]] = fold_table(
        path, ReadOptions(**options), list, lambda frames, frame: [*frames, frame]
    )
    frames = folded.value
    table = pd.DataFrame({name: _join([frame[name] for frame in frames]) for name in frames[0]})
    table.attrs = {"target": folded.target, "notes": folded.notes}
    if folded.notes:
        warnings.warn("\n".join(folded.notes), ReadWarning, stacklevel=2)
    return table


def _join(parts: list[pd.Series]) -> Any:
    if isinstance(parts[0].dtype, pd.CategoricalDtype):
        if all(part.cat.categories.equals(parts[0].cat.categories) for part in parts):
            return pd.concat(parts).array  # declared levels keep their order
        levels = next(part.cat.categories for part in parts if len(part.cat.categories))
        typed = [p if len(p.cat.categories) else p.cat.set_categories(levels[:0]) for p in parts]
        return union_categoricals(typed, sort_categories=True, ignore_order=True)
    values = pd.concat(parts)
    whole = values.dtype == np.float64 and are_whole(values.to_numpy())
    return (values.astype(np.int64) if whole else values).array


class _Scan:
    """Passes over one file, each of which tallies every column."""

    def __init__(self, source: Source, options: ReadOptions, chunk_rows: int) -> None:
        self.source, self.chunk_rows = source, chunk_rows
        self.rows = self.summaries = 0
        head = source.head()
        self.target = find_target(source, head, options)
        self.first = (used_names(source, head, replace(options, ignore=())) or [self.target])[0]
        self.head = self._cases(head)
        self.columns: list[Column]
        self.columns, left_out = choose_columns(source, self.head, options, self.target)
        self.notes = source.notes + left_out

    def guess(self) -> list[Decision] | None:
        for column in self.columns:
            column.read(self.head[column.name], None)
        try:
            return [column.decide(final=False) for column in self.columns]
        except ValueError:  # the rest of the file may yet settle it
            return None

    def frames(self, decisions: list[Decision] | None) -> Iterator[pd.DataFrame]:
        """The chunks, empty once a decision fails. The tally goes on to the end."""
        self.rows = self.summaries = 0
        for column in self.columns:
            column.tally = Tally()
        for chunk in map(self._cases, ahead(self.source.chunks(self.chunk_rows))):
            self.rows += len(chunk)
            values = {}
            for index, column in enumerate(self.columns):
                decision = decisions[index] if decisions else None
                cells = column.read(chunk[column.name], decision)
                if cells is None:
                    decisions = None
                elif decision and decision.kind != "blank":
                    values[column.name] = cells
            frame = pd.DataFrame(values if decisions else {}, copy=False)
            frame.attrs["target"] = self.target
            yield frame

    def _cases(self, chunk: pa.RecordBatch) -> pa.RecordBatch:
        if not self.source.separator:
            return chunk
        others = blank_rows(chunk)
        if self.first != self.target:
            summaries = summary_rows(chunk, self.first, self.target)
            self.summaries += int(summaries.sum())
            others |= summaries
        return chunk.filter(~others) if others.any() else chunk
