"""A few leading eigenvectors of a large scatter, by Lanczos's method run to convergence."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covaria.core.arrays.threads import blas_for, own_threads, single_threaded_blas
from covaria.core.linalg.eigen import rank_tolerance, unsigned_eigen
from covaria.core.types import Floats

# Each axis ends with |S v - l v| below this share of l. The eigenvalue's error is about its square.
RESIDUAL = 1e-7
SHIFT, COARSEST = 1e-6, 0.03


def block_size(wanted: int) -> int:
    """A block wider than the count wanted finds every copy of a repeated eigenvalue."""
    return wanted + max(4, wanted // 5)


def leading_eigen(
    times: Callable[[Floats], Floats], size: int, wanted: int, most: int
) -> tuple[Floats, Floats] | None:
    """Like `unsigned_eigen`, for the matrix that `times` multiplies rows by.

    Returns None if `most` vectors do not suffice, when the full solution is the cheaper one.
    """
    step = block_size(wanted)
    random = np.random.default_rng(0)
    basis, projected = np.empty((most + 2 * step, size)), np.zeros((most + step, most + step))
    with single_threaded_blas():
        basis[:step] = _orthonormal(random.standard_normal((step, size)), basis[:0], random)
    next_check = 0.0
    for used in range(step, most + step, step):
        new = slice(used - step, used)
        block = times(basis[new])
        # Woken BLAS threads would spin on the cores that the next `times` needs.
        with blas_for(step * used * size):
            projected[new, :used] = block @ basis[:used].T
            block -= projected[new, :used] @ basis[:used]
            # A check costs the cube of the basis, so checks thin out as it grows.
            if used >= next_check or used >= most:
                next_check = used * (1 if used**3 < step * size**2 / 16 else 1.2)
                lower = np.tril(projected[:used, :used])
                values, mixes = unsigned_eigen(lower + np.tril(lower, -1).T)
                values, mixes = values[:wanted], mixes[:wanted]
                residuals = np.linalg.norm(mixes[:, new] @ block, axis=1)
                if np.all(residuals <= RESIDUAL * values + rank_tolerance(size) * values[0]):
                    return values, mixes @ basis[:used]
            basis[used : used + step] = _orthonormal(block, basis[:used], random)
    return None


def restarted_eigen(
    times: Callable[[Floats], Floats], size: int, wanted: int, trace: float, is_rough: bool = False
) -> tuple[Floats, Floats]:
    """Like `unsigned_eigen`, by ARPACK, for the matrix that `times` multiplies one vector by.

    It needs room for a few times the vectors wanted. A matrix that `is_rough` has half the digits.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    if not trace:
        return np.zeros(wanted), np.eye(wanted, size)
    random, finest = np.random.default_rng(0), RESIDUAL if is_rough else RESIDUAL / 1000

    def solve(product: Any, count: int, start: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """ARPACK's tolerance is a share of each eigenvalue, so none is left near zero."""
        shifted = LinearOperator(
            (size, size), lambda v: product(v) / trace + SHIFT * v, dtype=float
        )
        room = min(size, max(10 if tolerance == COARSEST else 20, 2 * count + 1))
        values, vectors = eigsh(shifted, count, which="LA", v0=start, ncv=room, tol=tolerance)
        return (values - SHIFT) * trace, vectors

    def remainder(vector: Floats) -> Any:
        return times(vector) - vectors.dot(values * vector.dot(vectors))

    with own_threads():
        values, vectors = solve(times, wanted, random.standard_normal(size), finest)
        floor = values.max() * rank_tolerance(size)
        # One start can miss the copies of a repeated eigenvalue. So the largest that remains is
        # refined until it is clearly below those found, or takes the place of the least.
        start: Floats = random.standard_normal(size)
        tolerance = COARSEST
        while True:
            (value,), found = solve(remainder, 1, start, tolerance)
            margin = 1 - value / (values.min() * (1 + RESIDUAL) + 4 * floor)
            if margin > (3 * tolerance if tolerance > finest else 0):
                break
            start, is_settled = found[:, 0], tolerance == finest
            tolerance = max(finest, margin / 4)
            if is_settled:
                vectors[:, values.argmin()], values[values.argmin()] = start, value
                start, tolerance = random.standard_normal(size), COARSEST
    order = np.argsort(-values)
    return np.where(values > floor, values, 0.0)[order], vectors.T[order]


def _orthonormal(block: Floats, basis: Floats, random: np.random.Generator) -> Floats:
    """Orthonormal rows, orthogonal to `basis`, that span `block`; random where it is deficient."""
    for _ in range(2):
        squares, mixes = unsigned_eigen(block @ block.T)
        block = mixes @ block
        block[squares == 0] = random.standard_normal((int((squares == 0).sum()), block.shape[1]))
        block /= np.linalg.norm(block, axis=1, keepdims=True)
        block -= (block @ basis.T) @ basis
    return np.asarray(np.linalg.inv(np.linalg.cholesky(block @ block.T)) @ block)
