"""Each class's median and robust deviation in each column, and scores that allow for skew."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.lazy import cached_property
from covaria.core.types import Flags, Floats, Integers

MAD_TO_DEVIATION = 1.4826
# A class's deviation leans on that of all classes as if on so many rows.
BORROWED_ROWS = 10
# A twentieth of a Gaussian column lies above 1.64 deviations. Above this, the column is skewed.
SKEWED = 2.0
# Fewer cells than this cannot show that a column is not.
SYMMETRY_CELLS = 60


@dataclass(frozen=True, eq=False)
class Spread:
    """For each class and column. `at` is the rows' codes, or the codes and columns of cells."""

    counts: Integers
    medians: Floats
    deviations: Floats  # infinite where there is no spread to judge by
    skewed: Flags  # for each column

    @cached_property
    def bends(self) -> Floats:
        """The deviation as a share of the median, where ratios are the scale; elsewhere tiny."""
        with np.errstate(all="ignore"):
            ratios = self.deviations / self.medians
        return np.where(self.skewed & (ratios > 0) & (ratios < np.inf), ratios, 1e-30)

    def plain(self, values: Floats, at: Any) -> Floats:
        """Deviations from the class's median."""
        return np.asarray((values - self.medians[at]) / self.deviations[at])

    def eased(self, plain: Floats, at: Any) -> Floats:
        """The same; but above the median of a skewed column, on the scale of logarithms."""
        if not self.skewed.any():
            return plain
        bends = self.bends[at]
        return np.asarray(np.minimum(plain, 0) + np.log1p(np.maximum(plain, 0) * bends) / bends)


def quantiles(values: Floats, share: float = 0.5) -> Floats:
    """Of each column's measured cells. It is many times as quick as `np.nanquantile`."""
    ordered, each = np.array(values.T, order="C"), np.arange(values.shape[1])
    ordered.sort()
    counts: Any = len(values)
    if np.isnan(ordered[:, -1]).any():
        counts -= np.count_nonzero(np.isnan(ordered), axis=1)
    place = (counts - 1) * share
    below, above = np.floor(place).astype(np.intp), np.ceil(place).astype(np.intp)
    return np.asarray((ordered[each, below] + ordered[each, above]) / 2)


@np.errstate(all="ignore")
def spread_of(values: Floats, codes: Integers, class_count: int) -> Spread:
    medians, own = np.full((2, class_count, values.shape[1]), np.nan)
    counts = np.zeros(medians.shape, np.intp)
    sizes, order = np.bincount(codes, minlength=class_count), np.argsort(codes)
    starts = sizes.cumsum() - sizes
    # Classes of one size are taken side by side, since there may be many thousands.
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        block = values[order[starts[alike] + np.arange(size)[:, None]]].reshape(size, -1)
        middles = quantiles(block)
        counts[alike] = (size - np.isnan(block).sum(axis=0)).reshape(len(alike), -1)
        medians[alike] = middles.reshape(len(alike), -1)
        own[alike] = quantiles(np.abs(block - middles)).reshape(len(alike), -1)
    freedom = np.where(own > 1e-12 * np.abs(medians), counts - 1, 0)
    own = np.where(freedom, own * counts / freedom, 0) * MAD_TO_DEVIATION
    total = np.maximum(freedom.sum(axis=0), 1)
    has_origin = 20 * (values < 0).sum(axis=0) < total
    # In amounts of something, a class with more of it usually varies more.
    units = np.where(has_origin & (np.fmin.reduce(medians) > 0), medians, 1)
    pooled = np.nansum(freedom * own / units, axis=0) / total * units
    blended = (freedom * own + BORROWED_ROWS * pooled) / (freedom + BORROWED_ROWS)
    # Where most of a class has one value, the rest say nothing of how far it may reach.
    deviations = np.where(freedom, blended * (1 + 3 / total), np.inf)
    upper = quantiles((values - medians[codes]) / deviations[codes], 0.95)
    skewed = has_origin & ((total < SYMMETRY_CELLS) | (upper > SKEWED))
    return Spread(counts, medians, deviations, skewed)
