"""The law of a true member's squared distance to its class, from which typicality is read.

Without shrinkage the law is exactly a scaled F. With it, a scaled F is matched to what the moments
predict for a new row, and then corrected by the distances of held-out rows where there are any.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.metric import Metric, covariances_of, group_scatter
from covaria.core.covariance.space import Space
from covaria.core.records import record
from covaria.core.types import Flags, Floats, Integers, Labels

# A group with fewer degrees of freedom says too little of its own spread, and borrows the pooled.
LEAST_FREEDOM = 4
# A row within this share of the usual squared distance is at its class's mean, but for rounding.
AT_MEAN = 1e-14


@record("held-out distances", "codes distances refitted weights")
@dataclass(frozen=True, eq=False)
class HeldOut:
    """Squared distances of rows to their own class, as if its mean were known exactly."""

    codes: Integers
    distances: Floats
    refitted: bool  # false where the columns' scales still owe something to the held-out row
    weights: Floats | None = None


@record("F law", "scales numerators denominators")
@dataclass(frozen=True, eq=False)
class FLaw:
    """For each class, `squared distance / scale` follows F(numerator, denominator)."""

    scales: Floats
    numerators: Floats
    denominators: Floats

    def typicality(self, distances: Floats, codes: Integers | slice = slice(None)) -> Floats:
        """For a column of distances to each class, or for one distance to each of `codes`."""
        from scipy.special import fdtrc

        return fdtrc(
            self.numerators[codes], self.denominators[codes], distances / self.scales[codes]
        )

    def limits(self, typicality: float) -> Floats:
        """For each class, the squared distance that has this typicality."""
        from scipy.special import fdtri

        return self.scales * fdtri(self.numerators, self.denominators, 1 - typicality)


def exact_law(sizes: Floats, freedom: Floats, divisors: Floats, dimension: int) -> FLaw:
    """Hotelling's law for a new row, where the covariance is a scatter over `divisors`."""
    denominators = freedom - dimension + 1
    scales = (sizes + 1) / sizes * divisors * dimension / denominators
    return FLaw(scales, np.full(np.shape(scales), float(dimension)), denominators)


def is_textbook(metric: Metric) -> Flags:
    """For each group, whether the exact law holds."""
    return np.asarray((metric.shrinkage == 0) & (metric.pooling == 0 or len(metric.maps) == 1))


def held_out_distances(
    space: Space, metric: Metric, rows: Rows, classes: Labels, weight_scale: float
) -> HeldOut:
    """Leave each of a sample of rows out of its class, by a rank-one downdate."""
    if space.deviations is not None and space.standardiser.span:
        rows, deviations = space.standardiser.span.rows, space.deviations
    else:
        rows = rows.among(classes)
        deviations = space.standardiser.coordinates(rows.values)[0] - space.means[rows.codes]
    usable = space.sizes[rows.codes] >= 2
    codes, deviations = rows.codes[usable], deviations[usable]
    groups, inside = metric.groups[codes], np.empty(len(codes))
    for group in np.unique(groups):
        sphered = deviations[groups == group] @ metric.maps[group].T
        inside[groups == group] = np.vecdot(sphered, sphered)
    inside *= space.sizes[codes] / (space.sizes[codes] - 1)
    weights = covariances_of(space, metric.groups, metric.pooling, metric.ddof).own_weights
    leverage = ((1 - metric.shrinkage) * weights)[groups] * inside
    copies = rows.frequencies[usable] * weight_scale
    return HeldOut(codes, inside / np.maximum(1 - leverage, 1e-12), refitted=False, weights=copies)


def fit_law(space: Space, metric: Metric, held_out: HeldOut | None) -> FLaw:
    covariances = covariances_of(space, metric.groups, metric.pooling, metric.ddof)
    groups = metric.groups
    # Refitted distances are gathered where the rows break the exact law's assumptions.
    textbook = is_textbook(metric) & (held_out is None or not held_out.refitted)
    with np.errstate(divide="ignore"):
        exact = exact_law(
            space.sizes,
            covariances.freedom[groups],
            1 / covariances.own_weights[groups],
            metric.dimension,
        )
    if textbook.all():
        return exact
    law, inflation = _predicted(space, metric, covariances.own_weights, covariances.pooled_weights)
    law = FLaw(law.scales[groups], law.numerators[groups], law.denominators[groups])
    if held_out is not None:
        owners = groups[held_out.codes]
        distances = held_out.distances * (1 if held_out.refitted else inflation[owners])
        usable = ~textbook[owners] & (distances > AT_MEAN * law.scales[held_out.codes])
        weights = np.ones(len(owners)) if held_out.weights is None else held_out.weights
        law = _corrected(law, held_out.codes[usable], distances[usable], weights[usable])
    return FLaw(
        np.where(textbook[groups], exact.scales, law.scales * (space.sizes + 1) / space.sizes),
        np.where(textbook[groups], exact.numerators, law.numerators),
        np.where(textbook[groups], exact.denominators, law.denominators),
    )


