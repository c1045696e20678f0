"""Summaries on standard output; notices and progress on standard error."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from covaria.core.wording import Option, as_flag, worded
from covaria.report.document import Section, printable
from covaria.report.text import MOST_WIDTH, as_text, styled_blocks
from covaria.workflows.setting import Setting
from covaria.workflows.watcher import ProgressBar

if TYPE_CHECKING:
    from covaria.workflows.result import Result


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
    with _Bar().shown() as bar:
        result = run(given, watcher=bar)
        bar.begins("Writing the answer")
        # Some checks are deferred until now.
        answer = result.summary if as_json else result.worded_sections(as_flag)
    for message in result.notices:
        notice(message)
    if "plot" in given and not {"report", "figures"} & given.keys():
        notice(f"{Option('plot')} draws only with {Option('report')} or {Option('figures')}.")
    if isinstance(answer, dict):
        print(json.dumps(answer, allow_nan=False))
    else:
        _show(answer, None if in_detail else "--details")
    for name in (name for name, each in settings.items() if name in given and each.is_written):
        notice(f"Wrote {given[name]}")


def _show(sections: list[Section], for_details: str | None) -> None:
    if not sys.stdout.isatty():
        print(as_text(styled_blocks(sections, for_details)))
        return
    from rich.console import Console

    console = Console(highlight=False)
    for text, style in styled_blocks(sections, for_details, min(console.width, MOST_WIDTH)):
        console.out(text, style=style)


class _Bar(ProgressBar):
    def waits(self, reason: str) -> None:
        notice(reason)
