"""Which rows train a model and which test it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.utils import _safe_indexing, check_random_state, indexable

from bayesppl.arrays import Floats, Ints, Labels, Seed
from bayesppl.data.labels import encode_labels
from bayesppl.display import Part, Printable, counted

type Pair = tuple[Ints, Ints]

APPARENT = "apparent (tested on the training rows, so optimistic)"
HOLDOUT_SHARE = 0.2


@dataclass(frozen=True, repr=False, eq=False)
class Splits(Printable):
    """A table's classes, each row's class code, and its (train, test) row positions.

    ``pairs`` is None for leave-one-out, whose pairs would take rows² memory.
    """

    protocol: str
    classes: Labels
    codes: Ints
    pairs: list[Pair] | None

    @classmethod
    def all_tested(cls, protocol: str, classes: Labels, codes: Ints) -> "Splits":
        """One test part, for a model that was trained elsewhere."""
        return cls(protocol, classes, codes, [(np.arange(0), np.arange(len(codes)))])

    def __len__(self) -> int:
        return len(self.codes if self.pairs is None else self.pairs)

    def __iter__(self) -> Iterator[Pair]:
        if self.pairs is None:
            return model_selection.LeaveOneOut().split(self.codes)
        return iter(self.pairs)

    @cached_property
    def rows(self) -> Ints:
        """The tested rows, split after split: the order in which predictions are made."""
        if self.pairs is None:
            return np.arange(len(self.codes))
        return np.concatenate([test for _, test in self.pairs])

    @cached_property
    def actual(self) -> Ints:
        """The class code of each of ``rows``."""
        return self.codes[self.rows]

    @cached_property
    def sizes(self) -> Ints:
        """The number of test rows in each split."""
        if self.pairs is None:
            return np.ones(len(self.codes), dtype=int)
        return np.array([len(test) for _, test in self.pairs])

    @cached_property
    def distinct_rows(self) -> int:
        """How many rows are tested at least once."""
        return int(np.count_nonzero(np.bincount(self.rows)))

    @property
    def test_share(self) -> float:
        """The share of a split's rows that it tests, on average."""
        if self.pairs is None:
            return 1 / len(self.codes)
        return float(np.mean([len(test) / (len(train) + len(test)) for train, test in self]))

    def mean_by_split(self, values: Floats) -> Floats:
        """Average one value per prediction within each split."""
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes) / self.sizes

    def mean_by_row(self, values: Floats) -> Floats:
        """Average one value per prediction over the repeats of each tested row."""
        times = np.bincount(self.rows)
        return np.bincount(self.rows, values)[times > 0] / times[times > 0]

    def parts(self) -> Iterator[Part]:
        yield (
            f"{self.protocol[0].upper()}{self.protocol[1:]}: "
            f"{counted(self.distinct_rows, 'row')} tested, {counted(len(self.classes), 'class')}."
        )


def make_splits(
    X: Any, y: Any, cv: Any = 10, *, groups: Any = None, repeats: int = 1, random_state: Seed = 0
) -> Splits:
    """The splits that :func:`evaluate` uses for the same arguments.

    Pass ``.pairs`` to a model's ``held_out``, and its log probabilities to
    ``Evaluation(splits, log_proba)``.
    """
    classes, codes = encode_labels(y)
    require_same_length(X=X, y=codes, groups=groups)
    require_two_classes(classes)
    if not isinstance(repeats, Integral) or repeats < 1:
        raise ValueError(f"repeats must be a whole number, 1 or more, not {repeats!r}.")
    word = cv if isinstance(cv, str) else None
    pairs: list[Pair] | None
    if isinstance(cv, Integral):
        rng, folds = as_random_state(random_state), int(cv)
        _check_folds(folds, classes, codes, groups)
        protocol = f"{'stratified' if groups is None else 'grouped'} {folds}-fold cross-validation"
        pairs = [pair for _ in range(repeats) for pair in _k_fold(codes, folds, groups, rng)]
    elif word == "holdout" or isinstance(cv, float):
        rng, share = as_random_state(random_state), HOLDOUT_SHARE if word else cv
        protocol = f"{'stratified' if groups is None else 'grouped'} holdout of {share:.0%}"
        pairs = [_holdout(codes, share, groups, rng) for _ in range(repeats)]
    elif repeats > 1:
        raise ValueError("repeats needs random splits: a number of folds, or a holdout.")
    elif word == "loo" and groups is not None:
        protocol = "leave-one-group-out"
        pairs = list(model_selection.LeaveOneGroupOut().split(codes, groups=groups))
    elif word == "loo" or isinstance(cv, model_selection.LeaveOneOut):
        protocol, pairs = "leave-one-out", None
    elif word == "apparent":
        protocol, pairs = APPARENT, [(np.arange(len(codes)),) * 2]
    elif word is None and hasattr(cv, "split"):
        protocol = f"cross-validation by {type(cv).__name__}"
        pairs = _checked_pairs(cv.split(X, classes[codes], groups), len(codes))
    elif word is None and np.iterable(cv):
        protocol, pairs = "given splits", _checked_pairs(cv, len(codes))
    else:
        raise ValueError(
            "cv must be a number of folds, a test share, 'loo', 'holdout', 'apparent', "
            f"a scikit-learn splitter or (train, test) pairs, not {cv!r}."
        )
    return Splits(protocol + (f", {repeats} repeats" if repeats > 1 else ""), classes, codes, pairs)


