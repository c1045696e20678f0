"""Classifying lines by the kinds of their cells, and picking the header line."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

import numpy as np

from covaria.tables import hints, names
from covaria.tables.cells import GAP, KINDS, LOW, NUMBER, WORD, kind_of

JUDGED_COLUMNS = 48
# A comment marker. "#12" is a sample's name, and "#N/A" a missing value.
MARKED = r"^\s*(?:#(?:$|[^\dNDVR]|[NDVR](?:$|[^/A-Z]))|```)"
HASH_NAME = r"^#[\w-]+$"


def judged_columns(width: int) -> list[int]:
    """The columns whose cells are classified: of a wide table, only the first and last."""
    half = JUDGED_COLUMNS // 2
    return [*range(min(half, width)), *range(max(half, width - half), width)]


class GridLine:
    """One line of a file or sheet. Its sets hold the indices of the judged cells of each kind."""

    def __init__(self, number: int, cells: list[str], judged: Iterable[int]) -> None:
        self.number, self.cells = number, cells
        self.text = {i: cell for i in judged if i < len(cells) and (cell := cells[i].strip())}
        kinds: list[set[int]] = [set() for _ in KINDS]
        for index, cell in self.text.items():
            kinds[kind_of(cell)].add(index)
        self.numbers, self.words, self.gaps = kinds[NUMBER], kinds[WORD], kinds[GAP]
        self.values = self.numbers | kinds[LOW]
        self.holds_numbers, self.is_marked = bool(self.values), bool(re.match(MARKED, cells[0]))

    def has_values(self, numeric: set[int]) -> bool:
        """Whether numbers outnumber words in the numeric columns."""
        return len(self.values & numeric) > len(self.words & numeric)

    @cached_property
    def keys(self) -> frozenset[str]:
        """Its words, as they would match the names of columns."""
        words = (cell for i, cell in self.text.items() if i not in self.numbers)
        return frozenset(names.stem(word.lstrip("#")) for word in words)

    def repeats(self, header: "GridLine") -> bool:
        """Whether this is the header again, perhaps with other columns or in another order."""
        shared = len(self.keys & header.keys)
        if not header.holds_numbers:
            least = max(1, min(len(self.keys), len(header.keys)) // 2)
            return not self.holds_numbers and (shared > least or self.text == header.text)
        if header.keys:  # In a numeric header, only its words distinguish it from data.
            return shared == len(header.keys)
        own, theirs = ([*map(names.stem, line.text.values())] for line in (self, header))
        return own == theirs and len(own) > 3  # A row may be 0, 1, 2 too.

    def is_comment(self, numeric: set[int], width: int) -> bool:
        """Whether the line starts with `#` and, unlike the sample `#U1`, lacks a row's numbers."""
        first = self.cells[0].strip()
        if not self.is_marked or (0 in numeric and kind_of(first.strip("# ")) == NUMBER):
            return self.is_marked
        if not self.values & (others := numeric - {0}):
            return True
        if re.fullmatch(HASH_NAME, first) and 2 * len(self.text) > min(width, JUDGED_COLUMNS):
            return len(self.words & others) > len(self.values & others)
        fits = len(self.cells) > max(others) and not any(map(str.strip, self.cells[width:]))
        return not fits or bool(self.words & others)

    def is_subheader(self, numeric: set[int]) -> bool:
        """Whether this line under the header holds units, types or longer names, and no sample."""
        cells = [cell for i, cell in self.text.items() if i in numeric]
        words = len(self.words & numeric)
        if not cells or self.values & numeric:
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


