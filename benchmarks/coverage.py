"""How often 90% intervals hold the truth, and how often tests name a winner where there is none.

    python -m benchmarks.coverage [SECTION ...] [--runs N]

The truth of an interval is the score, on 10,000 new rows, of the model fitted to the whole table.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB

import bayesppl as bp
from bayesppl.evaluation.signed_rank import signed_rank_test
from benchmarks.timing import header

MEASURES = ["accuracy", "balanced_accuracy", "macro_f_score", "log_loss", "brier", "roc_auc"]
NEW_ROWS = 10_000


def numbers(classes, columns, shift):
    """A source of tables in which each class moves each Normal column by about ``shift``."""
    centres = np.random.default_rng(0).normal(0, shift / 2**0.5, (classes, columns))
    if classes == 2:
        centres = np.outer([0, shift], np.ones(columns))

    def draw(rng, rows):
        y = rng.integers(classes, size=rows)
        return rng.normal(size=(rows, columns)) + centres[y], y

    return draw


def noise_labels(rng, rows):
    codes = rng.integers(3, size=(5, rows))
    columns = {j: pd.Categorical.from_codes(column, list("abc")) for j, column in enumerate(codes)}
    return pd.DataFrame(columns), rng.integers(2, size=rows)


def covered(model, draw, rows, protocols, rng):
    """Whether each measure's interval holds the truth on one table, (protocols, measures)."""
    X, y = draw(rng, rows)
    X_new, y_new = draw(rng, NEW_ROWS)
    new = bp.score(y_new, proba=model.fit(X, y).predict_proba(X_new))
    macro_f = new.per_class["f_score"].mean()
    truth = np.array([macro_f if m == "macro_f_score" else getattr(new, m) for m in MEASURES])
    summaries = (bp.evaluate(model, X, y, cv).summary.loc[MEASURES] for cv in protocols)
    return [(summary["lower"] <= truth) & (truth <= summary["upper"]) for summary in summaries]


def intervals(runs):
    yield from header("Table", "Protocol", *(name.replace("_", " ") for name in MEASURES))
    ours, both = bp.NaiveBayes(), [10, "loo"]
    for title, model, draw, rows, protocols in [
        ("Noise, 300 × 5 labels", ours, noise_labels, 300, both),
        ("Noise, 100 × 5 numbers", ours, numbers(2, 5, 0), 100, both),
        ("Weak signal, 300 × 5", ours, numbers(2, 5, 0.3), 300, both),
        ("Strong signal, 100 × 5", ours, numbers(2, 5, 0.8), 100, both),
        ("19 classes, 300 × 10", ours, numbers(19, 10, 1.5), 300, both),
        ("Noise, 100 × 5, `GaussianNB`", GaussianNB(), numbers(2, 5, 0), 100, [10]),
    ]:
        rng = np.random.default_rng(0)
        shares = np.mean([covered(model, draw, rows, protocols, rng) for _ in range(runs)], axis=0)
        for cv, row in zip(protocols, shares, strict=True):
            yield title, protocol(cv), *map(percent, row)


def winners(runs):
    """Laplace smoothing against full Bayes on noise, with no rope to hide behind."""
    yield from header("Protocol", "A winner in log loss", "A winner in error")
    models = {name: bp.NaiveBayes(estimate=name) for name in ("laplace", "predictive")}
    for cv in (10, "loo"):
        rng, named = np.random.default_rng(0), []
        for _ in range(runs):
            results = bp.compare(models, *noise_labels(rng, 300), cv).results
            tests = (bp.compare(results, metric=name, rope=0) for name in ("log_loss", "error"))
            named.append([test.differences[0].winner is not None for test in tests])
        yield protocol(cv), *map(percent, np.mean(named, axis=0))


def tables(runs):
    """The signed-rank test between equal models, with no rope."""
    counts, rng = [3, 5, 6, 10, 20, 50], np.random.RandomState(0)
    yield from header("Tables", *map(str, counts))
    verdicts = [
        [signed_rank_test(rng.normal(size=count), 0, rng).verdict for _ in range(5 * runs)]
        for count in counts
    ]
    yield "A winner", *map(percent, np.isin(verdicts, ["better", "worse"]).mean(axis=1))


def protocol(cv):
    return "leave-one-out" if cv == "loo" else f"{cv} folds"


def percent(share):
    return f"{share:.0%}"


if __name__ == "__main__":
    sections = {section.__name__: section for section in (intervals, winners, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=sections)
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.sections or sections:
        print(f"\n### {name.capitalize()}\n")
        for cells in sections[name](arguments.runs):
            print(f"| {' | '.join(cells)} |", flush=True)
