"""Recognise a spectrum by its axis, keep a range of it, and sum importance over its bands."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, count_of, in_words
from covaria.steps.step import Step, Transform

LEAST_POINTS = 20
# Consecutive integers that start below this are column numbers, not wavelengths.
LEAST_START = 100
# In a smooth curve, second differences hold at most this share of the rows' variance.
SMOOTH = 0.05
_POSITION = re.compile(r"(\D*?)(-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?)(.*)", re.DOTALL)


@functools.lru_cache(4)
def positions_of(names: Names) -> Floats | None:
    """The number in each name, where the names differ in nothing else, as in "900 nm"."""
    if not names or not _POSITION.fullmatch(names[0]):
        return None
    parts = [match.groups() for name in names if (match := _POSITION.fullmatch(name))]
    if len(parts) < len(names) or len({(before, after) for before, _, after in parts}) > 1:
        return None
    positions = np.array([float(number.replace(",", ".")) for _, number, _ in parts])
    positions.setflags(write=False)  # Every fold of a validation gets this same array.
    return positions


def axis_of(names: Names) -> Floats | None:
    """The wavelengths or wavenumbers, where the columns are named by those of a spectrum."""
    if (axis := positions_of(names)) is None or len(axis) < LEAST_POINTS:
        return None
    steps = np.diff(axis)
    is_counter = np.median(np.abs(steps)) == 1 and np.abs(axis).min() < LEAST_START
    return axis if not is_counter and ((steps > 0).all() or (steps < 0).all()) else None


def is_spectrum(rows: Rows) -> bool:
    """Whether the columns are named by an axis, or else the rows are smooth curves."""
    return axis_of(rows.features) is not None or runs_smoothly(rows)


def runs_smoothly(rows: Rows) -> bool:
    if rows.width < LEAST_POINTS:
        return False
    deviations = rows.values - rows.values[0]
    deviations -= deviations.mean(axis=0)
    roughness = np.square(np.diff(deviations, 2)).sum(axis=0)
    is_smooth = roughness < SMOOTH * np.square(deviations).sum(axis=0)[1:-1]
    return bool(is_smooth.mean() > 0.5)


class Band(NamedTuple):
    low: float
    high: float
    share: float


def bands(axis: Floats, importance: Floats, most: int = 5) -> list[Band]:
    """The bands of the axis with the largest shares of the importance, largest first.

    Neighbouring points are highly correlated, so the importance of a single point means little.
    """
    width, total = min(max(3, len(axis) // 30), len(axis)), importance.sum()
    sums, chosen = np.convolve(importance, np.ones(width), "valid"), np.zeros(len(axis), bool)
    for _ in range(most):
        # A stretch must hold clearly more than its even share.
        if sums[start := int(sums.argmax())] <= 1.5 * total * width / len(axis):
            break
        chosen[start : start + width] = True
        sums[max(0, start - width + 1) : start + width] = 0
    runs = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    found = (
        Band(float(axis[a:b].min()), float(axis[a:b].max()), float(importance[a:b].sum() / total))
        for a, b in runs
    )
    return sorted(found, key=lambda band: -band.share)


@record("range step", "ends")
@dataclass(frozen=True)
class Range(Step):
    ends: tuple[float, ...]  # the low and the high end of each interval in turn

    def fit(self, summary: Summary) -> "ColumnsInRange":
        if (axis := positions_of(summary.sample.features)) is None:
            raise InputError(
                f"{Option('range')} needs columns that are all named by their wavelengths or "
                f"wavenumbers. Leave the others out with {Option('ignore')}."
            )
        lows, highs = np.reshape(self.ends, (-1, 2, 1)).swapaxes(0, 1)
        columns = np.flatnonzero(((axis >= lows) & (axis <= highs)).any(axis=0))
        if not len(columns):
            raise InputError(
                f"No column lies in the {Option('range')}. The axis runs from {axis.min():g} to "
                f"{axis.max():g}."
            )
        return ColumnsInRange(self.ends, columns)


@record("columns in range", "ends columns")
@dataclass(frozen=True, eq=False)
class ColumnsInRange(Transform):
    ends: tuple[float, ...]
    columns: Integers

    def apply(self, values: Floats) -> Floats:
        return values.take(self.columns, axis=1)

    def names(self, names: Names) -> Names:
        return names and tuple(names[column] for column in self.columns)

    def describe(self) -> str:
        pairs = zip(self.ends[::2], self.ends[1::2], strict=True)
        intervals = in_words(f"from {low:g} to {high:g}" for low, high in pairs)
        return f"The spectra were cut to the {count_of(len(self.columns), 'point')} {intervals}."
