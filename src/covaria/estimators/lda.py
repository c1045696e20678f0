"""Linear discriminant analysis as a scikit-learn classifier and transformer."""

from typing import Any

import numpy as np

from covaria.core.linalg.whitening import Shrinkage
from covaria.core.moments.moments import Moments
from covaria.core.moments.selection import ColumnSelection, select_forward
from covaria.core.types import Floats
from covaria.estimators.base import read_only
from covaria.estimators.classifier import FromMomentsMixin, PriorsMixin
from covaria.estimators.features import FeaturesMixin
from covaria.models.lda import LDAMethod
from covaria.models.priors import Priors
from covaria.models.statistics import DiscriminantStatistics, discriminant_statistics
from covaria.steps.registry import Steps


class LinearDiscriminantAnalysis(FeaturesMixin, PriorsMixin, FromMomentsMixin):
    """One covariance for all classes, and the few features that separate their means.

    `transform` keeps the fewest axes that reach `n_components`, a count or a share of the
    between-class variance, and `min_between_variance`, an amount of it. With `reduced_rank`,
    predictions use only those axes too. docs/api.md describes the other parameters.
    """

    _method_type = LDAMethod

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        priors: Priors = None,
        shrinkage: Shrinkage = "as-needed",
        ddof: int = 1,
        min_between_variance: float | None = None,
        reduced_rank: bool = False,
        preprocess: Steps = None,
    ) -> None:
        self.n_components = n_components
        self.priors = priors
        self.shrinkage = shrinkage
        self.ddof = ddof
        self.min_between_variance = min_between_variance
        self.reduced_rank = reduced_rank
        self.preprocess = preprocess

    def statistics(self) -> DiscriminantStatistics:
        """Canonical correlations, Wilks' lambda and its tests, coefficients, and Box's M."""
        return discriminant_statistics(self.moments_)

    def _per_class(self, terms: Floats, fill: float) -> Floats:
        terms = self._widened(terms, fill).T
        return read_only(terms[1:] - terms[:1] if len(terms) == 2 else terms)

    @property
    def coef_(self) -> Floats:
        return self._per_class(self._final.score_kernel.rows.T, 0.0)

    @property
    def intercept_(self) -> Floats:
        kernel = self._final.score_kernel
        return self._per_class(kernel.offsets - kernel.rows @ kernel.centre, -np.inf)

    @property
    def covariance_(self) -> Floats:
        """Pooled within the classes, and shrunk by `shrinkage_`."""
        return read_only(self._final.covariances()[0])

    @property
    def xbar_(self) -> Floats:
        return read_only(self._final.axes.centre)

    @property
    def scalings_(self) -> Floats:
        """Columns by axes, for every axis: scores are `(X - xbar_) @ scalings_`."""
        return read_only(self._final.axes.features.T)

    @property
    def normalization_(self) -> Floats:
        """The map U, with `U.T @ covariance_ @ U = I`."""
        return read_only(self._final.metric.sphering_map(0).T)

    @property
    def eigenvalues_(self) -> Floats:
        """Of W^-1 B, for every axis."""
        return read_only(self._final.eigenvalues)

    @property
    def between_variance_(self) -> Floats:
        """Of the class means along every axis, where the variance within classes is 1."""
        return read_only(self._final.axes.variances)

    @property
    def explained_variance_ratio_(self) -> Floats:
        return read_only(self._final.axes.shares[: self._final.kept])

    @property
    def n_components_(self) -> int:
        return int(self._final.kept)


def select_columns(
    X: Any, y: Any = None, *, max_columns: int | None = None, p_to_enter: float = 0.05
) -> ColumnSelection:
    """The few columns that separate the classes best, by Wilks' lambda. `X` may be `Moments`."""
    moments = X if isinstance(X, Moments) else Moments.of(X, y, pooled=True)
    return select_forward(moments, max_columns, p_to_enter)
