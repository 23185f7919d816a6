"""Tables partially pooled across classes: each class's table is drawn about a shared one.

The data decide how alike the classes are, and small classes borrow from the rest.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesppl as bp

TRUTH = {"shared": np.array([0.5, 0.3, 0.15, 0.05]), "strength": 15.0}


def simulate(rng, classes=20, rows=1200):
    theta = rng.dirichlet(TRUTH["strength"] * TRUTH["shared"], classes)
    y = rng.integers(classes, size=rows)
    colour = np.array(list("abcd"))[rng.multinomial(1, theta[y]).argmax(axis=1)]
    return pd.DataFrame({"colour": colour}), y


def priors():
    shared = pm.Dirichlet("shared", np.ones(4), dims="level_colour")
    strength = pm.LogNormal("strength", mu=2, sigma=1.5)
    pm.Dirichlet("theta_colour", strength * shared, dims=("class", "level_colour"))


def main(seed=0):
    X, y = simulate(np.random.default_rng(seed))
    model = bp.NaiveBayes().fit(X[:900], y[:900])
    with model.to_pymc(X[:900], y[:900], priors):
        draws = pm.sample(chains=4, target_accept=0.95, random_seed=seed, progressbar=False)
    return draws, bp.score(y[900:], proba=model.predict_proba(X[900:], draws=draws))


if __name__ == "__main__":
    draws, scored = main()
    print(
        az.summary(draws, var_names=list(TRUTH)), f"Test log loss: {scored.log_loss:.3f}", sep="\n"
    )
