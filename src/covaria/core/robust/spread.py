"""Robust measures of location and spread."""

import numpy as np

from covaria.core.moments.folds import by_size
from covaria.core.types import Floats, Integers

# The ratio of a Gaussian's standard deviation to its median absolute deviation.
MAD_TO_DEVIATION = 1.4826
ORDINARY_SHARE = 0.9


def quantiles(values: Floats, share: float = 0.5) -> Floats:
    """Each column's quantile, ignoring NaN. It is many times as fast as `np.nanquantile`."""
    ordered, each = np.array(values.T, order="C"), np.arange(values.shape[1])
    ordered.sort()
    places = np.full(len(each), len(values) - 1)
    if np.isnan(ordered[:, -1]).any():  # NaN sorts last.
        places -= np.count_nonzero(np.isnan(ordered), axis=1)
    below, above = (end(places * share).astype(np.intp) for end in (np.floor, np.ceil))
    return np.asarray((ordered[each, below] + ordered[each, above]) / 2)


def class_medians(values: Floats, codes: Integers) -> Floats:
    """For each row, the medians of its class."""
    medians = np.empty((int(codes.max()) + 1, values.shape[1]))
    # Classes of one size are taken side by side, since there may be many thousands.
    for alike, rows in by_size(codes):
        block = values[rows.T].reshape(rows.shape[1], -1)
        medians[alike] = quantiles(block).reshape(len(alike), -1)
    return medians[codes]


def robust_scores(values: Floats, codes: Integers) -> Floats:
    """Each value's absolute deviation from its class median, over their 90th percentile.

    A missing value scores 0, and so does a column in which that percentile is 0.
    """
    gaps = np.abs(values - class_medians(values, codes))
    units = quantiles(gaps, ORDINARY_SHARE)
    gaps /= np.where(units > 0, units, np.inf)
    return np.fmax(gaps, 0, out=gaps)
