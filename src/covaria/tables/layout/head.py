"""Finding the header among the first lines of a file, and naming the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import hints, limits, names
from covaria.tables.chunk import RawLine, no_rows
from covaria.tables.header import Header
from covaria.tables.layout.line import (
    HASH_NAME,
    JUDGED_COLUMNS,
    GridLine,
    find_top,
    first_full,
    judged_columns,
    numeric_columns,
    runs_as_axis,
    usual_width,
    values_of,
)
from covaria.tables.ledger import EMPTY, NAMES, Ledger

_HEAD_CELLS = 6000
ABOVE = "above the table"


@dataclass(frozen=True)
class Head:
    """The header and any titles above the first data row."""

    header: Header
    first_line: int
    top: GridLine | None = None  # The line with the names.
    titles: frozenset[str] = frozenset()  # The first cells of the lines above it.
    width: int = 0  # The most cells that one of the first rows has.
    ledger: Ledger = field(default_factory=Ledger)


def find_head(
    records: Sequence[RawLine], where: str, noun: str, given: int | None, wanted: Collection[str]
) -> Head:
    """`given` is the header's line, if the user named it, and `wanted` are names to expect."""
    lines = _judged(records, where, given or 0)
    counts = [lines.pop(0)] if given is None and _counts_rows(lines[0], records) else []
    lines = lines if given else _first_segment(lines)
    body, width = _likely_rows(lines, given or 0)
    numeric = numeric_columns(body)

    if given is None:
        top = find_top(lines, body, numeric, wanted)
    else:
        top = next((line for line in lines if line.number == given), None)
    if given and top is None:
        raise InputError(f"{where} has no names on {noun} {given}, its {Option('header')}.")
    start = 0 if top is None else lines.index(top) + 1
    below = [line for line in lines[start:] if not line.is_comment(numeric, width)]
    if top is None and given is None:
        first = first_full(body)
        below = [line for line in below if line.number >= first.number or _is_row(line, first)]
    above, named = lines[: max(start - 1, 0)], list[GridLine]()
    if top is not None:
        header, named = read_header(top, above, below, numeric, wanted)
    if not (below := [line for line in below if line not in named]):
        raise no_rows(where)
    if top is None:
        header = Header.of([""] * usual_width(below), numeric)
    # Two expected names confirm both the header and the table's orientation.
    if given is None and len(known := names.match(wanted, header.names)) < 2:
        sign = _sideways_names(lines, top, below, numeric, noun) if top else None
        if sign := sign or (None if known else _sideways_values(header, below, numeric)):
            turn, line = "leave out" if noun == "column" else "add", top.number if top else 0
            raise InputError(
                f"{where} seems to be the wrong way round: {sign}. If so, {turn} "
                f"{Option('transpose', True)}. If not, add {Option('header', line)}."
            )
        if top and not known:
            _check_alone(above, top, numeric, f"{where}, {noun}")
    first_line = below[0].number
    others = [line for line in counts + lines if line.number < first_line and line not in named]
    titles = frozenset(line.cells[0].strip() for line in others) - {""}
    ledger = _account(where, noun, first_line, named, others)
    widest = max((len(line.cells) for line in below if line.holds_numbers), default=0)
    header = replace(header, line=None if top is None else top.number)
    return Head(header, first_line, top, titles, widest, ledger)


