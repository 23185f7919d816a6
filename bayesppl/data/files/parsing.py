"""Apply a reading to a chunk of cells, and make a DataFrame of the result."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

from bayesppl.arrays import Flags, Floats, Ints
from bayesppl.data.files.cells import MISSING, as_text, is_number, is_numeric, tidy, to_numbers
from bayesppl.data.files.record import Column
from bayesppl.data.files.source import Source, end_to_end

CELLS_AT_ONCE = 32_768  # short columns are laid end to end, to share the cost of each call


class Labels(NamedTuple):
    """A column whose cells are ``texts[codes]``."""

    texts: list[Any]  # they may repeat, and None is missing
    codes: Ints
    declared: bool = False  # the file lists its levels, in order


class Parsed(NamedTuple):
    """A chunk's columns, by their positions in the file."""

    numeric: list[int]
    numbers: Floats  # numeric columns × rows
    strays: dict[int, Ints]  # the rows in which a numeric column holds something else
    labels: dict[int, Labels]


@dataclass(frozen=True)
class Parser:
    source: Source
    columns: Mapping[int, Column]
    missing: tuple[str, ...]  # besides the usual markers

    def markers(self, column: Column) -> frozenset[str]:
        usual = MISSING if self.source.by_hand else frozenset()
        return usual.difference(column.kept).union(self.missing)

    def parse(self, cells: Sequence[pa.Array]) -> Parsed:
        """Numbers that are left out are parsed too, since later rows may bring them back."""
        numeric = [p for p, column in self.columns.items() if column.kind == "numbers"]
        row_of = {p: row for row, p in enumerate(numeric)}
        parsed = Parsed(numeric, np.empty((len(numeric), len(cells[0]))), {}, {})
        texts = defaultdict(list)
        for p, column in self.columns.items():
            if p in row_of and is_numeric(cells[p]):
                parsed.numbers[row_of[p]] = cells[p].cast(pa.float64(), safe=False).to_numpy(False)
            elif p in row_of or (not column.left_out and isinstance(cells[p], pa.StringArray)):
                texts[column.kind, column.decimal, column.unit].append(p)
            elif not column.left_out:
                parsed.labels[p] = _typed_labels(cells[p])
        for (kind, decimal, unit), alike in texts.items():
            for some in batched(alike, CELLS_AT_ONCE // len(cells[0]) + 1):
                flat = end_to_end([cells[p] for p in some])
                if kind == "labels":
                    parsed.labels.update(zip(some, self._labels(flat, len(some)), strict=True))
                    continue
                numbers, stray = to_numbers(flat, decimal, unit, MISSING.union(self.missing))
                parsed.numbers[[row_of[p] for p in some]] = numbers.reshape(len(some), -1)
                stray = stray.reshape(len(some), -1)
                for at in np.flatnonzero(stray.any(axis=1)):
                    parsed.strays[some[at]] = np.flatnonzero(stray[at])
        # A marker such as -999 is missing also where it is written -999.0.
        if markers := [text.replace(",", ".") for text in self.missing if is_number(text)]:
            values = to_numbers(pa.array(markers), "", "", ())[0]
            parsed.numbers[np.isin(parsed.numbers, values)] = np.nan
        return parsed

    def _labels(self, flat: pa.Array, width: int) -> Iterator[Labels]:
        coded = flat.dictionary_encode(null_encoding="encode")
        texts, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy().reshape(width, -1)
        texts = [text and tidy(text) for text in texts] if self.source.by_hand else texts
        found = np.arange(len(texts))
        if width > 1:  # Number each column's texts afresh, after those of the column before.
            codes, found = pd.factorize((codes + len(texts) * np.arange(width)[:, None]).ravel())
            codes = codes.reshape(width, -1)
        own = np.array(texts, object)[found % len(texts)].tolist()
        starts = [*codes[:, 0].tolist(), len(own)]
        codes = (codes - codes[:, :1]).astype(np.min_scalar_type(len(texts)))
        return (Labels(own[starts[d] : starts[d + 1]], codes[d]) for d in range(width))

    def frame(
        self, parts: Sequence[Parsed], names: Mapping[int, Hashable], whole: Flags | None = None
    ) -> pd.DataFrame:
        """The named columns of these chunks. Those marked ``whole`` become integers."""
        place = {p: index for index, p in enumerate(names)}
        numbers = np.hstack([part.numbers for part in parts]) if parts[1:] else parts[0].numbers
        at = np.array([place.get(p, -1) for p in parts[0].numeric], np.intp)
        integers = np.zeros(len(at), bool) if whole is None else whole[parts[0].numeric]
        blocks: list[tuple[Any, Ints]] = []
        for dtype, rows in ((np.int64, integers & (at >= 0)), (float, ~integers & (at >= 0))):
            if rows.any():
                values = numbers if rows.all() else numbers[rows]
                blocks.append((values.astype(dtype, copy=False), at[rows]))
        levels_of = cache(lambda texts, column, *types: self._levels(texts, column))  # 1 == True
        for p in place.keys() & parts[0].labels:
            pieces = [part.labels[p] for part in parts]
            texts = chain.from_iterable(piece.texts for piece in pieces)
            found = tuple(texts) if pieces[0].declared else frozenset(texts)
            dtype, code_of = levels_of(found, self.columns[p], *map(type, found))
            small = np.int8 if len(code_of) < 127 else np.int32
            codes = [np.array([code_of[t] for t in x.texts], small).take(x.codes) for x in pieces]
            values = pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype, validate=False)
            blocks.append((values, np.array([place[p]])))
        columns = pd.Index(list(names.values()), tupleize_cols=False)
        return create_dataframe_from_blocks(blocks, pd.RangeIndex(numbers.shape[1]), columns)

    def _levels(self, texts: tuple | frozenset, column: Column) -> tuple[Any, dict[Any, int]]:
        """The categories that these texts spell, and each text's code."""
        missing, merged = self.markers(column) | {None}, dict(column.merged)
        labels = dict.fromkeys(merged.get(text, text) for text in texts if text not in missing)
        levels = list(labels) if isinstance(texts, tuple) else sorted(labels, key=str)
        code_of = {level: code for code, level in enumerate(levels)}
        codes = {t: -1 if t in missing else code_of[merged.get(t, t)] for t in texts}
        return pd.CategoricalDtype(pd.Index(levels)), codes


def _typed_labels(cells: pa.Array) -> Labels:
    declared = isinstance(cells, pa.DictionaryArray | pa.BooleanArray)
    coded = cells.dictionary_encode()
    values = coded.dictionary.to_pylist()
    codes = coded.indices.cast(pa.int32()).fill_null(len(values)).to_numpy()
    return Labels([*(values if declared else map(as_text, values)), None], codes, declared)
