"""One run of a workflow, on a thread, so that the page can follow it and cancel it."""

import threading
import traceback
from contextlib import suppress

import polars as pl

from covaria.app.choices import Choices
from covaria.core.errors import InputError
from covaria.workflows.editing import as_written, has_other_sheets, with_edits
from covaria.workflows.result import Result
from covaria.workflows.watcher import Watcher


class _CancelledError(Exception):
    pass


class Work(Watcher):
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.cells: pl.DataFrame | None = None  # None for a track or a picture
        self.result: Result | None = None
        self.error: InputError | None = None
        self.has_sheets = False
        self.share: float | None = None
        self.is_cancelled, self.ended = False, threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def advance(self, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _CancelledError
        self.share = done / total if total else None

    def cancel(self) -> None:
        """The page is free at once. The thread ends at its next stage."""
        if not self.ended.is_set():
            self.is_cancelled = True
            self.ended.set()

    def _run(self) -> None:
        try:
            with suppress(_CancelledError):
                self._answer()
        except InputError as error:
            self.error = error
        except Exception as error:
            traceback.print_exc()
            self.error = InputError(
                f"Covaria failed on this input ({type(error).__name__}: {error})."
            )
        finally:
            self.ended.set()

    def _answer(self) -> None:
        choices = self.choices
        if choices.table is None:
            return
        try:
            self.cells = as_written(choices.table, choices.settings)
            self.has_sheets = choices.lacks_label and has_other_sheets(
                choices.table, choices.settings
            )
        except InputError:
            if choices.lacks_label:
                raise  # Otherwise the workflow has the last word on whether it can read the file.
        if not choices.lacks_label:
            found = choices.workflow(
                *choices.arguments, **choices.keywords, command=choices.command, watcher=self
            )
            self.result = None if self.is_cancelled else with_edits(found, choices.edits)
