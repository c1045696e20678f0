"""Stage 2: finding the header and data rows of an opened file, and the sheets to read."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option, in_words
from covaria.tables import limits, names
from covaria.tables.cells import NUMBER, as_text, decimals_of, flatten, kind_of
from covaria.tables.chunk import Chunk, HeldPart, NoRowsError, TablePart, no_rows
from covaria.tables.formats.binary import Binary
from covaria.tables.formats.delimited import Delimited
from covaria.tables.formats.text_stream import HEAD_BYTES
from covaria.tables.formats.workbook import Workbook
from covaria.tables.layout.body import TOO_SHORT, Body, rows_of, sample_of
from covaria.tables.layout.head import Head, find_head
from covaria.tables.layout.line import MARKED
from covaria.tables.layout.summaries import drop_summaries
from covaria.tables.ledger import FOUND, Ledger
from covaria.tables.options import ReadOptions

Stored = Chunk | Delimited | Binary | HeldPart  # A `Chunk` is a sheet's grid of text.


def find_body(stored: Stored, options: ReadOptions, wanted: Collection[str]) -> TablePart:
    """Find the header and the samples. A `Binary` or `HeldPart` table already has its header."""
    if options.transpose:
        is_bare = isinstance(stored, Binary) and stored.form == "npy"
        stored = _transposed(_all_lines(stored, options.ragged, is_bare), stored.where)
        options = replace(options, header=0) if is_bare else options
    if isinstance(stored, Delimited):
        return _text_table(stored, options, wanted)
    if isinstance(stored, Chunk):
        return _grid_table(stored, options, wanted)
    if isinstance(stored, Binary):
        return stored
    [rows] = stored.held
    rows = replace(rows, decimals=decimals_of(rows.frame, rows.where, options.decimal))
    return replace(stored, held=(drop_summaries(rows, stored.header, is_start=True),))


def _grid_table(grid: Chunk, options: ReadOptions, wanted: Collection[str]) -> HeldPart:
    count = (options.header or 0) + max(40, min(limits.HEAD_ROWS, 100_000 // grid.frame.width))
    rows = ([cell or "" for cell in row] for row in grid.frame.head(count).rows())
    records = list(zip(grid.lines[:count].tolist(), rows, strict=True))
    head = find_head(records, grid.where, grid.noun, options.header, wanted)
    below = grid.filter(grid.lines >= head.first_line).noting(head.ledger)
    segments = Body(head, ragged=True).segments(below)
    header, sample = sample_of(segments)
    decimals = decimals_of(sample, grid.where, options.decimal)
    return HeldPart.of(header, *rows_of(segments, header, decimals, is_start=True))


@dataclass(frozen=True)
class TextTable(TablePart):
    """The rows of a text file, or of a part of one, read a block at a time."""

    text: Delimited
    head: Head
    ragged: bool
    decimals: Mapping[str, str]
    plain: frozenset[str]  # Columns whose first cells Polars parses as numbers.

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        body, is_start = Body(self.head, self.ragged), not self.text.start
        for grid, widths in self.text.grids(lambda: body.header.names, self.plain - set(text)):
            if is_start:
                above = Ledger.of(self.where, "line", FOUND, self.head.first_line - 1)
                grid = grid.noting(above + self.head.ledger)
            segments = body.segments(grid, widths)
            if self.text.stop and body.header_line:
                raise InputError(
                    f"{self.where}, line {body.header_line} starts another header, which workers "
                    f"cannot follow. Split the file there, or leave out {Option('scheduler')}."
                )
            yield from rows_of(segments, self.header, self.decimals, is_start=is_start)
            is_start = False

    def split(self) -> list[tuple["TextTable", int]]:
        return [
            (replace(self, text=t, stored_bytes=(t.stop or self.stored_bytes) - t.start), rows)
            for t, rows in self.text.split()
        ]


def _text_table(text: Delimited, options: ReadOptions, wanted: Collection[str]) -> TextTable:
    """Find the header and the decimal marks from the start of the file."""
    head = find_head(text.records, text.where, "line", options.header, wanted)
    text, body = replace(text, first_line=head.first_line, records=()), Body(head, ragged=True)
    first = next(text.grids(lambda: body.header.names, size=HEAD_BYTES // 2))
    header, sample = sample_of(body.segments(*first))
    decimals = decimals_of(sample, text.where, options.decimal, semicolons=text.delimiter == ";")
    cells = flatten(sample)
    parsed = cells.cast(pl.Float64, strict=False).is_null() == cells.is_null()
    is_plain = np.ravel(parsed.to_numpy().reshape(sample.width, -1).all(axis=1)).tolist()
    plain = {name for name in compress(header.names, is_plain) if decimals.get(name) != ","}
    size = text.stream.path.stat().st_size
    read = head, options.ragged, decimals, header.numeric & plain
    return TextTable(text.where, header, size, text, *read)


def _all_lines(stored: Stored, ragged: bool, is_bare: bool) -> Iterable[Chunk]:
    """Every line of a table whose samples are in columns."""
    if isinstance(stored, Chunk):
        return [stored]
    if isinstance(stored, Delimited):
        return _text_lines(stored, ragged)
    top = pl.DataFrame([stored.header.names], stored.header.names, orient="row")
    return chain([] if is_bare else [Chunk.found(top, stored.where, "row", 0)], stored.chunks(()))


def _text_lines(text: Delimited, ragged: bool) -> Iterator[Chunk]:
    width = max((len(cells) for _, cells in text.records), default=1)
    limits.check_columns(width, text.where)
    filled = [len(cells) for _, cells in text.records if NUMBER in map(kind_of, cells[1:3])]
    usual = max(set(filled), key=filled.count, default=0)
    for grid, widths in text.grids(lambda: names.column_names([""] * width)):
        if widths is not None and not ragged:
            for row in np.flatnonzero((widths < usual) & (2 * widths > usual))[:1]:
                said = f"{grid.place(row)} has {widths[row]} cells, but most have {usual}."
                raise InputError(f"{said} {TOO_SHORT}")
        yield grid


def _transposed(chunks: Iterable[Chunk], where: str) -> Chunk:
    """Transpose, after dropping comments and the titles above the table."""
    frames, lines, rows = [], [], 0
    remarks: list[str] = []
    for chunk in chunks:
        frame = chunk.frame.cast(pl.String)
        frame.columns = list(names.column_names([""] * frame.width))
        frames.append(frame)
        lines.append(chunk.lines)
        remarks += chunk.ledger.remarks
        rows += frame.height
        limits.check_columns(rows, f"{where}, transposed,")
        limits.check_held(rows * frame.width, where)
    if not rows:
        raise no_rows(where, named=False)
    frame = pl.concat(frames, how="diagonal")
    filled = as_text(flatten(frame)).is_not_null().to_numpy().reshape(frame.width, -1).sum(axis=0)
    is_full = 2 * filled > filled.max()
    is_comment = frame.to_series(0).str.contains(MARKED).fill_null(False).to_numpy() & ~is_full
    keep = np.logical_or.accumulate(is_full) & (filled > 0) & ~is_comment
    if not keep.any():
        raise no_rows(where, named=False)
    if titles := np.concatenate(lines)[~keep & (filled > 0)].tolist():
        remarks.append(f"{where}: left out titles or comments, {chunk.noun} {in_words(titles)}.")
    turned = Chunk.found(frame.filter(keep).transpose(), where, "column")
    return turned.noting(Ledger(remarks=tuple(remarks)))


ALL_SHEETS = "all"
HIDDEN, NOT_READ = "a hidden sheet", "another sheet"


@dataclass(frozen=True)
class Expected:
    """What the job knows of a table before it is opened."""

    wanted: Sequence[str] = ()  # Column names, which help to find the header and the sheet.
    every_sheet: bool = False  # Read all sheets with matching columns, not just the first.
    taken: Collection[str] = ()  # Sheets already in use, read only if no other fits.
    reserved: str | int | None = None  # The sheets that were named for the unknowns.
    axis_units: Sequence[str] = ()  # The references' spectral units, for unknowns.
    may_be_spectra: bool = True


def find_sheets(
    book: Workbook, options: ReadOptions, rule: Expected
) -> tuple[dict[str, TablePart], dict[str, str]]:
    """The table in each sheet that is read, and why each other sheet is not."""
    given, wanted = options.sheet, rule.wanted
    if given is None or (given == ALL_SHEETS and not names.match([given], book.sheets)):
        bodies = _search(book, options, rule)
    else:
        bodies = {s: find_body(book.grid(s, options), options, wanted) for s in book.named(given)}
    if faulty := bodies.keys() & book.faults.keys():
        raise book.faults[min(faulty)]
    others = (sheet for sheet in book.sheets if sheet not in bodies)
    return bodies, {book.place(s): NOT_READ if s in book.visible else HIDDEN for s in others}


def _search(book: Workbook, options: ReadOptions, rule: Expected) -> dict[str, TablePart]:
    """The first numeric table with the most wanted names, and any sheets that continue it."""
    reserved = [] if rule.reserved in (None, ALL_SHEETS) else book.named(str(rule.reserved))
    wanted, every = rule.wanted, rule.every_sheet or options.sheet is not None
    bodies, merits, errors = {}, {}, []
    for sheet in [sheet for sheet in book.visible if sheet not in reserved] or book.visible:
        try:
            bodies[sheet] = body = find_body(book.grid(sheet, options), options, wanted)
        except InputError as error:
            if every and not isinstance(error, NoRowsError):
                raise
            errors.append(error)
            continue
        kinds = next(body.chunks(())).numbers(body.header.names).kinds[:50]
        is_table = (kinds == NUMBER).sum() >= max(2, len(kinds) + 1)
        merits[sheet] = len(names.match(wanted, body.header.names)), is_table
        if merits[sheet] == (len(set(wanted)), True) and not every:
            break
    free = [s for s in bodies if all(merits[s]) and bodies[s].where not in rule.taken]
    among = free if rule.taken and free else list(bodies)
    best = max(among, key=merits.__getitem__, default=None)
    if best is None or (errors and not any(merits[best])):
        raise errors[0] if errors else InputError(f"{book.where} has no visible sheet.")
    fitting = (s for s in among if every and not bodies[best].header.conflict(bodies[s].header))
    return {sheet: bodies[sheet] for sheet in sorted({best, *fitting}, key=among.index)}
