"""Derivatives of spectra by Savitzky and Golay's (1964) filter.

A parabola is fitted by least squares to the points around each one, and gives its slope or its
curvature. The first derivative removes an offset of the baseline, and the second a tilt too.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.steps.spectrum import axis_of
from covaria.steps.step import Step, Transform

# The window is a hundredth of the spectrum, within these counts of points.
NARROWEST, WIDEST = 11, 31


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
        starts = (np.arange(width) - window // 2).clip(0, width - window)
        offsets = sliding_window_view(axis, window)[starts] - axis[:, None]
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
        gaps, window = np.isnan(values), self.weights.shape[1]
        # Interpolate across gaps, or each would make a whole window missing.
        bridged, along = np.array(values, order="C"), np.abs(self.axis - self.axis[0])
        for row in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
            known = ~gaps[row]
            bridged[row] = np.interp(along, along[known], values[row, known])
        half, windows = window // 2, sliding_window_view(bridged, window, axis=1)
        parts = [
            windows[:, 0] @ self.weights[:half].T,
            np.einsum("ijw,jw->ij", windows, self.weights[half:-half]),
            windows[:, -1] @ self.weights[-half:].T,
        ]
        return np.where(gaps, np.nan, np.hstack(parts))

    def describe(self) -> str:
        return (
            f"Each row was replaced by its {('first', 'second')[self.order - 1]} derivative "
            f"(Savitzky-Golay, a parabola through {self.weights.shape[1]} points)."
        )
