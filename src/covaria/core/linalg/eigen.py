"""Symmetric eigendecomposition, with one convention for order, sign and numerical rank.

Large stacks of 2 x 2 or 3 x 3 matrices use closed forms, which avoid LAPACK's call overhead. These
take the stack as the last axis, and return descending eigenvalues (size, stack) and unit axes
(axis, entry, stack) of either sign. The most isolated eigenvalue of a 3 x 3 matrix is a root of its
cubic, in the trigonometric form of Smith (1961), Eigenvalues of a symmetric 3 x 3 matrix,
Communications of the ACM 4, 168. The other two may nearly tie, so they come from the 2 x 2 matrix
of the remaining plane.
"""

import numpy as np

from covaria.core.types import Floats

EPSILON = float(np.finfo(np.float64).eps)
# Entries this close to an axis's largest count as tied with it, and the first of them decides.
SIGN_TIE = 1e-6
# From this size, and this multiple of the pairs wanted, LAPACK's subset solver is twice as fast.
SUBSET_SIZE, SUBSET_RATIO = 48, 10
# For each shape with a closed form, the smallest stack for which that beats LAPACK.
CLOSED_FORM_STACKS: dict[tuple[int, ...], int] = {(2, 2): 64, (3, 3): 128}
# Breaks the tie in an isotropic matrix. Its square does not underflow.
NUDGE = 1e-150
SMALLEST = float(np.finfo(np.float64).tiny)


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
    """Descending eigenvalues, and unit axes as rows, of one or a stack of covariance matrices.

    `axes.T @ diag(values) @ axes` is the matrix. Values lost in rounding are exactly zero, so the
    rank is the count of the others.
    """
    values, axes = unsigned_eigen(symmetric)
    return values, axes * axis_signs(axes)


def unsigned_eigen(symmetric: Floats, wanted: int | None = None) -> tuple[Floats, Floats]:
    """`eigen`, for a caller that has its own rule for which way an axis points.

    Where only a few of one matrix's leading pairs are `wanted`, the rest may be left out.
    """
    least = CLOSED_FORM_STACKS.get(symmetric.shape[1:])
    if least and len(symmetric) >= least and symmetric.dtype == np.float64:
        solve = eigen_2x2 if symmetric.shape[1] == 2 else eigen_3x3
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


def eigen_2x2(matrices: Floats) -> tuple[Floats, Floats]:
    (xx, xy), (_, yy) = matrices
    middle = (xx + yy) * 0.5
    # Entries are squared below, so they are first brought near 1.
    unit = 1 / (np.abs(middle) + np.abs(xy) + SMALLEST)
    half_gap, cross = (xx - middle) * unit, np.abs(xy) * unit
    radius = np.sqrt(half_gap * half_gap + cross * cross)
    # (radius + half_gap, xy) and (xy, radius - half_gap) both lie along the first axis. Either
    # may vanish, but their sum cannot.
    reach = radius + cross
    x, y = reach + half_gap + NUDGE, np.copysign(reach - half_gap, xy)
    shrink = 1 / np.sqrt(x * x + y * y)
    x *= shrink
    y *= shrink
    radius /= unit
    return np.array([middle + radius, middle - radius]), np.array([[x, y], [-y, x]])


def eigen_3x3(matrices: Floats) -> tuple[Floats, Floats]:
    """Split off the eigenvalue that lies farthest from the others, and solve the plane left."""
    x, y, z = isolated = _isolated_axis(matrices)
    # Two columns of the reflection that takes the third coordinate axis to the isolated one.
    side = np.copysign(1.0, z)
    bend = 1 / (z + side)
    plane = np.array(
        [
            [side - x * x * bend, -x * y * bend, -x],
            [-x * y * bend, side - y * y * bend, -y],
        ]
    )
    isolated_value = np.einsum("it,it->t", isolated, np.einsum("ijt,jt->it", matrices, isolated))
    images = np.einsum("ijt,bjt->bit", matrices, plane)
    (high, low), turns = eigen_2x2(np.einsum("ait,bit->abt", plane, images))
    values = np.array([isolated_value, high, low])
    axes = np.concatenate([isolated[None], np.einsum("abt,bit->ait", turns, plane)])
    last = np.flatnonzero(isolated_value <= high)
    values[0, last] = np.minimum(isolated_value[last], low[last])
    for stack in (values, axes):
        stack[..., last] = stack[..., last][[1, 2, 0]]
    return values, axes


def _isolated_axis(matrices: Floats) -> Floats:
    trace = np.einsum("iit->t", matrices)
    scaled = matrices * (1 / (trace + SMALLEST))
    xx, yy, zz, xy, xz, yz = (scaled[at] for at in [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)])
    # Without its trace, and divided by `size`, a matrix has eigenvalues with r^3 - 3 r = det.
    gap_x, gap_y = xx - zz, yy - zz
    zz = (gap_x + gap_y) / -3
    xx, yy = gap_x + zz + NUDGE, gap_y + zz - NUDGE
    size = np.sqrt((xx * xx + yy * yy + zz * zz) / 6 + (xy * xy + xz * xz + yz * yz) / 3)
    xx, yy, zz, xy, xz, yz = (entry / size for entry in (xx, yy, zz, xy, xz, yz))
    det = xx * (yy * zz - yz * yz) - xy * (xy * zz - 2 * yz * xz) - yy * xz * xz
    root = np.copysign(2 * np.cos(np.arccos(np.minimum(np.abs(det) / 2, 1)) / 3), det)
    xx, yy, zz = xx - root, yy - root, zz - root
    # Each row of this adjugate lies along the axis. Added with like signs, they cannot cancel.
    first = np.array([yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy])
    second = np.array([first[1], xx * zz - xz * xz, xy * xz - xx * yz])
    third = np.array([first[2], second[2], xx * yy - xy * xy])
    axis: Floats = first + second * np.copysign(1.0, first[1])
    axis += third * np.copysign(1.0, axis[2])
    axis /= np.sqrt(np.einsum("it,it->t", axis, axis))
    return axis
