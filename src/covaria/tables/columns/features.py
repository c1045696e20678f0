"""Stage 4: choosing the features, and turning parsed cells into a model's input."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.tables import hints, names
from covaria.tables.cells import CODED, GAP, LOW, NUMBER, Numbers
from covaria.tables.columns import roles
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.labels import merge_spellings
from covaria.tables.columns.roles import Reason
from covaria.tables.ledger import Ledger
from covaria.tables.notes import EMPTY_COLUMN

UNDETECTED, SPARSE = "never above the detection limit", "not measured in"
# A reading within this multiple of the detection limit may be noise.
CLEAR = 3
# No true member lies this many ranges above the references.
FAR_RANGES = 10
NO_CODES = "none"
_FEW_ZEROS = 5
_KINDS_OF_TEXT = {"sample": roles.IDENTIFIER, "date": roles.DATE}


@record(
    "columns", "features substitutes label id codes units undetected ceilings axis_units floors"
)
@dataclass(frozen=True, eq=False)
class Preparation:
    """How raw cells become a model's input. `substitutes` stand for values below detection."""

    features: tuple[str, ...]
    substitutes: Floats
    label: str | None = None
    id: str | None = None
    codes: tuple[str, ...] = ()  # The missing-value codes.
    units: tuple[str, ...] = ()  # Each feature's unit, if the table stated it.
    undetected: tuple[str, ...] = ()  # Left-out columns, detected in few references or none.
    ceilings: tuple[float, ...] = ()  # The highest value of each that a true member may have.
    axis_units: tuple[str, ...] = ()  # Of spectra, as in the table's `Header`.
    floors: tuple[float, ...] = ()  # The detection limit at which each feature is censored, or 0.

    @classmethod
    def of(cls, columns: Sequence[str], indices: list[int], facts: Facts) -> "Preparation":
        floors = tuple(facts.floors[indices].tolist()) if facts.floors[indices].any() else ()
        return cls(tuple(columns[at] for at in indices), facts.substitutes[indices], floors=floors)

    def apply(self, numbers: Numbers) -> Floats:
        """The prepared values of the features' cells, with NaN where there is none."""
        values, floors = numbers.values, np.array(self.floors or 0)
        if not (is_low := numbers.kinds == LOW).any() and not self.floors:
            return values
        # Half of a limit above the references' smallest value would mislead, so it is missing.
        is_bound = is_low & (values > np.maximum(floors / 2, self.substitutes))
        values = np.where(is_low & np.isnan(values), self.substitutes, values)
        values = np.where((floors > 0) & (is_low | (values < floors)), floors / 2, values)
        return np.where(is_bound, np.nan, values)

    def remarks(self, numbers: Numbers, values: Floats) -> Ledger:
        """Remarks on the columns in which `apply` changed a number or a stated limit."""
        if values is numbers.values:
            return Ledger()
        lost = np.ravel((np.isnan(values) > np.isnan(numbers.values)).any(axis=0))
        censored = (abs(values - numbers.values) > 0).any(axis=0)
        gaps = "In {}, a limit above the references' smallest value counts as not measured."
        halves = "In {}, all values under the highest detection limit, {:g}, count as half of it."
        said = [halves.format(self.features[j], self.floors[j]) for j in np.flatnonzero(censored)]
        return Ledger(remarks=(*said, *map(gaps.format, compress(self.features, lost))))


@dataclass(frozen=True, eq=False)
class Features:
    """The chosen features, their indices among the parsed columns, and merged label spellings."""

    preparation: Preparation
    indices: Sequence[int]
    respell: dict[str, str]
    left_out: dict[str, Reason]

    def prepares_like(self, other: "Features", facts: Facts) -> bool:
        """Whether both make the same batches of a table with these facts."""
        if (self.indices, self.respell) != (other.indices, other.respell):
            return False
        used = facts.all_kinds[LOW, self.indices] > 0
        mine, theirs = self.preparation.substitutes[used], other.preparation.substitutes[used]
        is_alike = self.preparation.floors == other.preparation.floors
        return is_alike and np.array_equal(mine, theirs, equal_nan=True)


class Clues(NamedTuple):
    """Evidence for choosing the features, besides the column statistics."""

    roles: Mapping[str, Reason]  # Judged from the first rows.
    absent: Collection[str]  # The columns that the table of unknowns lacks.
    in_unknowns: Collection[str]  # Those with numbers in its unlabelled rows.


def stray_word(cell: str) -> InputError:
    return InputError(
        f"{cell} is not a number. Correct it, or empty the cell if it was not measured. "
        f"If the column is not a measurement, leave it out with {Option('ignore')}."
    )


