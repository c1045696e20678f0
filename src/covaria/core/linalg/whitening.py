"""Triangular whitening maps of covariances, and the shrinkage that is applied first.

With the Cholesky factorisation `C = L L'`, the map is the inverse of L, and the squared length of
a mapped deviation is its squared Mahalanobis distance. Shrinkage by a gives
`(1 - a) C + a trace(C) / d I`.
"""

from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np

from covaria.core.arrays.threads import in_parallel, shares
from covaria.core.errors import InputError
from covaria.core.linalg.eigen import rank_tolerance
from covaria.core.types import Flags, Floats

Shrinkage: TypeAlias = str | float | None
# A covariance is trusted as it is with this many degrees of freedom for each dimension.
AMPLE_FREEDOM = 2
# Above NARROW dimensions that requirement grows in proportion, up to MOST_AMPLE for each.
NARROW, MOST_AMPLE = 20, 6


def ample_freedom(dimension: int) -> float:
    """The degrees of freedom from which "as-needed" leaves a covariance as it is."""
    return dimension * min(AMPLE_FREEDOM * max(dimension / NARROW, 1), MOST_AMPLE)


def need_of_shrinkage(freedom: Floats, dimension: int) -> Floats:
    """A weight from 1 down to 0. With an abrupt cut-off, more rows could fit worse."""
    ample = ample_freedom(dimension)
    fading = max(ample - AMPLE_FREEDOM * dimension, 1e-9)
    return np.clip((ample - 1e-9 - freedom) / fading, 0, 1)


def check_shrinkage(shrinkage: Shrinkage) -> str | float:
    """The setting as "as-needed", "auto" or a number; None is 0."""
    if isinstance(shrinkage, str) and shrinkage in ("as-needed", "auto"):
        return shrinkage
    if shrinkage is None:
        return 0.0
    if isinstance(shrinkage, Real) and 0 <= float(shrinkage) <= 1:
        return float(shrinkage)
    raise InputError(
        f"shrinkage must be 'as-needed', 'auto', None or a number from 0 to 1, not {shrinkage!r}."
    )


class Whitening(NamedTuple):
    """For a stack of covariances C: lower-triangular `maps` with `map @ C @ map.T = I`."""

    maps: Floats
    full_rank: Flags  # where false, the map means nothing


def whiten(covariances: Floats, noise: Floats | float = 0.0) -> Whitening:
    """`noise` is the variance that rounding alone gives each coordinate."""
    count, size, _ = covariances.shape
    if len(parts := shares(count, count * size**3)) == 1:
        maps = _inverse_factors(covariances)
    else:
        maps = np.concatenate(in_parallel(lambda part: _inverse_factors(covariances[part]), parts))
    # A coordinate's precision is one over the variance that the others leave unexplained in it.
    precisions = np.vecdot(maps.mT, maps.mT) if size <= 16 else np.einsum("gij,gij->gj", maps, maps)
    rounding = covariances.diagonal(0, 1, 2).max(1, keepdims=True) * rank_tolerance(size)
    return Whitening(maps, (precisions * (noise + rounding)).max(1) < 1)


def _inverse_factors(covariances: Floats) -> Floats:
    """Inverse Cholesky factors; NaN where a matrix is not positive definite."""
    try:
        return _by_halves(covariances)
    except np.linalg.LinAlgError:
        if len(covariances) == 1:
            return np.full_like(covariances, np.nan)
        return np.concatenate([_inverse_factors(matrix[None]) for matrix in covariances])


def _by_halves(covariances: Floats) -> Floats:
    """NumPy has no triangular inverse, and this recursion does its work in matrix products."""
    size = covariances.shape[-1]
    if size <= 40:
        # Inverting the upper factor needs no pivoting, so the zeros stay exact.
        return np.linalg.inv(np.linalg.cholesky(covariances).mT).mT.copy()
    half = size // 2
    maps = np.zeros_like(covariances)
    maps[:, :half, :half] = top = _by_halves(covariances[:, :half, :half])
    cross = covariances[:, half:, :half] @ top.mT
    maps[:, half:, half:] = bottom = _by_halves(covariances[:, half:, half:] - cross @ cross.mT)
    maps[:, half:, :half] = -bottom @ (cross @ top)
    return maps


def estimate_shrinkage(covariances: Floats, freedom: Floats, dimension: int) -> Floats:
    """Oracle approximating shrinkage (OAS; Chen, Wiesel, Eldar and Hero, 2010).

    Any of the `dimension` directions that the matrices leave out has no variance.
    """
    trace_squared = covariances.trace(axis1=1, axis2=2) ** 2
    squares = np.einsum("gij,gij->g", covariances, covariances)
    benefit = (1 - 2 / dimension) * squares + trace_squared
    cost = (freedom + 1 - 2 / dimension) * (squares - trace_squared / dimension)
    return np.asarray(
        np.divide(benefit, cost, out=np.ones_like(benefit), where=cost > benefit.clip(0))
    )


def mean_variances(matrices: Floats, dimension: int) -> Floats:
    """The shrinkage target: the mean variance, or 1 if there is no spread at all."""
    variances = matrices.trace(axis1=1, axis2=2) / dimension
    return np.where(variances > 1e-20, variances, 1.0)


def shrink(matrices: Floats, amounts: Floats, dimension: int) -> tuple[Floats, Floats]:
    """`(1 - amount) * matrix + floor * I` for each matrix, and the floors."""
    floors = amounts * mean_variances(matrices, dimension)
    shrunk = matrices * (1 - amounts)[:, None, None]
    np.einsum("gii->gi", shrunk)[...] += floors[:, None]
    return shrunk, floors
