"""Effective samples a second against the model written per column and per row.

Each runs in a new process with empty caches, so compilation counts. Imports do not. The table
is a simulated one of 30,000 × 14, or the file that the environment variable TABLE names.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import pandas as pd

from benchmarks.timing import coded_table, duration, figure, header, numeric_table

METHODS = [
    "per row",
    "nuts",
    "nuts, later process",
    "nuts, second call",
    "verify",
    "exact",
    "exact, second call",
]


def measure(method):
    import arviz as az
    import nutpie  # noqa: F401
    import pymc as pm

    import bayesppl as bp
    from bayesppl import NaiveBayes
    from models import mixed

    if path := os.environ.get("TABLE"):
        X = bp.read_table(path)
        y = X.pop(X.attrs["target"])
    else:
        (labels, y), (numbers, _) = coded_table(30_000, 8, 2), numeric_table(30_000, 6, 2)
        X = (
            pd.DataFrame(labels)
            .astype(str)
            .add_prefix("c")
            .join(pd.DataFrame(numbers).add_prefix("x"))
        )
    if method.endswith("second call"):
        NaiveBayes().fit(X, y).sample(method.split(",")[0])
    start = time.perf_counter()
    if method == "per row":
        draws = pm.sample(
            1000, chains=2, cores=2, model=mixed.build(X, y), random_seed=0, progressbar=False
        )
    elif method == "verify":
        draws = bp.verify(NaiveBayes().fit(X, y)).draws
    else:
        draws = NaiveBayes().fit(X, y).sample(method.split(",")[0], chains=2, random_state=0)
    seconds = time.perf_counter() - start
    return seconds, min(float(ess.min()) for ess in az.ess(draws).dataset.values())


def ess_per_second(only):
    yield from header("Method", "Time", "Least bulk ESS", "ESS a second", "Ratio")
    baseline = None
    for method in METHODS:
        if only not in method:
            continue
        with tempfile.TemporaryDirectory() as cache:
            fresh = os.environ | {
                "PYTENSOR_FLAGS": f"base_compiledir={cache}",
                "NUMBA_CACHE_DIR": cache,
            }
            for _ in range(2 if method.endswith("later process") else 1):
                output = subprocess.check_output(
                    [sys.executable, "-m", __name__, method], env=fresh, stderr=subprocess.DEVNULL
                )
        seconds, ess = json.loads(output.splitlines()[-1])
        baseline = baseline or ess / seconds
        yield (
            method,
            duration(seconds),
            figure(ess),
            figure(ess / seconds),
            f"{figure(ess / seconds / baseline)}×",
        )


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
