import polars as pl
import pytest

from covaria.core.errors import InputError
from covaria.report.document import RowId
from covaria.workflows.editing import Tables, as_written, label_columns, write_edited

TABLE = pl.DataFrame(
    {"id": ["007", "=b", "c", "d"], "class": ["A", None, "B", None], "Rb": ["1.5", "<2", "3", "4"]}
)
SECOND = pl.DataFrame({"RB": ["5", "6"], "id": ["e", "f"]})


def unknown(number):
    return RowId(name=f"u{number}", number=number, is_unknown=True)


def test_unknowns_are_counted_through_both_tables():
    left, told = Tables(TABLE, SECOND, "class").without([unknown(1), unknown(2)])
    assert left.table["id"].to_list() == ["007", "=b", "c"]
    assert left.unknown["id"].to_list() == ["f"]
    assert told.startswith("2 rows left out by hand")


def test_a_row_of_the_second_table_joins_the_references():
    changed, _ = Tables(TABLE, SECOND, "class").labelled([unknown(0), unknown(3)], "C", "class")
    assert changed.table["class"].to_list() == ["A", "C", "B", None, "C"]
    assert changed.table.row(-1) == ("f", "C", "6")
    assert changed.unknown["id"].to_list() == ["e"]


def test_a_table_keeps_a_row():
    with pytest.raises(InputError, match="no row"):
        Tables(TABLE, None, None).without([*map(unknown, range(4))])


def test_the_edited_table_keeps_every_cell(tmp_path):
    path = write_edited(TABLE, tmp_path, tmp_path / "table.csv")
    assert as_written(path, {}).equals(TABLE)


def test_measurements_are_not_offered_as_classes():
    rows = range(60)
    columns = {
        "code": [n % 3 for n in rows],
        "Rb": [n % 25 for n in rows],
        "pH": [n % 3 / 2 for n in rows],
        "site": ["ab"[n % 2] for n in rows],
    }
    assert label_columns(pl.DataFrame(columns).cast(pl.String)) == ["site", "code"]
