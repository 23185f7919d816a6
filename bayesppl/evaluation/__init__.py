"""Validation, measures and comparisons, with uncertainty, for any scikit-learn classifier."""

from bayesppl.evaluation.comparison import Comparison, ManyComparison, compare, compare_many
from bayesppl.evaluation.curves import LearningCurve, learning_curve
from bayesppl.evaluation.differences import Difference
from bayesppl.evaluation.protocols import evaluate, score
from bayesppl.evaluation.result import Evaluation
from bayesppl.evaluation.splits import Partition, Splits, make_splits, split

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
