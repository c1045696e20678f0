"""Report the references' outlying cells and missing-value codes, and count their gaps."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from covaria.core.types import Integers
from covaria.core.wording import Option, count_of, in_words
from covaria.report.document import Finding, Level, Reportable, Section, Shown, Table

LISTED_CELLS = 10_000
CODE, STRAY, KEPT = "a code", "far from its class, and left out", "far from its class"


class WildCell(NamedTuple):
    """A missing-value code, or the most extreme cell of an outlying row."""

    file: str
    line: int
    id: str | None
    label: str | None
    column: str
    value: float
    median: float  # of its class
    reason: str


@dataclass(frozen=True, eq=False)
class Faults(Reportable):
    """The faults found in the references. Those of separate batches can be added."""

    names: tuple[str, ...]
    gaps: Integers  # in each column
    incomplete_rows: int = 0
    cells: tuple[WildCell, ...] = ()  # the first few thousand
    code_count: int = 0
    stray_count: int = 0  # far rows that the fit left out
    kept_count: int = 0  # and those that it kept
    set_aside: bool = False  # whether the codes counted as not measured
    unit: str = "line"  # what the file calls the place of a row

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            gaps=self.gaps + other.gaps,
            incomplete_rows=self.incomplete_rows + other.incomplete_rows,
            cells=(self.cells + other.cells)[:LISTED_CELLS],
            code_count=self.code_count + other.code_count,
            kept_count=self.kept_count + other.kept_count,
            stray_count=self.stray_count + other.stray_count,
        )

    def _gaps_by_column(self) -> dict[str, int]:
        order = np.argsort(-self.gaps, kind="stable")
        return {self.names[at]: int(self.gaps[at]) for at in order if self.gaps[at]}

    def sections(self) -> list[Section]:
        found = []
        if aside := self._set_aside():
            sentence = f"Set aside: {in_words(aside)}. {Option('clean', False)} keeps them."
            found.append(Section("Answer", [sentence], leads=True))
        if self.cells:
            found.append(Section("Wild cells", [*self._findings(), self._table()]))
        if self.incomplete_rows:
            columns = (f"{name} ({count:,})" for name, count in self._gaps_by_column().items())
            sentence = (
                f"Filled {count_of(int(self.gaps.sum()), 'empty cell')} in "
                f"{count_of(self.incomplete_rows, 'reference row')} for the fit, from the rest of "
                f"each row: {in_words(columns)}."
            )
            found.append(Section("Gaps", [sentence]))
        return found

    @property
    def _codes(self) -> str:
        values = sorted({cell.value for cell in self.cells if cell.reason == CODE})
        return f"{count_of(self.code_count, 'cell')} of {in_words(f'{v:g}' for v in values)}"

    def _set_aside(self) -> list[str]:
        aside = []
        if self.code_count and self.set_aside:
            aside.append(f"{self._codes} (as not measured)")
        if self.stray_count:
            aside.append(count_of(self.stray_count, "grossly far reference"))
        return aside

    def _findings(self) -> list[Finding]:
        found = []
        if self.code_count and not self.set_aside:
            code = next(f"{cell.value:g}" for cell in self.cells if cell.reason == CODE)
            remedy = Option("missing", code)
            text = f"The fit used {self._codes}. If that means not measured, add {remedy}."
            found.append(Finding(text, Level.SERIOUS))
        if count := self.stray_count + self.kept_count:
            text = f"Check {count_of(count, 'grossly far reference')}: see Wild cells."
            why = (
                "Far references that stay in the fit widen their class's limits. The default "
                "leaves out up to two, or 2% of the rows, and takes more for the data's own tail."
            )
            found.append(Finding(text, Level.CAUTION, why))
        return found

    def _table(self) -> Table:
        cells, has_labels = self.cells, self.cells[0].label is not None
        columns: dict[str, list[Any]] = {
            "file": [cell.file for cell in cells],
            self.unit: [Shown(cell.line, str(cell.line)) for cell in cells],
            "id": [cell.id for cell in cells],
            "class": [cell.label for cell in cells],
            "measure" if self.unit == "column" else "column": [cell.column for cell in cells],
            "value": [Shown(cell.value, f"{cell.value:.8g}") for cell in cells],
            "median": [cell.median for cell in cells],
            "why": [cell.reason for cell in cells],
        }
        if len({*columns["file"]}) == 1:
            del columns["file"]
        if not has_labels:
            del columns["class"]
        return Table.of(columns, self.code_count + self.stray_count + self.kept_count - len(cells))

    def summary(self) -> dict[str, Any]:
        return {
            "wild_cells": [cell._asdict() for cell in self.cells],
            "wild_cell_count": self.code_count + self.kept_count,
            "stray_row_count": self.stray_count,
            "wild_cells_set_aside": self.set_aside,
            "incomplete_rows": self.incomplete_rows,
            "filled_gaps": self._gaps_by_column(),
        }
