"""Small training samples, nested inside each split's training part."""

from collections.abc import Sequence

import numpy as np

from bayesppl.arrays import Ints
from bayesppl.evaluation.splits import APPARENT, Pair, Splits, shuffled_by_class

DEFAULT_SIZES = 8


def drawing_orders(splits: Splits, stratify: bool, rng: np.random.RandomState) -> list[Pair]:
    """The splits with each training part in the order in which its rows are drawn."""
    if splits.pairs is None or splits.protocol == APPARENT:
        raise ValueError("A learning curve needs folds or a holdout, not 'loo' or 'apparent'.")
    if stratify:
        return [
            (train[_stratified_order(splits.codes[train], rng)], test) for train, test in splits
        ]
    return [(rng.permutation(train), test) for train, test in splits]


def _stratified_order(codes: Ints, rng: np.random.RandomState) -> Ints:
    """An order that opens with a row of each class, then keeps the classes in proportion."""
    order = shuffled_by_class(codes, rng)
    ordered, counts = codes[order], np.bincount(codes)
    rank = np.arange(len(codes)) - (np.cumsum(counts) - counts)[ordered]
    return order[np.lexsort((rng.random(len(codes)), rank / counts[ordered]))]


def row_counts(sizes: Sequence[float] | None, most: int, classes: int) -> list[int]:
    """The sizes as ascending numbers of rows, without those beyond the ``most`` at hand."""
    if sizes is None:
        given = np.geomspace(min(max(2 * classes, 5), most), most, DEFAULT_SIZES)
    else:
        given = np.atleast_1d(sizes)
    are_shares = given.dtype.kind == "f" and (given <= 1).all()
    counts = np.round(given * most if are_shares else given)
    if not (len(counts) and 1 <= counts.min() <= most):
        raise ValueError(f"sizes must come to between 1 and {most} training rows, not {sizes}.")
    return np.unique(counts[counts <= most].astype(int)).tolist()
