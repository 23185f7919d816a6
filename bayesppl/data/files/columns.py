"""One column's type, decided from a tally that is the same however the file is cut."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesppl.arrays import Floats, Ints
from bayesppl.data.files.cells import Notation, categorical, encode
from bayesppl.data.files.identifiers import are_whole
from bayesppl.data.files.options import ReadOptions, option, quoted
from bayesppl.data.files.source import Source
from bayesppl.data.files.spelling import settle_spellings
from bayesppl.display import counted

FEW_NUMBERS = 20  # more distinct numbers than this are a measure, not a set of codes
MAX_LABELS = 500_000

type Values = Floats | pd.Categorical | pd.api.extensions.ExtensionArray


@dataclass(frozen=True)
class Decision:
    kind: Literal["numbers", "integers", "labels", "blank"]
    respelled: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list, compare=False)


@dataclass
class Tally:
    numbers: int = 0
    whole: bool = True
    distinct: set[float] = field(default_factory=set)  # only until there are more than a few
    words: Counter[str] = field(default_factory=Counter)

    def add_numbers(self, values: Floats, cells: int) -> None:
        self.numbers += cells
        if self.whole or len(self.distinct) <= FEW_NUMBERS:
            values = values[~np.isnan(values)]
            self.whole = self.whole and are_whole(values)
        if len(self.distinct) <= FEW_NUMBERS:
            self.distinct.update(pd.unique(values)[: FEW_NUMBERS + 1])

    def words_are_stray(self) -> bool:
        """Tell numbers with some words among them from labels such as 2, 4 and more."""
        if len(self.distinct) > FEW_NUMBERS:
            return self.numbers >= len(self.words)
        words = self.words.total()
        rare = self.numbers > 9 * words
        return self.numbers > words and (rare or self.numbers < 3 * len(self.distinct))


@dataclass
class Column:
    name: str
    source: Source
    options: ReadOptions
    notation: Notation = field(default_factory=Notation)
    given: Literal["numbers", "labels"] | None = None  # by an option or by the format
    is_target: bool = False
    declared: bool = False  # the file lists its levels
    tally: Tally = field(default_factory=Tally)

    def read(self, cells: pa.Array, decision: Decision | None) -> Values | None:
        """Tally the cells, and convert them unless they prove the decision wrong."""
        if decision and decision.kind == "labels":
            texts, codes, _ = self._tally_texts(cells)
            if self.declared and not (decision.respelled or self.options.missing):
                return pd.Categorical(cells.dictionary_encode().to_pandas())
            labels = [decision.respelled.get(text, text) for text in texts.to_pylist()]
            return categorical(labels, codes)

        missing = self.source.missing(self.options)
        numbers = None if self.given == "labels" else self.notation.quickly(cells, missing)
        if numbers is None:
            _, codes, parsed = self._tally_texts(cells)
            numbers = parsed.take(codes)
        else:
            numbers = self._unmarked(numbers)
            self.tally.add_numbers(numbers, len(numbers) - int(np.isnan(numbers).sum()))
        if decision is None or (self.tally.words and self.given != "numbers"):
            return None
        if decision.kind != "integers":
            return numbers
        return as_integers(numbers) if self.tally.whole else None

    def _tally_texts(self, cells: pa.Array) -> tuple[pa.Array, Ints, Floats]:
        """The slower way: distinct texts, each cell's code, and the number that each text is."""
        texts, codes = encode(cells, self.source.missing(self.options), bool(self.source.separator))
        counts = np.bincount(codes, minlength=len(texts))
        numbers = (
            np.full(len(texts), np.nan) if self.given == "labels" else self.notation.parse(texts)
        )
        is_word = np.isnan(numbers) & texts.is_valid().to_numpy(zero_copy_only=False)
        words = texts.filter(is_word).to_pylist()
        for word, count in zip(words, counts[is_word].tolist(), strict=True):
            self.tally.words[word] += count
        if len(self.tally.words) > MAX_LABELS:
            raise ValueError(
                f"Column {self.name!r} has more than {MAX_LABELS:,} different labels. "
                f"Leave it out with {option('ignore', self.name)}."
            )
        numbers = self._unmarked(numbers)
        self.tally.add_numbers(numbers, int(counts[~np.isnan(numbers)].sum()))
        return texts, codes, numbers

    def _unmarked(self, numbers: Floats) -> Floats:
        """A marker such as -999 is missing also where it is written -999.0."""
        if not self.options.missing:
            return numbers
        markers = self.notation.parse(pa.array(self.options.missing))
        return np.where(np.isin(numbers, markers), np.nan, numbers)

    def decide(self, final: bool) -> Decision:
        """The type that the tally supports. Only a final decision looks up lines for errors."""
        name, tally = self.name, self.tally
        where = partial(self.source.where, name) if final else lambda cell: ""
        notes = [self.notation.note] if self.notation.note else []
        if self.given == "labels" or (
            tally.words and self.given is None and not tally.words_are_stray()
        ):
            respelled, spelled = settle_spellings(
                name, tally.words, self.options.spelling, self.declared, where
            )
            notes += spelled
            if self.is_target and len(tally.words) == 1 and not tally.numbers:
                notes.append(
                    f"The class column {name!r} has one value; target (--target) names another."
                )
            if tally.numbers > tally.words.total():
                notes.append(
                    f"Column {name!r} mixes numbers with {quoted(next(iter(tally.words)))}, and "
                    f"was read as labels; {option('numeric', name)} makes the words missing."
                )
            return Decision("labels", respelled, notes)

        if tally.words:
            word = next(iter(tally.words))
            found = f"{counted(tally.words.total(), 'other cell')}, first {quoted(word)}"
            if self.given is None or (not tally.numbers and final):
                raise ValueError(
                    f"Column {name!r} holds {counted(tally.numbers, 'number')} and {found}"
                    f"{where(word)}. {remedies(name, word)} To read the column as labels, use "
                    f"{option('categorical', name)}."
                )
            notes.append(f"Column {name!r} holds numbers and {found}: read as missing.")
        if not tally.numbers and self.is_target:
            raise ValueError(
                f"The class column {name!r} is empty; target (--target) names another."
            )
        if not tally.numbers and name in self.source.unnamed and self.options.header:
            return Decision("blank")
        return Decision("integers" if self.is_target and tally.whole else "numbers", notes=notes)


def as_integers(numbers: Floats) -> Values:
    return pd.array(numbers, "Int64") if np.isnan(numbers).any() else numbers.astype(np.int64)


def remedies(name: str, word: str) -> str:
    if word.replace(",", "").replace(".", "").lstrip("-").isdigit():
        mark = "," if word.rfind(",") > word.rfind(".") else "."
        return f"Use one decimal mark throughout, and name it with {option('decimal', mark)}."
    return (
        f"Correct it, or read it as missing with {option('missing', word[:60])} or, for every "
        f"such cell, {option('numeric', name)}."
    )
