"""A mixture of t distributions (Peel and McLachlan 2000), with a uniform outlier component.

In d columns, row i has the responsibility r_ik of group k, and the weight u_ik = (v + d) / (v +
D_ik^2) in it, for v degrees of freedom and the Mahalanobis distance D. The M-step takes each
group's mean and scatter with the weights r u.

With many columns, ordinary EM stays where it starts, since each row bends its group's covariance
toward itself. So the E-step scores each row as if it were left out. It does not use the scan and
the scoring kernel: the sample is small, and a search makes thousands of steps.
"""

import math
from dataclasses import dataclass

import numpy as np

from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import whiten
from covaria.core.types import Flags, Floats, Integers
from covaria.models.mixture.points import SearchPoints

FREEDOM = 12.0  # of the t distribution
# A group's covariance starts from the pooled one, as if from this many rows for each column.
POOLED_ROWS = 3
# Its size starts from the common one, as if from this many rows.
COMMON_SIZE_ROWS = 5
RIDGE = 1e-10


def least_rows(count: int) -> int:
    """The smallest group among `count` rows. Fewer rows than this are outliers."""
    return min(5, max(3, count // 8))


@dataclass(frozen=True, eq=False)
class GroupParameters:
    sizes: Floats
    means: Floats
    covariances: Floats
    own_weights: Floats  # the coefficient of a member's own square in its group's covariance


def regularised(sizes: Floats, scatter: Floats) -> tuple[Floats, Floats]:
    """Each group's covariance, and the coefficient of its own scatter in that.

    C_k = (S_k + m r_k P) / (n_k - 1 + m), as under an inverse Wishart prior worth m rows. P is the
    pooled covariance, shrunk toward its diagonal, and r_k is the group's spread relative to P.
    """
    width, spare = scatter.shape[1], np.maximum(sizes - 1, 0)
    freedom = max(float(spare.sum()), 1.0)
    pooled = scatter.sum(axis=0) / freedom
    shrinkage = width / (width + 2 * freedom)
    variances = pooled.diagonal() + RIDGE
    pooled *= 1 - shrinkage
    np.fill_diagonal(pooled, variances)
    spreads = scatter.reshape(len(sizes), -1) @ np.linalg.inv(pooled).ravel() + RIDGE
    ratios = (spreads * (freedom / spreads.sum()) + COMMON_SIZE_ROWS) / (spare + COMMON_SIZE_ROWS)
    borrowed = POOLED_ROWS * (width + 4)
    prior_weights, divisors = borrowed * ratios, spare + borrowed
    covariances = (scatter + prior_weights[:, None, None] * pooled) / divisors[:, None, None]
    return covariances, (1 + prior_weights * (1 - shrinkage) / freedom) / divisors


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Arrays are groups by rows. One minus a row's `shares` is its chance of being an outlier."""

    points: SearchPoints
    shares: Floats
    weights: Floats  # Student's, which are small for a row far from the group
    components: GroupParameters
    log_likelihood: float  # of the rows, each left out in turn
    codes: Integers  # each row's most probable group, even if it is an outlier

    @property
    def count(self) -> int:
        return len(self.shares)

    @property
    def strays(self) -> Flags:
        return np.asarray(self.shares.sum(axis=0) < 0.5)

    @cached_property
    def pairs(self) -> list[tuple[float, int, int]]:
        """(squared distance, first, second) for each pair of groups, the nearest first."""
        means, sizes = self.components.means, self.components.sizes
        gaps = means - means[:, None]
        squares = np.vecdot(gaps @ np.linalg.inv(self.components.covariances), gaps) + 1e-12
        # Means of few rows lie apart by chance.
        by_chance = means.shape[1] * (1 / sizes + 1 / sizes[:, None])
        squares = 2 / (1 / squares + 1 / squares.T) - by_chance
        return sorted(
            (square, first, second)
            for first, row in enumerate(squares.tolist())
            for second, square in enumerate(row[first + 1 :], first + 1)
        )

    def iterated(self, rounds: int) -> "StudentMixture":
        return _iterate(self.points, self.shares, self.weights, rounds)

    def merged(self, pairs: list[tuple[int, int]], rounds: int) -> "StudentMixture":
        shares, weighted = self.shares + 1e-30, (self.shares + 1e-30) * self.weights
        kept = np.ones(self.count, bool)
        for first, second in pairs:
            shares[first] += shares[second]
            weighted[first] += weighted[second]
            kept[second] = False
        return _iterate(self.points, shares[kept], (weighted / shares)[kept], rounds)


def fit_mixture(
    points: SearchPoints, codes: Integers, rounds: int, least: float | None = None
) -> StudentMixture:
    """From these groups, where -1 marks an outlier. Groups below `least` rows are dropped."""
    shares = (np.unique(codes[codes >= 0])[:, None] == codes).astype(np.float64)
    return _iterate(points, shares, np.ones_like(shares), rounds, least)


def _iterate(
    points: SearchPoints, shares: Floats, weights: Floats, rounds: int, least: float | None = None
) -> StudentMixture:
    least = least_rows(len(points)) - 0.75 if least is None else least
    for _ in range(rounds):
        sizes = shares.sum(axis=1)
        stray_share = max(1 - float(sizes.sum()) / len(points), 0.5 / len(points))
        if not (kept := sizes >= min(least, sizes.max())).all():
            shares, weights = shares[kept], weights[kept]
        components, weights, logs = _held_out(points, shares + 1e-30, weights)
        stray_log = math.log(stray_share) + points.stray_log_density
        top = np.maximum(logs.max(axis=0), stray_log)
        shares = np.exp(np.maximum(logs - top, -100))
        totals = shares.sum(axis=0) + np.exp(stray_log - top)
        shares /= totals
    log_likelihood = float((top + np.log(totals)).sum())
    return StudentMixture(points, shares, weights, components, log_likelihood, logs.argmax(axis=0))


def _held_out(
    points: SearchPoints, shares: Floats, weights: Floats
) -> tuple[GroupParameters, Floats, Floats]:
    """The components, and each row's new weight and log density with itself left out.

    Without a row of weight w out of W, its deviation e from the mean grows by g = W / (W - w), and
    the covariance C loses c w g e e'. By Sherman and Morrison's formula, its determinant then falls
    by the ratio h = 1 - c w g D^2, and the row's squared distance becomes g^2 D^2 / h.
    """
    width, row_weights = points.width, shares * weights
    sizes, totals = shares.sum(axis=1), row_weights.sum(axis=1, keepdims=True)
    means = row_weights @ points.values / totals
    deviations = points.columns - means[:, :, None]
    covariances, own = regularised(sizes, (deviations * row_weights[:, None]) @ deviations.mT)
    maps = whiten(covariances).maps
    sphered = maps @ deviations
    squares = np.einsum("gdn,gdn->gn", sphered, sphered)

    growth = totals / np.maximum(totals - row_weights, 1e-3 * totals)
    determinant_ratio = np.maximum(1 - own[:, None] * row_weights * growth * squares, 1e-3)
    others = np.maximum(sizes[:, None] - shares, 0.1)
    # Without the row the covariance has a smaller divisor, and the mean is itself in doubt.
    narrowing = (1 - shares / (sizes[:, None] + POOLED_ROWS * (width + 4))) / (1 + 1 / others)
    squares *= growth * growth * narrowing / determinant_ratio

    weights = (FREEDOM + width) / (FREEDOM + squares)
    logs = np.log(others / np.sqrt(determinant_ratio)) + np.log(narrowing) * (width / 2)
    logs += np.log(weights) * ((FREEDOM + width) / 2)
    logs += np.log(maps.diagonal(0, 1, 2)).sum(axis=1)[:, None] + _log_constant(width)
    return GroupParameters(sizes, means, covariances, own), weights, logs - math.log(len(points))


def _log_constant(width: int) -> float:
    half = (FREEDOM + width) / 2
    scale = width / 2 * math.log(FREEDOM * math.pi) + half * math.log(1 + width / FREEDOM)
    return math.lgamma(half) - math.lgamma(FREEDOM / 2) - scale
