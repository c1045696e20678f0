"""The errors that bad input raises, and the wording that they share."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Input that Covaria cannot use. The message says where it is and what to do."""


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
