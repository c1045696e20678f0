"""Steps and then a method: what is fitted to a table, to each of its folds, and saved."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Generic, cast

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.inputs import Names
from covaria.core.arrays.labels import positions_in
from covaria.core.arrays.rows import Rows
from covaria.core.covariance.bounds import fences_of
from covaria.core.covariance.law import HeldOutDistances
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import CALIBRATION_ROWS, Summary
from covaria.core.records import record
from covaria.core.types import Array, Floats
from covaria.models.calibration import calibrated_by_refitting
from covaria.models.classifier import Classifier
from covaria.models.gaussian import Gaussian
from covaria.models.method import TUNING_ROWS, Method, Model, Passes, relayed, sample_rows
from covaria.models.projected import ProjectedMethod
from covaria.steps.clean import Cleaning
from covaria.steps.projections import PLS, Components
from covaria.steps.step import Projection, Step, Transform

MODEST_BYTES, BATCH_VALUES, SCANNED_COLUMNS = 2**24, 2**21, 256
# The sample that fits imputation alone. It affects only missing values, so it can be smaller.
FILLING_ROWS = 10_000


@record("pipeline", "method steps", eq=True)
class Pipeline(Generic[Model]):
    method: Method[Model]
    steps: tuple[Step | Projection, ...] = ()

    @cached_property
    def transforming(self) -> tuple[Step, ...]:
        """The steps that come before any projection."""
        steps = tuple(step for step in self.steps if isinstance(step, Step))
        if self.steps[: len(steps)] != steps:
            raise InputError("A transform cannot follow a step that reduces the columns.")
        return steps

    @cached_property
    def final(self) -> Method[Model]:
        """The method, wrapped in any projections."""
        method: Any = self.method
        for step in reversed(self.steps):
            if isinstance(step, Projection):
                method = ProjectedMethod(step, method)
        final: Method[Model] = method
        return final

    @cached_property
    def _tempers(self) -> bool:
        """Whether supervised feature selection calls for temperature scaling."""
        kinds = {type(step) for step in self.steps if isinstance(step, Projection)} - {Components}
        return bool(kinds) and self.method.has_probabilities and (self.method.tunes or PLS in kinds)

    @cached_property
    def _has_fences(self) -> bool:
        """Whether a transform could hide an extreme value, so that outlier fences are needed."""
        return self.method.hides_far_cells or not _only_impute(self.steps)

    def for_accuracy(self) -> "Pipeline[Model]":
        return replace(self, method=self.method.for_accuracy())

    def check(self, rows: Rows) -> None:
        for before, step in zip((None, *self.transforming), self.transforming, strict=False):
            if before is not None and not isinstance(before, Cleaning):
                break
            if type(step).check is Step.check:  # It takes any value.
                continue
            values = to_host(rows.values)
            step.check(values if before is None else before.passed_on(values), rows.features)

    def summarise(self, rows: Rows, is_all: bool = False) -> Summary:
        if not self.transforming:
            return self.final.summarise(rows, is_all)
        width, most = rows.width, TUNING_ROWS
        if _only_impute(self.transforming) and not (is_all and len(rows) <= most):
            most = FILLING_ROWS
        size = max(self.final.sample_size(width), sample_rows(most, 2**24, width))
        scanned = None
        if all(step.is_repair for step in self.transforming) and not (is_all and len(rows) <= size):
            # A table that turns out to be clean then needs no second pass. For one in memory with
            # many columns, a scan in vain would cost more, so only its variances are taken now.
            waits = is_all and width > SCANNED_COLUMNS and isinstance(rows.values, np.ndarray)
            with suppress(InputError):
                scanned = (
                    Moments.of_rows(rows, keep=True, owned=True)
                    if waits
                    else self.final.scan(rows, is_all)
                )
        summary = Summary(scanned, rows, len(rows), size)
        # A small batch is left unreduced: adding it keeps only the rows that enter the sample.
        is_modest = isinstance(rows.values, np.ndarray) and rows.values.nbytes <= MODEST_BYTES
        return summary if is_modest and not is_all and rows.weights is None else summary.reduced()

    def passes(self, summary: Summary) -> Passes["Fitted[Model]"]:
        """Fit the transforms to the sample, then the method, with another pass if it needs one."""
        taken = summary.sample if summary.scanned is None else summary.scanned
        transforms: list[Transform] = []
        fences = None  # of the values before a logarithm, which would hide an extreme value
        for step in self.transforming:
            summary = replace(summary, rows=references((), summary.sample))
            transforms.append(step.fit(summary))
            if transforms[-1].keeps_order:
                fences = fences_of(summary.sample.values) if fences is None else fences
                fences = transforms[-1].apply(np.where(fences > 0, fences, np.nan))
            elif not transforms[-1].is_idle:
                fences = None
            summary = replace(summary, rows=transforms[-1].references(summary.sample))
            if not transforms[-1].is_idle:
                summary = replace(summary, scanned=None)
        if transforms and summary.is_whole:
            summary = self.final.summarise(summary.sample, is_all=True)
        elif transforms and summary.scanned is not None:
            if span := summary.scanned.scatter.span(None):
                summary = replace(summary, scanned=self.final.scan(span.rows, True))
            summary = replace(summary, sample_size=self.final.sample_size(taken.width))
        elif transforms:
            summary = yield partial(measured, transforms, self.final.summarise)
        passes = self.final.passes(summary)
        model = yield from relayed(passes, partial(measured, transforms)) if transforms else passes
        model = self._calibrated(model, summary, fences)
        return Fitted(self, tuple(transforms), model, taken.features, taken.width)

    def solved(self, summary: Summary, earlier: Any = None) -> Model:
        """The method's fit to a stream of transformed rows, which cannot be read again.

        `earlier` is a model, or else the moments, of rows that the stream's sample lacks.
        """
        model: Any = self.final.fit(summary)
        has_distances = isinstance(getattr(earlier, "held_out", None), HeldOutDistances)
        if has_distances and isinstance(model, Gaussian) and summary.rows is not None:
            return cast(Model, model.resuming(earlier, summary.sample))
        if earlier is None or _outweighs(summary, getattr(earlier, "moments", earlier)):
            return self._calibrated(model, summary, None)
        if isinstance(earlier, Moments):  # A few rows would calibrate it worse than theory does.
            return self.final.fit_moments(summary.moments)
        return cast(Model, model.following(earlier))

    def _calibrated(self, model: Any, summary: Summary, fences: Floats | None) -> Model:
        if isinstance(model, Classifier) and summary.rows is not None:
            model = calibrated_by_refitting(model, summary, self._tempers)
            if self._has_fences and isinstance(values := summary.sample.values, np.ndarray):
                model = model.fenced(fences_of(values) if fences is None else fences)
        return cast(Model, model)


@dataclass(frozen=True, eq=False)
class Fitted(Generic[Model]):
    """The model takes rows as `transformed` gives them."""

    pipeline: Pipeline[Model]
    transforms: tuple[Transform, ...]
    model: Model
    features: Names  # of the columns that the pipeline takes
    width: int

    def transformed(self, values: Array) -> Array:
        return transformed(self.transforms, values)

    def describe_steps(self) -> list[str]:
        return [*filter(None, (transform.describe() for transform in self.transforms))]


def _only_impute(steps: Sequence[Step | Projection]) -> bool:
    return all(isinstance(s, Step) and s.is_repair and not getattr(s, "wild", False) for s in steps)


def _outweighs(summary: Summary, earlier: Moments) -> bool:
    """Whether each class has gained enough rows since `earlier` to calibrate on those alone."""
    sizes = summary.moments.sizes
    before = np.append(earlier.sizes, 0)[positions_in(earlier.classes, summary.moments.classes)]
    # A class that was renamed by assignment has gained no more than all have.
    gained = np.minimum(sizes - before, sizes.sum() - earlier.sizes.sum())
    return bool((2 * gained >= np.minimum(sizes, CALIBRATION_ROWS / len(sizes))).all())


def transformed(transforms: Sequence[Transform], values: Array) -> Array:
    for transform in transforms:
        values = transform.apply(to_host(values).astype(np.float64, copy=False))
    return values


def references(transforms: Sequence[Transform], rows: Rows) -> Rows:
    rows = replace(rows, values=to_host(rows.values))
    # A transform that works on each column alone widens the values as it goes.
    if not (transforms and transforms[0].keeps_order):
        rows = replace(rows, values=rows.values.astype(np.float64, copy=False))
    for transform in transforms:
        rows = transform.references(rows)
    return rows


def measured(transforms: Sequence[Transform], measure: Callable[[Rows], Any], rows: Rows) -> Any:
    """A long table is transformed and measured in batches, so that no copy of it is made."""
    if len(rows) <= (step := max(BATCH_VALUES // rows.width, 3 * rows.width)):
        return measure(references(transforms, rows))
    batches = (
        rows.take(index) for index in np.array_split(np.arange(len(rows)), len(rows) // step + 1)
    )
    totals = (
        measure(references(transforms, batch)) for batch in batches if batch.frequencies.any()
    )
    return reduce(add, totals)
