"""Partial pooling across sites: each one's instrument reads a little high or low.

The offsets share a distribution, so a site with few rows borrows from the others.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesppl as bp

TRUTH = {"centre_sodium": np.array([134.0, 140.0]), "spread_sodium": 3.0, "noise_sodium": 2.0}


def simulate(rng, sites=20, rows=600):
    y, site = rng.integers(2, size=rows), rng.integers(sites, size=rows)
    offset = rng.normal(0, TRUTH["spread_sodium"], sites)
    sodium = rng.normal(TRUTH["centre_sodium"][y] + offset[site], TRUTH["noise_sodium"])
    return pd.DataFrame({"site": [f"site {s}" for s in site], "sodium": sodium}), y


def by_site(x):
    centre = pm.Normal("centre", x.mean(), 2 * x.std(), dims="class")
    spread = pm.HalfNormal("spread", x.std())
    offset = pm.Normal("offset", 0, spread, dims="site")
    noise = pm.HalfNormal("noise", x.std())
    return lambda k, site: pm.Normal.dist(centre[k] + offset[site], noise)


def main(seed=0):
    X, y = simulate(np.random.default_rng(seed))
    family = bp.Sampled(by_site, given=["site"], draws=3000)
    model = bp.NaiveBayes(columns={"sodium": family}, random_state=seed).fit(X[:300], y[:300])
    draws = model.sample(draws=3000, random_state=seed)
    return draws, bp.score(y[300:], proba=model.predict_proba(X[300:]))


if __name__ == "__main__":
    draws, scored = main()
    print(az.summary(draws, var_names=list(TRUTH)), f"Test error: {scored.error:.3f}", sep="\n")
