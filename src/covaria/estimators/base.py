"""What the estimators share: the fitted state, and the check of new rows against it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from covaria.core.arrays.chunked import is_chunked, map_chunks
from covaria.core.arrays.inputs import Names, as_matrix, column_names
from covaria.core.errors import InputError, listing
from covaria.core.moments.backlog import Backlog
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Array, Labels
from covaria.fitting.fit import fit
from covaria.fitting.sources import Source
from covaria.models.calibration import calibrated_by_refitting
from covaria.models.pipeline import Fitted, Pipeline, measured, transformed
from covaria.steps.registry import steps_of
from covaria.steps.step import Transform

if TYPE_CHECKING:
    from covaria.tables.columns.features import Preparation

Function = TypeVar("Function", bound=Callable[..., Any])
# For each method, the estimator as which its saved models load.
ESTIMATORS: dict[type, type["MomentsEstimator"]] = {}


@dataclass(eq=False)
class State:
    """Replaced whole by each fit, so that one that fails leaves the estimator as it was."""

    pipeline: Pipeline[Any]
    transforms: tuple[Transform, ...]
    backlog: Backlog  # of the transformed rows
    model: Any  # `partial_fit` leaves the solving until an answer is asked for
    features: Names
    width: int
    preparation: "Preparation | None" = None  # from a model of a table's file
    classes: Labels | None = None  # announced to `partial_fit`

    @classmethod
    def of(cls, fitted: Fitted[Any]) -> Self:
        backlog = Backlog(Summary.of_moments(fitted.model.moments))
        return cls(
            fitted.pipeline, fitted.transforms, backlog, fitted.model, fitted.features, fitted.width
        )

    @property
    def moments(self) -> Moments:
        return self.backlog.summary.moments


class MomentsEstimator(BaseEstimator):
    """An estimator's parameters are the fields of its method, and the steps of `preprocess`."""

    _method_type: ClassVar[Any]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_method_type" in vars(cls):
            ESTIMATORS.setdefault(cls._method_type, cls)

    def _pipeline(self) -> Pipeline[Any]:
        given, names = vars(self), self._method_type.__dataclass_fields__
        method = self._method_type(**{name: given[name] for name in names if name in given})
        return Pipeline(method, steps_of(given["preprocess"]))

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
    def _model(self) -> Any:
        state = self._fitted
        if state.model is None:
            summary = state.backlog.summary
            state.model = calibrated_by_refitting(state.pipeline.final.fit(summary), summary)
        return state.model

    @property
    def _final(self) -> Any:
        """The model after any projection, whose columns the fitted attributes describe."""
        return getattr(self._model, "final", self._model)

    @property
    def moments_(self) -> Moments:
        return self._fitted.moments

    @property
    def n_features_in_(self) -> int:
        return self._fitted.width

    @property
    def feature_names_in_(self) -> Labels:
        if (names := self._fitted.features) is None:
            raise AttributeError("The columns had no names.")
        return np.array(names, dtype=object)

    def _fit_source(self, source: Source) -> Self:
        self._state = State.of(fit(self._pipeline(), source))
        return self

    def _fit_moments(self, moments: Moments) -> Self:
        if not isinstance(moments, Moments):
            raise InputError(f"Expected Moments.of(X, y), not a {type(moments).__name__}.")
        if (pipeline := self._pipeline()).transforming:
            raise InputError("`preprocess` transforms rows, so moments alone are not enough.")
        model = pipeline.final.fit_moments(moments)
        self._state = State.of(Fitted(pipeline, (), model, moments.features, moments.width))
        return self

    def _extended(self, pipeline: Pipeline[Any], source: Source) -> State:
        """The state after one more batch. Transforms stay as the first fit left them."""
        if not self.__sklearn_is_fitted__():
            if pipeline.transforming:
                return State.of(fit(pipeline, source))
            summary = source.total(pipeline.summarise)
            return State(
                pipeline,
                (),
                Backlog(summary),
                None,
                summary.moments.features,
                summary.moments.width,
            )
        state = self._state
        summary = source.total(partial(measured, state.transforms, pipeline.final.summarise))
        return replace(
            state, pipeline=pipeline, backlog=Backlog(state.backlog.summary + summary), model=None
        )

    def _batch(self, X: Any) -> Any:
        """Rows for `partial_fit`, checked against any that came before."""
        return self._checked(X) if self.__sklearn_is_fitted__() and not is_chunked(X) else X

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
        """Rows as the model takes them."""
        return transformed(self._fitted.transforms, self._checked(X))

    def _picked(self, X: Any) -> Any:
        state = self._fitted
        if state.preparation is not None and (given := column_names(X)) is not None:
            if missing := [name for name in state.preparation.features if name not in given]:
                raise InputError(f"The model needs the columns {listing(missing)}.")
            return X[list(state.preparation.features)]
        return X

    def _checked(self, X: Any) -> Array:
        state, X = self._fitted, self._picked(X)
        if type(X) is not np.ndarray:
            self._check_names(X)
        values = as_matrix(X)[0]
        if values.shape[1] != state.width:
            raise InputError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{state.width} features as input. Give the columns that it was fitted on."
            )
        return values


def by_rows(method: Function) -> Function:
    """The method gets checked values. Given a Dask collection, it returns a lazy array."""

    @wraps(method)
    def checked(self: MomentsEstimator, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_chunked(X):
            return method(self, self._values(X), *args, **kwargs)
        self._check_names(X)
        single = not hasattr(X, "columns") and X.dtype == np.float32
        on_chunk = partial(_call, checked, self, args, kwargs)
        row = np.ones((1, X.shape[-1]), np.float32 if single else np.float64)
        return map_chunks(on_chunk, X, on_chunk(row))

    return cast(Function, checked)


def _call(method: Callable[..., Any], estimator: Any, args: Any, kwargs: Any, chunk: Any) -> Any:
    return method(estimator, chunk, *args, **kwargs)


def read_only(array: Any) -> NDArray[Any]:
    """A view for users to read, which cannot change the model."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
