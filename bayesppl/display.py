"""How results print: sentences and tables, as text in a terminal and as HTML in a notebook."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

MAX_ROWS = 60


class Heading(str):
    """A line that titles what follows."""


type Part = str | pd.DataFrame


def number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def rounded(value: float) -> str:
    """Three significant digits, with 1000 written out."""
    return f"{float(f'{value:.3g}'):g}"


def counted(count: float, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,.10g} {noun if count == 1 else plural}"


def target_note(target: object) -> str:
    return f"The class is the column {target!r}."


def symbol(parameter: str) -> str:
    """A parameter's name as a formula writes it."""
    symbols = {"mu": "μ", "alpha": "α", "numeric__nu0": "ν0", "numeric__kappa0": "κ0"}
    return symbols.get(parameter, parameter)


def json_safe(value: Any) -> Any:
    """Strict JSON data: undefined is None, infinity is "inf", and a table is a list of rows."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(drop=value.index.name is None).to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def part_as_text(part: Part) -> str:
    if isinstance(part, pd.DataFrame):
        return part.to_string(float_format=number, na_rep="undefined", max_rows=MAX_ROWS)
    return f"{part}\n{'-' * len(part)}" if isinstance(part, Heading) else part


def part_as_html(part: Part, most_rows: int | None = MAX_ROWS) -> str:
    # The two classes stop Jupyter from typesetting a label such as $x$.
    plain = ["tex2jax_ignore", "mathjax_ignore"]
    if isinstance(part, pd.DataFrame):
        return part.to_html(
            float_format=number, na_rep="undefined", max_rows=most_rows, border=0, classes=plain
        )
    tag = "h3" if isinstance(part, Heading) else "pre" if "\n" in part else "p"
    return f'<{tag} class="{" ".join(plain)}">{escape(part)}</{tag}>'


def progress[T](items: Iterable[T] | None, doing: str, total: int | None = None) -> Iterable[T]:
    """The items, with a bar on standard error once the work has taken two seconds."""
    from tqdm import tqdm

    return tqdm(items, doing, total, leave=False, delay=2, mininterval=0.5)


def announce(stage: str) -> None:
    """Say on standard error what a long job is doing."""
    print(f"{stage}...", file=sys.stderr, flush=True)


class Printable(ABC):
    """A result that lists its parts once. Dataclasses that inherit it pass ``repr=False``."""

    @abstractmethod
    def parts(self) -> Iterable[Part]:
        """Headings, paragraphs and tables, in reading order."""

    def __repr__(self) -> str:
        return "\n\n".join(map(part_as_text, self.parts()))

    def _repr_html_(self) -> str:
        return "\n".join(map(part_as_html, self.parts()))
