"""Labels that the matcher takes for one another, as it does Yes and yes: slips, or real?"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from bayesppl.data.files.cells import is_number
from bayesppl.data.files.options import listed, option, quoted
from bayesppl.data.matching import plain


def clashes_among(labels: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[plain(label)].append(label)
    return [group for group in groups.values() if len(group) > 1]


def settle_spellings(
    name: str,
    counts: Mapping[str, int],
    choice: str | None,
    declared: bool,
    locate: Callable[[str], str] | None,
) -> tuple[dict[str, str], list[str]]:
    """The labels to replace by their commonest spelling, and a note on what was decided.

    ``locate`` finds a label's line. Without it, more rows are to come, and nothing is refused yet.
    """
    clashes = clashes_among(sorted(counts, key=lambda label: (-counts[label], label)))
    if not clashes or choice == "keep":
        return {}, []
    free_text = len(counts) > max(100, sum(counts.values()) / 2)
    if not choice and (declared or free_text or any(_deliberate(g, counts) for g in clashes)):
        return {}, [
            f"Column {name!r} has labels that differ only in spelling, such as "
            f"{listed(clashes[0])}. They were kept apart; {option('spelling', 'merge')} joins them."
        ]
    for group in clashes:
        if locate and not choice and not _slips(group, counts):
            raise ValueError(
                f"Column {name!r} has both {quoted(group[0])} and {locate(group[1])}. If they are "
                f"one, use {option('spelling', 'merge')}; if not, {option('spelling', 'keep')}."
            )
    merged = {other: usual for usual, *others in sorted(clashes) for other in sorted(others)}
    shown = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in list(merged.items())[:5])
    return merged, [
        f"In column {name!r}, read {shown}{', and more' * (len(merged) > 5)}; "
        f"{option('spelling', 'keep')} keeps them apart."
    ]


def _slips(group: list[str], counts: Mapping[str, int]) -> bool:
    """Whether these are one thing as people type it (yes, Yes; 1, 1.0), or the others are rare."""
    word = group[0].lower()
    forms = {word, word.capitalize(), word.title(), word.upper()}
    if (len(word) > 2 and set(group) <= forms) or all(map(is_number, group)):
        return True
    return sum(counts[other] for other in group[1:]) <= min(2, counts[group[0]] / 4)


def _deliberate(group: list[str], counts: Mapping[str, int]) -> bool:
    """Whether case carries meaning: in genotypes such as AAbb, or in common labels such as hId."""
    if re.fullmatch(r"(?i)(([a-z])\2[ /]?)+", group[0]):
        return True
    inner_capital = any(re.search("[a-z][A-Z]", label) for label in group)
    return inner_capital and counts[group[-1]] >= max(5, counts[group[0]] / 4)
