"""Each class's Mahalanobis distance: which covariance it gets, and how far that is shrunk."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covaria.core.covariance.space import Space, Standardiser
from covaria.core.errors import InputError, check_matrices
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import (
    ample_freedom,
    estimate_shrinkage,
    need_of_shrinkage,
    shrink,
    whiten,
)
from covaria.core.moments.scatter import may_be_dense
from covaria.core.moments.span import RowSpan
from covaria.core.records import record
from covaria.core.scoring.quadratic import Quadratic
from covaria.core.types import Floats, Integers, Labels


@record("metric", "standardiser dimension means groups maps shrinkage floors pooling ddof")
class Metric:
    """Classes of one group share the covariance `(1 - shrinkage) * C + floor * I`."""

    standardiser: Standardiser
    dimension: int
    means: Floats
    groups: Integers  # for each class
    maps: Floats  # for each group, lower-triangular, that whitens the coordinates
    shrinkage: Floats
    floors: Floats
    pooling: float | Floats  # for all groups, or for each
    ddof: int

    @property
    def has_outside(self) -> bool:
        """Whether directions outside the span of a wide table's rows count in the distance."""
        return bool(self.dimension > self.means.shape[1])

    @cached_property
    def log_determinants(self) -> Floats:
        """Of each group's covariance, on standardised columns."""
        inside = -2 * np.log(self.maps.diagonal(0, 1, 2)).sum(axis=1)
        outside = self.dimension - self.means.shape[1]
        return np.asarray(inside + outside * np.log(self.floors) if outside else inside)

    @cached_property
    def sphered_means(self) -> Floats:
        if len(self.maps) == 1:
            return np.asarray(self.means @ self.maps[0].T)
        return (self._class_maps @ self.means[:, :, None])[:, :, 0]

    @cached_property
    def log_volume_factor(self) -> float:
        """The term that converts a log-determinant from standardised to original units.

        Of collinear columns only the first count, so that appending a copy of one changes nothing.
        """
        standardiser = self.standardiser
        if self.dimension == len(standardiser.varying):
            return float(-2 * np.log(standardiser.inverse_scales[standardiser.varying]).sum())
        remainder, total = standardiser.basis.copy(), 0.0
        for _ in range(self.dimension):
            lengths = np.linalg.norm(remainder, axis=0)
            column = int(np.argmax(lengths > 1e-5 * lengths.max()))
            total += 2 * np.log(lengths[column] / standardiser.inverse_scales[column])
            unit = remainder[:, column] / lengths[column]
            remainder -= np.outer(unit, unit @ remainder)
        return total

    @property
    def _class_maps(self) -> Floats:
        own_or_shared = len(self.maps) == 1 or np.array_equal(self.groups, range(len(self.groups)))
        return self.maps if own_or_shared else self.maps[self.groups]

    def kernel(
        self,
        slopes: Floats | float = 1.0,
        offsets: Floats | float = 0.0,
        spreads: Floats | None = None,
    ) -> Quadratic:
        """Scores `slopes * squared distance + offsets`."""
        standardiser, maps = self.standardiser, self._class_maps
        kernel = Quadratic(standardiser.centre, maps, self.sphered_means, slopes, offsets)
        if standardiser.span is None:
            return replace(kernel, maps=standardiser.on_columns(maps), spreads=spreads)
        outside = 1 / self.floors[self.groups] if self.has_outside else np.zeros(len(self.groups))
        span, axes = standardiser.span, np.asarray(standardiser.axes)
        is_large = isinstance(span, RowSpan) and not may_be_dense(span.rows.values)
        basis = (lambda scaled: span.products(scaled) @ axes.T) if is_large else standardiser.basis
        return replace(kernel, span=(basis, standardiser.inverse_scales, outside))

    def sphering_map(self, group: int) -> Floats:
        """A matrix A on the original columns with `A.T @ A` the group's inverse covariance."""
        inside = self.standardiser.on_columns(self.maps[group])
        if not self.has_outside:
            return inside
        basis = self.standardiser.basis
        check_matrices(len(self.maps), basis.shape[1])
        outside = (np.eye(basis.shape[1]) - basis.T @ basis) * self.standardiser.inverse_scales
        return np.vstack([inside, outside / np.sqrt(self.floors[group])])

    def solve(self, deviations: Floats, group: int) -> Floats:
        """Rows of deviations in the original columns, times the group's inverse covariance."""
        standardiser = self.standardiser
        inside = standardiser.coordinates(deviations + standardiser.centre)[0]
        solved = inside @ self.maps[group].T @ self.maps[group]
        if not self.has_outside:
            return standardiser.on_columns(solved)
        floor = self.floors[group]
        on_floor: Floats = deviations * standardiser.inverse_scales**2 / floor
        return standardiser.on_columns(solved - inside / floor) + on_floor


