"""Models compared on the same splits, of one table or of many."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Seed
from bayesppl.data.costs import cost_matrix
from bayesppl.display import Heading, Part, Printable, counted, progress
from bayesppl.evaluation.differences import Difference, Pairing, correlated_t_test
from bayesppl.evaluation.measures import HIGHER_IS_BETTER, RULED_OUT, require_metric
from bayesppl.evaluation.predicting import predict_splits
from bayesppl.evaluation.result import Evaluation, check_settings
from bayesppl.evaluation.signed_rank import signed_rank_test
from bayesppl.evaluation.splits import Splits, as_random_state, make_splits

CHANCES = ["p_better", "p_equal", "p_worse"]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """The result of :func:`compare`. ``results`` holds each model's :class:`Evaluation`."""

    results: dict[str, Evaluation]
    metric: str
    rope: float
    prob: float

    @property
    def splits(self) -> Splits:
        """The splits that all the models share."""
        return next(iter(self.results.values())).splits

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's pooled measures."""
        names = dict.fromkeys([self.metric, "error", "balanced_accuracy", "log_loss"])
        rows = [{name: getattr(result, name) for name in names} for result in self.results.values()]
        return pd.DataFrame(rows, pd.Index(list(self.results), name="model"))

    @cached_property
    def differences(self) -> list[Difference]:
        """Each model against each one named before it."""
        return [self.pair(model, baseline) for baseline, model in combinations(self.results, 2)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """``differences``, a row each."""
        table = pd.DataFrame(map(asdict, self.differences))
        return table.drop(columns=["metric", "rope", "prob", "unit", "capped"])

    def pair(self, model: str, baseline: str) -> Difference:
        """The posterior of ``model``'s score minus ``baseline``'s."""
        if model == baseline or not {model, baseline} <= set(self.results):
            raise ValueError(f"Name two different models among {list(self.results)}.")
        scores = {name: self._paired_scores[name] for name in (model, baseline)}
        ruinous = self.metric == "log_loss" and _one_is_ruined(*map(self.results.get, scores))
        return correlated_t_test(scores, self._pairing, self.metric, self.rope, self.prob, ruinous)

    @cached_property
    def _pairing(self) -> Pairing:
        splits, first = self.splits, next(iter(self.results.values()))
        one_row = np.ptp(cost_matrix(first.costs, first.classes)) if self.metric == "cost" else 1
        if len(splits) == 1:
            return Pairing(test_share=0, unit="row")
        unit = "row" if splits.pairs is None else "split"
        return Pairing(splits.test_share, one_row / splits.distinct_rows, unit)

    @cached_property
    def _paired_scores(self) -> dict[str, Floats]:
        terms = {name: result.terms(self.metric) for name, result in self.results.items()}
        if len(self.splits) == 1:  # Under one fitted model, the test rows are independent.
            return terms
        return {name: self.splits.mean_by_split(values) for name, values in terms.items()}

    def parts(self) -> Iterator[Part]:
        yield from self.splits.parts()
        yield self.scores
        yield Heading(f"Model minus baseline, in {_legend(self.metric, self.rope)}")
        yield (
            f"The interval from lower to upper has probability {self.prob:g}. "
            f"Wins, ties and losses count {self._pairing.unit}s."
        )
        table = self.table.set_index(["model", "baseline"]).drop(columns=["scale", "df"])
        yield table.round(dict.fromkeys(CHANCES, 3))
        for difference in self.differences:
            if not np.isfinite(difference.difference):
                yield from difference.parts()


def compare(
    models: Mapping[str, Any],
    X: Any = None,
    y: Any = None,
    cv: Any = 10,
    *,
    metric: str = "log_loss",
    rope: float = 0.01,
    groups: Any = None,
    repeats: int = 1,
    costs: Any = None,
    prob: float = 0.9,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Comparison:
    """Compare named models on the same splits, by the Bayesian correlated t-test.

    Without ``X`` and ``y``, ``models`` holds results of :func:`evaluate` or :func:`score` on the
    same splits. ``metric`` is "log_loss", "error", "accuracy", "balanced_accuracy", "brier",
    "roc_auc" or "cost"; scores within ``rope`` of each other are practically equal. The other
    arguments are as in :func:`evaluate`.
    """
    require_metric(metric)
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ValueError("Give two or more models by name, as in {'a': a, 'b': b}.")
    if not 0 <= rope < np.inf:
        raise ValueError(f"rope must be 0 or more, not {rope}.")
    evaluated = [isinstance(model, Evaluation) for model in models.values()]
    if all(evaluated) and X is None and y is None:
        results = dict(models)
    elif any(evaluated) or X is None or y is None:
        raise ValueError("Give either models with X and y, or evaluations without them.")
    else:
        splits = make_splits(X, y, cv, groups=groups, repeats=repeats, random_state=random_state)
        check_settings(splits.classes, costs, 1, prob)
        results = {
            name: Evaluation(
                splits, *predict_splits(model, X, splits, groups, n_jobs), costs=costs, prob=prob
            )
            for name, model in models.items()
        }
    comparison = Comparison(results, metric, rope, prob)
    if len(comparison.splits.rows) < 2:
        raise ValueError("A comparison needs at least 2 tested rows.")
    for name, result in results.items():
        for part in ("rows", "sizes", "actual"):
            if not np.array_equal(getattr(result.splits, part), getattr(comparison.splits, part)):
                raise ValueError(f"{name!r} was not evaluated on the same splits as the first.")
        require_defined(result, metric, name)
    return comparison


def _one_is_ruined(*results: Any) -> bool:
    """Whether only one model rules true classes out, and its mean loss tops the other's worst."""
    sound, ruined = sorted((result.terms("log_loss") for result in results), key=np.mean)
    return bool(sound.max() < min(ruined.mean(), RULED_OUT) and ruined.max() > RULED_OUT)


def require_defined(result: Evaluation, metric: str, name: str) -> None:
    if np.isnan(getattr(result, metric)):
        needs = "costs=" if metric == "cost" else "probabilities, tested on two classes"
        raise ValueError(f"The {metric} of {name!r} needs {needs}. Try metric='error'.")


@dataclass(frozen=True, repr=False, eq=False)
class ManyComparison(Printable):
    """The result of :func:`compare_many`, as three tidy tables.

    ``scores`` has a row per table and model, ``per_table`` the t-test per table and pair of
    models, and ``table`` the signed-rank test per pair.
    """

    scores: pd.DataFrame
    per_table: pd.DataFrame
    table: pd.DataFrame
    metric: str
    rope: float

    def parts(self) -> Iterator[Part]:
        wide = self.scores.pivot(index="table", columns="model", values=self.metric)
        yield Heading(f"Scores on {counted(len(wide), 'table')}")
        yield wide.loc[self.scores["table"].unique(), self.scores["model"].unique()]
        yield Heading(f"Bayesian signed-rank test, on {_legend(self.metric, self.rope)}")
        yield self.table.set_index(["model", "baseline"])
        if self.per_table["difference"].isna().any():
            yield "A pair leaves out the tables on which both of its scores are infinite."


def compare_many(
    models: Mapping[str, Any],
    tables: Mapping[str, tuple[Any, Any]],
    *,
    metric: str = "log_loss",
    rope: float = 0.01,
    random_state: Seed = 0,
    **options: Any,
) -> ManyComparison:
    """Compare named models over named ``(X, y)`` tables, by the Bayesian signed-rank test.

    ``options`` go to :func:`compare`, which runs on each table.
    """
    if not isinstance(tables, Mapping) or len(tables) < 2:
        raise ValueError("Give two or more tables by name, as in {'a': (X, y), 'b': (X2, y2)}.")
    options |= {"metric": metric, "rope": rope, "random_state": random_state}
    scores, tests = {}, {}
    for name, (X, y) in progress(tables.items(), "Comparing"):
        try:
            comparison = compare(models, X, y, **options)
        except Exception as error:
            error.add_note(f"This happened on the table {name!r}.")
            raise
        scores[name], tests[name] = comparison.scores, comparison.table
    per_table = pd.concat(tests, names=["table"]).reset_index("table").reset_index(drop=True)
    rng, rows = as_random_state(random_state), []
    for (model, baseline), pair in per_table.groupby(["model", "baseline"], sort=False):
        gains = pair["difference"].dropna().to_numpy() * (1 if HIGHER_IS_BETTER[metric] else -1)
        tally = (gains > rope).sum(), (abs(gains) <= rope).sum(), (gains < -rope).sum()
        chances = signed_rank_test(gains, rope, rng)
        rows.append([model, baseline, *tally, *chances, chances.verdict])
    columns = ["model", "baseline", "wins", "ties", "losses", *CHANCES, "verdict"]
    tidy_scores = pd.concat(scores, names=["table"]).reset_index()
    return ManyComparison(tidy_scores, per_table, pd.DataFrame(rows, columns=columns), metric, rope)


def _legend(metric: str, rope: float) -> str:
    direction = "higher" if HIGHER_IS_BETTER[metric] else "lower"
    return f"{metric.replace('_', ' ')} ({direction} is better; within ±{rope:g} is equal)"
