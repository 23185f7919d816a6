"""A path of priors along one parameter: its default grid, and its named points."""

from typing import Any

import numpy as np

from bayesppl.arrays import Floats
from bayesppl.factors.family import FAMILIES
from bayesppl.fitting.fit import Fit
from bayesppl.tuning.mu import best_mu, reported

_GRIDS = {
    "mu": (1e-2, 1e3),
    "alpha": (1e-3, 1e2),
    "class_alpha": (1e-2, 1e3),
    "nu0": (1e-1, 1e5),
    "kappa0": (1e-3, 1e2),
}
_STEPS_PER_DECADE = 4
BEST_EVIDENCE = "best evidence"


def swept_priors(fit: Fit) -> list[str]:
    """The strengths of the priors in use: the tables' as spelled, and the numeric family's."""
    settings, factors = fit.settings, fit.undecided.factors
    names = ["mu" if settings.alpha is None else "alpha"] * any(f.follows_mu for f in factors)
    numeric = settings.numeric_family
    strength = getattr(numeric, "strength", None)
    for factor in (factor for factor in factors if next(factor.variables(), None)):
        if (
            strength
            and not factor.follows_mu
            and any(f is numeric for f, _ in factor.families.groups())
        ):
            names.append(f"numeric__{strength}")
    return names


def at(fit: Fit, name: str, value: Any) -> Fit:
    return fit.with_params(**{name: value})


def arities_on(fit: Fit, name: str) -> np.ndarray:
    """The arity of each table whose prior the parameter ``name``, a μ or an α, sets."""
    arities = []
    for low, high in zip(*(at(fit, name, x).posterior.factors for x in (1.0, 2.0)), strict=True):
        if sizes := low.table_sizes():
            moves = (low.priors.mu != high.priors.mu).any(axis=0)
            arities += [
                size for size, moved in zip(sizes, moves, strict=True) if moved and size > 1
            ]
    return np.array(arities, np.intp)


def named_priors(fit: Fit, name: str) -> dict[str, float]:
    """Where Laplace's, Jeffreys' and Perks' priors lie on a path, for those that do."""
    spelling = name.rpartition("__")[2]
    if spelling not in ("mu", "alpha"):
        return {}
    arities = np.unique(arities_on(fit, name)).tolist()
    by_alpha, by_mu = {"Laplace": 1.0, "Jeffreys": 0.5}, {"Perks": 1.0}
    # Where arities differ, one α is no single μ.
    if spelling == "mu":
        return by_mu | (
            {k: a * arities[0] for k, a in by_alpha.items()} if len(arities) == 1 else {}
        )
    return by_alpha | ({"Perks": 1 / arities[0]} if len(arities) == 1 else {})


def log_evidence(fit: Fit) -> float:
    """NaN under an improper prior, which predicts all the same."""
    return fit.posterior.log_evidence() if fit.posterior.is_proper else np.nan


def default_grid(fit: Fit, name: str) -> tuple[Floats, float]:
    """A grid with the named priors and the best by evidence on it; and that best, 0 or inf."""
    at(fit, name, 1.0)  # An unknown name is the first thing to report.
    setting = name.rpartition("__")[2]
    is_strength = any(setting == family.strength for family in FAMILIES.values())
    if (ends := _GRIDS.get(setting, (1e-2, 1e2) if is_strength else None)) is None:
        raise ValueError(f"{name} has no default grid, so give its values: {name}=[...].")

    def evidence(values: Floats) -> Floats:
        return np.array([[log_evidence(at(fit, name, value))] for value in values[:, 0]])

    is_flat = not np.ptp(evidence(np.array(ends)[:, None])) > 1e-6
    best = np.nan if is_flat else reported(best_mu(evidence)[0])
    named = list(named_priors(fit, name).values())
    # A long vocabulary puts the priors of interest far beyond the usual range.
    marks = [*named, *([best] if 1e-6 < best < 1e8 else [])]
    low, high = np.log10(
        [min([ends[0], *(m / 3 for m in marks)]), max([ends[1], *(3 * m for m in marks)])]
    )
    steps = np.arange(np.floor(low * _STEPS_PER_DECADE), np.ceil(high * _STEPS_PER_DECADE) + 1)
    return np.unique([*10 ** (steps / _STEPS_PER_DECADE), *marks]), best