def _predicted(
    space: Space, metric: Metric, own_weights: Floats, pooled_weights: Floats
) -> tuple[FLaw, Floats]:
    """Each group's law for Gaussian rows, and the part of its scale that standardising adds.

    Fitted rows lie too near their class by their leverage t: a new row's distance has their mean
    over (1 - t), and their variance over (1 - t)^4.
    """
    freedom = np.bincount(metric.groups, space.class_freedom)
    scatter = group_scatter(space, metric.groups)
    own = (freedom >= LEAST_FREEDOM) & (scatter.trace(axis1=1, axis2=2) > 1e-20)
    members = np.where(own[:, None, None], scatter / freedom.clip(1)[:, None, None], space.pooled)
    if space.pooled.trace(axis1=1, axis2=2) <= 1e-20:
        ones = np.ones(len(freedom))
        return FLaw(ones * metric.dimension, ones * metric.dimension, ones), ones
    weights = np.where(own, own_weights, pooled_weights) * (1 - metric.shrinkage)
    freedom = np.where(own, freedom, space.freedom).clip(1)
    sphered = metric.maps @ members @ metric.maps.mT
    first, second = sphered.trace(axis1=1, axis2=2), np.einsum("gij,gij->g", sphered, sphered)
    slack = np.maximum(1 - weights * first, 1e-12)
    unbiased = (second - first**2 / freedom) * freedom**2 / ((freedom - 1).clip(1) * (freedom + 2))
    effective = np.clip(
        (first * slack) ** 2 / np.maximum(unbiased, 1e-300 * first**2), 1, metric.dimension
    )
    numerators = np.maximum(first**2 / second, effective)
    denominators = 1 / (1 / effective - 1 / numerators + 1 / (freedom * effective))
    # A new row is divided by estimated scales, whose inverse squares are too large on average.
    on_floor = metric.floors * np.einsum("gij,gij->g", sphered @ metric.maps, metric.maps)
    inflation = 1 + (on_floor / (first * slack)).clip(0, 1) * 2 / max(space.freedom - 2, 1)
    return FLaw(first / slack * inflation, numerators, denominators), inflation


def _corrected(law: FLaw, codes: Integers, distances: Floats, weights: Floats) -> FLaw:
    """Match the mean and, where it is larger than predicted, the variance of the log distances."""
    from scipy.special import digamma, polygamma

    sizes = np.bincount(codes, weights, len(law.scales))
    total, class_count = weights.sum(), np.count_nonzero(sizes)
    spare = total - class_count
    if spare < LEAST_FREEDOM:
        return law
    logs = np.log(distances / law.scales[codes])
    # A few wild or mislabelled rows must not widen a class for everyone.
    low, middle, high = np.quantile(logs, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    logs = logs.clip(middle - 3 * (high - low), middle + 3 * (high - low))
    mean = weights @ logs / total
    gaps = np.bincount(codes, weights * (logs - mean), len(sizes)) / np.where(sizes, sizes, 1)
    variance = weights @ (logs - mean - gaps[codes]) ** 2 / spare
    from_denominator = polygamma(1, law.denominators / 2)
    predicted = (polygamma(1, law.numerators / 2) + from_denominator) @ sizes / total
    excess = max(0.0, variance - predicted)
    # A class keeps its own mean as far as the classes differ by more than chance. Its rows share
    # that mean's error, so one of them says nothing new: those of a pair lie equally far out.
    free, chance = sizes - (sizes > 1), max(variance, predicted)
    between = max(0.0, (free @ gaps**2 - chance * (class_count - 1)) / free.sum())
    trust = free * between / (free * between + chance)
    doubt = between * (1 - trust) + chance / free.sum()  # about a class's own mean
    # The trigamma function is close to 1 / (x - 1/2) here.
    widened = 2 / (from_denominator + excess + doubt) + 1
    halves, widened_halves = law.numerators / 2, np.minimum(widened, law.denominators) / 2
    expected = digamma(halves) - np.log(halves) - digamma(widened_halves) + np.log(widened_halves)
    scales = law.scales * np.exp(mean + trust * gaps - expected)
    return replace(law, scales=scales, denominators=2 * widened_halves)
