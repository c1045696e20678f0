"""Distances of rows with missing values under a fitted metric, without refitting.

A row's distance on its measured columns is the full distance with each gap at its conditional
mean, and the log-determinant loses that of the gaps' conditional covariance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covaria.core.covariance.metric import Metric
from covaria.core.covariance.space import Standardiser
from covaria.core.gaps.conditional import Conditional, Dense, LowRank, Matrix, conditionals
from covaria.core.types import Floats

# The variance of a redundant direction. It is tiny, so that collinear columns impute each other.
RULED_OUT = 1e-8


class GapBlock(NamedTuple):
    """Some rows, and the conditional distribution of their gaps on standardised columns."""

    rows: slice
    conditional: Conditional
    inverse_scales: Floats

    def filled(self, deviations: Floats) -> Floats:
        """These rows' deviations, in their own units, with each gap at its conditional mean."""
        standardised = np.where(np.isnan(deviations), 0, deviations) * self.inverse_scales
        expected = self.conditional.expected(standardised)
        return np.asarray(expected / np.where(self.inverse_scales, self.inverse_scales, 1))


@dataclass(frozen=True, eq=False)
class Conditioner:
    """One group's precision, to condition on any pattern. Constant columns are ignored."""

    precision: Matrix  # on standardised columns
    inverse_scales: Floats

    @property
    def diagonal(self) -> Floats:
        """The diagonal of the precision matrix."""
        if isinstance(precision := self.precision, Dense):
            return np.diagonal(precision.matrices[0])
        excess = (precision.values - precision.floor) @ precision.axes**2
        return np.asarray(precision.floor + excess)

    def blocks(self, values: Floats) -> Iterator[GapBlock]:
        flags = np.isnan(values) & (self.inverse_scales > 0)
        for rows, conditional in conditionals(self.precision, flags, np.zeros(len(flags), np.intp)):
            yield GapBlock(rows, conditional, self.inverse_scales)

    def expected(self, values: Floats, mean: Floats) -> Floats:
        """The rows with each gap at its conditional mean, for a class with this `mean`."""
        deviations = values - mean
        for block in self.blocks(values):
            deviations[block.rows] = block.filled(deviations[block.rows])
        return np.where(np.isnan(values), mean + deviations, values)


def on_all_columns(matrix: Floats, standardiser: Standardiser) -> Floats:
    """A quadratic form in the standardiser's coordinates, as one in the standardised columns."""
    if standardiser.axes is None and len(matrix) == len(standardiser.centre):
        return matrix
    return np.asarray(standardiser.basis.T @ matrix @ standardiser.basis)


def conditioner(metric: Metric, group: int) -> Conditioner:
    standardiser, inside = metric.standardiser, metric.maps[group].T @ metric.maps[group]
    basis = standardiser.basis
    if standardiser.span is not None:
        floor = float(metric.floors[group]) if metric.has_outside else RULED_OUT
        values, turns = np.linalg.eigh(inside)
        return Conditioner(LowRank(turns.T @ basis, values, 1 / floor), standardiser.inverse_scales)
    precision = on_all_columns(inside, standardiser)
    if standardiser.axes is not None:
        precision += (np.eye(basis.shape[1]) - basis.T @ basis) / RULED_OUT
    return Conditioner(Dense(precision[None]), standardiser.inverse_scales)
