"""Predictions for held-out rows, from statistics wherever that is exact."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from bayesppl.arrays import Floats, Ints, Labels
from bayesppl.compiled import in_threads
from bayesppl.display import progress
from bayesppl.factors.encoding import Rows
from bayesppl.factors.statistics import Statistics
from bayesppl.fitting.fit import Fit
from bayesppl.fitting.settings import Settings
from bayesppl.fitting.training import Training, fit_table
from bayesppl.inference import predictions
from bayesppl.inference.gathering import Gathered, Labelled, gather
from bayesppl.inference.leave_one_out import collected
from bayesppl.inference.predictions import Question, answer
from bayesppl.tuning.mu_left_out import leave_one_out_learning_mu

type SplitRows = Sequence[tuple[Ints, Ints]]


class HeldOut:
    """A table read once, and scored on held-out rows under any settings.

    Levels and classes come from the whole table, and everything else from each training part.
    ``splits`` lists (training rows, test rows); None is leave-one-out, in which a row of weight
    above 1 stands for repeats, of which one is left out.

    Attributes
    ----------
    classes : ndarray of shape (classes,)
        The sorted classes.
    labels : ndarray of shape (rows,)
        Each row's position among them.
    """

    def __init__(
        self,
        settings: Settings,
        X: Any,
        y: Any,
        splits: SplitRows | None,
        sample_weight: Any = None,
    ) -> None:
        self._training, self._splits = Training.of(X, y, sample_weight), splits
        if sample_weight is not None and not np.all(sample_weight):
            raise ValueError("A row of weight 0 is absent, and cannot be held out. Drop it first.")
        # By split, and under None for the whole table: what a refit need not sample again.
        self._sampled: dict[int | None, dict[str, Statistics]] = defaultdict(dict)
        self._whole, self.data = self._fit_of_all(settings)
        self._whole.checked()
        self.classes: Labels = self._training.classes
        self.labels: Ints = self._training.labels

    def fit(self, **changes: Any) -> Fit:
        """The model of all the rows, as a new fit with these parameters would give it."""
        settings = self._whole.settings.changed(**changes)
        found = self._from_statistics(settings) if changes else self._whole
        return found or self._fit_of_all(settings)[0].checked()

    def log_proba(self, **changes: Any) -> Floats:
        """log p(class | row, training part), for the test rows of one split after another."""
        return self._answer(predictions.log_proba, changes)

    def joint_log_proba(self, **changes: Any) -> Floats:
        """log p(row, class | training part), likewise."""
        return self._answer(predictions.joint_log_proba, changes)

    def _fit_of_all(self, settings: Settings) -> tuple[Fit, Labelled]:
        return fit_table(settings, self._training, sampled=self._sampled[None])

    def _from_statistics(self, settings: Settings) -> Fit | None:
        found = None if self._whole.chosen_from_rows else self._whole.under(settings)
        return found and found.checked()

    def _answer(self, question: Question, changes: dict[str, Any]) -> Floats:
        settings = self._whole.settings.changed(**changes)
        if (whole := self._from_statistics(settings)) is None:
            return np.concatenate(list(self._refitted(settings, question)))
        if self._splits is None:
            answers = leave_one_out_learning_mu(whole.undecided, settings.mu, self.data, question)
            return collected(answers, len(self.labels))

        def of_fold(fold: tuple[Gathered, Rows]) -> Floats:
            trained, tested = fold
            return answer(whole.with_statistics(trained).posterior, question, tested)

        # A large fold fills the cores by itself, and a small one is not worth a thread.
        cells = self.folds[0][1].count * self.data.rows.cells_per_row
        return np.concatenate(list(in_threads(of_fold, self.folds, 2**16 < cells <= 2**20)))

    def _refitted(self, settings: Settings, question: Question) -> Iterator[Floats]:
        training, rows = self._training, np.arange(len(self.labels))
        whole = self._whole.under(settings) or self._fit_of_all(settings)[0]
        parts: Iterator[tuple[Training, Ints]]
        if self._splits is None:
            parts = ((training.without(row), rows[row : row + 1]) for row in range(len(rows)))
        else:
            parts = ((training.take(train), test) for train, test in self._splits)
        for n, (part, test) in enumerate(progress(parts, "Refitting", len(self._splits or rows))):
            sampled = self._sampled[n] if self._splits else None
            fit = fit_table(settings, part, whole, sampled=sampled)[0].checked()
            yield answer(fit.posterior, question, fit.encode(training.table.take(test)))

    @cached_property
    def folds(self) -> list[tuple[Gathered, Rows]]:
        """Each split's training statistics and test rows."""
        assert self._splits is not None
        factors, classes = self._whole.gathered, len(self.classes)
        folds: list[tuple[Gathered, Rows]] = []
        for run, is_partition in _runs(self._splits, len(self.labels)):
            tests = list(
                in_threads(self.data.take, [test for _, test in run], len(self.labels) > 2**16)
            )
            if is_partition:
                by_fold = [gather(factors, test, classes) for test in tests]
                trainings = _sums_of_the_others(by_fold, Gathered.plus)
            else:
                trainings = [gather(factors, self.data.take(train), classes) for train, _ in run]
            folds += zip(trainings, (test.rows for test in tests), strict=True)
        return folds


def _runs(splits: SplitRows, rows: int) -> Iterator[tuple[SplitRows, bool]]:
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
