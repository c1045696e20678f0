"""Numeric columns that are not measurements. A name suggests a role, and the values confirm it."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.types import Floats
from covaria.tables import hints, names
from covaria.tables.cells import is_dates
from covaria.tables.chunk import Chunk
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.labels import LabelCodes

COUNTER, IDENTIFIER, DATE, POSITION = "a row counter", "an identifier", "a date", "a position"

# With fewer rows, a measurement may run 1, 2, 3 by chance or by design.
_ROWS_TO_COUNT, _ROWS_TO_COUNT_UNNAMED = 20, 8
_LEAST_NUMBERS = 10  # Fewer distinct numbers may be the levels of an experiment.
_DWARFING = 1000  # Distinct integers with this many times any other range are ids.
_GLANCE, _MOST_CODES, _MOST_NAME_COLUMNS = 64, 4, 30
_RESULT = re.compile(r"(probability|typicality)(_.+)?|nearest|given|proposal|verdict|runner_up")
_OF_THE_LAB = re.compile(r"(?i)(?<![a-z])(?:lab|room|standard|drift|blank|batch|run|day)(?![a-z])")
# The largest magnitude that a column with each hint can have.
_NO_MEASUREMENTS = {"latitude": 90, "longitude": 360, "height": 30_000, "tag": np.inf}
_MAY_BE_LENGTH = ("long", "longitud")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


class Reason(NamedTuple):
    """Why a column is not a feature."""

    what: str
    is_sure: bool = False  # Otherwise the column may be a measurement after all.


def roles_of(columns: Sequence[str], values: Floats, facts: Facts) -> dict[str, Reason]:
    """The numeric columns that are counters, ids, dates, positions or instrument settings."""
    if not values.size:
        return {}
    hinted = {name: hints.hint(name) for name in compress(columns, facts.is_numeric)}
    is_whole = _is_whole(values)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    steps = abs(np.diff(values[:_GLANCE], axis=0))
    is_steady = 2 * (steps == 1).sum(axis=0) >= len(steps)
    is_even = (high - low >= _LEAST_NUMBERS - 1) & (len(values) % (high - low + 1) == 0)
    may_count = is_whole & (is_steady | is_even | (low > 1e7))
    spectral = sum(name[:1].isdigit() or bool(hints.element_of(name)) for name in list(hinted)[:99])
    is_spectrometry = 3 * spectral >= min(len(hinted), 99)
    found: dict[str, Reason] = {}
    cells: dict[str, Floats] = {}
    for at, name in enumerate(columns):
        hint = hinted.get(name)
        if hint is None or hint == "quantity" or not (hint or may_count[at]):
            continue
        cells[name] = values[~np.isnan(values[:, at]), at]
        whole = bool(is_whole[at]) or at in facts.first_word
        if len(cells[name]) and (role := _role(name, cells[name], whole, is_spectrometry, not at)):
            found[name] = role
    spans = np.where([name in hinted and name not in found for name in columns], high - low, 0)
    *others, widest = np.argsort(np.nan_to_num(spans))
    if others[1:] and 0 < _DWARFING * spans[others[-1]] < spans[widest] and is_whole[widest]:
        distinct = len(np.unique(values[:, widest]))
        if distinct > max(0.9 * len(values), _LEAST_NUMBERS) and not _is_measured(columns[widest]):
            found[columns[widest]] = Reason(IDENTIFIER)
    # The coordinates of points along a line may count up too.
    if {"x", "y"} <= {hints.hint(name) for name in hinted if not facts.labels or name.islower()}:
        found = {name: role for name, role in found.items() if hinted[name] not in ("x", "y", "z")}
    return found | dict.fromkeys(_positions(cells, columns) if cells else (), Reason(POSITION))


def _is_measured(name: str) -> bool:
    return bool(hints.hint(name) == "quantity" or hints.element_of(name) or hints.unit_of(name))


def _is_whole(values: Floats) -> NDArray[np.bool_]:
    """Which columns hold whole numbers only. The first rows rule most out."""
    flags = np.ravel(~(np.floor(first := values[:_GLANCE]) < first).any(axis=0))
    flags[flags] = ~(np.floor(rest := values[:, flags]) < rest).any(axis=0)
    return flags


def _role(
    name: str, cells: Floats, whole: bool, is_spectrometry: bool, is_first: bool
) -> Reason | None:
    hint, low, high = hints.hint(name), cells.min(), cells.max()
    # Dates are stored as 20240131, as a spreadsheet's days since 1900, or as seconds since 1970.
    is_compact = whole and all(_COMPACT_DATE.fullmatch(f"{end:.0f}") for end in (low, high))
    if is_compact or (hint == "date" and (20_000 < low <= high < 60_000 or low > 1e8)):
        return Reason(DATE, hint == "date")
    if hint == "year" and whole and 1500 <= low <= high <= 2200:
        return Reason("a year")
    if hint == "setting" and is_spectrometry and _has_presets(cells):
        return Reason("an instrument's setting")
    if whole and hint != "axis" and (counter := _counter(name, cells, is_first)):
        return counter
    # With decimals, "ID" may be an inner diameter, and "probe" or "object" a reading.
    is_sample = hint == "sample" and names.key(name) not in ("id", "probe", "object")
    if is_sample or (whole and hint == "sample"):
        return Reason(IDENTIFIER, is_sure=whole)
    if whole and hint == "tag":
        # Codes start at 0 or 1, are long, or never repeat. Other integers may be counts.
        is_code = low <= 1 or low >= 10_000 or len(np.unique(cells)) in (1, len(cells))
        return Reason(IDENTIFIER, is_sure=is_code)
    return None


def _counter(name: str, cells: Floats, is_first: bool) -> Reason | None:
    """A counter steps by one, perhaps restarting, or has each number of a range equally often."""
    steps, span = np.diff(cells), np.ptp(cells)
    restarts = (steps < -1) & np.isin(cells[1:], (0, 1))
    counting = max(((steps == 1) | restarts).sum(), (steps == -1).sum())
    is_exact = counting == len(steps) > 0
    from_one = is_exact and cells.min() in (0, 1)
    # I, K, N and NO are also things that labs measure.
    is_long = len(cells) > 3 and name not in ("I", "K", "N", "NO")
    if hints.hint(name) in hints.NUMBERING and (from_one or (is_exact and is_long)):
        return Reason(COUNTER, is_sure=True)
    if from_one and is_first and names.is_unnamed(name) and len(cells) >= _ROWS_TO_COUNT_UNNAMED:
        return Reason(COUNTER, is_sure=True)
    repeats = np.unique_counts(cells).counts
    is_even = len(repeats) == span + 1 >= _LEAST_NUMBERS and repeats.min() == repeats.max()
    # A sorted measurement steps by one too, but then it also has ties.
    is_counting = counting >= (0.5 if repeats.max() == 1 else 0.9) * len(steps)
    if len(cells) >= _ROWS_TO_COUNT and span > 1 and (is_even or is_counting):
        return Reason(COUNTER, hints.names_tag(name) or bool((steps == 1).all()))
    return None


def _has_presets(cells: Floats) -> bool:
    """Whether the values lie within 10% of a few levels, as preset counting times do."""
    ordered = np.sort(cells)
    levels = np.split(ordered, np.flatnonzero(np.diff(ordered) > 0.1 * abs(ordered[1:])) + 1)
    return len(levels) <= _MOST_CODES and all(np.ptp(each) <= 0.1 * each[-1] for each in levels)


def _positions(cells: Mapping[str, Floats], columns: Sequence[str]) -> list[str]:
    """The columns of a position: a pair of coordinates in range, and any height with them."""
    is_map = 2 * sum(name[:1].isdigit() for name in columns) > len(columns)  # Spectra at x, y.

    def axis(hint: str, most: float = np.inf) -> list[str]:
        named = (name for name in cells if hints.hint(name) == hint)
        return [name for name in named if abs(cells[name]).max(initial=0) <= most]

    plane = [[name for name in axis(hint) if is_map or hints.names_place(name)] for hint in "xy"]
    pairs = filter(all, ([axis("latitude", 90), axis("longitude", 360)], plane))
    found = [name for pair in pairs for named in pair for name in named]
    return found + axis("z") + axis("height") if found else []


def give_aways(
    columns: Sequence[str], values: Floats, labels: Sequence[LabelCodes]
) -> dict[str, Reason]:
    """Columns that would leak the class: named as a place or code, and nearly constant in each."""
    found = {}
    for at, (name, hint) in enumerate(zip(columns, map(hints.hint, columns), strict=True)):
        most = hint and _NO_MEASUREMENTS.get(hint, np.inf if hints.names_place(name) else 0)
        if not most or name.lower() in _MAY_BE_LENGTH:
            continue
        classes = pl.concat(each.series({}) for each in labels)
        table = pl.DataFrame({"label": classes, "cell": values[:, at]}).fill_nan(None).drop_nulls()
        cell, freedom = pl.col("cell"), len(table) - table["label"].n_unique()
        within, total, size = table.select(
            within=((cell - cell.mean().over("label")) ** 2).sum(),
            total=cell.var(),
            size=cell.abs().max(),
        ).row(0)
        is_code = hint != "tag" or _is_whole(values[:, [at]])[0]
        if freedom > 1 and 2 * within / freedom < total and size <= most and is_code:
            found[name] = Reason("a place or code that gives the class away")
    return found


def may_be_no_measurement(name: str, cells: Floats, class_count: int) -> bool:
    """Whether a column may be bookkeeping: by its name, or by having few values per class."""
    is_named = hints.hint(name) not in ("", "quantity") or _OF_THE_LAB.search(name)
    return bool(is_named) or len(np.unique(cells)) <= min(_MOST_CODES * class_count, len(cells) / 4)


def unlike_measurements(columns: Sequence[str], values: Floats) -> list[str]:
    """The features that may be codes, serial numbers or uncertainties, by values or name."""
    is_whole = _is_whole(values)
    found = []
    for at, name in enumerate(columns if len(columns) < _GLANCE**2 else ()):
        cells = np.unique(values[: _GLANCE**2, at]) if is_whole[at] else np.empty(0)
        is_code = 1 < len(cells) <= min(_MOST_CODES, len(values) / 4)
        is_serial = len(cells) == min(len(values), _GLANCE**2) and cells[0] >= 1e5
        is_named = hints.is_spread(name) or (is_whole[at] and hints.hint(name) in ("count", "tag"))
        if is_named or is_code or (is_serial and not _is_measured(name)):
            found.append(name)
    # If most columns look like codes, they are the measurements.
    return found if 5 * len(found) <= 4 * len(columns) and not is_whole.all() else []


def results(columns: Sequence[str]) -> dict[str, str]:
    """The columns that Covaria added, if this table is one of its own results."""
    if not {"probability", "typicality"} <= set(columns):
        return {}
    return {name: "a result of Covaria" for name in columns if _RESULT.fullmatch(name)}


def copies_label(column: int, facts: Facts, respell: Mapping[str, str]) -> bool:
    """Whether the column's values correspond one to one to the classes."""
    pairs = {(respell.get(k, k), value) for k, value in facts.by_class[column].items()}
    classes, values = {k for k, _ in pairs}, {value for _, value in pairs}
    is_pairing = len(pairs) == len(classes) == len(values) > 1
    every_class = len(classes) == len(facts.labels) - len(respell)
    return is_pairing and every_class and facts.reference_rows >= len(classes) + 4


def find_id(
    chunks: Sequence[Chunk], columns: Sequence[str], numeric: Collection[str]
) -> str | None:
    """The column, of these, that best identifies the rows."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        text = pl.concat(chunk.text(name) for chunk in chunks)
        cells = text.drop_nulls()
        filled = len(cells) >= 0.9 * len(text) > 0
        unique = filled and cells.n_unique() == len(cells) and not is_dates(cells)
        return filled and hints.hint(name) == "sample", unique, unique and name not in numeric

    ranks = {name: rank(name) for name in columns[:_MOST_NAME_COLUMNS]}
    best = max(ranks, key=ranks.__getitem__, default=None)
    return best if best is not None and any(ranks[best]) else None