def choose_features(
    columns: Sequence[str],
    facts: Facts,
    label: str | None,
    where: str,
    clues: Clues | None,
    undetected: Sequence[str] = (),
) -> Features:
    """Pick the measurements. Without `clues`, the user has named these columns."""
    if not facts.reference_rows:
        raise InputError(
            f"{where} has no labelled row: column {label!r} is empty or 'unknown' "
            f"throughout. Give the reference rows their classes, or name another {Option('label')}."
        )
    respell = merge_spellings(facts.labels)
    left_out = {} if clues is None else _left_out(columns, facts, respell, clues)
    left_out |= dict.fromkeys(undetected, Reason(f"{SPARSE} most references", True))
    indices = [index for index, name in enumerate(columns) if name not in left_out]
    if not indices:
        reasons = "".join(f" {name!r} is {why.what}." for name, why in list(left_out.items())[:8])
        if facts.is_numeric.any():
            reasons += f" If one is a measurement, name it with {Option('columns')}."
        elif len(columns) == 1:
            reasons += f" If a line holds several cells, name the {Option('delimiter')}."
        raise InputError(f"{where} has no column of measurements to use.{reasons}")
    if worded := facts.first_word.keys() & indices:
        raise stray_word(facts.first_word[min(worded)])
    rare = (name for name, why in left_out.items() if why.what.startswith((UNDETECTED, SPARSE)))
    ceilings = _ceilings(facts, {name: columns.index(name) for name in rare})
    preparation = replace(Preparation.of(columns, indices, facts), label=label)
    preparation = replace(preparation, undetected=(*ceilings,), ceilings=(*ceilings.values(),))
    return Features(preparation, indices, respell, left_out)


def _left_out(
    columns: Sequence[str], facts: Facts, respell: Mapping[str, str], clues: Clues
) -> dict[str, Reason]:
    """Each column that is not a feature, with the first reason that applies."""
    kinds, is_empty = facts.kinds, facts.all_kinds[GAP] == facts.rows
    found = {columns[at]: Reason(EMPTY_COLUMN, True) for at in np.flatnonzero(is_empty).tolist()}

    def add(indices: Collection[int], what: str, *, is_sure: bool) -> None:
        for at in indices:
            found.setdefault(columns[at], Reason(what, is_sure))

    for at in np.flatnonzero(~facts.is_numeric).tolist():
        add([at], _KINDS_OF_TEXT.get(hints.hint(columns[at]), "text"), is_sure=True)
    found |= clues.roles
    for name, owner in hints.uncertainties(columns).items():
        what = f"the uncertainty of {owner}" if owner else "an uncertainty"
        found.setdefault(name, Reason(what, is_sure=True))
    for name in clues.absent:
        what = found[name].what if name in found else "not in the table of unknowns"
        found[name] = Reason(what, is_sure=True)
    # A column that the unknowns have values in is not a copy of the label.
    copies = [
        at
        for at in facts.by_class
        if facts.all_kinds[NUMBER, at] == kinds[NUMBER, at]
        and columns[at] not in clues.in_unknowns
        and roles.copies_label(at, facts, respell)
    ]
    add(copies, "a copy of the label", is_sure=False)
    unnamed = [at for at, name in enumerate(columns) if names.is_unnamed(name) and not is_empty[at]]
    if 2 * len(unnamed) <= (~is_empty).sum():
        add(unnamed, "without a name", is_sure=False)
    gaps, rows = kinds[GAP] + kinds[CODED], facts.reference_rows
    for at in np.flatnonzero(5 * gaps > 4 * rows).tolist():
        what = f"{SPARSE} {gaps[at]:,} of {rows:,} reference rows"
        add([at], what, is_sure=not kinds[NUMBER, at])
    is_under = np.isinf(facts.smallest_positive) | (facts.largest < facts.floors)
    never_above = np.flatnonzero((kinds[LOW] > 0) & is_under)
    add({*never_above} - facts.first_word.keys(), UNDETECTED, is_sure=True)
    return {name: found[name] for name in columns if name in found}


def _ceilings(facts: Facts, columns: Mapping[str, int]) -> dict[str, float]:
    """For columns detected in few references, the highest value that a true member may have.

    That is far above the largest reading, or else well above the detection limit. An unstated limit
    is estimated from the smallest readings of the partly detected columns.
    """
    is_read, is_low = np.isfinite(facts.smallest_positive), facts.kinds[LOW] > 0
    least = facts.smallest_positive[is_read & is_low]
    limits = np.where(facts.largest, 2 * facts.largest, np.median(least) if len(least) else 0)
    ceilings = np.where(is_read, (1 + FAR_RANGES) * facts.largest, CLEAR * limits)
    return {name: float(ceilings[at]) for name, at in columns.items() if is_read[at] or is_low[at]}


def check_zeros(
    values: Floats, columns: Sequence[str], labels: pl.Series | None, where: str
) -> None:
    """Ask whether zeros mean "not measured", if they come in blocks far below the other values.

    Scattered zeros, and zeros among small values, are taken as measured.
    """
    named = []
    for at in np.flatnonzero((values == 0).sum(axis=0) >= _FEW_ZEROS).tolist():
        column = values[:, at]
        others = column[abs(column) > 0]
        if len(others) and others.min() > 3 * others.std() and len(np.unique(others)) > _FEW_ZEROS:
            order = slice(None) if labels is None else labels.rank("ordinal").arg_sort().to_numpy()
            is_zero = column[order] == 0
            # The lag-1 autocorrelation of the zeros is above 0.5.
            if (is_zero[1:] & is_zero[:-1]).sum() / is_zero.sum() > (1 + is_zero.mean()) / 2:
                named.append(columns[at])
    if named:
        codes = "0" if named[8:] else ",".join(f"{name}=0" for name in named)
        raise InputError(
            f"{where} has blocks of zeros in {listing(named)}, far below all other values there. "
            f"If 0 means not measured, add {Option('missing', codes)}. If the zeros were measured, "
            f"add {Option('missing', NO_CODES)}."
        )
