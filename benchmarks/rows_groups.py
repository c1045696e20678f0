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


def steps():
    warnings.simplefilter("ignore", ConvergenceWarning)
    for spread, kind in ((3, "apart"), (1, "touching"), (0.3, "overlapping")):
        X, _, centres = groups(100_000, 20, 8, spread)
        settings = {
            "tol": 0,
            "max_iter": 10,
            "init_params": "random_from_data",
            "weights_init": np.full(8, 1 / 8),
            "means_init": centres + 0.3,
            "precisions_init": np.tile(np.eye(20), (8, 1, 1)),
        }
        ours, peer = covaria.GaussianMixture(8, **settings), mixture.GaussianMixture(8, **settings)
        yield Case(
            describe(X, f"8 groups, {kind}"),
            lambda ours=ours, X=X: ours.fit(X),
            {"scikit-learn": lambda peer=peer, X=X: peer.fit(X)},
            lambda ours, theirs: np.allclose(ours.covariances_, theirs.covariances_, atol=1e-6),
        )


def in_r(script):
    return subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True)


def in_mclust(X):
    """R times itself, so that its start and its reading of the table do not count."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "table.csv"), X, delimiter=",")
        done = in_r(MCLUST_SCRIPT.format(folder=Path(folder).as_posix()))
    seconds, *labels = done.stdout.split()
    return Timed(float(seconds), np.array(labels, int))


def search():
    if not shutil.which("Rscript") or in_r("library(mclust)").returncode:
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
    Row("Ten steps of a mixture", 5, 12, steps),
    Row("Finding the groups and their count", 5, 30, search),
]
