"""Fit and validate a study: choose the folds, and judge all of the rows or a sample of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.threads import in_parallel
from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.fitting.cross_validation import (
    HeldOutAnswers,
    WholeFit,
    folds_for,
    held_out_answers,
    judged_in_parts,
    refits_by_merging,
)
from covaria.fitting.evaluation import Evaluation, Validation
from covaria.fitting.fit import HashedFolds, fit, fit_without, summaries_by_fold
from covaria.fitting.leave_one_out import has_closed_form
from covaria.fitting.parents import Parents
from covaria.fitting.samples import HeldOutSamples, fit_averaging
from covaria.fitting.sources import HeldRows, Source
from covaria.models.classifier import Classifier
from covaria.models.method import Passes, complete, together
from covaria.models.pipeline import Fitted, Pipeline

# A class is large enough for five folds with two samples per column, within these bounds.
AMPLE_CLASS = (30, 100)
# Validation costs rows x classes, so with many classes only a sample of the rows is held out.
MOST_PAIRS, MANY_CLASSES, LEAST_SAMPLE = 2e7, 200, 1000
# This many rows estimate an accuracy to 0.2 points, which is enough for a slow method.
AMPLE_SAMPLE = 200_000
# The sample is held in memory, so that of a wide table is smaller.
SAMPLE_VALUES, LEAST_WIDE_SAMPLE = 2**22, 10_000
# It must hold about this many specimens or runs, or else all the rows are judged.
LEAST_UNITS = 20


class Validated(NamedTuple):
    fitted: Fitted[Classifier]
    validation: Validation | None
    judge: (
        Callable[[Rows], HeldOutAnswers] | None
    )  # gives the verdicts on a batch of the source again


def fit_and_validate(
    pipeline: Pipeline[Classifier],
    source: Source,
    cv: str | int,
    alpha: float,
    seed: int,
    keep: bool = False,
    advance: Callable[[int, int], None] = lambda done, total: None,
    parents: Parents | None = None,
) -> Validated:
    """`cv` is "auto", "loo", "none" or a number of folds. `keep` caches the held-out answers."""
    if cv == "none":
        return Validated(fit(pipeline, source), None, None)
    plan = _Plan(pipeline, cv, alpha, seed, keep, parents)
    if (rows := source.held) is None:
        return _streamed(plan, source)
    if parts := plan.sample_parts(len(rows), rows):
        rest = HeldRows(rows.take(np.flatnonzero(parts.of(rows))).present())
        fitted, refit = in_parallel(partial(fit, pipeline), [source, rest])
        return _on_sample(plan, fitted, refit, parts, _first_fold(parts, rows))
    return _in_memory(plan, rows, cache(partial(fit, pipeline, source)), advance)


class _Plan(NamedTuple):
    pipeline: Pipeline[Classifier]
    cv: str | int
    alpha: float
    seed: int
    keep: bool
    parents: Parents | None

    def sample_parts(self, count: int, some: Rows) -> HashedFolds | None:
        """If a sample of the rows is enough, hashed folds whose first fold is that sample.

        Their count is a multiple of five, so the sample lies within the first of five folds.
        The table has `count` rows, and `some` of them show its classes, specimens and runs.
        """
        size = AMPLE_SAMPLE if self.pipeline.method.tunes else count
        if some.class_count >= MANY_CLASSES:
            size = max(LEAST_SAMPLE, int(MOST_PAIRS / some.class_count))
        if self.cv != "auto" or self.keep or count < 5 * size:
            return None
        size = min(size, max(LEAST_WIDE_SAMPLE, SAMPLE_VALUES // some.width))
        parts = 5 * int(count / size / 5)
        if some.replicates is not None and some.sample_count < LEAST_UNITS * parts:
            return None
        return HashedFolds(parts, self.seed)


def _streamed(plan: _Plan, source: Source) -> Validated:
    """The folds share each pass over the source."""
    if plan.cv == "loo":
        raise InputError(
            f"This table is too large for leave-one-out. Use {Option('cv', 5)}, or "
            f"{Option('cv', 'none')}."
        )
    folds = HashedFolds(5 if plan.cv == "auto" else int(plan.cv), plan.seed)
    summaries = summaries_by_fold(plan.pipeline, source, folds)
    whole = reduce(add, summaries.values())
    parts = plan.sample_parts(whole.row_count, whole.sample)
    fits: list[Passes[Any]] = [plan.pipeline.passes(whole)]
    for fold in range(1 if parts else folds.count):
        fits.append(fit_without(plan.pipeline, summaries, folds, fold))
    del summaries, whole  # Their samples of rows are large.
    if parts:
        fitted, refit, sample = complete(together(*fits, _gathered(parts)), source.total)
        return _on_sample(plan, fitted, refit, parts, sample)
    fitted, *refits = complete(together(*fits), source.total)
    judge = partial(_by_folds, refits, folds, plan.alpha)
    validate = partial(_validate_batch, plan, fitted.model, judge, folds)
    return Validated(fitted, source.total(validate), judge)


def _first_fold(parts: HashedFolds, rows: Rows) -> list[Rows]:
    """In a list, so that those of a table's batches add up."""
    index = np.flatnonzero(parts.of(rows) == 0)
    return [replace(rows.take(index), ids=rows.ids[index])] if len(index) else []


