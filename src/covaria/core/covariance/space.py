"""Moments in the coordinates that classifiers work in, without redundant directions.

Columns are standardised. Directions with no variance within the classes are dropped, where the
degrees of freedom are at least twice the dimensions that remain. A table with more columns than
rows is reduced to the span of its rows, by the eigenvectors of their Gram matrix.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.covariance.standardiser import Standardiser, standardiser_of
from covaria.core.errors import check_matrices
from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import eigen
from covaria.core.linalg.whitening import AMPLE_FREEDOM, Whitening, whiten
from covaria.core.moments.moments import MOST_NOISE, Moments
from covaria.core.moments.span import BasisSpan, RowSpan
from covaria.core.types import Floats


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
    if (is_ample and all(space.class_whitening.full_rank)) or space.pooled_whitening.full_rank[0]:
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
