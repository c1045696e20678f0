"""The state of the app, and the actions that change it."""

import filecmp
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import escape

from covaria.app import files, roles
from covaria.app.controls import described, parts
from covaria.app.edits import accepted, edited, followed, key_of, row_by_row, with_found_groups
from covaria.app.example import write_example
from covaria.app.labels import (
    FOUND_GROUPS,
    NEW_LABEL,
    has_found_groups,
    is_refining,
    label_of,
    with_label,
)
from covaria.app.parts import first_job, inputs_in, new_study, with_part
from covaria.app.work import Work
from covaria.core.errors import InputError
from covaria.core.wording import count_of, in_words
from covaria.tables.options import Input
from covaria.workflows import study_file
from covaria.workflows.study import Study


class StaleError(InputError):
    pass


class History:
    """The states of a study. They live in the server, so reloading the page loses nothing.

    `state` counts the changes. Each request names the state that its page showed, and is refused if
    that is not the present one. A change comes with a sentence, which says what it did.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.state, self.said = folder, 0, ""
        self.work = Work(first_job())
        self.done: list[tuple[Study, str]] = []  # the study before each change
        self.undone: list[tuple[Study, str]] = []  # and after it
        self.dropped: Sequence[Path] = ()  # files whose part in the study is still to be told
        self.lock = threading.RLock()
        self._last = self.work  # spares one undo its computing

    @property
    def study(self) -> Study:
        return self.work.study

    @property
    def can_add(self) -> bool:
        """Whether the dropped files could join the study."""
        return not any(path.suffix in files.SAVED for path in self.dropped)

    @contextmanager
    def at(self, state: int) -> Iterator[Work]:
        with self.lock:
            if state != self.state:
                raise StaleError("The study had changed, so nothing was done. This is how it is.")
            yield self.work

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def without_folders(self, text: str) -> str:
        """The copies' folder goes, as text, HTML or a script's data may spell it."""
        folder = str(self.folder)
        spellings = {folder, escape(folder), htmlsafe_json_dumps(folder, ensure_ascii=False)[1:-1]}
        return re.sub(rf"(?:{'|'.join(map(re.escape, spellings))})[/\\]+\w+[/\\]+", "", text)

    def _show(self, study: Study, said: str) -> None:
        is_kept = self._last.study == study and not self._last.is_cancelled
        work = self._last if is_kept else Work(study, self.work)
        self.work.cancel()
        self._last, self.work, self.state, self.said = self.work, work, self.state + 1, said

    def _open(self, study: Study, said: str) -> None:
        if study == (before := self.study):
            return
        self._show(study, said)
        self.done.append((before, said))
        self.undone.clear()

    def _choose(self, study: Study, said: str, refines: bool | None = None) -> None:
        """After a change, the guesses of a study that was opened are made anew."""
        refines = is_refining(self.study) if refines is None else refines
        self._open(with_label(study.without_guesses(), label_of(study), refines), said)


class Workbench(History):
    """Each public method of its own is an action that a page may ask for."""

    def _refile(self, inputs: Iterable[Input], said: str) -> None:
        """Change the files or their parts, and keep whatever still holds."""
        before, study = self.study, replace(self.study, inputs=tuple(inputs))
        study = replace(study, edits=followed(self.work, study))
        if lost := len(before.edits) - len(study.edits):
            said += f" Dropped {count_of(lost, 'change')} by hand, which no id matches to a row."
        has_other_rows = before.used("table") != study.used("table")
        if has_other_rows and has_found_groups(study) and not key_of(self.work):
            kept = tuple(each for each in study.inputs if each.name != FOUND_GROUPS)
            study = replace(study.set(label=None, unused_label=None, circular=None), inputs=kept)
            said += " The groups that were found are dropped, since no id matches them to rows."
        self._choose(study, said)

    def undo(self) -> None:
        if self.done:
            study, said = self.done.pop()
            self.undone.append((self.study, said))
            self._show(study, f"Undone: {said}")

    def redo(self) -> None:
        if self.undone:
            study, said = self.undone.pop()
            self.done.append((self.study, said))
            self._show(study, f"Done again: {said}")

    def cancel(self) -> None:
        self.work.cancel()

    def again(self) -> None:
        self._show(self.study, self.said)

    def clear(self) -> None:
        self.dropped = ()
        self._open(first_job(), "Closed the study.")

    def example(self) -> None:
        study = new_study([write_example(self.new_folder())])
        self._open(study.set(label="Source"), "Opened a simulated example.")

    def drop(self, contents: Iterable[tuple[str, bytes]]) -> None:
        """Files start a study. If one is open, they wait for `place`."""
        self.dropped = files.gathered(study_file.store(contents, self.new_folder()))
        if not self.dropped:
            raise InputError("There is no file in that.")
        if not self.study.inputs:
            self.place("new")
        elif self.study.used("model") and not self.study.used("table") and self.can_add:
            self.place("table")
        elif all(self._holds(path) for path in self.dropped):
            names, self.dropped = in_words(path.name for path in self.dropped), ()
            raise InputError(f"The study already has {names}. Its part is set under Study.")
        else:
            self.state += 1

    def _holds(self, path: Path) -> bool:
        same = (each.source for each in self.study.inputs if each.name == path.name)
        return any(filecmp.cmp(path, other, shallow=False) for other in same)

    def place(self, name: str, value: str = "") -> None:
        """Give the dropped files a part; or make them a "new" study, the next "batch" of a model,
        or the "correct" form of the file `value`."""
        paths, self.dropped, study = self.dropped, (), self.study
        names = in_words((path.name for path in paths), 3)
        saved = [path for path in paths if path.suffix == study_file.PACKED]
        if not paths:
            return
        if name == "new" and saved:
            study = Study.of_document(study_file.read(saved[0], self.new_folder()), saved[0])
            self._open(row_by_row(study), f"Opened {saved[0].name}.")
            self.dropped = [path for path in paths if path != saved[0]]
            self.state += 1
        elif name == "new":
            self._open(new_study(paths), f"Opened {names}.")
        elif name == "correct":
            self._correct(value, paths[0])
        elif name == "batch":
            next_batch = new_study([study.used("model")[0].source, *paths]).inputs
            self._choose(replace(study, inputs=next_batch, edits=()), f"Opened {names}.")
        elif name in parts():
            inputs = list(study.inputs)
            for path in paths:
                inputs += inputs_in(files.apart(path, inputs), name, study.takes("model"))
            self._refile(inputs, f"Added {names}.")

    def _correct(self, name: str, path: Path) -> None:
        """The new file takes the old one's parts, and all settings stay."""
        old = {each.sheet: each.part for each in self.study.inputs if each.name == name}
        others = [each for each in self.study.inputs if each.name != name]
        part = max(old.values(), key="table".__eq__)
        new = inputs_in(files.apart(path, others), part, self.study.takes("model"))
        if old.keys() & {each.sheet for each in new}:
            new = [replace(each, part=old.get(each.sheet, ""), guessed=()) for each in new]
        self._refile([*new, *others], f"Replaced {name} by the corrected {path.name}.")

    def part(self, name: str, value: str) -> None:
        """Give the file, sheet or subfolder `name` a part."""
        if value == "model" or (value and value not in parts()):
            raise InputError(f"A table cannot have the part {value!r}.")
        said = f"{name}: {parts(self.study)[value] if value else 'not used'}."
        self._refile(with_part(self.study.without_guesses().inputs, name, value), said)

    def swap(self) -> None:
        other = {"table": "unknown", "unknown": "table"}
        inputs = (
            replace(e, part=other[e.part], guessed=()) if e.part in other else e
            for e in self.study.without_guesses().inputs
        )
        self._refile(inputs, "Swapped the references and the unknowns.")

    def job(self, name: str) -> None:
        before, study = self.study, replace(self.study, job=name)
        if name != before.job:
            # These mean something else to each job.
            study = study.set(components=None)
            if study.kind.reads_points != before.kind.reads_points:
                study = study.set(columns=None)
            refines = has_found_groups(study) and any(
                edit.label == NEW_LABEL for edit in study.edits
            )
            self._choose(study, f"Chose the job \u201c{study.kind.title}\u201d.", refines)

    def refine(self, value: bool) -> None:
        said = "Started from the given groups." if value else "Searched for groups anew."
        self._choose(self.study, said, refines=bool(value))

    def set(self, name: str, value: Any) -> None:
        study = roles.with_setting(self.work, self.study.without_guesses(), name, value)
        default = False if value is False else "back to the default"
        said = described(name, study.settings.get(name, default))
        if study.edits != self.study.edits:
            said += ". The changes by hand are dropped"
        self._choose(study, f"{said}.")

    def role(self, name: str, value: str) -> None:
        """Give the column `name` a role."""
        study = roles.with_role(self.work, name, value)
        self._choose(study, f"{roles.titles(study)[value]}: {name}.")

    def pick(self, rows: list[int]) -> None:
        """Compare the items that these rows of the points belong to."""
        items = self.work.points.rows["given"].gather(rows).drop_nulls()
        self.set("items", items.unique(maintain_order=True).to_list())

    def accept(self) -> None:
        self._choose(accepted(self.work), "Accepted the proposals.")

    def edit(self, rows: list[int], group: str | None = None) -> None:
        """Leave out these rows of the points, or put them in a group."""
        if group is not None and not (group := " ".join(group.split())):
            raise InputError("Type a name for the group first.")
        names = in_words(self.work.points.rows["id"].gather(rows), 5)
        count = count_of(len(rows), "row")
        said = f"Put {count} in {group}: {names}." if group else f"Left out {count}: {names}."
        self._choose(
            edited(self.work, rows, group, self.new_folder()), said, True if group else None
        )

    def restore(self, value: str) -> None:
        """Take back the edits that put rows in the group `value`, or without one left them out."""
        taken = {edit for edit in self.study.edits_in_force if edit.group == value}
        kept = tuple(edit for edit in self.study.edits if edit not in taken)
        said = f"Took back the change to {in_words(sorted(edit.name for edit in taken), 5)}."
        self._choose(replace(self.study, edits=kept), said)

    def adopt(self) -> None:
        study = replace(with_found_groups(self.work, self.new_folder()), job=first_job().job)
        self._choose(study, "Took the groups as references.")


# Files come by a route of their own.
ACTIONS = {name for name in vars(Workbench) if not name.startswith("_")} - {"drop"}
