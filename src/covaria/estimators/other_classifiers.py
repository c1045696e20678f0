"""The classifiers that scikit-learn lacks: Sebestyen's, grouped, regularised and prototypes."""

from dataclasses import KW_ONLY
from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from covaria.core.errors import InputError
from covaria.core.linalg.whitening import Shrinkage
from covaria.core.types import Floats, Integers, Labels
from covaria.estimators.base import FeaturesMixin, read_only
from covaria.estimators.classifier import FromMomentsMixin, PriorsMixin, ProbabilitiesMixin
from covaria.estimators.parameters import with_parameters
from covaria.models.grouped import GroupedMethod
from covaria.models.priors import Priors
from covaria.models.prototypes.model import PrototypeMethod
from covaria.models.rda import RDAMethod
from covaria.models.sebestyen import SebestyenMethod
from covaria.steps.registry import Steps


@with_parameters(kw_only=True)
class SebestyenClassifier(FromMomentsMixin):
    """A row goes to the class whose members are nearest, each class in a space of its own.

    For a class with mean m and covariance C on d columns, the mean square distance of a row x to
    the members is det(C)^(1/d) ((x - m)' C^-1 (x - m) + d). It gives no probabilities, and favours
    tight classes.

    Parameters
    ----------
    shrinkage : "as-needed", "auto", float or None, default="as-needed"
        How far a covariance of the standardised columns is pulled toward the identity. "auto"
        estimates the amount (OAS), and "as-needed" does so only where rows are few or the
        covariance is singular.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.

    Attributes
    ----------
    classes_, means_, shrinkage_ : arrays
        Each class's label, mean and amount of shrinkage.
    transforms_ : array
        For each class, the volume-preserving map that makes its covariance spherical.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import SebestyenClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> SebestyenClassifier().fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _method_type = SebestyenMethod

    shrinkage: Shrinkage = "as-needed"
    preprocess: Steps = None

    def mean_square_distances(self, X: Any) -> Floats:
        """Give Sebestyen's measure, which is the same as `distances`.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_classes)
            For each class k, the mean of `|T_k (x - u)|^2` over its members u.
        """
        return self.distances(X)

    @property
    def transforms_(self) -> Floats:
        """The volume-preserving maps T_k that make each covariance spherical: `T_k @ x`."""
        return self._shown(self._final.transforms)


@with_parameters()
class GroupedDiscriminantAnalysis(FeaturesMixin, PriorsMixin, FromMomentsMixin):
    """Classes that are close and alike in orientation share a covariance.

    `transform` gives the features that separate the groups, and then each group's own.

    Parameters
    ----------
    n_groups : int or "auto", default="auto"
        How many covariances there are, from 1 (LDA) to the number of classes (QDA).
    priors : None, "equal", list or dict, default=None
        None takes the class shares. A list follows the order of `classes_`.
    shrinkage : "as-needed", "auto", float or None, default="as-needed"
        How far a covariance of the standardised columns is pulled toward the identity. "auto"
        estimates the amount (OAS), and "as-needed" does so only where rows are few or the
        covariance is singular.
    ddof : {1, 0}, default=1
        1 divides a scatter by its degrees of freedom; 0 by its number of rows.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.

    Attributes
    ----------
    classes_, priors_, means_ : arrays
        Each class's label, prior probability and mean.
    groups_ : array of int
        Each class's group, numbered from 0. There are `n_groups_` of them.
    shrinkage_ : float or array
        The amount used.

    References
    ----------
    T. Hastie, R. Tibshirani and J. Friedman (2009). The Elements of Statistical Learning, second
    edition, section 4.3, for the two methods between which it lies.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import GroupedDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> GroupedDiscriminantAnalysis(2).fit(X, y).groups_
    array([0, 1, 1])
    """

    _method_type = GroupedMethod

    n_groups: int | str = "auto"
    _: KW_ONLY
    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    preprocess: Steps = None

    @property
    def groups_(self) -> Integers:
        """Each class's group, numbered from 0 in the order of `classes_`."""
        return read_only(self._widened(self._final.metric.groups, -1))

    @property
    def n_groups_(self) -> int:
        """How many covariances there are."""
        return len(self._final.metric.maps)


def _is_untuned(estimator: Any) -> bool:
    try:
        return not estimator._pipeline().method.tunes
    except InputError:
        return False


