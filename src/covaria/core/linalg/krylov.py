"""A few leading eigenvectors of a large scatter, by block Lanczos iteration with thick restarts.

A block of vectors is multiplied by the matrix S again and again, and each result is made
orthogonal to all before it. The eigenpairs of S within that basis (its Ritz pairs) approach the
leading ones of S. A full basis is cut back to its leading Ritz vectors.

ARPACK multiplies one vector at a time. A block reads the table less often, and finds every copy
of a repeated eigenvalue.

References: Golub and Underwood (1977), The block Lanczos method for computing eigenvalues; Wu and
Simon (2000), Thick-restart Lanczos method for large symmetric eigenvalue problems.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from covaria.core.arrays.threads import blas_for
from covaria.core.linalg.eigen import rank_tolerance, unsigned_eigen
from covaria.core.types import Floats

Product: TypeAlias = Callable[[Floats], Floats]  # of some rows and a symmetric matrix

# Each axis ends with |S v - l v| below this share of l. The eigenvalue's error is about its square.
RESIDUAL = 1e-7


def leading_eigen(
    times: Product, size: int, wanted: int, block_size: int = 8, most: float = math.inf
) -> tuple[Floats, Floats] | None:
    """The `wanted` largest eigenvalues, descending, and their unit axes as rows.

    A wider block reads the matrix less often, but needs more vectors in all. Once `most` vectors
    have been multiplied, a direct solution is the cheaper, and this returns None.
    """
    step = min(wanted, block_size)
    found = _lanczos(times, size, wanted, step, most)
    if found is None or step == wanted:
        return found
    # A block finds no more copies of an eigenvalue than it has vectors.
    values = found[0]
    if np.any(values[step - 1 :] > values[: 1 - step] * (1 - RESIDUAL**0.5)):
        return _lanczos(times, size, wanted, wanted, most)
    return found


def _lanczos(
    times: Product, size: int, wanted: int, step: int, most: float
) -> tuple[Floats, Floats] | None:
    random, room = np.random.default_rng(0), min(2 * wanted + 6 * step + 16, size)
    basis, projected = np.empty((room, size)), np.zeros((room, room))
    with blas_for(step * step * size):
        basis[:step] = _orthonormal(random.standard_normal((step, size)), basis[:0], random)
    used, multiplied, unit = step, 0, 0.0
    while multiplied < most:
        new = slice(used - step, used)
        block, multiplied = times(basis[new]), multiplied + step
        # Products are squared below, so they are brought near 1.
        unit = unit or float(np.abs(block).max()) or 1.0
        block /= unit
        # BLAS threads would busy-wait on the cores that the next `times` needs.
        with blas_for(step * used * size):
            projected[new, :used] = block @ basis[:used].T
            projected[:used, new] = projected[new, :used].T
            block -= projected[new, :used] @ basis[:used]
            values, mixes = unsigned_eigen(projected[:used, :used])
            last = mixes[:wanted, new]
            squared_residuals = np.vecdot(last @ (block @ block.T), last)
            allowed = RESIDUAL * values[:wanted] + rank_tolerance(size) * values[0]
            if used >= wanted and np.all(squared_residuals <= allowed**2):
                return values[:wanted] * unit, mixes[:wanted] @ basis[:used]
            if used + step > room:
                kept = (room + 2 * wanted) // 3
                basis[:kept] = mixes[:kept] @ basis[:used]
                projected[:kept, :kept], used = np.diag(values[:kept]), kept
            basis[used : used + step] = _orthonormal(block, basis[:used], random)
        used += step
    return None


def _orthonormal(block: Floats, basis: Floats, random: np.random.Generator) -> Floats:
    """Orthonormal rows, orthogonal to `basis`, that span `block`; random where it is deficient."""
    squares = block @ block.T
    while True:
        lengths, mixes = unsigned_eigen(squares)
        block = (mixes / np.sqrt(np.where(lengths, lengths, np.inf))[:, None]) @ block
        block[lengths == 0] = random.standard_normal((np.sum(lengths == 0), block.shape[1]))
        block -= (block @ basis.T) @ basis
        squares = block @ block.T
        # Reorthogonalise if the projection removed much, since rounding error then remains.
        if np.abs(squares - np.eye(len(block))).sum(axis=1).max() < 0.5:
            return np.asarray(np.linalg.inv(np.linalg.cholesky(squares)) @ block)
