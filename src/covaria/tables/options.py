"""The options that say how a file is read, and the inputs of a study."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from covaria.core.errors import InputError
from covaria.core.wording import Option

Codes: TypeAlias = str | float | Sequence[str | float] | None
PART = "part"  # among an input's `guessed`, where the app chose it


class Edit(NamedTuple):
    """A manual edit: a row is given the class `group` in column `label`, or else is left out."""

    place: str  # the end of the file's or sheet's name, or "" for the first table
    line: int
    id: str = ""
    label: str = ""
    group: str = ""
    last: int = 0  # the last line, if the edit spans several

    @property
    def name(self) -> str:
        return self.id or f"line {self.lines}"

    @property
    def lines(self) -> str:
        return f"{self.line}-{self.last}" if self.last else str(self.line)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Options left at their default are detected from the file."""

    sheet: str | int | None = None
    transpose: bool = False
    decimal: str | None = None
    na_label: str | None = None
    encoding: str | None = None
    header: int | None = None
    delimiter: str | None = None
    missing: Codes = None
    ragged: bool = False
    signal: str | None = None
    leave_out: str | Sequence[str | Edit] = ()
    relabel: str | Sequence[str | Edit] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{Option('decimal')} is '.' or ',', not {self.decimal!r}.")
        if self.na_label not in (None, "class", "missing"):
            raise InputError(f"{Option('na_label')} is class or missing, not {self.na_label!r}.")
        if self.header is not None and self.header < 0:
            raise InputError(f"{Option('header')} is the line with the names, or 0 for none.")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise InputError(f"{Option('delimiter')} is one character, tab or space, not {mark!r}.")
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"{Option('encoding')} {self.encoding!r} is not known. Try utf-8, cp1252 or utf-16."
            ) from None

    def elsewhere(self) -> "ReadOptions":
        """The options for another table: without the sheet, header line and edits of this one."""
        header = 0 if self.header == 0 else None
        return replace(self, sheet=None, header=header, leave_out=(), relabel=())

    @property
    def codes(self) -> tuple[str, ...]:
        """The missing-value codes. A string may hold several, separated by commas."""
        given = self.missing if self.missing is not None else ()
        parts = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        codes = (code.strip() for part in parts for code in str(part).split(","))
        return tuple(filter(None, codes))

    @property
    def separator(self) -> str | None:
        """The character that `delimiter` names."""
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(self.delimiter or "", self.delimiter)


@dataclass(frozen=True)
class Input:
    """A file, folder, sheet or frame, with its role in a study and its own reading options."""

    source: Any
    part: str = "table"  # the keyword that takes it, or "" if it is not used
    reading: Mapping[str, Any] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()  # the options in `reading` that were detected

    @property
    def is_file(self) -> bool:
        """Whether it is a path, and not a frame or standard input."""
        return isinstance(self.source, str | os.PathLike) and str(self.source) != "-"

    @property
    def name(self) -> str:
        return Path(self.source).name if self.is_file else ""

    @property
    def sheet(self) -> str:
        return str(self.reading.get("sheet", ""))

    @property
    def place(self) -> str:
        """Its name in messages and edits."""
        return f"{self.name}, sheet {self.sheet!r}" if self.sheet else self.name

    def holds(self, place: str) -> bool:
        return place == self.place or place.startswith((f"{self.place}/", f"{self.place}, sheet "))

    def options(self, shared: ReadOptions) -> ReadOptions:
        return replace(shared, **self.reading) if self.reading else shared

    def found(self, guesses: Mapping[str, Any]) -> "Input":
        guessed = (*self.guessed, *guesses)
        return replace(self, reading={**self.reading, **guesses}, guessed=guessed)


def inputs_of(table: Any) -> tuple[Input, ...]:
    """A table is given as a path, a frame, or several inputs that are read as one."""
    is_inputs = isinstance(table, tuple) and all(isinstance(each, Input) for each in table)
    return table if is_inputs else () if table is None else (Input(table),)
