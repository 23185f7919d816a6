"""Naive Bayes on labels and numbers in plain PyMC, with missing cells and the default priors.

Run it to sample the penguins.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import chi2

from bayesppl import datasets


def default_prior(x, k):
    """m0, kappa0 and s0², for a column that varies within every class."""
    by_class = x.groupby(k)
    squares, freedom = by_class.var(ddof=0) * by_class.size(), by_class.size() - 1
    scale = min(squares.sum() / freedom.sum(), *(squares / chi2.ppf(0.001, freedom)))
    return x.mean(), min(1, scale / x.var(ddof=0)), scale


def build(X, y):
    labels, classes = pd.factorize(y, sort=True)
    with pm.Model(coords={"class": classes}) as model:
        pm.Categorical(
            "y", pm.Dirichlet("pi", np.ones(len(classes)), dims="class"), observed=labels
        )
        for name, column in X.items():
            x, k = column.dropna(), labels[column.notna()]
            if x.dtype.kind in "if":
                m0, kappa0, scale = default_prior(x, k)
                variance = pm.InverseGamma(f"variance_{name}", alpha=1, beta=scale, dims="class")
                mean = pm.Normal(f"mean_{name}", m0, tau=kappa0 / variance, dims="class")
                pm.Normal(f"x_{name}", mean[k], tau=1 / variance[k], observed=x)
            else:
                codes, levels = pd.factorize(x, sort=True)
                theta = pm.Dirichlet(f"theta_{name}", np.ones((len(classes), len(levels))))
                pm.Categorical(f"x_{name}", theta[k], observed=codes)
    return model


if __name__ == "__main__":
    print(az.summary(pm.sample(model=build(*datasets.load("penguins")), chains=4, random_seed=0)))
