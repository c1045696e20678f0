"""The standardised coordinates that classifiers work in, and the moments in them.

Columns are centred and scaled, and constant ones are dropped. So are directions with no variance
within the classes, if the degrees of freedom are at least twice the dimensions that remain. A table
with more columns than rows is reduced to the span of its rows, by the eigenvectors of their Gram
matrix.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.blocks import minus
from covaria.core.errors import InputError, check_matrices
from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import EPSILON, eigen
from covaria.core.linalg.whitening import AMPLE_FREEDOM, Whitening, whiten
from covaria.core.moments.moments import MOST_NOISE, Moments
from covaria.core.moments.scatter import is_wide
from covaria.core.moments.span import BasisSpan, RowSpan
from covaria.core.records import record
from covaria.core.types import Floats, Integers

SPARSENESS_POWER = 3


@record("standardiser", "centre inverse_scales axes span")
class Standardiser:
    """Maps a row to its coordinates: standardise the columns, then take orthonormal axes.

    The axes are the varying columns themselves, unless some are redundant or the table is wide.
    """

    centre: Floats
    inverse_scales: Floats  # 0 for a constant column
    axes: Floats | None = None  # as rows; in terms of the span's vectors where there is a span
    span: RowSpan | None = None

    @cached_property
    def varying(self) -> Integers:
        return self.inverse_scales.nonzero()[0]

    @cached_property
    def basis(self) -> Floats:
        """The axes as rows, on standardised columns."""
        if self.axes is None:
            return np.eye(len(self.centre))[self.varying]
        return self.axes if self.span is None else self.span.combine(self.axes)

    def coordinates(self, values: Floats) -> tuple[Floats, Floats]:
        """Each row's coordinates, and the squared length of what a span leaves out."""
        standardised = minus(values, self.centre)
        standardised *= self.inverse_scales
        if self.axes is None:
            whole = len(self.varying) == len(self.centre)
            inside = standardised if whole else standardised.take(self.varying, axis=1)
            return inside, np.zeros(len(values))
        if self.span is None:
            return standardised @ self.axes.T, np.zeros(len(values))
        inside = self.span.products(standardised) @ self.axes.T
        return inside, (np.vecdot(standardised, standardised) - np.vecdot(inside, inside)).clip(0)

    def on_columns(self, directions: Floats) -> Floats:
        """Rows of coefficients on the coordinates, as coefficients on the centred columns."""
        if self.axes is not None:
            lifted: Floats = directions @ self.axes
            lifted = lifted if self.span is None else self.span.combine(lifted)
            lifted *= self.inverse_scales
            return lifted
        if len(self.varying) == len(self.centre):
            return directions * self.inverse_scales
        lifted = np.zeros((*directions.shape[:-1], len(self.centre)))
        lifted[..., self.varying] = directions * self.inverse_scales[self.varying]
        return lifted


def standardiser_of(
    moments: Moments, inverse_scales: Floats | None = None
) -> tuple[Standardiser, Floats]:
    """Scale by the pooled standard deviation, or by the total one where that is zero.

    Also gives the variance that rounding leaves in each scaled column.
    """
    if inverse_scales is not None:
        with np.errstate(divide="ignore"):
            noise = moments.rounding_noise(inverse_scales**-2.0)
        return Standardiser(moments.mean, inverse_scales), noise
    variances = moments.pooled_variances
    jitter = (2 * EPSILON) ** 2 * moments.magnitudes
    if moments.stand_in_spreads is not None:
        jitter = np.where(moments.stand_in_spreads, np.inf, jitter)
    flat = variances <= jitter
    if np.count_nonzero(flat):
        between = moments.counts @ (moments.means - moments.mean) ** 2 / moments.total_count
        variances = np.where(flat, np.where(between > jitter, between, np.inf), variances)
        if np.isinf(variances).all():
            raise InputError("Every column is constant, so nothing tells the classes apart.")
    if is_wide(moments.row_count, moments.width) and not moments.is_pooled:
        variances = variances * np.where(flat, 1, _sparseness(moments))
    return Standardiser(moments.mean, variances**-0.5), moments.rounding_noise(variances)


