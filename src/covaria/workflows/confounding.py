"""Check whether the classes are confounded with when or how they were measured."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows, crossed
from covaria.core.errors import InputError
from covaria.core.moments.folds import members_of
from covaria.core.types import Flags, Floats, Integers
from covaria.fitting.cross_validation import cross_validate
from covaria.fitting.evaluation import Validation
from covaria.fitting.replicates import nearness
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Pipeline
from covaria.report.summaries.design_summary import Confounding, InOrder
from covaria.tables.batches import Batch
from covaria.tables.hints import hint
from covaria.tables.notes import Notes
from covaria.workflows.groupings import (
    CLEAR_SHARE,
    FEW,
    LEAST_SCORE,
    RUN_NAME,
    is_time,
    keys_of,
    known,
    run_names,
    searched_columns,
)

BLOCKS = 5
# An accuracy is clearly lower if it is below the other's interval, and at least this much lower.
CLEAR_DROP = 0.05
# Dates may be day first or month first. Classes count as measured in turn if either reading says
# so.
_DAYS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%Y", "%d-%b-%y")


def confounded(notes: Notes, batch: Batch, rows: Rows, named: str | None) -> list[Confounding]:
    """The columns of runs or times with which some classes are confounded."""
    found = []
    for column in dict.fromkeys([*filter(None, [named]), *searched_columns(notes)]):
        cells = known(batch.text(column))
        is_timed = is_time(column, cells, notes)
        is_run = column == named or (RUN_NAME.search(column) and hint(column) != "sample")
        if rows.classes is None or rows.class_count < 2 or not (is_timed or is_run):
            continue
        is_alone = _in_own_run(keys_of(run_names(column, batch)), rows)
        in_turn = (
            is_timed and not is_alone.all() and any(_in_turn(each, rows) for each in _times(cells))
        )
        if in_turn or is_alone.any():
            classes = rows.classes if in_turn else rows.classes[is_alone]
            is_general = 2 * len(classes) >= rows.class_count
            found.append(Confounding(column, [*map(str, classes)], in_turn, is_general))
    return found


def _in_own_run(runs: Integers, rows: Rows) -> Flags:
    """The classes that were measured in a run of their own, allowing a few exceptions."""
    cells, sizes = crossed(runs, rows.codes), np.bincount(rows.codes)
    in_cell, in_run = (
        found.counts[found.inverse_indices] for found in map(np.unique_all, (cells, runs))
    )
    is_own = (in_cell > 1) & (in_cell >= (1 - FEW) * np.maximum(in_run, sizes[rows.codes]))
    return np.bincount(rows.codes, is_own) > 0


def _times(cells: pl.Series) -> Iterator[Floats]:
    """The cells as seconds, in each way that they can be read."""
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
    clock = cells.str.extract_groups(r"(\d\d?):(\d\d)(?::(\d\d))?\s*(?i:([ap])m)?").struct.unnest()
    hours, minutes, seconds = (each.cast(pl.Float64).fill_null(0) for each in clock[:, :3])
    half = clock.to_series(3).str.to_lowercase()
    hours = hours.zip_with(half.is_null(), hours % 12 + 12 * (half == "p").cast(pl.Float64))
    time = (3600 * hours + 60 * minutes + seconds).to_numpy()
    days = cells.str.replace(r"[ T]?\d\d?:\d\d.*", "").str.replace_all("[ ./]", "-")
    read = [
        numbers,
        *(days.str.to_date(form, strict=False).cast(pl.Int64) * 86400 + time for form in _DAYS),
    ]
    read = [each for each in read if each.count() >= cells.count()]
    yield from (each.cast(pl.Float64).to_numpy() for each in read)
    if not read and not days.str.len_bytes().sum():
        yield np.where(cells.is_null(), np.nan, time)


def _in_turn(times: Floats, rows: Rows) -> bool:
    """Whether most classes were finished before the next began, allowing a few exceptions."""
    own = (times[members][np.isfinite(times[members])] for members in members_of(rows.codes))
    spans = sorted(
        tuple(np.quantile(each, [FEW / 2, 1 - FEW / 2])) for each in own if len(each) > 1
    )
    starts, ends = np.reshape(spans, (-1, 2)).T
    return bool(2 * np.sum(np.maximum.accumulate(ends)[:-1] < starts[1:]) >= rows.class_count)


def in_order(
    pipeline: Pipeline[Classifier], rows: Rows | None, validation: Validation | None
) -> InOrder | None:
    """The accuracy on held-out blocks of adjacent samples, if it is clearly lower than usual.

    It is tried only if adjacent samples are alike. A table sorted by size looks the same, so the
    result is a warning and changes no verdict.
    """
    if rows is None or validation is None or validation.verdicts is None:
        return None
    usual, units = validation.readings or validation.tally, rows.replicates
    if not usual.interval[0] > usual.chance:
        return None
    _, firsts, cells = np.unique(
        crossed(np.arange(len(rows)) if units is None else units, rows.codes),
        return_index=True,
        return_inverse=True,
    )
    table = pl.DataFrame({"first": firsts, "code": rows.codes[firsts]})
    ranks = (
        table.select(pl.col("first").rank("ordinal").over("code") - 1)
        .to_series()
        .to_numpy()
        .astype(np.intp)
    )
    pairs = crossed(ranks // 2, rows.codes[firsts])[cells]
    share, score = nearness(rows, pairs, np.sort(firsts))
    if (
        share < CLEAR_SHARE
        or score < LEAST_SCORE
        or (units is not None and len(firsts) > rows.sample_count)
    ):
        return None
    blocks = (BLOCKS * ranks // np.bincount(rows.codes[firsts])[rows.codes[firsts]])[cells]
    with suppress(InputError):  # Too few rows may be left to fit.
        held = cross_validate(
            pipeline.for_accuracy(), rows, np.unique(blocks, return_inverse=True)[1], 0
        )
        if held.accuracy < min(usual.interval[0], usual.accuracy - CLEAR_DROP):
            return InOrder(replace(held.tally, samples=usual.samples), BLOCKS)
    return None
