"""CSV and its relatives, parsed a block of bytes at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits
from covaria.tables.columns.cells import NUMBER, find_decimals, flatten, kind_of
from covaria.tables.columns.header import Header
from covaria.tables.columns.names import column_names
from covaria.tables.formats.delimiter import find_delimiter, head_records, squeeze
from covaria.tables.formats.text_stream import HEAD_BYTES, TextStream, count_lines
from covaria.tables.layout.body import Body, Widths, joint_header, rows_of
from covaria.tables.layout.chunk import Chunk
from covaria.tables.layout.head import HEAD_ROWS, Head, find_head
from covaria.tables.layout.line import Record
from covaria.tables.ledger import EMPTY, FOUND, Ledger
from covaria.tables.options import ReadOptions

BLOCK_BYTES = 8 * limits.MEGABYTE
PART_BLOCKS = 4
_SPARE_CELLS = 4_000_000


@dataclass(frozen=True)
class Delimited:
    """A text table, or the bytes from `start` to `stop` of one."""

    stream: TextStream
    delimiter: str
    head: Head
    header: Header  # With the columns of any later headers near the start.
    ragged: bool = False
    decimals: Mapping[str, str] = field(default_factory=dict)
    plain: frozenset[str] = frozenset()  # Columns whose first cells Polars can parse unaided.
    start: int = 0
    stop: int | None = None

    @property
    def where(self) -> str:
        return self.stream.where

    @property
    def stored_bytes(self) -> int:
        return (self.stop or self.stream.path.stat().st_size) - self.start

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        body, is_start = Body(self.head, self.ragged), not self.start
        for grid, widths in self.grids(body, self.plain - set(text)):
            if is_start:
                above = Ledger.of(self.where, "line", FOUND, self.head.first_line - 1)
                grid = grid.noting(above + self.head.ledger + self.stream.ledger)
            segments = body.segments(grid, widths)
            if self.stop and body.header_line:
                raise InputError(
                    f"{self.where}, line {body.header_line} starts another header, which workers "
                    f"cannot follow. Split the file there, or leave out {Option('scheduler')}."
                )
            yield from rows_of(segments, self.header, self.decimals, is_start=is_start)
            is_start = False

    def grids(
        self, body: Body, typed: Collection[str] = (), size: int = 0
    ) -> Iterator[tuple[Chunk, Widths | None]]:
        """The lines as they are, and their numbers of cells unless all have the header's."""
        line, done = self.head.first_line, self.start
        for text, end in self._blocks(size):
            text, separator = squeeze(text, self.delimiter)
            lines, names, frame = count_lines(text), body.header.names, None
            # Polars fills short lines up, so a few bytes of them could ask for any memory.
            if lines * len(names) <= len(text) + _SPARE_CELLS:
                frame = _parse(text, separator, names, typed) if typed else None
                if frame is None:
                    # Where one block has words or padding among its numbers, so will the next.
                    typed, frame = (), _parse(text, separator, names, ())
            widths: Widths | None
            if frame is None or frame.height != lines:
                grid, widths = self._parse_slowly(text, separator, line, len(names))
            else:
                grid = Chunk.found(frame, self.where, "line", line)
                widths = _widths(text, separator, frame)
            line += grid.ledger.count(FOUND)
            yield replace(grid, stored_bytes=end - done), widths
            done = end

    def split(self) -> list[tuple["Delimited", int]]:
        blocks = [(count_lines(text), end) for text, end in self._blocks()]
        if not self.stream.verbatim or len(blocks) <= PART_BLOCKS:
            return [(self, sum(lines for lines, _ in blocks))]
        parts, start, line = [], 0, self.head.first_line
        for index in range(0, len(blocks), PART_BLOCKS):
            counts, ends = zip(*blocks[index : index + PART_BLOCKS], strict=True)
            head = replace(self.head, first_line=line)
            parts.append((replace(self, head=head, start=start, stop=ends[-1]), sum(counts)))
            start, line = ends[-1], line + sum(counts)
        return parts

    def _blocks(self, size: int = 0) -> Iterator[tuple[bytes, int]]:
        # Polars spends a fixed time on each column of a block, so wide tables get longer ones.
        size = size or BLOCK_BYTES * (2 if len(self.header.names) > 2000 else 1)
        skip = 0 if self.start else self.head.first_line - 1
        return self.stream.blocks(size, skip, self.start, self.stop)

    def _parse_slowly(
        self, block: bytes, separator: str, first_line: int, width: int
    ) -> tuple[Chunk, Widths]:
        """Python's parser takes stray quotes and uneven rows, and can say where a fault is."""
        try:
            text = block.decode().replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            line = first_line + block.count(b"\n", 0, error.start)
            raise self.stream.undecodable(line) from None
        rows: list[list[str]] = []
        lines, empty, spanned, widest = [], [], 0, width
        for (line, cells), more in _records(text, separator, first_line, self.where):
            spanned += more
            if not any(cells):
                empty.append(line)
                continue
            lines.append(line)
            rows.append(cells)
            widest = max(widest, len(cells))
            if len(rows) * widest > len(block) + _SPARE_CELLS:
                raise InputError(
                    f"{self.where}, line {line} has {len(cells)} cells, but others have {widest}. "
                    f"Say how the file is laid out with {Option('delimiter')} and "
                    f"{Option('header')}."
                )
        # One quoted line for each row is regular enough for Polars to take from here.
        regular = io.StringIO()
        csv.writer(regular, quoting=csv.QUOTE_ALL).writerows([[""] * widest, *rows])
        schema = dict.fromkeys(column_names([""] * widest), pl.String)
        frame = pl.read_csv(regular.getvalue().encode(), has_header=False, schema=schema)
        ledger = Ledger.of(self.where, "line", FOUND, count_lines(text.encode()))
        ledger += Ledger.listing(self.where, "line", EMPTY, empty)
        ledger += Ledger.of(self.where, "line", "the rest of a cell with line breaks", spanned)
        grid = Chunk(frame[1:], np.array(lines, np.int64), self.where, ledger=ledger)
        return grid, np.fromiter(map(len, rows), np.intp)


