"""Let any job take references with gaps, and account for what was wrong with them."""

from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from covaria.core.moments.summary import Summary
from covaria.core.robust.screen import Wild
from covaria.models.method import TUNING_ROWS, Model, sample_rows
from covaria.models.pipeline import Fitted, Pipeline
from covaria.report.summaries.faults import LISTED_CELLS, REASONS, Faults, WildCell
from covaria.steps.clean import Cleaner, Cleaning
from covaria.tables.dataset import Batch
from covaria.workflows.source import TableRows, rows_of


def with_cleaning(pipeline: Pipeline[Model], source: TableRows, seed: int = 0) -> Pipeline[Model]:
    """With a first step that fills gaps, unless it has one or the table is known to be complete."""
    is_complete = source.held is not None and not np.isnan(source.held.values).any()
    if is_complete or any(isinstance(step, Cleaning) for step in pipeline.steps):
        return pipeline
    filling = Cleaning(wild=False, by_class=source.has_classes, random_state=seed)
    return replace(pipeline, steps=(filling, *pipeline.steps))


def faults_of(fitted: Fitted[Any], source: TableRows) -> Faults:
    """A streamed table takes one more pass, unless the fit found it clean."""
    cleaner = next((each for each in fitted.transforms[:1] if isinstance(each, Cleaner)), Cleaner())
    if cleaner.screen is None and (rows := source.held) is not None:
        size = sample_rows(TUNING_ROWS, 2**24, rows.width)
        cleaner = Cleaner.naming(Summary(None, rows, len(rows), size).sample)
    if cleaner.screen is None:
        return Faults(tuple(fitted.features or ()), np.zeros(fitted.width, np.intp))
    found: Faults = source.dataset.summarise(partial(faults_in, cleaner), add, source.mapper)
    return found


def faults_in(cleaner: Cleaner, batch: Batch) -> Faults:
    rows, gaps = rows_of(batch), np.isnan(batch.values)
    faults = Faults(
        batch.features, gaps.sum(axis=0), int(gaps.any(axis=1).sum()), set_aside=cleaner.masks
    )
    if not (kinds := cleaner.wild(rows)).any():
        return faults
    strays = (kinds == Wild.STRAY).any(axis=1)
    listed = (kinds > 0) & ~strays[:, None]
    cell_count, listed[strays, 0] = int(listed.sum()), True
    cells, medians = [], cleaner.medians(rows)
    for row, column in np.argwhere(listed)[:LISTED_CELLS].tolist():
        file, unit, line = batch.place(row)
        name = batch.ids[row]
        label = None if rows.classes is None else str(rows.classes[rows.codes[row]])
        place = (file, line, None if name is None else str(name), label)
        if strays[row]:
            cells.append(WildCell(*place, None, None, None, REASONS[Wild.STRAY]))
        else:
            value, median = float(batch.values[row, column]), float(medians[row, column])
            reason = REASONS[Wild(kinds[row, column])]
            cells.append(WildCell(*place, batch.features[column], value, median, reason))
    return replace(
        faults, cells=tuple(cells), cell_count=cell_count, stray_count=int(strays.sum()), unit=unit
    )
