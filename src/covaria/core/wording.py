"""Helpers for messages, and options that are shown as a flag, a keyword or a control."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

# Unicode reserves these two for a program's own use, so no real text holds them.
_MARKED = re.compile("\ufdd0(\\w+)(?:=([^\ufdd0\ufdd1]*))?\ufdd1")


class Option(NamedTuple):
    """A workflow's keyword, with the value to give it if one is known."""

    name: str
    value: str | int | bool | None = None

    def __str__(self) -> str:
        """A placeholder within a sentence, which `worded` replaces."""
        return f"\ufdd0{self.name}{'' if self.value is None else f'={self.value}'}\ufdd1"


def _option(mark: re.Match[str]) -> Option:
    name, text = mark.groups()
    flags = {"True": True, "False": False}
    return Option(name, flags.get(text, int(text) if text and text.isdecimal() else text))


def options_in(text: str) -> tuple[Option, ...]:
    return tuple(map(_option, _MARKED.finditer(text)))


def as_keyword(option: Option) -> str:
    return f"`{option.name}`" if option.value is None else f"`{option.name}={option.value!r}`"


def as_flag(option: Option) -> str:
    flag = ("--no-" if option.value is False else "--") + option.name.replace("_", "-")
    if option.value is None or isinstance(option.value, bool):
        return flag
    # Every shell takes double quotes.
    value = str(option.value)
    return f"{flag} {value}" if re.fullmatch(r"[\w.,:=/-]+", value) else f'{flag} "{value}"'


def worded(text: str, spell: Callable[[Option], str] = as_keyword) -> str:
    return _MARKED.sub(lambda mark: spell(_option(mark)), text)


def count_of(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def in_words(items: Iterable[object], most: int = 12, last: str = "and") -> str:
    """For example "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f" {last} ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def natural_order(labels: Iterable[object]) -> list[int]:
    """The positions of the labels as people sort them, with 2 before 10."""
    keys = [
        [part.zfill(30) if part.isdecimal() else part for part in re.split(r"(\d+)", str(label))]
        for label in labels
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)
