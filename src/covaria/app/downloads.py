"""The files that a study can give."""

import os
import re
import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import Any

from covaria.app.work import Work
from covaria.core.errors import InputError
from covaria.workflows.study_file import PACKED, as_toml, pack


def tables_of(work: Work) -> dict[str, str]:
    """The result tables that have rows, by the keyword that writes each, and what they hold."""
    study, tables = work.study, {}
    if work.has_rows:
        tables["out"] = study.kind.row_noun
    if work.finished().samples is not None:
        tables["out_samples"] = "samples"
    if study.takes("out_references") and study.settings.get("cv") != "none":
        tables["out_references"] = "held-out-references"
    return tables


def _stem(work: Work, *parts: str) -> str:
    names = (each.name for part in (*parts, "table", "model") for each in work.study.used(part))
    return re.sub(r"(?i)\.[a-z]\w*(\.gz)?$", "", next(names, "covaria"))


def written(work: Work, kind: str, folder: Path) -> Path:
    """`kind` is a name such as "report", or a table's keyword with a suffix, as "out.csv"."""
    if kind == "study":
        (work.result or work).study.save(path := folder / f"{_stem(work)}{PACKED}")
        return path
    result, stem = work.finished(), f"{_stem(work)}-{work.study.job}"
    match kind.split("."):
        case ["report"]:
            result.report(path := folder / f"{stem}-report.html")
        case ["figures"]:
            result.figures(path := folder / f"{stem}-figures")
        case ["model"]:
            result.save(path := folder / f"{stem}-model.covaria")
        case ["command"]:
            _write_command(work, path := folder / f"{stem}-command")
        case [keyword, "csv" | "xlsx" as suffix] if keyword in tables_of(work):
            stem = _stem(work) if keyword == "out_references" else _stem(work, "unknown")
            path = folder / f"{stem}-{tables_of(work)[keyword]}.{suffix}"
            if keyword == "out":
                result.write(path)
            else:
                outputs: dict[str, Any] = {keyword: path}
                work.study.run(**outputs)
        case _:
            raise InputError(f"There is no download {kind!r}.")
    return Path(shutil.make_archive(str(path), "zip", path)) if path.is_dir() else path


def _write_command(work: Work, folder: Path) -> None:
    """The files as they were dropped, the study as text, and a script that runs it."""

    def copy(file: Path, name: str) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)

    document = work.finished().study.document()
    paths = pack([*dict.fromkeys(each.source for each in document.inputs)], copy)
    (folder / "study.toml").write_text(as_toml(document, paths), "utf-8")
    flags = (f"--{key.replace('_', '-')} {name}.csv" for key, name in tables_of(work).items())
    command = " ".join(["covaria run study.toml", *flags, "--report report.html"])
    name, installed = "run.sh", sysconfig.get_path("scripts")
    lines = ["#!/bin/sh", 'cd "$(dirname "$0")"', f'PATH="$PATH":{shlex.quote(installed)}', command]
    if os.name == "nt":
        name, opening = "run.cmd", ["@chcp 65001 >nul", '@cd /d "%~dp0"']
        lines = [*opening, f'@set "PATH=%PATH%;{installed}"', command, "@pause"]
    (folder / name).write_text("\n".join([*lines, ""]), "utf-8")
    (folder / name).chmod(0o755)
