"""The errors that bad input raises, and the wording that they share."""

import importlib
from collections.abc import Iterable
from types import ModuleType

from covaria.core.wording import options_in, worded


class InputError(ValueError):
    """Input that Covaria cannot use. The message says where it is and what to do.

    `options` are the keywords that would mend it, each with its value where that is known.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        self.message, self.options = message, options_in(message)

    def __str__(self) -> str:
        return worded(self.message)


class CellError(InputError):
    """A value that a step cannot take. Whoever knows the cell's place in a file can cite that."""

    def __init__(self, message: str, row: int = 0, column: int = 0, fault: str = "") -> None:
        super().__init__(message)
        self.row, self.column, self.fault = row, column, fault


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message, and count the rest."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, from Covaria's '{extra}' extra. "
            f"In your copy of Covaria, run: pip install '.[{extra}]'"
        ) from error
