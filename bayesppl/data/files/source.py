"""What every file format offers: names, and the cells in chunks."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa

from bayesppl.data.files.cells import MISSING
from bayesppl.data.files.options import ReadOptions, listed
from bayesppl.data.files.spelling import loosely

CHUNK_ROWS = 131_072
HEAD_ROWS = 50_000  # identifiers, dates and notations are judged on these, whatever the chunks
MAX_CELLS = 3_000_000  # in a chunk or the head, so that wide files also take bounded memory


@dataclass
class Source:
    names: list[str]
    batches: Callable[[], Iterable[pa.RecordBatch]]  # each call starts from the top
    separator: str = ""  # empty where the format declares its types
    unnamed: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    # Lines are looked up for messages only, which keeps their count out of the fast path.
    where: Callable[[str, str], str] = lambda name, cell: ""

    def missing(self, options: ReadOptions) -> frozenset[str]:
        return frozenset(options.missing) | (MISSING if self.separator else frozenset())

    def chunks(self, rows: int) -> Iterator[pa.RecordBatch]:
        rows = min(rows, max(1_000, MAX_CELLS // len(self.names)))
        held: list[pa.RecordBatch] = []
        count = 0
        for batch in self.batches():
            held.append(batch.rename_columns(self.names))
            count += len(batch)
            while count >= rows:
                count -= rows
                last = held.pop()
                yield pa.concat_batches([*held, last[: len(last) - count]])
                held = [last[len(last) - count :]]
        if count:
            yield pa.concat_batches(held)

    def head(self) -> pa.RecordBatch:
        for chunk in self.chunks(HEAD_ROWS):
            return chunk
        raise ValueError("The file has column names but no rows.")

    def find(self, name: object) -> str | None:
        """The column of this name, or else the only one equal up to case, accents and spaces."""
        if str(name) in self.names:
            return str(name)
        wanted = loosely(str(name).replace("_", " "))
        close = [other for other in self.names if loosely(other.replace("_", " ")) == wanted]
        return close[0] if len(close) == 1 else None

    def require(self, name: object) -> str:
        if (found := self.find(name)) is None:
            raise ValueError(f"There is no column {name!r}. The file has {listed(self.names, 30)}.")
        return found


def ahead[T](items: Iterable[T]) -> Iterator[T]:
    """Compute the next item on a thread while the caller works on this one."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, iterator, None)
            yield item
