"""The result of a cross-validation, and the reference rows that it casts doubt on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np

from covaria.core.arrays.labels import places_of
from covaria.core.arrays.rows import Rows
from covaria.core.lazy import cached_property
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.fitting.assignment import Assignment, likeliest_of
from covaria.fitting.parents import Parents
from covaria.fitting.samples import Averaging
from covaria.fitting.tally import Tally, Verdicts
from covaria.models.classifier import Evidence

LISTED_SUSPECTS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each row as judged by a model that was fitted, and tuned, without it.

    Attributes
    ----------
    predictions, probabilities, typicality, folds
        For each row. Only Covaria's classifiers have a typicality.
    accuracy, interval, class_rates
        The share of right predictions, its 95% Wilson interval, and the share in each of `classes`.
    own_class_excluded
        The share of the rows whose true class is ruled out.
    confusion, confusion_with_none
        True classes by predicted classes; or by assigned ones, with a last column for misfits.
    suspects
        The rows that look mislabelled or outlying.
    """

    classes: Labels
    verdicts: Verdicts
    probabilities: Floats | None  # None where the method gives none, and in a workflow
    folds: Integers
    alpha: float
    samples: int
    parents: Parents | None = None
    _parent_tallies: list[Tally] = field(default_factory=list)
    # The last model's classes, and their places. Among very many, finding those is slow.
    _places: list[Any] = field(default_factory=list)
    # Typicality is slow to compute, so it is deferred until first needed.
    _waiting: list[Callable[[], None]] = field(default_factory=list)

    @classmethod
    def blank(
        cls,
        rows: Rows,
        folds: Integers,
        alpha: float,
        probabilities: bool = False,
        parents: Parents | None = None,
    ) -> Self:
        """An empty evaluation, to be filled by `enter`."""
        assert rows.classes is not None
        table = np.zeros((len(rows), rows.class_count)) if probabilities else None
        verdicts = Verdicts.blank(rows.codes)
        return cls(rows.classes, verdicts, table, folds, alpha, rows.cell_count, parents)

    def enter(self, index: Integers, found: Assignment) -> None:
        """Record the answers for the rows at `index`. Their model may lack some classes."""
        if not self._places or self._places[0] is not found.classes:
            self._places[:] = found.classes, places_of(found.classes, self.classes)
        verdicts, known = self.verdicts, self._places[1]
        codes, nearest = verdicts.codes[index], found.nearest_codes
        own = np.searchsorted(known[:-1], codes)
        is_known = (known[own] == codes) & (nearest >= 0)
        verdicts.nearest[index], verdicts.is_tested[index] = known[nearest], is_known
        own = np.where(is_known, own, -1)
        if self.parents is not None:
            truth = self.parents.of(self.classes[codes])
            self._parent_tallies.append(self.parents.tally(truth, found))
        tests = partial(self._enter_tests, index, found.evidence, known, nearest, own)
        if self.probabilities is None:
            tests(found.is_candidate)
            verdicts.is_sure[index], verdicts.is_listed[index] = found.is_sure, found.lists(own)
            others = found.is_candidate & (known != codes[:, None])
            verdicts.passes_for[index] = _likeliest(known, found.evidence, others)
        else:
            # Assigning whole rows is several times as fast as indexing both axes.
            places = index if len(known) == len(self.classes) else np.ix_(index, known)
            self.probabilities[places] = found.probabilities
            self._waiting.append(tests)

    def _enter_tests(
        self,
        index: Integers,
        evidence: Evidence,
        known: Integers,
        nearest: Integers,
        own: Integers,
        is_candidate: Flags | None = None,
    ) -> None:
        """`known` are the model's classes, and `own` is -1 where it lacked the row's."""
        verdicts, rows = self.verdicts, np.arange(len(index))
        typicality = verdicts.typicality[index] = evidence.typicality(rows, nearest)
        typicality[own < 0] = np.nan
        astray = np.flatnonzero((own >= 0) & (own != nearest))
        typicality[astray] = evidence.typicality(astray, own[astray])
        verdicts.own_typicality[index] = typicality
        if is_candidate is None:
            is_candidate = evidence.reaches(self.alpha)
        verdicts.assigned[index] = _likeliest(known, evidence, is_candidate)

    def _finished(self) -> Verdicts:
        while self._waiting:
            self._waiting.pop()()
        return self.verdicts

    def __getstate__(self) -> dict[str, Any]:
        self._finished()
        return vars(self)

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"Evaluation(accuracy {self.accuracy:.1%}, 95% interval {low:.1%} to {high:.1%}, "
            f"{len(self.folds):,} rows, {self.folds.max() + 1:,} folds)"
        )

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.classes, self._finished(), self.alpha, self.samples)

    @property
    def parent_tally(self) -> Tally | None:
        tallies = self._parent_tallies
        return replace(reduce(add, tallies), samples=self.samples) if tallies else None

    @cached_property
    def _by_nearest(self) -> Tally:
        """Only for the figures that do not depend on typicality."""
        return Tally.of(self.classes, self.verdicts, 0, self.samples)

    @property
    def predictions(self) -> Labels:
        return self.classes[self.verdicts.nearest]

    @property
    def typicality(self) -> Floats:
        """For the predicted class."""
        return self._finished().typicality

    @property
    def accuracy(self) -> float:
        return self._by_nearest.accuracy

    @property
    def interval(self) -> tuple[float, float]:
        return self._by_nearest.interval

    @property
    def class_rates(self) -> Floats:
        return self._by_nearest.class_rates

    @property
    def confusion(self) -> Integers:
        return self._by_nearest.confusion()

    @property
    def confusion_with_none(self) -> Integers:
        return self.tally.confusion(with_none=True)

    @property
    def own_class_excluded(self) -> float:
        return self.tally.own_class_excluded

    @property
    def suspects(self) -> "list[Suspect]":
        return find_suspects(self.classes, self._finished(), self.alpha, len(self.folds))


