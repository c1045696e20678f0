"""Principal component analysis, in one fit or in batches, as scikit-learn transformers."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from covaria.core.arrays.blocks import is_single, to_host
from covaria.core.arrays.chunked import is_chunked, map_chunks
from covaria.core.arrays.inputs import as_matrix
from covaria.core.errors import InputError
from covaria.core.types import Floats
from covaria.estimators.attributes import Assignable
from covaria.estimators.base import FeaturesMixin, FitMomentsMixin, by_rows, in_precision_of
from covaria.estimators.components import ATTRIBUTES, ComponentsMixin
from covaria.estimators.export import sklearn_twin
from covaria.estimators.parameters import (
    FLAG,
    NOT_NEGATIVE,
    SEED,
    integer_from,
    one_of,
    with_parameters,
)
from covaria.fitting.sources import source_of
from covaria.models.pca import limits as pca_limits
from covaria.models.pca.components import IncrementalPCAMethod, PCAMethod
from covaria.steps.registry import Steps

if TYPE_CHECKING:
    import polars as pl

TRUNCATED = ("arpack", "randomized")


@with_parameters()
class PCA(FeaturesMixin, FitMomentsMixin, ComponentsMixin):
    """Principal component analysis: the directions along which rows vary most.

    The answer is exact for any shape of table. Rows may come as an array, a frame, a sparse
    matrix, a Dask collection or an array on a device.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        A count; a share of the variance, between 0 and 1; "mle" for Minka's estimate; or None
        for all.
    scale : bool, default=False
        Divide each column by its standard deviation first, which gives the PCA of the correlations.
    whiten : bool, default=False
        Give scores of unit variance. It may be changed after the fit.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". The attributes describe their output.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        As in scikit-learn. They are checked and change nothing: the input is never overwritten,
        and the solver follows from its shape. "arpack" and "randomized" go only with the
        counts of components that they could find.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features_in_)
        The axes, in order of decreasing variance. The largest entry of each is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : arrays
        Each component's variance, share of the total, and singular value.
    mean_, scale_ : arrays of shape (n_features_in_,)
        What each column is centred on, and divided by. `scale_` is None without `scale`.
    noise_variance_ : float
        The mean variance of the components that were dropped.
    n_components_, rank_, n_samples_, n_features_in_ : int
        The components kept, those of them that have any variance, the rows and the columns.
    feature_names_in_ : array of str
        The columns' names, if they had any.

    Changes to `components_`, `explained_variance_`, `mean_`, `scale_` and `noise_variance_`, by
    assignment or in place, take effect until the next fit.

    References
    ----------
    H. Hotelling (1933). Analysis of a complex of statistical variables into principal components.
    Journal of Educational Psychology 24, 417-441.

    M. E. Tipping and C. M. Bishop (1999). Probabilistic principal component analysis. Journal of
    the Royal Statistical Society B 61, 611-622.

    Examples
    --------
    >>> from covaria import PCA
    >>> pca = PCA(1).fit([[0, 0], [1, 2], [2, 4]])
    >>> pca.transform([[2, 4]]).round(2)
    array([[2.24]])
    >>> pca.components_[0] *= -1
    >>> pca.transform([[2, 4]]).round(2)
    array([[-2.24]])
    """

    _method_type: ClassVar[Any] = PCAMethod
    _takes_sparse = True
    _constraints: ClassVar = {
        "copy": FLAG,
        "whiten": FLAG,
        "svd_solver": one_of("auto", "full", "covariance_eigh", *TRUNCATED),
        "tol": NOT_NEGATIVE,
        "iterated_power": integer_from(0, "auto"),
        "n_oversamples": integer_from(1),
        "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
        "random_state": SEED,
    }
    # scikit-learn's class takes no weights, so a pipeline that routes them need not mention it.
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    n_components: int | float | Literal["mle"] | None = None
    _: KW_ONLY
    scale: bool = False
    whiten: bool = False
    preprocess: Steps = None
    copy: bool = True
    svd_solver: str = "auto"
    tol: float = 0.0
    iterated_power: int | str = "auto"
    n_oversamples: int = 10
    power_iteration_normalizer: str = "auto"
    random_state: Any = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array, frame, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.

        Returns
        -------
        self
        """
        source = source_of(self._accepted(X), None, sample_weight)
        if self.svd_solver in TRUNCATED and source.held is not None:
            _check_truncated(self.svd_solver, self.n_components, min(source.held.values.shape))
        return self._fit_source(source)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of any size. The result is that of one fit on all the rows so far.

        Parameters
        ----------
        X : array, frame, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.

        Returns
        -------
        self
        """
        values, pipeline = self._batch(X), self._pipeline()
        if sample_weight is None and self.__sklearn_is_fitted__() and not self._state.transforms:
            stream = self._state.stream.with_rows(values)
            if is_chunked(values):
                single = getattr(values, "dtype", None) == np.float32
            else:
                single = is_single(values)
            self._state = self._state.continued(pipeline, stream, single)
        else:
            self._state = self._extended(pipeline, source_of(values, None, sample_weight))
        return self

    def inverse_transform(self, X: Any) -> Floats:
        """Turn scores back into rows.

        Parameters
        ----------
        X : array of shape (n_samples, n_components_)
            Scores, as `transform` gives them.

        Returns
        -------
        array of shape (n_samples, n_features)
            The rows that have these scores, and nothing off the components.
        """
        model, count = self._model, self._n_features_out
        if is_chunked(X):
            inverse = self._snapshot().inverse_transform
            return cast(Floats, map_chunks(inverse, X, inverse(np.zeros((1, X.shape[1]), X.dtype))))
        scores = as_matrix(X)[0] if count else np.asarray(to_host(X))
        if scores.shape[1:] != (count,):
            raise InputError(f"Expected scores on {count} components, but got {scores.shape[-1]}.")
        return cast(Floats, model.inverse_transform(scores))

    @by_rows
    def reconstruct(self, X: Any, n_components: int | None = None) -> Floats:
        """Reconstruct the rows from their first components.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        n_components : int or None, default=None
            How many of the first components to use. None takes all that were kept.

        Returns
        -------
        array of shape (n_samples, n_features)
            Each row's projection, in the original units.
        """
        return cast(Floats, self._model.reconstruct(X, n_components))

    @by_rows
    def residuals(self, X: Any, n_components: int | None = None) -> Floats:
        """Give the residuals of the rows after their first components.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        n_components : int or None, default=None
            How many of the first components to use. None takes all that were kept.

        Returns
        -------
        array of shape (n_samples, n_features)
            The rows less their `reconstruct`.
        """
        return cast(Floats, self._model.residuals(X, n_components))

    def diagnostics(self, X: Any) -> pca_limits.Diagnostics:
        """Test whether new rows are like the fitted ones.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        Diagnostics
            Each row's `t_squared` along the components and squared distance `q` off them, with
            their p-values `t_squared_p` and `q_p`.
        """
        return pca_limits.diagnose(self._model, self._values(X))

    def get_covariance(self) -> Floats:
        """Give the covariance of probabilistic PCA.

        Returns
        -------
        array of shape (n_features, n_features)
            It has the kept variances along the components, and `noise_variance_` in all other
            directions.
        """
        return self._like_input(self._model.covariance())

    def get_precision(self) -> Floats:
        """Give the inverse of `get_covariance()`.

        Returns
        -------
        array of shape (n_features, n_features)
            The pseudo-inverse, if the covariance is singular.
        """
        return self._like_input(self._model.covariance(power=-1))

    @by_rows
    def score_samples(self, X: Any) -> Floats:
        """Give each row's log density under probabilistic PCA.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            By the Gaussian distribution with `mean_` and `get_covariance()`.
        """
        return in_precision_of(X, pca_limits.log_densities(self._model, X))

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well the model describes some rows, so that a search can choose its size.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.

        Returns
        -------
        float
            The mean of `score_samples`.
        """
        return float(to_host(self.score_samples(X)).mean(dtype=np.float64))

    def limits(self, coverage: float = 0.95) -> tuple[float, float]:
        """Give the control limits for `diagnostics`.

        Parameters
        ----------
        coverage : float, default=0.95
            The share of new rows to hold, between 0 and 1.

        Returns
        -------
        t_squared, q : float
            Each is exceeded by the remaining share of new rows.
        """
        return pca_limits.limits(self._model, coverage)

    def ellipsoid(self, coverage: float = 0.95) -> pca_limits.Ellipsoid:
        """Give the region of the kept components that holds most new rows.

        Parameters
        ----------
        coverage : float, default=0.95
            The share of new rows to hold, between 0 and 1.

        Returns
        -------
        Ellipsoid
            Its `centre`, `axes` and `radii`.
        """
        return pca_limits.ellipsoid(self._model, coverage)

    def loadings(self) -> "pl.DataFrame":
        """Give the components times their standard deviations.

        Returns
        -------
        polars.DataFrame
            A row for each `feature`, and the columns PC1, PC2 and so on. With `scale`, these are
            correlations.
        """
        return self._by_column(self._model.loadings)

    def contributions(self) -> "pl.DataFrame":
        """Give each column's share in each component.

        Returns
        -------
        polars.DataFrame
            A row for each `feature`, and the columns PC1, PC2 and so on, of which each sums to 1.
        """
        return self._by_column(self._model.components**2)

    def _by_column(self, rows: Floats) -> "pl.DataFrame":
        import polars as pl

        numbered = {f"PC{number}": row for number, row in enumerate(rows, 1)}
        return pl.DataFrame({"feature": self.moments_.names, **numbered})


