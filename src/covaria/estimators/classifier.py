"""What the classifiers share: `assign`, `predict`, probabilities and typicality."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning

from covaria.core.arrays.blocks import off_device, on_device_of, on_host, to_host
from covaria.core.arrays.chunked import is_chunked, map_chunks, map_frames
from covaria.core.arrays.inputs import check_some_weight
from covaria.core.arrays.labels import encode, labels_at
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import classes_of
from covaria.core.types import Floats, Labels
from covaria.estimators.base import (
    FitMomentsMixin,
    MomentsEstimator,
    by_rows,
    checks_detections,
    read_only,
)
from covaria.fitting.assignment import Assignment, assign
from covaria.fitting.sources import Source, source_of
from covaria.models.classifier import first_largest
from covaria.models.priors import with_priors_by_class

BY_ROW = """answer verdict borderline nearest probability typicality candidates fits assigned
runner_up runner_up_probability probabilities typicalities distances blamed"""


class VerdictsMixin(MomentsEstimator):
    def assign(self, X: Any, alpha: float | None = None) -> Assignment:
        """Say which classes each row could belong to, which is likeliest, and how sure that is.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The rows. NaN cells count as not measured.
        alpha : float or None, default=None
            A class is ruled out where the row's typicality is below this. None is a detector's
            own, or for a loaded model the value that `classify` was given, or else 0.01.

        Returns
        -------
        Assignment
            Each row's `verdict`, `candidates`, `probability` and `typicality`. For a Dask
            collection these are lazy arrays, and `to_frame()` is a Dask frame.
        """
        if alpha is None:
            saved = self._fitted.saved
            alpha = getattr(self, "alpha", 0.01 if saved is None else saved.default_alpha)
        if is_chunked(X):
            example = assign(self._model, self._probe(X).astype(np.float64), alpha)
            judge = partial(self._snapshot().assign, alpha=alpha)
            return cast(Assignment, LazyAssignment(judge, X, example))
        found = assign(self._model, to_host(self._values(X)).astype(np.float64), alpha)
        return found.holding(self._unseen_detections(X))


@dataclass(frozen=True, eq=False, repr=False)
class LazyAssignment:
    """The `Assignment` of a Dask collection. Each result by row is a lazy array."""

    _judge: Any
    _table: Any
    _example: Assignment

    @property
    def classes(self) -> Labels:
        return self._example.classes

    def __getattr__(self, name: str) -> Any:
        if name not in BY_ROW.split():
            raise AttributeError(f"A lazy Assignment has no {name!r}. Call compute() first.")
        judge, example = self._judge, _array_of(name, self._example)
        return map_chunks(lambda chunk: _array_of(name, judge(chunk)), self._table, example)

    def to_frame(self) -> Any:
        """A Dask frame. `id` is a frame's index, or the number of an array's row, from 1."""
        example = self._example.to_frame().to_pandas()
        return map_frames(partial(_frame_of, self._judge), self._table, example)

    def compute(self, **options: Any) -> Assignment:
        """The `Assignment` of all the rows, which must fit in memory."""
        return cast(Assignment, self._judge(self._table.compute(**options)))


def _array_of(name: str, found: Assignment) -> Any:
    result = getattr(found, name)
    return np.fromiter(result, object) if isinstance(result, list) else result


def _frame_of(judge: Any, chunk: Any) -> Any:
    return judge(chunk).to_frame(chunk.index).to_pandas().set_axis(chunk.index)


def check_labels(y: Any) -> None:
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)


def check_discrete(rows: Rows) -> Rows:
    if rows.classes is not None and rows.classes.dtype.kind == "f" and (rows.classes % 1).any():
        raise InputError(
            f"Unknown label type: continuous ({listing(rows.classes, 3)}). Labels must name "
            f"classes."
        )
    return rows


def labelled_source(X: Any, y: Any, sample_weight: Any = None, replicates: Any = None) -> Source:
    check_labels(y)
    return source_of(X, y, sample_weight, replicates, check_discrete)


class BaseClassifier(ClassifierMixin, VerdictsMixin):
    def _fit(self, X: Any, y: Any, sample_weight: Any = None, replicates: Any = None) -> Self:
        return self._fit_source(labelled_source(self._accepted(X), y, sample_weight, replicates))

    @property
    def classes_(self) -> Labels:
        """The labels, in the order of the columns of every result."""
        state = self._fitted
        known = self._shown_moments.classes
        is_whole = state.classes is None or (known is not None and len(known) == len(state.classes))
        return read_only(known if is_whole else state.classes)

    def _widened(self, columns: NDArray[Any], fill: float) -> NDArray[Any]:
        """Add a column for each class that `partial_fit` was told of but has not seen."""
        announced = self._fitted.classes
        if announced is None or len(announced) == columns.shape[-1]:
            return columns
        wide = np.full((*columns.shape[:-1], len(announced)), fill)
        wide[..., announced.searchsorted(classes_of(self.moments_))] = to_host(columns)
        return cast(NDArray[Any], on_device_of(wide, columns))

    @property
    def means_(self) -> Floats:
        """Each class's mean."""
        return self._shown(self._widened(self.moments_.means.T, np.nan).T)

    @property
    def _metric(self) -> Any:
        return self._final.metric

    @property
    def shrinkage_(self) -> float | Floats:
        """The amount used: one number, or one for each class that has a covariance of its own."""
        metric = self._metric
        if len(metric.maps) == 1:
            return float(metric.shrinkage[0])
        return self._shown(self._widened(metric.shrinkage[metric.groups], np.nan))

    @by_rows
    def predict(self, X: Any) -> Labels:
        """Name each row's likeliest class, even where it fits none.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            Labels from `classes_`. For rows on a device, labels that are text come on the host.
        """
        model = self._model
        classes = model.classes
        labels: Labels = (
            model.scores(X, lambda scores: classes.take(first_largest(scores)))
            if on_host(X)
            else labels_at(classes, model.nearest(X))
        )
        return labels

    @by_rows
    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class. Higher is likelier.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_classes), or (n_samples,)
            With two classes, the second's score less the first's.
        """
        scores = self._widened(self._model.scores(X), -np.inf)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @by_rows
    def distances(self, X: Any) -> Floats:
        """Measure how far each row lies from each class.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_classes)
            Squared distances, by the method's own measure: for most, that of Mahalanobis.
        """
        return self._widened(self._model.distances(X), np.inf)

    @checks_detections
    @by_rows
    def typicality(self, X: Any) -> Floats:
        """Test each row against each class.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_classes)
            The chance that a true member of the class lies at least as far out as the row.
        """
        return self._widened(self._model.typicality(X), 0.0)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict`.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows. Give new ones: accuracy on the fitted rows is optimistic.
        y : array of shape (n_samples,)
            Their true classes.
        sample_weight : array of shape (n_samples,) or None, default=None
            How much each row counts.

        Returns
        -------
        float
            The share of the rows, or of their weight, that is labelled as in `y`.
        """
        check_labels(y)
        X = self._model_columns(X)
        self._check_names(X)
        # One pass over rows and labels together keeps them paired in a shuffled Dask frame.
        source = source_of(self._batch(X), y, sample_weight, check=check_discrete)
        right, total = source.total(partial(_hits, self._snapshot()))
        return float(right / total)


