"""The one validation. Every result equals that of a refit without the rows, steps and all."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import lowest, row_keys
from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, members_of, training_moments
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Integers, Labels
from covaria.core.wording import Option
from covaria.fitting.assignment import assign
from covaria.fitting.evaluation import Evaluation, Validation
from covaria.fitting.fit import HashedFolds, fit, fit_with_folds
from covaria.fitting.leave_one_out import enter_left_out, has_closed_form
from covaria.fitting.sources import HeldRows, Source
from covaria.fitting.tally import Verdicts
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted, Pipeline

JUDGED_VALUES = 2**19


def fit_and_validate(
    pipeline: Pipeline[Classifier], source: Source, cv: str | int, alpha: float, seed: int
) -> tuple[Fitted[Classifier], Validation | None]:
    """`cv` is "auto", "loo", "none" or a number of folds."""
    if cv == "none":
        return fit(pipeline, source), None
    if (rows := source.held) is not None:
        fitted = fit(pipeline, source)
        cv = _automatic(fitted, rows) if cv == "auto" else cv
        found = cross_validate(pipeline, rows, folds_for(rows, cv, seed), alpha, fitted)
        count = None if cv == "loo" else int(found.folds.max()) + 1
        return fitted, Validation.of(found, count, rows.ids, len(rows))
    if cv == "loo":
        raise InputError(
            f"This table is too large for leave-one-out. Use {Option('cv', 5)}, or "
            f"{Option('cv', 'none')}."
        )
    folds = HashedFolds(5 if cv == "auto" else int(cv), seed)
    fitted, refits = fit_with_folds(pipeline, source, folds)
    table = fitted.model.classes, fitted.model.moments.row_count
    return fitted, source.total(partial(_validate_batch, refits, folds, alpha, *table))


def _validate_batch(
    refits: Sequence[Fitted[Classifier]],
    folds: HashedFolds,
    alpha: float,
    classes: Labels,
    row_count: int,
    rows: Rows,
) -> Validation:
    rows = rows.among(classes)
    found = Evaluation.blank(rows, folds.of(rows), alpha, probabilities=False)
    for fold, refit in enumerate(refits):
        _judge(refit, rows, np.flatnonzero(found.folds == fold), found)
    return Validation.of(found, folds.count, rows.ids, row_count)


def _automatic(fitted: Fitted[Classifier], rows: Rows) -> str | int:
    """Leave-one-out where that is cheap, and otherwise folds."""
    is_small = len(rows) <= 300 and rows.width <= 40
    if _merges(fitted.pipeline, rows) and (is_small or has_closed_form(fitted.model)):
        return "loo"
    return 10 if len(rows) <= 1000 else 5


def _merges(pipeline: Pipeline[Classifier], rows: Rows) -> bool:
    """Whether a refit needs only the other folds' moments, merged."""
    return not (pipeline.steps or pipeline.method.tunes or rows.replicates is not None)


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
    pipeline: Pipeline[Classifier],
    rows: Rows,
    folds: Integers,
    alpha: float,
    fitted: Fitted[Classifier] | None = None,
) -> Evaluation:
    """`fitted` is a fit to all the rows. Without one, the probabilities are kept too."""
    method, keeps_probabilities = (
        pipeline.method,
        fitted is None and pipeline.method.has_probabilities,
    )
    if fitted is None and not method.tunes:
        fitted = fit(pipeline, HeldRows(rows))
    if rows.sample_count <= (1 if rows.replicates is None else rows.class_count):
        raise InputError(
            f"There are {rows.sample_count} independent samples of {rows.class_count} classes, so "
            "none can be held out. Check the replicates, which must name samples and not classes."
        )
    found = Evaluation.blank(rows, folds, alpha, keeps_probabilities)
    singly = folds.max() + 1 == len(rows) and _merges(pipeline, rows)
    if singly and fitted is not None and has_closed_form(fitted.model):
        tests = list(enter_left_out(fitted.model, rows, found)[:, None])
    else:
        tests = members_of(folds)
    for test, refit in zip(tests, _refits(pipeline, rows, tests), strict=True):
        if isinstance(refit, Fitted):
            _judge(refit, rows, test, found)
        else:
            blank = np.full((2, len(test)), np.nan)
            found.enter(test, Verdicts(rows.codes[test], refit.repeat(len(test)), *blank), None)
    return found


def _judge(refit: Fitted[Classifier], rows: Rows, test: Integers, found: Evaluation) -> None:
    """Enter the verdicts on these rows, by a model that may lack some of the classes."""
    known = found.classes.searchsorted(refit.model.classes)
    for part in spans(len(test), max(64, JUDGED_VALUES // len(known))):
        held = rows.take(test[part])
        verdict = assign(refit.model, refit.transformed(held.values), found.alpha)
        nearest, own = verdict.nearest_codes, np.searchsorted(known[:-1], held.codes)
        own_typicality = np.where(known[own] == held.codes, verdict.typicality, np.nan)
        astray = np.flatnonzero((known[own] == held.codes) & (own != nearest))
        own_typicality[astray] = verdict.evidence.typicality(astray, own[astray])
        found.enter(
            test[part],
            Verdicts(held.codes, known[nearest], verdict.typicality, own_typicality),
            None,
        )
        if found.probabilities is not None:
            found.probabilities[test[part, None], known] = verdict.probabilities


def _refits(
    pipeline: Pipeline[Classifier], rows: Rows, tests: Sequence[Integers]
) -> Iterator[Fitted[Classifier] | Integers]:
    """Where a fold leaves only one class to fit, its code stands in for the model."""
    if not tests:
        return
    method, counts = pipeline.method, np.bincount(rows.codes, minlength=rows.class_count)
    merged: Iterator[Moments] = iter(())
    size = method.sample_size(rows.width)
    if _merges(pipeline, rows):
        merged = training_moments(rows, tests, method.pools(rows.class_count, rows.width))
        drawn_from = lowest(rows, row_keys(rows.values, distinct=False), 4 * size)
    for test in tests:
        moments = next(merged, None)
        present = counts > np.bincount(rows.codes[test], minlength=rows.class_count)
        if present.sum() < 2:
            yield np.flatnonzero(present)
        elif moments is None:
            yield fit(
                pipeline, HeldRows(rows.take(np.delete(np.arange(len(rows)), test)).present())
            )
        else:
            kept = rows.take(np.setdiff1d(drawn_from, test, assume_unique=True))
            model = method.fit(Summary(moments, kept, len(rows) - len(test), size))
            yield Fitted(pipeline, (), model, rows.features, rows.width)
