"""Centred log ratios, for compositions and other rows that dilution scales as a whole."""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.steps.log import Log, Logarithms
from covaria.steps.snv import usual_row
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
        usual = usual_row(logarithms.apply(rows.values), rows.frequencies)
        return CentredLogRatios(logarithms, usual - usual.mean())


@record("centred log ratios", "logarithms usual")
@dataclass(frozen=True, eq=False)
class CentredLogRatios(Transform):
    """The natural logarithm of each value over its row's geometric mean."""

    logarithms: Logarithms
    usual: Floats  # the references' centred logarithms, which stand in for a row's gaps

    def apply(self, values: Floats) -> Floats:
        logs = self.logarithms.apply(values)
        measured = np.count_nonzero(~np.isnan(logs), axis=1, keepdims=True).clip(1)
        levels = np.nansum(logs - self.usual, axis=1, keepdims=True) / measured
        return np.asarray((logs - levels) * np.log(10))

    def describe(self) -> str:
        return f"{self.logarithms.describe()} Each row was then centred (centred log ratios)."
