"""The one look that all plots share."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN = COLOURS[:3]
GREY, MARKERS = "#767676", "osD^vPX"
WIDTH = 7.0

_STYLE: Any = {
    "text.parse_math": False,  # A label such as $x$ stays as typed.
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
}


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> Figure:
        # Not rc_context: that would also undo the interactive mode that Jupyter turns on at the
        # first figure, and no later one would show.
        before = {key: plt.rcParams[key] for key in _STYLE}
        plt.rcParams.update(_STYLE)
        try:
            return draw(*args, **kwargs)
        finally:
            plt.rcParams.update(before)

    return in_style


def series(number: int) -> dict[str, Any]:
    """A colour with a marker, so that lines differ in print too."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[(number + number // 7) % 7]}


def short(label: Any, most: int = 32) -> str:
    """Long labels lose their middle, since they often differ only at the end."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3 - 1) :]}"


def panels(count: int, per_row: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    """A grid of ``count`` panels, each ``height`` inches high."""
    rows = -(-count // per_row)
    figure, grid = plt.subplots(
        rows, min(count, per_row), figsize=(WIDTH, rows * height + 0.8), squeeze=False, **shared
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def legend(figure: Figure, entries: Mapping[str, Any], per_row: int = 5) -> None:
    # Explicit labels, because matplotlib drops those that it finds starting with _.
    figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=per_row)


def label_rows(axes: Any, labels: Iterable[Any]) -> None:
    """One labelled row each, from the top down."""
    texts = [short(label) for label in labels]
    axes.set_yticks(np.arange(len(texts)), texts)
    axes.set_ylim(len(texts) - 0.4, -0.8)
    axes.tick_params(axis="y", length=0)


def log_scale(axes: Any, name: str) -> None:
    """A log axis with plain numbers on it."""
    getattr(axes, f"set_{name}scale")("log")
    axis, (low, high) = getattr(axes, f"{name}axis"), getattr(axes, f"get_{name}lim")()
    if high / low < 300:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
