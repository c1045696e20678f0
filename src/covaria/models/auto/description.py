"""The model behind the default's typicality: each class on the scale and in the shape it has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.law import FLaw
from covaria.core.covariance.space import space_of
from covaria.core.covariance.standardiser import standardiser_of
from covaria.core.moments.folds import assign_folds, members_of, sample_numbers
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.models.auto.dials import POOLINGS, Describer, Dials
from covaria.models.auto.law import fitted_law
from covaria.models.calibration import calibrated_by_refitting
from covaria.models.gaussian import Gaussian, measure_classes
from covaria.models.method import Method, Passes
from covaria.models.pipeline import measured
from covaria.models.qda import QuadraticModel
from covaria.steps.scale import Scales, choose_scales
from covaria.steps.spectrum import is_spectrum

# Beyond these, a covariance for each class is too slow to fit in every fold of a validation.
MOST_CLASSES, MOST_OPERATIONS = 300, 1e9
TRIED_ROWS = 100
# Up to so many rows, scales and units suit the rows that chose them much better than new ones.
FLATTERED_ROWS, FLATTERED_VALUES, FOLDS = 150, 200_000, 5
# Separate measurements stray one by one, so their tail is never taken for a plain chi-square.
LEAST_TAIL_SHARE = 0.1


@record("description", "pooling shrinkage is_spectrum")
@dataclass(frozen=True)
class DescriptionMethod(Method[Gaussian]):
    """A regularised discriminant with equal priors, which needs no second class."""

    needs_rivals = False

    pooling: float
    shrinkage: float
    is_spectrum: bool = False

    def pools(self, class_count: int, width: int) -> bool:
        return self.pooling == 1

    def fit(self, summary: Summary) -> Gaussian:
        moments, count = summary.moments, len(summary.moments.counts)
        groups, pooling = np.arange(count) * (self.pooling < 1), self.pooling % 1
        space = space_of(
            moments, not groups.any(), inverse_scales=_units(self.is_spectrum, moments)
        )
        metric, held_out = measure_classes(summary, groups, self.shrinkage, space, pooling=pooling)
        return QuadraticModel(self, moments, metric, np.full(count, 1 / count), held_out)


def describe_classes(summary: Summary, chooses_scale: bool) -> Passes[tuple[Scales, Gaussian, int]]:
    """Also gives the count of the stray rows that it was fitted without."""
    rows = _independent(summary.sample)
    spectral = is_spectrum(rows)
    choose, units = (
        _chosen_scales if chooses_scale and not spectral else _plain_scales,
        partial(_units, spectral),
    )
    operations = rows.class_count * min(rows.width, summary.row_count) ** 3
    is_affordable = 1 < rows.class_count <= MOST_CLASSES and operations <= MOST_OPERATIONS
    poolings, scales = POOLINGS if is_affordable else (1.0,), choose(rows)
    describer = Describer(scales.references(rows), poolings, units)
    if (strays := describer.strays()).any():
        rows = rows.take(np.flatnonzero(~strays))
        describer = Describer(scales.references(rows), poolings, units)
    method = DescriptionMethod(*_thinned(describer, units).choose(), spectral)
    if not summary.is_whole:
        summary = yield partial(measured, [scales], method.summarise)
        return scales, calibrated_by_refitting(method.fit(summary), summary), 0
    model = method.fit_rows(describer.rows)
    if describer.is_testable:
        law = _law(describer, method, rows, choose)
        model = replace(model, held_out=None, saved_law=law, saved_bounds=model.bounds)
    return scales, model, int(strays.sum())


def _independent(sample: Rows) -> Rows:
    """One row for each sample, since copies and repeat readings would vouch for each other."""
    readings = replace(sample, replicates=None)
    numbers = sample_numbers(sample) * sample.class_count + sample.codes
    order = np.lexsort((sample_numbers(readings), numbers))
    return readings.take(order[np.diff(numbers[order], prepend=-1) > 0])


def _thinned(describer: Describer, units: Callable[[Moments], Floats | None]) -> Describer:
    """Each dial that is tried costs the square of a class's rows, where the columns are many."""
    rows = describer.rows
    if min(rows.width, np.bincount(rows.codes).max()) <= TRIED_ROWS:
        return describer
    kept = [members[:: -(-len(members) // TRIED_ROWS)] for members in members_of(rows.codes)]
    return Describer(rows.take(np.sort(np.concatenate(kept))), describer.poolings, units)


def _plain_scales(rows: Rows) -> Scales:
    return Scales(np.zeros(rows.width, np.uint8), np.ones(rows.width))


def _chosen_scales(rows: Rows) -> Scales:
    # With few rows for so many choices, the labels would bring each row nearer its own class.
    scales = choose_scales(
        replace(rows, classes=None, codes=rows.codes * 0) if len(rows) <= rows.width else rows
    )
    # A logarithm that ran straight on down would reject any value a little below the least so far.
    return replace(scales, knees=np.maximum(scales.knees, np.median(rows.values, axis=0) / 2))


def _units(spectral: bool, moments: Moments) -> Floats | None:
    """A spectrum has one unit, so that its quiet points are not stretched to match the rest."""
    variance = moments.pooled_variances.mean() if spectral else 0
    return (moments.total_squares > 0) / variance**0.5 if variance else None


def _law(
    describer: Describer, method: DescriptionMethod, rows: Rows, choose: Callable[[Rows], Scales]
) -> FLaw:
    """`rows` are the describer's, before they were scaled."""
    dials, index, space = (
        Dials(method.pooling, method.shrinkage),
        describer.testable,
        describer.space,
    )
    logs = np.empty(len(rows))
    if method.is_spectrum:
        logs[index] = describer.left_out(dials, index)
    elif len(rows) > FLATTERED_ROWS or rows.values.size > FLATTERED_VALUES:
        # A new row is divided by estimated scales, whose inverse squares are too large on average.
        inflation = 2 / (space.freedom - 2) * min(1, space.dimension / space.freedom)
        logs[index] = describer.left_out(dials, index) + np.log1p(inflation)
    else:
        count = max(FOLDS, min(len(index), 300 // len(index)))
        for fold in members_of(assign_folds(rows.take(index), count, seed=0)):
            others = rows.take(np.delete(np.arange(len(rows)), index[fold]))
            scales = choose(others)
            units = partial(_units_of, Moments.of_rows(scales.references(others), pooled=True))
            refit = Describer(scales.references(rows), (dials.pooling,), units)
            logs[index[fold]] = refit.left_out(dials, index[fold])
    least = 0 if method.is_spectrum else LEAST_TAIL_SHARE
    return fitted_law(logs[index], rows.codes[index], rows.class_count, space.dimension, least)


def _units_of(others: Moments, moments: Moments) -> Floats:
    """Those that the other rows give, or that all do where the others have no spread."""
    units, variances = standardiser_of(moments)[0].inverse_scales, others.pooled_variances
    has_spread = variances > 1e-9 * moments.pooled_variances
    return units * np.sqrt(
        np.divide(
            moments.pooled_variances,
            variances,
            out=np.ones(len(units)),
            where=has_spread & (moments.pooled_variances > 0),
        )
    )
