"""The files that a study can give."""

import shutil
from pathlib import Path

from covaria.app.study import Study
from covaria.core.errors import InputError


def written(study: Study, kind: str) -> Path:
    choices, folder = study.choices, study.new_folder()
    if kind in ("table", "unknown") and (path := getattr(choices, kind)):
        return Path(path)
    result, stem = study.result, choices.stem
    match kind:
        case "report":
            result.report(path := folder / f"{stem}-report.html")
            path.write_text(study.without_folders(path.read_text("utf-8")), "utf-8")
        case "csv" | "xlsx":
            result.write(path := folder / f"{stem}-results.{kind}")
        case "figures":
            result.figures(figures := folder / f"{stem}-figures")
            path = Path(shutil.make_archive(str(figures), "zip", figures))
        case "model":
            result.save(path := folder / f"{stem}.covaria")
        case "command":
            (path := folder / f"{stem}-command.txt").write_text(
                f"{choices.command} --out results.csv --report report.html\n", "utf-8"
            )
        case _:
            raise InputError(f"There is no download {kind!r}.")
    return Path(path)
