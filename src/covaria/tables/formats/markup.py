"""What a workbook says of its cells besides their values, which the fast reader does not give."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol
from xml.etree import ElementTree
from xml.parsers import expat

from covaria.tables import limits

_CELL = rb'<(?:\w+:)?c (?=[^>]{0,200}?\br="([A-Z]+)(\d+)")'
_FILLED = re.compile(_CELL + rb"[^>/]{0,400}>(?!</)")
_FORMULA = re.compile(
    _CELL + rb"([^>/]*)><(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</(?:\w+:)?f>)(?:<(?:\w+:)?v>([^<]*))?"
)
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_NEW_ERROR = re.compile(rb">#(?:SPILL!|CALC!|FIELD!|BLOCKED!|CONNECT!|BUSY!|UNKNOWN!|PYTHON!)<")
_BUILT_IN_PERCENT = {"9", "10"}


@dataclass
class Marks:
    """Cells are a row and a column from 0. A merged range is its top, left, bottom and right."""

    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    percent: list[tuple[int, int]] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)


class Markup(Protocol):
    content: bytes  # The workbook, fit for the fast reader.

    def hidden(self) -> set[str]: ...

    def marks(self, sheet: str) -> Marks: ...


def open_markup(path: Path, where: str) -> Markup:
    """Also checks the size: the fast reader keeps a place for each cell between the corners."""
    content = path.read_bytes()
    if not content.startswith(b"PK"):
        return _Xls(content)
    archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check(unpacked, limits.WORKBOOK_BYTES, "bytes unpacked", where, "Save it as CSV.")
    return (_Ods if "content.xml" in archive.namelist() else _Xlsx)(content, archive, where)


def _is_percent(number_format: str) -> bool:
    """A sign in quotes, or after a backslash, is only text."""
    return "%" in re.sub(r'"[^"]*"|\\.|_.', "", number_format)


def _cell(letters: bytes, number: bytes) -> tuple[int, int]:
    column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(number) - 1, column - 1


class _Xlsx:
    def __init__(self, content: bytes, archive: zipfile.ZipFile, where: str) -> None:
        self.content, self._archive = content, archive
        self._book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "").lstrip("/") for link in links}
        self._members = {
            sheet.get("name"): "xl/" + targets[link].removeprefix("xl/")
            for sheet in self._book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        has_new_errors = False
        for member in self._members.values():
            with archive.open(member) as file:
                has_new_errors |= self._survey(file, where)
        if has_new_errors:
            # The fast reader takes a workbook with an error that it does not know for damaged.
            with zipfile.ZipFile(mended := io.BytesIO(), "w") as copy:
                for member in archive.namelist():
                    copy.writestr(member, _NEW_ERROR.sub(b">#N/A<", archive.read(member)))
            self.content = mended.getvalue()

    @staticmethod
    def _survey(file: IO[bytes], where: str) -> bool:
        """Check a sheet's size, and say whether it holds a newer kind of error."""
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

    def hidden(self) -> set[str]:
        sheets = self._book.iterfind(".//{*}sheet")
        return {s.get("name", "") for s in sheets if s.get("state", "visible") != "visible"}

    def marks(self, sheet: str) -> Marks:
        text, marks = self._archive.read(self._members[sheet]), Marks()
        marks.merged = [(*_cell(*at[:2]), *_cell(*at[2:])) for at in _MERGED.findall(text)]
        if styles := self._percent_styles():
            styled = _CELL + rb'[^>]*?\bs="(?:%b)"(?![^>]*\bt="[^n])' % b"|".join(styles)
            marks.percent = [_cell(*at) for at in re.findall(styled, text)]
        if re.search(rb"[<:]f[ >]", text):
            # Programs that cannot calculate store nothing or 0, and ask for a calculation.
            calculation = self._book.find("{*}calcPr")
            is_stale = calculation is not None and calculation.get("fullCalcOnLoad") in (
                "1",
                "true",
            )
            formulas = _FORMULA.findall(text)
            is_stale &= all(value in (b"", b"0") for *_, value in formulas)
            marks.uncalculated = [
                _cell(letters, number)
                for letters, number, attributes, value in formulas
                if is_stale or not (value or b't="str"' in attributes)
            ]
        return marks

    def _percent_styles(self) -> list[bytes]:
        if "xl/styles.xml" not in self._archive.namelist():
            return []
        styles = ElementTree.fromstring(self._archive.read("xl/styles.xml"))
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        percent = _BUILT_IN_PERCENT | {
            each.get("numFmtId") for each in own if _is_percent(each.get("formatCode", ""))
        }
        cells = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        return [b"%d" % index for index, style in cells if style.get("numFmtId") in percent]


class _Ods:
    def __init__(self, content: bytes, archive: zipfile.ZipFile, where: str) -> None:
        self.content, self._where = content, where
        self._sheets: dict[str, Marks] = {}
        self._styles: dict[str, str] = {}
        self._hidden_styles: set[str] = set()
        self._style, self._marks = "", Marks()
        self._top = self._row = self._column = self._widest = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._visit
        with archive.open("content.xml") as file:
            parser.ParseFile(file)

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        def count(name: str) -> int:
            return int(attributes.get(f"table:number-{name}", 1))

        if tag == "style:style":
            self._style = attributes.get("style:name", "")
        elif attributes.get("table:display") == "false" and tag == "style:table-properties":
            self._hidden_styles.add(self._style)
        elif tag == "table:table":
            name = attributes.get("table:name", "")
            self._marks = self._sheets[name] = Marks()
            self._styles[name] = attributes.get("table:style-name", "")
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

    def hidden(self) -> set[str]:
        return {sheet for sheet, style in self._styles.items() if style in self._hidden_styles}

    def marks(self, sheet: str) -> Marks:
        return self._sheets[sheet]


class _Xls:
    def __init__(self, content: bytes) -> None:
        import xlrd

        self.content = content
        self._book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )

    def hidden(self) -> set[str]:
        return {sheet.name for sheet in self._book.sheets() if sheet.visibility}

    def marks(self, sheet: str) -> Marks:
        import xlrd

        book, table = self._book, self._book.sheet_by_name(sheet)
        formats = (book.format_map.get(style.format_key) for style in book.xf_list)
        percent = [bool(each and _is_percent(each.format_str)) for each in formats]
        return Marks(
            [(top, left, below - 1, beyond - 1) for top, below, left, beyond in table.merged_cells],
            [
                (row, column)
                for row in range(table.nrows)
                for column, kind in enumerate(table.row_types(row))
                if kind == xlrd.XL_CELL_NUMBER and percent[table.cell_xf_index(row, column)]
            ],
        )