class Covariances(NamedTuple):
    """Each group's covariance before shrinkage."""

    matrices: Floats
    freedom: Floats
    own_weights: Floats  # the coefficient of the group's own scatter; 0 if it has no spread
    pooled_weights: Floats  # the coefficient of each other group's scatter


def group_scatter(space: Space, groups: Integers) -> Floats:
    count = int(groups.max()) + 1
    if count == 1:
        return np.asarray(space.scatter.sum(axis=0, keepdims=True))
    if np.array_equal(groups, range(count)):
        return space.scatter
    return np.stack([space.scatter[groups == group].sum(axis=0) for group in range(count)])


def freedom_and_divisors(sizes: Floats, groups: Integers, ddof: int) -> tuple[Floats, Floats]:
    """The degrees of freedom and the divisor of each group's covariance."""
    freedom: Any = np.bincount(groups, np.maximum(sizes - 1, 0))
    divisors: Any = freedom if ddof else np.bincount(groups, sizes)
    return freedom, divisors


def covariances_of(
    space: Space, groups: Integers, pooling: float | Floats, ddof: int
) -> Covariances:
    """Blend each group's covariance with the pooled one. A group with no spread takes that."""
    freedom, divisors = freedom_and_divisors(space.sizes, groups, ddof)
    pooled_divisor = float(divisors.sum()) or 1.0
    if len(freedom) == 1:
        weight = np.array([1 / pooled_divisor])
        return Covariances(space.pooled * (space.freedom / pooled_divisor), freedom, weight, weight)
    scatter = group_scatter(space, groups)
    has_spread = (freedom > 0) & (scatter.trace(axis1=1, axis2=2) > 1e-20 * freedom)
    own = np.divide(1 - pooling, divisors, out=np.zeros_like(divisors), where=has_spread)
    shared = np.where(has_spread, pooling, 1.0) / pooled_divisor
    matrices = scatter * own[:, None, None]
    if shared.any():
        matrices += space.pooled * (space.freedom * shared)[:, None, None]
        # Satterthwaite's degrees of freedom for a weighted sum of independent scatters.
        total = own * freedom + shared * space.freedom
        squares = (own + shared) ** 2 * freedom + shared**2 * (space.freedom - freedom)
        freedom = np.divide(total**2, squares, out=np.zeros_like(total), where=squares > 0)
    return Covariances(matrices, freedom, own + shared, shared)


def blend_weights(space: Space, metric: Metric) -> Covariances:
    """The groups' degrees of freedom and weights, for which the scatters' traces are enough."""
    traces = replace(space, scatter=space.scatter.trace(axis1=1, axis2=2)[:, None, None])
    return covariances_of(traces, metric.groups, metric.pooling, metric.ddof)


def may_be_textbook(shrinkage: str | float | Floats, pooling: float | Floats) -> bool:
    """Whether these settings leave a covariance unregularised, given enough rows."""
    if isinstance(shrinkage, np.ndarray) or isinstance(pooling, np.ndarray):
        return False
    return shrinkage in ("as-needed", 0) and not pooling


