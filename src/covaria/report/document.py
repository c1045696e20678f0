"""A summary as plain content, which the terminal and the report each lay out in their own way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers (shown by `number`) or None. A `Shown` cell sorts by its value."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    omitted: int = 0  # rows that exist but are not in `rows`


@dataclass(frozen=True)
class Shown:
    value: float
    text: str


@dataclass(frozen=True)
class RowId:
    """Which row a cell or a point stands for. Names alone may repeat."""

    name: str
    number: int  # from 0: its place in its table, or among the unknowns
    is_unknown: bool = False

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Table]  # a string is a paragraph
    leads: bool = False  # in a report, comes before the pictures


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"


def percent(share: float) -> Shown:
    return Shown(share, "" if math.isnan(share) else f"{share:.1%}")


def chance(value: float) -> Shown:
    """A probability, never rounded to a certain 0 or 1."""
    text = "<0.001" if value < 0.001 else ">0.999" if value > 0.999 else f"{value:.3f}"
    return Shown(value, "" if math.isnan(value) else text)


def cell_text(cell: object) -> str:
    if isinstance(cell, Shown):
        return cell.text
    if isinstance(cell, float):
        return number(cell)
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def is_numeric(cell: object) -> bool:
    return isinstance(cell, Shown | float | int)


def printable(text: str) -> str:
    """Users' text with control and direction characters spelled out, so that it stays text."""
    if text.isprintable():
        return text
    return "".join(
        mark if mark.isprintable() else " " if mark.isspace() else ascii(mark)[1:-1]
        for mark in text
    )
