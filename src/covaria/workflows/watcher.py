"""Progress callbacks, and the bar that shows them in a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, Self, TypeAlias

# Gives a table's batches, or for a line its points.
Reader: TypeAlias = Callable[[], Iterable[Any]]
# The progress bar appears after this delay.
PATIENCE_SECONDS = 1.0


class Watcher:
    """Any method may raise, to stop the work."""

    def begins(self, stage: str) -> None:
        """A stage starts, such as "Reading the table"."""

    def advance(self, done: int, total: int) -> None:
        """`done` of `total` units of the current stage are finished."""

    def opened(self, rows: Reader, unknowns: Reader) -> None:
        """The files are open. These give the table's rows and the unknowns, with their places.

        It is called again if standards then correct the unknowns.
        """

    def waits(self, reason: str) -> None:
        """The work cannot go on until the user acts."""


class ProgressBar(Watcher):
    """Appears during long work, if standard error is a terminal, and is then erased.

    It pulses if the total is unknown.
    """

    stage = "Working"
    share: float | None = None

    @contextmanager
    def shown(self) -> Iterator[Self]:
        thread = Thread(target=self._draw, args=[ended := Event()], daemon=True)
        if sys.stderr and sys.stderr.isatty():
            thread.start()
        try:
            yield self
        finally:
            ended.set()
            if thread.is_alive():
                thread.join()

    def begins(self, stage: str) -> None:
        self.stage, self.share = stage, None

    def advance(self, done: int, total: int) -> None:
        self.share = done / total if done < total else None

    def _draw(self, ended: Event) -> None:
        if ended.wait(PATIENCE_SECONDS):
            return
        from rich import console, live, progress_bar, table

        def line() -> table.Table:
            share, grid = self.share, table.Table.grid(padding=1)
            bar = progress_bar.ProgressBar(None if share is None else 1, share or 0, width=30)
            grid.add_row(self.stage, bar, "" if share is None else f"{share:.0%}")
            return grid

        screen = console.Console(stderr=True)
        with live.Live(console=screen, transient=True, redirect_stdout=False, get_renderable=line):
            ended.wait()
