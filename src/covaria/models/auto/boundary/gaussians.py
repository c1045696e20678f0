"""Held-out scores of Gaussian classes, for every shrinkage and pooling from one decomposition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.threads import blas_for
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.types import Floats, Integers
from covaria.models.auto.boundary.jury import Jury
from covaria.models.gaussian import Gaussian
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.qda import QDAMethod, QuadraticModel

# What is added to the pooled covariance, as parts of its mean variance. Spectra need the smallest.
RIDGES = np.array([20, 4, 1.5, 0.7, 0.4, 0.2, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7])
POOLINGS = np.array([0.8, 0.4, 0.1, 0.02])


class Trial(NamedTuple):
    scores: Floats  # settings by classes by judged rows
    spreads: Floats  # for each setting, what a typical member's distance takes from its score


class _Fold(NamedTuple):
    """Classes and the rows that they judge, on the axes of the pooled covariance."""

    variances: Floats
    sizes: Floats
    freedom: float
    means: Floats
    members: list[Floats]  # each class's weighted deviations, where they are wanted
    points: Floats
    codes: Integers
    taken: Floats  # the weight with which each point is among the members
    places: Integers  # of the points among the judged rows

    @property
    def stretches(self) -> Floats:
        """How much further from its class's mean a point lies, once it has left that."""
        sizes = self.sizes[self.codes]
        return np.asarray(1 + self.taken / (sizes - self.taken).clip(1e-300))


class HeldOutGaussians:
    """Class k has the covariance `pooling * (W + ridge) + (1 - pooling) * C[k]`.

    A row that leaves takes the square of its deviation from W and C, so the formula of Sherman and
    Morrison gives its scores under a fit without it. They are settings by classes by rows.
    """

    def __init__(self, points: Floats, jury: Jury, by_class: bool) -> None:
        count, width = points.shape
        if width > count:
            # The factor's rows have the points' own distances, in fewer coordinates.
            gram = points @ points.T
            gram.flat[:: count + 1] += 1e-11 * gram.diagonal().max()
            points = np.linalg.cholesky(gram)
        self.jury, self._points, self._by_class = jury, points, by_class
        if (folds := jury.folds) is None:
            self._folds = [self._fold(np.arange(count), np.arange(len(jury.judged)), jury.taken)]
        else:
            self._folds = [
                self._fold(
                    np.flatnonzero(folds != fold),
                    np.flatnonzero(folds[jury.judged] == fold),
                    np.zeros(count),
                )
                for fold in np.unique(folds[jury.judged])
            ]
        variance = float(np.mean([fold.variances.sum() for fold in self._folds])) / width
        self.variance = variance if variance > 1e-8 else 1.0

    def _fold(self, fitted: Integers, places: Integers, taken: Floats) -> _Fold:
        rows, judged = self.jury.rows, self.jury.judged[places]
        codes, weights, points = rows.codes[fitted], rows.frequencies[fitted], self._points[fitted]
        sizes = np.bincount(codes, weights, rows.class_count).astype(np.float64)
        means = class_sums(points, codes, weights, len(sizes)) / sizes.clip(1e-300)[:, None]
        deviations = (points - means[codes]) * np.sqrt(weights)[:, None]
        freedom = float((sizes - 1).clip(0).sum()) or 1.0
        variances, axes = np.linalg.eigh(deviations.T @ deviations / freedom)
        members = [deviations[codes == k] @ axes for k in range(len(sizes) * self._by_class)]
        held = (self._points[judged] @ axes, rows.codes[judged], taken[judged], places)
        return _Fold(variances.clip(0), sizes, freedom, means @ axes, members, *held)

    def _joined(self, score: Callable[[_Fold], tuple[Floats, Floats]]) -> Trial:
        """The error of a mean of n samples adds 1 / n of a member's distance to every distance
        from it. Among many columns that would starve the small classes, so it is given back."""
        parts, copies = [*map(score, self._folds)], self.jury.copies
        left = [(fold.sizes[fold.codes] - fold.taken).clip(copies) / copies for fold in self._folds]
        owns = [own * count / (count + 1) for (_, own), count in zip(parts, left, strict=True)]
        spreads = np.median(np.hstack(owns), axis=1, keepdims=True)
        for fold, (scores, _), count in zip(self._folds, parts, left, strict=True):
            shares = copies / fold.sizes.clip(copies)
            scores += (spreads * shares)[:, :, None]
            scores[:, fold.codes, np.arange(len(count))] += spreads * (
                1 / count - shares[fold.codes]
            )
        if len(parts) == 1:
            return Trial(parts[0][0], spreads[:, 0])
        order = np.concatenate([fold.places for fold in self._folds]).argsort()
        return Trial(np.dstack([scores for scores, _ in parts])[:, :, order], spreads[:, 0])

    def pooled(self, ridges: Floats) -> Trial:
        """For each ridge, as a part of the mean variance."""

        def score(fold: _Fold) -> tuple[Floats, Floats]:
            squares, products, own = _products(fold, ridges * self.variance)
            removed = fold.taken * fold.stretches / fold.freedom
            products *= products
            products *= (removed / (1 - removed * own).clip(1e-12))[:, None]
            squares += products
            squares *= (1 + ridges)[:, None, None] / -2
            return squares, -squares[:, fold.codes, np.arange(len(fold.codes))]

        return self._joined(score)

    def by_class(self, ridge: float) -> Trial:
        """For each of `POOLINGS`."""
        return self._joined(lambda fold: _by_class(fold, ridge * self.variance, ridge))