def _sparseness(moments: Moments) -> Floats:
    """A factor on each column's variance, for n rows in d >= n columns: (K / J)^(3 (1 - n / d)).

    The column varies in J of the K classes. If J is small, its variance rests on a few values, and
    every new value in it would look extreme. The rule is this project's own: without it, sparse
    counts reject up to twice as many true members as they should.
    """
    squares = moments.squares[moments.squares.any(axis=1)]
    spread = np.count_nonzero(squares > 1e-20 * squares.sum(axis=0), axis=0)
    power = SPARSENESS_POWER * (1 - moments.row_count / moments.width)
    return np.asarray((max(len(squares), 1) / spread.clip(1)) ** power)


@dataclass(frozen=True, eq=False)
class Space:
    """Moments in a standardiser's coordinates."""

    standardiser: Standardiser
    dimension: int  # of the coordinates, plus the directions outside a span that still count
    sizes: Floats
    means: Floats
    scatter: Floats  # for each class, or pooled
    noise: Floats | float
    deviations: Floats | None = None  # of a wide table's rows from their class means

    @cached_property
    def class_freedom(self) -> Floats:
        return np.maximum(self.sizes - 1, 0)

    @cached_property
    def freedom(self) -> float:
        return float(sum(self.class_freedom.tolist()))

    @cached_property
    def pooled(self) -> Floats:
        """The unbiased pooled covariance, as a stack of one."""
        scatter = self.scatter if len(self.scatter) == 1 else self.scatter.sum(0, keepdims=True)
        return scatter / (self.freedom or 1)

    @cached_property
    def pooled_whitening(self) -> Whitening:
        return whiten(self.pooled, self.noise)

    @cached_property
    def class_whitening(self) -> Whitening:
        """Of each class's scatter."""
        return whiten(self.scatter, self.noise * self.class_freedom[:, None])


def space_of(
    moments: Moments,
    pooled: bool,
    textbook: bool = False,
    own: bool = False,
    like: Standardiser | None = None,
    inverse_scales: Floats | None = None,
    checks_rank: bool = True,
) -> Space:
    """Standardise, and drop redundant directions if there are enough rows to identify them.

    With fewer rows, a direction without variance may only be unobserved, and is left to shrinkage.

    Parameters
    ----------
    pooled
        Whether the classes' scatters are summed.
    textbook
        Whether there will be no shrinkage, so that unseen directions must go too.
    own
        Whether `class_whitening` will be wanted, whose full rank proves the pooled one's.
    like
        A standardiser of the same moments, whose coordinates are to be used.
    inverse_scales
        The columns' factors, if not one over their pooled deviations.
    checks_rank
        False keeps every direction, for a caller that always shrinks.
    """
    inverse_scales = like.inverse_scales if like else inverse_scales
    standardiser, noise = standardiser_of(moments, inverse_scales)
    sizes = moments.sizes
    if span := moments.scatter.span(standardiser.inverse_scales):
        # A nearly square table's one pooled matrix is quicker to factor than its rows to reduce.
        is_quicker = not pooled or moments.width >= min(2 * moments.row_count, 8000)
        if like.span if like else is_quicker:
            return _row_space(moments, span, like or standardiser, noise, pooled, textbook)
    varying, factors = standardiser.varying, standardiser.inverse_scales
    scatter = moments.scatter.matrices(pooled) * (
        factors[:, None] * (factors * moments.weight_scale)
    )
    means = (moments.means - standardiser.centre) * factors
    if len(varying) < len(factors):
        scatter = scatter[:, varying[:, None], varying]
        means, noise = means[:, varying], noise[varying]
    space = Space(standardiser, len(varying), sizes, means, scatter, noise)
    if not checks_rank or (like and like.axes is None):
        return space
    is_ample = own and min(sizes.tolist()) > AMPLE_FREEDOM * len(varying)
    if is_ample and all(space.class_whitening.full_rank):
        return space
    if space.freedom >= len(varying) and space.pooled_whitening.full_rank[0]:
        return space
    return _without_redundancy(space, textbook)


