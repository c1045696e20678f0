"""The default model of `covaria classify`, as a scikit-learn classifier and novelty detector."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from covaria.core.arrays.blocks import namespace, to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.types import Array
from covaria.estimators.base import MomentsEstimator, by_rows, checks_detections
from covaria.estimators.classifier import (
    ProbabilitiesMixin,
    VerdictsMixin,
    check_discrete,
    labelled_source,
)
from covaria.estimators.parameters import with_parameters
from covaria.fitting.sources import HeldRows, source_of
from covaria.models.auto.model import AutoMethod, NoveltyMethod
from covaria.models.pipeline import Pipeline
from covaria.models.priors import Priors
from covaria.steps.binning import Binning
from covaria.steps.clean import Cleaning
from covaria.steps.registry import Steps

KEPT_VALUES = 16_000_000
REFIT = "Call `fit` with the earlier rows and the new ones together."


class CleaningMixin(MomentsEstimator):
    """Cleans the training rows first: missing values, missing-value codes and gross outliers."""

    clean: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _pipeline(self) -> Pipeline[Any]:
        pipeline = super()._pipeline()
        if any(isinstance(step, Cleaning) for step in pipeline.transforming):
            return pipeline
        cleaning = Cleaning(self.clean, random_state=getattr(self, "random_state", 0) or 0)
        return replace(pipeline, steps=(cleaning, *pipeline.steps))


@with_parameters(kw_only=True)
class AutoClassifier(CleaningMixin, ProbabilitiesMixin):
    """Says which classes each row could belong to, which is likeliest, and how sure that is.

    The probabilities come from a blend of linear, quadratic and kernel boundaries, chosen and
    calibrated by leave-one-out. Typicality comes from regularised Gaussian classes, and is a rank
    among the distances of left-out rows. NaN means "not measured" everywhere.

    Parameters
    ----------
    priors : None, "equal", list or dict, default=None
        None takes the class shares. A list is in the order of `classes_`.
    random_state : int or None, default=0
        Seeds the folds of repeat readings, and the imputation of missing values.
    chooses_scale : bool, default=True
        Whether a column may be read as its square root or its logarithm, and a spectrum as its
        standard normal variates or their derivatives.
    clean : bool, default=True
        Whether a missing-value code such as -999 counts as NaN, once the fitted rows reveal it, and
        whether up to two gross outliers, or 2% of rows, are left out of the fit.
    preprocess : str, list or None, default=None
        Transforms to apply first, such as "clr".

    Attributes
    ----------
    classes_, means_ : arrays
        The sorted classes, and a row of means for each.
    description_ : str
        What was chosen, in sentences.
    settings_ : dict
        The same, as data.

    References
    ----------
    Friedman (1989), Regularized discriminant analysis, JASA 84, 165-175.
    Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World, Springer.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from covaria import AutoClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> AutoClassifier().fit(X, y).assign([X[0], 3 * X[0]]).verdict.tolist()
    ['one', 'none']
    """

    _method_type = AutoMethod

    priors: Priors = None
    random_state: int | None = 0
    chooses_scale: bool = True
    clean: bool = True
    preprocess: Steps = None

    def _pipeline(self) -> Pipeline[Any]:
        pipeline = super()._pipeline()
        if Binning() in pipeline.steps or pipeline.steps != pipeline.transforming:
            return pipeline
        return replace(pipeline, steps=(*pipeline.steps, Binning()))

    def fit(self, X: Any, y: Any, replicates: Any = None, sample_weight: Any = None) -> Self:
        """Learn the classes, and choose every setting on held-out rows.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The reference rows.
        y : array of shape (n_samples,)
            Each row's class.
        replicates : array of shape (n_samples,) or None, default=None
            Each row's sample, so that repeat readings are held out together.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row, which are held out together.

        Returns
        -------
        self
        """
        source = labelled_source(X, y, sample_weight, replicates)
        self._fit_source(source)
        if (rows := source.held) is not None and len(rows) * rows.width <= KEPT_VALUES:
            self._state.kept = _kept(rows)
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        replicates: Any = None,
    ) -> Self:
        """Add rows, of new classes too, and fit again to all the rows so far.

        For this the estimator keeps its rows, up to 16 million values. It refuses to go on beyond
        that, and once it has been saved or pickled, since it then holds no rows.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The batch. The first needs three rows or more.
        y : array of shape (n_samples,)
            Each row's class.
        classes : array or None, default=None
            Not needed. Results have a column for each class that has been seen.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.
        replicates : array of shape (n_samples,) or None, default=None
            Each row's sample, as for `fit`.

        Returns
        -------
        self
        """
        earlier = None
        if self.__sklearn_is_fitted__() and (earlier := self._state.kept) is None:
            raise InputError(
                "This model holds none of its rows, since it was saved, pickled, or fitted to a "
                f"Dask collection or to more than {KEPT_VALUES:,} values. {REFIT}"
            )
        kept = labelled_source(self._batch(X), y, sample_weight, replicates).total(_kept)
        if earlier is not None:
            if (earlier.sample.replicates is None) != (kept.sample.replicates is None):
                earlier, kept = _with_replicates(earlier), _with_replicates(kept)
            kept = earlier + kept
        if not kept.is_whole:
            raise InputError(f"This model can keep no more than {KEPT_VALUES:,} values. {REFIT}")
        self._fit_source(HeldRows(kept.sample))
        self._state.kept = kept
        return self

    @property
    def _metric(self) -> Any:
        return self._final.description.metric

    @property
    def description_(self) -> str:
        """What was chosen, in sentences."""
        return " ".join(self._model.describe())

    @property
    def settings_(self) -> dict[str, Any]:
        """What was chosen, as data."""
        return dict(self._model.settings())


def _kept(rows: Rows) -> Summary:
    return Summary(None, rows, len(rows), KEPT_VALUES // rows.width).reduced()


def _with_replicates(kept: Summary) -> Summary:
    """Give each row that came without `replicates` its own sample, shared with duplicates."""
    rows = kept.sample
    names = row_keys(rows.values) if rows.replicates is None else rows.replicates
    return replace(kept, rows=replace(rows, replicates=names))


def _with_classes(rows: Rows) -> Rows:
    if rows.classes is None:
        return replace(rows, classes=np.array(["genuine"]))
    return check_discrete(rows)


@with_parameters()
class NoveltyDetector(OutlierMixin, CleaningMixin, VerdictsMixin):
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
        whether up to two gross outliers, or 2% of rows, are left out of the fit.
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

    alpha: float = 0.01
    _: KW_ONLY
    chooses_scale: bool = True
    clean: bool = True
    preprocess: Steps = None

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

    @checks_detections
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
            The chance that a new genuine row lies at least as far out; the greatest, over classes.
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
            The squared Mahalanobis distance, on the chosen scales; the least, over classes.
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
