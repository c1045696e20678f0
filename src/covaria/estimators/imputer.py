"""Impute missing values under a multivariate Gaussian model."""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from covaria.core.arrays.blocks import off_device, placed_like
from covaria.core.gaps.em import MOST_ROUNDS, TOLERANCE
from covaria.core.types import Floats
from covaria.estimators.base import for_output
from covaria.estimators.parameters import NOT_NEGATIVE, check, integer_from, with_parameters
from covaria.models.imputation import fit_imputation


@with_parameters(kw_only=True)
class GaussianImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace each NaN by what the row's other values predict.

    The mean and the covariance are fitted to the incomplete rows by the EM algorithm.
    Labels are not used. Measured values are never changed, and a column that had no value at all
    in `fit` is filled with 0. Gross outliers, such as typing errors, do not affect the result.

    Parameters
    ----------
    missing_values : float, default=np.nan
        A value that marks a missing one, besides NaN.
    sample_posterior : bool, default=False
        Whether to draw each missing value at random. Predictions are nearer the truth, but vary
        less than measurements do. Draws keep the spread, which tests and intervals need.
    max_iter : int, default=30
        The most iterations of EM.
    tol : float, default=0.01
        Fitting ends when an iteration changes the covariance by less than this share.
    random_state : int, RandomState or None, default=0
        Seeds the draws.

    Attributes
    ----------
    location_ : array of shape (n_features_in_,)
        The fitted mean.
    covariance_ : array of shape (n_features_in_, n_features_in_)
        The fitted covariance.
    n_iter_ : int
        The number of iterations.

    References
    ----------
    A. P. Dempster, N. M. Laird and D. B. Rubin (1977). Maximum likelihood from incomplete data via
    the EM algorithm. Journal of the Royal Statistical Society B 39, 1-38.

    Examples
    --------
    >>> import numpy as np
    >>> from covaria import GaussianImputer
    >>> X = np.array([[1, 2], [2, 4], [3, 6], [4, 8], [5, np.nan]])
    >>> GaussianImputer().fit_transform(X)[-1].round()
    array([ 5., 10.])
    """

    missing_values: float = np.nan
    sample_posterior: bool = False
    max_iter: int = MOST_ROUNDS
    tol: float = TOLERANCE
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _values(self, X: Any, reset: bool) -> Floats:
        kinds = [np.float64, np.float32]
        values = validate_data(
            self, off_device(X), reset=reset, dtype=kinds, ensure_all_finite="allow-nan"
        )
        return np.where(values == self.missing_values, np.nan, values)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean and the covariance.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows, with NaN for missing values.
        y : None
            Not used.

        Returns
        -------
        self
        """
        check({"max_iter": integer_from(1), "tol": NOT_NEGATIVE}, vars(self))
        seed = int(check_random_state(self.random_state).randint(2**31))
        self._model = fit_imputation(self._values(X, reset=True), self.tol, self.max_iter, seed)
        self.location_, self.n_iter_ = self._model.law.means[0].copy(), self._model.law.rounds
        return self

    @property
    def covariance_(self) -> Floats:
        """The fitted covariance."""
        check_is_fitted(self)
        return np.asarray(self._model.law.covariances()[0])

    def transform(self, X: Any) -> Floats:
        """Impute the missing values.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows, with NaN for missing values.

        Returns
        -------
        array of shape (n_samples, n_features)
            A copy, in which each NaN is replaced by its conditional mean, or by a random draw.
        """
        check_is_fitted(self)
        values = self._values(X, reset=False)
        filled = self._model.filled(values, self.sample_posterior)
        return cast(
            Floats, for_output(self, placed_like(filled.astype(values.dtype, copy=False), X))
        )
