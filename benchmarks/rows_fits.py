"""Fitting: tall, wide, square, streamed and tiny."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.decomposition import IncrementalPCA

from benchmarks import peers
from benchmarks.harness import Case, Row
from benchmarks.inputs import (
    TALL,
    classes,
    decaying,
    describe,
    predict_alike,
    real_tables,
    scan_limit,
    variances_alike,
)


def lda(covaria):
    return covaria.LinearDiscriminantAnalysis(ddof=0)


def qda(covaria):
    return covaria.QuadraticDiscriminantAnalysis(ddof=0)


def sebestyen(covaria):
    return covaria.SebestyenClassifier()


def pca(count):
    return lambda covaria: covaria.PCA(count)


def fit_case(make, X, y, peer_fits, agree, name="", limit=None):
    """`make` gives a package's estimator. The first release took no sparse matrix."""

    def prepare(covaria):
        return partial(make(covaria).fit, X, y)

    return Case.of(describe(X, *name.split()), prepare, peer_fits, agree, limit)


def tall_lda():
    for shape in TALL:
        X, y = classes(*shape)
        yield fit_case(lda, X, y, peers.lda_fits(X, y), predict_alike(X), "", scan_limit(X))


def same_means(ours, theirs):
    return np.allclose(ours.means_, theirs.means_, atol=1e-3)


def tall_quadratic():
    for shape in TALL:
        X, y = classes(*shape)
        fits, limit = peers.qda_fits(X, y), scan_limit(X)
        yield fit_case(qda, X, y, fits, predict_alike(X), "QDA", limit)
        yield fit_case(sebestyen, X, y, fits, same_means, "Sebestyen", limit)


def tall_pca_fits(X, count):
    """With few columns, the randomised solver is several times as slow."""
    solvers = ["covariance_eigh", "randomized"] if X.shape[1] > 100 else ["covariance_eigh"]
    return peers.pca_fits(X, count, solvers)


def tall_pca(peer_fits):
    for shape in [*TALL, (10_000_000, 3, np.float64)]:
        X, count = classes(*shape)[0], min(shape[1] - 1, 10)
        if fits := peer_fits(X, count):
            yield fit_case(pca(count), X, None, fits, variances_alike(2e-3), "", scan_limit(X))


def many_classes():
    X, y = classes(100_000, 256, class_count=2000)
    yield fit_case(lda, X, y, peers.lda_fits(X, y), predict_alike(X))


def large_pca(count, width, components, tolerance):
    X = decaying(count, width)
    fits = peers.pca_fits(X, components, ["randomized"])
    yield fit_case(pca(components), X, None, fits, variances_alike(tolerance))


def sparse_pca():
    X = sparse.random_array(
        (100_000, 2000), density=0.03, format="csr", rng=np.random.default_rng(0)
    )
    fits = peers.pca_fits(X, 50, ["arpack"])
    yield fit_case(pca(50), X, None, fits, variances_alike(1e-9))


def streaming_pca():
    small = [((200_000, 16), 1000), ((20_000, 100), 100)]
    for shape, batch in [*((shape, 10_000) for shape in TALL), *small]:
        X = classes(*shape)[0]
        batches = np.split(X, len(X) // batch)

        def stream(model, batches=batches):
            for rows in batches:
                model.partial_fit(rows)
            return model.explained_variance_

        yield Case.of(
            describe(X, f"by {batch:,}"),
            lambda covaria: lambda: stream(covaria.PCA(5)),
            {"IncrementalPCA": lambda: stream(IncrementalPCA(5))},
            # The peer drops all but five components after each batch, so it is only near.
            lambda ours, theirs, X=X: (
                np.allclose(ours, np.linalg.eigvalsh(np.cov(X.T))[::-1][:5], rtol=1e-3)
                and np.allclose(ours, theirs, rtol=0.25)
            ),
        )


def tiny():
    X, y = load_iris(return_X_y=True)
    yield fit_case(lda, X, y, peers.lda_fits(X, y, ["svd", "lsqr"]), predict_alike(X), "LDA")
    yield fit_case(qda, X, y, peers.qda_fits(X, y, ["svd", "eigen"]), predict_alike(X), "QDA")
    fits = peers.pca_fits(X, 2, ["covariance_eigh", "full"])
    yield fit_case(pca(2), X, None, fits, variances_alike(1e-9), "PCA")


def real():
    for name, X, y in real_tables():
        is_wide = X.shape[1] > 600
        fits = peers.lda_fits(X, y, ["svd"] if is_wide else ["svd", "lsqr"])
        yield fit_case(lda, X, y, fits, same_means, f"{name} LDA")
        fits = peers.pca_fits(X, 2, ["full" if is_wide else "covariance_eigh", "randomized"])
        yield fit_case(pca(2), X, None, fits, variances_alike(1e-6), f"{name} PCA")


ROWS = [
    Row("LDA fit, tall", 9, 15, tall_lda),
    Row("QDA and Sebestyen fit, tall", 9, 15, tall_quadratic),
    Row("PCA fit, tall", 2.4, 4, lambda: tall_pca(tall_pca_fits)),
    Row("PCA fit, beside faiss and intelex", 1, 1, lambda: tall_pca(peers.other_pca_fits)),
    Row("LDA fit, 2,000 classes", 11, 25, many_classes),
    Row("PCA fit, wide, 50 components", 6, 12, lambda: large_pca(400, 10_304, 50, 1e-3)),
    Row("PCA fit, square, 20 components", 4, 8, lambda: large_pca(5000, 5000, 20, 1e-6)),
    Row("PCA fit, sparse, 50 components", 3, 8, sparse_pca),
    Row("Streaming PCA", 18, 40, streaming_pca),
    Row("Tiny fit", 3.5, 6, tiny),
    Row("LDA and PCA fits on real tables", 1, 4, real),
]
