"""The default's typicality: a conformal p-value, from the scores of held-out references.

The nonconformity score ("strangeness") joins two measures: the distance from a class, and how much
nearer the row is to that class than to all the classes together (the relative Mahalanobis distance
of Ren et al. 2021).
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows
from covaria.core.covariance.law import held_out_distances
from covaria.core.covariance.metric import Metric, fit_metric
from covaria.core.covariance.space import Space, space_of
from covaria.core.covariance.tail import Law, cautious_law
from covaria.core.lazy import cached_property
from covaria.core.moments.summary import Summary, drawn_for_calibration
from covaria.core.records import record
from covaria.core.scoring.kernel import Kernel, map_rows
from covaria.core.types import Floats, Integers
from covaria.models.calibration import FOLDS, refits
from covaria.models.classifier import Evidence
from covaria.models.gaussian import Gaussian, measure_classes
from covaria.models.method import Method
from covaria.models.qda import QuadraticModel
from covaria.models.tuning.downdates import Regularisation
from covaria.models.tuning.left_out import (
    Tuner,
    affords_own_covariances,
    robust_log_loss,
)
from covaria.models.tuning.validation_set import ValidationSet

# Added to both squared distances, so that their ratio is stable when they are small.
OFFSET = 8
# The two measures, as slopes on the log distances from a class and from all classes together.
DISTANCE, RELATIVE = np.array([[1.0, 0.0], [1.0, -1.0]])
# Held-out rows' classes and weights, and their squared distances from their own class and from all.
Held = tuple[Integers, Floats, Floats, Floats]


@record("description", "pooling shrinkage by_size")
@dataclass(frozen=True)
class DescriptionMethod(Method[Gaussian]):
    """The class model for typicality: regularised Gaussians with equal priors, one or more."""

    needs_rivals = trims = False

    pooling: float
    shrinkage: float
    by_size: bool = False

    def pools(self, class_count: int, width: int) -> bool:
        return self.pooling == 1

    def fit(self, summary: Summary, checks_rank: bool = True) -> Gaussian:
        moments, count = summary.moments, len(summary.moments.counts)
        setting = Regularisation(self.pooling, self.shrinkage, self.by_size)
        pooling, shrinkage = setting.amounts(moments.sizes)
        groups = np.arange(count) * (self.pooling < 1)
        space = space_of(moments, self.pooling == 1, checks_rank=checks_rank)
        metric, rows = measure_classes(summary, groups, shrinkage, space, pooling=pooling % 1)
        return QuadraticModel(self, moments, metric, np.full(count, 1 / count), rows)


def tuned_description(validation: ValidationSet, values: Floats | None = None) -> DescriptionMethod:
    """Choose the pooling and shrinkage that maximise the leave-one-out likelihood."""
    rows = validation.rows
    if not len(validation.judged):
        return DescriptionMethod(1.0, 1.0)
    by_class = affords_own_covariances(rows.class_count, len(rows), rows.width)
    loss = robust_log_loss(validation.codes, rows.frequencies[validation.judged])
    best = Tuner(validation, loss, by_class, values, own_only=True).search()
    return DescriptionMethod(best.pooling, best.shrinkage, by_size=True)


@record("strangeness", "law background slopes offsets gain")
@dataclass(frozen=True, eq=False)
class Strangeness:
    """A row's squared distance from a class, raised where its relative distance is high."""

    law: Law
    background: Metric | None  # of all the classes together, where there are several
    slopes: Floats  # on the logarithms of the two distances
    offsets: Floats  # for each class
    gain: float

    @cached_property
    def _kernel(self) -> Kernel | None:
        return self.background.kernel() if self.background else None

    def applied(self, found: Evidence, values: Floats) -> Evidence:
        """The evidence on these rows, with their strangeness in place of their squared distances.

        A missing value may hide what separates the classes. So an incomplete row is judged by its
        distance alone, and gets the strangeness with the same typicality.
        """
        squares, has_gaps = found.squares.copy(), np.isnan(values).any(axis=1)
        if has_gaps.any():
            squares[has_gaps] = self.law.limits(found.law[has_gaps].typicality(squares[has_gaps]))
        if self._kernel and len(rows := np.flatnonzero(~has_gaps)):
            overall = map_rows(values[rows], self._kernel)
            squares[rows] = _raised(squares[rows], overall, self.slopes, self.offsets, self.gain)
        return replace(found, squares=squares, laws=self.law)


