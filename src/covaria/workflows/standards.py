"""Read the standards that tie the unknowns' instrument to the references'."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covaria.core.errors import InputError, listing
from covaria.core.robust.codes import is_nines
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.summaries.standards_summary import Standards
from covaria.steps.standards import LEAST_STANDARDS, Correction, agreeing
from covaria.tables.dataset import Batch, Dataset, Preparation, read_unknowns
from covaria.workflows.job import Job


def read_standards(
    job: Job, columns: Preparation, references: Dataset | None = None
) -> Standards | None:
    """Match the new standards by id with the old, or else with the `references`.

    Repeat readings are averaged.
    """
    if not job.study.used("standards"):
        return None
    tables = [*filter(None, map(job.study.used, ("old_standards", "standards")))]
    if len(tables) == 1 and references is None:
        raise InputError(
            f"{Option('standards')} takes two tables, OLD,NEW: the same samples on the references' "
            "instrument and on the unknowns'. NEW alone will do where the references are at hand."
        )
    opened = [read_unknowns(t, columns, job.options.elsewhere(), job.named("id")) for t in tables]
    *old, new = (_by_id(rows, rows) for rows in opened)
    if not old and references is not None:
        same = (b.filter(b.ids.is_in([*new]).to_numpy()) for b in references.every_row())
        old = [_by_id(same, references)]
    ids = np.array([name for name in new if name in old[0]], str)
    if len(ids) < LEAST_STANDARDS:
        raise InputError(
            f"A correction needs at least {LEAST_STANDARDS} standards with the same id on both "
            f"instruments, and there are {len(ids)}. The new ones are called {listing(new, 5)}."
        )
    before, after = (np.array([each[name] for name in ids]) for each in (old[0], new))
    if (is_thin := np.isfinite(before + after).sum(axis=0) < 2).any():
        raise InputError(
            f"Fewer than 2 standards have {listing(np.array(columns.features)[is_thin])} on both "
            f"instruments. Measure them, or leave the columns out with {Option('ignore')}."
        )
    kept = agreeing(before, after)
    correction = Correction.of(before[kept], after[kept])
    unmatched = [name for name in new if name not in old[0]]
    used, disagreeing = [*ids[kept]], [*ids[~kept]]
    inputs = [each for rows in opened for each in rows.inputs]
    standards = Standards(correction, columns.features, used, disagreeing, unmatched, inputs)
    if references is not None:
        job.watcher.opened(references.every_row, corrected(references.unknowns, standards))
    return standards


def corrected(
    read: Callable[[], Iterable[Batch]], standards: Standards | None
) -> Callable[[], Iterable[Batch]]:
    """The batches, as the references' instrument would have measured them."""
    return read if standards is None else partial(_corrected, read, standards.correction)


def _corrected(read: Callable[[], Iterable[Batch]], correction: Correction) -> Iterator[Batch]:
    for batch in read():
        is_code = is_nines(batch.values) & (batch.values < 0)  # -999 must stay a code
        yield replace(batch, values=np.where(is_code, batch.values, correction.apply(batch.values)))


def widening(fitted: Fitted[Classifier], standards: Standards | None) -> Floats | None:
    """For each class, what the correction's own error adds to a member's squared distance."""
    if standards is None:
        return None
    fit = standards.correction
    old = np.where(np.isnan(fit.old), np.nanmean(fit.old, axis=0), fit.old)
    count, classes = len(old), len(fitted.model.classes)
    codes, sides = np.repeat(np.arange(classes), count), (old, old + np.nan_to_num(fit.errors))
    rows = (np.tile(fitted.transformed(side), (classes, 1)) for side in sides)
    # Gradients are linear in the model's own coordinates, so their changes give e and C^-1 e.
    (true, true_pull), (found, found_pull) = (fitted.model.gradients(each, codes) for each in rows)
    squares = np.vecdot(found - true, found_pull - true_pull)
    return np.asarray(squares.reshape(classes, count).mean(axis=1))


def _by_id(batches: Iterable[Batch], table: Any) -> dict[str, Floats]:
    """The mean of each id's readings. The `table`'s notes are complete once it has been read."""
    readings = defaultdict(list)
    for batch in batches:
        for name, row in zip(batch.ids, batch.values, strict=True):
            readings[name].append(row)
    if table.notes.id is None:
        where = table.notes.where
        raise InputError(f"Standards are matched by id, and {where} has none. Try {Option('id')}.")
    return {name: np.ma.masked_invalid(r).mean(0).filled(np.nan) for name, r in readings.items()}
