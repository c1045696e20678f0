"""The errors for bad input, including a fit that would not fit in memory."""

import importlib
import os
from collections.abc import Iterable
from types import ModuleType

from covaria.core.wording import options_in, worded

LIMIT_VARIABLE = "COVARIA_MAX_MATRIX_GIB"
DEFAULT_LIMIT_GIB = 2.0
CLASS_ADVICE = "Check that the label is not an identifier, or use LDA, which keeps one matrix"


class InputError(ValueError):
    """Input that Covaria cannot use. The message says where it is and what to do.

    `options` are the settings that would fix it, each with its value where that is known.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        self.message, self.options = message, options_in(message)

    def __str__(self) -> str:
        return worded(self.message)


class CellError(InputError):
    """A value that a step rejects. A caller that knows its place in the file can cite that."""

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


def check_matrices(count: int, width: int, advice: str = CLASS_ADVICE) -> None:
    """A fit holds about five copies of its covariance matrices at the peak."""
    needed = count * width * width * 8 / 2**30
    if needed <= 0.01:  # Reading the environment would slow a small fit.
        return
    if needed > (limit := float(os.environ.get(LIMIT_VARIABLE, DEFAULT_LIMIT_GIB))):
        advice = advice if count > 1 else "Use fewer columns"
        raise InputError(
            f"{count:,} covariance matrices of {width:,} x {width:,} would take {needed:,.1f} GiB, "
            f"above the limit of {limit:g} GiB. {advice}; or raise {LIMIT_VARIABLE}."
        )
