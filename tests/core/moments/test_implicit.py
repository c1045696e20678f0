import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import covaria as cv
from tests.samples import LDA, QDA, close

# Each takes another route: dense blocks, the sparse scatter, iteration, the rows' products.
SHAPES = [(200, 9, 0.3), (3000, 100, 0.03), (1100, 520, 0.01), (520, 600, 0.02), (40, 500, 0.05)]


def table(count, width, density, offset=0.0):
    """With an empty row and column, a constant column, and one far from zero if asked."""
    random = np.random.default_rng(0)
    y = np.arange(count) % 3
    X = (random.random((count, width)) < density) * random.gamma(2, size=(count, width))
    X *= random.uniform(0.5, 2, (3, width))[y]
    X[0], X[:, 0] = 0, 0
    if offset:
        X[:, 1], X[:, 2] = 0.1, offset + random.standard_normal(count) + y
        X[y == 1, 3] = offset**0.25 + random.standard_normal((y == 1).sum())
    return X, y, random.integers(0, 4, count) * 1.5


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("offset", "scale"), [(0, False), (1e6, False), (1e6, True)])
def test_pca_gives_the_answers_of_the_dense_table(shape, offset, scale):
    X, _, weights = table(*shape, offset)
    given, weights = sparse.csr_array(X), weights if scale else None
    model, dense = (cv.PCA(4, scale=scale).fit(rows, None, weights) for rows in (given, X))
    for name in ("components_", "explained_variance_", "explained_variance_ratio_", "mean_"):
        close(getattr(model, name), getattr(dense, name), 1e-7)
    for name in ("transform", "residuals", "score_samples", "diagnostics"):
        close(getattr(model, name)(given), getattr(dense, name)(X), 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("offset", [0, 1e6])
def test_lda_gives_the_answers_of_the_dense_table(shape, offset):
    X, y, weights = table(*shape, offset)
    given, weights = sparse.csc_matrix(X), weights if offset else None
    model, dense = (LDA().fit(rows, y, weights) for rows in (given, X))
    close(model.coef_, dense.coef_, 1e-7)
    for name in ("predict", "decision_function", "transform", "distances", "typicality"):
        close(getattr(model, name)(given[:30]), getattr(dense, name)(X[:30]), 1e-6)


@pytest.mark.parametrize("shape", [(900, 300, 0.02), (60, 500, 0.05)])
def test_moments_of_sparse_rows_merge_select_and_map(shape):
    X, y, weights = table(*shape, 1e3)
    parts = (
        (sparse.csr_array(X[:20]), slice(20)),
        (X[20:30], slice(20, 30)),
        (sparse.coo_array(X[30:]), slice(30, None)),
    )
    ours = sum(cv.Moments.of(rows, y[at], weights[at], pooled=True) for rows, at in parts)
    dense, matrix = cv.Moments.of(X, y, weights), X[1:5].T
    close(ours.scatter.times(matrix), dense.scatter.times(matrix))
    for change in (
        lambda moments: moments,
        lambda moments: moments.total(),
        lambda moments: moments.select(np.arange(0, 200, 2)),
        lambda moments: moments.mapped(X[1], matrix),
    ):
        close(change(ours).covariance("pooled"), change(dense).covariance("pooled"))


@pytest.mark.parametrize("kind", [bool, np.int8, np.float32])
def test_any_type_is_read_and_repeated_entries_add(kind):
    X = np.ceil(table(600, 520, 0.02)[0]).astype(kind)
    given = sparse.csr_array(X)
    if kind is np.float32:
        given = sparse.csr_array(
            (given.data.repeat(2) / 2, given.indices.repeat(2), given.indptr * 2)
        )
    entries = given.data.copy()
    for wanted in (3, 0.1):
        scores = cv.PCA(wanted).fit_transform(given)
        close(scores[:, :3], cv.PCA(3).fit_transform(X.astype(float)), 1e-5)
        assert scores.dtype == (np.float32 if kind is np.float32 else np.float64)
    np.testing.assert_array_equal(given.data, entries)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
@pytest.mark.parametrize("unit", [1, 1e-20])
def test_every_copy_of_a_repeated_variance_is_found(form, unit):
    block = sparse.random_array((100, 60), density=0.1, rng=np.random.default_rng(0))
    X = sparse.block_diag([block] * 9, "csr") * unit
    expected = np.linalg.eigvalsh(np.cov(X.toarray().T))[::-1]
    close(cv.PCA(12).fit(form(X)).explained_variance_, expected[:12])


@pytest.mark.parametrize("entries", [0, 1, 2])
def test_more_components_may_be_asked_for_than_the_rows_fill(entries):
    X = sparse.diags_array(np.arange(600.0) * (np.arange(600) <= entries)).tocsr()
    model = cv.PCA(5).fit(X)
    close(model.explained_variance_, cv.PCA(5).fit(X.toarray()).explained_variance_)
    close(model.components_ @ model.components_.T, np.eye(5))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_gap_is_named(shape):
    X, y, _ = table(*shape)
    model = LDA().fit(sparse.csr_array(X), y)
    X[33, 4] = np.nan
    for call in (cv.PCA(2).fit, model.predict, lambda rows: LDA().fit(rows, y)):
        with pytest.raises(ValueError, match="NaN in row 33, column 4"):
            call(sparse.csr_array(X))


def test_memory_follows_the_entries_and_what_cannot_is_refused():
    random = np.random.default_rng(0)
    X = sparse.random_array((20_000, 20_000), density=0.002, format="csr", rng=random)
    X.data *= 1 + 20 / (1 + X.indices)
    tracemalloc.start()
    cv.PCA(3).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * (X.data.nbytes + X.indices.nbytes)
    with pytest.raises(cv.InputError, match="above the limit"):
        LDA().fit(X, np.arange(20_000) % 2)
    with pytest.raises(cv.InputError, match="sparse matrix is not supported"):
        QDA().fit(X, np.arange(20_000) % 2)


def test_a_wide_model_gives_distances_without_a_dense_basis():
    X = sparse.random_array((120, 40_000), density=0.01, format="csr", rng=np.random.default_rng(0))
    y = np.arange(120) % 3
    model = LDA().fit(X, y)
    tracemalloc.start()
    distances = model.distances(X[:3] * 1.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 120 * 40_000 / 3
    close(distances, LDA().fit(X.toarray(), y).distances(X[:3].toarray() * 1.5), 1e-7)
