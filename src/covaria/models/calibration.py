"""Typicality and odds from rows that are held out by refitting, where a downdate would flatter."""

from dataclasses import replace
from typing import Any

import numpy as np

from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, members_of
from covaria.core.moments.summary import Summary
from covaria.models.classifier import Classifier
from covaria.models.gaussian import Gaussian
from covaria.models.method import CALIBRATION_ROWS
from covaria.models.projected import ProjectedModel
from covaria.models.rda.temperature import HeldOutOdds, temperature

FOLDS = 10
# A new row may lie this many times as far off a projection's features as any held-out row did.
REACH, LEAST_RESIDUAL = 3, 2.0


def calibrated_by_refitting(model: Any, summary: Summary, tempers: bool = False) -> Any:
    """Where one row's removal is too easy a test, fit typicality to rows held out by folds.

    That is so for repeat readings, whose twins stay behind, and for features chosen on the rows.
    Such features make the odds too bold as well, which `tempers` mends from the same folds.
    """
    if not isinstance(model, Classifier) or model.method.tunes or summary.rows is None:
        return model
    if summary.rows.replicates is None and not model.method.chooses_features:
        return model
    rows, parts, odds, residual = summary.sample, [], [], LEAST_RESIDUAL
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
            if isinstance(refit, ProjectedModel):
                residual = max(residual, refit.largest_residual(held.values))
            if tempers:
                odds.append(HeldOutOdds(refit.scores(held.values).T, held.codes, weights))
    if not parts:
        return model
    model = model.calibrated(*map(np.concatenate, zip(*parts, strict=True)))
    model = model.reaching(REACH * residual) if isinstance(model, ProjectedModel) else model
    return _tempered(model, temperature(odds, len(rows) / rows.sample_count)) if odds else model


def _tempered(model: Any, divisor: float) -> Any:
    if isinstance(model, ProjectedModel):
        return replace(model, inner=_tempered(model.inner, divisor))
    return replace(model, temperature=divisor) if isinstance(model, Gaussian) else model
