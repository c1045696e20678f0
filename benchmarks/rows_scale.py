"""A second Dask worker, and a GPU where there is one."""

import os
from unittest import mock

import numpy as np
import sklearn
from sklearn import decomposition, discriminant_analysis

import covaria
from benchmarks import inputs
from benchmarks.harness import Case, Row
from benchmarks.inputs import TALL, classes, describe, optional


def workers():
    if not (distributed := optional("distributed")):
        return
    import dask
    import dask.array as da

    def prepared(client):
        X = da.random.default_rng(0).standard_normal((4_000_000, 100), chunks=(100_000, 100))
        X = X if inputs.is_gaussian else da.exp(X / 2)
        y = da.random.default_rng(1).integers(0, 10, 4_000_000, chunks=100_000)
        X, y = client.persist([X, y])
        client.gather(client.compute([X.sum(), y.sum()]))

        def fit():
            with dask.config.set(scheduler=client.get):
                return covaria.QuadraticDiscriminantAnalysis().fit(X, y).covariance_

        return fit

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        # Dask sets one thread in this process's environment, which later commands would inherit.
        mock.patch.dict(os.environ),
        distributed.Client(n_workers=1, set_as_default=False, **options) as one,
        distributed.Client(n_workers=2, set_as_default=False, **options) as two,
    ):
        yield Case(
            "QDA, 4,000,000 x 100", prepared(two), {"one worker": prepared(one)}, np.allclose
        )


def gpu():
    """scikit-learn's array API path needs SCIPY_ARRAY_API=1 in the environment."""
    torch = optional("torch")
    if not (torch and torch.cuda.is_available()):
        return

    def finished(call):
        def run():
            with sklearn.config_context(array_api_dispatch=True):
                answer = call()
            torch.cuda.synchronize()
            return (
                torch.asarray(np.array(answer) if isinstance(answer, np.ndarray) else answer)
                .cpu()
                .double()
            )

        return run

    def agree(ours, theirs):
        return torch.allclose(ours, theirs, rtol=1e-2, atol=1e-3)

    def cases(X, y):
        pca, lda = decomposition.PCA, discriminant_analysis.LinearDiscriminantAnalysis
        peers = {
            "scikit-learn": lambda: pca(10, svd_solver="covariance_eigh").fit(X).singular_values_,
            "pca_lowrank": lambda: torch.pca_lowrank(X, 20, niter=4)[1][:10],
        }
        ours = finished(lambda: covaria.PCA(10).fit(X).singular_values_)
        yield Case(describe(X, "PCA"), ours, {k: finished(v) for k, v in peers.items()}, agree)
        ours = finished(lambda: covaria.LinearDiscriminantAnalysis().fit(X, y).means_)
        peer = finished(lambda: lda().fit(X, y).means_)
        yield Case(describe(X, "LDA"), ours, {"scikit-learn": peer}, agree)

    for shape in TALL:
        yield from cases(*(torch.asarray(part, device="cuda") for part in classes(*shape)))


ROWS = [Row("Dask, two workers beside one", 1.4, 1.8, workers), Row("Fit on a GPU", 1.5, 3, gpu)]
