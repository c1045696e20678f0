import numpy as np
import polars as pl
import pytest

import covaria as cv

NAMES = [*"uvwxyz"]


def measured(runs, seed, shift=3.0, gain=0.0, first=0):
    """Each run has ten rows of each of three classes, and five controls."""
    random = np.random.default_rng(seed)
    kinds = np.tile(np.repeat([0, 1, 2, 3], [10, 10, 10, 5]), runs)
    run = np.repeat(np.arange(runs), 35)
    centres = 50 + np.vstack([2.5 * np.eye(3, 6), np.full(6, 40.0)])
    values = centres[kinds] + random.normal(size=(len(run), 6))
    values = values * np.exp(gain * random.normal(size=(runs, 6)))[run]
    values += shift * random.normal(size=(runs, 6))[run]
    return pl.DataFrame(values, NAMES).with_columns(
        kind=np.array(["a", "b", "c", "QC"])[kinds], Lauf=pl.Series([f"L{first + n}" for n in run])
    )


def classify(table, unknown=None, **options):
    options = {"method": "lda", "batch": "Lauf", "controls": "QC"} | options
    return cv.classify(table, label="kind", unknown=unknown, **options)


def test_each_run_is_moved_by_the_mean_of_its_controls():
    table, new = measured(8, 0), measured(4, 1, first=8)
    target = table.filter(kind="QC").select(NAMES).mean()

    def by_hand(rows):
        control = pl.col("kind") == "QC"
        moved = (
            pl.col(n) - pl.col(n).filter(control).mean().over("Lauf") + target[n][0] for n in NAMES
        )
        return rows.with_columns(moved).filter(~control)

    result, expected = classify(table, new), classify(by_hand(table), by_hand(new), controls=None)
    assert (result.summary["classes"], result.summary["rows"]) == ([*"abc"], 240)
    assert np.allclose(result.rows["probability"], expected.rows["probability"])
    assert result.summary["accuracy"] == expected.summary["accuracy"]
    assert result.summary["test"]["accuracy"] > 0.85
    assert "a control" in [entry["fate"] for entry in result.summary["input"]["ledger"]]
    assert "controls" in [picture.name for picture in result.gallery.pictures]


def test_runs_that_differ_in_gain_are_aligned_by_a_factor():
    result = classify(measured(8, 0, 0, 0.15), measured(4, 1, 0, 0.15, first=8))
    assert "factors" in result.summary["controls"]["runs"][0]
    assert result.summary["test"]["accuracy"] > 0.85


def test_a_saved_model_aligns_the_next_run(tmp_path):
    new = measured(2, 1)  # Its runs have the names of two of the references'.
    result = classify(measured(8, 0), new, save=tmp_path / "m.covaria", report=tmp_path / "r.html")
    assert cv.predict(tmp_path / "m.covaria", new).rows.equals(result.rows)
    one_run = cv.predict(tmp_path / "m.covaria", new[:35].drop("Lauf"))
    assert np.allclose(one_run.rows["probability"], result.rows["probability"][:30])
    with pytest.raises(cv.InputError, match="Every run needs a control"):
        cv.predict(tmp_path / "m.covaria", new[:-5])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"controls": "blank"}, "must name a class"), ({"batch": None}, "name their column")],
)
def test_controls_need_a_class_and_runs(options, message):
    with pytest.raises(cv.InputError, match=message):
        classify(measured(3, 0), **options)


@pytest.mark.parametrize("job", ["pca", "discriminant", "unmix"])
def test_other_jobs_align_their_runs_too(job):
    table = measured(6, 0).rename({"Lauf": "Run"})
    result = getattr(cv, job)(table, label="kind", controls="QC")
    assert (result.summary["rows"], result.summary["design"]["batch"]) == (180, "Run")
    assert result.study.run().rows.equals(result.rows)