def _without_redundancy(space: Space, textbook: bool) -> Space:
    # If a leading block has full rank, the rank is too high for so few rows to show redundancy.
    # That spares the eigendecomposition.
    size = int(space.freedom / AMPLE_FREEDOM) + 1
    if (
        not textbook
        and size < space.dimension
        and whiten(space.pooled[:, :size, :size], MOST_NOISE).full_rank[0]
    ):
        return space
    variances, axes = eigen(space.pooled[0])
    noise = axes**2 @ space.noise
    spread = variances > noise
    rank = int(spread.sum())
    # A direction with no spread inside the classes but a difference between them must stay.
    squared_gap = ((space.means @ axes[~spread].T) ** 2).sum(axis=1).max()
    rounding = 4 * noise[~spread].sum() + 1e-12 * (1 + (space.means**2).sum(axis=1).max())
    if (
        squared_gap > rounding
        or not 0 < rank < len(axes)
        or not _proves_redundancy(space, rank, textbook)
    ):
        return space
    axes = axes[spread]
    on_all = np.zeros((rank, len(space.standardiser.centre)))
    on_all[:, space.standardiser.varying] = axes
    standardiser = replace(space.standardiser, axes=on_all)
    scatter = axes @ space.scatter @ axes.T
    return Space(standardiser, rank, space.sizes, space.means @ axes.T, scatter, noise[spread])


def _proves_redundancy(space: Space, rank: int, textbook: bool) -> bool:
    return textbook or space.freedom >= AMPLE_FREEDOM * rank


def _row_space(
    moments: Moments,
    span: RowSpan,
    standardiser: Standardiser,
    noise: Floats,
    pooled: bool,
    textbook: bool,
) -> Space:
    """A wide table's space, spanned by the centred rows and the differences between means."""
    rows, sizes = span.rows, moments.sizes
    level = float(noise[standardiser.varying].mean())
    if isinstance(standardiser.span, BasisSpan):
        coordinates = span.products(standardiser.basis).T
    else:
        coordinates, axes = _principal_axes(span, level * (moments.counts.sum() + len(noise)))
        standardiser = replace(standardiser, axes=axes, span=span)
    count, rank = len(rows), coordinates.shape[1]
    means = np.vstack([np.zeros(rank), coordinates[count:]])
    means -= sizes @ means / sizes.sum()
    weighted = coordinates[:count]
    if not pooled:
        check_matrices(len(sizes), rank)
    members = [weighted] if pooled else [weighted[rows.codes == k] for k in range(len(sizes))]
    scatter = np.stack([part.T @ part for part in members]) * moments.weight_scale
    deviations = weighted / np.sqrt(rows.frequencies)[:, None]
    space = Space(standardiser, len(standardiser.varying), sizes, means, scatter, level, deviations)
    if _proves_redundancy(space, rank, textbook) and space.pooled_whitening.full_rank[0]:
        return replace(space, dimension=rank)
    return space


def _principal_axes(span: RowSpan, noise: float) -> tuple[Floats, Floats]:
    """The coordinates of the span's vectors, and the axes as combinations of those vectors."""
    gram = span.gram()
    # Scale down long differences between means, or rounding would hide the spread within classes.
    lengths = np.sqrt(gram.diagonal())
    longest = lengths[: len(span.rows)].max() or 1.0
    shortening = longest / np.maximum(lengths, longest)
    squares, vectors = eigen(gram * shortening[:, None] * shortening)
    rank = max(1, int((squares > noise).sum()))
    roots, vectors = np.sqrt(squares[:rank]), vectors[:rank]
    return vectors.T * roots / shortening[:, None], vectors * shortening / roots[:, None]
