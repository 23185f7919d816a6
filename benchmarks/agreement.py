"""The largest gap between our class probabilities and those of e1071, Weka and scikit-learn.

    python -m benchmarks.agreement FOLDER

Beside the tables, FOLDER holds ``e1071/NAME.csv`` and ``weka/NAME.csv``: each peer's probabilities
for a table's first rows, after fitting on all of them. ``sms-spam.csv`` has text and a class.
"""

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import bayesppl as bp
from benchmarks.accuracy import read


def gap(folder, file, params):
    (X, y), theirs = read(folder, file.stem), pd.read_csv(file)
    model = bp.NaiveBayes(**params).fit(X, y)
    return (
        abs(model.predict_proba(X[: len(theirs)]) - theirs[model.classes_.astype(str)]).max().max()
    )


def main(folder):
    e1071 = {"estimate": "laplace", "ddof": 1, "numeric": bp.Normal()}
    for peer, params in (("e1071", e1071), ("weka", {})):
        gaps = [gap(folder, file, params) for file in folder.glob(f"{peer}/*.csv")]
        print(f"{peer}: {max(gaps):.1e} over {len(gaps)} tables")
    sms = pd.read_csv(folder / "sms-spam.csv", keep_default_na=False)
    X, y = CountVectorizer().fit_transform(sms["text"]), sms["class"]
    for family, peer in ((bp.Multinomial(), MultinomialNB()), (bp.Bernoulli(), BernoulliNB())):
        ours = bp.NaiveBayes(numeric=family, estimate="laplace").fit(X, y).predict_proba(X)
        print(f"{peer}: {abs(ours - peer.fit(X, y).predict_proba(X)).max():.1e}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
