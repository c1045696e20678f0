"""The one eigendecomposition: it owns order, sign and rank."""

from collections.abc import Callable

import numpy as np

from covaria.core.linalg.small_eigen import eigen_2x2, eigen_3x3
from covaria.core.types import Floats

EPSILON = float(np.finfo(np.float64).eps)
# Entries this close to an axis's largest count as tied with it, and the first of them decides.
SIGN_TIE = 1e-6
# From this size, and this multiple of the pairs wanted, LAPACK finds those alone in half the time.
SUBSET_SIZE, SUBSET_RATIO = 48, 10
# For each shape with a closed form: the least stack for which it beats LAPACK, and the solver.
CLOSED_FORMS: dict[tuple[int, ...], tuple[int, Callable[[Floats], tuple[Floats, Floats]]]] = {
    (2, 2): (64, eigen_2x2),
    (3, 3): (128, eigen_3x3),
}


def axis_signs(axes: Floats) -> Floats:
    """The sign, for each row of `axes`, that makes its largest entry positive."""
    sizes, rows = np.abs(axes), axes.reshape(-1, axes.shape[-1])
    is_largest = sizes >= np.maximum.reduce(sizes, -1, keepdims=True) * (1 - SIGN_TIE)
    leading = rows[np.arange(len(rows)), is_largest.argmax(-1).ravel()]
    signs: Floats = np.copysign(1.0, leading)
    return signs.reshape(*axes.shape[:-1], 1)


def rank_tolerance(size: int) -> float:
    """The share of the largest eigenvalue below which another is rounding error."""
    return (size + 64) * EPSILON


def eigen(symmetric: Floats) -> tuple[Floats, Floats]:
    """Falling eigenvalues, and unit axes as rows, of one or a stack of covariance matrices.

    `axes.T @ diag(values) @ axes` is the matrix. Values lost in rounding are exactly zero, so the
    rank is the count of the others.
    """
    values, axes = unsigned_eigen(symmetric)
    return values, axes * axis_signs(axes)


def unsigned_eigen(symmetric: Floats, wanted: int | None = None) -> tuple[Floats, Floats]:
    """`eigen`, for a caller that has its own rule for which way an axis points.

    Where only a few of one matrix's leading pairs are `wanted`, the rest may be left out.
    """
    least, solve = CLOSED_FORMS.get(symmetric.shape[1:], (0, None))
    if solve and len(symmetric) >= least and symmetric.dtype == np.float64:
        values, axes = solve(np.ascontiguousarray(symmetric.T))
        values, axes = values.T, axes.T.mT
    else:
        values, vectors = _rising_pairs(symmetric, wanted)
        values, axes = values[..., ::-1], vectors.mT[..., ::-1, :]
    floor = values[..., :1] * rank_tolerance(symmetric.shape[-1])
    return np.where(values > floor, values, 0.0), axes


def _rising_pairs(symmetric: Floats, wanted: int | None) -> tuple[Floats, Floats]:
    size = symmetric.shape[-1]
    if wanted and size >= max(SUBSET_SIZE, SUBSET_RATIO * wanted):
        from scipy import linalg

        subset = (size - wanted, size - 1)
        values, vectors = linalg.eigh(symmetric.T, subset_by_index=subset, check_finite=False)
        return values, vectors
    return np.linalg.eigh(symmetric)
