"""The design of a study: which rows are one sample, and which were measured in one run.

Rows that share either are held out together, in every fold of every fit. This may be guessed, since
it can only lower the stated accuracy. Rows are averaged only if they are clearly readings of one
specimen.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from covaria.core.arrays.rows import Rows, crossed
from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds
from covaria.core.types import Integers
from covaria.fitting.cross_validation import cross_validate
from covaria.fitting.evaluation import Evaluation
from covaria.fitting.replicates import (
    is_shared,
    linked,
    near_twins,
    nearness_across,
    units_per_class,
)
from covaria.fitting.unknowns import SMALL_CLASS
from covaria.models.lda import LDAMethod
from covaria.models.pipeline import Pipeline
from covaria.report.summaries.design_summary import SamplesAndRuns
from covaria.store.saved import Naming
from covaria.tables.batches import Batch
from covaria.tables.names import match
from covaria.workflows.cleaning import with_cleaning
from covaria.workflows.confounding import confounded
from covaria.workflows.groupings import (
    LEAST_SCORE,
    STEMS,
    TIGHT_SHARE,
    RowGroups,
    candidates,
    keys_of,
    run_names,
)
from covaria.workflows.job import Guess
from covaria.workflows.source import TableRows, rows_of

NONE = "none"
# A column with fewer values than this, recurring across classes, is a trait such as sex, not a run.
LEAST_RUNS = 4


@dataclass(eq=False)
class DesignSearch:
    """Takes each part of the design from the study's settings, or else guesses it."""

    source: TableRows
    settings: dict[str, Any]
    guessed: Mapping[str, str]  # the settings that were guessed before
    finds_classes: bool  # If so, only specimens matter, since each is averaged into one point.
    passed_over: Sequence[str]  # columns that have another role in the job
    guesses: dict[str, Guess] = field(default_factory=dict)

    @property
    def has_classes(self) -> bool:
        return self.source.has_classes and not self.finds_classes

    @cached_property
    def batch(self) -> Batch:
        return self.source.first_batch

    @cached_property
    def rows(self) -> Rows:
        rows = self.source.held or rows_of(self.batch)
        # Labels that only colour the plots are not used as classes.
        return rows if self.has_classes else rows.unlabelled()

    @cached_property
    def candidates(self) -> list[RowGroups]:
        """The groupings that join some rows.

        Without classes, any categorical column would look like samples, so its name must say so.
        """
        if self.source.held is None:
            return []
        notes, rows = self.source.dataset.notes, self.rows
        taken = match(self.passed_over, notes.header.names).values()
        found = (each for each in candidates(notes, self.batch, rows) if each.column not in taken)
        found = (each for each in found if each.names.drop_nulls().is_duplicated().any())
        if self.has_classes:
            return [each for each in found if each.is_run or not self._is_trait(each)]
        return [each for each in found if each.is_run or each.names_specimens(rows, notes.id)]

    def guess(self, name: str, value: Any, reason: str) -> None:
        self.settings.setdefault(name, value)
        self.guesses[name] = Guess(value, reason)

    def named(self, name: str) -> Any:
        return None if name in self.guessed else self.settings.get(name)

    def _is_trait(self, found: RowGroups) -> bool:
        """Whether its few values recur across the classes or in the unknowns, as sex does."""
        names, rows = found.names.drop_nulls().unique(), self.rows
        if len(names) ** 2 >= len(rows) or not found.is_supported(rows):
            return False
        first = next(self.source.dataset.unknowns(), None)
        theirs = first.text(found.column).drop_nulls() if first else names.clear()
        recur = 2 * theirs.is_in(names.implode()).sum() > len(theirs)
        if self._crosses_classes(found):
            return recur or (len(names) < LEAST_RUNS and theirs.is_empty())
        return recur and found.nearness(rows).share < TIGHT_SHARE

    def _crosses_classes(self, found: RowGroups) -> bool:
        """Whether a value means the same in every class, unlike a sample number that restarts."""
        return found.is_run or (
            found.naming.restarts and is_shared(self.rows, keys_of(found.names))
        )

    def samples(self) -> RowGroups | None:
        """The samples that the study names, or else the finest grouping that the data support."""
        columns, given, rows = self.settings.get("replicates"), None, self.rows
        if columns and columns != (NONE,):
            pattern = STEMS.get(self.settings.get("stem", ""))
            is_guess = "replicates" in self.guessed
            naming = Naming(self.source.dataset.replicates or columns, pattern, is_guessed=is_guess)
            given = RowGroups.of_samples(naming, self.batch, rows.codes)
        # It may be that only the unknowns have repeat readings in the named columns.
        if columns and (given is None or given.size < len(rows) or "replicates" in self.guessed):
            return given
        id = self.source.dataset.notes.id if self.candidates else None
        # Ids such as p1t2 show a shared origin by their form, even if the values do not.
        nested = [
            each
            for each in self.candidates
            if (
                each.is_supported(rows)
                or (each.is_id_scheme(id) and each.are_small and self.has_classes)
            )
            and not self._crosses_classes(each)
        ]
        # A mostly blank column leaves its rows ungrouped, and would wrongly rank as finer.
        ranks = [
            (c.names_specimens(rows, id), c.is_id_scheme(id), c.is_filled, c.size) for c in nested
        ]
        found = nested[ranks.index(max(ranks))] if nested else None
        if found is None:
            self.guesses["replicates"] = Guess(NONE, "no column marks rows that are alike")
            return given
        stems = (c for c in nested if c.column == found.column and c.size < found.size)
        found = next((c for c in stems if c.is_supported(rows, _firsts(found.within))), found)
        self.guesses["replicates"] = Guess(found.naming.columns, "rows that share it are related")
        if found.naming.pattern and given is None:
            name = next(name for name, each in STEMS.items() if each == found.naming.pattern)
            self.guesses["stem"] = Guess(name, "the ids differ only in their last part")
        return found

    def averages(self, samples: RowGroups | None) -> bool:
        if samples is None or "average" in self.settings or not samples.naming.is_guessed:
            return samples is not None and bool(self.settings.get("average", True))
        rows, id = self.rows, self.source.dataset.notes.id
        is_plain = samples.names_specimens(rows, id) and samples.is_supported(rows)
        why = "the names plainly are" if is_plain else "nothing says that the names are"
        self.guesses["average"] = Guess(is_plain, f"{why} those of specimens")
        return is_plain

    def runs(self, samples: RowGroups | None) -> RowGroups | None:
        """The runs that the study names, or else the column whose samples are most alike."""
        if (column := self.settings.get("batch")) is not None:
            if column == NONE:
                return None
            return RowGroups.of(
                Naming((column,)), run_names(column, self.batch), self.rows.codes, True
            )
        if self.named("replicates") == (NONE,) or self.finds_classes:
            return None
        # Use one reading per sample, or the replicates alone would look like a run effect.
        rows, scored = self.rows, []
        for each in (c for c in self.candidates if c.naming.pattern is None):
            among = (
                np.arange(len(rows))
                if samples is None
                else _firsts(crossed(samples.within, each.within))
            )
            score = (
                each.nearness(rows, among).score
                if each.is_run or each.is_supported(rows, among)
                else 0
            )
            if each.is_run:
                score = max(score, nearness_across(rows, keys_of(each.names)).score)
            if score >= LEAST_SCORE and (samples is None or each.column != samples.column):
                scored.append((each.is_run, score, each))
        found = max(scored, key=lambda entry: entry[:2])[2] if scored else None
        why = "rows that share it are alike" if found else "no column marks runs that differ"
        self.guesses["batch"] = Guess(found.column if found else NONE, why)
        return found

    def twins(self) -> Integers | None:
        is_wanted = self.settings.get("twins", self.named("replicates") != (NONE,))
        if not is_wanted or not self.has_classes:
            return None
        found = near_twins(self.rows)
        why = "few rows have" if found is None else "many rows have"
        self.guesses["twins"] = Guess(found is not None, f"{why} a near twin")
        return found

    def resolve(self) -> tuple[TableRows, SamplesAndRuns]:
        """The source with its samples and hold-out groups, and the record that reports them."""
        if self.source.held is None:
            return self._as_named()
        rows, samples = self.rows, self.samples()
        averages, runs, single = self.averages(samples), self.runs(samples), np.arange(len(rows))
        if not (self.has_classes or samples or runs):
            return self.source, SamplesAndRuns(averaged=self._for_unknowns(None))
        repeats = samples if samples and samples.size < len(rows) else None
        twins = None if repeats else self.twins()
        fine = repeats.within if repeats else single if twins is None else twins
        if not repeats or repeats.naming.is_guessed:
            fine = _where_testable(fine, single, rows)
        units, passed_over = fine, ""
        if runs is not None and not self.finds_classes:
            units, passed_over = self._with_runs(fine, keys_of(runs.names))
        counts, naming = units_per_class(fine, rows), samples and samples.naming
        found = SamplesAndRuns(
            repeats.naming if repeats else None,
            self._for_unknowns(naming if averages else None),
            runs.column if runs else None,
            holds_runs=len(np.unique(units)) < len(np.unique(fine)) or passed_over == "samples",
            sample_count=int(counts.sum()),
            has_twins=twins is not None,
            passed_over=passed_over,
        )
        if self.has_classes and rows.classes is not None:
            sizes = zip(map(str, rows.classes), counts.tolist(), strict=True)
            found = replace(
                found,
                confounded=confounded(self.source.dataset.notes, self.batch, rows, found.batch),
                small_classes={name: size for name, size in sizes if size < SMALL_CLASS},
            )
        averaged = crossed(fine, units) if averages and repeats else None
        is_grouped = len(np.unique(units)) < len(rows)
        return self.source.designed(units if is_grouped else None, averaged), found

    def _for_unknowns(self, naming: Naming | None) -> Naming | None:
        """Columns that the user named hold for the unknowns, even if the references lack them."""
        columns = self.named("replicates")
        if columns and columns != (NONE,) and (naming is None or naming.is_guessed):
            return Naming(columns) if self.settings.get("average", True) else None
        return naming

    def _as_named(self) -> tuple[TableRows, SamplesAndRuns]:
        """The design as the user named it. A table too large for memory is not searched."""
        samples = self.samples() if self.named("replicates") else None
        naming, column = samples and samples.naming, self.named("batch")
        column = None if column == NONE else column
        self.guesses.clear()
        found = SamplesAndRuns(
            naming, naming if self.averages(samples) else None, column, bool(column)
        )
        return replace(self.source, run_column=None if self.finds_classes else column), found

    def _with_runs(self, samples: Integers, runs: Integers) -> tuple[Integers, str]:
        """The groups to hold out together, and which of "runs" or "samples" they ignore, if any."""
        rows = self.rows
        both = linked(samples, runs)
        is_kept = units_per_class(both, rows) > 1
        if 2 * is_kept.sum() >= (units_per_class(runs, rows) > 1).sum():
            return _where_testable(both, samples, rows), ""
        # Samples span several runs, so only one of the two can be held out. Choose the harder test.
        runs = _where_testable(runs, np.arange(len(rows)), rows)
        with suppress(InputError):
            if self._tried(runs).accuracy < self._tried(samples).interval[0]:
                return runs, "samples"
        return samples, "runs"

    def _tried(self, units: Integers) -> Evaluation:
        rows, quick = replace(self.rows, replicates=units), Pipeline(LDAMethod("equal"))
        return cross_validate(with_cleaning(quick, self.source), rows, assign_folds(rows, 5, 0), 0)


def _firsts(keys: Integers) -> Integers:
    return np.unique(keys, return_index=True)[1]


def _where_testable(coarse: Integers, fine: Integers, rows: Rows) -> Integers:
    """The coarse groups, except in a class that has only one of them, which keeps its fine ones."""
    is_whole = (units_per_class(coarse, rows) == 1)[rows.codes]
    return (
        crossed(np.where(is_whole, fine.astype(np.uint64), coarse.astype(np.uint64)), is_whole)
        if is_whole.any()
        else coarse
    )
