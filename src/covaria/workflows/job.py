"""What all jobs share. A job's fields are its settings, and an instance is one run of a study."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from covaria.core.errors import InputError
from covaria.tables.formats.files import find_files
from covaria.tables.opening import readable
from covaria.tables.options import Input
from covaria.tables.output import check_output, check_results
from covaria.workflows.result import (
    Check,
    Draw,
    Frames,
    Result,
    check_folder,
    check_page,
    folder_remover,
)
from covaria.workflows.setting import (
    COLUMN,
    COLUMNS,
    TABLE,
    TICK,
    Setting,
    Topic,
    count,
    one_of,
    path,
    repeated,
    setting,
    text,
)
from covaria.workflows.study_file import check_saving
from covaria.workflows.watcher import Watcher

if TYPE_CHECKING:
    from covaria.workflows.study import Study

Inputs = tuple[Input, ...]
Names = tuple[str, ...]


class Guess(NamedTuple):
    value: Any
    reason: str


def under(topic: Topic, **shared: Any) -> Callable[..., Any]:
    """A version of `setting` with the topic filled in."""
    return lambda *words, **details: setting(*words, topic=topic, **shared | details)


file, design = under(Topic.FILES), under(Topic.DESIGN, hint="no column")
columns_, method = under(Topic.COLUMNS), under(Topic.METHOD)
reading, edit, output = under(Topic.READING), under(Topic.EDITS), under(Topic.OUTPUT)


class Job(ABC):
    """The first line of a job's docstring describes its command, and the rest its function."""

    title: ClassVar[str]  # of its button in the app
    asks: ClassVar[str] = ""  # the question that it answers
    heading: ClassVar[str]  # of its report
    row_noun: ClassVar[str]  # what the rows of `out` are
    arguments: ClassVar[Names] = ("table",)  # the settings that are given by position
    needs: ClassVar[Names] = ("table",)  # the settings that it cannot run without
    finds_classes: ClassVar[bool] = False  # whether its rows have a `group` that can be a label
    reads_points: ClassVar[bool] = False  # whether it reads coordinates, and not measurements
    streams_rows: ClassVar[bool] = False  # whether `run` writes `out` itself, in its one pass

    table: Inputs = file(
        TABLE,
        "References",
        "A CSV, Excel, Parquet or other table, a folder or glob, or - for stdin.",
    )
    sheet: None = file(text("NAME"), "The workbook's sheet", "Or A,B, or all.")
    id: str | None = design(
        COLUMN, "Rows are named by", "With none, by number.", hint="automatic", role="Id"
    )
    transpose: bool = reading(TICK, "Samples are in columns", default=False)
    ragged: bool = reading(TICK, "Rows may be shorter than the header", default=False)
    signal: str | None = reading(text("COL"), "Of spectra with several columns, the one to use")
    header: int | None = reading(count(0), "Line of the column names", "0 for none.")
    missing: Names | None = reading(
        repeated("CODE"), "Codes for not measured", "Such as -999, or Rb=0.", hint="such as -999"
    )
    decimal: str | None = reading(text(".|,"), "Decimal mark", choices={".": "Point", ",": "Comma"})
    delimiter: str | None = reading(
        text("CHAR"),
        "Cells are separated by",
        "A character, tab or space.",
        choices={",": "Commas", ";": "Semicolons", "tab": "Tabs", "space": "Spaces", "|": "Bars"},
    )
    encoding: str | None = reading(
        text("NAME"), "Encoding", examples=["utf-8", "utf-16", "cp1252", "cp1250", "cp1251"]
    )
    na_label: str | None = reading(
        one_of("class", "missing"),
        "The label NA is",
        "Either class or missing.",
        hint="ask me",
        choices={"class": "a class", "missing": "no class"},
    )
    leave_out: Any = edit(repeated("FILE:LINES"), "Rows to leave out", "Such as a.csv:3,7-9.")
    relabel: Any = edit(repeated("FILE:LINES=CLASS"), "Rows to give a class", "As a.csv:4=North.")
    out: str | None = output(path("FILE"), "Write the result's rows", "As .csv, .xlsx or .parquet.")
    report: str | None = output(path("FILE.html"), "Write a page with the answer and its figures")
    figures: str | None = output(path("FOLDER"), "Write each figure as SVG, PNG and CSV")
    save_study: str | None = output(
        path("FILE"), "Save the study", "As .toml, or with its files as .covaria-study."
    )
    plot: Names = output(COLUMNS, "Draw these columns against each other", default=())
    names: bool = output(TICK, "Name the rows that stand out in figures", default=True)

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        every = {name: each for kind in cls.__mro__[::-1] for name, each in vars(kind).items()}
        return {name: each for name, each in every.items() if isinstance(each, Setting)}

    def __init__(
        self, study: "Study", outputs: Mapping[str, Any], watcher: Watcher, command: str
    ) -> None:
        self.study, self.watcher, self.command = study, watcher, command
        values = {**study.settings, **outputs, **{e.part: study.used(e.part) for e in study.used()}}
        for name, each in self.settings().items():
            setattr(self, name, values.get(name, each.default))
        edits = study.edits_in_force
        relabel = [edit for edit in edits if edit.label and study.label]
        self.options = replace(
            study.reading, leave_out=[e for e in edits if not e.label], relabel=relabel
        )
        self.paths = [*study.origin, *(path for each in study.used() for path in _files_of(each))]

    @abstractmethod
    def run(self) -> Result:
        """Read the inputs and work out the answer."""

    def named(self, name: str) -> Any:
        """A setting's value if the user gave it, and None if it is a guess."""
        return None if name in self.study.guesses else getattr(self, name, None)

    def result(
        self,
        study: "Study",
        records: Iterable[Check | None],
        frames: Frames,
        draw: Draw,
        **more: Any,
    ) -> Result:
        """Build the result from the resolved `study`. A check that was not run is None."""
        settings = self.settings().items()
        written = [getattr(self, name) for name, each in settings if each.is_written]
        typed = [e.source for e in self.study.used() if e.is_file]
        command = folder_remover([*typed, *self.paths, *filter(None, written)])(self.command)
        more |= {"command": command, "plotted": self.plot, "names_points": self.names}
        return Result(study, (*filter(None, records),), frames, draw, self.paths, **more)

    def check_outputs(self) -> None:
        """Refuse, before any work, a file that cannot be written or would overwrite an input."""
        settings = self.settings()
        names = (name for name, each in settings.items() if each.is_written)
        paths = {name: given for name in names if (given := getattr(self, name)) is not None}
        if len({*map(os.path.realpath, paths.values())}) < len(paths):
            raise InputError("Two outputs have the same name. Give each a file of its own.")
        if self.report is not None:
            check_page(self.report)
        if self.figures is not None:
            check_folder(paths.pop("figures"), [e.source for e in self.study.used() if e.is_file])
        if self.save_study is not None:
            check_saving(paths["save_study"], self.study.inputs)
            check_output(paths.pop("save_study"), self.paths[len(self.study.origin) :])
        for name, given in paths.items():
            (check_results if name.startswith("out") else check_output)(given, self.paths)

    def write_outputs(self, result: Result) -> None:
        if self.out is not None and not self.streams_rows:
            result.write(self.out)
        for name, write in (
            ("report", result.report),
            ("figures", result.figures),
            ("save", result.save),
            ("save_study", result.study.save),
        ):
            if (given := getattr(self, name, None)) is not None:
                self.watcher.begins("Writing the files")
                write(given)


class ColumnJob(Job):
    """A job that chooses its columns."""

    columns: Names = columns_(
        COLUMNS,
        "Columns used",
        "Exactly these. Na..Zr is a run of adjacent ones.",
        default=(),
        role="Measurement",
    )
    ignore: Names = columns_(COLUMNS, "Columns left out", default=(), role="Left out")
    unused_label: str | None = columns_(
        COLUMN, "A column of classes that is not used", "If there is one, it is no measurement."
    )
    seed: int = method(count(0), "Seed", "For the folds and the random samples.", default=0)


def _files_of(given: Input) -> list[Path]:
    root = Path(given.source) if given.is_file else None
    if root is None or (given.part == "model" and not root.exists()):
        return []
    return readable(root, find_files(root))
