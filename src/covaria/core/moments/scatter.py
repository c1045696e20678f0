"""The classes' centred scatter, stored as matrices, as diagonals, or as the rows themselves."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.stand_ins import Sparse
from covaria.core.errors import InputError, check_matrices
from covaria.core.lazy import cached_property
from covaria.core.moments.implicit import Anchored, SparseSpan
from covaria.core.moments.scan import scan
from covaria.core.moments.span import RowSpan, column_statistics
from covaria.core.records import record
from covaria.core.types import Array, Floats, Integers

# With more columns than this and than rows, the rows are smaller than their scatter.
WIDE_COLUMNS = 32
# A matrix of up to this size is cheap to store and to solve.
SMALL_SIZE = 512
SMALL_BYTES = 2**24
# Rows are rotated in sets of up to this many, so that the cost is linear in their number.
MOST_ROTATED = 512


def is_wide(count: int, width: int) -> bool:
    return width > WIDE_COLUMNS and count <= width


def stays_sparse(values: Array) -> bool:
    """Whether these are sparse rows that take less room than the smaller of their two products."""
    size = min(values.shape)
    return isinstance(values, Sparse) and size > SMALL_SIZE and 8 * size**2 > values.nbytes


def may_be_dense(values: Array) -> bool:
    """Whether a dense factor of these rows' scatter is small, or not much larger than they are."""
    size = 8 * min(values.shape) * values.shape[1]
    return not isinstance(values, Sparse) or size <= max(SMALL_BYTES, 2 * values.nbytes)


class Scatter(ABC):
    squares: Floats  # the diagonals: a row for each class, or one row if pooled

    @abstractmethod
    def matrices(self, pooled: bool = False) -> Floats:
        """A matrix for each class, or a stack of one."""

    def times(self, matrix: Floats) -> Floats:
        """The pooled scatter times `matrix`."""
        return np.asarray(self.matrices(pooled=True)[0] @ matrix)

    def unlabelled(self, mean: Floats, between: Floats) -> "Scatter":
        """The total scatter about `mean`. The class means add `between.T @ between`."""
        return MatrixScatter(self.matrices(pooled=True) + between.T @ between)

    @abstractmethod
    def selected(self, columns: Integers) -> "Scatter": ...

    def mapped(self, centre: Floats, matrix: Floats) -> "Scatter":
        """The scatter of `(X - centre) @ matrix`."""
        return MatrixScatter(matrix.T @ self.matrices() @ matrix)

    def terms(self, pooled: bool) -> Floats:
        """What a merge adds up: the matrices, or in a diagonal form their diagonals."""
        return self.matrices(pooled)

    def span(self, inverse_scales: Floats | None) -> RowSpan | None:
        """The centred rows, if the scatter is stored as rows."""
        return None

    def without_rows(self) -> "Scatter":
        """The same scatter, in a form from which no row can be read."""
        return self


@record("scatter squares", "squares")
class SquaresOnly(Scatter):
    """Only the diagonals of a scatter, for a compact model that just scores rows."""

    squares: Floats

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            "This needs the covariance of the fitted rows, which the model no longer has: it was "
            "made compact, or saved after a fit to a large sparse table. Fit it again."
        )

    matrices = selected = _refuse


@record("scatter diagonals", "diagonals width")
class DiagonalScatter(Scatter):
    """The scatter of classes whose columns are taken to be uncorrelated."""

    diagonals: Floats  # classes by columns; or one column, where the classes are spheres
    width: int

    @cached_property
    def squares(self) -> Floats:  # type: ignore[override]
        return np.broadcast_to(self.diagonals, (len(self.diagonals), self.width))

    def terms(self, pooled: bool) -> Floats:
        return self.squares

    def matrices(self, pooled: bool = False) -> Floats:
        squares = self.squares.sum(axis=0, keepdims=True) if pooled else self.squares
        check_matrices(len(squares), self.width, "Read the variances in place of the matrices")
        return squares[:, :, None] * np.eye(self.width)

    def selected(self, columns: Integers) -> Scatter:
        return DiagonalScatter(self.squares[:, columns], len(columns))


def scatter_of(terms: Floats) -> Scatter:
    """The reverse of `Scatter.terms`."""
    return MatrixScatter(terms) if terms.ndim == 3 else DiagonalScatter(terms, terms.shape[1])


@record("scatter matrices", "stack")
class MatrixScatter(Scatter):
    stack: Floats  # a matrix for each class, or one pooled

    def __post_init__(self) -> None:
        self.stack.setflags(write=False)

    @cached_property
    def squares(self) -> Floats:  # type: ignore[override]
        return np.maximum(self.stack.diagonal(0, 1, 2), 0.0)

    def matrices(self, pooled: bool = False) -> Floats:
        return self.stack.sum(0, keepdims=True) if pooled and len(self.stack) > 1 else self.stack

    def selected(self, columns: Integers) -> Scatter:
        return MatrixScatter(self.stack[:, columns[:, None], columns])


