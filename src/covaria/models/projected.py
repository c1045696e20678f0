"""Reduce the columns to a few linear features first, and classify on those."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from covaria.core.covariance.bounds import Bounds, Residuals, fences_of_zeros
from covaria.core.covariance.tail import Law
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import BlockFunction, Linear, map_rows
from covaria.core.types import Array, Flags, Floats, Integers
from covaria.models.classifier import Classifier, zeroed_where
from covaria.models.method import Method
from covaria.steps.projections import BestColumns
from covaria.steps.step import Projection


@record("projected", "step inner", eq=True)
class ProjectedMethod(Method["ProjectedModel"]):
    chooses_features = True

    step: Projection
    inner: Method[Classifier]

    @property
    def tunes(self) -> bool:
        return self.inner.tunes

    def pools(self, class_count: int, width: int) -> bool:
        return self.inner.pools(class_count, width)

    def sample_size(self, width: int) -> int:
        return self.inner.sample_size(width)

    def within(self, width: int) -> "ProjectedMethod":
        step = self.step.within(width)
        return ProjectedMethod(step, self.inner.within(int(step.wanted) or 1))

    def fit(self, summary: Summary) -> "ProjectedModel":
        summary = summary.reduced()
        moments, rows = summary.moments, None
        directions = self.step.directions(moments)
        projection = Linear(moments.mean, directions, np.zeros(len(directions)), moments.spreads)
        if summary.rows is not None:
            values = map_rows(summary.sample.values, projection)
            rows = replace(summary.sample, values=values, features=None)
        projected = replace(summary, scanned=moments.mapped(moments.mean, directions.T), rows=rows)
        inner = self.inner.fit(projected)
        return ProjectedModel(replace(self, inner=inner.method), moments, projection, inner)


@record("projected model", "method moments projection inner reach")
class ProjectedModel(Classifier):
    """Distances and typicality see only the features, but a row far off them fits no class."""

    method: ProjectedMethod
    projection: Linear
    inner: Classifier
    reach: Bounds | None = None

    @property
    def final(self) -> Classifier:
        return self.inner.final

    def _features(self, values: Array) -> Array:
        return map_rows(values, self.projection, names=self.moments.features)

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        return self.inner.scores(self._features(values), finish)

    def mahalanobis(self, values: Array) -> Array:
        return self.inner.mahalanobis(self._features(values))

    def distances(self, values: Array, squares: Array = None) -> Array:
        return self.inner.distances(self._features(values), squares)

    def typicality(self, values: Array) -> Array:
        found = self.inner.typicality(self._features(values))
        return zeroed_where(self.reach.outside(values) if self.reach else None, found)

    def outside(self, values: Array) -> Flags | None:
        own = self.reach.outside(values) if self.reach else None
        inner = self.inner.outside(self._features(values))
        return inner if own is None else own if inner is None else own | inner

    def fenced(self, fences: Floats) -> Self:
        reach = self.reach.fenced(fences) if self.reach else Bounds.of_fences(fences)
        if (zeros := fences_of_zeros(self.moments)) is not None:
            reach = reach.fenced(zeros)
        return replace(self, reach=reach)

    def by_distance(self) -> Self:
        return replace(self, inner=self.inner.by_distance())

    def transform(self, values: Array) -> Array:
        inner: Any = self.inner
        return inner.transform(self._features(values))

    def laws(self, values: Floats) -> Law:
        return self.inner.laws(self._features(values))

    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        gradients = self.inner.gradients(self._features(values), codes)[1]
        deviations, gradients = values - self.moments.means[codes], gradients @ self.projection.rows
        if self.reach is not None and (off := self.reach.outside(values)).any():
            # So a value's contribution, the product of the two, is its squared departure.
            lengths = np.where(deviations[off] == 0, np.inf, deviations[off])
            gradients[off] = self.reach.departures(values[off]) ** 2 / lengths
        return deviations, gradients

    def marginal(self, columns: Integers) -> Classifier:
        model = super().marginal(columns)
        assert isinstance(model, ProjectedModel)
        if self.laws(self.moments.mean[None]).ranks:
            model = replace(model, inner=model.inner.following(self.inner))
        if isinstance(self.reach, Residuals):
            model = model.reaching(self.reach.limit)
        fences = self.reach.fences if self.reach else None
        return model if fences is None else model.fenced(fences[:, columns])

    def following(self, other: Classifier) -> Self:
        if not isinstance(other, ProjectedModel):
            return self
        model = replace(self, inner=self.inner.following(other.inner))
        return model.reaching(other.reach.limit) if isinstance(other.reach, Residuals) else model

    def largest_residual(self, values: Floats) -> float:
        reach = self.reaching(1).reach
        return 0.0 if reach is None else float(reach.departures(values).max())

    def reaching(self, limit: float) -> Self:
        """The model with this limit on residuals. Column selection has no residuals."""
        if isinstance(self.method.step, BestColumns):
            return self
        return replace(self, reach=Residuals.of(self.moments, self.projection.rows, limit))

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        return replace(self, inner=self.inner.calibrated(codes, distances, weights))

    def describe(self) -> list[str]:
        features = self.method.step.describe(self.projection.rows, self.moments.names)
        off = ", and a row far off those fits no class" * isinstance(self.reach, Residuals)
        return [f"The columns were reduced to {features}{off}.", *self.inner.describe()]

    def settings(self) -> dict[str, Any]:
        return self.inner.settings()
