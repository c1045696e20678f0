"""Average neighbouring points of a large spectrum, if only noise is lost.

The cost of a fit grows with the cube of the number of points, and most spectra have several times
more points than their narrowest band needs. The cosine transform gives the highest useful
frequency: above it the power is at the noise floor, and no point separates the classes. Where
sharp bands leave many bins, those between the bands are merged by a wavelet transform.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.inputs import Names
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Array, Floats, Integers
from covaria.steps.spectrum import is_spectrum
from covaria.steps.step import Step, Transform

# With at most this many rows or points, a fit is quick without binning.
QUICK_SIZE, LEAST_BINS = 256, 128
# The power is averaged over blocks of BLOCK frequencies. The bins oversample the highest useful
# one.
BLOCK, OVERSAMPLING = 8, 1.5
# A class mean is significant at STANDS_OUT standard errors. Variation below NEGLIGIBLE times the
# spread is rounding error.
STANDS_OUT, NEGLIGIBLE = 6, 1e-4
MEDIAN_CHI_SQUARE = 0.455  # of one degree of freedom


def _cosine_terms(rows: Floats) -> Array:
    """The cosine transform of each row, up to a phase."""
    # With its default scaling, NumPy would work in double precision.
    return np.fft.rfft(np.hstack([rows, rows[:, ::-1]]), norm="ortho")


def _remainder(terms: Array, count: int) -> Floats:
    """The rows without their first `count` cosine terms."""
    width = terms.shape[1] - 1
    return np.fft.irfft(terms * (np.arange(width + 1) >= count), norm="ortho")[:, :width]


def bins_needed(rows: Floats, class_scores: Floats) -> int:
    """The number of bins that resolve the signal of the rows, and of the class means.

    The rows are centred, with a spread of 1. The means are scaled to the noise of one row.
    """
    width, terms, class_terms = rows.shape[1], _cosine_terms(rows), _cosine_terms(class_scores)
    terms[:, 0] = 0  # A level that all columns share does not show that neighbours are related.
    power = (np.abs(terms[:, : width // BLOCK * BLOCK]) ** 2).mean(axis=0)
    power = power.reshape(-1, BLOCK).mean(axis=1)
    is_signal = power > 2 * np.median(power[len(power) // 2 :])
    is_signal &= power[::-1].cumsum()[::-1] > NEGLIGIBLE**2 * power.sum()
    # Without any signal above the floor, nothing shows that the rest is noise.
    count = BLOCK * (1 + int(np.flatnonzero(is_signal).max())) if is_signal.any() else width
    count = max(int(OVERSAMPLING * count), LEAST_BINS)
    while count < width:
        noise = _remainder(terms, count).std(axis=0).clip(NEGLIGIBLE)
        if (np.abs(_remainder(class_terms, count)) < STANDS_OUT * noise).all():
            break
        count += count // 4
    return count


def merged_starts(rows: Floats, class_scores: Floats) -> Integers:
    """The first point of each bin, where pairs of bins merge while they differ only by noise.

    A pair's difference is taken beyond the slope of its neighbours, as in an average-interpolating
    wavelet. The arguments are those of `bins_needed`.
    """
    is_start, levelled = np.ones(rows.shape[1], bool), rows - rows.mean(axis=1, keepdims=True)
    if 2 * np.vdot(levelled[:, 1:], levelled[:, :-1]) <= np.vdot(levelled, levelled):
        return np.flatnonzero(is_start)  # Neighbours are unrelated, as in a list of peaks.
    values, is_one_bin, size, noise = np.vstack([rows, class_scores]), is_start.copy(), 1, 0.0
    while (pairs := values.shape[1] // 2) >= LEAST_BINS:
        left, right = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
        details = (values[:, right] - values[:, left]) * 0.5**0.5
        values = (values[:, right] + values[:, left]) * 0.5**0.5
        details -= np.gradient(values, axis=1) / 4
        power = np.square(details[: len(rows)]).mean(axis=0)
        noise = noise or max(np.median(power), NEGLIGIBLE**2)
        squares = np.square(details[len(rows) :]) / power.clip(NEGLIGIBLE**2)
        is_one_bin = is_one_bin[left] & is_one_bin[right] & (power <= 2 * noise)
        is_one_bin &= squares.max(axis=0) < STANDS_OUT**2
        # Many small differences between the classes can add up to a large one.
        if not is_one_bin.any() or np.median(squares[:, is_one_bin]) > 2 * MEDIAN_CHI_SQUARE:
            break
        is_start[size : 2 * size * pairs : 2 * size] = ~is_one_bin
        size *= 2
    return np.flatnonzero(is_start)


@record("binning", "")
@dataclass(frozen=True)
class Binning(Step):
    is_repair = True

    def fit(self, summary: Summary) -> "Bins":
        rows = summary.sample
        if min(len(rows), rows.width) <= QUICK_SIZE:
            return Bins(1)
        some = rows.take(np.arange(QUICK_SIZE) * len(rows) // QUICK_SIZE)
        if not np.isfinite(rows.values).all() or not is_spectrum(some):
            return Bins(1)
        mean, count = rows.values.mean(axis=0), rows.class_count
        sizes = np.bincount(rows.codes, minlength=count)[:, None]
        sums = class_sums(rows.values, rows.codes, np.ones(len(rows)), count) - sizes * mean
        centred = some.values - mean
        class_scores = sums / np.sqrt((sizes * (1 - sizes / len(rows))).clip(0.5))
        spread = float(np.sqrt(np.vdot(centred, centred) / centred.size)) or 1.0
        # Single precision resolves NEGLIGIBLE.
        centred, class_scores = ((each / spread).astype("f") for each in (centred, class_scores))
        even = Bins(max(1, rows.width // bins_needed(centred, class_scores)))
        if (left := rows.width // even.size) <= QUICK_SIZE:
            return even
        starts = merged_starts(even.apply(centred), even.apply(class_scores))
        # Uneven bins are worth having only if they make the fit several times as quick.
        return Bins(even.size, starts * even.size) if 1.5 * len(starts) <= left else even


@record("bins", "size starts")
@dataclass(frozen=True, eq=False)
class Bins(Transform):
    """Each bin is named by its middle point. The last bin takes any points left over."""

    size: int
    starts: Integers | None = None  # each bin's first point, where some are wider than `size`

    @property
    def is_idle(self) -> bool:
        return self.size == 1 and self.starts is None

    def _spans(self, width: int) -> tuple[Integers, Integers]:
        starts = np.arange(width // self.size) * self.size if self.starts is None else self.starts
        return starts, np.diff(starts, append=width)

    def apply(self, values: Floats) -> Floats:
        if self.is_idle:
            return values
        starts, sizes = self._spans(values.shape[1])
        return np.asarray(np.add.reduceat(values, starts, axis=1) / sizes)

    def names(self, names: Names) -> Names:
        if not names or self.is_idle:
            return names
        starts, sizes = self._spans(len(names))
        return tuple(names[middle] for middle in starts + sizes // 2)

    def describe(self) -> str:
        if self.is_idle:
            return ""
        bins = f"bins of {self.size} points"
        if self.starts is not None:
            bins = f"{len(self.starts):,} bins, which are wider between the bands"
        return f"The spectra were averaged in {bins}, since finer detail was at the noise level."
