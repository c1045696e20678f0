"""What one pass keeps of a table too large to hold: fold moments, and a bounded sample of rows."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.threads import spans
from covaria.core.covariance.law import SAMPLE_ROWS
from covaria.core.errors import InputError
from covaria.core.moments.folds import measure_some, merged
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats, Integers
from covaria.fitting.calibration import calibrate_by_refitting
from covaria.models.classifier import Classifier, Recipe
from covaria.models.rda.tuning import FOLDS, SCORED_ROWS, Fold, TunedRecipe

# Up to this many rows are dealt into folds all at once, even if they are more than a sample holds.
DIVIDED_ROWS = 20_000
MOST_SAMPLE_ROWS, MOST_SAMPLE_BYTES = 40_000, 2**24


def fit_calibrated(recipe: Recipe, rows: Rows) -> Classifier:
    """The one way in which rows are fitted, whether for use or inside a cross-validation."""
    if not recipe.needs_rows or len(rows) <= max(DIVIDED_ROWS, _sample_size(recipe, rows)):
        return calibrate_by_refitting(recipe.fit_rows(rows), rows)
    surveyor = Surveyor.for_fit(recipe)
    step = min(2**18, max(2**14, 2**22 // rows.values.shape[1]))
    positions = (np.arange(part.start, part.stop) for part in spans(len(rows), step))
    try:
        survey = reduce(add, (surveyor.survey(rows.take(at), at) for at in positions))
    except InputError:
        recipe.scan(rows)  # It fails too, and names a bad row by its place in the whole table.
        raise
    return surveyor.fit(survey)


def lots(identities: Integers, seed: int) -> Floats:
    """A repeatable uniform draw for each identity, whatever batch it comes in (SplitMix64)."""
    mixed = identities.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.uint64((seed + 1) * 0xD1B54A32D192ED03 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return np.asarray((mixed >> np.uint64(11)).astype(np.int64) / 2.0**53)


@dataclass(frozen=True)
class Surveyor:
    recipe: Recipe
    validation_folds: int = 1
    seed: int = 0

    @classmethod
    def for_fit(cls, recipe: Recipe) -> Self:
        """With no validation, and the recipe's own seed."""
        return cls(recipe, seed=getattr(recipe, "random_state", 0) or 0)

    @property
    def fold_count(self) -> int:
        """Tuning takes its folds from among those of the validation, and needs a few."""
        wanted = self.validation_folds
        if not (isinstance(self.recipe, TunedRecipe) and self.recipe.needs_rows):
            return wanted
        return FOLDS if wanted == 1 else wanted * (1 if wanted >= FOLDS else 3)

    def folds_of(self, rows: Rows, positions: Integers) -> Integers:
        identities = positions if rows.replicates is None else rows.replicates
        return (lots(identities, self.seed) * self.fold_count).astype(np.int32)

    def survey(self, rows: Rows, positions: Integers) -> "Survey":
        width = rows.values.shape[1]
        pooled = self.recipe.pools(rows.class_count, width)
        if self.fold_count == 1:
            fold_of: Integers = np.zeros(len(rows), np.int32)
            folds = {0: Moments.of_rows(rows, pooled)}
        else:
            fold_of = self.folds_of(rows, positions)
            members = (np.flatnonzero(fold_of == fold) for fold in range(self.fold_count))
            folds = {
                fold: measure_some(rows, index, pooled)
                for fold, index in enumerate(members)
                if rows.frequencies[index].any()
            }
        most, draws = _sample_size(self.recipe, rows), lots(positions, self.seed + 1)
        index = _sampled(rows, draws, most)
        return Survey(folds, rows.take(index), fold_of[index], draws[index], most)

    def fit(self, survey: "Survey", without: int | None = None) -> Classifier:
        """Fit, and tune, on every fold of the validation but one."""
        kept = [fold for fold in sorted(survey.folds) if fold % self.validation_folds != without]
        if not kept:
            raise InputError("Cross-validation needs at least two independent samples.")
        moments = merged([survey.folds[fold] for fold in kept])
        sample = survey.rows_of(kept).among(moments.classes)
        if self.recipe.needs_rows and len(sample) == moments.row_count:
            model = self.recipe.fit_rows(replace(sample, features=moments.features))
        elif isinstance(self.recipe, TunedRecipe):
            most = SCORED_ROWS // len(kept)
            folds = [Fold(survey.folds[fold], survey.rows_of([fold]).sample(most)) for fold in kept]
            model = self.recipe.fit_folds(moments, [folds], sample)
        else:
            model = self.recipe.fit(moments, sample)
        return calibrate_by_refitting(model, sample)


@dataclass(frozen=True, eq=False)
class Survey:
    """Surveys add, and the sum does not depend on how the rows were batched."""

    folds: dict[int, Moments]
    sample: Rows
    sample_folds: Integers
    draws: Floats
    most: int

    def __add__(self, other: Self) -> Self:
        folds = dict(self.folds)
        for fold, moments in other.folds.items():
            folds[fold] = folds[fold] + moments if fold in folds else moments
        sample, draws = joined([self.sample, other.sample]), np.append(self.draws, other.draws)
        index = _sampled(sample, draws, self.most)
        sample_folds = np.append(self.sample_folds, other.sample_folds)[index]
        return replace(
            self,
            folds=folds,
            sample=sample.take(index),
            sample_folds=sample_folds,
            draws=draws[index],
        )

    def rows_of(self, folds: list[int]) -> Rows:
        return self.sample.take(np.flatnonzero(np.isin(self.sample_folds, folds)))


def _sample_size(recipe: Recipe, rows: Rows) -> int:
    most = MOST_SAMPLE_ROWS if recipe.needs_rows else SAMPLE_ROWS
    return max(200, min(most, int(MOST_SAMPLE_BYTES // (8 * rows.values.shape[1]))))


def _sampled(rows: Rows, draws: Floats, most: int) -> Integers:
    """The rows with the lowest draws, and the lowest few of each class, however small it is."""
    if len(rows) <= most:
        return np.arange(len(rows))
    chosen = draws <= np.partition(draws, most - 1)[most - 1]
    quota = max(4, most // (4 * rows.class_count))
    short = np.bincount(rows.codes[chosen], minlength=rows.class_count) < quota
    if short.any():
        index = np.flatnonzero(short[rows.codes])
        index = index[np.lexsort((draws[index], rows.codes[index]))]
        ranks = np.arange(len(index)) - np.searchsorted(rows.codes[index], rows.codes[index])
        chosen[index[ranks < quota]] = True
    return np.flatnonzero(chosen)
