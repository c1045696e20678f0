"""A summary as aligned text, and as plain data."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from covaria.core.wording import count_of
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Section,
    Table,
    Trust,
    cell_text,
    is_numeric,
    printable,
    tables_of,
)

# The short summary's tables share the lines left by its text, within these bounds.
MOST_LINES, LEAST_ROWS, MOST_ROWS = 36, 3, 20
MOST_DETAILED_ROWS, MOST_WIDTH = 500, 100
STYLES = {Level.SERIOUS: "red", Level.CAUTION: "yellow", Level.GOOD: "green"}
BULLETS = {Level.SERIOUS: "!! ", Level.CAUTION: " ! "}

Block: TypeAlias = tuple[str, str | None]  # some lines, and their style in a terminal


def styled_blocks(
    sections: Sequence[Section], for_details: str | None, width: int = MOST_WIDTH
) -> list[Block]:
    """All sections if `for_details` is None; otherwise one screen, which points to that option."""
    if for_details is None:
        return [*_blocks(sections, width, MOST_DETAILED_ROWS)]
    leading = [section for section in sections if section.leads]
    rest = [
        count_of(len(each.parts), "more finding") if each.title == "More findings" else each.title
        for each in sections
        if not each.leads
    ]
    closing = _filled(f"{for_details} adds: {', '.join(rest)}.", width)

    def with_rows(rows: int) -> list[Block]:
        return [*_blocks(leading, width, rows), *([(f"\n{closing}", "dim")] if rest else [])]

    spare = MOST_LINES - as_text(with_rows(LEAST_ROWS)).count("\n") - 1
    return with_rows(min(LEAST_ROWS + max(spare, 0) // (len(tables_of(leading)) or 1), MOST_ROWS))


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(text for text, _ in blocks)


def _filled(text: str, width: int, opening: str = "") -> str:
    wrapper = textwrap.TextWrapper(width, opening, " " * len(opening), break_on_hyphens=False)
    return wrapper.fill(printable(text))


def _blocks(sections: Sequence[Section], width: int, most_rows: int) -> Iterator[Block]:
    for section in sections:
        if section.title != "Answer":
            yield "\n" + printable(section.title), "bold"
        for part in section.parts:
            if isinstance(part, str):
                yield _filled(part, width), None
            elif isinstance(part, Answer | Trust):
                yield _filled(part.text, width), "bold" if isinstance(part, Answer) else None
            elif isinstance(part, Finding):
                bullet = BULLETS.get(part.level, " - ")
                yield _filled(part.text, width, bullet), STYLES.get(part.level)
            elif isinstance(part, Table):
                header, *rows = _aligned(part, most_rows)
                yield header, "dim"
                yield "\n".join(rows), None


def _aligned(table: Table, most_rows: int) -> list[str]:
    """A table is never squeezed to the screen, which would cut names and numbers."""
    from rich.cells import cell_len

    # If only one row would be omitted, show it instead of the line that says so.
    rows = table.rows[: most_rows + (len(table.rows) + table.omitted == most_rows + 1)]
    texts = [[printable(cell_text(cell)) for cell in row] for row in (table.header, *rows)]
    for column in range(len(table.header)):
        width = max(cell_len(row[column]) for row in texts)
        to_right = any(is_numeric(row[column]) for row in rows)
        for row in texts:
            padding = " " * (width - cell_len(row[column]))
            row[column] = padding + row[column] if to_right else row[column] + padding
    lines = ["  " + "  ".join(row).rstrip() for row in texts]
    omitted = table.omitted + len(table.rows) - len(rows)
    return [*lines, f"  ... and {omitted:,} more"] if omitted else lines


def plain_data(value: Any) -> Any:
    """As strict JSON would hold it: a number that does not exist is None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
