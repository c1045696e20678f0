"""Typicality from rows that are held out by refitting, where a downdate would flatter."""

from collections.abc import Iterable, Sequence

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.law import SAMPLE_ROWS
from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, complements, measure_some, members_of
from covaria.core.moments.moments import Moments
from covaria.core.types import Integers
from covaria.models.classifier import Classifier, Recipe

CALIBRATION_FOLDS = 10


def calibrate_by_refitting(model: Classifier, rows: Rows) -> Classifier:
    """Where one row's removal is too easy a test, fit typicality to rows held out by folds.

    That is so for repeat readings, whose twins stay behind, and for features chosen on the rows.
    """
    if model.recipe.needs_rows or (rows.replicates is None and not model.recipe.chooses_features):
        return model
    tests = members_of(assign_folds(rows, CALIBRATION_FOLDS, seed=0))
    parts = []
    for test, moments in zip(tests, training_moments(model.recipe, rows, tests), strict=False):
        try:
            refit = model.recipe.fit(moments)
        except InputError:
            continue  # A fold that takes too much away can say nothing of the model's tail.
        held = rows.take(test[:SAMPLE_ROWS]).among(refit.classes)
        if len(held):
            distances = refit.mahalanobis(held.values)[np.arange(len(held)), held.codes]
            weights = held.frequencies * model.moments.weight_scale
            parts.append((held.among(model.classes).codes, distances, weights))
    return model.calibrated(*map(np.concatenate, zip(*parts, strict=True))) if parts else model


def training_moments(recipe: Recipe, rows: Rows, tests: Sequence[Integers]) -> Iterable[Moments]:
    """For each test set, the moments of all other rows."""
    pooled = recipe.pools(rows.class_count, rows.values.shape[1])
    untested = np.ones(len(rows), bool)
    untested[np.concatenate(tests)] = False
    rest = measure_some(rows, np.flatnonzero(untested), pooled) if untested.any() else None
    if len(tests) == 1 and rest is None:
        return []
    if len(tests) <= 20:
        return complements([measure_some(rows, test, pooled) for test in tests], rest=rest)
    return complements(tests, lambda some: measure_some(rows, np.concatenate(some), pooled), rest)
