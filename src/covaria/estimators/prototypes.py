"""Nearest prototypes as a scikit-learn classifier and transformer."""

from typing import Any, Self

from covaria.core.linalg.whitening import Shrinkage
from covaria.core.types import Floats, Labels
from covaria.estimators.base import read_only
from covaria.estimators.classifier import ProbabilitiesMixin
from covaria.estimators.features import FeaturesMixin
from covaria.models.prototypes.model import PrototypeMethod
from covaria.steps.registry import Steps


class PrototypeClassifier(FeaturesMixin, ProbabilitiesMixin):
    """A row takes the class of the prototype that is nearest after `transform`.

    Each class starts with its mean. More prototypes are added, up to `max_prototypes` in all,
    while accuracy on held-out rows gains.
    """

    _method_type = PrototypeMethod

    def __init__(
        self,
        max_prototypes: int | None = None,
        *,
        shrinkage: Shrinkage = "as-needed",
        random_state: int | None = 0,
        preprocess: Steps = None,
    ) -> None:
        self.max_prototypes = max_prototypes
        self.shrinkage = shrinkage
        self.random_state = random_state
        self.preprocess = preprocess

    def fit(self, X: Any, y: Any, replicates: Any = None) -> Self:
        """`replicates` names each row's sample, so that repeat readings share a fold."""
        return self._fit(X, y, None, replicates)

    @property
    def _metric(self) -> Any:
        return self._final.clusters.metric

    @property
    def prototypes_(self) -> Floats:
        """In the original columns."""
        return self._shown(self._final.clusters.moments.means)

    @property
    def prototype_classes_(self) -> Labels:
        return read_only(self.classes_[self._final.owners])
