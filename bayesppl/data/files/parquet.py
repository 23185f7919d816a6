"""Parquet, with what pandas recorded about its index and its categories."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow.parquet import ParquetFile, read_schema

from bayesppl.data.files.source import Source

STREAMING = {"pre_buffer": False, "buffer_size": 1 << 16, "page_checksum_verification": True}


def open_parquet(parts: list[str | pa.Buffer]) -> Source:
    schema = read_schema(parts[0])
    pandas: dict = {"index_columns": [], "columns": []} | (schema.pandas_metadata or {})
    categorical = {c.get("field_name") for c in pandas["columns"] if "categorical" in c.values()}
    index = [name for name in schema.names if name in pandas["index_columns"]]
    # An index goes first, where it is not taken for the class. One with no name is no column.
    names = [name for name in index if not name.startswith("__")]
    names += [name for name in schema.names if name not in index]
    if not names or len(set(names)) < len(names):
        raise ValueError("The file has no columns, or two of one name.")

    def batches() -> Iterator[pa.RecordBatch]:
        for part in parts:
            with ParquetFile(part, **STREAMING) as file:
                for batch in file.iter_batches(16_384, columns=names):
                    yield pa.record_batch({n: _usual(batch[n], n in categorical) for n in names})

    source = Source(names, batches)
    for position, field in enumerate(map(schema.field, names)):
        if field.name in index:
            source.left_out[position] = "was the index of the saved frame"
        elif pa.types.is_temporal(field.type):
            source.left_out[position] = "holds dates or times"
        elif pa.types.is_nested(getattr(field.type, "storage_type", field.type)):
            source.left_out[position] = "holds lists or records"
    return source


def _usual(cells: pa.Array, categorical: bool) -> pa.Array:
    """Text and numbers in their usual types. Parquet itself keeps only categories of text."""
    if cells.type in (pa.large_string(), pa.string_view(), pa.null()):
        return cells.cast(pa.string())
    if pa.types.is_decimal(cells.type):
        return cells.cast(pa.float64())
    return cells.dictionary_encode() if categorical and pa.types.is_primitive(cells.type) else cells
