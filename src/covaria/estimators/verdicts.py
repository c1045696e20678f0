"""`assign`, for rows in memory and for Dask collections."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.chunked import is_chunked, map_chunks, map_frames
from covaria.core.types import Labels
from covaria.estimators.base import MomentsEstimator
from covaria.fitting.assignment import Assignment, assign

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
        return found.holding(self._foreign(X))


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
        on_chunk = partial(_of_chunk, name, self._judge)
        return map_chunks(on_chunk, self._table, _array_of(name, self._example))

    def to_frame(self) -> Any:
        """A Dask frame. `id` is a frame's index, or the number of an array's row, from 1."""
        example = self._example.to_frame().to_pandas()
        return map_frames(partial(_frame_of, self._judge), self._table, example)

    def compute(self, **options: Any) -> Assignment:
        """The `Assignment` of all the rows, which must fit in memory."""
        return cast(Assignment, self._judge(self._table.compute(**options)))


def _of_chunk(name: str, judge: Any, chunk: Any) -> Any:
    return _array_of(name, judge(chunk))


def _array_of(name: str, found: Assignment) -> Any:
    result = getattr(found, name)
    return np.fromiter(result, object) if isinstance(result, list) else result


def _frame_of(judge: Any, chunk: Any) -> Any:
    return judge(chunk).to_frame(chunk.index).to_pandas().set_axis(chunk.index)
