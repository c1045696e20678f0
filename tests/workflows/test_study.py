"""One study gives one answer, through every face and after it is saved."""

import ast
import inspect
import pickle
import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import covaria as cv
from covaria.app import views
from covaria.report.document import Figures, Reportable, Section
from covaria.tables import dataset, selection
from covaria.tables.columns import features, roles
from covaria.tables.formats import delimited, text_stream
from covaria.tables.layout import head
from covaria.workflows import design
from covaria.workflows.registry import JOBS, job_named
from covaria.workflows.setting import NUMBER, setting
from covaria.workflows.table_job import TableJob
from tests.app.conftest import Driver

OBSIDIAN = {"table": "obsidian/sources.csv", "unknown": "obsidian/artefacts.csv", "label": "Code"}
REAL = {
    "classify": OBSIDIAN,
    "predict": {"model": "sources.covaria", "table": OBSIDIAN["unknown"]},
    "group": {"table": OBSIDIAN["table"], "groups": 4},
    "unmix": OBSIDIAN,
    "compare": {"table": "glass/glass.csv", "unknown": "case.csv", "label": "item"},
    "plan": {"table": OBSIDIAN["table"], "label": "Code", "method": "lda"},
    "pca": {"table": OBSIDIAN["table"], "scale": True},
    "discriminant": {"table": OBSIDIAN["table"], "label": "Code", "components": 2},
    "line": {"table": "flight/garmin_g1000.csv", "rows": "347-365"},
}
FILES = ("model", "table", "unknown")


def typed(job, keywords):
    given = [keywords[name] for name in job_named(job).arguments]
    others = {k: v for k, v in keywords.items() if k not in job_named(job).arguments}
    return [job, *given, *(f"--{k}" if v is True else f"--{k}={v}" for k, v in others.items())]


def copied(shared_data, keywords):
    """The same keywords, for copies of the files in the folder `lab`."""
    Path("lab").mkdir()
    if "model" in keywords:
        table = shared_data / OBSIDIAN["table"]
        cv.classify(table, label="Code", method="lda", save="lab/sources.covaria")
    if keywords.get("unknown") == "case.csv":
        pl.read_csv(shared_data / keywords["table"])[:48].write_csv("lab/case.csv")
    files = {name: keywords[name] for name in FILES if name in keywords}
    for path in filter(Path.exists, map(shared_data.joinpath, files.values())):
        shutil.copy(path, "lab")
    return keywords | {name: f"lab/{Path(path).name}" for name, path in files.items()}


@pytest.mark.parametrize("job", REAL)
def test_every_face_and_a_moved_study_write_the_same_rows(job, shared_data, run, tmp_path):
    keywords = copied(shared_data, REAL[job])
    run(*typed(job, keywords), "--out=command.csv", "--save-study=lab/study.toml")
    result = getattr(cv, job)(**keywords, out="function.csv", save_study="packed.covaria-study")
    (tmp_path / "app").mkdir()
    bench = Driver(tmp_path / "app")
    bench.open(*(Path(keywords[name]) for name in FILES if name in keywords))
    bench.job(job)
    for name in keywords.keys() - FILES:
        bench.set(name, keywords[name])
    assert bench.result
    shutil.copy(bench.written("out.csv"), "app.csv")
    Path("lab").rename("moved")
    run("run", "moved/study.toml", "--out=text.csv")
    shutil.rmtree("moved")
    run("run", "packed.covaria-study", "--out=packed.csv")
    run("run", bench.written("study"), "--out=from-app.csv")
    bench.clear()
    bench.open(Path("packed.covaria-study"))
    assert bench.result.rows.equals(result.rows)
    faces = "function", "app", "text", "packed", "from-app"
    assert len(result.rows)
    assert {Path(f"{face}.csv").read_bytes() for face in faces} == {
        Path("command.csv").read_bytes()
    }


@pytest.mark.parametrize("job", REAL)
def test_a_result_survives_pickling_and_writes_its_report(job, shared_data, run):
    result = getattr(cv, job)(**copied(shared_data, REAL[job]))
    sent = pickle.dumps(result)
    shutil.rmtree("lab")
    copy = pickle.loads(sent)
    assert (copy.summary, repr(copy), copy.study) == (result.summary, repr(result), result.study)
    assert copy.rows.equals(result.rows)
    copy.report("report.html")
    assert "<svg" in Path("report.html").read_text("utf-8")
    assert pickle.loads(pickle.dumps(copy)).methods_paragraph == result.methods_paragraph


@pytest.fixture
def awkward(run, wine):
    """Readings in pairs, under a title, with semicolons, decimal commas and a column of notes."""
    table = wine.loc[wine.index.repeat(2)].assign(notes="ok")
    table["sample"] += ["_a", "_b"] * len(wine)
    table["hue"] += [0, 0.01] * len(wine)
    text = table.to_csv(sep=";", decimal=",", index=False)
    Path("wine.csv").write_text(f"Analysé en mai\n{text}", "cp1252")
    return {"table": "wine.csv", "label": "cultivar", "method": "lda"}


