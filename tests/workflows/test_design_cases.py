"""Small tables whose rows are not independent, and the answers that they must get."""

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.workflows.watcher import Watcher


@pytest.fixture
def cases(shared_data):
    return shared_data.parent / "cases" / "design"


def classify(cases, name, label="source", **options):
    others = [*cases.glob(f"{name}_test.csv"), *cases.glob(f"{name}_unknown.csv"), None]
    return cv.classify(cases / f"{name}.csv", label=label, unknown=others[0], **options)


def opening(result):
    """The findings that come before the answer."""
    parts = (part for section in result.sections for part in section.parts)
    return " ".join(part.text for part in parts if getattr(part, "opens", False))


def test_sex_is_neither_a_sample_nor_a_run(cases):
    result = classify(cases, "sexes", "Pop")
    assert result.summary["accuracy"] == pytest.approx(0.62, abs=0.07)
    assert (result.summary["design"]["samples"], result.summary["design"]["batch"]) == (None, None)
    assert (len(result.rows), result.samples) == (12, None)
    assert cv.classify(cases / "sexes.csv", label="Pop", cv=None).study.design["batch"] == "none"


def test_a_comment_averages_no_rows():
    random, row = np.random.default_rng(0), np.arange(90)
    is_ok = (row < 30) & (row % 6 > 0)
    values = random.normal(size=(90, 5)) * np.where(is_ok, 0.3, 1)[:, None] + row[:, None] // 30
    table = pl.DataFrame(values).with_columns(source=row // 30, Comment=np.where(is_ok, "ok", ""))
    result = cv.classify(table, label="source", unknown=table[:12].drop("source"), method="lda")
    assert (result.samples, result.summary["design"]["averaged"]) == (None, False)
    assert sum(map(sum, result.summary["confusion"])) == 90


def test_the_sites_of_the_pottery_average_no_rows(shared_data):
    result = cv.classify(shared_data / "pottery" / "INAA_test.csv", label="Ware", method="lda")
    assert not result.summary["design"]["averaged"]
    assert result.summary["confusion"] is not None
    assert (result.summary["by_reading"] or {"within_share": 0})["within_share"] == 0


def test_numbered_unknowns_are_not_readings_of_their_year(cases):
    result = classify(cases, "stems")
    assert result.summary["design"]["averaged"]
    assert (len(result.rows), result.summary["samples"]) == (10, None)


def test_a_persons_visits_share_a_fold(cases):
    study = cv.Study.of("classify", table=cases / "visits.csv", label="Class")
    with study.kind(study, {}, Watcher(), "").read() as source:
        persons = source.held.ids.str.replace(r"t\d", "")
        rows = pl.DataFrame({"person": persons, "unit": source.held.replicates})
    assert rows.n_unique() == rows["person"].n_unique() == rows["unit"].n_unique()


@pytest.mark.parametrize("name", ["stones", "twins", "runs"])
def test_members_from_new_specimens_and_runs_are_seldom_ruled_out(cases, name):
    summary = classify(cases, name).summary
    assert summary["test"]["own_class_excluded"] <= 0.05
    assert summary["own_class_excluded"] <= 0.05
    assert summary["interval"][0] < summary["test"]["accuracy"]


def test_rows_that_are_alike_in_order_open_the_answer_and_change_no_verdict(cases):
    result = classify(cases, "loose_twins")
    [blocks] = result.summary["by_group"]
    assert blocks["accuracy"] < result.summary["interval"][0]
    assert f"{blocks['accuracy']:.0%} right" in opening(result)
    table = cases / "loose_twins.csv"
    plain = cv.classify(table, label="source", replicates="none")
    assert cv.predict(result, table).rows.equals(cv.predict(plain, table).rows)


@pytest.mark.parametrize(
    ("name", "columns"), [("confounded", ["Batch", "Date"]), ("drift", ["Time"])]
)
def test_classes_that_cannot_be_told_from_their_runs_open_the_answer(cases, name, columns):
    result = classify(cases, name)
    assert sorted(result.summary["design"]["confounded"]) == columns
    assert "cannot be told apart" in opening(result)
    assert "cannot be told apart" in " ".join(repr(result).split())[:200]


def test_readings_of_one_cloud_are_one_group(cases):
    summary = cv.group(cases / "one_cloud_read_six_times.csv").summary
    assert (summary["groups"], summary["design"]["samples"]) == (1, "Sample")


def test_items_that_were_read_on_several_days_mislead_as_often_as_stated(cases):
    result = cv.compare(cases / "days.csv", label="source", unknown=cases / "days_case.csv")
    numbers = [pl.col(side).str.extract(r"(\d+)") for side in ("first", "second")]
    same = result.rows.filter(numbers[0] == numbers[1])["log10_lr"]
    assert (len(same), result.summary["design"]["batch"]) == (60, "Date")
    assert result.summary["misleading_same_source"] == pytest.approx((same < 0).mean(), abs=0.07)


def test_groups_that_were_found_in_these_rows_prove_nothing(cases, tmp_path):
    cv.group(cases / "one_cloud.csv", groups=3, out=tmp_path / "g.csv")
    assert "these very rows" in opening(cv.classify(tmp_path / "g.csv", label="group"))


def test_standards_are_not_matched_by_row_counters(cases):
    with pytest.raises(cv.InputError, match="only counts their rows") as caught:
        classify(cases, "counted", standards=cases / "counted_standards.csv")
    assert caught.value.options == (("id", "No"),)


def test_standards_whose_numbers_restart_are_matched_within_the_class(cases):
    standards = pl.read_csv(cases / "restarting_standards.csv")
    result = classify(cases, "restarting", standards=standards)
    assert result.summary["standards"]["used"][0] == "1 of A"
    assert result.rows["assigned"].to_list() == [name[1] for name in result.rows["id"]]
    with pytest.raises(cv.InputError, match="Give each standard its class"):
        classify(cases, "restarting", standards=standards.drop("source"))


def test_a_class_of_three_is_named_and_the_instrument_is_not_blamed(cases):
    result = classify(cases, "small_class")
    assert result.summary["design"]["small_classes"] == ["C"]
    assert (result.rows["verdict"] == "none").sum() <= 10
    assert not result.summary["common_shift"]


def test_a_true_delta_of_nines_is_judged_as_its_neighbour_is(cases):
    unknown = pl.read_csv(cases / "delta_unknown.csv")
    assert -9.9 in unknown["d13C"]
    found, expected = (
        cv.classify(cases / "delta.csv", label="source", unknown=table).rows
        for table in (unknown, unknown.with_columns(pl.col("d13C").replace(-9.9, -9.8)))
    )
    assert found.select("verdict", "nearest").equals(expected.select("verdict", "nearest"))
    assert found["typicality"].to_numpy() == pytest.approx(expected["typicality"], abs=0.005)


def test_one_remark_on_some_rows_groups_nothing():
    random = np.random.default_rng(0)
    values, codes = random.normal(size=(120, 2)), np.arange(120) % 2
    values[:40] = values[:40] / 5 + 3
    table = pl.DataFrame(values + codes[:, None]).with_columns(
        source=np.array([*"AB"])[codes], Comment=pl.Series(["weathered"] * 40 + [None] * 80)
    )
    design = cv.classify(table, label="source", method="lda").summary["design"]
    assert (design["samples"], design["batch"]) == (None, None)
