"""Centred log ratios (Aitchison 1982), for compositions and rows that dilution scales as a whole.

Each value x_j becomes log(x_j / g), where g is its row's geometric mean.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.steps.log import Log, Logarithms
from covaria.steps.snv import agreement, usual_rows
from covaria.steps.step import Step, Transform


@record("clr step", "")
@dataclass(frozen=True)
class CLR(Step):
    name = "clr"

    def check(self, values: Floats, names: Names) -> None:
        Log().check(values, names)

    def fit(self, summary: Summary) -> "CentredLogRatios":
        rows = summary.sample
        if rows.width < 2:
            raise InputError("The transform 'clr' compares columns, so it needs two or more.")
        logarithms = Log().fit(summary)
        usual = usual_rows(logarithms.apply(rows.values), rows)
        return CentredLogRatios(logarithms, usual - usual.mean(axis=1, keepdims=True))


@record("centred log ratios", "logarithms usual")
@dataclass(frozen=True, eq=False)
class CentredLogRatios(Transform):
    """The natural logarithm of each value over its row's geometric mean."""

    logarithms: Logarithms
    usual: Floats  # each class's mean centred logarithms; the nearest class's fill a row's gaps

    def apply(self, values: Floats) -> Floats:
        logs = self.logarithms.apply(values)
        levels = logs.mean(axis=1, keepdims=True)
        if len(rows := np.flatnonzero(np.isnan(levels))):
            products, squares = agreement(logs[rows], self.usual)
            shifts = logs[rows] - self.usual[(squares - 2 * products).argmin(axis=1)]
            levels[rows, 0] = np.nansum(shifts, axis=1) / (~np.isnan(shifts)).sum(axis=1).clip(1)
        return np.asarray((logs - levels) * np.log(10))

    def describe(self) -> str:
        return f"{self.logarithms.describe()} Each row was then centred (centred log ratios)."
