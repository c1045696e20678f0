"""Tables that are left where they lie, and converted a block of rows at a time."""

import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Up to this many columns, a call for each costs no more than waking Polars' threads.
FEW_COLUMNS = 64
_IMPORTED_BY = os.getpid()


class StandIn:
    """Takes the place of a matrix on the host. Indexing it gives a NumPy array.

    It is no `ABC`, since `isinstance` would then be slow, and every block is asked.
    """

    ndim = 2

    def __init__(self, shape: tuple[int, int], single: bool) -> None:
        self.shape, self.dtype = shape, np.dtype(np.float32 if single else np.float64)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype=dtype)


class Columns(StandIn):
    """A large pandas or Polars frame of numbers, which is never copied whole."""

    def __init__(self, frame: Any, single: bool) -> None:
        super().__init__(frame.shape, single)
        self.frame = frame

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows = index[0] if isinstance(index, tuple) else index
        if hasattr(type(self.frame), "iloc"):
            return np.asarray(self.frame.iloc[rows].to_numpy(), self.dtype)
        if isinstance(rows, slice):
            return polars_values(self.frame[rows], self.dtype)
        import polars as pl

        positions = pl.Series(rows, dtype=pl.get_index_type())
        return _stacked([column.gather(positions) for column in self.frame], self.dtype)


def polars_values(frame: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Polars converts a whole frame on its threads, for which a forked child would wait forever."""
    if frame.width > FEW_COLUMNS and not _may_be_forked():
        return np.asarray(frame.to_numpy(), dtype)
    return _stacked(frame.get_columns(), dtype).reshape(frame.shape)


def _stacked(columns: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.array([column.to_numpy() for column in columns], dtype).T


def _may_be_forked() -> bool:
    processes = sys.modules.get("multiprocessing")
    return os.getpid() != _IMPORTED_BY or bool(processes and processes.parent_process())
