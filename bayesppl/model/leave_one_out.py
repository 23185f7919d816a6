"""Exact leave-one-out: the total less one row, with a recount where subtraction would not do."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise

import numpy as np

from bayesppl.arrays import Floats, Ints
from bayesppl.compiled import chunks, in_threads
from bayesppl.display import progress
from bayesppl.model.posterior import Posterior
from bayesppl.model.scoring import Joint, Question, rows_per_chunk
from bayesppl.model.statistics import Labelled, gather


def leave_one_out(
    posterior: Posterior,
    data: Labelled,
    question: Question,
    outputs_per_class: int = 1,
    asked: Ints | None = None,
) -> Iterator[tuple[Ints, Floats]]:
    """Some rows at a time, their positions and the answer for each from all the other rows.

    A row of weight above 1 stands for repeats, and one of them is left out.
    """
    step = rows_per_chunk(data.rows, outputs_per_class * len(posterior.class_counts))
    to_recount = []
    for label, weight, members in _alike(data, asked):
        joint_at = cache(partial(_joint_without, posterior, label, weight))
        if joint_at(-np.inf) is None:
            to_recount.append(members)
            continue
        parts = [members[span] for span in chunks(len(members), step)]
        answers = in_threads(lambda part, at=joint_at: question(at, data.rows[part]), parts)  # type: ignore[misc]
        for part, answer in zip(parts, answers, strict=True):
            inexact = np.isnan(answer).reshape(-1, len(part)).any(axis=0)
            if inexact.any():
                to_recount.append(part[inexact])
                part, answer = part[~inexact], answer[..., ~inexact]
            yield part, answer
    if to_recount:
        yield from _recounted(posterior, data, question, np.concatenate(to_recount))


def collected(answers: Iterator[tuple[Ints, Floats]], rows: int) -> Floats:
    """The answers as one array with rows first."""
    result = None
    for part, answer in answers:
        if result is None:
            result = np.empty((rows, *answer.T.shape[1:]))
        result[part] = answer.T
    assert result is not None
    return result


def _alike(data: Labelled, asked: Ints | None) -> Iterator[tuple[int, float, Ints]]:
    """Groups of rows whose removal takes the same weight from the same class."""
    rows = np.arange(data.rows.count) if asked is None else asked
    removed = np.minimum(data.full_weights(), 1)
    # 16-bit keys get a radix sort.
    keys = [data.labels[rows].astype(np.int16)]
    if (removed < 1).any():
        keys.insert(0, removed[rows])
    order = np.lexsort(keys)
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1), len(rows)]):
        members = rows[order[start:stop]]
        yield int(data.labels[members[0]]), float(removed[members[0]]), members


def _joint_without(
    posterior: Posterior, label: int, weight: float, log_alpha: float
) -> Joint | None:
    if posterior.shared_mu is not None:
        return None
    estimate = posterior.settings.how._replace(log_alpha=log_alpha)
    scorers = [block.scorer_without(label, weight, estimate) for block in posterior.blocks]
    if None in scorers:
        return None
    return Joint(posterior.log_shares(estimate, (label, weight)), scorers, posterior.powers)  # type: ignore[arg-type]


def _recounted(
    posterior: Posterior, data: Labelled, question: Question, rows: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """Gather each row's class again without it. ``rows`` come grouped by class."""
    label = -1
    for row in progress(rows, "Leaving one out"):
        if data.labels[row] != label:
            label = data.labels[row]
            members = np.flatnonzero(data.labels == label)
            of_class = data.take(members)
        weights = np.maximum(of_class.full_weights() - (members == row), 0)
        kept = np.flatnonzero(weights)
        rest = Labelled(of_class.rows[kept], np.zeros(len(kept), np.int32), weights[kept])
        count, own = gather(posterior.gathered, rest, 1)
        class_counts = posterior.class_counts.copy()
        statistics = [block.statistics.copy() for block in posterior.gathered]
        class_counts[label] = count[0]
        for whole, part in zip(statistics, own, strict=True):
            whole[:, label] = part[:, 0]
        without = posterior.holding(class_counts, statistics)
        yield np.array([row]), question(without.joint_at, data.rows[row : row + 1])
