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
