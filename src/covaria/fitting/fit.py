"""The one fit: a pipeline on a source, and on the source without each fold of its rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys, scrambled
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.types import Integers
from covaria.fitting.sources import Source
from covaria.models.method import Model, complete
from covaria.models.pipeline import Fitted, Pipeline


def fit(pipeline: Pipeline[Model], source: Source) -> Fitted[Model]:
    return fit_summary(pipeline, summarise(pipeline, source), source)


def summarise(pipeline: Pipeline[Any], source: Source) -> Summary:
    """The first pass."""
    return source.total(partial(_summary, pipeline, source.held is not None))


def fit_summary(pipeline: Pipeline[Model], summary: Summary, source: Source) -> Fitted[Model]:
    return complete(pipeline.passes(summary), source.total)


def _summary(pipeline: Pipeline[Any], is_all: bool, rows: Rows) -> Summary:
    pipeline.check(rows)
    return pipeline.summarise(rows, is_all)


@dataclass(frozen=True)
class HashedFolds:
    """Folds for a table that comes in batches: each row's follows from its content."""

    count: int
    seed: int

    def of(self, rows: Rows) -> Integers:
        keys = rows.replicates
        if keys is None:
            keys = row_keys(rows.values)
            # In a table of a few coded levels, equal rows are different samples.
            if 5 * len(np.unique(keys[:1000])) < len(keys[:1000]):
                keys += np.arange(len(keys), dtype=np.uint64)
        return (scrambled(keys, self.seed) % np.uint64(self.count)).astype(np.intp)


class _Totals(dict[int | None, Any]):
    """A total for each fold, which add across batches."""

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(self | other | {key: self[key] + other[key] for key in self.keys() & other})


def fit_with_folds(
    pipeline: Pipeline[Model], source: Source, folds: HashedFolds
) -> tuple[Fitted[Model], list[Fitted[Model]]]:
    """The fit to all rows, and one without each fold. They share every pass over the source."""
    parts = source.total(partial(_by_fold, pipeline, folds))
    if len(parts) < 2:
        raise InputError("Cross-validation needs at least two independent samples.")
    running = {
        left_out: pipeline.passes(reduce(add, (parts[fold] for fold in parts if fold != left_out)))
        for left_out in (None, *range(folds.count))
    }
    totals: Mapping[int | None, Any] = dict.fromkeys(running)
    fits: dict[int | None, Fitted[Model]] = {}
    while totals:
        measures = {}
        for left_out, total in totals.items():
            try:
                measures[left_out] = running[left_out].send(total)
            except StopIteration as end:
                fits[left_out] = end.value
        totals = source.total(partial(_without_folds, measures, folds)) if measures else {}
    return fits[None], [fits[fold] for fold in range(folds.count)]


def _by_fold(pipeline: Pipeline[Any], folds: HashedFolds, rows: Rows) -> _Totals:
    pipeline.check(rows)
    fold_of = folds.of(rows)
    members = {fold: np.flatnonzero(fold_of == fold) for fold in range(folds.count)}
    return _Totals(
        {fold: pipeline.summarise(rows.take(at)) for fold, at in members.items() if len(at)}
    )


def _without_folds(
    measures: Mapping[int | None, Callable[[Rows], Any]], folds: HashedFolds, rows: Rows
) -> _Totals:
    fold_of, totals = folds.of(rows), _Totals()
    for left_out, measure in measures.items():
        if left_out is None:
            totals[None] = measure(rows)
        elif len(kept := np.flatnonzero(fold_of != left_out)):
            totals[left_out] = measure(rows.take(kept))
    return totals
