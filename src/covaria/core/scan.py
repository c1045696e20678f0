"""The one pass: rows to each class's count, mean and centred scatter.

Every block is taken about an anchor near its class's mean, so offsets cost no precision and a
constant column has a scatter of exactly zero. Sums about a common anchor add, across blocks and
threads, and the small step from anchor to mean is taken once at the end.
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.core.blocks import (
    beside,
    block_rows,
    class_sums,
    gram,
    minus,
    namespace,
    on_host,
    take_rows,
    to_host,
)
from covaria.core.inputs import refuse_non_finite
from covaria.core.rows import Rows
from covaria.core.threads import in_parallel, shares, spans
from covaria.core.types import Array, Floats, Integers

PILOT_ROWS = 512
# Below these sizes float32 products save too little to be worth checking.
SINGLE_COLUMNS, SINGLE_OPERATIONS = 24, 2e8
# Float32 products err by about 1e-8 of a variance over a long scan. With correlation eigenvalues
# above this, no direction's variance is off by more than about 1e-4, far below its sampling error.
SINGLE_LEAST_EIGENVALUE = 1e-4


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
        on_host(rows.values)
        and rows.values.dtype == np.float32
        and width >= SINGLE_COLUMNS
        and count * width**2 >= SINGLE_OPERATIONS
    ):
        result = _scan(rows, pooled, np.float32)
        if _single_suffices(result.scatter, leading_only):
            return result
    result = _scan(rows, pooled, np.float64)
    if not np.isfinite(result.scatter.trace(axis1=1, axis2=2).sum()):
        refuse_non_finite(rows.values, rows.features)
    return result


def _single_suffices(scatter: Floats, leading_only: bool) -> bool:
    squares = scatter.diagonal(axis1=1, axis2=2)
    if not np.all((squares == 0) | ((squares > 1e-20) & (squares < 1e35))):
        return False

    def is_well_conditioned(matrix: Floats) -> bool:
        lowered, diagonal = matrix.copy(), matrix.diagonal()
        np.fill_diagonal(lowered, np.where(diagonal, diagonal * (1 - SINGLE_LEAST_EIGENVALUE), 1))
        try:
            np.linalg.cholesky(lowered)
        except np.linalg.LinAlgError:
            return False
        return True

    return leading_only or all(in_parallel(is_well_conditioned, list(scatter)))


def _scan(rows: Rows, pooled: bool, precision: Any) -> Scan:
    count, width = rows.values.shape
    matrices = 1 if pooled else rows.class_count
    # Each thread has sums of its own, which should stay small beside the input.
    most = max(2, count // (8 * matrices * width)) if on_host(rows.values) else 1
    with np.errstate(all="ignore"):
        anchors = class_anchors(rows).astype(precision, copy=False)
        total, *others = in_parallel(
            lambda span: _Sums(rows, anchors, matrices).over(span),
            shares(count, count * width * (width + 32), most),
        )
        for other in others:
            total.counts += other.counts
            total.sums += other.sums
            total.squares += other.squares
        counts, sums, scatter = total.counts, to_host(total.sums), to_host(total.squares)
        sizes = np.where(counts > 0, counts, 1.0)[:, None]
        steps = sums / np.sqrt(sizes)
        scatter -= steps.T @ steps if matrices == 1 else steps[:, :, None] * steps[:, None, :]
        return Scan(counts, anchors + sums / sizes, scatter)


def class_anchors(rows: Rows) -> Floats:
    """A point near each class's mean, equal to its members wherever they all agree."""
    count, class_count = len(rows), rows.class_count
    index = np.arange(0, count, max(1, count // max(PILOT_ROWS, 4 * class_count)))
    if rows.weights is not None:
        index = index[rows.weights[index] > 0]
    members = np.full(class_count, -1)
    members[rows.codes[index]] = index
    if members.min() < 0:
        _find_members(rows, members)
    anchors: Floats = to_host(take_rows(rows.values, members.clip(0))).astype(np.float64)
    if count > PILOT_ROWS and len(index):
        # Averaging keeps one wild row from being the anchor.
        pilot = rows.take(index)
        weights = pilot.frequencies
        sums = class_sums(pilot.values - anchors[pilot.codes], pilot.codes, weights, class_count)
        sizes = np.bincount(pilot.codes, weights, class_count)
        anchors += sums / np.where(sizes > 0, sizes, 1)[:, None]
    return anchors


def _find_members(rows: Rows, members: Integers) -> None:
    for span in spans(len(rows), 2**16):
        wanted = (members < 0)[rows.codes[span]]
        if rows.weights is not None:
            wanted &= rows.weights[span] > 0
        index = span.start + np.flatnonzero(wanted)
        members[rows.codes[index]] = index
        if members.min() >= 0:
            return


class _Sums:
    """One thread's running sums about the anchors, in float64 on the rows' device."""

    def __init__(self, rows: Rows, anchors: Floats, matrices: int) -> None:
        self.rows, self.anchors = rows, anchors
        class_count, width = anchors.shape
        like = anchors if on_host(rows.values) else rows.values
        self.counts = np.zeros(class_count)
        self.sums = beside(np.zeros((class_count, width)), like)
        self.squares = beside(np.zeros((matrices, width, width)), like)
        # Adding a block's product to the sums must cost little beside making it.
        least = 1024 if width >= 256 else 256
        self.step = block_rows(rows.values, width * anchors.itemsize, least)
        self.ones = np.ones(min(self.step, len(rows)), anchors.dtype)

    def over(self, span: slice) -> "_Sums":
        class_count, width = self.anchors.shape
        if class_count == 1:
            add, step = self._add_one_class, self.step
        elif self.squares.shape[0] == 1:
            add, step = self._add_mixed, self._mixed_step()
        else:
            roomy = min(class_count * self.step, 2**24 // (width * self.anchors.itemsize))
            add, step = self._add_by_class, max(self.step, roomy if on_host(self.sums) else 0)
        with np.errstate(all="ignore"):
            for part in spans(span.stop, step, span.start):
                weights = None if self.rows.weights is None else self.rows.weights[part]
                add(self.rows.values[part, ...], self.rows.codes[part], weights)
        return self

    def _mixed_step(self) -> int:
        class_count, width = self.anchors.shape
        if on_host(self.sums):
            return max(self.step, min(2 * class_count, 2**20 // width))
        return block_rows(self.sums, 8 * (width + class_count))

    def _add_one_class(self, block: Array, codes: Integers, weights: Floats | None) -> None:
        self._add_class(0, block, weights)

    def _add_by_class(self, chunk: Array, codes: Integers, weights: Floats | None) -> None:
        """Group a chunk's rows while they are near in memory, and add each class's."""
        if isinstance(chunk, np.ndarray):
            chunk = np.ascontiguousarray(chunk)
        order = codes.argsort(kind="stable")
        every_code = np.arange(len(self.counts) + 1, dtype=codes.dtype)
        bounds = codes.searchsorted(every_code, sorter=order).tolist()
        for code in np.flatnonzero(np.diff(bounds)).tolist():
            size = bounds[code + 1] - bounds[code]
            step = -(-size // max(1, round(size / self.step)))
            for part in spans(bounds[code + 1], step, bounds[code]):
                index = order[part]
                block = take_rows(chunk, index)
                self._add_class(code, block, None if weights is None else weights[index])

    def _add_class(self, code: int, block: Array, weights: Floats | None) -> None:
        centred = minus(block, self.anchors[code])
        count = centred.shape[0]
        self.counts[code] += count if weights is None else weights.sum()
        self.sums[code, ...] += beside(self._factors(weights, count), centred) @ centred
        self._add_squares(code, centred, weights)

    def _add_mixed(self, block: Array, codes: Integers, weights: Floats | None) -> None:
        """Pooled scatter needs no grouping: each row is taken about its own class's anchor."""
        centred = take_rows(beside(self.anchors, block), codes.astype(np.intp))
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
            centred *= beside(np.sqrt(weights, dtype=self.ones.dtype)[:, None], centred)
        self.squares[matrix, ...] += gram(centred)
