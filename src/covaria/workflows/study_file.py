"""A study on disk: as TOML, or as a ZIP archive of that text and its files. See docs/studies.md."""

import atexit
import json
import os
import re
import shutil
import tempfile
import tomllib
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import covaria
from covaria.core.errors import InputError
from covaria.tables.chunk import reading
from covaria.tables.formats.files import find_files
from covaria.tables.options import PART, Edit, Input
from covaria.tables.output import check_output, whole_file
from covaria.workflows.study_format_1 import migrated

TEXT, PACKED, VERSION = ".toml", ".covaria-study", 2
MOST_BYTES, MOST_FILES = 1000 * 2**20, 200_000  # of an archive, unpacked
_LINES = re.compile(r"(\d{1,15})(?:-(\d{1,15}))?(?: \((.*)\))?", re.DOTALL)
# The type of each key's value, in the file and in each entry of its two lists.
_TOP = {"version": int, "job": str, "files": list, "edits": list}
_TABLES = ("design", "settings", "other_jobs", "guessed")
_FILE = {"path": str, "part": str, "guessed": list}
_EDIT = {"file": str, "lines": list, "label": str, "class": str}


class Document(NamedTuple):
    """What a file holds, before the job has checked its settings."""

    job: str
    inputs: tuple[Input, ...]
    settings: dict[str, Any]
    other_settings: dict[str, Any]
    edits: tuple[Edit, ...]
    guesses: dict[str, str]
    design: tuple[str, ...] = ()  # the settings that are written under that heading


def check_saving(path: str | Path, inputs: Iterable[Input]) -> None:
    if Path(path).suffix.lower() not in (TEXT, PACKED):
        raise InputError(f"{path} must end in {TEXT} or, to hold the files too, in {PACKED}.")
    if not all(each.is_file for each in inputs):
        raise InputError("A saved study names its tables, so give them and any model as files.")
    check_output(path)


def write(document: Document, path: Path) -> None:
    check_saving(path, document.inputs)
    sources = [*dict.fromkeys(Path(each.source) for each in document.inputs)]
    with whole_file(path, sources) as draft:
        if path.suffix.lower() == TEXT:
            paths = {source: _relative(source, path.parent) for source in sources}
            draft.write_text(as_toml(document, paths), "utf-8")
            return
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr("study.toml", as_toml(document, pack(sources, archive.write)))
            _check_size(archive, path)


def pack(sources: Sequence[Path], add: Callable[[Path, str], object]) -> dict[Path, str]:
    """`add` each file under `files/`. Gives the path that each source then has."""
    paths, seen = {}, Counter[str]()
    for source in sources:
        whole = Path(os.path.abspath(source))  # noqa: PTH100 (a link keeps its own name)
        root = next(folder for folder in whole.parents if folder.is_dir())  # above any wildcard
        seen[top := whole.relative_to(root).parts[0].lower()] += 1
        folder = Path("files") if seen[top] == 1 else Path("files", f"_{seen[top]}")
        for file in find_files(whole):
            add(file, (folder / file.relative_to(root)).as_posix())
        paths[source] = (folder / whole.relative_to(root)).as_posix()
    return paths


def _relative(source: Path, folder: Path) -> str:
    whole = source.parent.resolve() / source.name
    is_near = whole.drive == folder.resolve().drive
    return Path(os.path.relpath(whole, folder.resolve()) if is_near else whole).as_posix()


def as_toml(document: Document, paths: Mapping[Path, str]) -> str:
    """The study as TOML. `paths` gives the path to write for each source."""
    import tomlkit

    def lines(values: Mapping[str, Any], guessed: Iterable[str] = ()) -> Iterable[str]:
        for key, value in values.items():
            try:
                table = tomlkit.inline_table()
                table[key] = value
            except (TypeError, ValueError):
                raise InputError(f"A saved study needs {key!r} as text or numbers.") from None
            yield table.as_string()[1:-1].strip() + ("  # guessed" if key in guessed else "")

    text = [f"# A study for Covaria {covaria.__version__}. Repeat it with: covaria run THIS-FILE"]
    text += lines({"version": VERSION, "job": document.job})
    for each in document.inputs:
        entry = {"path": paths[Path(each.source)], "part": each.part, **each.reading}
        text += [
            "",
            "[[files]]",
            *lines(entry | ({"guessed": each.guessed} if each.guessed else {})),
        ]
    by_kind = defaultdict(list)
    for edit in document.edits:
        by_kind[edit.place, edit.label, edit.group].append(edit)
    for (place, label, group), edits in by_kind.items():
        rows = [f"{edit.lines} ({edit.id})" if edit.id else edit.lines for edit in edits]
        entry = {"file": own_place(place, paths), "lines": rows}
        text += ["", "[[edits]]" + ("" if label else "  # left out")]
        text += lines(entry | ({"label": label, "class": group} if label else {}))
    design = {name: document.settings[name] for name in document.design}
    text += ["", "[design]", *lines(design, document.guesses)] if design else []
    if document.guesses:
        text += ["", "[guessed]  # Why. Delete a line here once you have checked or corrected it."]
        text += lines(document.guesses)
    if document.other_settings:
        text += ["", "[other_jobs]  # These have no effect.", *lines(document.other_settings)]
    # [settings] comes last, so that a line added at the end of the file is a setting.
    others = {name: value for name, value in document.settings.items() if name not in design}
    return "\n".join([*text, "", "[settings]", *lines(others, document.guesses), ""])


