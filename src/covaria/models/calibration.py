"""Typicality from rows that are held out by refitting, where a downdate would flatter."""

from typing import Any

import numpy as np

from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, members_of
from covaria.core.moments.summary import Summary
from covaria.models.classifier import Classifier
from covaria.models.method import CALIBRATION_ROWS

FOLDS = 10


def calibrated_by_refitting(model: Any, summary: Summary) -> Any:
    """Where one row's removal is too easy a test, fit typicality to rows held out by folds.

    That is so for repeat readings, whose twins stay behind, and for features chosen on the rows.
    """
    if not isinstance(model, Classifier) or model.method.tunes or summary.rows is None:
        return model
    if summary.rows.replicates is None and not model.method.chooses_features:
        return model
    rows, parts = summary.sample, []
    tests = members_of(assign_folds(rows, FOLDS, seed=0))
    pooled = model.method.pools(rows.class_count, rows.width)
    for test, moments in zip(tests, summary.without(tests, pooled), strict=False):
        try:
            refit = model.method.fit_moments(moments)
        except InputError:
            continue  # A fold that takes too much away can say nothing of the model's tail.
        if len(held := rows.take(test[:CALIBRATION_ROWS]).among(refit.classes)):
            distances = refit.mahalanobis(held.values)[np.arange(len(held)), held.codes]
            weights = held.frequencies * model.moments.weight_scale
            parts.append((held.among(model.classes).codes, distances, weights))
    return model.calibrated(*map(np.concatenate, zip(*parts, strict=True))) if parts else model
