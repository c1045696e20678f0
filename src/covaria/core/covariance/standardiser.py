"""Centre and scale the columns, and drop constant and redundant directions."""

import numpy as np

from covaria.core.arrays.blocks import minus
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import is_wide
from covaria.core.moments.span import RowSpan
from covaria.core.records import record
from covaria.core.types import Floats, Integers

SPARSENESS_POWER = 3


@record("standardiser", "centre inverse_scales axes span")
class Standardiser:
    """Maps a row to its coordinates: standardise the columns, then take orthonormal axes.

    The axes are the varying columns themselves, unless some are redundant or the table is wide.
    """

    centre: Floats
    inverse_scales: Floats  # 0 for a constant column
    axes: Floats | None = None  # as rows; in terms of the span's vectors where there is a span
    span: RowSpan | None = None

    @cached_property
    def varying(self) -> Integers:
        return self.inverse_scales.nonzero()[0]

    @cached_property
    def basis(self) -> Floats:
        """The axes as rows, on standardised columns."""
        if self.axes is None:
            return np.eye(len(self.centre))[self.varying]
        return self.axes if self.span is None else self.span.combine(self.axes)

    def coordinates(self, values: Floats) -> tuple[Floats, Floats]:
        """Each row's coordinates, and the squared length of what a span leaves out."""
        standardised = minus(values, self.centre)
        standardised *= self.inverse_scales
        if self.axes is None:
            whole = len(self.varying) == len(self.centre)
            inside = standardised if whole else standardised.take(self.varying, axis=1)
            return inside, np.zeros(len(values))
        if self.span is None:
            return standardised @ self.axes.T, np.zeros(len(values))
        inside = self.span.products(standardised) @ self.axes.T
        return inside, (np.vecdot(standardised, standardised) - np.vecdot(inside, inside)).clip(0)

    def on_columns(self, directions: Floats) -> Floats:
        """Rows of coefficients on the coordinates, as coefficients on the centred columns."""
        if self.axes is not None:
            lifted: Floats = directions @ self.axes
            lifted = lifted if self.span is None else self.span.combine(lifted)
            lifted *= self.inverse_scales
            return lifted
        if len(self.varying) == len(self.centre):
            return directions * self.inverse_scales
        lifted = np.zeros((*directions.shape[:-1], len(self.centre)))
        lifted[..., self.varying] = directions * self.inverse_scales[self.varying]
        return lifted


def standardiser_of(
    moments: Moments, inverse_scales: Floats | None = None
) -> tuple[Standardiser, Floats]:
    """Scale by the pooled standard deviation, or by the total one where that is zero.

    Also gives the variance that rounding leaves in each scaled column.
    """
    if inverse_scales is not None:
        with np.errstate(divide="ignore"):
            noise = moments.rounding_noise(inverse_scales**-2.0)
        return Standardiser(moments.mean, inverse_scales), noise
    variances = moments.pooled_variances
    jitter = (2 * EPSILON) ** 2 * moments.magnitudes
    if moments.stand_in_spreads is not None:
        jitter = np.where(moments.stand_in_spreads, np.inf, jitter)
    flat = variances <= jitter
    if np.count_nonzero(flat):
        between = moments.counts @ (moments.means - moments.mean) ** 2 / moments.total_count
        variances = np.where(flat, np.where(between > jitter, between, np.inf), variances)
        if np.isinf(variances).all():
            raise InputError("Every column is constant, so nothing tells the classes apart.")
    if is_wide(moments.row_count, moments.width) and not moments.is_pooled:
        variances = variances * np.where(flat, 1, _sparseness(moments))
    return Standardiser(moments.mean, variances**-0.5), moments.rounding_noise(variances)


def _sparseness(moments: Moments) -> Floats:
    """A factor on each column's variance, for n rows in d >= n columns: (K / J)^(3 (1 - n / d)).

    The column varies in J of the K classes. If J is small, its variance rests on a few values, and
    every new value in it would look extreme. The rule is this project's own: without it, sparse
    counts reject up to twice as many true members as they should.
    """
    squares = moments.squares[moments.squares.any(axis=1)]
    spread = np.count_nonzero(squares > 1e-20 * squares.sum(axis=0), axis=0)
    power = SPARSENESS_POWER * (1 - moments.row_count / moments.width)
    return np.asarray((max(len(squares), 1) / spread.clip(1)) ** power)
