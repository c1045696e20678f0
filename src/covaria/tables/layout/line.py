"""Lines judged by the kinds of their cells, and which of the first ones names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

import numpy as np

from covaria.tables import hints, names
from covaria.tables.cells import GAP, LOW, NUMBER, WORD, kind_of

JUDGED_COLUMNS = 48
# "#12" is a sample's name and "#N/A" a gap.
MARKED = r"^\s*(?:#(?:$|[^\dNDVR]|[NDVR](?:$|[^/A-Z]))|```)"
HASH_NAME = r"^#[\w-]+$"


def judged_columns(width: int) -> list[int]:
    """The first and the last cells of a line are enough to judge it."""
    half = JUDGED_COLUMNS // 2
    return [*range(min(half, width)), *range(max(half, width - half), width)]


class Line:
    def __init__(self, number: int, cells: list[str], judged: Iterable[int]) -> None:
        self.number, self.cells = number, cells
        self.text = {i: cells[i].strip() for i in judged if i < len(cells) and cells[i].strip()}
        self.kinds = {i: kind_of(cell) for i, cell in self.text.items()}
        self.is_marked = bool(re.match(MARKED, cells[0]))

    def count(self, columns: Collection[int], *kinds: int) -> int:
        return sum(kind in kinds for i, kind in self.kinds.items() if i in columns)

    @property
    def holds_numbers(self) -> bool:
        return bool(self.count(self.kinds, NUMBER, LOW))

    def has_values(self, numeric: Collection[int]) -> bool:
        """Whether numbers outweigh words in the numeric columns."""
        return self.count(numeric, NUMBER, LOW) > self.count(numeric, WORD)

    @cached_property
    def keys(self) -> frozenset[str]:
        """Its words, as they would match the names of columns."""
        words = (cell for i, cell in self.text.items() if self.kinds[i] in (WORD, GAP, LOW))
        return frozenset(names.stem(word.lstrip("#")) for word in words)

    def repeats(self, header: "Line") -> bool:
        """Whether this is the header again, perhaps with other columns or in another order."""
        shared = len(self.keys & header.keys)
        if not header.holds_numbers:
            least = max(1, min(len(self.keys), len(header.keys)) // 2)
            return not self.holds_numbers and (shared > least or self.text == header.text)
        if header.keys:  # Under names that are numbers, only the words tell a header from a row.
            return shared == len(header.keys)
        own, theirs = ([*map(names.stem, line.text.values())] for line in (self, header))
        return own == theirs and len(own) > 3  # A row may be 0, 1, 2 too.

    def is_comment(self, numeric: Collection[int], width: int) -> bool:
        """Whether the line starts with `#` and, unlike the sample `#U1`, lacks a row's numbers."""
        first = self.cells[0].strip()
        if not self.is_marked or (0 in numeric and kind_of(first.strip("# ")) == NUMBER):
            return self.is_marked
        others = {i for i in numeric if i}
        if not self.count(others, NUMBER, LOW):
            return True
        if re.fullmatch(HASH_NAME, first) and 2 * len(self.text) > min(width, JUDGED_COLUMNS):
            return self.count(others, WORD) > self.count(others, NUMBER, LOW)
        fits = len(self.cells) > max(others) and not any(map(str.strip, self.cells[width:]))
        return not fits or bool(self.count(others, WORD))

    def is_subheader(self, numeric: Collection[int]) -> bool:
        """Whether this line under the header has units, types or longer names, and is no sample."""
        cells = [cell for i, cell in self.text.items() if i in numeric]
        words = self.count(numeric, WORD)
        if not cells or words + self.count(numeric, GAP) < len(cells):
            return False
        is_named = any(cell.strip("-") for i, cell in self.text.items() if i not in numeric)
        if not words:
            return not is_named and not any(cell.strip("-") for cell in cells)
        if words == 1:
            return all(map(hints.UNIT.fullmatch, cells))
        # A sample may be marked "lost" in every column.
        has_unit = any(hints.UNIT.fullmatch(c) and not c.isupper() for c in self.text.values())
        is_type = bool(hints.TYPE.fullmatch(cells[0]))
        return len(set(cells)) > 1 or not is_named or has_unit or is_type


