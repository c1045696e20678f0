"""Delimited text, such as CSV: detecting the delimiter, and reading a block at a time."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits
from covaria.tables.cells import LOW, NUMBER, kind_of
from covaria.tables.chunk import Chunk, RawLine, Widths
from covaria.tables.formats.text_stream import HEAD_BYTES, TextStream, count_lines
from covaria.tables.ledger import EMPTY, FOUND, Ledger
from covaria.tables.names import column_names
from covaria.tables.options import ReadOptions

BLOCK_BYTES = 8 * limits.MEGABYTE
PART_BLOCKS = 4
_SPARE_CELLS = 4_000_000


@dataclass(frozen=True)
class Delimited:
    """The lines of a text file from `first_line` on, or the bytes from `start` to `stop`."""

    stream: TextStream
    delimiter: str
    records: Sequence[RawLine]  # Its first lines.
    first_line: int = 1
    start: int = 0
    stop: int | None = None

    @property
    def where(self) -> str:
        return self.stream.where

    def grids(
        self, columns: Callable[[], Sequence[str]], typed: Collection[str] = (), size: int = 0
    ) -> Iterator[tuple[Chunk, Widths | None]]:
        """Each block's cells, with each line's number of cells if any line may be uneven.

        `columns` is called before each block, since a repeated header may change them.
        """
        line, done = self.first_line, self.start
        # Polars has an overhead per column and block, so wide tables get longer blocks.
        for text, end in self._blocks(size or BLOCK_BYTES * (2 if len(columns()) > 2000 else 1)):
            text, separator = squeeze(text, self.delimiter)
            lines, names, frame = count_lines(text), columns(), None
            # Polars pads short lines, so many of them could exhaust the memory.
            if lines * len(names) <= len(text) + _SPARE_CELLS:
                frame = _parse(text, separator, names, typed) if typed else None
                if frame is None:
                    # After one block fails to parse as numbers, read the rest as text.
                    typed, frame = (), _parse(text, separator, names, ())
            widths: Widths | None
            if frame is None or frame.height != lines:
                grid, widths = self._parse_slowly(text, separator, line, len(names))
            else:
                grid = Chunk.found(frame, self.where, "line", line)
                widths = _widths(text, separator, frame)
            line += grid.ledger.count(FOUND)
            yield replace(grid.noting(self.stream.ledger), stored_bytes=end - done), widths
            done = end

    def split(self) -> list[tuple["Delimited", int]]:
        blocks = [(count_lines(text), end) for text, end in self._blocks(BLOCK_BYTES)]
        if not self.stream.verbatim or len(blocks) <= PART_BLOCKS:
            return [(self, sum(lines for lines, _ in blocks))]
        parts, start, line = [], 0, self.first_line
        for index in range(0, len(blocks), PART_BLOCKS):
            counts, ends = zip(*blocks[index : index + PART_BLOCKS], strict=True)
            parts.append((replace(self, first_line=line, start=start, stop=ends[-1]), sum(counts)))
            start, line = ends[-1], line + sum(counts)
        return parts

    def _blocks(self, size: int) -> Iterator[tuple[bytes, int]]:
        skip = 0 if self.start else self.first_line - 1
        return self.stream.blocks(size, skip, self.start, self.stop)

    def _parse_slowly(
        self, block: bytes, separator: str, first_line: int, width: int
    ) -> tuple[Chunk, Widths]:
        """Parse with the csv module, which takes stray quotes and uneven rows, and names faults."""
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
        # Rewrite the rows as regular CSV, which Polars converts quickly.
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
    number, word = pl.Float64(), pl.String()
    schema = {name: number if name in typed else word for name in names}
    try:
        return pl.read_csv(
            text, has_header=False, separator=separator, schema=schema, missing_columns="insert"
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _widths(text: bytes, separator: str, frame: pl.DataFrame) -> Widths | None:
    """How many cells each line has, if some may be short. Polars does not tell."""
    if not frame.to_series(-1).has_nulls():
        return None
    if b'"' not in text and text.count(separator.encode()) == frame.height * (frame.width - 1):
        return None
    lines = pl.Series([text.decode(errors="replace")]).str.split("\n").explode().head(frame.height)
    unquoted = lines.str.replace_all('"[^"]*"', "")
    return unquoted.str.count_matches(separator, literal=True).to_numpy().astype(np.intp) + 1


def open_delimited(stream: TextStream, options: ReadOptions) -> Delimited:
    """Find the delimiter, and read a few dozen records, however wide they are."""
    lines, head = options.header or 0, b""
    for text, _ in stream.blocks(HEAD_BYTES // 4):
        head += text
        if head.count(b"\n") > lines + 30 or len(head) > limits.LINE_BYTES // 2:
            break
    delimiter = options.separator or find_delimiter(head)
    if _SEP_LINE.match(head):
        head = head[head.find(b"\n") :]
    records = head_records(*squeeze(head, delimiter), limits.HEAD_ROWS + lines)
    return Delimited(stream, delimiter, records)


def _records(
    text: str, separator: str, first_line: int, where: str
) -> Iterator[tuple[RawLine, int]]:
    """Each record, and how many extra lines its quoted cells span."""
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
    """Whether a quoted cell has swallowed rows, as happens between two ditto marks."""
    parts = re.split(f"[{re.escape(separator)}\n]", cell)
    numbers = sum(kind_of(part) == NUMBER for part in parts)
    return "\n" in cell and len(parts) > width and numbers >= max(1, len(parts) // 4)


_SPACES, _GUTTERS, _ONE_COLUMN = " ", "  ", "\x1f"
# Spaces also occur inside cells, so their score is weighted down.
_DELIMITERS = {"\t": 1, ";": 1, ",": 1, "|": 1, _SPACES: 0.6, _GUTTERS: 0.6, _ONE_COLUMN: 0.4}
_TWO_NUMBERS = re.compile(r"-?[\d.]+\s+-?[\d.]+")
_COMMENT = re.compile(rb"#(?!\w+[,;\t|].*\d)")
_SEP_LINE = re.compile(rb'(?i)"?sep ?= ??"?([\t -~])"?[,;\s]*\n')
_ALIGNED = (_SPACES, _GUTTERS)


def squeeze(block: bytes, delimiter: str) -> tuple[bytes, str]:
    """Turn the padding of aligned columns into single separators."""
    if delimiter not in _ALIGNED:
        return block, delimiter
    runs, separator = (r"[ \t]{2,}|\t", " " if delimiter == _SPACES else "\t")
    text = pl.Series([block.decode(errors="replace")])
    if not text.str.contains_any(["  ", "\t", "\n ", " \n", " \r"]).item():
        return block.strip(b" "), separator
    text = text.str.replace_all(r"(?mR)^[ \t]+|[ \t]+$", "").str.replace_all(runs, separator)
    return text.item().encode(), separator


def head_records(block: bytes, separator: str, most: int) -> list[RawLine]:
    """The first records. A title may hold any quotes; the data are checked when they are read."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES * 2))
    lines = io.StringIO(block.decode(errors="replace").replace("\0", ""), newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records, line = [], 1
    for cells in islice(reader, most):
        records.append((line, cells))
        line = reader.line_num + 1
    return records


def find_delimiter(head: bytes) -> str:
    """The delimiter that scores best on a sample of the first lines."""
    if told := _SEP_LINE.match(head):
        return told[1].decode()
    lines = list(filter(bytes.strip, head.split(b"\n", limits.HEAD_ROWS)[: limits.HEAD_ROWS]))
    lines = [line for line in lines if not _COMMENT.match(line)] or lines
    spread = lines[:5] + lines[:: max(1, len(lines) // 15)] + lines[-5:]
    if len(lines) > 1 and b"," not in lines[0] and not lines[0][:1].isdigit():
        is_one_column = all(re.fullmatch(rb"-?\d+(,\d+)?\s*", line) for line in lines[1:])
        if is_one_column:
            return _ONE_COLUMN

    best = max(_DELIMITERS, key=lambda delimiter: _merit(delimiter, b"\n".join(spread)))
    return _GUTTERS if best == "\t" and _has_doubled_tabs(lines) else best


def _has_doubled_tabs(lines: list[bytes]) -> bool:
    """Whether tabs are used for alignment: lines differ in tabs, but have equally many values."""
    rows = [line.rstrip().split(b"\t") for line in lines]
    filled = {sum(bool(cell.strip()) for cell in cells) for cells in rows}
    widths = [len(cells) for cells in rows]
    return len(filled) == 1 and len(widths) > 2 * sum(w not in filled for w in widths) > 0


def _merit(delimiter: str, text: bytes) -> tuple[bool, float, int]:
    """The score: whether widths agree, how much text becomes numbers, and on how many lines."""
    block, separator = squeeze(text, delimiter)
    if separator.encode() not in block and delimiter != _ONE_COLUMN:
        return False, 0, 0
    lines, shares = block.split(b"\n"), []
    words: list[str] = []
    by_width: defaultdict[int, list[float]] = defaultdict(list)
    for line in lines:
        cells = next(iter(head_records(line, separator, 1)), (0, [""]))[1]
        if len(cells) > 1 or delimiter == _ONE_COLUMN:
            judged = cells if len(cells) < 40 else cells[:: len(cells) // 20]
            others = [cell for cell in judged if kind_of(cell) not in (NUMBER, LOW)]
            shares.append(share := 1 - _length(others) / (_length(judged) or 1))
            by_width[len(cells)].append((len(line) + 1) * (share if share > 0.5 else share**2))
            words += others
    usual = max(by_width, key=lambda width: sum(by_width[width]), default=0)
    # A second header may bring a column or two more.
    slack = 0 if delimiter in _ALIGNED or usual < 4 else 2
    best = [each for w, merits in by_width.items() if abs(w - usual) <= slack for each in merits]
    if delimiter == _SPACES:
        is_clear = min(shares, default=0) == 1
    elif delimiter == _GUTTERS:
        is_clear = any(" " in word for word in words)
    else:
        is_clear = delimiter != _ONE_COLUMN
    is_clear &= any(best) and 3 * len(best) >= 2 * len(lines)
    # Two numbers in one cell show that the delimiter is a space.
    is_clear &= delimiter in "\t;|" or not any(map(_TWO_NUMBERS.fullmatch, words))
    return is_clear, round(_DELIMITERS[delimiter] * sum(best), 6), len(best)


def _length(cells: list[str]) -> int:
    return sum(map(len, cells)) + len(cells)
