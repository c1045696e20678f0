"""Whether the rows thin out between two groups, as they do not across any one cloud."""

from typing import NamedTuple

import numpy as np

from covaria.core.types import Floats
from covaria.models.mixture.division import Division

# A valley counts from this depth, in standard errors. Groups that were sought in many columns
# and few rows part more by chance, so the bar rises. Both were set on simulated single clouds.
LEAST_DEPTH, DEPTH_FOR_COLUMNS = 2.8, 2.4
# A valley is sought between each two of nine marks, from one group's median to the other's.
STARTS, ENDS = np.array(np.triu_indices(9, 1)) / 8


class Valley(NamedTuple):
    depth: float
    needed: float
    first: int
    second: int

    @property
    def margin(self) -> float:
        return self.depth - self.needed


def valley_between(division: Division, first: int, second: int) -> Valley:
    shapes = division.shapes
    columns_per_row = division.points.width / (shapes.sizes[first] + shapes.sizes[second])
    needed = LEAST_DEPTH + DEPTH_FOR_COLUMNS * min(float(columns_per_row), 0.5)
    precision = np.linalg.inv((shapes.covariances[first] + shapes.covariances[second]) / 2)
    left = np.sort(_positions(division, first, second, precision))
    right = np.sort(-_positions(division, second, first, precision))
    return Valley(depth_between(left, right), needed, first, second)


def _positions(division: Division, own: int, other: int, precision: Floats) -> Floats:
    """Of a group's rows toward another, along the discriminant axis that each had no part in."""
    shapes, members = division.shapes, division.codes == own
    deviations = division.points.values[members] - shapes.means[own]
    gap = shapes.means[other] - shapes.means[own]
    solved = deviations @ precision
    squares, along = np.vecdot(solved, deviations), solved @ gap
    pulls = division.shares[own, members] * division.weights[own, members]
    shift = pulls / np.maximum(pulls.sum() - pulls, 0.1)
    downdate = shapes.own_weights[own] / 2 * pulls * (1 + shift)
    moved = along + shift * squares
    slack = np.maximum(1 - downdate * squares, 0.05)
    length = gap @ precision @ gap + shift * (along + moved) + downdate * moved**2 / slack
    return np.asarray(((1 + shift) * moved / slack - length / 2) / np.sqrt(length.clip(1e-12)))


def depth_between(left: Floats, right: Floats) -> float:
    """By how many standard errors the emptiest stretch is less crowded than both of its sides.

    Along one cloud, however skewed or flat, no stretch is. The values are sorted.
    """
    if min(len(left), len(right)) < 3:
        return 0.0
    (low, centre, high), (far_low, far_centre, far_high) = _body(left), _body(right)
    if far_centre <= centre:
        return 0.0
    starts, ends = (centre + (far_centre - centre) * marks for marks in (STARTS, ENDS))
    lows = [starts, np.minimum(low, starts - (high - low) / 2), np.maximum(far_low, ends)]
    highs = [ends, np.minimum(high, starts), np.maximum(far_high, ends + (far_high - far_low) / 2)]
    edges = np.array([lows, highs])
    below = left.searchsorted(edges) + right.searchsorted(edges)
    counts, lengths = below[1] - below[0] + 1e-12, edges[1] - edges[0] + 1e-9
    rates = counts / lengths
    common = (counts[0] + counts[1:]) / (lengths[0] + lengths[1:])
    deviance = counts[1:] * np.log(rates[1:] / common) + counts[0] * np.log(rates[0] / common)
    depths = np.sqrt(2 * np.abs(deviance)) * (rates[1:] > rates[0])
    return float(depths.min(axis=0).max())


def _body(ordered: Floats) -> Floats:
    """The median, between the bounds of the middle 70%."""
    last = len(ordered) - 1
    return np.interp([0.15 * last, 0.5 * last, 0.85 * last], np.arange(last + 1), ordered)
