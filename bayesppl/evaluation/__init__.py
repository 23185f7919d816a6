"""Validation, measures and comparisons, with uncertainty, for any scikit-learn classifier."""

from .comparison import Comparison, ManyComparison, compare, compare_many
from .curves import LearningCurve, learning_curve
from .differences import Difference
from .protocols import evaluate, score
from .result import Evaluation
from .splits import Partition, Splits, make_splits, split

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "LearningCurve",
    "ManyComparison",
    "Partition",
    "Splits",
    "compare",
    "compare_many",
    "evaluate",
    "learning_curve",
    "make_splits",
    "score",
    "split",
]
