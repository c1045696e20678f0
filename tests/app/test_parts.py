"""The parts of files, sheets and subfolders, in a browser. Most cases are in ../shared/cases."""

import shutil

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

import covaria as cv


@pytest.fixture
def cases(shared_data):
    return shared_data.parent / "cases" / "app"


@pytest.fixture
def sources(shared_data):
    return shared_data / "obsidian" / "sources.csv"


def labelled(visitor, button):
    visitor.page.select_option("#set-method", "lda", force=True)
    visitor.click(button)


def add_unknowns(visitor, *paths):
    for at, path in enumerate(paths):
        visitor.drop(path)
        visitor.click("More unknowns" if at else "Unknowns, or a test set")


def write_spectra(folder, peak, count=8):
    axis, chance = np.arange(900, 1800, 15), np.random.default_rng(peak + count)
    folder.mkdir(parents=True)
    for number in range(count):
        curve = np.exp(-(((axis - peak) / 90) ** 2)) + chance.normal(0, 0.02, len(axis))
        np.savetxt(folder / f"{folder.name}{number}.txt", np.column_stack([axis, curve]), "%g")
    return folder


def test_each_workbook_has_its_own_sheet(visitor, cases, sources, run):
    visitor.drop(sources)
    labelled(visitor, "Code")
    add_unknowns(visitor, cases / "may.xlsx", cases / "june.xlsx")
    visitor.part("may.xlsx, sheet 'Calibrated'", "unknown")
    visitor.part("may.xlsx, sheet 'Raw'", "")
    assert visitor.files == {
        "sources.csv": ["table", 113, True],
        "may.xlsx, sheet 'Raw'": ["", 3, False],
        "may.xlsx, sheet 'Calibrated'": ["unknown", 3, False],
        "june.xlsx, sheet 'Raw'": ["unknown", 3, True],
        "june.xlsx, sheet 'Calibrated'": ["", 3, True],
    }
    chosen = {"june.xlsx": "Raw", "may.xlsx": "Calibrated"}
    unknowns = pl.concat(cv.read_table(cases / name, sheet=sheet) for name, sheet in chosen.items())
    expected = cv.classify(sources, label="Code", unknown=unknowns, method="lda").rows
    typicality = visitor.repeats(run)["typicality"].cast(float)
    assert len(typicality) == 6
    assert typicality.to_list() == pytest.approx(expected["typicality"].to_list(), rel=1e-3)


def test_batches_whose_sheets_differ_are_both_judged(visitor, cases, sources):
    visitor.drop(sources)
    labelled(visitor, "Code")
    add_unknowns(visitor, cases / "batch1.xlsx", cases / "batch3.xlsx")
    assert visitor.rows().height == 10 + 5
    assert "batch1.xlsx, sheet 'Old'" in visitor.text("#idle")


def test_a_model_judges_the_sheet_of_unknowns(visitor, cases, sources):
    cv.classify(sources, label="Code", method="lda", save=(model := visitor.folder / "o.covaria"))
    visitor.drop(model, cases / "two.xlsx")
    assert visitor.rows().height == 91
    assert visitor.files["two.xlsx, sheet 'Sources'"] == ["", 113, True]


def test_a_model_judges_the_loose_spectra_that_come_with_it(visitor):
    for name, peak in (("olive", 1200), ("hazel", 1260)):
        write_spectra(visitor.folder / "oils" / name, peak, 10)
    model = visitor.folder / "oils.covaria"
    cv.classify(visitor.folder / "oils", label="folder", method="lda", save=model)
    visitor.drop(model, *write_spectra(visitor.folder / "new", 1260).iterdir())
    assert visitor.rows()["nearest"].to_list() == ["hazel"] * 8


def test_a_table_that_comes_with_a_saved_study_is_asked_about(visitor, example):
    pl.read_csv(example)[:3].drop("Source").write_csv(more := visitor.folder / "more.csv")
    saved = visitor.folder / "saved.covaria-study"
    cv.classify(example, label="Source", method="lda", save_study=saved)
    visitor.drop(more, saved)
    assert visitor.page.inner_text("#dropped h2") == "What is more.csv?"
    visitor.click("Unknowns, or a test set")
    assert visitor.rows().height == 15 + 3


