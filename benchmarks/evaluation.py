"""Time bp.evaluate against scikit-learn's cross_val_predict, and measure its memory.

Run with ``python benchmarks/evaluation.py``. Tables have 20 numeric columns and 5 classes.
"""

import tracemalloc
from timeit import repeat

import numpy as np
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import bayesppl as bp

# "laplace" is the same model as GaussianNB; "predictive" is the default.
ESTIMATES = ("laplace", "predictive")


def table(rows):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=rows)
    return rng.normal(size=(rows, 20)) + rng.normal(scale=0.3, size=(5, 20))[y], y


def evaluate(estimate, X, y, cv):
    result = bp.evaluate(bp.NaiveBayes(estimate=estimate), X, y, cv)
    return result.error, result.log_loss


def best_time(runs, function, *args, **kwargs):
    return min(repeat(lambda: function(*args, **kwargs), number=1, repeat=runs))


def race(title, rows, cv, splitter):
    X, y = table(rows)
    theirs = best_time(
        1, cross_val_predict, GaussianNB(), X, y, cv=splitter, method="predict_proba"
    )
    print(f"{title}, {rows:,} rows: scikit-learn {theirs:.2f} s")
    for estimate in ESTIMATES:
        ours = best_time(5, evaluate, estimate, X, y, cv)
        print(f"  {estimate:<10} {1000 * ours:8.1f} ms {theirs / ours:8.1f}× faster")


def memory(rows):
    X, y = table(rows)
    print(f"Leave-one-out, {rows:,} rows: peak allocation beyond the {X.nbytes / 1e6:.0f} MB input")
    for estimate in ESTIMATES:
        tracemalloc.start()
        evaluate(estimate, X, y, "loo")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  {estimate:<10} {peak / 1e6:8.0f} MB {peak / X.nbytes:8.2f}× the input")


if __name__ == "__main__":
    race("Leave-one-out", 5_000, "loo", LeaveOneOut())
    race("10-fold", 1_000_000, 10, StratifiedKFold(10, shuffle=True, random_state=0))
    memory(1_000_000)
