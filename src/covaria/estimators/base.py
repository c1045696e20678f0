"""What the estimators share: the fitted state, and the check of new rows against it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.chunked import is_chunked, map_chunks
from covaria.core.arrays.inputs import as_matrix, column_names
from covaria.core.errors import InputError, listing
from covaria.core.moments.backlog import Backlog
from covaria.core.moments.moments import Moments
from covaria.core.types import Array, Labels

if TYPE_CHECKING:
    from covaria.tables.columns.plan import Preparation

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(eq=False)
class State:
    """Replaced whole by each fit, so that one that fails leaves the estimator as it was."""

    recipe: Any
    backlog: Backlog
    model: Any = None  # `partial_fit` leaves the solving until an answer is asked for
    preparation: "Preparation | None" = None  # from a model that the command line saved
    classes: Labels | None = None  # announced to `partial_fit`

    @property
    def moments(self) -> Moments:
        return self.backlog.moments


class MomentsEstimator(BaseEstimator):
    """An estimator's parameters are the fields of its recipe."""

    _recipe_type: ClassVar[Any]

    def _recipe(self) -> Any:
        given = vars(self)
        names = self._recipe_type.__dataclass_fields__
        return self._recipe_type(**{name: given[name] for name in names if name in given})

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
            state.model = state.recipe.fit(state.moments)
        return state.model

    @property
    def moments_(self) -> Moments:
        return self._fitted.moments

    @property
    def n_features_in_(self) -> int:
        return self._fitted.backlog.width

    @property
    def feature_names_in_(self) -> Labels:
        if (names := self._fitted.backlog.features) is None:
            raise AttributeError("The columns had no names.")
        return np.array(names, dtype=object)

    def _keep(self, recipe: Any, model: Any) -> Self:
        self._state = State(recipe, Backlog(model.moments), model)
        return self

    def _fit_moments(self, moments: Moments) -> Self:
        if not isinstance(moments, Moments):
            raise InputError(f"Expected Moments.of(X, y), not a {type(moments).__name__}.")
        recipe = self._recipe()
        return self._keep(recipe, recipe.fit(moments))

    def _add(self, moments: Moments, recipe: Any, classes: Labels | None = None) -> Self:
        if not self.__sklearn_is_fitted__():
            self._state = State(recipe, Backlog(moments), classes=classes)
            return self
        return self._go_on(Backlog(self._state.moments + moments), recipe, classes)

    def _go_on(self, backlog: Backlog, recipe: Any, classes: Labels | None = None) -> Self:
        self._state = State(recipe, backlog, None, self._state.preparation, classes)
        return self

    def _batch(self, X: Any) -> Any:
        """Rows for `partial_fit`, checked against any that came before."""
        return self._values(X) if self.__sklearn_is_fitted__() and not is_chunked(X) else X

    def _check_names(self, X: Any) -> None:
        given, known = column_names(X), self._fitted.backlog.features
        if given != known and given is not None and known is not None:
            # Its message lists the unseen, missing or reordered names, as users of it expect.
            if not is_chunked(X):
                validate_data(self, X, reset=False, skip_check_array=True)
            raise InputError(
                f"Give the columns {listing(known)} in the same order, not {listing(given)}."
            )

    def _values(self, X: Any) -> Array:
        state = self._fitted
        if state.preparation is not None and (given := column_names(X)) is not None:
            if missing := [name for name in state.preparation.features if name not in given]:
                raise InputError(f"The model needs the columns {listing(missing)}.")
            X = X[list(state.preparation.features)]
        if type(X) is not np.ndarray:
            self._check_names(X)
        values = as_matrix(X)[0]
        if values.shape[1] != state.backlog.width:
            raise InputError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{state.backlog.width} features as input. Give the columns that it was fitted on."
            )
        if state.preparation is not None and state.preparation.log:
            values = to_host(values).astype(np.float64)
            for row, column in np.argwhere(values < 0)[:1]:
                raise InputError(
                    f"This model takes logarithms, but row {row}, column "
                    f"{state.preparation.features[column]!r} is negative."
                )
            return state.preparation.logarithms(values)
        return values


def by_rows(method: Method) -> Method:
    """The method gets checked values. Given a Dask collection, it returns a lazy array."""

    @functools.wraps(method)
    def checked(self: MomentsEstimator, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_chunked(X):
            return method(self, self._values(X), *args, **kwargs)
        self._check_names(X)
        single = not hasattr(X, "columns") and X.dtype == np.float32
        on_chunk = functools.partial(_call, checked, self, args, kwargs)
        row = np.ones((1, X.shape[-1]), np.float32 if single else np.float64)
        return map_chunks(on_chunk, X, on_chunk(row))

    return cast(Method, checked)


def _call(method: Callable[..., Any], estimator: Any, args: Any, kwargs: Any, chunk: Any) -> Any:
    return method(estimator, chunk, *args, **kwargs)


def read_only(array: Any) -> NDArray[Any]:
    """A view for users to read, which cannot change the model."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
