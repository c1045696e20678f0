"""The leading eigenvalues and axes of a table's scatter, by the route that suits its shape.

With C the centred rows, the scatter is `C'C`. A tall table forms it. A wide one forms `C C'`,
which has the same eigenvalues, and whose eigenvector u gives the axis `C'u / sqrt(value)`. For a
few axes of a large or sparse table, Lanczos iteration multiplies by C and forms neither.

Forming a product squares the condition number. Where that would cost the small eigenvalues their
digits, they come from the singular values of a root of it.
"""

from functools import partial

import numpy as np

from covaria.core.arrays.blocks import centred_in_workspace, gram
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.stand_ins import Sparse
from covaria.core.arrays.threads import blas_for, in_parallel, shares, spans
from covaria.core.linalg.eigen import EPSILON, axis_signs, eigen, unsigned_eigen
from covaria.core.linalg.krylov import leading_eigen
from covaria.core.linalg.whitening import whiten
from covaria.core.moments.implicit import SparseSpan, product_costs
from covaria.core.moments.moments import MOST_NOISE, Moments
from covaria.core.moments.scan import within_single_range
from covaria.core.moments.scatter import stays_sparse
from covaria.core.moments.span import RowSpan
from covaria.core.types import Array, Floats

# Eigenvalues this far below the largest have lost half of their digits in a direct solution.
GRADED = 1e-8
# Singular values below this share of the largest count as zero.
SPAN_ROOTS = 1e-11
# Float32 products give each eigenvalue to about 1e-7 of the largest.
SINGLE_LEAST_SHARE = 1e-3
# Up to this size, an ill-conditioned problem is solved directly, for precision.
DIRECT_SIZE = 4000
# What iteration costs for each value of the table and each axis, in BLAS's multiply-adds.
DENSE_ITERATION_COST, SPARSE_ITERATION_COST = 80, 300
# A smaller matrix is solved directly.
LEAST_SIZE = 300


def rows_suit_iteration(values: Array, wanted: int | None) -> bool:
    """Whether some twenty passes over the rows cost less than forming the smaller product."""
    count, width = map(int, values.shape)
    size = min(count, width)
    if not wanted:
        return False
    if not isinstance(values, Sparse):
        return size >= DENSE_ITERATION_COST * (wanted + 4) and count <= 20 * width
    if stays_sparse(values):
        return wanted <= size // (4 if size > 1024 else 25)
    cost: int = SPARSE_ITERATION_COST * (wanted + 4) * values.matrix.nnz
    return count > width >= LEAST_SIZE and cost < min(product_costs(values))


def column_scales(moments: Moments) -> Floats:
    """The deviations of unlabelled moments' columns, and 1 where a column is constant."""
    variances = moments.squares[0] * moments.weight_scale / (moments.sizes[0] - 1)
    varies = variances > (2 * EPSILON * moments.mean) ** 2
    return np.where(varies, moments.at_least_usual(np.sqrt(variances)), 1.0)


