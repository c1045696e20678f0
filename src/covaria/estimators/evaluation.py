"""Cross-validation of any classifier, by the quickest route that equals refitting."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv

from covaria.core.arrays.chunked import is_chunked
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.folds import members_of
from covaria.core.types import Integers
from covaria.estimators.classifier import BaseClassifier, check_discrete, check_labels
from covaria.fitting.cross_validation import cross_validate, folds_for
from covaria.fitting.evaluation import Evaluation
from covaria.models.classifier import check_alpha
from covaria.models.priors import with_priors_by_class


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = "loo",
    replicates: Any = None,
    *,
    alpha: float = 0.01,
    random_state: int | None = 0,
) -> Evaluation:
    """Judge every row by a model that was fitted, and tuned, without it.

    Parameters
    ----------
    estimator : classifier
        Covaria's, or any scikit-learn classifier or pipeline. It is not changed.
    X, y : array or frame, and array
        The rows, in memory, and their labels.
    cv : "loo", int or splitter, default="loo"
        Leave-one-out; a number of shuffled and stratified folds; or a scikit-learn splitter that
        tests each row once.
    replicates : array or None, default=None
        Each row's sample. Readings of one sample are left out together.
    alpha : float, default=0.01
        A row whose typicality is below this does not fit its class.
    random_state : int or None, default=0
        Seeds the folds.

    Returns
    -------
    Evaluation
        Each row's `predictions`, `probabilities` and `typicality`; the `accuracy` with its
        `interval`; the `confusion` matrix; and `suspects`, rows that look mislabelled or outlying.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import LinearDiscriminantAnalysis, evaluate
    >>> X, y = load_iris(return_X_y=True)
    >>> round(evaluate(LinearDiscriminantAnalysis(), X, y).accuracy, 2)
    0.98
    """
    check_alpha(alpha)
    if is_chunked(X):
        raise InputError("`evaluate` needs rows in memory. Pass a sample, or use the command line.")
    if is_ours := isinstance(estimator, BaseClassifier):
        # A model of a file picks its own columns from a frame.
        X = estimator._accepted(
            estimator._model_columns(X) if estimator.__sklearn_is_fitted__() else X
        )
    # Another estimator's input need not be numbers.
    check_labels(y)
    rows = check_discrete(
        Rows.of(X if is_ours else np.zeros((np.shape(X)[0], 1)), y, None, replicates)
    )
    assert rows.classes is not None
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        folds = folds_for(rows, cv, random_state)
    else:
        folds = _folds_of_splitter(cv, rows)
    if not is_ours:
        return _by_refitting(estimator, X, rows, folds, alpha)
    pipeline = estimator._pipeline()
    pipeline = replace(pipeline, method=with_priors_by_class(pipeline.method, rows.classes))
    pipeline.check(rows)
    return cross_validate(pipeline, rows, folds, alpha)


def _folds_of_splitter(cv: Any, rows: Rows) -> Integers:
    folds, times = np.zeros(len(rows), np.intp), np.zeros(len(rows), np.intp)
    is_partition = True
    for fold, (train, test) in enumerate(
        check_cv(cv).split(rows.codes, rows.codes, rows.replicates)
    ):
        folds[test] = fold
        times[test] += 1
        is_partition &= len(train) + len(test) == len(rows)
    if not is_partition or (times != 1).any():
        raise InputError("The splitter must test every row once, and train on all the others.")
    units = rows.replicates
    if units is not None and len(np.unique([units, folds], axis=1).T) > len(np.unique(units)):
        raise InputError("The splitter parts repeat readings. Use a group splitter, or a number.")
    return folds


def _by_refitting(estimator: Any, X: Any, rows: Rows, folds: Integers, alpha: float) -> Evaluation:
    found = Evaluation.blank(rows, folds, alpha, hasattr(estimator, "predict_proba"))
    classes, by_row = found.classes, getattr(X, "iloc", X if hasattr(X, "shape") else np.asarray(X))
    for test in members_of(folds):
        train, model = np.delete(np.arange(len(rows)), test), clone(estimator)
        model.fit(by_row[train], classes[rows.codes[train]])
        held = by_row[test]
        found.verdicts.nearest[test] = classes.searchsorted(model.predict(held))
        found.verdicts.is_tested[test] = np.isin(rows.codes[test], rows.codes[train])
        if found.probabilities is not None:
            known = classes.searchsorted(model.classes_)
            found.probabilities[test[:, None], known] = model.predict_proba(held)
    return found
