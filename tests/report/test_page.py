"""The report in a browser, on public tables and on awkward ones."""

import re
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageColor

import covaria as cv
from covaria.report.document import chance
from covaria.report.plots.style import COLOURS
from covaria.report.summaries.classify_answer import KINDS
from tests.report.conftest import STUDIES
from tests.report.test_gallery import apart, drawn, table_of
from tests.samples import blobs

WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
ON_EACH = pytest.mark.parametrize("report", ["obsidian", "toolstone", "olive-oil"], indirect=True)


@pytest.fixture(scope="module")
def opened(browser):
    """Opens a report, and afterwards checks that it raised no error and fetched nothing."""

    @contextmanager
    def open_report(result, folder, **device):
        result.report(folder / "report.html")
        page, faults = browser.new_page(**{"viewport": WIDE, **device}), []
        page.set_default_timeout(20_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda sent: re.match("file|blob", sent.url) or faults.append(sent))
        page.goto((folder / "report.html").as_uri())
        yield page
        page.close()
        assert faults == []

    return open_report


@pytest.fixture(scope="module")
def loaded(opened, study, shared_data, tmp_path_factory):
    """The open report of a public table, by its name."""

    @cache
    def load(name):
        (file, _, unknown), data = STUDIES[name], shared_data / name
        result, folder = study(name), tmp_path_factory.mktemp("report")
        page = pages.enter_context(opened(result, folder))
        files = data / file, unknown and data / unknown
        return SimpleNamespace(page=page, result=result, folder=folder, files=files)

    with ExitStack() as pages:
        yield load


@pytest.fixture
def report(request, loaded):
    report = loaded(getattr(request, "param", "obsidian"))
    yield report
    report.page.set_viewport_size(WIDE)
    report.page.emulate_media(media="null", color_scheme="light")
    report.page.get_by_role("searchbox").fill("")
    for name in ("verdict", "class"):
        report.page.select_option(f"[name={name}]", "", force=True)
    report.page.keyboard.press("Escape")


def rows_table(page):
    return page.locator(".scroll:has([data-row])").first


def chosen(page):
    return page.get_by_role("complementary", name="The chosen row")


def rightmost_point(page):
    x, y, _ = max(page.evaluate("data.figures[0].points"))
    box = page.locator(".picture").first.bounding_box()
    return {"x": x * box["width"] / 1000, "y": y * box["height"] / 1000}


