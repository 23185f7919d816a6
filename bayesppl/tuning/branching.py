"""Forests as arrays of parents, with -1 for a root: finding a cycle, and the heaviest forest."""

from collections.abc import Sequence

import numpy as np

from bayesppl.arrays import Floats, Ints


def find_cycle(parents: Sequence[int]) -> list[int]:
    """The nodes of one cycle, each the child of the next; none if there is no cycle."""
    reached_from = [-1] * len(parents)
    for start in range(len(parents)):
        node, path = start, []
        while node >= 0 and reached_from[node] < 0:
            reached_from[node] = start
            path.append(node)
            node = parents[node]
        if node >= 0 and reached_from[node] == start:
            return path[path.index(node) :]
    return []


def heaviest_forest(gains: Floats) -> Ints:
    """The parents that maximise Σ gains[parent, child]. An edge that gains nothing is left out.

    An edge's gain depends on its direction, so a spanning tree would not do.
    """
    # Node 0 is a root above all roots, whose edges gain 0.
    weights = np.pad(gains, (1, 0))
    np.fill_diagonal(weights, -np.inf)
    return _heaviest_tree(weights)[1:] - 1


def _heaviest_tree(weights: Floats) -> Ints:
    """Chu, Liu and Edmonds: give each node its best parent, and contract a cycle into one node."""
    parents = weights.argmax(axis=0)
    parents[0] = -1
    if not len(cycle := np.array(find_cycle(parents.tolist()))):
        return parents
    rest = np.delete(np.arange(len(weights)), cycle)
    # An edge into the cycle takes the place of the one that its end had there.
    entering = weights[np.ix_(rest, cycle)] - weights[parents[cycle], cycle]
    leaving = weights[np.ix_(cycle, rest)]
    contracted = np.full((len(rest) + 1, len(rest) + 1), -np.inf)
    contracted[:-1, :-1] = weights[np.ix_(rest, rest)]
    contracted[:-1, -1], contracted[-1, :-1] = entering.max(axis=1), leaving.max(axis=0)
    *of_rest, of_cycle = _heaviest_tree(contracted)
    for i, parent in enumerate(of_rest[1:], 1):
        parents[rest[i]] = rest[parent] if parent < len(rest) else cycle[leaving[:, i].argmax()]
    parents[cycle[entering[of_cycle].argmax()]] = rest[of_cycle]
    return parents
