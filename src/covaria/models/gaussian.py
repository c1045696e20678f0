"""The classifiers that measure each class by a mean and a covariance."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import on_device_of, to_host
from covaria.core.arrays.labels import positions_in
from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.threads import blas_for
from covaria.core.covariance.bounds import Bounds, bounds_of
from covaria.core.covariance.law import HeldOutDistances, fit_law, held_out_distances, is_textbook
from covaria.core.covariance.metric import Metric, covariances_of, fit_metric, may_be_textbook
from covaria.core.covariance.space import Space, space_of
from covaria.core.covariance.tail import Law, moved_alike
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.moments.negligible import describe_negligible
from covaria.core.moments.summary import CALIBRATION_ROWS, Summary, drawn_for_calibration
from covaria.core.scoring.kernel import BlockFunction, Kernel, map_rows
from covaria.core.types import Array, Flags, Floats, Integers, Labels
from covaria.models.classifier import Classifier, Evidence, zeroed_where
from covaria.models.incomplete import Judge, Marginals, Measured
from covaria.models.method import Method
from covaria.models.priors import describe_priors

GAUSSIAN_KEYS = (
    "method moments metric priors held_out temperature law:saved_law bounds:saved_bounds"
)
# Saved log distances get random noise of this share of their SD, for privacy.
PRIVACY_NOISE = 0.1


@dataclass(frozen=True, eq=False)
class Gaussian(Classifier):
    metric: Metric
    priors: Floats
    held_out: HeldOutDistances | Rows | None  # calibrates the law, when that is first needed
    temperature: float = 1.0  # temperature scaling of overconfident scores
    saved_law: Law | None = None  # from a model file, so that no later version changes a verdict
    saved_bounds: Bounds | None = None

    def to_save(self) -> Self:
        """The model with its law and bounds computed, so that it needs no rows."""
        if self.saved_law and self.sample is None:
            return self
        distances = self.held_out if self.sample is None else None
        return replace(self, held_out=distances, saved_law=self.law, saved_bounds=self.bounds)

    @property
    def sample(self) -> Rows | None:
        return self.held_out if isinstance(self.held_out, Rows) else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.to_save())

    @property
    @abstractmethod
    def score_kernel(self) -> Kernel: ...

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        def tempered(scores: Array) -> Array:
            scores /= self.temperature
            return scores if finish is None else finish(scores)

        then = finish if self.temperature == 1 else tempered
        return map_rows(values, self.score_kernel, then, self.moments.features)

    @property
    def is_textbook(self) -> bool:
        return bool(is_textbook(self.metric).all())

    @cached_property
    def log_priors(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.priors)

    def space(self) -> Space:
        """The standardised moments. They are large, so they are not cached."""
        unshrunk = not self.metric.shrinkage.any()
        return space_of(
            self.moments, len(self.metric.maps) == 1, unshrunk, like=self.metric.standardiser
        )

    def covariances(self) -> Floats:
        """Each group's regularised covariance, on the original columns."""
        metric, moments = self.metric, self.moments
        shared = len(metric.maps) == 1
        scatter = moments.scatter.matrices(pooled=shared) * moments.weight_scale
        unscaled = Space(
            metric.standardiser, moments.width, moments.sizes, moments.means, scatter, 0.0
        )
        matrices = covariances_of(unscaled, metric.groups, metric.pooling, metric.ddof).matrices
        inverse_scales = metric.standardiser.inverse_scales
        targets: Floats = np.diag(np.where(inverse_scales, inverse_scales, np.inf) ** -2)
        kept, floors = (1 - metric.shrinkage)[:, None, None], metric.floors[:, None, None]
        return kept * matrices + floors * targets

    @cached_property
    def law(self) -> Law:
        if self.saved_law:
            return self.saved_law
        count = min(self.moments.row_count, CALIBRATION_ROWS)
        with blas_for(count * self.moments.width * len(self.metric.maps[0])):
            space, held_out = self.space(), self.held_out
            if isinstance(held_out, Rows):
                held_out = self._left_out(space, held_out)
            return fit_law(space, self.metric, held_out, self.method.trims)

    def _left_out(self, space: Space, rows: Rows) -> HeldOutDistances:
        classes, weight_scale = self.moments.classes, self.moments.weight_scale
        rows = drawn_for_calibration(rows)
        return held_out_distances(space, self.metric, rows, classes, weight_scale)

    @cached_property
    def bounds(self) -> Bounds | None:
        if self.saved_law or self.saved_bounds:
            return self.saved_bounds
        return bounds_of(self.metric.standardiser, self.moments, self.sample)

    @cached_property
    def has_exact_law(self) -> bool:
        if not self.is_textbook or self.law.ranks:
            return False
        pairs = zip(self.law.terms, self._uncorrected_law.terms, strict=True)
        return all(np.allclose(*pair, rtol=1e-9, atol=0) for pair in pairs)

    @cached_property
    def _distance_kernel(self) -> Kernel:
        return self.metric.kernel()

    def mahalanobis(self, values: Array, finish: BlockFunction | None = None) -> Array:
        return map_rows(values, self._distance_kernel, finish, self.moments.features)

    def typicality(self, values: Array) -> Array:
        law = self.law
        found = self.mahalanobis(
            values, lambda block: on_device_of(law.typicality(to_host(block)), block)
        )
        return zeroed_where(self.outside(values), found)

    def laws(self, values: Floats) -> Law:
        return self.law

    def outside(self, values: Array) -> Flags | None:
        return self.bounds.outside(values) if self.bounds else None

    def fenced(self, fences: Floats) -> Self:
        bounds = self.bounds.fenced(fences) if self.bounds else Bounds.of_fences(fences)
        return replace(self, saved_bounds=bounds)

    @cached_property
    def marginals(self) -> Marginals:
        return Marginals(self.metric, self.moments, self.space)

    @property
    def scores_by_density(self) -> bool:
        return self.method.has_probabilities and not getattr(self.method, "reduced_rank", False)

    def evidence(self, values: Floats) -> Evidence:
        if not (self.scores_by_density and np.isnan(values).any()):
            return super().evidence(values)
        return self.marginal_evidence(values, self._by_density)

    def marginal_scores(self, values: Floats) -> Floats:
        """Log-posteriors on each row's measured columns, up to a constant for each row."""
        return self._by_density(values, self.marginals.measure(values, with_losses=False))[0]

    def _by_density(self, values: Floats, measured: Measured) -> tuple[Floats, Floats]:
        scores = self.log_priors - (measured.squares + measured.log_determinants) / 2
        return scores / self.temperature, measured.squares

    def marginal_evidence(self, values: Floats, judge: Judge) -> Evidence:
        """The evidence of rows of which some are incomplete. `judge` scores those."""
        gaps, parts = np.isnan(values), []
        if len(rows := np.flatnonzero(~gaps.any(axis=1))):
            parts.append((rows, self.evidence(values[rows])))
        usable = ~gaps[:, self.metric.standardiser.varying].all(axis=1)
        if len(rows := np.flatnonzero(gaps.any(axis=1) & usable)):
            some = values[rows]
            measured = self.marginals.measure(some, with_losses=True)
            law = self.marginals.law(self.law, some, measured.losses)
            found = Evidence(*judge(some, measured), measured.squares, law, self.outside(some))
            parts.append((rows, found))
        return Evidence.joined((len(values), len(self.classes)), parts, self.law.ranks)

    def contributions(self, values: Floats, codes: Integers) -> Floats:
        gaps = np.isnan(values)
        completed = self.marginals.completed(values, codes) if gaps.any() else values
        return np.where(gaps, 0, np.multiply(*self.gradients(completed, codes)))

    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        deviations = values - self.moments.means[codes]
        solved, groups = np.empty_like(deviations), self.metric.groups[codes]
        for group in np.unique(groups):
            solved[groups == group] = self.metric.solve(deviations[groups == group], group)
        if self.bounds is not None and (off := self.bounds.outside(values)).any():
            # So a value's contribution, the product of the two, gains its squared departure.
            lengths = np.where(deviations[off] == 0, np.inf, deviations[off])
            solved[off] += self.bounds.departures(values[off]) ** 2 / lengths
        return deviations, solved

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        sizes = self.moments.sizes[codes]
        held_out = HeldOutDistances(
            codes, distances * sizes / (sizes + 1), refitted=True, weights=weights
        )
        law = fit_law(self.space(), self.metric, held_out, self.method.trims)
        return replace(self, held_out=None, saved_law=law, saved_bounds=self.bounds)

    def marginal(self, columns: Integers) -> "Gaussian":
        return self.refitted(self.method, columns)

    def refitted(self, method: Method[Any], columns: Integers) -> "Gaussian":
        """A fit to some of the columns, with this model's calibration carried over."""
        model = self._fit_columns(method, columns).following(self)
        fences = self.bounds.fences if self.bounds else None
        return model if fences is None else model.fenced(fences[:, columns])

    def _fit_columns(self, method: Method["Gaussian"], columns: Integers) -> "Gaussian":
        return method.fit_moments(self.moments.select(columns))

    def following(self, other: Classifier) -> Self:
        if not isinstance(other, Gaussian):
            return self
        before, after = other._uncorrected_law, other.law
        # A class that the other fit lacks gets the widest of its corrections.
        at = positions_in(other.classes, self.classes)
        at[at < 0] = (after.log_moments()[0] - before.log_moments()[0]).argmax()
        return self._after(other, moved_alike(self._uncorrected_law, before[at], after[at]), None)

    def _after(self, other: "Gaussian", law: Law, held_out: HeldOutDistances | None) -> Self:
        """This model with `law`, the other fit's temperature, and bounds if that fit had any."""
        is_bound = other.bounds is not None and other.bounds.inverse_scales.any()
        bounds = bounds_of(self.metric.standardiser, self.moments, None) if is_bound else None
        return replace(
            self,
            held_out=held_out,
            temperature=other.temperature,
            saved_law=law,
            saved_bounds=bounds,
        )

    @cached_property
    def resumable(self) -> Self:
        """As `to_save`, but with the held-out distances of its sample, for `resuming`."""
        assert self.sample is not None
        return replace(self.to_save(), held_out=self._noisy_distances(self.space(), self.sample))

    def _noisy_distances(self, space: Space, rows: Rows) -> HeldOutDistances:
        """Leave-one-out distances with noise, so that a saved model identifies no row."""
        found, random = self._left_out(space, rows), np.random.default_rng(self.moments.row_count)
        deviations = np.sqrt(sum(self._uncorrected_law.log_moments()[1:]))[found.codes]
        distances = found.distances * random.lognormal(0, PRIVACY_NOISE * deviations)
        order = distances.argsort()
        copies = None if (found.copies == 1).all() else found.copies[order]
        return HeldOutDistances(found.codes[order], distances[order], False, copies)

    def resuming(self, earlier: "Gaussian", rows: Rows) -> Self:
        """Calibrated by an earlier fit's held-out distances, and those of the rows added since."""
        old = earlier.held_out
        assert isinstance(old, HeldOutDistances)
        space, at = self.space(), positions_in(self.classes, earlier.classes)
        # More rows bring a held-out row nearer its class, by a factor that theory gives.
        shifts = self._log_scales[at] - earlier._log_scales
        old = HeldOutDistances(
            at[old.codes], old.distances * np.exp(shifts[old.codes]), False, old.weights
        )
        new = self._noisy_distances(replace(space, deviations=None), rows)
        both = joined([_as_rows(part, self.classes) for part in (old, new)])
        both = drawn_for_calibration(both)
        held_out = HeldOutDistances(both.codes, both.values[:, 0], False, both.weights)
        law = fit_law(space, self.metric, held_out, self.method.trims)
        return self._after(earlier, law, held_out)

    @cached_property
    def _log_scales(self) -> Floats:
        """The expected log distance of a held-out row, if its class's mean were known."""
        return np.asarray(self._uncorrected_law.log_moments()[0] - np.log1p(1 / self.moments.sizes))

    def describe(self) -> list[str]:
        amounts, sentences = self.metric.shrinkage, []
        usual = self.moments.stand_in_spreads
        if usual is not None and (ignored := usual * self.moments.total_squares > 0).any():
            sentences.append(describe_negligible(ignored))
        if pooling := np.mean(self.metric.pooling):
            sentences.append(f"Covariances were pooled by {pooling:.2g}.")
        if amounts.any():
            low = f"{amounts.min():.2g} to " if amounts.min() < amounts.max() else ""
            sentences.append(f"Covariances were shrunk by {low}{amounts.max():.2g}.")
        if self.temperature > 1:
            sentences.append(
                "The probabilities of held-out samples were overconfident, so temperature scaling "
                f"divides the log odds by {self.temperature:.3g}."
            )
        if self.has_probabilities:
            sentences.append(describe_priors(getattr(self.method, "priors", None)))
        return sentences

    def settings(self) -> dict[str, Any]:
        pooling = 1.0 if len(self.metric.maps) == 1 else float(np.mean(self.metric.pooling))
        return {"pooling": pooling, "shrinkage": float(self.metric.shrinkage.max())}

    @cached_property
    def _uncorrected_law(self) -> Law:
        return fit_law(self.space(), self.metric, None)


