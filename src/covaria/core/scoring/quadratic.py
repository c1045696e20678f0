"""Squared Mahalanobis distances, for full and for diagonal covariances.

The distance is `|W (x - m)|^2`, where W whitens the class's covariance. The maps of many classes
are stacked into one matrix product. They are triangular, so multiplying them in strips saves nearly
half of the work.

Diagonal precisions p need only two matrix products for all classes. About an anchor c, with y = x -
c and u = m - c, p (x - m)^2 = p y^2 - 2 p u y + p u^2. These terms cancel where a class lies many
standard deviations from the anchor. So the anchor minimises the sum of p u^2, and a class that is
still too far is measured from its own mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import block_rows, centred_in_workspace, minus, namespace, workspace
from covaria.core.arrays.threads import spans
from covaria.core.lazy import cached_property
from covaria.core.scoring.kernel import (
    HARMLESS_CANCELLATION,
    HARMLESS_GAIN,
    BlockFunction,
    Routine,
    check_finite,
)
from covaria.core.types import Array, Floats

PANEL_HEIGHT = 256
# Within this factor of 1, variances leave float32 room to square a row that is far out.
SINGLE_RANGE = 1e15


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`slopes[k] * |maps[k] @ (x - centre) - means[k]|^2 + offsets[k]` for each class k.

    One map may serve all classes. With `span`, which is a basis, inverse scales and weights, the
    maps act on coordinates along the basis, and what it leaves out of the scaled row counts too.
    In place of a basis too large to hold, a function may give those coordinates.
    """

    centre: Floats
    maps: Floats
    means: Floats
    slopes: Floats | float = 1.0
    offsets: Floats | float = 0.0
    spreads: Floats | None = None  # given where float32 rows may be scored in float32
    span: tuple[Floats | BlockFunction, Floats, Floats] | None = None

    def _strips(self, anchor: Floats) -> tuple[tuple[Floats, ...], ...]:
        """The maps in strips cut where their triangles end, each in panels of a few classes.

        A panel's first column multiplies a row of ones, and so subtracts the means.
        """
        count, height, width = self.maps.shape
        is_shared = count < len(self.means)
        shifts = np.zeros((count, height)) if is_shared else self.means
        if anchor is not self.centre:
            shifts = shifts + self.maps @ (self.centre - anchor)
        pieces = 1 if is_shared else max(1, min(height // 8, round(height**0.5 / 2)))
        strips = []
        for strip in spans(height, -(-height // pieces)):
            # The last strip reads every column, so that none can hide a NaN.
            used = width
            if strip.stop < height:
                used = np.flatnonzero(self.maps[:, strip].any(axis=(0, 1))).max(initial=0) + 1
            parts = [-shifts[:, strip, None], self.maps[:, strip, :used]]
            stack = np.concatenate(parts, axis=2, dtype=anchor.dtype)
            step = max(1, PANEL_HEIGHT // stack.shape[1])
            strips.append(tuple(stack[classes] for classes in spans(count, step)))
        return tuple(strips)

    def _routine(self, anchor: Floats) -> Routine:
        zeros = np.zeros((len(self.means), 1))
        shared = None
        if len(self.maps) < len(self.means):
            shared = (2 * self.means, np.vecdot(self.means, self.means)[:, None])
        slopes, offsets = (
            zeros + np.reshape(term, (-1, 1)) for term in (self.slopes, self.offsets)
        )
        parameters = (anchor, self.span, self._strips(anchor), shared, slopes, offsets)
        spanning = self.maps.shape[2] * len(self.centre) if self.span else 0
        operations = self.maps.size + self.means.size + spanning
        return Routine(_quadratic, parameters, 2 * len(self.centre) + 4 * len(zeros), operations)

    @cached_property
    def double(self) -> Routine:
        return self._routine(self.centre)

    @cached_property
    def single(self) -> Routine:
        if self.spreads is None or self.span is not None:
            return self.double
        gain = np.einsum("kij,kij,j->ki", self.maps, self.maps, self.spreads**2).max() ** 0.5
        if len(self.maps) < len(self.means):  # With one map, the means are subtracted from squares.
            harmless = gain**2 < HARMLESS_CANCELLATION[np.float32]
        else:
            harmless = gain < HARMLESS_GAIN[np.float32]
        return self._routine(self.centre.astype(np.float32)) if harmless else self.double


def _quadratic(
    block: Array,
    by_column: bool,
    anchor: Array,
    span: Any,
    strips: Any,
    shared: Any,
    slopes: Array,
    offsets: Array,
) -> Array:
    xp = namespace(block)
    count = block.shape[0]
    if span is None and count <= 256 and len(strips) == 1 == len(strips[0]):
        # One small product needs no loop, which would cost as much again.
        squares = _squared_lengths(strips[0][0], _under_ones(block, anchor), shared)
        return _scores(squares, slopes, offsets)
    squares = xp.zeros((slopes.shape[0], count), dtype=anchor.dtype, device=anchor.device)
    if span is None:
        columns = _under_ones(block, anchor)
    else:
        basis, inverse_scales, weights = span
        scaled = centred_in_workspace(block, anchor)
        scaled *= inverse_scales
        inside = basis(scaled) if callable(basis) else scaled @ basis.T
        outside = xp.vecdot(scaled, scaled) - xp.vecdot(inside, inside)
        squares += weights[:, None] * xp.clip(outside, 0.0, None)
        columns = _under_ones(inside, xp.zeros_like(inside[0, ...]))
    for panels in strips:
        first = 0
        for panel in panels:
            last = first + panel.shape[0] if shared is None else squares.shape[0]
            step = count if count <= 256 else block_rows(panel, 8 * panel.shape[0] * panel.shape[1])
            for part in spans(count, step):
                squares[first:last, part] += _squared_lengths(panel, columns[:, part], shared)
            first = last
    return _scores(squares, slopes, offsets)


def _scores(squares: Array, slopes: Array, offsets: Array) -> Array:
    check_finite(squares[0, ...])
    # Offsets can dwarf the differences between classes, so they are added in float64.
    scores = squares * slopes
    scores += offsets
    return scores.T


def _under_ones(rows: Array, anchor: Array) -> Array:
    """The centred rows as columns, below a row of ones."""
    if not isinstance(rows, np.ndarray):
        xp, centred = namespace(rows), minus(rows, anchor)
        return xp.concat([xp.ones_like(centred[:, :1]), centred], axis=1).T
    shape, precision = (rows.shape[1] + 1, len(rows)), anchor.dtype
    columns = (
        workspace("columns", shape, precision) if len(rows) > 16 else np.empty(shape, precision)
    )
    columns[0] = 1
    np.subtract(rows.T, anchor[:, None], out=columns[1:], dtype=anchor.dtype)
    return columns


def _squared_lengths(panel: Array, columns: Array, shared: Any) -> Array:
    """Classes by rows."""
    xp, (classes, height, used), count = namespace(panel), panel.shape, columns.shape[1]
    if xp is np and count == 1:
        mapped = panel.dot(columns[:used, 0])
        squares, mapped = np.vecdot(mapped, mapped)[:, None], mapped.T
    elif xp is np:
        out = workspace("mapped", (classes * height, count), panel.dtype) if count > 16 else None
        mapped = np.matmul(panel.reshape(-1, used), columns[:used], out=out)
        stacked = mapped.reshape(classes, height, count)
        squares = np.einsum("krm,krm->km", stacked, stacked)
    else:
        mapped = xp.reshape(panel, (-1, used)) @ columns[:used, ...]
        squares = xp.sum(xp.reshape(mapped**2, (classes, height, count)), axis=1)
    if shared is None:
        return squares
    doubled_means, lengths = shared
    return xp.clip(squares + lengths - doubled_means @ mapped, 0.0, None)


@dataclass(frozen=True, eq=False)
class Diagonal:
    """`slope * sum((x - means[k])^2 / variances[k]) + offsets[k]` for each class k."""

    means: Floats
    variances: Floats  # classes by columns; or one column, for spheres
    slope: float = 1.0
    offsets: Floats | float = 0.0

    def _routine(self, precision: Any) -> tuple[Routine, bool]:
        """The routine, and whether every class is near enough to the anchor for it."""
        width, precisions = self.means.shape[1], 1 / self.variances
        anchor = (np.vecdot(precisions.T, self.means.T) / precisions.sum(axis=0)).astype(precision)
        gaps = self.means - anchor
        linear = gaps * precisions
        lengths = np.vecdot(linear, gaps)
        linear *= -2 * self.slope
        quadratic, offsets = self.slope * precisions, self.offsets + np.zeros(len(gaps))
        far = np.flatnonzero(lengths > width * HARMLESS_CANCELLATION[precision]).tolist()
        apart = tuple(
            (code, self.means[code], quadratic[code] * np.ones(width), float(offsets[code]))
            for code in far
        )
        constants = (self.slope * lengths + offsets)[:, None]
        terms = (term.astype(precision, copy=False) for term in (linear, quadratic, constants))
        operations = linear.size + quadratic.size + 8 * width
        routine = Routine(_diagonal, (anchor, *terms, apart), 2 * width + len(gaps), operations)
        return routine, not far

    @cached_property
    def double(self) -> Routine:
        return self._routine(np.float64)[0]

    @cached_property
    def single(self) -> Routine:
        if self.variances.min() < 1 / SINGLE_RANGE or self.variances.max() > SINGLE_RANGE:
            return self.double
        routine, is_harmless = self._routine(np.float32)
        return routine if is_harmless else self.double


def _diagonal(
    block: Array,
    by_column: bool,
    anchor: Array,
    linear: Array,
    quadratic: Array,
    constants: Array,
    apart: Any,
) -> Array:
    xp, centred = namespace(block), centred_in_workspace(block, anchor)
    scores = linear @ centred.T
    if quadratic.shape[1] == 1:
        scores += quadratic * xp.vecdot(centred, centred)
    else:
        centred *= centred
        scores += quadratic @ centred.T
    scores += constants
    for code, mean, coefficients, offset in apart:
        scores[code, ...] = minus(block, mean) ** 2 @ coefficients + offset
    check_finite(scores[0, ...])
    return scores.T
