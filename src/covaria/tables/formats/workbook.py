"""The sheets of a workbook, and which of them make the table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.tables import limits
from covaria.tables.columns import names
from covaria.tables.columns.cells import NUMBER, flatten, read_numbers
from covaria.tables.formats.grid import Held, hold, transposed
from covaria.tables.formats.markup import Marks, open_markup
from covaria.tables.layout.chunk import Chunk, reading
from covaria.tables.layout.head import NoRowsError, no_rows
from covaria.tables.ledger import Ledger, Place
from covaria.tables.options import ReadOptions

ALL_SHEETS = "all"
HIDDEN, NOT_READ = "a hidden sheet", "another sheet"


@dataclass(frozen=True)
class Sheets:
    """Which sheets to read where the user names none."""

    every: bool = False  # All that continue the table, and not just the first.
    taken: Collection[str] = ()  # Places that are read only if no other sheet will do.


class Workbook:
    def __init__(self, path: Path, where: str, options: ReadOptions) -> None:
        import fastexcel

        self.where, self.options = where, options
        with reading(where, "a workbook"):
            self._markup = open_markup(path, where)
            # Given bytes, the library goes by the content and not by the extension.
            self._book = fastexcel.read_excel(self._markup.content)
        self.sheets: list[str] = self._book.sheet_names
        self._faults: dict[str, InputError] = {}
        self._hidden = self._markup.hidden()

    def place(self, sheet: str) -> str:
        return f"{self.where}, sheet {sheet!r}" if len(self.sheets) > 1 else self.where

    def tables(self, wanted: Collection[str], rule: Sheets) -> dict[str, Held]:
        given = self.options.sheet
        if given is None or (given == ALL_SHEETS and not names.match([given], self.sheets)):
            tables = self._search(wanted, replace(rule, every=rule.every or given is not None))
        else:
            parts = [given] if names.match([str(given)], self.sheets) else str(given).split(",")
            tables = {sheet: self._table(sheet, wanted) for sheet in map(self._named, parts)}
        for sheet in tables.keys() & self._faults.keys():
            raise self._faults[sheet]
        return tables

    def unread(self, read: Collection[str]) -> dict[str, str]:
        others = (sheet for sheet in self.sheets if sheet not in read)
        return {self.place(s): HIDDEN if s in self._hidden else NOT_READ for s in others}

    def _search(self, wanted: Collection[str], rule: Sheets) -> dict[str, Held]:
        """The first table of numbers with most of the wanted names, and any that continue it."""
        found: dict[str, tuple[tuple[int, bool], Held]] = {}
        errors = []
        for sheet in [sheet for sheet in self.sheets if sheet not in self._hidden]:
            try:
                table = self._table(sheet, wanted)
            except InputError as error:
                if rule.every and not isinstance(error, NoRowsError):
                    raise
                errors.append(error)
                continue
            merit = len(names.match(wanted, table.header.names)), _is_table(table)
            found[sheet] = merit, table
            if merit == (len(set(wanted)), True) and not rule.every:
                break
        free = [
            s for s, (merit, table) in found.items() if all(merit) and table.where not in rule.taken
        ]
        among = free if rule.taken and free else list(found)
        best = max(among, key=lambda sheet: found[sheet][0], default=None)
        if best is None or (errors and not any(found[best][0])):
            raise errors[0] if errors else InputError(f"{self.where} has no visible sheet.")
        header = found[best][1].header
        return {
            sheet: found[sheet][1]
            for sheet in among
            if sheet == best or (rule.every and not header.conflict(found[sheet][1].header))
        }

    def _named(self, sheet: str | int) -> str:
        if found := names.match([str(sheet)], self.sheets):
            return found[str(sheet)]
        if str(sheet).strip().isdecimal() and 1 <= int(sheet) <= len(self.sheets):
            return self.sheets[int(sheet) - 1]
        raise InputError(f"{self.where} has no sheet {sheet!r}. It has {listing(self.sheets)}.")

    def _table(self, sheet: str, wanted: Collection[str]) -> Held:
        grid = self._grid(sheet)
        if self.options.transpose:
            grid = transposed([grid], grid.where)
        return hold(grid, self.options, wanted)

    def _grid(self, sheet: str) -> Chunk:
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
        with reading(where, "a workbook"):
            marks = self._markup.marks(sheet)
        text, exact = flatten(frame), pl.concat(load("float")[0].get_columns())
        # The library rounds a number to nine decimals when it writes it as text.
        rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        text = exact.cast(pl.String).zip_with(rounded, text)
        text = _with_percent(text, exact, area.places(marks.percent))
        if self.options.decimal == "," or text.str.contains(r"^[^\p{L}]*\d,\d").any():
            # Beside text with decimal commas, a stored 1.234 must not pass for a thousand and more.
            stored = pl.concat(load("boolean")[0].get_columns()).is_not_null()
            text = text.str.replace(r"^(-?\d{1,3}\.\d{3})(%?)$", "${1}0${2}").zip_with(stored, text)
        text, filled = _with_merged(text, marks, area, across=self.options.transpose)
        rows = frame.height
        columns = {name: text.slice(i * rows, rows) for i, name in enumerate(frame.columns)}
        grid = Chunk.found(pl.DataFrame(columns), where, "row")
        for row, _ in marks.uncalculated[:1]:
            self._faults[sheet] = InputError(
                f"{Place(where, 'row', row + 1)} has a formula that was never calculated. Open the "
                "workbook in a spreadsheet program and save it, so that it holds the results."
            )
        said = f"{where}: a merged cell counts for each sample that it spans."
        return grid.noting(Ledger.remark(said)) if filled else grid


def _is_table(table: Held) -> bool:
    first = table.held[0]
    kinds = read_numbers(first.frame.head(50), first.decimals).kinds
    return bool((kinds == NUMBER).sum() >= max(2, len(kinds) + 1))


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
        if across:
            cells = [
                (top, column) for column in range(left, min(right + 1, area.left + area.width))
            ]
        else:
            cells = [(row, left) for row in range(top, min(bottom + 1, area.height))]
        if places := area.places(cells):
            origins[places] = places[0]
    merged = text.gather(origins) if marks.merged else text
    return merged, merged.null_count() < text.null_count()
