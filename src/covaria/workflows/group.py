"""Which groups there are in a table without labels, or how to refine the groups that it has."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, count_of
from covaria.fitting.grouping import Grouping, find_groups
from covaria.fitting.membership import (
    Memberships,
    codes_in,
    is_small,
    judge,
    judge_held_out,
    proposed,
    refine_groups,
)
from covaria.models.mixture.method import GroupMethod
from covaria.models.mixture.search import stabilities
from covaria.models.pipeline import Pipeline
from covaria.report.document import Figures
from covaria.report.summaries.group_summary import Census, Groups
from covaria.report.summaries.input_summary import Reading
from covaria.steps.clean import Cleaning
from covaria.steps.scale import Scale
from covaria.tables.dataset import Batch
from covaria.workflows.cleaning import faults_of
from covaria.workflows.confounding import confounded
from covaria.workflows.result import Result
from covaria.workflows.setting import TICK, count, names_in, setting
from covaria.workflows.source import TableRows, doubtful_columns, rows_of, transformed
from covaria.workflows.table_job import FitJob, WithAlpha
from covaria.workflows.unknowns import Batches, write_or_count


class Group(WithAlpha, FitJob):
    """Find the groups in a table without labels, or refine the groups that it has.

    With a `label`, its groups are refined, and rows where it is empty may be admitted.

    Returns
    -------
    Result
        Its `rows` have each row's `group`, `probability` and `typicality`, and its `summary` the
        `sizes` of the groups and the `evidence` for their count.

    References
    ----------
    D. Peel and G. J. McLachlan (2000). Robust mixture modelling using the t distribution.
    Statistics and Computing 10, 339-348.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import polars as pl
    >>> import covaria
    >>> covaria.group(pl.DataFrame(load_wine().data)).summary["groups"]
    3
    """

    title, row_noun, finds_classes = "Find groups", "groups", True
    asks, heading = "Which groups are there?", "Groups in {table}"
    streams_rows = True

    groups: int | str = setting(
        count(1, "auto", what="auto or a count from 1 up"),
        "Number of groups",
        default="auto",
        examples=[*"234568", "10"],
    )
    keep: bool = setting(
        TICK, "Keep the given groups", "With a label, only propose changes.", default=False
    )

    def run(self) -> Result:
        if self.label is not None and self.groups != "auto":
            raise InputError(
                f"{Option('label')} gives the groups, so {Option('groups')} cannot. Leave one out."
            )
        steps = (
            step for step in self.steps if not (self.chooses_scale and isinstance(step, Scale))
        )
        fills = () if self.clean else (Cleaning(wild=False),)
        method = GroupMethod(self.groups, self.seed, self.chooses_scale)
        pipeline = Pipeline(method, (*fills, *steps))
        seed = self.seed
        with self.read(has_classes=self.label is not None) as source:
            dataset, batches = source.dataset, Batches(source.dataset.every_row)
            if self.label is None:
                grouping, held_out = _found(pipeline, source, batches, seed)
            else:
                grouping, held_out = _refined(pipeline, source, batches, self)
            fitted, doubts = grouping.fitted, None
            faults, figure = faults_of(fitted, source), count_of(len(fitted.model.classes), "group")
            if self.label is None:
                doubts = doubtful_columns(source, figure, partial(_count_in_words, pipeline))
        if grouping.codes is not None and len(grouping.codes) == len(batch := source.first_batch):
            is_member, run = grouping.codes >= 0, self.samples_and_runs.batch
            rows = Rows(batch.values[is_member], fitted.model.classes, grouping.codes[is_member])
            by_run = confounded(dataset.notes, batch.filter(is_member), rows, run)
            self.samples_and_runs = replace(self.samples_and_runs, confounded=by_run)
        verdicts = _Verdicts(
            grouping,
            held_out,
            self.alpha,
            batches,
            dataset.notes.replicates,
            self.keep and self.label is not None,
        )
        census = Census([*map(str, fitted.model.classes)], self.alpha)
        write_or_count(verdicts.frames(census), self)
        stable = stabilities(grouping.sample.points, verdicts.of_points(), len(census.names), seed)
        found = Groups(
            grouping, census, stable, held_out is not None, self.groups == "auto", verdicts.keeps
        )
        return self.result(
            self.resolved(dataset),
            [found, doubts, faults, Reading(dataset.notes, None, fitted, lists_steps=True)],
            verdicts.frames,
            Figures("groups", "group_gallery", (fitted, verdicts.by_batch, seed)),
            saved=self.saved(fitted, dataset),
        )


def _count_in_words(pipeline: Pipeline[Any], source: TableRows) -> str:
    return count_of(len(find_groups(pipeline, source).fitted.model.classes), "group")


def _found(
    pipeline: Pipeline[Any], source: TableRows, batches: Batches, seed: int
) -> tuple[Grouping, Memberships | None]:
    grouping = find_groups(pipeline, source)
    if grouping.rows is None or not is_small(grouping.rows):
        return grouping, None
    # A row with too little in it to be fitted still gets its line in the result.
    [batch], [reference] = batches, source.dataset.reference()
    places = batch.position.searchsorted(reference.position)
    rows, codes = rows_of(batch), np.full(len(batch), -1)
    codes[places] = grouping.codes
    if grouping.rows.replicates is not None:
        replicates = np.zeros(len(batch), np.uint64)
        replicates[places] = grouping.rows.replicates
        rows = replace(rows, replicates=replicates)
    return grouping, judge_held_out(grouping.fitted, rows, codes, None, seed)


def _refined(
    pipeline: Pipeline[Any], source: TableRows, batches: Batches, job: Group
) -> tuple[Grouping, Memberships | None]:
    table = None
    if source.held is not None and is_small(source.held):
        [batch] = batches
        table = rows_of(replace(batch, labels=None)), _given(batch, source.dataset.classes)
    return refine_groups(pipeline, source, table, job.alpha, job.seed, job.keep)


def _given(batch: Batch, names: Any) -> Integers:
    assert batch.labels is not None
    codes = batch.labels.replace_strict(list(names), range(len(names)), default=-1)
    return codes.cast(pl.Int64).to_numpy()


@dataclass(frozen=True, eq=False)
class _Verdicts:
    """Each row's group and figures, a batch at a time."""

    grouping: Grouping
    held_out: Memberships | None  # for all rows of a small table, which is one batch
    alpha: float
    batches: Batches
    replicates: str | None
    keeps: bool  # whether each row stays in the group that it was given

    def by_batch(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        return ((batch, self.frame(batch)) for batch in self.batches)

    def frames(self, census: Census | None = None) -> Iterator[pl.DataFrame]:
        for batch, frame in self.by_batch():
            if census is not None:
                census.add(frame)
            yield _with_measurements(frame, batch, self.replicates)

    def codes(self, judged: Memberships) -> Integers:
        if self.keeps:
            return judged.own.codes
        if self.grouping.search is None:
            return proposed(judged, self.alpha)
        return np.where(judged.own.typicality >= self.alpha, judged.own.codes, -1)

    def judged(self, batch: Batch) -> Memberships:
        if self.held_out is not None:
            return self.held_out
        fitted = self.grouping.fitted
        given = None if batch.labels is None else _given(batch, fitted.model.classes)
        return judge(fitted.model, transformed(fitted, batch).values, given)

    def of_points(self) -> Integers:
        """The group of each point that was searched."""
        fitted, sample = self.grouping.fitted, self.grouping.sample
        given = None if sample.rows.classes is None else codes_in(fitted.model.classes, sample.rows)
        judged = judge(fitted.model, fitted.transformed(sample.rows.values), given)
        codes = np.empty(len(sample.points), np.intp)
        codes[sample.owners] = self.codes(judged)
        return codes

    def frame(self, batch: Batch) -> pl.DataFrame:
        """The figures are for the row's group, or else for its given or nearest group."""
        judged, classes = self.judged(batch), self.grouping.fitted.model.classes
        (nearest, own), codes = judged, self.codes(judged)
        names = pl.Series([*map(str, classes), None], dtype=pl.String)  # -1 gathers the last.
        is_own = (own.codes >= 0) & ((codes == own.codes) | (codes < 0))
        columns: dict[str, Any] = {
            "id": batch.ids.cast(pl.String),
            "group": names.gather(codes),
            "probability": np.where(is_own, own.probability, nearest.probability),
            "typicality": np.where(is_own, own.typicality, nearest.typicality),
            "nearest": names.gather(nearest.codes),
        }
        if batch.labels is not None:
            better = proposed(judged, self.alpha)
            columns |= {"given": batch.labels, "proposal": _proposals(own.codes, better)}
            if self.keeps:
                columns |= {"group": batch.labels, "proposed": names.gather(better)}
        return pl.DataFrame(columns).fill_nan(None)


def _proposals(given: Integers, proposed: Integers) -> pl.Series:
    """The code -1 is no group."""
    cases = [(given < 0) & (proposed < 0), given == proposed, proposed < 0, given < 0]
    words = pl.Series([None, "keep", "remove", "admit", "move"])
    return words.gather(np.select(cases, range(len(cases)), default=len(cases)))


def _with_measurements(frame: pl.DataFrame, batch: Batch, replicates: str | None) -> pl.DataFrame:
    """Append the measurements, so that the output can be used as references."""
    columns: dict[str, pl.Series | Floats] = {
        name: batch.text(name) for name in names_in(replicates)
    }
    columns |= zip(batch.features, batch.values.T, strict=True)
    named = {
        f"{name}_measured" if name in frame.columns else name: cells
        for name, cells in columns.items()
    }
    return frame.hstack(pl.DataFrame(named).fill_nan(None))
