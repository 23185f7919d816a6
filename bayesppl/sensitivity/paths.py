"""A path of priors along one parameter: its default grid, and its named points."""

from typing import Any

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.families.best_mu import best_mu, reported
from bayesppl.model.posterior import Posterior

_GRIDS = {
    "mu": (1e-2, 1e3),
    "alpha": (1e-3, 1e2),
    "class_alpha": (1e-2, 1e3),
    "nu0": (1e-1, 1e5),
    "kappa0": (1e-3, 1e2),
    "shape": (1e-2, 1e2),
}
_STEPS_PER_DECADE = 4
BEST_EVIDENCE = "best evidence"


def swept_priors(posterior: Posterior) -> list[str]:
    """The weights of the priors in use: the Dirichlet's as it is spelled, and the Normal's."""
    settings = posterior.settings
    dirichlet = ["mu" if settings.alpha is None else "alpha"] * posterior.uses_mu
    families = (
        f for block in posterior.blocks if block.active.any() for f, _ in block.families.groups()
    )
    has_normal = hasattr(settings.numeric_family, "nu0") and any(
        f is settings.numeric_family for f in families
    )
    return dirichlet + ["numeric__nu0"] * has_normal


def at(posterior: Posterior, name: str, value: Any) -> Posterior:
    return posterior.with_settings(posterior.settings.changed(**{name: value}))


def arities_on(posterior: Posterior, name: str) -> np.ndarray:
    """The arity of each table whose prior the parameter ``name``, a μ or an α, sets."""
    (arities, low), (_, high) = (
        np.hstack([block.table_sizes() for block in at(posterior, name, value).blocks])
        for value in (1.0, 2.0)
    )
    return arities[(low != high) & (arities > 1)]


def named_priors(posterior: Posterior, name: str) -> dict[str, float]:
    """Where Laplace's, Jeffreys' and Perks' priors lie on a path, for those that do."""
    spelling = name.rpartition("__")[2]
    if spelling not in ("mu", "alpha"):
        return {}
    arities = np.unique(arities_on(posterior, name)).tolist()
    by_alpha, by_mu = {"Laplace": 1.0, "Jeffreys": 0.5}, {"Perks": 1.0}
    # Where arities differ, one α is no single μ.
    if spelling == "mu":
        return by_mu | (
            {k: a * arities[0] for k, a in by_alpha.items()} if len(arities) == 1 else {}
        )
    return by_alpha | ({"Perks": 1 / arities[0]} if len(arities) == 1 else {})


def log_evidence(posterior: Posterior) -> float:
    """NaN under an improper prior, which predicts all the same."""
    return posterior.log_evidence() if posterior.is_proper else np.nan


def default_grid(posterior: Posterior, name: str) -> tuple[Floats, float]:
    """A grid with the named priors and the best by evidence on it; and that best, 0 or inf."""
    at(posterior, name, 1.0)  # An unknown name is the first thing to report.
    if (ends := _GRIDS.get(name.rpartition("__")[2])) is None:
        raise ValueError(f"{name} has no default grid, so give its values: {name}=[...].")

    def evidence(values: Floats) -> Floats:
        return np.array([[log_evidence(at(posterior, name, value))] for value in values[:, 0]])

    is_flat = not np.ptp(evidence(np.array(ends)[:, None])) > 1e-6
    best = np.nan if is_flat else float(reported(best_mu(evidence))[0])
    named = list(named_priors(posterior, name).values())
    # A long vocabulary puts the priors of interest far beyond the usual range.
    marks = [*named, *([best] if 1e-6 < best < 1e8 else [])]
    low, high = np.log10(
        [min([ends[0], *(m / 3 for m in marks)]), max([ends[1], *(3 * m for m in marks)])]
    )
    steps = np.arange(np.floor(low * _STEPS_PER_DECADE), np.ceil(high * _STEPS_PER_DECADE) + 1)
    return np.unique([*10 ** (steps / _STEPS_PER_DECADE), *marks]), best
