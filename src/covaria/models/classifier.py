"""The interface of every fitted classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import namespace, on_device_of, on_host
from covaria.core.arrays.threads import in_parallel, shares
from covaria.core.covariance.tail import Law, Ranks
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.moments.moments import Moments
from covaria.core.scoring.kernel import BlockFunction
from covaria.core.types import Array, Flags, Floats, Integers, Labels
from covaria.models.method import Method

# One value of the F distribution takes about as long as this many multiply-adds.
LAW_OPERATIONS = 5000


@dataclass(frozen=True, eq=False)
class Evidence:
    """Rows by classes. A row with no usable value has NaN throughout."""

    scores: Floats
    distances: Floats  # by the method's own measure
    squares: Floats  # squared Mahalanobis distances
    laws: Law | Callable[[], Law]  # or a function that fits them on demand, as that is costly
    excluded: Flags | None = None  # the rows that fit no class, whatever their distances

    @cached_property
    def law(self) -> Law:
        """The distribution of `squares`, for each class or for each row and class."""
        return self.laws() if callable(self.laws) else self.laws

    @classmethod
    def joined(
        cls,
        shape: tuple[int, int],
        parts: Iterable[tuple[Integers, "Evidence"]],
        ranks: Ranks | None,
    ) -> Self:
        """Assemble the evidence of all rows from that of subsets, whose laws share `ranks`."""
        tables, excluded = np.full((6, *shape), np.nan), np.zeros(shape[0], bool)
        for rows, part in parts:
            terms = (part.scores, part.distances, part.squares, *part.law.terms)
            for table, term in zip(tables, terms, strict=True):
                table[rows] = term
            excluded[rows] = part.excluded is not None and part.excluded
        law = Law(tables[3], tables[4], tables[5], ranks)
        return cls(tables[0], tables[1], tables[2], law, excluded)

    def excluding(self, rows: Flags | None) -> Self:
        if rows is None or not rows.any():
            return self
        return replace(self, excluded=rows if self.excluded is None else rows | self.excluded)

    def _law_of(self, rows: Integers, codes: Integers) -> tuple[Law, Integers]:
        """A law, and the place in it of each pair."""
        if self.law.scales.ndim == 1:
            return self.law, codes
        return self.law[rows, codes], np.arange(len(rows))

    def typicality(self, rows: Integers, codes: Integers) -> Floats:
        """The typicality of each (row, class) pair."""

        def of_some(part: slice) -> Floats:
            law, places = self._law_of(rows[part], codes[part])
            return law.typicality(self.squares[rows[part], codes[part]], places)

        found = np.concatenate(in_parallel(of_some, shares(len(rows), len(rows) * LAW_OPERATIONS)))
        return found if self.excluded is None else found * ~self.excluded[rows]

    @cached_property
    def _by_law(self) -> Floats:
        return self.law.typicality(self.squares)

    def reaches(self, alpha: float) -> Flags:
        """For each row and class, whether the typicality is `alpha` or more."""
        if alpha == 0:
            return np.asarray(~np.isnan(self.squares))
        if self.law.scales.ndim == 2 and self.law.ranks is None:
            # An F distribution is faster to evaluate than to invert.
            found = self._by_law >= alpha
        else:
            found = self.squares <= self.law.limits(alpha)
        return found if self.excluded is None else found & ~self.excluded[:, None]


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
    def laws(self, values: Floats) -> Law:
        """The distribution of these rows' squared distances, if they belonged to each class."""

    @abstractmethod
    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        """Each row's deviation from its class in `codes`, and that times the inverse covariance."""

    @abstractmethod
    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        """The model with typicality fitted to these squared distances of held-out members."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The fitted settings, in sentences for a methods section."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The same, as data."""

    def outside(self, values: Array) -> Flags | None:
        """The rows that leave the model's bounds, and so fit no class. None without bounds."""
        return None

    def following(self, other: "Classifier") -> Self:
        """This model with the calibration of another fit to the same classes."""
        return self

    def by_distance(self) -> Self:
        """The model whose typicality is read from the distance alone, which an error can widen."""
        return self

    def fenced(self, fences: Floats) -> Self:
        """This model with outlier fences: a row below `fences[0]` or above `[1]` fits no class."""
        return self

    def distances(self, values: Array, squares: Array = None) -> Array:
        """The method's own distance to each class. `squares` are the Mahalanobis ones."""
        return self.mahalanobis(values) if squares is None else squares

    def marginal(self, columns: Integers) -> "Classifier":
        """The model of some of the columns alone."""
        method: Method[Classifier] = self.method.within(len(columns))
        return method.fit_moments(self.moments.select(columns))

    def deviations(self, values: Floats, codes: Integers) -> Floats:
        """Each row's difference from the mean of its class in `codes`, in pooled SDs."""
        return (values - self.moments.means[codes]) / self.moments.column_units

    @property
    def column_deviations(self) -> Floats:
        """Each class's SD in each column after pooling, in units of the pooled SD."""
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
            found = Evidence(self.scores(values), distances, squares, partial(self.laws, values))
            return found.excluding(self.outside(values))
        parts = (
            (rows, model.evidence(values[rows][:, columns]))
            for rows, columns, model in self._by_pattern(gaps)
        )
        ranks = self.laws(self.moments.mean[None]).ranks
        return Evidence.joined((len(values), len(self.classes)), parts, ranks)

    def contributions(self, values: Floats, codes: Integers) -> Floats:
        """Each value's part of its row's squared distance to its class; 0 where it is missing."""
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


def zeroed_where(outside: Flags | None, typicalities: Array) -> Array:
    """The typicalities, with 0 in the rows that lie `outside`."""
    if outside is None or not outside.any():
        return typicalities
    return typicalities * on_device_of(1.0 - outside[:, None], typicalities)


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
