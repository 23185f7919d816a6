"""What a long job shows someone who is waiting for it. A log or a pipe gets none of it."""

import sys
from collections.abc import Iterable


def progress[T](items: Iterable[T] | None, doing: str, total: int | None = None) -> Iterable[T]:
    """The items, with a bar on standard error once the work has taken two seconds."""
    from tqdm import tqdm

    return tqdm(items, doing, total, leave=False, delay=2, mininterval=0.5, disable=not _is_seen())


def announce(stage: str) -> None:
    """Say on standard error what a long job is doing."""
    if _is_seen():
        print(f"{stage}...", file=sys.stderr, flush=True)


def _is_seen() -> bool:
    """Whether standard error is a terminal or a notebook's cell."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())
