"""Open a file of any supported format as a source of cells."""

import csv
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import chardet
import pyarrow as pa

from bayesppl.data.files.delimited import Text, open_delimited
from bayesppl.data.files.layout import name_columns
from bayesppl.data.files.notation import EITHER_WAY
from bayesppl.data.files.options import ReadOptions, listed, option
from bayesppl.data.files.source import Source

type FilePath = str | os.PathLike[str]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
# Offered every encoding, the detector takes a short French file for Hebrew.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
ENCODING_BYTES = 4_000_000


@contextmanager
def open_source(path: FilePath, options: ReadOptions, check_header: bool) -> Iterator[Source]:
    """The file as a source. Inside the block, what its libraries raise becomes a ValueError."""
    path = Path(path).expanduser()
    with path.open("rb") as file:
        # A pipe can be read only once, so it is held in memory.
        content = str(path) if file.seekable() else pa.py_buffer(file.read())
    try:
        yield _open(content, path.suffix.lower(), options, check_header)
    except UnicodeError:
        raise ValueError(
            f"{path} has characters that cannot be decoded. Give its encoding, such as "
            f"{option('encoding', 'cp1252')} for Windows, or mac_roman for old Macs."
        ) from None
    except (pa.ArrowException, csv.Error, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        reason = " ".join(str(error).split())[:200]
        raise ValueError(f"{path} is damaged or cut short: {reason}") from error


def _open(content: str | pa.Buffer, suffix: str, options: ReadOptions, check: bool) -> Source:
    stream = partial(pa.input_stream, content)
    with stream() as file:
        top = file.read(ENCODING_BYTES)
    if suffix in PARQUET or top.startswith(b"PAR1\x15"):
        return _open_parquet(content)
    if top.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        with stream() as file:
            return _open_workbook(file.read(), options, check)
    if suffix in WORKBOOKS and suffix != ".xls":  # many programs call their TSV export .xls
        raise ValueError(f"The file is not a {suffix} workbook, or is damaged.")

    encoding = options.encoding or chardet.detect(
        top, max_bytes=ENCODING_BYTES, include_encodings=ENCODINGS, no_match_encoding="cp1252"
    ).get("encoding")
    if encoding is None:
        raise ValueError(
            "The file is not CSV, Excel, Parquet or ARFF. If it is text, give its encoding, "
            f"such as {option('encoding', 'utf-8')}."
        )
    text = Text(stream, "utf-8" if encoding == "ascii" else encoding)
    return _open_arff(text) if suffix == ".arff" else open_delimited(text, options, check)


def _open_parquet(content: str | pa.Buffer) -> Source:
    import pyarrow.parquet

    def batches() -> Iterator[pa.RecordBatch]:
        with pyarrow.parquet.ParquetFile(
            content, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
        ) as file:
            yield from file.iter_batches(16_384, columns=stored)

    schema = pyarrow.parquet.read_schema(content)
    stored = [name for name in schema.names if not name.startswith("__index_level_")]
    if not stored:
        raise ValueError("The file is empty.")
    return Source(name_columns(stored), batches)


def _open_workbook(data: bytes, options: ReadOptions, check: bool) -> Source:
    """A sheet is typed by hand like a CSV file, so it is read as one."""
    import python_calamine

    rows = []
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise ValueError(
                f"There is no sheet {options.sheet!r}. The file has {listed(book.sheet_names)}."
            )
        for name in book.sheet_names if options.sheet is None else [options.sheet]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if rows := sheet.to_python(skip_empty_area=False):
                break
    except python_calamine.CalamineError as error:
        raise ValueError(f"The file is not a workbook, or is damaged: {error}") from None
    written = io.StringIO()
    csv.writer(written).writerows([_as_text(cell, options.decimal) for cell in row] for row in rows)
    text = Text(partial(pa.BufferReader, written.getvalue().encode()), "utf-8")
    source = open_delimited(text, replace(options, separator=","), check)
    if options.sheet is None and len(book.sheet_names) > 1:
        other = next(other for other in book.sheet_names if other != name)
        source.notes.append(f"Read sheet {name!r}; {option('sheet', other)} reads another.")
    return source


def _as_text(cell: object, decimal: str | None) -> object:
    if not isinstance(cell, float):
        return cell
    text = repr(cell).removesuffix(".0")
    text += "0" if re.fullmatch(EITHER_WAY, text) else ""  # 3.1250 cannot be taken for 3125
    return text.replace(".", decimal or ".")


def _open_arff(text: Text) -> Source:
    import arff

    # The library refuses dates, and would cut 1.5 to 1 in an integer attribute.
    declaration = r"""(?i)^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)"""
    lines = (re.sub(declaration + r"date\b.*", r"\1string", line) for line in text.lines())
    lines = (re.sub(declaration + r"integer\b.*", r"\1real", line) for line in lines)
    lines = (re.sub(r"^(@\w+)\t", r"\1 ", line) for line in lines)
    try:
        content = arff.load(lines, encode_nominal=True)
    except UnicodeError:
        raise
    except (arff.ArffException, ValueError, IndexError) as error:
        raise ValueError(f"The file is not valid ARFF: {_reason(error)}") from None
    arrays = []
    for at, (_, kind) in enumerate(content["attributes"]):
        cells = [row[at] for row in content["data"]]
        if isinstance(kind, list):
            arrays.append(pa.DictionaryArray.from_arrays(pa.array(cells, pa.int32()), kind))
        else:
            arrays.append(pa.array(cells, pa.string() if kind == "STRING" else pa.float64()))
    names = name_columns([name for name, _ in content["attributes"]])
    return Source(names, lambda: [pa.record_batch(arrays, names)])


def _reason(error: Exception) -> str:
    try:
        return str(error)
    except (TypeError, ValueError):  # the library formats its message with the cell's own % signs
        return f"see line {getattr(error, 'line', '?')}."
