"""Counts of held-out verdicts, which add across batches, and the rates that follow from them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covaria.core.types import Floats, Integers, Labels

NORMAL_95 = 1.959963984540054


class Verdicts(NamedTuple):
    """What models that never saw these rows say of them."""

    codes: Integers  # the true classes
    nearest: Integers
    typicality: Floats  # for the nearest class
    own_typicality: Floats  # NaN where the model lacked the row's class

    @staticmethod
    def blank(codes: Integers) -> "Verdicts":
        return Verdicts(codes, np.zeros(len(codes), np.intp), *np.empty((2, len(codes))))

    def enter(self, index: Integers | slice, some: "Verdicts") -> None:
        for column, values in zip(self[1:], some[1:], strict=True):
            column[index] = values


@dataclass(frozen=True, eq=False)
class Tally:
    """Only the outcomes that occur are held, since classes may number thousands."""

    classes: Labels
    outcomes: Integers  # columns: true class, nearest class, whether the row fitted it
    counts: Integers
    samples: int  # independent ones: repeat readings count once

    @classmethod
    def of(cls, classes: Labels, verdicts: Verdicts, alpha: float, samples: int) -> Self:
        outcomes = np.stack(
            [verdicts.codes, verdicts.nearest, ~(verdicts.typicality < alpha)], axis=1
        )
        return cls._merging(classes, outcomes, np.ones(len(outcomes), np.int64), samples)

    @classmethod
    def _merging(cls, classes: Labels, outcomes: Integers, counts: Integers, samples: int) -> Self:
        keys = outcomes @ np.array([2 * len(classes), 2, 1])
        _, first, positions = np.unique(keys, return_index=True, return_inverse=True)
        return cls(
            classes, outcomes[first], np.bincount(positions, counts).astype(np.int64), samples
        )

    def __add__(self, other: Self) -> Self:
        outcomes = np.concatenate([self.outcomes, other.outcomes])
        counts = np.concatenate([self.counts, other.counts])
        return self._merging(self.classes, outcomes, counts, self.samples + other.samples)

    def _per_class(self, counts: Integers) -> Integers:
        return np.bincount(self.outcomes[:, 0], counts, len(self.classes)).astype(np.int64)

    @property
    def class_rows(self) -> Integers:
        return self._per_class(self.counts)

    @property
    def class_right(self) -> Integers:
        return self._per_class(self.counts * (self.outcomes[:, 0] == self.outcomes[:, 1]))

    @property
    def class_unassigned(self) -> Integers:
        return self._per_class(self.counts * (1 - self.outcomes[:, 2]))

    @property
    def accuracy(self) -> float:
        """The share of rows whose nearest class is their own."""
        return float(self.class_right.sum() / self.counts.sum())

    @property
    def chance(self) -> float:
        """The accuracy of naming each class as often as the model did, but at random."""
        return float(self.class_rows[self.outcomes[:, 1]] @ self.counts / self.counts.sum() ** 2)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval on the accuracy."""
        share, pull = self.accuracy, NORMAL_95**2 / self.samples
        reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
        low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return max(0.0, min(low, share)), min(1.0, max(high, share))

    def confusion(self, with_none: bool = False, among: Integers | None = None) -> Integers:
        """True classes by nearest; or by assigned, with a last column for rows that fit none.

        `among` chooses and orders the classes.
        """
        among = np.arange(len(self.classes)) if among is None else among
        size = len(among)
        places = np.full(len(self.classes), size + 1)
        places[among] = np.arange(size)
        true, nearest, fits = self.outcomes.T
        table = np.zeros((size + 2, size + 2), np.int64)
        columns = np.where(fits | (not with_none), places[nearest], size)
        np.add.at(table, (places[true], columns), self.counts)
        return table[:size, : size + with_none]
