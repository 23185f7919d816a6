"""A count with more zeros than a Poisson allows: some people never visit at all.

The classes have the same mean count, so a plain Poisson cannot tell them apart.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesppl as bp

TRUTH = {"ever_visits": np.array([0.9, 0.3]), "rate_visits": np.array([2.0, 6.0])}


def simulate(rng, rows=1000):
    y = rng.integers(2, size=rows)
    ever = rng.random(rows) < TRUTH["ever_visits"][y]
    return pd.DataFrame({"visits": ever * rng.poisson(TRUTH["rate_visits"][y])}), y


def zero_inflated(x):
    ever = pm.Beta("ever", 1, 1, dims="class")
    rate = pm.Gamma("rate", 1, 0.1, dims="class")
    return lambda k: pm.ZeroInflatedPoisson.dist(psi=ever[k], mu=rate[k])


def main(seed=0):
    X, y = simulate(np.random.default_rng(seed))
    model = bp.NaiveBayes(numeric=bp.Sampled(zero_inflated), random_state=seed)
    model.fit(X[:500], y[:500])
    return model.sample(random_state=seed), bp.score(y[500:], proba=model.predict_proba(X[500:]))


if __name__ == "__main__":
    draws, scored = main()
    print(az.summary(draws, var_names=list(TRUTH)), f"Test error: {scored.error:.3f}", sep="\n")
