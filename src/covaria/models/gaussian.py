"""The classifiers that measure each class by a mean and a covariance."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import on_device_of, to_host
from covaria.core.arrays.threads import blas_for
from covaria.core.covariance.law import FLaw, HeldOut, fit_law, held_out_distances, is_textbook
from covaria.core.covariance.metric import Metric, covariances_of, fit_metric
from covaria.core.covariance.space import Space, space_of
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.moments.moments import classes_of
from covaria.core.moments.summary import Summary
from covaria.core.scoring.kernel import BlockFunction, Kernel, map_rows
from covaria.core.types import Array, Floats, Integers
from covaria.models.classifier import Classifier
from covaria.models.method import Method, sample_rows
from covaria.models.priors import describe_priors

GAUSSIAN_KEYS = "method moments metric priors held_out temperature law:saved_law"


@dataclass(frozen=True, eq=False)
class Gaussian(Classifier):
    metric: Metric
    priors: Floats
    held_out: HeldOut | None
    temperature: float = 1.0  # divides the scores, where tuning found the odds too bold
    saved_law: FLaw | None = None  # from a model file, so that no later version changes a verdict

    def to_save(self) -> Self:
        return replace(self, saved_law=self.law)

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
        """Made anew, since it is as large as the moments."""
        unshrunk = not self.metric.shrinkage.any()
        return space_of(
            self.moments,
            len(self.metric.maps) == 1,
            unshrunk,
            spanned=self.metric.standardiser.span is not None,
        )

    def covariances(self) -> Floats:
        """Each group's, as used, on the original columns."""
        metric, moments = self.metric, self.moments
        shared = len(metric.maps) == 1
        scatter = moments.scatter.matrices(pooled=shared) * moments.weight_scale
        unscaled = Space(
            metric.standardiser, moments.width, moments.sizes, moments.means, scatter, 0.0
        )
        matrices = covariances_of(unscaled, metric.groups, metric.pooling, metric.ddof).matrices
        targets = np.diag(moments.column_units**2 * (metric.standardiser.inverse_scales > 0))
        return (1 - metric.shrinkage)[:, None, None] * matrices + metric.floors[
            :, None, None
        ] * targets

    @cached_property
    def law(self) -> FLaw:
        return self.saved_law or fit_law(self.space(), self.metric, self.held_out)

    @cached_property
    def _distance_kernel(self) -> Kernel:
        return self.metric.kernel()

    def mahalanobis(self, values: Array, finish: BlockFunction | None = None) -> Array:
        return map_rows(values, self._distance_kernel, finish, self.moments.features)

    def typicality(self, values: Array) -> Array:
        law = self.law
        return self.mahalanobis(
            values, lambda block: on_device_of(law.typicality(to_host(block)), block)
        )

    def laws(self, values: Floats) -> FLaw:
        return self.law

    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        deviations = values - self.moments.means[codes]
        solved, groups = np.empty_like(deviations), self.metric.groups[codes]
        for group in np.unique(groups):
            solved[groups == group] = self.metric.solve(deviations[groups == group], group)
        return deviations, solved

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        sizes = self.moments.sizes[codes]
        held_out = HeldOut(codes, distances * sizes / (sizes + 1), refitted=True, weights=weights)
        return replace(self, held_out=held_out, saved_law=None)

    def marginal(self, columns: Integers) -> "Gaussian":
        return self.refitted(self.method, columns)

    def refitted(self, method: Method[Any], columns: Integers) -> "Gaussian":
        """A fit to some columns, whose law the held-out rows move as far as this one's."""
        model: Gaussian = replace(
            method.fit_moments(self.moments.select(columns)), temperature=self.temperature
        )
        if self.held_out is None:
            return model
        ratios = model.law.scales / self._uncorrected_law.scales
        distances = self.held_out.distances * ratios[self.held_out.codes]
        return replace(model, held_out=replace(self.held_out, distances=distances))

    def describe(self) -> list[str]:
        amounts, sentences = self.metric.shrinkage, []
        if self.metric.pooling:
            sentences.append(f"Covariances were pooled by {self.metric.pooling:g}.")
        if amounts.any():
            low = f"{amounts.min():.2g} to " if amounts.min() < amounts.max() else ""
            sentences.append(f"Covariances were shrunk by {low}{amounts.max():.2g}.")
        if self.temperature > 1:
            sentences.append(
                "Held-out rows showed the odds to be too bold, so their logarithms are divided by "
                f"{self.temperature:.3g}."
            )
        if self.has_probabilities:
            sentences.append(describe_priors(getattr(self.method, "priors", None)))
        return sentences

    def settings(self) -> dict[str, Any]:
        pooling = 1.0 if len(self.metric.maps) == 1 else self.metric.pooling
        return {"pooling": pooling, "shrinkage": float(self.metric.shrinkage.max())}

    @cached_property
    def _uncorrected_law(self) -> FLaw:
        return fit_law(self.space(), self.metric, None)


def check_ddof(ddof: int) -> None:
    if ddof not in (0, 1):
        raise InputError(
            f"ddof must be 1 (as in textbooks) or 0 (as in scikit-learn), not {ddof!r}."
        )


def measure_classes(
    summary: Summary,
    groups: Integers,
    shrinkage: str | float,
    space: Space | None = None,
    **settings: Any,
) -> tuple[Metric, HeldOut | None]:
    """The metric that gives each of `groups` a covariance, and held-out distances under it."""
    moments = summary.moments
    classes, pooled = classes_of(moments), not np.count_nonzero(groups)
    if not pooled:
        moments.require_class_scatter()
    own = not pooled and shrinkage in ("as-needed", 0) and not settings.get("pooling")
    with blas_for(moments.squares.size * moments.width * min(moments.width, moments.row_count)):
        space = space or space_of(moments, pooled, shrinkage == 0, own)
        metric = fit_metric(space, classes, groups, shrinkage, **settings)
        if not metric.pooling and not np.count_nonzero(metric.shrinkage):
            return metric, None
        if summary.rows is None:
            return metric, None
        rows = replace(
            summary,
            rows=summary.sample,
            sample_size=min(summary.sample_size, sample_rows(0, 0, moments.width)),
        ).sample
        return metric, held_out_distances(space, metric, rows, classes, moments.weight_scale)
