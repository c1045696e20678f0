"""Summaries on standard output; notices and progress on standard error."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any

from covaria.core.wording import as_flag, worded
from covaria.report.document import printable
from covaria.report.text import MOST_WIDTH, styled_blocks
from covaria.workflows.watcher import Watcher

if TYPE_CHECKING:
    from rich.progress import Progress

    from covaria.workflows.result import Result


def notice(message: str) -> None:
    # With standard error closed or full, the exit status must speak alone.
    with suppress(OSError):
        if sys.stderr is not None:
            print(printable(worded(message, as_flag)), file=sys.stderr)


def run_and_show(workflow: Callable[..., "Result"], /, **settings: Any) -> None:
    """Settings that are dataclasses are groups of options."""
    for group in [name for name, value in settings.items() if is_dataclass(value)]:
        settings |= vars(settings.pop(group))
    as_json, watcher = settings.pop("json"), _Bar()
    try:
        result = workflow(**settings, watcher=watcher)
    finally:
        watcher.close()
    for message in result.notices:
        notice(message)
    if as_json:
        print(json.dumps(result.summary, allow_nan=False))
    else:
        _show(result)
    from covaria.workflows.options import OUTPUTS

    for path in filter(None, map(settings.get, (*OUTPUTS, "figures"))):
        notice(f"Wrote {path}")


def _show(result: "Result") -> None:
    sections = result.worded_sections(as_flag)
    if not sys.stdout.isatty():
        print("\n".join(text for text, _ in styled_blocks(sections)))
        return
    from rich.console import Console

    console = Console(highlight=False)
    for text, style in styled_blocks(sections, min(console.width, MOST_WIDTH)):
        console.out(text, style=style)


class _Bar(Watcher):
    """Draws a passing bar, if a person is watching."""

    bar: "Progress | None" = None

    def waits(self, reason: str) -> None:
        notice(reason)

    def advance(self, done: int, total: int) -> None:
        if self.bar is None and sys.stderr and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self.bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.bar.add_task("Working")
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=done, total=total)
            self.bar.start() if done < total else self.bar.stop()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
