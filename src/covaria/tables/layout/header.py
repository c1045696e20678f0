"""Where a table starts among the first rows of a file, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits
from covaria.tables.columns import names
from covaria.tables.columns.cells import GAP, NUMBER, WORD, kind_of

Record = tuple[int, list[str]]  # A line's number and its cells.

HEAD_ROWS = 1000
_HEAD_CELLS = 6000
_JUDGED_COLUMNS = 48

# "#12" is a sample's name and "#N/A" a gap.
COMMENT = r"^\s*(?:#(?:$|[^\dNDVR]|[NDVR](?:$|[^/A-Z]))|```)"


class NoRowsError(InputError):
    """A file without data, which is no fault in one of a table's many files."""


def no_rows(where: str, *, named: bool = True) -> NoRowsError:
    return NoRowsError(
        f"{where} {'has column names but no rows under them' if named else 'is empty'}."
    )


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    first_line: int
    comments: bool = True


class _Row:
    """A record with the kinds of its first and last cells, which are enough to judge it."""

    def __init__(self, line: int, cells: list[str], judged: Sequence[int]) -> None:
        self.line, self.cells = line, cells
        self.text = {i: cells[i].strip() for i in judged if i < len(cells) and cells[i].strip()}
        self.kinds = {i: kind_of(cell) for i, cell in self.text.items()}
        self.comment = bool(re.match(COMMENT, cells[0]))

    def count(self, columns: Collection[int], *kinds: int) -> int:
        return sum(kind in kinds for i, kind in self.kinds.items() if i in columns)

    def has_values(self, numeric: Collection[int]) -> bool:
        """Whether numbers outweigh words in the numeric columns."""
        words, gaps = self.count(numeric, WORD), self.count(numeric, GAP)
        return sum(i in numeric for i in self.kinds) - words - gaps > words


