"""The regularised discriminant: pooling and shrinkage chosen on fold moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from covaria.core.errors import InputError
from covaria.core.folds import assign_folds, complements, measure_some, members_of, merged
from covaria.core.inputs import check_some_weight
from covaria.core.metric import covariances_of, fit_metric
from covaria.core.moments import Moments
from covaria.core.rows import Rows
from covaria.core.space import Space, space_of
from covaria.core.threads import in_parallel
from covaria.core.types import Flags, Floats
from covaria.core.whitening import check_shrinkage, mean_variances
from covaria.methods.classifier import Recipe, classes_of
from covaria.methods.gaussian import Gaussian
from covaria.methods.priors import Priors, priors_by_class, priors_for
from covaria.methods.qda import QDARecipe

POOLINGS = (1.0, 0.9, 0.7, 0.4, 0.15, 0.0)
# Strongly correlated measurements, such as spectra, need the very small amounts.
SHRINKAGES = (
    *(1e-8, 1e-7, 1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01),
    *(0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0),
)
FOLDS = 5
SCORED_ROWS = 10_000
# Where rows are few beside the columns, one division into folds is a noisy guide.
REPEATS, REPEATED_ROWS = 3, 500
# A setting ties with the best within so many standard errors, plus the loss of a part of one row.
TIE_ERRORS, TIE_ROWS = 0.5, 0.25
# Classes with fewer rows than columns barely show their own shapes, so those need more proof.
SCARCE_TIE_ERRORS = 2.0
TYPICAL_MARGIN = 20.0
# Beyond these, a covariance for each class in each fold is too large or too slow to try.
MOST_CLASSES, MOST_VALUES, MOST_OPERATIONS = 300, 8e6, 1e10


class Fold(NamedTuple):
    moments: Moments
    rows: Rows  # all of the fold's rows, or a sample


@dataclass(frozen=True)
class TunedRecipe(Recipe):
    """Each dial is "tuned", a fixed setting, or a sequence of numbers to choose among."""

    pooling: Any = "tuned"
    shrinkage: Any = "tuned"
    priors: Priors = None
    random_state: int | None = 0

    def __post_init__(self) -> None:
        if not (self.poolings and self.shrinkages):
            raise InputError("Give at least one value of pooling and of shrinkage to try.")
        for pooling in self.poolings:
            QDARecipe(pooling=pooling)
        for shrinkage in self.shrinkages:
            QDARecipe(shrinkage=shrinkage)
        if len(self.shrinkages) > 1 and any(isinstance(each, str) for each in self.shrinkages):
            raise InputError("The amounts of shrinkage to choose among must be numbers.")

    @property
    def poolings(self) -> tuple[Any, ...]:
        return _grid(self.pooling, POOLINGS)

    @property
    def shrinkages(self) -> tuple[Any, ...]:
        return _grid(self.shrinkage, SHRINKAGES)

    @property
    def needs_rows(self) -> bool:
        return len(self.poolings) * len(self.shrinkages) > 1

    def pools(self, class_count: int, width: int) -> bool:
        return self.poolings == (1,) or (1 in self.poolings and _too_large(class_count, width))

    def fit_rows(self, rows: Rows) -> Gaussian:
        if not self.needs_rows:
            return self.fit(self.scan(rows), rows)
        divisions = self._divide(rows)
        return self.fit_folds(merged(fold.moments for fold in divisions[0]), divisions, rows)

    def fit(self, moments: Moments, rows: Rows | None = None) -> Gaussian:
        if not self.needs_rows:
            return self.fit_folds(moments, [], rows)
        if rows is None:
            raise InputError("Tuning needs rows. To fit from moments, give pooling and shrinkage.")
        return self.fit_folds(moments, self._divide(rows), rows)

    def fit_folds(
        self, moments: Moments, divisions: Sequence[Sequence[Fold]], rows: Rows | None
    ) -> Gaussian:
        """Each of `divisions` parts the same rows into folds."""
        priors = priors_by_class(self.priors, classes_of(moments))
        recipe = QDARecipe(priors, self.shrinkages[0], pooling=max(self.poolings))
        if not self.needs_rows:
            return recipe.fit(moments, rows)
        recipe, temperature = self._tuned(recipe, moments, divisions)
        return replace(recipe.fit(moments, rows), temperature=temperature)

    def _divide(self, rows: Rows) -> list[list[Fold]]:
        check_some_weight(rows.weights)
        try:
            counted = (
                rows if rows.frequencies.all() else rows.take(np.flatnonzero(rows.frequencies))
            )
            width = rows.values.shape[1]
            is_scarce = counted.frequencies.sum() <= min(REPEATED_ROWS, 10 * width)
            random, pooled = (
                np.random.default_rng(self.random_state),
                self.pools(rows.class_count, width),
            )
            return [_folds(counted, random, pooled) for _ in range(REPEATS if is_scarce else 1)]
        except ValueError:
            self.scan(rows)  # It fails too, and names a bad row by its place in the whole table.
            raise

    def _tuned(
        self, recipe: QDARecipe, moments: Moments, divisions: Sequence[Sequence[Fold]]
    ) -> tuple[QDARecipe, float]:
        size = min(moments.width, moments.row_count)
        only_pooled = moments.is_pooled or self.pools(len(moments.counts), size)
        poolings = [1.0] if only_pooled else sorted(self.poolings, reverse=True)
        amounts = [check_shrinkage(amount) for amount in self.shrinkages]
        tasks = [
            (training, fold.rows)
            for folds in divisions
            if len(folds) > 1
            for training, fold in zip(
                complements([each.moments for each in folds]), folds, strict=True
            )
        ]
        tried = in_parallel(
            lambda task: _try_grid(*task, recipe.priors, poolings, amounts),
            tasks,
            operations=size**2 * (moments.row_count + 10 * size * len(poolings)) * len(tasks),
        )
        if not (trials := [trial for trial in tried if trial]):
            fallback = "as-needed" if len(amounts) > 1 else recipe.shrinkage
            return replace(recipe, pooling=poolings[0], shrinkage=fallback), 1.0
        held = [fold.rows for fold in divisions[0]]
        copies = len(divisions) * sum(map(len, held)) / sum(rows.sample_count for rows in held)
        errors = SCARCE_TIE_ERRORS if moments.sizes.max() < moments.width else TIE_ERRORS
        trial = _Trial(*map(np.concatenate, zip(*trials, strict=True)))
        pooling, amount = _choose(trial, copies, errors)
        tuned = replace(recipe, pooling=float(poolings[pooling]), shrinkage=amounts[amount])
        return tuned, _temperature(trial.margins[:, pooling, amount], trial.weights / copies)


def _folds(rows: Rows, random: np.random.Generator, pooled: bool) -> list[Fold]:
    return [
        Fold(
            measure_some(rows, index, pooled),
            rows.take(index[:: -(-len(index) * FOLDS // SCORED_ROWS)]),
        )
        for index in members_of(assign_folds(rows, FOLDS, random))
    ]


def _grid(setting: Any, default: tuple[float, ...]) -> tuple[Any, ...]:
    if isinstance(setting, str) and setting == "tuned":
        return default
    return tuple(setting) if np.ndim(setting) == 1 else (setting,)


def _too_large(class_count: int, width: int) -> bool:
    values = class_count * width**2
    return class_count > MOST_CLASSES or values > MOST_VALUES or values * width > MOST_OPERATIONS


class _Trial(NamedTuple):
    """For held-out rows by poolings by shrinkages."""

    weights: Floats
    margins: Floats  # the log odds of the row's own class against its best rival
    misfits: Floats  # minus the log density under the row's own class


def _try_grid(
    training: Moments,
    rows: Rows,
    priors: Priors,
    poolings: Sequence[float],
    amounts: Sequence[str | float],
) -> _Trial | None:
    rows = rows.among(training.classes)
    if len(training.counts) < 2 or not len(rows) or not training.total_squares.any():
        return None
    rows = rows.sample(max(200, int(4e6 / (len(amounts) * len(training.counts)))))
    space = space_of(training, pooled=min(poolings) == 1, textbook=amounts == [0])
    inside, outside = space.frame.coordinates(rows.values)
    shares = priors_for(priors, training)
    log_priors = np.log(np.maximum(shares, 1e-300))[:, None, None]
    own = (rows.codes, slice(None), np.arange(len(rows)))

    def try_pooling(pooling: float) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            scores = _log_densities(space, inside, outside, pooling, amounts)
            misfits = -scores[own]
            scores += log_priors
            margins = scores[own]
            scores[own] = -np.inf
            margins -= scores.max(axis=0).T
        # Without shrinkage a singular covariance has no answer.
        usable = np.isfinite(margins)
        return np.where(usable, margins, -1e100), np.where(usable, misfits, 1e100)

    margins, misfits = zip(*map(try_pooling, poolings), strict=True)
    weights = rows.frequencies * (shares * training.counts.sum() / training.counts)[rows.codes]
    return _Trial(weights, np.stack(margins, axis=1), np.stack(misfits, axis=1))


def _log_densities(
    space: Space, inside: Floats, outside: Floats, pooling: float, amounts: Sequence[str | float]
) -> Floats:
    """Classes by amounts by rows. One eigendecomposition of a covariance serves every amount."""
    class_count, size = space.means.shape
    groups = np.arange(class_count) * (pooling < 1)
    matrices = covariances_of(space, groups, pooling, ddof=1).matrices
    values, vectors = np.linalg.eigh(matrices)
    shares = np.array([amounts])
    if isinstance(amounts[0], str):
        shares = fit_metric(space, groups, groups, amounts[0], pooling=pooling).shrinkage[:, None]
    floors = mean_variances(matrices, space.dimension)[:, None] * shares
    variances = (1 - shares)[:, :, None] * values.clip(0)[:, None, :] + floors[:, :, None]
    precisions, totals = 1 / variances, np.log(variances).sum(axis=2)[:, :, None]
    if space.dimension > size:
        totals = totals + (space.dimension - size) * np.log(floors)[:, :, None]
        totals = totals + outside / floors[:, :, None]
    if pooling == 1:
        rotated, means = inside @ vectors[0], space.means @ vectors[0]
        weighted = means[:, None, :] * precisions
        densities = (weighted.reshape(-1, size) @ rotated.T).reshape(class_count, len(amounts), -1)
        densities -= np.vecdot(weighted, means[:, None, :])[:, :, None] / 2
        densities -= (precisions[0] @ (rotated**2).T + totals) / 2
        return np.asarray(densities)
    densities = np.empty((class_count, len(amounts), len(inside)))
    for code in range(class_count):
        rotated = (inside - space.means[code]) @ vectors[code]
        rotated *= rotated
        densities[code] = (precisions[code] @ rotated.T + totals[code]) / -2
    return densities


def _choose(trial: _Trial, copies: float, errors: float) -> tuple[int, int]:
    """The most pooled setting that the best does not clearly beat, and its best fitting amount.

    Pooling makes a model steadier, and a covariance that fits well rejects strangers best.
    `copies` is how many of the held-out rows there are for each independent sample.
    """
    weights, margins, misfits = trial
    total = weights.sum() or 1.0
    # Brier's score, on odds tempered so that a setting is not judged by a few saturated rows.
    tempering = np.maximum(np.tensordot(weights, np.abs(margins), 1) / total / TYPICAL_MARGIN, 1)
    losses = (1 - np.tanh(margins / tempering / 2)) ** 2 / 2
    means = np.tensordot(weights, losses, 1) / total

    def ties_with(best: tuple[Any, ...], standard_errors: float) -> Flags:
        gaps = losses - losses[:, *best, None, None] - (means - means[best])
        spreads = np.sqrt(copies * np.tensordot(weights, gaps**2, 1)) / total
        return np.asarray(
            means <= means[best] + standard_errors * spreads + TIE_ROWS * copies / total
        )

    pooling = int(
        ties_with(np.unravel_index(means.argmin(), means.shape), errors).any(axis=1).argmax()
    )
    tied = ties_with((pooling, means[pooling].argmin()), errors / 2)[pooling]
    return pooling, int(np.where(tied, (weights / total) @ misfits[:, pooling], np.inf).argmin())


def _temperature(margins: Floats, weights: Floats) -> float:
    """What to divide the log odds by, where held-out rows clearly show them to be too bold."""
    temperatures = 2 ** np.arange(0, 30, 0.5)
    # One mislabelled row, however far astray, may cost only so much.
    surprises = np.minimum(np.logaddexp(0, -margins / temperatures[:, None]), 7) @ weights
    best = int(surprises.argmin())
    return float(temperatures[best]) if surprises[0] - surprises[best] > 3 else 1.0
