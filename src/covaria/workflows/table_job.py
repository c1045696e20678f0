"""The settings of the jobs that read a table of measurements, and the reading itself."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.core.wording import in_words
from covaria.models.pipeline import Fitted
from covaria.report.summaries.design_summary import SamplesAndRuns
from covaria.report.summaries.remarks import Circular
from covaria.report.summaries.standards_summary import Alignment, Standards
from covaria.steps.ratios import Ratio
from covaria.steps.registry import steps_of
from covaria.steps.spectrum import Range
from covaria.steps.step import Projection, Step
from covaria.store.saved import Design, Saved
from covaria.tables.columns.roles import results
from covaria.tables.dataset import Dataset, Selection, open_dataset
from covaria.tables.selection import SPAN
from covaria.tables.unknowns import NO_ID
from covaria.workflows.controls import align_references
from covaria.workflows.design import NONE, DesignSearch
from covaria.workflows.groupings import STEMS
from covaria.workflows.job import (
    ColumnJob,
    Guess,
    Inputs,
    Names,
    columns_,
    design,
    file,
    method,
    output,
)
from covaria.workflows.result import Check, Result
from covaria.workflows.setting import (
    CLASSES,
    COLUMN,
    COLUMNS,
    PAIRS,
    PROBABILITY,
    TABLE,
    TICK,
    YES_OR_NO,
    Kind,
    names_in,
    one_of,
    path,
    text,
)
from covaria.workflows.source import TableRows, cluster

if TYPE_CHECKING:
    from covaria.workflows.study import Study

LONGEST_LIST = 40  # A longer run of adjacent columns is written as FIRST..LAST.
YES_NO = {"True": "Yes", "False": "No"}
TRANSFORMS = {
    "none": "None",
    "log": "Logarithms",
    "clr": "Centred log ratios",
    "snv": "Standard normal variate",
    "d1": "First derivative",
    "d2": "Second derivative",
    "snv,d1": "SNV, then first derivative",
}


def _transform(given: Any) -> Any:
    steps_of(given)
    return (
        ",".join(names_in(given)) or "none"
        if all(isinstance(each, str) for each in given)
        else given
    )


def range_ends(given: Any) -> tuple[float, ...]:
    if isinstance(given, str):
        given = [re.split(r"(?<=[\d.])\s*[-:\u2013]", part) for part in given.split(",")]
    if (ends := np.array(given, float, ndmin=2)).shape[1:] != (2,):
        raise ValueError
    return tuple(np.sort(ends).ravel().tolist())


def _range(given: Any) -> str:
    ends = range_ends(given)
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return given if isinstance(given, str) else ",".join(f"{low}:{high}" for low, high in pairs)


RANGE = Kind(_range, "an interval such as 900-1800, or several between commas", "LOW-HIGH")


class WithDesign:
    replicates: Names | None = design(
        COLUMNS,
        "Repeat readings share",
        "These columns name each sample; or none.",
        hint="automatic",
        role="Sample",
    )
    batch: str | None = design(
        COLUMN,
        "Runs are in",
        "The column of each row's run, or none.",
        hint="automatic",
        role="Run",
    )
    controls: str | None = design(
        text("CLASS")._replace(control="class"),
        "Controls are the class",
        "It was measured in every run, and aligns them.",
        hint="none",
    )


class TableJob(WithDesign, ColumnJob):
    """A job that fits a model to a table's references."""

    label: str | None = design(
        COLUMN, "Classes are in", "A column; or A,B, sheet, file or folder.", role="Class"
    )
    labels: Inputs | None = file(TABLE, "Classes of the references", "If they have none.")
    classes: Names = design(CLASSES, "Classes used", hint="all", default=())
    undetected: Names = columns_(
        COLUMNS,
        "Columns that few references hold",
        "Beside the columns used: an unknown with much of one fits no class.",
        default=(),
    )

    stem: str | None = columns_(
        one_of(*STEMS),
        "How a reading's id gives its sample's name",
        "Without a suffix (S01a), without its last-part (oak-b), or up to its first-number "
        "(S01_2_raw).",
        choices={
            "suffix": "S01 of S01a",
            "last-part": "oak of oak-b",
            "first-number": "S01 of S01_2_raw",
        },
        hint="the whole id",
    )
    average: bool | None = design(
        YES_OR_NO, "Average the readings of a sample", hint="automatic", choices=YES_NO
    )
    twins: bool | None = columns_(YES_OR_NO, "Hold near twins out together")

    # What `read` finds.
    samples_and_runs = SamplesAndRuns()
    alignment: Alignment | None = None
    guesses: Mapping[str, Guess]

    @contextmanager
    def read(
        self, *, has_classes: bool = True, aside: Sequence[str] = (), groupings: Sequence[str] = ()
    ) -> Iterator[TableRows]:
        """The references, with their design.

        Columns that are set `aside` are kept as text. `groupings` are neither samples nor runs.
        """
        is_used, run_column = self.unused_label is None, self.named("batch")
        aside = [*aside, *([run_column] if run_column not in (None, NONE) else [])]
        # The reader gets only sample columns that the user named. A guess is tested on the data.
        samples = ",".join(self.named("replicates") or ()) or None
        roles = self.label, self.columns, self.ignore, self.id, samples
        selection = Selection(
            *roles,
            self.classes if is_used else (),
            self.labels,
            aside,
            self.unused_label,
            self.undetected if self.columns else (),
            "id" in self.study.guesses,
        )
        with cluster(getattr(self, "scheduler", None), self.watcher) as mapper:
            self.watcher.begins("Reading the table")
            unknown = self.study.used("unknown") or None
            dataset = open_dataset(
                self.table, selection, self.options, unknown, self.watcher.advance
            )
            if self.controls is not None:
                dataset, self.alignment = align_references(dataset, self.controls, self.batch)
            self.watcher.opened(dataset.every_row, dataset.unknowns)
            self.watcher.begins("Fitting")
            source, study = TableRows(dataset, mapper, has_classes), self.study
            search = DesignSearch(
                source, {**study.settings}, study.guesses, self.finds_classes, groupings
            )
            if self.alignment is not None:
                search.guess(
                    "batch", self.alignment.controls.column, "it is the only column of runs"
                )
            (source, self.samples_and_runs), self.guesses = search.resolve(), search.guesses
            yield source
            if not dataset.in_memory and has_classes and self.replicates != (NONE,):
                self.samples_and_runs = replace(
                    self.samples_and_runs, is_unsearched=bool(dataset.notes.columns_left_out)
                )

    def result(
        self, study: "Study", records: Iterable[Check | None], *others: Any, **more: Any
    ) -> Result:
        return super().result(
            study, [*records, self.samples_and_runs, self.alignment], *others, **more
        )

    def saved(self, fitted: Fitted[Any], dataset: Dataset, **design: Any) -> Saved:
        """The model, with what it needs to read and align a new table."""
        controls = self.alignment.controls if self.alignment else None
        return replace(
            Saved.of(fitted, dataset.preparation), design=Design(controls=controls, **design)
        )

    def resolved(
        self, dataset: Dataset, standards: Standards | None = None, **guesses: Guess
    ) -> "Study":
        """The study with what the reader guessed, the design, and any further `guesses`."""
        guesses |= self.guesses
        notes, undetected = dataset.notes, dataset.preparation.undetected
        reasons = {n: why for n, why in notes.columns_left_out.items() if n not in self.ignore}
        left_out = in_words(f"{name} ({why})" for name, why in reasons.items() if name != notes.id)
        if not self.columns:
            why = f"left out: {left_out}" if left_out else "every other column holds measurements"
            guesses["columns"] = Guess(_spans(notes.features, notes.header.names), why)
            guesses["undetected"] = Guess(undetected, "few references hold them, or none")
        more = standards.inputs if standards else ()
        return self.study.resolved([*dataset.inputs, *more], id=guessed_id(notes.id), **guesses)