def find_layout(
    records: Sequence[Record], where: str, header: int | None, wanted: Collection[str] = ()
) -> Layout:
    """Find the header and the first row of data. `wanted` are names that the caller expects."""
    records = [record for record in records if any(map(str.strip, record[1]))]
    if not records:
        raise no_rows(where, named=False)
    widest = max(len(cells) for _, cells in records)
    limits.check_columns(widest, where)
    judged = [i for i in range(widest) if min(i, widest - 1 - i) < _JUDGED_COLUMNS // 2]
    spent = np.cumsum([min(len(cells), _JUDGED_COLUMNS) for _, cells in records])
    above = sum(line <= (header or 0) for line, _ in records)
    enough = max(int(np.searchsorted(spent, _HEAD_CELLS)), above)
    rows = [_Row(line, cells, judged) for line, cells in records[: enough + 20]]
    valued = [row for row in rows if NUMBER in row.kinds.values()]
    comments = not valued or not all(row.comment for row in valued[len(valued) // 4 :])
    body = [row for row in valued if not (comments and row.comment)] or rows
    body = [row for row in body if row.line > (header or 0)] or body
    width = _usual_width(body)
    # A title such as "12 May 2020 survey" has numbers too.
    body = [r for r in body if len(r.cells) <= width or r.has_values(r.kinds)]
    numeric = _numeric_columns(body)

    if header is None:
        top = _find_header(rows, body, numeric, wanted)
    elif (top := next((row for row in rows if row.line == header), None)) is None and header:
        raise InputError(
            f"{where} has no names on line {header}, which {Option('header')} points to."
        )
    if top is None:
        below = [row for row in rows if not (comments and row.comment)]
        if header is None:
            first = _first_full(body)
            below = [row for row in below if row.line >= first.line or _is_gappy(row, first)]
    else:
        below = [row for row in rows if row.line > top.line and not (comments and row.comment)]
        for _ in range(2):
            if below and _is_units(below[0], numeric):
                below = below[1:]
    if not below:
        raise no_rows(where)
    if header is None and top is not None:
        _check_upright(rows, top, below, numeric, where)
    return Layout(names.column_names(_header_cells(top, below)), below[0].line, comments)


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _numeric_columns(body: list[_Row]) -> set[int]:
    balance: Counter[int] = Counter()
    for row in body:
        for index, kind in row.kinds.items():
            balance[index] += 0 if kind == GAP else -1 if kind == WORD else 1
    return {index for index, lead in balance.items() if lead > 0}


def _first_full(body: list[_Row]) -> _Row:
    """The first row of numbers that is not a short line such as `Voltage, 40`."""
    usual = np.median([len(row.text) for row in body])
    return next((r for r in body if 2 * len(r.text) > usual or len(r.text) > 2), body[0])


def _is_gappy(row: _Row, like: _Row) -> bool:
    return len(row.cells) == len(like.cells) and GAP in row.kinds.values()


def _find_header(
    rows: list[_Row], body: list[_Row], numeric: set[int], wanted: Collection[str]
) -> _Row | None:
    """The row of words with the most distinct cells above the data, or a row of wavelengths."""
    first = _first_full([row for row in body if row.has_values(numeric)] or body)
    width, lines = _usual_width(body), {row.line for row in body}
    keys = {names.key(name) for name in wanted}

    def expected(row: _Row) -> int:
        found = keys.intersection(map(names.key, row.cells)) if keys else set()
        return len(found) if len(found) > 2 or WORD in map(kind_of, found) else 0

    candidates: list[_Row] = []
    fullest = 0
    for row in rows:
        if row.line in lines and row.has_values(numeric):
            fullest = max(fullest, len(row.text))
        elif len(row.text) > fullest and row.count(numeric or row.kinds, WORD):
            covers = 2 * row.count(numeric, WORD, GAP) >= len(numeric)
            fits = not row.comment or len(row.cells) in (width, width + 1)
            if covers and fits and _may_follow(row, candidates, first):
                candidates.append(row)
    filled = {row.line for row in rows}

    def rank(row: _Row) -> tuple[object, ...]:
        adjoins = all(line in filled for line in range(row.line, first.line))
        over_data = (cell for i, cell in row.text.items() if i < width)
        distinct = len({cell for cell in over_data if not names.UNIT.fullmatch(cell)})
        fit = len(row.cells) == width, -row.count(numeric, NUMBER), adjoins
        is_prose = row.comment and (row.cells[0].strip(), len(row.cells)) != ("#", width)
        return expected(row), not is_prose, len(row.text) > 1, distinct, fit, -row.line

    best = max(candidates, key=rank, default=None)
    titled = best is not None and len(best.text) >= len(numeric)
    if expected(first) > (expected(best) if best else 0) and not (titled and len(numeric) < 3):
        return first
    return first if _is_numeric_header(first, body, numeric, titled=titled) else best


def _may_follow(row: _Row, candidates: list[_Row], first: _Row) -> bool:
    """Below the first numbers, only a row that is fuller than all before it is a header."""
    if row.line <= first.line:
        return True
    return not row.comment and all(len(row.text) > len(other.text) for other in candidates)


def _is_numeric_header(row: _Row, body: list[_Row], numeric: set[int], *, titled: bool) -> bool:
    """Whether a row of numbers names the columns, as wavelengths do."""
    others = [other for other in body if other.line > row.line]
    corner = row.cells[0].strip()
    if not others:
        return False
    if names.names_tag(corner) and all(corner != other.cells[0].strip() for other in others):
        return not titled or _is_ordered(_values(row, numeric))
    own, rest = _values(row, numeric), [_values(other, numeric) for other in others[:30]]
    if titled or len(own) < 2:
        return False
    if not _is_ordered(own):
        return False
    has_corner = not corner and all(0 in other.text for other in others)
    has_word = row.count(numeric, WORD) or _heads_classes(row, others)
    if (has_corner or has_word) and (len(own) > 2 or own == [0, 1]):
        return True
    if len(own) >= 8:
        return 2 * sum(map(_is_ordered, rest)) < len(rest) or _is_remote(own, rest)
    counted = row.cells == list(map(str, range(len(own))))
    return (counted and all(value % 1 for value in rest[0])) or _is_remote(own, rest)


def _heads_classes(row: _Row, others: list[_Row]) -> bool:
    """Whether the row has a word of its own above a column in which every other word repeats."""
    for index in (i for i, kind in row.kinds.items() if kind == WORD):
        below = Counter(other.text.get(index) for other in others)
        if row.text[index] not in below and len(others) >= 6 and min(below.values()) > 1:
            return True
    return False


def _values(row: _Row, numeric: set[int]) -> list[float]:
    plain = (cell.replace(",", ".") for i, cell in row.text.items() if i in numeric)
    return [float(cell) for cell in plain if re.fullmatch(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", cell)]


def _is_ordered(values: list[float]) -> bool:
    rising = sorted(set(values))
    return values in (rising, rising[::-1])


def _is_remote(own: list[float], rest: list[list[float]]) -> bool:
    """Whether a row's numbers are all of a larger order than any below it."""
    largest = max((abs(value) for values in rest for value in values), default=np.inf)
    return len(own) > 2 and len(rest) > 2 and min(own) > 10 * largest


def _is_units(row: _Row, numeric: set[int]) -> bool:
    cells = [cell for i, cell in row.text.items() if i in numeric]
    words = row.count(numeric, WORD)
    if not cells or words + row.count(numeric, GAP) < len(cells):
        return False
    if not words:
        named = any(cell.strip("-") for i, cell in row.text.items() if i not in numeric)
        return not named and not any(cell.strip("-") for cell in cells)
    if words == 1:
        return all(map(names.UNIT.fullmatch, cells))
    # A sample marked "lost" in every column is not a row of units, nor of longer names.
    is_sample = len(set(cells)) == 1 and any(i not in numeric for i in row.text)
    return not is_sample or any(
        names.UNIT.fullmatch(c) and not c.isupper() for c in row.text.values()
    )


def _check_upright(
    rows: list[_Row], top: _Row, below: list[_Row], numeric: set[int], where: str
) -> None:
    """Refuse a wide table with a full row of class names, or with elements down its side."""
    if len(top.cells) <= min(len(below), 20) or len(numeric) < max(len(top.text) - 1, 4):
        return
    signs = []
    for row in rows[:10]:
        cells = [cell for i, cell in row.text.items() if i in numeric and row.kinds[i] == WORD]
        full = len(cells) >= len(numeric) - 1 and 0 in row.text and not row.comment
        units = any(names.UNIT.fullmatch(cell) and not cell.isupper() for cell in cells)
        if full and len(cells) >= 2 * len(set(cells)) and not units:
            signs.append(f"line {row.line} repeats names such as {cells[-1]!r}")
    side = {row.cells[0].strip() for row in below}
    if len(side) == len(below) > 3 and 5 * sum(map(names.names_element, side)) > 4 * len(side):
        signs.append("its rows are named after chemical elements")
    if signs:
        raise InputError(
            f"{where} seems to have a sample in each column: {signs[0]}. If so, add "
            f"{Option('transpose', True)}, "
            "or take it away if you gave it. "
            f"If the samples are in rows, add {Option('header', top.line)}."
        )


def _header_cells(top: _Row | None, below: list[_Row]) -> list[str]:
    """A cell for each column of the data."""
    width = _usual_width(below)
    if top is None:
        return [""] * width
    cells = list(top.cells)
    if top.comment and cells[0].strip(" #"):
        cells[0] = cells[0].strip().lstrip("#")
    elif top.comment and len(cells) > width:
        del cells[0]
    if len(cells) == width - 1 and any(row.cells[-1].strip() for row in below):
        # R writes no name over the row names.
        is_unique = len({row.cells[0] for row in below}) == len(below)
        return ["", *cells] if is_unique and all(len(r.cells) == width for r in below) else cells
    return cells
