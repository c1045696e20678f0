"""What the default says about itself holds on new rows, and no far cell passes."""

import numpy as np
import polars as pl
import pytest

import covaria as cv
from benchmarks.dirt import DIRT, stated_and_true
from tests.samples import close


@pytest.fixture
def cases(shared_data):
    return shared_data.parent / "cases"


def verdicts(result):
    return dict(result.rows.select("id", "verdict").iter_rows())


def test_true_zeros_get_the_stated_figures(cases):
    result = cv.classify(cases / "true_zeros.csv", label="Source")
    stated, rows = result.summary, result.rows
    right = (rows["nearest"].to_numpy() == np.repeat(stated["classes"], 300)).mean()
    error = np.sqrt(right * (1 - right) * (1 / stated["rows"] + 1 / len(rows)))
    # Each fold is fitted to fewer rows, so the stated accuracy errs on the low side.
    assert right - 3 * error < stated["accuracy"] < right + 2 * error
    assert (rows["verdict"] == "none").mean() < stated["own_class_excluded"] + 0.02


@pytest.mark.parametrize("kind", [*DIRT][2:])
def test_dirt_does_not_flatter_the_stated_figures(kind):
    stated, true, stated_none, true_none = np.mean([stated_and_true(kind, s) for s in range(4)], 0)
    assert stated == pytest.approx(true, abs=0.03)
    assert stated_none == pytest.approx(true_none, abs=0.02)


def test_a_rare_subgroup_is_part_of_its_class(cases):
    result = cv.classify(cases / "rare_subgroup.csv", label="Source")
    assert result.summary["stray_row_count"] == 0
    assert result.summary["verdicts"]["none"] <= 1


def test_toolstone_fits_none_only_where_every_class_is_ruled_out(shared_data):
    folder = shared_data / "toolstone"
    # Most sources come from few runs, so nothing is ruled out at 0.01.
    result = cv.classify(
        folder / "sources.csv", label="Locality", unknown=folder / "unknowns.csv", alpha=0.1
    )
    greatest = result.rows.select(pl.max_horizontal(pl.col("^typicality_.*$"))).to_series()
    assert ((greatest < 0.1) == (result.rows["verdict"] == "none")).all()
    assert verdicts(result)["dhrl83-b-007"] == "none"


@pytest.mark.parametrize("transform", [None, "scale"])
@pytest.mark.parametrize("name", ["olitos", "spam", "phenyl"])
def test_a_cell_of_a_hundred_times_the_greatest_fits_no_class(shared_data, name, transform):
    table = pl.read_csv(shared_data / "panel" / f"{name}.csv.gz", infer_schema_length=None)
    X, y = table.drop("label").to_numpy() * 1.0, table["label"].to_numpy()
    kind = cv.AutoClassifier if transform is None else cv.LinearDiscriminantAnalysis
    model, columns = kind(preprocess=transform).fit(X[::2], y[::2]), np.flatnonzero(X.max(0) > 0)
    rows = X[1::2].take(columns, axis=0, mode="wrap")
    rows[range(len(columns)), columns] = 100 * X.max(axis=0)[columns]
    assert not model.assign(rows).fits.any()
    assert model.typicality(rows).max() < 0.01


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"transform": "log"},
        {"method": "lda", "log": True},
        {"select": 1},
        {"pca": 2},
        {"method": "prototypes", "log": True},
    ],
    ids=str,
)
def test_a_far_cell_is_named_whatever_the_scale_and_beside_a_gap(options, tmp_path):
    random, y = np.random.default_rng(0), np.arange(120) % 2
    X = np.exp(random.normal(0, 2, (120, 4)) + 9 * np.outer(y, [1, 0, 0, 0]))
    new = X[:2].copy()
    new[:, 3], new[1, 1] = 100 * X[:, 3].max(), np.nan
    table, unknown = pl.DataFrame(X, [*"abcd"]).with_columns(kind=y), pl.DataFrame(new, [*"abcd"])
    cv.classify(table, label="kind", cv="none", save=tmp_path / "model", **options)
    rows = cv.predict(tmp_path / "model", unknown).rows
    assert rows.select("verdict", "misfit_columns").rows() == [("none", "d")] * 2


def test_an_adulterant_in_a_column_too_sparse_to_fit_is_caught(cases):
    assert verdicts(cv.classify(cases / "sparse_adulterant.csv", label="Source"))["u0"] == "none"


def test_a_loaded_model_catches_what_no_reference_holds_as_the_command_does(cases, tmp_path):
    unknown, path = cases / "undetected_unknown.csv", tmp_path / "model"
    result = cv.classify(cases / "undetected.csv", label="Source", unknown=unknown, save=path)
    model, frame = cv.load(path), pl.read_csv(unknown)
    rows = result.rows.tail(len(frame))
    assert model.assign(frame).verdict.tolist() == rows["verdict"].to_list()
    assert model.assign(frame).verdict[0] == "none"
    close(model.typicality(frame), rows.select("^typicality_.*$").to_numpy())


@pytest.mark.parametrize(("count", "width", "scale"), [(3, 2, abs), (3, 5, abs), (5, 5, np.exp)])
def test_a_few_references_give_wide_limits(count, width, scale):
    tables = scale(np.random.default_rng(0).normal(5, 1, (100, count + 200, width)))
    rejected = [cv.NoveltyDetector().fit(X[:count]).predict(X[count:]) < 0 for X in tables]
    assert np.mean(rejected) < 0.03


@pytest.mark.parametrize("width", [30, 200])
def test_more_rows_do_not_make_a_saved_model_of_noise_sure(width, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(560, width)), np.arange(560) % 2
    table = pl.DataFrame(X)
    cv.classify(table[:58].with_columns(kind=y[:58]), label="kind", pls=3, save=tmp_path / "model")
    model = cv.load(tmp_path / "model").partial_fit(table[58:60], y[58:60].astype(str))
    assert model.predict_proba(table[60:]).max() < 0.99


def test_an_option_that_changes_the_method_says_so():
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    result = cv.classify(pl.DataFrame(X).with_columns(kind=y), label="kind", pca=2, cv="none")
    assert "With `pca`, the method is regularised discriminant analysis" in str(result)
