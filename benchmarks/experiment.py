"""When does full Bayes beat Laplace smoothing? The experiment on every table in a folder.

    python -m benchmarks.experiment FOLDER [--output FOLDER] [--jobs N]
    python -m benchmarks.experiment FOLDER --speed

Each table is a CSV file with its class last. The folder may hold ``index.json``, which lists each
table's categorical and text columns. The output is the figure and two LaTeX tables. ``--speed``
times the same loop over scikit-learn instead, on the tables for which it has the model.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

import bayesppl as bp
from benchmarks.timing import figure, header

SIZES, REPEATS, FEWEST_ROWS = [5, 10, 20, 40, 80, 160, 320], 50, 100
# Jeffreys' prior is half a pseudo-count a level, and Perks' is one in all.
MODELS = {
    "Laplace": bp.NaiveBayes(estimate="laplace"),
    "ML": bp.NaiveBayes(estimate="ml"),
    "Jeffreys": bp.NaiveBayes(estimate="laplace", alpha=0.5),
    "Perks": bp.NaiveBayes(estimate="laplace", mu=1),
    "μ by evidence": bp.NaiveBayes(estimate="laplace", mu="evidence"),
    "full Bayes": bp.NaiveBayes(),
}


def read_tables(folder):
    """Each table of at least 100 rows, as `compare_many` takes it."""
    index = folder / "index.json"
    known, tables = json.loads(index.read_text()) if index.exists() else {}, {}
    for path in sorted(folder.glob("*.csv")):
        if known and (path.stem not in known or path.stem.endswith("-test")):
            continue
        about = known.get(path.stem, {})
        if about.get("text"):
            X = pd.read_csv(path, keep_default_na=False)
            # The vocabulary comes from the whole table, as a column's levels do.
            words = CountVectorizer().fit_transform(X[about["text"]].agg(" ".join, axis=1))
            tables[path.stem] = words, X.iloc[:, -1], {"numeric": bp.Multinomial()}
        else:
            X = bp.read_table(path, categorical=about.get("categorical", ()))
            tables[path.stem] = X.iloc[:, :-1], X.iloc[:, -1]
    return {name: table for name, table in tables.items() if len(table[1]) >= FEWEST_ROWS}


def kind(table):
    if len(table) == 3:
        return "words"
    is_label = table[0].dtypes == "category"
    return "labels" if is_label.all() else "mixed" if is_label.any() else "numbers"


def run(tables, output, jobs):
    result = bp.compare_many(MODELS, tables, sizes=SIZES, repeats=REPEATS, n_jobs=jobs)
    print(result)
    ours = result.per_table.query("model == 'full Bayes'")
    wide = ours.pivot(index="table", columns="size", values="difference")
    wide.insert(0, "kind", [kind(tables[name]) for name in wide.index])
    print("\nFull Bayes minus Laplace\n", wide.sort_values("kind").round(3).to_string(), sep="")
    errors = result.scores.groupby(["size", "model"], sort=False)["error"].mean().unstack()
    print("\nMean error\n", errors.round(3).to_string(), sep="")
    output.mkdir(parents=True, exist_ok=True)
    bp.plots.experiment(result).savefig(output / "experiment.png", dpi=130)
    (output / "experiment.tex").write_text(
        "\\documentclass{article}\n\\usepackage{booktabs}\n\\usepackage[margin=1cm]{geometry}\n"
        f"\\begin{{document}}\n\\small\n{result.to_latex()}\n\\bigskip\n\n"
        f"{result.to_latex('table', SIZES[2])}\\end{{document}}\n",
        "utf-8",
    )
    return result


def peers(table):
    """The table as scikit-learn needs it, and its versions of the models; None if it has none."""
    X, alphas = table[0], {"Laplace": 1, "ML": 1e-10, "Jeffreys": 0.5}
    if kind(table) == "words":
        return X, {name: MultinomialNB(alpha=alpha) for name, alpha in alphas.items()}
    if kind(table) == "mixed" or X.isna().any(axis=None):
        return None
    if kind(table) == "numbers":
        return X.to_numpy(float), {name: GaussianNB() for name in ("Laplace", "ML")}
    codes = X.apply(lambda column: column.cat.codes).to_numpy()
    levels = codes.max(axis=0) + 1
    return codes, {n: CategoricalNB(alpha=a, min_categories=levels) for n, a in alphas.items()}


def scikit_learn_loop(X, y, estimators, repeats):
    """The loop that a careful user would write, on arrays that are already coded."""
    classes, losses = np.unique(y), []
    for seed in range(repeats):
        pool, test = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
        X_test, y_test = X[test], y[test]
        for train in (pool[:size] for size in SIZES if size <= len(pool)):
            for estimator in estimators.values():
                proba = np.zeros((len(test), len(classes)))
                estimator.fit(X[train], y[train])
                proba[:, estimator.classes_] = np.nan_to_num(estimator.predict_proba(X_test))
                losses.append(log_loss(y_test, proba.clip(0, 1), labels=classes))
    return losses


def speed(tables, repeats=20):
    yield from header("Columns", "Tables", "bayesppl, s", "scikit-learn, s", "Ratio")
    seconds = []
    for name, table in tables.items():
        if (found := peers(table)) is None:
            continue
        X, estimators = found
        same = {model: MODELS[model] for model in estimators}
        bp.compare_many(same, {name: table}, sizes=SIZES[:1], repeats=2)  # Load compiled code.
        start = time.process_time()
        bp.compare_many(same, {name: table}, sizes=SIZES, repeats=repeats)
        middle = time.process_time()
        scikit_learn_loop(X, pd.factorize(table[1])[0], estimators, repeats)
        seconds.append([kind(table), middle - start, time.process_time() - middle])
    times = pd.DataFrame(seconds, columns=["kind", "ours", "theirs"])
    for title, rows in [*times.groupby("kind"), ("all", times)]:
        ours, theirs = rows["ours"].sum(), rows["theirs"].sum()
        yield title, str(len(rows)), figure(ours), figure(theirs), f"{figure(theirs / ours)}×"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path())
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.speed:
        for cells in speed(read_tables(arguments.folder)):
            print(f"| {' | '.join(cells)} |", flush=True)
    else:
        run(read_tables(arguments.folder), arguments.output, arguments.jobs)
