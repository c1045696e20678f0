"""Whether two groups are more distinct than two parts of one cluster would be.

They are if the density dips significantly between them. Few rows cannot show that, so a slight dip
is enough where the bimodality index sqrt(p (1 - p)) D is high (Wang et al. 2009). D is the
Mahalanobis distance between the means, and p either group's share of the pair.

Groups that overlap count only if no single cluster, however skewed, fits as well. K groups must
beat one in held-out log-likelihood by (K - 1) (d (d + 3) / 4 + log n), for n rows and d columns,
and again after each of three transforms that remove skew.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covaria.core.linalg.eigen import eigen
from covaria.core.types import Floats
from covaria.models.mixture.points import SearchPoints, standardised
from covaria.models.mixture.student import StudentMixture, fit_mixture

# With many columns and few rows, groups separate more by chance, so each threshold rises with
# their ratio. All were set on simulations of a single cluster.
LEAST_DEPTH, DEPTH_FOR_COLUMNS, SLIGHT_DEPTH = 2.8, 2.4, 1.8  # in standard errors
# The halves of a uniform cluster have the index sqrt(3), and of others less. A pair needs
# more if it is the only one, since nothing else then shows that the table has groups.
LEAST_BIMODALITY, LEAST_OF_ONLY_PAIR, BIMODALITY_FOR_COLUMNS = 1.8, 2.0, 0.8
# A dip is sought between each pair of nine marks, from one group's median to the other's.
STARTS, ENDS = np.array(np.triu_indices(9, 1)) / 8
LEAST_ROWS = 10
LEAST_DISTANCE = 2.5  # between two groups' means, in their own deviations
ROTATIONS = 30
# Johnson's curves `asinh((x - origin) / width)` run from the logarithm to the straight line.
ORIGINS, WIDTHS = np.reshape(
    np.meshgrid([-3, -2, -1.5, -1.2, -1, -0.8, -0.6, -0.3, 0], [0.1, 0.3, 1, 5]), (2, -1, 1, 1)
)


class Separation(NamedTuple):
    valley: float  # its depth
    valley_needed: float
    bimodality: float
    bimodality_needed: float
    first: int
    second: int

    @property
    def ratio(self) -> float:
        """Above 1 where the groups are distinct."""
        by_valley = self.valley / self.valley_needed
        if self.valley <= SLIGHT_DEPTH:
            return by_valley
        return max(by_valley, self.bimodality / self.bimodality_needed)


def separation_of(mixture: StudentMixture, square: float, first: int, second: int) -> Separation:
    """`square` is the squared distance between the two groups' means."""
    covariances, width = mixture.components.covariances, mixture.points.width
    smaller, larger = sorted(mixture.components.sizes[[first, second]].tolist())
    precision = np.linalg.inv((covariances[first] + covariances[second]) / 2)
    left = np.sort(_positions(mixture, first, second, precision))
    right = np.sort(-_positions(mixture, second, first, precision))
    least = LEAST_OF_ONLY_PAIR if mixture.count == 2 else LEAST_BIMODALITY
    return Separation(
        depth_between(left, right),
        LEAST_DEPTH + DEPTH_FOR_COLUMNS * min(width / (smaller + larger), 0.5),
        (max(square, 0) * smaller * larger) ** 0.5 / (smaller + larger),
        least + BIMODALITY_FOR_COLUMNS * (width + 1) / smaller,
        first,
        second,
    )


def _positions(mixture: StudentMixture, own: int, other: int, precision: Floats) -> Floats:
    """A group's leave-one-out scores on the discriminant axis toward another group.

    Leaving a row out moves its group's mean, and takes a rank-one term from the covariance.
    """
    components, members = mixture.components, mixture.codes == own
    deviations = mixture.points.values[members] - components.means[own]
    gap = components.means[other] - components.means[own]
    solved = deviations @ precision
    squares, along = np.vecdot(solved, deviations), solved @ gap
    weights = mixture.shares[own, members] * mixture.weights[own, members]
    shift = weights / np.maximum(weights.sum() - weights, 0.1)
    downdate = components.own_weights[own] / 2 * weights * (1 + shift)
    moved = along + shift * squares
    determinant_ratio = np.maximum(1 - downdate * squares, 0.05)
    length = gap @ precision @ gap + shift * (along + moved)
    length += downdate * moved**2 / determinant_ratio
    from_middle = (1 + shift) * moved / determinant_ratio - length / 2
    return np.asarray(from_middle / np.sqrt(length.clip(1e-12)))


