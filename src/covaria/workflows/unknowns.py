"""Apply a fitted classifier to batches of unknowns."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.fitting.assignment import assign
from covaria.fitting.scores import Scores
from covaria.fitting.tally import Tally
from covaria.fitting.unknowns import Unknowns
from covaria.report.document import Finding, Reportable, Section, Trust
from covaria.report.rows import assignment_frame, empty_assignment_frame
from covaria.report.summaries.samples import Samples, sample_json, sample_methods, sample_sections
from covaria.report.summaries.scores import parent_json, parent_sections, score_json, score_sections
from covaria.report.summaries.standards_summary import Standards
from covaria.store.saved import Design, Saved
from covaria.tables.batches import Batch
from covaria.tables.output import write_results
from covaria.tables.unknowns import detected
from covaria.workflows.groupings import sample_names
from covaria.workflows.job import Job, output
from covaria.workflows.samples import JudgedRows, judge_samples
from covaria.workflows.setting import path
from covaria.workflows.source import transformed
from covaria.workflows.standards import widening

RESULT_VALUES = 2**20
# Limits on what stays in memory: a table's cells, and the values computed from them.
KEPT_VALUES, KEPT_FIGURES = 2**22, 2**25

TOO_MANY = (
    "The unknowns are too many to gather into samples, so each reading is judged alone. Split them "
    "into smaller files."
)
NO_STRANGERS = "To learn how many fakes would pass, add known ones with a label of their own."

Item = TypeVar("Item")


class Kept(Generic[Item]):
    """An iterable that caches its items if they fit in `room`, and otherwise makes them again."""

    def __init__(self, make: Callable[[], Iterable[Item]], size: str, room: int) -> None:
        self._make, self._size_of, self._room = make, attrgetter(size), room

    def __iter__(self) -> Iterator[Item]:
        kept: list[Item] = []
        size = 0
        for part in self._make():
            size += self._size_of(part)
            kept = [*kept, part] if size <= self._room else []
            yield part
        if size <= self._room:
            self._make = kept.copy


class Batches(Kept[Batch]):
    """A table's batches, kept if they are few, so that a result outlives its file."""

    def __init__(self, read: Callable[[], Iterable[Batch]]) -> None:
        super().__init__(read, "values.size", KEPT_VALUES)


class WithSampleRows:
    out_samples: str | None = output(path("FILE"), "Write a verdict for each unknown sample")


def write_or_count(frames: Iterable[pl.DataFrame], job: Job) -> None:
    """Go through the frames once, and write them if the job has an `out`."""
    if job.out is None:
        deque(frames, maxlen=0)
    else:
        write_results(frames, job.out, job.paths)


@dataclass(frozen=True, eq=False)
class Answers(Reportable):
    """The answers for all the unknowns."""

    design: Design
    rows: Unknowns
    judged: Iterable[JudgedRows]
    scores: Scores | None
    samples: Samples | None  # None unless they were named or asked for, and fit in memory
    are_too_many: bool  # to be judged as samples
    held_out_parents: Tally | None = None

    def frames(self) -> Iterator[pl.DataFrame]:
        return _frames(self.judged, self.rows)

    def methods(self) -> str:
        return sample_methods(self.design)

    @property
    def repeats(self) -> Samples | None:
        """The samples, if any has several readings."""
        is_merged = self.samples and self.samples.counted.count < self.rows.count
        return self.samples if is_merged else None

    @property
    def counted_samples(self) -> Unknowns | None:
        return self.repeats.counted if self.repeats else None

    def sections(self) -> Iterator[Section]:
        samples = self.repeats
        counted, scores = (samples.counted, samples.scores) if samples else (self.rows, self.scores)
        if self.samples and (samples or self.samples.is_refuted):
            yield from sample_sections(self.samples, self.design)
        if self.are_too_many:
            yield Section("Samples", [Finding(TOO_MANY)])
        if scores and scores.count:
            yield from score_sections(scores, counted)
        if (
            counted.count
            and len(counted.model.classes) == 1
            and not (scores and scores.strangers.any())
        ):
            yield Section("Answer", [Trust(NO_STRANGERS)])
        if self.design.parents:
            yield from parent_sections(
                counted, self.held_out_parents, scores.parents if scores else None
            )

    def summary(self) -> dict[str, Any]:
        samples, test = self.repeats, self.scores and score_json(self.scores)
        if samples and samples.scores:
            test = score_json(samples.scores) | {"by_reading": test}
        found = {"test": test, "samples": samples and sample_json(samples)}
        if self.design.parents:
            found["parent"] = parent_json(self.counted_samples or self.rows, self.held_out_parents)
        return found


def classify_unknowns(
    job: Job,
    saved: Saved,
    batches: Batches,
    alpha: float,
    standards: Standards | None,
) -> Answers:
    """Judge, count and score the unknowns, and write their rows, in one pass."""
    design, out_samples = saved.design, getattr(job, "out_samples", None)
    judge = partial(_judged, saved, batches, alpha, widening(saved.fitted, standards))
    # A command never asks for the rows again.
    judged = Kept(judge, "size", 0 if job.command.startswith("covaria ") else KEPT_FIGURES)
    rows, gathered = Unknowns(saved.model, alpha, design.parents), list[JudgedRows]()
    scores, size, are_too_many = None, 0, False

    def counted() -> Iterator[JudgedRows]:
        nonlocal scores, size, are_too_many
        for part in judged:
            rows.add(part.assignment, part.measured, part.cells["id"], part.cells["label"])
            if more := part.scores(design):
                scores = scores + more if scores else more
            if design.naming or out_samples:
                gathered.append(part)
            if (size := size + part.size) > KEPT_FIGURES:
                are_too_many |= any(each.cells["sample"].count() for each in gathered)
                gathered.clear()
            yield part

    if job.out is None:
        deque(counted(), maxlen=0)
    else:
        write_results(_frames(counted(), rows), job.out, job.paths)
    is_named = any(each.cells["sample"].count() for each in gathered)
    samples = judge_samples(gathered, design) if gathered and (out_samples or is_named) else None
    if out_samples is not None:
        if samples is None and rows.count:
            raise InputError(f"{Option('out_samples')} was not written. {TOO_MANY}")
        write_results([samples.frame] if samples else _frames((), rows), out_samples, job.paths)
    return Answers(design, rows, judged, scores, samples, are_too_many)


def _frames(parts: Iterable[JudgedRows], counted: Unknowns) -> Iterator[pl.DataFrame]:
    for assignment, _, cells in parts:
        yield assignment_frame(assignment, cells["id"], counted.parents)
    if not counted.count:
        yield empty_assignment_frame(counted.model, counted.parents)


def _judged(
    saved: Saved, batches: Batches, alpha: float, extra: Floats | None
) -> Iterator[JudgedRows]:
    model, columns, naming = saved.model, saved.preparation, saved.design.naming
    step = max(16, RESULT_VALUES // (len(model.classes) + model.moments.width))
    classes = dict.fromkeys(map(str, model.classes))
    for batch in batches:
        values = transformed(saved.fitted, batch).values
        foreign = detected(batch, columns) if columns else np.zeros(len(batch), str)
        cells = batch.ids.to_frame("id").with_columns(
            sample=sample_names(naming, batch) if naming else pl.lit(None, pl.String),
            foreign=foreign,
            label=batch.own_labels(columns.label if columns else None, classes),
        )
        for part in spans(len(batch), step):
            assignment = assign(model, values[part], alpha, extra).holding(foreign[part])
            yield JudgedRows(assignment, batch.values[part], cells[part])
