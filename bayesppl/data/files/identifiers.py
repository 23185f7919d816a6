"""Recognise columns that describe the row and not the case: identifiers and dates."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.arrays import Floats
from bayesppl.data.files.cells import matches
from bayesppl.data.files.spelling import loosely

MONTH = r"(jan|f[eé][bv]|mar|apr|avr|ma[iy]|jui?[nl]|aug|ao[uû]|sep|oct|nov|d[eé]c)[a-zéû]*\.?"
DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/]\d\d?[-/](\d\d|\d{4})",
        r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d",
        r"(19|20)\d\d[-/](0[1-9]|1[0-2])",
        rf"([a-zéû]+,? )?\d\d?(er)?[- ]{MONTH}[- ]\d{{2,4}}",
        rf"([a-zéû]+,? )?{MONTH} \d\d?,? \d{{4}}",
    ]
)
TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d*)?"
ID_NAME = r"(?i:(.*[ _.-])?(id|identifier|identifiant|matricule)|id[ _.-].*)|.*[a-z]I[dD]"
ROW_NAME = r"index|row|no|n°|numero|#"


def are_dates(texts: pa.Array) -> bool:
    """Whether these distinct texts are dates or times, give or take a word."""
    if pc.match_substring_regex(texts, r"\d\d").true_count == 0:
        return False
    dates = matches(texts, rf"(?i)({DAY})([T ,]+{TIME})?|{TIME}").true_count
    return dates >= 0.8 * len(texts)


def text_identifies(distinct: int, rows: int) -> bool:
    return rows >= 10 and distinct >= 0.95 * rows  # a few people share a name


def is_prose(texts: pa.Array, rows: int) -> bool:
    """Whether these distinct texts are sentences, few of which repeat."""
    is_varied = len(texts) >= max(50, rows / 2)
    return is_varied and matches(texts, r"(?s)(\S+\s+){4}.*").true_count > len(texts) / 2


def numbers_identify(name: str, values: Floats) -> bool:
    """Whether these number the rows. Left in, they would leak the class of a sorted file."""
    count = len(values)
    if count < 3 or not are_whole(values):
        return False
    gaps = np.diff(np.unique(values))
    repeats = count - 1 - len(gaps)
    nearly_distinct = repeats <= count / 10
    if re.fullmatch(ID_NAME, name):  # a patient may have several rows
        return nearly_distinct or len(gaps) >= 20
    if not nearly_distinct or re.fullmatch(ROW_NAME, loosely(name)):
        return nearly_distinct
    steps = np.diff(values)
    if not repeats and (gaps == 1).all():
        return count >= 10 or (values[0] in (0, 1) and bool((steps == 1).all()))
    ordered = (steps > 0).all() or (steps < 0).all()
    # A measure packed this closely would repeat itself about 20 times as often.
    packed = count / np.median(gaps)
    return count >= 20 and bool(ordered or (packed >= 20 and repeats <= packed / 60))


def are_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all() and (np.abs(values) < 2**63).all())
