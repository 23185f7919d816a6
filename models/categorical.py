"""Categorical Naive Bayes in plain PyMC: Dirichlet priors of mu / arity a level.

Run it to sample the tennis table.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

from bayesppl import datasets


def build(X, y, mu=3.0):
    labels, classes = pd.factorize(y, sort=True)
    with pm.Model(coords={"class": classes}) as model:
        pi = pm.Dirichlet("pi", np.ones(len(classes)), dims="class")
        pm.Categorical("y", pi, observed=labels)
        for name, column in X.items():
            codes, levels = pd.factorize(column, sort=True)
            model.add_coord(f"level_{name}", levels)
            pseudo_counts = np.full(len(levels), mu / len(levels))
            theta = pm.Dirichlet(f"theta_{name}", pseudo_counts, dims=("class", f"level_{name}"))
            pm.Categorical(f"x_{name}", theta[labels], observed=codes)
    return model


if __name__ == "__main__":
    draws = pm.sample(model=build(*datasets.load("tennis")), chains=4, random_seed=0)
    print(az.summary(draws))
