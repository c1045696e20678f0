"""Linear and quadratic discriminant analysis, as drop-in replacements for scikit-learn's."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.eigen import eigen
from covaria.core.linalg.whitening import Shrinkage
from covaria.core.moments.moments import Moments
from covaria.core.moments.selection import ColumnSelection, select_forward
from covaria.core.scoring.kernel import Linear
from covaria.core.types import Floats, Labels
from covaria.estimators.attributes import Assignable, Given, numbers
from covaria.estimators.base import FeaturesMixin
from covaria.estimators.classifier import FromMomentsMixin, PriorsMixin
from covaria.estimators.export import check_plain, sklearn_twin
from covaria.estimators.parameters import (
    FLAG,
    NOT_NEGATIVE,
    one_of,
    with_parameters,
)
from covaria.models.given import Adjustable
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.priors import Priors, priors_by_class, priors_for
from covaria.models.qda import QDAMethod
from covaria.models.statistics import DiscriminantStatistics, discriminant_statistics
from covaria.steps.registry import Steps

SHARED_CONSTRAINTS = {"store_covariance": FLAG, "tol": NOT_NEGATIVE}


class GaussianMixin(PriorsMixin, FromMomentsMixin):
    """Attributes that can be assigned. The others are then recomputed from them."""

    # scikit-learn's classes take no weights, so a pipeline that routes them need not mention these.
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    def _edited(self, model: Any, given: Given) -> Any:
        announced, count = self._fitted.classes, len(model.classes)
        if (
            not isinstance(model, Adjustable)
            or len(model.classes if announced is None else announced) > count
        ):
            raise InputError(
                "Attributes cannot be assigned after a step that reduces the columns, or before "
                "`partial_fit` has seen every class."
            )
        covariances = self._given_covariances(model, given)
        if covariances is not None or "means_" in given:
            means = numbers(given, "means_", model.moments.means, count, model.moments.width)
            kept = model.covariances() if covariances is None else covariances
            model = model.with_parameters(means, (kept + kept.mT) / 2)
        if "priors_" in given:
            priors = priors_for(numbers(given, "priors_", None, count), model.moments)
            model = replace(model, priors=priors)
        if "classes_" in given:
            classes = np.asarray(given["classes_"])
            if classes.shape != (count,) or len({*classes.tolist()}) < count:
                raise InputError(f"classes_ must be {count} distinct labels.")
            model = replace(model.to_save(), moments=replace(model.moments, classes=classes))
        if "priors_" in given or "classes_" in given:
            by_class = priors_by_class(model.priors, model.classes)
            model = replace(model, method=replace(model.method, priors=by_class))
        return model

    def _given_covariances(self, model: Adjustable, given: Given) -> Floats | None:
        raise NotImplementedError

    @Assignable
    def classes_(self) -> Labels:
        """The labels, in the order of the columns of `predict_proba`."""
        return super().classes_

    @Assignable
    def means_(self) -> Floats:
        """Each class's mean."""
        return self._widened(self._shown_moments.means.T, np.nan).T

    @Assignable
    def priors_(self) -> Floats:
        """Each class's prior probability."""
        return self._widened(self._final.priors, 0.0)


