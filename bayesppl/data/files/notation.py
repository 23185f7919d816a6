"""Work out each column's decimal mark and unit from the first rows."""

import pyarrow as pa
import pyarrow.compute as pc

from bayesppl.data.files.cells import Notation, has_digits, matches
from bayesppl.data.files.options import option

SAMPLE = 2_000  # distinct texts are enough to show how a column is written
EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 3,750 is 3.75 to some and 3750 to others
WITH_UNIT = (
    r"^(?P<sign>[-+]?)(?P<before>\p{Sc}?)\s?(?P<digits>\d(?:[\d.,'’\pZ]*\d)?)"
    r"\pZ?(?P<after>[a-zA-Zµ\p{Sc}%°][a-zA-Zé/²³]{0,7})?$"
)
OTHER = {".": ",", ",": "."}


def find_notations(
    samples: dict[str, pa.Array], decimal: str | None, separator: str, numeric: set[str]
) -> dict[str, Notation]:
    """A notation for each column of distinct texts. Those in ``numeric`` are surely numbers."""
    split = {name: _split_unit(texts[:SAMPLE], name in numeric) for name, texts in samples.items()}
    proved = {name: _proved_mark(digits) for name, (digits, _) in split.items()}
    in_file = set(proved.values()) - {None}
    if separator == ",":  # a comma here had to be quoted, and says nothing of the bare points
        in_file -= {","}
    shared = next(iter(in_file)) if len(in_file) == 1 else None
    notations = {}
    for name, (digits, unit) in split.items():
        note = f"Column {name!r} was read as numbers in {unit}." if unit else ""
        if mark := decimal or proved[name] or shared:
            grouped = _ambiguous(digits, OTHER[mark])
            if grouped and not (decimal or proved[name]):
                note = (
                    f"In column {name!r}, read {grouped!r} as thousands, since other columns mark "
                    f"decimals with {mark!r}; {option('decimal', OTHER[mark])} reads it otherwise."
                )
            notations[name] = Notation(mark, OTHER[mark], unit, note)
            continue
        unsure = _ambiguous(digits, ",")
        if unsure and separator != ";":
            raise ValueError(
                f"In column {name!r}, the comma in {unsure!r} may mark decimals or "
                f"thousands. Give the decimal mark: {option('decimal', ',')} or "
                f"{option('decimal', '.')}."
            )
        notations[name] = Notation("," if unsure else ".", "", unit, note)
    return notations


def _ambiguous(texts: pa.Array, mark: str) -> str | None:
    texts = texts.filter(pc.match_substring(texts, mark))
    return next(iter(texts.filter(matches(texts, EITHER_WAY)).to_pylist()), None)


def _split_unit(texts: pa.Array, numeric: bool) -> tuple[pa.Array, str]:
    """The texts without the unit that nearly all of them carry, and that unit."""
    if not has_digits(texts) or Notation().quickly(texts) is not None:
        return texts, ""
    parts = pc.extract_regex(texts, WITH_UNIT).drop_null()
    units = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    found = pc.unique(units.filter(pc.not_equal(units, ""))).to_pylist()
    # A handful of values such as 9th and 10th are more likely labels than measures.
    if len(found) == 1 and (numeric or len(texts) > 5 or not found[0].isalpha()):
        carry = pc.sum(pc.equal(units, found[0])).as_py()
        if carry >= 0.8 * len(texts):
            return parts.field("digits"), found[0]
    return texts, ""


def _proved_mark(texts: pa.Array) -> str | None:
    """The decimal mark that most of the unambiguous numbers use."""
    texts = texts.filter(pc.invert(matches(texts, EITHER_WAY)))
    if pc.match_substring_regex(texts, "[.,]").true_count == 0:
        return None
    votes = {}
    for mark, other in OTHER.items():
        fraction = rf"(\d*|\d{{1,3}}([{other}'’\pZ]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?"
        millions = rf"[1-9]\d{{0,2}}([{other}]\d{{3}}){{2,}}"
        votes[mark] = matches(texts, f"[-+−]?({fraction}|{millions})").true_count
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] else None
