"""From what the user typed to the sources of a table: a file, a folder, a glob or a pipe."""

import atexit
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables.columns import names
from covaria.tables.formats.binary import open_binary
from covaria.tables.formats.delimited import open_delimited
from covaria.tables.formats.frame import open_frame
from covaria.tables.formats.grid import hold, open_workbook, transposed
from covaria.tables.layout.chunk import Chunk, TablePart, reading
from covaria.tables.layout.header import NoRowsError
from covaria.tables.options import ReadOptions

# A path, or a pandas or Polars frame.
TableLike: TypeAlias = Any

_WORKBOOK = "a workbook"
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SIGNATURES = {
    b"PAR1": "Parquet",
    b"\x93NUMPY": "npy",
    b"PK\3\4": _WORKBOOK,
    b"\xd0\xcf\x11": _WORKBOOK,
}
_TABLE_FILE = re.compile(r"[^._~].*\.(?:(?:csv|tsv)(?:\.gz)?|parquet|pq)", re.IGNORECASE)


@dataclass(frozen=True)
class Aligned:
    """One of a table's files, with its columns named and ordered as in the first.

    `constants` are the columns that folder names such as `site=Baca` stand for.
    """

    source: TablePart
    names: tuple[str, ...]
    stored_names: dict[str, str]
    constants: dict[str, str | None]

    @property
    def where(self) -> str:
        return self.source.where

    @property
    def stored_bytes(self) -> int:
        return self.source.stored_bytes

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        stored = self.stored_names
        for chunk in self.source.chunks([stored[name] for name in text if name in stored]):
            frame = chunk.frame
            columns = {
                name: frame[stored[name]]
                if name in stored
                else pl.repeat(self.constants.get(name), frame.height, dtype=pl.String, eager=True)
                for name in self.names
            }
            decimals = {name: chunk.decimals.get(old, "") for name, old in stored.items()}
            yield replace(chunk, frame=pl.DataFrame(columns), decimals=decimals)

    def split(self) -> list[tuple["Aligned", int]]:
        return [(replace(self, source=part), rows) for part, rows in self.source.split()]


@dataclass(frozen=True)
class OpenTable:
    """The files of one table, opened but not yet read."""

    where: str
    paths: tuple[Path, ...]
    sources: tuple[TablePart, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.sources[0].names

    @property
    def stored_bytes(self) -> int:
        return sum(source.stored_bytes for source in self.sources)

    def chunks(self, text: Collection[str] = ()) -> Iterator[Chunk]:
        return chain.from_iterable(source.chunks(text) for source in self.sources)

    def require(self, wanted: Iterable[str]) -> list[str]:
        """The columns with these names, or an error that says what may have gone wrong."""
        wanted, hint = list(wanted), ""
        if missing := set(wanted) - set(names.match(wanted, self.names)):
            first = next(self.chunks(), None)
            down = [] if first is None else first.text(self.names[0]).drop_nulls().to_list()
            if names.match(missing, down[:10_000]):
                hint = "Its first column holds that name: with samples in columns, add "
                hint += f"{Option('transpose', True)}."
            elif all(map(names.is_unnamed, self.names)):
                hint = (
                    f"No header was found; if there is one, give its line with {Option('header')}."
                )
        return names.require(wanted, self.names, self.where, hint)


def is_path(table: TableLike) -> bool:
    return isinstance(table, str | os.PathLike)


def open_table(table: TableLike, options: ReadOptions, wanted: Collection[str] = ()) -> OpenTable:
    """Open the files of a table. The `wanted` column names help to find its header."""
    if not is_path(table):
        held = open_frame(table, options, wanted)
        return OpenTable(held.where, (), (held,))
    if str(table) == "-":
        where = "standard input"
        return OpenTable(where, (), (_open(_seekable(None, where), where, options, wanted),))
    paths, root = find_files(Path(table)), Path(table)
    opened: list[tuple[TablePart, dict[str, str | None]]] = []
    for path in paths:
        try:
            source = _open(_seekable(path, str(path)), str(path), options, wanted)
        except NoRowsError:
            if path == paths[-1] and not opened:
                raise
            continue
        opened.append((source, _partition(path.relative_to(root)) if root.is_dir() else {}))
        wanted = opened[0][0].names
    sources = tuple(_align(*file, *opened[0]) for file in opened)
    return OpenTable(sources[0].where if len(paths) == 1 else str(table), tuple(paths), sources)


def _partition(path: Path) -> dict[str, str | None]:
    """Spark, Dask and Polars keep a partition's value in its folder's name, not in its files."""
    pairs = (unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {name: None if value == _NO_PARTITION else value for name, value in pairs}


def find_files(path: Path) -> list[Path]:
    """The files in the order of their names, with part-2 before part-10."""
    with reading(str(path), "a table"):
        if path.is_dir():
            inside = (file for file in path.rglob("*") if _TABLE_FILE.fullmatch(file.name))
            found = [
                f for f in inside if not re.search(r"(^|/)[._]", f.relative_to(path).as_posix())
            ]
            advice = "The folder has no CSV, TSV or Parquet files; for others, use a glob."
        elif path.exists():
            return [path]
        else:
            found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            advice = "Check the name and the folder."
        if not (found := [file for file in found if file.is_file()]):
            raise InputError(f"There is no table at {path}. {advice}")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _seekable(path: Path | None, where: str) -> Path:
    """A pipe can be read only once, so it is copied to a temporary file."""
    if path is not None and path.is_file():
        return path.absolute()
    with reading(where, "a table"), tempfile.NamedTemporaryFile(delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        if path is None:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return Path(copy.name)


def _open(path: Path, where: str, options: ReadOptions, wanted: Collection[str]) -> TablePart:
    with reading(where, "a table"), path.open("rb") as file:
        start = file.read(8)
    form = next((form for magic, form in _SIGNATURES.items() if start.startswith(magic)), None)
    if form == "Parquet" and start[4:5] not in b"\x15\0PAR" and start[4:].isascii():
        form = None  # A text file whose first column is called PAR1.
    if form == _WORKBOOK:
        return open_workbook(path, where, options, wanted)
    if form is None:
        text = open_delimited(path, where, options, wanted)
        if not options.transpose:
            return text
        return hold(transposed(text.raw_chunks(), where), options, wanted)
    binary = open_binary(path, where, form, options.decimal)
    if not options.transpose:
        return binary
    chunks = binary.chunks(())
    if form == "Parquet":
        header = pl.DataFrame([binary.names], schema=binary.names, orient="row")
        chunks = chain([Chunk(header, pl.Series([0]).to_numpy(), where)], chunks)
    header_line = options.header if form == "Parquet" else 0
    return hold(transposed(chunks, where), replace(options, header=header_line), wanted)


def _align(
    source: TablePart,
    constants: dict[str, str | None],
    first: TablePart,
    partitions: Collection[str],
) -> TablePart:
    columns = tuple(dict.fromkeys([*first.names, *partitions]))
    if source.names == columns:
        return source
    advice = "The files of one table must have the same columns."
    for one, other in ((first, source), (source, first)):
        named = [name for name in one.names if not names.is_unnamed(name)] or one.names
        names.require(named, other.names, other.where, f"{advice} See {one.where}.")
    return Aligned(source, columns, names.match(first.names, source.names), constants)
