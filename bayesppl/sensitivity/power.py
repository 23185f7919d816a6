"""Power-scaling (Kallioinen, Paananen, Bürkner and Vehtari), from exact marginals."""

import numpy as np
import pandas as pd
from scipy.special import expit, rel_entr

from bayesppl.arrays import Floats
from bayesppl.classifier import NaiveBayes
from bayesppl.factors.parts import Distribution, Part
from bayesppl.results.naming import Naming

THRESHOLD = 0.05
BLIND = "blind: a flat prior does not change with its power; use sweep"
_POWERS = (1 / 1.01, 1.01)
# The quantiles that 4,000 draws span, since the distance depends a little on the range.
_QUANTILES = expit(np.linspace(-8.8, 8.8, 65))[:, None, None]


def power_sensitivity(model: NaiveBayes) -> pd.DataFrame:
    """How each marginal moves when the ``prior`` or the ``likelihood`` is raised to a power.

    The measure and the ``diagnosis`` are those of ``az.psense_summary``, with no Monte Carlo error.
    A flat prior, such as the default Dirichlet(1), is the same at every power: its ``prior`` is
    NaN, and the diagnosis says that the method is blind. A μ with a prior is held at its median.

    Parameters
    ----------
    model : NaiveBayes
        A fitted model with proper priors.

    Returns
    -------
    DataFrame of shape (parameters, 3)
        Indexed as `Summary.table` is.
    """
    naming = Naming(model.posterior)
    model.posterior.require_proper()
    measured = [_sensitivities(part) for part in naming.parts]
    prior, likelihood = (naming.flat([part[i] for part in measured]) for i in range(2))
    cases = [prior == 0, (prior >= THRESHOLD) & (likelihood >= THRESHOLD), prior >= THRESHOLD]
    diagnoses = [BLIND, "potential prior-data conflict", "potential strong prior / weak likelihood"]
    table = {"prior": np.where(prior == 0, np.nan, prior), "likelihood": likelihood}
    return pd.DataFrame(table | {"diagnosis": np.select(cases, diagnoses, "✓")}, naming.index)


def _sensitivities(part: Part) -> list[dict[str, Floats]]:
    with np.errstate(all="ignore"):
        marginals = part.marginals()
        grids = {name: marginal.ppf(_QUANTILES) for name, marginal in marginals.items()}
        bases = {name: marginals[name].cdf(grid) for name, grid in grids.items()}
        found = []
        for scaled in ("prior_power", "data_power"):
            moved = [part.marginals(**{scaled: power}) for power in _POWERS]
            distances = {n: [_distance(x, bases[n], m[n]) for m in moved] for n, x in grids.items()}
            found.append(
                {n: np.mean(d, axis=0) / np.log2(_POWERS[1]) for n, d in distances.items()}
            )
    return found


def _distance(grid: Floats, p: Floats, scaled: Distribution) -> Floats:
    """The cumulative Jensen-Shannon distance, from whichever end gives more."""
    q = scaled.cdf(grid)

    def one_way(p: Floats, q: Floats) -> Floats:
        gap = np.maximum(rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2), 0) / np.log(2)
        return np.sqrt(np.trapezoid(gap, grid, axis=0) / np.trapezoid(p + q, grid, axis=0))

    # NaN arises where the slightest scaling makes the posterior improper.
    return np.nan_to_num(
        np.maximum(one_way(p, q), one_way(1 - p, 1 - q)), nan=np.inf, posinf=np.inf
    )
