"""The page and the study stay together."""

import random

import polars as pl
import pytest

from tests.app.conftest import Visitor, serving

OPENED = {"job": "classify", "label": "Source", "method": "lda"}


@pytest.fixture
def opened(visitor, example):
    visitor.classify(example)
    return visitor


def box(column):
    return f"#grid [name={column}]"


def toggle(page, column):
    """Between a measurement and a column that is left out, without waiting for the run."""
    is_used = page.input_value(box(column)) == "measurement"
    page.select_option(box(column), "left out" if is_used else "measurement")


def wait_for_the_fit(page):
    page.wait_for_selector("#busy:has-text('Fitting')")


def test_a_run_that_ends_leaves_the_box_that_is_being_typed_in(opened, gate):
    page = opened.page
    page.click("#method summary")
    gate.clear()
    toggle(page, "Zr")
    wait_for_the_fit(page)
    page.click("#set-alpha")
    page.keyboard.type("0.0")
    gate.set()
    opened.settle()
    assert "alpha" not in opened.study
    page.keyboard.type("5\n")
    opened.settle()
    assert opened.study == OPENED | {"ignore": ["Zr"], "alpha": 0.05}


def test_roles_during_a_run_change_only_their_columns(opened, gate):
    page = opened.page
    gate.clear()
    for name in ("Zr", "Nb", "Y", "Nb"):
        toggle(page, name)
    wait_for_the_fit(page)
    gate.set()
    opened.settle()
    assert opened.study == OPENED | {"ignore": ["Zr", "Y"]}
    assert opened.text("#roles [data-role=measurement]") == "Measurement: 3 columns"


def test_a_run_can_be_cancelled_and_run_again(opened, gate):
    gate.clear()
    opened.button("Discriminants").click()
    wait_for_the_fit(opened.page)
    opened.click("Cancel")
    gate.set()
    assert "Cancelled" in opened.text(".question")
    opened.click("Run it again")
    assert opened.study["job"] == "discriminant"


def test_a_double_click_is_one_step_and_each_step_is_told(opened):
    opened.choose("R7")
    opened.button("Leave out").dblclick()
    opened.settle()
    assert opened.text("#said") == "Left out 1 row: R7."
    opened.button("Undo").dblclick()
    opened.settle()
    assert opened.text("#said") == "Undone: Left out 1 row: R7."
    assert opened.study == OPENED
    opened.click("Redo")
    opened.page.reload()
    opened.settle()
    assert opened.text("#said") == "Done again: Left out 1 row: R7."
    assert opened.study["edits"] == ["8 (R7)"]


def test_a_stale_tab_downloads_nothing_and_catches_up(opened, address):
    other, downloads = Visitor(opened.page.context.new_page(), opened.folder), []
    opened.view("Download")
    other.page.goto(f"{address}#study")
    other.click("Components")
    opened.page.once("download", lambda download: downloads.append(download))
    opened.click("Verdicts: CSV")
    assert "nothing was done" in opened.text("#alert")
    assert opened.study["job"] == "pca"
    assert downloads == []
    other.page.close()


def test_a_second_file_is_asked_about_and_a_corrected_one_keeps_the_work(opened, example):
    toggle(opened.page, "Zr")
    opened.settle()
    opened.choose("A2")
    opened.click("Leave out")
    command, table = opened.study, pl.read_csv(example)
    table[:9].write_csv(second := opened.folder / "other.csv")
    opened.drop(second)
    assert "What is other.csv?" in opened.text(".question")
    opened.click("Nothing: forget it")
    assert opened.study == command
    table[3:].reverse().write_csv(example)
    opened.drop(example)
    opened.click("A corrected simulated-obsidian.csv")
    assert opened.rows()["id"].to_list() == [f"A{n}" for n in range(15, 0, -1) if n != 2]
    assert opened.study == OPENED | {"ignore": ["Zr"], "edits": ["15 (A2)"]}


