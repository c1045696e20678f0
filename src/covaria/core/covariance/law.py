"""The distribution of a true member's squared distance under a fitted metric.

For Gaussian rows without shrinkage it is exactly a scaled F (Hotelling 1931), which is kept unless
held-out rows reject it in a goodness-of-fit test. With shrinkage, a scaled F is matched to the mean
and variance that are predicted for a new row. Held-out rows then correct either, as `tail`
describes.
"""

from dataclasses import replace

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.covariance.metric import (
    Metric,
    blend_weights,
    group_scatter,
)
from covaria.core.covariance.space import Space
from covaria.core.covariance.tail import Law, are_few, corrected, far_out
from covaria.core.records import record
from covaria.core.types import Flags, Floats, Integers, Labels

# A group with fewer degrees of freedom is taken to spread as the pooled classes do.
LEAST_FREEDOM = 4
# A leave-one-out distance this large means that the covariance is singular without the row.
ALONE = 1e9
# The distribution is rejected if one of the tests has a p-value below this.
LEVEL = 0.001
TAIL_LEVELS = np.array([0.01, 0.001])


@record("held-out distances", "codes distances refitted weights")
class HeldOutDistances:
    """Squared distances of rows to their own class, as if its mean were known exactly."""

    codes: Integers
    distances: Floats
    refitted: bool  # false for a rank-one downdate, which can confirm the exact distribution
    weights: Floats | None = None

    @property
    def copies(self) -> Floats:
        return np.ones(len(self.codes)) if self.weights is None else self.weights


def exact_law(sizes: Floats, freedom: Floats, divisors: Floats, dimension: int) -> Law:
    """Hotelling's distribution for a new row, if the covariance is a scatter over `divisors`."""
    denominators = freedom - dimension + 1
    scales = (sizes + 1) / sizes * divisors * dimension / denominators
    return Law(scales, np.full(np.shape(scales), float(dimension)), denominators)


def is_textbook(metric: Metric) -> Flags:
    """Whether each group's covariance is unregularised, so that the exact F distribution holds."""
    return np.asarray((metric.shrinkage == 0) & ((metric.pooling == 0) | (len(metric.maps) == 1)))


