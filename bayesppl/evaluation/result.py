"""The result of an evaluation: predictions, and every measure of them on demand."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Ints, Labels
from bayesppl.data.costs import cost_matrix
from bayesppl.display import Heading, Part, Printable, counted, json_safe, number
from bayesppl.evaluation import intervals, measures
from bayesppl.evaluation.splits import APPARENT, Splits
from bayesppl.tails import tails


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Printable):
    """Measures of predictions, pooled over the tested rows. Each is computed when first read.

    ``split_log_proba`` (predictions, classes) and ``split_decisions`` (class codes) follow
    ``splits.rows``. Without decisions, the likeliest class is taken. An undefined measure is NaN.
    """

    splits: Splits
    split_log_proba: Floats | None
    split_decisions: Ints | None = None
    held_out: Any = None
    _: KW_ONLY
    costs: Any = None
    beta: float = 1.0
    prob: float = 0.9

    def __post_init__(self) -> None:
        check_settings(self.classes, self.costs, self.beta, self.prob)

    @property
    def classes(self) -> Labels:
        """The classes, in the order of the columns of ``proba``."""
        return self.splits.classes

    @cached_property
    def rows(self) -> Ints:
        """The table position of each prediction, ascending; a row recurs once per repeat."""
        return self.splits.rows[self._table_order]

    @cached_property
    def actual(self) -> Labels:
        """The true class of each of ``rows``."""
        return self.classes[self.splits.codes[self.rows]]

    @cached_property
    def predicted(self) -> Labels:
        """The predicted class of each of ``rows``."""
        return self.classes[self.decisions[self._table_order]]

    @cached_property
    def log_proba(self) -> Floats | None:
        """Log class probabilities of ``rows``; None where only classes were predicted."""
        given = self.split_log_proba
        return None if given is None else given.take(self._table_order, axis=0)

    @cached_property
    def proba(self) -> Floats | None:
        """Class probabilities of ``rows``; None where only classes were predicted."""
        return None if self.log_proba is None else np.exp(self.log_proba)

    @cached_property
    def error(self) -> float:
        """The share of wrong predictions."""
        return float(np.count_nonzero(self._wrong) / len(self._wrong))

    @cached_property
    def accuracy(self) -> float:
        """The share of right predictions."""
        return float(np.count_nonzero(~self._wrong) / len(self._wrong))

    @cached_property
    def mean_fold_error(self) -> float:
        """The mean of the folds' errors; unlike ``error``, it weighs unequal folds equally."""
        return float(self.splits.mean_by_split(self.terms("error")).mean())

    @cached_property
    def balanced_accuracy(self) -> float:
        """The mean recall of the tested classes: accuracy, were they equally common."""
        return float(self.per_class["recall"].mean())

    @cached_property
    def balanced_accuracy_posterior_mean(self) -> float:
        """Its posterior mean, with Beta(2/K, 2/K) on each of the K recalls."""
        return intervals.balanced_accuracy_mean(self._effective_counts)

    @cached_property
    def cost(self) -> float:
        """The mean cost of a decision under ``costs``."""
        return float(self.terms("cost").mean())

    @cached_property
    def log_loss(self) -> float:
        """The mean of −ln p(true class), never clipped; see ``impossible_rows``."""
        return float(self.terms("log_loss").mean())

    @cached_property
    def impossible_rows(self) -> int:
        """How many rows had probability 0 for their true class, making ``log_loss`` infinite."""
        return len(np.unique(self.splits.rows[np.isinf(self.terms("log_loss"))]))

    @cached_property
    def brier(self) -> float:
        """The mean squared error of the probabilities: up to 1 for two classes, else up to 2."""
        return float(self.terms("brier").mean())

    @cached_property
    def roc_auc(self) -> float:
        """The area under the ROC curve, averaged over each class against the rest."""
        return float(self.terms("roc_auc").mean().clip(0, 1))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Counts of predictions: actual classes in rows, predicted classes in columns."""
        actual, predicted = (pd.Index(self.classes, name=n) for n in ("actual", "predicted"))
        return pd.DataFrame(self._counts, actual, predicted)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """TP, FP, FN, TN, precision, recall, F-beta and specificity, each class as the positive."""
        tp, fp, fn = measures.outcomes(self._counts)
        tn = self._counts.sum() - tp - fp - fn
        columns = {"TP": tp, "FP": fp, "FN": fn, "TN": tn} | measures.rates(tp, fp, fn, self.beta)
        columns["specificity"] = measures.ratio(tn, tn + fp)
        return pd.DataFrame(columns, pd.Index(self.classes, name="class"))

    @cached_property
    def per_class_intervals(self) -> pd.DataFrame:
        """``precision_lower``, ``precision_upper`` and so on, for each rate of ``per_class``."""
        bounds = intervals.class_intervals(self._effective_counts, self.beta, self.prob)
        columns = {
            f"{name}_{side}": values
            for name, both in bounds.items()
            for side, values in zip(("lower", "upper"), both, strict=True)
        }
        return pd.DataFrame(columns, self.per_class.index)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each overall measure's ``estimate``, and its interval from ``lower`` to ``upper``."""
        means = intervals.class_means(self._effective_counts, self.beta, self.prob)
        right, wrong = self.splits.distinct_rows * np.array([self.accuracy, self.error])
        bounds = {
            "accuracy": intervals.share_interval(right, wrong, self.prob),
            "error": intervals.share_interval(wrong, right, self.prob),
            "balanced_accuracy": means.loc["macro_recall"].to_numpy()[1:],
        }
        limits = {"cost": (-np.inf, np.inf)} if self.costs is not None else {}
        if self.split_log_proba is not None:
            most = 1 if len(self.classes) == 2 else 2
            limits |= {"log_loss": (0, np.inf), "brier": (0, most), "roc_auc": (0, 1)}
        for name, limit in limits.items():
            by_row = self.splits.mean_by_row(self.terms(name))
            bounds[name] = intervals.mean_interval(by_row, self.prob).clip(*limit)
        rows = [[getattr(self, name), *both] for name, both in bounds.items()]
        return pd.concat([pd.DataFrame(rows, list(bounds), means.columns), means])

    @cached_property
    def folds(self) -> pd.DataFrame:
        """Each split's number of test rows, error and log loss."""
        means = {n: self.splits.mean_by_split(self.terms(n)) for n in ("error", "log_loss")}
        index = pd.RangeIndex(1, len(self.splits) + 1, name="fold")
        return pd.DataFrame({"rows": self.splits.sizes} | means, index)

    def terms(self, metric: str) -> Floats:
        """One value for each of ``splits.rows``, whose mean is the metric."""
        measures.require_metric(metric)
        actual, log_proba = self.splits.actual, self.split_log_proba
        match metric:
            case "error":
                return self._wrong.astype(float)
            case "accuracy":
                return 1.0 - self._wrong
            case "balanced_accuracy":
                return measures.balanced_accuracy_terms(self.terms("accuracy"), actual)
            case "cost" if self.costs is not None:
                return cost_matrix(self.costs, self.classes)[actual, self.decisions]
            case "log_loss" if log_proba is not None:
                return 0.0 - log_proba[np.arange(len(actual)), actual]
            case "brier" if log_proba is not None:
                return measures.brier_terms(np.exp(log_proba), actual)
            case "roc_auc" if log_proba is not None:
                return measures.roc_auc_terms(np.exp(log_proba), actual)
        return np.full(len(actual), np.nan)

    def calibration(self, bins: int = 10, label: Any = None) -> pd.DataFrame:
        """Mean ``probability`` against observed ``frequency``, in each occupied bin of equal width.

        The probability is that of the class ``label``. By default it is that of the second of two
        classes, or with more, of each row's likeliest class.
        """
        proba = np.exp(self._require_log_proba("Calibration"))
        if bins < 1:
            raise ValueError(f"bins must be 1 or more, not {bins}.")
        if label is None:
            target = 1 if len(self.classes) == 2 else proba.argmax(axis=1)
        elif label in self.classes.tolist():
            target = self.classes.tolist().index(label)
        else:
            raise ValueError(f"{label!r} is not one of the classes {self.classes.tolist()}.")
        claimed, edges = proba[np.arange(len(proba)), target], np.linspace(0, 1, bins + 1)
        found = edges[1:-1].searchsorted(claimed)
        count, total, hits = (
            np.bincount(found, values, bins)
            for values in (None, claimed, self.splits.actual == target)
        )
        weight = self._prediction_weight
        lower, upper = intervals.share_interval(hits * weight, (count - hits) * weight, self.prob)
        table = pd.DataFrame({"start": edges[:-1], "end": edges[1:], "count": count}).assign(
            probability=measures.ratio(total, count),
            frequency=measures.ratio(hits, count),
            lower=lower,
            upper=upper,
        )
        return table[count > 0].reset_index(drop=True)

    def minimize_cost(self, costs: Any = None) -> "Evaluation":
        """The evaluation of the decisions of least expected cost, by default under its costs."""
        costs = self.costs if costs is None else costs
        proba = np.exp(self._require_log_proba("Minimising cost"))
        expected = proba @ cost_matrix(costs, self.classes)
        return replace(self, split_decisions=expected.argmin(axis=1), costs=costs)

    def to_arviz(self, kind: Literal["conditional", "joint"] = "conditional") -> Any:
        """Leave-one-out scores as an ``arviz.ELPDDataLOO``, for ``az.compare``.

        "conditional" is log p(y | x, other rows), which judges a classifier. "joint" is
        log p(x, y | other rows), which ``az.loo`` estimates on the generative model.
        """
        from bayesppl.evaluation.elpd import as_elpd

        if kind not in ("conditional", "joint"):
            raise ValueError(f"kind must be 'conditional' or 'joint', not {kind!r}.")
        if self.splits.pairs is not None:
            raise ValueError("Only leave-one-out converts to ArviZ: evaluate with cv='loo'.")
        if kind == "conditional":
            scores = self._require_log_proba("A leave-one-out score")
        elif self.held_out is None:
            raise ValueError("The joint score needs a model of the columns too: a NaiveBayes.")
        else:
            scores = self.held_out.joint_log_proba()
        return as_elpd(scores[self.splits.rows, self.splits.actual], kind)

    def to_dict(self) -> dict[str, Any]:
        """The measures as strict JSON data: undefined is None, and infinity is "inf"."""
        has_proba = self.split_log_proba is not None
        per_class = self.per_class.join(self.per_class_intervals).reset_index()
        return json_safe(
            {
                "protocol": self.splits.protocol,
                "optimistic": self.splits.protocol == APPARENT,
                "rows": self.splits.distinct_rows,
                "classes": self.classes.tolist(),
                "beta": self.beta,
                "prob": self.prob,
                **self.summary["estimate"].to_dict(),
                "mean_fold_error": self.mean_fold_error,
                "impossible_rows": self.impossible_rows,
                "intervals": self.summary[["lower", "upper"]].to_dict("index"),
                "confusion": {"rows": "actual", "columns": "predicted", "counts": self._counts},
                "per_class": per_class.to_dict("records"),
                "folds": self.folds.to_dict("records") if self.splits.pairs else None,
                "calibration": self.calibration().to_dict("records") if has_proba else None,
            }
        )

    def parts(self) -> Iterator[Part]:
        yield from self.splits.parts()
        yield Heading(f"Measures, with {100 * self.prob:g}% intervals")
        yield self.summary
        if self.impossible_rows:
            yield (
                f"The log loss is infinite: the true class had probability 0 in "
                f"{counted(self.impossible_rows, 'row')}."
            )
        if self.splits.pairs and len(self.splits) > 1:
            errors = self.folds["error"]
            yield (
                f"The {len(errors)} splits' errors run from {number(errors.min())} to "
                f"{number(errors.max())}, with mean {number(self.mean_fold_error)}."
            )
        repeats = ", summed over repeats" if self._prediction_weight < 1 else ""
        yield Heading(f"Confusion matrix{repeats}")
        yield self.confusion
        yield Heading(f"Per class{repeats} (f_score is F{self.beta:g})")
        yield self.per_class

    def _require_log_proba(self, purpose: str) -> Floats:
        if self.split_log_proba is None:
            raise ValueError(f"{purpose} needs probabilities, and only classes were predicted.")
        return self.split_log_proba

    @cached_property
    def _table_order(self) -> Ints:
        return np.argsort(self.splits.rows, kind="stable")

    @cached_property
    def decisions(self) -> Ints:
        """The code of each predicted class, in the order of ``splits.rows``."""
        if self.split_decisions is None:
            return self._require_log_proba("Deciding").argmax(axis=1)
        return self.split_decisions

    @cached_property
    def _wrong(self) -> Any:
        return self.decisions != self.splits.actual

    @cached_property
    def _counts(self) -> Ints:
        shape = (len(self.classes),) * 2
        cells = np.ravel_multi_index((self.splits.actual, self.decisions), shape)
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @property
    def _prediction_weight(self) -> float:
        """Testing a row again brings no new row, so repeats share one row's weight."""
        return self.splits.distinct_rows / len(self.splits.rows)

    @property
    def _effective_counts(self) -> Floats:
        return self._counts * self._prediction_weight


def check_settings(classes: Labels, costs: Any, beta: float, prob: float) -> None:
    tails(prob)
    if not 0 < beta < np.inf:
        raise ValueError(f"beta must be positive and finite, not {beta}.")
    if costs is not None:
        cost_matrix(costs, classes)
