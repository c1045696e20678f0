"""CSV and its relatives, parsed block by block."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits
from covaria.tables.columns.cells import NUMBER, find_decimals, flatten, kind_of
from covaria.tables.formats.delimiter import ALIGNED, find_delimiter, head_records, squeeze
from covaria.tables.formats.text_stream import HEAD_BYTES, TextStream, count_lines
from covaria.tables.layout.chunk import Chunk, tidy
from covaria.tables.layout.header import COMMENT, HEAD_ROWS, Layout, Record, find_layout
from covaria.tables.options import ReadOptions

BLOCK_BYTES = 8 * limits.MEGABYTE
PART_BLOCKS = 4
_SPARE_CELLS = 4_000_000


@dataclass(frozen=True)
class Delimited:
    """A text table, or the bytes from `start` to `stop` of one."""

    stream: TextStream
    delimiter: str
    layout: Layout
    decimals: Mapping[str, str] = field(default_factory=dict)
    plain: frozenset[str] = frozenset()  # Columns whose first cells Polars can parse unaided.
    start: int = 0
    stop: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def where(self) -> str:
        return self.stream.where

    @property
    def stored_bytes(self) -> int:
        return (self.stop or self.stream.path.stat().st_size) - self.start

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        return (tidy(chunk, self.layout) for chunk in self.raw_chunks(self.plain - set(text)))

    def raw_chunks(self, typed: Collection[str] = (), size: int = 0) -> Iterator[Chunk]:
        line, done = self.layout.first_line, self.start
        for block, end in self._blocks(size):
            block, separator = squeeze(block, self.delimiter)
            lines, frame = count_lines(block), None
            # Polars fills short lines up, so a few bytes of them could ask for any memory.
            if lines * len(self.names) <= len(block) + _SPARE_CELLS:
                frame = self._parse(block, separator, typed) if typed else None
                if frame is None:
                    # Where one block has words or padding among its numbers, so will the next.
                    typed, frame = (), self._parse(block, separator, ())
            if frame is None or frame.height != lines:
                chunk = self._parse_slowly(block, separator, line)
            else:
                chunk = Chunk(frame, np.arange(line, line + lines), self.where)
            line += lines
            yield replace(chunk, decimals=self.decimals, stored_bytes=end - done)
            done = end

    def split(self) -> list[tuple["Delimited", int]]:
        blocks = [(count_lines(block), end) for block, end in self._blocks()]
        if not self.stream.verbatim:
            return [(self, sum(lines for lines, _ in blocks))]
        parts, start, line = [], 0, self.layout.first_line
        for index in range(0, len(blocks), PART_BLOCKS):
            counts, ends = zip(*blocks[index : index + PART_BLOCKS], strict=True)
            layout = replace(self.layout, first_line=line)
            parts.append((replace(self, layout=layout, start=start, stop=ends[-1]), sum(counts)))
            start, line = ends[-1], line + sum(counts)
        return parts

    def _blocks(self, size: int = 0) -> Iterator[tuple[bytes, int]]:
        # Polars spends a fixed time on each column of a block, so wide tables get larger blocks.
        size = size or BLOCK_BYTES * (2 if len(self.names) > 2000 else 1)
        skip = 0 if self.start else self.layout.first_line - 1
        return self.stream.blocks(size, skip, self.start, self.stop)

    def _parse(self, block: bytes, separator: str, typed: Collection[str]) -> pl.DataFrame | None:
        """The rows, or None if the block is too irregular for Polars."""
        if b'"' in block and f'{separator} "'.encode() in block:
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=separator,
                schema={name: pl.Float64 if name in typed else pl.String for name in self.names},
                missing_columns="insert",
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        aligned = self.delimiter in ALIGNED
        return None if aligned and frame[self.names[-1]].has_nulls() else frame

    def _parse_slowly(self, block: bytes, separator: str, first_line: int) -> Chunk:
        """Python's parser takes stray quotes and uneven rows, and can say where a fault is."""
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            raise self.stream.undecodable(first_line + block.count(b"\n", 0, error.start)) from None
        width, lines = len(self.names), []
        rows: list[list[str]] = []
        for line, cells in _records(text, separator, first_line, self.where):
            if not any(cells) or (self.layout.comments and re.match(COMMENT, cells[0])):
                continue
            if len(cells) != width:
                self._check_uneven(line, cells, len(rows) * width > len(block) + _SPARE_CELLS)
            lines.append(line)
            rows.append(cells[:width])
        # One quoted line for each row is regular enough for Polars to take from here.
        regular = io.StringIO()
        csv.writer(regular, quoting=csv.QUOTE_ALL).writerows([[""] * width, *rows])
        schema = dict.fromkeys(self.names, pl.String)
        frame = pl.read_csv(regular.getvalue().encode(), has_header=False, schema=schema)
        return Chunk(frame[1:], np.array(lines, np.int64), self.where)

    def _check_uneven(self, line: int, cells: list[str], mostly_short: bool) -> None:
        width = len(self.names)
        aligned = self.delimiter in ALIGNED
        if aligned and len(cells) < width and NUMBER in map(kind_of, cells):
            advice = "Where spaces part the columns, write NA in each empty cell."
        elif mostly_short or any(map(str.strip, cells[width:])):
            advice = (
                "Put quotes around a cell that holds the delimiter, or say how the file is laid "
                f"out with {Option('delimiter')} and {Option('header')}."
            )
        else:
            return
        raise InputError(
            f"{self.where}, line {line} has {len(cells)} cells, but the table has {width} "
            f"columns. {advice}"
        )


