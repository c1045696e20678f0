"""Conditional-mean imputation under a Gaussian model that resists outliers.

The model is fitted to the incomplete rows by EM (Dempster, Laird and Rubin 1977). A value beyond
its column's outlier fences counts as missing, and rows of very high leverage are left out of a
second fit.
"""

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.gaps.em import GapLaw, fit_gap_law
from covaria.core.records import record
from covaria.core.types import Flags, Floats, Integers

# Fences lie FENCE_RANGES trimmed ranges out, with the share TRIMMED cut from each end.
FENCE_RANGES, TRIMMED = 3, 0.02
LEAST_VALUES, FENCE_ROWS = 8, 2000
# A row is left out if its leverage exceeds MOST_LEVERAGE and its p-value is below RARITY.
MOST_LEVERAGE, RARITY = 0.1, 1e-6


@record("imputation", "law fences seed")
class Imputation:
    law: GapLaw
    fences: Floats  # each column's lower one, and its upper one
    seed: int

    def filled(self, values: Floats, by_draws: bool) -> Floats:
        """An imputed copy. An outlying value is kept, but is not used to impute the others."""
        gaps, wild = np.isnan(values), _beyond(self.fences, values)
        if wild.any():
            # Where most of a row's cells are far out, the row itself is extreme: use them all.
            wild[2 * wild.sum(axis=1) > (~gaps).sum(axis=1)] = False
        codes = np.zeros(len(values), np.uint8)
        seed = self.seed if by_draws else None
        filled = self.law.filled(np.where(wild, np.nan, values), codes, seed)
        filled[wild] = values[wild]
        return filled


def fit_imputation(values: Floats, tolerance: float, most_rounds: int, seed: int) -> Imputation:
    fences = _fences(values[:: -(-len(values) // FENCE_ROWS)])
    rows = Rows.of(np.where(_beyond(fences, values), np.nan, values))
    law = fit_gap_law(rows, tolerance, most_rounds)
    if len(far := _influential(law, rows)):
        law = fit_gap_law(rows.take(np.delete(np.arange(len(rows)), far)), tolerance, most_rounds)
    return Imputation(law, fences, seed)


def _influential(law: GapLaw, rows: Rows) -> Integers:
    """Rows of high leverage h = D^2 / n, which has a Beta distribution (Wilks 1963)."""
    from scipy.special import betaincc, chdtrc

    squares, cells = law.distances(rows.values, rows.codes)
    far = np.flatnonzero(squares > MOST_LEVERAGE * len(rows))
    squares, cells = squares[far], cells[far]
    if len(rows) > 2 * rows.width:
        leverages = np.minimum(squares / len(rows), 1)
        chances = betaincc(cells / 2, (len(rows) - cells - 1) / 2, leverages)
    else:
        chances = chdtrc(cells, squares)  # So few rows are not given a covariance of their own.
    return np.asarray(far[chances < RARITY])


def _beyond(fences: Floats, values: Floats) -> Flags:
    return np.asarray((values < fences[0]) | (values > fences[1]))


def _fences(values: Floats) -> Floats:
    """Each column's lower and upper outlier fence; infinite if it has few values."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    trimmed = np.ceil(TRIMMED * counts).astype(np.intp).clip(max=len(values) - 1)
    low, high = np.take_along_axis(ordered, np.array([trimmed, counts - 1 - trimmed]), axis=0)
    reach = np.where(counts < LEAST_VALUES, np.inf, FENCE_RANGES * (high - low))
    return np.array([low - reach, high + reach], np.float64)
