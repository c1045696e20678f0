"""The jobs and settings that the page offers, in a user's words."""

from collections.abc import Callable
from typing import Any, NamedTuple

from covaria.core.errors import InputError
from covaria.models.registry import METHODS

JOBS = {
    "classify": "Classify",
    "group": "Find groups",
    "pca": "Principal components",
    "discriminant": "Discriminant features",
    "line": "Lines",
}


class Control(NamedTuple):
    title: str
    hint: str = ""  # the default, or an example
    kind: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()


# Each is shown for the jobs that take a keyword of its name.
METHOD = {
    "method": Control("Method", "auto", choices=tuple(METHODS)[1:]),
    "alpha": Control("Fits none below a typicality of", "0.01", float),
    "cv": Control("Validation", "auto, loo, none or a number of folds"),
    "priors": Control("Priors", "equal, shares or A=0.7,B=0.3"),
    "classes": Control("Only these classes", "A,B"),
    "groups": Control("Number of groups", "auto"),
    "components": Control("Components to keep", "3 or 0.9"),
    "scale": Control("Give every column the same weight", kind=bool),
    "transform": Control("Transform", "none, log, clr, snv, d1 or d2"),
    "ratio": Control("Add ratios", "Rb:Sr"),
    "range": Control("Range of a spectrum", "900-1800"),
    "robust": Control("Leave out strays", kind=bool),
    "lines": Control("Search for several lines", "auto or a number"),
    "by": Control("A line for each value of the column"),
    "rows": Control("Only these rows", "1-20"),
    "seed": Control("Seed", "0", int),
}
READING = {
    "sheet": Control("Sheet", "found from the file"),
    "unknown_sheet": Control("Sheet of the unknowns"),
    "transpose": Control("Samples are in columns", kind=bool),
    "ragged": Control("Rows may be shorter than the header", kind=bool),
    "header": Control("Line of the column names", "0 for none", int),
    "missing": Control("Codes for not measured", "-999"),
    "decimal": Control("Decimal mark", "found from the file", choices=(".", ",")),
    "delimiter": Control("Delimiter", "found from the file"),
    "encoding": Control("Encoding", "found from the file"),
    "na_label": Control("The label NA is", "ask me", choices=("class", "missing")),
}
ROLES = {
    "label": Control("Classes are in"),
    "id": Control("Rows are named by"),
    "replicates": Control("Repeat readings share"),
    "columns": Control("Columns used"),
    "ignore": Control("Columns used"),
}
CONTROLS = METHOD | READING | ROLES


def parsed(name: str, given: Any) -> Any:
    """A control's value as its workflow takes it; None to go back to the default."""
    if given in ("", None) or given is False:
        return None
    control = CONTROLS[name]
    try:
        return control.kind(given) if isinstance(given, str) else given
    except ValueError:
        raise InputError(f'"{control.title}" takes a number, not {given!r}.') from None
