"""The keywords that several workflows share. Each takes a value, or text as it would be typed."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeAlias

from covaria.core.errors import InputError
from covaria.core.linalg.counts import Wanted
from covaria.core.wording import Option
from covaria.steps.registry import Steps, steps_of
from covaria.steps.step import Projection, Step
from covaria.tables.options import ReadKeywords, ReadOptions
from covaria.tables.output import PathLike
from covaria.workflows.watcher import Watcher

OUTPUTS = ("out", "report", "save")
Names: TypeAlias = str | Sequence[str] | None


class Options(ReadKeywords, total=False):
    id: str | None
    out: PathLike | None
    report: PathLike | None
    figures: PathLike | None
    plot: Names
    command: str  # for the report to quote
    watcher: Watcher


class ColumnOptions(Options, total=False):
    columns: Names
    ignore: Names
    seed: int


class FitOptions(ColumnOptions, total=False):
    log: bool
    transform: Steps
    scheduler: str | None
    save: PathLike | None


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(
        **{f.name: options[f.name] for f in fields(ReadOptions) if f.name in options}
    )


def transforms_in(options: FitOptions) -> tuple[Step | Projection, ...]:
    steps, log = steps_of(options.get("transform")), steps_of("log" if options.get("log") else None)
    return (*(step for step in log if step not in steps), *steps)


def names_in(given: Names) -> tuple[str, ...]:
    """In text, names stand between commas; one that holds a comma goes in double quotes."""
    if not isinstance(given, str):
        return () if given is None else tuple(map(str, given))
    cells = next(csv.reader([given.replace("\n", " ")], skipinitialspace=True), [])
    return tuple(cell.strip() for cell in cells if cell.strip())


def count_or_share(given: str | Wanted, name: str) -> Wanted:
    if given is None:
        return None
    text = str(given)
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = 0.0
    if 0 < value < 1:
        return value
    if text.isdecimal() and value >= 1:
        return int(text)
    raise InputError(
        f"{Option(name)} is a count such as 3, or a share such as 0.95, not {given!r}."
    )