def printed(page, folder):
    """The text of each sheet."""
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext is not installed")
    page.pdf(path=folder / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", folder / "report.pdf", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode().split("\f")


@ON_EACH
def test_the_first_screen_shows_the_counts_the_picture_and_the_first_verdicts(report):
    page = report.page
    page.evaluate("scrollTo(0, 0)")
    assert report.files[0].name in page.title() == page.locator("h1").inner_text()
    assert page.get_by_role("img", name=re.compile(r"\w")).count() == page.locator("figure").count()
    # Without unknowns, the classes' table leads.
    verdicts = page.locator(".scroll").first.locator("tbody tr").all()[:3]
    assert len(verdicts) == 3
    for each in (*page.locator(".headline").all(), page.locator("figure").first, *verdicts):
        box = each.bounding_box()
        assert box["y"] + box["height"] <= WIDE["height"]
    assert page.locator("details[open]").count() == 0
    assert page.locator("[data-kind=csv]").count() == page.locator(".scroll").count()
    page.set_viewport_size(PHONE)
    box = page.locator(".trust").bounding_box()
    assert box["y"] + box["height"] <= PHONE["height"]


def count_in(text):
    return int(re.search(r"[\d,]+", text)[0].replace(",", ""))


@ON_EACH
def test_the_counts_in_the_text_the_search_the_tables_and_the_pictures_agree(report):
    page, summary = report.page, report.result.summary
    status, table = page.get_by_role("status"), rows_table(page)

    def counts():
        marked = page.locator(".picture .found path").first.get_attribute("d").count("M")
        return {count_in(status.inner_text()), table.locator("tbody tr:visible").count(), marked}

    if not summary["unknowns"]:
        accuracy = (summary["by_reading"] or summary)["accuracy"]
        page.get_by_role("searchbox").fill("wrong")
        assert counts() == {round((1 - accuracy) * summary["rows"])}
        return
    borderline, (none, several, one) = summary["borderline"], summary["verdicts"].values()
    for verdict, count in zip(KINDS, (one - borderline, borderline, several, none), strict=True):
        headline = page.locator(f".headline[value='{verdict}']")
        assert count_in(headline.inner_text()) == count
        if count:
            page.get_by_role("searchbox").fill(verdict)
            assert counts() == {count}
            headline.click()
            assert counts() == {count}
            headline.click()
    rings = drawn(report.result, "scores").collections[-1]
    assert (
        not summary["verdicts"]["none"] or len(rings.get_offsets()) == summary["verdicts"]["none"]
    )
    sure = report.result.rows.filter(verdict="one", borderline=False)["nearest"]
    page.select_option("[name=verdict]", "clear match")
    page.select_option("[name=class]", sure[0])
    assert counts() == {(sure == sure[0]).sum()}


@ON_EACH
def test_each_reference_to_check_can_be_chosen(report):
    listed = report.page.get_by_role("region", name="References to check", include_hidden=True)
    count = listed.locator("tr[data-row]").count()
    assert count == listed.locator("tbody tr").count() >= len(report.result.summary["suspects"])


def test_downloads_open_and_names_turn_off(report):
    def download(within, kind):
        with page.expect_download() as arriving:
            within.get_by_role("button", name=kind).first.press("Enter")
        name = arriving.value.suggested_filename
        assert re.fullmatch(rf"(figure|table)-[\w-]+\.{kind.lower()}", name)
        return arriving.value.path()

    page, result = report.page, report.result
    for figure in page.locator("figure").all()[:1]:
        file = download(figure, "SVG")
        svg = ElementTree.parse(file).getroot()
        assert svg.tag == "{http://www.w3.org/2000/svg}svg"
        used = set(re.findall(r'(?:href="|url\()#([^")]+)', file.read_text("utf-8")))
        assert used <= {each.get("id") for each in svg.iter()}
        with Image.open(download(figure, "PNG")) as picture:
            assert picture.width == pytest.approx(170 / 25.4 * 300, abs=2)
            assert picture.convert("L").getextrema() == (0, 255)
            assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    columns = "id", "probability", "typicality"
    assert pl.read_csv(download(page, "CSV"))[columns].equals(result.rows[columns])
    names = page.locator("svg [id*=row-name] text:visible")
    assert names.count() > 0
    page.get_by_label("Names in pictures").uncheck()
    assert names.count() == 0
    assert "Labels name" not in page.locator("main").inner_text()
    page.get_by_label("Names in pictures").check()


def test_a_panel_gives_every_candidate_and_tells_twins_apart(report):
    page, result = report.page, report.result
    row = result.rows.row(1, named=True)
    page.get_by_role("searchbox").fill(row["id"])
    page.get_by_role("searchbox").press("Enter")
    assert chosen(page).locator("h2").inner_text() == f"{row['id']}: reference of A"
    rows_table(page).get_by_role("button", name=row["id"], exact=True).click()
    assert chosen(page).locator("h2").inner_text().startswith(f"{row['id']}: unknown")
    lines = chosen(page).locator("table").first.locator("tr").all_inner_texts()[1:]
    cells = [line.split("\t") for line in lines]
    assert "; ".join(name for name, *_, kept in cells if kept == "yes") == row["candidates"]
    for name, *figures, _ in cells:
        assert figures == [chance(row[f"{k}_{name}"]).text for k in ("probability", "typicality")]


def test_a_sample_of_several_readings_is_counted_and_explained(opened, tmp_path):
    X, y = apart()
    table = table_of(X, y).with_columns(piece=pl.format("piece {}", pl.int_range(90) // 3))
    new = table[27:33].drop("kind")
    result = cv.classify(table, label="kind", unknown=new, replicates="piece", method="lda")
    with opened(result, tmp_path) as page:
        page.locator(".headline[value='clear match']").click()
        assert "2 of 2 in Samples; 6 of 6 in Readings" in page.get_by_role("status").inner_text()
        rows_table(page).locator("tbody tr").last.click()
        assert "It fits b." in chosen(page).inner_text()
        typicality = chance(result.samples["typicality"][1]).text
        assert chosen(page).locator("tr").nth(1).inner_text().split()[2] == typicality


@ON_EACH
def test_a_row_is_found_marked_everywhere_and_explained(report):
    page, (references, unknowns) = report.page, report.files
    name = rows_table(page).locator("td:first-child").last.inner_text()
    page.get_by_role("searchbox").fill(name)
    shown = rows_table(page).locator("tbody tr:visible")
    assert 0 < shown.count() < 12
    shown.last.click()
    heading, *lines = [
        line.split("\t")
        for line in chosen(page).locator("table").last.locator("tr").all_inner_texts()
    ]
    assert chosen(page).locator("h2").inner_text().startswith(f"{name}: ")
    assert heading[:2] == ["column", "measured"]
    if "olive" not in references.name:
        table = pl.read_csv(unknowns or references, infer_schema=False)
        (row,) = [row for row in table.rows(named=True) if name in row.values()]
        assert [float(line[1]) for line in lines] == pytest.approx(
            [float(row[line[0]]) for line in lines]
        )
    for figure in page.locator("figure").all():
        if not re.search(
            "profile|confusion|distances|close-up|centroids", figure.get_attribute("data-name")
        ):
            assert figure.locator(".mark").count() == 1
    # The ring lies on the row's own point.
    page.locator(".ring").first.scroll_into_view_if_needed()
    ring = page.locator(".ring").first.bounding_box()
    page.mouse.move(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    tip = page.get_by_role("tooltip").inner_text()
    assert re.fullmatch(".+: (reference of|unknown,) .+", tip)
    # Among the toolstones, points lie on each other.
    assert tip.startswith(f"{name}: ") or references.parent.name == "toolstone"


def test_the_keyboard_reaches_rows_and_points(report):
    page, table = report.page, rows_table(report.page)
    table.focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    first = table.locator("td").first.inner_text()
    assert chosen(page).locator("h2").inner_text().startswith(f"{first}: ")
    page.keyboard.press("Escape")
    assert chosen(page).count() == page.locator(".mark").count() == 0

    page.locator(".picture").first.hover(position=rightmost_point(page))
    pointed = page.get_by_role("tooltip").inner_text()
    page.mouse.move(0, 0)
    page.get_by_role("application").first.focus()
    for key in ("End", "Enter"):
        page.keyboard.press(key)
    assert chosen(page).locator("h2").inner_text() == pointed


def test_a_phone_shows_an_id_beside_its_verdict_and_follows_the_dark_setting(report):
    page = report.page
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    table = rows_table(page)
    assert table.locator("th").nth(1).inner_text() == "answer"
    verdict = table.locator("td").nth(1).bounding_box()
    assert verdict["x"] + verdict["width"] <= PHONE["width"]
    page.locator(".picture").first.screenshot(path=report.folder / "dark.png")
    with Image.open(report.folder / "dark.png") as picture:
        assert np.median(picture.convert("L")) < 40
    colours = page.locator(".picture").first.evaluate(
        """picture => [...picture.querySelectorAll("use, defs > path")].map(mark => {
            const style = getComputedStyle(mark);
            return [style.fill, style.stroke];
        })"""
    )
    colours = {*chain.from_iterable(colours)}
    assert f"rgb{ImageColor.getrgb(COLOURS[0])}" in colours
    assert not colours & {"rgb(0, 0, 0)", "rgb(34, 34, 34)"}
    table.locator("td").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert chosen(page).evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_paper_holds_every_number_of_every_table(report):
    sheets = printed(report.page, report.folder)
    on_paper = Counter(" ".join(sheets).split())
    # A long table that is folded away stays off the paper.
    cells = report.page.locator(".scroll td.number:not(.folded:has(tr:nth-child(150)) td)")
    wanted = Counter(cells.all_text_contents())
    del wanted[""]
    assert wanted - on_paper == Counter()
    assert "Download" not in on_paper
    assert "Covaria" in on_paper


def test_the_outliers_of_the_pottery_are_named_and_explained(opened, shared_data, tmp_path):
    result = cv.pca(shared_data / "pottery" / "INAA_test.csv", label="CORE", log=True)
    flagged = result.rows.filter(pl.min_horizontal("t_squared_p", "q_p") < 0.01)["id"]
    with opened(result, tmp_path) as page:
        listed = rows_table(page).locator("td:first-child")
        assert set(listed.all_inner_texts()) == set(flagged)
        written = page.locator("svg text").all_text_contents()
        assert {listed.first.inner_text(), f"kept: {result.summary['kept']}"} <= set(written)
        listed.first.click()
        assert "It is an outlier" in chosen(page).inner_text()
        assert page.locator(".ring").count() == page.get_by_role("application").count() > 2


def test_twelve_long_names_print_whole_and_headers_repeat(opened, tmp_path):
    X, y = blobs(25, 3, 12)
    X += 3 * np.column_stack([y % 4, y // 4, 0 * y])
    names = [f"Northumberlandshire{letter} quarry" for letter in "ABCDEFGHIJKL"]
    labels = [None if row < 150 else names[code] for row, code in enumerate(y)]
    table = pl.DataFrame(X).with_columns(source=pl.Series(labels))
    result = cv.classify(table, label="source", method="lda")
    with opened(result, tmp_path) as page:
        sheets = printed(page, tmp_path)
    assert sum("likeliest" in sheet for sheet in sheets) >= 3
    text = "".join(sheets)
    validation = text[re.search(r"\n\s*Validation\n", text).start() :].split("If a class")[0]
    for name, counts in zip(names, result.summary["confusion"], strict=True):
        lines = re.findall(rf"(?m)^\s*{name.split()[0]}(?: quarry)?((?: +[\d.%]+)+)$", validation)
        assert " ".join(lines).split()[2:] == [*map(str, counts)]


def test_a_spectrum_is_drawn_against_its_class_and_a_row_stays_in_place(loaded):
    page = loaded("olive-oil").page
    page.locator("figure[data-name*=differences] .picture").click()
    label = chosen(page).locator("h2").inner_text().split("reference of ")[1].split(",")[0]
    assert f"the middle 90% of {label}." in chosen(page).inner_text()
    assert page.locator(".mark polygon").count() == 2
    page.keyboard.press("Escape")
    page = loaded("obsidian").page
    row = rows_table(page).locator("tbody tr").nth(2)
    row.scroll_into_view_if_needed()
    before = row.bounding_box()["y"]
    row.click()
    assert row.bounding_box()["y"] == pytest.approx(before, abs=2)
    page.keyboard.press("Escape")
    page.get_by_role("searchbox").fill("A1")
    assert rows_table(page).locator("tbody tr:visible td:first-child").all_inner_texts() == ["A1"]
    page.get_by_role("searchbox").fill("")


def test_a_table_that_is_cut_downloads_whole_and_a_pair_opens(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("covaria.report.page.MOST_CELLS", 20)
    X, y = blobs(4, 3, 40)
    table = pl.DataFrame(X + 3 * np.sin(y[:, None] * [1, 2, 3])).with_columns(item=y)
    result = cv.compare(table.filter(y >= 6), label="item", unknown=table.filter(y < 6))
    with opened(result, tmp_path) as page:
        assert rows_table(page).locator("tbody tr").count() == 5
        with page.expect_download() as arriving:
            page.get_by_role("button", name="the table pairs").click()
        ratios = pl.read_csv(arriving.value.path())["likelihood ratio"]
        assert ratios.log10().sort().to_list() == pytest.approx(result.rows["log10_lr"].sort())
        rows_table(page).locator("td button").first.click()
        assert "support for" in chosen(page).inner_text()


def test_names_stay_text_and_tables_sort(opened, wine, tmp_path):
    markup = "</text></svg><img src=x onerror=alert(1)>"
    wine["cultivar"] = wine.cultivar.map({"a": markup, "b": "<b>$x_$", "c": "_c", "": ""})
    wine["sample"] += '"</script><!--'
    wine.rename(columns={"proline": "<i>{{7*7}}"}).to_csv(tmp_path / "<i>.csv", index=False)
    result = cv.classify(tmp_path / "<i>.csv", label="cultivar", method="sebestyen")
    with opened(result, tmp_path, has_touch=True, viewport={"width": 800, "height": 360}) as page:
        table, ids = rows_table(page), result.rows.sort("typicality")["id"].to_list()
        assert markup in table.locator("tbody tr").first.inner_text()
        for expected in (ids, ids[::-1]):
            table.get_by_role("button", name="typicality").click()
            assert table.locator("td:first-child").all_inner_texts() == expected
        page.get_by_role("searchbox").fill("<img")
        page.locator(".picture").first.tap(position=rightmost_point(page))
        assert "<i>{{7*7}}" in chosen(page).inner_text()
        assert page.locator("img, i, td b").count() == 0
        assert "<b>$x_$" in page.locator("svg text").all_text_contents()
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_warning_comes_before_the_answer(opened, tmp_path):
    X, y = apart()
    table = table_of(X, y).with_columns(run=pl.format("day {}", "kind"))
    result = cv.classify(table, label="kind", method="lda", batch="run")
    assert repr(result).startswith("!! Class and run cannot be told apart")
    with opened(result, tmp_path) as page:
        warning, answer = (page.locator(f".answer .{each}") for each in ("finding", "lede"))
        assert warning.bounding_box()["y"] < answer.bounding_box()["y"] < WIDE["height"] / 2
