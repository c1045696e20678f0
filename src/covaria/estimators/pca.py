"""Principal component analysis as a scikit-learn transformer."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covaria.core.arrays.blocks import on_device_of, to_host
from covaria.core.arrays.chunked import is_chunked, map_chunks
from covaria.core.arrays.inputs import as_matrix
from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.types import Array, Floats
from covaria.estimators.base import MomentsEstimator, by_rows, read_only
from covaria.estimators.features import FeaturesMixin
from covaria.fitting.sources import source_of
from covaria.models.pca import limits as pca_limits
from covaria.models.pca.components import PCAMethod
from covaria.steps.registry import Steps

if TYPE_CHECKING:
    import polars as pl


class PCA(FeaturesMixin, MomentsEstimator):
    """The directions along which rows vary most, found exactly for any shape of table.

    `n_components` is a count, or a share of the variance between 0 and 1. `scale` divides each
    column by its deviation first (correlation PCA), and `whiten` gives scores of unit variance.
    """

    _method_type = PCAMethod

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        scale: bool = False,
        whiten: bool = False,
        preprocess: Steps = None,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.whiten = whiten
        self.preprocess = preprocess

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._fit_source(source_of(X, None, sample_weight))

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of any size. The result is that of one fit on all the rows so far."""
        values, pipeline = self._batch(X), self._pipeline()
        if sample_weight is None and self.__sklearn_is_fitted__() and not self._state.transforms:
            backlog = self._state.backlog.with_rows(values)
            self._state = replace(self._state, pipeline=pipeline, backlog=backlog, model=None)
        else:
            self._state = self._extended(pipeline, source_of(values, None, sample_weight))
        return self

    def fit_moments(self, moments: Moments) -> Self:
        return self._fit_moments(moments)

    def inverse_transform(self, X: Any) -> Array:
        """Scores back to the original columns."""
        model, count = self._model, self.n_components_
        if is_chunked(X):
            return map_chunks(
                self.inverse_transform, X, self.inverse_transform(np.ones((1, X.shape[1]), X.dtype))
            )
        scores = as_matrix(X)[0]
        if scores.shape[1] != count:
            raise InputError(f"Expected scores on {count} components, but got {scores.shape[1]}.")
        return model.inverse_transform(scores)

    @by_rows
    def reconstruct(self, X: Any, n_components: int | None = None) -> Array:
        """The rows as the first components render them."""
        return self._model.reconstruct(X, n_components)

    @by_rows
    def residuals(self, X: Any, n_components: int | None = None) -> Array:
        """What the first components leave of the rows."""
        return self._model.residuals(X, n_components)

    def diagnostics(self, X: Any) -> pca_limits.Diagnostics:
        """Each row's T-squared and squared residual distance Q, with p-values for a new row."""
        return pca_limits.diagnose(self._model, self._values(X))

    def get_covariance(self) -> Floats:
        """Of probabilistic PCA: the kept variances, and `noise_variance_` in other directions."""
        return np.asarray(self._model.covariance())

    def get_precision(self) -> Floats:
        return np.asarray(self._model.covariance(power=-1))

    @by_rows
    def score_samples(self, X: Any) -> Array:
        """Each row's log density under the Gaussian law with that covariance."""
        return on_device_of(pca_limits.log_densities(self._model, X), X)

    def score(self, X: Any, y: Any = None) -> float:
        """The rows' mean log density, by which a search can choose `n_components`."""
        return float(to_host(self.score_samples(X)).mean())

    def limits(self, coverage: float = 0.95) -> tuple[float, float]:
        """The T-squared and the Q below which this share of new rows falls."""
        return pca_limits.limits(self._model, coverage)

    def ellipsoid(self, coverage: float = 0.95) -> pca_limits.Ellipsoid:
        """The region of the kept components that holds this share of new rows."""
        return pca_limits.ellipsoid(self._model, coverage)

    def loadings(self) -> "pl.DataFrame":
        """For each named column, the components times their deviations."""
        return self._by_column(self._model.loadings)

    def contributions(self) -> "pl.DataFrame":
        """Each named column's share in each component; a component's shares sum to 1."""
        return self._by_column(self._model.components**2)

    def _by_column(self, rows: Floats) -> "pl.DataFrame":
        import polars as pl

        numbered = {f"PC{number}": row for number, row in enumerate(rows, 1)}
        return pl.DataFrame({"feature": self.moments_.names, **numbered})

    @property
    def components_(self) -> Floats:
        return read_only(self._model.components)

    @property
    def explained_variance_(self) -> Floats:
        return read_only(self._model.variances)

    @property
    def explained_variance_ratio_(self) -> Floats:
        return read_only(self._model.shares)

    @property
    def singular_values_(self) -> Floats:
        return read_only(np.sqrt(self._model.variances * (self._model.size - 1)))

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components that were dropped."""
        return float(self._model.noise_variance)

    @property
    def mean_(self) -> Floats:
        return read_only(self.moments_.mean)

    @property
    def scale_(self) -> Floats | None:
        return None if self._model.scales is None else read_only(self._model.scales)

    @property
    def n_components_(self) -> int:
        return len(self._model.variances)

    @property
    def rank_(self) -> int:
        """How many of the kept components have any variance."""
        return int(self._model.rank)

    @property
    def n_samples_(self) -> int:
        return self.moments_.row_count

    n_samples_seen_ = n_samples_