def usual_width(rows: Sequence[Line]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def numeric_columns(body: list[Line]) -> set[int]:
    balance: Counter[int] = Counter()
    for row in body:
        for index, kind in row.kinds.items():
            balance[index] += 0 if kind == GAP else -1 if kind == WORD else 1
    return {index for index, lead in balance.items() if lead > 0}


def first_full(body: list[Line]) -> Line:
    """The first row of numbers that is not a short line such as `Voltage, 40`."""
    usual = np.median([len(row.text) for row in body])
    return next((r for r in body if 2 * len(r.text) > usual or len(r.text) > 2), body[0])


def find_top(
    rows: list[Line], body: list[Line], numeric: set[int], wanted: Collection[str]
) -> Line | None:
    """The row of words with the most distinct cells above the data, or a row of wavelengths."""
    first = first_full([row for row in body if row.has_values(numeric)] or body)
    width, lines = usual_width(body), {row.number for row in body}
    keys = {names.key(name) for name in wanted}

    @cache
    def expected(row: Line) -> int:
        """How many of the wanted names the row holds. One or two numbers may be chance."""
        found = keys.intersection(map(names.key, row.cells if keys else ()))
        return len(found) if len(found) > 2 or WORD in map(kind_of, found) else 0

    candidates: list[Line] = []
    fullest = 0
    for row in rows:
        if row.number in lines and row.has_values(numeric):
            fullest = max(fullest, len(row.text) - row.count(numeric, WORD))
        elif len(row.text) > fullest and row.count(numeric or row.kinds, WORD):
            covers = 2 * row.count(numeric, WORD, GAP) >= len(numeric)
            fits = not row.is_marked or len(row.cells) in (width, width + 1)
            if covers and fits and _may_follow(row, candidates, first):
                candidates.append(row)
    filled = {row.number for row in rows}

    def rank(row: Line) -> tuple[object, ...]:
        adjoins = all(line in filled for line in range(row.number, first.number))
        over_data = (cell for i, cell in row.text.items() if i < width)
        distinct = len({cell for cell in over_data if not hints.UNIT.fullmatch(cell)})
        fit = len(row.cells) == width, -row.count(numeric, NUMBER), adjoins
        is_prose = row.is_marked and (row.cells[0].strip(), len(row.cells)) != ("#", width)
        return expected(row), not is_prose, len(row.text) > 1, distinct, fit, -row.number

    best = max(candidates, key=rank, default=None)
    titled = best is not None and len(best.text) >= len(numeric)
    if expected(first) > (expected(best) if best else 0) and not (titled and len(numeric) < 3):
        return first
    return first if _is_numeric_header(first, body, numeric, titled=titled) else best


def _may_follow(row: Line, candidates: list[Line], first: Line) -> bool:
    """Below the first numbers, a header has distinct names, and more than any row before it."""
    if row.number <= first.number:
        return True
    is_names = not row.is_marked and 2 * len({*row.text.values()}) > len(row.text)
    return is_names and all(len(row.text) > len(other.text) for other in candidates)


def _is_numeric_header(row: Line, body: list[Line], numeric: set[int], *, titled: bool) -> bool:
    """Whether a row of numbers names the columns, as wavelengths do."""
    others = [other for other in body if other.number > row.number and other.text != row.text]
    corner = row.cells[0].strip()
    if not others:
        return False
    own, rest = values_of(row, numeric), [values_of(other, numeric) for other in others[:30]]
    corners_below = sum(corner == other.text.get(0) for other in others)
    if hints.names_tag(corner) and 3 * corners_below <= len(others):
        return not titled or _is_ordered(own)
    if titled or len(own) < 2 or not _is_ordered(own):
        return False
    has_corner = not corner and all(0 in other.text for other in others)
    has_word = row.count(numeric, WORD) or _heads_classes(row, others)
    if (has_corner or has_word) and (len(own) > 2 or own == [0, 1]):
        return True
    if len(own) >= 8:
        return 2 * sum(map(_is_ordered, rest)) < len(rest) or _is_remote(own, rest)
    counted = row.cells == list(map(str, range(len(own))))
    return (counted and all(value % 1 for value in rest[0])) or _is_remote(own, rest)


def _heads_classes(row: Line, others: list[Line]) -> bool:
    """Whether the row has a word of its own above a column in which every other word repeats."""
    for index in (i for i, kind in row.kinds.items() if kind == WORD):
        below = Counter(other.text.get(index) for other in others)
        if row.text[index] not in below and len(others) >= 6 and min(below.values()) > 1:
            return True
    return False


def values_of(row: Line, numeric: set[int]) -> list[float]:
    plain = (cell.replace(",", ".") for i, cell in row.text.items() if i in numeric)
    return [float(cell) for cell in plain if re.fullmatch(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", cell)]


def runs_as_axis(name: str, values: Sequence[float]) -> bool:
    """Whether many values rise or fall in nearly equal steps, unlike ids, depths or years."""
    if hints.hint(name) not in ("", "x", "axis") or len(steps := np.diff(values)) < 20:
        return False
    if (step := np.median(steps)) in (0, 1, -1):
        return False
    return bool((steps / step > 0).all() and (abs(np.diff(steps) / step) < 0.2).mean() > 0.8)


def _is_ordered(values: list[float]) -> bool:
    rising = sorted(set(values))
    return values in (rising, rising[::-1])


def _is_remote(own: list[float], rest: list[list[float]]) -> bool:
    """Whether a row's numbers are all of a larger order than any below it."""
    largest = max((abs(value) for values in rest for value in values), default=np.inf)
    return len(own) > 2 and len(rest) > 2 and min(own) > 10 * largest
