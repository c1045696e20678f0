"""The private folder of the app's copies."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from covaria.app.parts import MODEL
from covaria.tables.options import Input
from covaria.workflows.study_file import PACKED

MOST_BYTES, MOST_FILES = 100 * 2**20, 20_000
# More files than this, dropped together, are parts of one table.
MOST_LOOSE_FILES = 6
PREFIX = "covaria-app-"
SAVED = MODEL, PACKED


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
    """Many files as one folder, beside any saved model or study."""
    loose = [path for path in paths if path.suffix not in SAVED]
    if len(loose) <= MOST_LOOSE_FILES:
        return paths
    folder = Path(tempfile.mkdtemp(dir=paths[0].parent), "files")
    folder.mkdir()
    for path in loose:
        path.rename(folder / path.name)
    return [*(path for path in paths if path.suffix in SAVED), folder]


def apart(path: Path, inputs: Sequence[Input]) -> Path:
    """Renamed as "a (2).csv", if the study has a file of its name."""
    taken, name, count = {each.name.lower() for each in inputs}, path.name, 1
    while name.lower() in taken:
        count += 1
        name = f"{path.stem} ({count}){path.suffix}"
    return path.rename(path.with_name(name))
