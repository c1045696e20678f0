"""Change a table by hand: leave rows out, or give them a class. The result tells of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import count_of, in_words
from covaria.report.document import RowId, Section
from covaria.tables.columns.names import match
from covaria.tables.formats.files import open_table
from covaria.tables.options import ReadKeywords
from covaria.tables.output import write_results
from covaria.tables.table import read_table
from covaria.workflows.options import read_options
from covaria.workflows.result import Result

# A workbook keeps text as it is and opens anywhere, but is slow beyond this size.
WORKBOOK_CELLS = 200_000


def as_written(path: Path, settings: Mapping[str, Any], label: str | None = None) -> pl.DataFrame:
    """The table's cells as text. In the `label` column, an unknown's cell is empty."""
    names = open_table(path, read_options(settings), [label] if label else []).names
    reading: Any = {key: settings[key] for key in ReadKeywords.__annotations__ if key in settings}
    return read_table(path, label=label, text=names, **reading)


def has_other_sheets(path: Path, settings: Mapping[str, Any]) -> bool:
    return bool(open_table(path, read_options(settings), []).unread)


def label_columns(cells: pl.DataFrame) -> list[str]:
    """The columns whose values repeat as the names of classes would; those of text first."""
    counts = {column.name: column.drop_nulls().n_unique() for column in cells[:5000]}
    found = [
        name for name, count in counts.items() if 0 < 2 * count <= min(cells[name].count(), 400)
    ]
    numeric = {name for name in found if _is_numeric(cells[name])}
    found = [
        name
        for name in found
        if name not in numeric
        or (counts[name] ** 2 <= 2 * cells.height and (cells[name].cast(pl.Float64) % 1 == 0).all())
    ]
    return sorted(found, key=lambda name: (name in numeric, counts[name] == 1))


def _is_numeric(column: pl.Series) -> bool:
    """A name such as 007 is not."""
    numbers = column.cast(pl.Float64, strict=False).is_finite() & ~column.str.contains(
        r"^0\d|^\d{16}"
    )
    return bool(numbers.sum() == column.count())


@dataclass(frozen=True)
class Tables:
    """The references and any second table of unknowns, as text."""

    table: pl.DataFrame
    unknown: pl.DataFrame | None
    label: str | None  # None where every row is an unknown, or none is

    def _places(self, rows: Sequence[RowId]) -> tuple[list[int], list[int]]:
        """In each table. Unknowns are numbered through the unlabelled rows and then the second."""
        blank = (
            np.arange(self.table.height)
            if self.label is None
            else self.table[self.label].is_null().arg_true().to_numpy()
        )
        first = [row.number for row in rows if not row.is_unknown]
        unknowns = [row.number for row in rows if row.is_unknown]
        first += [int(blank[number]) for number in unknowns if number < len(blank)]
        return first, [number - len(blank) for number in unknowns if number >= len(blank)]

    def check(self, read: Mapping[str, Any], rows: Sequence[RowId]) -> None:
        """Refuse to edit unless the rows stand where the result has them. `read` is its "input"."""
        first, _ = self._places([row for row in rows if not row.is_unknown])
        names = [row.name for row in rows if not row.is_unknown]
        cells = self.table[read["id"]] if read.get("id") in self.table.columns else None
        if max(first, default=0) >= self.table.height or (
            cells is not None
            and not all(
                (cell or "").strip() in name for cell, name in zip(cells[first], names, strict=True)
            )
        ):
            raise InputError(
                "This table cannot be edited here. Change the file, and drop it again."
            )

    def without(self, rows: Sequence[RowId]) -> tuple[Self, str]:
        """Also gives the sentence that tells of it."""
        first, second = self._places(rows)
        if len(first) == self.table.height:
            raise InputError("That would leave no row in the table.")
        left = replace(
            self, table=_without(self.table, first), unknown=self._unknown_without(second)
        )
        return left, f"{count_of(len(rows), 'row')} left out by hand: {in_words(rows, 200)}."

    def labelled(self, rows: Sequence[RowId], name: str, column: str) -> tuple[Self, str]:
        """Rows of the second table join the references. `column` is made if it is not there."""
        if not (name := name.strip()):
            raise InputError("Type a name for the group first.")
        first, second = self._places(rows)
        table = (
            self.table
            if column in self.table
            else self.table.with_columns(pl.lit(None, pl.String).alias(column))
        )
        if self.unknown is not None and second:
            shared = match(self.unknown.columns, table.columns)
            first += range(table.height, table.height + len(second))
            table = pl.concat(
                [table, self.unknown[second][[*shared]].rename(shared)], how="diagonal"
            )
        table = table.with_columns(table[column].clone().scatter(first, name))
        changed = replace(self, table=table, unknown=self._unknown_without(second), label=column)
        return (
            changed,
            f"{count_of(len(rows), 'row')} put in {name} by hand: {in_words(rows, 200)}.",
        )

    def _unknown_without(self, rows: list[int]) -> pl.DataFrame | None:
        unknown = self.unknown
        return None if unknown is None or len(rows) == unknown.height else _without(unknown, rows)


def _without(cells: pl.DataFrame, rows: list[int]) -> pl.DataFrame:
    return cells.filter(~np.isin(np.arange(cells.height), rows))


def write_edited(cells: pl.DataFrame, folder: Path, original: Path) -> Path:
    suffix = ".xlsx" if cells.height * cells.width <= WORKBOOK_CELLS else ".parquet"
    path = folder / f"{original.name.split('.')[0].removesuffix('-edited')}-edited{suffix}"
    numbers = (column.cast(pl.Float64) for column in cells if _is_numeric(column))
    write_results([cells.with_columns(numbers)], path)
    return path


def with_edits(result: Result, edits: Sequence[str]) -> Result:
    if not edits:
        return result
    told = [*edits, "Choosing rows by eye flatters any accuracy that is measured on the rest."]
    answer, *rest = result.sections
    sections = [answer, Section("Changed by hand", told, leads=True), *rest]
    return replace(result, sections=sections, methods=" ".join([*told, result.methods]))
