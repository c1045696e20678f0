"""The options that several commands share, and how their text becomes values."""

import csv
import functools
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from covaria.core.errors import InputError
from covaria.io.options import ReadOptions
from covaria.io.output import check_output, check_results


def option(name: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


Text = str | None
Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="A CSV, Excel, ODS, Parquet or npy file, a folder or glob of them, or - for stdin.",
    ),
]
Label = Annotated[str, option("--label", "COL", "The column that names each row's class.")]
Alpha = Annotated[float, option("--alpha", "P", "A row with typicality below this fits no class.")]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="Seeds folds and samples.")]
Scheduler = Annotated[
    Text, option("--scheduler", "ADDRESS", "Read and scan the files on this Dask cluster.")
]

Columns = Annotated[Text, option("--columns", "A,B", "Use exactly these columns.", "Columns")]
Ignore = Annotated[Text, option("--ignore", "A,B", "Leave these columns out.", "Columns")]
Id = Annotated[Text, option("--id", "COL", "The column that names each row.", "Columns")]
Log = Annotated[bool, option("--log", None, "Take logarithms of the values.", "Columns")]

Out = Annotated[
    Path | None, option("--out", "FILE", "Write result rows to .csv, .xlsx or .parquet.", "Output")
]
Report = Annotated[
    Path | None, option("--report", "FILE.html", "Write a page with pictures.", "Output")
]
Save = Annotated[
    Path | None, option("--save", "MODEL", "Save the model, for `covaria predict`.", "Output")
]
Json = Annotated[bool, option("--json", None, "Print the summary as JSON.", "Output")]

READING = "Reading (found from the file unless given)"
Sheet = Annotated[Text, option("--sheet", "NAME", "A workbook's sheet.", READING)]
Transpose = Annotated[bool, option("--transpose", None, "Samples are in columns.", READING)]
Decimal = Annotated[Text, option("--decimal", ".|,", "The decimal mark.", READING)]
NaLabel = Annotated[Text, option("--na-label", "class|missing", "What the label NA is.", READING)]
Encoding = Annotated[Text, option("--encoding", "NAME", "Such as utf-8 or cp1252.", READING)]
Header = Annotated[int | None, option("--header", "LINE", "The names' line; 0 for none.", READING)]
Delimiter = Annotated[Text, option("--delimiter", "CHAR", "Or 'tab', or 'space'.", READING)]


_READING_OPTIONS = {
    "sheet": Sheet,
    "transpose": Transpose,
    "decimal": Decimal,
    "na_label": NaLabel,
    "encoding": Encoding,
    "header": Header,
    "delimiter": Delimiter,
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command, which gets them from `read_options`."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in _READING_OPTIONS})

    signature, defaults = inspect.signature(command), vars(ReadOptions())
    added = (
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=kind
        )
        for name, kind in _READING_OPTIONS.items()
    )
    vars(wrapper)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *added]
    )
    wrapper.__annotations__ = command.__annotations__ | _READING_OPTIONS
    return wrapper


def read_options(context: typer.Context) -> ReadOptions:
    """The reading options that the running command declares."""
    given = context.params
    return ReadOptions(**{name: given[name] for name in vars(ReadOptions()) if name in given})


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


def check_outputs(
    inputs: Iterable[str | os.PathLike[str]], out: Path | None, *others: Path | None
) -> None:
    """Refuse, before any work, an output that cannot be written or would overwrite something."""
    inputs, paths = list(inputs), [path for path in (out, *others) if path is not None]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError("Two outputs have the same name. Give each a file of its own.")
    for path in paths:
        (check_results if path is out else check_output)(path, inputs)
