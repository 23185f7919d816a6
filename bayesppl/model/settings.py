"""A model's parameters, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from bayesppl.families import Categorical, Estimate, Family, Normal
from bayesppl.families.base import ESTIMATES, Smoothing, require_number
from bayesppl.families.dirichlet import PER_COLUMN, require_one_of, require_shares

AUTO = "auto"
NORMAL, CATEGORICAL = Normal(), Categorical()


@dataclass(frozen=True, eq=False)
class Settings:
    """The parameters of `bayesppl.NaiveBayes`, which describes them."""

    alpha: float | None = None
    mu: Any = None
    base: Any = None
    class_alpha: Any = 1.0
    class_prior: Any = None
    estimate: str = "predictive"
    ddof: float = 0
    numeric: Any = None
    columns: Mapping[Any, Any] | None = None
    attribute_weights: Any = None

    def __post_init__(self) -> None:
        require_one_of(self.alpha, self.mu)
        require_number("alpha", self.alpha)
        require_number("ddof", self.ddof, required=True)
        _require_word("estimate", self.estimate, ESTIMATES)
        if self.base is not None:
            _require_word(
                "base", self.base, ["marginal"], " Shares go in bp.Categorical(base=...)."
            )
        if isinstance(self.mu, str):
            _require_word("mu", self.mu, ["evidence", PER_COLUMN], " Or give a number.")
        elif not self.has_mu_prior:
            require_number("mu", self.mu)
        elif not _is_positive_density(self.mu):
            raise ValueError(
                "A prior on mu must be one continuous PreliZ distribution on the positive numbers, "
                "with its parameters given, such as pz.LogNormal(1, 1)."
            )
        for value in _values(self.class_alpha):
            require_number("class_alpha", value, required=True)
        if isinstance(self.class_prior, str):
            _require_word(
                "class_prior", self.class_prior, ["uniform"], " Or map classes to shares."
            )
        elif self.class_prior is not None:
            require_shares("class_prior", self.class_prior, allow_zero=True)
        if hasattr(self.attribute_weights, "keys"):
            for value in _values(self.attribute_weights):
                require_number("Each of attribute_weights", value, required=True)
        elif self.attribute_weights is not None:
            advice = " Or map columns to powers."
            _require_word("attribute_weights", self.attribute_weights, ["loo", "shared"], advice)
        if not isinstance(self.columns, Mapping | None):
            raise ValueError("columns must map column names to families, such as bp.Categorical().")
        given = (family for family in (self.columns or {}).values() if not isinstance(family, dict))
        for family in (self.numeric_family, *given):
            if not isinstance(family, Family) and family != AUTO:
                raise ValueError(f"Give a family such as bp.Normal(), or 'auto', not {family!r}.")

    @property
    def numeric_family(self) -> Any:
        return self.numeric or NORMAL

    @property
    def counts_words(self) -> bool:
        return counts_words(self.numeric)

    @property
    def has_mu_prior(self) -> bool:
        return hasattr(self.mu, "logpdf")

    @property
    def learns_shared_mu(self) -> bool:
        return isinstance(self.mu, str) and self.mu == "evidence"

    @property
    def learns_powers(self) -> bool:
        return isinstance(self.attribute_weights, str)

    @property
    def how(self) -> Estimate:
        return Estimate(self.estimate, self.ddof)

    @property
    def smoothing(self) -> Smoothing:
        """A μ that all columns share and the data decide stands at 1 until it is known."""
        if self.mu is None:
            return Smoothing(1.0 if self.alpha is None else self.alpha, None, self.base)
        undecided = self.has_mu_prior or self.learns_shared_mu
        return Smoothing(None, 1.0 if undecided else self.mu, self.base)

    def changed(self, **changes: Any) -> "Settings":
        return Settings(**with_changes(vars(self), changes)) if changes else self


def counts_words(numeric: Any) -> bool:
    return isinstance(numeric, Family) and numeric.block.accepts_sparse


def with_changes(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters after changes, which may reach families: ``numeric__nu0``, ``columns__x__mu``.

    Setting alpha clears mu, and the reverse.
    """
    result = dict(params) | _clearing({k: v for k, v in changes.items() if "__" not in k})
    _require_known(result, params)
    for key in (key for key in changes if "__" in key):
        head, _, path = key.partition("__")
        _require_known([head], ["numeric", "columns"])
        if head == "numeric":
            result[head] = family_with(result[head] or NORMAL, {path: changes[key]})
            continue
        column, _, setting = path.rpartition("__")
        columns = dict(result[head] or {})
        name = next((name for name in columns if str(name) == column), column)
        # The column's family may be known only at the fit, so the change is kept as a mapping.
        current = columns.pop(name, {})
        change = _clearing({setting: changes[key]})
        columns[name] = (
            current | change if isinstance(current, dict) else family_with(current, change)
        )
        result[head] = columns
    return result


def family_with(family: Any, changes: Mapping[str, Any]) -> Any:
    if not isinstance(family, Family):
        raise ValueError(
            f"{', '.join(changes)} cannot be set on a family that is chosen by 'auto'."
        )
    _require_known(changes, [field.name for field in fields(family)])
    return replace(family, **_clearing(dict(changes)))


def _is_positive_density(prior: Any) -> bool:
    is_plain = hasattr(prior, "to_pymc") and type(prior).__name__ not in (
        "Mixture",
        "Censored",
        "Hurdle",
    )
    return is_plain and prior.is_frozen and prior.kind == "continuous" and prior.support[0] >= 0


def _clearing(changes: dict[str, Any]) -> dict[str, Any]:
    sets_prior = any(changes.get(name) is not None for name in ("alpha", "mu"))
    return {"alpha": None, "mu": None} | changes if sets_prior else changes


def _require_known(names: Any, known: Any) -> None:
    for name in (name for name in names if name not in known):
        close = "".join(f" Did you mean {c!r}?" for c in get_close_matches(name, list(known), 1))
        raise ValueError(f"Unknown parameter {name!r}. Choose from {', '.join(known)}.{close}")


def _require_word(name: str, value: Any, words: Any, advice: str = "") -> None:
    if not isinstance(value, str) or value not in words:
        raise ValueError(f"{name} must be {' or '.join(map(repr, words))}, not {value!r}.{advice}")


def _values(given: Any) -> list[Any]:
    if hasattr(given, "keys"):
        return list(dict(given).values())
    return [given] if isinstance(given, int | float) else np.ravel(given).tolist()