@with_parameters()
class LinearDiscriminantAnalysis(FeaturesMixin, GaussianMixin):
    """One covariance for all classes, and the few features that separate their means.

    Rows may come as an array, a frame, a sparse matrix, a Dask collection or an array on a device.

    Parameters
    ----------
    n_components : int, float or None, default=None
        The axes that `transform` keeps: a count, a share of the between-class variance, or all.
    priors : None, "equal", list or dict, default=None
        None takes the class shares. A list follows the order of `classes_`.
    shrinkage : "as-needed", "auto", float or None, default="as-needed"
        How far the covariance of the standardised columns is pulled toward the identity. "auto"
        estimates the amount (OAS), and "as-needed" does so only where rows are few or the
        covariance is singular. None shrinks only a singular covariance, which 0 refuses.
    ddof : {1, 0}, default=1
        1 divides the pooled scatter by n - K, as textbooks do; 0 by n, as scikit-learn does.
    min_between_variance : float or None, default=None
        `transform` also keeps enough axes to reach this amount of between-class variance.
    reduced_rank : bool, default=False
        Predict from the kept axes alone.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.
    covariance_estimator : object or None, default=None
        In place of `shrinkage`: anything with `fit` and `covariance_`, such as `LedoitWolf()`.
        A copy is fitted to each class, and the results are averaged by the priors.
    solver, store_covariance, tol
        As in scikit-learn. They are checked and change nothing.

    Attributes
    ----------
    classes_, priors_, means_ : arrays
        Each class's label, prior probability and mean.
    covariance_ : array of shape (n_features_in_, n_features_in_)
        Pooled within the classes, and shrunk by the amount `shrinkage_`.
    coef_, intercept_ : arrays
        `decision_function` is `X @ coef_.T + intercept_`. Two classes have one row.
    xbar_, scalings_ : arrays
        `transform` is the first `n_components_` columns of `(X - xbar_) @ scalings_`.
    explained_variance_ratio_ : array of shape (n_components_,)
        Each kept axis's share of the between-class variance.
    between_variance_, eigenvalues_, normalization_, moments_
        Each axis's between-class variance and its eigenvalue of W^-1 B; the map that whitens the
        pooled covariance; and the classes' counts, means and scatter.

    Changes to those from `classes_` to `scalings_`, by assignment or in place, take effect until
    the next fit.

    References
    ----------
    R. A. Fisher (1936). The use of multiple measurements in taxonomic problems. Annals of
    Eugenics 7, 179-188.

    Y. Chen, A. Wiesel, Y. C. Eldar and A. O. Hero (2010). Shrinkage algorithms for MMSE
    covariance estimation. IEEE Transactions on Signal Processing 58, 5016-5029.

    Examples
    --------
    >>> from covaria import LinearDiscriminantAnalysis
    >>> X, y = [[1, 1], [2, 1], [1, 2], [6, 5], [7, 7], [6, 7]], ["a", "a", "a", "b", "b", "b"]
    >>> LinearDiscriminantAnalysis().fit(X, y).predict([[2, 2], [5, 6]]).tolist()
    ['a', 'b']
    """

    _method_type = LDAMethod
    _takes_sparse = True
    _constraints: ClassVar = {"solver": one_of("svd", "lsqr", "eigen"), **SHARED_CONSTRAINTS}

    n_components: int | float | None = None
    _: KW_ONLY
    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    min_between_variance: float | None = None
    reduced_rank: bool = False
    preprocess: Steps = None
    covariance_estimator: Any = None
    solver: str = "svd"
    store_covariance: bool = False
    tol: float = 1e-4

    def statistics(self) -> DiscriminantStatistics:
        """Test how well the discriminant axes separate the classes.

        Returns
        -------
        DiscriminantStatistics
            Canonical correlations, Wilks' lambda and its tests, coefficients, and Box's M.
        """
        return discriminant_statistics(self.moments_)

    def to_sklearn(self) -> Any:
        """Convert the fit to scikit-learn's own class, for tools such as mlflow and ONNX.

        Returns
        -------
        sklearn.discriminant_analysis.LinearDiscriminantAnalysis
            Fitted, with the same predictions, probabilities and `transform`.

        Raises
        ------
        InputError
            If there is something that it cannot carry over, such as the steps of `preprocess`.
        """
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as SklearnClass

        check_plain(self)
        attributes = (
            "classes_ priors_ means_ coef_ intercept_ xbar_ scalings_ explained_variance_ratio_ "
            "_n_features_out"
        )
        if self.store_covariance:
            attributes += " covariance_"
        parameters = {"n_components": self.n_components_, "store_covariance": self.store_covariance}
        twin = sklearn_twin(SklearnClass, self, attributes, **parameters)
        twin._max_components = self.n_components_
        return twin

    def _given_covariances(self, model: Adjustable, given: Given) -> Floats | None:
        width = model.moments.width
        matrix = numbers(given, "covariance_", None, width, width)
        return None if matrix is None else matrix[None]

    def _edited(self, model: Any, given: Given) -> LinearModel:
        edited: LinearModel = super()._edited(model, given)
        width, spreads = edited.moments.width, edited.moments.spreads
        if "coef_" in given or "intercept_" in given:
            kernel = edited.score_kernel
            rows, offsets = _contrasted(kernel.rows), _contrasted(_intercepts(kernel))
            rows = numbers(given, "coef_", rows, len(rows), width)
            offsets = numbers(given, "intercept_", offsets, len(rows)) + rows @ kernel.centre
            if len(rows) == 1:
                rows, offsets = np.insert(rows, 0, 0, axis=0), np.insert(offsets, 0, 0)
            edited = replace(edited, given_scores=Linear(kernel.centre, rows, offsets, spreads))
        if "xbar_" in given or "scalings_" in given:
            kernel = edited.every_feature
            rows = numbers(given, "scalings_", kernel.rows.T, width, None).T
            centre = numbers(given, "xbar_", kernel.centre, width)
            features = Linear(centre, rows, np.zeros(len(rows)), spreads)
            edited = replace(edited, given_features=features)
        return edited

    @Assignable
    def coef_(self) -> Floats:
        """A row for each class; with two classes, the second's less the first's."""
        return _contrasted(self._widened(self._final.score_kernel.rows.T, 0.0).T)

    @Assignable
    def intercept_(self) -> Floats:
        """One for each row of `coef_`."""
        return _contrasted(self._widened(_intercepts(self._final.score_kernel), -np.inf))

    @Assignable
    def covariance_(self) -> Floats:
        """Pooled within the classes, and shrunk by `shrinkage_`."""
        return np.asarray(self._final.covariances()[0])

    @Assignable
    def xbar_(self) -> Floats:
        """The class means, averaged by the priors."""
        return np.asarray(self._final.every_feature.centre)

    @Assignable
    def scalings_(self) -> Floats:
        """Columns by axes, for every axis: scores are `(X - xbar_) @ scalings_`."""
        return np.asarray(self._final.every_feature.rows.T)

    @property
    def normalization_(self) -> Floats:
        """The map U, with `U.T @ covariance_ @ U = I`."""
        return self._shown(self._final.metric.sphering_map(0).T)

    @property
    def eigenvalues_(self) -> Floats:
        """The eigenvalues of W^-1 B, for every axis."""
        return self._shown(self._final.eigenvalues)

    @property
    def between_variance_(self) -> Floats:
        """The variance of the class means along each axis, in within-class variances."""
        return self._shown(self._final.axes.variances)

    @Assignable
    def explained_variance_ratio_(self) -> Floats:
        """Each kept axis's share of the between-class variance."""
        return np.asarray(self._final.axes.shares[: self._final.kept])

    @property
    def n_components_(self) -> int:
        """How many axes `transform` keeps."""
        return self._n_features_out


