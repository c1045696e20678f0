"""Large frames and sparse matrices, which are converted to NumPy one block of rows at a time."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.core.types import Integers

# Up to this width, converting column by column is as fast as Polars' thread pool.
FEW_COLUMNS = 64
_IMPORTED_BY = os.getpid()


class StandIn:
    """A lazy matrix on the host. Indexing it gives a NumPy array.

    It is not an `ABC`, which would slow the `isinstance` check that every block gets.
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
    """Convert a frame, without Polars' thread pool in a forked child, where it deadlocks."""
    if frame.width > FEW_COLUMNS and not _may_be_forked():
        return np.asarray(frame.to_numpy(), dtype)
    return _stacked(frame.get_columns(), dtype).reshape(frame.shape)


def _stacked(columns: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.array([column.to_numpy() for column in columns], dtype).T


def _may_be_forked() -> bool:
    processes = sys.modules.get("multiprocessing")
    return os.getpid() != _IMPORTED_BY or bool(processes and processes.parent_process())


class Sparse(StandIn):
    """A SciPy sparse matrix, of which only one block of rows is dense at a time."""

    def __init__(self, matrix: Any, single: bool | None = None) -> None:
        """`single` says that the values came as float32, whatever their type is now."""
        from scipy.sparse import csr_array

        super().__init__(matrix.shape, matrix.dtype.char == "f" if single is None else single)
        self.matrix: Any = csr_array(matrix)
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()

    @property
    def nbytes(self) -> int:
        return int(self.matrix.data.nbytes + self.matrix.indices.nbytes + self.matrix.indptr.nbytes)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows, columns = index if isinstance(index, tuple) else (index, ...)
        block = self.block(rows) if isinstance(rows, slice) else self.matrix[rows]
        return np.asarray((block if columns is ... else block[:, columns]).toarray(), self.dtype)

    def block(self, rows: slice) -> Any:
        """Consecutive rows, which share the matrix's memory."""
        start, stop, step = rows.indices(len(self))
        if step != 1:
            return self.matrix[rows]
        starts = self.matrix.indptr[start : stop + 1]
        entries = slice(starts[0], starts[-1])
        parts = (self.matrix.data[entries], self.matrix.indices[entries], starts - starts[0])
        return _view(type(self.matrix), (stop - start, self.shape[1]), *parts)

    def parts(self, entries: int) -> list[slice]:
        """Ranges of rows with about `entries` nonzeros each."""
        starts = self.matrix.indptr
        marks = np.linspace(0, starts[-1], -(-int(starts[-1]) // entries) + 1)[1:-1]
        bounds = np.unique([0, *starts.searchsorted(marks), len(self)]).tolist()
        return list(map(slice, bounds[:-1], bounds[1:]))

    def take(self, index: Integers) -> "Sparse":
        """A copy in float64, to which SciPy would otherwise convert for each product."""
        taken = self.matrix[index]
        taken.data = taken.data.astype(np.float64, copy=False)
        return Sparse(taken, self.dtype == np.float32)


def transposed(block: Any) -> Any:
    from scipy.sparse import csc_array

    return _view(csc_array, block.shape[::-1], block.data, block.indices, block.indptr)


def _view(kind: Any, shape: tuple[int, int], data: Any, indices: Any, starts: Any) -> Any:
    """Wrap arrays without a copy, which SciPy's constructors would make of any slice."""
    view = kind(shape, dtype=data.dtype)
    view.data, view.indices, view.indptr = data, indices, starts
    return view


def stacked(parts: Sequence[Any]) -> Any:
    """Concatenate sets of host rows. The result is sparse if any set is."""
    if not any(isinstance(part, Sparse) for part in parts):
        return np.concatenate(parts)
    from scipy.sparse import csr_array, vstack

    blocks = [part.matrix if isinstance(part, Sparse) else csr_array(part) for part in parts]
    return Sparse(vstack(blocks, "csr"), all(part.dtype == np.float32 for part in parts))
