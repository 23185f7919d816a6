"""What 1,000 unlabelled rows do for 10 labelled ones. python -m benchmarks.unlabelled [TABLES]"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

import bayesppl as bp


def mixed_table(y, rng):
    """Two measures, a count and two labels, independent within each of two classes."""
    return pd.DataFrame(
        {
            "length": rng.normal(1.4 * y, 1),
            "mass": rng.normal(50 + 12 * y, 8 + 3 * y),
            "visits": rng.poisson(2 + 2 * y),
            "test": np.where(rng.random(len(y)) < 0.25 + 0.5 * y, "pos", "neg"),
            "site": np.array(list("abc"))[rng.binomial(2, 0.3 + 0.35 * y)],
        }
    )


def simulated(rng):
    """The model, then the labelled, the unlabelled and the tested rows, each with its classes."""
    classes = [np.arange(10) % 2, *(rng.binomial(1, 0.4, n) for n in (1000, 5000))]
    model = bp.NaiveBayes(columns={"visits": bp.Poisson()}, random_state=0)
    return model, *((mixed_table(y, rng), y) for y in classes)


def real(X, y, rng, each):
    """A few rows of each class keep their labels. The rest are both unlabelled and tested."""
    y = np.asarray(y)
    rank = pd.Series(rng.random(len(y))).groupby(y).rank().to_numpy()
    known, rest = ((X[rows], y[rows]) for rows in (rank <= each, rank > each))
    return bp.NaiveBayes(random_state=0), known, rest, rest


def measure(model, known, rest, tested):
    alone = model.with_params().fit(*known)
    X, y = pd.concat([known[0], rest[0]]), np.r_[known[1], rest[1]]
    every_label = model.with_params().fit(X, y)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", bp.UnlabelledWarning)
        start = time.process_time()
        both = model.with_params().fit(*known, unlabelled=rest[0])
        seconds = time.process_time() - start
    errors = [1 - fitted.score(*tested) for fitted in (alone, both, every_label)]
    warned = any(w.category is bp.UnlabelledWarning for w in said)
    return *errors, errors[1] < errors[0], warned, seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    wine, penguins = load_wine(return_X_y=True, as_frame=True), bp.datasets.load("penguins")
    cases = {
        "Simulated, 10 + 1,000": (simulated, tables),
        "Wine, 9 + 169": (lambda rng: real(*wine, rng, 3), tables // 2),
        "Penguins, 30 + 314": (lambda rng: real(*penguins, rng, 10), tables // 2),
    }
    print("| Rows | Labelled alone | With unlabelled | All labelled | Better | Warned | Fit |")
    print("|---" * 7 + "|")
    for name, (make, runs) in cases.items():
        found = np.array([measure(*make(np.random.default_rng(seed))) for seed in range(runs)])
        errors = (f"{error:.1%}" for error in found[:, :3].mean(axis=0))
        counts = (f"{count:.0f} of {runs}" for count in found[:, 3:5].sum(axis=0))
        cells = [name, *errors, *counts, f"{np.median(found[:, 5]):.1f} s"]
        print(f"| {' | '.join(cells)} |", flush=True)
