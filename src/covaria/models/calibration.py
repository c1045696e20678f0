"""Calibrate typicality and probabilities by refitting folds, where leave-one-out is optimistic."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.core.arrays.labels import places_of
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import CALIBRATION_ROWS, Summary
from covaria.models.classifier import Classifier
from covaria.models.gaussian import Gaussian
from covaria.models.projected import ProjectedModel
from covaria.models.tuning.probabilities import temperature

FOLDS = 10
# A new row's residual from a projection may be REACH times the largest of the held-out rows.
REACH, LEAST_RESIDUAL = 3, 2.0


def refits(
    model: Classifier, summary: Summary, fit: Callable[[Moments], Any] | None = None
) -> Iterator[tuple[Any, Rows]]:
    """For each fold, the model without it, and the fold's rows of the classes that model has.

    The rows of one specimen or run together have the weight of one row.
    """
    rows = summary.sample
    worth = rows.frequencies * model.moments.weight_scale
    if rows.replicates is not None:
        samples = np.unique(rows.replicates, return_inverse=True)[1]
        worth /= np.bincount(samples, worth)[samples]
    rows = replace(rows, weights=worth)
    for test, moments in summary.folds(FOLDS, 0, model.method.pools(rows.class_count, rows.width)):
        try:
            refit = (fit or model.method.fit_moments)(moments)
        except InputError:
            continue  # Too little is left to fit, so this fold is skipped.
        if len(held := rows.take(test[:CALIBRATION_ROWS]).among(refit.classes)):
            yield refit, held


def calibrated_by_refitting(model: Any, summary: Summary, tempers: bool = False) -> Any:
    """Calibrate typicality on held-out folds, where leaving out one row would leak.

    It leaks with replicates, and with features selected on the same rows. Selected features also
    make the probabilities overconfident, so `tempers` applies temperature scaling.
    """
    if not isinstance(model, Classifier) or model.method.tunes or summary.rows is None:
        return model
    if summary.rows.replicates is None and not model.method.chooses_features:
        return model
    parts, scores, residual = [], [], LEAST_RESIDUAL
    for refit, held in refits(model, summary):
        distances = refit.mahalanobis(held.values)[np.arange(len(held)), held.codes]
        parts.append((held.among(model.classes).codes, distances, held.frequencies))
        if isinstance(refit, ProjectedModel):
            residual = max(residual, refit.largest_residual(held.values))
        if tempers:
            scores.append(np.full((len(model.classes), len(held)), -np.inf))
            scores[-1][places_of(refit.classes, model.classes)] = refit.scores(held.values).T
    if not parts:
        return model
    codes, distances, weights = map(np.concatenate, zip(*parts, strict=True))
    model = model.calibrated(codes, distances, weights)
    model = model.reaching(REACH * residual) if isinstance(model, ProjectedModel) else model
    return _tempered(model, temperature(np.hstack(scores), codes, weights)) if tempers else model


def _tempered(model: Any, divisor: float) -> Any:
    if isinstance(model, ProjectedModel):
        return replace(model, inner=_tempered(model.inner, divisor))
    return replace(model, temperature=divisor) if isinstance(model, Gaussian) else model
