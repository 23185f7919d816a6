"""Each function draws a result and returns the matplotlib figure.

For traces, ranks and predictive checks, give `NaiveBayes.sample`'s trees to ArviZ's own plots.
"""

from bayesppl.plots.checks import sweep, verification
from bayesppl.plots.columns import densities, parameters
from bayesppl.plots.experiments import experiment
from bayesppl.plots.predictions import explanation, intervals
from bayesppl.plots.scores import calibration, confusion, difference, learning_curve

__all__ = [
    "calibration",
    "confusion",
    "densities",
    "difference",
    "experiment",
    "explanation",
    "intervals",
    "learning_curve",
    "parameters",
    "sweep",
    "verification",
]
