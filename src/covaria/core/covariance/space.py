"""The coordinates that classifiers work in, where units, offsets and idle columns are gone."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.blocks import minus
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.limits import check_matrices
from covaria.core.linalg.eigen import EPSILON, eigen
from covaria.core.linalg.whitening import AMPLE_FREEDOM, Whitening, whiten
from covaria.core.moments.moments import MOST_NOISE, Moments
from covaria.core.moments.span import RowSpan
from covaria.core.types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Frame:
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
            return standardised if whole else standardised[:, self.varying], np.zeros(len(values))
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


@dataclass(frozen=True, eq=False)
class Space:
    """Moments in a frame's coordinates."""

    frame: Frame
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
    spanned: bool | None = None,
) -> Space:
    """Standardise, and drop redundant directions where there are rows enough to prove them so.

    With fewer rows, a direction that they lack is merely unseen, and shrinkage gives it a
    variance. `textbook` means that there will be no shrinkage, so all such directions go. `own`
    means that `class_whitening` will be wanted, which can then vouch for the pooled rank.
    """
    frame, noise = _standardising_frame(moments)
    sizes = moments.sizes
    if spanned is None and moments.rows is not None:
        # A nearly square table's one pooled matrix is quicker to factor than its rows to reduce.
        spanned = not pooled or moments.width >= min(2 * len(moments.rows), 8000)
    if spanned and moments.rows is not None:
        return _row_space(moments, moments.rows, frame, sizes, noise, pooled, textbook)
    varying, factors = frame.varying, frame.inverse_scales
    scatter = moments.matrices(pooled) * (factors[:, None] * (factors * moments.weight_scale))
    means = (moments.means - frame.centre) * factors
    if len(varying) < len(factors):
        scatter = scatter[:, varying[:, None], varying]
        means, noise = means[:, varying], noise[varying]
    space = Space(frame, len(varying), sizes, means, scatter, noise)
    is_ample = own and min(sizes.tolist()) > AMPLE_FREEDOM * len(varying)
    if (is_ample and all(space.class_whitening.full_rank)) or space.pooled_whitening.full_rank[0]:
        return space
    return _without_redundancy(space, textbook)


def _standardising_frame(moments: Moments) -> tuple[Frame, Floats]:
    """Scale by the pooled deviation, or the total one in a column with no spread inside classes."""
    variances = moments.pooled_variances
    jitter = (2 * EPSILON) ** 2 * moments.magnitudes
    flat = variances <= jitter
    if np.count_nonzero(flat):
        between = moments.counts @ (moments.means - moments.mean) ** 2 / moments.total_count
        variances = np.where(flat, np.where(between > jitter, between, np.inf), variances)
        if np.isinf(variances).all():
            raise InputError("Every column is constant, so nothing tells the classes apart.")
    return Frame(moments.mean, variances**-0.5), moments.rounding_noise(variances)


def _without_redundancy(space: Space, textbook: bool) -> Space:
    # A block of full rank with more than half of the degrees of freedom settles it cheaply.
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
    # A direction with no spread inside the classes but a gap between them is the best feature.
    gaps = ((space.means @ axes[~spread].T) ** 2).sum(axis=1).max()
    has_gap = gaps > 4 * noise[~spread].sum() + 1e-12 * (1 + (space.means**2).sum(axis=1).max())
    if has_gap or not 0 < rank < len(axes) or not _proves_redundancy(space, rank, textbook):
        return space
    axes = axes[spread]
    on_all = np.zeros((rank, len(space.frame.centre)))
    on_all[:, space.frame.varying] = axes
    frame = replace(space.frame, axes=on_all)
    scatter = axes @ space.scatter @ axes.T
    return Space(frame, rank, space.sizes, space.means @ axes.T, scatter, noise[spread])


def _proves_redundancy(space: Space, rank: int, textbook: bool) -> bool:
    return textbook or space.freedom >= AMPLE_FREEDOM * rank


def _row_space(
    moments: Moments,
    rows: Rows,
    frame: Frame,
    sizes: Floats,
    noise: Floats,
    pooled: bool,
    textbook: bool,
) -> Space:
    span = RowSpan(rows, moments.means, frame.inverse_scales)
    gram, count = span.gram(), len(rows)
    # Long gaps between classes are shortened, or they would drown the spread inside them.
    lengths = np.sqrt(gram.diagonal())
    longest = lengths[:count].max() or 1.0
    shortening = longest / np.maximum(lengths, longest)
    squares, vectors = eigen(gram * shortening[:, None] * shortening)
    level = float(noise[frame.varying].mean())
    rank = max(1, int((squares > level * (moments.counts.sum() + len(noise))).sum()))
    roots, vectors = np.sqrt(squares[:rank]), vectors[:rank]
    coordinates = vectors.T * roots / shortening[:, None]
    means = np.vstack([np.zeros(rank), coordinates[count:]])
    means -= sizes @ means / sizes.sum()
    weighted = coordinates[:count]
    if not pooled:
        check_matrices(len(sizes), rank)
    members = [weighted] if pooled else [weighted[rows.codes == k] for k in range(len(sizes))]
    space = Space(
        replace(frame, axes=vectors * shortening / roots[:, None], span=span),
        len(frame.varying),
        sizes,
        means,
        np.stack([part.T @ part for part in members]) * moments.weight_scale,
        level,
        weighted / np.sqrt(rows.frequencies)[:, None],
    )
    if _proves_redundancy(space, rank, textbook) and space.pooled_whitening.full_rank[0]:
        return replace(space, dimension=rank)
    return space