@with_parameters(kw_only=True)
class RegularizedDiscriminantAnalysis(PriorsMixin):
    """Between QDA (`pooling=0`) and LDA (`pooling=1`), and shrunk, as cross-validation prefers.

    With both amounts fixed, it needs only moments, and has `partial_fit` and `fit_moments`.

    Parameters
    ----------
    pooling : "tuned", float or sequence of floats, default="tuned"
        The pooled covariance's share in each class's, from 0 to 1, or values to choose among.
    shrinkage : "tuned", "as-needed", "auto", float or sequence of floats, default="tuned"
        How far each covariance of the standardised columns is pulled toward the identity.
    priors : None, "equal", list or dict, default=None
        None takes the class shares. A list follows the order of `classes_`.
    random_state : int or None, default=0
        Seeds the folds of the tuning.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.

    Attributes
    ----------
    classes_, priors_, means_ : arrays
        Each class's label, prior probability and mean.
    pooling_, shrinkage_ : float
        The settings that were chosen.
    temperature_ : float
        The log odds are divided by this; above 1 where tuning found them overconfident.

    References
    ----------
    J. H. Friedman (1989). Regularized discriminant analysis. Journal of the American Statistical
    Association 84, 165-175.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import RegularizedDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> RegularizedDiscriminantAnalysis().fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _method_type = RDAMethod

    pooling: Any = "tuned"
    shrinkage: Any = "tuned"
    priors: Priors = None
    random_state: int | None = 0
    preprocess: Steps = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, replicates: Any = None) -> Self:
        """Choose the pooling and the shrinkage on held-out rows, and fit.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y : array of shape (n_samples,)
            Each row's class.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.
        replicates : array of shape (n_samples,) or None, default=None
            Each row's sample, so that repeat readings share a fold.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, replicates)

    partial_fit = available_if(_is_untuned)(FromMomentsMixin.partial_fit)
    fit_moments = available_if(_is_untuned)(FromMomentsMixin.fit_moments)

    @property
    def temperature_(self) -> float:
        """The log odds are divided by this; above 1 where tuning found them overconfident."""
        return float(self._final.temperature)

    @property
    def pooling_(self) -> float:
        """The pooled covariance's share in each class's."""
        return float(getattr(self._final.method, "pooling", 1.0))

    @property
    def shrinkage_(self) -> float | Floats:
        """The amount of shrinkage that was used."""
        setting = self._final.method.shrinkage
        return super().shrinkage_ if isinstance(setting, str) else float(setting or 0)


@with_parameters()
class PrototypeClassifier(FeaturesMixin, ProbabilitiesMixin):
    """A row takes the class of the prototype that is nearest after `transform`.

    Each class starts with its mean. More are added while accuracy on held-out rows gains.

    Parameters
    ----------
    max_prototypes : int or None, default=None
        The most prototypes, of all classes together. None lets the table's size set the limit.
    shrinkage : "as-needed", "auto", float or None, default="as-needed"
        How far a covariance of the standardised columns is pulled toward the identity. "auto"
        estimates the amount (OAS), and "as-needed" does so only where rows are few or the
        covariance is singular.
    random_state : int or None, default=0
        Seeds the folds.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.

    Attributes
    ----------
    classes_, means_ : arrays
        Each class's label and mean.
    prototypes_, prototype_classes_ : arrays
        Each prototype, in the original columns, and its class.

    References
    ----------
    T. Hastie, R. Tibshirani and J. Friedman (2009). The Elements of Statistical Learning, second
    edition, section 13.2, on prototype methods.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import PrototypeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> PrototypeClassifier(3).fit(X, y).prototype_classes_
    array([0, 1, 2])
    """

    _method_type = PrototypeMethod

    max_prototypes: int | None = None
    _: KW_ONLY
    shrinkage: Shrinkage = "as-needed"
    random_state: int | None = 0
    preprocess: Steps = None

    def fit(self, X: Any, y: Any, replicates: Any = None, sample_weight: Any = None) -> Self:
        """Find the prototypes, and choose their count on held-out rows.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y : array of shape (n_samples,)
            Each row's class.
        replicates : array of shape (n_samples,) or None, default=None
            Each row's sample, so that repeat readings share a fold.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, replicates)

    @property
    def _metric(self) -> Any:
        return self._final.clusters.metric

    @property
    def prototypes_(self) -> Floats:
        """A row for each prototype, in the original columns."""
        return self._shown(self._final.clusters.moments.means)

    @property
    def prototype_classes_(self) -> Labels:
        """The class of each of `prototypes_`."""
        return read_only(self.classes_[self._final.owners])
