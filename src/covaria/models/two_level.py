"""The likelihood ratio that two items share a source, by the two-level normal model.

Readings vary about their item's mean with the covariance W, and the items' means vary with the
covariance B (Aitken and Lucy 2004). On the discriminant axes W is the identity and B is diagonal,
so the ratio is a sum over the axes. Real readings have heavier tails than the model, and its ratios
are overconfident. So they are calibrated by logistic regression on pairs of held-out items.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtri

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.covariance.axes import discriminant_axes
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.errors import InputError
from covaria.core.moments.folds import members_of
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.summary import Summary
from covaria.core.types import Flags, Floats, Integers
from covaria.core.wording import Option
from covaria.models.method import Method

FOLDS, LEAST_ITEMS, MOST_TESTED_ITEMS = 5, 10, 500
# Each pair of counts has a calibration of its own, and further readings add little.
MOST_READINGS = 8
NEWTON_STEPS, BLOCK_ROWS = 12, 128
KNOTS = (np.arange(20) + 0.5) / 20

Readings = tuple[int, int]  # of the two items of a pair
Score = Callable[["Terms", Readings], Floats]  # gives log10 ratios


def normal_scores(values: Floats, quantiles: Floats) -> Floats:
    """Map each column's `quantiles` to normal quantiles, piecewise linearly.

    Beyond the outermost the mean slope goes on, or all far-out items would look alike.
    """
    scores = values.copy()
    for column, own in enumerate(quantiles.T):
        knots, ties = np.unique(own, return_inverse=True)
        if len(knots) > 1:
            heights = np.bincount(ties, ndtri(KNOTS)) / np.bincount(ties)
            cells, slope = values[:, column], np.ptp(heights) / np.ptp(knots)
            beyond = cells - cells.clip(knots[0], knots[-1])
            scores[:, column] = np.interp(cells, knots, heights) + slope * beyond
    return scores


class Terms(NamedTuple):
    """2 log LR = constant + first_rarity + second_rarity - difference, for a table of pairs."""

    constant: float
    first_rarity: Floats  # as a column
    second_rarity: Floats
    difference: Floats

    def log10_ratios(self) -> Floats:
        total = self.constant + self.first_rarity + self.second_rarity - self.difference
        return total / math.log(100)

    def features(self) -> tuple[Floats, Floats]:
        """What the calibration reads. The logarithms allow for heavy tails, as a t model would.

        Single precision is ample for them, and several times as quick.
        """
        first, second, difference = (np.log(1 + each, dtype=np.float32) for each in self[1:])
        return difference, first + second


@dataclass(frozen=True, eq=False)
class TwoLevel:
    """The model before it is calibrated."""

    centre: Floats
    axes: Floats  # as rows
    between: Floats  # the variance of the items' true means along each axis
    quantiles: Floats | None  # of the columns, if the model reads their normal scores

    @classmethod
    def of(cls, rows: Rows, ranked: bool = False) -> Self:
        """W is the pooled covariance, and B that of the items' means less W times mean(1 / n)."""
        quantiles = np.quantile(rows.values, KNOTS, axis=0) if ranked else None
        if quantiles is not None:
            rows = replace(rows, values=normal_scores(rows.values, quantiles))
        moments = Moments.of_rows(rows, pooled=True)
        count, space = len(moments.means), space_of(moments, pooled=True)
        metric = fit_metric(space, classes_of(moments), np.zeros(count, np.intp), "as-needed")
        axes = discriminant_axes(
            metric.standardiser, metric.maps[0], metric.means, moments.means, np.ones(count)
        )
        between = axes.variances * count / (count - 1) - np.mean(1 / moments.sizes)
        return cls(axes.centre, axes.features, between.clip(0), quantiles)

    def places(self, values: Floats, items: Integers) -> Floats:
        """The mean of each item's readings, on the axes. Missing values are ignored."""
        if self.quantiles is not None:
            values = normal_scores(values, self.quantiles)
        cells = np.hstack([np.nan_to_num(values - self.centre), ~np.isnan(values)])
        totals = class_sums(cells, items, np.ones(len(items)), items.max(initial=-1) + 1)
        sums, counts = np.hsplit(totals, 2)
        # The limit keeps squares within single precision.
        return np.asarray(sums / counts @ self.axes.T).clip(-1e15, 1e15)

    def terms(self, first: Floats, second: Floats, readings: Readings) -> Terms:
        """For each of the `first` places against each of the `second`: means of `readings` values.

        On an axis, two means of one source have the covariance [[b + u, b], [b, b + w]], where u
        and w are one over their readings. For different sources, the corners are 0.
        """
        b, u, w = self.between, 1 / readings[0], 1 / readings[1]
        determinant = b * (u + w) + u * w
        x, y = first * np.sqrt(b / determinant), second * np.sqrt(b / determinant)
        # |x - y|^2 in one product. The margin exceeds its rounding, so it never errs toward 0.
        own, their = (np.vecdot(each, each) * (1 + 1e-12) for each in (x, y))
        left = np.column_stack([-2 * x, own, np.ones(len(x))])
        constant = float(np.log((b + u) * (b + w) / determinant).sum())
        rarities = x**2 @ (u / (b + u))[:, None], y**2 @ (w / (b + w))
        return Terms(constant, *rarities, left @ np.vstack([y.T, np.ones(len(y)), their]))

    def fill(self, table: Floats, places: Floats, counts: Integers, score: Score) -> Floats:
        """Enter the score of each pair of places, which are means of `counts` readings."""
        for readings in product(np.unique(counts).tolist(), repeat=2):
            first, second = np.flatnonzero(counts == readings[0]), counts == readings[1]
            for rows in (first[part] for part in spans(len(first), BLOCK_ROWS)):
                block = score(self.terms(places[rows], places[second], readings), readings)
                table[rows if second.all() else np.ix_(rows, second)] = block
        return table


