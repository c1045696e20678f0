"""Tables with more columns than rows: work in the span of the rows, by blocks of columns.

For n centred rows C, the n x n Gram matrix `C C'` has the eigenvalues of the scatter `C'C`, and
any direction that matters to a fit is a combination `u C` of the rows.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from covaria.core.arrays.blocks import CACHE_BYTES, class_sums
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.errors import InputError
from covaria.core.records import record
from covaria.core.types import Floats

Result = TypeVar("Result")


def _over_columns(
    rows: Rows, per_value: float, work: Callable[[list[slice]], Result]
) -> list[Result]:
    """Give each thread its blocks of columns. `per_value` is the multiply-adds for each value."""
    count, width = rows.values.shape
    step = max(min(1024, 2 * count), CACHE_BYTES // (8 * count))
    parts = shares(width, count * width * per_value)
    return in_parallel(work, [spans(part.stop, step, part.start) for part in parts])


def column_statistics(rows: Rows) -> tuple[Floats, Floats, Floats]:
    """Each class's count, means and sums of squared deviations. Every class must have a row."""
    weights, class_count = rows.frequencies, rows.class_count
    counts = np.bincount(rows.codes, weights, class_count).astype(np.float64)
    # Starting from one of its own rows keeps a class's constant columns exact.
    means = rows.values[np.unique(rows.codes, return_index=True)[1]].astype(np.float64)
    sums, squares = np.zeros((2, *means.shape))

    @np.errstate(all="ignore")
    def work(blocks: list[slice]) -> None:
        for columns in blocks:
            anchors = np.ascontiguousarray(means[:, columns])
            step = max(4 * class_count, CACHE_BYTES // (8 * anchors.shape[1]))
            for part in spans(len(rows), step):
                codes = rows.codes[part]
                own = anchors if class_count == 1 else anchors.take(codes, axis=0)
                block = np.subtract(rows.values[part, columns], own, dtype=np.float64)
                sums[:, columns] += class_sums(block, codes, weights[part], class_count)
                block *= block
                squares[:, columns] += class_sums(block, codes, weights[part], class_count)

    _over_columns(rows, 32, work)
    with np.errstate(all="ignore"):
        steps = sums / counts[:, None]
        return counts, means + steps, np.maximum(squares - sums * steps, 0)


@record("row span", "rows means inverse_scales")
class RowSpan:
    """Vectors that span the centred rows, made block by block so that they take no room.

    They are the rows' weighted deviations from their class means, then the differences between the
    first class's mean and the others', all on scaled columns.
    """

    rows: Rows
    means: Floats
    inverse_scales: Floats | None

    @property
    def scaling(self) -> Floats | float:
        return 1.0 if self.inverse_scales is None else self.inverse_scales

    def _vectors(self, columns: slice) -> Floats:
        count, means = len(self.rows), self.means[:, columns]
        block = np.empty((count + len(means) - 1, means.shape[1]))
        own = means[0] if len(means) == 1 else means[self.rows.codes]
        np.subtract(self.rows.values[:, columns], own, out=block[:count], dtype=np.float64)
        if self.rows.weights is not None:
            block[:count] *= np.sqrt(self.rows.weights)[:, None]
        block[count:] = means[1:] - means[0]
        if self.inverse_scales is not None:
            block *= self.inverse_scales[columns]
        return block

    def gram(self) -> Floats:
        """The vectors' dot products with each other."""

        def work(blocks: list[slice]) -> Any:
            total: Any = 0
            for columns in blocks:
                block = self._vectors(columns)
                total += block @ block.T
            return total

        return np.asarray(sum(_over_columns(self.rows, len(self.rows), work)))

    def products(self, rows: Floats) -> Floats:
        """Each of these rows' dot products with the vectors."""

        def work(blocks: list[slice]) -> Any:
            return sum(rows[:, columns] @ self._vectors(columns).T for columns in blocks)

        return np.asarray(sum(_over_columns(self.rows, 32 + len(rows), work)))

    def root(self) -> Floats:
        """R with `R.T @ R` the Gram matrix. It is slower to find, and keeps twice the digits."""

        def work(blocks: list[slice]) -> Floats:
            triangle: Any = np.empty((0, len(self.rows) + len(self.means) - 1))
            for columns in blocks:
                triangle = np.linalg.qr(np.vstack([triangle, self._vectors(columns).T]), mode="r")
            return np.asarray(triangle)

        return np.vstack(_over_columns(self.rows, len(self.rows), work))

    def combine(self, coefficients: Floats, out: Floats | None = None) -> Floats:
        """For each row of coefficients, that combination of the vectors."""
        combined = np.empty((len(coefficients), self.means.shape[1])) if out is None else out

        def work(blocks: list[slice]) -> None:
            for columns in blocks:
                combined[:, columns] = coefficients @ self._vectors(columns)

        _over_columns(self.rows, 32 + len(coefficients), work)
        return combined


@record("basis span", "basis")
class BasisSpan:
    """Replaces a `RowSpan` in a saved model, with orthonormal axes in place of the rows."""

    basis: Floats | None  # None where they would have taken far more room than the sparse rows

    @property
    def vectors(self) -> Floats:
        if self.basis is None:
            raise InputError(
                "This model was fitted to a wide sparse table, and its saved copy can only predict "
                "and transform. For distances and typicality, use the model that was fitted."
            )
        return self.basis

    def products(self, rows: Floats) -> Floats:
        return rows @ self.vectors.T

    def combine(self, coefficients: Floats) -> Floats:
        return coefficients @ self.vectors
