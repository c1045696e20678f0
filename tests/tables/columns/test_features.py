"""Values below a detection limit, and zeros that may mean "not measured"."""

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.tables import dataset
from covaria.tables.formats import delimited
from covaria.tables.options import ReadOptions


@pytest.fixture
def cases(shared_data, monkeypatch):
    monkeypatch.chdir(shared_data.parent / "cases/design")


def said(result):
    return " ".join(result.details.split())


@pytest.mark.usefixtures("cases")
class TestCases:
    def test_an_unknowns_high_limit_is_no_measurement(self, tmp_path):
        options = {"label": "source", "unknown": "limits_unknown.csv", "save": tmp_path / "model"}
        first = cv.classify("limits.csv", **options)
        for result in (first, cv.predict(tmp_path / "model", "limits_unknown.csv")):
            row = result.rows.row(0, named=True)
            assert row["probability"] < 0.8
            assert {"A", "B"} <= {*row["candidates"].replace(",", " ").replace(";", " ").split()}
            assert "In Sr, a limit above" in said(result)

    def test_two_labs_limits_give_no_class_away(self):
        assert cv.classify("two_limits.csv", label="source").summary["accuracy"] < 0.7

    def test_blocks_of_zeros_are_asked_about_and_both_answers_work(self):
        with pytest.raises(cv.InputError, match="blocks of zeros in 'f', 'g', 'h'") as asked:
            cv.classify("unmeasured_zeros.csv", label="Pop")
        tables = (cv.pca("unmeasured_zeros.csv", missing=code) for _, code in asked.value.options)
        assert [each.summary["input"]["missing_codes"].get("f") for each in tables] == [94, None]


def two_labs(rows):
    """Like samples from two labs, whose limits are 5 and 10."""
    values, limits = np.random.default_rng(0).lognormal(2, 0.7, rows), np.repeat([5, 10], rows // 2)
    cells = [f"<{low}" if x < low else str(x) for x, low in zip(values, limits, strict=True)]
    return pl.DataFrame({"Th": cells}), np.where(values < 10, 5, values)


@pytest.mark.parametrize("cells", [10**6, 50])
def test_a_column_is_censored_at_its_highest_limit(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(dataset, "MEMORY_CELLS", cells)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    table, expected = two_labs(200)
    table.write_csv(tmp_path / "a.csv")
    data = dataset.open_dataset(tmp_path / "a.csv", dataset.Selection(), ReadOptions())
    assert data.summarise(lambda batch: batch.values[:, 0].tolist(), list.__add__) == [*expected]
    assert "highest detection limit, 10" in data.notes.ledger.remarks[0]
    assert cv.read_table(table)["Th"].to_list() == [*expected]


def test_a_saved_model_censors_new_rows_as_it_did_the_references(tmp_path):
    cv.pca(two_labs(60)[0], save=tmp_path / "model")
    new = pl.DataFrame({"Th": ["5", "<2", "7.5", "<10", "n.d.", "11"]})
    scores = cv.predict(tmp_path / "model", new).rows["PC1"]
    assert scores.rle().struct["len"].to_list() == [5, 1]


def test_one_freak_limit_is_a_gap_and_spares_the_column():
    table = pl.DataFrame({"Sr": ["<50", "<2", *map(str, range(10, 30))]})
    assert cv.read_table(table)["Sr"].to_list() == [None, 1, *range(10, 30)]


@pytest.mark.parametrize(
    ("zeros", "mean", "asks"),
    [
        (np.s_[:12, 0], 50, True),
        (np.s_[::3, :2], 50, True),
        (np.s_[::5, :2], 50, False),
        (np.s_[:12, :2], 0, False),
    ],
)
def test_only_zeros_in_blocks_and_apart_from_the_values_are_asked_about(zeros, mean, asks):
    values = abs(np.random.default_rng(0).normal(mean, 5, (60, 3)))
    values[zeros] = 0
    table = pl.DataFrame(values, list("abc")).with_columns(kind=np.tile(list("pqr"), 20))
    if asks:
        with pytest.raises(cv.InputError, match="blocks of zeros"):
            cv.discriminant(table, label="kind")
    else:
        assert cv.discriminant(table, label="kind").summary["rows"] == 60
