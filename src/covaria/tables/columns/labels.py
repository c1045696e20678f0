"""Class labels: which cells mean "unknown", and which spellings are one class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits, names
from covaria.tables.chunk import Chunk

NO_LABEL = r"(?i:\?*|unknowns?|unassigned|ungrouped|unclassified|unlabell?ed|#?n/a|<na>)|nan|NaN"
UNLABELLED, OTHER_CLASS, OMITTED = -1, -2, -3
_DOUBTFUL = ("NA", "NULL", "null")


@dataclass(frozen=True)
class LabelCodes:
    """Each row's index into `spellings`, or else `UNLABELLED`, `OTHER_CLASS` or `OMITTED`."""

    codes: NDArray[np.intp]
    spellings: list[str]

    def counts(self, rows: NDArray[np.bool_] | slice = slice(None)) -> Counter[str]:
        counts = np.bincount(self.codes[rows] + 3, minlength=len(self.spellings) + 3)[3:]
        return +Counter(dict(zip(self.spellings, counts.tolist(), strict=True)))

    def series(self, respell: Mapping[str, str]) -> pl.Series:
        classes = [None, None, None, *map(respell.get, self.spellings, self.spellings)]
        return pl.Series(classes, dtype=pl.String).gather(self.codes + 3)


def read_labels(
    chunk: Chunk, column: str, na_label: str | None, classes: Collection[str] = ()
) -> LabelCodes:
    """`classes` are those to use, if not all."""
    cells = chunk.frame[column]
    cells = cells if cells.dtype == pl.String else chunk.text(column)
    cells = cells.fill_null("") if cells.has_nulls() else cells
    distinct = cells.unique(maintain_order=True)
    check_classes(len(distinct), column)
    rows = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
    spellings: dict[str, int] = {}
    codes = np.full(len(distinct), UNLABELLED)
    for index, spelling in enumerate(map(names.clean, distinct)):
        if spelling in _DOUBTFUL and na_label is None:
            raise InputError(
                f"{chunk.cite(int((rows == index).argmax()), column)} may be the name of a class "
                f"or a missing value. Say which: {Option('na_label', 'class')} or "
                f"{Option('na_label', 'missing')}."
            )
        is_missing = spelling in _DOUBTFUL and na_label == "missing"
        if is_missing or re.fullmatch(NO_LABEL, spelling):
            continue
        is_used = not classes or any(is_spelling_of(spelling, name) for name in classes)
        codes[index] = spellings.setdefault(spelling, len(spellings)) if is_used else OTHER_CLASS
    return LabelCodes(np.where(chunk.omitted, OMITTED, codes[rows]), list(spellings))


def as_class(cell: str, classes: Collection[str]) -> str | None:
    """The class that a cell names; otherwise the cell itself, or None if it says "unknown"."""
    spelling = names.clean(cell)
    if spelling in classes:
        return spelling
    if spelling in _DOUBTFUL or re.fullmatch(NO_LABEL, spelling):
        return None
    return next((name for name in classes if is_spelling_of(spelling, name)), spelling)


def check_classes(count: int, column: str) -> None:
    advice = "Use a column of classes, not of sample names."
    limits.check(count, limits.CLASSES, "different labels", f"Column {column!r}", advice)


def merge_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each rarer spelling of a class to the commonest one. In a tie, the first wins."""
    classes: dict[str, list[str]] = {}
    respell = {}
    for spelling, count in counts.most_common():
        alike = classes.setdefault(_bare(spelling).casefold(), [])
        found = [name for name in alike if is_spelling_of(spelling, name)]
        if count == 1:  # A single row is not a class, so it is merged even if the case differs.
            found += alike
        if found:
            respell[spelling] = found[0]
        else:
            alike.append(spelling)
    return respell


def is_spelling_of(one: str, other: str) -> bool:
    """Whether two labels name one class. Case matters in codes (`AA`, `Aa`), not in words."""
    a, b = _bare(one), _bare(other)
    letters = [letter for letter in a.casefold() if letter.isalpha()]
    is_word = len(set(letters)) > 2 and letters[::2] != letters[1::2]
    return a == b or (is_word and a.casefold() == b.casefold())


def _bare(spelling: str) -> str:
    """The label without spaces and end punctuation. `Trench 1 12` is not `Trench 11 2`."""
    text = re.sub(r"(?<!\d) | (?!\d)", "", unicodedata.normalize("NFKC", spelling))
    text = text.rstrip(".,;:?") or spelling
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) if ".0" in text else text
