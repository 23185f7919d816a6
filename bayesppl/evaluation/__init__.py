"""Validation, measures and comparisons, with uncertainty, for any scikit-learn classifier."""

from bayesppl.evaluation.comparison import Comparison, compare
from bayesppl.evaluation.curves import LearningCurve, learning_curve
from bayesppl.evaluation.differences import Difference
from bayesppl.evaluation.experiment import ManyComparison, compare_many
from bayesppl.evaluation.partition import Partition, split
from bayesppl.evaluation.protocols import evaluate, score
from bayesppl.evaluation.result import Evaluation
from bayesppl.evaluation.splits import Splits, make_splits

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
