"""Weka's ARFF, by Weka's grammar: commas and spaces both separate, and % starts a comment."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from bayesppl.data.files.layout import name_columns
from bayesppl.data.files.options import quoted
from bayesppl.data.files.source import Source

# A comment, a brace, quoted text (which the end of the line also closes) or a bare word.
_TOKEN = re.compile(r"""%.*|[{}]|'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|[^\0- ,%{}'"]+""")
_ESCAPE = re.compile(r"""\\([0-3][0-7]{2}|[0-7]{1,2}|.)""")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    levels: dict[str, int]

    def value(self, token: str) -> float | str | None:
        if token == "?":
            return None
        text = _unquoted(token)
        if self.kind == "numeric":
            return float(text[:-1] if text[-1:] in ("d", "D", "F") else text.removesuffix("f"))
        if self.kind == "nominal" and text not in self.levels:
            raise ValueError(f"{quoted(text)} is not a level of {self.name!r}")
        return self.levels[text] if self.kind == "nominal" else text

    def array(self, values: Iterable[float | str | None]) -> pa.Array:
        if self.kind == "nominal":
            levels = pa.array(list(self.levels), pa.string())
            return pa.DictionaryArray.from_arrays(pa.array(values, pa.int32()), levels)
        return pa.array(values, pa.float64() if self.kind == "numeric" else pa.string())


def open_arff(lines: Iterable[str]) -> Source:
    attributes: list[Attribute] = []
    rows, weights, in_data = [], [], False
    for number, tokens in _tokens(lines):
        try:
            if in_data:
                is_weighted = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
                weights.append(float(_unquoted(tokens[-2])) if is_weighted else 1.0)
                rows.append(_row(tokens[:-3] if is_weighted else tokens, attributes))
            elif (keyword := tokens[0].lower()) == "@attribute" and len(tokens) > 2:
                attributes.append(_attribute(*tokens[1:]))
            elif (
                not (in_data := keyword == "@data" and bool(attributes)) and keyword != "@relation"
            ):
                raise ValueError(
                    f"an attribute with its name and type is expected, not {quoted(tokens[0])}"
                )
        except ValueError as error:
            raise ValueError(f"The ARFF file cannot be read: {error}, on line {number}.") from None
    if not rows:
        raise ValueError("The ARFF file has no rows below @data.")
    names = name_columns([attribute.name for attribute in attributes])
    arrays = list(map(Attribute.array, attributes, zip(*rows, strict=True)))
    source = Source(names, lambda: [pa.record_batch(arrays, names)])
    source.left_out = {
        p: "holds dates or times" for p, a in enumerate(attributes) if a.kind == "date"
    }
    if set(weights) != {1}:
        source.weights = weights
        cure = 'In Python, give attrs["weights"] as sample_weight.'
        source.notes.append(f"The rows have weights, which the commands apply. {cure}")
    return source


def _tokens(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines, 1):
        tokens = _TOKEN.findall(line.rstrip("\r\n"))
        if tokens := tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        if token in "{}":
            raise ValueError(f"{token!r} stands where a value is expected")
        return token
    return _ESCAPE.sub(
        lambda found: (
            chr(int(found[1], 8))
            if found[1][0] in "01234567"
            else _CONTROLS.get(found[1], found[1])
        ),
        token[1:].removesuffix(token[0]),
    )


def _attribute(name: str, kind: str, *rest: str) -> Attribute:
    name, kind = _unquoted(name), _unquoted(kind).lower() if kind != "{" else kind
    if kind == "{" and rest[-1:] == ("}",):
        levels = dict.fromkeys(map(_unquoted, rest[:-1]))
        return Attribute(name, "nominal", {level: code for code, level in enumerate(levels)})
    if kind in ("numeric", "real", "integer", "string", "date"):
        return Attribute(name, kind if kind in ("string", "date") else "numeric", {})
    if kind == "relational":
        raise ValueError(f"{name!r} is relational, a table in each cell. Flatten it in Weka first")
    raise ValueError(f"{name!r} has no known type, or its levels lack their closing brace")


def _row(tokens: list[str], attributes: list[Attribute]) -> list[float | str | None]:
    if tokens[0] != "{":
        if len(tokens) != len(attributes):
            raise ValueError(f"a row has {len(tokens)} values for {len(attributes)} attributes")
        return list(map(Attribute.value, attributes, tokens))
    # A sparse row gives positions and values. The others are 0, or the first level.
    row: list[float | str | None] = [
        0 if a.kind == "numeric" or a.levels else None for a in attributes
    ]
    positions = [int(_unquoted(token)) for token in tokens[1:-1:2]]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(0 <= p < len(row) for p in positions):
        raise ValueError(
            "a sparse row must pair the positions of attributes with values, in braces"
        )
    for position, token in zip(positions, tokens[2:-1:2], strict=True):
        row[position] = attributes[position].value(token)
    return row
