"""An optional step that fails costs only its own part of a study."""

from collections.abc import Iterator
from contextlib import contextmanager


class Failures:
    """``reasons`` says why each step that failed did so."""

    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}

    @contextmanager
    def of(self, step: str) -> Iterator[None]:
        """Run a step, and note its error instead of raising it. Ctrl-C still stops everything."""
        try:
            yield
        except Exception as error:
            message = " ".join(str(error).split()).rstrip(".")
            self.reasons[step] = f"{type(error).__name__}: {message}".removesuffix(": ")
