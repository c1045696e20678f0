"""Sparse rows, centred implicitly: the means are taken from each product, not from the rows.

With m the mean of the n rows X, `(X - m) v = X v - (m . v)` and the scatter is `X'X - n m m'`.
That costs digits only in a column whose mean exceeds its deviation. Such a column is more than half
nonzero, so it is centred explicitly, which at most doubles its entries.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.stand_ins import Sparse, transposed
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.errors import check_matrices
from covaria.core.lazy import cached_property
from covaria.core.moments.span import RowSpan
from covaria.core.types import Floats

# A sparse product takes about as long for a pair of entries as BLAS does for this many.
SPARSE_COST = 130
BLOCK_ENTRIES, PANELS = 2**20, 8


def product_costs(values: Sparse) -> tuple[float, float]:
    """What the scatter costs by sparse products and by dense blocks, in BLAS's multiply-adds."""
    count, width = values.shape
    lengths = np.diff(values.matrix.indptr).astype(np.float64)
    return SPARSE_COST * float(np.square(lengths).sum()), count * width**2


def _members(rows: Rows, part: slice, factors: Floats) -> Any:
    """A sparse rows-by-classes indicator matrix, scaled by `factors`."""
    from scipy.sparse import csr_array

    starts = np.arange(len(factors) + 1, dtype=np.int32)
    return csr_array((factors, rows.codes[part], starts), shape=(len(factors), rows.class_count))


def _class_sums(rows: Rows, part: slice, block: Any, data: Any, weights: Floats) -> Floats:
    """Each class's weighted column sums of `data`, which replaces the block's nonzeros."""
    places = transposed(block)
    places.data = data
    if rows.class_count == 1:
        return np.asarray(places @ weights)[None]
    return np.asarray((_members(rows, part, weights).T.tocsr() @ places.T).toarray())


