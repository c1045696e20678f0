"""Draw rows by their content, so that neither their order nor their batches matter."""

import functools
from dataclasses import replace

import numpy as np

from covaria.core.arrays.blocks import block_rows, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sparse import Sparse
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.types import Array, Integers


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


def row_keys(values: Array, distinct: bool = True) -> Integers:
    """A hash of each row. Unless `distinct`, it is quicker, and rows of small integers may tie."""
    count, width = values.shape
    keys, multipliers = np.empty(count, np.uint64), _multipliers(width)

    if isinstance(values, Sparse):
        # A zero adds nothing, so these are the keys of the same rows made dense.
        matrix = values.matrix
        terms = _bits(matrix.data.astype(values.dtype), distinct) * multipliers[matrix.indices]
        keys[:] = np.diff(np.append(np.uint64(0), terms.cumsum())[matrix.indptr]) + multipliers[0]
        return keys

    def fill(share: slice) -> None:
        for part in spans(share.stop, block_rows(values, 16 * width, least=1), share.start):
            bits = _bits(to_host(values[part, ...]), distinct)
            keys[part] = np.einsum("ij,j->i", bits, multipliers) + multipliers[0]

    in_parallel(fill, shares(count, 32 * count * width))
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
        distinct = _collapsed(rows.take(index), keys[index])
        if len(index) == len(rows) or len(distinct) * wanted >= len(index) * size:
            return distinct.take(lowest(distinct, np.arange(len(distinct)), size))
        wanted *= 8


def without_copies(rows: Rows) -> Rows:
    """Exact copies as one row with their summed weight."""
    return _collapsed(rows, row_keys(rows.values, distinct=False))


def lowest(rows: Rows, keys: Integers, size: int) -> Integers:
    """The positions of the rows that `draw` chooses among, with all that tie."""
    if len(rows) <= size:
        return np.arange(len(rows))
    chosen = keys <= np.partition(keys, size - 1)[size - 1]
    quota = max(4, size // (4 * rows.class_count))
    short = np.bincount(rows.codes[chosen], minlength=rows.class_count) < quota
    if short.any():
        index = np.flatnonzero(short[rows.codes])
        index = index[np.lexsort((keys[index], rows.codes[index]))]
        codes = rows.codes[index]
        last = np.minimum(codes.searchsorted(codes) + quota, codes.searchsorted(codes, "right"))
        chosen[index[keys[index] <= keys[index[last - 1]]]] = True
    return np.flatnonzero(chosen)


def _collapsed(rows: Rows, keys: Integers) -> Rows:
    """In the order of their keys, without those of no weight."""
    replicates = [] if rows.replicates is None else [rows.replicates]
    identity = np.array([*replicates, rows.codes, row_keys(rows.values), keys], np.uint64)
    order = np.lexsort(identity)
    starts = np.flatnonzero(np.append(True, np.diff(identity[:, order]).any(axis=0)))
    weights = np.add.reduceat(rows.frequencies[order], starts)
    kept = rows.take(order[starts[weights > 0]])
    return (
        kept
        if (weights == 1).all() and rows.weights is None
        else replace(kept, weights=weights[weights > 0])
    )