@record("scatter rows", "rows means squares")
class RowScatter(Scatter):
    rows: Rows
    means: Floats
    squares: Floats

    def matrices(self, pooled: bool = False) -> Floats:
        check_matrices(1 if pooled else len(self.means), self.means.shape[1])
        return scan(self.rows, pooled).scatter

    def times(self, matrix: Floats) -> Floats:
        deviations = self.rows.values - self.means[self.rows.codes]
        return np.asarray(deviations.T @ (deviations @ matrix * self.rows.frequencies[:, None]))

    def unlabelled(self, mean: Floats, between: Floats) -> Scatter:
        rows = self.rows.unlabelled()
        return type(self)(rows, mean[None], (self.squares.sum(0) + (between**2).sum(0))[None])

    def selected(self, columns: Integers) -> Scatter:
        return self._of(self.rows.values[:, columns])

    def mapped(self, centre: Floats, matrix: Floats) -> Scatter:
        return self._of((self.rows.values - centre) @ matrix)

    def _of(self, values: Array) -> Scatter:
        rows = replace(self.rows, values=values, features=None)
        if is_wide(*values.shape):
            return held_scatter(rows)[1]
        return MatrixScatter(scan(rows, pooled=False).scatter)

    def span(self, inverse_scales: Floats | None) -> RowSpan:
        return RowSpan(self.rows, self.means, inverse_scales)

    def without_rows(self) -> Scatter:
        if not may_be_dense(self.rows.values):
            return SquaresOnly(self.squares)
        if len(self.rows) > len(self.means) * self.rows.width:
            return MatrixScatter(scan(self.rows, pooled=False).scatter)
        return RowScatter(rotated_rows(self.rows, self.means), self.means, self.squares)


@dataclass(frozen=True, eq=False)
class SparseScatter(RowScatter):
    """A scatter that is stored as sparse rows."""

    @cached_property
    def anchored(self) -> Anchored:
        return Anchored(self.rows)

    def times(self, matrix: Floats) -> Floats:
        span = self.span(None)
        products = span.products(matrix.T)
        products[:, len(self.rows) :] = 0  # Differences between means are not part of the scatter.
        return span.combine(products).T

    def selected(self, columns: Integers) -> Scatter:
        values = self.rows.values
        return self._of(Sparse(values.matrix[:, columns], values.dtype == np.float32))

    def mapped(self, centre: Floats, matrix: Floats) -> Scatter:
        deviations = self.span(None).products(matrix.T).T[: len(self.rows)]
        means = (self.means - centre) @ matrix
        deviations = deviations / np.sqrt(self.rows.frequencies)[:, None]
        return self._of(deviations + means[self.rows.codes])

    def span(self, inverse_scales: Floats | None) -> RowSpan:
        return SparseSpan(self.rows, self.means, inverse_scales, self.anchored)


def held_scatter(rows: Rows) -> tuple[Floats, RowScatter]:
    """Each class's count, and the scatter that holds these rows. Every class must have one."""
    if isinstance(rows.values, Sparse):
        with np.errstate(all="ignore"):
            anchored = Anchored(rows)
            scatter = SparseScatter(rows, anchored.means, anchored.squares())
        vars(scatter)["anchored"] = anchored
        return anchored.counts, scatter
    counts, means, squares = column_statistics(rows)
    return counts, RowScatter(rows, means, squares)


def rotated_rows(rows: Rows, means: Floats) -> Rows:
    """Synthetic rows with the same counts, means and scatters, by a random rotation per class.

    The seed is a hash of the rows, so the result repeats, but cannot be undone without them. A
    class of one or two rows is still determined by its moments.
    """
    values = np.empty(rows.values.shape, np.float32 if rows.values.dtype.char == "f" else float)
    order = rows.codes.argsort(kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(rows.codes[order])) + 1)
    roots = np.sqrt(rows.frequencies)
    for mean, members in zip(means, classes, strict=True):
        for index in np.array_split(members, -(-len(members) // MOST_ROTATED)):
            deviations = np.subtract(rows.values[index], mean, order="C")
            seed = int.from_bytes(hashlib.sha256(deviations.data).digest())
            blend = _rotation_about(roots[index], seed) * roots[index] / roots[index, None]
            values[index] = blend @ deviations + mean
    weights = None if rows.weights is None else rows.weights[order]
    return replace(
        rows, values=values[order], codes=rows.codes[order], weights=weights, replicates=None
    )


def _rotation_about(axis: Floats, seed: int) -> Floats:
    """A random orthogonal matrix that leaves `axis` as it is."""
    random = np.random.default_rng(seed)

    def frame() -> Floats:
        vectors = random.standard_normal((len(axis), len(axis)))
        vectors[:, 0] = axis
        basis, triangle = np.linalg.qr(vectors)
        return np.asarray(basis * np.sign(triangle.diagonal()))

    return frame() @ frame().T
