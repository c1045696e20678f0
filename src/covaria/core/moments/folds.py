"""Deal rows into folds, and get each fold's complement by merging alone."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.moments.moments import Moments
from covaria.core.types import Integers

# Up to this many values, rows are dealt by their content, and beyond it by their position.
CONTENT_VALUES = 2_000_000
GATHER_BYTES = 2**24


def assign_folds(rows: Rows, count: int, seed: int | np.random.Generator | None) -> Integers:
    """Each row's fold: shuffled, stratified, and with repeat readings of a sample together.

    With fewer samples than `count` there are fewer folds.
    """
    units = rows.replicates if rows.replicates is not None else _by_content(rows, count)
    codes = rows.codes
    if units is not None:
        units = np.unique(units, return_inverse=True)[1]
        codes = np.full(units.max() + 1, rows.class_count, rows.codes.dtype)
        np.minimum.at(codes, units, rows.codes)
    order = np.random.default_rng(seed).permutation(len(codes))
    folds = np.empty(len(codes), np.int32)
    folds[order[codes[order].argsort(kind="stable")]] = np.arange(len(codes)) % count
    return folds if units is None else folds[units]


def _by_content(rows: Rows, count: int) -> Integers | None:
    """Number the rows in a way that ignores their order and units, and joins exact copies."""
    if len(rows) * rows.values.shape[1] > CONTENT_VALUES:
        return None
    weights = rows.frequencies / rows.frequencies.sum()
    with np.errstate(all="ignore"):
        squares = to_host(rows.values).astype(np.float64)
        squares -= squares[0].copy()
        squares -= weights @ squares
        squares *= squares
        variances = weights @ squares
        keys = squares @ np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
    order = np.lexsort((keys, rows.codes))
    is_new = (np.diff(keys[order]) > 1e-12 * keys[order[1:]]) | (np.diff(rows.codes[order]) != 0)
    units = np.empty(len(rows), np.intp)
    units[order] = np.concatenate([[0], is_new.cumsum()])
    # In a table of a few coded levels, equal rows are different samples.
    return units if units.max() >= max(count, len(rows) / 5) else None


def members_of(folds: Integers) -> list[Integers]:
    order = np.argsort(folds, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(folds[order])) + 1)


def measure_some(rows: Rows, index: Integers, pooled: bool) -> Moments:
    """The moments of the rows at `index`, gathered a bounded number at a time."""
    step = max(2 * rows.values.shape[1], GATHER_BYTES // (8 * rows.values.shape[1]))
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
