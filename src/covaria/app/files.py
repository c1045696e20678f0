"""The private folder of the app's copies, and what the files that are dropped are taken for."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from covaria.core.errors import InputError
from covaria.tables.formats import image
from covaria.tables.options import Input, ReadOptions
from covaria.tables.table import open_table, sheet_names
from covaria.workflows.registry import JOBS
from covaria.workflows.study import Study

MOST_BYTES, MOST_FILES = 100 * 2**20, 20_000
# More files than this, dropped together, are parts of one table.
MOST_LOOSE_FILES = 6
PREFIX = "covaria-app-"
_UNKNOWNS = re.compile(r"(?i)unknown|(?<![a-z])test(?![a-z])")


@contextmanager
def _locked(folder: Path, mode: str) -> Iterator[None]:
    """SQLite's lock works on every system, and ends with its process however that ends."""
    address = f"{(folder / 'lock').as_uri()}?mode={mode}"
    with closing(sqlite3.connect(address, timeout=0, uri=True)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def private_folder() -> Iterator[Path]:
    """It goes when the app stops. One whose app was killed goes when the next app starts."""
    for left in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(sqlite3.Error):
            with _locked(left, "rw"):
                pass
            shutil.rmtree(left, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as folder,
        _locked(Path(folder), "rwc"),
    ):
        yield Path(folder)


def gathered(paths: Sequence[Path]) -> Sequence[Path]:
    if len(paths) <= MOST_LOOSE_FILES:
        return paths
    folder = Path(tempfile.mkdtemp(dir=paths[0].parent), "files")
    folder.mkdir()
    for path in paths:
        path.rename(folder / path.name)
    return [folder]


def inputs_in(path: Path, part: str) -> list[Input]:
    """In a workbook the part goes to the reader's choice of sheet, or by the sheets' names."""
    sheets, where = [], ""
    with suppress(InputError):  # The run will say what is wrong with the file.
        sheets = sheet_names(path)
        where = open_table(path, ReadOptions()).where if sheets[1:] else ""
    if not sheets[1:]:
        return [Input(path, part)]
    inputs = [Input(path, "unknown" if _UNKNOWNS.search(s) else "", {"sheet": s}) for s in sheets]
    fitting = "unknown" if part == "unknown" else ""
    chosen = max(inputs, key=lambda each: (each.part == fitting, where.endswith(each.place)))
    return [replace(each, part=part) if each == chosen else each for each in inputs]


def new_study(paths: Sequence[Path]) -> Study:
    """The references are the largest table that is not named as unknowns."""

    def rank(path: Path) -> tuple[bool, int]:
        size = sum(each.stat().st_size for each in (path, *path.rglob("*")))
        return bool(_UNKNOWNS.search(path.name)), -size

    models = [Input(path, "model") for path in paths if path.suffix == ".covaria"]
    tables = sorted((path for path in paths if path.suffix != ".covaria"), key=rank)
    if len(models) > 1:
        raise InputError("Drop one model at a time.")
    inputs = [*models]
    for path in tables:
        inputs += inputs_in(path, "table" if models or path == tables[0] else "unknown")
    is_track = not models and tables[0].suffix.lower() in {".gpx", *image.SUFFIXES}
    return first_job(inputs, is_track)


def first_job(inputs: Sequence[Input] = (), is_track: bool = False) -> Study:
    """A study of the first job that suits the inputs."""
    has_model = any(each.part == "model" for each in inputs)
    studies = (Study(name, (*inputs,)) for name in JOBS)
    return next(
        s for s in studies if (s.takes("model"), s.kind.reads_points) == (has_model, is_track)
    )


def apart(path: Path, inputs: Sequence[Input]) -> Path:
    """Renamed as "a (2).csv", if the study has a file of its name."""
    taken, name, count = {each.name.lower() for each in inputs}, path.name, 1
    while name.lower() in taken:
        count += 1
        name = f"{path.stem} ({count}){path.suffix}"
    return path.rename(path.with_name(name))
