"""A robust estimate of the mean and covariance."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import covariance
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from covaria.core.arrays.blocks import off_device, placed_like
from covaria.core.arrays.inputs import column_label
from covaria.core.errors import InputError
from covaria.core.robust import mcd
from covaria.core.types import Flags, Floats
from covaria.estimators.export import sklearn_twin
from covaria.estimators.parameters import with_parameters


@with_parameters(kw_only=True)
class MinCovDet(covariance.EmpiricalCovariance):
    """The minimum covariance determinant estimate, as in `sklearn.covariance.MinCovDet`.

    It finds the half of the rows that lie closest together, and then refits to every row that is
    not far from those. Nearly half of the rows may be outliers.

    Parameters
    ----------
    store_precision : bool, default=True
        Whether to keep the inverse covariance.
    assume_centered : bool, default=False
        Whether to take the location to be 0.
    support_fraction : float, default=None
        The share of the rows in the raw estimate. The default is (n + d + 1) / 2 rows.
    random_state : int, RandomState or None, default=0
        Seeds the search.

    Attributes
    ----------
    location_, covariance_, precision_
        The final estimate.
    support_ : ndarray of bool
        The rows that it rests on.
    dist_ : ndarray
        The squared Mahalanobis distance of each fitted row.
    raw_location_, raw_covariance_, raw_support_
        The tightest rows, and their plain mean and covariance.

    References
    ----------
    P. J. Rousseeuw and K. Van Driessen (1999). A fast algorithm for the minimum covariance
    determinant estimator. Technometrics 41, 212-223.

    Examples
    --------
    >>> import numpy as np
    >>> from covaria import MinCovDet
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[:20] += 10
    >>> bool(MinCovDet().fit(X).support_[:20].any())
    False
    """

    store_precision: bool = True
    assume_centered: bool = False
    support_fraction: float | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the tightest rows, and refit to all that are not far from them.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a column has one value in so many rows that its robust variance is 0.
        """
        values = validate_data(self, off_device(X), dtype=np.float64, ensure_min_samples=2)
        seed = check_random_state(self.random_state).randint(2**31)
        support = mcd.tightest(values, self._size(*values.shape), np.random.default_rng(seed))
        raw = mcd.estimate(values, support, self.assume_centered)
        self._check_spread(values, support)
        self.raw_location_, self.raw_covariance_, self.raw_support_, self.dist_ = raw
        self.correct_covariance(values)
        self.reweight_covariance(values)
        return self

    def _check_spread(self, values: Floats, support: Flags) -> None:
        """Refuse a support with a constant column, which puts other values infinitely far."""
        inside = values[support]
        is_flat = (inside == inside[0]).all(axis=0)
        if is_flat.all() and not support.all():
            raise InputError(
                f"{support.sum():,} of the {len(values):,} rows are equal, so their covariance is "
                "0. Raise support_fraction."
            )
        for column in np.flatnonzero(is_flat).tolist():
            value = inside[0, column]
            if (count := np.count_nonzero(values[:, column] == value)) < len(values):
                name = column_label(column, getattr(self, "feature_names_in_", None))
                raise InputError(
                    f"In {name}, {count:,} of the {len(values):,} rows have the value {value:g}, "
                    "so its robust variance is 0. Leave the column out."
                )

    def _size(self, count: int, width: int) -> int:
        share = self.support_fraction
        if share is None:
            return min(count, (count + width + 2) // 2)
        if not (isinstance(share, Real) and 0 < share <= 1 and share * count >= 2):
            raise InputError(
                f"support_fraction must be at most 1 and keep two of the {count:,} rows or more, "
                f"not {share!r}."
            )
        return int(share * count)

    def correct_covariance(self, data: Any) -> Floats:
        """Make the raw covariance consistent for Gaussian rows, and scale `dist_` to match.

        `fit` does this already.

        Parameters
        ----------
        data : array of shape (n_samples, n_features)
            The fitted rows. They are not read.

        Returns
        -------
        array of shape (n_features, n_features)
            The corrected covariance.
        """
        check_is_fitted(self)
        factor = mcd.consistency(self.n_features_in_, float(self.raw_support_.mean()))
        self.dist_ = self.dist_ / factor
        return self.raw_covariance_ * factor

    def reweight_covariance(self, data: Any) -> tuple[Floats, Floats, Any]:
        """Refit to the rows whose `dist_` is within the 97.5% limit of Gaussian rows.

        `fit` does this already.

        Parameters
        ----------
        data : array of shape (n_samples, n_features)
            The fitted rows.

        Returns
        -------
        location, covariance, support : arrays
            The mean and the plain covariance of the rows that were kept, and which those are.
        """
        check_is_fitted(self)
        values = np.asarray(off_device(data), np.float64)
        final = mcd.reweighted(values, self.dist_, self.assume_centered)
        self._check_spread(values, final.support)
        self.location_, self.covariance_, self.support_, self.dist_ = final
        self.precision_ = None
        if self.store_precision:
            # Standardise first, or the pseudo-inverse would truncate columns of small units.
            roots = np.sqrt(np.where(final.covariance.diagonal(), final.covariance.diagonal(), 1))
            units = roots * roots[:, None]
            self.precision_ = np.linalg.pinv(final.covariance / units, hermitian=True) / units
        factor = mcd.consistency(values.shape[1], 1 - mcd.TRIMMED)
        return final.location, final.covariance / factor, final.support

    def mahalanobis(self, X: Any) -> Floats:
        """Measure how far each row lies from `location_`.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            Squared Mahalanobis distances.
        """
        check_is_fitted(self)
        deviations = validate_data(self, off_device(X), reset=False) - self.location_
        squares: Floats = np.vecdot(deviations @ self.get_precision(), deviations)
        return placed_like(squares, X)

    def score(self, X_test: Any, y: Any = None) -> float:
        """Measure how well the estimate describes some rows.

        Parameters
        ----------
        X_test : array or frame of shape (n_samples, n_features)
            The rows.
        y : None
            Not used.

        Returns
        -------
        float
            Their mean log density under the Gaussian distribution with this location and
            covariance.
        """
        return float(super().score(off_device(X_test)))

    def to_sklearn(self) -> Any:
        """Convert the fit to scikit-learn's own class, for tools such as mlflow.

        Returns
        -------
        sklearn.covariance.MinCovDet
            Fitted, with the same attributes and distances.
        """
        check_is_fitted(self)
        attributes = (
            "location_ covariance_ precision_ support_ dist_ raw_location_ raw_covariance_ "
            "raw_support_"
        )
        return sklearn_twin(covariance.MinCovDet, self, attributes, **self.get_params())
