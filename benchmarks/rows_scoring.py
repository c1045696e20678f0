"""Predicting and transforming, many rows and one."""

import numpy as np
from sklearn import decomposition, discriminant_analysis
from sklearn.datasets import load_iris

import covaria
from benchmarks.harness import Case, Row
from benchmarks.inputs import TALL, classes, describe, same_labels


def same_scores(ours, theirs):
    return np.allclose(np.abs(ours[:2000]), np.abs(theirs[:2000]), atol=0.05)


def scoring_case(name, X, y, rows):
    if name == "PCA":
        count = min(X.shape[1] - 1, 10)
        ours = covaria.PCA(count).fit(X).transform
        theirs = decomposition.PCA(count, svd_solver="covariance_eigh").fit(X).transform
    else:
        kind = {"LDA": "Linear", "QDA": "Quadratic"}[name] + "DiscriminantAnalysis"
        ours = getattr(covaria, kind)(ddof=0).fit(X, y).predict
        theirs = getattr(discriminant_analysis, kind)(solver="eigen").fit(X, y).predict
    agree = same_scores if name == "PCA" else same_labels
    return Case(
        describe(rows, name), lambda: ours(rows), {"scikit-learn": lambda: theirs(rows)}, agree
    )


def tall(*names):
    for shape in TALL:
        X, y = classes(*shape)
        for name in names:
            yield scoring_case(name, X, y, X)


def one_row():
    X, y = load_iris(return_X_y=True)
    for name in ("LDA", "QDA", "PCA"):
        yield scoring_case(name, X, y, X[70:71])


ROWS = [
    Row("Quadratic predict", 5, 10, lambda: tall("QDA")),
    Row("Linear predict and PCA transform", 2, 4, lambda: tall("LDA", "PCA")),
    Row("Predict one row", 8, 20, one_row),
]
