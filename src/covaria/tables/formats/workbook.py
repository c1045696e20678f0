"""Workbook sheets as grids of text, with the percent formats and merges that fastexcel omits."""

import html
import io
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import IO, Literal, NamedTuple
from xml.parsers import expat

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.tables import limits, names
from covaria.tables.cells import flatten
from covaria.tables.chunk import Chunk, no_rows, reading
from covaria.tables.formats.files import not_read
from covaria.tables.ledger import Ledger, Place
from covaria.tables.options import ReadOptions

_CELL = rb'<(?:\w+:)?c (?=[^>]{0,200}?\br="([A-Z]+)(\d+)")'
_FILLED = re.compile(_CELL + rb"[^>/]{0,400}>(?!</)")
_FORMULA = re.compile(
    _CELL + rb"([^>/]*)><(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</(?:\w+:)?f>)(?:<(?:\w+:)?v>([^<]*))?"
)
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_NEW_ERROR = re.compile(rb"v>#(?!N/A|DIV/0!|VALUE!|REF!|NUM!)[A-Z_]{4,}!?<")
# A stream of that name in a compound file, or a FILEPASS record at the start of an xls workbook.
_ENCRYPTED = re.compile(
    "EncryptedPackage".encode("utf-16-le") + rb"|\x09\x08\x10\0\0\x06\x05\0[\s\S]{12}\x2f\0"
)
_ATTRIBUTE = rb"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)')"""
_BUILT_IN_PERCENT = {"9", "10"}


@dataclass
class Marks:
    """Special cells, as (row, column) from 0. A merged range is (top, left, bottom, right)."""

    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    percent: list[tuple[int, int]] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)


def open_markup(path: Path, where: str) -> tuple[bytes, Callable[[str], Marks]]:
    """The workbook's bytes for fastexcel, and a function that gives a sheet's `Marks`.

    Also checks the size, since fastexcel allocates every cell of a sheet's bounding box.
    """
    content = path.read_bytes()
    if not content.startswith(b"PK"):
        if _ENCRYPTED.search(content):
            raise ValueError("encrypted")
        return content, partial(_xls_marks, content)
    archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check(unpacked, limits.WORKBOOK_BYTES, "bytes unpacked", where, "Save it as CSV.")
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

    def read(member: str) -> bytes:
        return archive.read(members[member.lower()]) if member.lower() in members else b""

    if b"encryption-data" in read("META-INF/manifest.xml"):
        raise ValueError("encrypted")
    if "content.xml" in members:
        return content, _Ods(archive, where).sheets.__getitem__
    if "xl/workbook.xml" not in members:
        raise not_read(where, "a zip archive, such as xlsb, docx or npz")
    links = _elements(read("xl/_rels/workbook.xml.rels"), b"Relationship")
    targets = {link.get(b"Id"): link.get(b"Target", "").lstrip("/").lower() for link in links}
    sheets = {
        sheet.get(b"name"): "xl/" + targets.get(sheet.get(b"id"), "").removeprefix("xl/")
        for sheet in _elements(read("xl/workbook.xml"), b"sheet")
    }
    if sum(_survey(archive.open(members[m]), where) for m in {*sheets.values()} & {*members}):
        # fastexcel rejects a workbook with newer error values, so replace them by #N/A.
        with zipfile.ZipFile(mended := io.BytesIO(), "w") as copy:
            for member in archive.namelist():
                copy.writestr(member, _NEW_ERROR.sub(b"v>#N/A<", archive.read(member)))
        content = mended.getvalue()
    return content, lambda sheet: _xlsx_marks(read(sheets[sheet]), read)


def _is_percent(number_format: str) -> bool:
    """Whether a number format is a percentage. A quoted or escaped % is only text."""
    return "%" in re.sub(r'"[^"]*"|\\.|_.', "", number_format)


def _cell(letters: bytes, number: bytes) -> tuple[int, int]:
    column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(number) - 1, column - 1


def _survey(file: IO[bytes], where: str) -> bool:
    """Check a sheet's size, and say whether it holds a newer error value, such as #SPILL!."""
    rows, columns, tail, has_new_errors = 0, 0, b"", False
    while block := file.read(limits.MEGABYTE):
        if found := _FILLED.findall(text := tail + block):
            letters, numbers = zip(*found, strict=True)
            columns = max(columns, *(_cell(name, b"1")[1] + 1 for name in set(letters)))
            rows = max(rows, *map(int, set(numbers)))
            limits.check_held(rows * columns, where)
        has_new_errors |= bool(_NEW_ERROR.search(text))
        tail = block[-500:]
    return has_new_errors


