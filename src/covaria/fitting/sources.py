"""Where rows come from. A fit can only ask a source for a sum over its batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from covaria.core.arrays.chunked import is_chunked, reduce_chunks
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError

Total = TypeVar("Total")


class Source(ABC):
    @property
    def held(self) -> Rows | None:
        """All the rows, where they are in memory."""
        return None

    @abstractmethod
    def total(self, measure: Callable[[Rows], Total]) -> Total:
        """The sum of `measure` over the batches: one pass."""


@dataclass(frozen=True)
class HeldRows(Source):
    rows: Rows

    @property
    def held(self) -> Rows:
        return self.rows

    def total(self, measure: Callable[[Rows], Total]) -> Total:
        return measure(self.rows)


@dataclass(frozen=True)
class DaskRows(Source):
    X: Any
    y: Any
    weights: Any
    check: Callable[[Rows], Rows]

    def total(self, measure: Callable[[Rows], Total]) -> Total:
        check = self.check  # The workers must not be sent the collection itself.
        return reduce_chunks(lambda rows: measure(check(rows)), self.X, self.y, self.weights)


def source_of(
    X: Any,
    y: Any = None,
    weights: Any = None,
    replicates: Any = None,
    check: Callable[[Rows], Rows] = lambda rows: rows,
) -> Source:
    """For arrays, frames and Dask collections. `check` may refuse a batch."""
    if not is_chunked(X):
        return HeldRows(check(Rows.of(X, y, weights, replicates)))
    if replicates is not None:
        raise InputError("`replicates` needs rows in memory, not a Dask collection.")
    return DaskRows(X, y, weights, check)