def guessed_id(column: str | None) -> Guess:
    why = "its name and its cells best identify the rows" if column else "no column names the rows"
    return Guess(column or NO_ID, why)


def _spans(chosen: Sequence[str], names: Sequence[str]) -> list[str]:
    """With each long run of adjacent columns as FIRST..LAST."""
    places = {name: at for at, name in enumerate(names)}
    runs = groupby(enumerate(chosen), lambda each: places[each[1]] - each[0])
    spans: list[str] = []
    for run in ([name for _, name in pairs] for _, pairs in runs):
        is_long = len(run) > LONGEST_LIST and SPAN not in f"{run[0]}."
        spans += [f"{run[0]}{SPAN}{run[-1]}"] if is_long else run
    return spans


class WithUnknowns:
    unknown: Inputs | None = file(TABLE, "Unknowns, or a test set", "Besides rows with no label.")
    unknown_sheet: None = file(text("NAME"), "The unknowns' sheet", "In their file, or else here.")


class WithStandards:
    standards: Inputs | None = file(
        TABLE, "Standards, new instrument", "Samples measured on both instruments; or OLD,NEW."
    )
    old_standards: Inputs | None = file(
        TABLE, "Standards, old instrument", "If not among the references."
    )


class WithAlpha:
    alpha: float = method(
        PROBABILITY,
        "Fits none below a typicality of",
        default=0.01,
        examples=["0.001", "0.01", "0.05", "0.1"],
    )


class WithCircular:
    circular: bool = columns_(
        TICK,
        "The classes were found in these rows",
        "Their accuracy then proves nothing.",
        default=False,
    )

    def circularity(self, dataset: Dataset) -> Circular | None:
        """Detect classes that came from an earlier result, by that table's columns."""
        notes = dataset.notes
        is_result = notes.label in ("group", "nearest", "assigned") and results(notes.header.names)
        return Circular() if self.circular or is_result else None


class WithCleaning:
    clean: bool = method(TICK, "Set far references and missing-value codes aside", default=True)


class WithTransform:
    transform: Any = method(
        Kind(_transform, "names of transforms", "NAME"),
        "Transform",
        "auto, none, clean, log, clr, snv, d1 or d2; chain them with commas.",
        choices=TRANSFORMS,
    )


class FitJob(WithCleaning, WithTransform, TableJob):
    """A job whose model can be saved."""

    log: bool = columns_(TICK, "Take logarithms", "The same as the transform log.", default=False)
    ratio: Names | None = method(
        PAIRS,
        "Ratios",
        "They take the place of their columns.",
        hint="such as Rb:Sr",
    )
    range: str | None = columns_(RANGE, "Range of the spectrum")
    scheduler: str | None = output(text("ADDRESS"), "Read the files on this Dask cluster")
    save: str | None = output(path("MODEL"), "Save the model, for predict")

    @property
    def steps(self) -> tuple[Step | Projection, ...]:
        steps, log = steps_of(self.transform), steps_of("log" if self.log else None)
        return (
            *([Range(range_ends(self.range))] if self.range else []),
            *([Ratio(self.ratio)] if self.ratio else []),
            *(step for step in log if step not in steps),
            *steps,
        )

    @property
    def chooses_scale(self) -> bool:
        """Whether the scale of the values is left to the method."""
        return not self.log and str(self.transform or "auto").lower() == "auto"
