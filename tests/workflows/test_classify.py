import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, norm

import covaria as cv
from covaria.fitting import validation
from covaria.tables import dataset
from tests.samples import close


def table(centres, size=60, seed=0):
    labels = np.repeat(list(centres), size)
    noise = np.random.default_rng(seed).standard_normal((len(labels), 3))
    return pl.DataFrame(
        noise + np.repeat([*centres.values()], size, axis=0), list("uvw")
    ).with_columns(kind=labels)


TWINS_AND_LONER = {"a": [0, 0, 0], "b": [1, 0, 0], "c": [0, 12, 0]}


def words(result):
    return " ".join(result.details.split())


@pytest.mark.parametrize("method", ["auto", "lda", "sebestyen"])
def test_a_verdict_is_one_several_or_none(method):
    new = pl.DataFrame(
        [[0, 12, 0], [0.5, 0, 0], [0, 0, 9]], list("uvw"), orient="row", strict=False
    )
    result = cv.classify(table(TWINS_AND_LONER), label="kind", unknown=new, method=method)
    assert result.rows["verdict"].to_list() == ["one", "several", "none"]
    assert result.summary["verdicts"] == {"one": 1, "several": 1, "none": 1}
    close(result.rows.select(pl.col("^typicality_.$")).to_numpy(), result.model.typicality(new))


@pytest.mark.parametrize("method", ["auto", "lda"])
def test_the_share_that_would_pass_for_another_is_that_of_a_fit_without_the_class(method):
    references = table(TWINS_AND_LONER)
    result = cv.classify(references, label="kind", method=method)
    for name, share in result.summary["passes_for_another"].items():
        blanked = references.with_columns(pl.col("kind").replace(name, None))
        rows = cv.classify(blanked, label="kind", method=method, cv=None).rows
        assert share == pytest.approx(rows["assigned"].count() / 60, abs=0.1)
    assert result.summary["passes_mostly_for"] == {"a": "b", "b": "a"}
    assert "would be wrongly accepted" in words(result)


def test_a_row_that_misses_its_likeliest_class_can_fit_another(tmp_path):
    references = table({"tight": [0, 0, 0], "wide": [0, 0, 0]}, 200)
    references = references.with_columns(pl.col(*"uvw") * np.repeat([1, 30], 200))
    new = pl.DataFrame({"u": [0.0, 4.2, 500], "v": 0.0, "w": 0.0})
    held = tmp_path / "held.csv"
    result = cv.classify(references, label="kind", unknown=new, method="qda", out_references=held)
    assert result.rows.select("nearest", "assigned", "candidates", "verdict", "answer").rows() == [
        ("tight", "tight", "tight", "one", "tight"),
        ("tight", "wide", "wide", "several", "probably wide"),
        ("wide", None, None, "none", "none of these"),
    ]
    rows = pl.read_csv(held).fill_null("").rows(named=True)
    found = cv.evaluate(result.model, references.drop("kind"), references["kind"])
    assert (
        found.own_class_excluded
        == np.mean([r[f"typicality_{r['label']}"] < 0.01 for r in rows])
        > 0
    )
    assert result.summary["own_class_listed"] == np.mean(
        [r["label"] in r["candidates"] for r in rows]
    )


def test_a_saved_model_keeps_its_alpha(tmp_path):
    references, path = table(TWINS_AND_LONER), tmp_path / "model.covaria"
    new = references.drop("kind")
    result = cv.classify(references, label="kind", unknown=new, alpha=0.3, cv=None, save=path)
    assert cv.predict(path, new).rows.equals(result.rows)
    assert cv.predict(path, new, alpha=0.01).summary["unassigned"] < result.summary["unassigned"]


def test_a_match_with_a_low_typicality_is_borderline():
    references = table(TWINS_AND_LONER)
    new = pl.DataFrame({"u": 0.0, "v": 12.0, "w": np.linspace(0, 8, 50)})
    rows = cv.classify(references, label="kind", unknown=new, cv=None).rows
    marked = rows.filter("borderline")
    assert marked.equals(rows.filter(pl.col("typicality").is_between(0.01, 0.05)))
    assert {*marked["answer"]} == {f"{marked['nearest'][0]} (borderline)"}


@pytest.mark.parametrize(("method", "streamed"), [("auto", False), ("lda", False), ("qda", True)])
def test_each_reference_row_gets_its_held_out_verdict(tmp_path, monkeypatch, method, streamed):
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 50 if streamed else 10**6)
    references = table(TWINS_AND_LONER)
    references[130, "kind"] = "a"
    references.write_csv(path := tmp_path / "table.csv")
    result = cv.classify(path, label="kind", method=method, out_references=tmp_path / "held.csv")
    rows = pl.read_csv(tmp_path / "held.csv")
    assert rows.drop("label").columns == result.rows.columns
    assert rows["label"].equals(references["kind"])
    assert (rows["label"] == rows["nearest"]).mean() == pytest.approx(result.summary["accuracy"])
    assert rows[130, "nearest"] == "c"


