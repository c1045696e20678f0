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
from covaria.models.method import Model, Passes, Totals, complete, relayed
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


def summaries_by_fold(pipeline: Pipeline[Any], source: Source, folds: HashedFolds) -> Totals:
    """The first pass of a validation. Their sum is the whole table's summary."""
    parts: Totals = source.total(partial(_by_fold, pipeline, folds))
    if len(parts) < 2:
        raise InputError("Cross-validation needs at least two independent samples.")
    return parts


def fit_without(
    pipeline: Pipeline[Model], parts: Totals, folds: HashedFolds, left_out: int
) -> Passes[Fitted[Model]]:
    """A fit to the other folds, which can share its passes over the source with other fits."""
    summary = reduce(add, (part for fold, part in parts.items() if fold != left_out))
    return relayed(pipeline.passes(summary), partial(_without_fold, folds, left_out))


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
