"""Standard input and output, and the report, as other systems and other users have them."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayesppl as bp

TENNIS = bp.datasets.path("tennis")


def test_a_dash_is_standard_input_without_a_device(run, monkeypatch):
    run("fit", str(TENNIS), "-o", "m")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TENNIS.read_bytes())))
    assert run("predict", "m", "-") == run("predict", "m", str(TENNIS))


def test_a_redirected_input_is_not_overwritten(run, monkeypatch):
    Path("t.csv").write_bytes(TENNIS.read_bytes())
    with open("t.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        run("fit", "-", "-o", "t.csv", status=2)
    assert Path("t.csv").read_bytes() == TENNIS.read_bytes()


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_does_not_fail_on_its_encoding(run, monkeypatch, encoding):
    Path("t.csv").write_text("x,y\n" + "a,晴れ\nb,雨\n" * 6, "utf-8")
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding))
    run("evaluate", "t.csv", "--cv", "loo")
    run("fit", "t.csv", "-o", "晴れ")
    run("predict", "晴れ", "x=a")
    stdout.flush()
    assert rb"\u6674" in stdout.buffer.getvalue()
    assert "p(晴れ)".encode() in stdout.buffer.getvalue()


def test_the_report_is_saved_first_and_its_code_loads_the_table(run, monkeypatch):
    Path("data").mkdir()
    Path("data/it's.csv").write_text("y;x;z\n" + "a;1,5;u\nb;-9;v\n;3;u\nb;4;v\na;2;v\n" * 3)
    studied, saved = [], []

    def fail_to_print(study):
        raise OSError("no terminal")

    monkeypatch.setattr(
        bp,
        "study",
        lambda *given, run=bp.study, **options: studied.append(given) or run(*given, **options),
    )
    monkeypatch.setattr(bp.Study, "save_html", lambda study, path: saved.append(study))
    monkeypatch.setattr(bp.Study, "__repr__", fail_to_print)
    flags = ["--target", "y", "--missing", "-9", "--ignore", "z", "--no-verify"]
    run("study", "data/it's.csv", "-o", "report.html", *flags, status=2)
    names = {"bp": bp}
    exec(saved[0].loading, names)
    pd.testing.assert_frame_equal(names["X"], studied[0][0])
    pd.testing.assert_series_equal(names["y"], studied[0][1])


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_classes_from_cut_are_written_as_they_print(run, output):
    X = pd.DataFrame({"x": [0.5, 1.5, 2.0, 7.5, 8.0, 9.5]})
    bp.NaiveBayes().fit(X, pd.cut(X["x"], [0, 5, 10])).save("m")
    run("predict", "m", "x=9", "-o", output)
    found = pd.read_csv(output) if output == "out.csv" else pd.read_parquet(output)
    assert list(found) == ["class", "p((0, 5])", "p((5, 10])"]
    assert found["class"].tolist() == ["(5, 10]"]