def test_a_class_of_one_sample_is_untestable_and_twins_are_told_apart():
    references = table({"a": [0, 0, 0], "b": [9, 0, 0], "c": [0, 9, 0]}, size=30)
    samples = [f"s{row // 2}" if row < 60 else "only" for row in range(90)]
    references = references.with_columns(sample=pl.Series(samples))
    references[3, "u"] = 9.0
    result = cv.classify(references, label="kind", replicates="sample", id="sample", method="lda")
    assert result.summary["class_rates"][2] is None
    assert result.summary["accuracy"] > 0.95
    assert "'c' cannot be tested" in words(result)
    assert result.summary["suspects"][0]["id"] == "s1 (2 of 2)"
    by_row = cv.classify(references, label="kind", replicates="none", method="lda")
    assert by_row.summary["class_rates"][2] == 1


def test_one_class_needs_no_rivals(tmp_path):
    new = pl.DataFrame({"u": [0.0, 9.0], "v": 0.0, "w": 0.0})
    result = cv.classify(table({"a": [0, 0, 0]}), label="kind", unknown=new)
    assert result.rows["verdict"].to_list() == ["one", "none"]
    assert result.summary["accuracy"] is None
    assert "Of 2 unknowns, 1 clearly matches a. Of the rest, 1 does not match" in words(result)


def test_many_unknowns_are_kept_from_every_class_and_verdict(monkeypatch):
    monkeypatch.setattr("covaria.fitting.unknowns.KEPT_ROWS", 60)
    monkeypatch.setattr("covaria.workflows.unknowns.RESULT_VALUES", 600)
    new = table({"c": [0, 12, 0], "far": [0, 0, 30]}, size=500, seed=1)[:505].drop("kind")
    result = cv.classify(table(TWINS_AND_LONER), label="kind", unknown=new, method="lda", cv=None)
    listed = result.sections[1].parts[0]
    assert (len(listed.rows), listed.omitted) == (60, 445)
    assert sum(row[1].word == "no match" for row in listed.rows) >= 5


def test_lead_ores_that_fit_one_region_are_nearly_always_from_it(shared_data):
    ores, held_out = shared_data / "lead" / "ores.csv", shared_data / "lead" / "held-out.csv"
    rows = cv.classify(ores, label="Region", unknown=held_out, cv=None).rows
    right = (rows["nearest"] == pl.read_csv(held_out)["Region"]).filter(rows["verdict"] == "one")
    assert len(right) >= 20
    # The verdict "one" promises a probability of 0.95.
    assert binomtest(right.sum(), len(right), 0.95, alternative="less").pvalue > 0.05


@pytest.mark.parametrize("streamed", [False, True])
def test_among_many_classes_a_sample_of_rows_measures_the_accuracy(tmp_path, monkeypatch, streamed):
    random, codes = np.random.default_rng(0), np.arange(6000) % 250
    values = random.normal(size=(6000, 4)) + 4 * random.normal(size=(250, 4))[codes]
    frame = pl.DataFrame(values).with_columns(kind=pl.Series(codes).cast(pl.String) + "c")
    whole = cv.classify(frame, label="kind", method="lda").summary
    monkeypatch.setattr(validation, "MOST_PAIRS", 0)
    if streamed:
        monkeypatch.setattr(dataset, "MEMORY_CELLS", 50)
    frame.write_csv(path := tmp_path / "many.csv")
    result = cv.classify(path, label="kind", method="lda")
    assert (whole["cv"], result.summary["cv"]) == ("loo", "sample")
    low, high = result.summary["interval"]
    assert low < whole["accuracy"] < high
    assert high - low > 2 * np.ptp(whole["interval"])
    assert "cannot be tested" not in words(result)


def test_classes_of_one_row_give_no_accuracy():
    frame = pl.DataFrame({"kind": [*"abcd"], "x": [1.0, 5.5, 2.5, 9.0], "y": [3.0, 1.5, 8.0, 4.0]})
    said = words(cv.classify(frame, label="kind", method="lda"))
    assert "No reference can be held out" in said
    assert "nan" not in said.split()


@pytest.mark.parametrize(("run_count", "cv_used"), [(6, 5), (3000, "sample")])
def test_a_held_out_sample_needs_many_runs(tmp_path, monkeypatch, run_count, cv_used):
    frame = table({"A": [0, 0, 0], "B": [3, 0, 0]}, 3000)
    frame = frame.with_columns(run=pl.Series([f"r{row % run_count}" for row in range(6000)]))
    monkeypatch.setattr(validation, "AMPLE_SAMPLE", 1000)
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 50)
    frame.write_csv(path := tmp_path / "runs.csv")
    summary = cv.classify(path, label="kind", method="rda", batch="run").summary
    assert summary["cv"] == cv_used
    assert summary["accuracy"] == pytest.approx(norm.cdf(1.5), abs=0.03)
