"""Predictions for held-out rows, from statistics wherever that is exact."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from bayesppl.arrays import Floats, Ints, Labels
from bayesppl.compiled import in_threads
from bayesppl.display import progress
from bayesppl.model import scoring
from bayesppl.model.fitting import Training, fit
from bayesppl.model.leave_one_out import collected, leave_one_out
from bayesppl.model.posterior import Posterior
from bayesppl.model.schema import Rows
from bayesppl.model.settings import Settings
from bayesppl.model.statistics import Statistics, add, gather

type Splits = Sequence[tuple[Ints, Ints]]


class HeldOut:
    """A table read once, and scored on held-out rows under any settings.

    Levels and classes come from the whole table, and everything else from each training part.
    ``splits`` lists (training rows, test rows); None is leave-one-out.
    """

    def __init__(self, settings: Settings, X: Any, y: Any, splits: Splits | None) -> None:
        self._training, self._splits = Training.of(X, y), splits
        self._whole, self._data = fit(settings, self._training)
        self._whole.checked()
        self.classes: Labels = self._training.classes
        self.labels: Ints = self._training.labels

    def posterior(self, **changes: Any) -> Posterior:
        """The model of all the rows, as a new fit with these parameters would give it."""
        settings = self._whole.settings.changed(**changes)
        if changes and not self._statistics_serve(settings):
            return fit(settings, self._training)[0].checked()
        return self._whole.with_settings(settings).checked()

    def log_proba(self, **changes: Any) -> Floats:
        """log p(class | row, training part), for the test rows of one split after another."""
        return self._answer(scoring.log_proba, changes)

    def joint_log_proba(self, **changes: Any) -> Floats:
        """log p(row, class | training part), likewise."""
        return self._answer(scoring.joint_log_proba, changes)

    def _statistics_serve(self, settings: Settings) -> bool:
        whole = self._whole
        return not whole.chosen_from_rows and (
            settings is whole.settings or whole.can_take(settings)
        )

    def _answer(self, question: scoring.Question, changes: dict[str, Any]) -> Floats:
        settings = self._whole.settings.changed(**changes)
        if not self._statistics_serve(settings):
            return np.concatenate(list(self._refitted(settings, question)))
        whole = self._whole.with_settings(settings).checked()
        if self._splits is None:
            return collected(leave_one_out(whole, self._data, question), len(self.labels))

        def of_fold(fold: tuple[Statistics, Rows]) -> Floats:
            return whole.holding(*fold[0]).answer(question, fold[1])

        # A large fold fills the cores by itself, and a small one is not worth a thread.
        cells = self._folds[0][1].count * self._data.rows.cells_per_row
        return np.concatenate(list(in_threads(of_fold, self._folds, 2**16 < cells <= 2**20)))

    def _refitted(self, settings: Settings, question: scoring.Question) -> Iterator[Floats]:
        rows = np.arange(len(self.labels))
        splits = self._splits or ((np.delete(rows, row), rows[row : row + 1]) for row in rows)
        whole = self._whole if self._whole.can_take(settings) else fit(settings, self._training)[0]
        levels = whole.levels
        for train, test in progress(splits, "Refitting", len(self._splits or rows)):
            posterior = fit(settings, self._training.take(train), levels)[0].checked()
            yield posterior.answer(question, posterior.encode(self._training.table.take(test)))

    @cached_property
    def _folds(self) -> list[tuple[Statistics, Rows]]:
        """Each split's training statistics and test rows."""
        assert self._splits is not None
        blocks, classes = self._whole.gathered, len(self.classes)
        folds: list[tuple[Statistics, Rows]] = []
        for run, is_partition in _runs(self._splits, len(self.labels)):
            tests = list(
                in_threads(self._data.take, [test for _, test in run], len(self.labels) > 2**16)
            )
            if is_partition:
                by_fold = [gather(blocks, test, classes) for test in tests]
                trainings = _sums_of_the_others(by_fold, partial(add, blocks))
            else:
                trainings = [gather(blocks, self._data.take(train), classes) for train, _ in run]
            folds += zip(trainings, (test.rows for test in tests), strict=True)
        return folds


def _runs(splits: Splits, rows: int) -> Iterator[tuple[Splits, bool]]:
    """Runs of splits, and whether each is a partition in which every fold trains on the rest."""
    start, covered = 0, np.zeros(rows, np.bool_)
    tested = 0
    for end, (train, test) in enumerate(splits, 1):
        here = np.zeros(rows, np.bool_)
        here[test] = True
        is_fresh = not covered[test].any()
        covered |= here
        here[train] = True
        tested += len(test)
        fits = is_fresh and len(train) + len(test) == rows and here.all()
        if not fits or tested == rows or end == len(splits):
            yield splits[start:end], bool(fits and tested == rows and end - start > 1)
            start, tested, covered[:] = end, 0, False


def _sums_of_the_others[T](parts: list[T], plus: Callable[[T, T], T]) -> list[T]:
    """For each part, the sum of all the others. Nothing is subtracted, so nothing cancels."""
    before = list(accumulate(parts[:-1], plus))
    after = list(accumulate(parts[:0:-1], plus))[::-1]
    return [after[0], *map(plus, before[:-1], after[1:]), before[-1]]
