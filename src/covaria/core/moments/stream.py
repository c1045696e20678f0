"""The summary of the batches that `partial_fit` has been given.

A scan has a fixed cost, so small batches are checked, copied and scanned together later. The
sample is stratified by position: one row of every 2^k, where k grows with the stream.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.chunked import is_chunked, reduce_chunks
from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.sampling import spread_out
from covaria.core.lazy import cached_property
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import SquaresOnly
from covaria.core.moments.summary import CALIBRATION_ROWS, Summary, is_short
from covaria.core.types import Array

# Below the first size a scan costs more to set up than a copy does. The others bound what waits.
SMALL_BYTES, MOST_BYTES, MOST_BATCHES = 2**19, 2**22, 512
# With no larger sum of squares, a batch has no NaN or infinity and cannot make a scan fail.
SAFE_SQUARES = 1e290


@dataclass(eq=False)
class Stream:
    """It never changes, so a batch that fails leaves the estimator as it was."""

    scanned: Summary
    sampled: tuple[Rows, ...] = ()  # rows that were scanned, and have yet to join the sample
    waiting: tuple[Array, ...] = ()
    waiting_bytes: int = 0

    @cached_property
    def summary(self) -> Summary:
        stream = self._caught_up()
        return replace(stream.scanned, rows=stream._sample()) if stream.sampled else stream.scanned

    def with_rows(self, values: Array) -> "Stream":
        """The stream after these unlabelled rows, which must have its width."""
        if is_chunked(values):
            return Stream(self.summary + reduce_chunks(_summary, values, None, None))
        stream = Stream(self.summary) if "summary" in vars(self) else self
        # A compact model must refuse the batch now, and not when it is next used.
        if not _may_wait(values) or type(self.scanned.moments.scatter) is SquaresOnly:
            return stream._caught_up()._extended(values)
        is_full = stream.waiting_bytes >= MOST_BYTES or len(stream.waiting) >= MOST_BATCHES
        if is_full or (stream.waiting and stream.waiting[0].dtype != values.dtype):
            stream = stream._caught_up()
        waiting, size = (*stream.waiting, values.copy()), stream.waiting_bytes + values.nbytes
        return Stream(stream.scanned, stream.sampled, waiting, size)

    def _caught_up(self) -> "Stream":
        return self._extended(np.concatenate(self.waiting)) if self.waiting else self

    def _sample(self) -> Rows | None:
        parts = self.sampled if self.scanned.rows is None else (self.scanned.rows, *self.sampled)
        return joined(parts) if parts else None

    def _extended(self, values: Array) -> "Stream":
        rows = Rows.of(values)
        moments = self.scanned.moments + Moments.of_rows(rows)
        if moments.scatter.span(None):
            return Stream(Summary.of_moments(moments))
        before, count = self.scanned.row_count, moments.row_count
        earlier, sampled, stride = self.scanned.rows, self.sampled, _stride(count, rows.width)
        if stride > _stride(before, rows.width) and (sample := self._sample()):
            earlier, sampled = _thinned(sample, before // stride), ()
        if added := _thinned(rows, count // stride - before // stride):
            sampled = (*sampled, added)
        return Stream(Summary(moments, earlier, count, CALIBRATION_ROWS), sampled)


def _stride(count: int, width: int) -> int:
    """Each row of the sample stands for so many."""
    return 1 if is_short(count, width) else 1 << (count // CALIBRATION_ROWS).bit_length() - 1


def _thinned(rows: Rows, size: int) -> Rows | None:
    return rows.take(spread_out(len(rows), min(size, len(rows)))) if size else None


def _summary(rows: Rows) -> Summary:
    return Summary(Moments.of_rows(rows), rows, len(rows), CALIBRATION_ROWS).reduced()


def _may_wait(values: Array) -> bool:
    if type(values) is not np.ndarray or values.nbytes > SMALL_BYTES:
        return False
    # Unlike `vdot`, `einsum` wakes no BLAS thread.
    return values.dtype.kind != "f" or float(np.einsum("ij,ij->", values, values)) < SAFE_SQUARES
