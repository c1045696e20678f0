"""Tables that declare their columns: pandas and Polars frames, SPSS and Stata."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from covaria.core.arrays.inputs import library_of
from covaria.core.errors import InputError, import_extra
from covaria.core.types import Floats
from covaria.tables import limits
from covaria.tables.cells import NUMBER, kind_of, text_columns
from covaria.tables.chunk import Chunk, HeldPart, no_rows, reading
from covaria.tables.header import Header
from covaria.tables.names import column_names

_UNSPELLED = (pl.Binary, pl.Duration, pl.BaseExtension, pl.Object)
_INTEGER_TYPES = (f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64))
_PLAIN_TYPES = {"String", "Decimal", "Float16", "Float32", "Float64", *_INTEGER_TYPES}
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

WHERE, INDEX = "The frame", "the index of a pandas frame"


def open_frame(frame: Any, transpose: bool) -> HeldPart:
    if isinstance(frame, pl.DataFrame):
        frame = _unnested(frame)
        return hold_frame(frame, frame.columns, WHERE)
    if library_of(frame) != "pandas" or not hasattr(frame, "columns"):
        raise InputError(f"Give a path, or a pandas or Polars frame, not a {type(frame).__name__}.")
    # Polars' own conversion would need PyArrow.
    stored = frame.columns.tolist()
    names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in stored]
    columns, is_float = column_names(names), np.array([t.kind == "f" for t in frame.dtypes], bool)
    floats = (frame if is_float.all() else frame.loc[:, is_float]).to_numpy(
        np.float64, na_value=np.nan
    )
    table = frame_of(floats, list(compress(columns, is_float)))
    for at in np.flatnonzero(~is_float).tolist():
        table.insert_column(at, _of_pandas(frame.iloc[:, at]).alias(columns[at]))
    table = _unnested(table)
    names, width = table.columns, table.width
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        if level.name is not None or level.dtype.kind not in "iuf":
            # If the frame is transposed, its index becomes the header.
            at = 0 if transpose else table.width
            table.insert_column(at, _of_pandas(level).cast(pl.String).alias(f" {table.width}"))
            names.insert(at, str(level.name or "id"))
    held = hold_frame(table, names, WHERE)
    return replace(held, header=held.header.setting_aside(held.header.names[width:], INDEX))


def frame_of(values: Floats, names: Sequence[str]) -> pl.DataFrame:
    """The array as a frame, which keeps its height even if it has no columns."""
    if len(names) > len(values) > 0:  # This spares a wide array a Python call for each column.
        return pl.Series(np.ascontiguousarray(values)).arr.to_struct(names).struct.unnest()
    return pl.from_numpy(values, names, orient="row") if names else pl.DataFrame(height=len(values))


def _of_pandas(column: Any) -> pl.Series:
    if column.dtype.kind in "iu":
        is_whole = not column.hasnans
        return pl.Series(column.to_numpy() if is_whole else column.to_numpy(float, na_value=np.nan))
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    cells = [None if is_gap else cell for cell, is_gap in pairs]
    if {*map(type, cells)} - {type(None)} in ({list}, {np.ndarray}):
        with suppress(TypeError, ValueError):
            arrays = [cell if cell is None else pl.Series(cell, dtype=pl.Float64) for cell in cells]
            return pl.Series(arrays)
    return pl.Series([cell if cell is None else str(cell) for cell in cells], dtype=pl.String)


def array_widths(frame: pl.LazyFrame, where: str) -> dict[str, int]:
    """The columns that hold equally many numbers in each cell, as embeddings do."""
    widths = {}
    for at, (name, dtype) in enumerate(frame.collect_schema().items()):
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
            lengths = pl.nth(at).cast(pl.List(dtype.inner)).list.len().drop_nulls().unique()
            if len(found := frame.select(lengths).collect()) == 1 and found.item():
                widths[name] = found.item()
    limits.check_columns(sum(widths.values()), where)
    return widths


def _unnested(frame: pl.DataFrame) -> pl.DataFrame:
    others = _other_columns(frame)
    return with_elements(frame, array_widths(frame[others].lazy(), WHERE)) if others else frame


def _other_columns(frame: pl.DataFrame) -> list[str]:
    """Those that are neither text nor numbers of a type that NumPy has."""
    typed = zip(frame.columns, frame.dtypes, strict=True)
    return [name for name, dtype in typed if type(dtype).__name__ not in _PLAIN_TYPES]


def with_elements(frame: Frame, widths: Mapping[str, int]) -> Frame:
    """Put each element of those arrays in a column of its own: `x[0]`, `x[1]` and so on."""
    for name, width in widths.items():
        arrays = pl.selectors.by_name(name).cast(pl.Array(pl.Float64, width))
        elements = arrays.arr.to_struct([f"{name}[{at}]" for at in range(width)])
        frame = frame.with_columns(elements).unnest(name)
    return frame


def hold_frame(
    frame: pl.DataFrame, names: Sequence[str], where: str, noun: str = "row"
) -> HeldPart:
    if not names:
        raise no_rows(where, named=False)
    frame = simplified(frame, column_names(names))
    return HeldPart.of(typed_header(frame), Chunk.found(frame, where, noun))


def typed_header(frame: pl.DataFrame) -> Header:
    """The frame's header. A text column with numbers in its first rows counts as numeric."""
    first = ((name, frame[name].head(20).to_list()) for name in text_columns(frame))
    words = {name for name, cells in first if NUMBER not in map(kind_of, {*cells} - {None})}
    return Header.of(frame.columns, [at for at, n in enumerate(frame.columns) if n not in words])


def simplified(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Convert each column to numbers or text. A nested column shows only its type's name."""
    frame = frame.clone()
    frame.columns = list(names)
    others = _other_columns(frame)
    return frame.with_columns(_spelled(frame[name]) for name in others) if others else frame


def _spelled(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested() or isinstance(dtype, _UNSPELLED):
        return pl.repeat(str(dtype), len(column), eager=True).alias(column.name)
    if isinstance(dtype, pl.Datetime) and not (dtype.time_zone or "UTC")[0].isalpha():
        column = column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    return column.cast(pl.String)


def open_labelled(path: Path, where: str, form: str, encoding: str | None) -> HeldPart:
    """Open SPSS or Stata. A column with value labels gives the labels when read as text."""
    library = import_extra("pyreadstat", "stats")
    read = library.read_sav if form == "SPSS" else library.read_dta
    with reading(where, form):
        about = read(path, metadataonly=True, output_format="polars", encoding=encoding)[1]
        limits.check_held((about.number_rows or 0) * about.number_columns, where)
        frame, about = read(path, output_format="polars", encoding=encoding)
    held, spelled, groups = hold_frame(frame, frame.columns, where), [], []
    for stored, name in zip(frame, held.header.names, strict=True):
        if labels := about.variable_value_labels.get(stored.name):
            text = pl.Series([labels.get(code) for code in stored], dtype=pl.String)
            spelled.append(text.fill_null(held.held[0].text(name)).alias(name))
            # Two labelled codes are groups, while more may be an ordinal scale.
            if len(labels) < 3 and text.null_count() == stored.null_count():
                groups.append(name)
    return replace(held, header=held.header.setting_aside(groups, "text"), spelled=tuple(spelled))
