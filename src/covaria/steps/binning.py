"""Average neighbouring points of a large spectrum, if only noise is lost.

The cost of a fit grows with the cube of the number of points, and most spectra have several times
more points than their narrowest band needs. The cosine transform gives the highest useful
frequency: above it the power is at the noise floor, and no point separates the classes.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.inputs import Names
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Array, Floats
from covaria.steps.spectrum import is_spectrum
from covaria.steps.step import Step, Transform

# With at most this many rows or points, a fit is quick without binning.
QUICK_SIZE = 256
# The power is averaged over blocks of BLOCK frequencies. The bins oversample the highest useful
# one.
BLOCK, OVERSAMPLING = 8, 1.5
# A class mean is significant at STANDS_OUT standard errors. Variation below NEGLIGIBLE times the
# spread is rounding error.
STANDS_OUT, NEGLIGIBLE = 6, 1e-4


def _cosine_terms(rows: Floats) -> Array:
    """The cosine transform of each row, up to a phase. Single precision resolves NEGLIGIBLE."""
    return np.fft.rfft(np.hstack([rows, rows[:, ::-1]], dtype=np.float32))


def _remainder(terms: Array, count: int) -> Floats:
    """The rows without their first `count` cosine terms."""
    width = terms.shape[1] - 1
    return np.fft.irfft(terms * (np.arange(width + 1) >= count))[:, :width]


def bins_needed(rows: Floats, class_scores: Floats) -> int:
    """The number of bins that resolve the signal of the centred rows, and of the class means.

    The means are scaled so that their noise is that of one row.
    """
    width, spread = rows.shape[1], rows.std() or 1.0
    terms, class_terms = _cosine_terms(rows / spread), _cosine_terms(class_scores / spread)
    power = (np.abs(terms[:, : width // BLOCK * BLOCK]) ** 2).mean(axis=0)
    power = power.reshape(-1, BLOCK).mean(axis=1)
    is_signal = power > 2 * np.median(power[len(power) // 2 :])
    is_signal &= power[::-1].cumsum()[::-1] > NEGLIGIBLE**2 * power.sum()
    # Without any signal above the floor, nothing shows that the rest is noise.
    count = BLOCK * (1 + int(np.flatnonzero(is_signal).max())) if is_signal.any() else width
    count = max(int(OVERSAMPLING * count), QUICK_SIZE // 2)
    while count < width:
        noise = _remainder(terms, count).std(axis=0).clip(NEGLIGIBLE)
        if (np.abs(_remainder(class_terms, count)) < STANDS_OUT * noise).all():
            break
        count += count // 4
    return count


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
        needed = bins_needed(some.values - mean, sums / np.sqrt(sizes.clip(1)))
        return Bins(max(1, rows.width // needed))


@record("bins", "size")
@dataclass(frozen=True, eq=False)
class Bins(Transform):
    """Each bin is named by its middle point. The last bin takes any points left over."""

    size: int

    @property
    def is_idle(self) -> bool:
        return self.size == 1

    def apply(self, values: Floats) -> Floats:
        if self.is_idle:
            return values
        starts = np.arange(values.shape[1] // self.size) * self.size
        return np.asarray(
            np.add.reduceat(values, starts, axis=1) / np.diff(starts, append=values.shape[1])
        )

    def names(self, names: Names) -> Names:
        return names and names[self.size // 2 :: self.size][: len(names) // self.size]

    def describe(self) -> str:
        if self.is_idle:
            return ""
        return (
            f"The spectra were averaged in bins of {self.size} points, since finer detail was at "
            "the noise level."
        )
