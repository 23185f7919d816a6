"""Excel, Parquet and ARFF."""

import datetime

import openpyxl
import pandas as pd
import pytest

from bayesppl.data.files import read_table

pytestmark = pytest.mark.filterwarnings("ignore::bayesppl.data.files.ReadWarning")

ARFF = """% A comment
@RELATION weather
@attribute 'the sky' {sunny, 'light rain', snow}
@attribute heat integer
@attribute day date "yyyy-MM-dd"
@attribute grade {3, 1, NA}
@attribute play {yes, no}
@data
sunny,27.5,2024-01-01,1,no
'light rain',?,2024-01-02,NA,yes
?,19,2024-01-03,3,yes
"""


def test_arff_keeps_its_declared_levels(tmp_path):
    path = tmp_path / "weather.arff"
    path.write_text(ARFF)
    table = read_table(path)
    assert list(table) == ["the sky", "heat", "grade", "play"]
    assert list(table["the sky"].cat.categories) == ["sunny", "light rain", "snow"]
    assert table["the sky"].cat.codes.tolist() == [0, 1, -1]
    assert table["heat"].dropna().tolist() == [27.5, 19]
    assert table["grade"].tolist() == ["1", "NA", "3"]
    assert read_table(path, numeric="grade")["grade"].dropna().tolist() == [1, 3]

    path.write_text(ARFF + "fog,1,2024-01-04,1,no\n")
    with pytest.raises(ValueError, match=r"fog.*line 12"):
        read_table(path)


def test_a_workbook_is_read_like_a_typed_file(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Relevés")
    sheet["B2"] = "Survey"
    sheet.append([None, "when", "size", "typed", "code", "class"])
    sheet.append([None, datetime.date(2024, 1, 31), 3.125, "12,5", "01", 1])
    sheet.append([None, datetime.date(2024, 2, 1), 4, "7,25", "02", 2])
    other = book.create_sheet("Other")
    for row in (["a", "b"], [0.5, "x"], ["lots", "y"], [1.5, "y"]):
        other.append(row)
    book.save(path := tmp_path / "survey.xlsx")

    expected = {"size": [3.125, 4], "typed": [12.5, 7.25], "code": ["01", "02"], "class": [1, 2]}
    assert read_table(path).to_dict("list") == expected
    assert read_table(path, decimal=",").to_dict("list") == expected
    assert "Read sheet 'Relevés'" in read_table(path).attrs["notes"][1]
    with pytest.raises(ValueError, match="'lots' on line 3"):
        read_table(path, sheet="Other")
    with pytest.raises(ValueError, match=r"no sheet 'Nope'.*'Other'"):
        read_table(path, sheet="Nope")


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            "row": [1, 2, 3, 4],
            "when": pd.date_range("2024", periods=4),
            "text": ["1", "NA", "1", None],
            "size": pd.Categorical(["S", "L", "S", "s"], ["S", "M", "L", "s"]),
            "flag": [True, False, None, True],
            "class": [2, 1, 2, 2],
        },
        index=list("wxyz"),
    )
    frame.to_parquet(path := tmp_path / "table.parquet")
    table = read_table(path)
    assert list(table) == ["text", "size", "flag", "class"]
    assert table["text"].dropna().tolist() == ["1", "NA", "1"]
    assert list(table["size"].cat.categories) == ["S", "M", "L", "s"]
    assert "kept apart" in table.attrs["notes"][-1]
    assert table["flag"].dropna().tolist() == [True, False, True]
    assert table["class"].dtype == "int64"
    assert read_table(path, spelling="merge")["size"].tolist() == ["S", "L", "S", "S"]
    assert read_table(path, categorical="class")["class"].tolist() == ["2", "1", "2", "2"]
