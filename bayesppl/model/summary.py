"""A fitted model, laid out for reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.arrays import Floats
from bayesppl.data.queries import row_labels
from bayesppl.display import Heading, Part, Printable, counted
from bayesppl.families import Block, Estimate
from bayesppl.families.best_mu import reported
from bayesppl.model import scoring
from bayesppl.model.naming import Names
from bayesppl.model.posterior import Posterior
from bayesppl.tails import tails

TEMPERED = (
    "This is a tempered model: predictions and their intervals raise each column's likelihood to "
    "its weight. Parameters, evidence, draws and verification are those of the untempered model."
)


@dataclass(frozen=True, repr=False)
class Summary(Printable):
    """The generative model with its resolved priors, and every parameter.

    ``table`` has a row for each column, parameter, class and level: the ``count`` behind it; its
    ``ml``, ``laplace`` and ``map`` estimates; its posterior ``mean``, ``sd``, ``lower`` and
    ``upper``; and ``prior_share``, the part of the posterior's weight that is the prior's.
    ``columns`` has each column's family, levels, missing cells, attribute weight and model.
    """

    table: pd.DataFrame
    columns: pd.DataFrame
    notes: list[str]
    prob: float

    def parts(self) -> Iterator[Part]:
        yield Heading("Generative model")
        shown = self.columns.head(60)
        width = max(len(str(name)) for name in shown.index)
        weighted = (self.columns["weight"] != 1).any()
        yield "\n".join(
            f"{name!s:<{width}} ~ {model}" + (f";  weight {weight:.3g}" if weighted and i else "")
            for i, (name, weight, model) in enumerate(shown[["weight", "model"]].itertuples())
        ) + (f"\n… and {len(self.columns) - 60:,} more" if len(self.columns) > 60 else "")
        yield from self.notes
        yield Heading(f"Parameters, with {self.prob:.0%} intervals")
        yield self.table


def summarise(posterior: Posterior, prob: float) -> Summary:
    ends = dict(zip(("lower", "upper"), tails(prob), strict=True))
    names = Names(posterior)
    table = pd.DataFrame(
        {"count": names.flat([_each(p, p.statistics[0]) for p in names.parts])}, names.index
    )
    for estimate in ("ml", "laplace", "map"):
        table[estimate] = point_estimates(names, estimate, posterior.settings.ddof)
    table["mean"], table["sd"] = moments(names)
    marginals = [part.marginals() for part in names.parts]
    for name, q in ends.items():
        table[name] = names.flat([{p: m.ppf(q) for p, m in part.items()} for part in marginals])
    table["prior_share"] = names.flat([part.prior_share() for part in names.parts])
    return Summary(table, describe_columns(posterior), list(_notes(posterior)), prob)


def _each(part: Block, values: Floats) -> dict[str, Floats]:
    return dict.fromkeys(part.prior_share(), values)


def point_estimates(names: Names, estimate: str, ddof: float) -> Floats:
    how = Estimate(estimate, ddof)
    return names.natural([part.point(how) for part in names.parts])


def moments(names: Names) -> tuple[Floats, Floats]:
    """Each parameter's exact posterior mean and standard deviation, averaged over μ if need be."""

    def given(parts: Sequence[Block]) -> Floats:
        marginals = [part.marginals() for part in parts]
        return np.array(
            [
                names.flat([{p: getattr(m, f)() for p, m in part.items()} for part in marginals])
                for f in ("mean", "var")
            ]
        )

    posterior = names.posterior
    with np.errstate(all="ignore"):
        if (mixing := posterior.mu_posterior) is None:
            mean, variance = given(names.parts)
            return mean, np.sqrt(variance)
        rest = names.parts[len(posterior.blocks) :]
        means, variances = np.swapaxes(
            [given([*posterior.blocks_at(mu), *rest]) for mu in mixing.nodes], 0, 1
        )
        weights = np.exp(mixing.log_weights)
        mean = weights @ means
        return mean, np.sqrt(weights @ (variances + np.nan_to_num(means - mean) ** 2))


def describe_columns(posterior: Posterior) -> pd.DataFrame:
    fixed, total = posterior.fixed_shares, posterior.class_counts.sum()
    shares = (
        posterior.shares.describe(0) if fixed is None else f"Categorical({fixed.round(4).tolist()})"
    )
    rows: dict[int, list[Any]] = {
        -1: ["(class)", "Categorical", len(posterior.classes), 0, 1.0, shares]
    }
    for block, powers in zip(posterior.blocks, posterior.powers, strict=True):
        arities, seen = block.table_sizes()[0], block.rows_seen()
        for t, name in enumerate(block.evidence_names):
            position = int(block.positions[t])
            chosen = ";  chosen by leave-one-out" * (position in posterior.schema.chosen)
            rows[position] = [
                name,
                type(block.families[t]).__name__,
                arities[t] if len(arities) else "",
                0 if seen is None else round(total - seen[t]),
                powers[t % len(powers)],
                block.describe(t) + chosen,
            ]
    columns = ["column", "family", "levels", "missing", "weight", "model"]
    return pd.DataFrame([rows[p] for p in sorted(rows)], columns=columns).set_index("column")


def learned_mu(posterior: Posterior) -> Any:
    """μ's posterior, its best value by evidence, a Series of such values by column, or None."""
    if posterior.shared_mu is not None:
        return posterior.mu_posterior or float(reported(np.array(posterior.shared_mu)))
    by_column = {name: mu for block in posterior.blocks for name, mu in block.learned_mu().items()}
    return pd.Series(by_column, name="mu") if by_column else None


def _notes(posterior: Posterior) -> Iterator[str]:
    counts, mu = posterior.class_counts, learned_mu(posterior)
    yield (
        f"Fitted on {counted(counts.sum(), 'row')} in {counted(len(counts), 'class')}. "
        f"Predictions use the estimate {posterior.settings.estimate!r}."
    )
    if posterior.mu_posterior:
        yield (
            f"μ has a prior: {mu}. The mean and sd below are averaged over μ; the priors above, "
            "point estimates and intervals are at its median."
        )
    elif mu is not None:
        values = np.atleast_1d(mu)
        yield "μ is learned by evidence" + (
            f": {mu:.4g}." if isinstance(mu, float) else ", column by column."
        )
        if (values == 0).any():
            yield "The evidence rises to μ = 0; 1e-08 stands for it."
        if np.isinf(values).any():
            yield "The evidence rises to μ = ∞ (no bearing on the class); 1e+10 stands for it."
    if posterior.settings.attribute_weights is not None:
        yield TEMPERED


def explain(posterior: Posterior, X: Any) -> pd.DataFrame:
    """Each row's and class's terms, in the order of the table's columns."""
    rows, names = posterior.encode(X), posterior.term_names
    terms = posterior.answer(scoring.terms, rows, len(names))
    order = [0, *(posterior.term_order + 1), *range(len(names) + 1, terms.shape[-1])]
    columns = np.fromiter(["(class)", *names, "(over μ)"], object)[order]
    labels = row_labels(X, rows.count)
    index = pd.MultiIndex.from_product([labels, posterior.schema.classes], names=["row", "class"])
    if order != sorted(order):
        terms = terms[..., order]
    return pd.DataFrame(terms.reshape(-1, len(order)), index, columns, copy=False)
