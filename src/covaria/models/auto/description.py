"""The model behind the default's typicality: each class on the scale and in the shape it has."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.moments.folds import sample_numbers
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.models.auto.dials import POOLINGS, Describer
from covaria.models.calibration import calibrated_by_refitting
from covaria.models.gaussian import Gaussian, measure_classes
from covaria.models.method import Method, Passes
from covaria.models.pipeline import measured
from covaria.models.qda import QuadraticModel
from covaria.steps.scale import Scales, choose_scales

# Beyond these, a covariance for each class is too slow to fit in every fold of a validation.
MOST_CLASSES, MOST_OPERATIONS = 300, 1e9


@record("description", "pooling shrinkage")
@dataclass(frozen=True)
class DescriptionMethod(Method[Gaussian]):
    """A regularised discriminant with equal priors, which needs no second class."""

    needs_rivals = False

    pooling: float
    shrinkage: float

    def pools(self, class_count: int, width: int) -> bool:
        return self.pooling == 1

    def fit(self, summary: Summary) -> Gaussian:
        count = len(summary.moments.counts)
        groups, pooling = np.arange(count) * (self.pooling < 1), self.pooling % 1
        metric, held_out = measure_classes(summary, groups, self.shrinkage, pooling=pooling)
        return QuadraticModel(self, summary.moments, metric, np.full(count, 1 / count), held_out)


def describe_classes(summary: Summary, chooses_scale: bool) -> Passes[tuple[Scales, Gaussian, int]]:
    """Also gives the count of the stray rows that it was fitted without."""
    sample = summary.sample
    # Copies and repeat readings would vouch for each other, so one row stands for each sample.
    numbers = sample_numbers(sample)
    order = np.lexsort((sample_numbers(replace(sample, replicates=None)), numbers))
    rows = replace(
        sample.take(order[np.diff(numbers[order], prepend=-1) > 0]), replicates=None
    ).present()
    scales = Scales(np.zeros(rows.width, np.uint8), np.ones(rows.width))
    if chooses_scale:
        # With few rows for so many choices, the labels would bring each row nearer its own class.
        is_wide = len(rows) <= rows.width
        scales = choose_scales(
            Rows(rows.values, None, rows.codes * 0, None, rows.features) if is_wide else rows
        )
    rows = scales.references(rows)
    operations = sample.class_count * min(rows.width, summary.row_count) ** 3
    is_affordable = 1 < rows.class_count <= MOST_CLASSES and operations <= MOST_OPERATIONS
    describer = Describer(rows, POOLINGS if is_affordable else (1.0,))
    if (strays := describer.strays()).any():
        describer = Describer(rows.take(np.flatnonzero(~strays)), describer.poolings)
    method = DescriptionMethod(*describer.choose())
    if not summary.is_whole:
        summary, strays = (yield partial(measured, [scales], method.summarise)), strays[:0]
    elif sample.replicates is None:
        summary = method.summarise(describer.rows, is_all=True)
    else:
        kept = ~np.isin(numbers, np.unique(numbers)[strays])
        summary = method.summarise(
            scales.references(sample.take(np.flatnonzero(kept))), is_all=True
        )
    return scales, calibrated_by_refitting(method.fit(summary), summary), int(strays.sum())
