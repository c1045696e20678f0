"""From the facts of a table to its features, and from cells to prepared values."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.core.records import record
from covaria.core.wording import Option
from covaria.tables.columns import names, roles
from covaria.tables.columns.cells import CODED, GAP, LOW, NUMBER, Numbers
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.labels import merge_spellings
from covaria.tables.notes import EMPTY_COLUMN

UNDETECTED = "never above the detection limit"


@record("columns", "features substitutes label id codes units undetected ceilings")
@dataclass(frozen=True, eq=False)
class Preparation:
    """How raw cells become a model's input. `substitutes` stand for values below detection."""

    features: tuple[str, ...]
    substitutes: NDArray[np.float64]
    label: str | None = None
    id: str | None = None
    codes: tuple[str, ...] = ()  # These stand for "not measured".
    units: tuple[str, ...] = ()  # That of each feature, where the table stated it.
    undetected: tuple[str, ...] = ()  # Columns left out because no reference is above detection.
    ceilings: tuple[float, ...] = ()  # The most of each that a member of a class may hold.

    def apply(self, numbers: Numbers) -> NDArray[np.float64]:
        """The prepared values of the features' cells, with NaN where there is none."""
        values = numbers.values
        if numbers.kinds.any():
            values = np.where((numbers.kinds == LOW) & np.isnan(values), self.substitutes, values)
        return values


@dataclass(frozen=True, eq=False)
class Features:
    """The features, as indices into the surveyed columns, and the spelling of the classes."""

    preparation: Preparation
    indices: list[int]
    respell: dict[str, str]
    left_out: dict[str, str]

    def prepares_like(self, other: "Features", facts: Facts) -> bool:
        """Whether both make the same batches of a table with these facts."""
        if (self.indices, self.respell) != (other.indices, other.respell):
            return False
        used = facts.all_kinds[LOW, self.indices] > 0
        mine, theirs = self.preparation.substitutes[used], other.preparation.substitutes[used]
        return np.array_equal(mine, theirs, equal_nan=True)


def stray_word(cell: str) -> InputError:
    return InputError(
        f"{cell} is not a number. Correct it, or empty the cell if it was not measured. "
        f"If the column is no measurement, leave it out with {Option('ignore')}."
    )


def substitutes(facts: Facts) -> NDArray[np.float64]:
    """Half of each column's smallest positive value, or NaN if it has none."""
    halves = np.maximum(facts.smallest_positive / 2, np.finfo(float).smallest_subnormal)
    return np.where(np.isinf(halves), np.nan, halves)


def choose_features(
    columns: Sequence[str],
    facts: Facts,
    blank: Preparation,
    where: str,
    *,
    named: bool,
    absent: Collection[str],
) -> Features:
    """Pick the features: all `columns` if the user has `named` them, else the measurements."""
    if not facts.reference_rows:
        raise InputError(
            f"{where} has no labelled row: column {blank.label!r} is empty or 'unknown' "
            f"throughout. Give the reference rows their classes, or name another {Option('label')}."
        )
    respell = merge_spellings(facts.labels)
    left_out = {} if named else _left_out(columns, facts, respell, absent)
    indices = [index for index, name in enumerate(columns) if name not in left_out]
    if not indices:
        reasons = "; ".join(f"{name!r} is {why}" for name, why in list(left_out.items())[:8])
        raise InputError(
            f"{where} has no column of measurements to use{': ' if reasons else ''}{reasons}. "
            f"Name them with {Option('columns')}, or check {Option('delimiter')}, "
            f"{Option('header')} and {Option('transpose', True)}."
        )
    for index in indices:
        if index in facts.first_word:
            raise stray_word(facts.first_word[index])
    features = tuple(columns[index] for index in indices)
    undetected = tuple(name for name, why in left_out.items() if why == UNDETECTED)
    halves = substitutes(facts)[indices]
    preparation = Preparation(features, halves, blank.label, undetected=undetected)
    return Features(preparation, indices, respell, left_out)


def _left_out(
    columns: Sequence[str],
    facts: Facts,
    respell: Mapping[str, str],
    absent: Collection[str],
) -> dict[str, str]:
    bookkeeping, spreads = roles.bookkeeping(columns, facts), names.uncertainties(columns)
    circumstances = roles.circumstances(columns, facts)
    filled = facts.all_kinds[GAP] < facts.rows
    unnamed = sum(names.is_unnamed(name) for name in compress(columns, filled))

    def reason(index: int, name: str) -> str | None:
        kinds = facts.kinds[:, index]
        gaps = kinds[GAP] + kinds[CODED]
        if facts.all_kinds[GAP, index] == facts.rows:
            return EMPTY_COLUMN
        if name in circumstances:
            return circumstances[name]
        if facts.is_numeric(index) and roles.copies_label(index, facts, respell):
            return "a copy of the label"
        if name in bookkeeping:
            return bookkeeping[name]
        if not facts.is_numeric(index):
            return _kind_of_text(name, facts.first_word.get(index, ""))
        if name in spreads:
            return f"the uncertainty of {spreads[name]}" if spreads[name] else "an uncertainty"
        if names.is_unnamed(name) and 2 * unnamed <= filled.sum():
            return "without a name"
        if name in absent:
            return "not in the table of unknowns"
        if 5 * gaps > 4 * facts.reference_rows:
            return f"not measured in {gaps:,} of {facts.reference_rows:,} reference rows"
        only_zeros = facts.whole[index] and not facts.span[:, index].any()
        if (not kinds[NUMBER] or (only_zeros and kinds[LOW])) and index not in facts.first_word:
            return UNDETECTED
        return None

    return {name: why for index, name in enumerate(columns) if (why := reason(index, name))}


def _kind_of_text(name: str, cited: str) -> str:
    """`cited` ends with the column's first word, in quotes."""
    if names.names_sample(name):
        return roles.IDENTIFIER
    amount = re.search(r": '[-<]?\d+[.,]?\d*(?: |(?=[^\d']{2}))([^\d\s']\S*)'$", cited)
    if amount and names.UNIT.fullmatch(amount[1]):
        return f"numbers with a unit, which count once the name ends in it, as in ({amount[1]})"
    return "text"


def count_cells(facts: Facts, features: Features, kind: int) -> dict[str, int]:
    counts = facts.all_kinds[kind, features.indices].tolist()
    return {name: n for name, n in zip(features.preparation.features, counts, strict=True) if n}
