"""Checks of a model: against its sampler, and against other priors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesppl.display import symbol
from bayesppl.plots.style import BLUE, GREY, RED, legend, log_scale, panels, series, short, styled
from bayesppl.ppl.verification import Verification
from bayesppl.sensitivity import Sweep


@styled
def verification(check: Verification) -> Figure:
    """Exact posterior means against sampled ones, and each parameter's test against its limit."""
    table = check.table
    finite = table[np.isfinite(table["gap"])]
    exact, sampled = finite["mean"].abs(), finite["mean_sampled"].abs()
    figure, (left, right) = panels(2, 2, 2.9)
    size = 4 if len(table) < 300 else 2
    left.errorbar(
        exact,
        sampled,
        2 * finite["mcse"],
        fmt="o",
        ms=size,
        color=BLUE,
        elinewidth=1,
        rasterized=len(table) > 300,
    )
    left.plot(*[[exact.min(), exact.max()]] * 2, color=GREY, lw=0.8, zorder=0)
    if exact.min() > 0 and exact.max() > 100 * exact.min():
        log_scale(left, "x")
        log_scale(left, "y")
        for axis in (left.xaxis, left.yaxis):
            axis.get_major_locator().set_params(numticks=4)
    left.set(xlabel="exact posterior mean (size)", ylabel="sampled mean ± 2 MCSE")
    entries = {}
    for number, aspect in enumerate(("location", "spread")):
        look = series(number) | {"ls": "", "ms": size, "alpha": 0.7}
        (entries[aspect],) = right.plot(
            np.arange(1, len(table) + 1), table[f"z_{aspect}"].to_numpy(), **look
        )
    for side in (-1, 1):
        entries["limit"] = right.axhline(side * check.z_limit, color="black", ls="--", lw=1)
    right.set(xlabel="parameter", ylabel="gap, in Monte Carlo errors")
    right.legend(
        list(entries.values()),
        list(entries),
        loc="lower center",
        bbox_to_anchor=(0.45, 1),
        ncols=3,
        columnspacing=0.8,
        handletextpad=0.3,
    )
    left.set_title(
        "passed" if check.passed else "FAILED",
        color=BLUE if check.passed else RED,
        fontweight="bold",
    )
    return figure


@styled
def sweep(result: Sweep, most: int = 4) -> Figure:
    """Evidence, held-out scores and the first ``most`` queries along one parameter."""
    if (findings := result.findings) is None:
        raise ValueError("Only a sweep along one numeric parameter can be drawn as a path.")
    name = findings.parameter
    table = result.sort_values(name).replace(np.inf, np.nan)
    figure, grid = panels(3 + (result.queries is not None), 1, 1.55, sharex=True)
    titles = {
        "log_evidence": "log evidence",
        "log_loss": "held-out\nlog loss",
        "error": "held-out\nerror",
    }
    entries = {}
    for axes, (score, title) in zip(grid, titles.items(), strict=False):
        axes.plot(table[name], table[score], ".-", color="black", lw=1.2, ms=4)
        axes.set_ylabel(title)
        if findings.low < findings.high:
            entries["within 1 s.e. of the best"] = axes.axvspan(
                findings.low, findings.high, color=GREY, alpha=0.15, lw=0
            )
    marks = table.assign(mark=table["mark"].str.split(", ")).explode("mark")
    for number, (_, row) in enumerate(marks[marks["mark"] != ""].iterrows()):
        look, label = series(number) | {"ls": "", "ms": 7}, row["mark"].split(" (")[0]
        for axes, score in zip(grid, ("log_evidence", "log_loss"), strict=False):
            (entries[label],) = axes.plot(row[name], row[score], **look)
    if result.queries is not None:
        _queries(grid[-1], result, table[name], most)
    if table[name].min() > 0:
        log_scale(grid[-1], "x")
    grid[-1].set_xlabel(symbol(name))
    figure.align_ylabels()
    legend(figure, entries, 3)
    return figure


def _queries(axes: Any, result: Any, values: pd.Series, most: int) -> None:
    entries = {}
    rows = result.queries.index.unique("row")[:most]
    for number, row in enumerate(rows):
        by_class = result.queries.xs(row, level="row")
        tipping = None if result.tipping is None else result.tipping.iloc[number]
        label = (
            by_class["probability"].groupby("class").mean().idxmax()
            if tipping is None
            else tipping["predicted"]
        )
        path, colour = by_class.xs(label, level="class").loc[values.index], series(number)["color"]
        axes.fill_between(values, path["lower"], path["upper"], color=colour, alpha=0.1, lw=0)
        (entries[f"row {short(row, 8)}: {short(label, 14)}"],) = axes.plot(
            values, path["probability"], color=colour
        )
        for point in () if tipping is None else tipping[["below", "above"]]:
            if values.min() <= point <= values.max():
                axes.axvline(point, color=colour, ls=":")
                entries["tipping point"] = axes.plot([], [], ":", color=GREY)[0]
    entries = dict(sorted(entries.items(), key=lambda entry: entry[0] == "tipping point"))
    axes.legend(
        list(entries.values()),
        list(entries),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2 if len(entries) == 4 else 3,
        fontsize=9,
    )
    axes.set(ylabel="probability", ylim=(-0.02, 1.02))
