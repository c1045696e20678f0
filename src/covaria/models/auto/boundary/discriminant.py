"""Linear and quadratic boundaries: regularised Gaussian classes (Friedman 1989)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covaria.core.arrays.threads import blas_for
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.models.auto.boundary.interface import Boundary, Candidate, View
from covaria.models.auto.boundary.units import units_of
from covaria.models.gaussian import Gaussian
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.method import Passes
from covaria.models.pipeline import measured
from covaria.models.qda import QDAMethod, QuadraticModel
from covaria.models.tuning.downdates import Regularisation
from covaria.models.tuning.left_out import (
    Tuner,
    affords_own_covariances,
    robust_log_loss,
)
from covaria.models.tuning.probabilities import Calibration, fit_calibration, rival_brier_scores
from covaria.models.tuning.validation_set import JUDGED_SCORES, LEAST_JUDGED, ValidationSet

# Missing values are drawn in DRAWN_PAIRS pairs, under each class at least LEAST_DRAWN probable.
DRAWN_PAIRS, LEAST_DRAWN = 4, 1e-3


@record("discriminant", "gaussian odds:calibration offsets")
@dataclass(frozen=True, eq=False)
class GaussianBoundary(Boundary):
    """A Gaussian boundary. A row with missing values is scored on the columns that it has."""

    citation = "regularised discriminant analysis (Friedman 1989)"

    gaussian: Gaussian
    calibration: Calibration
    offsets: Floats | float = 0.0  # on the scores, in files of format 2

    def probabilities(self, values: Floats) -> Floats:
        if (gaps := np.isnan(values)).any():
            scores = self.gaussian.marginal_scores(values) + self.offsets * (
                1 - gaps.mean(1)[:, None]
            )
        else:
            scores = self.gaussian.scores(values) + self.offsets
        return self.calibration.probabilities(scores.T)

    def averaged_over_gaps(self, other: Boundary, values: Floats) -> Floats:
        """Another boundary's probabilities, with the gaps drawn from these classes."""
        chances = self.probabilities(values)
        total = chances * (chances < LEAST_DRAWN)
        for code, chance in enumerate(chances):
            if len(rows := np.flatnonzero(chance >= LEAST_DRAWN)):
                for drawn in self.gaussian.marginals.drawn(values[rows], code, DRAWN_PAIRS):
                    total[:, rows] += other.probabilities(drawn) * chance[rows] / (2 * DRAWN_PAIRS)
        return total

    def settings(self) -> dict[str, Any]:
        amounts = self.gaussian.settings()
        return {"boundary": "linear" if amounts["pooling"] == 1 else "quadratic", **amounts}

    def in_words(self) -> str:
        found = self.settings()
        pooling = f"pooled by {found['pooling']:.2g} and " if found["pooling"] < 1 else ""
        return f"a {found['boundary']} discriminant {pooling}shrunk by {found['shrinkage']:.2g}"


class GaussianSearch:
    """The search for the best Gaussian classes in one view, in which the rows have `values`."""

    def __init__(
        self, view: View, values: Floats, validation: ValidationSet, is_smooth: bool
    ) -> None:
        self._view, self.values, self._validation = view, values, validation
        self.units, (count, width) = units_of(values, validation), values.shape
        # Noise features dominate when there are more features than samples. In a smooth spectrum
        # they are needed, to cancel what their neighbours share with them.
        weights = self.units.relevance if width > count and not is_smooth else 1
        self._inverse_scales = self.units.inverse_scales * weights
        # Among very many classes, the likelihood ranks the settings at a small part of the cost.
        is_crowded = len(validation.sizes) * LEAST_JUDGED > JUDGED_SCORES
        self._tuner = Tuner(
            validation,
            robust_log_loss(validation.codes, validation.weights)
            if is_crowded
            else lambda trial: rival_brier_scores(trial.scores, validation, validation.priors),
            affords_own_covariances(len(validation.sizes), count, width),
            values,
            self._inverse_scales,
            own_only=is_crowded,
        )
        self._settings: set[Regularisation] = set()

    def best(self, poolings: Sequence[float]) -> list[Candidate]:
        """The best candidate with these poolings, or nothing if it was returned before."""
        setting, validation = self._tuner.search(poolings), self._validation
        if setting in self._settings:
            return []
        self._settings.add(setting)
        scores = self._tuner.trial([setting]).scores[0]
        calibration, loss = fit_calibration(scores, validation, validation.priors)
        return [
            Candidate(
                self._view,
                loss,
                partial(_fit, self._view, self._inverse_scales, setting, calibration),
            )
        ]


def _fit(
    view: View,
    inverse_scales: Floats,
    setting: Regularisation,
    calibration: Calibration,
    summary: Summary,
) -> Passes[Boundary]:
    moments, pooled = summary.moments, setting.pooling == 1
    if view.transforms or (moments.is_pooled and not pooled):
        scan = partial(Moments.of_rows, pooled=pooled)
        moments = yield partial(measured, view.transforms, scan)
    count, (pooling, shrinkage) = len(moments.counts), setting.amounts(moments.sizes)
    with blas_for(count * moments.width**2 * min(moments.width, moments.row_count)):
        space = space_of(moments, pooled, inverse_scales=inverse_scales, checks_rank=False)
        groups = np.arange(count) * (not pooled)
        metric = fit_metric(space, classes_of(moments), groups, shrinkage, pooling=pooling)
    # The priors are in the calibration.
    parts = (moments, metric, np.full(count, 1 / count), None)
    if pooled:
        linear = LinearModel(LDAMethod("equal", setting.shrinkage), *parts)
        return GaussianBoundary(linear, calibration)
    method = QDAMethod("equal", setting.shrinkage, pooling=setting.pooling)
    return GaussianBoundary(QuadraticModel(method, *parts), calibration)
