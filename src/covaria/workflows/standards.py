"""Read the standards that tie the unknowns' instrument to the references'."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.summaries.standards_summary import Standards
from covaria.steps.standards import LEAST_STANDARDS, Correction, agreeing, column_means
from covaria.tables.dataset import Batch, Dataset, Preparation, read_unknowns
from covaria.tables.hints import hint
from covaria.tables.notes import Notes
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
    *first, again = ([*rows] for rows in opened)
    notes, theirs = [rows.notes for rows in opened], pl.concat(batch.ids for batch in again)
    if not first and references is not None:
        first = [
            [b.filter(b.ids.is_in(theirs.implode()).to_numpy()) for b in references.every_row()]
        ]
        notes.insert(0, references.notes)
    _check_ids(theirs, notes[::-1], is_named=job.named("id") is not None)
    old, new = _matched(first[0], again, columns.label)
    ids = np.array([name for name in new if name in old], str)
    if len(ids) < LEAST_STANDARDS:
        raise InputError(
            f"A correction needs at least {LEAST_STANDARDS} standards with the same id on both "
            f"instruments, and there are {len(ids)}. The new ones are called {listing(new, 5)}."
        )
    before, after = (np.array([each[name] for name in ids]) for each in (old, new))
    if (is_thin := np.isfinite(before + after).sum(axis=0) < 2).any():
        raise InputError(
            f"Fewer than 2 standards have {listing(np.array(columns.features)[is_thin])} on both "
            f"instruments. Measure them, or leave the columns out with {Option('ignore')}."
        )
    kept = agreeing(before, after)
    correction = Correction.of(before[kept], after[kept])
    if not correction.is_supported(
        np.sqrt(class_variances(references.first_references())) if references else None
    ):
        raise InputError(
            "The standards do not bear out a correction: when each is left out, the others do not "
            "bring it clearly nearer to its first measurement. Check that equal ids are the same "
            f"samples. If the instruments already agree, leave out {Option('standards')}."
        )
    unmatched = [name for name in new if name not in old]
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
    return (replace(batch, values=correction.apply(batch.values)) for batch in read())


def widening(fitted: Fitted[Classifier], standards: Standards | None) -> Floats | None:
    """For each class, the squared distance that the correction's own error adds."""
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


def _check_ids(ids: pl.Series, tables: Sequence[Notes | None], is_named: bool) -> None:
    """Ids must identify specimens, and not merely count the rows of each file."""
    for notes in filter(None, tables):
        if notes.id is None:
            raise InputError(
                f"Standards are matched by id, and {notes.where} has none. Try {Option('id')}."
            )
    column = tables[0].id if tables[0] else None
    counts = any(ids.to_list() == [*map(str, range(n, len(ids) + n))] for n in (0, 1))
    names_specimens = column and hint(column) == "sample" and column.lower() != "id"
    if counts and not (is_named or names_specimens):
        raise InputError(
            f"The standards' {column!r} only counts their rows, so it may not name the same "
            "samples on both instruments. Give each its reference's id or, if these numbers are "
            f"the ids, add {Option('id', column)}."
        )


def _matched(
    old: Sequence[Batch], new: Sequence[Batch], label: str | None
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The mean of each sample's readings, by its id or, where classes reuse ids, by both."""

    def labels_of(batch: Batch, classes: Collection[str] = ()) -> pl.Series:
        return batch.own_labels(label, classes) if batch.labels is None else batch.labels

    pairs = pl.concat(pl.DataFrame({"id": b.ids, "class": labels_of(b)}) for b in old)
    pairs, ids = pairs.drop_nulls().unique(), pl.concat(batch.ids for batch in new)
    reused = pairs.filter(pl.col("id").is_duplicated() & pl.col("id").is_in(ids.implode()))["id"]
    if len(reused) and any(labels_of(batch).has_nulls() for batch in new):
        raise InputError(
            f"Several classes have a sample {reused.min()!r}, so its id does not say which the "
            f"standard is. Give each standard its class, in a column {label!r}."
        )

    def means(batches: Sequence[Batch]) -> dict[str, Floats]:
        readings = defaultdict(list)
        for batch in batches:
            names = batch.ids
            if len(reused):
                names += " of " + labels_of(batch, {*pairs["class"]}).fill_null("no class")
            for name, row in zip(names, batch.values, strict=True):
                readings[name].append(row)
        return {name: column_means(np.array(rows)) for name, rows in readings.items()}

    return means(old), means(new)


def class_variances(batch: Batch) -> Floats:
    """Each column's variance within a class, on average over the classes."""
    assert batch.labels is not None
    table = pl.DataFrame(batch.values).fill_nan(None).with_columns(label=batch.labels)
    variances = table.drop_nulls("label").group_by("label").agg(pl.all().var()).drop("label")
    return np.asarray(variances.mean().to_numpy()[0], float)
