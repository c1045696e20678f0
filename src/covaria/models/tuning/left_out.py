"""The one tuner of pooling and shrinkage: leave-one-out, without refitting.

A row of weight t in a class of n, with the deviation d from its mean, takes t n / (n - t) d d' from
the class's scatter. If a covariance C loses g d d', the formula of Sherman and Morrison gives the
squared length of any gap e under what remains:

    e' C^-1 e + g (e' C^-1 d)^2 / (1 - g d' C^-1 d),

and the determinant falls by the factor 1 - g d' C^-1 d (Friedman 1989).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.labels import places_of
from covaria.core.arrays.threads import spans
from covaria.core.covariance.metric import covariances_of, fit_metric
from covaria.core.covariance.space import Space, space_of
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import mean_variances
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats, Integers
from covaria.models.tuning.validation_set import ValidationSet

BLOCK_VALUES = 2**17
POOLINGS = (1.0, 0.8, 0.4, 0.1, 0.02)
# Strongly correlated measurements, such as spectra, need the very small amounts.
SHRINKAGES = (0.95, 0.8, 0.6, 0.4, 0.2, 0.1, 0.03, *(10.0 ** -np.arange(2, 8)).tolist())
# Classes get their own covariances only if those hold at most this many values in total.
MOST_VALUES = 2**20


def affords_own_covariances(class_count: int, row_count: int, width: int) -> bool:
    return class_count > 1 and class_count * max(min(row_count, width), 2**5) ** 2 <= MOST_VALUES


class Regularisation(NamedTuple):
    """Class k has the covariance (1 - p) C_k + p W, shrunk by s toward a sphere of its own size.

    With `by_size`, the pooled covariance W is a prior worth so many rows that a class of average
    size has p = `pooling`. A smaller class then borrows more, and s is p times `shrinkage`.
    """

    pooling: float
    shrinkage: Any  # a number, or a rule's name
    by_size: bool = False

    def amounts(self, sizes: Floats) -> tuple[float | Floats, float | Floats]:
        """p and s, for classes of these sizes."""
        if not self.by_size or self.pooling == 1:
            return self.pooling, self.shrinkage
        freedom = (sizes - 1).clip(0)
        prior_rows = self.pooling / (1 - self.pooling) * max(freedom.mean(), 1)
        poolings = prior_rows / (prior_rows + freedom)
        return poolings, poolings * self.shrinkage


class Trial(NamedTuple):
    """Settings by classes by judged rows. With `own_only`, the middle has length 1."""

    squares: Floats
    log_determinants: Floats
    dimension: int

    @property
    def scores(self) -> Floats:
        """Log densities, but for a constant."""
        return np.asarray((self.squares + self.log_determinants) / -2)


# For each setting of a trial; lower is better.
Loss = Callable[[Trial], Floats]


@dataclass(frozen=True, eq=False)
class _Fold:
    """Classes, and the rows that they judge, in the coordinates of `space`."""

    space: Space
    classes: Integers  # the codes of those that it has
    places: Integers  # of its rows among the judged
    points: Floats
    outside: Floats  # the squared length that the coordinates leave out
    codes: Integers  # positions in `classes`
    removed: Floats  # the weight with which each row is in the moments

    @cached_property
    def stretches(self) -> Floats:
        """The factor by which a row's deviation from its class mean grows when it is left out."""
        sizes = self.space.sizes[self.codes]
        return np.asarray(sizes / (sizes - self.removed).clip(1e-300))

    @cached_property
    def _principal(self) -> tuple[Floats, Floats, Floats]:
        """The pooled covariance's eigenvalues, and the rows and the means on its axes."""
        variances, axes = np.linalg.eigh(self.space.pooled[0])
        return variances.clip(0), self.points @ axes, self.space.means @ axes

    def pooled(self, shrinkages: Sequence[Any], own_only: bool) -> Trial:
        """One eigendecomposition serves every amount of shrinkage."""
        space, (variances, points, means) = self.space, self._principal
        if isinstance(shrinkages[0], str):
            one_group = np.zeros(len(means), np.intp)
            shrinkages = fit_metric(space, one_group, one_group, shrinkages[0]).shrinkage.tolist()
        amounts = np.array(shrinkages, np.float64)
        floors = amounts[:, None] * mean_variances(space.pooled, space.dimension)
        precisions = 1 / ((1 - amounts[:, None]) * variances + floors)
        deviations, each = points - means[self.codes], np.arange(len(points))
        own = (precisions @ np.square(deviations).T)[:, None]
        squares, products = own * self.stretches**2, own * self.stretches
        if not own_only:
            weighted = (means * precisions[:, None]).reshape(-1, len(variances))
            shape, own_terms = (len(amounts), len(means), len(points)), (squares, products)
            squares = (weighted @ (-2 * points).T).reshape(shape)
            squares += (precisions @ np.square(points).T)[:, None]
            squares += (precisions @ np.square(means).T)[:, :, None]
            products = (weighted @ -deviations.T).reshape(shape)
            products += (precisions @ (points * deviations).T)[:, None]
            squares[:, self.codes, each], products[:, self.codes, each] = (
                t[:, 0] for t in own_terms
            )
        shares = (1 - amounts[:, None, None]) / (space.freedom or 1)
        volumes = -np.log(precisions).sum(axis=1)[:, None, None]
        return self._without_rows(squares, products, own, shares, volumes, floors[:, :, None])

    def by_class(self, setting: Regularisation, own_only: bool) -> Trial:
        space, count = self.space, len(self.space.sizes)
        poolings, amounts = setting.amounts(space.sizes)
        groups = np.arange(count)
        blend = covariances_of(space, groups, poolings, ddof=1)
        try:
            metric = fit_metric(space, groups, groups, amounts, pooling=poolings)
        except InputError:  # Too little shrinkage leaves a singular matrix, which scores NaN.
            failed = np.full((1, 1 if own_only else count, len(self.points)), np.nan)
            return Trial(failed, failed, space.dimension)
        maps, amounts, floors = metric.maps, metric.shrinkage, metric.floors
        classes = self.codes[None] if own_only else np.arange(count)[:, None]
        is_own = classes == self.codes
        squares, products, own = np.empty((3, *is_own.shape))
        if own_only:
            deviations = self.points - space.means[self.codes]
            for code in np.unique(self.codes):
                sphered = deviations[self.codes == code] @ maps[code].T
                own[0, self.codes == code] = np.vecdot(sphered, sphered)
        else:
            for some in spans(count, max(1, BLOCK_VALUES // self.points.size)):
                gaps, means = self.points @ maps[some].mT, space.means @ maps[some].mT
                deviations = gaps - means[:, self.codes]
                gaps -= means[np.arange(len(means)), classes[some, 0], None]
                squares[some], own[some] = np.vecdot(gaps, gaps), np.vecdot(deviations, deviations)
                products[some] = np.vecdot(gaps, deviations)
        squares = np.where(is_own, own * self.stretches**2, squares)
        products = np.where(is_own, own * self.stretches, products)
        shares = np.where(is_own, blend.own_weights[classes], blend.pooled_weights[classes])
        shares *= 1 - amounts[classes]
        volumes = -2 * np.log(maps.diagonal(0, 1, 2)).sum(axis=1)[classes]
        return self._without_rows(squares[None], products, own, shares, volumes, floors[classes])

    def _without_rows(
        self,
        squares: Floats,
        products: Floats,
        own: Floats,
        shares: Floats,
        volumes: Floats,
        floors: Floats,
    ) -> Trial:
        """Downdate by each row. `shares` are its weights, and `volumes` the log-determinants."""
        gains = shares * (self.removed * self.stretches)
        slack = (1 - gains * own).clip(1e-12)
        squares += np.square(products) * (gains / slack)
        volumes = volumes + np.log(slack)
        if unseen := self.space.dimension - self.points.shape[1]:
            squares += self.outside / floors
            volumes += unseen * np.log(floors)
        return Trial(squares, np.broadcast_to(volumes, squares.shape), self.space.dimension)


class Tuner:
    """Tries regularisations on a validation set.

    Parameters
    ----------
    validation : ValidationSet
    loss : function
        Gives the loss of each setting in a `Trial`.
    by_class : bool
        Whether classes may have covariances of their own.
    values : array or None
        The validation set's rows in another view.
    inverse_scales : array or None
        The columns' units. By default those are the pooled deviations, and redundant directions
        are dropped.
    moments : Moments or None
        Those of a whole table, of which the validation set is a sample.
    own_only : bool
        Whether the search measures each row from its own class alone.
    """

    def __init__(
        self,
        validation: ValidationSet,
        loss: Loss,
        by_class: bool,
        values: Floats | None = None,
        inverse_scales: Floats | None = None,
        moments: Moments | None = None,
        own_only: bool = False,
    ) -> None:
        rows = validation.rows if values is None else replace(validation.rows, values=values)
        self._validation, self.by_class, self._own_only = validation, by_class, own_only
        self._loss, judged, self._folds = loss, validation.judged, []
        self._losses: dict[Regularisation, float] = {}
        parts: list[tuple[Integers, Moments]]
        if rows.replicates is None:
            moments = moments or Moments.of_rows(rows, not by_class, owned=True)
            parts = [(np.arange(len(judged)), moments)]
        else:
            parts = list(validation.without_folds(rows, not by_class))
        for held, training in parts:
            assert rows.classes is not None
            assert training.classes is not None
            classes = places_of(training.classes, rows.classes)
            places = held[np.isin(validation.codes[held], classes)]
            if len(index := judged[places]) and training.total_squares.any():
                space = space_of(
                    training,
                    not by_class,
                    inverse_scales=inverse_scales,
                    checks_rank=inverse_scales is None,
                )
                points, outside = space.standardiser.coordinates(rows.values[index])
                removed = validation.removed[index] * (rows.replicates is None)
                codes = classes.searchsorted(rows.codes[index])
                self._folds.append(_Fold(space, classes, places, points, outside, codes, removed))

    def _joined(self, trial_of: Callable[[_Fold], Trial], count: int, own_only: bool) -> Trial:
        validation = self._validation
        if validation.rows.replicates is None and self._folds:
            return trial_of(self._folds[0])
        # A class that a fold lacks is infinitely far from that fold's rows.
        shape = (count, 1 if own_only else len(validation.sizes), len(validation.judged))
        squares, log_determinants, dimension = np.full(shape, 1e30), np.zeros(shape), 1
        for fold in self._folds:
            at = (slice(None), 0 if own_only else fold.classes[:, None], fold.places[None])
            squares[at], log_determinants[at], dimension = trial_of(fold)
        return Trial(squares, log_determinants, dimension)

    @np.errstate(all="ignore")
    def trial(self, settings: Sequence[Regularisation], own_only: bool = False) -> Trial:
        """Either all of these settings are pooled, or there is one."""
        if settings[0].pooling < 1:
            return self._joined(lambda fold: fold.by_class(settings[0], own_only), 1, own_only)
        amounts = [setting.shrinkage for setting in settings]
        return self._joined(lambda fold: fold.pooled(amounts, own_only), len(settings), own_only)

    def search(
        self,
        poolings: Sequence[float] = POOLINGS,
        shrinkages: Sequence[Any] = SHRINKAGES,
        by_size: bool = True,
        is_thorough: bool = False,
    ) -> Regularisation:
        """Coordinate search: choose the shrinkage, then lower the pooling while the loss falls.

        A thorough search retunes the shrinkage at every pooling. Ties go to the earlier setting.
        """
        if not self._folds:
            return Regularisation(poolings[0], shrinkages[0], by_size)
        losses, validation = self._losses, self._validation
        scores = len(validation.judged) * (1 if self._own_only else len(validation.sizes))

        def best_of(settings: list[Regularisation]) -> Regularisation:
            new = [setting for setting in dict.fromkeys(settings) if setting not in losses]
            step = max(1, 8 * BLOCK_VALUES // scores) if settings[-1].pooling == 1 else 1
            for some in spans(len(new), step):
                with np.errstate(all="ignore"):
                    found = np.nan_to_num(
                        self._loss(self.trial(new[some], self._own_only)), nan=np.inf
                    )
                losses.update(zip(new[some], found.round(9).tolist(), strict=True))
            return min(settings, key=losses.__getitem__)

        def settled(start: Regularisation) -> Regularisation:
            at = shrinkages.index(start.shrinkage)
            near = [start._replace(shrinkage=s) for s in shrinkages[max(at - 1, 0) : at + 2]]
            return start if (best := best_of([start, *near])) == start else settled(best)

        best = last = best_of([Regularisation(poolings[0], s, by_size) for s in shrinkages])
        for pooling in poolings[1:] if self.by_class else ():
            last = last._replace(pooling=pooling)
            last = settled(last) if is_thorough else last
            if (best := best_of([best, last])) != last and not is_thorough:
                break
        return settled(best)


def robust_log_loss(codes: Integers, weights: Floats) -> Loss:
    """Minus the rows' mean log-likelihood, in classes whose log D^2 is normal.

    Unlike the Gaussian likelihood, this is not ruled by a few far rows. It takes `own_only` trials.
    """
    shares = weights / weights.sum()
    present, codes = np.unique(codes, return_inverse=True)
    order = codes.argsort(kind="stable")
    starts, sizes = codes[order].searchsorted(np.arange(len(present))), np.bincount(codes, shares)

    def loss(trial: Trial) -> Floats:
        squares = trial.squares[:, 0]
        logs = np.log(np.maximum(squares, 1e-9 * squares.mean(axis=1, keepdims=True)))
        means = np.add.reduceat((logs * shares)[:, order], starts, axis=1) / sizes.clip(1e-300)
        variances = np.square(logs - means[:, codes]) @ shares
        volumes = (trial.log_determinants[:, 0] + trial.dimension * logs) @ shares
        return np.asarray((volumes + np.log(variances + 1e-9)) / 2)

    return loss
