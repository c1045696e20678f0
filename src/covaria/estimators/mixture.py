"""Groups without labels, by scikit-learn's protocol for mixtures."""

import warnings
from dataclasses import KW_ONLY, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from covaria.core.arrays.blocks import to_host
from covaria.core.errors import InputError
from covaria.core.types import Array, Floats, Integers
from covaria.estimators.attributes import Assignable, Given, numbers
from covaria.estimators.base import ESTIMATORS, MomentsEstimator, by_rows, in_precision_of
from covaria.estimators.export import check_plain, refuse, sklearn_twin
from covaria.estimators.parameters import (
    NOT_NEGATIVE,
    check,
    integer_from,
    one_of,
    with_parameters,
)
from covaria.fitting.assignment import assign
from covaria.fitting.fit import fit
from covaria.fitting.grouping import find_groups
from covaria.fitting.sources import Source, source_of
from covaria.models.mixture.em import MixtureMethod, Run, given_moments, log_densities
from covaria.models.mixture.forms import FORMS, Form, inverse
from covaria.models.mixture.method import GroupMethod
from covaria.models.mixture.starts import STARTS, Restarts
from covaria.models.pipeline import Fitted, Pipeline
from covaria.steps.registry import Steps, steps_of
from covaria.steps.scale import SCALE_NAMES, Scales

# Each of these gives the components' shapes. The one that was assigned last counts.
SHAPES = ("covariances_", "precisions_", "precisions_cholesky_")
# Parameters that are assigned without a fit are treated as exact: as if fitted to this many rows.
EXACT_ROWS = 1e9


