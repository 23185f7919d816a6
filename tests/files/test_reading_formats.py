"""Excel, Parquet and ARFF."""

import datetime
import uuid
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from bayesppl.data.files import read_table

pytestmark = pytest.mark.filterwarnings(
    "error:.*merged_cells", "ignore::bayesppl.data.files.ReadWarning"
)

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
    assert "kept apart" in table.attrs["notes"][0]
    assert table["flag"].dropna().tolist() == [True, False, True]
    assert table["class"].dtype == "int64"
    assert read_table(path, spelling="merge")["size"].tolist() == ["S", "L", "S", "S"]
    assert read_table(path, categorical="class")["class"].tolist() == ["2", "1", "2", "2"]


def test_hidden_sheets_uncalculated_formulas_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["lookup"])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("Data")
    for row in (
        ["site", "size", "y"],
        ["north", 1.5, "a"],
        [None, "=B2*2", "b"],
        ["south", 4, "a"],
    ):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    book.save(path := tmp_path / "t.xlsx")
    table = read_table(path)
    assert table["site"].tolist() == ["north", "north", "south"]
    assert table["size"].dropna().tolist() == [1.5, 4]
    sheets, merged, formulas = table.attrs["notes"]
    assert "Read sheet 'Data'" in sheets
    assert "merged, first on line 2" in merged
    assert "1 formula with no stored value as missing, first B3" in formulas


def test_an_opendocument_sheet(tmp_path):
    def cell(value):
        if isinstance(value, float):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        text = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    rows = (map(cell, row) for row in (["x", "y"], [3.125, "a"], [4.0, "b"]))
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    assert read_table(path).to_dict("list") == {"x": [3.125, 4], "y": ["a", "b"]}


def test_the_index_of_a_parquet_file_is_not_its_class(tmp_path):
    frame = pd.DataFrame({"island": list("ppqq"), "x": [0.5, 1, 2, 4], "y": list("abab")})
    frame["stars"] = pd.Categorical([5, 3, 3, 5])
    frame = frame[["island", "x", "stars", "y"]]
    frame.set_index("island").to_parquet(path := tmp_path / "t.parquet")
    table = read_table(path)
    assert (list(table), table.attrs["target"]) == (["x", "stars", "y"], "y")
    assert list(table["stars"].cat.categories) == [3, 5]
    assert "'island', which was the index" in table.attrs["notes"][0]
    assert read_table(path, categorical="island")["island"].tolist() == list("ppqq")

    dd = pytest.importorskip("dask.dataframe")
    dd.from_pandas(frame, npartitions=2).to_parquet(folder := tmp_path / "parts")
    assert read_table(folder).to_dict("list") == frame.to_dict("list")
    assert read_table(folder / "part.1.parquet").attrs["target"] == "y"


def test_parquet_columns_of_uuids_bytes_and_lists(tmp_path):
    keys = [uuid.UUID(int=n % 2) for n in range(4)]
    columns = {
        "key": pa.array([key.bytes for key in keys], pa.uuid()),
        "raw": [b"\xff\x00", b"ok", None, b"ok"],
        "tags": [[1], [], [2, 3], None],
        "y": list("abab"),
    }
    pyarrow.parquet.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    table = read_table(path)
    assert table["key"].tolist() == list(map(str, keys))
    assert table["raw"].dropna().tolist() == ["\\xff\x00", "ok", "ok"]
    assert "'tags', which holds lists" in table.attrs["notes"][0]