def held_out_distances(
    space: Space, metric: Metric, rows: Rows, classes: Labels | None, weight_scale: float
) -> HeldOutDistances:
    """Leave each of a sample of rows out of its class, by a rank-one downdate."""
    if space.deviations is not None and space.standardiser.span:
        rows, deviations = space.standardiser.span.rows, space.deviations
    else:
        rows = rows.among(classes)
        deviations = space.standardiser.coordinates(rows.values)[0]
        deviations -= space.means.take(rows.codes, axis=0)
    usable = (space.sizes[rows.codes] >= 2) & (rows.frequencies > 0)
    codes, places = rows.codes[usable], np.flatnonzero(usable)
    weights, distances = blend_weights(space, metric).own_weights, np.empty(len(codes))
    stretches = np.sqrt(space.sizes[codes] / (space.sizes[codes] - 1))[:, None]
    step = max(16, 2**21 // len(space.standardiser.centre))
    for group in np.unique(groups := metric.groups[codes]):
        members = np.flatnonzero(groups == group)
        for part in spans(len(members), step):
            some = members[part]
            own = deviations[places[some]]
            own *= stretches[some]
            distances[some] = _left_out(space, metric, group, weights[group], own)
    copies = rows.frequencies[usable] * weight_scale
    return HeldOutDistances(codes, distances, refitted=False, weights=copies)


def _left_out(
    space: Space, metric: Metric, group: int, weight: float, deviations: Floats
) -> Floats:
    """Leave-one-out squared distances. `weight` is a row's coefficient in its covariance."""
    sphered, amount = deviations @ metric.maps[group].T, metric.shrinkage[group]
    inside = np.vecdot(sphered, sphered)
    slack = np.maximum(1 - (1 - amount) * weight * inside, 1e-12)
    if not (floor := metric.floors[group]) or space.freedom < 3 or weight >= 1:
        return np.asarray(inside / slack)
    # Leaving the row out also changes the columns' scales and the shrinkage target.
    standardiser = space.standardiser
    inverse_scales = standardiser.inverse_scales[standardiser.varying]
    squares, pulls = (
        (standardiser.on_columns(each)[:, standardiser.varying] / inverse_scales) ** 2
        for each in (deviations, sphered @ metric.maps[group] / slack[:, None])
    )
    remaining = (space.freedom - squares) / (space.freedom - 1)
    spread = (1 - weight * squares.sum(axis=1) * amount / (floor * metric.dimension)) / (1 - weight)
    floors = remaining * (spread.clip(0.01) / remaining.mean(axis=1).clip(0.01))[:, None]
    # A column in which the row alone varies would be constant, and count for nothing.
    gains = np.where(remaining > 1e-6, 1 / floors.clip(1e-6), 0.0) - 1
    return np.asarray((inside / slack + floor * np.vecdot(pulls, gains)).clip(0))


def _hotelling(space: Space, metric: Metric) -> Law:
    """The exact law. It is not valid for a class whose covariance is shrunk or partly pooled."""
    _, freedom, weights, _ = blend_weights(space, metric)
    freedom, divisors = freedom.clip(metric.dimension)[metric.groups], 1 / weights[metric.groups]
    return exact_law(space.sizes, freedom, divisors, metric.dimension)


def _contradicts_exact_law(space: Space, metric: Metric, held_out: HeldOutDistances) -> bool:
    """Test the exact law on the held-out rows of the classes for which it is valid."""
    exact, sizes = _hotelling(space, metric), space.sizes
    tested = (is_textbook(metric)[metric.groups] & (exact.denominators > 2))[held_out.codes]
    # A row that alone varies in some direction leaves the others one dimension fewer.
    alone = held_out.distances > ALONE * exact.scales[held_out.codes]
    lost = np.bincount(metric.groups[held_out.codes], alone, len(metric.maps))[metric.groups]
    numerators, fewer = (exact.numerators - lost).clip(1), (exact.denominators - 1).clip(1)
    scales = exact.scales * sizes / (sizes + 1) * exact.denominators / exact.numerators
    law, codes = Law(scales * numerators / fewer, numerators, fewer), held_out.codes[tested]
    return is_contradicted(law, codes, held_out.distances[tested], held_out.copies[tested])


def fit_law(
    space: Space, metric: Metric, held_out: HeldOutDistances | None, trims: bool = True
) -> Law:
    """The law from theory, corrected by `held_out`. With `trims`, a few outliers are ignored."""
    groups, sizes = metric.groups, space.sizes
    law, textbook = _hotelling(space, metric), is_textbook(metric)[groups]
    factors = (sizes + 1) / sizes
    if not textbook.all():
        predicted = _predicted(space, metric)[groups]
        predicted = replace(predicted, scales=predicted.scales * factors)
        pairs = zip(law.terms, predicted.terms, strict=True)
        scales, numerators, denominators = (np.where(textbook, *pair) for pair in pairs)
        law = Law(scales, numerators, denominators)
    if held_out is None:
        return law
    if trims and are_few(far := far_out(held_out.codes, held_out.distances)):
        kept = (held_out.codes[~far], held_out.distances[~far])
        held_out = HeldOutDistances(*kept, held_out.refitted, held_out.copies[~far])
    # Refitted distances are gathered where the rows break the exact law's assumptions.
    if not held_out.refitted:
        if textbook.all() and not _contradicts_exact_law(space, metric, held_out):
            return law
        # A downdate takes a degree of freedom away, which the fit itself has.
        factors *= np.where(textbook, (1 - 1 / law.denominators).clip(0.5), 1)
    distances = held_out.distances * factors[held_out.codes]
    return corrected(law, held_out.codes, distances, held_out.copies)


def member_covariances(space: Space, metric: Metric) -> tuple[Floats, Floats, Floats]:
    """Each group's own covariance, a row's weight in the fitted one, and its degrees of freedom.

    A group with too little spread of its own has the pooled ones.
    """
    _, _, own_weights, pooled_weights = blend_weights(space, metric)
    freedom = np.bincount(metric.groups, space.class_freedom)
    scatter = group_scatter(space, metric.groups)
    own = (freedom >= LEAST_FREEDOM) & (scatter.trace(axis1=1, axis2=2) > 1e-20)
    members = np.where(own[:, None, None], scatter / freedom.clip(1)[:, None, None], space.pooled)
    weights = np.where(own, own_weights, pooled_weights) * (1 - metric.shrinkage)
    return members, weights, np.where(own, freedom, space.freedom).clip(1)


def _predicted(space: Space, metric: Metric) -> Law:
    """Each group's law for Gaussian rows.

    Fitted rows lie too near their class by their leverage t: a new row's distance has their mean
    over (1 - t), and their variance over (1 - t)^4.
    """
    members, weights, freedom = member_covariances(space, metric)
    if space.pooled.trace(axis1=1, axis2=2) <= 1e-20:
        ones = np.ones(len(freedom))
        return Law(ones * metric.dimension, ones * metric.dimension, ones)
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
    return Law(first / slack * inflation, numerators, denominators)


def is_contradicted(law: Law, codes: Integers, distances: Floats, weights: Floats) -> bool:
    """Test the normal scores of the distances' p-values.

    There are chi-square tests of the class means and of the variance, and a binomial test of the
    count in the far tail.
    """
    from scipy.special import bdtrc, chdtrc, ndtri

    if len(codes) < 2:
        return False
    distances, codes, weights = _distinct(distances, codes, weights)
    sizes = np.bincount(codes, weights)
    total, present = sizes.sum(), sizes > 0
    typicalities = law.typicality(distances, codes)
    scores = ndtri(typicalities.clip(LEVEL, 1 - LEVEL))
    sums = np.bincount(codes, weights * scores)[present]
    of_means = chdtrc(present.sum(), (sums**2 / sizes[present]).sum())
    of_variance = chdtrc(total, weights @ scores**2)
    beyond = np.floor(weights @ (typicalities[:, None] < TAIL_LEVELS) + 1e-9)
    of_tail = bdtrc(beyond - 1, round(total) + 1, TAIL_LEVELS).min()
    return bool(min(of_means, of_variance, 1 - of_variance, of_tail) < LEVEL)


def _distinct(values: Floats, codes: Integers, weights: Floats) -> tuple[Floats, Integers, Floats]:
    """Merge equal distances, as of duplicates. Weights sum to Kish's effective sample size."""
    order = np.lexsort((values, codes))
    values, codes = values[order], codes[order]
    is_new = (np.diff(values) > 1e-7 * values[1:]) | (codes[1:] != codes[:-1])
    starts = np.flatnonzero(np.append(True, is_new))
    weights = np.add.reduceat(weights[order], starts)
    return values[starts], codes[starts], weights * (weights.sum() / (weights @ weights))
