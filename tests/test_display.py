"""A terminal gets wrapped text and signs of progress; a file or a pipe gets neither."""

import io
import sys
from dataclasses import dataclass

import pandas as pd
import pytest

from bayesppl.display import Heading, Printable, announce, progress

PARAGRAPH = "A held-out row is one that the model did not see. " * 6 + "Done."


class Terminal(io.StringIO):
    def isatty(self):
        return True


@dataclass(repr=False)
class Long(Printable):
    def parts(self):
        yield Heading("A heading " * 5 + "ends")
        yield PARAGRAPH
        yield pd.DataFrame({f"column {n}": [n] for n in range(12)})


def test_a_terminal_gets_lines_of_its_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    assert PARAGRAPH in repr(Long())
    monkeypatch.setattr(sys, "stdout", Terminal())
    text = repr(Long())
    assert max(map(len, text.splitlines())) <= 40
    assert PARAGRAPH in " ".join(text.split())
    assert "column 11" in text


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_only_a_terminal_gets_progress(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    announce("Sampling")
    bar = progress(range(3), "Refitting")
    bar.refresh()
    assert list(bar) == [0, 1, 2]
    shown = sys.stderr.getvalue()
    assert ("Sampling..." in shown and "Refitting" in shown) if stream is Terminal else not shown
