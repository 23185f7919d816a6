"""Labels of which some were flipped. The true class k is summed out:

    p(x, label) = Σ_k π_k · p(label | k) · p(x | k)

The parameters keep their usual names, so the library predicts the true class from the draws.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesppl as bp

TRUTH = {"flipped": 0.2, "mean_length": np.array([-1.5, 1.5]), "variance_length": np.ones(2)}


def simulate(rng, rows=1200):
    y = rng.integers(2, size=rows)
    recorded = np.where(rng.random(rows) < TRUTH["flipped"], 1 - y, y)
    return pd.DataFrame({"length": rng.normal(TRUTH["mean_length"][y])}), y, recorded


def main(seed=0):
    X, y, recorded = simulate(np.random.default_rng(seed))
    model = bp.NaiveBayes().fit(X[:600], recorded[:600])
    x, is_recorded = X[:600].to_numpy(), np.eye(2)[recorded[:600]]
    with pm.Model(coords={"class": [0, 1]}):
        pi = pm.Dirichlet("pi", np.ones(2), dims="class")
        # Past one half, the classes would only have traded names.
        flipped = pm.Uniform("flipped", 0, 0.5)
        mean = pm.Normal("mean_length", 0, 5, dims="class", initval=np.array([-1.0, 1.0]))
        variance = pm.InverseGamma("variance_length", 1, 1, dims="class")
        label = is_recorded * (1 - flipped) + (1 - is_recorded) * flipped
        length = pm.logp(pm.Normal.dist(mean, pm.math.sqrt(variance)), x)
        pm.Potential("rows", pm.math.logsumexp(pm.math.log(pi * label) + length, axis=1))
        draws = pm.sample(chains=4, random_seed=seed, progressbar=False)
    return draws, bp.score(y[600:], proba=model.predict_proba(X[600:], draws=draws))


if __name__ == "__main__":
    draws, scored = main()
    print(az.summary(draws), f"Test error on the true classes: {scored.error:.3f}", sep="\n")
