"""Summaries on standard output; notices and progress on standard error."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from covaria.core.wording import Option, as_flag, worded
from covaria.report.document import printable
from covaria.report.text import MOST_WIDTH, as_text, styled_blocks
from covaria.workflows.setting import Setting
from covaria.workflows.watcher import Watcher

if TYPE_CHECKING:
    from covaria.workflows.result import Result

# The progress bar appears after this delay.
PATIENCE_SECONDS = 1.0


def notice(message: str) -> None:
    # If standard error is closed or full, only the exit status reports the failure.
    with suppress(OSError):
        if sys.stderr is not None:
            print(printable(worded(message, as_flag)), file=sys.stderr)


def run_and_show(
    run: Callable[..., "Result"], given: dict[str, Any], settings: Mapping[str, Setting]
) -> None:
    """Call `run` with the `given` settings and a progress bar, and print its result."""
    as_json, in_detail = given.pop("json", False), given.pop("details", False)
    watcher = _Bar()
    try:
        result = run(given, watcher=watcher)
    finally:
        watcher.close()
    for message in result.notices:
        notice(message)
    if "plot" in given and not {"report", "figures"} & given.keys():
        notice(f"{Option('plot')} draws only with {Option('report')} or {Option('figures')}.")
    if as_json:
        print(json.dumps(result.summary, allow_nan=False))
    else:
        _show(result, in_detail)
    for name in (name for name, each in settings.items() if name in given and each.is_written):
        notice(f"Wrote {given[name]}")


def _show(result: "Result", in_detail: bool) -> None:
    sections, for_details = result.worded_sections(as_flag), None if in_detail else "--details"
    if not sys.stdout.isatty():
        print(as_text(styled_blocks(sections, for_details)))
        return
    from rich.console import Console

    console = Console(highlight=False)
    for text, style in styled_blocks(sections, for_details, min(console.width, MOST_WIDTH)):
        console.out(text, style=style)


class _Bar(Watcher):
    """A temporary progress bar, shown only in a terminal. It pulses if the total is unknown."""

    def __init__(self) -> None:
        self.share: float | None = None
        self._ended, self._thread = Event(), Thread(target=self._draw, daemon=True)
        if sys.stderr and sys.stderr.isatty():
            self._thread.start()

    def waits(self, reason: str) -> None:
        notice(reason)

    def advance(self, done: int, total: int) -> None:
        self.share = done / total if done < total else None

    def _draw(self) -> None:
        if self._ended.wait(PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        def line() -> Table:
            share, grid = self.share, Table.grid(padding=1)
            bar = ProgressBar(None if share is None else 1, share or 0, width=40)
            grid.add_row("Working", bar, "" if share is None else f"{share:.0%}")
            return grid

        console = Console(stderr=True)
        with Live(console=console, transient=True, redirect_stdout=False, get_renderable=line):
            self._ended.wait()

    def close(self) -> None:
        self._ended.set()
        if self._thread.is_alive():
            self._thread.join()
