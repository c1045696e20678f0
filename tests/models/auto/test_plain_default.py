import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covaria as cv
from tests.models.auto import plain_default
from tests.samples import blobs

DOCS = Path(__file__).parents[3] / "docs"
TABLES = "diabetes fish olitos olive-areas oslo-plants oslo-rock skulls vessels waveform wine27"


def assert_agree(X, y):
    is_new = np.arange(len(y)) % 4 == 0
    new = X[is_new]
    new[:12, 0] += np.geomspace(0.1, 100, 12) * np.ptp(X[:, 0])
    probabilities, typicalities = plain_default.classify(X[~is_new], y[~is_new], new)
    found = cv.AutoClassifier().fit(X[~is_new], y[~is_new]).assign(new)
    np.testing.assert_allclose(found.probabilities, probabilities, atol=1e-3)
    np.testing.assert_allclose(found.typicalities, typicalities, rtol=1e-4, atol=1e-12)
    assert not typicalities[11].any()


@pytest.mark.parametrize("name", TABLES.split())
def test_it_agrees_with_the_estimator_on_real_tables(name, shared_data):
    table = pl.read_csv(shared_data / "panel" / f"{name}.csv.gz", infer_schema_length=None)
    X = table.drop("label").to_numpy().astype(float)
    assert_agree(X, np.unique_inverse(table["label"].to_numpy())[1])


@pytest.mark.parametrize("shape", [(40, 4), (17, 60)])
def test_it_agrees_on_skewed_tables_with_a_slipped_decimal_point(shape):
    X, y = blobs(*shape)
    X = np.exp(X / 2)
    X[1, 1] *= 1000
    assert_agree(X, y)


def test_the_manual_shows_it_and_counts_its_numbers():
    code, page = Path(plain_default.__file__).read_text(), (DOCS / "default.md").read_text("utf-8")
    assert len(code.splitlines()) <= 200
    assert code in (DOCS / "default-in-numpy.md").read_text("utf-8")
    count = len(re.findall(r"\*\*(?:\d|half)[^*]*\*\*", page))
    assert count <= 30
    assert f"has {count} hand-set numbers" in page
