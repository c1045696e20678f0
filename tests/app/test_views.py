"""The app in a browser."""

import html
import shlex
import shutil
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import covaria as cv
from covaria.app.example import write_example


def repeats(visitor, run):
    """Checks that the downloaded command gives the downloaded results."""
    results = visitor.download("Results as CSV")
    program, *arguments = shlex.split(visitor.download("Command").read_text())
    assert program == "covaria"
    run(*arguments[:-2])
    assert (visitor.folder / "results.csv").read_bytes() == results.read_bytes()
    return pl.read_csv(results, infer_schema_length=None)


def test_toolstone_from_the_drop_to_a_report(visitor, shared_data, run):
    shutil.copytree(shared_data / "toolstone", visitor.folder, dirs_exist_ok=True)
    visitor.drop(visitor.folder / "unknowns.csv", visitor.folder / "sources.csv")
    visitor.click("Locality")
    assert "of 216 unknowns fit one class" in visitor.answer
    assert "latitude a position" in visitor.page.inner_text("#column-list")
    report = visitor.download("Report").read_text()
    assert visitor.page.text_content("[data-view=answer] p") in html.unescape(report)
    assert "covaria-" not in report
    results = repeats(visitor, run)
    assert results.row(by_predicate=pl.col("id") == "dhrl83-b-007", named=True)["verdict"] == "none"


def test_pottery_from_groups_to_a_model_and_the_next_batch(visitor, shared_data, run):
    table = pl.read_csv(shared_data / "pottery" / "INAA_test.csv", infer_schema=False)
    sherds = table.select(table.columns[0], *table.columns[table.columns.index("as") :])
    sherds.write_csv(visitor.folder / "sherds.csv")
    sherds.head(7).write_csv(visitor.folder / "batch.csv")
    visitor.drop(visitor.folder / "sherds.csv")
    visitor.click("None: find groups")
    groups = repeats(visitor, run)["group"]
    assert groups.drop_nulls().n_unique() >= 3
    model = visitor.download("Model")
    visitor.view("Answer")
    visitor.click("Use these groups as references")
    assert "circular" in visitor.answer
    visitor.click("Start again")
    visitor.drop(model)
    visitor.drop(visitor.folder / "batch.csv")
    assert repeats(visitor, run).height == 7


@pytest.mark.parametrize("job", ["Principal components", "Discriminant features", "Lines"])
def test_the_other_jobs_give_the_answers_of_their_commands(visitor, run, job):
    visitor.drop(write_example(visitor.folder))
    visitor.click("Source")
    visitor.click(job)
    assert repeats(visitor, run).height == 135
    visitor.view("Explore")
    visitor.page.select_option("#rows", index=5)
    visitor.click("Leave out")
    assert "1 row left out by hand" in visitor.answer


def test_a_drag_leaves_rows_out_and_the_report_says_so(visitor, run):
    page = visitor.page
    visitor.click("Try a simulated example")
    before = visitor.answer
    visitor.view("Explore")
    page.select_option("#x", "Rb")
    page.wait_for_selector("#caption:has-text('against Rb')")
    page.select_option("#y", "Zr")
    page.wait_for_selector("#caption:has-text('Zr against Rb')")
    # Only Dome and its three artefacts are high in both.
    box = page.locator("#plot").bounding_box()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 0.35 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.99 * box["width"], box["y"], steps=3)
    page.mouse.up()
    assert page.inner_text("#count") == "33 rows chosen"
    visitor.click("Leave out")
    assert "33 rows left out by hand" in visitor.download("Report").read_text()
    assert "Dome" not in visitor.answer
    assert pl.read_excel(visitor.download("Edited table")).height == 135 - 33
    assert repeats(visitor, run).height == 12
    visitor.click("Undo")
    assert visitor.answer == before


def test_a_click_tells_why_a_row_fits_none(visitor):
    page = visitor.page
    visitor.click("Try a simulated example")
    visitor.view("Explore")
    x, y, _ = page.evaluate("plot.points.find(point => plot.rows[point[2]].startsWith('A15'))")
    box = page.locator("#plot").bounding_box()
    page.mouse.click(box["x"] + x * box["width"] / 1000, box["y"] + y * box["height"] / 1000)
    assert page.inner_text("#row h2").startswith("A15")
    assert "fits no class" in page.inner_text("#row")


def test_rows_get_a_group_by_keyboard_and_a_reload_loses_nothing(visitor):
    page = visitor.page
    visitor.click("Try a simulated example")
    visitor.view("Explore")
    page.focus("#rows")
    for key in ["End", "Shift+ArrowUp", "Shift+ArrowUp", "Tab", "Tab"]:
        page.keyboard.press(key)
    with visitor.changing():
        page.keyboard.type("New\n")
    page.reload()
    assert "3 rows put in New by hand: A13, A14 and A15." in visitor.answer
    assert "of 12 unknowns" in visitor.answer


def test_a_change_of_columns_gives_the_answer_of_the_library(visitor):
    visitor.drop(path := write_example(visitor.folder))
    visitor.click("Source")
    with visitor.changing() as page:
        page.get_by_role("checkbox", name="Zr").click()
    expected = cv.classify(path, label="Source", ignore=["Zr"])
    expected.write(visitor.folder / "expected.xlsx")
    found = pl.read_excel(visitor.download("Results for Excel"))
    assert_frame_equal(found, pl.read_excel(visitor.folder / "expected.xlsx"))
    with zipfile.ZipFile(visitor.download("Figures")) as figures:
        assert {name[-4:] for name in figures.namelist()} >= {".svg", ".png", ".csv"}


def test_an_ambiguous_file_is_a_question_with_buttons(visitor):
    path = write_example(visitor.folder)
    path.write_text(path.read_text().replace("Dome", "NA"))
    visitor.drop(path)
    visitor.click("Source")
    assert "--" not in visitor.page.inner_text(".question")
    visitor.click("The label NA is: class")
    assert "NA (3)" in visitor.answer


def test_an_error_leaves_the_work_in_place(visitor):
    visitor.click("Try a simulated example")
    before = visitor.answer
    visitor.page.click("text=More settings")
    visitor.page.fill("#set-alpha", "low")
    visitor.page.keyboard.press("Enter")
    assert "takes a number" in visitor.page.wait_for_selector("#alert").inner_text()
    (visitor.folder / "broken.xlsx").write_bytes(b"PK\x03\x04 and no more")
    visitor.drop(visitor.folder / "broken.xlsx")
    assert "broken.xlsx" in visitor.page.inner_text(".question")
    assert "covaria-" not in visitor.page.inner_text(".question")
    visitor.click("Undo")
    assert visitor.answer == before


def test_users_text_stays_text(visitor):
    markup = "<img src=x onerror=alert(1)>"
    text = write_example(visitor.folder).read_text()
    for name in ("Dome", "Zr", "R1,"):
        text = text.replace(name, markup + name)
    (path := visitor.folder / f"{markup}.csv").write_text(text)
    visitor.drop(path)
    visitor.click("Source")
    visitor.view("Explore")
    visitor.page.select_option("#rows", index=0)
    assert markup in visitor.page.inner_text("#row h2")
    assert markup in visitor.answer
    assert visitor.page.locator("img").count() == 0


def test_no_view_scrolls_sideways_on_a_tablet(visitor):
    visitor.page.set_viewport_size({"width": 768, "height": 1024})
    visitor.click("Try a simulated example")
    for name in ("Answer", "Explore", "Table", "Download", "Report"):
        visitor.view(name)
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 768
    assert "by Source" in visitor.page.frame_locator("#page").locator("h1").inner_text()
