"""Summaries on standard output; notices and progress on standard error."""

import json
import math
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from covaria.report.document import Section, Table, cell_text, is_numeric, printable

MOST_ROWS = 40
MOST_WIDTH = 100


def show(sections: Iterable[Section]) -> None:
    if not sys.stdout.isatty():
        print("\n".join(text for text, _ in _styled_blocks(sections, MOST_WIDTH)))
        return
    from rich.console import Console

    console = Console(highlight=False)
    for text, style in _styled_blocks(sections, min(console.width, MOST_WIDTH)):
        console.out(text, style=style)


def _styled_blocks(sections: Iterable[Section], width: int) -> Iterator[tuple[str, str | None]]:
    for index, section in enumerate(sections):
        yield ("\n" if index else "") + printable(section.title), "bold"
        for part in section.parts:
            if isinstance(part, str):
                yield textwrap.fill(printable(part), width, break_on_hyphens=False), None
                continue
            header, *rows = _aligned(part)
            yield f"\n{header}", "dim"
            yield "\n".join(rows) + ("" if part is section.parts[-1] else "\n"), None


def _aligned(table: Table) -> list[str]:
    """A table is never squeezed to the screen, which would cut names and numbers."""
    from rich.cells import cell_len

    rows = table.rows[:MOST_ROWS]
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


def show_json(summary: dict[str, Any]) -> None:
    """Strict JSON: a number that does not exist is null."""
    print(json.dumps(_plain(summary), allow_nan=False))


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total), which draws a passing bar if a person is watching."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Working")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start() if done < total else bar.stop()

    try:
        yield advance
    finally:
        bar.stop()
