"""Detect replicates and batches: rows of one group are closer together than other rows."""

from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows, crossed
from covaria.core.moments.folds import members_of
from covaria.core.types import Flags, Floats, Integers
from covaria.steps.spectrum import is_spectrum

# This many comparisons, on evenly spaced columns, estimate a share to about 0.01.
COMPARISONS, MOST_COLUMNS = 2000, 200
# Rows are near-duplicates ("twins") if the next neighbour is TWIN_LEAP times as far. At least
# TWINNED_SHARE of the rows must have twins.
TWIN_LEAP, TWINNED_SHARE = 2, 0.25
MOST_TWINS, MOST_PAIRS, PROBES = 30, 5e7, 300


class Nearness(NamedTuple):
    """How often a row lies nearer to another of its group than to another of its class."""

    share: float  # a half, if the groups mean nothing
    score: float  # the excess over a half, in standard errors


def _columns(rows: Rows) -> Floats:
    return np.asarray(rows.values[:, :: -(-rows.width // MOST_COLUMNS)])


def nearness(rows: Rows, groups: Integers, among: Integers | None = None) -> Nearness:
    """Mann and Whitney's statistic for distances within and between groups, inside each class.

    Each group must lie within one class. A distance is the sum of the columns' absolute
    differences, each over its mean between groups. `among` are the rows to compare, if not all.
    Spectra are also compared by their slopes, since each reading may have its own baseline.
    """
    among = np.arange(len(rows)) if among is None else among
    order = among[np.lexsort((groups[among], rows.codes[among]))]
    class_start, class_size = _runs(rows.codes[order])
    start, size = _runs(groups[order])
    usable = np.flatnonzero((size > 1) & (size < class_size))
    if not len(usable):
        return Nearness(0.5, 0.0)
    random, values = np.random.default_rng(0), _columns(rows)
    freedom, at = np.sum(1 - 1 / size[usable]), random.choice(usable, COMPARISONS)
    start, size, class_start, class_size = start[at], size[at], class_start[at], class_size[at]
    # For each row that is drawn, another of its group, and one from the rest of its class.
    mates = start + (at - start + random.integers(1, size)) % size
    others = class_start + (start - class_start + random.integers(size, class_size)) % class_size
    inner, outer = (values[order[each]] - values[order[at]] for each in (mates, others))
    share = _share_nearer(inner, outer)
    if is_spectrum(rows.take(order[at[:PROBES]])):
        share = max(share, _share_nearer(np.diff(inner), np.diff(outer)))
    # The variance of a mean of uniform ranks, plus that of drawing only so many comparisons.
    variance = 1 / (12 * freedom) + 1 / (4 * COMPARISONS)
    return Nearness(share, (share - 0.5) / np.sqrt(variance))


def _share_nearer(inner: Floats, outer: Floats) -> float:
    """How often a row of differences within a group is the shorter. A tie counts as a half."""
    units = np.nansum(outer := np.abs(outer), axis=0)
    excess = np.nansum((outer - np.abs(inner))[:, units > 0] / units[units > 0], axis=1)
    return float(np.mean(1 + np.sign(excess)) / 2)


def _runs(keys: Integers) -> tuple[Integers, Integers]:
    """For each key, where its run of equal keys starts, and how long that is."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    sizes = np.diff(starts, append=len(keys))
    return starts.repeat(sizes), sizes.repeat(sizes)


def _residuals(rows: Rows) -> Floats:
    """The residuals from the class means, over their column's mean absolute value. Gaps are 0."""
    values = _columns(rows).astype(np.float64)
    ones, is_present = np.ones(len(rows)), np.isfinite(values)
    sums, counts = (
        class_sums(each, rows.codes, ones, rows.class_count)
        for each in (np.nan_to_num(values), is_present.astype(np.float64))
    )
    values = np.nan_to_num(values - (sums / counts.clip(1))[rows.codes])
    values = values[:, values.any(axis=0)]
    return np.asarray(values / np.abs(values).mean(axis=0))


def nearness_across(rows: Rows, groups: Integers) -> Nearness:
    """`nearness` between rows of different classes, which a batch effect shifts alike."""
    firsts, values = np.unique(crossed(groups, rows.codes), return_index=True)[1], _residuals(rows)
    if not values.size:
        return Nearness(0.5, 0.0)
    return nearness(Rows(values, None, np.zeros_like(rows.codes)), groups, firsts)


def is_shared(rows: Rows, groups: Integers) -> bool:
    """Whether a group differs from the others in the same way in each class.

    In a two-way analysis of variance, the groups' main effect then has nearly all of the variance
    between the cells. For unrelated groups in k classes it has about 1 / k.
    """
    values, ones, squares, counts = _residuals(rows), np.ones(len(rows)), [], []
    for keys in (crossed(groups, groups), crossed(groups, rows.codes)):
        counts.append(keys.max() + 1)
        sums = class_sums(values, keys, ones, counts[-1])
        squares.append(np.sum(sums**2 / np.bincount(keys)[:, None]))
    return bool(squares[0] > squares[1] * (1 + counts[0] / counts[1]) / 2)


def units_per_class(units: Integers, rows: Rows) -> Integers:
    firsts = np.unique(crossed(units, rows.codes), return_index=True)[1]
    return np.bincount(rows.codes[firsts], minlength=rows.codes.max() + 1)


def linked(first: Integers, second: Integers) -> Integers:
    """The connected components of the rows, where two rows are joined if they share either key."""
    both = [np.unique(keys, return_inverse=True)[1] for keys in (first, second)]
    least = both[0]
    while True:
        before = least
        for keys in both[::-1]:
            lowest = np.full(keys.max() + 1, len(keys))
            np.minimum.at(lowest, keys, least)
            least = lowest[keys]
        if (least == before).all():
            return least


def near_twins(rows: Rows) -> Integers | None:
    """A group number for near-duplicate rows, or None if they are rare or the table is large.

    A row's twins are its neighbours in its class, up to the last jump in their distances.
    """
    classes = [members for members in members_of(rows.codes) if len(members) >= 4]
    if not classes or sum(len(members) ** 2 for members in classes) > MOST_PAIRS:
        return None
    values, groups = _residuals(rows), np.arange(len(rows))
    if values.shape[1] < 2:
        return None
    step = 1 + len(rows) // PROBES
    probes = [_twins(values, each[::step], each) for each in classes[:: 1 + len(classes) // PROBES]]
    # In d dimensions, one row in 2^d has such a jump by chance. The number of neighbours doubles
    # when the radius grows by 2^(1/d), which gives d.
    growth = np.median(np.concatenate([each for _, each in probes]))
    chance = TWIN_LEAP ** (-1 / np.log2(max(growth, 1.01)))
    needed = np.clip(3 * chance, TWINNED_SHARE, 1 - TWINNED_SHARE)
    if np.concatenate([are_twins.sum(axis=1) > 1 for are_twins, _ in probes]).mean() < needed:
        return None
    for members in classes:
        # Require mutual twins, so that an outlier does not join its nearest cluster.
        are_twins = _twins(values, members, members)[0]
        groups[members] = members[(are_twins & are_twins.T).argmax(axis=1)]
    return groups if np.mean(np.bincount(groups)[groups] > 1) >= needed else None


def _twins(values: Floats, some: Integers, members: Integers) -> tuple[Flags, Floats]:
    """For `some` rows of a class, which of its `members` are their twins, themselves included.

    Also returns, for each row, the growth of the radius that doubles its neighbours.
    """
    own, others, count = values[some], values[members], min(MOST_TWINS, len(members) // 2)
    squares = np.vecdot(own, own)[:, None] + np.vecdot(others, others) - 2 * own @ others.T
    nearest = np.sort(np.partition(squares, count)[:, : count + 1])
    # Ignore exact copies: discrete columns produce them, and the folds keep them together anyway.
    inside = np.where(nearest[:, :-1] > 1e-9, nearest[:, :-1], np.inf)
    reach = np.where(nearest[:, 1:] > TWIN_LEAP**2 * inside, inside, -1).max(axis=1)
    growth = np.sqrt(nearest[:, count].clip(1e-9) / nearest[:, count // 2].clip(1e-9))
    return (squares <= reach[:, None] * (1 + 1e-9)) | (some[:, None] == members), growth
