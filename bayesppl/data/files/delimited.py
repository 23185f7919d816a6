"""CSV and TSV as a source: Python's reader looks at the top, and Arrow's streams the rest."""

import csv
import io
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from bayesppl.data.files import layout
from bayesppl.data.files.cells import tidy
from bayesppl.data.files.options import NO_HEADER, ReadOptions, option, quoted
from bayesppl.data.files.source import Source
from bayesppl.display import counted

TOP_LINES = 100
BLOCK_BYTES = 1 << 20  # also the longest row that is sure to be read


@dataclass(frozen=True)
class Text:
    open: Callable[[], pa.NativeFile]
    encoding: str
    separator: str = ","

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.open(), self.encoding, newline="") as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file

    def rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line on which it starts."""
        reader = csv.reader(self.lines(), delimiter=self.separator, strict=strict)
        line = 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error:
            raise ValueError(f"A quotation mark on line {line} is never closed.") from None


def open_delimited(text: Text, options: ReadOptions, check_header: bool) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))
    skip = options.skip or 0
    lines = list(islice(text.lines(), skip, skip + TOP_LINES))
    text = replace(text, separator=options.separator or layout.find_separator(lines))
    top = list(islice(((n, row) for n, row in text.rows() if n > skip), TOP_LINES))
    rows = [list(map(tidy, row)) for _, row in top]
    if not any(map(layout.filled, rows)):
        raise ValueError("The file is empty.")

    start = layout.find_start(rows, options.header)
    if options.skip is not None:
        start = next(index for index, row in enumerate(rows) if layout.filled(row))
    notes = []
    if titles := [cell for row in rows[:start] for cell in row if cell]:
        notes.append(
            f"Skipped {counted(top[start][0] - 1, 'line')} above the table, from "
            f"{quoted(titles[0])}; {option('skip', 0)} reads from the top."
        )
    header = rows[start] if options.header else []
    if options.header:
        if check_header and options.skip is None and layout.starts_with_data(rows[start:]):
            raise ValueError(
                f"Line {top[start][0]} looks like data, not column names. If there are no names, "
                f"use {NO_HEADER}; if these are the names, {option('skip', top[start][0] - 1)}."
            )
        start += 1
        if layout.starts_with_units(rows[start:]):
            notes.append(f"Skipped line {top[start][0]}, which holds units.")
            start += 1

    # The header and the rows may differ by separators at the end of the line.
    width = layout.usual_width(rows[start:]) or len(header)
    spare = [cell for row in rows[start:] for cell in row[len(header) :]]
    if header and (any(header[width:]) or (width > len(header) and any(spare))):
        width = len(header)
    header = (header + [""] * width)[:width]
    names = layout.name_columns(header)
    first_line = top[start][0] if start < len(top) else None

    def body() -> Iterator[tuple[int, list[str]]]:
        return ((line, row) for line, row in text.rows() if line >= (first_line or 0))

    def where(name: str, cell: str) -> str:
        at = names.index(name)
        found = (line for line, row in body() if len(row) == width and tidy(row[at]) == cell)
        return next((f" on line {line}" for line in found), "")

    def batches() -> Iterator[pa.RecordBatch]:
        if first_line is None:
            return
        try:
            yield from _stream(text, names, first_line)
        except pa.ArrowInvalid:
            # Arrow does not know the line, so the slow reader finds it.
            for line, row in body():
                if len(row) != width and not _is_filler(text.separator.join(row), text.separator):
                    raise ValueError(
                        f"Line {line} has {counted(len(row), 'cell')} where the table has {width}: "
                        f"{quoted(text.separator.join(row))}. Look for a cut line, a stray "
                        f"quotation mark or an unquoted {text.separator!r}, or give the "
                        "separator (--separator) or the lines to skip (--skip)."
                    ) from None
            raise

    unnamed = {name for name, cell in zip(names, header, strict=True) if not cell}
    return Source(names, batches, text.separator, unnamed, notes, where)


def _is_filler(line: str, separator: str) -> bool:
    return not line.strip(separator + " \t\xa0`\x1a\0")


def _stream(text: Text, names: list[str], first_line: int) -> Iterator[pa.RecordBatch]:
    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        return "skip" if _is_filler(row.text, text.separator) else "error"

    last, released = None, threading.Event()
    weakref.finalize(on_odd_row, released.set)
    try:
        with text.open() as file:
            for batch in pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=first_line - 1,
                    encoding=text.encoding,
                    block_size=BLOCK_BYTES,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=text.separator,
                    newlines_in_values=True,
                    invalid_row_handler=on_odd_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ):
                last = batch.columns[-1][-1].as_py() if len(batch) else last
                yield batch
    finally:
        # One of Arrow's threads lets go of the handler, and that aborts a process that is exiting.
        del on_odd_row
        released.wait(1)
    if last and ("\n" in last or "\r" in last):  # an open quote may have swallowed the last rows
        for _ in text.rows(strict=True):
            pass