def test_a_resolved_study_holds_its_guesses_and_makes_none(awkward, monkeypatch):
    first = cv.classify(**awkward, save_study="study.toml")
    study = cv.Study.load("study.toml")
    assert study == first.study
    assert {*study.guesses} == {"id", "columns", "replicates", "stem", "average", "batch"}
    assert (study.design["replicates"], "notes (text)" in study.guesses["columns"]) == (
        ("sample",),
        True,
    )
    assert study.inputs[0].reading == {
        "header": 2,
        "encoding": "Windows-1252",
        "delimiter": ";",
        "decimal": ",",
    }
    guessers = [
        (roles, "find_id"),
        (features, "_left_out"),
        (delimited, "find_delimiter"),
        (text_stream, "_detected"),
        (head, "find_top"),
        (design.RowGroups, "is_supported"),
        (design, "near_twins"),
    ]
    for owner, name in guessers:
        monkeypatch.setattr(owner, name, partial(pytest.fail, f"{name} guessed"))
    again = study.run()
    assert again.study == study
    assert again.rows.equals(first.rows)
    assert again.samples.equals(first.samples)


def test_a_guess_is_corrected_in_the_text(awkward, run):
    cv.classify(**awkward, save_study="study.toml")
    text = Path("study.toml").read_text("utf-8")
    assert 'id = "sample"  # guessed' in text
    Path("study.toml").write_text(text.replace('"hue", ', "") + "alpha = 0.05\n", "utf-8")
    summary = run("run", "study.toml", "--json")
    assert (summary["alpha"], "hue" in summary["features"]) == (0.05, False)


def test_edits_follow_a_study_whose_folder_is_moved(wine, run, tmp_path):
    Path("lab").mkdir()
    table = Path("wine.csv").rename(tmp_path / "lab" / "wine.csv")
    edits = {"leave_out": f"{table}:3,7-9", "relabel": "lab/wine.csv:2=b"}
    first = cv.classify(table, label="cultivar", method="lda", **edits, save_study="lab/a.toml")
    Path("lab").rename("moved")
    again = cv.Study.load("moved/a.toml").run()
    assert again.summary["input"]["by_hand"] == {"left out": 4, "labelled": 1}
    assert again.rows.equals(first.rows)


def test_each_file_is_read_by_its_own_options(wine, run):
    wine[100:].T.to_csv("more.csv", sep=";", header=False)
    wine[:100].to_csv("first.csv", index=False)
    Path("study.toml").write_text(
        'job = "discriminant"\nsettings.label = "cultivar"\n'
        'files = [{path = "first.csv"}, {path = "more.csv", transpose = true}]'
    )
    expected = cv.discriminant("wine.csv", label="cultivar")
    assert cv.Study.load("study.toml").run().rows.equals(expected.rows)


def test_a_spectrum_is_named_by_its_ends(run, shared_data):
    table = shared_data / "panel" / "phoneme.csv.gz"
    result = cv.pca(table, ignore="label", components=2, save_study="study.toml")
    first, *_, last = result.summary["features"]
    assert result.study.design["columns"] == (f"{first}{selection.SPAN}{last}",)
    assert cv.Study.load("study.toml").run().rows.equals(result.rows)