class Eigensystem:
    """The eigenvalues of the scatter of unlabelled moments, on scaled columns if asked.

    With `wanted`, only that many may be found. The axes are built later, for as many as are kept.
    """

    def __init__(self, moments: Moments, inverse_scales: Floats | None, wanted: int | None) -> None:
        span, found = moments.scatter.span(inverse_scales), None
        if span and wanted and rows_suit_iteration(span.rows.values, wanted):
            iterate = _iterate_on_sparse if isinstance(span, SparseSpan) else _iterate_on_dense
            found = iterate(moments, span, wanted)
        # If there is a span, the eigenvectors are coefficients of its rows.
        self._span = span if found is None and moments.row_count <= moments.width else None
        if self._span:
            found = _solve_wide(self._span, wanted)
        self.values, self._vectors = found or _solve_tall(moments, inverse_scales, wanted)
        # Centring removes one dimension, so any eigenvalue beyond is rounding error.
        self.values[moments.row_count - 1 :] = 0
        self._width = moments.width
        if self.values[-1] <= MOST_NOISE * self.values[0]:
            squares = moments.squares[0] * (1.0 if inverse_scales is None else inverse_scales**2)
            # Rounding in the input's own type gives even an empty axis some variance.
            noise = squares * moments.rounding_noise(moments.squares[0] / moments.total_count)
            levels = noise.mean() if self._span else self._vectors**2 @ noise
            self.values = np.minimum.accumulate(np.where(self.values > levels, self.values, 0.0))

    def axes(self, count: int) -> Floats:
        """Orthonormal axes as rows. Those without variance are an arbitrary, repeatable basis."""
        rank = int(np.count_nonzero(self.values[:count]))
        if self._span is None and rank == count and count * self._width <= 2**16:
            return np.multiply(self._vectors[:count], axis_signs(self._vectors[:count]), order="C")
        if self._span is None:
            axes = np.zeros((count, self._width))
            axes[:rank] = self._vectors[:rank]
        else:
            # Axes as many as the rows are as large as the table, so they keep its precision.
            as_large = self._span.rows.values.dtype == np.float32 and 2 * count > len(self.values)
            axes = np.zeros((count, self._width), np.float32 if as_large else np.float64)
            mixes = self._vectors[:rank] / np.sqrt(self.values[:rank, None])
            self._span.combine(mixes, out=axes[:rank])
            if rank and self.values[rank - 1] < GRADED * self.values[0]:
                _reorthogonalise(axes[:rank])
        if rank < count:
            _complete(axes, rank)
        for part in spans(count, max(1, 2**16 // self._width)):
            axes[part] *= axis_signs(axes[part])
        return axes


def _solve(scatter: Floats, wanted: int | None) -> tuple[Floats, Floats]:
    size, found = len(scatter), None
    if wanted and size >= max(LEAST_SIZE, 16 * wanted):
        found = leading_eigen(lambda vectors: vectors @ scatter, size, wanted, most=size)
    with blas_for(size**3 / 8):  # Only a small part of the work is shared among threads.
        return found or unsigned_eigen(scatter, wanted)


def _solve_wide(span: RowSpan, wanted: int | None) -> tuple[Floats, Floats]:
    values, vectors = _solve(span.gram(), wanted)
    if values[: len(span.rows) - 1][:wanted][-1] >= GRADED * values[0]:
        return values, vectors
    _, roots, vectors = np.linalg.svd(span.root(), full_matrices=False)
    return np.where(roots > SPAN_ROOTS * roots[0], roots**2, 0.0), vectors


def _solve_tall(
    moments: Moments, inverse_scales: Floats | None, wanted: int | None
) -> tuple[Floats, Floats]:
    scatter = moments.scatter.matrices()[0]
    if inverse_scales is not None:
        scatter = scatter * inverse_scales * inverse_scales[:, None]
    values, vectors = _solve(scatter, wanted)
    if values[:wanted][-1] >= GRADED * values[0]:
        return values, vectors
    return _solve_graded(scatter) or (values, vectors)


def _solve_graded(scatter: Floats) -> tuple[Floats, Floats] | None:
    """Columns of very different scales: take a root of the correlations, and then its SVD."""
    scales = np.sqrt(scatter.diagonal().clip(0))
    varying = scales[scales > 0]
    if not len(varying) or varying.min() > 1e-2 * varying.max():
        return None
    divisors = np.where(scales > 0, scales, 1.0)
    values, vectors = eigen(scatter / divisors / divisors[:, None])
    order = np.argsort(-scales, kind="stable")
    root = np.sqrt(values)[:, None] * vectors * scales
    sorted_axes, roots, _ = np.linalg.svd(root[:, order].T)
    roots[np.count_nonzero(values) :] = 0
    return roots**2, sorted_axes.T[:, np.argsort(order)]


def _iterate_on_dense(moments: Moments, span: RowSpan, wanted: int) -> tuple[Floats, Floats] | None:
    """Lanczos iteration, in float32 for float32 rows if that is precise enough."""
    values = span.rows.values

    def iterate(anchor: Floats) -> tuple[Floats, Floats] | None:
        times = partial(_scatter_times, span.rows, anchor, moments.mean - anchor, span.scaling)
        return leading_eigen(times, moments.width, wanted, wanted, min(values.shape) // 2)

    if values.dtype == np.float32 and within_single_range(moments.squares):
        found = iterate(moments.mean.astype(np.float32))
        if found is None or found[0][-1] >= SINGLE_LEAST_SHARE * found[0][0]:
            return found
    return iterate(moments.mean)


def _iterate_on_sparse(_: Moments, span: RowSpan, wanted: int) -> tuple[Floats, Floats] | None:
    """Lanczos iteration on `C'C` or `C C'`, whichever is smaller."""
    count, width = span.rows.values.shape
    if width <= count:
        found = leading_eigen(lambda axes: span.combine(span.products(axes)), width, wanted)
    else:
        found = leading_eigen(lambda mixes: span.products(span.combine(mixes)), count, wanted)
    assert found is not None
    values, axes = found
    if values[-1] < GRADED * values[0] and min(count, width) <= DIRECT_SIZE:
        return None
    if width > count:
        axes = span.combine(axes / np.sqrt(np.where(values > 0, values, np.inf))[:, None])
    return values, axes


def _scatter_times(
    rows: Rows, anchor: Floats, to_mean: Floats, scaling: Floats | float, vectors: Floats
) -> Floats:
    """Rows of `vectors` times the scatter of the scaled columns, in the anchor's precision."""
    count, width = rows.values.shape
    scaled = np.ascontiguousarray((vectors * scaling).T, anchor.dtype)

    def work(share: slice) -> Floats:
        total = np.zeros_like(vectors)
        for part in spans(share.stop, 128, share.start):
            block = centred_in_workspace(rows.values[part], anchor)
            scores = block @ scaled
            if rows.weights is not None:
                scores *= rows.weights[part, None]
            total += scores.T @ block
        return total

    about_anchor = sum(in_parallel(work, shares(count, count * width * (len(vectors) + 8))))
    excess = np.outer(to_mean @ scaled, to_mean * rows.frequencies.sum())
    return np.asarray((about_anchor - excess) * scaling)


def _reorthogonalise(axes: Floats) -> None:
    """Reorthogonalise each axis against those before it."""
    parts = spans(axes.shape[1], max(256, 2**17 // len(axes)))
    overlaps = sum(gram(axes[:, part].T.astype(np.float64)) for part in parts)
    correction = whiten(np.asarray(overlaps)[None]).maps[0]
    for part in parts:
        axes[:, part] = correction @ axes[:, part]


def _complete(axes: Floats, rank: int) -> None:
    """Fill the rows from `rank` on with an orthonormal complement."""
    filling = np.random.default_rng(0).standard_normal((len(axes) - rank, axes.shape[1]))
    for _ in range(2):
        filling -= (filling.astype(axes.dtype) @ axes[:rank].T) @ axes[:rank]
    axes[rank:] = np.linalg.qr(filling.T)[0].T
