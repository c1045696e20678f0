"""A study: all that the user asked for, as one value that can be saved, compared and run."""

import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables.edits import read_edits
from covaria.tables.formats.files import expanded
from covaria.tables.opening import place_of_all
from covaria.tables.options import PART, Edit, Input, ReadOptions
from covaria.tables.output import PathLike
from covaria.workflows import study_file
from covaria.workflows.job import Guess, Job
from covaria.workflows.registry import JOBS, job_named
from covaria.workflows.result import Result
from covaria.workflows.setting import TABLE, Setting, Topic, names_in
from covaria.workflows.watcher import ProgressBar, Watcher

# The reading options that one file can have for itself.
OWN_OPTIONS = ("sheet", "transpose", "header", "delimiter", "decimal", "encoding", "ragged")
STORED_TOPICS = (Topic.DESIGN, Topic.COLUMNS, Topic.JOB, Topic.METHOD, Topic.READING)


def every_setting() -> dict[str, Setting]:
    """The settings of all jobs. If several jobs share a name, the first job's is used."""
    jobs = [job_named(name).settings() for name in JOBS]
    return {name: next(job[name] for job in jobs if name in job) for job in jobs for name in job}


def unknown_key(name: object, known: Collection[str], where: str) -> InputError:
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"{where} has no setting {name!r}.{hint}")


