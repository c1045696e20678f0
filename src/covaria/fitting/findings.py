"""What a command learns, gathered in bounded memory for the summary and the report."""

from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.types import Floats, Integers
from covaria.fitting.assignment import Assignment, Drift
from covaria.fitting.evaluation import Suspect
from covaria.fitting.tally import Tally

LISTED_SUSPECTS = 50
LISTED_UNKNOWNS = 1000


@dataclass(frozen=True, eq=False)
class Validation:
    """Adds across batches."""

    folds: int | None  # None for leave-one-out
    tally: Tally
    suspects: list[tuple[str, Suspect]]  # the worst few, with their ids
    suspect_count: int

    def __add__(self, other: Self) -> Self:
        both = sorted(
            self.suspects + other.suspects, key=lambda entry: (entry[1].kind, entry[1].typicality)
        )
        return replace(
            self,
            tally=self.tally + other.tally,
            suspects=both[:LISTED_SUSPECTS],
            suspect_count=self.suspect_count + other.suspect_count,
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """The reference rows that pictures draw: all of them, or a sample."""

    rows: Rows
    ids: list[str]


@dataclass(eq=False)
class Unknowns:
    """Counts over all the unknowns, and the first few in full."""

    nearest_counts: Integers
    assigned_counts: Integers
    count: int = 0
    incomplete: int = 0
    drift: Drift | None = None
    ids: list[str] = field(default_factory=list)
    values: Floats | None = None
    first: Assignment | None = None

    @classmethod
    def none(cls, class_count: int) -> Self:
        return cls(np.zeros(class_count, np.int64), np.zeros(class_count, np.int64))

    @property
    def room(self) -> int:
        """How many more can be listed."""
        return LISTED_UNKNOWNS - len(self.ids)

    def add(self, assignment: Assignment, values: Floats, ids: list[str]) -> None:
        """`ids` names as many of the first rows as there is room for."""
        codes, size = assignment.nearest_codes, len(self.nearest_counts)
        self.nearest_counts += np.bincount(codes[codes >= 0], minlength=size)
        self.assigned_counts += np.bincount(codes[assignment.fits], minlength=size)
        self.count += len(codes)
        self.incomplete += int(np.isnan(values).any(axis=1).sum())
        drift = Drift.of(assignment)
        self.drift = drift if self.drift is None else self.drift + drift
        if ids:
            self.ids += ids
            self.values = _extended(self.values, values[: len(ids)])
            columns = {
                name: _extended(
                    getattr(self.first, name, None), getattr(assignment, name)[: len(ids)]
                )
                for name in (each.name for each in fields(assignment) if each.name != "classes")
            }
            self.first = replace(assignment, **columns)  # type: ignore[arg-type]


def _extended(start: Floats | None, more: Floats) -> Floats:
    return more.copy() if start is None else np.concatenate([start, more])
