"""Cross-validation folds, and each fold's training moments by merging."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import are_coded_levels, row_keys
from covaria.core.arrays.threads import spans
from covaria.core.moments.moments import Moments
from covaria.core.types import Integers

# Up to this many values, rows are ranked in a way that ignores units; beyond it, by a hash.
CONTENT_VALUES = 2_000_000
GATHER_BYTES = 2**24


def assign_folds(rows: Rows, count: int, seed: int | np.random.Generator | None) -> Integers:
    """Each row's fold: shuffled, stratified, and with repeat readings of a sample together.

    The order of the rows, their units and the names of their classes play no part. With fewer
    samples than `count` there are fewer folds.
    """
    units = sample_numbers(rows, count)
    # A class is known by its first unit, and a unit belongs to the first of its classes.
    firsts = np.full(rows.class_count, len(rows))
    np.minimum.at(firsts, rows.codes, units)
    classes = np.full(units.max() + 1, len(rows))
    np.minimum.at(classes, units, firsts[rows.codes])
    order = np.random.default_rng(seed).permutation(len(classes))
    folds = np.empty(len(classes), np.int32)
    folds[order[classes[order].argsort(kind="stable")]] = np.arange(len(classes)) % count
    return folds[units]


def sample_numbers(rows: Rows, least: int = 2) -> Integers:
    """Number the samples in an order that depends only on content. Duplicates are one sample."""
    is_large = len(rows) * rows.width > CONTENT_VALUES
    keys = row_keys(rows.values) if is_large else _remoteness(rows)
    # Only equal rows of different classes are told apart by anything else.
    sizes = np.bincount(rows.codes, rows.frequencies)[rows.codes]
    order, ranks = np.lexsort((rows.codes, sizes, keys)), np.empty(len(rows), np.intp)
    ranks[order] = np.arange(len(rows))
    if rows.replicates is not None:
        samples = np.unique(rows.replicates, return_inverse=True)[1]
        firsts = np.full(samples.max() + 1, len(rows))
        np.minimum.at(firsts, samples, ranks)
        return firsts.argsort().argsort()[samples]
    is_new = (np.diff(keys[order]) != 0) | (np.diff(rows.codes[order]) != 0)
    units = np.append(0, is_new.cumsum())
    return ranks if units[-1] < least or are_coded_levels(units[-1], len(rows)) else units[ranks]


def _remoteness(rows: Rows) -> Integers:
    """The rank of each row's standardised distance from the mean. Rounding breaks no tie."""
    weights = rows.frequencies / rows.frequencies.sum()
    with np.errstate(all="ignore"):
        squares = to_host(rows.values).astype(np.float64)
        squares -= np.fmax.reduce(squares, axis=0)
        squares[np.isnan(squares)] = 0
        squares -= weights @ squares
        squares *= squares
        variances = weights @ squares
        keys = squares @ np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
        order, ranks = keys.argsort(), np.empty(len(rows), np.intp)
        ranks[order] = np.append(0, np.cumsum(np.diff(keys[order]) > 1e-12 * keys[order[1:]]))
    return ranks


def members_of(folds: Integers) -> list[Integers]:
    """The row positions of each fold, in fold order."""
    order = np.argsort(folds, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(folds[order])) + 1)


def by_size(groups: Integers) -> Iterator[tuple[Integers, Integers]]:
    """For each size that occurs: the groups of that size, and a matrix of their rows."""
    sizes, rows = np.bincount(groups), groups.argsort(kind="stable")
    starts = sizes.cumsum() - sizes
    for alike in members_of(sizes):
        if size := sizes[alike[0]]:
            yield alike, rows[starts[alike, None] + np.arange(size)]


def measure_some(rows: Rows, index: Integers, pooled: bool) -> Moments:
    """The moments of the rows at `index`, copied a bounded number at a time."""
    step = max(2 * rows.width, GATHER_BYTES // (8 * rows.width))
    parts = (
        Moments.of_rows(rows.take(index[part]), pooled, owned=True)
        for part in spans(len(index), step)
    )
    return reduce(add, parts)


def merged(parts: Sequence[Moments]) -> Moments:
    return parts[0].plus(*parts[1:])


def complements(
    parts: Sequence[Any],
    measure: Callable[[Sequence[Any]], Moments] = merged,
    rest: Moments | None = None,
) -> Iterator[Moments]:
    """For each part in turn, the moments of all the others and of `rest`.

    Halving takes few merges, and unlike subtraction it keeps a constant column exactly constant.
    """
    if len(parts) == 1:
        assert rest is not None
        yield rest
        return
    half = len(parts) // 2
    for inside, outside in ((parts[:half], parts[half:]), (parts[half:], parts[:half])):
        others = measure(outside)
        yield from complements(inside, measure, others if rest is None else rest + others)


def training_moments(rows: Rows, tests: Sequence[Integers], pooled: bool) -> Iterator[Moments]:
    """For each test set, the moments of all other rows."""
    untested = np.ones(len(rows), bool)
    untested[np.concatenate(tests)] = False
    rest = measure_some(rows, np.flatnonzero(untested), pooled) if untested.any() else None
    if len(tests) == 1 and rest is None:
        return iter([])
    if len(tests) <= 20:
        return complements([measure_some(rows, test, pooled) for test in tests], rest=rest)
    return complements(tests, lambda some: measure_some(rows, np.concatenate(some), pooled), rest)
