import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.samples import blobs

QUIET = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]


@pytest.fixture
def open_report():
    """Opens report.html, and afterwards checks that it raised no error and fetched nothing."""
    browser_path = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    if browser_path is None:
        pytest.skip("no browser: install Chromium, or set CHROMIUM to its path")
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=QUIET)

        def open_on(**device):
            page = browser.new_page(**device)
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on(
                "request", lambda sent: sent.url.endswith("/report.html") or faults.append(sent.url)
            )
            page.goto(Path("report.html").resolve().as_uri())
            return page

        yield open_on
    assert faults == []


def column(page, number):
    return page.locator("table").first.locator(f"td:nth-child({number})")


def rightmost_point(figure):
    x, y, row = max(figure.page.evaluate("data.figures[0].points"))
    name = figure.page.evaluate(f"titleOf({row})")
    box = figure.locator("svg").bounding_box()
    return name, {"x": x * box["width"] / 1000, "y": y * box["height"] / 1000}


def test_the_obsidian_report_sorts_and_names_its_points(run, shared_data, open_report):
    folder = shared_data / "obsidian"
    tables = (folder / "sources.csv", "--unknown", folder / "artefacts.csv")
    run("classify", *tables, "--label", "Code", "--out", "result.csv", "--report", "report.html")
    page, by_typicality = (
        open_report(),
        pl.read_csv("result.csv").sort("typicality")["id"].to_list(),
    )
    assert "of 91 unknowns fit a class" in page.locator("p").first.inner_text()
    for expected in (by_typicality, by_typicality[::-1]):
        page.get_by_role("button", name="typicality").first.click()
        assert column(page, 1).all_inner_texts() == expected

    figure = page.locator("figure").first
    name, position = rightmost_point(figure)
    figure.locator("svg").hover(position=position)
    assert page.get_by_role("tooltip").inner_text() == name


def test_a_phone_turned_upright_after_a_tap_does_not_scroll_sideways(run, wine, open_report):
    wine.to_csv("wine.csv", index=False)
    run("classify", "wine.csv", "--label", "cultivar", "--report", "report.html")
    page = open_report(has_touch=True, viewport={"width": 800, "height": 360})
    figure = page.locator("figure").first
    name, position = rightmost_point(figure)
    figure.locator("svg").tap(position=position)
    assert page.get_by_role("tooltip").inner_text() == name

    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_names_from_the_table_stay_text(run, wine, open_report):
    markup = "</text></svg><img src=x onerror=alert(1)>"
    wine["cultivar"] = wine.cultivar.map({"a": markup, "b": "<b>$x_$", "c": "_c", "": ""})
    wine["sample"] += '"</script>'
    wine.rename(columns={"proline": "<i>{{7*7}}"}).to_csv("wine.csv", index=False)
    run(
        "classify",
        "wine.csv",
        "--label",
        "cultivar",
        "--method",
        "sebestyen",
        "--report",
        "report.html",
    )
    page = open_report()
    assert column(page, 2).first.inner_text() == markup
    assert page.locator("img, i, td b").count() == 0
    assert "<b>$x_$" in page.locator("svg text").all_text_contents()


SHAPES = {
    "one column": (20, 1, 3),
    "two classes": (20, 2, 2),
    "wide": (4, 60, 3),
    "pairs": (2, 3, 4),
    "many classes": (4, 3, 70),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("command", ["classify", "discriminant", "pca"])
def test_every_shape_gets_pictures_from_the_fit_and_from_the_saved_model(run, shape, command):
    X, y = blobs(*SHAPES[shape])
    new = X[:3] * 9
    new[1, 0] = np.nan
    labels = [*np.char.add("c", y.astype(str)), None, None, None]
    pl.DataFrame(np.vstack([X, new]), nan_to_null=True).with_columns(
        kind=pl.Series(labels)
    ).write_csv("t.csv")
    run(command, "t.csv", "--label", "kind", "--save", "model", "--report", "first.html")
    run("predict", "model", "t.csv", "--report", "second.html")
    assert all("<figure" in Path(name).read_text() for name in ("first.html", "second.html"))


@pytest.mark.parametrize("options", [("--robust",), ("--lines", "2"), ("--by", "track")])
def test_lines_get_pictures(run, options):
    along = np.linspace(0, 9, 60)
    across = np.arange(60) % 2 * along + np.random.default_rng(0).normal(0, 0.02, 60)
    pl.DataFrame({"x": along, "y": across, "track": ["p", "q"] * 30}).write_csv("points.csv")
    run("line", "points.csv", *options, "--report", "report.html")
    assert Path("report.html").read_text().count("<figure") == 2