def _likely_rows(lines: list[GridLine], header_line: int) -> tuple[list[GridLine], int]:
    """The lines that look like data, and their usual number of cells."""
    valued = [line for line in lines if line.numbers]
    # Comments may hold numbers too. If most later lines start like `#U1`, those are samples.
    late = valued[len(valued) // 4 :]
    hashed = sum(bool(re.match(HASH_NAME, line.cells[0])) for line in late)
    has_hashes = all(line.is_marked for line in late) or 2 * hashed > len(late)
    rows = [line for line in valued if has_hashes or not line.is_marked] or lines
    rows = [line for line in rows if line.number > header_line] or rows
    width = usual_width(rows)
    # A title such as "12 May 2020 survey" has numbers too.
    return [row for row in rows if len(row.cells) <= width or row.has_values({*row.text})], width


def _judged(records: Sequence[RawLine], where: str, header_line: int) -> list[GridLine]:
    records = [record for record in records if any(map(str.strip, record[1]))]
    if not records:
        raise no_rows(where, named=False)
    widest = max(len(cells) for _, cells in records)
    limits.check_columns(widest, where)
    spent = np.cumsum([min(len(cells), JUDGED_COLUMNS) for _, cells in records])
    above = sum(number <= header_line for number, _ in records)
    enough, judged = max(int(np.searchsorted(spent, _HEAD_CELLS)), above), judged_columns(widest)
    return [GridLine(number, cells, judged) for number, cells in records[: enough + 20]]


def _counts_rows(line: GridLine, records: Sequence[RawLine]) -> bool:
    """Whether the first line gives the numbers of rows and columns, as in `150,4,3`."""
    below = [cells for number, cells in records if number > line.number and any(cells)]
    if len(below) < 5 or len(line.cells) < 2 or not all(map(str.isdecimal, line.cells[:2])):
        return False
    rows, columns = (float(cell) for cell in line.cells[:2])
    is_cut = len(records) >= limits.HEAD_ROWS and len(line.cells) != len(below[0])
    is_count = rows == len(below) or (is_cut and rows > len(below))
    is_unlike = len(line.cells) != len(below[0]) or bool(line.words)
    return is_count and is_unlike and len(below[0]) - columns in (0, 1, 2)


def _first_segment(lines: list[GridLine]) -> list[GridLine]:
    """The lines before a repeated header, after which the columns may be in another order."""
    usual = np.median([len(line.text) for line in lines])
    headers: list[GridLine] = []
    waiting: list[GridLine] = []
    for index, line in enumerate(lines):
        if line.holds_numbers:
            headers, waiting = headers + waiting, []
        elif any(map(line.repeats, headers[:20])):
            return lines[:index]
        elif 2 * len(line.keys) > usual:
            waiting.append(line)
    return lines


def _is_row(line: GridLine, like: GridLine) -> bool:
    return len(line.cells) == len(like.cells) and bool(line.gaps or line.is_marked)


def read_header(
    top: GridLine,
    above: list[GridLine],
    below: list[GridLine],
    numeric: set[int],
    wanted: Collection[str],
) -> tuple[Header, list[GridLine]]:
    """The header formed by `top` and adjacent lines of names or units, and the lines it uses."""
    cells, named, stated = _top_cells(top, below), [top], [""]
    for line in below[:3]:
        is_role = len(named) > 1 and all(map(hints.TYPE.fullmatch, line.text.values()))
        # pandas names its index on a line of its own.
        fills_in = all(i < len(cells) and not cells[i].strip() for i in line.text)
        if not (is_role or line.is_subheader(numeric) or (fills_in and not line.holds_numbers)):
            break
        named.append(line)
        under = [line.cells[i].strip() if i < len(line.cells) else "" for i in range(len(cells))]
        is_unit = [bool(cell.strip("-") and hints.UNIT.fullmatch(cell)) for cell in under]
        if 2 * sum(is_unit[i] for i in numeric if i < len(cells)) > len(line.words & numeric):
            stated = [cell if is_unit[i] else "" for i, cell in enumerate(under)]
            under = ["" if is_unit[i] else cell for i, cell in enumerate(under)]
        if line.number == top.number + 1 and not any(map(hints.TYPE.fullmatch, under)):
            cells = _with_lower(cells, under, numeric)
    if above and above[-1].number == top.number - 1 and not above[-1].is_marked:
        joined = _with_upper(above[-1].cells, cells, numeric, wanted)
        if joined != cells:
            cells, named = joined, [*named, above[-1]]
    last = max((i for i, cell in enumerate(cells) if cell.strip()), default=0)
    # Only the outer columns of a wide table were judged. Assume the middle ones are alike.
    half = JUDGED_COLUMNS // 2
    between = range(half, last - half + 1) if half - 1 in numeric else ()
    return Header.of(cells, {*numeric, *between}, stated), named


def _top_cells(top: GridLine, below: Sequence[GridLine]) -> list[str]:
    """The header's cells, aligned with the data columns."""
    cells = list(top.cells)
    width = usual_width(below) if below else len(cells)
    if top.is_marked and cells[0].strip(" #"):
        cells[0] = cells[0].strip().lstrip("#")
    elif top.is_marked and len(cells) > width:
        del cells[0]
    if len(cells) == width - 1 and any(line.cells[-1].strip() for line in below):
        # R writes no name over the row names.
        is_unique = len({line.cells[0] for line in below}) == len(below)
        if is_unique and all(len(line.cells) == width for line in below):
            return ["", *cells]
    return cells


def _spanned(cells: list[str]) -> list[str]:
    """Repeat each name over the empty cells to its right, as a merged cell would."""
    name = ""
    return [name := cell.strip() or name for cell in cells]


def _with_upper(
    upper: list[str], lower: list[str], numeric: Collection[int], wanted: Collection[str]
) -> list[str]:
    """Prefix repeated names with the line above: `Rb` over `Unit` gives `Rb Unit`."""
    upper, lower = ([cell.strip() for cell in line] for line in (upper, lower))
    spans = _spanned(upper + [""] * len(lower))
    counts, keys = Counter(filter(None, lower)), {names.key(name) for name in wanted}
    # A title stands alone in the first cell.
    tells_apart = any(counts[cell] > 1 for cell in lower) and any(upper[1:])

    def name(index: int, cell: str) -> str:
        both = f"{spans[index]} {cell}".strip()
        is_needed = tells_apart and (counts[cell] > 1 or index in numeric)
        return both if cell and (is_needed or names.key(both) in keys) else cell

    return [name(index, cell) for index, cell in enumerate(lower)]


def _with_lower(upper: list[str], lower: list[str], numeric: Collection[int]) -> list[str]:
    """Append the line below to the names, if some of those are blank or repeated."""
    filled, spans = [cell.strip() for cell in upper if cell.strip()], _spanned(upper)
    has_holes = any(lower[i] and not upper[i].strip() for i in numeric if i < len(upper))
    is_needed = has_holes or len(set(filled)) < len(filled)

    def name(index: int, cell: str) -> str:
        is_joined = is_needed and cell and (index in numeric or lower.count(cell) > 1)
        return f"{spans[index]} {cell}".strip() if is_joined else upper[index].strip() or cell

    return [name(index, cell) for index, cell in enumerate(lower)]


def _check_alone(above: list[GridLine], top: GridLine, numeric: set[int], place: str) -> None:
    """Refuse rows of data above the header."""
    least = max(2, len(numeric) / 2)
    rows = [row for row in above if len(row.numbers) >= least and not row.is_marked]
    if len(rows) > 2:
        upper = max((line.number for line in above if line.number < rows[0].number), default=0)
        raise InputError(
            f"{place} {top.number} looks like the header, but there are rows of numbers above it. "
            f"To leave those out, add {Option('header', top.number)}. To start with them, add "
            f"{Option('header', upper)}, and give both tables the same names."
        )


def _account(
    where: str, noun: str, first_line: int, named: list[GridLine], others: list[GridLine]
) -> Ledger:
    numbers = sorted(line.number for line in named)
    ledger = Ledger.listing(where, noun, NAMES, numbers)
    for holds in (False, True):
        lines = [line for line in others if line.holds_numbers == holds]
        texts = (next(filter(None, map(str.strip, line.cells))) for line in lines)
        own = [line.number for line in lines]
        ledger += Ledger.listing(where, noun, ABOVE, own, texts, holds_numbers=holds)
        numbers += own
    return ledger + Ledger.listing(where, noun, EMPTY, sorted({*range(1, first_line)} - {*numbers}))


def _sideways_names(
    rows: list[GridLine], top: GridLine, below: list[GridLine], numeric: set[int], noun: str
) -> str | None:
    """Evidence of samples in columns: a row of class names, or variables in the first column."""
    if len(numeric) < max(len(top.text) - 2, 2):
        return None
    for row in rows[:10] if len(top.cells) > min(len(below), 20) and len(numeric) > 3 else ():
        cells = [row.text[i] for i in sorted(row.words & numeric)]
        is_full = len(cells) >= len(numeric) - 1 and 0 in row.text and not row.is_marked
        has_units = any(hints.UNIT.fullmatch(cell) and not cell.isupper() for cell in cells)
        is_names = not has_units and not all(map(hints.TYPE.fullmatch, cells))
        if is_full and is_names and len(cells) >= 2 * len(set(cells)):
            return f"{noun} {row.number} repeats names such as {cells[-1]!r}"
    side, corner = [row.cells[0].strip() for row in below], top.cells[0].strip()
    if len({*side}) < len(side):
        return None
    side = [name for name in side if not hints.is_spread(name)]
    elements = [*filter(None, (hints.element_of(n) or hints.element_of(n.title()) for n in side))]
    if 3 * len(elements) > 2 * len(side) and len({*elements}) > max(3, len(side) / 2):
        return "its rows are named after chemical elements"
    least = {"axis": 10, "variable": 3}.get(hints.hint(corner), np.inf)
    return f"{corner!r} runs down its side" if len(side) >= least and len(numeric) > 4 else None


def _sideways_values(header: Header, below: list[GridLine], numeric: set[int]) -> str | None:
    """Evidence of samples in columns: rows differ in scale as measurements do, or form an axis."""
    columns, corner, middle = numeric - {0}, header.names[0], header.names[len(header.names) // 2]
    is_measured = names.is_number(middle) or len({*map(hints.element_of, header.names[:20])}) > 3
    if len(columns) < max(4, len(below[0].text) - 2) or is_measured:
        return None
    rows = [np.log10([abs(v) for v in values_of(row, columns) if v]) for row in below]
    if len(rows := [row for row in rows if len(row) > 3]) < 4:
        return None
    # Standard deviations of log10 values, within and between rows.
    within, between = np.median([*map(np.std, rows)]), np.std([*map(np.median, rows)])
    if within < 0.3 and runs_as_axis(corner, [x for row in below for x in values_of(row, {0})]):
        return "its first column runs evenly, as the axis of a spectrum does"
    is_listed = 0 not in numeric and len({row.cells[0] for row in below}) == len(below)
    if is_listed and between > max(0.6, 3 * within):
        return "its rows differ in scale far more than its columns do"
    return None
