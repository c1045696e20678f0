"""Sample rows by their content, so that neither their order nor their batches matter.

Each row's key is a hash of its values, and a sample is the rows with the lowest keys: bottom-k
sampling. The lowest keys of a table are among the lowest of its parts, so samples merge exactly.
"""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.blocks import block_rows, take_rows, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.stand_ins import Sparse
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.types import Array, Floats, Integers, Labels

# With more copies of each row than this on average, the columns are taken to be categorical.
CODED_COPIES = 5


@functools.lru_cache(8)
def _multipliers(width: int) -> Integers:
    return scrambled(np.arange(width), 0) | np.uint64(1)


def scrambled(keys: Integers, seed: int) -> Integers:
    """A repeatable random number for each key (SplitMix64)."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.uint64((seed + 1) * 0xD1B54A32D192ED03 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


@functools.lru_cache(32)
def spread_out(count: int, size: int) -> Integers:
    """A jittered systematic sample of `size` positions out of `count`."""
    jitter = scrambled(np.arange(size), 0) % np.uint64(count // size)
    return np.arange(size) * count // size + jitter.astype(np.intp)


def spread_over_classes(rows: Rows, size: int) -> Integers:
    """The positions from `spread_out`, plus more of any class that has too few."""
    index, quota = spread_out(len(rows), size), size // (4 * rows.class_count)
    short = np.bincount(rows.codes[index], minlength=rows.class_count) < quota
    if not short.any():
        return index
    rare = np.flatnonzero(short.take(rows.codes))
    sizes = np.bincount(rows.codes[rare]).astype(np.uint64)[rows.codes[rare]]
    return np.union1d(index, rare[scrambled(rare, 0) % sizes < quota])


def row_keys(values: Array, distinct: bool = True) -> Integers:
    """A hash of each row. Unless `distinct`, it is quicker, and rows of small integers may tie."""
    count, width = values.shape
    keys, multipliers = np.empty(count, np.uint64), _multipliers(width)
    row_size = values.matrix.nnz // max(count, 1) + 1 if isinstance(values, Sparse) else width

    def sums(part: slice) -> Any:
        if not isinstance(values, Sparse):
            bits = _bits(to_host(values[part, ...]), distinct)
            return np.einsum("ij,j->i", bits, multipliers, order="F" if width < 8 else "K")
        # A zero adds nothing, so these are the keys of the same rows made dense.
        block = values.block(part)
        block.data = _bits(block.data.astype(values.dtype, copy=False), distinct)
        return block @ multipliers

    def fill(part: slice) -> None:
        keys[part] = sums(part) + multipliers[0]

    in_parallel(fill, spans(count, block_rows(values, 8 * row_size, 1)), 32 * count * row_size)
    return keys


def _bits(values: Array, distinct: bool) -> Array:
    bits = values.astype(np.float64, copy=False).view(np.uint64)
    return bits ^ (bits >> np.uint64(32)) if distinct else bits


def draw(rows: Rows, size: int) -> Rows:
    """The `size` rows with the lowest keys, and the lowest few of each class, however small.

    Exact copies become one row with their summed weight. So drawing from samples that were joined
    gives the sample of all their rows.
    """
    keys, wanted = row_keys(rows.values, distinct=False), 2 * size
    while True:
        index = lowest(rows, keys, wanted)
        distinct, weights = _collapsed(rows, index, keys[index])
        if len(index) == len(rows) or len(distinct) * wanted >= len(index) * size:
            ranked = replace(rows, codes=rows.codes[distinct])
            chosen = lowest(ranked, np.arange(len(distinct)), size)
            return _weighted(rows.take(distinct[chosen]), weights[chosen], (weights > 1).any())
        wanted *= 8


def _quota(rows: Rows, size: int) -> int:
    return max(4, size // (4 * rows.class_count))


def are_coded_levels(distinct: int, count: float) -> bool:
    """Whether the data look categorical, so that equal rows are samples and not duplicates."""
    return CODED_COPIES * distinct < count


def without_copies(rows: Rows) -> Rows:
    """Merge duplicate rows, and add their weights."""
    index, weights = _collapsed(rows, np.arange(len(rows)), row_keys(rows.values, distinct=False))
    return _weighted(rows.take(index), weights, len(index) < len(rows))


def lowest(rows: Rows, keys: Integers, size: int) -> Integers:
    """The positions of the `size` lowest keys and of each class's lowest few, with ties."""
    if len(rows) <= size:
        return np.arange(len(rows))
    chosen = keys <= np.partition(keys, size - 1)[size - 1]
    quota = _quota(rows, size)
    short = np.bincount(rows.codes[chosen], minlength=rows.class_count) < quota
    if short.any():
        index = np.flatnonzero(short[rows.codes])
        index = index[np.lexsort((keys[index], rows.codes[index]))]
        codes = rows.codes[index]
        last = np.minimum(codes.searchsorted(codes) + quota, codes.searchsorted(codes, "right"))
        chosen[index[keys[index] <= keys[index[last - 1]]]] = True
    return np.flatnonzero(chosen)


def _collapsed(rows: Rows, index: Integers, keys: Integers) -> tuple[Integers, Floats]:
    """The positions and weights of the distinct rows among `index`, in the order of their keys."""
    order = keys.argsort()
    index, keys = index[order], keys[order]
    is_new = np.append(True, keys[1:] != keys[:-1])
    if len(tied := np.flatnonzero(~(is_new & np.append(is_new[1:], True)))):
        at = index[tied]
        hashes = row_keys(take_rows(rows.values, at))
        replicates = [] if rows.replicates is None else [rows.replicates[at]]
        identity = np.array([*replicates, rows.codes[at], hashes, keys[tied]], np.uint64)
        if (np.diff(identity).any(axis=0) > is_new[tied[1:]]).any():
            order = np.lexsort(identity)
            index[tied] = at[order]
            is_new[tied[1:]] = np.diff(identity[:, order]).any(axis=0)
    starts = np.flatnonzero(is_new)
    given = np.ones(len(index)) if rows.weights is None else rows.weights[index]
    weights = np.add.reduceat(given, starts)
    return index[starts[weights > 0]], weights[weights > 0]


def _weighted(rows: Rows, weights: Floats, has_copies: Any) -> Rows:
    return replace(rows, weights=weights) if has_copies or rows.weights is not None else rows


class Cutoff(NamedTuple):
    """The highest key in a full sample. Later rows above it can be skipped."""

    key: Any
    ample: Labels | None  # the classes whose quota is already filled

    @classmethod
    def of(cls, sample: Rows, size: int) -> "Cutoff | None":
        """From a sample that `draw` gave. None if it is not yet full."""
        if len(sample) < size:
            return None
        key = row_keys(take_rows(sample.values, np.array([size - 1])), distinct=False)[0]
        counts = np.bincount(sample.codes[:size], minlength=sample.class_count)
        ample = None if sample.classes is None else sample.classes[counts >= _quota(sample, size)]
        return cls(key, ample)

    def candidates(self, rows: Rows) -> Rows:
        may_enter = row_keys(rows.values, distinct=False) <= self.key
        if rows.classes is not None and self.ample is not None:
            ample = {*self.ample.tolist()}
            is_short = np.array([label not in ample for label in rows.classes.tolist()])
            if is_short.any():
                may_enter |= is_short[rows.codes]
        return rows.take(np.flatnonzero(may_enter))
