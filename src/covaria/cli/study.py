"""Fit and validate a classifier on a source, whether it is held in memory or streamed."""

import numpy as np
import polars as pl

from covaria.cli import terminal
from covaria.cli.source import Source, id_texts, rows_of
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.types import Labels
from covaria.fitting.evaluation import find_suspects
from covaria.fitting.findings import LISTED_SUSPECTS, Validation
from covaria.fitting.leave_one_out import has_closed_form
from covaria.fitting.survey import Surveyor, fit_calibrated
from covaria.fitting.tally import Tally, Verdicts
from covaria.fitting.validation import cross_validate, folds_for, judge
from covaria.models.classifier import Classifier, Recipe
from covaria.tables.dataset import Batch

# Beyond this many probabilities, even a table in memory is validated batch by batch.
MOST_PROBABILITIES = 20_000_000


def study(
    source: Source, recipe: Recipe, cv: str | int, alpha: float, seed: int
) -> tuple[Classifier, Validation | None]:
    """`cv` is "auto", "loo", "none" or a number of folds."""
    if source.dataset.in_memory:
        rows, ids = source.held
        source.check_classes(rows.classes, len(rows))
        if len(rows) * rows.class_count <= MOST_PROBABILITIES:
            model = fit_calibrated(recipe, rows)
            if cv == "none":
                return model, None
            scheme = _automatic(recipe, model, rows) if cv == "auto" else cv
            result = cross_validate(recipe, rows, folds_for(rows, scheme, seed), alpha, model)
            folds = None if scheme == "loo" else int(result.folds.max()) + 1
            return model, _validation(folds, result.tally, result.verdicts, ids, alpha, len(rows))
    if cv == "loo":
        raise InputError("This table is too large for leave-one-out. Use --cv 5, or --cv none.")
    surveyor = Surveyor(recipe, {"auto": 5, "none": 1}.get(str(cv)) or int(cv), seed)
    survey = source.survey(surveyor)
    source.check_classes(survey.sample.classes, source.dataset.notes.reference_rows)
    if recipe.needs_rows:
        terminal.notice(
            f"Where the method reads rows, it reads a sample of {len(survey.sample):,}."
        )
    model = surveyor.fit(survey)
    if cv == "none":
        return model, None
    refits = [surveyor.fit(survey, without=fold) for fold in range(surveyor.validation_folds)]
    classes, count = model.classes, model.moments.row_count
    return model, source.summarise(
        lambda batch: _validate_batch(batch, surveyor, refits, classes, alpha, count)
    )


def _automatic(recipe: Recipe, model: Classifier, rows: Rows) -> str | int:
    """Leave-one-out where that is cheap, and otherwise folds."""
    from_moments = not (recipe.needs_rows or recipe.chooses_features or rows.replicates is not None)
    is_small = len(rows) <= 300 and rows.values.shape[1] <= 40
    if from_moments and (is_small or has_closed_form(model)):
        return "loo"
    return 10 if len(rows) <= 1000 else 5


def _validation(
    folds: int | None, tally: Tally, verdicts: Verdicts, ids: pl.Series, alpha: float, count: int
) -> Validation:
    suspects = find_suspects(tally.classes, verdicts, alpha, count)
    listed = suspects[:LISTED_SUSPECTS]
    names = id_texts(ids.gather([suspect.row for suspect in listed]))
    return Validation(folds, tally, list(zip(names, listed, strict=True)), len(suspects))


def _validate_batch(
    batch: Batch,
    surveyor: Surveyor,
    refits: list[Classifier],
    classes: Labels,
    alpha: float,
    count: int,
) -> Validation:
    rows = rows_of(batch).among(classes)
    fold_of = surveyor.folds_of(rows, batch.position) % len(refits)
    verdicts = Verdicts.blank(rows.codes)
    for fold, refit in enumerate(refits):
        members = np.flatnonzero(fold_of == fold)
        for part in spans(len(members), max(64, 2**19 // len(classes))):
            index = members[part]
            verdicts.enter(index, judge(refit, rows.values[index], rows.codes[index], classes)[0])
    tally = Tally.of(classes, verdicts, alpha, rows.sample_count)
    return _validation(len(refits), tally, verdicts, batch.ids, alpha, count)
