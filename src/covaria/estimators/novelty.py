"""Whether a row is genuine, from references of genuine rows alone."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from covaria.core.arrays.blocks import namespace, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.types import Array
from covaria.estimators.auto import TakesGaps
from covaria.estimators.base import by_rows, guarded
from covaria.estimators.classifier import check_discrete
from covaria.estimators.verdicts import VerdictsMixin
from covaria.fitting.sources import source_of
from covaria.models.auto.model import NoveltyMethod
from covaria.steps.registry import Steps


def _with_classes(rows: Rows) -> Rows:
    if rows.classes is None:
        return replace(rows, classes=np.array(["genuine"]))
    return check_discrete(rows)


class NoveltyDetector(OutlierMixin, TakesGaps, VerdictsMixin):
    """Learns what genuine rows look like, and tells whether new rows could be among them.

    It is `AutoClassifier`'s model of typicality, so it suits chemistry, spectra and embeddings,
    with more columns than rows too. NaN means "not measured". The rows that it was fitted on look
    more typical than new ones do.

    Parameters
    ----------
    alpha : float, default=0.01
        The share of new genuine rows that `predict` may reject. Fewer than about 1 / `alpha`
        references give wide limits.
    chooses_scale : bool, default=True
        Whether a column may be read as its square root or its logarithm.
    clean : bool, default=True
        Whether a missing-value code such as -999 counts as NaN, once the fitted rows reveal it, and
        whether up to two grossly far rows, or 2%, are left out of the fit.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "snv".

    Attributes
    ----------
    offset_ : float
        `alpha`: `decision_function` is `score_samples` less this.

    References
    ----------
    Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World, Springer.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import NoveltyDetector
    >>> X, y = load_iris(return_X_y=True)
    >>> NoveltyDetector().fit(X[y == 0]).predict(X[[0, 100]]).tolist()
    [1, -1]
    """

    _method_type = NoveltyMethod

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        chooses_scale: bool = True,
        clean: bool = True,
        preprocess: Steps = None,
    ) -> None:
        self.alpha = alpha
        self.chooses_scale = chooses_scale
        self.clean = clean
        self.preprocess = preprocess

    def fit(self, X: Any, y: Any = None, replicates: Any = None) -> Self:
        """Learn the genuine rows.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The genuine rows.
        y : array of shape (n_samples,) or None, default=None
            Their classes, if they are of several kinds. A new row then needs to fit one of them.
        replicates : array of shape (n_samples,) or None, default=None
            Each row's sample, where rows are repeat readings.

        Returns
        -------
        self
        """
        return self._fit_source(source_of(X, y, None, replicates, _with_classes))

    @guarded
    @by_rows
    def typicality(self, X: Any) -> Array:
        """Test each row.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            The chance that a new genuine row lies at least as far out; of classes, the greatest.
        """
        found = self._model.typicality(X)
        return namespace(found).max(found, axis=1)

    @by_rows
    def distances(self, X: Any) -> Array:
        """Measure how far out each row lies.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            The squared Mahalanobis distance, on the chosen scales; of classes, the least.
        """
        return to_host(self._model.distances(X)).min(axis=1)

    def score_samples(self, X: Any) -> Array:
        """Give `typicality(X)`, under scikit-learn's name for it.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
        """
        return self.typicality(X)

    def decision_function(self, X: Any) -> Array:
        """Give the typicality less `alpha`.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            Negative for a row that does not fit.
        """
        return self.typicality(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Say which rows fit.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            1 for a row that fits, and -1 for one that does not.
        """
        fits = self.decision_function(X) >= 0
        xp = namespace(fits)
        return 2 * xp.astype(fits, xp.int64) - 1

    @property
    def offset_(self) -> float:
        """`alpha`, under scikit-learn's name for it."""
        return float(self.alpha if self._fitted else 0)
