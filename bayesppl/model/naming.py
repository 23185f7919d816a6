"""The names and coordinates that PyMC and ArviZ know a model's parameters by."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats
from bayesppl.families import Block, Estimate
from bayesppl.families.base import Parameters, Variable
from bayesppl.model.draws import Draws
from bayesppl.model.posterior import Posterior

CLASS, ROW = "class", "row"
# A probability too small for a float is stored as this, and its log in the group LOGS.
TINY, LOGS = float(np.finfo(np.float64).tiny), "log_posterior"


class Named(NamedTuple):
    name: str
    part: int
    variable: Variable
    dims: tuple[str, ...]
    # Picks the variable out of a part's parameters (..., K, W).
    place: tuple[Any, ...]


class Names:
    """Variables are ``pi``, ``mu`` and ``<parameter>_<column>``; dimensions ``<axis>_<column>``.

    Prefixes keep a column called "class" or "draw" apart from the dimensions of those names.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.parts = posterior, posterior.parts
        self.coords: dict[str, list[Any]] = {CLASS: coordinate(posterior.classes)}
        by_part = [list(part.variables()) for part in self.parts]
        blocks = enumerate(by_part[: len(posterior.blocks)])
        self.stems = _stems({(p, variable.column) for p, found in blocks for variable in found})
        self.variables: list[Named] = []
        for p, variables in enumerate(by_part):
            for variable in variables:
                if p == len(posterior.blocks):
                    self.variables.append(
                        Named("pi", p, variable, (CLASS,), (..., 0, variable.cells))
                    )
                    continue
                stem = self.stems[p, variable.column]
                axes = {f"{axis}_{stem}": coordinate(at) for axis, at in variable.axes.items()}
                self.coords |= axes
                name, index = f"{variable.parameter}_{stem}", (..., variable.cells)
                self.variables.append(Named(name, p, variable, (CLASS, *axes), index))

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {named.name: named.dims for named in self.variables}

    def to_tree(self, draws: Draws, chains: int) -> Any:
        """An ArviZ tree of draws that hold one chain after another."""
        import xarray as xr

        def by_chain(values: Floats, dims: tuple[str, ...]) -> Any:
            return ("chain", "draw", *dims), values.reshape(chains, -1, *values.shape[1:])

        found, logs = {}, {}
        for name, p, variable, dims, index in self.variables:
            values = draws.parts[p][variable.parameter][index]
            if self.parts[p].log_scale:
                if values.min() < np.log(TINY):
                    logs[name] = by_chain(values, dims)
                values = np.maximum(np.exp(values), TINY)
            found[name] = by_chain(values, dims)
        if draws.mu is not None:
            found["mu"] = by_chain(draws.mu, ())
        if not found:
            raise ValueError("This model has no parameter to draw: every column is constant.")
        length = next(iter(found.values()))[1].shape[1]
        coords = self.coords | {"chain": np.arange(chains), "draw": np.arange(length)}
        groups = {"posterior": xr.Dataset(found, coords)}
        return xr.DataTree.from_dict(groups | ({LOGS: xr.Dataset(logs, coords)} if logs else {}))

    def from_tree(self, tree: Any) -> Draws:
        """The draws of any tree whose posterior has these variables, matched by coordinate."""
        if "posterior" not in getattr(tree, "children", ()):
            raise ValueError("draws must be an ArviZ DataTree with a posterior group.")
        group = _by_chain_and_draw(tree["posterior"].to_dataset())
        size = group.sizes["chain"] * group.sizes["draw"]
        # Cells with no influence have no variable, and any valid value serves for them.
        points = (part.point(Estimate("plugin")) for part in self.parts)
        parts = [{name: np.tile(x, (size, 1, 1)) for name, x in point.items()} for point in points]
        for named in self.variables:
            if named.name not in group:
                raise ValueError(
                    f"The draws lack the variable {named.name!r}. Keep to_pymc's names."
                )
            values = self._values(group[named.name], named)
            if self.parts[named.part].log_scale:
                small, values = values <= TINY, np.log(np.maximum(values, TINY))
                if LOGS in tree.children and named.name in tree[LOGS] and small.any():
                    logs = _by_chain_and_draw(tree[LOGS][named.name]).sel(
                        chain=group.chain, draw=group.draw
                    )
                    values = np.where(small, self._values(logs, named), values)
            parts[named.part][named.variable.parameter][named.place] = values
        has_mu = self.posterior.mu_posterior and "mu" in group
        return Draws(
            parts, group["mu"].transpose("chain", "draw").values.ravel() if has_mu else None
        )

    def _values(self, array: Any, named: Named) -> Floats:
        own_dims = [dim for dim in array.dims if dim not in ("chain", "draw")]
        dims = named.dims if set(own_dims) == set(named.dims) else own_dims
        array = array.transpose("chain", "draw", *dims)
        expected = tuple(len(self.coords[dim]) for dim in named.dims)
        if array.shape[2:] != expected:
            raise ValueError(
                f"{named.name!r} has shape {array.shape[2:]}; this model's is {expected}."
            )
        for dim in set(dims) & set(named.dims) & set(array.coords):
            if (labels := array[dim].values.tolist()) != self.coords[dim]:
                if set(labels) != set(self.coords[dim]):
                    raise ValueError(f"The draws label {dim!r} {labels}, not {self.coords[dim]}.")
                array = array.sel({dim: self.coords[dim]})
        return array.values.reshape(-1, *expected)

    @cached_property
    def _rows(self) -> tuple[list[tuple[int, str, Any, Any]], Any, pd.MultiIndex]:
        picks, labels, places = [], [], []
        classes = np.array(self.posterior.classes, object)
        for p, part in enumerate(self.parts):
            columns, levels = (np.fromiter(x, object) for x in part.cell_labels())
            is_shares = p == len(self.posterior.blocks)
            owner = _owners(part)
            for parameter in dict.fromkeys(
                v.variable.parameter for v in self.variables if v.part == p
            ):
                k, cell = np.broadcast_to(part.active, part.statistics.shape[1:]).nonzero()
                picks.append((p, parameter, k, cell))
                kind = np.full(len(k), "share" if is_shares else parameter, object)
                by = (
                    (levels[cell], np.full(len(k), "")) if is_shares else (classes[k], levels[cell])
                )
                labels.append([columns[cell], kind, *by])
                places.append(owner[cell])
        order = np.argsort(np.concatenate([[], *places]), kind="stable")
        arrays = [
            np.concatenate([np.empty(0, object), *(x[i] for x in labels)])[order] for i in range(4)
        ]
        names = ["column", "parameter", "class", "level"]
        return picks, order, pd.MultiIndex.from_arrays(arrays, names=names)

    @property
    def index(self) -> pd.MultiIndex:
        """Every scalar parameter, in the order of the table's columns."""
        return self._rows[2]

    def flat(self, by_part: Sequence[Parameters]) -> Floats:
        """Arrays (..., K, W) by part and parameter, as one array (..., `index`)."""
        picks, order, _ = self._rows
        arrays = []
        for p, parameter, k, cell in picks:
            values = np.asarray(by_part[p][parameter])
            shape = np.broadcast_shapes(values.shape, self.parts[p].statistics.shape[1:])
            arrays.append(np.broadcast_to(values, shape)[..., k, cell])
        return np.concatenate(arrays or [np.empty(0)], axis=-1)[..., order]

    def natural(self, by_part: Sequence[Parameters]) -> Floats:
        """Like `flat`, for points or draws, of which some parts hold the logs."""
        pairs = zip(self.parts, by_part, strict=True)
        return self.flat(
            [{n: np.exp(x) if b.log_scale else x for n, x in p.items()} for b, p in pairs]
        )


