"""Align runs by a control that was measured in each: a standard whose true value is its mean."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from covaria.core.arrays.rows import sample_keys
from covaria.core.errors import InputError, listing
from covaria.core.moments.folds import members_of
from covaria.core.types import Flags, Floats
from covaria.core.wording import Option
from covaria.report.summaries.standards_summary import Alignment
from covaria.steps.standards import Correction, column_means, is_code
from covaria.store.saved import Controls
from covaria.tables.batches import Batch
from covaria.tables.columns.labels import as_class
from covaria.tables.dataset import Dataset
from covaria.workflows.groupings import RUN_NAME, is_time, run_names, searched_columns
from covaria.workflows.standards import class_variances

Corrections = Mapping[str | None, Correction]  # by the run's name


def align_references(dataset: Dataset, name: str, column: str | None) -> tuple[Dataset, Alignment]:
    """The table without its controls, and with every run aligned, those of the unknowns too."""
    if not dataset.in_memory:
        raise InputError(f"{Option('controls')} needs references that fit in memory.")
    batch, notes = next(dataset.every_row()), dataset.notes
    name = as_class(name, dataset.classes) or name
    if name not in dataset.classes or len(dataset.classes) < 2:
        raise InputError(
            f"{Option('controls')} must name a class besides the sources, not {name!r}. The "
            f"classes are {listing(dataset.classes)}."
        )
    runs = [
        n for n in searched_columns(notes) if RUN_NAME.search(n) or is_time(n, batch.text(n), notes)
    ]
    if column == "none" or (column is None and len(runs) != 1):
        offered = " or ".join(str(Option("batch", each)) for each in runs) or Option("batch")
        raise InputError(f"{Option('controls')} aligns runs, so name their column with {offered}.")
    controls = Controls(column or runs[0], name, np.empty(0))
    is_control = _is_control(controls, notes.label, batch)
    controls = replace(controls, target=column_means(_scaled(controls, batch.values[is_control])))
    trials = [controls, replace(controls, is_ratio=True)][: 1 + (not (batch.values <= 0).any())]
    controls = min(trials, key=lambda each: _spread(each, notes.label, batch))
    own = corrections(controls, notes.label, [batch])
    theirs = corrections(controls, notes.label, dataset.unknown_table())
    adjusted = dataset.adjusted(
        name, *(partial(aligned, controls, notes.label, each) for each in (own, {**own, **theirs}))
    )
    return adjusted, Alignment(controls, batch.features, [*own.items(), *theirs.items()])


def corrections(controls: Controls, label: str | None, batches: Iterable[Batch]) -> Corrections:
    """For each run that has controls, the correction that moves their mean to the target."""
    found: dict[str | None, list[Floats]] = {}
    for batch in batches:
        is_control = _is_control(controls, label, batch)
        for run, row in zip(
            run_names(controls.column, batch).filter(is_control),
            batch.values[is_control],
            strict=True,
        ):
            found.setdefault(run, []).append(row)
    target = _scaled(controls, controls.target)
    scaled = {run: _scaled(controls, np.array(rows)) for run, rows in found.items()}
    return {
        run: Correction.by_offset(np.broadcast_to(target, new.shape), new)
        for run, new in scaled.items()
    }


def aligned(controls: Controls, label: str | None, by_run: Corrections, batch: Batch) -> Batch:
    """The batch without its controls, as it would have been read in an average run."""
    batch = batch.filter(~_is_control(controls, label, batch))
    runs, values = run_names(controls.column, batch), batch.values.copy()
    for rows in members_of(sample_keys(runs.fill_null(""))) if len(batch) else ():
        if (correction := by_run.get(run := runs[int(rows[0])])) is None:
            whose = f"{controls.column} {run!r}" if run else f"no {controls.column}"
            raise InputError(
                f"{batch.place(rows[0])} has {whose}, and no row of that run is labelled "
                f"{controls.name!r}. Every run needs a control to be aligned by."
            )
        if (is_lacking := np.isnan(correction.offsets) & ~np.isnan(values[rows]).all(axis=0)).any():
            lacking = listing(np.array(batch.features)[is_lacking])
            raise InputError(f"No control of {controls.column} {run!r} has a usable {lacking}.")
        offsets = correction.offsets
        moved = values[rows] * np.exp(offsets) if controls.is_ratio else values[rows] + offsets
        values[rows] = np.where(is_code(values[rows]), values[rows], moved)
    return replace(batch, values=values)


def _is_control(controls: Controls, label: str | None, batch: Batch) -> Flags:
    labels = batch.own_labels(label, [controls.name]) if batch.labels is None else batch.labels
    return (labels == controls.name).fill_null(False).to_numpy()


def _scaled(controls: Controls, values: Floats) -> Floats:
    """Values on the scale where a run's effect is additive. A code such as -999 is missing."""
    values = np.where(is_code(values), np.nan, values)
    return np.log(np.where(values > 0, values, np.nan)) if controls.is_ratio else values


def _spread(controls: Controls, label: str | None, batch: Batch) -> float:
    """The sum of the columns' log variances within the classes, once the runs are aligned."""
    batch = aligned(controls, label, corrections(controls, label, [batch]), batch)
    variances = class_variances(batch)
    return float(np.log(variances[variances > 0]).sum())
