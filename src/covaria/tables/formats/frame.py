"""A pandas or Polars frame as a table, read by the rules of a file."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from covaria.core.arrays.inputs import library_of
from covaria.core.errors import InputError
from covaria.tables.columns.names import column_names
from covaria.tables.formats.binary import INDEX, simplified
from covaria.tables.formats.grid import Held, hold_typed, typed_header
from covaria.tables.layout.head import no_rows
from covaria.tables.options import ReadOptions

WHERE = "The frame"


def open_frame(frame: Any, options: ReadOptions, wanted: Collection[str]) -> Held:
    if library_of(frame) == "pandas" and hasattr(frame, "columns"):
        headers, columns = _of_pandas(frame)
    elif isinstance(frame, pl.DataFrame):
        headers, columns = frame.columns, frame.get_columns()
    else:
        raise InputError(f"Give a path, or a pandas or Polars frame, not a {type(frame).__name__}.")
    if not columns:
        raise no_rows(WHERE, named=False)
    table = simplified(pl.DataFrame(dict(zip(column_names(headers), columns, strict=True))))
    header = typed_header(table).setting_aside(table.columns[len(frame.columns) :], INDEX)
    if options.transpose:
        # What names the rows of the frame names the columns of the table.
        table = table[[*table.columns[len(frame.columns) :], *table.columns[: len(frame.columns)]]]
        header = typed_header(table)
    return hold_typed(table, header, WHERE, options, wanted)


def _of_pandas(frame: Any) -> tuple[list[str], list[pl.Series]]:
    """The columns, and then the levels of an index that has a name or text.

    Polars' own conversion would need PyArrow.
    """
    headers = [
        " ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in frame.columns
    ]
    columns = [
        pl.Series(column.to_numpy(np.float64, na_value=np.nan))
        if column.dtype.kind == "f" or (column.dtype.kind in "iu" and column.hasnans)
        else pl.Series(column.to_numpy())
        if column.dtype.kind in "iu"
        else _text(column)
        for _, column in frame.items()
    ]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level).to_series()
        if name is not None or index.dtype.kind not in "iuf":
            headers.append(str(name or "id"))
            columns.append(_text(index))
    return headers, columns


def _text(column: Any) -> pl.Series:
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if is_gap else str(cell) for cell, is_gap in cells], dtype=pl.String)