def own_place(place: str, paths: Mapping[Path, str]) -> str:
    """An edit's place relative to its source, so that it survives a move of the folder."""
    names = Counter(source.name for source in paths)
    for source, path in paths.items():
        parts = source.parts
        for start in (Path(*parts[at:]).as_posix() for at in range(len(parts))):
            if place == start or place.startswith((f"{start}/", f"{start}, sheet ")):
                return (source.name if names[source.name] == 1 else path) + place[len(start) :]
    return place


def read(path: Path, folder: Path | None = None) -> Document:
    """Read a study. An archive is unpacked in `folder`, or else in a temporary one."""
    with reading(str(path), "a study"):
        if path.suffix.lower() != PACKED and not zipfile.is_zipfile(path):
            return _document(_parsed(path.read_text("utf-8-sig"), path), path, path.parent)
        if folder is None:
            atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()), ignore_errors=True)
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, path)
            names = archive.namelist()
            files = (name for name in names if name.startswith("files/") and name[-1] != "/")
            store(((name, archive.read(name)) for name in files), folder)
            if "study.toml" in names:
                content = _parsed(archive.read("study.toml").decode("utf-8-sig"), path)
            else:
                content = json.loads(archive.read("study.json"))
                _check_version(content["version"], 1, path)
                content = migrated(content)
        document = _document(content, path, folder)
        inside = (folder / "files").resolve()
        if not all(inside in each.source.resolve().parents for each in document.inputs):
            raise ValueError("it names a file that it does not hold")
        return document


def store(files: Iterable[tuple[str, bytes]], folder: Path) -> list[Path]:
    """Write files that are named as "spectra/a.txt". Gives the outermost files and folders."""
    for name, content in files:
        # Refuse names that could escape the folder, or name a drive, on any system.
        if any(re.search(r"^[. ]*$|[\\\0]|^\w:", part) for part in name.split("/")):
            raise InputError(f"Covaria cannot take a file named {name!r}. Rename it.")
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as copy:
                copy.write(content)
        except OSError as error:
            raise InputError(f"{name} cannot be copied: {error.strerror}.") from None
    return sorted(folder.iterdir())


def _check_size(archive: zipfile.ZipFile, path: Path) -> None:
    sizes = [member.file_size for member in archive.infolist()]
    if sum(sizes) > MOST_BYTES or len(sizes) > MOST_FILES:
        raise InputError(f"{path.name} holds over 1,000 MB or 200,000 files. Use a {TEXT} study.")


def _check_version(version: object, latest: int, path: Path) -> None:
    if isinstance(version, int) and version > latest:
        raise InputError(f"{path.name} was saved by a later Covaria. Upgrade to open it.")


def _parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not a valid study: {error}.") from None


def _checked(
    entry: Any, types: Mapping[str, type], needed: str, where: str, is_open: bool = False
) -> Any:
    if not isinstance(entry, dict) or needed not in entry:
        raise InputError(f"{where} needs the key {needed!r}.")
    for key, value in entry.items():
        if key not in types and not is_open:
            raise InputError(f"{where} has no key {key!r}. It takes {', '.join(types)}.")
        if not isinstance(value, types.get(key, object)):
            kind = {int: "a number", str: "text", list: "a list"}.get(types[key], "a table")
            raise InputError(f"{where}: {key!r} must be {kind}, not {value!r}.")
    return entry


def _document(content: dict[str, Any], path: Path, folder: Path) -> Document:
    _check_version(content.get("version"), VERSION, path)
    _checked(content, _TOP | dict.fromkeys(_TABLES, dict), "job", path.name)
    inputs, edits = [], []
    for entry in content.get("files", ()):
        own = {**_checked(entry, _FILE, "path", f"{path.name}: [[files]]", is_open=True)}
        if re.match(r"[/\\]{2}", own["path"]):  # Windows would contact that computer.
            raise InputError(f"{path.name}: {own['path']!r} is on another computer. Copy it here.")
        source, part = folder / own.pop("path"), own.pop("part", "table")
        guessed = tuple(name for name in map(str, own.pop("guessed", ())) if name in (PART, *own))
        inputs.append(Input(source, part, own, guessed))
    for entry in content.get("edits", ()):
        _checked(entry, _EDIT, "lines", where := f"{path.name}: [[edits]]")
        _checked(entry, _EDIT, "label" if "class" in entry else "lines", where)
        for text in map(str, entry["lines"]):
            if not (found := _LINES.fullmatch(text)):
                raise InputError(f"{where}: 'lines' are such as 3 or \"7-9\", not {text!r}.")
            change = entry.get("label", ""), entry.get("class", ""), int(found[2] or 0)
            edits.append(Edit(entry.get("file", ""), int(found[1]), found[3] or "", *change))
    design, settings, others, guesses = (content.get(name, {}) for name in _TABLES)
    for name in design.keys() & settings.keys():
        raise InputError(f"{path.name} sets {name!r} twice.")
    for name in guesses.keys() - design.keys() - settings.keys() - others.keys():
        raise InputError(
            f"{path.name}: {name!r} is under [guessed], but has no value. Set it under [settings], "
            "or delete it."
        )
    return Document(content["job"], (*inputs,), design | settings, others, (*edits,), guesses)
