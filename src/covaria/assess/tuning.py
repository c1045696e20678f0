"""The regularised discriminant: pooling and shrinkage chosen on fold moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from covaria.core.errors import InputError
from covaria.core.folds import assign_folds, complements, measure_some
from covaria.core.metric import covariances_of, fit_metric
from covaria.core.moments import Moments
from covaria.core.rows import Rows
from covaria.core.space import Space, space_of
from covaria.core.threads import in_parallel
from covaria.core.types import Floats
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
        folds = self._split(rows)
        return self.fit_folds(sum(fold.moments for fold in folds), folds, rows)  # type: ignore[arg-type]

    def fit(self, moments: Moments, rows: Rows | None = None) -> Gaussian:
        if self.needs_rows and rows is None:
            raise InputError(
                "Tuning needs the rows. To fit from moments alone, give pooling and shrinkage."
            )
        return self.fit_folds(moments, self._split(rows) if rows and self.needs_rows else [], rows)

    def fit_folds(self, moments: Moments, folds: Sequence[Fold], rows: Rows | None) -> Gaussian:
        priors = priors_by_class(self.priors, classes_of(moments))
        recipe = QDARecipe(priors, self.shrinkages[0], pooling=max(self.poolings))
        if self.needs_rows:
            recipe = self._tuned(recipe, moments, folds)
        return recipe.fit(moments, rows)

    def _split(self, rows: Rows) -> list[Fold]:
        if rows.weights is not None:
            rows = rows.take(np.flatnonzero(rows.weights)) if not rows.weights.all() else rows
        if not len(rows):
            raise InputError("Every weight is zero. At least one row must count.")
        fold_of = assign_folds(rows, FOLDS, self.random_state)
        pooled = self.pools(rows.class_count, rows.values.shape[1])
        folds = []
        for fold in range(fold_of.max() + 1):
            index = np.flatnonzero(fold_of == fold)
            try:
                moments = measure_some(rows, index, pooled)
            except InputError:
                self.scan(rows)  # It fails too, and names the row by its place in the whole table.
                raise
            folds.append(Fold(moments, rows.take(index[:: -(-len(index) * FOLDS // SCORED_ROWS)])))
        return folds

    def _tuned(self, recipe: QDARecipe, moments: Moments, folds: Sequence[Fold]) -> QDARecipe:
        size = min(moments.width, moments.row_count)
        only_pooled = moments.is_pooled or (
            1 in self.poolings and _too_large(len(moments.counts), size)
        )
        poolings = [1.0] if only_pooled else sorted(self.poolings, reverse=True)
        amounts = [check_shrinkage(amount) for amount in self.shrinkages]
        trials = []
        if len(folds) > 1:
            for training, fold in zip(
                complements([fold.moments for fold in folds]), folds, strict=True
            ):
                if trial := _try_grid(training, fold.rows, recipe.priors, poolings, amounts):
                    trials.append(trial)
        if not trials:
            fallback = "as-needed" if len(amounts) > 1 else recipe.shrinkage
            return replace(recipe, pooling=poolings[0], shrinkage=fallback)
        pooling, amount = _choose(*(np.concatenate(parts) for parts in zip(*trials, strict=True)))
        return replace(recipe, pooling=float(poolings[pooling]), shrinkage=amounts[amount])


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
    losses: Floats  # Brier's score: smooth, and bounded where a posterior is confidently wrong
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
            odds = _log_densities(space, inside, outside, pooling, amounts)
            misfits = -odds[own]
            odds += log_priors
            odds -= odds.max(axis=0)
            np.exp(np.maximum(odds, -50, out=odds), out=odds)
            totals = odds.sum(axis=0).T
            squares = np.einsum("ksm,ksm->ms", odds, odds)
            losses = 1 - 2 * odds[own] / totals + squares / totals**2
        return np.nan_to_num(losses, nan=2.0), np.nan_to_num(misfits, nan=1e300, posinf=1e300)

    losses, misfits = zip(*in_parallel(try_pooling, poolings), strict=True)
    weights = rows.frequencies * (shares * training.counts.sum() / training.counts)[rows.codes]
    return _Trial(weights, np.stack(losses, axis=1), np.stack(misfits, axis=1))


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


def _choose(weights: Floats, losses: Floats, misfits: Floats) -> tuple[int, int]:
    """Among settings that the best does not clearly beat, the most pooled and then best fitting.

    Pooling makes a model steadier, and a covariance that fits well rejects strangers best.
    """
    total = weights.sum() or 1.0
    means = np.tensordot(weights, losses, 1) / total
    best = np.unravel_index(means.argmin(), means.shape)
    gaps = losses - losses[:, *best, None, None]
    errors = np.sqrt(np.tensordot(weights, (gaps - (means - means[best])) ** 2, 1)) / total
    tied = means <= means[best] + TIE_ERRORS * errors + TIE_ROWS / total
    pooling = int(tied.any(axis=1).argmax())
    fits = np.tensordot(weights / total, misfits[:, pooling], 1)
    return pooling, int(np.where(tied[pooling], fits, np.inf).argmin())


TIE_ERRORS, TIE_ROWS = 0.5, 0.5
