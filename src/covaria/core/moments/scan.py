"""One pass over the rows gives each class's count, mean and centred scatter.

Every block is shifted by an anchor near its class's mean, so offsets cost no precision and a
constant column has a scatter of exactly zero. Sums about a common anchor add across blocks and
threads, and are corrected to the mean once at the end. With s the sum of the n deviations d from
the anchor a, the mean is `a + s / n` and the scatter `sum(d d') - s s' / n`. This is the shifted
algorithm of Chan, Golub and LeVeque (1983), Algorithms for computing the sample variance, The
American Statistician 37, 242-247.

BLAS needs a class's rows to be contiguous. The fastest way to gather them depends on the table's
layout, width and number of classes, so `Sums._route` chooses one.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from covaria.core.arrays.blocks import (
    NARROW,
    block_rows,
    centred_in_workspace,
    class_sums,
    gram,
    minus,
    namespace,
    on_device_of,
    on_host,
    product,
    take_rows,
    to_host,
    workspace,
)
from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.stand_ins import Sparse
from covaria.core.arrays.threads import blas_for, in_parallel, shares, single_threaded_blas, spans
from covaria.core.moments.implicit import Anchored, product_costs
from covaria.core.types import Array, Floats, Integers

PILOT_ROWS = 256
SMALL_VALUES = 2**15
TINY = 1e-300
# Below these sizes float32 products save too little to be worth checking.
SINGLE_COLUMNS, SINGLE_OPERATIONS = 24, 3e7
# Float32 products move a correlation eigenvalue by up to about 1e-7 times the root of the width.
# Above this multiple of that root, no direction's variance is off by more than about 2e-4.
SINGLE_LEAST_EIGENVALUE = 5e-4
# Rows are grouped by class a chunk at a time. A chunk that must be copied first is kept smaller.
CHUNK_BYTES, COPIED_CHUNK_BYTES = 2**25, 2**21
# Among up to this many classes, scattering rows by class is faster than gathering them.
DEALT_CLASSES, DEALT_BYTES = 32, 5 * 2**20


class Scan(NamedTuple):
    counts: Floats
    means: Floats
    scatter: Floats  # a matrix for each class, or one for all


def scan(rows: Rows, pooled: bool, leading_only: bool = False) -> Scan:
    """Scan in float32 where the rows are float32 and that is harmless, and otherwise in float64.

    `leading_only` is for a caller that checks the precision itself, as it needs no small axes.
    """
    count, width = rows.values.shape
    if (
        width >= SINGLE_COLUMNS
        and count * width**2 >= SINGLE_OPERATIONS
        and on_host(rows.values)
        and not isinstance(rows.values, Sparse)
        and rows.values.dtype == np.float32
        and (leading_only or _single_may_suffice(rows))
    ):
        result = _scan(rows, pooled, np.float32)
        if _single_suffices(result.scatter, 0.0 if leading_only else 1.0):
            return result
    result = _scan(rows, pooled, np.float64)
    if not math.isfinite(np.add.reduce(result.scatter.diagonal(0, 1, 2), None)):
        refuse_non_finite(rows.values, rows.features)
    return result


def _single_may_suffice(rows: Rows) -> bool:
    """Try float32 on a pilot sample, to avoid a full scan that would have to be redone."""
    wanted = 3 * rows.width // 2 + rows.class_count
    if len(rows) < 20 * wanted or rows.width**2 * len(rows) < 1e9:
        return True
    pilot = rows.take(np.arange(0, len(rows), len(rows) // wanted))
    # So few rows understate the least eigenvalue about thirtyfold.
    return _single_suffices(_scan(replace(pilot, weights=None), True, np.float32).scatter, 0.01)


def within_single_range(squares: Floats) -> bool:
    """Whether these sums of squares are safe from overflow and underflow in float32."""
    return bool(np.all((squares == 0) | ((squares > 1e-20) & (squares < 1e35))))


def _single_suffices(scatter: Floats, strictness: float) -> bool:
    least = strictness * SINGLE_LEAST_EIGENVALUE * scatter.shape[1] ** 0.5
    if not within_single_range(scatter.diagonal(axis1=1, axis2=2)):
        return False
    if not least:
        return True

    def is_well_conditioned(matrix: Floats) -> bool:
        lowered, diagonal = matrix.copy(), matrix.diagonal()
        np.fill_diagonal(lowered, np.where(diagonal, diagonal * (1 - least), 1))
        try:
            np.linalg.cholesky(lowered)
        except np.linalg.LinAlgError:
            return False
        return True

    if len(scatter) > 1:
        return all(in_parallel(is_well_conditioned, list(scatter)))
    with single_threaded_blas():  # BLAS threads would busy-wait through the next batch's scan.
        return is_well_conditioned(scatter[0])


@np.errstate(all="ignore")
def _scan(rows: Rows, pooled: bool, precision: Any) -> Scan:
    count, width = rows.values.shape
    matrices = 1 if pooled else rows.class_count
    if isinstance(rows.values, Sparse) and matrices == 1:
        sparse_cost, dense_cost = product_costs(rows.values)
        if sparse_cost < dense_cost:
            anchored = Anchored(rows)
            return Scan(anchored.counts, anchored.means, anchored.scatter()[None])
    # An outlier as the anchor could multiply the rounding error by the row count.
    averaged = count > 2**16 or rows.weights is not None or precision is np.float32
    anchors = class_anchors(rows, averaged).astype(precision, copy=False)
    counts, sums, scatter = _sums_about(anchors, rows, matrices)
    sizes = np.maximum(counts, TINY)[:, None]
    # Roots keep the correction, and so the scatter, exactly symmetric.
    steps, roots = sums / sizes, sums / np.sqrt(sizes)
    if matrices == 1:
        with blas_for(roots.size * width):
            scatter -= roots.T.dot(roots)
    else:
        for part in spans(matrices, max(1, 2**16 // width**2)):
            some, block = roots[part, None], scatter[part]
            block -= some.mT * some
    return Scan(counts, anchors + steps, scatter)


def _sums_about(anchors: Floats, rows: Rows, matrices: int) -> tuple[Floats, Floats, Floats]:
    count, width = rows.values.shape
    if count * width * len(anchors) <= SMALL_VALUES and isinstance(rows.values, np.ndarray):
        return small_sums(rows, anchors, matrices)
    # Each thread has sums of its own, which should stay small beside the input.
    most = max(2, count // (8 * matrices * width)) if on_host(rows.values) else 1
    total, *others = in_parallel(
        lambda span: Sums(rows, anchors, matrices).over(span),
        shares(count, count * width * (width + 32), most if count > width else 1),
    )
    for other in others:
        total.counts += other.counts
        total.sums += other.sums
        total.squares += other.squares
    # What comes from a device may be read-only.
    return total.counts, to_host(total.sums), np.require(to_host(total.squares), requirements="W")


def class_anchors(rows: Rows, averaged: bool) -> Floats:
    """A point near each class's mean, equal to its members wherever they all agree."""
    count, class_count = len(rows), rows.class_count
    if class_count == 1 and not averaged:
        return np.asarray(to_host(rows.values[:1, ...]), np.float64)
    index = np.arange(0, count, max(1, count // max(PILOT_ROWS, 4 * class_count)))
    if rows.weights is not None:
        index = index[rows.weights[index] > 0]
    members = np.zeros(class_count, np.intp)
    if len(index) == count and not averaged and isinstance(rows.values, np.ndarray):
        members.put(rows.codes, index)
        return np.asarray(rows.values[members], np.float64)
    members.fill(-1)
    members[rows.codes[index]] = index
    if len(index) < count and members.min() < 0:
        _find_members(rows, members)
    anchors: Floats = to_host(take_rows(rows.values, np.maximum(members, 0))).astype(np.float64)
    if averaged and len(index):
        pilot = rows.take(index)
        weights = pilot.frequencies
        sums = class_sums(pilot.values - anchors[pilot.codes], pilot.codes, weights, class_count)
        anchors += sums / np.maximum(np.bincount(pilot.codes, weights, class_count), TINY)[:, None]
    return anchors


def _find_members(rows: Rows, members: Integers) -> None:
    for span in spans(len(rows), 2**14):
        wanted = (members < 0)[rows.codes[span]]
        if rows.weights is not None:
            wanted &= rows.weights[span] > 0
        index = span.start + np.flatnonzero(wanted)
        members[rows.codes[index]] = index
        if members.min() >= 0:
            return


def small_sums(rows: Rows, anchors: Floats, matrices: int) -> tuple[Floats, Floats, Floats]:
    """For a table so small that the number of NumPy calls is all that counts."""
    if len(anchors) == 1 and rows.weights is None:
        # Along short rows, broadcasting and summing are slow, so the columns are made the rows.
        columns = np.subtract(rows.values.T, anchors.T, order="C")
        sums, squares = np.add.reduce(columns, 1), columns.dot(columns.T)
        return np.array([float(len(rows))]), sums[None], squares[None]
    centred = rows.values - anchors.take(rows.codes, axis=0)
    members = (np.arange(len(anchors))[:, None] == rows.codes).astype(np.float64)
    if rows.weights is not None:
        members *= rows.weights
    if matrices == 1:
        rooted = centred if rows.weights is None else centred * np.sqrt(rows.weights)[:, None]
        return members.sum(1), members.dot(centred), rooted.T.dot(rooted)[None]
    stack = centred.T.copy() * (members if rows.weights is None else np.sqrt(members))[:, None]
    return members.sum(1), members.dot(centred), stack @ stack.mT


class Sums:
    """One thread's running sums, in float64 on the rows' device."""

    def __init__(self, rows: Rows, anchors: Floats, matrices: int) -> None:
        self.rows, self.anchors = rows, anchors
        class_count, width = anchors.shape
        like = anchors if on_host(rows.values) else rows.values
        self.counts = np.zeros(class_count)
        self.sums = on_device_of(np.zeros((class_count, width)), like)
        self.squares = on_device_of(np.zeros((matrices, width, width)), like)
        # Adding a block's product to the sums must cost little beside making it.
        self.least = min(4 * width, 4096) if width >= 256 else 256
        self.step = block_rows(rows.values, width * anchors.itemsize, self.least)
        self.ones = np.ones(0, anchors.dtype)

    def over(self, span: slice) -> Self:
        count = span.stop - span.start
        add, step = self._route(count)
        step = -(-count // max(1, round(count / step)))
        with np.errstate(all="ignore"):
            for part in spans(span.stop, step, span.start):
                weights = None if self.rows.weights is None else self.rows.weights[part]
                add(self.rows.values[part, ...], self.rows.codes[part], weights)
        return self

    def _route(self, count: int) -> tuple[Callable[[Array, Integers, Floats | None], None], int]:
        """How to add rows, and how many at a time."""
        values, (class_count, width) = self.rows.values, self.anchors.shape
        if class_count == 1:
            return lambda block, _, weights: self._add_class(0, block, weights), self.step
        is_pooled = self.squares.shape[0] == 1
        if not on_host(values):
            if is_pooled:
                return self._add_mixed, block_rows(values, 8 * (width + class_count))
            return self._add_on_device, self.step
        row_bytes = width * self.anchors.itemsize
        chunk = min(class_count * self.step, CHUNK_BYTES // row_bytes)
        is_plain = isinstance(values, np.ndarray) and values.flags.c_contiguous
        if not is_plain:
            chunk = min(chunk, max(COPIED_CHUNK_BYTES // row_bytes, class_count * self.least))
        if is_pooled and min(chunk, count) < class_count * self.step // 4:
            return self._add_mixed, max(self.step, min(2 * class_count, 2**20 // width))
        if is_plain and class_count <= DEALT_CLASSES and class_count * row_bytes <= 2**12:
            return self._add_dealt, min(chunk, DEALT_BYTES // row_bytes)
        return self._add_by_class, max(chunk, self.step)

    def _add_dealt(self, chunk: Array, codes: Integers, weights: Floats | None) -> None:
        """Read the rows sequentially, which is fastest, and scatter them by class."""
        order, bounds = self._grouped(codes)
        places = workspace("places", (len(order), 1), np.intp)[:, 0]
        places[order] = np.arange(len(order))
        dealt, row = workspace("chunk", chunk.shape, chunk.dtype), f"V{chunk[0].nbytes}"
        dealt.view(row).put(places, chunk.view(row), mode="clip")
        for code, part in self._runs(bounds):
            own = None if weights is None else weights[order[part]]
            self._add_class(code, dealt[part], own, is_copy=True)

    def _grouped(self, codes: Integers) -> tuple[Integers, Integers]:
        """The order that sorts the rows by class, and the class boundaries in it."""
        order = codes.argsort(kind="stable")
        every_code = np.arange(len(self.counts) + 1, dtype=codes.dtype)
        return order, codes.searchsorted(every_code, sorter=order)

    def _runs(self, bounds: Integers) -> Iterator[tuple[int, slice]]:
        """Each class that has rows, with their places in the order, about a block at a time."""
        for code in (bounds[1:] > bounds[:-1]).nonzero()[0].tolist():
            start, stop = bounds[code : code + 2].tolist()
            pieces = max(1, round((stop - start) / self.step))
            yield from ((code, part) for part in spans(stop, -((start - stop) // pieces), start))

    def _add_by_class(self, chunk: Array, codes: Integers, weights: Floats | None) -> None:
        """Group a chunk's rows while they are near in memory, and add each class's."""
        order, bounds = self._grouped(codes)
        if isinstance(chunk, np.ndarray) and not chunk.flags.c_contiguous:
            by_row = workspace("chunk", chunk.shape, chunk.dtype)
            # A few rows at a time, the transposition stays in the cache.
            for part in spans(len(chunk), max(64, 2**15 // chunk.shape[1])):
                by_row[part] = chunk[part]
            chunk = by_row
        for code, part in self._runs(bounds):
            own = None if weights is None else weights[order[part]]
            self._add_class(code, take_rows(chunk, order[part], "gathered"), own, is_copy=True)

    def _add_on_device(self, block: Array, codes: Integers, weights: Floats | None) -> None:
        """Sort and centre the whole block at once, so that no class needs a copy from the host."""
        xp, (order, bounds) = namespace(block), self._grouped(codes)
        anchors = take_rows(on_device_of(self.anchors, block), codes[order].astype(np.intp))
        centred = weighted = rooted = minus(take_rows(block, order), anchors)
        if weights is not None:
            roots = on_device_of(np.sqrt(weights[order])[:, None], block)
            rooted = centred * roots
            weighted = rooted * roots
        self.counts += np.bincount(codes, weights, len(self.counts))
        for code, part in self._runs(bounds):
            self.sums[code, ...] += xp.sum(weighted[part, ...], axis=0)
            self.squares[code, ...] += gram(rooted[part, ...])

    def _add_class(
        self, code: int, block: Array, weights: Floats | None, is_copy: bool = False
    ) -> None:
        anchor = self.anchors[code]
        if is_copy and len(anchor) > NARROW and block.dtype == anchor.dtype:
            centred = minus(block, anchor, out=block)
        else:
            centred = centred_in_workspace(block, anchor)
        count = centred.shape[0]
        self.counts[code] += count if weights is None else weights.sum()
        self.sums[code, ...] += product(
            on_device_of(self._factors(weights, count), centred), centred
        )
        self._add_squares(code % self.squares.shape[0], centred, weights)

    def _add_mixed(self, block: Array, codes: Integers, weights: Floats | None) -> None:
        """Pooled scatter needs no grouping: each row is taken about its own class's anchor."""
        centred = take_rows(on_device_of(self.anchors, block), codes.astype(np.intp), "gathered")
        # The sign is reversed, which lets the subtraction work in place.
        centred -= block if on_host(block) else namespace(block).astype(block, centred.dtype)
        class_count = len(self.counts)
        self.counts += np.bincount(codes, weights, class_count)
        self.sums -= class_sums(centred, codes, self._factors(weights, len(codes)), class_count)
        self._add_squares(0, centred, weights)

    def _factors(self, weights: Floats | None, count: int) -> Floats:
        if weights is not None:
            return weights.astype(self.ones.dtype, copy=False)
        if count > len(self.ones):
            self.ones = np.ones(count, self.ones.dtype)
        return self.ones[:count]

    def _add_squares(self, matrix: int, centred: Array, weights: Floats | None) -> None:
        if weights is not None:
            centred *= on_device_of(np.sqrt(weights, dtype=self.ones.dtype)[:, None], centred)
        self.squares[matrix, ...] += gram(centred)