def fit_metric(
    space: Space,
    classes: Labels,
    groups: Integers,
    shrinkage: str | float | Floats,
    *,
    ddof: int = 1,
    pooling: float | Floats = 0.0,
    alike: bool = False,
) -> Metric:
    """Friedman's (1989) regularised covariances. Each amount may be an array, by group.

    `alike` shrinks every group by the same amount as soon as one needs it.
    """
    freedom, divisors = freedom_and_divisors(space.sizes, groups, ddof)
    floors: Floats = np.zeros(len(freedom))
    amounts, maps = np.zeros(len(freedom)), None
    if may_be_textbook(shrinkage, pooling):
        least = ample_freedom(space.dimension) if shrinkage else space.dimension
        maps = _textbook_maps(space, groups, freedom, divisors, least)
    if maps is None:
        covariances = covariances_of(space, groups, pooling, ddof)
        if isinstance(shrinkage, str):
            needs = _needs(space, covariances, groups, shrinkage, pooling)
            if (needy := needs > 0).any():
                estimates = estimate_shrinkage(*covariances[:2], space.dimension) * needs
                amounts += estimates[needy].mean() if alike else estimates
        elif np.any(shrinkage):
            amounts += shrinkage
        elif (needy := _needs(space, covariances, groups, 0, pooling) > 0).any():
            raise _singular(space, classes, groups, int(needy.argmax()))
        shrunk, floors = shrink(covariances.matrices, amounts, space.dimension)
        maps = whiten(shrunk).maps
        if not np.isfinite(maps.diagonal(0, 1, 2)).all():
            raise InputError(
                f"Shrinkage of {amounts.max():g} is too little for a singular covariance. "
                "Raise it, or use 'as-needed'."
            )
    shape = (maps, amounts, floors, pooling, ddof)
    return Metric(space.standardiser, space.dimension, space.means, groups, *shape)


def _textbook_maps(
    space: Space, groups: Integers, freedom: Floats, divisors: Floats, least: float
) -> Floats | None:
    """The whitening maps of unregularised LDA or QDA. None with too few rows or low rank."""
    if min(freedom.tolist()) < least - 1e-9 or space.means.shape[1] < space.dimension:
        return None
    if len(freedom) == 1:
        (maps, full_rank), divisors = space.pooled_whitening, divisors / freedom
    elif groups.tolist() == [*range(len(groups))]:
        maps, full_rank = space.class_whitening
    else:
        return None
    return maps * np.sqrt(divisors)[:, None, None] if all(full_rank) else None


def _needs(
    space: Space, covariances: Covariances, groups: Integers, shrinkage: str | float, pooling: Any
) -> Floats:
    """Each group's need of shrinkage, from 0 to 1. It is 1 where shrinkage was asked for."""
    matrices, freedom, _, pooled_weights = covariances
    if shrinkage not in ("as-needed", 0) or matrices.shape[1] < space.dimension:
        return np.ones(len(freedom))
    needs = need_of_shrinkage(freedom, space.dimension)
    if not shrinkage:
        needs = (freedom < space.dimension * (not pooling) - 1e-9).astype(np.float64)
    if not shrinkage and len(freedom) > 1 and not pooling:
        needs[pooled_weights > 0] = 1  # A class with no spread has no covariance of its own.
    if needs.min() == 1:
        return needs
    # The space has factored these already.
    if len(freedom) == 1:
        return np.where(space.pooled_whitening.full_rank, needs, 1)
    if len(freedom) == len(space.sizes) and not pooled_weights.any():
        return np.where(space.class_whitening.full_rank[groups.argsort()], needs, 1)
    return np.where(whiten(matrices, space.noise).full_rank, needs, 1)


def _singular(space: Space, classes: Labels, groups: Integers, group: int) -> InputError:
    members, owner = groups == group, "pooled covariance"
    if not members.all():
        owner = f"covariance of class {str(classes[members][0])!r}"
    return InputError(
        f"The {owner} is singular ({space.sizes[members].sum():g} rows, {space.dimension} "
        "columns), so there is no answer without shrinkage. Set the shrinkage to 'as-needed', "
        "or to a number above 0."
    )
