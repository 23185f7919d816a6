"""What a sweep along one parameter shows, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats, Ints
from bayesppl.display import Part, Printable, counted, rounded, symbol
from bayesppl.evaluation import Evaluation, Splits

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

    @classmethod
    def of(cls, result: Evaluation) -> "Scored":
        return cls(
            result.log_loss,
            result.error,
            result.terms("log_loss"),
            result.decisions.astype(np.int16),
        )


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
        prior, best = _PRIORS.get(self.parameter, "prior"), rounded(self.best)
        yield f"The {prior} matters {'here' if self.matters else 'little here'}."
        if self.low == self.high:
            yield f"The best {name}, {best}, leads the rest by over one paired standard error."
        else:
            yield (
                f"Every {name} from {rounded(self.low)} to {rounded(self.high)} scores within one "
                f"paired standard error of the best, and that range changes {self.changed:,} of "
                f"{counted(self.rows, 'held-out prediction')}."
            )
        if self.beats_own:
            gain = f"{rounded(self.gain)} ± {self.gain_se:.2g}"
            yield f"Taking {name} = {best} lowers the log loss by {gain} from the model's own."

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
    order = np.argsort(table[name].to_numpy())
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
    if np.isnan(optimum) and table["log_evidence"].nunique() > 1:
        optimum = values[table["log_evidence"].argmax()]

    with np.errstate(divide="ignore", invalid="ignore"):
        distance = np.nan_to_num(np.abs(np.log(np.abs(values / values[best]))))
    flipping = np.flatnonzero(differs.any(axis=0))
    nearest = np.where(differs[:, flipping], distance[:, None], np.inf).argmin(axis=0)
    by_row = pd.DataFrame(
        {
            "actual": splits.classes[splits.actual[flipping]],
            "predicted": splits.classes[decisions[best, flipping]],
            "becomes": splits.classes[decisions[nearest, flipping]],
            f"at {symbol(name)}": values[nearest],
        },
        pd.Index(splits.rows[flipping], name="row"),
    ).iloc[np.argsort(distance[nearest], kind="stable")]
    fragile = by_row[~by_row.index.duplicated()].head(FRAGILE_ROWS)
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
