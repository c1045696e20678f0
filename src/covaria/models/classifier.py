"""What every classifier is: a recipe that fits, and a model that scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from covaria.core.arrays.blocks import namespace, on_host
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import Moments
from covaria.core.scoring.kernel import BlockFunction
from covaria.core.types import Array, Floats, Integers, Labels

if TYPE_CHECKING:
    from covaria.models.gaussian import Gaussian


@dataclass(frozen=True)
class Recipe(ABC):
    """A method with its settings, which are its fields."""

    # Features chosen on the rows bring those rows nearer their classes than any law allows for.
    chooses_features = False

    @property
    def needs_rows(self) -> bool:
        return False

    def pools(self, class_count: int, width: int) -> bool:
        """Whether the pooled scatter is all that the method will read."""
        return False

    @abstractmethod
    def fit(self, moments: Moments, rows: Rows | None = None) -> "Classifier":
        """`rows`, all of those behind the moments or a sample, calibrate typicality."""

    def least_moments(self, rows: Rows) -> Moments:
        return Moments.of_rows(rows, self.pools(rows.class_count, rows.values.shape[1]))

    def scan(self, rows: Rows) -> Moments:
        """The moments that a fit for use keeps."""
        return self.least_moments(rows)

    def fit_rows(self, rows: Rows) -> "Classifier":
        return self.fit(self.scan(rows), rows)


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """`recipe.fit(moments)` gives this model again, with any tuning already settled."""

    recipe: Recipe
    moments: Moments

    @property
    def has_probabilities(self) -> bool:
        return True

    @property
    def classes(self) -> Labels:
        return classes_of(self.moments)

    @abstractmethod
    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        """Higher is nearer: log-posteriors up to a constant, where there are probabilities."""

    @abstractmethod
    def mahalanobis(self, values: Array) -> Array:
        """Squared distances to each class, from which typicality is read."""

    @abstractmethod
    def typicality(self, values: Array, codes: Integers | None = None) -> Array:
        """A column for each class, or each row's value for its class in `codes`."""

    @abstractmethod
    def pulls(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        """Each row's deviation from its class in `codes`, and that times the inverse covariance.

        Their product is each cell's part of the row's squared distance.
        """

    @abstractmethod
    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        """The model with typicality fitted to these squared distances of held-out members."""

    @property
    @abstractmethod
    def gaussian(self) -> "Gaussian":
        """The model that does the measuring: this one, or the one inside it."""

    def distances(self, values: Array) -> Array:
        """To each class, by the method's own measure."""
        return self.mahalanobis(values)

    def nearest(self, values: Array) -> Array:
        return self.scores(values, first_largest)

    def log_probabilities(self, values: Array) -> Array:
        return self.scores(values, log_softmax)

    def probabilities(self, values: Array) -> Array:
        return self.scores(values, softmax)

    @abstractmethod
    def marginal(self, columns: Integers) -> "Classifier":
        """The model of some of the columns alone."""


def first_largest(scores: Array) -> Array:
    if not on_host(scores):
        return namespace(scores).argmax(scores, axis=1)
    count, width = scores.shape
    if count < 512 or width > 64 or not scores.flags.f_contiguous:
        return scores.argmax(axis=1)
    # Over short rows, `argmax` takes three times as long as these passes down the columns.
    is_largest = (scores.max(axis=1) == scores.T).view(np.uint8)
    is_largest *= np.arange(width, 0, -1, dtype=np.uint8)[:, None]
    return width - is_largest.max(axis=0)


def log_softmax(scores: Array) -> Array:
    xp = namespace(scores)
    scores -= xp.max(scores, axis=1, keepdims=True)
    scores -= xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True))
    return scores


def softmax(scores: Array) -> Array:
    xp = namespace(scores)
    scores -= xp.max(scores, axis=1, keepdims=True)
    odds = xp.exp(scores)
    odds /= xp.sum(odds, axis=1, keepdims=True)
    return odds


def classes_of(moments: Moments) -> Labels:
    if moments.classes is None:
        raise InputError("A classifier needs labels. Make the moments with Moments.of(X, y).")
    if len(moments.classes) < 2:
        raise InputError(
            f"There is only one class, {listing(moments.classes)}. A classifier needs at least "
            "two: check the labels."
        )
    return moments.classes
