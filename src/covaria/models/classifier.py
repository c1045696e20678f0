"""What every fitted classifier can say of a row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import namespace, on_host
from covaria.core.arrays.threads import in_parallel, shares
from covaria.core.covariance.law import FLaw
from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.scoring.kernel import BlockFunction
from covaria.core.types import Array, Flags, Floats, Integers, Labels
from covaria.models.method import Method

# One value of the F law takes about as long as this many multiply-adds.
LAW_OPERATIONS = 5000


@dataclass(frozen=True, eq=False)
class Evidence:
    """Rows by classes. A row with no usable value has NaN throughout."""

    scores: Floats
    distances: Floats  # by the method's own measure
    squares: Floats  # squared Mahalanobis distances
    law: FLaw  # of the squares, for each class or for each row and class

    def _law_of(self, rows: Integers, codes: Integers) -> FLaw:
        terms = (np.broadcast_to(term, self.squares.shape) for term in vars(self.law).values())
        return FLaw(*(term[rows, codes] for term in terms))

    def typicality(self, rows: Integers, codes: Integers) -> Floats:
        """For these pairs of a row and a class."""
        law, squares = self._law_of(rows, codes), self.squares[rows, codes]
        parts = shares(len(rows), len(rows) * LAW_OPERATIONS)
        return np.concatenate(in_parallel(lambda at: law.typicality(squares[at], at), parts))


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """`method.fit_moments(moments)` gives this model again, with any tuning already settled."""

    method: "Method[Any]"
    moments: Moments

    @property
    def has_probabilities(self) -> bool:
        return self.final.method.has_probabilities

    @property
    def classes(self) -> Labels:
        assert self.moments.classes is not None
        return self.moments.classes

    @property
    def final(self) -> "Classifier":
        """The model after any projection."""
        return self

    @abstractmethod
    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        """Higher is nearer: log-posteriors up to a constant, where there are probabilities."""

    @abstractmethod
    def mahalanobis(self, values: Array) -> Array:
        """Squared distances to each class, from which typicality is read."""

    @abstractmethod
    def typicality(self, values: Array) -> Array:
        """A column for each class."""

    @abstractmethod
    def laws(self, values: Floats) -> FLaw:
        """Of these rows' squared distances, were they members of each class."""

    @abstractmethod
    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        """Each row's deviation from its class in `codes`, and that times the inverse covariance."""

    @abstractmethod
    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        """The model with typicality fitted to these squared distances of held-out members."""

    @abstractmethod
    def describe(self) -> list[str]:
        """What the fit settled on, in sentences fit for a paper."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The same, as data."""

    def distances(self, values: Array, squares: Array = None) -> Array:
        """To each class, by the method's own measure. `squares` are the Mahalanobis ones."""
        return self.mahalanobis(values) if squares is None else squares

    def marginal(self, columns: Integers) -> "Classifier":
        """The model of some of the columns alone."""
        model: Classifier = self.method.within(len(columns)).fit_moments(
            self.moments.select(columns)
        )
        return model

    def deviations(self, values: Floats, codes: Integers) -> Floats:
        """From each row's class in `codes`, in pooled deviations of each column."""
        return (values - self.moments.means[codes]) / self.moments.column_units

    @property
    def column_deviations(self) -> Floats:
        """Each class's spread in each column, as typicality takes it, in `deviations`' units."""
        moments, pooling = self.moments, self.settings()["pooling"]
        variances = np.ones(moments.means.shape)
        if pooling < 1 and self.final is self and not moments.is_pooled:
            own = moments.squares * moments.weight_scale / moments.column_units**2
            freedom = moments.sizes[:, None] - 1
            np.divide(own, freedom, out=variances, where=freedom > 0)
        return np.asarray(np.sqrt((1 - pooling) * variances + pooling))

    def nearest(self, values: Array) -> Array:
        return self.scores(values, first_largest)

    def log_probabilities(self, values: Array) -> Array:
        return self.scores(values, log_softmax)

    def probabilities(self, values: Array) -> Array:
        return self.scores(values, softmax)

    def evidence(self, values: Floats) -> Evidence:
        """All that a verdict needs. A row with NaN cells is judged on its other columns."""
        gaps = np.isnan(values)
        if not gaps.any():
            squares = self.mahalanobis(values)
            distances = self.distances(values, squares)
            return Evidence(self.scores(values), distances, squares, self.laws(values))
        tables = np.full((6, len(values), len(self.classes)), np.nan)
        for rows, columns, model in self._by_pattern(gaps):
            found = model.evidence(values[rows][:, columns])
            terms = (found.scores, found.distances, found.squares, *vars(found.law).values())
            for table, term in zip(tables, terms, strict=True):
                table[rows] = term
        return Evidence(tables[0], tables[1], tables[2], FLaw(*tables[3:]))

    def contributions(self, values: Floats, codes: Integers) -> Floats:
        """Each cell's part of its row's squared distance to the class in `codes`; 0 for a gap."""
        parts = np.zeros(values.shape)
        for rows, columns, model in self._by_pattern(np.isnan(values)):
            factors = model.gradients(values[rows][:, columns], codes[rows])
            parts[rows[:, None], columns] = np.multiply(*factors)
        return parts

    def _by_pattern(self, gaps: Flags) -> Iterator[tuple[Integers, Integers, "Classifier"]]:
        incomplete = gaps.any(axis=1)
        if not incomplete.all():
            yield np.flatnonzero(~incomplete), np.arange(gaps.shape[1]), self
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(incomplete).tolist():
            patterns.setdefault(gaps[row].tobytes(), []).append(row)
        for rows in patterns.values():
            columns = np.flatnonzero(~gaps[rows[0]])
            if self.moments.total_squares[columns].any():
                yield np.array(rows), columns, self.marginal(columns)


def first_largest(scores: Array) -> Array:
    if not on_host(scores):
        return namespace(scores).argmax(scores, axis=1)
    count, width = scores.shape
    if count < 512 or width > 64 or not scores.flags.f_contiguous:
        return scores.argmax(axis=1)
    # Over short rows, `argmax` takes three times as long as these passes down the columns.
    is_largest = (scores.max(axis=1) == scores.T).view(np.uint8)
    is_largest *= np.arange(width, 0, -1, dtype=np.uint8)[:, None]
    return width - is_largest.max(axis=0)


def log_softmax(scores: Array) -> Array:
    xp = namespace(scores)
    scores -= xp.max(scores, axis=1, keepdims=True)
    scores -= xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True))
    return scores


def softmax(scores: Array) -> Array:
    xp = namespace(scores)
    scores -= xp.max(scores, axis=1, keepdims=True)
    odds = xp.exp(scores)
    odds /= xp.sum(odds, axis=1, keepdims=True)
    return odds


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha < 1:
        raise InputError(f"alpha must be at least 0 and below 1, not {alpha!r}.")
