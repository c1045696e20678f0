"""A setting: one field of a job, from which its flag, keyword, control and manual entry come."""

import csv
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.models.classifier import check_alpha


class Topic(StrEnum):
    """The heading under which a setting is listed."""

    FILES = "Files"
    DESIGN = "Design"
    COLUMNS = "Columns"
    JOB = "Options"
    METHOD = "Method"
    READING = "Reading (found from the file unless given)"
    EDITS = "Edits"
    OUTPUT = "Output"  # These belong to one run, and are never part of a study.


class Kind(NamedTuple):
    """A type of value. `parse` takes it as text or as a value, and raises ValueError if neither."""

    parse: Callable[[Any], Any]
    what: str  # for the error
    metavar: str
    control: str = "text"  # or tick, column, columns, pairs, class, classes, repeated


@dataclass(frozen=True)
class Setting:
    kind: Kind
    title: str  # labels the app's control, and opens the help
    more: str = ""  # the rest of the help
    topic: Topic = Topic.JOB
    default: Any = None
    hint: str = "automatic"  # what the app shows in place of no value
    choices: Mapping[str, str] = field(default_factory=dict)  # what the app offers, with titles
    examples: Sequence[str] = ()
    if_none: Any = None  # what None stands for, if not the default
    role: str = ""  # what the app calls the column that it names, if not by the title

    @property
    def help(self) -> str:
        is_told = self.default not in (None, ()) and self.kind is not TICK
        default = f"The default is {self.default}." if is_told else ""
        return " ".join(filter(None, [f"{self.title}.", self.more, default]))

    @property
    def is_written(self) -> bool:
        """Whether it names a file or a folder to write."""
        return self.topic == Topic.OUTPUT and self.kind.parse is os.fspath

    def parsed(self, name: str, given: Any) -> Any:
        """The value as the job takes it, or None for the default."""
        try:
            value = self.if_none if given is None else self.kind.parse(given)
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(f"{Option(name)} is {self.kind.what}, not {given!r}.") from None
        return None if value in ((), "") or value is self.default else value


def setting(kind: Kind, title: str, more: str = "", **details: Any) -> Any:
    """Declare a field of a job. Its annotation gives the type of the parsed value."""
    return Setting(kind, title, more, **details)


def names_in(given: Any) -> tuple[str, ...]:
    """In text, names are separated by commas; one that holds a comma goes in double quotes."""
    if not isinstance(given, str):
        return () if given is None else tuple(map(_text, given))
    cells = next(csv.reader([given.replace("\n", " ")], skipinitialspace=True), [])
    return tuple(cell.strip() for cell in cells if cell.strip())


def _text(given: Any) -> str:
    if isinstance(given, bool | Mapping | list | tuple):
        raise TypeError
    return str(given)


def _joined(given: Any) -> str:
    return ",".join(names_in(given)) if isinstance(given, list | tuple) else _text(given)


def _repeated(given: Any) -> tuple[str, ...]:
    return names_in(given if isinstance(given, list | tuple) else [given])


def _tick(given: Any) -> bool:
    if given not in (False, True):
        raise ValueError
    return bool(given)


def _yes_or_no(given: Any) -> bool:
    return ["no", "yes", "false", "true"].index(str(given).lower()) % 2 == 1


def _probability(given: Any) -> float:
    check_alpha(value := float(_text(given)))
    return value


def count_or_share(given: Any) -> int | float:
    text = _text(given)
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not (0 < value < 1 or (text.isdecimal() and value >= 1)):
        raise ValueError
    return value if value < 1 else int(text)


def count(least: int, *words: str, what: str = "") -> Kind:
    """A whole number from `least` up, or one of the words."""

    def parse(given: Any) -> int | str:
        text = _text(given).strip().lower()
        if text not in words and not (re.fullmatch("[0-9]{1,18}", text) and int(text) >= least):
            raise ValueError
        return text if text in words else int(text)

    what = what or " or ".join([*words, f"a whole number from {least} up"])
    return Kind(parse, what, "|".join(["N", *words]))


def one_of(*words: str) -> Kind:
    return Kind(lambda given: words[words.index(given)], f"one of {', '.join(words)}", "NAME")


def text(metavar: str) -> Kind:
    return Kind(_joined, "text", metavar)


def repeated(metavar: str) -> Kind:
    return Kind(_repeated, "text, or a list of texts", metavar, "repeated")


def path(metavar: str) -> Kind:
    return Kind(os.fspath, "a path", metavar)


TICK = Kind(_tick, "true or false", "", "tick")
YES_OR_NO = Kind(_yes_or_no, "yes or no", "yes|no")
NUMBER = Kind(lambda given: float(_text(given)), "a number", "X")
PROBABILITY = Kind(_probability, "a probability such as 0.01", "P")
COUNT_OR_SHARE = Kind(count_or_share, "a count such as 3, or a share such as 0.95", "N|SHARE")
COLUMN = Kind(_joined, "a column's name", "COL", "column")
COLUMNS = Kind(names_in, "a list of columns", "A,B", "columns")
PAIRS = Kind(names_in, "pairs of columns", "A:B,...", "pairs")
CLASSES = Kind(names_in, "a list of classes", "A,B", "classes")
TABLE = Kind(lambda given: given, "a path or a frame", "FILE")