def test_sheets_with_commas_in_their_names_are_classes(visitor, cases, run):
    visitor.drop(cases / "per_comma.xlsx")
    labelled(visitor, "Each sheet is a class")
    rows = visitor.repeats(run)
    assert rows.height == 91
    assert [name for name in rows.columns if name.startswith("probability_")] == [
        f"probability_Mule Creek, {code}" for code in "ABCDE"
    ]


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_files_or_folders_side_by_side_are_classes_in_one_click(visitor, cases, kind):
    paths = sorted((cases / "each").iterdir())
    if kind == "folder":
        for path in paths:
            (visitor.folder / path.stem).mkdir()
            shutil.copy(path, visitor.folder / path.stem / "readings.csv")
        paths = [visitor.folder / path.stem for path in paths]
    visitor.drag(*paths)
    labelled(visitor, f"Each {kind} is a class")
    expected = cv.classify(cases / "each", label="file", method="lda").rows
    assert visitor.rows()["id", "nearest"].equals(expected["id", "nearest"])


def test_a_sheet_of_finds_is_marked_before_anything_runs(visitor, example):
    table = pl.read_csv(example).fill_null("Finds")
    with Workbook(path := visitor.folder / "book.xlsx") as book:
        for (name,), rows in table.group_by("Source", maintain_order=True):
            rows.drop("Source").write_excel(book, name)
    visitor.drop(path)
    visitor.part("book.xlsx, sheet 'Finds'", "unknown")
    labelled(visitor, "Each sheet is a class")
    assert {*visitor.explored.values()} == {"Ridge", "Gully", "Shore", "Dome", None}
    assert visitor.rows()["id"].to_list() == table["Sample"][120:].to_list()


def test_a_subfolder_to_identify_is_marked_before_anything_runs(visitor, run):
    for name, peak, count in (("olive", 1200, 8), ("hazel", 1260, 9), ("To identify", 1200, 3)):
        write_spectra(visitor.folder / "oils" / name, peak, count)
    visitor.drag(visitor.folder / "oils")
    counts = {name: rows for name, (_, rows, _) in visitor.files.items()}
    assert counts == {"oils/hazel": 9, "oils/olive": 8, "oils/To identify": 3}
    visitor.part("oils/To identify", "unknown")
    labelled(visitor, "Each folder is a class")
    assert visitor.repeats(run)["nearest"].to_list() == ["olive"] * 3
    visitor.choose("To identify1")
    caption = visitor.page.wait_for_selector("#profile figcaption").inner_text()
    assert caption == "To identify1 against the median and the middle 90% of olive."


def test_the_file_with_the_classes_is_the_references_whatever_its_size(visitor, example):
    table = pl.read_csv(example)
    table[:120:4].write_csv(small := visitor.folder / "a.csv")
    table.drop("Source").write_csv(large := visitor.folder / "b.csv")
    visitor.classify(small, large)
    assert visitor.files == {"a.csv": ["table", 30, True], "b.csv": ["unknown", 135, True]}
    assert visitor.rows().height == 135


def test_a_list_of_classes_labels_the_table_beside_it(study, example):
    table = pl.read_csv(example)
    table.drop("Source").write_csv(example)
    table["Sample", "Source"][:120].write_csv(labels := example.with_name("key.csv"))
    study.open(example, labels, method="lda", label="Source")
    assert [each.part for each in study.study.inputs] == ["table", "labels"]
    assert study.result.rows.height == 15


def test_a_part_that_the_user_gave_is_not_guessed_anew(study, example):
    pl.read_csv(example).drop("Source").write_csv(other := example.with_name("other.csv"))
    study.open(example, other)
    study.swap()
    study.set("label", "Source")
    assert [each.name for each in study.study.used("table")] == ["other.csv"]


def test_a_folder_gives_the_same_rows_once_it_is_split(study, tmp_path):
    for name, peak in (("olive", 1200), ("hazel", 1260)):
        write_spectra(tmp_path / "oils" / name, peak)
    shutil.copy(tmp_path / "oils/olive/olive0.txt", tmp_path / "oils/loose.txt")
    paths = (tmp_path / "oils").rglob("*.txt")
    study.drop((path.relative_to(tmp_path).as_posix(), path.read_bytes()) for path in paths)
    study.job("pca")
    whole = sorted(study.ids)
    study.part("oils/olive", "table")
    assert len(study.study.inputs) == 3
    assert sorted(study.ids) == whole
