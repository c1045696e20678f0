"""The four covariance types of a mixture, each in the shape that scikit-learn gives it.

With S_k the scatter of component k, n_k its share of the n rows, and d columns, the
maximum-likelihood covariance is S_k / n_k (full), sum_k S_k / n (tied), diag(S_k) / n_k (diagonal),
or trace(S_k) / (d n_k) (spherical).
"""

from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from covaria.core.arrays.blocks import on_device_of, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.covariance.metric import Metric
from covaria.core.covariance.space import Standardiser
from covaria.core.covariance.tail import Law, law_of_distances
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import whiten
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import DiagonalScatter, MatrixScatter
from covaria.core.moments.soft import diagonal_moments, matrix_moments
from covaria.core.records import record
from covaria.core.scoring.kernel import BlockFunction, map_rows
from covaria.core.scoring.quadratic import Diagonal
from covaria.core.types import Array, Floats, Integers
from covaria.models.classifier import Classifier
from covaria.models.qda import QDAMethod, QuadraticModel

SINGULAR = (
    "A component's covariance is singular, since it has too few distinct rows. Raise reg_covar, "
    "ask for fewer components, or set regularized=True."
)


@record("diagonal model", "method moments law")
class DiagonalModel(Classifier):
    """The score of class k is `log prior - sum((x - mean)^2 / variance + log variance) / 2`."""

    law: Law  # of a new member's squared distance

    @cached_property
    def priors(self) -> Floats:
        return self.moments.counts / self.moments.total_count

    @cached_property
    def variances(self) -> Floats:
        """Classes by columns; or one column, for spheres."""
        scatter = self.moments.scatter
        squares = scatter.diagonals if isinstance(scatter, DiagonalScatter) else scatter.squares
        return squares / self.moments.counts[:, None]

    @cached_property
    def score_kernel(self) -> Diagonal:
        log_determinants = np.log(self.variances).mean(axis=1) * self.moments.width
        offsets = np.log(self.priors) - log_determinants / 2
        return Diagonal(self.moments.means, self.variances, -0.5, offsets)

    @cached_property
    def _distance_kernel(self) -> Diagonal:
        return Diagonal(self.moments.means, self.variances)

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        return map_rows(values, self.score_kernel, finish, self.moments.features)

    def mahalanobis(self, values: Array) -> Array:
        return map_rows(values, self._distance_kernel, _not_negative, self.moments.features)

    def typicality(self, values: Array) -> Array:
        return on_device_of(self.law.typicality(self.mahalanobis(to_host(values))), values)

    def laws(self, values: Floats) -> Law:
        return self.law

    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        deviations = values - self.moments.means[codes]
        return deviations, deviations / self.variances[codes]

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        return replace(self, law=law_of_distances(codes, distances, len(self.priors), weights))

    def calibrated_on(self, rows: Rows, floor: float) -> Self:
        """The model with its law fitted to these rows' leave-one-out distances.

        Real columns are correlated, so their distances spread more than the model supposes.
        `floor` is what was added to every variance.
        """
        codes = self.nearest(rows.values)
        usable = np.flatnonzero(self.moments.counts[codes] > 2)
        if len(usable) < 2:
            return self
        codes = codes[usable]
        sizes, variances = self.moments.counts[codes, None], self.variances[codes]
        squares = (rows.values[usable] - self.moments.means[codes]) ** 2
        if variances.shape[1] == 1:
            squares = squares.mean(axis=1, keepdims=True)
        stretch = sizes / (sizes - 1)
        others = np.maximum(variances - floor - squares / (sizes - 1), 0) * stretch + floor
        ratios = squares * stretch**2 / np.maximum(others, 1e-12 * variances)
        return self.calibrated(codes, ratios.mean(axis=1) * rows.width)

    def marginal(self, columns: Integers) -> Self:
        share, law = len(columns) / self.moments.width, self.law
        law = replace(law, scales=law.scales * share, numerators=(law.numerators * share).clip(1))
        return replace(self, moments=self.moments.select(columns), law=law)

    def describe(self) -> list[str]:
        return ["The columns were taken to be independent within each component."]

    def settings(self) -> dict[str, Any]:
        return {"pooling": 0.0, "shrinkage": 0.0}


# A classifier whose classes are the components.
Mixture: TypeAlias = QuadraticModel | DiagonalModel


def spherical_law(sizes: Floats, width: int) -> Law:
    """The exact F distribution of a new row, for spherical Gaussian classes of these sizes."""
    sizes = np.maximum(sizes, 2)
    scales = width * (sizes + 1) / (sizes - 1)
    return Law(scales, np.full(len(sizes), float(width)), width * (sizes - 1))


def _not_negative(squares: Array) -> Array:
    return (squares + abs(squares)) / 2


