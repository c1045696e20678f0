"""One run of a workflow, on a thread, so that the page can follow it and cancel it."""

import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from covaria.app.labels import label_of
from covaria.app.points import Points
from covaria.app.preview import Preview
from covaria.core.errors import InputError
from covaria.report.summaries.input_summary import Column, Reading, columns_of
from covaria.workflows.result import Result
from covaria.workflows.study import Study
from covaria.workflows.watcher import Reader, Watcher


class _CancelledError(Exception):
    pass


class Work(Watcher):
    """It takes over from the run `before` it whatever still holds, so that the page keeps it."""

    def __init__(self, study: Study, before: "Work | None" = None) -> None:
        self.study = study
        self.result: Result | None = None
        self.error: InputError | None = None
        self.previews: dict[str, Preview] = {}  # by part
        self.reading: Reading | None = None  # of the last result from these files
        self._ignored: Sequence[str] = ()  # in that result
        self._readers: tuple[Reader, ...] = ()
        self.stage, self.share = "Reading the files", 0.0
        self._files = study.inputs, study.reading
        if before is not None and before._files == self._files:
            self.previews = before.previews
            if study.kind.reads_points == before.study.kind.reads_points:
                self.reading, self._ignored = before.reading, before._ignored
        self.is_cancelled, self.ended = False, threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def columns(self) -> list[Column]:
        """The last result's account of the columns. Before there is one, all are taken as used."""
        if self.reading is not None:
            return columns_of(self.reading.notes)
        names = self.previews["table"].cells.columns if "table" in self.previews else []
        return [Column(name, "feature", None, None) for name in names]

    @property
    def columns_used(self) -> list[str]:
        """Also during a run: those of the last result, with the ticks since then."""
        settings = self.study.without_guesses().settings
        used = [c.name for c in self.columns if c.role == "feature" or c.name in self._ignored]
        others = [*settings.get("ignore", ()), label_of(self.study)]
        is_named = "columns" in settings and not {*settings["columns"]} - {
            c.name for c in self.columns
        }
        return [name for name in (settings["columns"] if is_named else used) if name not in others]

    @cached_property
    def points(self) -> Points:
        return Points(self.finished(), *self._readers)

    @cached_property
    def has_rows(self) -> bool:
        return any(frame.height for frame in self.finished().frames())

    def finished(self) -> Result:
        self.ended.wait()
        if self.result is None:
            raise InputError("There is no answer yet.")
        return self.result

    def begins(self, stage: str) -> None:
        self.stage = stage
        self.advance(0, 0)

    def advance(self, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _CancelledError
        self.share = done / total if done < total else 0

    def opened(self, rows: Reader, unknowns: Reader) -> None:
        self._readers = rows, unknowns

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
            fault = f"{type(error).__name__}: {error}"
            self.error = InputError(f"Covaria failed on this input ({fault}).")
        finally:
            self.ended.set()

    def _answer(self) -> None:
        study = self.study
        parts = dict.fromkeys(each.part for each in study.inputs if each.part not in ("", "model"))
        self.previews = self.previews or {part: Preview.read(study, part) for part in parts}
        if study.lacks:
            # Once it can run, the job has the last word on whether the table can be read.
            self.error = self.previews["table"].error if "table" in parts else None
            return
        result = study.run(watcher=self, command="covaria run study.toml")
        self.begins("Writing the answer")
        self.reading, self._ignored = result.reading, study.settings.get("ignore", ())
        self.result = result
