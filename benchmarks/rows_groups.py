"""Steps of a mixture, and the search for groups."""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn import mixture
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import covaria
from benchmarks.harness import Case, Row, Timed
from benchmarks.inputs import describe

R_SECONDS = 60
MCLUST_SCRIPT = """
x <- as.matrix(read.csv("{folder}/table.csv", header = FALSE)); suppressMessages(library(mclust))
seconds <- system.time(fit <- Mclust(x, verbose = FALSE))[["elapsed"]]
cat(seconds, fit$classification)
"""


def groups(count, width, group_count, spread):
    """Round groups of unit variance, whose centres have this spread in each column."""
    random = np.random.default_rng(0)
    centres = random.normal(0, spread, (group_count, width))
    y = random.integers(group_count, size=count)
    return centres[y] + random.standard_normal((count, width)), y, centres


def ten_steps(kind, shape, spread, dtype=np.float64, is_skewed=False):
    warnings.simplefilter("ignore", ConvergenceWarning)
    (X, _, centres), (_, width, count) = groups(*shape, spread), shape
    if is_skewed:
        X, centres = np.exp(X / 2), np.exp(centres / 2)
    precisions = {"full": np.tile(np.eye(width), (count, 1, 1))} if kind == "full" else {}
    precisions |= {"diag": np.ones((count, width)), "spherical": np.ones(count)}
    settings = {
        "covariance_type": kind,
        "tol": 0,
        "max_iter": 10,
        "weights_init": np.full(count, 1 / count, dtype),
        "means_init": (centres + 0.3).astype(dtype),
        "precisions_init": precisions[kind].astype(dtype),
        "init_params": "random_from_data",
    }
    X, tolerance = X.astype(dtype), 1e-6 if dtype is np.float64 else 1e-2
    ours = covaria.GaussianMixture(count, **settings)
    peer = mixture.GaussianMixture(count, **settings)
    return Case(
        describe(X, f"{count} {kind}, {'skewed' if is_skewed else spread}"),
        lambda: ours.fit(X),
        {"scikit-learn": lambda: peer.fit(X)},
        lambda ours, theirs: np.allclose(ours.covariances_, theirs.covariances_, atol=tolerance),
    )


def full_steps():
    for spread in (3, 1, 0.3):
        yield ten_steps("full", (100_000, 20, 8), spread)
    yield ten_steps("full", (100_000, 20, 8), 1, is_skewed=True)


def diagonal_steps():
    for kind in ("diag", "spherical"):
        yield ten_steps(kind, (100_000, 20, 8), 0.3)
        yield ten_steps(kind, (20_000, 128, 64), 0.1, np.float32)
        yield ten_steps(kind, (10_000, 784, 10), 1, is_skewed=True)
        yield ten_steps(kind, (10_000, 768, 512), 1, np.float32)


def in_r(script):
    return subprocess.run(
        ["Rscript", "-"], input=script, capture_output=True, text=True, timeout=R_SECONDS
    )


def in_mclust(X):
    """R times itself, so that its start and its reading of the table do not count."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "table.csv"), X, delimiter=",")
        done = in_r(MCLUST_SCRIPT.format(folder=Path(folder).as_posix()))
    seconds, *labels = done.stdout.split()
    return Timed(float(seconds), np.array(labels, int))


def has_mclust():
    return bool(shutil.which("Rscript")) and not in_r("library(mclust)").returncode


def search():
    if not has_mclust():
        return
    tables = load_iris(return_X_y=True), load_wine(return_X_y=True), groups(1000, 8, 6, 3)[:2]
    for X, y in tables:
        yield Case(
            describe(X),
            lambda X=X: covaria.GaussianMixture().fit_predict(X),
            {"mclust": lambda X=X: in_mclust(X)},
            # The two count by different rules, so only their agreement with the classes can match.
            lambda ours, theirs, y=y: (
                adjusted_rand_score(y, ours) > adjusted_rand_score(y, theirs) - 0.05
            ),
        )


ROWS = [
    Row("Ten steps of a full mixture", 6, 12, full_steps),
    Row("Ten steps of a diagonal or spherical mixture", 2, 4, diagonal_steps),
    Row("Finding the groups and their count", 12, 30, search),
]
