"""A mean and a covariance that outlying rows do not move."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from covaria.core.arrays.blocks import off_device
from covaria.core.errors import InputError
from covaria.core.robust import mcd
from covaria.core.types import Floats


class MinCovDet(EmpiricalCovariance):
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

    Examples
    --------
    >>> import numpy as np
    >>> from covaria import MinCovDet
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[:20] += 10
    >>> bool(MinCovDet().fit(X).support_[:20].any())
    False
    """

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        support_fraction: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.support_fraction = support_fraction
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        values = validate_data(self, off_device(X), dtype=np.float64, ensure_min_samples=2)
        seed = check_random_state(self.random_state).randint(2**31)
        support = mcd.tightest(values, self._size(*values.shape), np.random.default_rng(seed))
        raw = mcd.estimate(values, support, self.assume_centered)
        if not np.ptp(values[support], axis=0).any() and not support.all():
            raise InputError(
                f"{support.sum():,} of the {len(values):,} rows are equal, so their covariance is "
                "0. Raise support_fraction."
            )
        self.raw_location_, self.raw_covariance_, self.raw_support_, self.dist_ = raw
        self.correct_covariance(values)
        self.reweight_covariance(values)
        return self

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
        """The raw covariance, made consistent for Gaussian rows. It scales `dist_` to match."""
        check_is_fitted(self)
        factor = mcd.consistency(self.n_features_in_, float(self.raw_support_.mean()))
        self.dist_ = self.dist_ / factor
        return self.raw_covariance_ * factor

    def reweight_covariance(self, data: Any) -> tuple[Floats, Floats, Any]:
        """Refit to the rows whose `dist_` is within the 97.5% limit of Gaussian rows."""
        check_is_fitted(self)
        values = np.asarray(data, np.float64)
        final = mcd.reweighted(values, self.dist_, self.assume_centered)
        self.location_, self.covariance_, self.support_, self.dist_ = final
        self.precision_ = None
        if self.store_precision:
            # Columns in very different units would lose their small directions to the cut-off.
            roots = np.sqrt(np.where(final.covariance.diagonal(), final.covariance.diagonal(), 1))
            units = roots * roots[:, None]
            self.precision_ = np.linalg.pinv(final.covariance / units, hermitian=True) / units
        factor = mcd.consistency(values.shape[1], 1 - mcd.TRIMMED)
        return final.location, final.covariance / factor, final.support
