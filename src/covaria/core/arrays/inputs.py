"""Convert arrays and frames to a matrix with column names. Errors name the bad cell."""

from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from covaria.core.arrays.blocks import block_rows, is_device_array, on_host, to_host
from covaria.core.arrays.stand_ins import Columns, Sparse, StandIn, polars_values
from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.types import Array, Floats

Names: TypeAlias = tuple[str, ...] | None
# A frame at least this large is read in place; a smaller one is quicker to convert.
IN_PLACE_ROWS, IN_PLACE_VALUES = 20_000, 2_000_000
LARGEST = 1e150


class NotNumericError(InputError, TypeError):
    """A cell that is not a number. NumPy and scikit-learn report that as a TypeError."""


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def column_names(table: Any) -> Names:
    """A frame's column names, if all are text."""
    if not hasattr(type(table), "columns"):
        return None
    columns = table.column_names if library_of(table) == "pyarrow" else table.columns
    names = tuple(columns if isinstance(columns, list) else np.asarray(columns).tolist())
    are_text = library_of(table) == "polars" or all(isinstance(name, str) for name in names)
    return names if names and are_text else None


def column_label(column: int, names: Sequence[str] | None) -> str:
    return f"column {column}" if names is None else f"column {names[column]!r}"


def accept_sparse(table: Any) -> Any:
    """Let a SciPy sparse matrix through `as_matrix`. Anything else is returned as it is."""
    if not hasattr(type(table), "tocsr"):
        return table
    _check_shape(tuple(table.shape))
    _refuse_complex(table.dtype.name)
    return Sparse(table)


def as_matrix(table: Any) -> tuple[Array, Names]:
    """The numbers of `table`, rows by columns and uncopied where possible, and its column names.

    Integers are widened, and NaN and infinity found, later and block by block.
    """
    names = None
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.char in "fd":
        return table, names
    if type(table) is not np.ndarray:
        names = column_names(table)
        table = _unwrapped(table)
    _check_shape(tuple(table.shape))
    _refuse_complex(table.dtype.type.__name__ if on_host(table) else str(table.dtype))
    if on_host(table) and (table.dtype.kind not in "fiub" or table.dtype.itemsize > 8):
        table = _parsed(table, names)
    return table, names


def _refuse_complex(type_name: str) -> None:
    if "complex" in type_name:
        raise InputError("Complex data not supported: pass the real and imaginary parts apart.")


def _unwrapped(table: Any) -> Array:
    library = library_of(table)
    if isinstance(table, StandIn):
        return table
    if library in ("pandas", "polars") and hasattr(type(table), "columns"):
        return _frame_values(table, library)
    if hasattr(table, "tocsr"):
        raise NotNumericError(
            "A sparse matrix is not supported here, only by PCA and LinearDiscriminantAnalysis. "
            "Reduce it with one of them first, or pass X.toarray()."
        )
    if isinstance(table, np.ma.MaskedArray):
        return np.ma.filled(table.astype(float), np.nan)
    if is_device_array(table):
        return table.detach() if hasattr(table, "detach") else table
    try:
        return np.asarray(table)
    except ValueError as error:
        raise InputError(f"The rows must all have the same length: {error}") from error


def _frame_values(frame: Any, library: str) -> Array:
    count, width = frame.shape
    is_large = count >= IN_PLACE_ROWS and count * width >= IN_PLACE_VALUES
    if library == "polars":
        kinds: set[Any] = {*map(type, frame.dtypes)}
        if not all(kind.is_numeric() for kind in kinds):
            # Polars would turn dates into numbers silently.
            return np.array(frame.rows(), dtype=object).reshape(count, width)
        single = all(kind.__name__ == "Float32" for kind in kinds)
        columns = Columns(frame, single)
        return columns if is_large else polars_values(frame, columns.dtype)
    if (
        is_large
        and all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in frame.dtypes)
        # A frame that is backed by a single array gives views of it, and needs no stand-in.
        and not np.may_share_memory(frame.iloc[:2].to_numpy(), frame.iloc[:2].to_numpy())
    ):
        return Columns(frame, all(kind == np.float32 for kind in frame.dtypes))
    return frame.to_numpy()


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"Expected a table of rows by columns, but got an array of shape {shape}. Reshape your "
            "data: X.reshape(1, -1) is one row, and X.reshape(-1, 1) is one column."
        )
    if 0 in shape:
        missing = "sample" if shape[0] == 0 else "feature"
        raise InputError(
            f"The table has 0 {missing}(s) (shape={shape}) while a minimum of 1 is required. "
            "Check the filter that made it."
        )


def _parsed(cells: Array, names: Names) -> Floats:
    if cells.dtype.kind in "mM":
        raise NotNumericError("The table holds dates or durations. Convert them to numbers.")
    try:
        return np.asarray(cells, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(cells.shape)
    for (row, column), cell in np.ndenumerate(cells):
        try:
            values[row, column] = np.nan if cell is None or str(cell) == "<NA>" else float(cell)
        except (TypeError, ValueError) as error:
            raise NotNumericError(
                f"Row {row}, {column_label(column, names)} holds {str(cell)!r}, which is not a "
                f"number ({error}). Correct the cell, or leave the column out."
            ) from None
    return values


def refuse_non_finite(values: Array, names: Names = None) -> NoReturn:
    """Name the cell that made a result NaN or infinite."""
    start = 0
    if isinstance(values, Sparse):
        entry = np.append(~(np.abs(values.matrix.data) < np.float64(LARGEST)), True).argmax()
        start = int(values.matrix.indptr.searchsorted(entry, "right")) - 1
    for span in spans(values.shape[0], block_rows(values, 8 * values.shape[1], 16), start):
        block = to_host(values[span, ...]).astype(np.float64)
        for row, column in np.argwhere(~(np.abs(block) < LARGEST))[:1]:
            value = block[row, column]
            held = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
            held += ", which is too large to square," if np.isfinite(value) else ""
            raise InputError(
                f"The input holds {held} in row {span.start + row}, "
                f"{column_label(column, names)} (counting from 0). "
                "Correct the value, or leave the row out."
            )
    raise InputError("The values are too large for their type to square. Rescale the columns.")


def as_weights(weights: Any, count: int) -> Floats | None:
    if weights is None:
        return None
    values = np.asarray(to_host(weights), dtype=np.float64)
    if values.ndim == 0:
        values = np.full(count, values)
    if values.shape != (count,):
        raise InputError(f"Give one weight for each of the {count} rows, not {values.shape}.")
    if not (values.min() >= 0 and np.isfinite(values.max())):
        row = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[0]
        raise InputError(f"Row {row} has the weight {values[row]}. Weights must be 0 or more.")
    return values


def check_some_weight(weights: Floats | None) -> None:
    if weights is not None and not weights.any():
        raise InputError("Every weight is zero. At least one row must count.")
