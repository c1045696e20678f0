"""Kernel features: each row's similarity to prototypes.

A boundary that is linear in these features is curved in the original columns.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import shrink, whiten
from covaria.core.moments.moments import Moments
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.core.wording import count_of
from covaria.steps.step import Transform

# Each prototype is the mean of this many samples, so that a saved model holds no measured row.
NEIGHBOURS = 3
BLOCK_ROWS, CACHED_VALUES = 256, 2**17
# Ranks come from a histogram of BINS bins, for at most MOST_RANKED columns.
BINS, MOST_RANKED = 256, 64


@dataclass(frozen=True, eq=False)
class Similarities(Transform):
    """A kernel of the distance from each row to each prototype."""

    prototypes: Floats  # in the space that `points` gives

    @property
    @abstractmethod
    def manner(self) -> str:
        """An adjective for the boundaries that it gives."""

    @abstractmethod
    def points(self, values: Floats) -> Floats: ...

    @abstractmethod
    def distances(self, points: Floats) -> Floats:
        """To each prototype."""

    def kernel(self, distances: Floats) -> Floats:
        return np.exp(-distances)

    def apply(self, values: Floats) -> Floats:
        found = np.empty((len(values), len(self.prototypes)))

        def fill(part: slice) -> None:
            found[part] = self.kernel(self.distances(self.points(values[part])))

        in_parallel(fill, spans(len(values), BLOCK_ROWS), 300 * found.size)
        return found

    @cached_property
    def of_prototypes(self) -> Floats:
        return self.kernel(self.distances(self.prototypes))

    def names(self, names: Names) -> Names:
        return None

    def describe(self) -> str:
        prototypes = count_of(len(self.prototypes), "prototype")
        return f"Each row was replaced by its similarities to {prototypes}."

    def _placed(self, rows: Rows, most: int) -> tuple[Floats, float]:
        """Prototypes near evenly spaced rows, and the median distance from a row to a prototype.

        The labels are not used. Otherwise a held-out row would leak its class through the prototype
        beside it, and every boundary would look perfect.
        """
        points = self.points(rows.values)
        seeds = np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(np.intp)
        # But for the seed's own square. Ties go by row order, so that rounding does not decide.
        squares, lengths = (-2 * points[seeds]) @ points.T, np.vecdot(points, points)
        squares += lengths + 1e-12 * lengths.max() * np.arange(len(rows))
        members = np.empty((len(seeds), NEIGHBOURS), np.intp)
        for rank in range(NEIGHBOURS):
            members[:, rank] = squares.argmin(axis=1)
            if rows.replicates is None:
                squares[np.arange(len(seeds)), members[:, rank]] = np.inf
            else:
                squares[rows.replicates[members[:, rank, None]] == rows.replicates] = np.inf
        prototypes = points[np.unique(np.sort(members), axis=0)].mean(axis=1)
        some = replace(self, prototypes=prototypes).distances(points[:: 1 + len(rows) // 50])
        return prototypes, float(np.median(some)) or 1.0


@record("similarities", "centre sphering prototypes is_smooth")
@dataclass(frozen=True, eq=False)
class Sphered(Similarities):
    """Matérn's kernel (1 + r) exp(-r) of a Mahalanobis distance r."""

    centre: Floats
    sphering: Floats  # a factor for each centred column, or a matrix that multiplies them
    is_smooth: bool = True  # files of formats 2 and 3 may have the kernel exp(-r)

    @classmethod
    def of(cls, rows: Rows, weights: Floats, most: int, shrinkage: float) -> Self:
        """Sphere by the pooled covariance of the weighted columns, shrunk toward the identity."""
        sphering = weights
        if shrinkage < 1:
            scatter = Moments.of_rows(rows, True).scatter.matrices(pooled=True)
            if (scatter := scatter * np.outer(weights, weights)).any():
                shrunk = shrink(scatter, np.array([shrinkage]), int(np.count_nonzero(weights)))[0]
                sphering = (whiten(shrunk).maps[0] * weights).T
        draft = cls(rows.values[:0], rows.values.mean(axis=0), sphering)
        prototypes, unit = draft._placed(rows, most)
        return replace(draft, prototypes=prototypes / unit, sphering=sphering / unit)

    @property
    def manner(self) -> str:
        return "smooth" if self.is_smooth else "sharp"

    def points(self, values: Floats) -> Floats:
        centred = values - self.centre
        return centred * self.sphering if self.sphering.ndim == 1 else centred @ self.sphering

    def distances(self, points: Floats) -> Floats:
        left = np.column_stack([points, np.vecdot(points, points), np.ones(len(points))])
        squares = left @ self._padded.T
        return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))

    @cached_property
    def _padded(self) -> Floats:
        """The prototypes with two more columns, so that one product gives squared distances."""
        lengths = np.vecdot(self.prototypes, self.prototypes)
        return np.column_stack([-2 * self.prototypes, np.ones(len(lengths)), lengths])

    def kernel(self, distances: Floats) -> Floats:
        return np.exp(-distances) * (1 + distances if self.is_smooth else 1)


