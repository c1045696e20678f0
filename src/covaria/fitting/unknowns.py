"""What is learnt of the unknowns, gathered in bounded memory for the summary and the report."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from covaria.core.lazy import cached_property
from covaria.core.types import Floats, Integers
from covaria.fitting.assignment import Assignment, assign
from covaria.models.classifier import Classifier

LISTED = 1000


class Shift(NamedTuple):
    column: int
    deviations: float  # the misfits' mean distance from their classes, in pooled deviations


@dataclass(frozen=True, eq=False)
class Drift:
    """Sums over misfits, which add across batches, to tell whether many miss in one direction."""

    rows: int
    misfits: int
    measured: Integers
    above: Integers
    totals: Floats

    @classmethod
    def of(cls, assignment: Assignment) -> Self:
        missed = assignment.deviations[~assignment.fits & (assignment.nearest_codes >= 0)]
        sums = (
            np.isfinite(missed).sum(axis=0),
            (missed > 0).sum(axis=0),
            np.nansum(missed, axis=0),
        )
        return cls(len(assignment.fits), len(missed), *sums)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(
                ours + theirs
                for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )

    def shifts(self) -> list[Shift]:
        """Columns in which far more misfits lie on one side than chance allows, largest first."""
        if self.misfits < max(5, self.rows / 10):
            return []
        measured = np.maximum(self.measured, 1)
        means, excess = self.totals / measured, 2 * self.above - self.measured
        agreed = excess * np.sign(means) >= np.maximum(0.6 * measured, 2.2 * np.sqrt(measured))
        columns = np.flatnonzero(agreed & (np.abs(means) >= 1))
        return [
            Shift(at, float(means[at]))
            for at in columns[np.argsort(-np.abs(means[columns]))].tolist()
        ]


@dataclass(eq=False)
class Unknowns:
    """Counts over all the unknowns, and the first few in full."""

    model: Classifier
    alpha: float
    count: int = 0
    incomplete: int = 0
    drift: Drift | None = None
    ids: list[str] = field(default_factory=list)
    values: Floats | None = None  # as the model takes them

    def __post_init__(self) -> None:
        self.nearest_counts, self.assigned_counts = np.zeros((2, len(self.model.classes)), np.int64)

    @property
    def room(self) -> int:
        """How many more can be listed."""
        return LISTED - len(self.ids)

    @cached_property
    def first(self) -> Assignment | None:
        return None if self.values is None else assign(self.model, self.values, self.alpha)

    def add(self, assignment: Assignment, ids: list[str]) -> None:
        """`ids` names as many of the first rows as there is room for."""
        codes, size = assignment.nearest_codes, len(self.nearest_counts)
        self.nearest_counts += np.bincount(codes[codes >= 0], minlength=size)
        self.assigned_counts += np.bincount(codes[assignment.fits], minlength=size)
        self.count += len(codes)
        self.incomplete += int(np.isnan(assignment.values).any(axis=1).sum())
        drift = Drift.of(assignment)
        self.drift = drift if self.drift is None else self.drift + drift
        if ids:
            earlier = [] if self.values is None else [self.values]
            self.ids, self.values = (
                self.ids + ids,
                np.concatenate([*earlier, assignment.values[: len(ids)]]),
            )
