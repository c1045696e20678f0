"""The state of the app: the files that were dropped, the choices made, and how to undo them."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from covaria.app.choices import Choices
from covaria.app.controls import CONTROLS, JOBS, parsed
from covaria.app.edits import adopted, edited
from covaria.app.example import write_example
from covaria.app.work import Work
from covaria.core.errors import InputError
from covaria.tables.formats import image
from covaria.workflows.result import Result


class Study:
    """It lives in the server, so reloading the page loses nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.work, self.version = folder, Work(Choices()), 0
        self.history: list[Choices] = []
        self._last: Work | None = None  # spares one undo its computing

    @property
    def choices(self) -> Choices:
        return self.work.choices

    @property
    def result(self) -> Result:
        if self.work.result is None:
            raise InputError("There is no result yet.")
        return self.work.result

    def new_folder(self) -> Path:
        """Each copy has its own, so that it can keep its name."""
        return Path(tempfile.mkdtemp(dir=self.folder))

    def without_folders(self, text: str) -> str:
        return re.sub(re.escape(str(self.folder)) + r"[/\\]\w+[/\\]", "", text)

    def _show(self, work: Work) -> None:
        self.work.cancel()
        self._last, self.work, self.version = self.work, work, self.version + 1

    def choose(self, choices: Choices) -> None:
        self.history.append(self.choices)
        self._show(Work(choices))

    def undo(self) -> None:
        if self.history:
            choices, last = self.history.pop(), self._last
            is_kept = last is not None and last.choices is choices and not last.is_cancelled
            self._show(last if last and is_kept else Work(choices))

    def cancel(self) -> None:
        self.work.cancel()

    def again(self) -> None:
        self._show(Work(self.choices))

    def clear(self) -> None:
        self.choose(Choices())

    def example(self) -> None:
        self.choose(Choices(write_example(self.new_folder()), settings={"label": "Source"}))

    def open(self, files: Sequence[Path], as_unknown: bool) -> None:
        """Of two tables, the unknowns are the one named so, or else the smaller."""
        choices = self.choices
        for model in (file for file in files if file.suffix == ".covaria"):
            choices = Choices(model=model)
        tables = [file for file in files if file.suffix != ".covaria"]
        tables.sort(key=lambda file: ("unknown" in file.name.lower(), -file.stat().st_size))
        if len(tables) > (1 if as_unknown or choices.model else 2):
            raise InputError("Drop one table of references and one of unknowns at most.")
        if tables and as_unknown:
            choices = replace(choices, unknown=tables[0])
        elif tables:
            is_track = tables[0].suffix.lower() in {".gpx", *image.SUFFIXES}
            second = tables[1] if len(tables) > 1 else None
            choices = Choices(tables[0], second, choices.model, "line" if is_track else "classify")
        self.choose(choices)

    def swap(self) -> None:
        self.choose(Choices(self.choices.unknown, self.choices.table))

    def job(self, name: str) -> None:
        if name not in JOBS:
            raise InputError(f"There is no job {name!r}.")
        # These mean something else to each job.
        changes = dict.fromkeys(["components", *["columns"] * ("line" in (name, self.choices.job))])
        self.choose(replace(self.choices.setting(changes), chosen_job=name, model=None))

    def refine(self, value: bool) -> None:
        self.choose(replace(self.choices, refines=bool(value)))

    def set(self, name: str, value: Any) -> None:
        # Only these, so that no request can name a file.
        if name not in CONTROLS or not self.choices.takes(name):
            raise InputError(f"The app has no setting {name!r}.")
        changes = {name: parsed(name, value)}
        if name in ("label", "id", "replicates"):
            for listed in ("columns", "ignore"):
                changes[listed] = [
                    each for each in self.choices.settings.get(listed, ()) if each != value
                ]
        self.choose(self.choices.setting(changes))

    def use(self, name: str, value: bool) -> None:
        """Take a column in, or leave it out."""
        settings, result = self.choices.settings, self.work.result
        columns, ignored = (
            [c for c in settings.get(key, ()) if c != name] for key in ("columns", "ignore")
        )
        if not value:
            ignored += [name] * (not columns)
        elif columns or name not in settings.get("ignore", ()):
            columns = [*(columns or (result.summary["features"] if result else ())), name]
        self.choose(self.choices.setting({"columns": columns, "ignore": ignored}))

    def edit(self, rows: Sequence[int], version: int, name: str | None = None) -> None:
        """Leave these rows of the picture out or, with a `name`, put them in that group."""
        scene = self.result.gallery.scene
        if version != self.version or scene is None or not rows:
            raise InputError("The picture has changed. Choose the rows again.")
        chosen = [scene.ids[row] for row in rows]
        self.choose(edited(self.choices, self.result, chosen, name, self.new_folder))

    def adopt(self) -> None:
        self.choose(adopted(self.choices, self.result, self.new_folder()))
