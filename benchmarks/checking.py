"""How often `bp.check` raises a false alarm, what it finds, and what it costs.

python -m benchmarks.checking [TABLE.csv ...]      the class is each table's last column
"""

import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import bayesppl as bp

TABLES = 200
SIZES = [(1_000, 20), (1_000_000, 20), (20_000, 200), (1_000, 5_000)]


def false_alarms(model, X, y):
    """The share of simulated tables with a flag of each kind."""
    fitted, flags = model.fit(X, y), []
    for seed in range(TABLES):
        made = fitted.simulate(len(y), random_state=seed)
        found = bp.check(model, made.X, made.y, suggest=False)
        kinds = found.pairs.flagged.any(), found.columns.flagged.any(), len(found.cells) > 0
        flags.append([*kinds, not found.passed])
    return pd.Series(np.mean(flags, axis=0), ["pairs", "columns", "cells", "any"])


def plain_table(rows, columns, rng):
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, columns)) + y[:, None] / 2, y


def power(rows):
    """The share of tables of 10 columns in which each planted fault is flagged."""
    hits = []
    for rng in map(np.random.default_rng, range(TABLES)):
        X, y = plain_table(rows, 10, rng)
        X[:, 1] = 0.5 * X[:, 0] + 0.75**0.5 * X[:, 1]
        X[:, 2] = np.exp(0.7 * X[:, 2])
        X[:2, 3] = 9999
        found = bp.check(bp.NaiveBayes(), X, y, suggest=False)
        pair = found.pairs.set_index(["first", "second"]).flagged[0, 1]
        hits.append([pair, found.columns.flagged[2], (found.cells.value == 9999).sum() == 2])
    return pd.Series(np.mean(hits, axis=0), ["correlation 0.5", "skew", "two 9999s"])


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def cost(rows, columns):
    X, y = plain_table(rows, columns, np.random.default_rng(0))
    seconds = cpu_seconds(lambda: bp.check(bp.NaiveBayes(), X, y, suggest=False))
    tracemalloc.start()
    bp.check(bp.NaiveBayes(), X, y, suggest=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return pd.Series({"check, s": seconds, "peak MB": peak / 1e6, "table MB": X.nbytes / 1e6})


def main(paths):
    tables = {name: bp.datasets.load(name) for name in ("tennis", "penguins")}
    for path in paths:
        X = pd.read_csv(path)
        tables[Path(path).stem] = X, X.pop(X.columns[-1])
    alarms = {name: false_alarms(bp.NaiveBayes(), *table) for name, table in tables.items()}
    print(f"Flagged, of {TABLES} simulated tables", pd.DataFrame(alarms).T, sep="\n")
    print("\nFound, by rows", pd.DataFrame({n: power(n) for n in (50, 100, 300)}).T, sep="\n")
    print("\nCost", pd.DataFrame({size: cost(*size) for size in SIZES}).T.round(2), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
