import datetime
import zipfile

import pytest
import xlsxwriter

from covaria.core.errors import InputError
from covaria.tables.table import read_table

ROWS = [["Code", "Rb"], ["01", 1.25e-12], ["01", 0.1 + 0.2], [2, 123456.78901234567]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(top=0, left=0, **sheets):
        with xlsxwriter.Workbook(
            tmp_path / "book.xlsx", {"default_date_format": "yyyy-mm-dd"}
        ) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(top + index, left, row)
        return tmp_path / "book.xlsx"

    return workbook


def test_numbers_keep_their_digits_and_labels_their_zeros(workbook):
    table = read_table(workbook(top=2, left=1, data=ROWS), label="Code")
    assert table["Code"].to_list() == ["01", "01", "2"]
    assert table["Rb"].to_list() == pytest.approx([row[1] for row in ROWS[1:]], rel=1e-15, abs=0)


def test_a_stored_number_stays_itself_beside_text_with_decimal_commas(workbook):
    path = workbook(data=[["x", "y"], [1.234, 1], ["12,5", 5], ["7,25", 2]])
    assert read_table(path)["x"].to_list() == [1.234, 12.5, 7.25]
    assert read_table(path, decimal=",")["x"].to_list() == [1.234, 12.5, 7.25]


def test_dates_are_not_numbers(workbook):
    rows = [["when", "x"], [datetime.date(2020, 1, 2), 1], [datetime.date(2020, 3, 4), 5]]
    assert read_table(workbook(data=rows))["when"][0].startswith("2020-01-02")


@pytest.mark.parametrize("label", [None, "Code"])
def test_the_sheet_with_the_table_is_found(workbook, label):
    path = workbook(empty=[], notes=[["Notes"], ["Version", 2], ["See the next sheet"]], data=ROWS)
    assert read_table(path, label=label).columns == ["Code", "Rb"]


def test_a_sheet_is_chosen_by_name_or_number(workbook):
    path = workbook(one=ROWS, two=[["z"], [1], [5]])
    assert read_table(path, sheet="Two").columns == read_table(path, sheet=2).columns == ["z"]
    with pytest.raises(InputError, match=r"no sheet 'three'\. It has 'one', 'two'"):
        read_table(path, sheet="three")


def test_an_error_names_the_row_as_the_sheet_numbers_it(workbook):
    with pytest.raises(InputError, match="row 8, column 'Rb': 'lost'"):
        read_table(workbook(top=3, data=[*ROWS, ["B", "lost"]]), label="Code")


def test_a_sheet_can_be_transposed(workbook):
    table = read_table(workbook(data=list(zip(*ROWS, strict=True))), transpose=True, label="Code")
    assert table.equals(read_table(workbook(data=ROWS), label="Code"))


def test_ods_is_read(tmp_path):
    def cell(value):
        kind = f'"float" office:value="{value}"' if not isinstance(value, str) else '"string"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        book.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert read_table(tmp_path / "book.ods")["Rb"].to_list() == [row[1] for row in ROWS[1:]]