@record("rank similarities", "columns centre deviations ranks prototypes")
@dataclass(frozen=True, eq=False)
class Ranked(Similarities):
    """The kernel exp(-r) of the city-block distance r between weighted ranks.

    A histogram gives the ranks, since a column's quantiles would be measured values.
    """

    columns: Integers
    centre: Floats
    deviations: Floats
    ranks: Floats  # the bins' edges by the columns, weighted

    @classmethod
    def of(cls, rows: Rows, weights: Floats, most: int) -> Self:
        """Scale each column's ranks by the standard deviation of its weighted values."""
        deviations = rows.values.std(axis=0)
        spreads = weights * deviations
        count = min(MOST_RANKED, int(np.count_nonzero(spreads)))
        columns = np.argsort(-spreads.round(9), kind="stable")[:count]
        values = rows.values[:, columns]
        draft = cls(values[:0], columns, values.mean(axis=0), deviations[columns], values[:0])
        cells = draft._cells(draft._places(rows.values)) + count
        counts = np.bincount(cells.ravel(), minlength=(BINS + 1) * count).reshape(-1, count)
        draft = replace(draft, ranks=counts.cumsum(axis=0) / len(rows) * spreads[columns])
        prototypes, unit = draft._placed(rows, most)
        return replace(draft, prototypes=prototypes / unit, ranks=draft.ranks / unit)

    @property
    def manner(self) -> str:
        return "rank-based"

    def _places(self, values: Floats) -> Floats:
        """Each value's position among the bins, in [0, BINS). Bins are narrowest near the mean."""
        scores = (values[:, self.columns] - self.centre) / self.deviations
        return np.asarray(((scores / (1 + np.abs(scores)) + 1) * BINS / 2).clip(0, BINS - 1e-9))

    def _cells(self, places: Floats) -> Integers:
        """The lower edge of each place's bin, in the flattened `ranks`."""
        return places.astype(np.intp) * len(self.columns) + np.arange(len(self.columns))

    def points(self, values: Floats) -> Floats:
        cells = self._cells(places := self._places(values))
        shares = places - np.floor(places)
        low, high = self.ranks.take(cells), self.ranks[1:].take(cells)
        return np.asarray(low + shares * (high - low))

    def distances(self, points: Floats) -> Floats:
        # |a - b| = 2 max(a, b) - a - b. Ranks are coarse, and float32 is twice as quick.
        points, columns = points.astype(np.float32), self._by_column
        total, twos = (
            np.empty((len(points), columns.shape[1])),
            np.full(len(columns), 2, np.float32),
        )
        for part in spans(len(points), max(1, CACHED_VALUES // columns.size)):
            total[part] = twos @ np.maximum(points[part, :, None], columns)
        total -= points.sum(axis=1, dtype=float, keepdims=True)
        total -= columns.sum(axis=0, dtype=float)
        return total

    @cached_property
    def _by_column(self) -> Floats:
        return np.array(self.prototypes.T, np.float32, order="C")
