"""Cross-validation of a recipe on rows in memory. Every result equals a refit without the rows."""

from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.covariance.law import SAMPLE_ROWS
from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds, members_of
from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.calibration import training_moments
from covaria.fitting.evaluation import Evaluation, Sheet
from covaria.fitting.leave_one_out import has_closed_form, leave_one_out, left_out_tail
from covaria.fitting.survey import fit_calibrated
from covaria.fitting.tally import Verdicts
from covaria.models.classifier import Classifier, Recipe, softmax


def folds_for(rows: Rows, cv: str | int, seed: int | None) -> Integers:
    if isinstance(cv, str) and cv == "loo":
        return np.arange(len(rows)) if rows.replicates is None else rows.replicates.astype(np.intp)
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise InputError(f"cv must be 'loo' or a number of folds from 2 up, not {cv!r}.")
    return assign_folds(rows, int(cv), seed)


def cross_validate(
    recipe: Recipe, rows: Rows, folds: Integers, alpha: float, model: Classifier | None = None
) -> Evaluation:
    """`model` is the recipe's fit to all the rows, if that is at hand."""
    if model is None and not recipe.needs_rows:
        model = recipe.fit(recipe.least_moments(rows))
    if rows.sample_count <= (1 if rows.replicates is None else rows.class_count):
        raise InputError(
            f"There are {rows.sample_count} independent samples of {rows.class_count} classes, so "
            "none can be held out. Check the replicates, which must name samples and not classes."
        )
    sheet = Sheet(rows, folds)
    singly = folds.max() + 1 == len(rows) and rows.replicates is None
    if singly and model is not None and not recipe.needs_rows and has_closed_form(model):
        tests = list(_in_closed_form(model, rows, sheet)[:, None])
    else:
        tests = members_of(folds)
    for test, refit in zip(tests, _refits(recipe, rows, tests), strict=True):
        sheet.enter(
            test, *judge(refit, to_host(rows.take(test).values), rows.codes[test], sheet.classes)
        )
    return sheet.evaluation(alpha)


def judge(
    model: Classifier | Labels, values: Floats, codes: Integers, classes: Labels
) -> tuple[Verdicts, Floats | None]:
    """Verdicts and probabilities in terms of `classes`, of which the model may lack some.

    Where a fold left only one class to fit, that class stands in for the model.
    """
    count = len(codes)
    known = np.searchsorted(classes, model.classes if isinstance(model, Classifier) else model)
    if not isinstance(model, Classifier):
        return Verdicts(codes, known.repeat(count), *np.full((2, count), np.nan)), None
    scores = model.scores(values)
    nearest = scores.argmax(axis=1)
    own = np.searchsorted(known[:-1], codes)
    typicality = model.typicality(values, nearest)
    own_typicality = np.where(known[own] == codes, typicality, np.nan)
    if len(astray := np.flatnonzero((known[own] == codes) & (own != nearest))):
        own_typicality[astray] = model.typicality(values[astray], own[astray])
    probabilities = None
    if model.has_probabilities:
        probabilities = np.zeros((count, len(classes)))
        probabilities[:, known] = softmax(scores)
    return Verdicts(codes, known[nearest], typicality, own_typicality), probabilities


def _in_closed_form(model: Classifier, rows: Rows, sheet: Sheet) -> Integers:
    """Enter every row that the downdate serves, and return the others."""
    gaussian = model.gaussian
    if model.has_probabilities:
        sheet.probabilities = np.empty((len(rows), rows.class_count))

    def enter(part: slice) -> Integers:
        codes = rows.codes[part].astype(np.intp)
        values, each = to_host(rows.values[part, ...]), np.arange(len(codes))
        scores, distances, valid = leave_one_out(gaussian, values, codes)
        nearest = scores.argmax(axis=1)
        typicality = left_out_tail(gaussian, codes, nearest).typicality(distances[each, nearest])
        own, astray = typicality.copy(), np.flatnonzero(nearest != codes)
        tail = left_out_tail(gaussian, codes[astray], codes[astray])
        own[astray] = tail.typicality(distances[astray, codes[astray]])
        with np.errstate(all="ignore"):
            probabilities = softmax(scores) if model.has_probabilities else None
        sheet.enter(part, Verdicts(codes, nearest, typicality, own), probabilities)
        return np.asarray(part.start + np.flatnonzero(~valid))

    return np.concatenate(in_parallel(enter, spans(len(rows), max(256, 2**16 // rows.class_count))))


def _refits(recipe: Recipe, rows: Rows, tests: Sequence[Integers]) -> Iterator[Classifier | Labels]:
    if not tests:
        return
    assert rows.classes is not None
    counts = np.bincount(rows.codes, minlength=rows.class_count)
    from_rows = recipe.needs_rows or rows.replicates is not None or recipe.chooses_features
    merged = iter([] if from_rows else training_moments(recipe, rows, tests))
    sample = rows.sample_index(SAMPLE_ROWS)
    for test in tests:
        moments = next(merged, None)
        present = counts > np.bincount(rows.codes[test], minlength=rows.class_count)
        if present.sum() < 2:
            yield rows.classes[present]
        elif moments is None:
            training = np.delete(np.arange(len(rows)), test)
            yield fit_calibrated(recipe, rows.take(training).among(rows.classes[present]))
        else:
            yield recipe.fit(moments, rows.take(np.setdiff1d(sample, test, assume_unique=True)))