@with_parameters()
class GaussianMixture(DensityMixin, MomentsEstimator):
    """A Gaussian mixture: finds groups in unlabelled rows, and by default their count too.

    Given a count, it is scikit-learn's maximum-likelihood mixture, and gives the same results.

    By default it is the regularised mixture of `covaria group`. That chooses each column's scale,
    takes NaN as missing, keeps outliers out of the fit, and gives the same groups on every run.

    Parameters
    ----------
    n_components : "auto" or int, default="auto"
        How many components there are. "auto" searches for the count.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one for all, a variance for each component and column, or one
        for each component.
    tol : float, default=1e-3
        EM stops when the mean log-likelihood of a row gains less than this.
    reg_covar : float, default=1e-6
        Is added to every variance.
    max_iter : int, default=100
        The most steps of EM.
    n_init : int, default=1
        How many starts to try. The likeliest result is kept.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data", "hierarchy"}
        How to start. The default, "auto", is "kmeans" if the count is given, and otherwise
        "hierarchy". That is slower, but draws nothing at random and often fits better. Any
        starts after a hierarchy are by k-means.
    weights_init, means_init, precisions_init : array or None, default=None
        Parameters to start from, in the shapes of the attributes.
    random_state : int, RandomState or None, default=None
        Seeds the starts and `sample`.
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit.
    verbose, verbose_interval : int, default=0 and 10
        Whether to print each run's progress, and for every how many steps.
    regularized : "auto" or bool, default="auto"
        "auto" is true if `n_components` is "auto" and `covariance_type` is "full". The regularised
        mixture reads only `n_components`, `random_state` and `preprocess`.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". With any, no scale is chosen.

    Attributes
    ----------
    n_components_ : int
        How many components there are.
    weights_ : array of shape (n_components_,)
        Each component's share of the rows.
    means_ : array of shape (n_components_, n_features_in_)
        Like the covariances, on the columns as `scales_` gives them.
    covariances_, precisions_, precisions_cholesky_ : arrays
        For K components and d columns, of shape (K, d, d), (d, d), (K, d) or (K,), in the order
        of the types above.
    scales_ : tuple of str
        The scale of each column, such as "plain" or "log". `sample` and `score_samples` undo them.
    converged_, n_iter_, lower_bound_, lower_bounds_
        Whether EM met `tol`, its steps, and the mean log-likelihood before the last and before
        each. The regularised mixture counts as one step.

    Changes to the weights, means and covariances take effect until the next fit. An unfitted
    mixture can score rows once all three are assigned.

    References
    ----------
    A. P. Dempster, N. M. Laird and D. B. Rubin (1977). Maximum likelihood from incomplete data via
    the EM algorithm. Journal of the Royal Statistical Society B 39, 1-38.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from covaria import GaussianMixture
    >>> GaussianMixture().fit(load_wine().data).n_components_
    3
    """

    _method_type = MixtureMethod
    _constraints: ClassVar = {
        "n_components": integer_from(1, "auto"),
        "covariance_type": one_of(*FORMS),
        "tol": NOT_NEGATIVE,
        "reg_covar": NOT_NEGATIVE,
        "max_iter": integer_from(0),
        "n_init": integer_from(1),
        "init_params": one_of(*STARTS),
        "verbose_interval": integer_from(1),
    }

    n_components: int | str = "auto"
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "auto"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10
    regularized: bool | str = "auto"
    preprocess: Steps = None

    @property
    def _is_regularized(self) -> bool:
        if isinstance(self.regularized, str):
            return self.n_components == "auto" and self.covariance_type == "full"
        return bool(self.regularized)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._is_regularized
        return tags

    def _method(self, count: int) -> MixtureMethod:
        check(self._constraints, vars(self))
        return MixtureMethod(count, self.covariance_type, self.tol, self.reg_covar, self.max_iter)

    def _check_settings(self) -> None:
        check(self._constraints, vars(self))
        if self.regularized not in ("auto", True, False):
            raise InputError(f"regularized is 'auto', True or False, not {self.regularized!r}.")
        starts = (self.weights_init, self.means_init, self.precisions_init)
        is_started = any(start is not None for start in starts)
        if self._is_regularized and (is_started or self.covariance_type != "full"):
            raise InputError(
                "The regularised mixture finds its own start and has full covariances. Give "
                "n_components, and leave regularized as 'auto'."
            )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.

        Returns
        -------
        self
        """
        self._check_settings()
        is_warm = self.warm_start and hasattr(self, "converged_") and not self._is_regularized
        source = source_of(self._batch(X) if is_warm else X)
        if self._is_regularized:
            self._find_groups(source)
        else:
            self._maximise(source, Run(self._model, self.lower_bounds_, True) if is_warm else None)
        self.n_iter_ = len(self.lower_bounds_)
        self.lower_bound_ = self.lower_bounds_[-1] if self.n_iter_ else -np.inf
        return self

    def _find_groups(self, source: Source) -> None:
        steps = steps_of(self.preprocess)
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else 0
        method = GroupMethod(self.n_components, seed, scaled=self.preprocess is None)
        grouping = find_groups(Pipeline(method, steps), source)
        self._keep(grouping.fitted, source)
        densities = self._densities(grouping.fitted.transformed(grouping.sample.rows.values))
        self.converged_, self.lower_bounds_ = True, [float(np.nanmean(densities))]

    def _maximise(self, source: Source, warm: Run | None) -> None:
        steps, random = steps_of(self.preprocess), check_random_state(self.random_state)
        count = self.n_components
        restarts = Restarts(
            self._method(1 if isinstance(count, str) else count),
            chooses_count=isinstance(count, str),
            start=self.init_params,
            attempts=self.n_init,
            given=self._given_start,
            warm=warm,
            random=random,
            k_means=partial(_k_means, random),
            report=self._report,
        )
        fitted: Fitted[Any] = fit(Pipeline(restarts, steps), source)
        run = fitted.model
        pipeline = Pipeline(self._method(len(run.model.priors)), steps)
        self._keep(replace(fitted, pipeline=pipeline, model=run.model), source)
        self.converged_, self.lower_bounds_ = run.converged, run.bounds
        if not run.converged and self.max_iter:
            message = "The best start did not converge. Raise max_iter or tol, or try others."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _given_start(self, count: int, width: int) -> tuple[Floats, Floats, Floats | None]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        form = FORMS[self.covariance_type]
        weights = numbers(given, "weights_init", None, count)
        if weights is not None and (weights.min() < 0 or abs(weights.sum() - 1) > 1e-6):
            raise InputError(f"weights_init must be from 0 to 1 and add up to 1, not {weights}.")
        precisions = numbers(given, "precisions_init", None, *form.shape(count, width))
        covariances = None if precisions is None else inverse(form, precisions, "precisions_init")
        return weights, numbers(given, "means_init", None, count, width), covariances

    def _report(self, attempt: int, run: Run) -> None:
        if self.verbose:
            print(f"Initialization {attempt}")
            for step in range(self.verbose_interval, len(run.bounds) + 1, self.verbose_interval):
                print(f"  Iteration {step}: lower bound {run.bounds[step - 1]:.5f}")
            print(f"Initialization {'converged' if run.converged else 'did not converge'}.")

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        """Fit the mixture, and name each row's likeliest component.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.

        Returns
        -------
        array of shape (n_samples,)
            Components, numbered from 0.
        """
        labels: Integers = self.fit(X).predict(X)
        return labels

    @property
    def _has_groups(self) -> bool:
        return isinstance(self._fitted.pipeline.method, GroupMethod)

    def _has_gaps(self, values: Array) -> bool:
        return self._has_groups and bool(np.isnan(to_host(values)).any())

    @by_rows
    def predict(self, X: Any) -> Array:
        """Name each row's likeliest component, even for an outlier, which `typicality` reveals.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            Components, numbered from 0.
        """
        if self._has_gaps(X):
            return assign(self._model, X, 0.0).nearest_codes
        return self._model.nearest(X)

    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """Give each row's posterior probability of each component.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_components_)
            Each row sums to 1.
        """
        if self._has_gaps(X):
            return assign(self._model, X, 0.0).probabilities
        return in_precision_of(X, self._model.probabilities(X))

    @by_rows
    def typicality(self, X: Any) -> Array:
        """Test each row against each component.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_components_)
            The chance that a new member lies at least as far out as the row.
        """
        if self._has_gaps(X):
            return assign(self._model, X, 0.0).typicalities
        return self._model.typicality(X)

    @by_rows
    def score_samples(self, X: Any) -> Array:
        """Give each row's log density under the mixture.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            In the columns' original units.
        """
        return in_precision_of(X, self._densities(X))

    def _densities(self, values: Array) -> Floats:
        model, values = self._model, to_host(values)
        dimensions = model.metric.dimension if hasattr(model, "metric") else model.moments.width
        if self._has_gaps(values):
            dimensions -= np.isnan(values[:, model.moments.total_squares > 0]).sum(axis=1)
            densities = log_densities(model.evidence(values).scores, dimensions)
        else:
            densities = model.scores(values, lambda scores: log_densities(scores, dimensions))
        if (scales := self._scales) is not None:
            densities += np.nansum(scales.log_slopes(scales.invert(values)), axis=1)
        return np.asarray(densities)

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well the mixture describes some rows.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.

        Returns
        -------
        float
            Their mean log density.
        """
        return float(to_host(self.score_samples(X)).mean(dtype=np.float64))

    def bic(self, X: Any) -> float:
        """Give the Bayesian information criterion, p log n - 2 log L for p parameters.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        float
            Lower is better.
        """
        densities = to_host(self.score_samples(X))
        return float(self._n_parameters() * np.log(len(densities)) - 2 * densities.sum(dtype=float))

    def aic(self, X: Any) -> float:
        """Give Akaike's information criterion, 2 p - 2 log L for p parameters.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        float
            Lower is better.
        """
        densities = to_host(self.score_samples(X))
        return float(2 * self._n_parameters() - 2 * densities.sum(dtype=float))

    def _n_parameters(self) -> int:
        count, width = self._model.moments.means.shape
        return int(self._form.parameter_count(count, width) + count * width + count - 1)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Draw new rows from the mixture.

        Parameters
        ----------
        n_samples : int, default=1
            How many.

        Returns
        -------
        X : array of shape (n_samples, n_features_in_)
            The rows, in the original units.
        y : array of shape (n_samples,)
            The component of each.
        """
        model, random = self._model, check_random_state(self.random_state)
        check({"n_samples": integer_from(1)}, {"n_samples": n_samples})
        counts = random.multinomial(n_samples, model.priors)
        values = self._form.drawn(random, model.moments.means, self._covariances(model), counts)
        codes = np.repeat(np.arange(len(counts)), counts)
        values = values if self._scales is None else self._scales.invert(values)
        return self._on_input_device(values), self._on_input_device(codes)

    def to_sklearn(self) -> Any:
        """Convert the fit to scikit-learn's own class, for tools such as mlflow and ONNX.

        Returns
        -------
        sklearn.mixture.GaussianMixture
            Fitted, with the same predictions, probabilities and densities.

        Raises
        ------
        InputError
            If there is something that it cannot carry over, such as the columns' scales.
        """
        from sklearn.mixture import GaussianMixture as SklearnClass

        if self._scales is not None:
            advice = "Give preprocess=[] to keep the columns as they are."
            refuse(self, "the scales that were chosen for the columns (`scales_`)", advice)
        check_plain(self)
        if self._has_groups and self._model.metric.dimension < self.n_features_in_:
            refuse(self, "constant or redundant columns", "Leave them out.")
        parameters = self.get_params()
        del parameters["regularized"], parameters["preprocess"]
        parameters |= {"n_components": self.n_components_, "covariance_type": self._covariance_type}
        if self.init_params in ("auto", "hierarchy"):
            parameters["init_params"] = "kmeans"
        attributes = "weights_ means_ covariances_ precisions_ precisions_cholesky_"
        if hasattr(self, "converged_"):
            attributes += " converged_ n_iter_ lower_bound_ lower_bounds_"
        return sklearn_twin(SklearnClass, self, attributes, **parameters)

    @property
    def _scales(self) -> Scales | None:
        last = self._fitted.transforms[-1:]
        return next((each for each in last if isinstance(each, Scales) and not each.is_plain), None)

    @property
    def _covariance_type(self) -> str:
        return getattr(self._fitted.pipeline.method, "covariance_type", "full")

    @property
    def _form(self) -> Form:
        return FORMS[self._covariance_type]

    @property
    def scales_(self) -> tuple[str, ...]:
        """The scale of each column."""
        plain = np.zeros(self._model.moments.width, np.intp)
        return tuple(SCALE_NAMES[kind] for kind in (self._scales.kinds if self._scales else plain))

    @property
    def n_components_(self) -> int:
        """How many components there are."""
        return len(self._model.priors)

    @Assignable
    def weights_(self) -> Floats:
        """Each component's share of the rows."""
        return np.asarray(self._model.priors)

    @Assignable
    def means_(self) -> Floats:
        """Each component's mean."""
        return np.asarray(self._model.moments.means)

    @Assignable
    def covariances_(self) -> Floats:
        """The components' covariances, in the form of `covariance_type`."""
        return self._covariances(self._model)

    @Assignable
    def precisions_(self) -> Floats:
        """The inverses of `covariances_`."""
        return self._form.squared(self._factors)

    @Assignable
    def precisions_cholesky_(self) -> Floats:
        """The upper Cholesky factors of `precisions_`."""
        return self._factors

    def _covariances(self, model: Any) -> Floats:
        if self._has_groups and model.metric.ddof:  # Regularised, so they differ from the moments.
            return np.asarray(model.covariances()[model.metric.groups])
        return self._form.covariances(model.moments)

    @property
    def _factors(self) -> Floats:
        covariances = self._covariances(self._model)
        if not self._has_groups:
            return self._form.factors(covariances)
        # A constant column, which the regularised mixture ignores, has no precision.
        constant = np.diag(~covariances[0].any(axis=0))
        return np.asarray(self._form.factors(covariances + constant) - constant)

    def _assembled(self, given: Given) -> Fitted[Any] | None:
        if not ({"weights_", "means_"} <= given.keys() and given.keys() & SHAPES):
            return None
        means = numbers(given, "means_", None, None, None)
        method, weights = self._method(len(means)), numbers(given, "weights_", None, len(means))
        covariances = _given_covariances(given, method.form, *means.shape)
        model = method.form.mixture(given_moments(weights * EXACT_ROWS, means), covariances)
        return Fitted(Pipeline(method), (), model, None, means.shape[1])

    def _edited(self, model: Any, given: Given) -> Any:
        moments, (count, width) = model.moments, model.moments.means.shape
        weights = numbers(given, "weights_", model.priors, count)
        means = numbers(given, "means_", moments.means, count, width)
        covariances = self._covariances(model)
        if given.keys() & SHAPES:
            covariances = _given_covariances(given, self._form, count, width)
        moments = given_moments(weights * moments.total_count, means, moments)
        return self._form.mixture(moments, covariances)


def _given_covariances(given: Given, form: Form, count: int, width: int) -> Floats:
    name = [name for name in given if name in SHAPES][-1]
    values = numbers(given, name, None, *form.shape(count, width))
    if name == "precisions_cholesky_":
        values = form.squared(values)
    inverted = inverse(form, values, name)
    return values if name == "covariances_" else inverted


def _k_means(random: np.random.RandomState, values: Floats, count: int, start: str) -> Any:
    from sklearn.cluster import KMeans, kmeans_plusplus

    if start == "k-means++":
        return kmeans_plusplus(values, count, random_state=random)[1]
    return KMeans(count, n_init=1, random_state=random).fit(values).labels_


ESTIMATORS[GroupMethod] = GaussianMixture
