"""Hard limits that distances cannot express. A row outside them fits no class.

They are constant columns, exact linear relations, a norm that all references share, outlier fences
on values that a logarithm would compress, and the residuals from a few linear features.
"""

from dataclasses import field, replace
from typing import Self

import numpy as np

from covaria.core.arrays.blocks import minus, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys
from covaria.core.arrays.threads import spans
from covaria.core.covariance.space import Standardiser
from covaria.core.linalg.whitening import AMPLE_FREEDOM
from covaria.core.moments.moments import Moments
from covaria.core.records import record
from covaria.core.types import Array, Flags, Floats

# A new row may have been rounded: to float32, or by this share of a column's deviation.
ROUNDING, SLACK = 1e-6, 0.05
# Where more than this share of true members would differ in a constant column, it is no bound.
MOST_LEAVING = 0.005
# Fewer rows often agree in a rounded column by chance.
LEAST_CONSTANT = 6
# A fence stands at least this many of its column's ranges beyond the references.
FAR_RANGES = 10
# At most this share of members should pass a fence, whose distance is rounded up by this factor.
PASSING, STEP = 0.001, 1.25
# The least residual SD, as a share of the column's SD.
LEAST_SPREAD = 0.01


@record("bounds", "centre inverse_scales constant basis fences least_length")
class Bounds:
    centre: Floats
    inverse_scales: Floats
    constant: Flags  # the columns that must keep their value
    basis: Floats | None  # of the span that standardised rows must lie in, as orthonormal rows
    fences: Floats | None = field(default=None, kw_only=True)  # a low and a high row; NaN for none
    least_length: float = field(default=0.0, kw_only=True)  # where all references have one length

    @classmethod
    def of_fences(cls, fences: Floats) -> "Bounds":
        nothing = np.zeros(fences.shape[1])
        return Bounds(nothing, nothing, nothing > 0, None, fences=fences)

    def fenced(self, fences: Floats) -> Self:
        """Where a column has fences already, the wider ones stand."""
        if self.fences is not None:
            fences = np.stack([np.fmin(fences, self.fences)[0], np.fmax(fences, self.fences)[1]])
        return replace(self, fences=fences)

    def departures(self, values: Floats) -> Floats:
        """How far each value violates the bounds. Above 1 is more than rounding can explain."""
        centred, rounding = minus(values, self.centre), ROUNDING * np.abs(self.centre)
        # A constant column has no unit, and outranks any other fault.
        found: Floats = 1e9 * (self.constant & (np.abs(centred) > rounding))
        if self.fences is not None:
            found += 1e9 * ((values < self.fences[0]) | (values > self.fences[1]))
        if self.least_length:
            found += 1e9 * (np.linalg.norm(values, axis=1, keepdims=True) < self.least_length)
        if self.basis is not None:
            centred *= self.inverse_scales
            slack = SLACK + np.linalg.norm(rounding * self.inverse_scales)
            slack += ROUNDING * np.linalg.norm(centred, axis=1, keepdims=True)
            # A row with a gap is held to the constant columns alone.
            found += np.nan_to_num(np.abs(centred - centred @ self.basis.T @ self.basis) / slack)
        return found

    def outside(self, values: Array) -> Flags:
        """Which rows leave the bounds."""
        count, width = values.shape
        found = np.zeros(count, bool)
        for part in spans(count, max(16, 2**16 // width)):
            if (flags := self._cells_outside(to_host(values[part, ...]))).any():
                found[part] = flags.any(axis=1)
        return found

    def _cells_outside(self, values: Floats) -> Flags:
        if self.fences is None or self.inverse_scales.any():
            return self.departures(values) > 1
        return np.asarray((values < self.fences[0]) | (values > self.fences[1]))


def fences_of(values: Floats) -> Floats:
    """A low and a high row, at least ten ranges beyond each column's values; NaN for a constant.

    In a few rows, or in many long-tailed columns, references themselves lie ranges beyond the rest.
    The fences then stand where few members will pass them, by a Pareto tail (Weissman 1978).
    """
    ordered, each = np.array(values.T, order="C"), np.arange(values.shape[1])
    ordered.sort()
    counts = np.count_nonzero(~(gaps := np.isnan(ordered)), axis=1)
    low, second = ordered[each, 0], ordered[each, min(1, len(values) - 1)]
    next_highest, high = (ordered[each, (counts - back).clip(0)] for back in (2, 1))
    reaches = np.zeros(len(values))
    for end, gap, rest in (
        (low, second - low, high - second),
        (high, high - next_highest, next_highest - low),
    ):
        ranges = np.divide(gap, rest, out=np.zeros(len(gap)), where=rest > 0)
        np.maximum.at(reaches, (values == end).argmax(axis=0), ranges)
    tail = np.log1p(np.sort(reaches)[::-1][: int(len(values) ** 0.5) + 1])
    # The median gives the tail's scale, since one slipped decimal point would dominate its mean.
    rarity = np.log2(len(tail) / len(values) / PASSING)
    reach = max(FAR_RANGES, np.expm1(min(tail[-1] + (np.median(tail) - tail[-1]) * rarity, 50)))
    ordered[gaps] = 0
    mean = ordered.sum(axis=1, dtype=float) / counts.clip(1)
    centred = ordered - mean[:, None]
    centred[gaps] = 0
    deviations = np.sqrt(np.vecdot(centred, centred) / counts.clip(1))
    deviations[~(high > low)] = np.nan
    # Rounded up to a few steps, so that a saved model does not reveal the least or greatest value.
    widths = (np.stack([mean - low, high - mean]) + reach * (high - low)) / deviations
    widths = STEP ** np.ceil(np.log(widths) / np.log(STEP))
    return np.asarray(mean + [[-1], [1]] * widths * deviations)


def fences_of_zeros(moments: Moments) -> Floats | None:
    """A column that is zero but for rounding may be rounded as coarsely as the others are."""
    usual = moments.stand_in_spreads
    return None if usual is None else np.outer([-SLACK, SLACK], np.where(usual, usual, np.nan))


def bounds_of(standardiser: Standardiser, moments: Moments, rows: Rows | None) -> Bounds | None:
    """The bounds, or None. `rows`, a sample of the references, show which are only chance."""
    constant, basis = standardiser.inverse_scales == 0, None
    is_rare = rows is not None and constant.any() and _are_merely_rare(constant, moments, rows)
    if is_rare or moments.row_count < LEAST_CONSTANT:
        constant = np.zeros_like(constant)
    if standardiser.axes is not None and len(standardiser.axes) < len(standardiser.varying):
        count = moments.row_count if rows is None else len(np.unique(row_keys(rows.values)))
        if count > AMPLE_FREEDOM * len(standardiser.axes):
            basis = standardiser.basis
    least = 0.0 if rows is None else _least_length(rows)
    if basis is None and not constant.any() and not least:
        return None
    if (fences := fences_of_zeros(moments)) is not None:
        fences, constant = np.where(constant, fences, np.nan), constant & np.isnan(fences[0])
    parts = (standardiser.centre, standardiser.inverse_scales, constant, basis)
    return Bounds(*parts, fences=fences, least_length=least)


def _least_length(rows: Rows) -> float:
    """Embeddings all have one length. A mean of them is shorter, but a row of zeros is a fault."""
    if not isinstance(rows.values, np.ndarray) or len(rows) < LEAST_CONSTANT:
        return 0.0
    lengths = np.linalg.norm(rows.values, axis=1)
    is_fixed = np.ptp(lengths) < lengths[0] / 1000
    return float(lengths.mean()) / 100 if is_fixed else 0.0


def _are_merely_rare(constant: Flags, moments: Moments, rows: Rows) -> bool:
    """Whether constant columns are just sparse, so that new members will differ in them too."""
    usual = np.median(rows.values[:3], axis=0)
    counts, last = np.zeros((2, rows.width), np.intp)
    for part in spans(len(rows), max(1, 2**20 // rows.width)):
        differs = rows.values[part] != usual
        counts += differs.sum(axis=0)
        single = np.flatnonzero((counts == 1) & differs.any(axis=0))
        last[single] = part.start + differs[:, single].argmax(axis=0)
    alone = len(np.unique(last[counts == 1]))
    leaving = min(alone / len(rows), constant.sum() / moments.row_count)
    return bool(leaving > max(MOST_LEAVING, 2.5 / moments.row_count))


@record(
    "residuals",
    "centre inverse_scales constant basis fences least_length directions loadings limit",
)
class Residuals(Bounds):
    """Bounds on each value's standardised residual from its regression on the row's features."""

    directions: Floats
    loadings: Floats
    limit: float

    @classmethod
    def of(cls, moments: Moments, directions: Floats, limit: float) -> Self:
        products = moments.total().scatter.times(directions.T) / moments.total_count
        loadings = np.linalg.pinv(directions @ products, hermitian=True) @ products.T
        spreads = moments.at_least_usual(moments.spreads)
        left = (spreads**2 - np.vecdot(loadings.T, products)).clip((LEAST_SPREAD * spreads) ** 2)
        inverse_scales = np.where(spreads > 0, left, np.inf) ** -0.5
        return cls(moments.mean, inverse_scales, spreads == 0, None, directions, loadings, limit)

    def departures(self, values: Floats) -> Floats:
        centred = minus(values, self.centre)
        residuals = np.abs(centred - centred @ self.directions.T @ self.loadings)
        found: Floats = super().departures(values) + residuals * self.inverse_scales
        return found / self.limit
