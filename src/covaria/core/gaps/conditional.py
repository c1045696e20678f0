"""The Gaussian distribution of a row's missing values ("gaps"), given its measured ones.

Let P be the precision matrix, g a row's gaps, and x its deviation from the mean, with the gaps at
0. The gaps then have the covariance V = (P_gg)^-1 and the mean -V (P x)_g. So a row with k gaps
takes one k x k inverse. Where P is a multiple of the identity less a matrix of rank r, Woodbury's
identity gives the same from an r x r inverse. Rows with equally many gaps are inverted together.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.lazy import cached_property
from covaria.core.records import record
from covaria.core.types import Flags, Floats, Integers

BATCH_VALUES = 2**17
# Up to this size, the sweep operator on the whole stack is quicker than LAPACK on each.
SWEPT_SIZE = 12


@dataclass(frozen=True, eq=False)
class GapBatch:
    """Rows with equally many gaps. The last axis has length 1 if all share one pattern."""

    rows: Integers
    columns: Integers  # gaps by rows
    groups: Integers
    width: int

    @cached_property
    def cells(self) -> Integers:
        """Where the gaps lie in the flattened table."""
        return self.rows * self.width + self.columns

    @cached_property
    def pairs(self) -> Integers:
        """Where each pair of gaps lies in the flattened stack of the groups' matrices."""
        return ((self.groups * self.width + self.columns) * self.width)[:, None] + self.columns


