"""Simulation-based calibration, and how often verification cries wolf.

    python -m benchmarks.calibration [REPLICATIONS] [TABLE.csv ...]

Parameters drawn from the prior must rank uniformly among posterior draws given data simulated from
them. Each table named is verified under 20 seeds.
"""

import sys

import numpy as np
import pandas as pd
import preliz as pz
from scipy import stats

import bayesppl as bp

CLASSES, LEVELS, ROWS, KEPT = 2, 3, 30, 99
NORMAL = bp.Normal(m0=1.0, kappa0=0.5, nu0=5.0, s0=2.0)
GAMMA = (3, 1)


def simulate(rng, mu):
    truth = {"pi": rng.dirichlet(np.ones(CLASSES))}
    y, X = rng.choice(CLASSES, ROWS, p=truth["pi"]), {}
    for name in "ab":
        theta = truth[f"theta_{name}"] = rng.dirichlet([mu / LEVELS] * LEVELS, CLASSES)
        X[name] = pd.Categorical(rng.multinomial(1, theta[y]).argmax(axis=1), range(LEVELS))
    variance = truth["variance_x"] = NORMAL.nu0 * NORMAL.s0**2 / rng.chisquare(NORMAL.nu0, CLASSES)
    mean = truth["mean_x"] = rng.normal(NORMAL.m0, np.sqrt(variance / NORMAL.kappa0))
    return truth, pd.DataFrame(X).assign(x=rng.normal(mean[y], np.sqrt(variance[y]))), y


def p_values(replications, method, mu):
    """For each parameter, a χ² test that its ranks are uniform. ``mu=None`` gives μ a prior."""
    rng, ranks = np.random.default_rng(0), []
    thinning = 10 if method == "nuts" else 1
    for _ in range(replications):
        true_mu = mu or rng.gamma(GAMMA[0], 1 / GAMMA[1])
        truth, X, y = simulate(rng, true_mu)
        model = bp.NaiveBayes(mu=mu or pz.Gamma(*GAMMA), numeric=NORMAL)
        draws = model.partial_fit(X, y, range(CLASSES)).sample(method, KEPT * thinning, 1, rng)
        truth |= {} if mu else {"mu": true_mu}
        below = (
            draws.posterior[name].values[0, ::thinning] < value for name, value in truth.items()
        )
        ranks.append(np.concatenate([x.sum(axis=0).ravel() for x in below]))
    return stats.chisquare(
        [np.bincount(r // 10, minlength=10) for r in np.transpose(ranks)], axis=1
    ).pvalue


def main(replications, files):
    for method, mu, count in (
        ("exact", 2, 2000),
        ("exact", None, 2000),
        ("nuts", None, replications),
    ):
        p = p_values(count, method, mu)
        print(
            f"{method}, μ {'= 2' if mu else '~ Gamma(3, 1)'}: {count} replications, {len(p)} "
            f"parameters, least p-value {p.min():.3f} (fails below {0.01 / len(p):.4f})",
            flush=True,
        )
    for file in files:
        X = bp.read_table(file)
        model = bp.NaiveBayes().fit(X.iloc[:, :-1], X.iloc[:, -1])
        passes = sum(bp.verify(model, random_state=seed).passed for seed in range(20))
        print(f"{file}: verification passed under {passes} of 20 seeds", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300, sys.argv[2:])
