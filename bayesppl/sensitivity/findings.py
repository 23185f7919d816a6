"""What a sweep along one parameter shows, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Ints
from bayesppl.display import Part, Printable, counted, rounded, symbol
from bayesppl.evaluation import Splits

# The prior matters when priors that score alike disagree on this share of the rows.
NOTABLE_SHARE = 0.02
# A gain in log loss below this is too small to care about, however certain.
NOTABLE_GAIN = 0.01
FRAGILE_ROWS = 5
_PRIORS = {"mu": "Dirichlet prior", "alpha": "Dirichlet prior", "numeric__nu0": "numeric prior"}


class Scored(NamedTuple):
    """What a sweep keeps of one evaluation."""

    log_loss: float
    error: float
    losses: Floats
    decisions: Ints
    # The predictions that changed since the setting before, and how far along that step each did.
    flipped: Ints
    fractions: Floats

    @classmethod
    def of(cls, result: Any, before: Any) -> "Scored":
        flipped = np.flatnonzero(result.decisions != before.decisions)
        old, new = before.decisions[flipped], result.decisions[flipped]
        with np.errstate(invalid="ignore"):
            then, now = (
                r.split_log_proba[flipped, old] - r.split_log_proba[flipped, new]
                for r in (before, result)
            )
            fractions = np.nan_to_num(then / (then - now), nan=0.5)
        losses, decisions = result.terms("log_loss"), result.decisions.astype(np.int16)
        return cls(result.log_loss, result.error, losses, decisions, flipped, fractions)


def varies(scores: pd.Series) -> bool:
    """Whether some scores differ by more than rounding."""
    return bool(scores.max() > scores.min() + 1e-9)


def paired_error(splits: Splits, first: Scored, second: Scored) -> float:
    """The standard error of a difference in log loss, over rows. Repeats are not new rows."""
    with np.errstate(invalid="ignore"):
        gaps = first.losses - second.losses
        if len(gaps) > splits.distinct_rows:
            gaps = splits.mean_by_row(gaps)
        return float(gaps.std(ddof=1) / np.sqrt(len(gaps))) if len(gaps) > 1 else np.nan


@dataclass(frozen=True, repr=False)
class Findings(Printable):
    """Along ``parameter``: the ``best`` value by held-out log loss and the ``best_evidence`` one;
    the range from ``low`` to ``high`` that scores within one paired standard error of the best;
    how many of the ``rows`` have ``changed`` their held-out class somewhere in it; the ``gain`` of
    the best over the model's own prior; and the ``fragile`` rows, whose class changes soonest.
    """

    parameter: str
    best: float
    best_evidence: float
    low: float
    high: float
    ends: tuple[float, float]
    changed: int
    rows: int
    gain: float
    gain_se: float
    fragile: pd.DataFrame
    fragile_positions: Ints

    @property
    def beats_own(self) -> bool:
        return self.gain > NOTABLE_GAIN and not self.gain <= 2 * self.gain_se

    @property
    def matters(self) -> bool:
        return self.beats_own or self.changed >= NOTABLE_SHARE * self.rows

    @property
    def verdict(self) -> str:
        return " ".join(self._verdict(symbol(self.parameter)))

    def _verdict(self, name: str) -> Iterator[str]:
        if np.isnan(self.best):
            yield f"The held-out log loss is infinite at every {name}, so it cannot rank priors."
            return
        prior, best = _PRIORS.get(self.parameter, "prior"), f"{name} = {rounded(self.best)}"
        if np.isinf(self.gain):
            yield f"The {prior} matters here: the model's own has an infinite held-out log loss."
        elif self.beats_own:
            gain = f"{rounded(self.gain)} ± {self.gain_se:.2g}"
            yield f"The {prior} matters here: {best} lowers the held-out log loss by {gain}."
        else:
            role = "matters for some rows" if self.matters else "matters little"
            yield f"The {prior} {role} here. No {name} tried beats the model's own by much."
        if self.low == self.high:
            yield f"No other value is within one paired standard error of the best, {best}."
        else:
            low, high = (
                f"{rounded(x)}{' (the end of the path)' * (x in self.ends)}"
                for x in (self.low, self.high)
            )
            yield (
                f"Every {name} from {low} to {high} scores within one paired standard error of the "
                f"best, and that range changes {self.changed:,} of "
                f"{counted(self.rows, 'held-out prediction')}."
            )

    def _best(self, name: str) -> Iterator[str]:
        edge = ", at the end of the range tried" if self.best in self.ends else ""
        yield f"The best {name} by held-out log loss is {rounded(self.best)}{edge}."
        yield "That score was picked after seeing it, so it is a little optimistic."
        if toward := {0: "0", np.inf: "∞"}.get(self.best_evidence):
            yield f"The evidence keeps rising as {name} goes to {toward}."
        elif not np.isnan(self.best_evidence):
            yield f"The evidence is highest at {rounded(self.best_evidence)}."

    def parts(self) -> Iterator[Part]:
        name = symbol(self.parameter)
        yield self.verdict
        if not np.isnan(self.best):
            yield " ".join(self._best(name))
        if len(self.fragile):
            yield f"The most fragile rows change class nearest to the best {name}:"
            yield self.fragile
        else:
            first, last = map(rounded, self.ends)
            yield f"No held-out prediction changes for {name} from {first} to {last}."


def findings_of(
    table: pd.DataFrame,
    name: str,
    splits: Splits,
    scored: Sequence[Scored],
    own: Scored,
    optimum: float,
    row_labels: pd.Index,
) -> Findings:
    order = np.argsort(table[name].to_numpy(), kind="stable")
    table, scored = table.iloc[order], [scored[i] for i in order]
    values, losses = table[name].to_numpy(float), table["log_loss"].to_numpy()
    best = low = high = int(losses.argmin())
    with np.errstate(invalid="ignore"):
        alike = losses - losses[best] <= table["se"].to_numpy()
    while low > 0 and alike[low - 1]:
        low -= 1
    while high + 1 < len(values) and alike[high + 1]:
        high += 1
    decisions = np.array([score.decisions for score in scored])
    differs = decisions != decisions[best]
    if np.isnan(optimum) and varies(table["log_evidence"]):
        optimum = values[table["log_evidence"].argmax()]

    fragile = _fragile(values, scored, best, splits).rename(columns={"at": f"near {symbol(name)}"})
    return Findings(
        parameter=name,
        best=values[best] if np.isfinite(losses[best]) else np.nan,
        best_evidence=optimum,
        low=values[low],
        high=values[high],
        ends=(values[0], values[-1]),
        changed=len(np.unique(splits.rows[differs[low : high + 1].any(axis=0)])),
        rows=splits.distinct_rows,
        gain=own.log_loss - scored[best].log_loss,
        gain_se=paired_error(splits, own, scored[best]),
        fragile=fragile.set_axis(row_labels[fragile.index].rename("row")),
        fragile_positions=fragile.index.to_numpy(),
    )


def _fragile(values: Floats, scored: Sequence[Scored], best: int, splits: Splits) -> pd.DataFrame:
    """The rows that change class nearest to the best value, interpolating between settings."""
    is_positive = values[0] > 0
    scale, changes = np.log(values) if is_positive else values, []
    for step, score in enumerate(scored):
        at = scale[step - 1] + score.fractions * (scale[step] - scale[step - 1])
        beyond = scored[step if step > best else step - 1]
        change = {
            "actual": splits.classes[splits.actual[score.flipped]],
            "predicted": splits.classes[scored[best].decisions[score.flipped]],
            "becomes": splits.classes[beyond.decisions[score.flipped]],
            "at": at,
        }
        changes.append(pd.DataFrame(change, splits.rows[score.flipped]))
    table = pd.concat(changes).sort_values(
        "at", key=lambda at: abs(at - scale[best]), kind="stable"
    )
    table = table[~table.index.duplicated()].head(FRAGILE_ROWS)
    return table.assign(at=np.exp(table["at"])) if is_positive else table
