"""Class codes and per-class figures as the columns of a result frame."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from covaria.core.arrays.sampling import scrambled
from covaria.core.types import Floats, Integers, Labels
from covaria.core.wording import natural_order

# A spreadsheet has 16,384 columns.
MOST_CLASS_COLUMNS, MOST_DISTANCE_COLUMNS = 1000, 10_000


def looked_up(texts: Sequence[object] | Labels, codes: Integers) -> pl.Series:
    """The code -1 gives an empty cell."""
    used = np.flatnonzero(np.bincount(codes + 1, minlength=1)) - 1
    found = [None if code < 0 else str(texts[code]) for code in used.tolist()]
    return pl.Series(found, dtype=pl.String).gather(used.searchsorted(codes))


def by_class(
    name: str, classes: Labels, table: Callable[[], Floats], most: int = MOST_CLASS_COLUMNS
) -> dict[str, Floats]:
    if len(classes) > most:
        return {}
    columns = np.asfortranarray(table())
    return {f"{name}_{classes[code]}": columns[:, code] for code in natural_order(classes)}


def misfit_columns(names: Sequence[str], blamed: Integers, foreign: Labels | None) -> pl.Series:
    """What was detected in a row and in no reference, or else the columns that put it outside."""
    columns = [looked_up(names, column) for column in blamed.T]
    cells = pl.select(pl.concat_str(columns, separator=", ", ignore_nulls=True)).to_series()
    if foreign is not None:
        cells = pl.Series(foreign).replace("", None).fill_null(cells)
    return cells.replace("", None)


def joined_lists(classes: Labels, rows: Integers, codes: Integers, count: int) -> pl.Series:
    """Each of `count` rows' classes as one cell. `rows` and `codes` are pairs, sorted by row."""
    pairs = pl.DataFrame({"row": rows, "name": looked_up(classes, codes)}).set_sorted("row")
    lists = pairs.group_by("row", maintain_order=True).agg("name")
    places = pl.repeat(None, count, dtype=pl.UInt32, eager=True)
    return lists["name"].list.join("; ").gather(places.scatter(lists["row"], np.arange(len(lists))))


def worded_lists(
    classes: Labels,
    rows: Integers,
    codes: Integers,
    kinds: Integers,
    wording: Callable[[list[str], int], str],
    most: int,
) -> pl.Series:
    """The wording of each row's classes and its kind. Each distinct case is worded once.

    The wording may depend on the number of classes, and on the first `most` of them.
    """
    counts = np.bincount(rows, minlength=len(kinds))
    starts, keys = counts.cumsum() - counts, scrambled(kinds + 8 * counts, 0)
    for rank in range(most):
        has_more = counts > rank
        keys[has_more] = scrambled(keys[has_more] + codes[starts[has_more] + rank].astype("u8"), 0)
    _, firsts, case_of = np.unique(keys, return_index=True, return_inverse=True)
    names = classes.astype(str)
    cases = ((names[codes[starts[row] :][: counts[row]]].tolist(), kinds[row]) for row in firsts)
    return pl.Series([wording(*case) or None for case in cases], dtype=pl.String).gather(case_of)
