"""Dask arrays and frames: map the scan over the chunks, merge in a tree, and keep results lazy."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from covaria.core.arrays.inputs import library_of
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError

Total = TypeVar("Total")
FAN_IN = 8


def is_chunked(table: Any) -> bool:
    return type(table) is not np.ndarray and library_of(table) == "dask"


def _whole_rows(table: Any) -> Any:
    """An array whose chunks split the columns is joined along them."""
    if table.ndim != 2:
        raise InputError(f"Expected a table of rows by columns, but got {table.ndim} dimensions.")
    return table if hasattr(table, "columns") or table.numblocks[1] == 1 else table.rechunk({1: -1})


def _row_counts(table: Any) -> tuple[int, ...]:
    if hasattr(table, "chunks"):
        known = not np.isnan(table.shape[0])
        return tuple((table if known else table.copy().compute_chunk_sizes()).chunks[0])
    return tuple(table.map_partitions(len).compute())


def _pieces(table: Any) -> list[Any]:
    return list(np.ravel(table.to_delayed())) if hasattr(table, "chunks") else table.to_delayed()


def _aligned(column: Any, table: Any) -> list[Any]:
    """Labels or weights, cut where the table's chunks end."""
    import dask.array

    count = table.npartitions
    if column is None:
        return [None] * count
    if is_chunked(column) and column.npartitions == count:
        unknown = not hasattr(table, "chunks") or np.isnan(table.shape[0])
        if unknown and (not hasattr(column, "chunks") or np.isnan(column.shape[0])):
            return _pieces(column)  # Cut from one frame; each chunk checks its own length.
    counts = _row_counts(table)
    if not is_chunked(column):
        column = np.asarray(column)
    elif not hasattr(column, "chunks"):
        column = column.to_dask_array(lengths=True)
    elif np.isnan(column.shape[0]):
        column = column.copy().compute_chunk_sizes()
    if column.shape[:1] != (sum(counts),):
        raise InputError(f"Give one value for each of the {sum(counts)} rows, not {column.shape}.")
    chunks = (counts, *column.shape[1:])
    if is_chunked(column):
        return _pieces(column.rechunk(chunks))
    return _pieces(dask.array.from_array(column, chunks=chunks, name=False))


def _measure_chunk(
    measure: Callable[[Rows], Total],
    number: int,
    values: Any,
    labels: Any,
    weights: Any,
) -> Total | None:
    if values.shape[0] == 0 or (weights is not None and not np.any(weights)):
        return None
    try:
        return measure(Rows.of(values, labels, weights))
    except InputError as error:
        raise InputError(f"In chunk {number}: {error.message}") from None


def _merge(*summaries: Any) -> Any:
    present = [summary for summary in summaries if summary is not None]
    return reduce(add, present) if present else None


def reduce_chunks(measure: Callable[[Rows], Total], X: Any, y: Any, weights: Any) -> Total:
    """The sum of `measure` over the chunks. Only these travel."""
    from dask import delayed

    table = _whole_rows(X)
    chunks = zip(_pieces(table), _aligned(y, table), _aligned(weights, table), strict=True)
    task = delayed(partial(_measure_chunk, measure), name="covaria-scan", pure=False)
    level = [task(number, *chunk) for number, chunk in enumerate(chunks)]
    while len(level) > 1:
        level = [delayed(_merge)(*level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
    total: Total | None = level[0].compute()
    if total is None:
        raise InputError("The table has no rows, or every weight is zero.")
    return total


def map_chunks(method: Callable[[Any], Any], X: Any, example: Any) -> Any:
    """A lazy array of `method` on each chunk's rows. `example` is its result for one row."""
    table = _whole_rows(X)
    if hasattr(table, "columns"):
        table = table.astype(np.float64).to_dask_array()
    empty = example[:0]
    return table.map_blocks(
        partial(_on_chunk, method, empty),
        chunks=(table.chunks[0], *((size,) for size in example.shape[1:])),
        drop_axis=1 if example.ndim == 1 else None,
        meta=empty,
    )


def _on_chunk(method: Callable[[Any], Any], empty: Any, chunk: Any) -> Any:
    return method(chunk) if chunk.shape[0] else empty
