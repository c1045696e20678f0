"""Files that store typed columns: Parquet and NumPy's npy."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.tables import limits
from covaria.tables.columns import names
from covaria.tables.columns.cells import find_decimals
from covaria.tables.layout.chunk import Chunk, reading
from covaria.tables.layout.header import no_rows

CHUNK_CELLS = 1_000_000
PART_CHUNKS = 8


@dataclass(frozen=True)
class Binary:
    """The rows from `start` to `stop` of a Parquet or npy file."""

    path: Path
    where: str
    form: str
    names: tuple[str, ...]
    decimal: str | None
    row_bytes: float
    start: int
    stop: int

    @property
    def stored_bytes(self) -> int:
        return round((self.stop - self.start) * self.row_bytes)

    @property
    def _chunk_rows(self) -> int:
        return max(CHUNK_CELLS // len(self.names), 50)

    @property
    def _part_rows(self) -> int:
        return PART_CHUNKS * self._chunk_rows

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        row = self.start + 1
        decimals = dict.fromkeys(self.names, self.decimal) if self.decimal else None
        with reading(self.where, self.form):
            for frame in self._frames():
                frame.columns = list(self.names)
                frame = simplified(frame)
                if decimals is None:
                    decimals = find_decimals(frame.head(1000), self.where, semicolons=False)
                lines, size = np.arange(row, row + frame.height), frame.height * self.row_bytes
                yield Chunk(frame, lines, self.where, "row", decimals, stored_bytes=round(size))
                row += frame.height

    def split(self) -> list[tuple["Binary", int]]:
        step = self._part_rows
        spans = ((at, min(at + step, self.stop)) for at in range(self.start, self.stop, step))
        return [(replace(self, start=start, stop=stop), stop - start) for start, stop in spans]

    def _frames(self) -> Iterator[pl.DataFrame]:
        if self.form == "npy":
            for start in range(self.start, self.stop, self._chunk_rows):
                # Mapped anew each time, so that the pages read so far leave the process.
                rows = _mapped(self.path, self.where)[start : self.stop][: self._chunk_rows]
                yield _from_array(np.array(rows, rows.dtype.newbyteorder("=")))
            return
        for start in range(self.start, self.stop, self._part_rows):
            count = min(self._part_rows, self.stop - start)
            scan = pl.scan_parquet(self.path, glob=False).slice(start, count)
            # Polars loads a row group whole, so a large file is taken some columns at a time.
            groups = np.array_split(
                np.arange(len(self.names)), 4 if self.stop > self._part_rows else 1
            )
            parts = (scan.select(pl.nth(*g.tolist())).collect() for g in groups if len(g))
            frame = pl.DataFrame([column for part in parts for column in part])
            if frame.height != count:
                raise ValueError("it holds fewer rows than it states")
            yield from frame.iter_slices(self._chunk_rows)


def open_binary(path: Path, where: str, form: str, decimal: str | None) -> Binary:
    with reading(where, form):
        if form == "npy":
            array = _mapped(path, where)
            limits.check_columns(array[:1].size, where)
            stored, rows = array.dtype.names or [""] * array[:1].size, len(array)
        else:
            scan = pl.scan_parquet(path, glob=False)
            stored, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    limits.check_columns(len(stored), where)
    if not stored:
        raise no_rows(where, named=False)
    row_bytes = path.stat().st_size / max(rows, 1)
    return Binary(path, where, form, names.column_names(stored), decimal, row_bytes, 0, rows)


def _mapped(path: Path, where: str) -> NDArray[np.generic]:
    array: NDArray[np.generic] = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim not in (1, 2) or (array.dtype.kind not in "biufU" and not array.dtype.names):
        raise InputError(
            f"{where} holds an array of {array.dtype} with shape {array.shape}. "
            "A table is a two-dimensional array of real numbers."
        )
    return array


def _from_array(rows: NDArray[np.generic]) -> pl.DataFrame:
    if rows.dtype.names:
        return pl.from_numpy(rows)
    rows = rows if rows.dtype.kind in "iuU" else rows.astype(np.float64)
    return pl.from_numpy(rows.reshape(len(rows), -1), orient="row")


def simplified(frame: pl.DataFrame) -> pl.DataFrame:
    """Leave only numbers and text: dates are spelled out, and a list shows as its type."""
    return frame.with_columns(
        pl.lit(str(dtype)).alias(name)
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration)
        else frame[name].cast(pl.String)
        for name, dtype in frame.schema.items()
        if not dtype.is_numeric() and dtype != pl.String
    )
