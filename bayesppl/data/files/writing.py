"""Write a stream of DataFrames as CSV or Parquet."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.data.files.atomic import atomic_write
from bayesppl.data.files.cells import FORMULA, NUMBER, matches
from bayesppl.data.files.formats import PARQUET, WORKBOOKS, FilePath

THREADS = 2  # printing numbers is the slow part of writing CSV


def write_table(chunks: Iterable[pd.DataFrame], path: FilePath | None = None) -> int:
    """Write the chunks to ``path``, or as CSV to standard output. Return the number of rows.

    The suffix chooses Parquet, TSV or CSV. A file appears only once it is whole.
    """
    rows = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal rows
        for chunk in [chunks] if isinstance(chunks, pd.DataFrame) else chunks:
            rows += len(chunk)
            arrays = [_to_arrow(values) for _, values in chunk.items()]
            yield pa.table(arrays, names=list(map(str, chunk.columns)))

    if path is None:
        sys.stdout.flush()
        for block in _as_csv(tables(), ","):
            if hasattr(sys.stdout, "buffer"):
                sys.stdout.buffer.write(block)
            else:  # a notebook takes only text
                sys.stdout.write(str(block, "utf-8"))
        sys.stdout.flush()
        return rows
    suffix = Path(path).suffix.lower()
    if suffix in (*WORKBOOKS, ".arff", ".gz", ".bz2", ".zst", ".lz4"):
        raise ValueError(f"Cannot write {suffix} files; use .csv, .tsv or .parquet.")
    with atomic_write(path) as file:
        if suffix in PARQUET:
            _write_parquet(tables(), file)
        else:
            file.writelines(_as_csv(tables(), "\t" if suffix == ".tsv" else ","))
    return rows


def _to_arrow(values: pd.Series) -> pa.Array:
    array = pa.array(values)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _write_parquet(tables: Iterator[pa.Table], file: object) -> None:
    import pyarrow.parquet

    first = next(tables, pa.table({}))
    schema = pa.schema(field.with_type(_roomy(field.type)) for field in first.schema)
    labels = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(
        file, schema, use_dictionary=labels, write_page_checksum=True
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _roomy(kind: pa.DataType) -> pa.DataType:
    """A type that also fits later chunks, which may have more levels than the first."""
    if pa.types.is_dictionary(kind):
        levels = _roomy(kind.value_type)
        return pa.dictionary(pa.int32(), levels) if levels == pa.string() else levels
    return pa.string() if kind in (pa.null(), pa.large_string()) else kind


def _as_csv(tables: Iterator[pa.Table], separator: str) -> Iterator[bytes | pa.Buffer]:
    pending: deque[Future[pa.Buffer]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for index, table in enumerate(tables):
            if index == 0:
                names = _cells(pa.array(table.column_names, pa.string()))
                yield (separator.join(names.to_pylist()) + "\n").encode()
            for batch in table.to_batches(65_536):
                pending.append(pool.submit(_lines, batch, separator))
                if len(pending) > THREADS:
                    yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _lines(batch: pa.RecordBatch, separator: str) -> pa.Buffer:
    # Arrow's own writer quotes either all text or none.
    blank = '""' if batch.num_columns == 1 else ""  # an empty line would not count as a row
    cells = [_cells(column).fill_null(blank) for column in batch.columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    lines = pc.binary_join_element_wise(*cells, separator)
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _cells(values: pa.Array) -> pa.Array:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values.cast(pa.string())
    coded = values.dictionary_encode()
    if pa.types.is_boolean(coded.dictionary.type):
        return pc.if_else(coded.dictionary, "True", "False").take(coded.indices)
    texts = coded.dictionary.cast(pa.string())
    formula = pc.and_not(pc.match_substring_regex(texts, "^" + FORMULA), matches(texts, NUMBER))
    texts = pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)
    # Quote every likely separator: a French spreadsheet would start a new cell at a semicolon.
    special = pc.match_substring_regex(texts, '[",;|\t\r\n]')
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(special, quoted, texts).take(coded.indices)