@np.errstate(over="ignore")
def _raised(
    squares: Floats, overall: Floats, slopes: Floats, offsets: Floats, gain: float
) -> Floats:
    logs = slopes[0] * np.log(OFFSET + squares) + slopes[1] * np.log(OFFSET + overall) + offsets
    return np.asarray(np.maximum(squares, gain * (np.exp(logs) - OFFSET)))


def fit_typicality(
    method: DescriptionMethod, summary: Summary
) -> tuple[Gaussian, Strangeness | None]:
    """Fit the classes and, if there are held-out rows, the distribution of strangeness."""
    model = method.fit(summary)
    count, background = len(model.classes), None
    if count > 1:
        background = _background(model, method)
    # The closed form needs a few rows left in the fit.
    if is_refitted := summary.sample.replicates is not None or len(summary.sample) <= FOLDS:
        is_reduced = _drops_directions(model)
        folds = refits(model, summary, lambda m: method.fit(Summary.of_moments(m), is_reduced))
        parts = [_held_out(model, *fold, method) for fold in folds]
    else:
        parts = [_left_out(model, background)]
    if not any(len(part[0]) for part in parts):
        return model, None
    codes, weights, squares, overall = map(np.concatenate, zip(*parts, strict=True))
    if is_refitted:
        model = model.calibrated(codes, squares, weights)
    if count == 1:  # With no class to borrow from, the F law keeps the limits of few rows wide.
        return model, None
    logs = np.log(OFFSET + np.column_stack([squares, overall]))
    sizes = np.bincount(codes, weights, count)[:, None]
    means = np.where(sizes, class_sums(logs, codes, weights, count), logs.mean(axis=0))
    means /= np.where(sizes, sizes, 1)

    def spread(slopes: Floats) -> float:
        return float(np.average(((logs - means[codes]) @ slopes) ** 2, weights=weights) ** 0.5)

    # Both measures are standardised within the classes, and their sum is then put on the scale
    # of the distance, one deviation higher.
    slopes, offsets, gain = DISTANCE, np.zeros(count), 1.0
    if background and min(unit := spread(DISTANCE), spread(RELATIVE)) > 1e-9:
        slopes = DISTANCE / unit + RELATIVE / spread(RELATIVE)
        slopes *= unit / (spread(slopes) or 1)
        offsets, gain = means @ (DISTANCE - slopes), float(np.exp(unit))
        squares = _raised(squares, overall, slopes, offsets[codes], gain)
    law = cautious_law(codes, np.log(squares.clip(1e-9 * squares.mean() or 1)), weights, count)
    metric = background[1] if background and gain > 1 else None
    return model, Strangeness(law, metric, slopes, offsets, gain) if law else None


def _drops_directions(model: Gaussian) -> bool:
    """If the classes have no redundant direction, their refits and background need no such test."""
    return model.metric.standardiser.axes is not None


def _background(model: Gaussian, method: DescriptionMethod) -> tuple[Space, Metric]:
    space = space_of(model.moments.total(), True, checks_rank=_drops_directions(model))
    one_group = np.zeros(1, np.intp)
    return space, fit_metric(space, one_group, one_group, method.shrinkage)


def _left_out(model: Gaussian, background: tuple[Space, Metric] | None) -> Held:
    """Each row is left out alone, in closed form."""
    assert model.sample is not None
    rows, moments = drawn_for_calibration(model.sample).among(model.classes), model.moments
    own = held_out_distances(model.space(), model.metric, rows, model.classes, moments.weight_scale)
    # A new row's distance also includes the error of the mean.
    squares: Floats = own.distances * (1 + 1 / moments.sizes[own.codes])
    overall = squares
    if background:
        overall = held_out_distances(*background, rows.unlabelled(), None, 1).distances
        overall = overall[moments.sizes[rows.codes] >= 2] * (1 + 1 / moments.sizes.sum())
    return own.codes, own.copies, squares, overall


def _held_out(model: Gaussian, refit: Gaussian, rows: Rows, method: DescriptionMethod) -> Held:
    """A fold of whole specimens or runs, from the fit without it."""
    squares = refit.mahalanobis(rows.values)[np.arange(len(rows)), rows.codes]
    overall = map_rows(rows.values, _background(refit, method)[1].kernel())[:, 0]
    return rows.among(model.classes).codes, rows.frequencies, squares, overall
