import pickle

import polars as pl
import pytest

import covaria as cv
from covaria.tables import dataset

JOBS = {
    "classify": {"label": "cultivar", "cv": 3},
    "discriminant": {"label": "cultivar", "components": 1},
    "pca": {"components": 0.9, "scale": True},
    "line": {"columns": "alcohol,hue"},
}


@pytest.mark.parametrize("job", JOBS)
def test_a_function_gives_what_its_command_writes_and_never_prints(run, wine, capsys, job):
    flags = [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in JOBS[job].items()
    ]
    summary = run(job, "wine.csv", *flags, "--json", "--out", "rows.parquet")
    for table in ("wine.csv", wine, pl.read_csv("wine.csv")):
        result = getattr(cv, job)(table, **JOBS[job])
        # A frame has its own name and no header line.
        own = {} if isinstance(table, str) else {"input": result.summary.get("input")}
        assert result.summary | own == summary | own
        assert result.rows.equals(pl.read_parquet("rows.parquet"))
    assert capsys.readouterr() == ("", "")


def test_a_result_outlives_its_files_and_is_readable_in_a_notebook(wine, tmp_path):
    wine.assign(sample="<b>" + wine["sample"])[:5].to_csv(new := tmp_path / "new.csv")
    result = cv.classify(wine, label="cultivar", unknown=new, method="lda")
    new.unlink()
    assert len(result.rows) == 14
    assert "<b>w1 " in repr(result)
    assert "&lt;b&gt;w1" in result._repr_html_()
    result.report(tmp_path / "report.html")
    assert "covaria.classify(&lt;DataFrame&gt;, label=" in (tmp_path / "report.html").read_text()


def test_an_error_carries_its_remedy_and_each_face_words_it(run, tmp_path):
    (tmp_path / "table.csv").write_text("kind,x\nNA,1\nb,2\n")
    with pytest.raises(cv.InputError, match="`na_label='class'`") as caught:
        cv.classify("table.csv", label="kind")
    sent = pickle.loads(pickle.dumps(caught.value))
    assert sent.options == (("na_label", "class"), ("na_label", "missing"))
    assert "--na-label class" in run("classify", "table.csv", "--label", "kind", status=2).err


def test_a_misspelt_keyword_is_refused(wine):
    with pytest.raises(TypeError, match="ignored"):
        cv.pca(wine, ignored=["hue"])


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("job", ["pca", "discriminant"])
def test_checks_that_wait_need_neither_the_file_nor_the_process(
    wine, tmp_path, monkeypatch, job, is_streamed
):
    if is_streamed:
        monkeypatch.setattr(dataset, "MEMORY_CELLS", 10)
    path, run_job = tmp_path / "copy.csv", getattr(cv, job)
    cv.read_table(wine).with_columns(Year=2020).write_csv(path)  # A column in doubt is refitted.
    expected = run_job(path, **JOBS[job]).details
    sent = pickle.dumps(run_job(path, **JOBS[job]))
    path.unlink()
    assert "Year" in expected
    assert pickle.loads(sent).details == expected
