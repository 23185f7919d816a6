"""`MultivariateNormal` against scikit-learn's quadratic and linear discriminant analysis."""

from functools import partial

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import bayesppl as bp
from benchmarks.timing import numeric_table, ratio_table

SHAPES = [(1_000_000, 20, 5), (100_000, 100, 10), (1_000_000, 4, 3), (1_000, 10, 3)]


@ratio_table
def discriminants():
    for rows, columns, classes in SHAPES:
        X, y = numeric_table(rows, columns, classes)
        given = f"{rows:,} × {columns}, {classes} classes"
        for shared, name, peer in [
            (False, "QDA", QuadraticDiscriminantAnalysis()),
            (True, "LDA", LinearDiscriminantAnalysis()),
        ]:
            ours = bp.NaiveBayes(numeric=bp.MultivariateNormal(shared=shared)).fit(X, y)
            peer.fit(X, y)
            kind = ", shared" * shared
            yield f"Fit{kind}", given, partial(ours.fit, X, y), name, partial(peer.fit, X, y)
            predict, predict_peer = (partial(model.predict_proba, X) for model in (ours, peer))
            yield f"Predict{kind}", given, predict, name, predict_peer
