"""Standard normal variates: each row less its own mean, over its own deviation."""

from dataclasses import dataclass

import numpy as np

from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Flags, Floats
from covaria.steps.step import Step, Transform


@record("snv step", "")
@dataclass(frozen=True)
class SNV(Step):
    name = "snv"

    def fit(self, summary: Summary) -> "NormalVariates":
        rows = summary.sample
        if rows.width < 3:
            raise InputError(f"The transform 'snv' needs 3 columns or more, not {rows.width}.")
        return NormalVariates(usual_row(rows.values, rows.frequencies))


@record("normal variates", "usual")
@dataclass(frozen=True, eq=False)
class NormalVariates(Transform):
    usual: Floats  # the references' mean row

    def apply(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        centred = self._completed(values, gaps) if gaps.any() else values
        centred = centred - centred[:, :1]  # A flat row becomes exactly zero.
        centred -= centred.mean(axis=1, keepdims=True)
        deviations = np.sqrt(np.vecdot(centred, centred) / (values.shape[1] - 1))
        centred /= np.where(deviations, deviations, 1)[:, None]
        centred[gaps] = np.nan
        return centred

    def _completed(self, values: Floats, gaps: Flags) -> Floats:
        """With the usual row, shifted and stretched to fit, in the gaps: one may hide a peak."""
        counts = (~gaps).sum(axis=1, keepdims=True).clip(1)
        usual = self.usual - (~gaps @ self.usual)[:, None] / counts
        known, shape = np.where(gaps, 0, values), np.where(gaps, 0, usual)
        slopes = np.vecdot(known, shape) / np.vecdot(shape, shape).clip(1e-300)
        fitted = known.sum(axis=1, keepdims=True) / counts + slopes[:, None] * usual
        return np.where(gaps, fitted, values)

    def describe(self) -> str:
        return "Each row was centred and divided by its own deviation (standard normal variates)."


def usual_row(values: Floats, weights: Floats) -> Floats:
    """The mean of each column's measured cells."""
    gaps = np.isnan(values)
    return np.asarray(weights @ np.where(gaps, 0, values) / (weights @ ~gaps).clip(1e-300))
