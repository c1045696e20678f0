"""The lines under the header. Each is kept as data, or left out with a reason."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.types import Flags
from covaria.core.wording import Option
from covaria.tables import names
from covaria.tables.cells import as_text, flatten
from covaria.tables.chunk import Chunk, Widths
from covaria.tables.header import Header
from covaria.tables.layout.head import ABOVE, Head, read_header
from covaria.tables.layout.line import HASH_NAME, MARKED, GridLine, judged_columns
from covaria.tables.layout.parts import conform, units_in_columns
from covaria.tables.layout.summaries import drop_summaries
from covaria.tables.ledger import COMMENT, EMPTY, NAMES, NOTE, Ledger

TOO_SHORT = f"Write NA for a lost cell or, if it is the last, add {Option('ragged', True)}."
_TOO_LONG = "Put quotes around a cell that holds the delimiter, as a comma in a number may be."
_PROBES, _MOST_PROBES = 3, 64
_NUMBER = r"^[\s<+\-]*[.,]?\d[\d\s.,%]*(?:[eE][-+]?\d+)?\s*$"


@dataclass(frozen=True)
class Segment:
    """The rows under one header, in that header's columns."""

    chunk: Chunk
    header: Header
    where: str
    faults: Mapping[int, str]  # The error for each line with too many or too few cells.


