"""Opening files by clicking, and what can be downloaded."""

import signal
import zipfile

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

from covaria.core.errors import InputError
from covaria.workflows.study_file import store
from tests.app.conftest import running


def test_unknowns_on_a_second_sheet_are_reached_by_clicking(visitor, example):
    table = pl.read_csv(example)
    with Workbook(path := example.with_suffix(".xlsx")) as book:
        book.add_worksheet("Notes").write(0, 0, "Measured in May")
        table[:120].write_excel(book, "Quarries")
        table[120:].drop("Source").write_excel(book, "Finds")
    visitor.classify(path)
    references = visitor.download("Held-out references: CSV")
    assert visitor.button("Verdicts: CSV").count() == 0
    assert references.name == "simulated-obsidian-held-out-references.csv"
    assert pl.read_csv(references).height == 120
    visitor.drop(path)
    assert "already has" in visitor.text("#alert")
    assert "sheet 'Notes' and simulated-obsidian.xlsx, sheet 'Finds'" in visitor.text("#idle")
    visitor.part("simulated-obsidian.xlsx, sheet 'Finds'", "unknown")
    assert visitor.rows()["id"].to_list() == table["Sample"][120:].to_list()


def test_a_question_stands_over_the_whole_table(visitor, example):
    example.write_text(example.read_text().replace("Dome", "NA"))
    visitor.classify(example)
    assert "--" not in visitor.text(".question")
    assert "135 rows and 7 columns" in visitor.text("#grid-size")
    visitor.page.evaluate("document.getElementById('grid').scrollTop = 1e6")
    visitor.page.wait_for_selector("#grid td:text-is('A15')")
    visitor.click("The label NA is: a class")
    assert visitor.study["na_label"] == "class"


def test_a_table_that_is_the_wrong_way_round_is_turned_by_its_question(visitor, example):
    table = pl.read_csv(example)[:30].drop("Source")
    table.transpose(include_header=True, column_names="Sample").write_csv(example)
    visitor.drop(example)
    assert "If so, choose \u201cSamples are in columns\u201d." in visitor.text(".question")
    visitor.click("Samples are in columns")
    assert "30 rows and 6 columns" in visitor.text("#grid-size")
    table.write_csv(example)
    visitor.drop(example)
    visitor.click("A corrected simulated-obsidian.csv")
    visitor.click("Untick: Samples are in columns")
    assert "30 rows and 6 columns" in visitor.text("#grid-size")


def test_a_folder_of_spectra_gets_its_folders_as_classes_and_a_range(visitor, run):
    axis, chance = np.arange(900, 1800, 15), np.random.default_rng(0)
    for name, peak in (("olive", 1200), ("hazel", 1230), ("unknown", 1200)):
        (folder := visitor.folder / "oils" / name).mkdir(parents=True)
        for number in range(8):
            curve = np.exp(-(((axis - peak) / 90) ** 2)) + chance.normal(0, 0.02, len(axis))
            np.savetxt(folder / f"{name}{number}.txt", np.column_stack([axis, curve]), "%g", "\t")
    visitor.page.set_input_files("#pick-folder", visitor.folder / "oils")
    visitor.page.wait_for_selector("#which-label")
    visitor.page.select_option("#set-method", "lda", force=True)
    visitor.click("Each folder is a class")
    assert visitor.files == {
        "hazel": ["table", 8, True],
        "olive": ["table", 8, True],
        "unknown": ["unknown", 8, True],
    }
    visitor.page.get_by_label("from", exact=True).fill("1000")
    visitor.page.keyboard.press("Enter")
    visitor.choose("unknown3")
    visitor.click("Leave out")
    assert visitor.rows()["id"].to_list() == [f"unknown{n}" for n in range(8) if n != 3]
    assert visitor.study["range"] == "1000:1785.0"
    # A spectrum that is added shifts the others' numbers, and the edit follows its row.
    (folder := visitor.folder / "batch").mkdir()
    np.savetxt(folder / "first.txt", np.column_stack([axis, curve]), "%g", "\t")
    visitor.page.set_input_files("#pick-folder", folder)
    visitor.click("More unknowns")
    ids = visitor.repeats(run)["id"]
    assert ids.to_list() == ["first", *(f"unknown{n}" for n in range(8) if n != 3)]


