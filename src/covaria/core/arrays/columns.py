"""A large frame, left where it lies and converted a block of rows at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Columns:
    """Stands in for a matrix, so that a pandas or Polars frame of numbers is never copied whole."""

    ndim = 2

    def __init__(self, frame: Any, single: bool) -> None:
        self.by_row = getattr(frame, "iloc", frame)
        self.shape: tuple[int, int] = frame.shape
        self.dtype = np.dtype(np.float32 if single else np.float64)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows = index[0] if isinstance(index, tuple) else index
        return np.asarray(self.by_row[rows].to_numpy(), self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype=dtype)
