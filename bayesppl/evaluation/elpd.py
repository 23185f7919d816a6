"""Exact leave-one-out scores in ArviZ's type. Importing this module imports ArviZ."""

from dataclasses import dataclass

import arviz as az
import numpy as np
import xarray as xr

from bayesppl.arrays import Floats
from bayesppl.display import counted

FORMULAS = {"conditional": "log p(y | x, other rows)", "joint": "log p(x, y | other rows)"}


@dataclass(kw_only=True, repr=False)
class ExactLOO(az.ELPDDataLOO):
    """Leave-one-out scores that say which ``score`` they are: "conditional" or "joint"."""

    score: str

    @property
    def kind(self) -> str:
        """``az.compare`` refuses to mix kinds. ``az.loo`` of a generative model is joint."""
        return "loo" if self.score == "joint" else "loo_conditional"

    def __str__(self) -> str:
        return (
            f"Exact {self.score} leave-one-out, {FORMULAS[self.score]}, over "
            f"{counted(self.n_data_points, 'row')}: elpd {self.elpd:.2f}, SE {self.se:.2f}"
        )


def as_elpd(scores: Floats, kind: str) -> ExactLOO:
    if impossible := int(np.isinf(scores).sum()):
        raise ValueError(
            f"The {kind} score is −inf in {counted(impossible, 'row')}, which az.compare cannot "
            "rank. Smooth the model, or use bayesppl.compare."
        )
    return ExactLOO(
        score=kind,
        elpd=float(scores.sum()),
        se=float(np.sqrt(len(scores) * scores.var())),
        p=np.nan,
        n_samples=0,
        n_data_points=len(scores),
        scale="log",
        warning=False,
        good_k=np.nan,
        elpd_i=xr.DataArray(scores, dims="row", name=kind),
    )
