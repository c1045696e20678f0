"""Orthogonal least squares for each of many tracks, a block of them at a time.

A track's line passes through its mean, along the first eigenvector of its covariance. Arrays here
have the tracks on their last axis, so that each step is one NumPy call for all of them.
"""

from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import workspace
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.linalg.eigen import EPSILON, axis_signs, unsigned_eigen
from covaria.core.types import Floats, Integers

BLOCK_VALUES = 3 * 2**16
# Tracks with fewer values than this are quicker to work across than along.
SHORT_VALUES = 192
# A squared distance from the origin, in variances, that costs four of float64's digits.
NEAR_ORIGIN = 1e4
# Two variances this close are equal: a circle given in float32 is no rounder.
ROUND = 1e-6
# A trend below this share of the deviation is rounding: the track ends where it began.
NO_TREND = 1e-9


class Fits(NamedTuple):
    """The measured fields of `Line`, with the tracks on the last axis."""

    point: Floats
    axes: Floats
    variances: Floats
    extent: Floats

    @staticmethod
    def empty(count: int, d: int) -> "Fits":
        return Fits(*(np.empty((*shape, count)) for shape in [(d,), (d, d), (d,), (2,)]))

    def put(self, tracks: slice | Integers, fits: "Fits") -> None:
        for whole, part in zip(self, fits, strict=True):
            whole[..., tracks] = part


def fit_tracks(tracks: Floats, weights: Floats | None) -> Fits:
    """Fit points shaped (tracks, n, d). A track with a NaN, or with no weight, gives NaN."""
    count, n, d = tracks.shape
    fits = Fits.empty(count, d)
    step = max(1, BLOCK_VALUES * (1 if n * d < SHORT_VALUES else 4) // (n * d))

    @np.errstate(all="ignore")
    def fit_share(share: slice) -> None:
        # NumPy copies runs shorter than its buffer into it, which doubles the cost.
        np.setbufsize(256)
        for span in spans(share.stop, step, share.start):
            fits.put(span, _fit_block(tracks[span], None if weights is None else weights[span]))

    in_parallel(fit_share, shares(count, 32 * tracks.size))
    return fits


def _fit_block(tracks: Floats, weights: Floats | None) -> Fits:
    count, n, d = tracks.shape
    short = n * d < SHORT_VALUES
    # Either way the index is (coordinate, point, track), with the longer run contiguous.
    if short:
        centred = np.array(tracks.T, dtype=np.float64, order="C")
    else:
        centred = workspace("tracks", (d * count, n), np.float64).reshape(d, count, n).mT
        for axis in range(d):
            centred[axis] = tracks[..., axis].T
    offset = None
    if weights is None:
        sums = centred.sum(axis=1) if short else centred.mT.reshape(-1, n).dot(np.ones(n))
        point = sums.reshape(d, count) / n
        if not short and tracks.dtype == np.float32:
            # Products of float32 values are exact, so tracks near the origin need no centring.
            scatter = _scatter(centred, centred, short) - n * point * point[:, None]
            if (n * (point**2).sum(axis=0) < NEAR_ORIGIN * scatter.trace()).all():
                offset = point
        if offset is None:
            centred -= point[:, None]
            scatter = _scatter(centred, centred, short)
        divisor = np.array(max(n - 1, 1.0))
    else:
        weights = np.array(weights.T, order="C" if short else "F")
        used, total = weights > 0, weights.sum(axis=0)
        if not np.isfinite(centred.sum()):
            centred[:, ~used] = 0
        point = np.einsum("int,nt->it", centred, weights) / total
        centred -= point[:, None]
        # The divisor of `Moments`: weights are frequencies unless they average below 1.
        divisor = total - np.minimum(total / used.sum(axis=0), 1)
        divisor = np.where(divisor > 0, divisor, 1)
        scatter = _scatter(centred * weights, centred, short)
    variances, axes = principal_axes(scatter / divisor)
    if short:
        along = np.einsum("int,it->nt", centred, axes[0])
    else:
        along = (axes[0].T.copy()[:, None] @ centred.transpose(2, 0, 1))[:, 0].T
    trend = (np.arange(n) / n**2).dot(along if weights is None else along * weights * (n / total))
    if weights is not None:
        along *= used
    extent = np.array([along.min(axis=0), along.max(axis=0)])
    if offset is not None:
        middle = (offset * axes[0]).sum(axis=0)
        extent, trend = extent - middle, trend - middle * (n - 1) / (2 * n)
    return oriented(Fits(point, axes, variances, extent), trend)


def _scatter(weighted: Floats, centred: Floats, short: bool) -> Floats:
    d, _, count = centred.shape
    scatter = np.empty((d, d, count))
    for i in range(d):
        if short:
            scatter[i:, i] = np.einsum("nt,jnt->jt", weighted[i], centred[i:], out=scatter[i, i:])
        else:
            # By diagonals, since `vecdot` lets other threads run only through many products.
            rows = np.arange(d - i)
            scatter[rows, rows + i] = scatter[rows + i, rows] = np.vecdot(
                weighted.mT[: d - i], centred.mT[i:]
            )
    return scatter


def principal_axes(covariances: Floats) -> tuple[Floats, Floats]:
    """Variances and axes, with the tracks on the last axis. A NaN makes the variances NaN."""
    unknown = ~np.isfinite(covariances.trace())
    covariances[..., unknown] = 0
    variances, axes = unsigned_eigen(covariances.T)
    variances[unknown] = np.nan
    return variances.T, axes.transpose(1, 2, 0)


def oriented(fits: Fits, trend: Floats) -> Fits:
    """Point each line along its `trend`, and set the axes to NaN where there is no direction.

    The trend is the covariance of a point's position along the line with its place in the track.
    """
    point, axes, variances, (low, high) = fits
    gap = variances[0] - variances[1] if len(variances) > 1 else variances[0]
    deviation = np.sqrt(variances[0])
    rounding = 16 * EPSILON * np.abs(point).max(axis=0)
    directed = (gap > deviation * (ROUND * deviation + rounding)) & (high - low > rounding)
    sign = np.copysign(1.0, trend)
    if (tied := np.abs(trend) <= NO_TREND * deviation).any():
        sign[tied] = axis_signs(axes[0].T[tied])[:, 0]
    sign[~directed] = np.nan
    axes[0] *= sign
    if len(point) == 2:
        axes[1, 0], axes[1, 1] = -axes[0, 1], axes[0, 0]
    else:
        axes[..., ~directed] = np.nan
    low, high = low * sign, high * sign
    return Fits(point, axes, variances, np.array([np.minimum(low, high), np.maximum(low, high)]))