def test_batches_add_up_and_a_test_set_has_its_samples(visitor, example, run):
    table = pl.read_csv(example)[:120].with_columns(
        Piece=pl.format("P{}", pl.int_range(120) // 2),
        Bay=pl.col("Source").is_in(["Dome", "Gully"]),
    )
    is_new = np.arange(120) % 30 >= 26
    table.filter(~is_new).write_csv(example)
    table.filter(is_new)[:8].write_csv(first := visitor.folder / "may.csv")
    table.filter(is_new)[8:].write_csv(second := visitor.folder / "june.csv")
    visitor.classify(first, example)
    visitor.drop(second)
    visitor.click("More unknowns")
    visitor.role("Piece", "replicates")
    visitor.role("Bay", "parent")
    samples = visitor.repeats(run, "Samples")
    assert (samples.height, "parent" in samples.columns) == (8, True)


def test_unmix_and_compare_with_standards(visitor, example, run):
    table = pl.read_csv(example)
    table[:120].write_csv(example)
    shifted = table.drop("Source").with_columns(pl.col("Rb") + 30)
    shifted[120:].write_csv(unknowns := visitor.folder / "unknowns.csv")
    shifted[:120:12].write_csv(standards := visitor.folder / "again.csv")
    visitor.classify(example, unknowns)
    assert {*visitor.rows()["verdict"][:12]} != {"one"}
    visitor.drop(standards)
    visitor.click("Standards, new instrument")
    assert visitor.rows()["assigned"][6:12].to_list() == ["Shore"] * 3 + ["Dome"] * 3
    visitor.view("Explore")
    visitor.pick("#x", "Rb")
    visitor.page.wait_for_function("() => plot.names[0] === 'Rb'")
    places = [visitor.page.evaluate(f"plot.placeOf({row})[0]") for row in (*range(60, 90), 127)]
    assert min(places[:-1]) < places[-1] < max(places[:-1])  # A8, corrected, among its source
    visitor.choose("A8")
    visitor.page.wait_for_selector("#row th:text-is('corrected')")
    assert "corrected" in visitor.text("#plot-caption")
    visitor.view("Study")
    visitor.click("Unmix")
    assert float(visitor.repeats(run, "Shares")["share_Dome"][10]) > 0.8
    chance = np.random.default_rng(0)
    values = np.repeat(chance.normal(size=(44, 3)), 3, axis=0) + chance.normal(0, 0.2, (132, 3))
    items = pl.DataFrame(values, [*"abc"]).with_columns(
        item=pl.format("i{}", pl.int_range(132) // 3)
    )
    items[:120].write_csv(example)
    items[120:].write_csv(unknowns)
    visitor.drop(example, unknowns)
    visitor.click("A new study")
    visitor.click("Compare")
    visitor.click("item")
    assert visitor.repeats(run, "Likelihood ratios").height == 6


@pytest.mark.parametrize(
    ("animal", "label", "by", "count"),
    [
        ("geese", "Sources", "Group", 8),
        ("wolves", "column_1", "Region", 3),
        ("snail", "Source", "", 58),
    ],
)
def test_diets_are_unmixed(visitor, shared_data, run, animal, label, by, count):
    visitor.drop(shared_data / f"diets/{animal}_sources.csv")
    visitor.click("Unmix")
    visitor.role(label, "label")
    visitor.drop(shared_data / f"diets/{animal}_consumer.csv")
    visitor.click("Unknowns, or a test set")
    visitor.drop(shared_data / f"diets/{animal}_discrimination.csv")
    visitor.click("Offsets of the sources")
    if by:
        visitor.page.check("#show-unknown input")
        visitor.role(by, "by")
    assert "On average over" in visitor.answer
    assert "offsets were added" in visitor.text("#answer-view")
    assert visitor.repeats(run, "Shares").height == count
    visitor.view("Explore")
    assert visitor.page.locator("#rows option").count() >= 4


def test_what_cannot_be_read_is_told_truly(visitor):
    visitor.page.evaluate("send(() => Promise.reject(new DOMException('', 'NotFoundError')))")
    visitor.settle()
    assert "could not read that" in visitor.text("#alert")
    (path := visitor.folder / "broken.xlsx").write_bytes(b"PK\x03\x04 and no more")
    visitor.drop(path)
    assert "broken.xlsx" in visitor.text(".question")
    assert str(visitor.folder.parent) not in visitor.text(".question")


def test_a_dropped_folder_is_opened(visitor, example):
    (folder := visitor.folder / "runs").mkdir()
    pl.read_csv(example)[:70].write_csv(folder / "a.csv")
    pl.read_csv(example)[70:].write_csv(folder / "b.csv")
    visitor.drag(folder)
    assert visitor.files == {"runs/a.csv": ["table", 70, True], "runs/b.csv": ["table", 65, True]}
    assert visitor.page.is_hidden("#alert")


def test_users_text_stays_text(visitor, example):
    markup, text = "<img src=x onerror=alert(1)>", example.read_text()
    for name in ("Dome", "Zr", "R1,"):
        text = text.replace(name, markup + name)
    (path := visitor.folder / f"{markup}.csv").write_text(text)
    visitor.classify(path)
    visitor.choose(f"{markup}R1")
    assert markup in visitor.page.inner_text("#row h2")
    visitor.click("Leave out")
    assert markup in visitor.answer
    with zipfile.ZipFile(visitor.download("Command: ZIP")) as files:
        assert files.read(f"files/{path.name}") == path.read_bytes()
    assert visitor.page.locator("img").count() == 0


@pytest.mark.parametrize("name", ["../a", "/a", "a/../../b", "a\\..\\b", "C:a", "a/.. /b", ""])
def test_no_name_leads_out_of_the_folder(tmp_path, name):
    (folder := tmp_path / "inner").mkdir()
    with pytest.raises(InputError, match="Rename it"):
        store([(name, b"x")], folder)
    assert [*tmp_path.rglob("*")] == [folder]


def test_a_killed_apps_copies_go_at_the_next_start_and_a_living_ones_stay(tmp_path):
    with running(tmp_path) as (killed, _):
        [left] = tmp_path.glob("covaria-app-*")
        with running(tmp_path) as (living, _):
            [kept] = {*tmp_path.glob("covaria-app-*")} - {left}
            assert left.exists()
            killed.kill()
            killed.wait(60)
            with running(tmp_path):
                assert (left.exists(), kept.exists()) == (False, True)
            assert kept.stat().st_mode & 0o077 == 0
            living.send_signal(signal.SIGHUP)
            living.wait(60)
    assert [*tmp_path.glob("covaria-app-*")] == []
