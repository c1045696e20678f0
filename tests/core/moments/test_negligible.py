import numpy as np
import pytest
from sklearn.base import clone

import covaria as cv
from covaria.steps.projections import Components
from tests.samples import LDA, QDA, Prototypes, Sebestyen, blobs, close

WIDTH = 120


def embeddings(size):
    """Rows of unit length, with three columns that a network has switched off."""
    X, y = blobs(size + 70, WIDTH)
    X += 0.2 * np.random.default_rng(0).standard_normal((3, WIDTH))[y]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    X[:, :3] = X[:, :3] * [1e-32, 1e-32, 5e-8] + [0, 0, 3e-8]
    X = X.astype(np.float32)
    return X[210:], y[210:], X[:210], y[:210]


@pytest.mark.parametrize(
    "estimator",
    [
        LDA(),
        QDA(),
        Sebestyen(),
        Prototypes(6),
        cv.AutoClassifier(),
        LDA(preprocess=[Components(10)]),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("size", "stored"), [(30, "f4"), (150, "f4"), (150, "f2")])
def test_rounding_in_columns_of_zeros_changes_no_verdict(estimator, size, stored, tmp_path):
    X, y, new, _ = embeddings(size)
    cv.save(clone(estimator).fit(X.astype(stored), y), tmp_path / "model")
    model = cv.load(tmp_path / "model")
    found = model.assign(new)
    assert found.fits.mean() > 0.9
    for rounded in (new.astype(np.float16), new + np.random.default_rng(0).normal(0, 1e-7, WIDTH)):
        assert (model.assign(rounded).verdict != found.verdict).mean() < 0.005
        assert (model.predict(rounded) != found.nearest).mean() < 0.005
    new[:, 0] = 0.1
    assert not model.assign(new).fits.any()


def test_such_columns_count_for_nothing_and_the_model_says_so():
    X, y, new, _ = embeddings(150)
    close(LDA().fit(X, y).distances(new), LDA().fit(X[:, 3:], y).distances(new[:, 3:]), 1e-4)
    assert "3 columns were zero but for rounding" in " ".join(LDA().fit(X, y)._model.describe())


def test_the_default_finds_them_in_a_table_with_gaps():
    X, y, new, _ = embeddings(150)
    X[np.random.default_rng(0).random(X.shape) < 0.01] = np.nan
    assert cv.AutoClassifier().fit(X, y).assign(new + 1e-7).fits.mean() > 0.9


@pytest.mark.parametrize(
    "units",
    [[1e-9] + [1] * 12, [1e-9] + [1] * 60, np.logspace(-9, 3, 200), np.full(200, 1e-12)],
    ids=["few", "dozens", "all unlike", "all tiny"],
)
def test_columns_that_differ_in_their_units_keep_their_answers(units):
    X, y = blobs(150, len(units))
    close(LDA().fit(X * units, y).distances(X * units), LDA().fit(X, y).distances(X), 1e-6)


def test_a_tiny_column_that_tells_the_classes_apart_is_kept():
    y = np.arange(900) % 3
    X = np.random.default_rng(0).standard_normal((900, WIDTH))
    X[:, 0] = 1e-9 * (X[:, 0] + 6 * y)
    assert LDA().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95
