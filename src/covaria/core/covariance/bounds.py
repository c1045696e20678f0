"""What no reference row varies in: constant columns, and exact relations between columns.

No distance can weigh a departure from those, so a row that makes one fits no class.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.blocks import minus, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys
from covaria.core.arrays.threads import spans
from covaria.core.covariance.standardiser import Standardiser
from covaria.core.covariance.tail import FLaw
from covaria.core.linalg.whitening import AMPLE_FREEDOM
from covaria.core.moments.moments import Moments
from covaria.core.records import record
from covaria.core.types import Array, Flags, Floats

# A new row may have been rounded: to float32, or by this share of a column's deviation.
ROUNDING, SLACK = 1e-6, 0.05
# Where more than this share of true members would leave a constant column, that proves nothing.
MOST_LEAVING = 0.005


@record("bounds", "centre inverse_scales constant basis")
@dataclass(frozen=True, eq=False)
class Bounds:
    centre: Floats
    inverse_scales: Floats
    constant: Flags  # the columns that must keep their value
    basis: Floats | None  # of the span that standardised rows must lie in, as orthonormal rows

    def departures(self, values: Floats) -> Floats:
        """How far each cell is from where it must be, in units of what rounding could explain."""
        centred, rounding = minus(values, self.centre), ROUNDING * np.abs(self.centre)
        # A constant column has no unit, and outranks any other fault.
        found: Floats = 1e9 * (self.constant & (np.abs(centred) > rounding))
        if self.basis is not None:
            centred *= self.inverse_scales
            slack = SLACK + np.linalg.norm(rounding * self.inverse_scales)
            slack += ROUNDING * np.linalg.norm(centred, axis=1, keepdims=True)
            # A row with a gap is held to the constant columns alone.
            found += np.nan_to_num(np.abs(centred - centred @ self.basis.T @ self.basis) / slack)
        return found

    def hold(self, values: Array) -> Flags:
        """Which rows keep within the bounds."""
        count, width = values.shape
        inside = np.empty(count, bool)
        for part in spans(count, max(16, 2**16 // width)):
            inside[part] = self.departures(to_host(values[part, ...])).max(axis=1) <= 1
        return inside

    def laws(self, law: FLaw, values: Floats) -> FLaw:
        """A law for each row and class, by which no row that leaves the bounds is typical."""
        if (inside := self.hold(values)).all():
            return law
        terms = law.scales * inside[:, None], law.numerators, law.denominators
        return FLaw(*np.broadcast_arrays(*terms))


def bounds_of(standardiser: Standardiser, moments: Moments, rows: Rows | None) -> Bounds | None:
    """None if there are none. `rows`, a sample of the references, tell whether they are real."""
    constant, basis = standardiser.inverse_scales == 0, None
    if rows is not None and constant.any() and _are_merely_rare(constant, moments, rows):
        constant = np.zeros_like(constant)
    if standardiser.axes is not None and len(standardiser.axes) < len(standardiser.varying):
        count = moments.row_count if rows is None else len(np.unique(row_keys(rows.values)))
        if count > AMPLE_FREEDOM * len(standardiser.axes):
            basis = standardiser.basis
    if basis is None and not constant.any():
        return None
    return Bounds(standardiser.centre, standardiser.inverse_scales, constant, basis)


def _are_merely_rare(constant: Flags, moments: Moments, rows: Rows) -> bool:
    """In sparse counts, many rows are alone in some column, and so will many new rows be."""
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