def _gathered(parts: HashedFolds) -> Passes[list[Rows]]:
    """Gather the sample during a pass that the fits need anyway."""
    sample: list[Rows] = yield partial(_first_fold, parts)
    return sample


def _on_sample(
    plan: _Plan,
    fitted: Fitted[Classifier],
    refit: Fitted[Classifier],
    parts: HashedFolds,
    sample: Sequence[Rows],
) -> Validated:
    """Only the `sample`, which is the first of the `parts`, is judged, by a `refit` without it."""
    import polars as pl

    rows = replace(joined(sample), ids=pl.concat(each.ids for each in sample))
    judge = partial(_by_folds, [refit], HashedFolds(1, 0), plan.alpha)
    validation = _validate_batch(plan, fitted.model, judge, parts, rows)
    return Validated(fitted, replace(validation, is_sample=True), None)


def _in_memory(
    plan: _Plan, rows: Rows, whole: WholeFit, advance: Callable[[int, int], None]
) -> Validated:
    pipeline, cv, alpha, seed, keep, parents = plan
    cv = _automatic(pipeline, rows, whole) if cv == "auto" else cv
    found = Evaluation.blank(rows, folds_for(rows, cv, seed), alpha, parents=parents)
    kept = list(held_out_answers(pipeline, rows, found, whole)) if keep else None

    def judge(rows: Rows) -> HeldOutAnswers:
        return kept or held_out_answers(pipeline, rows, found, whole)

    validation = _validate_held(judge(rows), rows, found, whole, advance)
    return Validated(whole(), replace(validation, folds=None) if cv == "loo" else validation, judge)


def _validate_held(
    judged: HeldOutAnswers,
    rows: Rows,
    found: Evaluation,
    whole: WholeFit,
    advance: Callable[[int, int], None],
) -> Validation:
    """Where rows are repeat readings, their samples are judged too, as unknown samples are."""
    done, samples, has_repeats = 0, [], rows.samples is not None
    for index, verdicts in judged:
        found.enter(index, verdicts)
        if has_repeats:
            samples.append(HeldOutSamples.of(rows, index, verdicts, whole().model))
        advance(done := done + len(index), len(rows))
    validation = Validation.of(found, int(found.folds.max()) + 1, rows.ids, len(rows))
    if not samples:
        return validation
    averaging, firsts = fit_averaging(samples), np.concatenate([fold.firsts for fold in samples])
    averaged = Evaluation.blank(
        rows.take(firsts), found.folds[firsts], found.alpha, parents=found.parents
    )
    done = 0
    for fold in samples:
        index = np.arange(done, done := done + len(fold.firsts))
        averaged.enter(index, averaging.applied(fold.means, fold.readings))
    return replace(
        validation,
        tally=averaged.tally,
        parents=averaged.parent_tally,
        readings=validation.tally,
        reading_parents=validation.parents,
        averaging=averaging,
    )


def _by_folds(
    refits: Sequence[Fitted[Classifier]], folds: HashedFolds, alpha: float, rows: Rows
) -> HeldOutAnswers:
    fold_of = folds.of(rows)
    for fold, refit in enumerate(refits):
        yield from judged_in_parts(refit, rows, np.flatnonzero(fold_of == fold), alpha)


def _validate_batch(
    plan: _Plan,
    model: Classifier,
    judge: Callable[[Rows], HeldOutAnswers],
    folds: HashedFolds,
    rows: Rows,
) -> Validation:
    rows = rows.among(model.classes)
    found = Evaluation.blank(rows, folds.of(rows), plan.alpha, parents=plan.parents)
    for tested, verdicts in judge(rows):
        found.enter(tested, verdicts)
    return Validation.of(found, folds.count, rows.ids, model.moments.row_count)


def _automatic(pipeline: Pipeline[Classifier], rows: Rows, whole: WholeFit) -> str | int:
    """Leave-one-out where that is cheap, and otherwise folds."""
    is_small = len(rows) <= 300 and rows.width <= 40
    if refits_by_merging(pipeline, rows, whole) and (is_small or has_closed_form(whole().model)):
        return "loo"
    # With few samples, each fold is a large part of a class and the seed would move the accuracy.
    if rows.replicates is not None and rows.sample_count <= 30 and rows.values.size <= 1e5:
        return "loo"
    # A tuned method repeats its search in each fold, and a large class can spare a fifth.
    ample = np.clip(2 * rows.width, *AMPLE_CLASS)
    is_ample = pipeline.method.tunes and rows.sample_count >= ample * rows.class_count
    return 5 if is_ample or len(rows) > 1000 else 10
