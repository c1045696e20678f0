"""The roles of columns."""

import numpy as np
import polars as pl
import pytest

from covaria.app.roles import Role, of_columns
from covaria.core.errors import InputError


@pytest.fixture
def readings(example):
    """Each sample twice, with a numeric code of its class and a column of notes."""
    table = pl.read_csv(example)[np.repeat(range(120), 2)].rename({"Sample": "Piece"})
    jitter = np.random.default_rng(0).normal(0, 0.1, len(table))
    more = {"Rb": pl.col("Rb") + jitter, "Lot": np.arange(240) // 60 * 7 % 5, "Note": pl.lit("ok")}
    table.with_columns(**more).write_csv(example)
    return example


def roles(study):
    assert study.work.ended.wait(120)
    return {name: role.names for name, role in of_columns(study.work).items()}


def test_roles_are_shown_before_anything_runs(visitor, readings):
    visitor.drop(readings)
    shown = "all => all.map(each => [each.name, each.value, each.matches('.guess')])"
    found = visitor.page.eval_on_selector_all("#grid select", shown)
    assert ["Rb", "measurement", False] in found
    assert ["Note", "left out", True] in found
    visitor.page.select_option("#set-method", "lda", force=True)
    visitor.role("Source", "label")
    assert visitor.study["label"] == "Source"
    assert visitor.text("#roles [data-role=replicates]") == "Sample: Piece guessed"


def test_a_guess_that_is_refused_does_not_come_back(study, readings):
    study.open(readings, method="lda", label="Source")
    assert "replicates" in roles(study)["Piece"]
    study.role("Piece", "id")
    assert study.result.study.settings["replicates"] == ("none",)
    assert of_columns(study.work)["Piece"] == Role(("id",))
    study.role("Piece", "replicates")
    assert roles(study)["Piece"] == ("id", "replicates")


def test_a_former_code_of_classes_is_no_measurement_until_it_is_made_one(study, readings):
    study.open(readings, method="lda", label="Lot")
    assert roles(study)["Lot"] == ("label",)
    study.role("Source", "label")
    assert "Lot" not in study.result.summary["features"]
    study.role("Lot", "measurement")
    assert "Lot" in study.result.summary["features"]


def test_one_measurement_stays(study, example):
    study.open(example, method="lda", label="Source", columns=["Rb"])
    assert study.result
    with pytest.raises(InputError, match="no measurement"):
        study.role("Rb", "left out")


def test_runs_and_their_controls_are_set_by_clicking(visitor, example, run):
    table = pl.read_csv(example)[:120].with_columns(Lot=pl.int_range(120) % 3)
    table.with_columns(pl.col("Rb") + 40 * pl.col("Lot")).write_csv(example)
    visitor.classify(example)
    assert visitor.page.locator("#set-controls").count() == 0
    visitor.role("Lot", "batch")
    visitor.pick("#set-controls", "Dome")
    assert (visitor.study["batch"], visitor.study["controls"]) == ("Lot", "Dome")
    visitor.colour("Lot (run)")
    assert visitor.explored == dict(table[:90]["Sample", "Lot"].cast(str).rows())
    visitor.choose("R1")
    visitor.page.wait_for_selector("#row th:text-is('corrected')")


def test_contents_are_set_by_clicking(visitor, shared_data):
    visitor.drop(*(shared_data / "diets" / f"geese_{n}.csv" for n in ("sources", "consumer")))
    visitor.click("Unmix")
    visitor.click("Sources")
    weighted, menus = visitor.rows(), visitor.page.locator("#of-contents select")
    assert "guessed" in visitor.text("#of-contents legend")
    menus.first.select_option("none")
    assert not visitor.rows().equals(weighted)
    for at, name in enumerate(["d15N", "Concd15N", "d13C", "Concd13C"]):
        menus.nth(at).select_option(name)
        visitor.settle()
    assert visitor.study["contents"] == ["d15N:Concd15N", "d13C:Concd13C"]
    assert visitor.rows().equals(weighted)


def test_a_column_of_the_file_takes_over_from_groups_that_were_found(study, example):
    study.open(example, method="lda")
    study.job("group")
    assert study.result
    study.adopt()
    assert study.result
    study.role("Source", "label")
    assert study.result.rows.height == 15
