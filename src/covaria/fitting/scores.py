"""Score the answers for labelled unknowns against their labels. Batches can be added."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covaria.core.types import Floats, Integers
from covaria.fitting.assignment import Assignment
from covaria.fitting.parents import Parents
from covaria.fitting.tally import ASSIGNED, TRUE, Tally, Verdicts

# Special class codes: the row has no label, or its label is not a class of the model.
UNLABELLED, STRANGER = -2, -1
# The limits of typicality at which sensitivity and specificity are given.
LIMITS = (0.01, 0.05, 0.1)


@dataclass(frozen=True, eq=False)
class Scores:
    tally: Tally  # of the rows of the model's classes
    strangers: Integers  # rows of other classes, counted by assigned class, with misfits last
    parents: Tally | None
    # For each of `LIMITS`, the rows that their own class accepts, and the strangers that any does.
    accepted: Integers

    @classmethod
    def of(cls, found: Assignment, truth: Integers, parents: Parents | None) -> Self:
        """A row with no usable value has no answer, and is not scored."""
        truth = np.where(found.nearest_codes < 0, UNLABELLED, truth)
        at, size = np.flatnonzero(truth >= 0), len(found.classes) + 1
        verdicts = Verdicts.blank(truth[at])._replace(
            nearest=found.nearest_codes[at],
            typicality=found.typicality[at],
            own_typicality=found.evidence.typicality(at, truth[at]),
            is_sure=found.is_sure[at],
            is_tested=np.ones(len(at), bool),
            assigned=found.assigned_codes[at],
            is_listed=found.lists(truth)[at],
        )
        above = None
        if parents is not None:
            above = parents.tally(np.append(parents.of(found.classes), [-1, -1])[truth], found)
        strangers = np.bincount(found.assigned_codes[truth == STRANGER] % size, minlength=size)
        accepted = np.zeros((2, len(LIMITS)), int)
        accepted[0] = (verdicts.own_typicality[:, None] >= LIMITS).sum(axis=0)
        if strangers.any():
            reached = (found.evidence.reaches(limit)[truth == STRANGER] for limit in LIMITS)
            accepted[1] = [np.count_nonzero(each.any(axis=1)) for each in reached]
        tally = Tally.of(found.classes, verdicts, found.alpha, len(at))
        return cls(tally, strangers, above, accepted)

    def __add__(self, other: Self) -> Self:
        parents = self.parents and other.parents and self.parents + other.parents
        strangers, accepted = self.strangers + other.strangers, self.accepted + other.accepted
        return type(self)(self.tally + other.tally, strangers, parents, accepted)

    @property
    def count(self) -> int:
        return self.tally.samples + int(self.strangers.sum())

    def rates_by_limit(self) -> tuple[Floats, Floats]:
        """At each of `LIMITS`, the share of members that pass, and of strangers that do not."""
        members, strangers = self.accepted
        counts = self.tally.samples or np.nan, self.strangers.sum() or np.nan
        return members / counts[0], 1 - strangers / counts[1]

    def rates(self) -> tuple[Floats, Floats]:
        """Each class's sensitivity and specificity, by the assigned class.

        Rows of classes that the model lacks count toward the specificity.
        """
        tally, size = self.tally, len(self.strangers)
        true, assigned = tally.outcomes[:, TRUE], tally.outcomes[:, ASSIGNED]
        hits = np.bincount(true, tally.counts * (true == assigned), size - 1)
        taken = (np.bincount(assigned % size, tally.counts, size) + self.strangers)[:-1]
        with np.errstate(invalid="ignore"):
            return hits / tally.class_rows, 1 - (taken - hits) / (self.count - tally.class_rows)
