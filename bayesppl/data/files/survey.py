"""Choose, from the options and the first rows, which columns to read and how."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.data.files.cells import Notation, encode, matches
from bayesppl.data.files.columns import Column
from bayesppl.data.files.identifiers import are_dates, is_prose, numbers_identify, text_identifies
from bayesppl.data.files.notation import find_notations
from bayesppl.data.files.options import ReadOptions, option
from bayesppl.data.files.source import Source


def used_names(source: Source, head: pa.RecordBatch, options: ReadOptions) -> list[str]:
    """The columns that are not ignored, less the empty margins of a sheet."""
    ignored = set(map(source.require, options.ignore))
    names = [name for name in source.names if name not in ignored]
    for end in (-1, 0):
        while names and names[end] in source.unnamed:
            if pc.any(matches(head[names[end]], r"(?s).*\S.*")).as_py():
                break
            names.pop(end)
    return names


def find_target(source: Source, head: pa.RecordBatch, options: ReadOptions) -> str:
    if options.target is not None:
        return source.require(options.target)
    if names := used_names(source, head, options):
        return names[-1]
    raise ValueError("No column is left to read.")


def notations_of(
    source: Source, head: pa.RecordBatch, options: ReadOptions, names: list[str], numeric: set[str]
) -> dict[str, Notation]:
    samples = {
        name: encode(head[name][:5_000], source.missing(options), clean=True)[0].drop_null()
        for name in names
        if is_text(head[name].type) and (source.separator or name in numeric)
    }
    found = find_notations(samples, options.decimal, source.separator, numeric)
    return {name: found.get(name, Notation()) for name in names}


def choose_columns(
    source: Source, head: pa.RecordBatch, options: ReadOptions, target: str
) -> tuple[list[Column], list[str]]:
    """The columns to read, and a note for each of those left out unasked."""
    ignored, labels, numbers = (
        set(map(source.require, names))
        for names in (options.ignore, options.categorical, options.numeric)
    )
    if target in ignored:
        raise ValueError(f"Column {target!r} is the class, so it cannot be ignored.")
    if both := labels & numbers:
        raise ValueError(f"Column {min(both)!r} cannot be both categorical and numeric.")
    names = [name for name in source.names if name not in ignored]
    notations = notations_of(source, head, options, [n for n in names if n not in labels], numbers)

    columns, notes = [], []
    for name in names:
        column = Column(name, source, options, notations.get(name, Notation()))
        column.is_target = name == target
        kind = head[name].type
        column.declared = pa.types.is_dictionary(kind) or pa.types.is_boolean(kind)
        if pa.types.is_nested(kind):
            raise ValueError(f"Column {name!r} holds lists or records: {option('ignore', name)}.")
        if name in labels or name in numbers:
            column.given = "labels" if name in labels else "numbers"
        elif (reason := _inspect(column, head[name])) and name != target:
            keep = option("categorical" if column.given == "labels" else "numeric", name)
            notes.append(f"Left out column {name!r}, which {reason}; {keep} keeps it.")
            continue
        columns.append(column)
    return columns, notes


def _inspect(column: Column, cells: pa.Array) -> str | None:
    """Mark a column that is surely labels, and give any reason to leave it out."""
    separator = column.source.separator
    if not separator and (is_text(cells.type) or column.declared):
        column.given = "labels"
    if pa.types.is_temporal(cells.type):
        column.given = "labels"
        return "holds dates or times"
    numbers = None if column.given else column.notation.quickly(cells)
    if numbers is None:
        texts, codes = encode(cells, column.source.missing(column.options), bool(separator))
        rows = texts.is_valid().take(codes).true_count
        numbers = (column.notation.parse(texts) if separator else np.full(len(texts), np.nan))[
            codes
        ]
        if 2 * np.count_nonzero(~np.isnan(numbers)) < rows:
            texts = pc.unique(texts.drop_null())
            if is_prose(texts, rows):
                column.given = "labels"
                return "holds free text, whose words must be counted first (see bp.Multinomial)"
            dates, distinct = are_dates(texts), text_identifies(len(texts), rows)
            if dates or distinct:
                column.given = "labels"
                return "holds dates or times" if dates else "has its own text in nearly every row"
            return None
    numbers = numbers[~np.isnan(numbers)]
    # Codes such as 01 would lose their zeros as numbers, and very long ones their last digits.
    whole = separator and (numbers == np.rint(numbers)).all()
    if whole and matches(cells, r"\s*(0\d+|\d{17,})\s*").true_count > len(numbers) / 100:
        column.given = "labels"
        note = f"Column {column.name!r} holds codes, which were read as labels; "
        column.notation = Notation(note=f"{note}{option('numeric', column.name)} reads numbers.")
        if text_identifies(len(pc.unique(cells)), len(numbers)):
            return "has its own code in nearly every row"
    return "numbers the rows" if numbers_identify(column.name, numbers) else None


def is_text(kind: pa.DataType) -> bool:
    texts = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
    return kind in texts