def usual_width(rows: Sequence[GridLine]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def numeric_columns(body: list[GridLine]) -> set[int]:
    values = Counter(index for row in body for index in row.values)
    return {*values - Counter(index for row in body for index in row.words)}


def first_full(body: list[GridLine]) -> GridLine:
    """The first row of numbers that is not a short line such as `Voltage, 40`."""
    usual = np.median([len(row.text) for row in body])
    return next((r for r in body if 2 * len(r.text) > usual or len(r.text) > 2), body[0])


def find_top(
    rows: list[GridLine], body: list[GridLine], numeric: set[int], wanted: Collection[str]
) -> GridLine | None:
    """The header line: the text line with the most distinct cells, or a line of wavelengths."""
    first = first_full([row for row in body if row.has_values(numeric)] or body)
    width, lines = usual_width(body), {row.number for row in body}
    keys = {names.key(name) for name in wanted}

    @cache
    def expected(row: GridLine) -> int:
        """How many of the wanted names the row holds. One or two numbers may be chance."""
        found = keys.intersection(map(names.key, row.cells if keys else ()))
        return len(found) if len(found) > 2 or WORD in map(kind_of, found) else 0

    candidates: list[GridLine] = []
    fullest = 0
    for row in rows:
        if row.number in lines and row.has_values(numeric):
            fullest = max(fullest, len(row.text) - len(row.words & numeric))
        elif len(row.text) > fullest and row.words & (numeric or row.words):
            covers = 2 * len((row.words | row.gaps) & numeric) >= len(numeric)
            fits = not row.is_marked or len(row.cells) in (width, width + 1)
            if covers and fits and _may_follow(row, candidates, first):
                candidates.append(row)
    filled = {row.number for row in rows}

    def rank(row: GridLine) -> tuple[object, ...]:
        adjoins = all(line in filled for line in range(row.number, first.number))
        over_data = (cell for i, cell in row.text.items() if i < width)
        distinct = len({cell for cell in over_data if not hints.UNIT.fullmatch(cell)})
        fit = len(row.cells) == width, -len(row.numbers & numeric), adjoins
        is_prose = row.is_marked and (row.cells[0].strip(), len(row.cells)) != ("#", width)
        return expected(row), not is_prose, len(row.text) > 1, distinct, fit, -row.number

    best = max(candidates, key=rank, default=None)
    titled = best is not None and len(best.text) >= len(numeric)
    if expected(first) > (expected(best) if best else 0) and not (titled and len(numeric) < 3):
        return first
    return first if _is_numeric_header(first, body, numeric, titled=titled) else best


def _may_follow(row: GridLine, candidates: list[GridLine], first: GridLine) -> bool:
    """Whether a header may come this late: it needs distinct names, and more than earlier ones."""
    if row.number <= first.number:
        return True
    is_names = not row.is_marked and 2 * len({*row.text.values()}) > len(row.text)
    return is_names and all(len(row.text) > len(other.text) for other in candidates)


def _is_numeric_header(
    row: GridLine, body: list[GridLine], numeric: set[int], *, titled: bool
) -> bool:
    """Whether a row of numbers names the columns, as wavelengths do."""
    others = [other for other in body if other.number > row.number and other.text != row.text]
    corner = row.cells[0].strip()
    if not others:
        return False
    own = values_of(row, numeric)
    corners_below = sum(corner == other.text.get(0) for other in others)
    if hints.names_tag(corner) and 3 * corners_below <= len(others):
        return not titled or _is_ordered(own)
    if titled or len(own) < 2 or not _is_ordered(own):
        return False
    has_corner = not corner and all(0 in other.text for other in others)
    has_word = row.words & numeric or _heads_classes(row, others)
    if (has_corner or has_word) and (len(own) > 2 or own == [0, 1]):
        return True
    rest = [values_of(other, numeric) for other in others[:30]]
    if len(own) >= 8:
        return 2 * sum(map(_is_ordered, rest)) < len(rest) or _is_remote(own, rest)
    counted = row.cells == list(map(str, range(len(own))))
    return (counted and all(value % 1 for value in rest[0])) or _is_remote(own, rest)


def _heads_classes(row: GridLine, others: list[GridLine]) -> bool:
    """Whether a word of the row heads a column of labels, in which every value repeats."""
    for index in row.words:
        below = Counter(other.text.get(index) for other in others)
        if row.text[index] not in below and len(others) >= 6 and min(below.values()) > 1:
            return True
    return False


def values_of(row: GridLine, numeric: set[int]) -> list[float]:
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
    """Whether a row's numbers are all over ten times the largest in the rows below."""
    largest = max((abs(value) for values in rest for value in values), default=np.inf)
    return len(own) > 2 and len(rest) > 2 and min(own) > 10 * largest
