"""The options that several commands share, and how their text becomes values."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from covaria.core.errors import InputError
from covaria.tables.options import ReadOptions
from covaria.tables.output import check_output, check_results

MAIN, METHOD, COLUMNS, OUTPUT, READING = (
    Group(title, sort_key=order)
    for order, title in enumerate(
        ["Options", "Method", "Columns", "Output", "Reading (found from the file unless given)"]
    )
)


def option(metavar: str, text: str, group: Group = MAIN, **more: Any) -> Parameter:
    return Parameter(metavar=metavar or None, help=text, group=group, **more)


Text = str | None
Table = Annotated[
    str,
    Parameter(
        help="A CSV, Excel, ODS, Parquet or npy file, a folder or glob of them, or - for stdin.",
        allow_leading_hyphen=True,
    ),
]
Label = Annotated[str, option("COL", "The column that names each row's class.")]
Alpha = Annotated[float, option("P", "A row with typicality below this fits no class.")]
Seed = Annotated[int, option("N", "Seeds folds and samples.", validator=validators.Number(gte=0))]
Id = Annotated[Text, option("COL", "The column that names each row.", COLUMNS)]
# What was typed, which `main` supplies for the report to quote.
Typed = Annotated[str, Parameter(parse=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    sheet: Annotated[Text, option("NAME", "A workbook's sheet.", READING)] = None
    transpose: Annotated[bool, option("", "Samples are in columns.", READING)] = False
    decimal: Annotated[Text, option(".|,", "The decimal mark.", READING)] = None
    na_label: Annotated[Text, option("class|missing", "What the label NA is.", READING)] = None
    encoding: Annotated[Text, option("NAME", "Such as utf-8 or cp1251.", READING)] = None
    header: Annotated[int | None, option("LINE", "The names' line; 0 for none.", READING)] = None
    delimiter: Annotated[Text, option("CHAR", "Or 'tab', or 'space'.", READING)] = None

    def options(self) -> ReadOptions:
        return ReadOptions(**vars(self))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Choice:
    columns: Annotated[Text, option("A,B", "Use exactly these columns.", COLUMNS)] = None
    ignore: Annotated[Text, option("A,B", "Leave these columns out.", COLUMNS)] = None
    id: Id = None
    seed: Seed = 0


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Fitting(Choice):
    log: Annotated[bool, option("", "Take logarithms of the values.", COLUMNS)] = False
    scheduler: Annotated[Text, option("ADDRESS", "Scan the files on this Dask cluster.")] = None
    save: Annotated[Path | None, option("MODEL", "Save the model, for predict.", OUTPUT)] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Annotated[Path | None, option("FILE", "Result rows: .csv, .xlsx, .parquet.", OUTPUT)] = (
        None
    )
    report: Annotated[Path | None, option("FILE.html", "A page with pictures.", OUTPUT)] = None
    json: Annotated[bool, option("", "Print the summary as JSON.", OUTPUT)] = False

    def check(self, inputs: Iterable[str | os.PathLike[str]], save: Path | None = None) -> None:
        """Refuse, before any work, a file that cannot be written or would overwrite something."""
        inputs, paths = list(inputs), [path for path in (self.out, self.report, save) if path]
        if len({os.path.realpath(path) for path in paths}) < len(paths):
            raise InputError("Two outputs have the same name. Give each a file of its own.")
        for path in paths:
            (check_results if path is self.out else check_output)(path, inputs)


def names_in(text: str | None) -> tuple[str, ...]:
    """Names between commas; one that holds a comma goes in double quotes."""
    cells = next(csv.reader([(text or "").replace("\n", " ")], skipinitialspace=True), [])
    return tuple(cell.strip() for cell in cells if cell.strip())


def count_or_share(text: str | None, name: str) -> int | float | None:
    if text is None:
        return None
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = 0.0
    if 0 < value < 1:
        return value
    if text.isdecimal() and value >= 1:
        return int(text)
    raise InputError(f"{name} is a count such as 3, or a share such as 0.95, not {text!r}.")