class FullForm:
    """A matrix for each component, or one for all. `DiagonalForm` has the same methods."""

    def __init__(self, is_shared: bool) -> None:
        self.is_shared = is_shared

    def shape(self, count: int, width: int) -> tuple[int, ...]:
        """The shape of the covariances of `count` components."""
        return (width, width) if self.is_shared else (count, width, width)

    def parameter_count(self, count: int, width: int) -> int:
        return (1 if self.is_shared else count) * width * (width + 1) // 2

    def scan(self, rows: Rows, shares: Floats, floor: float) -> Moments:
        """As much of the scatter as this form needs. `shares` is components by rows."""
        return matrix_moments(rows, shares, pooled=self.is_shared)

    def covariances(self, moments: Moments, floor: float = 0.0) -> Floats:
        """The maximum-likelihood covariances, with `floor` added to every variance."""
        scatter = moments.scatter.matrices(pooled=self.is_shared)
        matrices = scatter / self._divisors(moments) + floor * np.eye(moments.width)
        return matrices.reshape(self.shape(*moments.means.shape))

    def _divisors(self, moments: Moments) -> Floats | float:
        return moments.total_count if self.is_shared else moments.counts[:, None, None]

    def factors(self, covariances: Floats) -> Floats:
        """The upper Cholesky factors of their inverses; NaN where there is none."""
        if not np.allclose(covariances, covariances.mT):
            return np.full_like(covariances, np.nan)
        maps = whiten(np.array(covariances, ndmin=3)).maps
        return maps.mT.reshape(covariances.shape)

    def squared(self, factors: Floats) -> Floats:
        return factors @ factors.mT

    def mixture(self, moments: Moments, covariances: Floats) -> Mixture:
        """The model that has these covariances, and the counts and the means of `moments`."""
        (count, width), stack = moments.means.shape, np.array(covariances, ndmin=3)
        maps = whiten(stack).maps
        if not np.isfinite(maps).all():
            raise InputError(SINGULAR)
        scatter = MatrixScatter(stack * self._divisors(moments))
        moments = replace(moments, scatter=scatter, pooled=self.is_shared)
        unscaled, none = Standardiser(moments.mean, np.ones(width)), np.zeros(len(maps))
        groups, means = np.arange(count) % len(maps), moments.means - moments.mean
        metric = Metric(unscaled, width, means, groups, maps, none, none, 0.0, 0)
        priors = moments.counts / moments.total_count
        return QuadraticModel(QDAMethod(ddof=0), moments, metric, priors, None)

    def drawn(self, random: Any, means: Floats, covariances: Floats, counts: Any) -> Floats:
        """Draw `counts` new rows from each component."""
        matrices = np.broadcast_to(covariances, (*means.shape, means.shape[1]))
        return np.vstack([*map(random.multivariate_normal, means, matrices, counts)])


class DiagonalForm:
    """A variance for each component and column, or one for each component."""

    def __init__(self, is_spherical: bool) -> None:
        self.is_spherical = is_spherical

    def shape(self, count: int, width: int) -> tuple[int, ...]:
        return (count,) if self.is_spherical else (count, width)

    def parameter_count(self, count: int, width: int) -> int:
        return int(np.prod(self.shape(count, width)))

    def scan(self, rows: Rows, shares: Floats, floor: float) -> Moments:
        return diagonal_moments(rows, shares, floor, self.is_spherical)

    def covariances(self, moments: Moments, floor: float = 0.0) -> Floats:
        variances = moments.squares / moments.counts[:, None] + floor
        return np.asarray(variances.mean(axis=1)) if self.is_spherical else variances

    def factors(self, covariances: Floats) -> Floats:
        return np.asarray(np.where(covariances > 0, covariances, np.nan) ** -0.5)

    def squared(self, factors: Floats) -> Floats:
        return factors**2

    def mixture(self, moments: Moments, covariances: Floats) -> Mixture:
        if not covariances.min() > 0:
            raise InputError(SINGULAR)
        counts, width = moments.counts, moments.width
        scatter = DiagonalScatter(covariances.reshape(len(counts), -1) * counts[:, None], width)
        moments = replace(moments, scatter=scatter)
        return DiagonalModel(QDAMethod(ddof=0), moments, spherical_law(counts, width))

    def drawn(self, random: Any, means: Floats, covariances: Floats, counts: Any) -> Floats:
        deviations = np.sqrt(covariances).reshape(len(means), -1).repeat(counts, axis=0)
        noise = random.standard_normal((len(deviations), means.shape[1]))
        return np.asarray(means.repeat(counts, axis=0) + noise * deviations)


Form: TypeAlias = FullForm | DiagonalForm
FORMS: dict[str, Form] = {
    "full": FullForm(is_shared=False),
    "tied": FullForm(is_shared=True),
    "diag": DiagonalForm(is_spherical=False),
    "spherical": DiagonalForm(is_spherical=True),
}


def inverse(form: Form, values: Floats, name: str) -> Floats:
    """Covariances from precisions, or the reverse. `name` is what a user calls them."""
    factors = form.factors(values)
    if not np.isfinite(factors).all():
        raise InputError(f"{name} must be symmetric and positive definite.")
    return form.squared(factors)
