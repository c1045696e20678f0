"""Correct readings from a second instrument, by standards that were measured on both.

A column's correction is old = a + b new, by least squares: slope and bias correction. With b = 1 it
is an offset, which few standards can fix better. Leaving out one standard at a time chooses
between the two, and shows the error that is left.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covaria.core.robust.codes import is_nines
from covaria.core.types import Flags, Floats

LEAST_STANDARDS = 3
# A standard disagrees if the correction fitted to the others misses it by DISAGREES times their own
# error, and by MATERIAL times their spread. The second test allows for the larger noise at higher
# concentrations.
DISAGREES, MATERIAL = 5, 0.25


def column_means(values: Floats) -> Floats:
    """Without the gaps, and NaN where there is nothing else."""
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))


def is_code(values: Floats) -> Flags:
    """A cell such as -999 is no reading, and must not be corrected into one."""
    return is_nines(values) & (values < 0)


@dataclass(frozen=True, eq=False)
class Correction:
    """Arrays of standards by columns have NaN where either instrument gave no value."""

    old: Floats
    new: Floats
    slopes: Floats
    errors: Floats  # of each standard's corrected value, when it is left out

    @classmethod
    def of(cls, old: Floats, new: Floats) -> Self:
        """Every column needs two standards or more."""
        gaps = np.isnan(old + new)
        old, new = np.where(gaps, np.nan, old), np.where(gaps, np.nan, new)
        x, y, counts = new - np.nanmean(new, 0), old - np.nanmean(old, 0), (~gaps).sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            squares = np.nansum(x * x, axis=0)
            slopes = np.nansum(x * y, axis=0) / squares
            # A residual over one minus its leverage is the error of the fit without that row.
            by_offset = (x - y) / (1 - 1 / counts)
            slack = 1 - 1 / counts - x * x / squares
            by_slope = (slopes * x - y) / slack
            gains = np.log(np.nansum(by_offset**2, 0) / np.nansum(by_slope**2, 0).clip(1e-300))
        can_slope = (slopes > 0) & ((slack > 1e-9) | gaps).all(axis=0) & np.isfinite(gains)
        # Among many columns a slope wins some by chance. So slopes must halve the squared error
        # over all columns, or one column's gain must pass about the 5% limit for so many.
        gains = np.where(can_slope, gains, 0)
        if gains.sum() > np.log(2) * can_slope.sum():
            has_slope = gains > 0
        else:
            has_slope = gains * (counts - 2) / 2 > np.log(len(gains) / 0.05)
        errors = np.where(has_slope, by_slope, by_offset)
        return cls(old, new, np.where(has_slope, slopes, 1), errors)

    @classmethod
    def by_offset(cls, old: Floats, new: Floats) -> Self:
        """An offset alone, for one or more readings of a single standard."""
        return cls(old, new, np.ones(old.shape[1]), np.full(old.shape, np.nan))

    @property
    def offsets(self) -> Floats:
        return column_means(self.old - self.slopes * self.new)

    def apply(self, values: Floats) -> Floats:
        return np.where(is_code(values), values, self.offsets + self.slopes * values)

    def is_supported(self, class_spreads: Floats | None) -> bool:
        """Whether left-out standards show that the correction works, in the median column.

        It must separate the standards. If they are too alike for that, it must halve their
        difference between the instruments, and land within three deviations of a class.
        """
        errors, before = (np.sqrt(column_means(e**2)) for e in (self.errors, self.new - self.old))
        is_near = class_spreads is None or np.mean(errors <= 3 * class_spreads) >= 0.5
        helps = is_near and np.mean(2 * errors <= before) >= 0.5
        return bool(helps or np.mean(errors < self.spreads) >= 0.5)

    @property
    def spreads(self) -> Floats:
        """Each column's deviation among the standards; infinite where there is none."""
        spreads = np.nanstd(self.old, axis=0)
        return np.where(spreads > 1e-12 * np.nanmax(np.abs(self.old), axis=0), spreads, np.inf)

    def disagreement(self, old: Floats, new: Floats) -> float:
        """Its error on another standard, over its own worst error; 0 if that error is small.

        Errors are root mean squares over the columns. Extrapolation is less precise, so the error
        is scaled by both the standards' spread and the new standard's distance from them.
        """
        distances = np.abs([old - np.nanmean(self.old, 0), new - np.nanmean(self.new, 0)]).min(0)
        miss = (self.apply(new) - old) / np.hypot(self.spreads, distances)
        errors = np.nan_to_num([*self.errors / self.spreads, miss])
        *own, size = np.sqrt(np.mean(errors**2, axis=1))
        return float(size / max(*own, 1e-12)) if size > MATERIAL else 0.0


def agreeing(old: Floats, new: Floats) -> Flags:
    """Which standards to use: all but those that the others clearly contradict."""
    kept = np.ones(len(old), bool)
    while (~np.isnan(old + new)[kept]).sum(axis=0).min() > LEAST_STANDARDS:
        ratios = np.zeros(len(old))
        for each in np.flatnonzero(kept):
            others = kept & (np.arange(len(old)) != each)
            ratios[each] = Correction.of(old[others], new[others]).disagreement(
                old[each], new[each]
            )
        if ratios.max() <= DISAGREES:
            break
        kept[ratios.argmax()] = False
    return kept
