"""Values that stand for "not measured": runs of nines, and zeros that cannot be amounts."""

import numpy as np

from covaria.core.robust.spread import spread_of
from covaria.core.types import Flags, Floats, Integers

# -9, -99.9, 999, 9999.99 and so on. A plain 9 or 99 is too often a measurement.
NINES = np.array(
    [
        sign * (10.0**digits - last)
        for sign, fewest in ((-1, 1), (1, 3))
        for digits in range(fewest, 8)
        for last in (1, 0.1, 0.01)
        if last * 1e7 >= 10.0**digits
    ],
    np.float32,
)
# A code lies this many times a column's range outside it, or is negative where nothing else is.
APART = 2
# A lone negative value lies this many of the usual steps between values below the next.
LONE_STEPS = 10
# A zero that lies this many robust deviations below its class's median is no small amount.
ZERO_DEVIATIONS = 4
# With fewer values than this, a column holds categories or small counts, and 0 is one of them.
LEAST_DISTINCT = 5


def find_codes(values: Floats, codes: Integers, class_count: int) -> tuple[Integers, Floats]:
    """Columns, and for each a value that is a code in it."""
    found = _nines(values) + _lone_negatives(values)
    if found:
        values = np.where(coded(values, *_arrays(found)), np.nan, values)
    return _arrays(found + _zeros(values, codes, class_count))


def coded(values: Floats, columns: Integers, codes: Floats) -> Flags:
    found = np.zeros(values.shape, bool)
    for code in np.unique(codes):
        some = columns[codes == code]
        found[:, some] |= values[:, some] == code
    return found


def _arrays(found: list[tuple[int, float]]) -> tuple[Integers, Floats]:
    return np.array([each[0] for each in found], np.intp), np.array([each[1] for each in found])


@np.errstate(over="ignore")
def is_nines(values: Floats) -> Flags:
    return np.isin(values.astype(np.float32), NINES)


def _distinct(column: Floats) -> Floats:
    return np.unique(column[~np.isnan(column)])


def _nines(values: Floats) -> list[tuple[int, float]]:
    found = []
    ends = is_nines(np.fmin.reduce(values)) | is_nines(np.fmax.reduce(values))
    for column in np.flatnonzero(ends).tolist():
        distinct = _distinct(values[:, column])
        nines = is_nines(distinct)
        if len(rest := distinct[~nines]):
            reach = APART * (rest[-1] - rest[0])
            floor = 0 if rest[0] >= 0 else rest[0] - reach
            apart = nines & ((distinct < floor) | (distinct > rest[-1] + reach))
            found += [(column, code) for code in distinct[apart].tolist()]
    return found


def _lone_negatives(values: Floats) -> list[tuple[int, float]]:
    """A value such as -1 that recurs, well below a column that has no other negative one."""
    lowest, found = np.fmin.reduce(values), []
    if not (lowest < 0).any():
        return []
    counts = np.count_nonzero(values == lowest, axis=0)
    for column in np.flatnonzero((counts > 1) & (counts == (values < 0).sum(axis=0))).tolist():
        steps = np.diff(_distinct(values[:, column]))
        if len(steps) >= LEAST_DISTINCT and steps[0] > LONE_STEPS * np.median(steps):
            found.append((column, float(lowest[column])))
    return found


def _zeros(values: Floats, codes: Integers, class_count: int) -> list[tuple[int, float]]:
    """Zeros far below a column's other values, in rows that have more of the kind."""
    columns = np.flatnonzero(np.fmin.reduce(values) == 0)
    if len(columns) < 2:
        return []
    zeros = values[:, columns] == 0
    others = np.where(zeros, np.nan, values[:, columns])
    # Amounts that reach down toward zero are most likely cut off by a detection limit.
    clear = np.flatnonzero(
        8 * np.fmin.reduce(others) > np.nansum(others, 0) / (~zeros).sum(0).clip(1)
    )
    if len(clear) < 2:
        return []
    columns, zeros, others = columns[clear], zeros[:, clear], others[:, clear]
    spread = spread_of(others, codes, class_count)
    judged = zeros & (spread.counts >= 3)[codes]
    far = judged & (spread.medians > ZERO_DEVIATIONS * spread.deviations)[codes]
    together = far & (np.count_nonzero(far, axis=1) >= 2)[:, None]
    plain = np.flatnonzero(2 * together.sum(axis=0) > np.maximum(judged.sum(axis=0), 2))
    return [
        (int(columns[at]), 0.0) for at in plain if len(_distinct(others[:, at])) >= LEAST_DISTINCT
    ]
