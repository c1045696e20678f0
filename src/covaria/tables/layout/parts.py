"""Combining the files, sheets and blocks of a table, with columns matched by name and unit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.wording import Option
from covaria.tables import hints, names, units
from covaria.tables.chunk import Chunk, TablePart
from covaria.tables.header import Header
from covaria.tables.ledger import Ledger
from covaria.tables.options import Input

# Unless a column has such a name, it refers to where each row was read.
SHEET, FILE, FOLDER = "sheet", "file", "folder"

Change = Callable[[Chunk], Chunk]
Made = Mapping[str, str | None]
Maker = Callable[[Chunk], pl.Series]


def place_of(path: Path, kind: str) -> str:
    stem = path.name.removesuffix(".gz").rsplit(".", 1)[0]
    return stem if kind == FILE else path.absolute().parent.name


@dataclass(frozen=True)
class Changed(TablePart):
    """A part whose chunks pass through `change` as they are read. `header` is the result's."""

    part: TablePart
    change: Change
    needs: Collection[str]  # The columns that the change reads, as text.

    @classmethod
    def of(
        cls, part: TablePart, header: Header, change: Change, needs: Collection[str] = ()
    ) -> "Changed":
        return cls(part.where, header, part.stored_bytes, part, change, needs)

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        stored = names.match([*text, *self.needs], self.part.header.names)
        return map(self.change, self.part.chunks(stored.values()))

    def split(self) -> list[tuple["Changed", int]]:
        return [(self.of(p, self.header, self.change, self.needs), n) for p, n in self.part.split()]


def under_one_header(parts: Sequence[tuple[TablePart, Made]]) -> Iterator[TablePart]:
    """Give the parts one header. Each comes with columns to add, such as its sheet's name."""
    header = parts[0][0].header
    for part, _ in parts[1:]:
        header = header.joined(part.header, part.where)
    new = dict.fromkeys(name for _, made in parts for name in made)
    new = {name: None for name in new if not names.match([name], header.names)}
    header = header.with_text(*new) if new else header
    for part, made in parts:
        change = partial(_conformed, part.header, header, {name: made.get(name) for name in new})
        yield part if part.header == header else Changed.of(part, header, change)


def _conformed(own: Header, table: Header, made: Made, chunk: Chunk) -> Chunk:
    chunk = conform(chunk, own, table, chunk.where, made)
    return chunk.with_columns(chunk.constant(text).alias(name) for name, text in made.items())


def _with_column(name: str, make: Maker, chunk: Chunk) -> Chunk:
    return chunk.with_columns([make(chunk).alias(name)])


@dataclass(frozen=True)
class OpenTable:
    """The parts of one table, opened but not yet read."""

    where: str
    paths: tuple[Path, ...]
    parts: tuple[TablePart, ...]
    unread: Mapping[str, str]  # The sheets and files that are skipped, and why.
    ledger: Ledger = field(default_factory=Ledger)  # Of a separate table of labels.
    inputs: tuple[Input, ...] = ()  # With the reading options that were found.

    @property
    def header(self) -> Header:
        return self.parts[0].header

    @property
    def names(self) -> tuple[str, ...]:
        return self.header.names

    @property
    def stored_bytes(self) -> int:
        return sum(part.stored_bytes for part in self.parts)

    def chunks(self, text: Collection[str] = ()) -> Iterator[Chunk]:
        return chain.from_iterable(part.chunks(text) for part in self.parts)

    def with_column(self, name: str, make: Maker, needs: Collection[str] = ()) -> "OpenTable":
        """Add a text column. The columns that it `needs` are no longer candidates for features."""
        header = self.header.with_text(name).setting_aside(needs, "a part of the label")
        return self.changed(partial(_with_column, name, make), needs, header)

    def changed(
        self, change: Change, needs: Collection[str] = (), header: Header | None = None
    ) -> "OpenTable":
        parts = (Changed.of(part, header or self.header, change, needs) for part in self.parts)
        return replace(self, parts=tuple(parts))

    def require(self, wanted: Iterable[str], hint: str = "") -> list[str]:
        """The columns with these names, or an error that says what may have gone wrong."""
        wanted = list(wanted)
        if missing := set(wanted) - set(names.match(wanted, self.names)):
            first = next(self.chunks(), None)
            down = [] if first is None else first.text(self.names[0]).drop_nulls().to_list()
            if names.match(missing, down[:10_000]):
                hint = "Its first column holds that name: with samples in columns, add "
                hint += f"{Option('transpose', True)}."
            elif self.header.is_bare:
                hint = f"No header was found. If there is one, give its {Option('header')} line."
        return names.require(wanted, self.names, self.where, hint)


def conform(
    chunk: Chunk, stored: Header, table: Header, where: str, made: Collection[str] = ()
) -> Chunk:
    """Put the rows in the table's columns and units. Columns that they lack are left empty."""
    if (stored.names, stored.units) == (table.names, table.units):
        return chunk
    chunk, found = convert(chunk, stored, table, where), names.match(table.names, stored.names)
    blank = chunk.constant(None)
    frame = pl.DataFrame({n: chunk.frame[found[n]] if n in found else blank for n in table.names})
    lacking = [n for n in table.names if n not in found and n not in made]
    if lacking := [name for name in lacking if not names.is_unnamed(name)]:
        chunk = chunk.remarking(f"Some rows of {where} have no column {listing(lacking)}.")
    if extra := sorted({*stored.names} - {*found.values()}):
        chunk = chunk.remarking(f"{where} adds {listing(extra)} late in the file: not read.")
    decimals = {n: chunk.decimals[old] for n, old in found.items() if old in chunk.decimals}
    factors = {n: chunk.factors[old] for n, old in found.items() if old in chunk.factors}
    return replace(chunk, frame=frame, decimals=decimals, factors=factors)


def convert(chunk: Chunk, stored: Header, table: Header, where: str) -> Chunk:
    """Convert the rows to the table's units, where both headers state one."""
    factors = dict(chunk.factors)
    for name, own in names.match(table.names, stored.names).items() if stored.units else ():
        stated, wanted = stored.units.get(own), table.units.get(name)
        factor = units.factor(stated, wanted) if stated and wanted else 1
        if factor is None:
            raise InputError(
                f"{where} has {own!r} in {stated!r}, but it is needed in {wanted!r}. Convert the "
                "column, or write the unit alike if both mean the same."
            )
        if factor != 1:
            factors[own] = factors.get(own, 1) * factor
            chunk = chunk.remarking(f"{where}: {own} was converted from {stated} to {wanted}.")
    return replace(chunk, factors=factors)


def units_in_columns(chunk: Chunk, header: Header) -> dict[str, str]:
    """The units stated in a column such as `Unit`, for the previous column or all elements."""
    holders = [i for i, name in enumerate(header.names) if hints.names_unit(name)]
    found: dict[str, str] = {}
    for index in holders:
        name = header.names[index]
        stated = chunk.text(name).drop_nulls().unique(maintain_order=True).head(20)
        known = [unit for unit in stated if units.is_known(unit)]
        if other := next((unit for unit in known if units.factor(unit, known[0]) != 1), None):
            row = int((chunk.text(name) == other).arg_max() or 0)
            raise InputError(
                f"{chunk.cite(row, name)} is not the {known[0]!r} of the rows above. Convert the "
                "values to one unit, or put each unit's rows under a header that states it."
            )
        elements = [n for n in header.numeric if len(holders) == 1 and hints.element_of(n)]
        if known:
            found |= dict.fromkeys(elements or header.names[max(index - 1, 0) : index], known[0])
    return found
