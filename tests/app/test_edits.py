import polars as pl
import pytest
from xlsxwriter import Workbook

from covaria.app.example import write_example
from covaria.app.study import Study


def ids_of(study):
    assert study.work.ended.wait(60)
    assert study.work.error is None
    return [row.name for row in study.result.gallery.scene.ids]


def as_it_is(path):
    return [path], {}


def some_classes(path):
    return [path], {"classes": "Dome,Shore"}


def with_notes(path):
    lines = path.read_text().splitlines()
    lines[31:31] = ["", "Mean,,120,40,24,110,52", lines[0]]
    path.write_text("\n".join(["Run of 3 May,,,,,,", *lines, "Values in ppm"]))
    return [path], {}


def two_files(path):
    table = pl.read_csv(path)
    table[:125].write_csv(path)
    table[125:].drop("Source").write_csv(second := path.with_name("new.csv"))
    return [path, second], {}


def two_sheets(path):
    table = pl.read_csv(path)
    with Workbook(path := path.with_suffix(".xlsx")) as book:
        table[:120].write_excel(book, "known")
        table[120:].drop("Source").write_excel(book, "new")
    return [path], {"sheet": "known", "unknown_sheet": "new"}


@pytest.mark.parametrize("saved", [as_it_is, some_classes, with_notes, two_files, two_sheets])
def test_exactly_the_chosen_rows_are_left_out(tmp_path, saved):
    study = Study(tmp_path)
    files, settings = saved(write_example(tmp_path))
    study.open(files, as_unknown=False)
    for name, value in {"cv": "2", **settings, "label": "Source"}.items():
        study.set(name, value)
    for gone in (["R70", "A2"], ["R100", "A14"]):
        before = ids_of(study)
        study.edit([*map(before.index, gone)], study.version)
        assert ids_of(study) == [name for name in before if name not in gone]
