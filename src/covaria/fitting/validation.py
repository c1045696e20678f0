"""Cross-validation: each fold's rows are judged as unknowns by a fit to the other folds.

Every result equals that of a refit without the rows, steps and tuning included. Where they give the
same, the refit merges the other folds' moments, or leave-one-out follows in closed form.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain, islice
from numbers import Integral
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.sampling import lowest, row_keys
from covaria.core.arrays.threads import allowed_threads, in_parallel, single_threaded_blas, spans
from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, members_of, training_moments
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Flags, Integers
from covaria.core.wording import Option
from covaria.fitting.assignment import Assignment, assign
from covaria.fitting.evaluation import Evaluation, Validation
from covaria.fitting.fit import HashedFolds, fit, fit_without, summaries_by_fold
from covaria.fitting.leave_one_out import has_closed_form, left_out_evidence
from covaria.fitting.parents import Parents
from covaria.fitting.samples import HeldOutSamples, fit_averaging
from covaria.fitting.sources import HeldRows, Source
from covaria.models.classifier import Classifier
from covaria.models.gaussian import Gaussian
from covaria.models.method import Passes, complete, together
from covaria.models.pipeline import Fitted, Pipeline

JUDGED_VALUES, THREADED_VALUES, WAITING_VALUES = 2**19, 15_000, 2**22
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


# Held-out rows, by their positions in a batch, with the verdicts on them.
HeldOutAnswers: TypeAlias = Iterable[tuple[Integers, Assignment]]
# Gives the fit to all the rows, which is made when it is first needed.
WholeFit: TypeAlias = Callable[[], Fitted[Classifier]]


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
    kept = list(_held_out(pipeline, rows, found, whole)) if keep else None

    def judge(rows: Rows) -> HeldOutAnswers:
        return kept or _held_out(pipeline, rows, found, whole)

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
        yield from _judged(refit, rows, np.flatnonzero(fold_of == fold), alpha)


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
    if _merges(pipeline, rows, whole) and (is_small or has_closed_form(whole().model)):
        return "loo"
    # With few samples, each fold is a large part of a class and the seed would move the accuracy.
    if rows.replicates is not None and rows.sample_count <= 30 and rows.values.size <= 1e5:
        return "loo"
    # A tuned method repeats its search in each fold, and a large class can spare a fifth.
    ample = np.clip(2 * rows.width, *AMPLE_CLASS)
    is_ample = pipeline.method.tunes and rows.sample_count >= ample * rows.class_count
    return 5 if is_ample or len(rows) > 1000 else 10


def _merges(pipeline: Pipeline[Classifier], rows: Rows, whole: WholeFit | None) -> bool:
    """Whether a refit needs only the other folds' moments, merged."""
    if whole is None or pipeline.final.tunes or pipeline.final.chooses_features:
        return False
    return rows.replicates is None and all(transform.is_idle for transform in whole().transforms)


def folds_for(rows: Rows, cv: str | int, seed: int | None) -> Integers:
    if isinstance(cv, str) and cv == "loo":
        replicates = rows.replicates
        return (
            np.arange(len(rows))
            if replicates is None
            else np.unique(replicates, return_inverse=True)[1]
        )
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise InputError(f"cv must be 'loo' or a number of folds from 2 up, not {cv!r}.")
    return assign_folds(rows, int(cv), seed)


def cross_validate(
    pipeline: Pipeline[Classifier], rows: Rows, folds: Integers, alpha: float
) -> Evaluation:
    whole = None if pipeline.method.tunes else cache(partial(fit, pipeline, HeldRows(rows)))
    found = Evaluation.blank(rows, folds, alpha, pipeline.method.has_probabilities)
    for index, verdicts in _held_out(pipeline, rows, found, whole):
        found.enter(index, verdicts)
    return found


