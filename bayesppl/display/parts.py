"""Headings, paragraphs and tables, as text in a terminal and as HTML in a notebook."""

import shutil
import sys
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from html import escape

import pandas as pd

from bayesppl.display.words import number

MAX_ROWS = 60
# Longer lines of prose are hard to read, however wide the terminal is.
LONGEST_LINE = 100


class Heading(str):
    """A line that titles what follows."""


type Passage = str | pd.DataFrame


def part_as_text(part: Passage, width: int | None = None) -> str:
    """With a ``width``, a paragraph is wrapped and a wide table is continued below."""
    if isinstance(part, pd.DataFrame):
        return part.to_string(
            float_format=number, na_rep="undefined", max_rows=MAX_ROWS, line_width=width
        )
    text = str(part)
    if width and "\n" not in text:
        text = textwrap.fill(text, min(width, LONGEST_LINE), break_on_hyphens=False)
    if isinstance(part, Heading):
        return f"{text}\n{'-' * max(map(len, text.splitlines()), default=0)}"
    return text


def part_as_html(part: Passage, most_rows: int | None = MAX_ROWS) -> str:
    # The two classes stop Jupyter from typesetting a label such as $x$.
    plain = ["tex2jax_ignore", "mathjax_ignore"]
    if isinstance(part, pd.DataFrame):
        return part.to_html(
            float_format=number, na_rep="undefined", max_rows=most_rows, border=0, classes=plain
        )
    tag = "h3" if isinstance(part, Heading) else "pre" if "\n" in part else "p"
    return f'<{tag} class="{" ".join(plain)}">{escape(part)}</{tag}>'


class Printable(ABC):
    """A result that lists its parts once. Dataclasses that inherit it pass ``repr=False``."""

    @abstractmethod
    def parts(self) -> Iterable[Passage]:
        """Headings, paragraphs and tables, in reading order."""

    def __repr__(self) -> str:
        # A file or a pipe gets each paragraph on one line, where a search finds it.
        is_terminal = sys.stdout is not None and sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if is_terminal else None
        return "\n\n".join(part_as_text(part, width) for part in self.parts())

    def _repr_html_(self) -> str:
        return "\n".join(map(part_as_html, self.parts()))