def _elements(xml: bytes, tag: bytes) -> list[dict[bytes, str]]:
    """Each such element's attributes. An XML parser would reject files that fastexcel reads."""
    found = re.finditer(rb"<(?:\w+:)?%b(?:\s+(?:\w+:)?%b)*\s*/?>" % (tag, _ATTRIBUTE), xml)
    attributes = (re.findall(_ATTRIBUTE, each[0]) for each in found)
    return [{key: html.unescape((a or b).decode()) for key, a, b in each} for each in attributes]


def _xlsx_marks(sheet: bytes, read: Callable[[str], bytes]) -> Marks:
    marks = Marks([(*_cell(*at[:2]), *_cell(*at[2:])) for at in _MERGED.findall(sheet)])
    styles = read("xl/styles.xml")
    formats = {each[b"numFmtId"]: each[b"formatCode"] for each in _elements(styles, b"numFmt")}
    percent = _BUILT_IN_PERCENT | {key for key, code in formats.items() if _is_percent(code)}
    used = enumerate(_elements(styles.partition(b"cellXfs")[2], b"xf"))
    if chosen := [b"%d" % index for index, style in used if style.get(b"numFmtId") in percent]:
        styled = _CELL + rb'[^>]*?\bs="(?:%b)"(?![^>]*\bt="[^n])' % b"|".join(chosen)
        marks.percent = [_cell(*at) for at in re.findall(styled, sheet)]
    formulas = _FORMULA.findall(sheet) if re.search(rb"[<:]f[ >]", sheet) else []
    # Libraries that write formulas store nothing or 0, and set a flag to recalculate.
    is_stale = bool(re.search(rb'fullCalcOnLoad="(?:1|true)"', read("xl/workbook.xml")))
    is_stale &= all(value in (b"", b"0") for *_, value in formulas)
    for letters, number, attributes, value in formulas:
        if is_stale or not (value or b't="str"' in attributes):
            marks.uncalculated.append(_cell(letters, number))
    return marks


class _Ods:
    def __init__(self, archive: zipfile.ZipFile, where: str) -> None:
        self.sheets: dict[str, Marks] = {}
        self._where, self._marks = where, Marks()
        self._top = self._row = self._column = self._widest = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._visit
        with archive.open("content.xml") as file, suppress(expat.ExpatError):
            parser.ParseFile(file)

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        def count(name: str) -> int:
            return int(attributes.get(f"table:number-{name}", 1))

        if tag == "table:table":
            self._marks = self.sheets[attributes.get("table:name", "")] = Marks()
            self._row = self._widest = 0
        elif tag == "table:table-row":
            self._top, self._row, self._column = self._row, self._row + count("rows-repeated"), 0
        elif tag.endswith("table-cell"):
            top, left, marks = self._top, self._column, self._marks
            self._column += count("columns-repeated")
            if kind := attributes.get("office:value-type"):
                self._widest = max(self._widest, self._column)
                limits.check_held(self._row * self._widest, self._where)
            elif "table:formula" in attributes:
                marks.uncalculated.append((top, left))
            if kind == "percentage":
                rows, columns = range(top, self._row), range(left, self._column)
                marks.percent += [(row, column) for row in rows for column in columns]
            if (size := (count("rows-spanned"), count("columns-spanned"))) != (1, 1):
                marks.merged.append((top, left, top + size[0] - 1, left + size[1] - 1))


def _xls_marks(content: bytes, sheet: str) -> Marks:
    import xlrd

    options = {"formatting_info": True, "on_demand": True, "logfile": io.StringIO()}
    book = xlrd.open_workbook(file_contents=content, **options)
    formats = (book.format_map.get(style.format_key) for style in book.xf_list)
    is_percent = [bool(each and _is_percent(each.format_str)) for each in formats]
    table = book.sheet_by_name(sheet)
    merged = [(top, left, below - 1, end - 1) for top, below, left, end in table.merged_cells]
    cells = ((i, j) for i in range(table.nrows) for j in range(table.row_len(i)))
    numbers = (at for at in cells if table.cell_type(*at) == xlrd.XL_CELL_NUMBER)
    return Marks(merged, [at for at in numbers if is_percent[table.cell_xf_index(*at)]])


