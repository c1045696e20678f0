"""Groups without labels, by scikit-learn's protocol for mixtures."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from covaria.core.arrays.blocks import to_host
from covaria.core.errors import InputError, listing
from covaria.core.linalg.whitening import whiten
from covaria.core.types import Array, Floats, Integers
from covaria.estimators.attributes import Assignable, Given, numbers
from covaria.estimators.base import ESTIMATORS, MomentsEstimator, State, by_rows
from covaria.estimators.mixture_starts import STARTS, Runs, compact, expanded, inverted
from covaria.fitting.assignment import assign
from covaria.fitting.fit import fit
from covaria.fitting.grouping import find_groups
from covaria.fitting.sources import Source, source_of
from covaria.models.mixture.em import MixtureMethod, Run, covariances_in, log_densities, mixture_of
from covaria.models.mixture.method import GroupMethod, check_count
from covaria.models.pipeline import Pipeline
from covaria.steps.registry import Steps, steps_of
from covaria.steps.scale import SCALE_NAMES, Scales


class GaussianMixture(DensityMixin, MomentsEstimator):
    """Find the groups in rows without labels, and by default their count too.

    By default it is the regularised mixture of `covaria group`. That chooses each column's scale,
    takes NaN as a gap, keeps strays out of the fit, and gives the same groups on every run. Given
    a count, it is scikit-learn's maximum-likelihood mixture, with a better start.

    Parameters
    ----------
    n_components : "auto" or int
    covariance_type, tol, reg_covar, max_iter, n_init, weights_init, means_init, precisions_init,
    warm_start, verbose, verbose_interval
        As in scikit-learn. They do not apply to the regularised mixture.
    init_params : "hierarchy", "kmeans", "k-means++", "random" or "random_from_data"
        With "hierarchy", any starts after the first are by k-means.
    random_state : int, RandomState or None
        Seeds `sample` and the random starts.
    regularized : "auto" or bool
        "auto" is true if `n_components` is "auto" and `covariance_type` is "full".
    preprocess : str, sequence or None
        Steps before the fit, such as "log". With any, no scale is chosen.

    Attributes
    ----------
    n_components_ : int
    weights_, means_, covariances_, precisions_, precisions_cholesky_
        As in scikit-learn, on the columns as `scales_` gives them.
    scales_ : tuple of str
        For each column "plain", "root" or "log". `sample` and `score_samples` undo them.
    converged_, n_iter_, lower_bound_, lower_bounds_
        As in scikit-learn. The regularised mixture counts as one step.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from covaria import GaussianMixture
    >>> GaussianMixture().fit(load_wine().data).n_components_
    3
    """

    _method_type = MixtureMethod

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "hierarchy",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        regularized: bool | str = "auto",
        preprocess: Steps = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.regularized = regularized
        self.preprocess = preprocess

    @property
    def _is_regularized(self) -> bool:
        if isinstance(self.regularized, str):
            return self.n_components == "auto" and self.covariance_type == "full"
        return bool(self.regularized)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._is_regularized
        return tags

    def _check_settings(self) -> None:
        check_count(self.n_components)
        MixtureMethod(1, self.covariance_type, self.tol, self.reg_covar, self.max_iter)
        if self.init_params not in STARTS:
            raise InputError(f"init_params is one of {listing(STARTS)}, not {self.init_params!r}.")
        if self.regularized not in ("auto", True, False):
            raise InputError(f"regularized is 'auto', True or False, not {self.regularized!r}.")
        for name in ("n_init", "verbose_interval"):
            if not (isinstance(value := getattr(self, name), Integral) and int(value) >= 1):
                raise InputError(f"{name} must be a whole number from 1 up, not {value!r}.")
        starts = (self.weights_init, self.means_init, self.precisions_init)
        is_started = any(start is not None for start in starts)
        if self._is_regularized and (is_started or self.covariance_type != "full"):
            raise InputError(
                "The regularised mixture finds its own start and has full covariances. Give "
                "n_components, and leave regularized as 'auto'."
            )

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` may be a Dask collection. `y` is not used."""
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
        self._state = State.of(grouping.fitted)
        densities = self._densities(grouping.fitted.transformed(grouping.sample.rows.values))
        self.converged_, self.lower_bounds_ = True, [float(np.nanmean(densities))]

    def _maximise(self, source: Source, warm: Run | None) -> None:
        steps = steps_of(self.preprocess)
        fitted = fit(Pipeline(Runs(self.get_params(), warm, self._report), steps), source)
        method, run = fitted.model
        changes: dict[str, Any] = {"pipeline": Pipeline(method, steps), "model": run.model}
        self._state = State.of(replace(fitted, **changes))
        self.converged_, self.lower_bounds_ = run.converged, run.bounds
        if not run.converged and self.max_iter:
            message = "The best start did not converge. Raise max_iter or tol, or try others."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _report(self, attempt: int, run: Run) -> None:
        if self.verbose:
            print(f"Initialization {attempt}")
            for step in range(self.verbose_interval, len(run.bounds) + 1, self.verbose_interval):
                print(f"  Iteration {step}: lower bound {run.bounds[step - 1]:.5f}")
            print(f"Initialization {'converged' if run.converged else 'did not converge'}.")

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        labels: Integers = self.fit(X).predict(X)
        return labels

    def _has_gaps(self, values: Array) -> bool:
        is_groups = isinstance(self._fitted.pipeline.method, GroupMethod)
        return is_groups and bool(np.isnan(to_host(values)).any())

    @by_rows
    def predict(self, X: Any) -> Array:
        """The most probable component, even for a stray: `typicality` tells those apart."""
        if self._has_gaps(X):
            return assign(self._model, X, 0.0).nearest_codes
        return self._model.nearest(X)

    @by_rows
    def predict_proba(self, X: Any) -> Array:
        if self._has_gaps(X):
            return assign(self._model, X, 0.0).probabilities
        return self._model.probabilities(X)

    @by_rows
    def typicality(self, X: Any) -> Array:
        """For each component, the chance that a new member lies at least as far out as this row."""
        if not self._has_gaps(X):
            return self._model.typicality(X)
        rows, codes = np.indices((len(X), self.n_components_)).reshape(2, -1)
        return self._model.evidence(X).typicality(rows, codes).reshape(len(X), -1)

    @by_rows
    def score_samples(self, X: Any) -> Array:
        """Each row's log density, in the columns' original units."""
        return self._densities(X)

    def _densities(self, values: Array) -> Floats:
        model, values = self._model, to_host(values)
        dimensions = model.metric.dimension
        if self._has_gaps(values):
            dimensions -= np.isnan(values[:, model.moments.total_squares > 0]).sum(axis=1)
            densities = log_densities(model.evidence(values).scores, dimensions)
        else:
            densities = model.scores(values, lambda scores: log_densities(scores, dimensions))
        if (scales := self._scales) is not None:
            densities += np.nansum(scales.log_slopes(scales.invert(values)), axis=1)
        return np.asarray(densities)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion. Lower is better."""
        densities = np.asarray(self.score_samples(X))
        return float(self._n_parameters() * np.log(len(densities)) - 2 * densities.sum())

    def aic(self, X: Any) -> float:
        """Akaike's information criterion. Lower is better."""
        return float(2 * self._n_parameters() - 2 * self.score_samples(X).sum())

    def _n_parameters(self) -> int:
        count, width = self.means_.shape
        triangle = width * (width + 1) // 2
        shapes = {"full": count * triangle, "tied": triangle, "diag": count * width}
        return int(shapes.get(self._covariance_type, count) + count * width + count - 1)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """New rows in the original units, and the component of each."""
        weights, covariances = self.weights_, covariances_in(self._model)
        if not (isinstance(n_samples, Integral) and n_samples >= 1):
            raise InputError(f"n_samples must be a whole number from 1 up, not {n_samples!r}.")
        chances = check_random_state(self.random_state)
        counts = chances.multinomial(n_samples, weights)
        values = np.vstack([*map(chances.multivariate_normal, self.means_, covariances, counts)])
        codes = np.repeat(np.arange(len(counts)), counts)
        return values if self._scales is None else self._scales.invert(values), codes

    @property
    def _scales(self) -> Scales | None:
        last = self._fitted.transforms[-1:]
        return next((each for each in last if isinstance(each, Scales) and not each.is_plain), None)

    @property
    def _covariance_type(self) -> str:
        return getattr(self._fitted.pipeline.method, "covariance_type", "full")

    @property
    def scales_(self) -> tuple[str, ...]:
        plain = np.zeros(self.means_.shape[1], np.intp)
        return tuple(SCALE_NAMES[kind] for kind in (self._scales.kinds if self._scales else plain))

    @property
    def n_components_(self) -> int:
        return len(self._model.priors)

    @Assignable
    def weights_(self) -> Floats:
        return np.asarray(self._model.priors)

    @Assignable
    def means_(self) -> Floats:
        return np.asarray(self._model.moments.means)

    @Assignable
    def covariances_(self) -> Floats:
        return compact(covariances_in(self._model), self._covariance_type)

    @Assignable
    def precisions_(self) -> Floats:
        factors = self._factors
        return compact(factors @ factors.mT, self._covariance_type)

    @Assignable
    def precisions_cholesky_(self) -> Floats:
        return compact(self._factors, self._covariance_type)

    def _edited(self, model: Any, given: Given) -> Any:
        covariances, kind = covariances_in(model), self._covariance_type
        shape = compact(covariances, kind).shape
        for name in ("precisions_", "precisions_cholesky_", "covariances_"):
            if name in given:
                matrices = expanded(numbers(given, name, None, *shape), kind, covariances.shape)
                matrices = matrices @ matrices.mT if "cholesky" in name else matrices
                inverses = inverted(matrices, name)
                covariances = matrices if name == "covariances_" else inverses
        weights = numbers(given, "weights_", model.priors, len(covariances))
        means = numbers(given, "means_", model.moments.means, *covariances.shape[:2])
        counts = weights.clip(1e-300) * model.moments.total_count
        return mixture_of(counts, means, covariances, model.moments)

    @property
    def _factors(self) -> Floats:
        """A constant column, which the regularised mixture passes over, has no precision."""
        covariances = covariances_in(self._model)
        constant = np.diag(~covariances[0].any(axis=0))
        return np.asarray(whiten(covariances + constant).maps.mT - constant)


ESTIMATORS[GroupMethod] = GaussianMixture