class Anchored:
    """Sparse rows, centred only in mostly nonzero columns. `anchors + steps` are the means."""

    def __init__(self, rows: Rows) -> None:
        from scipy.sparse import csr_array

        self.rows, self.weights = rows, rows.frequencies
        self.counts = np.bincount(rows.codes, self.weights, rows.class_count).astype(np.float64)
        divisors = np.where(self.counts > 0, self.counts, 1.0)[:, None]
        self.anchors: Any = csr_array((rows.class_count, rows.width))
        fill: Any = 0
        sums: Any = 0
        for part, block in self.blocks():
            weights = self.weights[part]
            sums += _class_sums(rows, part, block, block.data, weights)
            fill += _class_sums(rows, part, block, np.ones(block.nnz), np.sign(weights))
        sizes = np.bincount(rows.codes, self.weights > 0, rows.class_count)
        filled, steps = 2 * fill > sizes[:, None], sums / divisors
        # The second round makes a constant column's anchor exact, and so its scatter zero.
        for _ in range(2 if filled.any() else 0):
            self.anchors = csr_array((self.anchors + steps) * filled)
            steps = self.sums(1) / divisors
        self.steps: Floats = steps
        self.means: Floats = self.anchors + self.steps

    def blocks(self, entries: int = BLOCK_ENTRIES // 4) -> Iterator[tuple[slice, Any]]:
        values = self.rows.values
        for part in values.parts(max(entries, self.anchors.shape[0] * values.shape[1])):
            block = values.block(part)
            block.data = block.data.astype(np.float64, copy=False)
            if self.anchors.nnz:
                block = block - _members(self.rows, part, np.ones(block.shape[0])) @ self.anchors
            yield part, block

    def sums(self, power: int) -> Any:
        return sum(
            _class_sums(self.rows, part, block, block.data**power, self.weights[part])
            for part, block in self.blocks()
        )

    def squares(self) -> Floats:
        """Each class's sums of squared deviations from its means."""
        return np.asarray(np.maximum(self.sums(2) - self.counts[:, None] * self.steps**2, 0))

    def scatter(self) -> Floats:
        """Pooled within the classes."""
        width = self.rows.width
        lower, roots = np.zeros((width, width)), self.steps * np.sqrt(self.counts)[:, None]
        # A block is copied once, and again by each thread.
        entries = min(BLOCK_ENTRIES, max(2**16, self.rows.values.matrix.nnz // 4))
        for part, block in self.blocks(entries):
            if self.rows.weights is not None:
                block.data = block.data * np.sqrt(self.weights[part]).repeat(np.diff(block.indptr))
            _add_lower(lower, Sparse(transposed(block)), block)
        for panel in _panels(width):
            lower[panel, : panel.stop] -= roots[:, panel].T @ roots[:, : panel.stop]
        return _mirrored(lower)


def _panels(size: int) -> list[slice]:
    return spans(size, max(64, min(-(-size // PANELS), 2**19 // size)))


def _add_lower(lower: Floats, left: Sparse, right: Any) -> None:
    """Add a symmetric product's lower triangle, by panels, which nearly halves the work."""

    def add(panel: slice) -> None:
        lower[panel, : panel.stop] += (left.block(panel) @ right[:, : panel.stop]).toarray()

    in_parallel(add, _panels(len(lower))[::-1], SPARSE_COST * right.nnz)


def _mirrored(lower: Floats) -> Floats:
    for panel in _panels(len(lower)):
        lower[: panel.start, panel] = lower[panel, : panel.start].T
        lower[panel, panel] = np.tril(lower[panel, panel]) + np.tril(lower[panel, panel], -1).T
    return lower


@dataclass(frozen=True, eq=False)
class SparseSpan(RowSpan):
    """A `RowSpan` whose vectors are a sparse matrix minus one of rank K, for K classes."""

    anchored: Anchored

    @cached_property
    def _shares(self) -> list[list[tuple[slice, Any, Any]]]:
        """For each thread: blocks of rows, each with its place and its transpose."""
        (count, width), entries = self.rows.values.shape, self.rows.values.matrix.nnz
        threads = len(shares(count, 64 * entries))
        size = BLOCK_ENTRIES if self.anchored.anchors.nnz else entries // threads + 1
        # Short rows are slow to loop over, so they are turned into long columns.
        is_short = entries < 20 * count and count > 2 * width
        blocks = []
        for part, block in self.anchored.blocks(size):
            columns = transposed(block).tocsr() if is_short else transposed(block)
            blocks.append((part, columns.T if is_short else block, columns))
        return [blocks[first::threads] for first in range(min(threads, len(blocks)))]

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self.anchored.weights)[:, None]

    @cached_property
    def _classes(self) -> Any:
        return _members(self.rows, slice(None), np.ones(len(self.rows))).T

    def products(self, rows: Floats) -> Floats:
        scaled, count = np.ascontiguousarray((rows * self.scaling).T), len(self.rows)
        results = np.empty((count + len(self.means) - 1, len(rows)))
        results[count:] = (self.means[1:] - self.means[0]) @ scaled
        lowering = self.anchored.steps @ scaled

        def fill(blocks: list[tuple[slice, Any, Any]]) -> None:
            for part, block, _ in blocks:
                own = lowering if len(lowering) == 1 else lowering[self.rows.codes[part]]
                np.multiply(block @ scaled - own, self._roots[part], out=results[part])

        in_parallel(fill, self._shares)
        return results.T

    def combine(self, coefficients: Floats, out: Floats | None = None) -> Floats:
        combined = np.empty((len(coefficients), self.rows.width)) if out is None else out
        count, gaps = len(self.rows), self.means[1:] - self.means[0]
        for some in spans(len(coefficients), max(8, 2**18 // self.rows.width)):
            mixes = np.ascontiguousarray(coefficients[some, :count].T * self._roots)
            total: Any = sum(in_parallel(partial(_combined, mixes), self._shares))
            total = total.T - (self._classes @ mixes).T.dot(self.anchored.steps)
            if len(gaps):
                total += coefficients[some, count:] @ gaps
            combined[some] = total * self.scaling
        return combined

    def gram(self) -> Floats:
        from scipy.sparse import vstack

        count, anchored = len(self.rows), self.anchored
        check_matrices(1, count)
        near: Any = vstack([block for _, block in anchored.blocks()], "csr")
        near.data *= self._roots[:, 0].repeat(np.diff(near.indptr))
        near.data *= 1.0 if self.inverse_scales is None else self.inverse_scales[near.indices]
        steps, codes = anchored.steps * self.scaling, self.rows.codes
        lower = np.zeros((count + len(steps) - 1,) * 2)
        _add_lower(lower[:count, :count], Sparse(near), near.T.tocsr())
        cross = near @ steps.T - self._roots * (steps @ steps.T / 2)[codes]
        for panel in _panels(count):
            lower[panel, :count] -= cross[panel][:, codes] * self._roots.T
            lower[panel, :count] -= cross.T[codes[panel]] * self._roots[panel]
        if len(steps) > 1:
            lower[count:] = self.products((self.means[1:] - self.means[0]) * self.scaling)
        return _mirrored(lower)


def _combined(mixes: Floats, blocks: list[tuple[slice, Any, Any]]) -> Any:
    return sum(columns @ mixes[part] for part, _, columns in blocks)
