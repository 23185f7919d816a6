"""One column's distributions on a grid, for drawing."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.data.labels import codes_among
from bayesppl.data.queries import as_query, positions_of
from bayesppl.families import Estimate
from bayesppl.model.posterior import Posterior
from bayesppl.model.summary import explain


class ParameterCurve(NamedTuple):
    """Densities (K × points) and point estimates (K) of one parameter."""

    name: str
    grid: Floats
    prior: Floats
    posterior: Floats
    estimates: dict[str, Floats]


def parameter_curves(posterior: Posterior, column: Hashable, most: int) -> list[ParameterCurve]:
    known = [(block, name) for block in posterior.blocks for name in block.evidence_names]
    block, name = known[positions_of([column], [name for _, name in known])[0]]
    block.require_proper()
    columns, levels = block.cell_labels()
    cells = np.flatnonzero(block.active & [owner == name for owner in columns])
    if not len(cells):
        raise ValueError(f"Column {name!r} is constant or empty, so it has no parameters.")
    cells = np.sort(cells[np.argsort(-block.statistics[0][:, cells].sum(axis=0))[:most]])
    points = {
        e: block.point(Estimate(e, posterior.settings.ddof)) for e in ("ml", "laplace", "map")
    }
    priors, curves = block.marginals(data_power=0), []
    for parameter, marginals in block.marginals().items():
        for cell in cells.tolist():
            prior, marginal = (
                _of_cell(m, block.statistics.shape[1:], cell)
                for m in (priors[parameter], marginals)
            )
            # Each class gets points across the panel, and more where its own density lies.
            own = marginal.ppf(np.linspace(0.002, 0.99, 80))
            across = np.linspace(own.min(), min(own.max(), 3 * np.abs(own[:, 60]).max()), 122)
            grid = np.sort(
                np.hstack([own.clip(*across[[0, -1]]), np.tile(across[1:-1], (len(own), 1))])
            )
            estimates = {e: point[parameter][:, cell] for e, point in points.items()}
            if block.log_scale:
                estimates = {e: np.exp(logs) for e, logs in estimates.items()}
            title = f"P({levels[cell]})" if levels[cell] != "" else parameter
            curves.append(
                ParameterCurve(title, grid, prior.pdf(grid), marginal.pdf(grid), estimates)
            )
    return curves


def _of_cell(frozen: Any, shape: tuple[int, ...], cell: int) -> Any:
    def cut(values: Any) -> Floats:
        return np.broadcast_to(values, shape)[:, cell, None]

    return frozen.dist(*map(cut, frozen.args), **{k: cut(v) for k, v in frozen.kwds.items()})


def density_curves(
    posterior: Posterior, X: Any, y: Any, column: Hashable
) -> tuple[Floats, dict[str, Floats], list[Floats]]:
    """A grid over a column, its densities (K × points) by estimate, and each class's values."""
    schema = posterior.schema
    (position,) = positions_of([column], schema.names)
    name = schema.names[position]
    if not schema.numeric[position] or name not in posterior.term_names:
        raise ValueError(f"Column {name!r} has no density of its own. Draw its parameters instead.")
    x = as_query(X, schema.names, schema.named).numbers(np.array([position]))[:][:, 0]
    labels, (low, high) = codes_among(y, posterior.classes), (np.nanmin(x), np.nanmax(x))
    block = next(block for block in posterior.blocks if position in block.positions)
    grid = block.plausible(np.linspace(low - (high - low) / 3, high + (high - low) / 3, 300))
    curves = {}
    for estimate in ("plugin", "predictive"):
        plain = posterior.with_settings(
            posterior.settings.changed(estimate=estimate, attribute_weights=None)
        )
        curves[estimate] = (
            np.exp(explain(plain, {name: grid})[name].to_numpy()).reshape(len(grid), -1).T
        )
    return grid, curves, [x[(labels == k) & ~np.isnan(x)] for k in range(len(posterior.classes))]
