import datetime
import io
import sys

import numpy as np
import polars as pl
import pytest

from covaria.core.errors import InputError
from covaria.tables.table import read_table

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


def test_files_with_other_columns_are_refused(tmp_path):
    FRAME.write_csv(tmp_path / "a.csv")
    FRAME.drop("y").write_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has no column 'y'"):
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
