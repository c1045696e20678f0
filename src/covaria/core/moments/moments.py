"""Each class's count, mean and centred scatter."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from covaria.core.arrays.blocks import is_single
from covaria.core.arrays.chunked import is_chunked, reduce_chunks
from covaria.core.arrays.inputs import Names, accept_sparse, check_some_weight, refuse_non_finite
from covaria.core.arrays.rows import Rows, joined
from covaria.core.errors import InputError, check_matrices, listing
from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.merge import ClassStatistics, checked_statistics, merge
from covaria.core.moments.negligible import stand_in_spreads
from covaria.core.moments.scan import scan
from covaria.core.moments.scatter import (
    DiagonalScatter,
    MatrixScatter,
    RowScatter,
    Scatter,
    held_scatter,
    is_wide,
    scatter_of,
    stays_sparse,
)
from covaria.core.records import record
from covaria.core.types import Floats, Integers, Labels

# Whole numbers can sit exactly at their type's last digit, so the rounding that is assumed of a
# column never exceeds this share of its variance.
MOST_NOISE = 1e-6


@record("moments", "classes counts means scatter row_count features resolution pooled")
@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The sufficient statistics of a table: each class's count, mean and scatter.

    `Moments.of(A) + Moments.of(B)` equals the moments of A and B stacked, up to rounding.
    A table with no more rows than columns is held as its rows, which take less room; `save`
    replaces them with synthetic rows that have the same moments.

    Attributes
    ----------
    classes : array of shape (K,), or None
        The sorted labels, if there were any.
    counts : array of shape (K,)
        Each class's number of rows, or their total weight.
    means : array of shape (K, d)
        Each class's mean.
    row_count : int
        How many rows were read.
    features : tuple of str, or None
        The columns' names, if they had any.

    References
    ----------
    T. F. Chan, G. H. Golub and R. J. LeVeque (1983). Algorithms for computing the sample variance:
    analysis and recommendations. The American Statistician 37, 242-247.

    Examples
    --------
    >>> import covaria
    >>> both = covaria.Moments.of([[0, 0], [2, 2]]) + covaria.Moments.of([[4, 1]])
    >>> both.mean.tolist(), both.covariance().round(6).tolist()
    ([2.0, 1.0], [[4.0, 1.0], [1.0, 1.0]])
    """

    classes: Labels | None
    counts: Floats  # each class's total weight
    means: Floats
    scatter: Scatter
    row_count: int
    features: Names
    resolution: float  # the relative rounding error of the type that the values came in
    pooled: bool  # whether one scatter for all classes was asked for

    def __post_init__(self) -> None:
        self.counts.setflags(write=False)
        self.means.setflags(write=False)

    @staticmethod
    def of(X: Any, y: Any = None, sample_weight: Any = None, *, pooled: bool = False) -> "Moments":
        """Scan a table once.

        Parameters
        ----------
        X : array, frame, sparse matrix or Dask collection of shape (n, d)
            The rows.
        y : array of shape (n,) or None, default=None
            Each row's class.
        sample_weight : array of shape (n,) or None, default=None
            A weight of w counts as w copies of its row.
        pooled : bool, default=False
            Keep one scatter for all classes, which is all that LDA needs.

        Returns
        -------
        Moments
        """
        if is_chunked(X):
            return reduce_chunks(lambda rows: Moments.of_rows(rows, pooled), X, y, sample_weight)
        return Moments.of_rows(Rows.of(accept_sparse(X), y, sample_weight), pooled)

    @staticmethod
    def of_rows(
        rows: Rows,
        pooled: bool = False,
        *,
        keep: bool | None = None,
        leading_only: bool = False,
        owned: bool = False,
    ) -> "Moments":
        """Scan checked rows. `keep` forces storing the rows in place of their scatter, or not.

        Rows that are `owned` will not change, and are stored without a copy. With `leading_only`,
        only the largest eigenvalues need to be accurate.
        """
        count, width = rows.values.shape
        present = count if rows.weights is None else int(np.count_nonzero(rows.weights))
        check_some_weight(rows.weights)
        resolution = float(np.finfo(np.float32).eps) if is_single(rows.values) else EPSILON
        origin = (present, rows.features, resolution, pooled)
        if keep is None:
            keep = is_wide(present, width) or (leading_only and stays_sparse(rows.values))
        if keep:
            kept = rows if owned and present == count else rows.take(rows.frequencies.nonzero()[0])
            kept = replace(kept.present(), ids=None)
            counts, held = held_scatter(kept)
            if not np.isfinite(held.squares.sum()):
                refuse_non_finite(rows.values, rows.features)
            return Moments(kept.classes, counts, held.means, held, *origin)
        check_matrices(1 if pooled else rows.class_count, width)
        counts, means, scatter = scan(rows, pooled, leading_only)
        classes = rows.classes
        if classes is not None and np.count_nonzero(counts) < len(counts):
            seen = counts > 0
            classes, counts, means = classes[seen], counts[seen], means[seen]
            scatter = scatter if pooled else scatter[seen]
        return Moments(classes, counts, means, MatrixScatter(scatter), *origin)

    @staticmethod
    def from_statistics(
        counts: Any, means: Any, scatter: Any, classes: Any = None, features: Any = None
    ) -> "Moments":
        """Take moments that were computed elsewhere.

        Parameters
        ----------
        counts : array of shape (K,)
            Each class's number of rows.
        means : array of shape (K, d)
            Each class's mean.
        scatter : array of shape (K, d, d) or (d, d)
            Each class's covariance times its divisor, or the sum of those.
        classes : array of shape (K,) or None, default=None
            The labels, in the order of `counts`. Without them, K must be 1.
        features : list of str, or None, default=None
            The columns' names.

        Returns
        -------
        Moments
        """
        names = None if features is None else tuple(map(str, features))
        given = checked_statistics(classes, counts, means, scatter, names)
        origin = (round(given.counts.sum()), names, EPSILON, len(given.scatter) < len(given.counts))
        return Moments(
            given.classes, given.counts, given.means, MatrixScatter(given.scatter), *origin
        )

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f", {len(self.classes):,} classes"
        return f"Moments({self.row_count:,} rows, {self.width:,} columns{classes})"

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    @property
    def squares(self) -> Floats:
        """Each class's sum of squared deviations in each column, or one row if pooled."""
        return self.scatter.squares

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names; x0, x1 and so on where they have none."""
        return self.features or tuple(f"x{column}" for column in range(self.width))

    @property
    def is_pooled(self) -> bool:
        """Whether the classes' own scatters are lost."""
        return len(self.squares) < len(self.counts)

    @cached_property
    def mean(self) -> Floats:
        """The mean of all rows."""
        first = self.means[0]
        if len(self.means) == 1:
            return np.asarray(first)
        return np.asarray(first + self.counts.dot(self.means - first) / self.total_count)

    @cached_property
    def total_count(self) -> float:
        return float(sum(self.counts.tolist()))

    @cached_property
    def total_squares(self) -> Floats:
        """Each column's sum of squared deviations from the mean of all rows."""
        return np.asarray(self.squares.sum(axis=0) + self.counts @ (self.means - self.mean) ** 2)

    @property
    def spreads(self) -> Floats:
        """Each column's root mean square deviation, over all rows."""
        return np.asarray(np.sqrt(self.total_squares / self.total_count))

    @cached_property
    def pooled_variances(self) -> Floats:
        freedom = sum(size - 1 for size in self.sizes.tolist() if size > 1) or 1.0
        return np.asarray(np.add.reduce(self.squares) * (self.weight_scale / freedom))

    @cached_property
    def stand_in_spreads(self) -> Floats | None:
        """The median column's SD for each column of pure rounding noise; 0 for the rest."""
        return stand_in_spreads(self.counts, self.means, self.squares)

    def at_least_usual(self, spreads: Floats) -> Floats:
        """These SDs, with the median column's for any column of pure rounding noise."""
        usual = self.stand_in_spreads
        return spreads if usual is None else np.maximum(spreads, usual)

    @property
    def column_units(self) -> Floats:
        """Each column's pooled SD; its total SD where that is zero; and otherwise 1."""
        pooled = self.at_least_usual(np.sqrt(self.pooled_variances))
        return np.where(pooled > 0, pooled, np.where(self.spreads > 0, self.spreads, 1.0))

    @cached_property
    def sizes(self) -> Floats:
        """The effective counts, from which the degrees of freedom follow."""
        return self.counts if self.weight_scale == 1 else self.counts * self.weight_scale

    @cached_property
    def weight_scale(self) -> float:
        """The factor that raises the mean weight to 1, if it is below that."""
        return max(1.0, self.row_count / self.total_count)

    @cached_property
    def magnitudes(self) -> Floats:
        """The square of each column's largest class mean."""
        return np.asarray(np.maximum.reduce(self.means * self.means))

    def rounding_noise(self, variances: Floats) -> Floats:
        """The share of each column's variance that rounding in the input's own type may give."""
        sizes = self.magnitudes / np.where(variances, variances, np.inf) + 1
        return np.minimum(self.resolution**2 * sizes, MOST_NOISE)

    def covariance(
        self, kind: Literal["class", "pooled", "total"] | None = None, *, ddof: int = 1
    ) -> Floats:
        """Divide the scatter by its degrees of freedom.

        Parameters
        ----------
        kind : {"class", "pooled", "total"} or None, default=None
            A matrix for each class, one pooled within the classes, or one that ignores them. The
            default is "class" where the classes' own scatters are known, and otherwise "pooled".
        ddof : int, default=1
            Is subtracted from each class's count in the divisor. 0 gives maximum likelihood.

        Returns
        -------
        array of shape (K, d, d) or (d, d)
        """
        if kind is None:
            kind = "pooled" if self.classes is None or self.is_pooled else "class"
        if kind not in ("class", "pooled", "total"):
            raise InputError(f"kind must be 'class', 'pooled' or 'total', not {kind!r}.")
        if kind == "total":
            return self.total().covariance("pooled", ddof=ddof)
        if kind == "class":
            self.require_class_scatter()
        scatter = self.scatter.matrices(pooled=kind == "pooled") * self.weight_scale
        divisors = self.sizes - ddof
        with np.errstate(invalid="ignore", divide="ignore"):
            if kind == "pooled":
                return np.asarray(scatter[0] / divisors.clip(0).sum())
            return np.asarray(scatter / divisors.clip(0)[:, None, None])

    def require_class_scatter(self) -> None:
        if self.is_pooled:
            raise InputError(
                "These moments hold only the pooled scatter, but each class's own is needed. "
                "Make them with Moments.of(X, y, pooled=False)."
            )

    def total(self) -> "Moments":
        """Forget the labels.

        Returns
        -------
        Moments
            Of the same rows as one class.
        """
        if self.classes is None:
            return self
        between = (self.means - self.mean) * np.sqrt(self.counts)[:, None]
        count, scatter = self.counts.sum(keepdims=True), self.scatter.unlabelled(self.mean, between)
        return replace(self, classes=None, counts=count, means=self.mean[None], scatter=scatter)

    def select(self, columns: Integers) -> "Moments":
        """Keep some of the columns.

        Parameters
        ----------
        columns : array of int
            Their positions.

        Returns
        -------
        Moments
        """
        names = None if self.features is None else tuple(self.features[at] for at in columns)
        scatter = self.scatter.selected(columns)
        return replace(self, means=self.means[:, columns], scatter=scatter, features=names)

    def mapped(self, centre: Floats, matrix: Floats) -> "Moments":
        """Follow the rows through a linear map.

        Parameters
        ----------
        centre : array of shape (d,)
        matrix : array of shape (d, m)

        Returns
        -------
        Moments
            Those of `(X - centre) @ matrix`.
        """
        means, scatter = (self.means - centre) @ matrix, self.scatter.mapped(centre, matrix)
        return replace(self, means=means, scatter=scatter, features=None)

    def __add__(self, other: "Moments") -> "Moments":
        return self.plus(other) if isinstance(other, Moments) else NotImplemented

    def plus(self, *others: "Moments") -> "Moments":
        """The sum of several, which concatenates any stored rows only once."""
        if not others:
            return self
        parts = (self, *others)
        for other in others:
            self._check_alike(other)
        features = next((part.features for part in parts if part.features), None)
        resolution = max(part.resolution for part in parts)
        pooled = any(part.pooled for part in parts)
        held = [part.scatter.rows for part in parts if isinstance(part.scatter, RowScatter)]
        if len(held) == len(parts):
            rows = replace(joined(held), features=features)
            return replace(Moments.of_rows(rows, pooled, owned=True), resolution=resolution)
        if len({isinstance(part.scatter, DiagonalScatter) for part in parts}) > 1:
            raise InputError("The moments of a diagonal mixture cannot merge with full ones.")
        total = self._statistics(pooled)
        for other in others:
            total = merge(total, other._statistics(pooled), pooled)
        origin = (sum(part.row_count for part in parts), features, resolution, pooled)
        return Moments(total.classes, total.counts, total.means, scatter_of(total.scatter), *origin)

    def minus(self, some: "Moments") -> "Moments":
        """Remove a minority of the rows. Unlike a merge, this loses a few digits."""
        left = merge(self._statistics(self.pooled), some._statistics(self.pooled, -1), self.pooled)
        origin = (self.row_count - some.row_count, self.features, self.resolution, self.pooled)
        return Moments(left.classes, left.counts, left.means, MatrixScatter(left.scatter), *origin)

    def _statistics(self, pooled: bool, sign: int = 1) -> ClassStatistics:
        scatter = self.scatter.terms(pooled)
        scatter = scatter if sign > 0 else -scatter
        return ClassStatistics(self.classes, sign * self.counts, self.means, scatter)

    def _check_alike(self, other: "Moments") -> None:
        if self.width != other.width:
            raise InputError(f"Moments of {self.width} and of {other.width} columns cannot merge.")
        if self.features and other.features and self.features != other.features:
            raise InputError(
                f"The columns differ: {listing(self.features)} against {listing(other.features)}. "
                "Give the same columns in the same order."
            )
        if (self.classes is None) != (other.classes is None):
            raise InputError("Moments with labels cannot merge with moments without them.")

    def __radd__(self, other: int) -> "Moments":
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented


def classes_of(moments: Moments) -> Labels:
    if moments.classes is None:
        raise InputError("A classifier needs labels. Make the moments with Moments.of(X, y).")
    if len(moments.classes) < 2:
        raise InputError(
            f"There is only one class, {listing(moments.classes)}. A classifier needs at least "
            "two: check the labels."
        )
    return moments.classes
