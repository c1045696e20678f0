"""Tables that are held whole as a grid of text: workbooks, and anything transposed."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal
from xml.parsers import expat

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.tables import limits
from covaria.tables.columns import names
from covaria.tables.columns.cells import NUMBER, as_text, find_decimals, flatten, read_numbers
from covaria.tables.layout.chunk import Chunk, reading, tidy
from covaria.tables.layout.header import COMMENT, HEAD_ROWS, find_layout, no_rows
from covaria.tables.options import ReadOptions

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]{0,200}?\br="([A-Z]+)(\d+)"[^>/]{0,200}>')


@dataclass(frozen=True)
class Held:
    """A table that is already in memory."""

    chunk: Chunk

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.chunk.frame.columns)

    @property
    def where(self) -> str:
        return self.chunk.where

    @property
    def stored_bytes(self) -> int:
        return 0

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        yield self.chunk

    def split(self) -> list[tuple["Held", int]]:
        return [(self, self.chunk.frame.height)]


def hold(grid: Chunk, options: ReadOptions, wanted: Collection[str]) -> Held:
    """Find the table in a grid of text."""
    header = options.header or 0
    head = grid.frame.head(header + max(40, min(HEAD_ROWS, 100_000 // max(grid.frame.width, 1))))
    records = [
        (int(line), [cell or "" for cell in row])
        for line, row in zip(grid.lines, head.rows(), strict=False)
    ]
    layout = find_layout(records, grid.where, options.header, wanted)
    frame = grid.frame.clone()
    frame.columns = list(layout.names)
    chunk = tidy(replace(grid, frame=frame).filter(grid.lines >= layout.first_line), layout)
    if options.decimal:
        return Held(replace(chunk, decimals=dict.fromkeys(layout.names, options.decimal)))
    sample = chunk.frame.head(max(100, 200_000 // frame.width))
    return Held(replace(chunk, decimals=find_decimals(sample, grid.where, semicolons=False)))


def transposed(chunks: Iterable[Chunk], where: str) -> Chunk:
    """Turn rows into columns, without the comments and the titles above the table."""
    frames, rows = [], 0
    for chunk in chunks:
        frames.append(chunk.frame.cast(pl.String))
        rows += chunk.frame.height
        limits.check_columns(rows, f"{where}, transposed,")
        limits.check_held(rows * chunk.frame.width, where)
    if not rows:
        raise no_rows(where, named=False)
    frame = pl.concat(frames)
    filled = as_text(flatten(frame)).is_not_null().to_numpy().reshape(frame.width, -1).sum(axis=0)
    keep = np.logical_or.accumulate(2 * filled > filled.max()) & (filled > 0)
    keep &= ~frame.to_series(0).str.contains(COMMENT).fill_null(False).to_numpy()
    if not keep.any():
        raise no_rows(where, named=False)
    return Chunk(frame.filter(keep).transpose(), np.arange(1, frame.width + 1), where, "column")


def open_workbook(path: Path, where: str, options: ReadOptions, wanted: Collection[str]) -> Held:
    """Read the chosen sheet, or else the first with the wanted names and a table of numbers."""
    import fastexcel

    with reading(where, "a workbook"):
        if zipfile.is_zipfile(path):
            _check_size(path, where)
        # Given bytes, the library goes by the content and not by the extension.
        book = fastexcel.read_excel(path.read_bytes())
    sheets = book.sheet_names if options.sheet is None else [_named(book, options.sheet, where)]
    tables, errors = [], []
    for sheet in sheets:
        place = f"{where}, sheet {sheet!r}" if len(book.sheet_names) > 1 else where
        try:
            grid = _read_sheet(book, sheet, place, options)
            table = hold(transposed([grid], place) if options.transpose else grid, options, wanted)
        except InputError as error:
            errors.append(error)
            continue
        numbers = read_numbers(table.chunk.frame.head(50), table.chunk.decimals)
        is_table = (numbers.kinds == NUMBER).sum() >= max(2, numbers.kinds.shape[0] + 1)
        found = len(names.match(wanted, table.names))
        if is_table and found == len(set(wanted)):
            return _noting(table, book, options)
        tables.append((found, is_table, table))
    best = max(tables, key=lambda entry: entry[:2], default=None)
    if best is None or (errors and not any(best[:2])):
        raise errors[0] if errors else InputError(f"{where} has no sheets.")
    return _noting(best[2], book, options)


def _noting(table: Held, book: "ExcelReader", options: ReadOptions) -> Held:
    if options.sheet is not None or len(book.sheet_names) == 1:
        return table
    note = f"every sheet but {table.where} (the sheets are {listing(book.sheet_names)})"
    return Held(replace(table.chunk, skipped=(note, *table.chunk.skipped)))


def _named(book: "ExcelReader", sheet: str | int, where: str) -> str:
    if found := names.match([str(sheet)], book.sheet_names):
        return found[str(sheet)]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(book.sheet_names):
        return book.sheet_names[int(sheet) - 1]
    raise InputError(f"{where} has no sheet {sheet!r}. It has {listing(book.sheet_names)}.")


def _read_sheet(book: "ExcelReader", sheet: str, where: str, options: ReadOptions) -> Chunk:
    def cells(dtype: Literal["string", "float", "boolean"]) -> pl.DataFrame:
        with reading(where, "a workbook"):
            loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
            limits.check_held(loaded.width * loaded.height, where)
            return loaded.to_polars()

    frame = cells("string")
    if frame.is_empty():
        raise no_rows(where, named=False)
    text, exact = flatten(frame), pl.concat(cells("float").get_columns())
    # The library rounds a number to nine decimals when it writes it as text.
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    text = exact.cast(pl.String).zip_with(rounded, text)
    if options.decimal == "," or text.str.contains(r"^[^\p{L}]*\d,\d").any():
        # Beside text with decimal commas, a stored 1.234 must not pass for a thousand and more.
        stored = pl.concat(cells("boolean").get_columns()).is_not_null()
        text = text.str.replace(r"^-?\d{1,3}\.\d{3}$", "${0}0").zip_with(stored, text)
    rows = frame.height
    columns = {name: text.slice(i * rows, rows) for i, name in enumerate(frame.columns)}
    return Chunk(pl.DataFrame(columns), np.arange(1, rows + 1), where, "row")


def _check_size(path: Path, where: str) -> None:
    """The library unpacks a sheet whole, and keeps a place for each cell between its corners."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check(unpacked, limits.WORKBOOK_BYTES, "bytes unpacked", where, "Save it as CSV.")
        for member in archive.namelist():
            with archive.open(member) as file:
                (_check_ods if member == "content.xml" else _check_xlsx)(file, where)


def _check_xlsx(file: IO[bytes], where: str) -> None:
    rows, columns, tail = 0, 0, b""
    while block := file.read(limits.MEGABYTE):
        if found := _FILLED_CELL.findall(tail + block):
            letters, numbers = zip(*found, strict=True)
            columns = max(columns, *map(_column_number, set(letters)))
            rows = max(rows, *map(int, set(numbers)))
            limits.check_held(rows * columns, where)
        tail = block[-500:]


def _check_ods(file: IO[bytes], where: str) -> None:
    row = column = widest = 0

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, widest
        if tag == "table:table":
            row = widest = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                widest = max(widest, column)
                limits.check_held(row * widest, where)

    parser = expat.ParserCreate()
    parser.StartElementHandler = visit
    parser.ParseFile(file)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
