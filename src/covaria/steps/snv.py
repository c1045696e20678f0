"""Standard normal variates (Barnes, Dhanoa and Lister 1989), against scatter in spectra.

Each row is centred on its own mean, and divided by its own standard deviation.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows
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
        return NormalVariates(usual_rows(rows.values, rows))


@record("normal variates", "usual")
@dataclass(frozen=True, eq=False)
class NormalVariates(Transform):
    usual: Floats  # each class's mean row

    def apply(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        centred = self._completed(values, gaps) if (has_gaps := gaps.any()) else values
        centred = centred - centred[:, :1]  # A flat row becomes exactly zero.
        centred -= centred.mean(axis=1, keepdims=True)
        deviations = np.sqrt(np.vecdot(centred, centred) / (values.shape[1] - 1))
        centred /= np.where(deviations, deviations, 1)[:, None]
        if has_gaps:
            centred[gaps] = np.nan
        return centred

    def _completed(self, values: Floats, gaps: Flags) -> Floats:
        """A gap may hide a peak, which would change the row's mean and deviation.

        So it is filled by regression on the class mean that correlates best with the row.
        """
        counts = (~gaps).sum(axis=1, keepdims=True).clip(1)
        products, squares = agreement(values, self.usual)
        usual = self.usual[(products / np.sqrt(squares.clip(1e-300))).argmax(axis=1)]
        usual -= np.vecdot(~gaps, usual)[:, None] / counts
        known, shape = np.where(gaps, 0, values), np.where(gaps, 0, usual)
        slopes = np.vecdot(known, shape) / np.vecdot(shape, shape).clip(1e-300)
        fitted = known.sum(axis=1, keepdims=True) / counts + slopes[:, None] * usual
        return np.where(gaps, fitted, values)

    def describe(self) -> str:
        return "Each row was centred and divided by its own deviation (standard normal variates)."


def usual_rows(values: Floats, rows: Rows) -> Floats:
    """Each class's mean of its measured cells, or that of all rows where it has none."""
    gaps = np.isnan(values)
    sums, counts = (
        class_sums(each, rows.codes, rows.frequencies, rows.class_count)
        for each in (
            (np.where(gaps, 0, values), 1.0 - gaps)
            if gaps.any()
            else (values, np.ones((len(rows), 1)))
        )
    )
    overall = sums.sum(axis=0) / counts.sum(axis=0).clip(1e-300)
    return np.asarray(np.where(counts > 0, sums / counts.clip(1e-300), overall))


def agreement(values: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Centred cross-products of rows with class means, and the class means' sums of squares.

    Both are rows x classes, and use only the cells that each row has.
    """
    measured, known = 1.0 - np.isnan(values), np.nan_to_num(values)
    usual = usual - usual.mean(axis=1, keepdims=True)
    sums = measured @ usual.T
    means = sums / measured.sum(axis=1, keepdims=True).clip(1)
    products = known @ usual.T - known.sum(axis=1, keepdims=True) * means
    return products, measured @ (usual * usual).T - sums * means
