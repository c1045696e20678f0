"""Robust covariance, and filling gaps."""

import warnings

import numpy as np
from sklearn.covariance import MinCovDet
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benchmarks.harness import Case, Row
from benchmarks.inputs import classes, describe


def same_outliers(ours, theirs):
    """The rows are the same but for a few at the edge, and our subset is as tight."""
    volumes = [np.linalg.slogdet(each.raw_covariance_)[1] for each in (ours, theirs)]
    return np.mean(ours.support_ == theirs.support_) > 0.99 and volumes[0] < volumes[1] + 0.01


def robust_covariance():
    X = classes(20_000, 20, class_count=1)[0]
    X[:2000] += 6 * X.std(axis=0)
    yield Case.of(
        describe(X, "a tenth astray"),
        lambda covaria: lambda: covaria.MinCovDet().fit(X),
        {"MinCovDet": lambda: MinCovDet(random_state=0).fit(X)},
        same_outliers,
    )


def filling():
    X = classes(2000, 30, class_count=1)[0]
    blanked = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)

    def peer():
        with warnings.catch_warnings(action="ignore"):
            return IterativeImputer().fit_transform(blanked)

    yield Case.of(
        describe(X, "a tenth empty"),
        lambda covaria: lambda: covaria.GaussianImputer().fit_transform(blanked),
        {"IterativeImputer": peer},
        lambda ours, theirs: np.linalg.norm(ours - X) < 1.01 * np.linalg.norm(theirs - X),
    )


ROWS = [
    Row("Robust covariance", 50, 150, robust_covariance),
    Row("Filling gaps", 40, 100, filling),
]