def _hits(classifier: BaseClassifier, rows: Rows) -> Floats:
    """The total weight of the correctly predicted rows, and of all rows."""
    check_some_weight(rows.weights)
    predicted, labels = to_host(classifier.predict(rows.values)), cast(Labels, rows.classes)
    if isinstance(predicted[0], str) != isinstance(labels[0], str):
        raise InputError(
            f"The labels are {listing(labels, 3)}, but the classes are "
            f"{listing(classifier.classes_, 3)}: one are text, and the others numbers."
        )
    weights = rows.frequencies
    return np.array([weights[predicted == labels[rows.codes]].sum(), weights.sum()])


class ProbabilitiesMixin(BaseClassifier):
    @by_rows
    def predict_proba(self, X: Any) -> Floats:
        """Give each row's posterior probabilities, supposing that it is in one of the classes.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_classes)
            In the order of `classes_`. Each row sums to 1.
        """
        return self._widened(self._model.probabilities(X), 0.0)

    @by_rows
    def predict_log_proba(self, X: Any) -> Floats:
        """Give the logarithm of `predict_proba`, which is exact also where that rounds to zero.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._widened(self._model.log_probabilities(X), -np.inf)


class PriorsMixin(ProbabilitiesMixin):
    @property
    def priors_(self) -> Floats:
        """Each class's prior probability."""
        return self._shown(self._widened(self._final.priors, 0.0))


class FromMomentsMixin(FitMomentsMixin, BaseClassifier):
    """`fit` and `partial_fit` for methods that need only moments."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes, in one pass over the rows.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The reference rows.
        y : array of shape (n_samples,)
            Each row's class.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows to any earlier fit.

        Parameters
        ----------
        X : array, frame or Dask collection of shape (n_samples, n_features)
            The batch, of any size.
        y : array of shape (n_samples,)
            Each row's class, which may be a new one.
        classes : array or None, default=None
            All the classes, so that results have a column for each from the start.
        sample_weight : array of shape (n_samples,) or None, default=None
            A weight of w counts as w copies of its row.

        Returns
        -------
        self
        """
        if getattr(self, "covariance_estimator", None) is not None:
            raise InputError("covariance_estimator needs all the rows at once. Use `fit`.")
        pipeline = self._pipeline()
        announced = self._fitted.classes if self.__sklearn_is_fitted__() else None
        if classes is not None:
            announced = encode(classes, len(off_device(classes)))[0]
        if announced is not None:
            pipeline = replace(pipeline, method=with_priors_by_class(pipeline.method, announced))
        state = self._extended(pipeline, labelled_source(self._batch(X), y, sample_weight))
        if announced is not None and (
            strangers := {*np.asarray(state.moments.classes).tolist()} - {*announced.tolist()}
        ):
            raise InputError(f"The labels {listing(strangers)} are not among `classes`.")
        self._state = replace(state, classes=announced)
        return self
