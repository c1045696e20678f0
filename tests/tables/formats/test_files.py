import datetime
import gzip
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from covaria.core.errors import InputError
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.table import ReadOptions, read_table

FRAME = pl.DataFrame({"kind": ["a", "a", "b"], "x": [1.5, None, 3.0], "y": [7, 2, 9]})


def test_a_folder_or_glob_is_one_table_in_natural_order(tmp_path):
    (tmp_path / "part-10.csv").write_text("Y;kind;x\n9;b;3,0\n")
    FRAME[:2].write_parquet(tmp_path / "part-2.parquet")
    (tmp_path / "part-1.csv").write_text("kind,x,y\n")
    (tmp_path / "README.md").write_text("Not a table")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).rows() == read_table(tmp_path / "part-*").rows() == FRAME.rows()


def test_partition_folders_supply_their_column(tmp_path):
    for (kind,), part in FRAME.group_by("kind"):
        (tmp_path / f"kind={kind}").mkdir()
        part.drop("kind").write_parquet(tmp_path / f"kind={kind}" / "0.parquet")
    assert read_table(tmp_path, label="kind")[FRAME.columns].rows() == FRAME.rows()


def test_a_file_may_lack_a_column_but_not_rename_one(tmp_path):
    FRAME.write_csv(tmp_path / "a.csv")
    FRAME.drop("y").write_csv(tmp_path / "b.csv")
    assert read_table(tmp_path)["y"].to_list() == [7, 2, 9, None, None, None]
    FRAME.rename({"y": "z"}).write_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has no column 'y', but 'z'"):
        read_table(tmp_path)


@pytest.mark.parametrize("name", ["missing.csv", "*.csv", ""])
def test_a_path_without_a_table_says_so(tmp_path, name):
    with pytest.raises(InputError, match="no table at"):
        read_table(tmp_path / name)


def test_standard_input_is_a_table(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FRAME.write_csv().encode())))
    assert read_table("-").rows() == FRAME.rows()


def test_the_content_decides_the_format_and_not_the_extension(tmp_path):
    FRAME.write_parquet(tmp_path / "a.csv")
    FRAME.write_excel(tmp_path / "b.csv")
    FRAME.rename({"kind": "PAR1"}).write_csv(tmp_path / "c.xls")
    assert all(read_table(path).rows() == FRAME.rows() for path in tmp_path.iterdir())


def test_parquet_columns_of_any_type_and_name_are_read(tmp_path):
    frame = FRAME.with_columns(
        pl.col("kind").cast(pl.Categorical),
        day=datetime.date(2020, 1, 2),
        flag=True,
        nested=pl.concat_list("y"),
        exact=pl.col("y").cast(pl.Decimal(5, 2)),
        nothing=None,
    ).rename({"x": "^x.*$", "y": "*"})
    frame.write_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.row(0)[:5] == ("a", 1.5, 7, "2020-01-02", "true")
    assert table["exact"].to_list() == [7, 2, 9]


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "u1", "i8"])
def test_npy_of_any_real_type_is_read(tmp_path, dtype):
    array = np.asfortranarray([[1, 2, 3], [6, 5, 9]], dtype)
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read_table(tmp_path / "a.npy").to_numpy(), array)
    np.testing.assert_array_equal(
        read_table(tmp_path / "a.npy", transpose=True).to_numpy(), array.T
    )


@pytest.mark.parametrize("array", [np.array([{}]), np.zeros((2, 2, 2)), np.zeros(3, complex)])
def test_npy_that_is_no_table_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError):
        read_table(tmp_path / "a.npy")


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("index", [["age"], ["run", "age"]])
def test_a_pandas_index_is_never_a_feature(tmp_path, index, stored):
    frame = pd.DataFrame({"run": [3, 8, 4], "age": [0.5, 0.7, 0.1], "x": [1.5, 2.5, 0.5]})
    table = frame[[*index, "x"]].set_index(index)
    table.to_parquet(tmp_path / "a.parquet")
    data = open_dataset(tmp_path / "a.parquet" if stored else table, Selection(), ReadOptions())
    assert data.preparation.features == ("x",)
    assert "index" in data.notes.columns_left_out["age"]


