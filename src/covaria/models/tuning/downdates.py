"""Distances of held-out rows from regularised classes, by a downdate and not a refit.

A row of weight t in a class of n, with the deviation d from its mean, takes t n / (n - t) d d' from
the class's scatter. If a covariance C loses g d d', the formula of Sherman and Morrison gives the
squared length of any gap e under what remains:

    e' C^-1 e + g (e' C^-1 d)^2 / (1 - g d' C^-1 d),

and the determinant falls by the factor 1 - g d' C^-1 d (Friedman 1989).

The readings of a sample, with the weights w of sum t and the deviations D as rows, take D' A D,
where A = diag(w) + w w' / (n - t). If C loses D' G D, Woodbury's identity adds p' G R p to the
squared length. Here p = D C^-1 e and R = (I - D C^-1 D' G)^-1, whose determinant divides C's.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.covariance.metric import Metric, blend_weights, fit_metric
from covaria.core.covariance.space import Space
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import mean_variances
from covaria.core.types import Floats, Integers

BLOCK_VALUES = 2**17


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


@dataclass(eq=False)
class Classes:
    """The fitted classes, with the factorisations that their held-out rows share."""

    space: Space
    codes: Integers  # of those that it has
    _latest: dict[Regularisation, Metric | None] = field(default_factory=dict)

    @cached_property
    def principal(self) -> tuple[Floats, Floats]:
        """The pooled covariance's eigenvalues, and its axes as columns."""
        variances, axes = np.linalg.eigh(self.space.pooled[0])
        return variances.clip(0), axes

    def metric(self, setting: Regularisation) -> Metric | None:
        """With a covariance for each class. None if too little shrinkage leaves one singular."""
        if setting not in self._latest:
            groups, (poolings, amounts) = (
                np.arange(len(self.codes)),
                setting.amounts(self.space.sizes),
            )
            self._latest = {setting: None}
            with suppress(InputError):
                self._latest[setting] = fit_metric(
                    self.space, groups, groups, amounts, pooling=poolings
                )
        return self._latest[setting]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows that these classes judge, in their coordinates."""

    classes: Classes
    places: Integers  # among the judged rows
    points: Floats
    outside: Floats  # the squared length that the coordinates leave out
    codes: Integers  # positions among the classes
    removed: Floats  # the weight with which each row is in the moments
    readings: int  # how many consecutive rows leave together

    @cached_property
    def stretches(self) -> Floats:
        """The factor by which a row's deviation from its class mean grows when it leaves alone."""
        sizes = self.classes.space.sizes[self.codes]
        return np.asarray(sizes / (sizes - self.removed * (self.readings == 1)).clip(1e-300))

    @cached_property
    def _principal(self) -> tuple[Floats, Floats]:
        """The rows and the means on the pooled covariance's axes."""
        axes = self.classes.principal[1]
        return self.points @ axes, self.classes.space.means @ axes

    def _by_sample(self, rows: Floats) -> Floats:
        return rows.reshape(*rows.shape[:-2], -1, self.readings, rows.shape[-1])

    def _own(self, sphered: Floats) -> Floats:
        """The dot products among each sample's rows: samples by readings by readings."""
        rows = self._by_sample(sphered)
        return np.vecdot(rows, rows)[..., None] if self.readings == 1 else rows @ rows.mT

    def pooled(self, shrinkages: Sequence[Any], own_only: bool) -> Trial:
        """One eigendecomposition serves every amount of shrinkage."""
        space, (points, means) = self.classes.space, self._principal
        if isinstance(shrinkages[0], str):
            one_group = np.zeros(len(means), np.intp)
            shrinkages = fit_metric(space, one_group, one_group, shrinkages[0]).shrinkage.tolist()
        amounts = np.array(shrinkages, np.float64)
        floors = amounts[:, None] * mean_variances(space.pooled, space.dimension)
        precisions = 1 / ((1 - amounts[:, None]) * self.classes.principal[0] + floors)
        deviations, each = points - means[self.codes], np.arange(len(points))
        own = (precisions @ np.square(deviations).T)[:, None]
        squares, products = own * self.stretches**2, own * self.stretches
        if not own_only:
            weighted = (means * precisions[:, None]).reshape(-1, points.shape[1])
            shape, own_terms = (len(amounts), len(means), len(points)), (squares, products)
            squares = (weighted @ (-2 * points).T).reshape(shape)
            squares += (precisions @ np.square(points).T)[:, None]
            squares += (precisions @ np.square(means).T)[:, :, None]
            products = (weighted @ -deviations.T).reshape(shape)
            products += (precisions @ (points * deviations).T)[:, None]
            squares[:, self.codes, each], products[:, self.codes, each] = (
                t[:, 0] for t in own_terms
            )
        grams = own[..., None, None]
        if self.readings > 1:
            rows = self._by_sample(deviations)
            grams = np.stack([(rows * weights) @ rows.mT for weights in precisions])[:, None]
        shares = (1 - amounts[:, None, None]) / (space.freedom or 1)
        volumes = -np.log(precisions).sum(axis=1)[:, None, None]
        return self._trial(squares, products, grams, shares, volumes, floors[:, :, None])

    def by_class(self, setting: Regularisation, own_only: bool) -> Trial:
        space, count = self.classes.space, len(self.classes.codes)
        if (metric := self.classes.metric(setting)) is None:
            failed = np.full((1, 1 if own_only else count, len(self.points)), np.nan)
            return Trial(failed, failed, space.dimension)
        maps, amounts, floors = metric.maps, metric.shrinkage, metric.floors
        classes = self.codes[None] if own_only else np.arange(count)[:, None]
        is_own = classes == self.codes
        squares, products = np.empty((2, *is_own.shape))
        grams = self._by_sample(np.empty((*is_own.shape, self.readings)))
        if own_only:
            sphered = self.points - space.means[self.codes]
            for code in np.unique(self.codes):
                sphered[self.codes == code] = sphered[self.codes == code] @ maps[code].T
            grams[0] = self._own(sphered)
        else:
            for some in spans(count, max(1, BLOCK_VALUES // self.points.size)):
                gaps, means = self.points @ maps[some].mT, space.means @ maps[some].mT
                deviations = gaps - means[:, self.codes]
                gaps -= means[np.arange(len(means)), classes[some, 0], None]
                squares[some], grams[some] = np.vecdot(gaps, gaps), self._own(deviations)
                products[some] = np.vecdot(gaps, deviations)
        own = grams.diagonal(0, -2, -1).reshape(is_own.shape)
        squares = np.where(is_own, own * self.stretches**2, squares)
        products = np.where(is_own, own * self.stretches, products)
        blend = blend_weights(space, metric)
        shares = np.where(is_own, blend.own_weights[classes], blend.pooled_weights[classes])
        shares *= 1 - amounts[classes]
        volumes = -2 * np.log(maps.diagonal(0, 1, 2)).sum(axis=1)[classes]
        return self._trial(
            squares[None], products[None], grams[None], shares[None], volumes, floors[classes]
        )

    def _trial(
        self,
        squares: Floats,
        products: Floats,
        grams: Floats,
        shares: Floats,
        volumes: Floats,
        floors: Floats,
    ) -> Trial:
        """Downdate the `squares` and the log-determinants `volumes`.

        All are by settings, classes and rows; `grams` has `_own` in place of the rows. `products`
        are of a row's deviation with its gap from each class. `shares` are its weights there.
        """
        space = self.classes.space
        if self.readings == 1:
            gains = shares * (self.removed * self.stretches)
            slack = (1 - gains * grams[..., 0, 0]).clip(1e-12)
            squares += np.square(products) * (gains / slack)
            volumes = volumes + np.log(slack)
        else:
            rises, falls = self._without_samples(products, grams, shares)
            squares, volumes = squares + rises, volumes + falls
        if unseen := space.dimension - self.points.shape[1]:
            squares += self.outside / floors
            volumes += unseen * np.log(floors)
        return Trial(squares, np.broadcast_to(volumes, squares.shape), space.dimension)

    def _without_samples(
        self, products: Floats, grams: Floats, shares: Floats
    ) -> tuple[Floats, Floats]:
        """What each row's squares and log-determinants gain when its whole sample leaves."""
        size, (settings, metrics, *_) = self.readings, grams.shape
        weights, codes = self.removed.reshape(-1, size, 1), self.codes[::size, None, None]
        pulls = weights / (self.classes.space.sizes[codes] - weights.sum(axis=1, keepdims=True))
        gains = (weights * np.eye(size) + weights * pulls.mT) * shares[..., ::size, None, None]
        slack = (1 + 1e-12) * np.eye(size) - grams @ gains

        # A gap is the row's deviation plus an offset, from its class's mean to the one that judges.
        # These are the deviations' products with the offsets. Classes of one metric are columns.
        own = grams.diagonal(0, -2, -1)[..., None]
        offsets = (
            np.moveaxis(products.reshape(settings, metrics, -1, len(codes), size), 2, -1) - own
        )
        is_own = np.arange(products.shape[1]).reshape(metrics, 1, 1, -1) == codes
        # The mean of the sample's own class moves away from it.
        moved = np.where(is_own | (products.shape[1] == 1), grams @ pulls, 0)
        offsets += moved
        inverses = np.linalg.inv(slack)
        solved = inverses @ offsets
        rises = np.vecdot(inverses, grams)[..., None] - own + 2 * (solved - offsets + moved)
        rises += (gains @ offsets * solved + pulls * moved).sum(axis=-2, keepdims=True)
        falls = np.linalg.slogdet(slack)[1].repeat(size, axis=-1)
        return np.moveaxis(rises, -1, 2).reshape(products.shape), falls
