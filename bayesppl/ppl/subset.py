"""A part of a model small enough to sample. Columns are independent given the class, and a
Dirichlet's levels can be lumped, so each parameter kept has the posterior that it had.
"""

from dataclasses import replace

import numpy as np

from bayesppl.families import Block
from bayesppl.families.categorical import lumping
from bayesppl.families.dirichlet import DirichletBlock
from bayesppl.model.posterior import Posterior

MOST_CELLS = 3_000


def sampleable(posterior: Posterior) -> tuple[Posterior, str]:
    """The posterior or a part of it, and a sentence that says which part."""
    classes = len(posterior.class_counts)
    cells = classes * sum(int(block.active.sum()) for block in posterior.blocks)
    if cells <= MOST_CELLS:
        return posterior, ""
    room = max(2, MOST_CELLS // classes // len(posterior.blocks) // 2)
    blocks = [_smaller(block, room) for block in posterior.blocks]
    kept = classes * sum(int(block.active.sum()) for block in blocks)
    note = (
        f"The model has {cells:,} table cells, too many to sample, so {kept:,} were checked: "
        "evenly spaced columns, and of a long table the commonest levels, with the rest as one."
    )
    if posterior.mu_posterior:
        note += " The posterior of μ is the one that this subset gives."
    else:
        posterior = posterior.with_mu_fixed()
    return replace(posterior, gathered=blocks), note


def _evenly(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.intp))


def _smaller(block: Block, room: int) -> Block:
    if isinstance(block, DirichletBlock):
        return _lumped(block, room) if block.width > room else block
    columns = _evenly(block.width, room)
    return replace(
        block,
        positions=block.positions[columns],
        names=[block.names[d] for d in columns],
        families=block.families.take(columns),
        statistics=block.statistics[..., columns],
    )


def _lumped(block: DirichletBlock, room: int) -> Block:
    tables = np.flatnonzero(block.arities > 1)
    tables = tables[
        _evenly(len(tables), max(1, room // int(min(block.arities[tables].mean(), 20))))
    ]
    most = max(2, room // len(tables))
    kept = {}
    for t in tables.tolist():
        seen = block.counts[:, block.offsets[t] : block.offsets[t + 1]].sum(axis=0)
        kept[t] = np.argsort(-seen, kind="stable")[: most - (len(seen) > most)]
    return lumping(block, kept)
