import numpy as np
import polars as pl
import pytest

import covaria as cv
from tests.samples import CLASSIFIERS, LDA, QDA, blobs


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("shape", [(30, 4), (8, 50)])
def test_a_row_that_leaves_a_constant_column_is_a_misfit_because_of_it(kind, shape, tmp_path):
    X, y = blobs(*shape)
    X[:, 2] = 0.1
    rows = X[[0, 0, 0, 0]]
    rows[1, 2], rows[2:, 2], rows[3, 0] = np.float32(0.1), 0.11, np.nan
    cv.save(kind().fit(X, y), tmp_path / "model")
    model = cv.load(tmp_path / "model")
    found = model.assign(rows)
    assert found.fits.tolist() == [True, True, False, False]
    assert found.blamed[2:, 0].tolist() == [2, 2]
    assert not model.typicality(rows[2:3]).any()


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_a_row_that_breaks_an_exact_relation_is_a_misfit(kind):
    X, y = blobs()
    X[:, 3] = X[:, 0] + X[:, 1]
    rows = X[:2].round(3)
    rows[1] += [-0.2, -0.2, 0, 0.2]
    found = kind().fit(X, y).assign(rows)
    assert found.fits.tolist() == [True, False]
    assert set(found.blamed[1]) == {0, 1, 3}


def test_a_word_that_no_reference_used_makes_no_misfit():
    random, y = np.random.default_rng(0), np.arange(700) % 2
    X = random.poisson(20 / np.arange(1, 1501) ** 1.2, (700, 1500)).astype(float)
    assert (X[100:, ~X[:100].any(axis=0)] > 0).any(axis=1).mean() > 0.8
    assert LDA().fit(X[:100], y[:100]).assign(X[100:]).fits.mean() > 0.95


@pytest.mark.parametrize("method", ["lda", "qda", "sebestyen", "grouped", "rda", "prototypes"])
def test_tin_in_an_unknown_is_named(shared_data, method):
    rows = cv.classify(
        shared_data.parent / "cases/constant.csv", label="Source", method=method
    ).rows
    tin = rows.filter(pl.col("id") == "U00").row(0, named=True)
    assert (tin["assigned"], tin["misfit_columns"]) == (None, "Sn")