def _check_truncated(solver: str, wanted: Any, most: int) -> None:
    """Refuse the counts that scikit-learn's truncated solvers refuse."""
    shorter = "min(n_samples, n_features)"
    if wanted == "mle":
        fault = "cannot be a string"
    elif wanted == 0:
        fault = f"must be between 1 and {shorter}={most}"
    elif wanted == most and solver == "arpack":
        fault = f"must be strictly less than {shorter}={most}"
    else:
        return
    raise InputError(
        f"n_components={wanted!r} {fault} with svd_solver={solver!r}. Leave svd_solver out."
    )


class IncrementalPCA(PCA):
    """Principal components of rows that come in batches.

    The result is exactly that of `PCA` on all the rows, whatever the batches' sizes and order.
    The stream is held as a matrix of columns by columns, or of rows by columns while that is less.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        A count; a share of the variance, between 0 and 1; "mle" for Minka's estimate; or None
        for all. It may be changed between batches.
    whiten : bool, default=False
        Give scores of unit variance. It may be changed after the fit.
    copy, batch_size
        As in scikit-learn. They are checked and change nothing: the input is never overwritten,
        and `fit` reads it a block at a time.
    scale : bool, default=False
        Divide each column by its standard deviation first.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "log". They learn from the first batch.

    Attributes
    ----------
    var_ : array of shape (n_features_in_,)
        Each column's variance, with the number of rows as divisor.
    n_samples_seen_ : int
        How many rows have been fitted.
    batch_size_ : int
        `batch_size`, or else five times the number of columns.

    It has the attributes and the methods of `PCA` too.

    References
    ----------
    T. F. Chan, G. H. Golub and R. J. LeVeque (1983). Algorithms for computing the sample variance:
    analysis and recommendations. The American Statistician 37, 242-247.

    Examples
    --------
    >>> from covaria import IncrementalPCA
    >>> pca = IncrementalPCA(1).partial_fit([[0, 0], [1, 2]]).partial_fit([[2, 4]])
    >>> pca.explained_variance_.round(2)
    array([5.])
    """

    _method_type = IncrementalPCAMethod
    _constraints: ClassVar = {
        "copy": FLAG,
        "whiten": FLAG,
        "batch_size": integer_from(1, None),
    }
    __metadata_request__partial_fit: ClassVar = {"check_input": UNUSED, "sample_weight": False}

    def __init__(
        self,
        n_components: Any = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        scale: bool = False,
        preprocess: Steps = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.scale = scale
        self.preprocess = preprocess

    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any = None, check_input: bool = True, *, sample_weight: Any = None
    ) -> Self:
        """Add a batch of any size. The result is that of one fit on all the rows so far.

        Parameters
        ----------
        X : array, frame, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.
        check_input : bool, default=True
            As in scikit-learn. The batch is checked in any case.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.

        Returns
        -------
        self
        """
        return super().partial_fit(X, y, sample_weight)

    def _sklearn_twin(self) -> Any:
        from sklearn.decomposition import IncrementalPCA as SklearnClass

        attributes = f"{ATTRIBUTES} var_ n_samples_seen_ batch_size_"
        parameters = {"n_components": self.n_components_, "batch_size": self.batch_size}
        return sklearn_twin(SklearnClass, self, attributes, whiten=self.whiten, **parameters)

    @Assignable
    def var_(self) -> Floats:
        """Each column's variance, with the number of rows as divisor."""
        return self.moments_.total_squares / self.moments_.total_count

    @Assignable
    def batch_size_(self) -> int:
        """`batch_size`, or else five times the number of columns."""
        return self.batch_size or 5 * self.n_features_in_