class Workbook:
    def __init__(self, path: Path, where: str) -> None:
        import fastexcel

        self.where = where
        with reading(where, "a workbook"):
            content, self._marks = open_markup(path, where)
            # Given bytes, the library goes by the content and not by the extension.
            self._book = fastexcel.read_excel(content)
            self.sheets: list[str] = self._book.sheet_names
            empty = (self._book.load_sheet(s, header_row=None, n_rows=0) for s in self.sheets)
            self.visible = [sheet.name for sheet in empty if sheet.visible == "visible"]
        self.faults: dict[str, InputError] = {}  # Raised only if their sheet is used.

    def place(self, sheet: str) -> str:
        return f"{self.where}, sheet {sheet!r}" if len(self.sheets) > 1 else self.where

    def named(self, given: str | int) -> list[str]:
        """The sheets that a name, a number from 1, or several between commas stand for."""
        parts = [str(given)] if names.match([str(given)], self.sheets) else str(given).split(",")
        found = {str(at): sheet for at, sheet in enumerate(self.sheets, 1)}
        found |= names.match(map(str.strip, parts), self.sheets)
        if lost := [part for part in map(str.strip, parts) if part not in found]:
            raise InputError(
                f"{self.where} has no sheet {lost[0]!r}. It has {listing(self.sheets)}."
            )
        return [found[part.strip()] for part in parts]

    def grid(self, sheet: str, options: ReadOptions) -> Chunk:
        """The cells as text, as saving the sheet as CSV would give them but with all digits."""
        where = self.place(sheet)

        def load(dtype: Literal["string", "float", "boolean"]) -> tuple[pl.DataFrame, int]:
            with reading(where, "a workbook"):
                loaded = self._book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
                limits.check_held(loaded.width * loaded.height, where)
                left = min((column.absolute_index for column in loaded.selected_columns), default=0)
                return loaded.to_polars(), left

        frame, left = load("string")
        area = _Area(left, *frame.shape)
        if frame.is_empty():
            raise no_rows(where, named=False)
        marks, remarks = Marks(), []
        try:
            marks = self._marks(sheet)
        except Exception:  # Unreadable formats must not prevent reading the values.
            remarks.append(f"{where}: its percent formats and merged cells could not be read.")
        text, exact = flatten(frame), pl.concat(load("float")[0].get_columns())
        # The library rounds a number to nine decimals when it writes it as text.
        rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        text = exact.cast(pl.String).zip_with(rounded, text)
        text = _with_percent(text, exact, area.places(marks.percent))
        if options.decimal == "," or text.str.contains(r"^[^\p{L}]*\d,\d").any():
            # Among decimal commas, pad a stored 1.234 so that it is not read as 1234.
            stored = pl.concat(load("boolean")[0].get_columns()).is_not_null()
            text = text.str.replace(r"^(-?\d{1,3}\.\d{3})(%?)$", "${1}0${2}").zip_with(stored, text)
        text, filled = _with_merged(text, marks, area, across=options.transpose)
        rows = frame.height
        columns = {name: text.slice(i * rows, rows) for i, name in enumerate(frame.columns)}
        grid = Chunk.found(pl.DataFrame(columns), where, "row")
        if marks.uncalculated:
            row = marks.uncalculated[0][0]
            self.faults[sheet] = InputError(
                f"{Place(where, 'row', row + 1)} has a formula that was never calculated. Open the "
                "workbook in a spreadsheet program and save it, so that it holds the results."
            )
        if filled:
            remarks.append(f"{where}: a merged cell counts for each sample that it spans.")
        return grid.noting(Ledger(remarks=tuple(remarks)))


class _Area(NamedTuple):
    """The part of a sheet that is loaded: from the first row, and the first filled column."""

    left: int
    height: int
    width: int

    def places(self, cells: Iterable[tuple[int, int]]) -> list[int]:
        """Where these cells of the sheet are, once the area is flattened."""
        inside = ((row, column - self.left) for row, column in cells)
        return [j * self.height + i for i, j in inside if i < self.height and 0 <= j < self.width]


def _with_percent(text: pl.Series, exact: pl.Series, places: list[int]) -> pl.Series:
    shown = (exact.gather(places) * 100).round_sig_figs(15).cast(pl.String) + "%"
    return text.scatter(places, shown.fill_null(text.gather(places))) if places else text


def _with_merged(
    text: pl.Series, marks: Marks, area: _Area, *, across: bool
) -> tuple[pl.Series, bool]:
    """A cell that is merged over several samples belongs to each of them."""
    origins = np.arange(len(text))
    for top, left, bottom, right in marks.merged:
        rows = [top] if across else range(top, min(bottom + 1, area.height))
        columns = range(left, min(right + 1, area.left + area.width)) if across else [left]
        if places := area.places(product(rows, columns)):
            origins[places] = places[0]
    merged = text.gather(origins) if marks.merged else text
    return merged, merged.null_count() < text.null_count()
