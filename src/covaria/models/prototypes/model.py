"""Nearest-prototype classification, in the space where the prototypes' clusters are spheres."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import namespace, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.covariance.law import FLaw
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
from covaria.models.prototypes.clusters import Clusters, grow_clusters

FOLDS = 5
# Growth stops after this many steps in a row that gain nothing on the held-out rows.
PATIENCE = 5
# In standard errors of the gain. Leaving the class means takes more proof than growing further.
PROOF_TO_START, PROOF_TO_GO_ON = 1.5, 0.7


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
        """Prototypes need rows, so they give way to the class means."""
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
        steps, held_out = self._choose_steps(rows)
        inner = LDAMethod("equal", self.shrinkage)
        if steps == 0:
            clusters = Clusters(inner.fit(summary), np.arange(len(classes)))
        else:
            clusters = next(islice(self._grow(rows), steps, None))
        model = PrototypeModel(self, moments, *clusters)
        # With few rows, a fold's model is so much worse that it would overstate the tail.
        is_scarce = len(rows) < 25 * clusters.model.metric.dimension
        if not len(held_out) or (steps == 0 and is_scarce and rows.replicates is None):
            return model
        return model.calibrated(np.zeros(len(held_out), np.intp), held_out)

    def _grow(self, rows: Rows) -> Iterator[Clusters]:
        return grow_clusters(rows, self.shrinkage, self.max_prototypes or len(rows))

    def _choose_steps(self, rows: Rows) -> tuple[int, Floats]:
        """The fewest steps of growth that no more steps clearly beat on held-out rows.

        Also returns those rows' squared distances to their own class at that step.
        """
        folds = assign_folds(rows, FOLDS, self.random_state)
        trials = []
        for fold in range(min(folds.max() + 1, -(-4000 * FOLDS // len(rows)))):
            training = rows.take(np.flatnonzero(folds != fold))
            present = np.unique(training.codes)
            if len(present) > 1 and rows.classes is not None:
                classes = rows.classes[present]
                test = rows.take(np.flatnonzero(folds == fold)).among(classes)
                if len(test):
                    trials.append(_scored(self._grow(training.among(classes)), test))
        history: list[tuple[Flags, Floats]] = []
        best = 0
        for step, results in enumerate(zip(*trials, strict=False)):
            right, distances = (np.concatenate(parts) for parts in zip(*results, strict=True))
            history.append((right, distances))
            best = step if right.sum() > history[best][0].sum() else best
            if (
                right.all()
                or step - best >= PATIENCE + _at_chance(history[best][0], rows) * PATIENCE
            ):
                break
        if not history:
            return 0, np.empty(0)
        step = _enough_steps(np.array([right for right, _ in history]))
        return step, history[step][1]


def _enough_steps(right: Flags) -> int:
    """`right` is steps by held-out rows. Growth stops where later steps gain no more than chance.

    The best of many steps looks better than it is, so it is averaged with its neighbours.
    """
    totals = right.sum(axis=1)
    for step, ours in enumerate(right[:-1]):
        windows = [
            slice(first, first + 3) for first in range(step + 1, max(step + 2, len(right) - 2))
        ]
        later = right[max(windows, key=lambda window: totals[window].mean())]
        gain, chance = (
            later.mean(axis=0).sum() - totals[step],
            (later != ours).mean(axis=0).sum() ** 0.5,
        )
        if gain <= (PROOF_TO_GO_ON if step else PROOF_TO_START) * chance + 1:
            return step
    return len(right) - 1


def _at_chance(right: Flags, rows: Rows) -> bool:
    """A fine pattern such as a spiral shows no gain at all until there are many prototypes."""
    return bool(right.mean() < np.bincount(rows.codes).max() / len(rows) + 0.2)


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

    def laws(self, values: Floats) -> FLaw:
        """For each row and class, that of the class's nearest prototype."""
        scores, bounds = self.clusters.scores(values), _bounds(self.owners)
        nearest = np.stack([a + scores[:, a:b].argmax(axis=1) for a, b in pairwise(bounds)], axis=1)
        return FLaw(*(term[nearest] for term in vars(self.clusters.law).values()))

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
        largest = np.full(len(codes), self.clusters.moments.counts.argmax())
        return replace(self, clusters=self.clusters.calibrated(largest, distances, weights))

    def marginal(self, columns: Integers) -> Classifier:
        clusters: Any = self.clusters.marginal(columns)
        return PrototypeModel(self.method, self.moments.select(columns), clusters, self.owners)

    @property
    def feature_kernel(self) -> Linear:
        return self.clusters.feature_kernel

    def transform(self, values: Array) -> Array:
        return self.clusters.transform(values)
