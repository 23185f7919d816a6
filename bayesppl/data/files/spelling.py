"""Labels that differ only by case, accents or a final full stop: typing slips, or real?"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from bayesppl.data.files.options import listed, option, quoted
from bayesppl.data.matching import plain


def loosely(label: str) -> str:
    return " ".join(plain(label).split()).removesuffix(".") or label


def settle_spellings(
    name: str, counts: Counter[str], choice: str | None, declared: bool, where: Callable[[str], str]
) -> tuple[dict[str, str], list[str]]:
    """The labels to replace by their commonest spelling, and notes on what was decided."""
    groups = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        groups[loosely(label)].append(label)
    clashes = [group for group in groups.values() if len(group) > 1]
    if not clashes or choice == "keep":
        return {}, []

    free_text = len(counts) > max(100, counts.total() / 2)
    real = declared or free_text or all(_deliberate(group, counts) for group in clashes)
    if choice is None and real:
        return {}, [
            f"Column {name!r} has labels that differ only in spelling, such as "
            f"{listed(clashes[0])}. They were kept apart; {option('spelling', 'merge')} joins them."
        ]
    for usual, *others in clashes:
        if choice is None and not _slips(usual, others, counts):
            raise ValueError(
                f"Column {name!r} has both {quoted(usual)} and, first{where(others[0])}, "
                f"{quoted(others[0])}. If they are one label, use {option('spelling', 'merge')}; "
                f"if not, {option('spelling', 'keep')}."
            )
    merged = {other: usual for usual, *others in clashes for other in others}
    shown = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in list(merged.items())[:5])
    return merged, [
        f"In column {name!r}, read {shown}{', and more' * (len(merged) > 5)}; "
        f"{option('spelling', 'keep')} keeps them apart."
    ]


def _typed_freely(group: list[str]) -> bool:
    """Whether these are one word as people type it: yes, Yes, YES. Aa and AA are too short."""
    word = group[0].lower()
    return len(word) > 2 and set(group) <= {word, word.capitalize(), word.title(), word.upper()}


def _slips(usual: str, others: list[str], counts: Counter[str]) -> bool:
    rows = sum(counts[other] for other in others)
    return _typed_freely([usual, *others]) or rows <= min(2, counts[usual] / 4)


def _deliberate(group: list[str], counts: Counter[str]) -> bool:
    """Whether each has a capital inside and is common, as with the vowels hid and hId."""
    inner = any(re.search("[a-z][A-Z]", label) for label in group)
    return inner and counts[group[-1]] >= max(5, counts[group[0]] / 4)