def test_parquet_with_a_period_or_a_time_zone_offset_is_read(tmp_path):
    when = pd.to_datetime(["2020-01-01T12:00+05:30"] * 2)
    months = pd.period_range("2020-01", periods=2, freq="M")
    pd.DataFrame({"x": [1.5, 2.5], "when": when, "month": months}).to_parquet(tmp_path / "a")
    assert open_dataset(tmp_path / "a", Selection(), ReadOptions()).preparation.features == ("x",)


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_spss_and_stata_give_their_labels_and_missing_codes(tmp_path, form):
    frame = pd.DataFrame({"kind": [1, 1, 2], "x": [1.5, -9 if form == "sav" else None, 3.0]})
    codes = {"missing_ranges": {"x": [-9]}} if form == "sav" else {}
    labels = {"kind": {1: "a", 2: "b"}}
    getattr(pyreadstat, f"write_{form}")(
        frame, tmp_path / "a", variable_value_labels=labels, **codes
    )
    assert read_table(tmp_path / "a").rows() == FRAME.drop("y").rows()


def test_arff_declares_its_columns(tmp_path):
    (tmp_path / "a").write_text(
        "% About\n@RELATION r\n@attribute 'the kind' {'a, b',c}\n@attribute x numeric\n"
        "@attribute code {1,2}\n@data\n'a, b',1.5,1\n% Later\n\nc, ?, 2\n"
    )
    assert read_table(tmp_path / "a").rows() == [("a, b", 1.5, "1"), ("c", None, "2")]


@pytest.mark.parametrize(
    ("content", "form"),
    [
        (b"%PDF-1.7\n", "PDF"),
        (b'[{"x": 1}, {"x": 2}]', "JSON"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (gzip.compress(b"RDX3\nX\n\0\0", mtime=0), "R data"),
        (b"<html><table></table></html>", "HTML"),
        (b"\0\1\2\3" * 50 + bytes(range(256)), "not in a supported format"),
    ],
)
def test_a_format_that_is_not_read_is_named_without_advice_on_encodings(tmp_path, content, form):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=form) as refusal:
        read_table(tmp_path / "a.csv")
    assert not refusal.value.options


def test_arff_is_read_as_weka_reads_it(tmp_path):
    (tmp_path / "a").write_text(
        "@relation\tmy table\n@attribute\tx\tinteger % whole\n@attribute kind{a,'b\\'s 5%'}\n"
        '@attribute day date "yyyy-MM-dd"\n@data\n1.5,a,2020-01-02, % first\n'
        "2\t'b\\'s 5%'\t?, {3}\n{1 a,2 ?}\n"
    )
    rows = [(1.5, "a", "2020-01-02"), (2, "b's 5%", None), (0, "a", None)]
    assert read_table(tmp_path / "a").rows() == rows
    (tmp_path / "a").write_text("@relation r\n@attribute x real\n@data\n1\n\n2,3\n")
    with pytest.raises(InputError, match="line 6 is not valid"):
        read_table(tmp_path / "a")


def test_labelled_scores_are_numbers(tmp_path):
    frame = pd.DataFrame({"kind": [1, 2, 3, 4], "score": [1, 3, 2, 3]})
    labels = {"kind": {1: "a", 2: "b", 3: "c"}, "score": {1: "low", 2: "middle", 3: "high"}}
    pyreadstat.write_sav(frame, tmp_path / "a", variable_value_labels=labels)
    assert read_table(tmp_path / "a", label="kind").rows() == [
        ("a", 1),
        ("b", 3),
        ("c", 2),
        ("4", 3),
    ]


def test_an_old_stata_file_is_read_in_the_given_encoding(tmp_path):
    frame = pd.DataFrame({"kind": ["Север".encode("cp1251").decode("latin-1")], "x": [1.5]})
    frame.to_stata(tmp_path / "a", version=114, write_index=False)
    assert read_table(tmp_path / "a", encoding="cp1251").rows() == [("Север", 1.5)]
