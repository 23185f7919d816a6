"""Open a file of any supported format as a source of cells."""

import codecs
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import chardet
import pyarrow as pa

from bayesppl.data.files.arff import open_arff
from bayesppl.data.files.delimited import Text, open_delimited
from bayesppl.data.files.options import ReadOptions, option, quoted
from bayesppl.data.files.record import Reading
from bayesppl.data.files.source import Source

type FilePath = str | os.PathLike[str]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
# Offered every encoding, the detector takes a short French file for Hebrew.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
ENCODING_BYTES = 4_000_000
NAME_IT = f"give its encoding, such as {option('encoding', 'cp1250')}, cp1252 or mac_roman"


@contextmanager
def open_source(
    path: FilePath | Mapping[str, str], options: ReadOptions, like: Reading | None = None
) -> Iterator[Source]:
    """The file as a source. Inside the block, what its libraries raise becomes a ValueError."""
    try:
        if isinstance(path, Mapping):
            row = pa.record_batch(
                {name: pa.array([text or None], "str") for name, text in path.items()}
            )
            yield Source(list(path), lambda: [row], by_hand=True)
        else:
            yield _open(path, options, like)
    except UnicodeError:
        raise ValueError(
            f"{path} has characters that cannot be decoded. Mend them, or {NAME_IT}."
        ) from None
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        reason = " ".join(str(error).split())[:200]
        raise ValueError(f"{path} is damaged or cut short: {reason}") from error


def _open(given: FilePath, options: ReadOptions, like: Reading | None) -> Source:
    path = Path(given).expanduser()
    if parts := sorted(map(str, path.glob("*.parquet")), key=lambda name: (len(name), name)):
        return _open_parquet(parts)  # Dask writes a folder of parts.
    if given == "-":
        content = pa.py_buffer(sys.stdin.buffer.read())
    else:
        with path.open("rb") as file:  # A pipe can be read only once, so it is held in memory.
            content = str(path) if file.seekable() else pa.py_buffer(file.read())
    stream, suffix = partial(pa.input_stream, content), path.suffix.lower()
    with stream() as file:
        top = file.read(ENCODING_BYTES)
        if top.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from bayesppl.data.files.workbooks import open_workbook

            return open_workbook(top + file.read(), options, like)
    if suffix in PARQUET or top.startswith(b"PAR1\x15"):
        return _open_parquet([content])
    if suffix in WORKBOOKS and suffix != ".xls":  # many programs call their TSV export .xls
        raise ValueError(f"The file is not a {suffix} workbook, or is damaged.")

    offered = [*UNICODE, like.encoding if like and like.encoding else "cp1252"]
    encoding = options.encoding or chardet.detect(
        top, max_bytes=ENCODING_BYTES, include_encodings=offered, no_match_encoding=offered[-1]
    ).get("encoding")
    if encoding is None:
        raise ValueError(f"The file is not CSV, Excel, Parquet or ARFF. If it is text, {NAME_IT}.")
    text = Text(stream, "utf-8" if encoding == "ascii" else codecs.lookup(encoding).name)
    first = next((line for line in text.lines() if line.strip()[:1] not in ("", "%")), "")
    is_arff = suffix == ".arff" or first.lower().split()[:1] == ["@relation"]
    source = open_arff(text.lines()) if is_arff else open_delimited(text, options, like)
    source.encoding = None if text.encoding.startswith("utf") else text.encoding
    if not options.encoding and not text.encoding.startswith("utf-8"):
        word = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", top[:100_000].decode(encoding, "ignore"))
        found = f"Read the file as {text.encoding}" + (f", as in {quoted(word[0])}" if word else "")
        source.notes.insert(0, f"{found}. If that is wrong, {NAME_IT}.")
    return source


def _open_parquet(parts: list[str | pa.Buffer]) -> Source:
    import pyarrow.parquet

    schema = pyarrow.parquet.read_schema(parts[0])
    described = schema.pandas_metadata or {}
    index = [name for name in schema.names if name in described.get("index_columns", ())]
    categories = {
        c["field_name"] for c in described.get("columns", ()) if c["pandas_type"] == "categorical"
    }
    # An index goes first, where it is not taken for the class. One with no name is no column.
    names = [n for n in index if not n.startswith("__")] + [
        n for n in schema.names if n not in index
    ]
    if not names or len(set(names)) < len(names):
        raise ValueError("The file has no columns, or two of one name.")

    def batches() -> Iterator[pa.RecordBatch]:
        for part in parts:
            with pyarrow.parquet.ParquetFile(
                part, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
            ) as file:
                for batch in file.iter_batches(16_384, columns=names):
                    yield pa.record_batch([_flat(batch[n], n in categories) for n in names], names)

    source = Source(names, batches)
    for p, kind in enumerate(schema.field(name).type for name in names):
        if names[p] in index:
            source.left_out[p] = "was the index of the saved frame"
        elif pa.types.is_temporal(kind) or pa.types.is_nested(getattr(kind, "storage_type", kind)):
            source.left_out[p] = (
                "holds dates or times" if pa.types.is_temporal(kind) else "holds lists or records"
            )
    return source


def _flat(cells: pa.Array, categorical: bool) -> pa.Array:
    """The column as numbers, text, booleans, dates or declared levels."""
    kind = cells.type
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        return cells.cast(pa.string())
    if pa.types.is_decimal(kind):
        return cells.cast(pa.float64())
    if categorical and not pa.types.is_nested(kind):
        return cells.dictionary_encode()
    if pa.types.is_primitive(kind) or kind == pa.string() or pa.types.is_dictionary(kind):
        return cells
    values = (
        v.decode(errors="backslashreplace") if isinstance(v, bytes) else v
        for v in cells.to_pylist()
    )
    return pa.array([None if value is None else str(value) for value in values], pa.string())
