"""Impute the references' missing values by random draws from their class.

Each column is imputed on its most Gaussian scale. Draws keep a class's spread, whereas conditional
means would shrink it.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.gaps.em import GapLaw, fit_gap_law
from covaria.core.types import Floats, Integers
from covaria.steps.scale import Scales, choose_scales


@dataclass(frozen=True, eq=False)
class Filler:
    scales: Scales
    law: GapLaw
    floors: Floats
    ceilings: Floats
    seed: int
    balances: bool  # only for a table in memory; otherwise the result would depend on the batches

    @staticmethod
    def of(rows: Rows, seed: int, balances: bool) -> "Filler":
        scales = choose_scales(rows)
        law = fit_gap_law(replace(rows, values=scales.apply(rows.values)))
        # Keep positive columns positive, and keep a draw on the log scale from becoming an outlier.
        lowest, highest = np.fmin.reduce(rows.values), np.fmax.reduce(rows.values)
        floors = np.where(lowest >= 0, lowest / 2, -np.inf)
        ceilings = np.where(scales.kinds, 2 * highest, np.inf)
        return Filler(scales, law, floors, ceilings, seed, balances)

    def filled(self, values: Floats, codes: Integers, weights: Floats) -> Floats:
        if not len(rows := np.flatnonzero(np.isnan(values).any(axis=1))):
            return values
        filled, some = values.copy(), values[rows]
        scaled = self.scales.apply(some)
        drawn = self.law.filled(scaled, codes[rows], self.seed)
        if self.balances:
            drawn = self.law.balanced(drawn, scaled, codes[rows], weights[rows])
        drawn = self.scales.invert(drawn).clip(self.floors, self.ceilings)
        filled[rows] = np.where(np.isnan(some), drawn, some)
        return filled
