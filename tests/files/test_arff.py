"""ARFF, in all the ways that Weka's grammar allows."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("ignore::bayesppl.data.files.ReadWarning")

TEXTS = ["a", "light rain", "it's", 'say "hi"', "50%", "{x}", "a,b", "?", "back\\slash", "été", "1"]
TEXTS += ["two\nlines", "release date", "integer", "@data", "NA", ""]
TOP = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n"


def random_arff(seed):
    """The text of a file, the table that it holds, and its weights."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def token(text):
        if text.isalnum() and rng.random() < 0.7:
            return text
        quote = pick("'", '"')
        escaped = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
        return quote + escaped.replace("\n", pick("\\n", "\\012")) + quote

    def line(*tokens):
        joined = "".join(text + pick(",", ", ", " ", "\t", " ,") for text in tokens)
        return pick(joined, joined.rstrip(", \t")) + pick("", "", " % it's {2}", "\n", "\n%")

    rows, columns, cells = rng.integers(1, 9), {}, []
    lines = [line(pick("@relation", "@RELATION"), token("my data"))]
    for name in rng.permutation(TEXTS[:-1])[: rng.integers(1, 6)].tolist():
        gaps = (rng.random(rows) < 0.2) & (np.arange(rows) > 0)
        if rng.random() < 0.5:
            kind = [pick("numeric", "REAL", "integer", "real [0,9]")]
            values = rng.choice([0, 0.5, -2.25, 1e-7, 300.5], rows)
            values[0] = 0.125
            columns[name] = np.where(gaps, np.nan, values)
            written = [(x == 0, pick(repr(x), f"{x:E}", f"'{x}'")) for x in values.tolist()]
        else:
            levels = rng.permutation(TEXTS)[: rng.integers(1, 5)].tolist()
            kind, codes = ["{", *map(token, levels), "}"], rng.integers(len(levels), size=rows)
            columns[name] = pd.Categorical.from_codes(np.where(gaps, -1, codes), levels)
            written = [(code == 0, token(levels[code])) for code in codes]
        cells.append(
            [(False, "?") if gap else cell for gap, cell in zip(gaps, written, strict=True)]
        )
        lines.append(line(pick("@attribute", "@Attribute"), token(name), *kind))
    lines.append(line(pick("@data", "@DATA")))
    weights = rng.choice([1, 1, 3, 0.5], rows).tolist()
    for row, weight in zip(zip(*cells, strict=True), weights, strict=True):
        pairs = [
            t for at, (is_zero, text) in enumerate(row) if not is_zero for t in (str(at), text)
        ]
        values = pick([text for _, text in row], ["{", *pairs, "}"])
        lines.append(line(*values, *[f"{{{weight}}}"] * (weight != 1)))
    return pick("\n", "\r\n").join(lines) + "\n", pd.DataFrame(columns), weights


@pytest.mark.parametrize("seed", range(60))
def test_any_spelling_of_a_table_reads_back(read, seed):
    content, expected, weights = random_arff(seed)
    table = read(content, "t.arff")
    assert_frame_equal(table, expected, check_exact=True)
    assert table.attrs.get("weights", [1] * len(table)) == weights


def test_a_name_may_hold_the_name_of_a_type(read):
    table = read(TOP.replace("x real", "'release date' numeric") + "1990,a\n1994,b\n", "no-suffix")
    assert table["release date"].tolist() == [1990, 1994]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TOP.replace("x real", "bag relational"), r"'bag' is relational.*line 2"),
        (TOP.replace("real", "float"), "no known type"),
        (TOP + "1,a\n2\n", r"1 values for 2 attributes, on line 6"),
        (TOP + "1,a,b\n", r"3 values for 2 attributes"),
        (TOP + "one,a\n", r"'one'.*line 5"),
        (TOP + "{2 a}\n", "sparse row"),
        (TOP, "no rows"),
        ("x,y\n1,a\n", "attribute.*line 1"),
    ],
)
def test_mistakes_name_their_line(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, "t.arff")
