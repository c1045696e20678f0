"""Spectra and compositions, from the table to the saved model."""

import numpy as np
import polars as pl
import pytest

import covaria as cv
from tests.samples import close

AXIS = np.arange(900.0, 1800, 6)


def spectra(count, seed=0):
    """The classes differ at 1400, under a gain and a baseline of each row's own."""
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    peaks = np.exp(-(((AXIS - np.array([[1100], [1650], [1400]])) / [[60], [60], [15]]) ** 2))
    heights = np.column_stack([1 + random.normal(size=(count, 2)) / 30, 0.2 + 0.05 * y])
    X = heights @ peaks + random.normal(size=(count, len(AXIS))) / 300
    X = X * random.uniform(0.5, 2, (count, 1)) + random.uniform(1, 2, (count, 1))
    return pl.DataFrame(X, [f"{x:g}" for x in AXIS]).with_columns(kind=np.array(["a", "b"])[y])


def compositions(count, dilution, seed=0):
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    X = np.exp(random.normal(size=(count, 3)) / 30 + np.outer(y, [0.3, 0, -0.2])) * dilution
    return pl.DataFrame(X, ["Rb", "Sr", "Zr"]).with_columns(kind=np.array(["a", "b"])[y])


def test_a_spectrum_is_explained_by_its_bands():
    result = cv.classify(spectra(40), label="kind", cv=3)
    first = result.summary["deciding_bands"][0]
    assert 1350 < first["low"] < 1400 < first["high"] < 1450
    assert "The bands that decide most" in result.details


@pytest.mark.parametrize(
    "options",
    [{}, {"transform": "snv,d1"}, {"transform": "d2,snv", "range": "1000-1500"}, {"pls": 4}],
    ids=str,
)
def test_spectra_with_gaps_get_the_same_answers_from_a_saved_model(options, tmp_path):
    new, path = spectra(20, seed=1), tmp_path / "model"
    unknown = new.drop("kind")
    unknown[0, "1104"] = unknown[1, "1398"] = None
    result = cv.classify(
        spectra(40), label="kind", unknown=unknown, cv="none", save=path, **options
    )
    assert (result.rows["nearest"] == new["kind"]).mean() >= 0.85
    close(cv.predict(path, unknown).rows["probability"], result.rows["probability"], 1e-6)


@pytest.mark.parametrize("options", [{"transform": "clr"}, {"ratio": "Rb:Sr,Zr:Sr"}], ids=str)
def test_diluted_unknowns_fit_their_classes(options, tmp_path):
    new, path = compositions(40, dilution=0.1, seed=1), tmp_path / "model"
    cv.classify(compositions(60, 1), label="kind", cv="none", save=path, **options)
    assert (cv.predict(path, new.drop("kind")).rows["assigned"] == new["kind"]).sum() >= 37


@pytest.mark.parametrize("options", [{"pls": 3}, {"select": 5}], ids=str)
def test_features_chosen_from_noise_give_neither_accuracy_nor_confidence(options):
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(160, 200)))
    table = X[:60].with_columns(kind=np.array(["a", "b"])[np.arange(60) % 2])
    result = cv.classify(table, label="kind", unknown=X[60:], cv=5, **options)
    assert result.summary["accuracy"] < 0.68
    assert result.rows["probability"].mean() < 0.7


@pytest.mark.parametrize("table", ["oslo-rock", "diabetes", "olitos"])
def test_the_default_beats_lda_and_qda_on_skewed_tables(shared_data, table):
    frame = pl.read_csv(shared_data / "panel" / f"{table}.csv.gz", infer_schema_length=None)
    default, *others = (
        cv.classify(frame, label="label", priors="shares", cv=5, method=method).summary["accuracy"]
        for method in ("auto", "lda", "qda")
    )
    assert default > max(others)


def test_the_default_beats_lda_and_qda_on_overlapping_ore_fields(shared_data):
    ores, new = (pl.read_csv(shared_data / "lead" / name) for name in ("ores.csv", "held-out.csv"))
    kinds = cv.AutoClassifier, cv.LinearDiscriminantAnalysis, cv.QuadraticDiscriminantAnalysis
    default, *others = (
        kind().fit(ores[:, 2:], ores["Region"]).score(new[:, 2:], new["Region"]) for kind in kinds
    )
    assert default > max(others)