def _as_rows(held_out: HeldOutDistances, classes: Labels) -> Rows:
    return Rows(held_out.distances[:, None], classes, held_out.codes, held_out.weights)


def check_ddof(ddof: int) -> None:
    if ddof not in (0, 1):
        raise InputError(
            f"ddof must be 1 (as in textbooks) or 0 (as in scikit-learn), not {ddof!r}."
        )


def measure_classes(
    summary: Summary,
    groups: Integers,
    shrinkage: str | float | Floats,
    space: Space | None = None,
    **settings: Any,
) -> tuple[Metric, Rows | None]:
    """The metric with a covariance for each of `groups`, and rows to calibrate its law."""
    moments = summary.moments
    classes, pooled = moments.classes, not np.count_nonzero(groups)
    assert classes is not None
    if not pooled:
        moments.require_class_scatter()
    is_zero = np.ndim(shrinkage) == 0 and shrinkage == 0
    own = not pooled and may_be_textbook(shrinkage, settings.get("pooling", 0.0))
    with blas_for(moments.squares.size * moments.width * min(moments.width, moments.row_count)):
        space = space or space_of(moments, pooled, bool(is_zero), own)
        metric = fit_metric(space, classes, groups, shrinkage, **settings)
    return metric, summary.calibration_rows()