class Gaps(NamedTuple):
    """Where some rows have gaps, and which group's precision each row takes."""

    flags: Flags
    groups: Integers
    batches: list[GapBatch]

    @classmethod
    def of(cls, flags: Flags, codes: Integers, group_count: int) -> Self:
        """There is one group for all the classes in `codes`, or one for each."""
        groups = codes.astype(np.intp) if group_count > 1 else np.zeros(len(flags), np.intp)
        counts, batches = np.count_nonzero(flags, axis=1), []
        patterns, width = defaultdict(list), flags.shape[1]
        for row in np.flatnonzero(counts > SWEPT_SIZE).tolist():
            patterns[groups[row], flags[row].tobytes()].append(row)
        for rows in (np.array(shared) for shared in patterns.values() if len(shared) > 1):
            batches.append(
                GapBatch(rows, np.flatnonzero(flags[rows[0]])[:, None], groups[rows[:1]], width)
            )
            counts[rows] = 0
        for count in (1 + np.flatnonzero(np.bincount(counts)[1:])).tolist():
            members = np.flatnonzero(counts == count)
            for part in spans(len(members), max(1, BATCH_VALUES // count**2)):
                rows = members[part]
                columns = np.flatnonzero(flags.take(rows, axis=0)).reshape(-1, count)
                columns -= width * np.arange(len(rows))[:, None]
                batches.append(GapBatch(rows, columns.T.copy(), groups[rows], width))
        return cls(flags, groups, batches)

    def zeroed(self, values: Floats) -> Floats:
        """A copy with the gaps at 0. It is several times as quick as `np.where`."""
        zeroed = np.array(values, np.float64, order="C")
        for batch in self.batches:
            zeroed.ravel()[batch.cells] = 0
        return zeroed


def invert(blocks: Floats) -> tuple[Floats, Floats | None]:
    """Inverses of positive definite matrices, stacked on the last axis.

    Many small ones are swept in place (Goodnight 1979), and then their pivots are returned too.
    """
    size, _, count = blocks.shape
    if size > SWEPT_SIZE or count < size**2:
        return np.linalg.inv(blocks.transpose(2, 0, 1)).transpose(1, 2, 0), None
    pivots = np.empty((size, count))
    for at in range(size):
        line = blocks[at].copy()
        pivots[at] = 1 / line[at]
        scaled = line * pivots[at]
        blocks -= line[:, None] * scaled
        blocks[at] = blocks[:, at] = scaled
        blocks[at, at] = -pivots[at]
    return np.negative(blocks, out=blocks), pivots


@record("dense matrices", "matrices")
class Dense:
    """A symmetric matrix for each group."""

    matrices: Floats

    def power(self, exponent: float) -> "Dense":
        values, vectors = np.linalg.eigh(self.matrices)
        return Dense((vectors * values[:, None] ** exponent) @ vectors.mT)

    def times(self, rows: Floats, groups: Integers) -> Floats:
        """Each row times its group's matrix."""
        if len(self.matrices) == 1:
            return np.asarray(rows @ self.matrices[0])
        products = np.empty_like(rows)
        for group, matrix in enumerate(self.matrices):
            members = np.flatnonzero(groups == group)
            products[members] = rows[members] @ matrix
        return products

    def given(self, gaps: Gaps) -> "DenseConditional":
        """The conditional distribution of the gaps, taking these matrices as precisions."""
        return DenseConditional(self, gaps)


@record("low-rank matrix", "axes values floor")
class LowRank:
    """The one matrix `floor * I + axes.T @ diag(values - floor) @ axes`, for a wide table."""

    axes: Floats  # orthonormal eigenvectors, as rows
    values: Floats  # their eigenvalues
    floor: float  # the eigenvalue of every other direction

    @property
    def matrices(self) -> Floats:
        return self.times(np.eye(self.axes.shape[1]))[None]

    def power(self, exponent: float) -> "LowRank":
        return LowRank(self.axes, self.values**exponent, self.floor**exponent)

    def times(self, rows: Floats, groups: Integers | None = None) -> Floats:
        excess = (rows @ self.axes.T * (self.values - self.floor)) @ self.axes
        return np.asarray(self.floor * rows + excess)

    def given(self, gaps: Gaps) -> "LowRankConditional":
        """The conditional distribution of the gaps, taking this matrix as the precision."""
        return LowRankConditional(self, gaps)


class DenseConditional:
    """Each row's conditional covariance V."""

    def __init__(self, precision: Dense, gaps: Gaps) -> None:
        self.precision, self.gaps = precision, gaps
        self.solved = [
            (each, *invert(precision.matrices.take(each.pairs))) for each in gaps.batches
        ]

    @property
    def log_determinants(self) -> Floats:
        found = np.zeros(len(self.gaps.flags))
        for batch, _, pivots in self.solved:
            if pivots is None:
                blocks = self.precision.matrices.take(batch.pairs).transpose(2, 0, 1)
                found[batch.rows] = -np.linalg.slogdet(blocks)[1]
            else:
                found[batch.rows] = np.log(pivots).sum(axis=0)
        return found

    def expected(self, deviations: Floats) -> Floats:
        """The deviations, with each gap at its conditional mean."""
        filled = self.gaps.zeroed(deviations)
        gradients = self.precision.times(filled, self.gaps.groups)
        for batch, covariances, _ in self.solved:
            slopes = -gradients.take(batch.cells)
            if covariances.shape[2] == 1:
                filled.ravel()[batch.cells] = covariances[:, :, 0] @ slopes
            else:
                filled.ravel()[batch.cells] = np.einsum("ijm,jm->im", covariances, slopes)
        return filled

    def traces(self, matrix: Floats) -> Floats:
        """For each row, the trace of V M_gg."""
        traces = np.zeros(len(self.gaps.flags))
        for batch, covariances, _ in self.solved:
            traces[batch.rows] = np.einsum("ijm,ijm->m", covariances, matrix.take(batch.pairs))
        return traces

    def summed(self, weights: Floats) -> Floats:
        """For each group, the weighted sum of its rows' V, each in the place of its gaps."""
        sums = np.zeros(self.precision.matrices.size)
        for batch, covariances, _ in self.solved:
            copies = weights[batch.rows] if len(batch.groups) > 1 else weights[batch.rows].sum()
            sums += np.bincount(batch.pairs.ravel(), (covariances * copies).ravel(), len(sums))
        return sums.reshape(self.precision.matrices.shape)


class LowRankConditional:
    """With P = f (I - A S A'), for axes A and diagonal S, it holds each row's gains f V A_g."""

    def __init__(self, precision: LowRank, gaps: Gaps) -> None:
        self.precision, self.gaps = precision, gaps
        self.shares = 1 - precision.values / precision.floor
        self.log_determinants = -np.count_nonzero(gaps.flags, axis=1) * np.log(precision.floor)
        self.solved: list[tuple[GapBatch, Floats]] = []
        for batch in gaps.batches:
            axes = precision.axes.T[batch.columns.T]
            _, count, rank = axes.shape
            if count <= rank:
                matrices = np.eye(count) - (axes * self.shares) @ axes.mT
                gains = np.linalg.solve(matrices, axes)
            else:
                matrices = np.eye(rank) - (axes * self.shares).mT @ axes
                gains = axes @ np.linalg.inv(matrices)
            self.log_determinants[batch.rows] -= np.linalg.slogdet(matrices)[1]
            self.solved.append((batch, gains))

    def expected(self, deviations: Floats) -> Floats:
        """The deviations, with each gap at its conditional mean."""
        filled = self.gaps.zeroed(deviations)
        scores = filled @ self.precision.axes.T * self.shares
        for batch, gains in self.solved:
            filled.ravel()[batch.cells] = (gains @ scores[batch.rows, :, None])[:, :, 0].T
        return filled

    def traces(self, factor: Floats) -> Floats:
        """For each row, the trace of V M_gg, where M is `factor @ axes`."""
        traces = np.zeros(len(self.gaps.flags))
        for batch, gains in self.solved:
            traces[batch.rows] = np.einsum("mkr,mkr->m", gains, factor[batch.columns.T])
        return traces / self.precision.floor


Matrix: TypeAlias = Dense | LowRank
Conditional: TypeAlias = DenseConditional | LowRankConditional


def conditionals(
    precision: Matrix, flags: Flags, codes: Integers
) -> Iterator[tuple[slice, Conditional]]:
    """The conditional distribution of the gaps, in blocks of rows of a few megabytes."""
    counts = np.count_nonzero(flags, axis=1)
    if isinstance(precision, Dense):
        held, group_count = counts @ counts, len(precision.matrices)
    else:
        held, group_count = counts.sum() * len(precision.axes), 1
    step = 16 * BATCH_VALUES * len(flags) // (flags.size + held + 1)
    for rows in spans(len(flags), max(1, int(step))):
        yield rows, precision.given(Gaps.of(flags[rows], codes[rows], group_count))
