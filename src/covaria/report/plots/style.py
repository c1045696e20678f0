"""What the plots share: colours, marks, safe text, and the reading of their arguments."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.errors import InputError
from covaria.core.types import Floats, Integers
from covaria.core.wording import natural_order
from covaria.report.document import printable

# The first six are Okabe and Ito's, which colour-blind readers tell apart. Markers carry the rest.
# Each stands out on white and on a dark page, where only `INK`, black and white change.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#8A5CC7", "#8C8C00", "#C42A52", "#00A3B4", "#9A6636", "#6FCF3A"),
)
# Crosses and rings are kept for unknowns, and stars for prototypes.
MARKERS = ("o", "s", "^", "D", "v", "<", "p", ">", "d", "h", "H", "8")
DASHES = ("-", "--", "-.", ":", (0, (7, 2, 1, 2, 1, 2)))
INK, GREY, FAINT = "#222222", "#777777", "#B5B5B5"
LIMIT_LINE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 0.8}
LONGEST_NAME = 120


def plain(text: object, width: int = 60) -> str:
    """Wrap a user's text, and escape it from mathtext. Only very long text is shortened."""
    text = printable(str(text))
    if len(text) > LONGEST_NAME:
        text = f"{text[: LONGEST_NAME // 2]}…{text[-LONGEST_NAME // 2 + 1 :]}"
    return textwrap.fill(text, width).replace("$", r"\$")


def ranks_of(classes: Sequence[Any]) -> Integers:
    """Each class's place in the legend, which sets its colour in every plot."""
    return np.argsort(natural_order(classes))


def colour_of(ranks: int | Integers) -> Any:
    return np.take(COLOURS, ranks, mode="wrap").tolist()


def marks_of(rank: int) -> dict[str, Any]:
    return {"color": colour_of(rank), "marker": MARKERS[rank % len(MARKERS)]}


def dashes_of(rank: int) -> dict[str, Any]:
    return {"color": colour_of(rank), "linestyle": DASHES[rank % len(DASHES)]}


def model_of(estimator: Any, kind: Any, needed: str) -> Any:
    """The plain model inside a fitted estimator."""
    model = estimator._model if hasattr(estimator, "_method_type") else estimator
    if not isinstance(model, kind):
        raise InputError(f"This plot needs {needed}, not a {type(estimator).__name__}.")
    return model


def floats_of(X: Any, estimator: Any = None) -> Floats:
    """Numbers on the host. An `estimator` checks them against its columns, and prepares them."""
    values = estimator._values(X) if hasattr(estimator, "_method_type") else X
    return np.asarray(to_host(values), float)
