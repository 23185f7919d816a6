"""A prior that is not conjugate: half-Normal on the standard deviation, and the mean apart from it.

The likelihood keeps its names, so the library still predicts from the draws.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesppl as bp

TRUTH = {"mean_length": np.array([0.0, 2.0]), "sd_length": np.array([0.5, 1.5])}


def simulate(rng, rows=600):
    y = rng.integers(2, size=rows)
    return pd.DataFrame({"length": rng.normal(TRUTH["mean_length"][y], TRUTH["sd_length"][y])}), y


def priors():
    pm.Normal("mean_length", 0, 10, dims="class")
    sd = pm.HalfNormal("sd_length", 2, dims="class")
    pm.Deterministic("variance_length", sd**2, dims="class")


def main(seed=0):
    X, y = simulate(np.random.default_rng(seed))
    model = bp.NaiveBayes().fit(X[:300], y[:300])
    generative = model.to_pymc(X[:300], y[:300], priors)
    draws = pm.sample(model=generative, chains=4, random_seed=seed, progressbar=False)
    return draws, bp.score(y[300:], proba=model.predict_proba(X[300:], draws=draws))


if __name__ == "__main__":
    draws, scored = main()
    print(az.summary(draws, var_names=list(TRUTH)), f"Test error: {scored.error:.3f}", sep="\n")
