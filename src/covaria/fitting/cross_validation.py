"""Cross-validation: each fold's rows are judged as unknowns by a fit to the other folds.

Every result equals that of a refit without the rows, steps and tuning included. Where they give the
same, the refit merges the other folds' moments, or leave-one-out follows in closed form.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import lowest, row_keys
from covaria.core.arrays.threads import allowed_threads, in_parallel, single_threaded_blas, spans
from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, members_of, training_moments
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Flags, Integers
from covaria.fitting.assignment import Assignment, assign
from covaria.fitting.evaluation import Evaluation
from covaria.fitting.fit import fit
from covaria.fitting.leave_one_out import has_closed_form, left_out_evidence
from covaria.fitting.sources import HeldRows
from covaria.models.classifier import Classifier
from covaria.models.gaussian import Gaussian
from covaria.models.pipeline import Fitted, Pipeline

JUDGED_VALUES, THREADED_VALUES, WAITING_VALUES = 2**19, 15_000, 2**22

# Held-out rows, by their positions in a batch, with the verdicts on them.
HeldOutAnswers: TypeAlias = Iterable[tuple[Integers, Assignment]]
# Gives the fit to all the rows, which is made when it is first needed.
WholeFit: TypeAlias = Callable[[], Fitted[Classifier]]


def refits_by_merging(pipeline: Pipeline[Classifier], rows: Rows, whole: WholeFit | None) -> bool:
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
    for index, verdicts in held_out_answers(pipeline, rows, found, whole):
        found.enter(index, verdicts)
    return found


def held_out_answers(
    pipeline: Pipeline[Classifier], rows: Rows, found: Evaluation, whole: WholeFit | None
) -> HeldOutAnswers:
    """Leave-one-out may follow in closed form from the `whole` fit."""
    if rows.cell_count <= (1 if rows.replicates is None else rows.class_count):
        raise InputError(
            f"There are {rows.cell_count} independent samples of {rows.class_count} classes, so "
            "none can be held out. Check the replicates, which must name samples and not classes."
        )
    singly = found.folds.max() + 1 == len(rows) and refits_by_merging(pipeline, rows, whole)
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
        for part, verdicts in judged_in_parts(refit, rows, test, found.alpha):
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


def judged_in_parts(
    refit: Fitted[Classifier], rows: Rows, test: Integers, alpha: float
) -> HeldOutAnswers:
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
    if refits_by_merging(pipeline, rows, whole):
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