def open_delimited(
    path: Path, where: str, options: ReadOptions, wanted: Collection[str]
) -> Delimited:
    """Find the delimiter, the header and the decimal marks from the start of the file."""
    stream = TextStream.open(path, where, options.encoding)
    head = _head(stream, options.header or 0)
    delimiter = options.separator or find_delimiter(head)
    if head.startswith((b"sep=", b'"sep=')):
        head = head[head.find(b"\n") :]
    block, separator = squeeze(head, delimiter)
    records = head_records(block, separator, HEAD_ROWS + (options.header or 0))
    if options.transpose:
        width = max((len(cells) for _, cells in records), default=1)
        limits.check_columns(width, where)
        return Delimited(stream, delimiter, Layout(tuple(map(str, range(width))), 1))
    source = Delimited(stream, delimiter, find_layout(records, where, options.header, wanted))
    sample = tidy(next(source.raw_chunks(size=HEAD_BYTES // 2)), source.layout).frame
    if options.decimal:
        decimals = dict.fromkeys(source.names, options.decimal)
    else:
        decimals = find_decimals(sample, where, semicolons=delimiter == ";")
    cells = flatten(sample)
    parsed = cells.cast(pl.Float64, strict=False).is_null() == cells.is_null()
    is_plain = np.ravel(parsed.to_numpy().reshape(sample.width, -1).all(axis=1))
    plain = (n for n, ok in zip(source.names, is_plain, strict=True) if ok)
    return replace(
        source, decimals=decimals, plain=frozenset(n for n in plain if decimals.get(n) != ",")
    )


def _head(stream: TextStream, lines: int) -> bytes:
    """The first bytes: enough for a few dozen rows, however wide they are."""
    head = b""
    for block, _ in stream.blocks(HEAD_BYTES // 4):
        head += block
        if head.count(b"\n") > lines + 30 or len(head) > limits.LINE_BYTES // 2:
            break
    return head


def _records(text: str, separator: str, first_line: int, where: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    lines = io.StringIO(text.replace("\0", ""), newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            spans_lines = first_line + reader.line_num > line + 1
            if spans_lines and any(_holds_row(cell, separator, len(cells)) for cell in cells):
                raise csv.Error
            yield line, cells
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
