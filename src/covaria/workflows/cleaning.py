"""Let any job accept references with gaps, and report the faults found in them."""

from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from covaria.core.moments.summary import Summary
from covaria.core.robust.codes import coded
from covaria.core.robust.spread import class_medians, robust_scores
from covaria.fitting.evaluation import told_apart
from covaria.models.method import TUNING_ROWS, Model, sample_rows
from covaria.models.pipeline import Fitted, Pipeline
from covaria.report.summaries.faults import CODE, KEPT, LISTED_CELLS, STRAY, Faults, WildCell
from covaria.steps.clean import Cleaner, Cleaning
from covaria.tables.dataset import Batch
from covaria.workflows.source import TableRows, rows_of


def with_cleaning(pipeline: Pipeline[Model], source: TableRows, seed: int = 0) -> Pipeline[Model]:
    """Add a first step that fills gaps, unless there is one or the table has no gaps."""
    is_complete = source.held is not None and not np.isnan(source.held.values).any()
    if is_complete or any(isinstance(step, Cleaning) for step in pipeline.steps):
        return pipeline
    filling = Cleaning(wild=False, by_class=source.has_classes, random_state=seed)
    return replace(pipeline, steps=(filling, *pipeline.steps))


def faults_of(fitted: Fitted[Any], source: TableRows) -> Faults:
    """A streamed table takes one more pass, unless the fit found it clean."""
    cleaner = next((each for each in fitted.transforms[:1] if isinstance(each, Cleaner)), Cleaner())
    if not cleaner.sets_aside and (rows := source.held) is not None:
        size = sample_rows(TUNING_ROWS, 2**24, rows.width)
        screened = Cleaner.screening(Summary(None, rows, len(rows), size).sample)
        cleaner = replace(screened, fences=cleaner.fences, filler=cleaner.filler)
    if cleaner.filler is None and not cleaner.has_findings:
        return Faults(tuple(fitted.features or ()), np.zeros(fitted.width, np.intp))
    found: Faults = source.dataset.summarise(partial(faults_in, cleaner), add, source.mapper)
    return found


def faults_in(cleaner: Cleaner, batch: Batch) -> Faults:
    gaps, is_code = np.isnan(batch.values), coded(batch.values, cleaner.codes)
    far, strays = cleaner.far_and_strays(batch.values)
    counts = gaps.sum(axis=0), int(gaps.any(axis=1).sum())
    faults = Faults(batch.features, *counts, set_aside=cleaner.sets_aside)
    if not (is_code.any() or far.any()):
        return faults
    rows, values = rows_of(batch), np.where(is_code, np.nan, batch.values)
    medians = class_medians(values, rows.codes)
    worst = robust_scores(values, rows.codes).argmax(axis=1)
    listed = [(row, column, CODE) for row, column in np.argwhere(is_code)[:LISTED_CELLS].tolist()]
    for row in np.flatnonzero(far)[:LISTED_CELLS].tolist():
        listed.append((row, int(worst[row]), STRAY if strays[row] and cleaner.sets_aside else KEPT))
    cells, listed = [], sorted(listed)[:LISTED_CELLS]
    names = told_apart(batch.ids, [row for row, *_ in listed])
    for (row, column, reason), name in zip(listed, names, strict=True):
        file, unit, line = batch.place(row)
        label = None if rows.classes is None else str(rows.classes[rows.codes[row]])
        value, median = float(batch.values[row, column]), float(medians[row, column])
        cells.append(
            WildCell(file, line, name or None, label, batch.features[column], value, median, reason)
        )
    stray_count = int(strays.sum()) if cleaner.sets_aside else 0
    return replace(
        faults,
        cells=tuple(cells),
        code_count=int(is_code.sum()),
        stray_count=stray_count,
        kept_count=int(far.sum()) - stray_count,
        unit=unit,
    )