def test_a_streamed_table_is_resolved_too(wine, run, monkeypatch):
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 10)
    result = cv.classify("wine.csv", label="cultivar", method="lda")
    assert len(result.study.design["columns"]) == 13
    assert pickle.loads(pickle.dumps(result)).study.run().rows.equals(result.rows)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[settings]", "[settings]\nalhpa = 0.1", "'alhpa'. Did you mean 'alpha'"),
        ("[settings]", '[settings]\nalpha = "low"', "`alpha` is a probability"),
        ("[settings]", "[settings]\nclean = 3", "`clean` is true or false"),
        ("[settings]", "[settings]\nrobust = true", "'robust'"),
        ("[settings]", '[settings]\nout = "a.csv"', "'out' cannot be a setting"),
        ("[settings]", '[settings]\nscheduler = "tcp://127.0.0.1:1"', "'scheduler' cannot be"),
        ("[settings]", '[other_jobs]\nsave = "a"\n[settings]', "no setting 'save'"),
        ("[settings]", "[setting]", "no key 'setting'"),
        ("[settings]", '[[edits]]\nlines = ["x"]\n[settings]', "'lines'"),
        ("[settings]", "[settings", "not a valid study"),
        ('part = "table"', 'part = "tabel"', "not 'tabel'"),
        ('part = "table"', 'part = "table"\nshet = "A"', "Did you mean 'sheet'"),
        ('part = "table"', 'part = "table"\ndecimal = ";"', "`decimal`"),
        ('part = "table"', 'part = ""', "needs --table"),
        ('path = "wine.csv"', "path = 3", "'path' must be text"),
        ('path = "wine.csv"', 'path = "lost.csv"', "no table at lost.csv"),
        ('job = "classify"', 'job = "os.system"', "no job 'os.system'"),
        ("version = 2", "version = 3", "later Covaria"),
    ],
)
def test_a_wrong_key_or_value_is_named(wine, run, old, new, message):
    cv.Study.of("classify", table="wine.csv", label="cultivar").save("study.toml")
    Path("study.toml").write_text(Path("study.toml").read_text().replace(old, new))
    assert message in run("run", "study.toml", status=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["study.toml", "wine.csv"]


def test_a_study_that_cannot_be_saved_is_refused_before_any_work(wine, run):
    with pytest.raises(cv.InputError, match="as files"):
        cv.pca(wine, out="a.csv", save_study="a.toml")
    assert ".toml" in run("pca", "wine.csv", "--out=a.csv", "--save-study=a.txt", status=2).err
    assert not Path("a.csv").exists()


def test_no_output_overwrites_the_study_or_a_list_of_edits(wine, run):
    Path("e.csv").write_text("3")
    assert (
        "overwritten" in run("pca", "wine.csv", "--leave-out=@e.csv", "--out=e.csv", status=2).err
    )
    run("pca", "wine.csv", "--save-study=a.toml")
    assert "overwritten" in run("run", "a.toml", "--save=a.toml", status=2).err


@pytest.mark.parametrize("job", ["classify", "unmix", "group"])
def test_jobs_take_a_list_as_they_take_text(wine, job):
    keywords = {"label": "cultivar", "ignore": ["hue", "ash"], "replicates": ["sample"]}
    texts = {"label": "cultivar", "ignore": "hue,ash", "replicates": "sample"}
    assert getattr(cv, job)(wine, **keywords).rows.equals(getattr(cv, job)(wine, **texts).rows)


@pytest.mark.parametrize("job", JOBS)
def test_help_names_every_keyword(job):
    names = inspect.signature(getattr(cv, job)).parameters
    assert {*names} == {*job_named(job).settings()}
    assert all(f"\n{name} : " in getattr(cv, job).__doc__ for name in names)


def test_an_option_that_is_declared_once_reaches_every_face(wine, run, tmp_path, monkeypatch):
    monkeypatch.setattr(job_named("pca"), "flavour", setting(NUMBER, "Flavour"), raising=False)
    monkeypatch.setitem(vars(cv), "pca", None)
    del cv.pca  # It is made again when it is next used.
    run("pca", "wine.csv", "--flavour=2", "--save-study=a.toml")
    assert cv.Study.load("a.toml").settings["flavour"] == 2
    assert cv.pca(wine, flavour=3).study.settings["flavour"] == 3
    assert "Flavour" in cv.pca.__doc__
    assert "Flavour" in run("pca", "--help").out
    bench = Driver(tmp_path)
    bench.open(Path("wine.csv"))
    bench.job("pca")
    bench.set("flavour", "4")
    assert bench.result.study.settings["flavour"] == 4
    assert 'id="set-flavour"' in views.panels(bench)


class Counted(Reportable):
    def __init__(self, rows):
        self.rows = rows

    def sections(self):
        return [Section("Answer", [f"There are {self.rows:g} rows."])]


class Count(TableJob):
    """Count the rows."""

    title, asks, heading, row_noun = "Count", "How many?", "Rows of {table}", "counts"
    times = setting(NUMBER, "Times", default=1)

    def run(self):
        with self.read() as source:
            found = Counted(self.times * len(source.held))
        frames = [pl.DataFrame({"rows": [found.rows]})].copy
        return self.result(self.resolved(source.dataset), [found], frames, Figures("", "", ()))


def test_a_job_that_is_written_and_registered_reaches_every_face(wine, run, tmp_path, monkeypatch):
    monkeypatch.setitem(JOBS, "count", f"{__name__}.Count")
    monkeypatch.setitem(vars(cv), "count", None)
    del cv.count
    assert "Count the rows." in run("--help").out
    assert "356 rows" in run("count", "wine.csv", "--times=2", "--save-study=a.toml").out
    assert "356 rows" in run("run", "a.toml").out
    assert "534 rows" in repr(cv.count(wine, times=3))
    bench = Driver(tmp_path)
    bench.open(Path("wine.csv"))
    assert 'name="count"' in views.panels(bench)
    bench.job("count")
    assert "178 rows" in views.answer(bench.work, 0)
    assert 'id="set-times"' in views.panels(bench)


def test_no_function_of_the_workflows_is_long():
    for path in Path(inspect.getfile(cv.Study)).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef):
                start = node.body[0].end_lineno if ast.get_docstring(node) else node.lineno
                assert node.end_lineno - start <= 60, f"{path.name}: {node.name}"
