"""Log loss and error of the tuned model against scikit-learn, on every table in a folder.

    python -m benchmarks.accuracy FOLDER [NAME ...]

Each table is a CSV file with its class last. The folder may hold ``index.json``, which lists each
table's categorical columns, and ``weka-accuracy.csv``, which then also names the tables to run.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bayesppl as bp

TUNED = bp.NaiveBayes(numeric="auto", attribute_weights="loo")


class MixedNB(ClassifierMixin, BaseEstimator):
    """GaussianNB and CategoricalNB combined, after mean and mode imputation."""

    def __init__(self, arities=()):
        self.arities = arities

    def fit(self, X, y):
        arities, self.parts_ = np.array(self.arities), []
        for columns, fill, model in [
            (arities == 0, "mean", GaussianNB()),
            (arities > 0, "most_frequent", CategoricalNB(min_categories=arities[arities > 0])),
        ]:
            if columns.any():
                imputer = SimpleImputer(strategy=fill, keep_empty_features=True)
                self.parts_.append(
                    (columns, imputer, model.fit(imputer.fit_transform(X[:, columns]), y))
                )
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_shares_ = np.log(counts / len(y))
        return self

    def predict_proba(self, X):
        joints = [m.predict_joint_log_proba(i.transform(X[:, c])) for c, i, m in self.parts_]
        return softmax(sum(joints) - (len(joints) - 1) * self.log_shares_, axis=1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class InnerFolds:
    """Five stratified folds. Given cv=5, the calibrator refuses a table with a rarer class."""

    def split(self, X, y, groups=None):
        return StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)

    def get_n_splits(self, X=None, y=None, groups=None):
        return 5


def peers(X):
    """The table as numbers, and scikit-learn's models for it."""
    is_label = (X.dtypes == "category").to_numpy()
    arities = [
        len(X[c].cat.categories) if label else 0 for c, label in zip(X, is_label, strict=True)
    ]
    coded = X.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c)
    prepare = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), ~is_label),
            ("labels", OneHotEncoder(handle_unknown="ignore"), is_label),
        ]
    )
    return coded.to_numpy(float), {
        "baseline": MixedNB(arities),
        "calibrated": CalibratedClassifierCV(MixedNB(arities), cv=InnerFolds()),
        "logistic": make_pipeline(prepare, LogisticRegression(max_iter=2000)),
    }


def read(folder, name):
    index = folder / "index.json"
    known = json.loads(index.read_text()).get(name, {}) if index.exists() else {}
    X = bp.read_table(folder / f"{name}.csv", categorical=known.get("categorical", ()))
    return X, X.pop(X.attrs["target"])


def scores(model, X, y):
    result = bp.evaluate(model, X, y, cv=10)
    return {
        "log_loss": np.minimum(result.terms("log_loss"), -np.log(1e-15)).mean(),
        "error": result.error,
    }


def adult(folder):
    """The official split, without the rows that have unknowns."""
    train, test = (
        pd.concat(read(folder, f"adult-{part}"), axis=1).dropna() for part in ("train", "test")
    )
    X, y = read(folder, "adult-train")
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        TUNED.fit(X, y)
        seconds.append(time.perf_counter() - start)
    error = 1 - TUNED.fit(train.iloc[:, :-1], train.iloc[:, -1]).score(
        test.iloc[:, :-1], test.iloc[:, -1]
    )
    print(
        f"\nAdult's official split: {error:.2%} error. Fitting adult-train: {min(seconds):.2f} s."
    )


def main(folder, names):
    weka_file = folder / "weka-accuracy.csv"
    weka = 1 - pd.read_csv(weka_file, index_col=0) / 100 if weka_file.exists() else None
    names = names or (
        weka.index if weka is not None else sorted(p.stem for p in folder.glob("*.csv"))
    )
    found = {}
    for name in names:
        X, y = read(folder, name)
        coded, models = peers(X)
        found[name] = {"tuned": scores(TUNED, X, y), "default": scores(bp.NaiveBayes(), X, y)}
        found[name] |= {peer: scores(model, coded, y) for peer, model in models.items()}
    tables = {
        m: pd.DataFrame({n: {k: s[m] for k, s in by.items()} for n, by in found.items()}).T
        for m in ("log_loss", "error")
    }
    for metric, table in tables.items():
        ratios = (table + 0.001).div(table["baseline"] + 0.001, axis=0)
        table.loc["mean"], table.loc["geometric mean ratio"] = (
            table.mean(),
            np.exp(np.log(ratios).mean()),
        )
        print(f"\n{metric}\n{table.round(4).to_string()}")
        for peer in ("baseline", "calibrated", "logistic"):
            wins = ratios.index[ratios[peer] < ratios["tuned"]]
            print(f"{peer} beats the tuned model on {len(wins)}: {', '.join(wins)}")
    if weka is not None:
        print("\nWeka's mean error:", weka.reindex(names).mean().round(4).to_dict())
    if (folder / "adult-test.csv").exists():
        adult(folder)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), sys.argv[2:])
