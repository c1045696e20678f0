"""A fitted metric as it measures rows with gaps, with no refit for any pattern.

A row's distance on its measured columns is the full distance with each gap at its conditional
mean, and the log-determinant loses that of the gaps' conditional covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from covaria.core.covariance.metric import Metric
from covaria.core.gaps.conditional import batches_of, by_pattern, padded, solve, without_gaps
from covaria.core.types import Flags, Floats

# The variance given to a direction that redundant columns rule out, so that they fill each other.
RULED_OUT = 1e-8


class Marginal(NamedTuple):
    """For some rows under one group's covariance, on standardised columns."""

    expected: Callable[[Floats], Floats]  # the rows' deviations, with the gaps filled
    log_determinants: Floats  # of each row's gaps, given the rest
    losses: Floats  # how much the gaps lower a member's mean squared distance


@dataclass(frozen=True, eq=False)
class ByColumns:
    precision: Floats
    pull: Floats | None  # the covariance of a member's deviation times the precision

    @property
    def diagonal(self) -> Floats:
        """Of the precision."""
        return self.precision.diagonal()[:-1]

    def cost(self, gaps: Flags) -> float:
        """How many values it holds for each row."""
        return float(np.mean(np.count_nonzero(gaps, axis=1) ** 2))

    def given(self, gaps: Flags) -> Marginal:
        batches = batches_of(gaps, np.zeros(len(gaps), np.intp))
        solved = [solve(self.precision, batch) for batch in batches]
        log_determinants, losses = np.zeros((2, len(gaps)))
        for each in solved:
            log_determinants[each.batch.rows] = each.log_determinants
            if self.pull is not None:
                pulls = self.pull.take(each.cells)
                losses[each.batch.rows] = np.einsum("ijm,ijm->m", each.covariances, pulls)

        def expected(deviations: Floats) -> Floats:
            filled = without_gaps(deviations, gaps)
            gradients = filled @ self.precision
            for each in solved:
                each.fill(filled, gradients)
            return filled[:, :-1]

        return Marginal(expected, log_determinants, losses)


@dataclass(frozen=True, eq=False)
class BySpan:
    """For a wide table, whose precision is `(I - axes @ held.T) / floor`."""

    axes: Floats  # like the next two, columns x axes
    held: Floats
    pull: Floats | None
    floor: float

    @property
    def diagonal(self) -> Floats:
        return np.asarray((1 - np.vecdot(self.axes, self.held)) / self.floor)

    def cost(self, gaps: Flags) -> float:
        return float(np.count_nonzero(gaps) / len(gaps) * self.axes.shape[1])

    def given(self, gaps: Flags) -> Marginal:
        log_determinants, losses = np.zeros((2, len(gaps)))
        patterns = []
        for rows in by_pattern(gaps, np.zeros(len(gaps), np.intp), np.arange(len(gaps))):
            columns = np.flatnonzero(gaps[rows[0]])
            axes, held = self.axes[columns], self.held[columns]
            # The same gains come from a matrix of the gaps or of the axes, whichever is smaller.
            if len(columns) <= axes.shape[1]:
                matrix = np.eye(len(columns)) - axes @ held.T
                gains = np.linalg.solve(matrix, axes)
            else:
                matrix = np.eye(axes.shape[1]) - held.T @ axes
                gains = axes @ np.linalg.inv(matrix)
            log_determinants[rows] = (
                len(columns) * np.log(self.floor) - np.linalg.slogdet(matrix)[1]
            )
            if self.pull is not None:
                losses[rows] = self.floor * np.vdot(gains, self.pull[columns])
            patterns.append((rows, columns, gains))

        def expected(deviations: Floats) -> Floats:
            filled = np.where(gaps, 0, deviations)
            scores = filled @ self.held
            for rows, columns, gains in patterns:
                filled[rows[:, None], columns] = scores[rows] @ gains.T
            return filled

        return Marginal(expected, log_determinants, losses)


Conditioner: TypeAlias = ByColumns | BySpan


def conditioner(metric: Metric, group: int, members: Floats | None = None) -> Conditioner:
    """The losses need `members`: the covariance of the group's own rows, in its coordinates."""
    standardiser, precision = metric.standardiser, metric.maps[group].T @ metric.maps[group]
    pull, basis = None if members is None else precision @ members @ precision, standardiser.basis
    if standardiser.span is not None:
        floor = float(metric.floors[group]) if metric.has_outside else RULED_OUT
        held = basis.T - floor * basis.T @ precision
        return BySpan(basis.T, held, None if pull is None else basis.T @ pull, floor)

    def on_columns(matrix: Floats) -> Floats:
        is_same = standardiser.axes is None and len(matrix) == basis.shape[1]
        return padded(matrix if is_same else basis.T @ matrix @ basis)

    precision = on_columns(precision)
    if standardiser.axes is not None:
        precision += padded(np.eye(basis.shape[1]) - basis.T @ basis) / RULED_OUT
    return ByColumns(precision, None if pull is None else on_columns(pull))
