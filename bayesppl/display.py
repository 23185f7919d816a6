"""How results print: sentences and tables, as text in a terminal and as HTML in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from html import escape

import pandas as pd

MAX_ROWS = 60


class Heading(str):
    """A line that titles what follows."""


type Part = str | pd.DataFrame


def number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def counted(count: float, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,.10g} {noun if count == 1 else plural}"


def part_as_text(part: Part) -> str:
    if isinstance(part, pd.DataFrame):
        return part.to_string(float_format=number, na_rep="undefined", max_rows=MAX_ROWS)
    return f"{part}\n{'-' * len(part)}" if isinstance(part, Heading) else part


def part_as_html(part: Part) -> str:
    # The two classes stop Jupyter from typesetting a label such as $x$.
    plain = ["tex2jax_ignore", "mathjax_ignore"]
    if isinstance(part, pd.DataFrame):
        return part.to_html(
            float_format=number, na_rep="undefined", max_rows=MAX_ROWS, border=0, classes=plain
        )
    tag = "h3" if isinstance(part, Heading) else "pre" if "\n" in part else "p"
    return f'<{tag} class="{" ".join(plain)}">{escape(part)}</{tag}>'


def progress[T](items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """The items, with a bar on standard error once the work has taken two seconds."""
    from tqdm import tqdm

    return tqdm(items, doing, total, leave=False, delay=2, mininterval=0.5)


class Printable(ABC):
    """A result that lists its parts once. Dataclasses that inherit it pass ``repr=False``."""

    @abstractmethod
    def parts(self) -> Iterable[Part]:
        """Headings, paragraphs and tables, in reading order."""

    def __repr__(self) -> str:
        return "\n\n".join(map(part_as_text, self.parts()))

    def _repr_html_(self) -> str:
        return "\n".join(map(part_as_html, self.parts()))