class Body:
    """Splits a table's blocks into segments, starting a new one wherever the header changes."""

    def __init__(self, head: Head, ragged: bool) -> None:
        self.head, self.ragged, self.header = head, ragged, head.header
        self.header_line: int | None = None  # Of the current header, unless it is the first.

    def segments(self, grid: Chunk, widths: Widths | None = None) -> list[Segment]:
        """`widths` has the number of cells in each line, if some may not be the header's."""
        odd = self._may_not_be_data(grid.frame)
        blank = _blank(grid.frame, odd)
        lines = _lines(grid, np.flatnonzero(odd & ~blank).tolist(), widths)
        headers = {0: (self.header, self.header_line)}
        reasons: dict[int, str] = {}
        for row in list(lines):
            if row not in reasons and self.head.top and lines[row].repeats(self.head.top):
                after = [at for at in range(row + 1, min(row + 6, len(blank))) if not blank[at]]
                self._follow(row, lines, _lines(grid, after, widths), reasons)
                headers[row] = self.header, self.header_line
        # A header that is repeated unchanged does not start a segment.
        starts = [next(same) for _, same in groupby(headers, lambda row: headers[row][1])]
        segments: list[Segment] = []
        rows = sorted(lines)
        for start, stop in pairwise([*starts, len(blank)]):
            (header, number), span = headers[start], slice(start, stop)
            chunk = replace(grid, frame=grid.frame[span], lines=grid.lines[span])
            chunk = replace(chunk, ledger=Ledger(), stored_bytes=0) if segments else chunk
            numeric, left_out = set(header.numeric_indices), defaultdict(list)
            left_out[EMPTY, False] = grid.lines[span][blank[span]].tolist()
            for row in rows[bisect_left(rows, start) : bisect_left(rows, stop)]:
                line = lines[row]
                if reason := reasons.get(row) or _reason(line, numeric, len(header.names)):
                    left_out[reason, reason != NAMES and line.holds_numbers].append(line.number)
            for (reason, holds_numbers), numbers in left_out.items():
                these = np.isin(chunk.lines, numbers)
                chunk = chunk.leave_out(these, reason, numbers=holds_numbers)
            faults = {}
            if widths is not None:
                kept = widths[np.searchsorted(grid.lines, chunk.lines)]
                faults = self._faults(chunk, kept, header)
            chunk = _named(chunk, header)
            if stated := units_in_columns(chunk, header):
                header = replace(header, units={**stated, **header.units})
            where = grid.where if number is None else f"{grid.where} from {grid.noun} {number} on"
            segments.append(Segment(chunk, header, where, faults))
        return segments

    def _may_not_be_data(self, frame: pl.DataFrame) -> Flags:
        """The rows to inspect one by one: comments, and those with no number in a few columns."""
        header = self.header
        probes = header.numeric_indices
        odd = np.full(frame.height, bool(probes))
        spread = probes[:: max(1, len(probes) // _PROBES)][::-1]
        for count, column in enumerate(map(frame.to_series, [*spread, *probes[:_MOST_PROBES]])):
            # With many missing values, more columns must be probed.
            if not odd.any() or (count >= len(spread) and odd.sum() < _MOST_PROBES):
                break
            is_text = column.dtype == pl.String
            valued = column.str.contains(_NUMBER) if is_text else column.is_not_null()
            odd &= ~valued.fill_null(False).to_numpy()
        first = frame.to_series(0)
        if not probes:
            odd |= as_text(first).is_null().to_numpy()
        if first.dtype == pl.String:
            marked = first.str.contains(MARKED).fill_null(False).to_numpy(writable=True)
            marked[marked] = ~first.filter(marked).str.contains(HASH_NAME).to_numpy()
            odd |= marked
        if (top := self.head.top) and (top.holds_numbers or not probes) and top.text:
            # A repeated numeric header looks like data, so search for its first name.
            index, name = min(top.text.items())
            column = frame.to_series(min(index, frame.width - 1))
            cells = column.str.strip_chars(" \ufeff") if column.dtype == pl.String else column
            odd |= cells.eq_missing(pl.Series([name]).cast(column.dtype, strict=False)).to_numpy()
        return odd

    def _follow(
        self,
        row: int,
        lines: dict[int, GridLine],
        below: dict[int, GridLine],
        reasons: dict[int, str],
    ) -> None:
        """Switch to the header that is repeated in this row, and record its lines in `reasons`."""
        top, first = lines[row], self.head.header
        known = set(names.match(first.numeric, top.cells).values())
        numeric = {i for i, cell in enumerate(top.cells) if cell in known}
        rows = (line for line in below.values() if line.holds_numbers and not line.repeats(top))
        numeric |= next((line.numbers for line in rows), set())
        above = [lines[row - 1]] if row - 1 in lines and row - 1 not in reasons else []
        header, named = read_header(top, above, list(below.values()), numeric, first.names)
        for at, line in [*((row - 1, line) for line in above), (row, top), *below.items()]:
            if line in named:
                lines[at], reasons[at] = line, NAMES
        # In concatenated files, the title lines are repeated with the header.
        for at in range(row - 1 - 2 * len(self.head.titles), row):
            if at in lines and lines[at].cells[0].strip(" \ufeff") in self.head.titles:
                reasons.setdefault(at, ABOVE)
        if header.names == first.names:
            header = replace(first, units=header.units or first.units)
        if header != self.header:
            self.header, self.header_line = header, top.number

    def _faults(self, chunk: Chunk, widths: Widths, header: Header) -> dict[int, str]:
        """The lines with too many or too few cells.

        A short line is accepted only if it has a value in the last numeric column.
        """
        width, frame = len(header.names), chunk.frame
        ends = (at for at, name in enumerate(header.names, 1) if not names.is_unnamed(name))
        named = max(ends, default=0)
        reach = max(header.numeric_indices, default=-1) + 1
        if widths.max(initial=0 if self.header_line else self.head.width) < named:
            reach = named  # No line reaches the last columns, so they may be numeric.
        faults: dict[int, str] = {}
        for count in np.unique(widths[widths != width]).tolist():
            rows = widths == count
            if count > width:
                rows &= ~_blank(frame[:, width:], rows)
                advice = _TOO_LONG
            else:
                if count >= named or self.ragged:
                    continue
                if count == reach:
                    rows &= _blank(frame[:, count - 1 : count], rows)
                advice = TOO_SHORT
            said = f"has {count} cells, but the table has {width} columns. {advice}"
            faults |= dict.fromkeys(chunk.lines[rows].tolist(), said)
        return faults


def _lines(grid: Chunk, rows: list[int], widths: Widths | None) -> dict[int, GridLine]:
    judged, lines = judged_columns(grid.frame.width), {}
    for row, stored in zip(rows, grid.frame[rows].rows() if rows else (), strict=True):
        cells = ["" if cell is None else str(cell) for cell in stored]
        cells = cells if widths is None else cells[: widths[row]]
        lines[row] = GridLine(int(grid.lines[row]), cells, judged)
    return lines


def _reason(line: GridLine, numeric: set[int], width: int) -> str | None:
    """The reason to leave out a line that lacks numbers, or None if it is a sample."""
    if line.is_comment(numeric, width):
        return COMMENT
    if line.holds_numbers or not numeric:
        return None
    words = [line.text[i] for i in line.words]
    if len(line.cells) <= max(numeric) and words:
        return NOTE
    if len(line.text) != 1 or not words:
        return None
    # A lone word in a numeric column is a typo. In a narrow table it may be a sample's class.
    is_phrase = (" " in words[0] and width > 1) or words[0].endswith(":")
    is_heading = width > 2 and (0 in line.text or min(line.text) not in numeric)
    return NOTE if is_phrase or is_heading else None


def _blank(frame: pl.DataFrame, among: Flags) -> Flags:
    """Which of these rows have nothing in any cell."""
    blank = among.copy()
    for start, stop in pairwise((0, 3, 12, 200, None)):
        if blank.any() and (columns := frame[:, start:stop]).width:
            empty = as_text(flatten(columns.filter(blank))).is_null().to_numpy()
            blank[blank] = empty.reshape(columns.width, -1).all(axis=0)
    return blank


def _named(chunk: Chunk, header: Header) -> Chunk:
    if tuple(chunk.frame.columns) == header.names:
        return chunk
    columns = chunk.frame.get_columns()
    blank = chunk.constant(None)
    named = {n: columns[i] if i < len(columns) else blank for i, n in enumerate(header.names)}
    return replace(chunk, frame=pl.DataFrame(named))


def sample_of(segments: list[Segment]) -> tuple[Header, pl.DataFrame]:
    """The merged header of the segments, and all their rows under it."""
    header = segments[0].header
    for segment in segments[1:]:
        header = header.joined(segment.header, segment.where)
    return header, pl.concat(conform(s.chunk, s.header, header, s.where).frame for s in segments)


def rows_of(
    segments: list[Segment], table: Header, decimals: Mapping[str, str], *, is_start: bool
) -> Iterator[Chunk]:
    """The samples of the segments in the table's columns: one chunk, unless their units differ."""
    faults = {line: fault for segment in segments for line, fault in segment.faults.items()}
    for segment in segments:
        table.joined(segment.header, segment.where)
    chunks = (conform(each.chunk, each.header, table, each.where) for each in segments)
    for _, alike in groupby(chunks, lambda chunk: chunk.factors):
        chunk = drop_summaries(_as_one(list(alike), decimals), table, is_start=is_start)
        # A line of the wrong length is an error only if it is kept as a sample.
        if faults and (is_faulty := np.isin(chunk.lines, list(faults))).any():
            place = chunk.place(int(is_faulty.argmax()))
            raise InputError(f"{place} {faults[place.line]}")
        yield chunk


def _as_one(chunks: list[Chunk], decimals: Mapping[str, str]) -> Chunk:
    first = replace(chunks[0], decimals=decimals)
    if len(chunks) == 1:
        return first
    frame = pl.concat([chunk.frame for chunk in chunks], how="vertical_relaxed")
    lines = np.concatenate([chunk.lines for chunk in chunks])
    ledger = sum((chunk.ledger for chunk in chunks), Ledger())
    return replace(first, frame=frame, lines=lines, ledger=ledger)
