"""The sizes past which work is refused at once, before it can exhaust memory."""

CLASSES = 10_000
LEVELS = 5_000_000
TABLE_CELLS = 100_000_000
DRAWN_VALUES = 250_000_000


def check(size: int, limit: int, what: str, advice: str) -> None:
    if size > limit:
        raise ValueError(f"{size:,} {what} are past the limit of {limit:,}. {advice}")
