"""Collect the answers for the unknowns in bounded memory, for the summary and the report."""

from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from covaria.core.arrays.sampling import scrambled
from covaria.core.lazy import cached_property
from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.assignment import AnswerKind, Assignment, assign
from covaria.fitting.evaluation import told_apart
from covaria.fitting.parents import Parents
from covaria.models.classifier import Classifier

# Limits on the unknowns kept for lists and plots. The first FIRST_ROWS are always kept.
KEPT_ROWS, KEPT_VALUES, FIRST_ROWS = 5000, 2**22, 40
# A row is unusual for its class below this typicality, even if it still fits.
UNUSUAL = 0.1
# A class with fewer samples than this gives no useful estimate of its spread.
SMALL_CLASS = 5


class Shift(NamedTuple):
    column: int
    deviations: float  # the misfits' mean distance from their classes, in pooled deviations


@dataclass(frozen=True, eq=False)
class Drift:
    """Sums over atypical rows, to detect a shift in one direction. Batches can be added."""

    rows: int
    misfits: int
    measured: Integers
    above: Integers
    totals: Floats

    @classmethod
    def of(cls, assignment: Assignment) -> Self:
        is_unusual = assignment.typicality < max(assignment.alpha, UNUSUAL)
        # A small class's mean is imprecise, which alone can put its members to one side.
        is_small = assignment.model.moments.counts < SMALL_CLASS
        is_explained = assignment.fits & is_small[assignment.assigned_codes]
        missed = assignment.deviations[is_unusual & ~is_explained]
        sums = (
            np.isfinite(missed).sum(axis=0),
            (missed > 0).sum(axis=0),
            np.nansum(missed, axis=0),
        )
        return cls(len(assignment.fits), len(missed), *sums)

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))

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


class Unknowns:
    """Counts over all unknowns, and a subset of them in full, balanced over kinds of answer."""

    def __init__(self, model: Classifier, alpha: float, parents: Parents | None = None) -> None:
        self.model, self.alpha, self.parents = model, alpha, parents
        self.parent_counts = np.zeros(len(parents.names) if parents else 0, np.int64)
        self.count = self.incomplete = 0
        self.drift: Drift | None = None
        self.nearest_counts = np.zeros(len(model.classes), np.int64)
        # Rows by `AnswerKind` and assigned class; a misfit counts under its likeliest class.
        self.counts = np.zeros((len(AnswerKind), len(model.classes)), np.int64)
        self.ids: list[str] = []
        self.labels: Labels = np.empty(0, object)  # any that they came with
        self.numbers: Integers = np.empty(0, np.intp)  # places among all the unknowns
        self.measured: Floats | None = None
        self.values: Floats | None = None  # as the model takes them
        self._kinds: Integers = np.empty(0, np.intp)
        self._foreign: Labels = np.empty(0, str)
        self._widening: Floats | None = None
        self._whole: Assignment | None = None  # where all the rows came at once, and are kept

    @property
    def assigned_counts(self) -> Integers:
        return np.asarray(self.counts[: AnswerKind.NONE].sum(axis=0))

    @property
    def verdict_counts(self) -> dict[str, int]:
        clear, borderline, unsettled, none = self.counts.sum(axis=1).tolist()
        return {"none": none, "several": unsettled, "one": clear + borderline}

    @cached_property
    def listed(self) -> Assignment | None:
        if self.values is None or self._whole is not None:
            return self._whole
        return assign(self.model, self.values, self.alpha, self._widening).holding(self._foreign)

    def add(self, assignment: Assignment, measured: Floats, ids: Any, labels: Any) -> None:
        """`measured` are the values before any transform. `ids` and `labels` are Polars series."""
        self._widening = assignment.widening
        nearest = assignment.nearest_codes
        codes = np.where(assignment.fits, assignment.assigned_codes, nearest)
        self.nearest_counts += np.bincount(nearest[nearest >= 0], minlength=self.counts.shape[1])
        kinds = np.where(codes < 0, -1, assignment.kind_codes * self.counts.shape[1] + codes)
        self.counts += np.bincount(kinds[codes >= 0], None, self.counts.size).reshape(
            len(AnswerKind), -1
        )
        if self.parents is not None:
            self.parent_counts += self.parents.settled_counts(assignment)
        self.incomplete += int(np.isnan(assignment.values).any(axis=1).sum())
        drift = Drift.of(assignment)
        self.drift = drift if self.drift is None else self.drift + drift
        numbers = np.append(self.numbers, self.count + np.arange(len(codes)))
        kinds, self.count = np.append(self._kinds, kinds), self.count + len(codes)
        room = KEPT_VALUES // (measured.shape[1] + self.counts.shape[1])
        kept = _evenly(kinds, numbers, max(FIRST_ROWS, min(KEPT_ROWS, room)))
        old, new = kept[kept < len(self.ids)], kept[kept >= len(self.ids)] - len(self.ids)
        self.ids = [self.ids[at] for at in old.tolist()] + told_apart(ids, new)
        self.labels = np.append(self.labels[old], labels.gather(new).to_numpy())
        self.measured, self.values = (
            more[new] if so_far is None else np.concatenate([so_far[old], more[new]])
            for so_far, more in ((self.measured, measured), (self.values, assignment.values))
        )
        foreign = np.zeros(len(codes), str) if assignment.foreign is None else assignment.foreign
        self._foreign = np.append(self._foreign, foreign)[kept]
        self.numbers, self._kinds = numbers[kept], kinds[kept]
        self._whole = assignment if len(new) == self.count else None


def _evenly(kinds: Integers, numbers: Integers, most: int) -> Integers:
    """The positions of `most` rows at random, taking from each kind in turn."""
    if len(kinds) <= most:
        return np.arange(len(kinds))
    order, turns = np.lexsort((scrambled(numbers, 0), kinds)), np.empty(len(kinds), np.intp)
    turns[order] = np.arange(len(kinds)) - kinds[order].searchsorted(kinds[order])
    turns[numbers < FIRST_ROWS] = -1
    return np.sort(turns.argsort(kind="stable")[:most])