def _held_out(
    pipeline: Pipeline[Classifier], rows: Rows, found: Evaluation, whole: WholeFit | None
) -> HeldOutAnswers:
    """Leave-one-out may follow in closed form from the `whole` fit."""
    if rows.cell_count <= (1 if rows.replicates is None else rows.class_count):
        raise InputError(
            f"There are {rows.cell_count} independent samples of {rows.class_count} classes, so "
            "none can be held out. Check the replicates, which must name samples and not classes."
        )
    singly = found.folds.max() + 1 == len(rows) and _merges(pipeline, rows, whole)
    if singly and whole is not None and has_closed_form(model := whole().model):
        tests: list[Integers] = []
        parts = [*spans(len(rows), max(256, JUDGED_VALUES // 8 // rows.class_count))]
        judge = partial(_left_out, model, rows, found.alpha)
        for some in spans(len(parts), 8 * allowed_threads()):
            for index, valid, verdicts in in_parallel(judge, parts[some]):
                yield index[valid], verdicts
                tests += list(index[~valid, None])
    else:
        tests = members_of(found.folds)
    # A deferred distribution keeps its model alive, and that can be as large as the table.
    may_wait = len(tests) * len(rows) * rows.width <= WAITING_VALUES
    for test, refit in zip(tests, _refits(pipeline, rows, tests, whole), strict=True):
        if not isinstance(refit, Fitted):
            found.verdicts.nearest[test] = found.verdicts.assigned[test] = refit
            found.verdicts.is_tested[test] = rows.codes[test] == refit
            continue
        for part, verdicts in _judged(refit, rows, test, found.alpha):
            evidence = verdicts.evidence
            evidence = evidence if may_wait else replace(evidence, laws=evidence.law)
            yield part, replace(verdicts, evidence=evidence)


def _left_out(
    model: Gaussian, rows: Rows, alpha: float, part: slice
) -> tuple[Integers, Flags, Assignment]:
    values = to_host(rows.values[part, ...])
    evidence, valid = left_out_evidence(model, values, rows.codes[part])
    verdicts = Assignment(model, values if valid.all() else values[valid], evidence, alpha)
    # Compute these cached values now, while the scores are in this core's cache.
    _ = verdicts.probabilities, verdicts.nearest_codes
    return np.arange(part.start, part.stop), valid, verdicts


def _judged(refit: Fitted[Classifier], rows: Rows, test: Integers, alpha: float) -> HeldOutAnswers:
    """Judge the `test` rows in parts of bounded size, keeping each sample's readings together."""
    step = max(64, JUDGED_VALUES // len(refit.model.classes))
    parts = [test[part] for part in spans(len(test), step)]
    if rows.replicates is not None and len(parts) > 1:
        _, samples, sizes = np.unique(
            rows.replicates[test], return_inverse=True, return_counts=True
        )
        parts = [test[part] for part in members_of((sizes.cumsum() // step)[samples])]
    for part in parts:
        yield part, assign(refit.model, refit.transformed(rows.take(part).values), alpha)


def fits_at_once(pipeline: Pipeline[Classifier], rows: Rows) -> int:
    """Small fits are bound by the interpreter, and gain nothing from threads."""
    is_large = len(rows) * rows.width >= THREADED_VALUES
    return allowed_threads() if pipeline.method.tunes and is_large else 1


def _refits(
    pipeline: Pipeline[Classifier],
    rows: Rows,
    tests: Sequence[Integers],
    whole: WholeFit | None,
) -> Iterator[Fitted[Classifier] | Integers]:
    """Where a fold leaves only one class to fit, its code stands in for the model."""
    if not tests:
        return
    method, counts = pipeline.method, np.bincount(rows.codes, minlength=rows.class_count)
    merged: Iterator[Moments] = iter(())
    size = method.sample_size(rows.width)
    if _merges(pipeline, rows, whole):
        merged = training_moments(rows, tests, method.pools(rows.class_count, rows.width))
        drawn_from = lowest(rows, row_keys(rows.values, distinct=False), 4 * size)

    def refit(test: Integers, moments: Moments | None) -> Fitted[Classifier] | Integers:
        present = counts > np.bincount(rows.codes[test], minlength=rows.class_count)
        if present.sum() < 2 and method.needs_rivals:
            return np.flatnonzero(present)
        if moments is None:
            return fit(
                pipeline, HeldRows(rows.take(np.delete(np.arange(len(rows)), test)).present())
            )
        kept = rows.take(np.setdiff1d(drawn_from, test, assume_unique=True))
        model = method.fit(Summary(moments, kept, len(rows) - len(test), size))
        return Fitted(pipeline, (), model, rows.features, rows.width)

    step = fits_at_once(pipeline, rows)
    refits = (partial(refit, test, next(merged, None)) for test in tests)
    # The whole fit comes first, and shares the threads with the first refits.
    tasks: Iterator[Callable[[], Any]] = chain([whole] if whole else [], refits)
    skipped = int(whole is not None)
    while some := [*islice(tasks, step)]:
        # BLAS's threads only slow the many small products of a small tuned fit.
        with single_threaded_blas() if method.tunes and step == 1 else nullcontext():
            done = in_parallel(lambda task: task(), some)
        yield from done[skipped:]
        skipped = 0
