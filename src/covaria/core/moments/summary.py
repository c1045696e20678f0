"""The input of a fit: the moments of all rows, and a bounded sample of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covaria.core.arrays.chunked import is_chunked, reduce_chunks
from covaria.core.arrays.inputs import check_some_weight
from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.sampling import Cutoff, draw, spread_out, spread_over_classes
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.moments.folds import assign_folds, measure_some, members_of, training_moments
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import SquaresOnly
from covaria.core.types import Array, Integers

# The rows that calibrate typicality; and the most values in a table that a model copies whole.
CALIBRATION_ROWS, COPIED_VALUES = 2000, 2**17
# Below the first size a scan costs more to set up than a copy does. The others limit the buffer.
SMALL_BYTES, MOST_BYTES, MOST_BATCHES = 2**19, 2**22, 512
# With no larger sum of squares, a batch has no NaN or infinity and cannot make a scan fail.
SAFE_SQUARES = 1e290


@dataclass(frozen=True, eq=False)
class Summary:
    """Summaries add, and the sum depends neither on the rows' order nor on their batches."""

    scanned: Moments | None  # None for a step that learns from the sample alone
    rows: Rows | None  # those that the sample is drawn from; None for bare moments
    row_count: int
    sample_size: int
    cutoff: Cutoff | None = None  # known once a sum of batches has filled the sample

    @classmethod
    def of_moments(cls, moments: Moments) -> Self:
        """A summary of bare moments. If those store their rows, the rows are the sample."""
        rows = span.rows if (span := moments.scatter.span(None)) else None
        return cls(moments, rows, moments.row_count, 0 if rows is None else moments.row_count)

    @classmethod
    def of_sampled(cls, moments: Moments, sample: Rows | None) -> Self:
        """The summary of a fitted model, whose calibration sample may be gone."""
        return cls(moments, sample, moments.row_count, CALIBRATION_ROWS)

    @classmethod
    def of_sample(cls, rows: Rows) -> Self:
        """A summary that treats these rows as the whole table."""
        return cls(None, rows, len(rows), len(rows))

    @property
    def is_whole(self) -> bool:
        """Whether the sample is the table."""
        return self.rows is not None and len(self.rows) == self.row_count <= self.sample_size

    @property
    def moments(self) -> Moments:
        return self.scanned or self._sample_moments

    @cached_property
    def _sample_moments(self) -> Moments:
        return Moments.of_rows(self.sample)

    @cached_property
    def sample(self) -> Rows:
        """The sampled rows, on the host, without rows or classes of zero weight."""
        rows = self.rows
        if rows is None:
            raise InputError("This method reads rows, so moments alone are not enough.")
        if self.scanned is None:
            check_some_weight(rows.weights)
        if self.row_count > self.sample_size:
            return draw(rows, self.sample_size).present()
        if isinstance(rows.values, np.ndarray) and rows.frequencies.all():
            return rows.present()
        return rows.take(np.flatnonzero(rows.frequencies)).present()

    def calibration_rows(self) -> Rows | None:
        """A copy of some rows, for a model to keep until typicality is first calibrated.

        Those of a large table are taken by position, since drawing by content is a second pass.
        """
        span, rows = self.moments.scatter.span(None), self.rows
        if rows is not None and rows.replicates is not None:  # A span does not know the samples.
            return self.sample
        if span:
            rows = span.rows
        elif self.row_count > self.sample_size:
            rows = vars(self).get("sample", rows)  # One may have been drawn already.
        if rows is None or (span and len(rows) <= max(CALIBRATION_ROWS, rows.width)):
            return rows
        if not is_short(len(rows), rows.width):
            return rows.take(spread_over_classes(rows, CALIBRATION_ROWS))
        if type(rows.values) is np.ndarray and rows.weights is None:  # Quicker for a tiny fit.
            return Rows(rows.values.copy(), rows.classes, rows.codes.copy())
        return rows.take(np.flatnonzero(rows.frequencies))

    def reduced(self) -> "Summary":
        """A summary with its own copy of the sample and no other rows, small enough to keep."""
        if self.rows is None or not self.sample_size:
            return replace(self, rows=None)
        sample = self.sample
        if self.row_count > self.sample_size:
            return replace(self, rows=sample)
        count = len(sample) if self.is_whole else self.row_count
        return replace(self, rows=sample.take(np.arange(len(sample))), row_count=count)

    def __add__(self, other: "Summary") -> "Summary":
        moments = self.scanned and other.scanned and self.scanned + other.scanned
        count, size = self.row_count + other.row_count, max(self.sample_size, other.sample_size)
        cutoff, more = self.cutoff if size == self.sample_size else None, other.rows
        if cutoff is not None and more is not None:
            more = cutoff.candidates(more)
        held = [rows for rows in (self.rows, more) if rows is not None]
        total = Summary(moments, joined(held) if held else None, count, size, cutoff)
        # Once there is a cutoff, few rows enter, so a small excess is enough.
        if sum(map(len, held)) <= (2 if cutoff is None else 1.25) * size:
            return total
        total = total.reduced()
        return total if total.rows is None else replace(total, cutoff=Cutoff.of(total.rows, size))

    def folds(
        self, count: int, seed: int | None, pooled: bool
    ) -> Iterator[tuple[Integers, Moments]]:
        """For each fold of the sample, its rows' positions and the moments of the table's rest."""
        sample = self.sample
        tests = members_of(assign_folds(sample, count, seed))
        # Rows outside the sample may be replicates of a held-out row, and would leak.
        if self.is_whole or self.scanned is None or sample.replicates is not None:
            rests = training_moments(sample, tests, pooled)
        else:
            rests = (self.moments.minus(measure_some(sample, test, pooled)) for test in tests)
        return zip(tests, rests, strict=False)


def is_short(count: int, width: int) -> bool:
    """Whether a table is small enough for a model to copy whole, and not sample."""
    return count <= max(2 * CALIBRATION_ROWS, COPIED_VALUES // width)


def drawn_for_calibration(rows: Rows) -> Rows:
    """The sample that a streamed table would give, unless these rows are few already."""
    if len(rows) <= max(CALIBRATION_ROWS, rows.width):
        return rows
    return draw(replace(rows, replicates=None), CALIBRATION_ROWS)


@dataclass(eq=False)
class Stream:
    """The immutable summary of the batches that were given to `partial_fit`.

    A scan has a fixed cost, so small batches are checked, copied and scanned together later. The
    sample is stratified by position: one row in every 2^k, where k grows with the stream.
    """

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
    """How many rows of the stream each sampled row represents."""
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