def _products(fold: _Fold, ridges: Floats) -> tuple[Floats, Floats, Floats]:
    """Under each pooled covariance, with e a point less a class's mean and d the point's deviation
    from its own: e . e, e . d and d . d."""
    precisions = 1 / (fold.variances + ridges[:, None])
    deviations = fold.points - fold.means[fold.codes]
    weighted = (fold.means * precisions[:, None]).reshape(-1, len(fold.variances))
    shape = (len(ridges), len(fold.means), len(deviations))
    squares = (weighted @ (-2 * fold.points).T).reshape(shape)
    squares += (precisions @ np.square(fold.points).T)[:, None]
    squares += (precisions @ np.square(fold.means).T)[:, :, None]
    products = (weighted @ -deviations.T).reshape(shape)
    products += (precisions @ (fold.points * deviations).T)[:, None]
    own, each = precisions @ np.square(deviations).T, np.arange(len(deviations))
    squares[:, fold.codes, each] = own * fold.stretches**2
    products[:, fold.codes, each] = own * fold.stretches
    return squares, products, own


def _by_class(fold: _Fold, ridge: float, relative_ridge: float) -> tuple[Floats, Floats]:
    """Once W + ridge is a sphere, a class's own axes serve every pooling, and are few if it is."""
    squares, products, own = (term[0] for term in _products(fold, np.array([ridge])))
    sphering, stretches = (fold.variances + ridge) ** -0.5, fold.stretches
    points, means = fold.points * sphering, fold.means * sphering
    scores, poolings = np.empty((len(POOLINGS), *squares.shape)), POOLINGS[:, None]
    owns = np.empty((len(POOLINGS), len(points)))
    for code, members in enumerate(fold.members):
        spreads, axes = _own_axes(members * sphering)
        shares = (1 - poolings) / max(fold.sizes[code] - 1, 1e-9)
        gains, is_own = shares * spreads / poolings, fold.codes == code
        relief, centres = gains / (1 + gains), means @ axes
        offsets = points @ axes
        deviations = offsets - centres[fold.codes]
        offsets -= centres[code]
        offsets[is_own] *= stretches[is_own, None]
        removed = fold.taken * stretches * (1 / fold.freedom + shares * is_own / poolings)
        slack = (1 - removed * (own - relief @ np.square(deviations).T)).clip(1e-12)
        distances = squares[code] - relief @ np.square(offsets).T
        distances += (products[code] - relief @ (offsets * deviations).T) ** 2 * removed / slack
        volumes = np.log1p(gains).sum(axis=1, keepdims=True) + np.log(slack)
        distances *= (1 / poolings + relative_ridge) / 2
        scores[:, code], owns[:, is_own] = -distances - volumes / 2, distances[:, is_own]
    return scores, owns


def _own_axes(deviations: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of their scatter, by the smaller of the two products."""
    if len(deviations) >= deviations.shape[1]:
        spreads, axes = np.linalg.eigh(deviations.T @ deviations)
        return spreads.clip(0), axes
    spreads, mixtures = np.linalg.eigh(deviations @ deviations.T)
    kept = spreads > 1e-12 * spreads.max(initial=0)
    return spreads[kept], deviations.T @ (mixtures[:, kept] / np.sqrt(spreads[kept]))


def fit_gaussian(
    moments: Moments, inverse_scales: Floats, variance: float, ridge: float, pooling: float
) -> Gaussian:
    """The model that was tried, from the moments of all rows. Its scores are log-likelihoods."""
    count, shrinkage = len(moments.counts), pooling * ridge / (1 + pooling * ridge)
    with blas_for(count * moments.width**2 * min(moments.width, moments.row_count)):
        space = space_of(moments, pooling == 1, inverse_scales=inverse_scales)
        groups = np.arange(count) * (pooling < 1)
        metric = fit_metric(
            space,
            classes_of(moments),
            groups,
            shrinkage,
            pooling=pooling,
            floor=shrinkage * variance,
        )
    parts = (moments, metric, np.full(count, 1 / count), None)
    if pooling == 1:
        return LinearModel(LDAMethod("equal", shrinkage), *parts)
    return QuadraticModel(QDAMethod("equal", shrinkage, pooling=pooling), *parts)
