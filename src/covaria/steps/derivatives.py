"""Derivatives of spectra by Savitzky and Golay's (1964) filter.

A parabola is fitted by least squares to the points around each one, and gives its slope or its
curvature. The first derivative removes an offset of the baseline, and the second a tilt too.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.steps.spectrum import axis_of
from covaria.steps.step import Step, Transform

# The window is a hundredth of the spectrum, within these counts of points.
NARROWEST, WIDEST = 11, 31
BLOCK_POINTS = 64


def _window_starts(width: int, window: int) -> Integers:
    return (np.arange(width) - window // 2).clip(0, width - window)


@record("first derivative step", "")
@dataclass(frozen=True)
class FirstDerivative(Step):
    name = "d1"
    order: ClassVar[int] = 1

    def fit(self, summary: Summary) -> "Derivative":
        rows = summary.sample
        if (width := rows.width) < 3:
            raise InputError(f"The transform {self.name!r} needs 3 columns or more, not {width}.")
        axis = axis_of(rows.features)
        axis = np.arange(float(width)) if axis is None else axis
        wanted = int(np.clip(width // 100, NARROWEST, WIDEST))
        window = (min(wanted, width) - 1) | 1
        # Each point gets its own parabola, so the axis may be uneven or have a piece cut out.
        offsets = sliding_window_view(axis, window)[_window_starts(width, window)] - axis[:, None]
        reach = np.abs(offsets).max(axis=1, keepdims=True)
        offsets /= reach
        powers = np.stack([np.ones_like(offsets), offsets, offsets * offsets], axis=1)
        weights = np.linalg.solve(powers @ powers.mT, powers)[:, self.order]
        return Derivative(self.order, axis, weights * self.order / reach**self.order)


@record("second derivative step", "")
@dataclass(frozen=True)
class SecondDerivative(FirstDerivative):
    name = "d2"
    order = 2


@record("derivative", "order axis weights")
@dataclass(frozen=True, eq=False)
class Derivative(Transform):
    order: int
    axis: Floats
    weights: Floats  # points x window: the filter's coefficients

    def apply(self, values: Floats) -> Floats:
        bridged, found = values, np.empty(values.shape)
        if has_gaps := (gaps := np.isnan(values)).any():
            # Interpolate across gaps, or each would make a whole window missing.
            bridged, along = values.copy(), np.abs(self.axis - self.axis[0])
            for row in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
                known = ~gaps[row]
                bridged[row] = np.interp(along, along[known], values[row, known])
        for points, inputs, matrix in self._blocks:
            np.matmul(bridged[:, inputs], matrix.T, out=found[:, points])
        return np.where(gaps, np.nan, found) if has_gaps else found

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, Floats]]:
        """The filter's banded matrix in dense blocks, each with its outputs and its inputs."""
        (width, window), blocks = self.weights.shape, []
        columns = _window_starts(width, window)[:, None] + np.arange(window)
        for points in spans(width, BLOCK_POINTS):
            first, last = columns[points].min(), columns[points].max()
            matrix = np.zeros((len(columns[points]), last + 1 - first))
            np.put_along_axis(matrix, columns[points] - first, self.weights[points], axis=1)
            blocks.append((points, slice(first, last + 1), matrix))
        return blocks

    def describe(self) -> str:
        return (
            f"Each row was replaced by its {('first', 'second')[self.order - 1]} derivative "
            f"(Savitzky-Golay, a parabola through {self.weights.shape[1]} points)."
        )
