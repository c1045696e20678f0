"""A summary as plain content, which the terminal and the report each lay out in their own way."""

import math
import re
from collections.abc import Iterable, Sequence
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


def count_of(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def in_words(items: Iterable[object], most: int = 12) -> str:
    """For example "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def printable(text: str) -> str:
    """Users' text with control and direction characters spelled out, so that it stays text."""
    if text.isprintable():
        return text
    return "".join(
        mark if mark.isprintable() else " " if mark.isspace() else ascii(mark)[1:-1]
        for mark in text
    )


def natural_order(labels: Iterable[object]) -> list[int]:
    """The positions of the labels as people sort them, with 2 before 10."""
    keys = [
        [part.zfill(30) if part.isdecimal() else part for part in re.split(r"(\d+)", str(label))]
        for label in labels
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)
