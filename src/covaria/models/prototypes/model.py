"""K-means prototypes (Hastie, Tibshirani and Friedman 2009, section 13.2.1).

A row takes the class of the nearest prototype, which is the mean of a cluster of one class's rows.
Distances are those of an LDA that takes the clusters for its classes. Their number doubles at each
step, and cross-validation chooses the step by the one-standard-error rule.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import namespace, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import are_coded_levels, without_copies
from covaria.core.covariance.tail import Law
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage
from covaria.core.moments.folds import assign_folds
from covaria.core.moments.moments import classes_of
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import BlockFunction, Linear
from covaria.core.types import Array, Flags, Floats, Integers
from covaria.models.classifier import Classifier
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.method import TUNING_ROWS, Method, sample_rows
from covaria.models.prototypes.clusters import Clusters, grow_clusters, without_lone_rows

FOLDS = 5
# Folds are tried until this many rows have been held out.
TESTED_ROWS = 4000
# Growth stops after this many steps in a row that gain nothing on the held-out rows.
PATIENCE = 4
# Sums of weights that differ by less are equal but for rounding.
TIE = 1e-5


@record("prototypes", "max_prototypes shrinkage random_state")
@dataclass(frozen=True)
class PrototypeMethod(Method["PrototypeModel"]):
    name, title = "prototypes", "nearest prototypes"

    max_prototypes: int | None = None
    shrinkage: Shrinkage = "as-needed"
    random_state: int | None = 0

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        if not (self.max_prototypes is None or isinstance(self.max_prototypes, Integral)):
            raise InputError(
                f"max_prototypes must be a count or None, not {self.max_prototypes!r}."
            )

    @property
    def tunes(self) -> bool:
        return True

    def pools(self, class_count: int, width: int) -> bool:
        return True

    def sample_size(self, width: int) -> int:
        return sample_rows(TUNING_ROWS, 2**27, width)

    def within(self, width: int) -> Method[Any]:
        """Prototypes need rows, so a fit to moments alone uses the class means."""
        return LDAMethod("equal")

    def fit(self, summary: Summary) -> "PrototypeModel":
        moments = summary.moments
        classes = classes_of(moments)
        if self.max_prototypes is not None and self.max_prototypes < len(classes):
            raise InputError(
                f"max_prototypes is {self.max_prototypes}, but each of the {len(classes)} classes "
                "needs a prototype."
            )
        rows = summary.sample
        distinct = without_copies(rows)
        if len(distinct) < len(rows) and not are_coded_levels(len(distinct), len(rows)):
            rows = distinct
        steps, held_out = self._choose_steps(rows)
        if steps == 0:
            means = LDAMethod("equal", self.shrinkage).fit(summary)
            clusters = Clusters(means, np.arange(len(classes)), rows.codes)
        else:
            grown = next(islice(self._grow(rows), steps, None))
            clusters = without_lone_rows(grown, rows, self.shrinkage)
        model = PrototypeModel(self, moments, clusters.model, clusters.owners)
        if held_out is None or (steps == 0 and rows.replicates is None):
            return model
        tested, distances = held_out
        weights = rows.frequencies[tested] * moments.weight_scale
        return model.calibrated(rows.codes[tested], distances, weights)

    def _grow(self, rows: Rows) -> Iterator[Clusters]:
        return grow_clusters(rows, self.shrinkage, self.max_prototypes or len(rows))

    def _choose_steps(self, rows: Rows) -> tuple[int, tuple[Integers, Floats] | None]:
        """The fewest steps of growth within a standard error of the best on held-out rows.

        Also returns those rows' positions, and squared distances to their own class at that step.
        """
        folds, trials, tests = assign_folds(rows, FOLDS, self.random_state), [], []
        for fold in range(min(folds.max() + 1, math.ceil(TESTED_ROWS * FOLDS / len(rows)))):
            training = rows.take(np.flatnonzero(folds != fold)).present()
            index = np.flatnonzero((folds == fold) & np.isin(rows.codes, rows.codes[folds != fold]))
            if training.class_count > 1 and len(index):
                tests.append(index)
                trials.append(
                    _scored(self._grow(training), rows.take(index).among(training.classes))
                )
        if not trials:
            return 0, None
        tested = np.concatenate(tests)
        weights = rows.frequencies[tested] / rows.frequencies[tested].mean()
        credits, distances, best = [], [], 0
        for step, results in enumerate(zip(*trials, strict=False)):
            is_right, found = (np.concatenate(parts) for parts in zip(*results, strict=True))
            credits.append(weights * is_right)
            distances.append(found)
            if credits[step].sum() > credits[best].sum() + TIE:
                best = step
            if is_right.all() or step - best >= PATIENCE:
                break
        for step, credit in enumerate(credits):
            gains = credits[best] - credit
            if gains.sum() <= np.linalg.norm(gains) + TIE:
                return step, (tested, distances[step])
        return 0, None  # Some fold's rows could not be fitted.


def _scored(growth: Iterator[Clusters], test: Rows) -> Iterator[tuple[Flags, Floats]]:
    for clusters in growth:
        distances = clusters.model.mahalanobis(test.values, per_class(clusters.owners, "min"))
        yield distances.argmin(axis=1) == test.codes, distances[np.arange(len(test)), test.codes]


def per_class(owners: Integers, extreme: str) -> BlockFunction:
    """Reduce a column for each prototype to the "min" or "max" for each class."""
    return partial(_reduced, _bounds(owners), extreme)


def _bounds(owners: Integers) -> list[int]:
    return [*np.searchsorted(owners, np.arange(owners[-1] + 2)).tolist()]


def _reduced(bounds: list[int], extreme: str, block: Array) -> Array:
    if len(bounds) == block.shape[1] + 1:
        return block
    xp = namespace(block)
    return xp.stack([getattr(xp, extreme)(block[:, a:b], axis=1) for a, b in pairwise(bounds)]).T


@record("prototype model", "method moments clusters owners")
@dataclass(frozen=True, eq=False)
class PrototypeModel(Classifier):
    """A row takes the class of the prototype that is nearest after `transform`."""

    clusters: LinearModel  # LDA with equal priors, whose classes are the prototypes' clusters
    owners: Integers  # each prototype's class, in rising order

    @cached_property
    def _largest(self) -> BlockFunction:
        return per_class(self.owners, "max")

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        if finish is None:
            return self.clusters.scores(values, self._largest)
        return self.clusters.scores(values, lambda block: finish(self._largest(block)))

    def mahalanobis(self, values: Array) -> Array:
        return self.clusters.mahalanobis(values, per_class(self.owners, "min"))

    def typicality(self, values: Array) -> Array:
        return self._largest(self.clusters.typicality(values))

    def laws(self, values: Floats) -> Law:
        """For each row and class, that of the class's nearest prototype."""
        scores, bounds = self.clusters.scores(values), _bounds(self.owners)
        nearest = np.stack([a + scores[:, a:b].argmax(axis=1) for a, b in pairwise(bounds)], axis=1)
        return self.clusters.law[nearest]

    def outside(self, values: Array) -> Flags | None:
        return self.clusters.outside(values)

    def fenced(self, fences: Floats) -> Self:
        return replace(self, clusters=self.clusters.fenced(fences))

    def describe(self) -> list[str]:
        return [f"It has {len(self.owners):,} prototypes.", *self.clusters.describe()[:-1]]

    def settings(self) -> dict[str, Any]:
        return self.clusters.settings()

    def _nearest_own(self, values: Array, codes: Integers) -> Integers:
        scores = to_host(self.clusters.scores(values))
        return np.asarray(np.where(self.owners == codes[:, None], scores, -np.inf).argmax(axis=1))

    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        return self.clusters.gradients(values, self._nearest_own(values, codes))

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        """All of a class's prototypes take the law that its largest gets from these rows."""
        counts = self.clusters.moments.counts
        largest = np.array([a + counts[a:b].argmax() for a, b in pairwise(_bounds(self.owners))])
        clusters = self.clusters.calibrated(largest[codes], distances, weights)
        law = clusters.law[largest[self.owners]]
        return replace(self, clusters=replace(clusters, saved_law=law))

    def marginal(self, columns: Integers) -> Classifier:
        clusters: Any = self.clusters.marginal(columns)
        return PrototypeModel(self.method, self.moments.select(columns), clusters, self.owners)

    @property
    def feature_kernel(self) -> Linear:
        return self.clusters.feature_kernel

    def transform(self, values: Array) -> Array:
        return self.clusters.transform(values)