def calibration(features: Floats, is_same: Flags) -> Floats:
    """Logistic regression with both kinds weighed equally, so that its odds are likelihood ratios.

    It gives the coefficients of their log10. The targets are softened as in Platt scaling, which
    keeps the slopes finite where the kinds do not overlap.
    """
    doubt, weights = 1 / (is_same.sum() + 2), 1 / np.where(is_same, is_same.sum(), (~is_same).sum())
    targets, coefficients = np.where(is_same, 1 - doubt, doubt), np.zeros(features.shape[1])
    for _ in range(NEWTON_STEPS):
        chances = expit(features @ coefficients)
        curvature = features.T * (weights * chances * (1 - chances)) @ features
        coefficients += np.linalg.lstsq(curvature, weights * (targets - chances) @ features)[0]
    return coefficients / math.log(10)


class HeldOutRatios(NamedTuple):
    """The log10 ratios of held-out pairs, each calibrated on the other folds."""

    same: Floats
    different: Floats

    @property
    def cllr(self) -> float:
        """The cost of the ratios (Brümmer and du Preez 2006): 0 is perfect, and 1 says nothing."""
        costs = np.log2(1 + 10**-self.same).mean(), np.log2(1 + 10**self.different).mean()
        return float(np.mean(costs))


@dataclass(frozen=True, eq=False)
class Comparer:
    """The calibrated model."""

    rows: Rows
    model: TwoLevel
    folds: list[tuple[TwoLevel, list[Integers]]]  # a fit, and the rows of each item that it lacks
    most_readings: int  # that a side of a held-out pair can have

    @classmethod
    def of(cls, rows: Rows, items: list[Integers], ranked: bool) -> Self:
        """`items` gives the rows of each item that is to be held out."""
        folds = []
        for held in (items[fold::FOLDS] for fold in range(FOLDS)):
            rest = np.setdiff1d(np.arange(len(rows)), np.concatenate(held))
            folds.append((TwoLevel.of(rows.take(rest), ranked), held))
        most = min(MOST_READINGS, int(np.median([len(item) for item in items])) // 2)
        return cls(rows, TwoLevel.of(rows, ranked), folds, most)

    @property
    def bound(self) -> float:
        """The cap on the log10 ratio: n items cannot show an error rate below 1 / n."""
        return float(np.log10(sum(len(held) for _, held in self.folds)))

    def _held_out(self, readings: Readings) -> tuple[Floats, Flags, Integers]:
        """The features of held-out pairs and a 1; whether each is of one item; and its fold.

        In a fold, each item's first readings are paired with each item's last. Readings of one
        fragment or day are adjacent, so they stay on one side.
        """
        parts = []
        for fold, (model, held) in enumerate(self.folds):
            halves = [np.split(item, [self._middle(item)]) for item in held]
            sides = [first[: readings[0]] for first, _ in halves]
            sides += [last[-readings[1] :] for _, last in halves]
            owners = np.repeat(np.arange(len(sides)), [len(side) for side in sides])
            places = model.places(self.rows.values[np.concatenate(sides)], owners)
            features = model.terms(places[: len(held)], places[len(held) :], readings).features()
            is_same = np.eye(len(held), dtype=bool).ravel()
            table = np.column_stack([*map(np.ravel, features), np.ones(len(is_same))])
            parts.append((table, is_same, np.full(len(is_same), fold)))
        table, is_same, folds = map(np.concatenate, zip(*parts, strict=True))
        return table, is_same, folds

    def _middle(self, item: Integers) -> int:
        """Where to cut an item's readings: between its samples or runs, if it has several."""
        units = self.rows.replicates
        cuts = (
            []
            if units is None
            else (np.flatnonzero(units[item][1:] != units[item][:-1]) + 1).tolist()
        )
        return min(cuts, key=lambda cut: abs(2 * cut - len(item)), default=len(item) // 2)

    def validation(self, readings: int) -> HeldOutRatios:
        """For pairs with this many readings on each side."""
        table, is_same, folds = self._held_out((readings, readings))
        fits = np.array([calibration(table[folds != f], is_same[folds != f]) for f in range(FOLDS)])
        ratios = np.vecdot(table, fits[folds]).clip(-self.bound, self.bound)
        return HeldOutRatios(ratios[is_same], ratios[~is_same])

    def log10_ratios(self, values: Floats, items: Integers) -> Floats:
        """The calibrated ratio of each item against each. `items` numbers each reading's item."""
        places = self.model.places(values, items)
        counts = np.minimum(np.bincount(items), self.most_readings)

        @cache
        def fitted(*readings: int) -> list[float]:
            table, is_same, _ = self._held_out((min(readings), max(readings)))
            return [*calibration(table, is_same).tolist(), float(table[:, 1].max())]

        def calibrated(terms: Terms, readings: Readings) -> Floats:
            slope, rarity_slope, offset, rarest = fitted(*readings)
            difference, rarity = terms.features()
            # Cap the rarity at the background's largest, rather than extrapolate.
            ratios: Floats = slope * difference + rarity_slope * rarity.clip(max=rarest) + offset
            return ratios.clip(-self.bound, self.bound)

        return self.model.fill(np.empty((len(counts),) * 2, np.float32), places, counts, calibrated)

    def uncalibrated(self, values: Floats, items: Integers) -> Floats:
        """The log10 ratios of the two-level model itself, on the columns as they are given."""
        model, counts = TwoLevel.of(self.rows), np.bincount(items)
        table, places = np.empty((len(counts),) * 2), model.places(values, items)
        return model.fill(table, places, counts, lambda terms, _: terms.log10_ratios())


@dataclass(frozen=True)
class CompareMethod(Method[Comparer]):
    """It reads the columns plain or as normal scores, whichever costs less on held-out items."""

    name = "compare"
    title = "two-level model"

    seed: int = 0

    def scan(self, rows: Rows, is_all: bool) -> None:
        """Items are held out whole, so the fit keeps every row and needs no moments beforehand."""

    def sample_size(self, width: int) -> int:
        return 2**62

    def fit(self, summary: Summary) -> Comparer:
        rows = summary.sample
        if rows.replicates is not None:  # Bring each fragment's readings together.
            rows = rows.take(rows.replicates.argsort(kind="stable"))
        repeated = [item for item in members_of(rows.codes) if np.ptp(rows.values[item], 0).any()]
        if len(repeated) < LEAST_ITEMS:
            raise InputError(
                f"The background needs at least {LEAST_ITEMS} items with 2 or more different "
                f"readings each, and has {len(repeated)}. Check that {Option('label')} names items."
            )
        order = np.random.default_rng(self.seed).permutation(len(repeated))[:MOST_TESTED_ITEMS]
        fits = (Comparer.of(rows, [repeated[at] for at in order], each) for each in (False, True))
        return min(fits, key=lambda fit: fit.validation(fit.most_readings).cllr)
