"""Dask arrays and frames: map the scan over the chunks, merge in a tree, and keep results lazy."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from importlib.util import find_spec
from operator import add
from typing import Any, TypeVar

import numpy as np

from covaria.core.arrays.inputs import library_of
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing

Total = TypeVar("Total")
FAN_IN = 8


def is_chunked(table: Any) -> bool:
    return type(table) is not np.ndarray and library_of(table) == "dask"


def _whole_rows(table: Any) -> Any:
    """Rechunk an array so that each chunk holds all the columns."""
    if table.ndim != 2:
        raise InputError(f"Expected a table of rows by columns, but got {table.ndim} dimensions.")
    return table if hasattr(table, "columns") or table.numblocks[1] == 1 else table.rechunk({1: -1})


def _is_frame(value: Any) -> bool:
    """Whether it is a Dask frame or series, and not an array."""
    return is_chunked(value) and not hasattr(type(value), "chunks")


def _is_cut_from(table: Any, column: Any) -> bool:
    """Whether a Dask series has the same partitions as the frame, row for row."""
    if not (_is_frame(table) and _is_frame(column)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return table.npartitions == column.npartitions and bool(are_co_aligned(table.expr, column.expr))


def _bundle(*parts: Any) -> tuple[Any, ...]:
    return parts


def _chunks(table: Any, columns: Sequence[Any]) -> list[Any]:
    """For each chunk, a delayed tuple of its values and its part of each column.

    Dask optimises each collection separately, and may partition and order its rows differently. So
    columns of the table's own frame are bundled with it first.
    """
    from dask import delayed

    own = [column if _is_cut_from(table, column) else None for column in columns]
    if _is_frame(table):
        options = {"meta": table._meta, "align_dataframes": False, "enforce_metadata": False}
        chunks = table.map_partitions(_bundle, *own, **options).to_delayed()
    else:
        chunks = [delayed(_bundle)(piece, *own) for piece in table.to_delayed().ravel()]
    for at, column in enumerate(columns):
        if column is not None and own[at] is None:
            pieces = zip(chunks, _cut_like(column, table, chunks), strict=True)
            chunks = [delayed(_with_part)(chunk, at + 1, piece) for chunk, piece in pieces]
    return list(chunks)


def _with_part(chunk: tuple[Any, ...], at: int, part: Any) -> tuple[Any, ...]:
    return (*chunk[:at], part, *chunk[at + 1 :])


def _disk_shuffles(value: Any) -> set[str]:
    """The graph's disk shuffles, after which the order of rows in a partition is arbitrary."""
    keys = value.__dask_graph__() if is_chunked(value) else ()
    return {key[0] for key in keys if isinstance(key, tuple) and key[0].startswith("zpartd-")}


def _cut_like(column: Any, table: Any, chunks: Sequence[Any]) -> list[Any]:
    """Split labels or weights from another collection to match the chunks, by position."""
    import dask.array

    if _disk_shuffles(column) != _disk_shuffles(chunks[0]):
        raise InputError(
            "After a shuffle, merge, sort_values or set_index, Dask keeps rows in no fixed order, "
            "so labels or weights that come apart from them cannot be paired with them. Take all "
            "from one frame, as in fit(frame[columns], frame.y), or call persist() on it first."
        )
    if _is_frame(table) or np.isnan(table.shape[0]):
        counts = dask.compute(*(chunk[0].shape[0] for chunk in chunks))
    else:
        counts = table.chunks[0]
    if not is_chunked(column):
        column = np.asarray(column)
    elif _is_frame(column):
        plain = column.map_partitions(np.asarray, meta=np.asarray(column._meta))
        column = plain.compute_chunk_sizes()
    elif np.isnan(column.shape[0]):
        column = column.copy().compute_chunk_sizes()
    if column.shape[:1] != (sum(counts),):
        raise InputError(f"Give one value for each of the {sum(counts)} rows, not {column.shape}.")
    cuts = (counts, *column.shape[1:])
    if is_chunked(column):
        return list(column.rechunk(cuts).to_delayed().ravel())
    return list(dask.array.from_array(column, chunks=cuts, name=False).to_delayed().ravel())


def _measure_chunk(
    measure: Callable[[Rows], Total], number: int, chunk: tuple[Any, Any, Any]
) -> Total | None:
    values, labels, weights = chunk
    if values.shape[0] == 0 or (weights is not None and not np.any(weights)):
        return None
    try:
        return measure(Rows.of(values, labels, weights))
    except InputError as error:
        raise InputError(f"In chunk {number}: {error.message}") from None


def check_cluster(client: Any) -> None:
    """Refuse a cluster that lacks Covaria, where tasks would fail with an obscure error."""
    # Only a function of the standard library can be sent to such a process.
    workers = client.run(find_spec, "covaria", on_error="ignore")
    found = {**workers, "the scheduler": client.run_on_scheduler(find_spec, "covaria")}
    if lacking := [place for place, spec in found.items() if spec is None]:
        raise InputError(
            f"Covaria is not installed on {listing(lacking, 3)} of the Dask cluster. Install this "
            "version of it for the scheduler and for every worker, and start them again."
        )


def _check_default_cluster() -> None:
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    if library_of(client) == "distributed":
        check_cluster(client)


def _merge(*summaries: Any) -> Any:
    present = [summary for summary in summaries if summary is not None]
    return reduce(add, present) if present else None


def reduce_chunks(measure: Callable[[Rows], Total], X: Any, y: Any, weights: Any) -> Total:
    """The sum of `measure` over the chunks. Only its results move between workers."""
    from dask import delayed

    _check_default_cluster()
    chunks = _chunks(_whole_rows(X), (y, weights))
    task = delayed(partial(_measure_chunk, measure), name="covaria-scan", pure=False)
    level = [task(number, chunk) for number, chunk in enumerate(chunks)]
    while len(level) > 1:
        level = [delayed(_merge)(*level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
    total: Total | None = level[0].compute()
    if total is None:
        raise InputError("The table has no rows, or every weight is zero.")
    return total


def map_chunks(method: Callable[[Any], Any], X: Any, example: Any) -> Any:
    """A lazy array of `method` on each chunk's rows. `example` is its result for one row."""
    _check_default_cluster()
    table = _whole_rows(X)
    if _is_frame(table):
        table = table.astype(np.float64).optimize().to_dask_array()
    empty = example[:0]
    return table.map_blocks(
        partial(_on_chunk, method, empty),
        chunks=(table.chunks[0], *((size,) for size in example.shape[1:])),
        drop_axis=1 if example.ndim == 1 else None,
        meta=empty,
    )


def map_frames(method: Callable[[Any], Any], X: Any, example: Any) -> Any:
    """A lazy frame of `method` on each partition. An array's rows are numbered from 1."""
    _check_default_cluster()
    table = _whole_rows(X)
    if not _is_frame(table):
        table = table.copy().compute_chunk_sizes() if np.isnan(table.shape[0]) else table
        table = table.to_dask_dataframe().map_partitions(lambda part: part.set_axis(part.index + 1))
    empty = example[:0].set_axis(table._meta.index)
    return table.map_partitions(partial(_on_chunk, method, empty), meta=empty)


def _on_chunk(method: Callable[[Any], Any], empty: Any, chunk: Any) -> Any:
    return method(chunk) if chunk.shape[0] else empty