@dataclass(frozen=True, repr=False, eq=False)
class Partition(Printable):
    """The result of :func:`split`. It unpacks as ``train, validation, test``, each ``(X, y)``.

    ``rows`` holds each part's row positions, and ``counts`` its rows by class.
    """

    train: tuple[Any, Any]
    validation: tuple[Any, Any]
    test: tuple[Any, Any]
    rows: dict[str, Ints]
    counts: pd.DataFrame

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter((self.train, self.validation, self.test))

    def parts(self) -> Iterator[Part]:
        yield ", ".join(f"{name}: {counted(len(rows), 'row')}" for name, rows in self.rows.items())
        yield self.counts


def split(
    X: Any,
    y: Any,
    *,
    validation: float = 0.2,
    test: float = 0.2,
    groups: Any = None,
    random_state: Seed = 0,
) -> Partition:
    """Split a table, stratified by class, into training, validation and test parts.

    ``validation`` and ``test`` are shares of the whole table, or of its ``groups``, which stay
    whole. ``validation=0`` leaves that part empty. The test rows are those of
    ``evaluate(..., cv=test)`` under the same ``random_state``.
    """
    if not (validation >= 0 and test > 0 and validation + test < 1):
        raise ValueError(
            f"validation={validation} and test={test} must be shares that leave rows for training."
        )
    rng = as_random_state(random_state)
    splits = make_splits(X, y, float(test), groups=groups, random_state=rng)
    [(rest, tested)] = splits
    rows = {"train": rest, "validation": rest[:0], "test": tested}
    if validation:
        rest_groups = None if groups is None else np.asarray(groups)[rest]
        kept, held = _holdout(splits.codes[rest], validation / (1 - test), rest_groups, rng)
        rows |= {"train": rest[kept], "validation": rest[held]}
    counts = pd.DataFrame(
        {k: np.bincount(splits.codes[v], minlength=len(splits.classes)) for k, v in rows.items()},
        index=pd.Index(splits.classes, name="class"),
    )
    X, y = indexable(X, y)
    first, second, third = ((_safe_indexing(X, v), _safe_indexing(y, v)) for v in rows.values())
    return Partition(first, second, third, rows, counts)


def require_same_length(**named: Any) -> None:
    lengths = {name: _row_count(values) for name, values in named.items() if values is not None}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {counted(n, 'row')}" for name, n in lengths.items())
        raise ValueError(f"The lengths differ: {found}.")
    if 0 in lengths.values():
        raise ValueError(f"{next(iter(lengths))} has no rows.")


def _row_count(values: Any) -> int:
    if hasattr(values, "shape"):
        return values.shape[0]
    return len(pd.DataFrame(values) if isinstance(values, dict) else values)


def require_two_classes(classes: Labels) -> None:
    if len(classes) < 2:
        raise ValueError(f"There is a single class, {classes.tolist()}; evaluation needs two.")


