"""Fit a pipeline to a source of rows, and optionally refit it without each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import are_coded_levels, row_keys, scrambled
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.types import Integers
from covaria.fitting.sources import Source
from covaria.models.method import Model, Totals, complete, relayed, together
from covaria.models.pipeline import Fitted, Pipeline


def fit(pipeline: Pipeline[Model], source: Source) -> Fitted[Model]:
    return fit_summary(pipeline, summarise(pipeline, source), source)


def summarise(pipeline: Pipeline[Any], source: Source) -> Summary:
    """The first pass over the source, which collects the moments and a sample of rows."""
    return source.total(partial(_summary, pipeline, source.held is not None))


def fit_summary(pipeline: Pipeline[Model], summary: Summary, source: Source) -> Fitted[Model]:
    return complete(pipeline.passes(summary), source.total)


def _summary(pipeline: Pipeline[Any], is_all: bool, rows: Rows) -> Summary:
    pipeline.check(rows)
    return pipeline.summarise(rows, is_all)


@dataclass(frozen=True)
class HashedFolds:
    """Folds for a table that is read in batches, assigned by a hash of each row."""

    count: int
    seed: int

    def of(self, rows: Rows) -> Integers:
        keys = rows.replicates
        if keys is None:
            keys = row_keys(rows.values)
            if are_coded_levels(len(np.unique(keys[:1000])), len(keys[:1000])):
                keys += np.arange(len(keys), dtype=np.uint64)
        return (scrambled(keys, self.seed) % np.uint64(self.count)).astype(np.intp)


def fit_with_folds(
    pipeline: Pipeline[Model],
    source: Source,
    folds: HashedFolds,
    needs_one: Callable[[Summary], bool] = lambda _: False,
) -> tuple[Fitted[Model], list[Fitted[Model]]]:
    """The fit to all rows, and one without each fold. They share every pass over the source.

    If `needs_one` is true of the table's summary, only the first fold is left out.
    """
    parts = source.total(partial(_by_fold, pipeline, folds))
    if len(parts) < 2:
        raise InputError("Cross-validation needs at least two independent samples.")
    whole = reduce(add, parts.values())
    fits = [pipeline.passes(whole)]
    for left_out in range(1 if needs_one(whole) else folds.count):
        summary = reduce(add, (part for fold, part in parts.items() if fold != left_out))
        fits.append(relayed(pipeline.passes(summary), partial(_without_fold, folds, left_out)))
    fitted, *refits = complete(together(*fits), source.total)
    return fitted, refits


def _by_fold(pipeline: Pipeline[Any], folds: HashedFolds, rows: Rows) -> Totals:
    pipeline.check(rows)
    fold_of = folds.of(rows)
    members = {fold: np.flatnonzero(fold_of == fold) for fold in range(folds.count)}
    return Totals(
        {fold: pipeline.summarise(rows.take(at)) for fold, at in members.items() if len(at)}
    )


def _without_fold(folds: HashedFolds, fold: int, measure: Callable[[Rows], Any], rows: Rows) -> Any:
    kept = np.flatnonzero(folds.of(rows) != fold)
    return measure(rows.take(kept)) if len(kept) else None
