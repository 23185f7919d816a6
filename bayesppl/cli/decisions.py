"""Costs and prevalences as they are typed."""

from collections.abc import Hashable, Sequence

from bayesppl.data.matching import LabelIndex


def typed_costs(
    words: Sequence[str], classes: Sequence[Hashable]
) -> dict[tuple[Hashable, Hashable], float]:
    """``ACTUAL:PREDICTED=COST`` for each pair. A class may itself hold ":" or "="."""
    index, costs = LabelIndex(classes), {}
    for word in words:
        pair, cost = _split(word, "--costs", "ACTUAL:PREDICTED=COST")
        cuts = (at for at, character in enumerate(pair) if character == ":")
        found = (index.find([pair[:at], pair[at + 1 :]]) for at in cuts)
        if len(pairs := [(classes[a], classes[b]) for a, b in found if min(a, b) >= 0]) != 1:
            raise ValueError(
                f"--costs takes ACTUAL:PREDICTED=COST, but {pair!r} is no pair of the classes "
                f"{list(classes)[:20]}."
            )
        if pairs[0] in costs:
            raise ValueError(f"--costs gives {pair!r} twice.")
        costs[pairs[0]] = cost
    return costs


def typed_prevalence(words: Sequence[str], classes: Sequence[Hashable]) -> dict[Hashable, float]:
    """``CLASS=SHARE`` for each class. One that is unknown is left for `evaluate` to name."""
    index, shares = LabelIndex(classes), {}
    for word in words:
        label, share = _split(word, "--prevalence", "CLASS=SHARE")
        (k,) = index.find([label])
        if (known := classes[k] if k >= 0 else label) in shares:
            raise ValueError(f"--prevalence gives {label!r} twice.")
        shares[known] = share
    return shares


def _split(word: str, option: str, form: str) -> tuple[str, float]:
    name, _, number = word.rpartition("=")
    try:
        return name, float(number)
    except ValueError:
        raise ValueError(
            f"{option} takes {form}, with a number at the end, not {word!r}."
        ) from None
