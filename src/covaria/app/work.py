"""One run of a workflow, on a thread, so that the page can follow it and cancel it."""

import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from covaria.app.labels import label_of
from covaria.app.parts import unsettled
from covaria.app.points import Points
from covaria.app.preview import Preview
from covaria.core.errors import InputError
from covaria.report.summaries.input_summary import Reading
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.options import Input
from covaria.workflows.result import Result
from covaria.workflows.study import Study
from covaria.workflows.table_job import guessed_id
from covaria.workflows.watcher import Reader, Watcher


class _CancelledError(Exception):
    pass


def _key(inputs: Sequence[Input], like: Preview | None) -> str:
    return repr([like is None, *((each.source, each.reading) for each in inputs)])


class Work(Watcher):
    """It takes over from the run `before` it whatever still holds, so that the page keeps it."""

    def __init__(self, study: Study, before: "Work | None" = None) -> None:
        self.study = study
        self.result: Result | None = None
        self.error: InputError | None = None
        self.previews: dict[str, Preview] = {}  # by part
        # Of the last result from these files:
        self.reading: Reading | None = None
        self.resolved = study
        self.measurable: set[str] = set()  # what the reader has taken for measurements unasked
        self._readers: tuple[Reader, ...] = ()
        self._read: dict[str, Preview] = {}
        self.stage, self.share = "Reading the files", 0.0
        self._files = {each.source for each in study.inputs}, study.reading
        if before is not None and before._files == self._files:
            self._read = before._read
        if before and self._read is before._read and before.study.inputs == study.inputs:
            self.previews = before.previews
            if study.kind.reads_points == before.study.kind.reads_points:
                self.reading, self.measurable = before.reading, before.measurable
                self.resolved = before.resolved
        self.is_cancelled, self.ended = False, threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def _preview(self, study: Study, inputs: tuple[Input, ...], like: Preview | None) -> Preview:
        if (key := _key(inputs, like)) not in self._read:
            self._read[key] = Preview.read(study, inputs, like)
        return self._read[key]

    def alone(self, given: Input) -> Preview:
        """An input as it would be read if it were the references."""
        return self._preview(self.study, (given,), None)

    def preview_of(self, given: Input) -> Preview | None:
        """The table that holds its rows, if that has been read and could be."""
        found = self.previews.get(given.part) or self._read.get(_key((given,), None))
        return None if found is None or found.error else found

    @property
    def guessed(self) -> dict[str, Any]:
        """The last result's guesses, but for settings that the user has given since."""
        given = self.study.without_guesses().settings
        return {n: self.resolved.settings[n] for n in self.resolved.guesses if n not in given}

    @property
    def written(self) -> list[str]:
        """The columns that the references' files have."""
        table = self.previews.get("table")
        return [name for name in table.cells.columns if name not in table.made] if table else []

    @property
    def columns_used(self) -> list[str]:
        """Also during a run: those of the last result, with the changes since then."""
        settings = self.study.without_guesses().settings
        features = {*self.reading.notes.features, *self.measurable} if self.reading else None
        used = [name for name in self.written if features is None or name in features]
        others = [*settings.get("ignore", ()), label_of(self.study)]
        named = settings.get("columns", ())
        is_named = named and {*named} <= {*self.written}
        return [name for name in (named if is_named else used) if name not in others]

    @cached_property
    def points(self) -> Points:
        return Points(self.finished(), self.previews, *self._readers)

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
        self.previews = previews = Preview.of_parts(study, self._preview)
        for each in study.inputs:
            if not each.part or (study.lacks == "label" and each in unsettled(study)):
                self.alone(each)
        if study.lacks:
            # Once it can run, the job has the last word on whether the table can be read.
            self.error = previews["table"].error if "table" in previews else None
            if "table" in previews and self.reading is None:
                with suppress(InputError):
                    notes = open_dataset(study.used("table"), Selection(), study.reading).notes
                    self._keep(Reading(notes), study.resolved((), id=guessed_id(notes.id)))
            return
        result = study.run(watcher=self, command="covaria run study.toml")
        self.begins("Writing the answer")
        self._keep(result.reading, result.study)
        self.result = result

    def _keep(self, reading: Reading | None, resolved: Study) -> None:
        self.reading, self.resolved = reading, resolved
        if reading and "columns" not in self.study.without_guesses().settings:
            ignored = self.study.settings.get("ignore", ())
            self.measurable = {*reading.notes.features} | (self.measurable & {*ignored})