def _by_chain_and_draw(values: Any) -> Any:
    """Selecting one chain or draw drops its dimension."""
    return values.expand_dims([dim for dim in ("chain", "draw") if dim not in values.dims])


def _stems(columns: set[tuple[int, Hashable]]) -> dict[tuple[int, Hashable], str]:
    """Each column's name with only letters, digits and _, and a number where two would be alike."""
    texts = {key: unicodedata.normalize("NFC", str(key[1])) for key in columns}
    plain = {
        key: re.sub(r"[\W_]+", "_", text).strip("_")[:100] or "column"
        for key, text in texts.items()
    }
    reserved, numbers, stems = set(plain.values()), Counter[str](), {}
    # By name and not by place, so that draws suit a model of the same columns in another order.
    for key in sorted(columns, key=lambda key: (plain[key] != texts[key], repr(key[1]), key[0])):
        stem = plain[key]
        numbers[stem] += 1
        while numbers[stem] > 1 and f"{stem}_{numbers[stem]}" in reserved:
            numbers[stem] += 1
        stems[key] = stem if numbers[stem] == 1 else f"{stem}_{numbers[stem]}"
    return stems


def _owners(part: Block) -> np.ndarray:
    """The position in the table of each cell's column."""
    first = dict(zip(part.evidence_names, part.positions.tolist(), strict=False))
    return np.array([first[column] for column in part.cell_labels()[0]], np.intp)


def coordinate(labels: Sequence[Any]) -> list[Any]:
    """Labels as netCDF can store them: all integers, or all distinct text."""
    if all(type(label) is int and abs(label) < 2**63 for label in labels):
        return list(labels)
    texts = list(map(str, labels))
    return texts if len(set(texts)) == len(texts) else list(map(repr, labels))