def _likeliest(known: Integers, evidence: Evidence, among: Flags) -> Integers:
    return np.append(known, -1)[likeliest_of(evidence.scores, among)]


@dataclass(frozen=True)
class Suspect:
    """A reference row that looks mislabelled or outlying when it is held out."""

    row: int
    label: object
    nearest: object
    typicality: float  # for its own class
    kind: str  # "mislabelled" or "outlying"


def find_suspects(classes: Labels, verdicts: Verdicts, alpha: float, count: int) -> list[Suspect]:
    """The mislabelled rows, then those too extreme to occur by chance among `count` rows."""
    codes, nearest, typicality, own = verdicts[:4]
    elsewhere = (
        (nearest != codes) & (typicality >= alpha) & (own < np.maximum(alpha, typicality / 20))
    )
    rows = np.flatnonzero(elsewhere | (own < min(alpha, 0.1 / count)))
    labels = classes.tolist()
    return [
        Suspect(
            row,
            labels[codes[row]],
            labels[nearest[row]],
            float(own[row]),
            "mislabelled" if elsewhere[row] else "outlying",
        )
        for row in rows[np.lexsort((own[rows], ~elsewhere[rows]))].tolist()
    ]


@dataclass(frozen=True, eq=False)
class Validation:
    """The cross-validation figures for a summary. Those of separate batches can be added."""

    folds: int | None  # None for leave-one-out
    tally: Tally
    suspects: list[tuple[str, Suspect]]  # the worst few, with their ids
    suspect_count: int
    verdicts: Verdicts | None = None  # of every row, unless the table came in batches
    is_sample: bool = False  # whether only one of the folds was judged
    parents: Tally | None = None
    # If `tally` counts averaged samples, `readings` counts their single readings.
    readings: Tally | None = None
    averaging: Averaging = field(default_factory=Averaging)
    reading_parents: Tally | None = None

    def singly(self) -> Self:
        """With the figures for unknowns that are read once."""
        if self.readings is None:
            return self
        return replace(self, tally=self.readings, parents=self.reading_parents, readings=None)

    @classmethod
    def of(cls, found: Evaluation, folds: int | None, ids: Any, row_count: int) -> Self:
        """Summarise a batch with these `ids`, from a table of `row_count` rows."""
        suspects = find_suspects(found.classes, found.verdicts, found.alpha, row_count)
        listed = suspects[:LISTED_SUSPECTS]
        names = told_apart(ids, [each.row for each in listed])
        return cls(
            folds,
            found.tally,
            [*zip(names, listed, strict=True)],
            len(suspects),
            found.verdicts if len(ids) == row_count else None,
            parents=found.parent_tally,
        )

    def __add__(self, other: Self) -> Self:
        both = sorted(
            self.suspects + other.suspects, key=lambda entry: (entry[1].kind, entry[1].typicality)
        )
        count = self.suspect_count + other.suspect_count
        tally, listed = self.tally + other.tally, both[:LISTED_SUSPECTS]
        parents = self.parents and other.parents and self.parents + other.parents
        return type(self)(self.folds, tally, listed, count, None, self.is_sample, parents)


def told_apart(ids: Any, rows: Sequence[int] | Integers) -> list[str]:
    """The ids of these rows, with "(2 of 3)" where rows share one."""
    import polars as pl

    ids, name = pl.Series("id", ids), pl.col("id")
    namesakes = ids.to_frame().with_row_index().filter(name.is_in(ids.gather(rows).implode()))
    place = pl.format("{} ({} of {})", name, name.cum_count().over(name), pl.len().over(name))
    told = namesakes.select(
        "index", id=pl.when(name.is_duplicated()).then(place).otherwise(name.cast(str))
    )
    names = pl.Series(rows, dtype=pl.UInt32).replace_strict(told["index"], told["id"], default="")
    return names.to_list()
