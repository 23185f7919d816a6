"""From the text of cells to labels and numbers."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.arrays import Floats, Ints

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "#DIV/0!"}
    | {"#VALUE!", "#VALEUR!", "#REF!", "#NUM!", "#NOMBRE!", "#NAME?", "#NOM?", "#NULL!", "#NUL!"}
)
# Text that starts a formula, after any apostrophes that already protect it.
FORMULA = r"'*(?:\s*(?:=|[-+@](?s:.))|[\t\r])"
NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def tidy(cell: str) -> str:
    """One spelling for cells that look the same."""
    if cell.isascii() and cell[:1].isalnum() and cell[-1].isalnum():
        return cell
    if match := re.fullmatch(r'\s+"(.*)"\s*', cell):  # quotes that a space hid from the parser
        cell = match[1]
    cell = unicodedata.normalize("NFC", cell.strip("\0\u200b\ufeff").strip())
    return cell[1:] if re.match("'" + FORMULA, cell) else cell


def looks_numeric(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell.replace(",", ".")) is not None


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def has_digits(texts: pa.Array) -> bool:
    """A cheap test that spares most columns the patterns, which are slow to compile."""
    return pc.match_substring_regex(texts, r"\d").true_count > 0


def encode(cells: pa.Array, missing: Collection[str], clean: bool) -> tuple[pa.Array, Ints]:
    """The distinct texts, null where missing, and each cell's position among them.

    All later work is done on these texts, which are usually far fewer than the cells.
    """
    coded = cells.cast(pa.string()).dictionary_encode(null_encoding="encode")
    texts = coded.dictionary
    if clean:
        texts = pc.if_else(pc.match_substring(texts, '"'), texts, pc.utf8_trim_whitespace(texts))
        odd = pc.match_substring_regex(texts, r"""[^ -~]|"|^'""").fill_null(False)
        tidied = pa.array(map(tidy, texts.filter(odd).to_pylist()), pa.string())
        texts = pc.replace_with_mask(texts, odd, tidied)
    return without(texts, missing), coded.indices.to_numpy()


def without(texts: pa.Array, missing: Collection[str]) -> pa.Array:
    return pc.if_else(pc.is_in(texts, pa.array(list(missing), pa.string())), None, texts)


def categorical(labels: list, codes: Ints) -> pd.Categorical:
    """The cells ``labels[codes]``, where labels may repeat or be None."""
    levels = sorted({label for label in labels if label is not None}, key=str)
    position = {level: index for index, level in enumerate(levels)}
    dtype = np.min_scalar_type(-len(levels) - 1)
    recoded = np.array([position.get(label, -1) for label in labels], dtype)
    return pd.Categorical.from_codes(recoded.take(codes), pd.Index(levels), validate=False)


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers."""

    decimal: str = "."
    thousands: str = ""  # spaces and apostrophes always group; a point or comma only if named
    unit: str = ""
    note: str = ""  # what the user should know about this reading

    def quickly(self, cells: pa.Array, missing: Collection[str] = ()) -> Floats | None:
        """The numbers, if every cell is a plain one or missing."""
        if not pa.types.is_string(cells.type):
            return _cast(cells)
        if self.decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        if (numbers := _cast(cells)) is None and missing:
            cells = pc.ascii_trim_whitespace(cells)
            numbers = _cast(without(cells, missing))
        return numbers

    def parse(self, texts: pa.Array) -> Floats:
        """The numbers, with NaN for whatever is not one."""
        if (numbers := self.quickly(texts)) is not None:
            return numbers
        if (
            not has_digits(texts)
            and not pc.any(pc.match_substring(pc.ascii_lower(texts), "inf")).as_py()
        ):
            return np.full(len(texts), np.nan)
        texts = pc.replace_substring(pc.replace_substring_regex(texts, r"\pZ", " "), "−", "-")
        if self.unit:
            unit = rf"\Q{self.unit}\E"
            texts = pc.replace_substring_regex(texts, rf"^(-?){unit} ?| ?{unit}$", r"\1")
        group = f"[ '’{self.thousands}]"
        grouped = matches(texts, rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{self.decimal}]\d*)?")
        texts = pc.if_else(grouped, pc.replace_substring_regex(texts, group, ""), texts)
        if self.decimal == ",":
            texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
        numbers = pc.if_else(matches(texts, NUMBER), texts, None).cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False)


def _cast(cells: pa.Array) -> Floats | None:
    try:
        cells[:64].cast(pa.float64(), safe=False)  # a failing cast is slow, so fail small
        numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    # Arrow takes the name Nan for a missing number.
    spelled = pa.types.is_string(cells.type) and np.isnan(numbers).sum() > cells.null_count
    return None if spelled else numbers
