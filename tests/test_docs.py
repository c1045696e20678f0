"""The manual's examples run, a page's blocks in order, and it names all that users can call."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import covaria
from covaria.workflows.registry import JOBS
from docs import reference
from examples.wine import write_wines

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
# The site's home page is a copy of the README.
PAGES = [ROOT / "README.md", *sorted({*DOCS.glob("*.md")} - {DOCS / "index.md"})]
BLOCK = re.compile(r"^```(python|console|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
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
        if language == "toml":
            Path("shown.toml").write_text(code, "utf-8")
            run("run", "shown.toml")
        for line in code.splitlines() if language == "console" else ():
            assert line.startswith("$ covaria ")
            run(*shlex.split(line)[2:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_is_shown_where_it_would_not_run(page):
    assert not re.search(r"(?m)^ *(\$ )?covaria \w+ ", BLOCK.sub("", page.read_text("utf-8")))


@pytest.mark.parametrize("command", [*JOBS, "run", "app"])
def test_every_option_is_documented(command, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    options = set(OPTION.findall(run(command, "--help").out))
    assert options
    assert options - set(OPTION.findall(MANUAL)) == set()


def test_every_public_name_has_an_entry():
    entries = re.findall(r"(?m)^### (?:\w+\.)?(\w+)$", reference.generated("api.md"))
    assert {*covaria.__all__, *covaria.plot.__all__} - {*entries} == {"plot"}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [title.lower().replace(" ", "-") for title in titles]


def test_the_pages_that_the_source_names_exist():
    texts = [file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py")]
    named = {*re.findall(r"docs/([\w-]+\.md)", "".join(texts))}
    assert named
    assert named <= {page.name for page in PAGES}


def test_the_readme_and_the_site_list_every_page():
    names = {page.name for page in PAGES[1:]}
    assert {*re.findall(r"[\w-]+\.md", (ROOT / "mkdocs.yml").read_text())} == {*names, "index.md"}
    assert {*re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))} == names


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_generated_page_is_up_to_date(name):
    """If not, run `python docs/reference.py`."""
    assert (DOCS / name).read_text("utf-8") == reference.generated(name)


def test_every_cited_work_is_in_the_bibliography_once():
    of_reports, of_manual = reference.literature()
    assert of_reports.keys() & of_manual.keys() == set()
    written = [page.read_text("utf-8") for page in PAGES if page.name not in reference.PAGES]
    citation = r"([A-Z]\w+(?: et al\.| and (?:du )?[A-Z]\w+)?)(?:'s)? \(?((?:19|20)\d\d)[),;]"
    cited = {" ".join(each) for each in re.findall(citation, " ".join(" ".join(written).split()))}
    assert "Friedman 1989" in cited
    assert cited - {*of_reports, *of_manual} == set()


def test_the_guide_and_the_manual_stay_short():
    words = {page.name: len(page.read_text("utf-8").split()) for page in PAGES}
    guide = (ROOT / "mkdocs.yml").read_text().partition("- Guide:")[2].partition("- Reference:")[0]
    assert 0 < sum(words[name] for name in re.findall(r"[\w-]+\.md", guide)) <= 7000
    assert sum(words[name] for name in words.keys() - reference.PAGES.keys()) <= 20_000
