import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.core.arrays.rows import Rows
from covaria.core.moments.folds import assign_folds
from covaria.tables import dataset
from tests.samples import blobs, close


def table(X, y):
    labels = np.array(["A", "B", "C", "D"])[y]
    columns = {f"m{at}": column for at, column in enumerate(X.T)}
    return pl.DataFrame({"source": labels, **columns}).fill_nan(None)


def blanked(X, share, seed=0):
    gaps = np.random.default_rng(seed).random(X.shape) < share
    gaps[gaps.all(axis=1), 0] = False
    return np.where(gaps, np.nan, X)


@pytest.fixture
def cases(shared_data):
    return shared_data.parent / "cases"


@pytest.mark.parametrize(
    ("name", "lines", "misfit"),
    [
        ("sentinel", [4, 22, 37], "U00"),
        ("missing_code", [4, 16], "u2"),
    ],
)
def test_wild_cells_are_named_and_widen_no_class(cases, name, lines, misfit):
    result = cv.classify(cases / f"{name}.csv", label="Source")
    found = [(cell["line"], cell["column"]) for cell in result.summary["wild_cells"]]
    assert found == [(line, "Sr") for line in lines]
    assert result.rows.filter(pl.col("assigned").is_null())["id"].to_list() == [misfit]
    assert "counted as not measured" in result.details


def test_three_slips_in_few_rows_are_listed_but_kept(cases):
    summary = cv.classify(cases / "typos.csv", label="Source").summary
    found = [(cell["line"], cell["column"]) for cell in summary["wild_cells"]]
    assert (found, summary["stray_row_count"]) == ([(4, "Sr"), (22, "Sr"), (37, "Sr")], 0)


def test_a_textbook_method_keeps_its_wild_cells_but_names_them(cases):
    result = cv.classify(cases / "sentinel.csv", label="Source", method="lda")
    assert result.model.moments_.means[:, 1].max() < 50
    assert (result.summary["wild_cell_count"], result.summary["wild_cells_set_aside"]) == (3, False)
    assert "--missing -999" in str(result) or "missing='-999'" in str(result)


def test_position_year_and_counting_time_earn_nothing(cases):
    summary = cv.classify(cases / "metadata.csv", label="Source").summary
    assert summary["features"] == ["Rb", "Sr", "Zr"]
    assert summary["interval"][0] < summary["chance"]


def test_a_give_away_that_no_name_betrays_is_shown_up():
    X, y = blobs(30, 3)
    X = np.column_stack([np.random.default_rng(0).permutation(X), X[:, 0] + 40 * y])
    result = cv.classify(table(X, y), label="source")
    assert result.summary["accuracy"] == 1
    assert result.summary["accuracy_without"]["m3"] < 0.5
    assert "rests on m3" in result.details


def test_a_held_out_row_is_judged_as_the_same_row_is_as_an_unknown(tmp_path):
    X, y = blobs()
    X += 20
    X[:9, 1], X[9:14, 2], X[14, 0] = -999, 0, 2000
    frame, out = (
        table(X, y).with_columns(id=pl.int_range(120).cast(str) + "r"),
        tmp_path / "out.csv",
    )
    cv.classify(frame, label="source", cv=3, out_references=out)
    held = assign_folds(Rows.of(X, frame["source"]), 3, 0) == 0
    unknown = cv.classify(
        frame.filter(~held), label="source", unknown=frame.filter(held), cv="none"
    )
    figures = pl.col("^(typicality|probability)_.*$")
    close(pl.read_csv(out).filter(held).select(figures), unknown.rows.select(figures), 1e-5)


def test_a_stray_row_is_one_entry():
    X, y = blobs()
    X[7] += [100, 100, 100, 300]
    summary = cv.classify(table(X, y), label="source", cv="none").summary
    assert [cell["column"] for cell in summary["wild_cells"]] == ["m3"]
    assert (summary["wild_cell_count"], summary["stray_row_count"]) == (0, 1)


@pytest.mark.parametrize("method", ["auto", "lda", "qda", "sebestyen", "prototypes"])
def test_filling_leaks_no_label_into_the_validation(method):
    X, y = np.random.default_rng(0).normal(size=(90, 6)), np.arange(90) % 2
    summary = cv.classify(table(blanked(X, 0.5), y), label="source", method=method, cv=3).summary
    assert summary["rows"] == 90
    assert sum(summary["filled_gaps"].values()) == np.isnan(blanked(X, 0.5)).sum()
    assert summary["accuracy"] < 0.65


def test_a_streamed_table_gives_the_same_account(tmp_path, monkeypatch):
    X, y = blobs(100)
    X[[5, 250], 2] = 9999
    X[10:200:10, 0] = np.nan
    table(X, y).write_csv(path := tmp_path / "table.csv")
    held = cv.classify(path, label="source", cv="none")
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 50)
    streamed = cv.classify(path, label="source", cv="none")
    assert [cell["line"] for cell in streamed.summary["wild_cells"]] == [7, 252]
    assert streamed.summary["filled_gaps"] == held.summary["filled_gaps"] == {"m0": 19}
    close(streamed.model.predict_proba(X[:4]), held.model.predict_proba(X[:4]), 1e-6)


def test_components_of_incomplete_rows_are_those_of_the_complete_table():
    X, y = blobs(300, 6)
    X += 3 * X[:, :1]
    whole, gappy = (cv.pca(table(each, y), label="source") for each in (X, blanked(X, 0.2)))
    ratios = gappy.model.explained_variance_ / whole.model.explained_variance_
    assert 0.85 < ratios.min() <= ratios.max() < 1.2
    assert np.corrcoef(whole.rows["PC1"], gappy.rows["PC1"])[0, 1] > 0.99


def test_filled_cells_are_no_evidence_in_a_discriminant_analysis():
    random, y, found = np.random.default_rng(0), np.arange(120) % 4, []
    for seed in range(20):
        X = blanked(random.normal(size=(120, 5)), 0.3, seed)
        statistics = cv.discriminant(table(X, y), label="source").summary["statistics"]
        found.append(statistics["chi_square"][0] / statistics["degrees_of_freedom"][0])
    assert 0.75 < np.mean(found) < 1.2


def test_skeletons_need_no_option_but_the_label(shared_data):
    summary = cv.classify(shared_data / "skeletons" / "Goldman.csv", label="Sex", cv="none").summary
    assert (summary["rows"], summary["classes"]) == (1538, ["0", "1"])
    assert summary["incomplete_rows"] > 900
    assert "FHD" in next(iter(summary["deciding_columns"]))


def test_real_tables_lose_little_to_gaps_and_less_to_codes(shared_data):
    random, errors = np.random.default_rng(0), []
    for name in ("olive-areas", "oslo-plants", "wine27", "skulls", "vessels"):
        frame = pl.read_csv(shared_data / "panel" / f"{name}.csv.gz", infer_schema_length=None)
        X, y = frame.drop("label").to_numpy() * 1.0, frame["label"].to_numpy()
        lots, test = random.random(X.shape), np.arange(len(y)) % 3 == 0
        gappy, dirty = (
            blanked(X, 0.2),
            np.where(lots < 0.01, -999, X),
        )
        clean, *others = (cv.AutoClassifier().fit(V[~test], y[~test]) for V in (X, gappy, dirty))
        pairs = [(clean, gappy), (others[0], gappy), (clean, X), (others[1], X)]
        errors.append([1 - model.score(rows[test], y[test]) for model, rows in pairs])
    ceiling, from_gaps, usual, from_dirt = np.mean(errors, axis=0)
    assert from_gaps < ceiling + 0.02
    assert from_dirt < usual + 0.01
