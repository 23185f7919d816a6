"""Gaussian Naive Bayes in plain PyMC, with a Normal-Inverse-Gamma prior.

Run it to sample the two numeric columns of the tennis table.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

from bayesppl import datasets


def build(X, y, m0=50.0, kappa0=0.01, nu0=2.0, s0=6.0):
    labels, classes = pd.factorize(y, sort=True)
    with pm.Model(coords={"class": classes}) as model:
        pi = pm.Dirichlet("pi", np.ones(len(classes)), dims="class")
        pm.Categorical("y", pi, observed=labels)
        for name, column in X.items():
            variance = pm.InverseGamma(f"variance_{name}", nu0 / 2, nu0 * s0**2 / 2, dims="class")
            mean = pm.Normal(f"mean_{name}", m0, pm.math.sqrt(variance / kappa0), dims="class")
            pm.Normal(f"x_{name}", mean[labels], pm.math.sqrt(variance)[labels], observed=column)
    return model


if __name__ == "__main__":
    X, y = datasets.load("tennis-numeric")
    draws = pm.sample(model=build(X.select_dtypes("number"), y), chains=4, random_seed=0)
    print(az.summary(draws))
