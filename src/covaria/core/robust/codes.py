"""Detect missing-value codes, such as -999, from the values of a table."""

import numpy as np

from covaria.core.types import Flags, Floats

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
# A code lies this many of its column's ranges outside it, or is negative where nothing else is.
APART = 2


@np.errstate(over="ignore")
def is_nines(values: Floats) -> Flags:
    return np.isin(values.astype(np.float32), NINES)


def find_codes(values: Floats) -> Floats:
    """A row for each code that some column reveals, with NaN in the columns where it is none.

    A code is a run of nines, or a whole negative number that recurs, and lies apart from the rest
    of its column. Once revealed, it holds in every column that it would lie apart from.
    """
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    ends = np.concatenate([lowest, highest])
    suspects, revealed = ends[is_nines(ends)], []
    if (whole := (lowest < 0) & (lowest % 1 == 0)).any():
        recurs = np.count_nonzero(values[:, whole] == lowest[whole], axis=0) > 1
        suspects = np.append(suspects, lowest[whole][recurs])
    if len(suspects):
        is_suspect = is_nines(values)
        suspects = np.union1d(suspects, values[is_suspect])
        rest = np.where(
            is_suspect | (whole & (values == lowest) & np.isin(lowest, suspects)), np.nan, values
        )
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        for code in suspects:
            is_apart = (code < low - APART * (high - low)) | (code > high + APART * (high - low))
            # Among amounts a negative value is a code, but among whole scores it may be one.
            is_apart |= (code < 0) & (low >= 0) & (is_nines(code) | (rest % 1 > 0).any(axis=0))
            # Among other negative values, such as isotope ratios, -9.9 may well be measured.
            counts = np.count_nonzero(values == code, axis=0)
            is_plausible = (abs(code) < 100) & (low < 0) & ((code > high) | (counts == 1))
            if (is_apart & ~is_plausible & (counts > 0)).any():
                revealed.append(np.where(is_apart & (high > low), code, np.nan))
    return np.reshape(revealed, (-1, values.shape[1]))


def coded(values: Floats, codes: Floats) -> Flags:
    """The cells that hold one of the `codes` that `find_codes` gave."""
    found = np.zeros(values.shape, bool)
    for code in codes:
        found |= values == code
    return found
