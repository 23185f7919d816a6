"""Learning from unlabelled rows too, with their class summed out: p(x) = Σ_k π_k p(x | k)."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesppl as bp

TRUTH = {
    "pi": np.array([0.7, 0.3]),
    "mean_length": np.array([-2.0, 2.0]),
    "variance_length": np.ones(2),
}
LABELLED = 20


def simulate(rng, rows=1020):
    y = rng.choice(2, rows, p=TRUTH["pi"])
    return pd.DataFrame({"length": rng.normal(TRUTH["mean_length"][y])}), y


def main(seed=0):
    X, y = simulate(np.random.default_rng(seed))
    model = bp.NaiveBayes().fit(X[:LABELLED], y[:LABELLED])
    unlabelled = X[LABELLED:]
    with model.to_pymc(X[:LABELLED], y[:LABELLED]) as named:
        by_class = {"mu": named["mean_length"], "sigma": pm.math.sqrt(named["variance_length"])}
        pm.NormalMixture("unlabelled", w=named["pi"], **by_class, observed=unlabelled["length"])
        # A mixture has a mirror mode, so the chains start where the labelled rows point.
        start = {"mean_length": X[:LABELLED].groupby(y[:LABELLED])["length"].mean().to_numpy()}
        draws = pm.sample(chains=4, initvals=start, random_seed=seed, progressbar=False)
    return draws, bp.score(y[LABELLED:], proba=model.predict_proba(unlabelled, draws=draws))


if __name__ == "__main__":
    draws, scored = main()
    print(az.summary(draws), f"Error on the unlabelled rows: {scored.error:.3f}", sep="\n")
