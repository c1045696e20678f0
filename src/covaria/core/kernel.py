"""Score rows block by block: a linear form, and the quadratic one that every classifier shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from covaria.core.blocks import (
    CACHE_BYTES,
    beside,
    block_rows,
    is_single,
    minus,
    namespace,
    on_host,
)
from covaria.core.inputs import Names, refuse_non_finite
from covaria.core.threads import in_parallel, shares, spans
from covaria.core.types import Array, Floats

BlockFunction: TypeAlias = Callable[[Array], Array]
# How far a product may magnify its inputs' rounding, in units of the result's own spread. Beyond
# it, rows are centred first, or widened. That leaves errors near 1e-5 and 1e-12.
HARMLESS_GAIN = {np.float32: 200.0, np.float64: 1e4}


class _NotFiniteError(Exception):
    """A NaN or infinity in a row shows in its scores, so the input needs no pass of its own."""


def _checked(scores: Array) -> Array:
    xp = namespace(scores)
    if not (np.isfinite(scores[:, 0]).all() if xp is np else xp.all(xp.isfinite(scores[:, 0]))):
        raise _NotFiniteError
    return scores


class Kernel(Protocol):
    def bind(self, values: Array) -> BlockFunction:
        """A function of one block, in the precision and on the device that suit `values`."""

    def cost(self) -> tuple[int, int]:
        """The working values, and the multiply-adds, that a row needs."""


def map_rows(
    values: Array,
    kernel: Kernel,
    finish: BlockFunction | None = None,
    names: Names = None,
    like_input: bool = False,
) -> Array:
    """Apply `kernel` and then `finish` to every row, a block at a time.

    With `like_input`, float32 rows give float32 results, however they were computed.
    """
    count = values.shape[0]
    function = kernel.bind(values)
    working, operations = kernel.cost()
    step = block_rows(values, (4 if is_single(values) else 8) * working, least=256)
    step = min(step, max(1, (2**22 if on_host(values) else 2**26) // working))

    def evaluate(span: slice) -> Array:
        scores = function(values[span, ...])
        scores = scores if finish is None else finish(scores)
        if like_input and is_single(values):
            return namespace(scores).astype(scores, values.dtype, copy=False)
        return scores

    def fill(share: slice) -> None:
        with np.errstate(all="ignore"):
            for span in spans(share.stop, step, share.start):
                results[span] = evaluate(span)

    try:
        with np.errstate(all="ignore"):
            if count <= step:
                return evaluate(slice(0, count))
            if not on_host(values):
                return namespace(values).concat([evaluate(span) for span in spans(count, step)])
            first = evaluate(slice(0, 1))
        results = np.empty((count, *first.shape[1:]), first.dtype)
        in_parallel(fill, shares(count, count * (operations + 16 * working)))
    except _NotFiniteError:
        refuse_non_finite(values, names)
    return results


@dataclass(frozen=True, eq=False)
class Linear:
    """`(x - centre) @ rows.T + offsets`."""

    centre: Floats
    rows: Floats
    offsets: Floats
    spreads: Floats  # each column's deviation about the centre, to judge rounding by
    units: Floats | float = 1.0  # the scale on which each result is read

    def cost(self) -> tuple[int, int]:
        return sum(self.rows.shape), self.rows.size

    def _gain(self, sizes: Floats) -> float:
        squares = np.einsum("kj,kj,j->k", self.rows, self.rows, sizes**2)
        return float((np.sqrt(squares) / self.units).max())

    def _plan(self, precision: Any) -> tuple[Floats | None, Floats, Floats]:
        """The point to subtract, unless that is needless, then the matrix and the offsets."""
        near = self._gain(np.abs(self.centre)) < HARMLESS_GAIN[precision]
        anchor = np.zeros_like(self.centre) if near else self.centre.astype(precision)
        offsets = self.offsets - self.rows @ (self.centre - anchor)
        rows = self.rows.astype(precision, copy=False)
        return None if near else anchor, rows, offsets.astype(precision)

    @cached_property
    def _double(self) -> tuple[Floats | None, Floats, Floats]:
        return self._plan(np.float64)

    @cached_property
    def _single(self) -> tuple[Floats | None, Floats, Floats]:
        harmless = self._gain(self.spreads) < HARMLESS_GAIN[np.float32]
        return self._plan(np.float32) if harmless else self._double

    def bind(self, values: Array) -> BlockFunction:
        # A GPU may round float32 products further, so it always multiplies in float64.
        anchor, rows, offsets = self._single if _single_on_host(values) else self._double
        rows, offsets = _placed(rows, values), _placed(offsets, values)
        many = rows.shape[0] >= 32

        def function(block: Array) -> Array:
            if anchor is not None:
                block = minus(block, anchor)
            elif block.dtype != rows.dtype:
                block = namespace(block).astype(block, rows.dtype)
            # Short rows are slow to add to and reduce, so few results are laid out by column.
            scores = _checked(block @ rows.T if many else (rows @ block.T).T)
            scores += offsets
            return scores

        return function


def _single_on_host(values: Array) -> bool:
    return on_host(values) and is_single(values)


def _placed(parameter: Floats, values: Array) -> Array:
    return parameter if on_host(values) else beside(parameter, values)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`slopes[k] * |maps[k] @ (x - centre) - means[k]|^2 + offsets[k]` for each class k.

    One map may serve all classes. With a `basis`, the maps act on coordinates along it, and what
    it leaves out of `(x - centre) * inverse_scales` counts `outside[k]` times its square.
    """

    centre: Floats
    maps: Floats
    means: Floats
    slopes: Floats | float = 1.0
    offsets: Floats | float = 0.0
    spreads: Floats | None = None  # given where float32 rows may be scored in float32
    basis: Floats | None = None
    inverse_scales: Floats | None = None
    outside: Floats | None = None

    def cost(self) -> tuple[int, int]:
        spanning = 0 if self.basis is None else self.basis.size
        return len(self.centre) + 2 * len(self.means), self.maps.size + self.means.size + spanning

    def _panels(self, anchor: Floats) -> list[tuple[slice, Floats]]:
        """Strips of the maps, cut where their triangles end, and led by a column for the means."""
        count, height, width = self.maps.shape
        shifts = np.zeros((count, height)) if count < len(self.means) else self.means
        if self.basis is None:
            shifts = shifts + self.maps @ (self.centre - anchor)
        strips = spans(height, -(-height // max(1, min(height // 8, round(height**0.5 / 2)))))
        panels = []
        for strip in strips if count == len(self.means) else [slice(0, height)]:
            used = self.maps[:, strip].any(axis=(0, 1)).nonzero()[0].max(initial=0) + 1
            # The last strip reads every column, so that none can hide a NaN.
            used = width if strip.stop == height else used
            for classes in spans(count, max(1, 256 // (strip.stop - strip.start))):
                parts = [-shifts[classes, strip, None], self.maps[classes, strip, :used]]
                panels.append((classes, np.concatenate(parts, axis=2).astype(anchor.dtype)))
        return panels

    @cached_property
    def _double(self) -> tuple[Floats, list[tuple[slice, Floats]]]:
        return self.centre, self._panels(self.centre)

    @cached_property
    def _single(self) -> tuple[Floats, list[tuple[slice, Floats]]]:
        if self.spreads is None or self.basis is not None:
            return self._double
        gain = np.einsum("kij,kij,j->ki", self.maps, self.maps, self.spreads**2).max() ** 0.5
        if not gain < HARMLESS_GAIN[np.float32]:
            return self._double
        anchor = self.centre.astype(np.float32)
        return anchor, self._panels(anchor)

    @cached_property
    def _columns(self) -> list[Floats]:
        """Per-class numbers as columns: slopes, offsets, and the means' squared lengths."""
        zeros = np.zeros(len(self.means))
        terms = (self.slopes, self.offsets, np.vecdot(self.means, self.means))
        return [(zeros + term)[:, None] for term in terms]

    def bind(self, values: Array) -> BlockFunction:
        anchor, host_panels = self._single if _single_on_host(values) else self._double
        panels = [(classes, _placed(panel, values)) for classes, panel in host_panels]
        slopes, offsets, lengths = (_placed(column, values) for column in self._columns)
        class_count, shared = len(self.means), len(self.maps) < len(self.means)
        means = _placed(self.means, values)
        spanning = [
            _placed(part, values)
            for part in (self.basis, self.inverse_scales, self.outside)
            if part is not None
        ]

        def function(block: Array) -> Array:
            centred = minus(block, anchor)
            xp, count = namespace(centred), centred.shape[0]
            squares = _placed(np.zeros((class_count, count), anchor.dtype), values)
            if spanning:
                basis, inverse_scales, outside = spanning
                centred *= inverse_scales
                whole, centred = xp.vecdot(centred, centred), centred @ basis.T
                squares += outside[:, None] * xp.clip(
                    whole - xp.vecdot(centred, centred), 0.0, None
                )
            columns = xp.concat([xp.ones_like(centred[:, :1]), centred], axis=1).T
            for classes, panel in panels:
                stacked = xp.reshape(panel, (-1, panel.shape[2]))
                for part in spans(count, _panel_rows(values, stacked)):
                    mapped = stacked @ columns[: panel.shape[2], part]
                    lengths_squared = _squared_lengths(mapped, panel.shape[0])
                    if shared:
                        squares[:, part] += lengths_squared + lengths - 2 * (means @ mapped)
                    else:
                        squares[classes, part] += lengths_squared
            _checked(squares.T)
            return ((xp.clip(squares, 0.0, None) if shared else squares) * slopes + offsets).T

        return function


def _panel_rows(values: Array, stacked: Array) -> int:
    return block_rows(values, 8 * stacked.shape[0]) if on_host(values) else CACHE_BYTES


def _squared_lengths(mapped: Array, classes: int) -> Array:
    xp = namespace(mapped)
    mapped = xp.reshape(mapped, (classes, -1, mapped.shape[1]))
    return np.einsum("krm,krm->km", mapped, mapped) if xp is np else xp.sum(mapped**2, axis=1)
