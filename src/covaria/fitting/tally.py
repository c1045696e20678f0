"""Counts of held-out verdicts, which add across batches, and the rates that follow from them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covaria.core.types import Flags, Floats, Integers, Labels

NORMAL_95 = 1.959963984540054
# The columns of an outcome.
TRUE, NEAREST, ASSIGNED, PASSES_FOR, ONE, TESTED, EXCLUDED, LISTED = range(8)


class Verdicts(NamedTuple):
    """The answers for held-out rows, each from a model fitted without it."""

    codes: Integers  # the true classes
    nearest: Integers
    typicality: Floats  # for the nearest class
    own_typicality: Floats  # NaN where the model lacked the row's class
    is_sure: Flags
    is_tested: Flags  # false where the model lacked the row's class, or the row every value
    passes_for: Integers  # the class that would accept the row if its own were missing, or -1
    assigned: Integers  # the first candidate, or -1
    is_listed: Flags  # whether the row's own class is among its candidates

    @staticmethod
    def blank(codes: Integers) -> "Verdicts":
        nearest = np.zeros(len(codes), np.intp)
        passes_for, assigned = np.full((2, len(codes)), -1)
        typicality, own = np.full((2, len(codes)), np.nan)
        sure, tested, listed = np.zeros((3, len(codes)), bool)
        return Verdicts(codes, nearest, typicality, own, sure, tested, passes_for, assigned, listed)


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of each distinct outcome. They are sparse, since there may be thousands of classes."""

    classes: Labels
    outcomes: Integers  # a row for each, with the columns `TRUE` to `LISTED`
    counts: Integers
    samples: int  # independent ones: repeat readings count once

    @classmethod
    def of(cls, classes: Labels, verdicts: Verdicts, alpha: float, samples: int) -> Self:
        # Another library's classifier has no typicality, and so rules out no class.
        assigned = np.where(np.isnan(verdicts.typicality), verdicts.nearest, verdicts.assigned)
        codes = (verdicts.codes, verdicts.nearest, assigned, verdicts.passes_for)
        flags = (verdicts.is_sure, verdicts.is_tested, verdicts.own_typicality < alpha)
        outcomes = np.stack([*codes, *flags, verdicts.is_listed], axis=1)
        return cls._merging(classes, outcomes, np.ones(len(outcomes), np.int64), samples)

    @classmethod
    def _merging(cls, classes: Labels, outcomes: Integers, counts: Integers, samples: int) -> Self:
        size = len(classes) + 1
        # In two stages, since four codes of many classes overflow one integer.
        keys = outcomes @ np.array([16 * size**2, 16 * size, 16, 0, 8, 4, 2, 1])
        keys = np.unique(keys, return_inverse=True)[1] * size + outcomes[:, PASSES_FOR]
        _, first, positions = np.unique(keys, return_index=True, return_inverse=True)
        return cls(
            classes, outcomes[first], np.bincount(positions, counts).astype(np.int64), samples
        )

    def __add__(self, other: Self) -> Self:
        outcomes = np.concatenate([self.outcomes, other.outcomes])
        counts = np.concatenate([self.counts, other.counts])
        return self._merging(self.classes, outcomes, counts, self.samples + other.samples)

    @property
    def tested(self) -> Integers:
        """The counts, without the rows of a class that is one sample and cannot be held out."""
        return self.counts * self.outcomes[:, TESTED]

    @property
    def _right(self) -> Integers:
        return np.asarray(self.tested * (self.outcomes[:, TRUE] == self.outcomes[:, NEAREST]))

    def _per_class(self, counts: Integers) -> Integers:
        return np.bincount(self.outcomes[:, TRUE], counts, len(self.classes)).astype(np.int64)

    @property
    def class_judged(self) -> Integers:
        return self._per_class(self.counts)

    @property
    def class_rows(self) -> Integers:
        """Of those that were tested."""
        return self._per_class(self.tested)

    @property
    def class_right(self) -> Integers:
        return self._per_class(self._right)

    @property
    def class_rates(self) -> Floats:
        """NaN for a class that cannot be tested."""
        return self.class_right / np.where(self.class_rows, self.class_rows, np.nan)

    @property
    def class_unassigned(self) -> Integers:
        return self._per_class(self.tested * (self.outcomes[:, ASSIGNED] < 0))

    @property
    def own_class_excluded(self) -> float:
        """The share of the tested rows whose true class is ruled out."""
        return self._share(EXCLUDED)

    @property
    def own_class_listed(self) -> float:
        """The share of the tested rows whose true class is among their candidates."""
        return self._share(LISTED)

    def _share(self, flag: int) -> float:
        return float(self.tested @ self.outcomes[:, flag] / (self.tested.sum() or np.nan))

    @property
    def accuracy(self) -> float:
        """The share of the tested rows whose likeliest class is their own."""
        return float(self._right.sum() / (self.tested.sum() or np.nan))

    @property
    def sure(self) -> tuple[int, int]:
        """How many rows had the verdict "one", and how many of those were right."""
        return int(self.tested @ self.outcomes[:, ONE]), int(self._right @ self.outcomes[:, ONE])

    @property
    def chance(self) -> float:
        """The accuracy of naming each class as often as the model did, but at random."""
        named = self.class_rows[self.outcomes[:, NEAREST]]
        return float(named @ self.tested / (self.tested.sum() or np.nan) ** 2)

    def passes(self) -> tuple[Floats, Integers]:
        """The share of each class that another would accept, and the class that accepts most."""
        other = self.outcomes[:, PASSES_FOR]
        counts = self._per_class(self.counts * (other >= 0))
        return counts / self.class_judged.clip(1), self.commonest(other)

    def commonest(self, codes: Integers) -> Integers:
        """For each true class, the commonest of `codes`, which has one for each outcome; or -1."""
        true, found = self.outcomes[:, TRUE], np.full(len(self.classes), -1)
        keys = true * (len(found) + 1) + codes
        _, first, pairs = np.unique(keys, return_index=True, return_inverse=True)
        rising = first[np.bincount(pairs, self.counts * (codes >= 0)).argsort(kind="stable")]
        found[true[rising]] = codes[rising]
        return found

    @property
    def interval(self) -> tuple[float, float]:
        """On the accuracy."""
        return wilson_interval(self.accuracy, self.samples)

    def confusion(self, with_none: bool = False, among: Integers | None = None) -> Integers:
        """True classes by nearest; or by assigned, with a last column for rows that fit none.

        `among` chooses and orders the classes.
        """
        among = np.arange(len(self.classes)) if among is None else among
        size = len(among)
        places = np.full(len(self.classes), size + 1)
        places[among] = np.arange(size)
        true, nearest, assigned = self.outcomes.T[:3]
        table = np.zeros((size + 2, size + 2), np.int64)
        columns = np.append(places, size)[assigned] if with_none else places[nearest]
        np.add.at(table, (places[true], columns), self.tested)
        return table[:size, : size + with_none]


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% score interval on a share p of n independent samples.

    With a = z^2 / n, it is (p + a / 2 +- sqrt(a p (1 - p) + a^2 / 4)) / (1 + a).
    """
    pull = NORMAL_95**2 / count
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))
