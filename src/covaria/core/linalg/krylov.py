"""A few leading eigenvectors of a large scatter, by Lanczos's method run to convergence."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covaria.core.arrays.threads import blas_for, own_threads, single_threaded_blas
from covaria.core.linalg.eigen import rank_tolerance, unsigned_eigen
from covaria.core.types import Floats

# Each axis ends with |S v - l v| below this share of l. The eigenvalue's error is about its square.
RESIDUAL = 1e-7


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
    times: Callable[[Floats], Floats], size: int, wanted: int
) -> tuple[Floats, Floats]:
    """Like `leading_eigen`, by ARPACK: a vector at a time, in room for a few times those wanted."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    random = np.random.default_rng(0)

    def solve(product: Callable[[Floats], Floats], count: int, tolerance: float) -> Any:
        operator = LinearOperator((size, size), lambda vector: product(vector.ravel()), dtype=float)
        return eigsh(operator, count, which="LA", v0=random.standard_normal(size), tol=tolerance)

    def outside(vector: Floats) -> Floats:
        # The vector is added, so that the operator cannot vanish.
        return np.asarray(
            times(vector[None])[0] - vectors @ (values * (vector @ vectors)) + vector * floor
        )

    with own_threads():
        values, vectors = solve(lambda vector: times(vector[None])[0], wanted, RESIDUAL / 1000)
        floor = values.max() * rank_tolerance(size)
        # One start vector can miss the copies of a repeated eigenvalue, so look for what is left.
        while solve(outside, 1, 1e-2)[0][0] > values.min() * (1 + RESIDUAL) + 4 * floor:
            value, vector = solve(outside, 1, RESIDUAL / 1000)
            vectors[:, values.argmin()], values[values.argmin()] = vector[:, 0], value[0] - floor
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