def _parse(
    text: bytes, separator: str, names: Sequence[str], typed: Collection[str]
) -> pl.DataFrame | None:
    """The rows, or None if they are too irregular for Polars."""
    if b'"' in text and f'{separator} "'.encode() in text:
        return None
    try:
        return pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            schema={name: pl.Float64 if name in typed else pl.String for name in names},
            missing_columns="insert",
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _widths(text: bytes, separator: str, frame: pl.DataFrame) -> Widths | None:
    """How many cells each line has, if some may be short. Polars does not tell."""
    if not frame[frame.columns[-1]].has_nulls():
        return None
    codes, lines = np.frombuffer(text, np.uint8), frame.height
    expected = lines * (frame.width - 1)
    if b'"' in text and pl.String in frame.dtypes:
        quoted = flatten(frame.select(pl.col(pl.String))).str.count_matches(separator, literal=True)
        expected += int(quoted.sum())
    if np.count_nonzero(codes == ord(separator)) == expected:
        return None
    parts = np.flatnonzero(codes == ord(separator))
    starts = np.append(0, np.flatnonzero(codes == ord("\n")) + 1)[:lines]
    if b'"' in text:
        quotes = np.flatnonzero(codes == ord('"'))
        in_line = np.searchsorted(quotes, starts)[np.searchsorted(starts, parts, "right") - 1]
        parts = parts[(np.searchsorted(quotes, parts) - in_line) % 2 == 0]
    return np.diff(np.searchsorted(parts, starts), append=len(parts)) + 1


def _start(stream: TextStream, options: ReadOptions) -> tuple[str, list[Record]]:
    """The delimiter, and enough records for a few dozen rows, however wide they are."""
    lines, head = options.header or 0, b""
    for text, _ in stream.blocks(HEAD_BYTES // 4):
        head += text
        if head.count(b"\n") > lines + 30 or len(head) > limits.LINE_BYTES // 2:
            break
    delimiter = options.separator or find_delimiter(head)
    if head.startswith((b"sep=", b'"sep=')):
        head = head[head.find(b"\n") :]
    return delimiter, head_records(*squeeze(head, delimiter), HEAD_ROWS + lines)


def open_delimited(stream: TextStream, options: ReadOptions, wanted: Collection[str]) -> Delimited:
    """Find the delimiter, the header and the decimal marks from the start of the file."""
    delimiter, records = _start(stream, options)
    head = find_head(records, stream.where, "line", options.header, wanted)
    source, body = Delimited(stream, delimiter, head, head.header, options.ragged), Body(head, True)
    segments = body.segments(*next(source.grids(body, size=HEAD_BYTES // 2)))
    header = joint_header(segments)
    sample = pl.concat(segment.under(header).frame for segment in segments)
    if options.decimal:
        decimals = dict.fromkeys(header.names, options.decimal)
    else:
        decimals = find_decimals(sample, stream.where, semicolons=delimiter == ";")
    cells = flatten(sample)
    parsed = cells.cast(pl.Float64, strict=False).is_null() == cells.is_null()
    is_plain = np.ravel(parsed.to_numpy().reshape(sample.width, -1).all(axis=1))
    plain = {
        n for n, ok in zip(header.names, is_plain, strict=True) if ok and decimals.get(n) != ","
    }
    return replace(
        source, header=header, decimals=decimals, plain=frozenset(plain & header.numeric)
    )


def read_grid(stream: TextStream, options: ReadOptions) -> Iterator[Chunk]:
    """Every line of a table whose samples are in columns."""
    delimiter, records = _start(stream, options)
    width = max((len(cells) for _, cells in records), default=1)
    limits.check_columns(width, stream.where)
    head = Head(Header.of([""] * width, ()), 1)
    source = Delimited(stream, delimiter, head, head.header)
    filled = [len(cells) for _, cells in records if NUMBER in map(kind_of, cells[1:3])]
    usual = max(set(filled), key=filled.count, default=0)
    for grid, widths in source.grids(Body(head, True)):
        if widths is not None and not options.ragged:
            for row in np.flatnonzero((widths < usual) & (2 * widths > usual))[:1]:
                raise InputError(
                    f"{grid.place(row)} has {widths[row]} cells, but most have {usual}. Write NA "
                    "for each empty cell or, if short lines lack only their last cells, add "
                    f"{Option('ragged', True)}."
                )
        yield grid.noting(stream.ledger)


def _records(
    text: str, separator: str, first_line: int, where: str
) -> Iterator[tuple[Record, int]]:
    """Each record, and the further lines that it takes up."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    lines = io.StringIO(text.replace("\0", " "))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            more = first_line + reader.line_num - line - 1
            if more and any(_holds_row(cell, separator, len(cells)) for cell in cells):
                raise csv.Error
            yield (line, cells), more
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            f"{where}, line {line} has a quote that does not close where its cell ends. "
            "Remove it, or double it and put quotes around the cell."
        ) from None


def _holds_row(cell: str, separator: str, width: int) -> bool:
    """Two ditto marks in a column read as one quoted cell, which swallows the rows between."""
    parts = re.split(f"[{re.escape(separator)}\n]", cell)
    numbers = sum(kind_of(part) == NUMBER for part in parts)
    return "\n" in cell and len(parts) > width and numbers >= max(1, len(parts) // 4)