def depth_between(left: Floats, right: Floats) -> float:
    """The depth of the deepest dip in density between two sorted samples, in standard errors.

    It is the root of the Poisson deviance between an interval's count and either side's. A single
    cluster, however skewed or flat, has no such dip.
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
    """The 15th, 50th and 85th percentiles."""
    last = len(ordered) - 1
    return np.interp([0.15 * last, 0.5 * last, 0.85 * last], np.arange(last + 1), ordered)


def overlapping(tried: list[StudentMixture], unscaled: Floats) -> StudentMixture | None:
    """The best of these mixtures of one set of rows, if it beats every single cloud.

    `unscaled` holds the same rows in their original units.
    """
    points = tried[0].points
    # By chance, a search gains about half a unit of log-likelihood for each parameter.
    penalty = points.width * (points.width + 3) / 4 + math.log(len(points))
    whole = _log_likelihood_of_one(points)

    def gain(mixture: StudentMixture, cloud: float = whole, share: float = 1.0) -> float:
        return mixture.log_likelihood - cloud - share * penalty * (mixture.count - 1)

    promising = [one.iterated(10) for one in tried if one.count > 1 and gain(one, share=0.5) > 0]
    better = [one for one in promising if _stands_apart(one) and gain(one) > 0]
    if not better:
        return None
    for values in _unskewed(points, unscaled):
        other = SearchPoints(values)
        cloud = _log_likelihood_of_one(other)
        refits = [(one, fit_mixture(other, one.codes, 4)) for one in better]
        better = [one for one, again in refits if again.count > 1 and gain(again, cloud) > 0]
        if not better:
            break
    return max(better, key=gain, default=None)


def _log_likelihood_of_one(points: SearchPoints) -> float:
    return fit_mixture(points, np.zeros(len(points), np.intp), 4).log_likelihood


def _stands_apart(mixture: StudentMixture) -> bool:
    is_large = mixture.count > 1 and mixture.components.sizes.min() > LEAST_ROWS
    return bool(is_large and mixture.pairs[0][0] > LEAST_DISTANCE**2)


def _unskewed(points: SearchPoints, unscaled: Floats) -> Iterator[Floats]:
    """The rows with the skew taken out of each column, or of each of their independent sources."""
    from scipy.special import ndtri

    yield ndtri((points.values.argsort(axis=0).argsort(axis=0) + 0.5) / len(points))
    yield _without_skew(_skewed_sources(points.values))
    yield _without_skew(_skewed_sources(SearchPoints.of(unscaled).values))


def _skewed_sources(values: Floats) -> Floats:
    """Independent components, by Hyvärinen's fixed point with a contrast that seeks skew."""
    centred = values - values.mean(axis=0)
    variances, axes = eigen(centred.T @ centred / len(values))
    axes, variances = axes[variances > 0], variances[variances > 0]
    sphered = centred @ axes.T / np.sqrt(variances)
    rotation = axes if axes.shape[0] == axes.shape[1] else np.eye(len(axes))
    for _ in range(ROTATIONS):
        sources = sphered @ rotation
        roots = np.sqrt(1 + sources**2)
        slopes = (sources * (1 + roots**2) / roots**3).mean(axis=0)
        update = sphered.T @ (sources**2 / roots) / len(values) - rotation * slopes
        left, _, right = np.linalg.svd(update)
        rotation = left @ right
    return np.asarray(sphered @ rotation)


def _without_skew(sources: Floats) -> Floats:
    """Make each source as normal as a Johnson curve can. No such curve removes a dip."""
    ratios = (sources * np.where((sources**3).sum(axis=0) < 0, -1, 1) - ORIGINS) / WIDTHS
    curved = np.arcsinh(ratios)
    costs = np.log(curved.std(axis=1) * WIDTHS[:, 0]) + np.log1p(ratios**2).mean(axis=1) / 2
    return standardised(np.take_along_axis(curved, costs.argmin(axis=0)[None, None], axis=0)[0])
