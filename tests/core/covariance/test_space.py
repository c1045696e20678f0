"""Units, offsets, idle columns and the table's shape change no classifier's answer."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

from covaria import PCA, Moments
from covaria.core.arrays.rows import Rows
from tests.samples import (
    CLASSIFIERS,
    FROM_MOMENTS,
    LDA,
    QDA,
    RDA,
    TWO_DIAMONDS,
    Grouped,
    Prototypes,
    Sebestyen,
    blobs,
    close,
    diamond,
    labelled,
)

SHAPES = {"ample": (40, 4), "scarce": (8, 7), "wide": (8, 50)}


def assert_same_answers(first, rows, second, other_rows, tolerance=1e-6):
    assert first.predict(rows).tolist() == second.predict(other_rows).tolist()
    close(second.typicality(other_rows), first.typicality(rows), tolerance)
    if hasattr(first, "predict_proba"):
        close(second.predict_proba(other_rows), first.predict_proba(rows), tolerance)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_units_offsets_constants_and_order_never_matter(kind, shape):
    X, y = blobs(*SHAPES[shape])
    new = blobs(5, X.shape[1], seed=1)[0]
    factors = 10.0 ** np.random.default_rng(0).integers(-8, 9, X.shape[1])

    def changed(rows, constant):
        return np.column_stack([np.full(len(rows), constant), (rows + 1e4) * factors])

    other = kind().fit(changed(X, 0.1)[::-1], y[::-1])
    assert_same_answers(kind().fit(X, y), new, other, changed(new, 0.1))


@pytest.mark.parametrize("kind", [LDA, QDA, Sebestyen])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 1e-4)])
def test_a_redundant_column_changes_nothing(kind, dtype, tolerance):
    X, y = blobs()
    more = np.column_stack([X, X @ [0.1, 0.7, 0, -3], X[:, 0]]).astype(dtype)
    plain, redundant = kind().fit(X, y), kind().fit(more, y)
    assert not np.any(redundant.shrinkage_)
    assert_same_answers(plain, X, redundant, more, tolerance)
    close(redundant.distances(more), plain.distances(X), tolerance)


@pytest.mark.parametrize("kind", [LDA, QDA, Sebestyen, lambda: RDA(pooling=0.4, shrinkage=0.01)])
def test_the_row_span_gives_what_the_full_matrices_give(kind):
    X, y = blobs(9, 60)
    new, weights = blobs(5, 60, seed=1)[0], np.arange(len(y)) % 2 + 1.0
    spanned = kind().fit(X, y, weights)
    full = kind().fit_moments(Moments.of_rows(Rows.of(X, y, weights), keep=False))
    assert spanned.moments_.scatter.span(None)
    close(spanned.distances(new), full.distances(new), 1e-7)
    close(spanned.decision_function(new), full.decision_function(new), 1e-7)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("factors", [[1, 1], [1, 1e-6], [0.01, 1e-8]])
@pytest.mark.parametrize("shrinkage", ["as-needed", 0.2])
def test_two_diamonds_in_any_units(kind, factors, shrinkage):
    X, y = TWO_DIAMONDS
    model = kind(shrinkage=shrinkage).fit(X * factors, y)
    close(model.predict_proba(np.array([[0.5, 3]]) * factors)[0, 1], 0.997527, 1e-6)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("hidden", [False, True])
def test_a_gap_with_no_spread_is_the_best_feature(kind, shape, hidden):
    X, y = blobs(*SHAPES[shape], class_count=2)
    X[:, 0] = 0.5 * y + (X[:, 1] if hidden else 0)
    assert kind().fit(X, y).score(X, y) >= (0.9 if hidden else 1)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_flat_lone_and_spreadless_classes_get_an_answer(kind):
    flat = [[-2, 0], [-1, 0], [1, 0], [2, 0]]
    for classes in [
        (flat, diamond(0, 5)),
        (diamond(0, 0), [[9, 0]]),
        (diamond(0, 0), [[9, 0], [9, 0]]),
        ([[0, 1]], [[4, 0]], [[9, 9]]),
        (np.eye(50)[:1], np.eye(50)[1:2]),
    ]:
        X, y = labelled(*classes)
        model = kind().fit(X, y)
        assert model.predict(X).tolist() == y.tolist()
        assert np.isfinite(model.typicality(X + 0.1)).all()


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_ordinary_data_are_never_refused(kind, load):
    X, y = load(return_X_y=True)
    assert kind().fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("kind", FROM_MOMENTS)
def test_shrinkage_starts_below_twice_the_dimension_and_the_textbook_can_be_refused(kind):
    settings = {"n_groups": 3} if "n_groups" in kind().get_params() else {}
    enough = 5 if kind is LDA else 13
    assert not np.any(kind(**settings).fit(*blobs(enough, 6)).shrinkage_)
    assert np.all(kind(**settings).fit(*blobs(enough - 1, 6)).shrinkage_)
    assert np.all(kind(shrinkage="auto", **settings).fit(*blobs(50, 6)).shrinkage_)
    assert not np.any(kind(shrinkage=None, **settings).fit(*blobs(enough - 1, 6)).shrinkage_)
    with pytest.raises(ValueError, match="singular"):
        kind(shrinkage=0, **settings).fit(*blobs(2, 6))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_very_wide_table_takes_under_three_times_its_memory(dtype):
    X = np.random.default_rng(0).standard_normal((100, 60_000), dtype)
    for model in (PCA(), LDA()):
        tracemalloc.start()
        model.fit(X, np.arange(100) % 4).transform(X[:2])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 3 * X.nbytes


def tied_table(flaw, random):
    sizes = [1, 1, 1, 6, 6, 6, 6, 6] if flaw == "lone rows" else [30, 20, 3, 10]
    width = {"lone rows": 4, "redundant": 2}.get(flaw, 1)
    y = np.repeat(range(len(sizes)), sizes)
    X = random.standard_normal((len(y), width)) * random.lognormal(size=(len(sizes), 1))[y]
    if flaw == "redundant":
        X = np.column_stack([X, X.sum(axis=1)])
    if flaw == "row at the mean":
        X[y == 2, 0] = [0.1, 0.2, 0.3]
    return X, y


@pytest.mark.parametrize(
    ("make", "flaw"),
    [
        (RDA, "one column"),
        (lambda: RDA(pooling=0.5, shrinkage=0.1), "row at the mean"),
        (Prototypes, "redundant"),
        (Grouped, "lone rows"),
    ],
)
def test_rounding_decides_no_tie(make, flaw):
    random = np.random.default_rng(0)
    for _ in range(20):
        X, y = tied_table(flaw, random)
        moved = (X + 7.3) * 10 ** random.uniform(-3, 3, X.shape[1])
        assert_same_answers(make().fit(X, y), X, make().fit(moved, y), moved)
