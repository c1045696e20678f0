"""A SciPy sparse matrix as rows, of which no more than a block is ever dense."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.core.arrays.columns import StandIn
from covaria.core.types import Integers


class Sparse(StandIn):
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
        """Ranges of rows that hold about so many entries each."""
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
    """Given these arrays, SciPy's constructors would copy any that is part of a larger one."""
    view = kind(shape, dtype=data.dtype)
    view.data, view.indices, view.indptr = data, indices, starts
    return view


def stacked(parts: Sequence[Any]) -> Any:
    """Host rows, one set after another; sparse if any set is."""
    if not any(isinstance(part, Sparse) for part in parts):
        return np.concatenate(parts)
    from scipy.sparse import csr_array, vstack

    blocks = [part.matrix if isinstance(part, Sparse) else csr_array(part) for part in parts]
    return Sparse(vstack(blocks, "csr"), all(part.dtype == np.float32 for part in parts))
