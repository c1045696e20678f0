"""A command's flags, made from settings."""

import argparse
import difflib
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from covaria.core.errors import InputError
from covaria.core.wording import Option, as_flag
from covaria.workflows.setting import TICK, Setting, Topic


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")


def flag_of(name: str, setting: Setting) -> str:
    return as_flag(Option(name, not setting.default if setting.kind is TICK else None))


def help_of(setting: Setting) -> str:
    is_negated = setting.kind is TICK and setting.default
    return f"Do not {setting.help[0].lower()}{setting.help[1:]}" if is_negated else setting.help


def parse(
    command: str,
    about: str,
    settings: Mapping[str, Setting],
    words: Sequence[str],
    arguments: Sequence[str] = (),
    needs: Sequence[str] = (),
) -> dict[str, Any]:
    """The settings that were typed, as text. `arguments` are those that are given by position."""
    usage = " ".join(["%(prog)s", *map(str.upper, arguments), "[options]"])
    parser = Parser(f"covaria {command}", usage, about, allow_abbrev=False)
    groups, flags = {topic: parser.add_argument_group(topic) for topic in Topic}, {}
    for name, each in ({name: settings[name] for name in arguments} | {**settings}).items():
        how: dict[str, Any] = {
            "help": help_of(each).replace("%", "%%"),
            "default": argparse.SUPPRESS,
        }
        if name in arguments:
            parser.add_argument(name, metavar=name.upper(), **how)
            continue
        flags[flag := flag_of(name, each)] = each
        if each.kind is TICK:
            how |= {"action": "store_const", "const": not each.default}
        else:
            how |= {"action": "append", "metavar": each.kind.metavar, "required": name in needs}
        groups[each.topic].add_argument(flag, dest=name, **how)
        if each.kind is TICK:  # A switch can also be given as its default.
            how |= {"const": each.default, "help": argparse.SUPPRESS}
            parser.add_argument(as_flag(Option(name, each.default)), dest=name, **how)
    typed, others = parser.parse_known_args(_with_values(words, flags))
    for word in others[:1]:
        close = difflib.get_close_matches(word.partition("=")[0], flags, n=1)
        hint = f". Did you mean {close[0]}" if close and word.startswith("-") else ""
        parser.error(f"{word} is not an option or an argument{hint}")
    given = vars(typed)
    for name, values in given.items():
        if isinstance(values, list) and settings[name].kind.control != "repeated":
            given[name], *more = values
            if more:
                parser.error(f"give {Option(name)} once, with several values between commas")
    return given


def _with_values(words: Sequence[str], flags: Mapping[str, Setting]) -> list[str]:
    """Join each flag to its value, so that one such as -999,-99 is not taken for a flag."""
    joined: list[str] = []
    for word in words:
        takes_value = joined and joined[-1] in flags and flags[joined[-1]].kind is not TICK
        joined.append(f"{joined.pop()}={word}" if takes_value and word[:2] != "--" else word)
    return joined
