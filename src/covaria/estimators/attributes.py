"""Fitted attributes that users may assign, or change in place, although models are frozen.

A user is shown a copy of each array. Before each use of the model the copies are compared with
their originals, and any changes give a new model.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from covaria.core.arrays.blocks import to_host
from covaria.core.errors import InputError
from covaria.core.types import Array, Floats

Value = TypeVar("Value")
Given = Mapping[str, Any]


class Copy(NamedTuple):
    shown: Array
    original: NDArray[Any]
    model: Any  # the model that it was read from


class Edits:
    """The user's changes to one fit's attributes, and the copies that the user was shown."""

    def __init__(self, given: Given | None = None) -> None:
        self._given = given or {}  # replaced whole, so its identity tells whether it has changed
        self._copies: dict[str, Copy] = {}
        self._result: tuple[Given | None, Any, Any] = None, None, None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy keeps the changes so far, but shares no array with the user."""
        return Edits, (self.given,)

    @property
    def given(self) -> Given:
        """The values that were assigned or changed, by attribute, with the latest last."""
        for name, (shown, original, model) in tuple(self._copies.items()):
            if not _same(now := to_host(shown), original):
                self._note(name, now.copy())
                self._copies[name] = Copy(shown, self._given[name], model)
        return self._given

    def assign(self, name: str, value: Any) -> None:
        copy = self._copies.get(name)
        if copy is None or value is not copy.shown:
            self._copies.pop(name, None)
        if isinstance(value, list | tuple) or np.ndim(value):
            value = to_host(value).copy()
        self._note(name, value)

    def _note(self, name: str, value: Any) -> None:
        others = {key: given for key, given in self._given.items() if key != name}
        self._given = {**others, name: value}

    def applied(self, model: Any, edit: Callable[[Any, Given], Any]) -> Any:
        """The model with the changes applied by `edit`, cached until either changes."""
        if not (given := self.given):
            return model
        if self._result[0] is not given or self._result[1] is not model:
            self._result = given, model, edit(model, given)
        return self._result[2]

    def read(self, name: str, model: Any, compute: Callable[[], Any], place: Any) -> Any:
        """An attribute's value. It is recomputed if `model` changed; `place` picks its device."""
        copy = self._copies.get(name)
        if copy and (copy.model is model or name in self._given):
            return copy.shown
        value = self._given[name] if name in self._given else compute()
        if not isinstance(value, np.ndarray):
            return value
        shown = copy.shown if copy and _same(value, copy.original) else place(value.copy())
        self._copies[name] = Copy(shown, value, model)
        return shown


def _same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Bit for bit, so that NaN equals NaN."""
    if first.shape != second.shape:
        return False
    if first.size < 4096 or first.dtype.kind != "f":
        return first.tobytes() == second.tobytes()
    return np.array_equal(first.view(f"u{first.itemsize}"), second.view(f"u{second.itemsize}"))


class Assignable(Generic[Value]):
    """Declares a fitted attribute, as `property` does."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    @overload
    def __get__(self, estimator: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, estimator: object, owner: type | None = None) -> Value: ...
    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        drafts = vars(estimator).get("_drafts", {})
        if self._name in drafts and not estimator.__sklearn_is_fitted__():
            return drafts[self._name]
        read = partial(estimator._edits.read, self._name, estimator._edited_so_far)
        if self._name == "classes_":  # Labels keep their type, and stay on the host.
            return read(lambda: self._compute(estimator), np.asarray)
        place = estimator._on_input_device
        return read(lambda: estimator._in_input_type(self._compute(estimator)), place)

    def __set__(self, estimator: Any, value: Any) -> None:
        estimator._assign(self._name, value)


def numbers(given: Given, name: str, default: Any, *shape: int | None) -> Floats:
    """An assigned value, checked, or else the default. None in `shape` is any length."""
    if name not in given:
        return default  # type: ignore[no-any-return]
    try:
        values: Floats = to_host(given[name]).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} was given values that are not numbers.") from None
    if values.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, values.shape, strict=True)
    ):
        wanted = " x ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{name} must be {wanted or 'one number'}, not of shape {values.shape}.")
    # A class with a prior of 0 has an infinite intercept.
    if np.isnan(values).any() or (name != "intercept_" and np.isinf(values).any()):
        raise InputError(f"{name} was given NaN or infinity.")
    return values