@dataclass(frozen=True)
class Study:
    """A job with its files, design, settings and edits. Every command and function runs one.

    Get one from `Result.study`, `Study.load` or `Study.of`, and change it with `set`.

    Attributes
    ----------
    job : str
        The name of a command, such as "classify".
    inputs : tuple of Input
        Each file, folder, sheet or frame, with its `part` and its own `reading` options.
    settings : mapping
        The keywords that were given or guessed, `design` among them. The app also keeps those of
        other jobs here, which have no effect.
    edits : tuple of Edit
        The rows that are left out, or given a class, by hand.
    guesses : mapping
        For each setting that Covaria guessed, its reason.

    Examples
    --------
    >>> import polars as pl
    >>> import covaria
    >>> table = pl.DataFrame({"name": [*"abcd"], "x": [1.2, 2.1, 2.9, 4.2], "y": [2.3, 4, 6, 7.9]})
    >>> table.write_csv("points.csv")
    >>> covaria.pca("points.csv").study.save("study.toml")
    >>> study = covaria.Study.load("study.toml")
    >>> study.design["id"], "id" in study.guesses
    ('name', True)
    >>> study.set(components=2).run().summary["kept"]
    2
    """

    job: str
    inputs: tuple[Input, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    edits: tuple[Edit, ...] = ()
    guesses: Mapping[str, str] = field(default_factory=dict)
    # the files it was read from
    origin: tuple[Path, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        parsed = {name: self.field(name).parsed(name, v) for name, v in self.settings.items()}
        parsed = {name: value for name, value in parsed.items() if value is not None}
        guesses = {name: why for name, why in self.guesses.items() if name in parsed}
        object.__setattr__(self, "settings", MappingProxyType(parsed))
        object.__setattr__(self, "guesses", MappingProxyType(guesses))

    def __reduce__(self) -> tuple[Any, ...]:
        values = (getattr(self, each.name) for each in fields(self))
        return Study, tuple(dict(v) if isinstance(v, Mapping) else v for v in values)

    @classmethod
    def of(cls, job: str, **keywords: Any) -> Self:
        """From the keywords of the job's function, without those that write files."""
        known = job_named(job).settings()
        for name in keywords.keys() - {
            n for n, each in known.items() if each.topic != Topic.OUTPUT
        }:
            raise unknown_key(name, known, f"A study of {job}")
        given = {name: value for name, value in keywords.items() if value is not None}
        if given.get("relabel") and "label" not in given:
            raise InputError(f"{Option('relabel')} goes with {Option('label')}.")
        settings = {n: v for n, v in keywords.items() if known[n].topic in STORED_TOPICS}
        study, edits, lists = cls(job, (*_inputs(given, known),), settings), list[Edit](), []
        for name, label in (("leave_out", ""), ("relabel", study.settings.get("label", ""))):
            texts = known[name].parsed(name, given.get(name)) or ()
            edits += read_edits(texts, name, label)
            lists += [Path(text[1:]) for text in texts if text.startswith("@")]
        return replace(study, edits=(*edits,), origin=(*lists,))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a `.toml` or `.covaria-study` file. It runs no code, and names no output."""
        return cls.of_document(study_file.read(Path(path)), Path(path))

    @classmethod
    def of_document(cls, document: study_file.Document, path: Path) -> Self:
        known, where = job_named(document.job).settings(), path.name
        stored = [name for name, each in known.items() if each.topic in STORED_TOPICS]
        for name in [*document.settings.keys() - stored][:1]:
            if name in known:
                raise InputError(f"{where}: {name!r} cannot be a setting of a saved study.")
            raise unknown_key(name, stored, f"{where}: {document.job}")
        for given in document.inputs:
            _check_input(given, known, where)
        try:
            inputs = (*(_parsed(each, known) for each in document.inputs),)
            settings = document.other_settings | document.settings
            return cls(document.job, inputs, settings, document.edits, document.guesses, (path,))
        except InputError as error:
            raise InputError(f"In {where}, {error}") from None

    def save(self, path: PathLike) -> None:
        """Write it as `.toml`, which names its files by relative paths, or as `.covaria-study`,
        which holds them."""
        study_file.write(self.document(), Path(path))

    def document(self) -> study_file.Document:
        own = {name: value for name, value in self.settings.items() if self.takes(name)}
        others = {name: value for name, value in self.settings.items() if name not in own}
        parts = self.job, self.inputs, own, others, self.edits, {**self.guesses}
        return study_file.Document(*parts, design=(*self.design,))

    def run(self, *, watcher: Watcher | None = None, command: str = "", **outputs: Any) -> Result:
        """Work out the answer. `outputs` are keywords such as `out` and `report`."""
        known = {n: each for n, each in self.kind.settings().items() if each.topic == Topic.OUTPUT}
        for name in outputs.keys() - known:
            raise InputError(f"{self.job} has no output {Option(name)}.")
        if self.lacks is not None:
            raise InputError(f"{self.job} needs {Option(self.lacks)}.")
        outputs = {name: known[name].parsed(name, value) for name, value in outputs.items()}
        outputs = {name: value for name, value in outputs.items() if value is not None}
        with nullcontext(watcher) if watcher else ProgressBar().shown() as told:
            job = self.kind(self, outputs, told, command or "covaria.Study.run()")
            job.check_outputs()
            job.write_outputs(result := job.run())
        return result

    def set(self, **changes: Any) -> Self:
        """A copy with other settings, which no longer count as guesses. None restores a default."""
        guesses = {name: why for name, why in self.guesses.items() if name not in changes}
        kept = {name: value for name, value in changes.items() if value is not None}
        settings = {
            n: v for n, v in {**self.settings, **kept}.items() if n in kept or n not in changes
        }
        return replace(self, settings=settings, guesses=guesses)

    def resolved(self, inputs: Iterable[Input], **guesses: Guess | None) -> Self:
        """A copy with the inputs as they were read, and guesses for the settings not given."""
        new = {
            name: guess for name, guess in guesses.items() if guess and name not in self.settings
        }
        read, names = (*inputs,), {each.name: at for at, each in enumerate(self.inputs)}
        others = (each for each in self.inputs if each.part not in {one.part for one in read})
        return replace(
            self,
            inputs=(*sorted((*read, *others), key=lambda each: names.get(each.name, 0)),),
            settings={**self.settings, **{name: guess.value for name, guess in new.items()}},
            guesses={**self.guesses, **{name: guess.reason for name, guess in new.items()}},
        )

    def without_guesses(self) -> Self:
        """A copy without the guessed settings, so that other data get guesses of their own."""
        inputs = (
            Input(
                e.source,
                e.part,
                {k: v for k, v in e.reading.items() if k not in e.guessed or k == "sheet"},
                (PART,) if PART in e.guessed else (),
            )
            for e in self.inputs
        )
        return replace(self.set(**dict.fromkeys(self.guesses)), inputs=(*inputs,))

    @property
    def kind(self) -> type[Job]:
        return job_named(self.job)

    @property
    def design(self) -> dict[str, Any]:
        """The settings that say which columns are classes, ids, samples and measurements."""
        own = {name: value for name, value in self.settings.items() if self.takes(name)}
        topics = Topic.DESIGN, Topic.COLUMNS
        return {name: value for name, value in own.items() if self.field(name).topic in topics}

    @property
    def reading(self) -> ReadOptions:
        """The reading options of every file that has none of its own."""
        names = {each.name for each in fields(ReadOptions)} & self.settings.keys()
        return ReadOptions(**{name: self.settings[name] for name in names})

    @property
    def label(self) -> str | None:
        return self.settings.get("label") if self.takes("label") else None

    @property
    def lacks(self) -> str | None:
        """A file or a setting that the job cannot run without."""
        given = {*self.settings, *(each.part for each in self.inputs)}
        return next((name for name in self.kind.needs if name not in given), None)

    def takes(self, name: str) -> bool:
        return isinstance(getattr(self.kind, name, None), Setting)

    def field(self, name: str) -> Setting:
        """The job's own setting of this name, or else another job's."""
        found = getattr(self.kind, name) if self.takes(name) else every_setting().get(name)
        if found is None or found.topic not in STORED_TOPICS:
            raise unknown_key(name, every_setting().keys() - {name}, "A study")
        return found

    def used(self, *parts: str) -> tuple[Input, ...]:
        """The inputs that the job reads: all, or those of some parts."""
        idle = ["labels"] if "unused_label" in self.settings else []
        inputs = (each for each in self.inputs if self.takes(each.part) and each.part not in idle)
        return tuple(each for each in inputs if each.part in (parts or [each.part]))

    @property
    def edits_in_force(self) -> list[Edit]:
        """The edits that apply: not those of an unused file or label, or of a row left out."""
        read, waiting = self.used("table", "unknown"), set[str]()
        for place in {edit.place for edit in self.edits}:
            holders = [each for each in self.inputs if each.holds(place)]
            if holders and not any(each in read for each in holders):
                waiting.add(place)
        parts = {each.part for each in self.inputs if each.is_file and not self.takes(each.part)}
        waiting |= {place_of_all([e for e in self.inputs if e.part == part]) for part in parts}
        edits = [edit for edit in self.edits if edit.place not in waiting]
        gone = {edit[:2] for edit in edits if not edit.label}
        # A label that is not used can still colour the rows, unless the job finds their classes.
        colours = self.takes("label") and not self.kind.finds_classes
        label = self.label or (self.settings.get("unused_label") if colours else None)
        return [e for e in edits if not e.label or (e.label == label and e[:2] not in gone)]


def _inputs(given: Mapping[str, Any], known: Mapping[str, Setting]) -> Iterable[Input]:
    """The files among a function's keywords."""
    tables = {name: value for name, value in given.items() if known[name].kind is TABLE}
    if "unknown_sheet" in given:
        tables.setdefault("unknown", tables.get("table"))
    standards = tables.get("standards")
    if isinstance(standards, str) and not Path(standards).exists():
        standards = names_in(standards)
    if isinstance(standards, list | tuple):
        if len(standards) not in (1, 2):
            raise InputError(f"{Option('standards')} takes one table or two: NEW, or OLD,NEW.")
        tables |= zip(("standards", "old_standards"), standards[::-1], strict=False)
    sheets = {"table": given.get("sheet"), "unknown": given.get("unknown_sheet")}
    for part, source in tables.items():
        sheet = sheets.get(part)
        source = expanded(source) if isinstance(source, str | os.PathLike) else source
        yield Input(source, part, {} if sheet is None else {"sheet": str(sheet)})


def _check_input(given: Input, known: Mapping[str, Setting], where: str) -> None:
    settings = known if given.part in known else every_setting()
    if given.part and (given.part not in settings or settings[given.part].kind is not TABLE):
        parts = ", ".join(name for name, each in known.items() if each.kind is TABLE)
        raise InputError(f"{where}: a file's part is one of {parts}, not {given.part!r}.")
    for name in given.reading.keys() - OWN_OPTIONS:
        raise unknown_key(name, [*OWN_OPTIONS, "path", "part"], f"{where}: the file {given.name}")


def _parsed(given: Input, known: Mapping[str, Setting]) -> Input:
    parsed = {name: known[name].parsed(name, value) for name, value in given.reading.items()}
    reading = {name: known[name].default if v is None else v for name, v in parsed.items()}
    ReadOptions(**reading)
    return replace(given, reading=reading)


def call(job: str, keywords: Mapping[str, Any], **how: Any) -> Result:
    """Build a study from a command's or a function's keywords, and run it with their outputs."""
    known = job_named(job).settings()
    outputs = {n: v for n, v in keywords.items() if known[n].topic == Topic.OUTPUT}
    study = Study.of(job, **{name: v for name, v in keywords.items() if name not in outputs})
    return study.run(**outputs, **how)
