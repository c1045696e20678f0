"""The classifiers that give classes, or groups of them, shapes of their own."""

from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from covaria.core.errors import InputError
from covaria.core.linalg.whitening import Shrinkage
from covaria.core.moments.moments import Moments
from covaria.core.types import Array, Floats, Integers
from covaria.estimators.base import read_only
from covaria.estimators.classifier import FromMomentsMixin, PriorsMixin
from covaria.estimators.features import FeaturesMixin
from covaria.estimators.qda import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
from covaria.models.grouped import GroupedMethod
from covaria.models.priors import Priors
from covaria.models.rda.tuning import RDAMethod
from covaria.models.sebestyen import SebestyenMethod
from covaria.steps.registry import Steps


class SebestyenClassifier(FromMomentsMixin):
    """A row goes to the class whose members are nearest, each class in a space of its own.

    It gives no probabilities, and favours tight classes.
    """

    _method_type = SebestyenMethod

    def __init__(self, *, shrinkage: Shrinkage = "as-needed", preprocess: Steps = None) -> None:
        self.shrinkage = shrinkage
        self.preprocess = preprocess

    def mean_square_distances(self, X: Any) -> Array:
        """For each class k, the mean of `|T_k (x - u)|^2` over its members u."""
        return self.distances(X)

    @property
    def transforms_(self) -> Floats:
        """The volume-preserving maps T_k that make each class a sphere: `T_k @ x`."""
        return self._shown(self._final.transforms)


class GroupedDiscriminantAnalysis(FeaturesMixin, PriorsMixin, FromMomentsMixin):
    """Classes that are close and alike in orientation share a covariance.

    `n_groups` is a count, from 1 (LDA) to the number of classes (QDA), or "auto". `transform`
    gives the features that separate the groups, then each group's own.
    """

    _method_type = GroupedMethod

    def __init__(
        self,
        n_groups: int | str = "auto",
        *,
        priors: Priors = None,
        shrinkage: Shrinkage = "as-needed",
        ddof: int = 1,
        preprocess: Steps = None,
    ) -> None:
        self.n_groups = n_groups
        self.priors = priors
        self.shrinkage = shrinkage
        self.ddof = ddof
        self.preprocess = preprocess

    @property
    def groups_(self) -> Integers:
        """Each class's group, numbered from 0 in the order of `classes_`."""
        return read_only(self._widened(self._final.metric.groups, -1))

    @property
    def n_groups_(self) -> int:
        return len(self._final.metric.maps)


def _has_fixed_dials(estimator: Any) -> bool:
    try:
        return not estimator._pipeline().method.tunes
    except InputError:
        return False


class RegularizedDiscriminantAnalysis(PriorsMixin):
    """Between QDA (`pooling=0`) and LDA (`pooling=1`), and shrunk, as cross-validation prefers.

    Each dial is "tuned", a fixed setting, or a sequence of numbers to choose among. With both
    fixed, it needs only moments, and has `partial_fit` and `fit_moments`.
    """

    _method_type = RDAMethod

    def __init__(
        self,
        *,
        pooling: Any = "tuned",
        shrinkage: Any = "tuned",
        priors: Priors = None,
        random_state: int | None = 0,
        preprocess: Steps = None,
    ) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.priors = priors
        self.random_state = random_state
        self.preprocess = preprocess

    def fit(self, X: Any, y: Any, sample_weight: Any = None, replicates: Any = None) -> Self:
        """`replicates` names each row's sample, so that repeat readings share a fold."""
        return self._fit(X, y, sample_weight, replicates)

    @available_if(_has_fixed_dials)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        return self._partial_fit(X, y, classes, sample_weight)

    @available_if(_has_fixed_dials)  # type: ignore[untyped-decorator]
    def fit_moments(self, moments: Moments) -> Self:
        return self._fit_moments(moments)

    @property
    def temperature_(self) -> float:
        """The log odds are divided by this; above 1 where tuning found them too bold."""
        return float(self._final.temperature)

    @property
    def pooling_(self) -> float:
        return float(getattr(self._final.method, "pooling", 1.0))

    @property
    def shrinkage_(self) -> float | Floats:
        setting = self._final.method.shrinkage
        return super().shrinkage_ if isinstance(setting, str) else float(setting or 0)
