"""What each file, sheet and subfolder is for. A part that the app chose is marked as a guess."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from covaria.app.preview import Preview
from covaria.core.errors import InputError
from covaria.core.wording import natural_order
from covaria.tables.formats import image
from covaria.tables.formats.files import READ_FILE, TABLE_FILE
from covaria.tables.layout.parts import FILE, FOLDER, SHEET
from covaria.tables.options import PART, Input, ReadOptions
from covaria.tables.table import open_table, sheet_names
from covaria.workflows.registry import JOBS
from covaria.workflows.study import Study

MODEL = ".covaria"
MOST_LISTED = 60  # files and subfolders of one folder
_UNKNOWNS = re.compile(r"(?i)unknown|(?<![a-z])test(?![a-z])")
_REFERENCES = re.compile(r"(?i)source|reference|train|background")

Read = Callable[[Input], Preview]


def guessed(given: Input, part: str) -> Input:
    return replace(given, part=part, guessed=(PART,))


def _is_unknowns(given: Input) -> bool:
    return bool(_UNKNOWNS.search(given.sheet or given.name))


def inputs_in(path: Path, part: str, is_judged: bool = False) -> list[Input]:
    """In a workbook the part goes to the reader's choice of sheet, or by the sheets' names.

    `is_judged` if the part is the batch of a model.
    """
    sheets, where = [], ""
    with suppress(InputError):  # The run will say what is wrong with the file.
        sheets = sheet_names(path)
        where = open_table(path, ReadOptions()).where if sheets[1:] else ""
    if not sheets[1:]:
        return [Input(path, part)]
    inputs = [Input(path, "", {"sheet": sheet}) for sheet in sheets]
    wants_unknowns = is_judged or part == "unknown"
    chosen = max(inputs, key=lambda e: (_is_unknowns(e) == wants_unknowns, where.endswith(e.place)))
    named = part if is_judged else "unknown"
    return [guessed(e, part if e == chosen else named if _is_unknowns(e) else "") for e in inputs]


def children(given: Input) -> list[Input]:
    """A folder as its subfolders and files, with the parts that they have in it."""
    found = [*given.source.glob("[!._~]*")] if given.source.is_dir() else []
    if not 1 < len(found) <= MOST_LISTED:
        return []
    # Beside tables, a text file is a note, as it is to the reader.
    names = {path: [each.name for each in (path, *path.rglob("*"))] for path in found}
    has_tables = any(TABLE_FILE.fullmatch(name) for own in names.values() for name in own)
    is_read = (TABLE_FILE if has_tables else READ_FILE).fullmatch
    parts = [given.part if any(map(is_read, names[path])) else "" for path in found]
    order = natural_order(path.name for path in found)
    return [replace(given, source=found[at], part=parts[at]) for at in order]


def with_part(inputs: Sequence[Input], place: str, part: str) -> Iterator[Input]:
    """A folder is split once something in it, such as "oils/olive", gets a part of its own."""
    for given in inputs:
        inside = children(given) if place.startswith(f"{given.name}/") else []
        for name in {each.name for each in inside} & {each.name for each in inputs}:
            raise InputError(f"The study has two things called {name}. Rename one.")
        for each in inside or [given]:
            own = f"{given.name}/{each.name}" if inside else each.place
            yield replace(each, part=part, guessed=()) if own == place else each


def _rank(given: Input) -> tuple[bool, bool, int]:
    """The likeliest references come first: by their name, and then by their size."""
    size = sum(each.stat().st_size for each in (given.source, *given.source.rglob("*")))
    return _is_unknowns(given), not _REFERENCES.search(given.sheet or given.name), -size


def new_study(paths: Sequence[Path]) -> Study:
    """Its parts are revised by `sorted_by`, once the column of classes is known."""
    inputs = [Input(path, "model") for path in paths if path.suffix == MODEL]
    tables = sorted((Input(path) for path in paths if path.suffix != MODEL), key=_rank)
    if inputs[1:]:
        raise InputError("Drop one model at a time.")
    if inputs:
        batches = (each for table in tables for each in inputs_in(table.source, "table", True))
        return first_job([*inputs, *batches])
    for table in tables:
        found = inputs_in(table.source, "table" if table is tables[0] else "unknown")
        inside = children(found[0])
        if table is tables[0] and 0 < sum(map(_is_unknowns, inside)) < len(inside):
            found = [
                replace(e, part="unknown") if e.part and _is_unknowns(e) else e for e in inside
            ]
        inputs += [guessed(each, each.part) for each in found]
    return first_job(inputs, tables[0].source.suffix.lower() in {".gpx", *image.SUFFIXES})


def first_job(inputs: Sequence[Input] = (), is_track: bool = False) -> Study:
    """A study of the first job that suits the inputs."""
    has_model = any(each.part == "model" for each in inputs)
    studies = (Study(name, (*inputs,)) for name in JOBS)
    return next(
        s for s in studies if (s.takes("model"), s.kind.reads_points) == (has_model, is_track)
    )


def unsettled(study: Study) -> list[Input]:
    """The references, and whatever is something else only by a guess that no name supports."""
    return [
        e for e in study.inputs if e.part == "table" or (PART in e.guessed and not _is_unknowns(e))
    ]


def like_references(study: Study, read: Read) -> dict[str, list[Input]]:
    """By "sheet", "file" or "folder": the inputs that would then each be a class."""
    found: dict[str, list[Input]] = {}
    for first in study.used("table")[:1]:
        columns = {*read(first).cells.columns} - {*read(first).made}
        for each in unsettled(study):
            kind = SHEET if each.sheet else FOLDER if each.source.is_dir() else FILE
            shared = columns.intersection(read(each).cells.columns)
            if read(each).is_spectra or 2 * len(shared) > len(columns):
                found.setdefault(kind, []).append(each)
    return {kind: inputs for kind, inputs in found.items() if inputs[1:]}


def sorted_by(study: Study, label: str, read: Read) -> Study:
    """With the guesses revised, so that the references are whatever has this label."""
    references, changes = study.used("table"), dict[str, str]()
    tables = map(read, study.used("table", "labels"))
    if any(each.classes(label) and label not in each.made for each in tables):
        return study
    if label in (SHEET, FILE, FOLDER):
        changes = {each.place: "table" for each in like_references(study, read).get(label, ())}
    elif holders := [e for e in study.inputs if PART in e.guessed and read(e).classes(label)]:
        best = min(holders, key=_rank)
        # A table with no more than ids beside its classes labels the rows of a wider one.
        is_list = any(read(best).cells.width <= 2 < read(e).cells.width for e in references)
        if is_list or all(PART in each.guessed for each in references):
            changes = {each.place: "unknown" for each in references if not is_list}
            changes[best.place] = "labels" if is_list else "table"
    inputs = (replace(e, part=changes.get(e.place, e.part)) for e in study.inputs)
    return replace(study, inputs=(*inputs,))