def as_random_state(seed: Seed) -> np.random.RandomState:
    """scikit-learn's splitters do not take a Generator."""
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**32))
    return check_random_state(seed)


def shuffled_by_class(codes: Ints, rng: np.random.RandomState) -> Ints:
    """Row positions, class after class, in random order within each."""
    return np.lexsort((rng.random(len(codes)), codes))


def _check_folds(folds: int, classes: Labels, codes: Ints, groups: Any) -> None:
    unit, available = ("row", len(codes)) if groups is None else ("group", len(np.unique(groups)))
    if folds < 2:
        raise ValueError(f"Cross-validation needs at least 2 folds, not {folds}.")
    if folds > available:
        raise ValueError(
            f"There are more folds ({folds}) than {unit}s ({available}). Use fewer, or cv='loo'."
        )
    counts = np.bincount(codes)
    if rare := [f"{classes[k]} ({counts[k]})" for k in np.flatnonzero(counts < folds)]:
        warnings.warn(
            f"Classes with fewer rows than the {folds} folds are missing from some folds: "
            f"{', '.join(rare[:8])}{', ...' if len(rare) > 8 else ''}. "
            "Probabilities still have a column for every class.",
            stacklevel=4,
        )


def _k_fold(codes: Ints, folds: int, groups: Any, rng: np.random.RandomState) -> list[Pair]:
    settings = {"n_splits": folds, "shuffle": True, "random_state": rng}
    # The stratified splitters refuse a table in which every class is rarer than the folds.
    can_stratify = np.bincount(codes).max() >= folds
    if groups is None and not can_stratify:
        dealt = np.argsort(shuffled_by_class(codes, rng)) % folds
        return list(model_selection.PredefinedSplit(dealt).split())
    # The splitters sort the codes several times, and NumPy sorts narrow integers faster.
    codes = codes.astype(np.min_scalar_type(codes.max()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        if groups is None:
            return list(model_selection.StratifiedKFold(**settings).split(codes, codes))
        if can_stratify:
            pairs = list(
                model_selection.StratifiedGroupKFold(**settings).split(codes, codes, groups)
            )
            if all(len(test) for _, test in pairs):
                return pairs
    return list(model_selection.GroupKFold(**settings).split(codes, groups=groups))


def _holdout(codes: Ints, share: float, groups: Any, rng: np.random.RandomState) -> Pair:
    if not 0 < share < 1:
        raise ValueError(f"A test share must lie between 0 and 1, not {share}.")
    total, counts = len(codes), np.unique_counts(codes).counts
    # Rounding first keeps 0.07 × 100 from becoming 8 rows.
    size = int(np.ceil(round(share * total, 9)))
    if size >= total:
        raise ValueError(
            f"Holding out {share:.0%} of {counted(total, 'row')} leaves none to train."
        )
    if groups is not None:
        splitter = model_selection.GroupShuffleSplit(1, test_size=share, random_state=rng)
        train, test = next(splitter.split(codes, groups=groups))
    elif counts.min() > 1 and min(size, total - size) >= len(counts):
        splitter = model_selection.StratifiedShuffleSplit(1, test_size=size, random_state=rng)
        train, test = next(splitter.split(codes, codes))
    else:
        warnings.warn("Some classes are too rare to appear on both sides of a split.", stacklevel=2)
        evenly_spaced = ((np.arange(size) + rng.random()) * total / size).astype(int)
        order = shuffled_by_class(codes, rng)
        train, test = np.delete(order, evenly_spaced), order[evenly_spaced]
    return np.sort(train), np.sort(test)


def _checked_pairs(given: Any, total: int) -> list[Pair]:
    positions = np.arange(total)
    pairs = []
    for number, (train, test) in enumerate(given, 1):
        train, test = positions[train], positions[test]
        if not (len(train) and len(test)):
            raise ValueError(f"Split {number} has an empty training or test part.")
        if np.isin(test, train, kind="table").any():
            raise ValueError(f"Split {number} tests rows that it trains on; see cv='apparent'.")
        pairs.append((train, test))
    if not pairs:
        raise ValueError("cv holds no splits. A generator of splits can be used only once.")
    return pairs
