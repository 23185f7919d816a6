"""What ten times the rows, columns or classes costs."""

import tracemalloc

import bayesppl as bp
from benchmarks.timing import best_time, coded_table, header, numeric_table

BASE = {"rows": 200_000, "columns": 20, "classes": 5}


def costs(make, model, shape):
    X, y = make(**shape)
    for work in (
        lambda: model.fit(X, y),
        lambda: model.predict_proba(X),
        lambda: bp.evaluate(model, X, y, "loo").log_loss,
    ):
        seconds = best_time(work)
        tracemalloc.start()
        work()
        yield seconds, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


def tenfold(only):
    yield from header(
        "From 200,000 × 20 in 5 classes", "fit: time, memory", "predict_proba", "leave-one-out"
    )
    for kind, make, family in (
        ("numbers", numeric_table, bp.Normal()),
        ("labels", coded_table, bp.Categorical()),
    ):
        model = bp.NaiveBayes(numeric=family)
        base = list(costs(make, model, BASE))
        for axis, size in BASE.items():
            pairs = zip(costs(make, model, BASE | {axis: 10 * size}), base, strict=True)
            yield (
                f"{kind}, 10× the {axis}",
                *(f"{t / t0:.1f}×, {m / m0:.1f}×" for (t, m), (t0, m0) in pairs),
            )
