"""The part of a summary that lists the references' wild cells, and counts their gaps."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from covaria.core.robust.screen import Wild
from covaria.core.types import Integers
from covaria.core.wording import Option, count_of, in_words
from covaria.report.document import Section, Shown, Table

LISTED_CELLS = 10_000
REASONS = {
    Wild.CODE: "a code",
    Wild.ZERO: "a zero for no measurement",
    Wild.FAR: "far from its class",
    Wild.SLIP: "off by a power of ten",
    Wild.STRAY: "the whole row is far from its class",
}


class WildCell(NamedTuple):
    """A stray row is one entry, with no column."""

    file: str
    line: int
    id: str | None
    label: str | None
    column: str | None
    value: float | None
    median: float | None  # of its class
    reason: str


@dataclass(frozen=True, eq=False)
class Faults:
    """They add across batches."""

    names: tuple[str, ...]
    gaps: Integers  # in each column
    incomplete_rows: int = 0
    cells: tuple[WildCell, ...] = ()  # the first few thousand
    cell_count: int = 0
    stray_count: int = 0
    set_aside: bool = False  # whether the wild cells counted as not measured
    unit: str = "line"  # what the file calls the place of a row

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            gaps=self.gaps + other.gaps,
            incomplete_rows=self.incomplete_rows + other.incomplete_rows,
            cells=(self.cells + other.cells)[:LISTED_CELLS],
            cell_count=self.cell_count + other.cell_count,
            stray_count=self.stray_count + other.stray_count,
        )

    def _gaps_by_column(self) -> dict[str, int]:
        order = np.argsort(-self.gaps, kind="stable")
        return {self.names[at]: int(self.gaps[at]) for at in order if self.gaps[at]}

    def sections(self) -> list[Section]:
        found = []
        if self.cells:
            found.append(Section("Wild cells", [self._verdict(), self._table()]))
        if self.incomplete_rows:
            columns = (f"{name} ({count:,})" for name, count in self._gaps_by_column().items())
            sentence = (
                f"Filled {count_of(int(self.gaps.sum()), 'empty cell')} in "
                f"{count_of(self.incomplete_rows, 'reference row')} for the fit, from the rest of "
                f"each row: {in_words(columns)}."
            )
            found.append(Section("Gaps", [sentence]))
        return found

    def _verdict(self) -> str:
        counts = ((self.cell_count, "cell"), (self.stray_count, "whole row"))
        what = in_words(count_of(*each) for each in counts if each[0])
        is_one = self.cell_count + self.stray_count == 1
        codes = {cell.value for cell in self.cells if cell.reason == REASONS[Wild.CODE]}
        advice = "".join(
            f" If {code:g} always means not measured, say so with {Option('missing', f'{code:g}')}"
            ", which holds for new rows too."
            for code in sorted(filter(None, codes))[:1]
        )
        effect = (
            "counted as not measured"
            if self.set_aside
            else "went into the fit all the same, and may distort it"
        )
        return (
            f"{what} of the references {'is' if is_one else 'are'} grossly out of place, and "
            f"{effect}. Check {'it' if is_one else 'them'} against your records.{advice}"
        )

    def _table(self) -> Table:
        cells, has_labels = self.cells, self.cells[0].label is not None
        columns: dict[str, list[Any]] = {
            "file": [cell.file for cell in cells],
            self.unit: [Shown(cell.line, str(cell.line)) for cell in cells],
            "id": [cell.id for cell in cells],
            "class": [cell.label for cell in cells],
            "measure" if self.unit == "column" else "column": [cell.column for cell in cells],
            "value": [
                None if cell.value is None else Shown(cell.value, f"{cell.value:.8g}")
                for cell in cells
            ],
            "median": [cell.median for cell in cells],
            "why": [cell.reason for cell in cells],
        }
        if len({*columns["file"]}) == 1:
            del columns["file"]
        if not has_labels:
            del columns["class"]
        omitted = self.cell_count + self.stray_count - len(cells)
        return Table(list(columns), list(zip(*columns.values(), strict=True)), omitted)

    def summary(self) -> dict[str, Any]:
        return {
            "wild_cells": [cell._asdict() for cell in self.cells],
            "wild_cell_count": self.cell_count,
            "stray_row_count": self.stray_count,
            "wild_cells_set_aside": self.set_aside,
            "incomplete_rows": self.incomplete_rows,
            "filled_gaps": self._gaps_by_column(),
        }