def test_a_saved_model_keeps_its_alpha_for_each_batch(opened, example, run):
    usual = opened.rows()["verdict"]
    opened.page.click("#method summary")
    opened.page.fill("#set-alpha", "0.4")
    opened.page.keyboard.press("Enter")
    verdicts, model = opened.rows()["verdict"], opened.download("Model: Save")
    assert verdicts.to_list() != [*usual]
    unknowns = pl.read_csv(example)[120:].drop("Source")
    unknowns[:9].write_csv(first := opened.folder / "first.csv")
    unknowns.write_csv(second := opened.folder / "second.csv")
    opened.click("Close")
    opened.drop(model)
    opened.drop(first)
    assert opened.rows()["verdict"].equals(verdicts[:9])
    opened.drop(second)
    opened.click("The next batch")
    assert opened.repeats(run, "Predictions")["verdict"].equals(verdicts)


def test_a_study_is_saved_and_opened_again(opened):
    toggle(opened.page, "Nb")
    opened.settle()
    opened.choose("R1", "A1")
    opened.click("Leave out")
    rows, command = opened.rows(), opened.study
    saved = opened.download("Save study")
    opened.click("Close")
    opened.drop(saved)
    assert opened.study == command
    assert opened.rows().equals(rows)


def test_a_bad_value_leaves_the_work_in_place(opened):
    opened.page.click("#method summary")
    opened.page.fill("#set-alpha", "low")
    opened.page.keyboard.press("Enter")
    opened.settle()
    assert "is a probability" in opened.text("#alert")
    assert opened.study == OPENED


def test_after_hasty_clicks_the_page_equals_its_command(opened, gate, run):
    page, chance = opened.page, random.Random(3)

    def edit(*deeds):
        gate.set()
        opened.settle()
        opened.view("Explore")
        page.select_option("#rows", index=chance.sample(range(110), 2))
        for deed in deeds:
            deed()

    def role():
        page.click("nav [href='#study']")
        toggle(page, chance.choice(["Zr", "Nb"]))

    def alpha():
        if page.is_visible("#set-alpha"):
            page.fill("#set-alpha", chance.choice(["0.05", "0.2", ""]))
            page.keyboard.press("Enter")

    def step(name):
        # Not back as far as the question about the label.
        if name == "Redo" or "Class:" not in page.get_attribute("#undo", "title"):
            opened.button(name).click(force=True)

    deeds = [
        role,
        lambda: opened.button(chance.choice(["Classify", "Components", "Discriminants"])).click(),
        lambda: page.select_option("#set-transform", chance.choice(["", "log", "none"])),
        lambda: edit(opened.button("Leave out").click),
        lambda: edit(lambda: page.fill("#group-name", "Gully"), page.locator("#put-in").click),
        lambda: step("Undo"),
        lambda: step("Redo"),
        alpha,
    ]
    page.click("#method summary")
    for deed in chance.sample(deeds * 3, 24):
        gate.clear() if chance.random() < 0.7 else gate.set()
        deed()
        page.wait_for_function("() => waiting === 0", polling=50)
        page.wait_for_selector(f"#said[data-state='{page.evaluate('state')}']", state="attached")
    gate.set()
    opened.click("Classify")
    rows = opened.repeats(run)
    ignored = opened.study.get("ignore", [])
    opened.view("Study")
    for name in ("Zr", "Nb"):
        assert (page.input_value(box(name)) == "left out") == (name in ignored)
    opened.view("Answer")
    shown = page.eval_on_selector_all(
        "#answer-view tr:has([data-verdict])",
        "all => all.map(tr => [tr.cells[0].textContent, tr.querySelector('[data-verdict]')"
        ".textContent])",
    )
    assert sorted(map(tuple, shown[: len(rows)])) == sorted(rows["id", "answer"].rows())


def test_a_figure_is_drawn_only_for_an_answer_that_is_shown(opened):
    asked = []
    opened.page.on("request", note := lambda request: asked.append(request.url))
    opened.view("Answer")
    opened.page.wait_for_selector("#answer-view .picture svg")
    opened.role("Zr", "left out")
    opened.view("Download")
    opened.page.remove_listener("request", note)
    assert [url[-1] for url in asked if "/answer/" in url] == ["0", "1"]


def test_a_tab_that_outlives_its_server_says_so(tab, tmp_path):
    with serving(tmp_path) as address:
        tab.goto(address)
        tab.wait_for_selector("#welcome")
        assert tab.is_hidden("#gone")
    assert "Covaria has stopped" in tab.wait_for_selector("#gone").inner_text()
    tab.goto("about:blank")
