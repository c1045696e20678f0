"""The manual's examples run, a page's blocks in order, and it names all that users can call."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import covaria
from covaria.workflows.registry import JOBS
from docs.reference import options_page
from examples.wine import write_wines

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"--[a-z][a-z-]*")
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)

matplotlib.use("agg")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, run):
    write_wines("demo/wine.csv")
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in code.splitlines() if language == "console" else ():
            assert line.startswith("$ covaria ")
            run(*shlex.split(line)[2:])


@pytest.mark.parametrize("command", [*JOBS, "run", "app"])
def test_every_option_is_documented(command, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    options = set(OPTION.findall(run(command, "--help").out))
    assert options
    assert options - set(OPTION.findall(MANUAL)) == set()


def test_every_public_name_is_documented():
    names = {*covaria.__all__, *covaria.plot.__all__}
    assert names - set(re.findall(r"(?<=[`.])\w+", MANUAL)) == set()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [title.lower().replace(" ", "-") for title in titles]


def test_the_page_of_options_is_up_to_date():
    """If not, run `python docs/reference.py`."""
    assert (ROOT / "docs" / "options.md").read_text("utf-8") == options_page()
