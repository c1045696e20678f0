"""What the estimators share: fitting, input checks, and `transform`."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from functools import lru_cache, partial, wraps
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from covaria.core.arrays.blocks import (
    is_device_array,
    is_single,
    namespace,
    off_device,
    on_device_of,
    on_host,
    placed_like,
)
from covaria.core.arrays.chunked import is_chunked, map_chunks
from covaria.core.arrays.inputs import accept_sparse, as_matrix, column_names
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Stream, Summary
from covaria.core.types import Array, Floats, Labels
from covaria.estimators.attributes import Assignable, Edits, Given
from covaria.estimators.parameters import Constraint, check
from covaria.estimators.state import State, came_single
from covaria.fitting.fit import fit
from covaria.fitting.sources import Source
from covaria.models.pipeline import Fitted, Pipeline, measured, transformed
from covaria.steps.registry import steps_of

Function = TypeVar("Function", bound=Callable[..., Any])
# For each method, the estimator as which its saved models load.
ESTIMATORS: dict[type, type["MomentsEstimator"]] = {}


class MomentsEstimator(BaseEstimator):
    """An estimator's parameters are the fields of its method, and the steps of `preprocess`."""

    _method_type: ClassVar[Any]
    _constraints: ClassVar[dict[str, Constraint]] = {}
    _takes_sparse: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_method_type" in vars(cls):
            ESTIMATORS.setdefault(cls._method_type, cls)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse and not self.preprocess
        return tags

    def _accepted(self, X: Any) -> Any:
        """Wrap a sparse matrix, if the estimator supports one and has no `preprocess`."""
        is_welcome = self._takes_sparse and type(X) is not np.ndarray and not self.preprocess
        return accept_sparse(X) if is_welcome else X

    @classmethod
    def _pipeline_of(cls, given: dict[str, Any]) -> Pipeline[Any]:
        check(cls._constraints, given)
        given = {name: off_device(value) for name, value in given.items()}
        names = cls._method_type.__dataclass_fields__
        method = cls._method_type(**{name: given[name] for name in names if name in given})
        return Pipeline(method, steps_of(given["preprocess"]))

    def _pipeline(self) -> Pipeline[Any]:
        given = vars(self).copy()
        given.pop("_state", None)
        try:
            return _known_pipeline(cast(Any, type(self)), tuple(given), *given.values())
        except TypeError:  # A list, a dict or an array among the parameters cannot be a key.
            return self._pipeline_of(given)

    def __getstate__(self) -> dict[str, Any]:
        parts = dict(super().__getstate__())
        if "_state" in parts:
            with suppress(InputError):  # A stream may have too few rows or classes so far.
                self._solved  # noqa: B018  Solve now, while the sample is still there.
            parts["_state"] = self._state.shared(self._state.model)
            parts["_state"].edits = copy(self._state.edits)
        return parts

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy keeps the sampled rows. Models are immutable, and shared."""
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = {
            name: value.detached() if name == "_state" else deepcopy(value, memo)
            for name, value in vars(self).items()
        }
        return twin

    def compact(self) -> Self:
        """A copy that keeps only what scoring needs, to pickle or save in far less room.

        It lacks the covariance of the fitted rows, so it can take no more rows by `partial_fit`,
        and cannot score a row with missing values.

        Returns
        -------
        estimator
            Of the same class, and with the same answers.
        """
        estimator = self._snapshot()
        estimator._state = self._state.shared(self._model, compact=True)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    @property
    def _fitted(self) -> State:
        try:
            return self._state
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            ) from None

    @property
    def _solved(self) -> Any:
        """The fitted model, without the user's changes to its attributes."""
        state = self._fitted
        if state.model is None:
            state.model = state.pipeline.solved(state.stream.summary, state.earlier)
        return state.model

    @property
    def _model(self) -> Any:
        model, edits = self._solved, self._state.edits
        return model if edits is None else edits.applied(model, self._edited)

    def _edited(self, model: Any, given: Given) -> Any:
        """The model that has these values for its `Assignable` attributes."""
        return model

    @property
    def _edits(self) -> Edits:
        state = self._fitted
        if state.edits is None:
            state.edits = Edits()
        return state.edits

    def _assign(self, name: str, value: Any) -> None:
        if self.__sklearn_is_fitted__():
            self._edits.assign(name, value)
            return
        drafts = self._drafts = {**vars(self).get("_drafts", {}), name: value}
        if (fitted := self._assembled(drafts)) is not None:
            if self.preprocess:
                raise InputError("`preprocess` has to be fitted, so call `fit` before assigning.")
            self._state = State.of(fitted)
            for drafted, given in self.__dict__.pop("_drafts").items():
                setattr(self, drafted, given)

    def _assembled(self, given: Given) -> Fitted[Any] | None:
        """A model built from assigned attributes alone, if they are enough to replace a fit."""
        return None

    @property
    def _edited_so_far(self) -> Any:
        """The model from which unassigned attributes are derived, if any were assigned."""
        return self._model if self._edits.given else None

    @property
    def _shown_moments(self) -> Moments:
        """The moments, including classes or means that were assigned before a save."""
        state = self._fitted
        moments: Moments = state.moments if state.model is None else state.model.moments
        return moments

    def _in_input_type(self, value: Any) -> Any:
        is_single = isinstance(value, float | np.ndarray) and self._fitted.is_single
        return np.asarray(value, np.float32)[()] if is_single else value

    def _on_input_device(self, array: Array) -> Array:
        device = self._fitted.device
        return array if device is None else on_device_of(array, device)

    def _like_input(self, array: Floats) -> Floats:
        """In the precision of the fitted rows, and with array API dispatch on their device."""
        return cast(Floats, self._on_input_device(self._in_input_type(array)))

    def _shown(self, array: Any) -> Floats:
        """A read-only view, for an attribute that cannot be assigned."""
        return cast(Floats, self._on_input_device(read_only(self._in_input_type(array))))

    @property
    def _final(self) -> Any:
        """The model after any projection, whose columns the fitted attributes describe."""
        return getattr(self._model, "final", self._model)

    @property
    def moments_(self) -> Moments:
        """The counts, means and scatter of the rows that were fitted."""
        return self._fitted.moments

    @Assignable
    def n_features_in_(self) -> int:
        """How many columns were fitted."""
        return self._fitted.width

    @property
    def feature_names_in_(self) -> Labels:
        """The fitted columns' names. Without names, there is no such attribute."""
        if (names := self._fitted.features) is None:
            raise AttributeError("The columns had no names.")
        return np.array(names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        if not self.__sklearn_is_fitted__():
            self._assign("feature_names_in_", names)
            return
        state = self._state
        if names is not None and len(names := tuple(map(str, names))) != state.width:
            raise InputError(f"Give a name for each of the {state.width} columns.")
        state.features = names

    def _fit_source(self, source: Source) -> Self:
        return self._keep(fit(self._pipeline(), source), source)

    def _keep(self, fitted: Fitted[Any], source: Source) -> Self:
        state, rows = State.of(fitted), source.held
        if rows is not None and not on_host(rows.values) and get_config()["array_api_dispatch"]:
            state.device = on_device_of(np.zeros(0, np.float32), rows.values)
        self._state = state
        return self

    def _extended(self, pipeline: Pipeline[Any], source: Source) -> State:
        """The state after one more batch. Transforms stay as the first fit left them."""
        if not self.__sklearn_is_fitted__():
            if pipeline.transforming:
                return State.of(fit(pipeline, source))
            summary = source.total(pipeline.summarise)
            unsolved = Fitted(pipeline, (), None, summary.moments.features, summary.moments.width)
            return State.of(unsolved, summary)
        state = self._state
        measure: Callable[[Rows], Summary] = pipeline.final.summarise
        if state.transforms:
            measure = partial(measured, state.transforms, measure)
        summary = source.total(measure)
        stream = Stream(state.stream.summary + summary)
        return state.continued(pipeline, stream, came_single(summary.moments))

    def _snapshot(self) -> Self:
        """A copy for a lazy Dask result, which later fits and assignments do not affect."""
        self._model  # noqa: B018  Solved once, and not by each worker.
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = {**vars(self), "_state": self._state.detached()}
        return snapshot

    def _batch(self, X: Any) -> Any:
        """Rows for `partial_fit`, checked against any that came before."""
        is_later = self.__sklearn_is_fitted__() and not is_chunked(X)
        return self._checked(X) if is_later else self._accepted(X)

    def _check_names(self, X: Any) -> None:
        given, known = column_names(X), self._fitted.features
        if given != known and given is not None and known is not None:
            # Its message lists the unseen, missing or reordered names, as users of it expect.
            if not is_chunked(X):
                validate_data(self, X, reset=False, skip_check_array=True)
            raise InputError(
                f"Give the columns {listing(known)} in the same order, not {listing(given)}."
            )

    def _values(self, X: Any) -> Array:
        """The rows, validated and preprocessed for the model."""
        return transformed(self._fitted.transforms, self._checked(X))

    def _model_columns(self, X: Any) -> Any:
        """For a model that was fitted to a table file, select its columns from a frame."""
        state = self._fitted
        if state.preparation is not None and (given := column_names(X)) is not None:
            if missing := [name for name in state.preparation.features if name not in given]:
                raise InputError(f"The model needs the columns {listing(missing)}.")
            return X[list(state.preparation.features)]
        return X

    def _unseen_detections(self, X: Any) -> Labels:
        """For each row, a column that is detected in it but not in the references, or "".

        Such columns were left out of the fit, since the references were below the detection limit.
        """
        columns, names = self._fitted.preparation, column_names(X)
        if columns is None or not columns.undetected or names is None or is_chunked(X):
            return np.zeros(1, str)
        from covaria.tables.unknowns import detected_in

        return detected_in(X, columns)

    def _checked(self, X: Any) -> Array:
        state, X = self._fitted, self._model_columns(X)
        try:
            values, names = as_matrix(self._accepted(X))
        except InputError:
            self._check_names(X)  # A column that should not be there is the likelier fault.
            raise
        if names is not None and names != state.features:
            self._check_names(X)
        if values.shape[1] != state.width:
            self._refuse_width(values.shape[1])
        return values

    def _refuse_width(self, width: int) -> NoReturn:
        raise InputError(
            f"X has {width} features, but {type(self).__name__} is expecting "
            f"{self._state.width} features as input. Give the columns that it was fitted on."
        )

    def _probe(self, X: Any) -> Floats:
        """An example row for this Dask collection, from which to infer a result's type."""
        self._check_names(X)
        if X.shape[-1] != self._state.width:
            self._refuse_width(X.shape[-1])
        single = not (self._state.transforms or hasattr(X, "columns")) and X.dtype == np.float32
        return self._state.moments.mean[None].astype(np.float32 if single else np.float64)


class FitMomentsMixin(MomentsEstimator):
    def fit_moments(self, moments: Moments) -> Self:
        """Fit from the rows' moments in place of the rows.

        Parameters
        ----------
        moments : Moments
            `Moments.of(X, y)`, or a sum of such. Only a classifier needs `y`.

        Returns
        -------
        self
        """
        if not isinstance(moments, Moments):
            raise InputError(f"Expected Moments.of(X, y), not a {type(moments).__name__}.")
        if (pipeline := self._pipeline()).transforming:
            raise InputError("`preprocess` transforms rows, so moments alone are not enough.")
        model = pipeline.final.fit_moments(moments)
        self._state = State.of(Fitted(pipeline, (), model, moments.features, moments.width))
        return self


@lru_cache(maxsize=64, typed=True)
def _known_pipeline(kind: Any, names: tuple[str, ...], *values: Any) -> Pipeline[Any]:
    """Checking the parameters takes a tenth of a small fit, and searches repeat them."""
    if any(map(is_device_array, values)):
        raise TypeError("A tensor is hashed by its identity, and its values may change.")
    return cast(Pipeline[Any], kind._pipeline_of(dict(zip(names, values, strict=True))))


def by_rows(method: Function) -> Function:
    """Decorate a method of rows: validate the input, and return the same kind of array.

    For a Dask collection, the result is a lazy array.
    """

    @wraps(method)
    def checked(self: MomentsEstimator, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray:  # For one row, each further call counts.
            return method(self, self._values(X), *args, **kwargs)
        if not is_chunked(X):
            return placed_like(method(self, self._values(X), *args, **kwargs), X)
        example = method(self, self._probe(X), *args, **kwargs)
        snapshot = self._snapshot()
        return map_chunks(lambda chunk: checked(snapshot, chunk, *args, **kwargs), X, example)

    return cast(Function, checked)


def checks_detections(typicality: Function) -> Function:
    """Decorate `typicality` so that it is 0 for the rows that `_unseen_detections` flags."""

    @wraps(typicality)
    def checked(self: MomentsEstimator, X: Any) -> Any:
        found = typicality(self, X)
        if (is_foreign := self._unseen_detections(X) != "").any():
            found[is_foreign] = 0
        return found

    return cast(Function, checked)


def for_output(transformer: Any, result: Array) -> Array:
    """Move the result to the host, if `set_output` will make a frame of it."""
    if not is_device_array(result):
        return result
    chosen = getattr(transformer, "_sklearn_output_config", {})
    kind = chosen.get("transform", get_config()["transform_output"])
    return result if kind == "default" else off_device(result)


def in_precision_of(values: Array, result: Array) -> Floats:
    xp = namespace(result)
    return cast(Floats, xp.astype(result, xp.float32, copy=False) if is_single(values) else result)


def read_only(array: Any) -> NDArray[Any]:
    """A view for users to read, which cannot change the model."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


class FeaturesMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any) -> Floats:
        """Project the rows on the fitted components or discriminant axes.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_components)
            Each row's scores. `get_feature_names_out` names the columns.
        """
        scores: Floats = for_output(self, self._transform(X))
        return scores

    @by_rows
    def _transform(self, X: Any) -> Any:
        return self._model.transform(X)

    if TYPE_CHECKING:

        def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Floats:
            """`fit`, and then `transform` of the same rows."""

    @property
    def _n_features_out(self) -> int:
        return len(self._final.feature_kernel.rows)
