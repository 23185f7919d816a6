"""Read a file to predict, with the column types of the model and not its own."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.data.files.cells import Notation, categorical, encode
from bayesppl.data.files.columns import Column, Decision, Values, remedies
from bayesppl.data.files.formats import FilePath, open_source
from bayesppl.data.files.options import NO_HEADER, ReadOptions, listed, quoted
from bayesppl.data.files.rows import blank_rows
from bayesppl.data.files.source import CHUNK_ROWS, Source, ahead
from bayesppl.data.files.spelling import loosely
from bayesppl.data.files.survey import notations_of, used_names

type Levels = Collection[Hashable]


def read_queries[Name: Hashable](
    path: FilePath,
    columns: Mapping[Name, Levels | None],
    options: ReadOptions | None = None,
    *,
    note: Callable[[str], object] = lambda sentence: None,
    chunk_rows: int = CHUNK_ROWS,
) -> Iterator[pd.DataFrame]:
    """Yield chunks that hold exactly ``columns``, with a row for each row of the file.

    ``columns`` maps each name to its known levels, or to None if it is numeric.
    ``note`` is called with a sentence for each thing skipped or reinterpreted.
    """
    options = options or ReadOptions()
    with open_source(path, options, check_header=False) as source:
        head = source.head()
        found = _match(source, head, list(columns), options)
        numeric = [found[name] for name, levels in columns.items() if levels is None]
        notations = notations_of(source, head, options, numeric, set(numeric))
        lenient = set(map(source.require, options.numeric))
        readers = {n: Column(n, source, options, notations[n], "numbers") for n in numeric}
        labellers = {
            name: _labeller(levels, source, options)
            for name, levels in columns.items()
            if levels is not None
        }

        def numbers(name: str, cells: pa.Array) -> Values | None:
            values = readers[name].read(cells, Decision("numbers"))
            if name not in lenient and (word := next(iter(readers[name].tally.words), None)):
                raise ValueError(
                    f"Column {name!r} must hold numbers, but has {quoted(word)}"
                    f"{source.where(name, word)}. {remedies(name, word)}"
                )
            return values

        def convert(chunk: pa.RecordBatch) -> pd.DataFrame:
            values = {
                name: labellers[name](chunk[at]) if name in labellers else numbers(at, chunk[at])
                for name, at in found.items()
            }
            return pd.DataFrame(values, pd.RangeIndex(len(chunk)), copy=False)

        for sentence in source.notes + [n.note for n in notations.values() if n.note]:
            note(sentence)
        yield from ahead(map(convert, ahead(_up_to_last_row(source, chunk_rows))))


def _match[Name](
    source: Source, head: pa.RecordBatch, names: list[Name], options: ReadOptions
) -> dict[Name, str]:
    """The file's column for each of the model's."""
    found = {name: at for name in names if (at := source.find(name)) is not None}
    if len(found) == len(names):
        return found
    if options.header or not source.separator:
        absent = [name for name in names if name not in found]
        raise ValueError(
            f"The model needs {listed(absent)}, but the file has {listed(source.names, 30)}. "
            f"If it has no column names, use {NO_HEADER}."
        )
    ignored = set(map(source.require, options.ignore))
    if options.target is not None:
        ignored.add(source.require(options.target))
    offered = [name for name in source.names if name not in ignored]
    if len(offered) - len(names) not in (0, 1):
        offered = [name for name in used_names(source, head, options) if name not in ignored]
    if len(offered) - len(names) not in (0, 1):  # one more is the class
        raise ValueError(
            f"The file has {len(offered)} columns and the model {len(names)}: {listed(names)}. "
            "Without names they match by position; ignore (--ignore) leaves out column1, say."
        )
    return dict(zip(names, offered, strict=False))


def _labeller(levels: Levels, source: Source, options: ReadOptions) -> Callable[[pa.Array], Values]:
    """A converter from cells to the levels that they spell; unknown ones stay text."""
    exact = {str(level): level for level in levels}
    numeric = {v: v for v in levels if isinstance(v, Real | np.bool_)}
    close: dict[str, Hashable] = {}
    for text, level in exact.items():
        close[loosely(text)] = None if loosely(text) in close else level
    missing = source.missing(options) - (exact.keys() - set(options.missing))  # NA may be a level

    def label(text: str | None, number: float) -> Hashable:
        if text is None or text in exact:
            return None if text is None else exact[text]
        level = numeric.get(number, close.get(loosely(text)))  # type: ignore[call-overload]
        return text if level is None else level

    def convert(cells: pa.Array) -> Values:
        texts, codes = encode(cells, missing, clean=bool(source.separator))
        numbers = Notation().parse(pc.replace_substring(texts, ",", "."))
        return categorical(list(map(label, texts.to_pylist(), numbers.tolist())), codes)

    return convert


def _up_to_last_row(source: Source, chunk_rows: int) -> Iterator[pa.RecordBatch]:
    """The chunks without the blank rows below a table. Those inside it keep the rows aligned."""
    waiting: list[pa.RecordBatch] = []
    for chunk in source.chunks(chunk_rows):
        used = np.flatnonzero(~blank_rows(chunk)) if source.separator else [len(chunk) - 1]
        end = used[-1] + 1 if len(used) else 0
        if end:
            yield from waiting
            yield chunk[:end]
            waiting = []
        if end < len(chunk):
            waiting.append(chunk[end:])
