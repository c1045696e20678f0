"""Reduce the columns to a few features first, and classify on those."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.linalg.counts import check_wanted
from covaria.core.moments.moments import Moments
from covaria.core.scoring.kernel import BlockFunction, Linear, map_rows
from covaria.core.types import Array, Floats, Integers
from covaria.models.classifier import Classifier, Recipe
from covaria.models.gaussian import Gaussian
from covaria.models.lda import LDARecipe
from covaria.models.pca.components import PCARecipe
from covaria.models.selection import select_forward

Reduction: TypeAlias = Literal["components", "axes", "columns"]


@dataclass(frozen=True)
class ReducedRecipe(Recipe):
    """The features are principal components of the standardised columns (so that units do not
    matter), discriminant axes, or the columns that forward selection takes."""

    inner: Recipe
    to: Reduction
    wanted: int | float

    chooses_features = True

    def __post_init__(self) -> None:
        check_wanted(self.wanted)

    @property
    def needs_rows(self) -> bool:
        return self.inner.needs_rows

    def pools(self, class_count: int, width: int) -> bool:
        return self.inner.pools(class_count, width)

    def fit(self, moments: Moments, rows: Rows | None = None) -> "ReducedModel":
        features = self._features(moments)
        reduction = Linear(moments.mean, features, np.zeros(len(features)), moments.spreads)
        if rows is not None:
            rows = replace(rows, values=map_rows(rows.values, reduction), features=None)
        inner = self.inner.fit(moments.mapped(moments.mean, features.T), rows)
        return ReducedModel(replace(self, inner=inner.recipe), moments, reduction, inner)

    def _features(self, moments: Moments) -> Floats:
        if self.to == "components":
            pca = PCARecipe(self.wanted, scale=True).fit(moments)
            return pca.feature_kernel.rows[: max(1, pca.rank)]
        if self.to == "axes":
            lda = LDARecipe(n_components=self.wanted).fit(moments)
            return lda.axes.features[: lda.kept]
        chosen = select_forward(moments, int(self.wanted), p_to_enter=1.0).columns
        return np.asarray((chosen[:, None] == np.arange(moments.width)).astype(np.float64))


@dataclass(frozen=True, eq=False)
class ReducedModel(Classifier):
    """Distances and typicality see only the features."""

    reduction: Linear
    inner: Classifier

    @property
    def has_probabilities(self) -> bool:
        return self.inner.has_probabilities

    @property
    def gaussian(self) -> Gaussian:
        return self.inner.gaussian

    def _features(self, values: Array) -> Array:
        return map_rows(values, self.reduction, names=self.moments.features)

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        return self.inner.scores(self._features(values), finish)

    def mahalanobis(self, values: Array) -> Array:
        return self.inner.mahalanobis(self._features(values))

    def distances(self, values: Array) -> Array:
        return self.inner.distances(self._features(values))

    def typicality(self, values: Array, codes: Integers | None = None) -> Array:
        return self.inner.typicality(self._features(values), codes)

    def pulls(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        gradients = self.inner.pulls(self._features(values), codes)[1]
        return values - self.moments.means[codes], gradients @ self.reduction.rows

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        return replace(self, inner=self.inner.calibrated(codes, distances, weights))

    def marginal(self, columns: Integers) -> Classifier:
        """Reduces the given columns anew. Prototypes, which need the rows, give way to means."""
        return _within(self.recipe, len(columns)).fit(self.moments.select(columns))


def _within(recipe: Recipe, width: int) -> Recipe:
    """The recipe as it can be followed from the moments of so many columns."""
    if isinstance(recipe, ReducedRecipe):
        wanted = recipe.wanted if recipe.wanted < 1 else min(int(recipe.wanted), width)
        return replace(recipe, inner=_within(recipe.inner, int(wanted) or 1), wanted=wanted)
    if isinstance(recipe, LDARecipe) and (recipe.n_components or 0) > width:
        return replace(recipe, n_components=width)
    return LDARecipe("equal") if recipe.needs_rows else recipe
