"""Files that store typed columns: Parquet and NumPy's npy."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.tables import limits, names
from covaria.tables.cells import decimals_of
from covaria.tables.chunk import Chunk, TablePart, no_rows, reading
from covaria.tables.formats.frame import (
    INDEX,
    array_widths,
    simplified,
    typed_header,
    with_elements,
)
from covaria.tables.header import Header

CHUNK_CELLS = 1_000_000
PART_CHUNKS = 8


@dataclass(frozen=True)
class Binary(TablePart):
    """The rows from `start` to `stop` of a Parquet or npy file."""

    path: Path
    form: str
    decimal: str | None
    start: int
    stop: int
    arrays: Mapping[str, int]  # The width of each column of arrays.

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        row, decimals = self.start + 1, None
        with reading(self.where, self.form):
            for stored in self._frames():
                frame = simplified(stored, self.header.names)
                if decimals is None:
                    decimals = decimals_of(frame, self.where, self.decimal)
                chunk = Chunk.found(frame, self.where, "row", row)
                yield replace(chunk, decimals=decimals, stored_bytes=self._bytes(frame.height))
                row += frame.height

    def split(self) -> list[tuple["Binary", int]]:
        spans = pairwise([*range(self.start, self.stop, PART_CHUNKS * self._rows), self.stop])
        parts = (replace(self, start=a, stop=b, stored_bytes=self._bytes(b - a)) for a, b in spans)
        return [(part, part.stop - part.start) for part in parts]

    @property
    def _rows(self) -> int:
        return max(CHUNK_CELLS // len(self.header.names), 50)

    def _bytes(self, rows: int) -> int:
        return round(self.stored_bytes * rows / (self.stop - self.start))

    def _frames(self) -> Iterator[pl.DataFrame]:
        step = self._rows * (1 if self.form == "npy" else PART_CHUNKS)
        for start, stop in pairwise([*range(self.start, self.stop, step), self.stop]):
            if self.form == "npy":
                # Map the file again for each chunk, to release the pages already read.
                yield _from_array(_mapped(self.path, self.where)[start:stop])
                continue
            # Polars loads a row group whole, so a large file is taken some columns at a time.
            groups = np.array_split(range(len(self.header.names)), 4 if self.stop > step else 1)
            rows = with_elements(_scan(self.path).slice(start, stop - start), self.arrays)
            parts = (rows.select(pl.nth(*group.tolist())) for group in groups if len(group))
            frame = pl.DataFrame([column for part in parts for column in part.collect()])
            if frame.height != stop - start:
                raise ValueError("it holds fewer rows than it states")
            yield from frame.iter_slices(self._rows)


def open_binary(path: Path, where: str, form: str, decimal: str | None) -> Binary:
    arrays = {}
    with reading(where, form):
        if form == "npy":
            array = _mapped(path, where)
            limits.check_columns(array[:1].size, where)
            stored, rows = array.dtype.names or [""] * array[:1].size, len(array)
            header = Header.of(stored, range(len(stored)))
        else:
            scan = with_elements(_scan(path), arrays := array_widths(_scan(path), where))
            schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
            limits.check_columns(len(schema), where)
            empty = simplified(pl.DataFrame(schema=schema), names.column_names(schema.names()))
            # The index of a pandas frame is stored as columns, which the metadata names.
            about = json.loads(pl.read_parquet_metadata(path).get("pandas", "{}"))
            index = [name for name in about.get("index_columns", ()) if isinstance(name, str)]
            header = typed_header(empty).setting_aside(map(names.clean, index), INDEX)
    if not header.names:
        raise no_rows(where, named=False)
    return Binary(where, header, path.stat().st_size, path, form, decimal, 0, rows, arrays)


def _scan(path: Path) -> pl.LazyFrame:
    # Polars has no other way to take a time zone that is an offset, such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    return pl.scan_parquet(path, glob=False)


def _mapped(path: Path, where: str) -> NDArray[np.generic]:
    array: NDArray[np.generic] = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim not in (1, 2) or (array.dtype.kind not in "biufU" and not array.dtype.names):
        raise InputError(
            f"{where} holds an array of {array.dtype} with shape {array.shape}. "
            "A table is a two-dimensional array of real numbers."
        )
    return array


def _from_array(rows: NDArray[np.generic]) -> pl.DataFrame:
    rows = np.array(rows, rows.dtype.newbyteorder("="))
    if rows.dtype.names:
        return pl.from_numpy(rows)
    rows = rows if rows.dtype.kind in "iuU" else rows.astype(np.float64)
    return pl.from_numpy(rows.reshape(len(rows), -1), orient="row")
