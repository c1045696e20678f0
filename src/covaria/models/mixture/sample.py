"""The rows that the group search reads: a bounded number, in a fixed order, one per sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import draw
from covaria.core.moments.summary import Summary
from covaria.core.types import Flags, Floats, Integers
from covaria.models.mixture.points import (
    MOST_AXES,
    SearchPoints,
    squared_distances,
    standardised,
    untied,
)
from covaria.models.pipeline import references
from covaria.steps.clean import Cleaner
from covaria.steps.scale import Scale
from covaria.steps.step import Step

SEARCHED_ROWS = 2000
DONORS = 3
# Columns are compositional if a weighted sum has under CLOSURE of a standardised variance.
# A column is one of the parts if it has LEAST_PART of the greatest weight in that sum.
CLOSURE, LEAST_PART = 1e-3, 0.02
# Rows are repeat readings where the usual distance to a neighbour jumps by this factor.
TWIN_LEAP, MOST_TWINS, LEAST_SAMPLES, TWIN_PROBES = 3.0, 4, 20, 300


@dataclass(frozen=True, eq=False)
class SearchSample:
    rows: Rows  # as they were read
    owners: Integers  # each row's point; repeat readings of a sample share one
    points: SearchPoints
    unscaled: Floats  # the points before a scale was chosen for each column


def sample_of(rows: Rows, steps: Sequence[Step], most: int = SEARCHED_ROWS) -> SearchSample:
    """The steps are fitted without labels. Up to `most` rows are all kept, in their order."""
    if len(rows) > most or rows.weights is not None:
        rows = draw(rows, most)
        totals = rows.frequencies.cumsum()
        count = min(most, round(totals[-1]))
        index = totals.searchsorted((np.arange(count) + 0.5) * (totals[-1] / count))
        rows = replace(rows.take(index), weights=None)
    order = np.lexsort(rows.values.T[_by_content(rows.values)])
    unscaled = ready = references((), unlabelled(rows.take(order)))
    gaps = np.isnan(ready.values)
    for step in steps:
        transform, before = step.fit(Summary.of_sample(ready)), ready
        ready = transform.references(before)
        if isinstance(transform, Cleaner) and before.width == rows.width:
            gaps |= np.isnan(transform.apply(before.values))
        unscaled = unscaled if isinstance(step, Scale) else ready
    both = [ready.values, unscaled.values]
    if gaps.any() and gaps.shape == ready.values.shape:
        donors = _hot_deck(ready.values, gaps)
        both = [np.take_along_axis(values, donors, axis=0) for values in both]
    owners = (
        _repeat_readings(SearchPoints.of(both[0]).values)
        if ready.replicates is None
        else ready.replicates
    )
    # Numbered by their first rows, so that the names of samples play no part.
    _, firsts, owners = np.unique(owners, return_index=True, return_inverse=True)
    owners = firsts.argsort().argsort()[owners]
    columns = _by_content(both[1])
    values, plain = (_means(values, owners)[:, columns] for values in both)
    if any(isinstance(step, Scale) for step in steps) and len(parts := _parts_of_whole(plain)):
        # The logarithms of a composition lie on a curved surface, which would be split into false
        # groups. Centred log ratios do not (Aitchison 1982).
        shares = plain[:, parts]
        logs = untied(np.arcsinh(2 * shares / np.where(shares > 0, shares, np.inf).min(axis=0)))
        values[:, parts] = logs - logs.mean(axis=1, keepdims=True)
        values, plain = (np.delete(each, parts[0], axis=1) for each in (values, plain))
    values, plain = untied(values), untied(plain)
    owners = owners[order.argsort()]
    if len(values) < len(rows):
        rows = replace(rows, replicates=owners.astype(np.uint64))
    return SearchSample(rows, owners, SearchPoints.of(values), plain)


def unlabelled(rows: Rows) -> Rows:
    return replace(rows, classes=None, codes=np.zeros(len(rows), np.uint8))


def _parts_of_whole(values: Floats) -> Integers:
    """The columns of amounts whose sum, in whatever units, is constant; or none."""
    amounts = np.flatnonzero((values.min(axis=0) >= 0) & (np.ptp(values, axis=0) > 0))
    if not 1 < len(amounts) <= min(MOST_AXES, len(values) // 2):
        return amounts[:0]
    variances, axes = np.linalg.eigh(np.corrcoef(values[:, amounts].T))
    weights = axes[:, 0] / axes[np.abs(axes[:, 0]).argmax(), 0]
    is_sum = variances[0] < CLOSURE and weights.min() > -LEAST_PART
    return np.asarray(amounts[(weights > LEAST_PART) & is_sum])


def _by_content(values: Floats) -> Integers:
    """The columns in an order that neither their places nor their units affect."""
    gaps = np.isnan(values)
    scores = np.where(gaps, 0, values - np.fmin.reduce(values))
    scores = scores / np.where(scores.any(axis=0), scores.max(axis=0), 1)
    return np.argsort((scores + gaps).mean(axis=0).round(9), kind="stable")


def _hot_deck(values: Floats, gaps: Flags) -> Integers:
    """Hot-deck imputation: each cell's donor row, which for a missing value is a near one.

    Imputing from one Gaussian for the whole table would fill the space between the groups.
    """
    needy, present = np.flatnonzero(gaps.any(axis=1)), 1.0 - gaps
    scores = standardised(values) * present
    squares = scores[needy] ** 2 @ present.T + present[needy] @ scores.T**2
    # Rows with few columns in common count as about as far apart as any two.
    squares = (squares - 2 * scores[needy] @ scores.T + 2) / (present[needy] @ present.T + 1)
    nearest, chances = squares.argsort(axis=1), np.random.default_rng(0)
    donors: Integers = np.indices(values.shape)[0]
    columns = _by_content(values)
    for column in columns[(gaps.any(axis=0) & ((~gaps).sum(axis=0) >= DONORS))[columns]]:
        ranked = nearest[gaps[needy, column]]
        turns = chances.integers(DONORS, size=(len(ranked), 1))
        picks = (present[ranked, column].cumsum(axis=1) > turns).argmax(axis=1)
        donors[gaps[:, column], column] = ranked[np.arange(len(ranked)), picks]
    return donors


def _means(values: Floats, owners: Integers) -> Floats:
    sizes = np.bincount(owners)
    if len(sizes) == len(values):
        return values
    return np.asarray(class_sums(values, owners, np.ones(len(values)), len(sizes)) / sizes[:, None])


def _repeat_readings(values: Floats) -> Integers:
    """Detect unmarked repeat readings, and number their samples. They would look like groups."""
    singly = np.arange(len(values))
    if len(values) < 2 * LEAST_SAMPLES:
        return singly
    squares = squared_distances(values)
    probes = squares[:: math.ceil(len(values) / TWIN_PROBES)]
    nearest = np.sort(np.partition(probes, MOST_TWINS + 1)[:, : MOST_TWINS + 2])
    usual = np.median(nearest[:, 1:], axis=0) + 1e-12
    leaps = usual[1:] / usual[:-1]
    if leaps.max() < TWIN_LEAP**2:
        return singly
    owners = (squares < usual[1 + leaps.argmax()] / TWIN_LEAP).argmax(axis=1)
    return owners if len(np.unique(owners)) >= LEAST_SAMPLES else singly
