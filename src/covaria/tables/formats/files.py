"""From what the user typed to the parts of a table: a file, a folder, a glob or a pipe."""

import atexit
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from covaria.core.errors import InputError
from covaria.tables.formats import signatures
from covaria.tables.formats.binary import open_binary
from covaria.tables.formats.delimited import open_delimited, read_grid
from covaria.tables.formats.frame import open_frame
from covaria.tables.formats.grid import hold, names_row, transposed
from covaria.tables.formats.statistical import open_arff, open_labelled
from covaria.tables.formats.text_stream import TextStream
from covaria.tables.formats.workbook import Sheets, Workbook
from covaria.tables.layout.chunk import TablePart, reading
from covaria.tables.layout.head import NoRowsError
from covaria.tables.layout.parts import FILE, FOLDER, SHEET, OpenTable, Origin
from covaria.tables.options import ReadOptions

# A path, or a pandas or Polars frame.
TableLike: TypeAlias = Any

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_FILE = re.compile(
    r"(?i).*\.(?:(?:csv|tsv|tab|arff)(?:\.gz)?|parquet|pq|xls[xm]?|ods|z?sav|dta)"
)


def is_path(table: TableLike) -> bool:
    return isinstance(table, str | os.PathLike)


def open_table(
    table: TableLike,
    options: ReadOptions,
    wanted: Collection[str] = (),
    sheets: Sheets | None = None,
) -> OpenTable:
    """Open the files of a table. The `wanted` column names help to find its header and sheet."""
    if not is_path(table):
        held = open_frame(table, options, wanted)
        return OpenTable.of(held.where, (), [Origin(held, {})], wanted, {})
    is_piped, root = str(table) == "-", Path(table)
    paths, unread = ([root], {}) if is_piped else _files_at(root)
    sheets = sheets or Sheets(every=SHEET in wanted)
    origins: list[Origin] = []
    expected = [name for name in wanted if name not in (SHEET, FILE, FOLDER)]
    for path in paths:
        where = "standard input" if is_piped else str(path)
        known = {
            FILE: path.name.removesuffix(".gz").rsplit(".", 1)[0],
            FOLDER: path.absolute().parent.name,
        }
        partition = _partition(path.relative_to(root)) if root.is_dir() else {}
        try:
            stored = _seekable(None if is_piped else path, where)
            parts, others = _open(stored, where, options, expected, sheets)
        except NoRowsError:
            if path == paths[-1] and not origins:
                raise
            unread[where] = "no rows"
            continue
        unread |= others
        origins += [
            Origin(part, known | {SHEET: sheet or None}, partition) for sheet, part in parts.items()
        ]
        expected = list(origins[0].part.header.names)
    where = origins[0].part.where if len(origins) == 1 else str(table)
    return OpenTable.of(where, () if is_piped else tuple(paths), origins, wanted, unread)


def _partition(path: Path) -> dict[str, str | None]:
    """Spark, Dask and Polars keep a partition's value in its folder's name, not in its files."""
    pairs = (unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {name: None if value == _NO_PARTITION else value for name, value in pairs}


def find_files(path: Path) -> list[Path]:
    """The files in the order of their names, with part-2 before part-10."""
    return _files_at(path)[0]


def _files_at(path: Path) -> tuple[list[Path], dict[str, str]]:
    """The files of tables, and a folder's other files with the reason to pass them over."""
    with reading(str(path), "a table"):
        if path.is_dir():
            inside = ((file, file.relative_to(path).as_posix()) for file in path.rglob("*"))
            visible = [file for file, name in inside if not re.search(r"(^|/)[._~]", name)]
            advice = "The folder has no file that is named as a table; for others, use a glob."
        elif path.exists():
            return [path], {}
        else:
            visible = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            advice = "Check the name and the folder."
        files = sorted(
            filter(Path.is_file, visible),
            key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)),
        )
        tables = (
            [file for file in files if _TABLE_FILE.fullmatch(file.name)] if path.is_dir() else files
        )
    if not tables:
        raise InputError(f"There is no table at {path}. {advice}")
    return tables, {str(file): "not named as a table" for file in sorted({*files} - {*tables})}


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


def _open(
    path: Path, where: str, options: ReadOptions, wanted: Collection[str], sheets: Sheets
) -> tuple[Mapping[str, TablePart], dict[str, str]]:
    """The parts by their sheets, and the sheets that are not read."""
    form = signatures.format_of(path, where)
    if form != signatures.WORKBOOK:
        return {"": _open_single(path, where, form, options, wanted)}, {}
    book = Workbook(path, where, options)
    tables = book.tables(wanted, sheets)
    return tables, book.unread(tables)


def _open_single(
    path: Path, where: str, form: str, options: ReadOptions, wanted: Collection[str]
) -> TablePart:
    if form in ("SPSS", "Stata"):
        return open_labelled(path, where, form, options, wanted)
    if form in ("ARFF", signatures.TEXT):
        stream = TextStream.open(path, where, options.encoding)
        if form == "ARFF":
            return open_arff(stream)
        if options.transpose:
            return hold(transposed(read_grid(stream, options), where), options, wanted)
        return open_delimited(stream, options, wanted)
    binary = open_binary(path, where, form, options.decimal)
    if not options.transpose:
        return binary
    named = [names_row(binary.header, where)] if form == "Parquet" else []
    grid = transposed(chain(named, binary.chunks(())), where)
    return hold(grid, options if named else replace(options, header=0), wanted)