def _intercepts(kernel: Linear) -> Floats:
    return np.asarray(kernel.offsets - kernel.rows @ kernel.centre)


def _contrasted(by_class: Floats) -> Floats:
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class


def select_columns(
    X: Any, y: Any = None, *, max_columns: int | None = None, p_to_enter: float = 0.05
) -> ColumnSelection:
    """The few columns that separate the classes best, added one by one by Wilks' lambda.

    Parameters
    ----------
    X : array, frame or Moments
        The rows, or their labelled moments.
    y : array or None, default=None
        Each row's label. Moments need none.
    max_columns : int or None, default=None
        The most columns to take.
    p_to_enter : float, default=0.05
        It stops when the best remaining column's p-value is above this.

    Returns
    -------
    ColumnSelection
        The `columns` and their `names` in order of entry, with the tests of each step.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import select_columns
    >>> X, y = load_iris(return_X_y=True)
    >>> select_columns(X, y, max_columns=2).columns
    array([2, 1])
    """
    moments = X if isinstance(X, Moments) else Moments.of(X, y, pooled=True)
    return select_forward(moments, max_columns, p_to_enter)


@with_parameters(kw_only=True)
class QuadraticDiscriminantAnalysis(GaussianMixin):
    """A Gaussian classifier with a covariance for each class.

    Parameters
    ----------
    priors : None, "equal", list or dict, default=None
        None takes the class shares. A list follows the order of `classes_`.
    shrinkage : "as-needed", "auto", float or None, default="as-needed"
        How far each covariance of the standardised columns is pulled toward the identity. "auto"
        estimates the amount (OAS), and "as-needed" does so only for a class whose rows are few or
        whose covariance is singular. With 0 or None, a singular covariance is an error.
    ddof : {1, 0}, default=1
        1 divides a class's scatter by n_k - 1, as textbooks do; 0 by n_k, as scikit-learn does.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.
    reg_param : float, default=0.0
        Each covariance C becomes `(1 - reg_param) * C + reg_param * I`, in the columns' own
        units. Above 0, it takes the place of "as-needed" shrinkage.
    covariance_estimator : object or None, default=None
        In place of `shrinkage`: anything with `fit` and `covariance_`, such as `LedoitWolf()`.
        A copy is fitted to each class.
    solver, store_covariance, tol
        As in scikit-learn. They are checked and change nothing.

    Attributes
    ----------
    classes_, priors_, means_ : arrays
        Each class's label, prior probability and mean.
    covariance_ : array of shape (classes, n_features_in_, n_features_in_)
        Each class's covariance, as it is used.
    scalings_, rotations_ : arrays
        The descending eigenvalues of each covariance, and its eigenvectors as columns.
    shrinkage_ : array
        The amount used for each class.

    Changes to all but `shrinkage_`, by assignment or in place, take effect until the next fit.

    References
    ----------
    T. Hastie, R. Tibshirani and J. Friedman (2009). The Elements of Statistical Learning, second
    edition, section 4.3.

    Examples
    --------
    >>> from covaria import QuadraticDiscriminantAnalysis
    >>> X, y = [[-1], [0], [1], [-9], [0], [9]], ["tight"] * 3 + ["wide"] * 3
    >>> QuadraticDiscriminantAnalysis().fit(X, y).predict([[0.5], [5]]).tolist()
    ['tight', 'wide']
    """

    _method_type = QDAMethod
    _constraints: ClassVar = {"solver": one_of("svd", "eigen"), **SHARED_CONSTRAINTS}

    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    preprocess: Steps = None
    reg_param: float = 0.0
    covariance_estimator: Any = None
    solver: str = "svd"
    store_covariance: bool = False
    tol: float = 1e-4

    def to_sklearn(self) -> Any:
        """Convert the fit to scikit-learn's own class, for tools such as mlflow and ONNX.

        Returns
        -------
        sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis
            Fitted, with the same predictions and probabilities.

        Raises
        ------
        InputError
            If there is something that it cannot carry over, such as the steps of `preprocess`.
        """
        from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as SklearnClass

        check_plain(self)
        attributes = "classes_ priors_ means_"
        if self.store_covariance:
            attributes += " covariance_"
        twin = sklearn_twin(SklearnClass, self, attributes, store_covariance=self.store_covariance)
        # The whitening map, unlike the covariance, omits the directions that the model drops.
        metric, twin.scalings_, twin.rotations_ = self._metric, [], []
        for group in metric.groups:
            _, roots, axes = np.linalg.svd(metric.sphering_map(group), full_matrices=False)
            falling = np.arange(metric.dimension)[::-1]
            twin.scalings_.append(roots[falling] ** -2)
            twin.rotations_.append(axes[falling].T)
        return twin

    def _given_covariances(self, model: Adjustable, given: Given) -> Floats | None:
        count, width = model.moments.means.shape
        if "scalings_" not in given and "rotations_" not in given:
            return numbers(given, "covariance_", None, count, width, width)
        values, vectors = self._eigenpairs(given)
        values = numbers(given, "scalings_", values, count, width)
        vectors = numbers(given, "rotations_", vectors, count, width, width)
        return np.asarray(vectors * values[:, None, :] @ vectors.mT)

    def _eigenpairs(self, given: Given) -> tuple[Floats, Floats]:
        """Both ignore assignments to each other, so that they stay paired."""
        matrices = getattr(self._solved, "final", self._solved).covariances()
        values, axes = eigen(numbers(given, "covariance_", matrices, *matrices.shape))
        return values, axes.mT

    @Assignable
    def covariance_(self) -> Floats:
        """For each class that has rows, as it is used."""
        return np.asarray(self._final.covariances())

    @Assignable
    def scalings_(self) -> Floats:
        """The descending eigenvalues of each `covariance_`."""
        return self._eigenpairs(self._edits.given)[0]

    @Assignable
    def rotations_(self) -> Floats:
        """The eigenvectors of each `covariance_`, as columns."""
        return self._eigenpairs(self._edits.given)[1]
