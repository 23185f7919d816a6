"""Timing, and rows of Markdown tables."""

import time

import numpy as np


def best_time(work, budget=0.5):
    """The least of repeated runs, after one to warm up unless that is a long one."""
    times = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[0] > 8:
            break
    return min(times)


def header(*titles):
    return [titles, ["---"] * len(titles)]


def figure(value):
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds):
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1])
    return f"{figure(seconds / size)} {unit}"


def ratio_table(cases):
    """Turn a generator of (operation, input, ours, peer's name, peer) into a section."""

    def section(only):
        yield from header("Operation", "Input", "bayesppl", "Peer", "Peer's time", "Ratio")
        timed = {}
        for operation, given, ours, name, peer in cases():
            if only in f"{operation} {given}":
                if peer not in timed:
                    timed = {peer: best_time(peer)}
                own, theirs = best_time(ours), timed[peer]
                yield (
                    operation,
                    given,
                    duration(own),
                    name,
                    duration(theirs),
                    f"{figure(theirs / own)}×",
                )

    return section


def numeric_table(rows, columns, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, columns)) + rng.normal(0, 0.3, (classes, columns))[y], y


def coded_table(rows, columns, classes, levels=8):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.integers(levels, size=(rows, columns))
    favourite = rng.integers(levels, size=(classes, columns))[y]
    return np.where(rng.random(X.shape) < 0.1, favourite, X), y
