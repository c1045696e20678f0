"""Find columns of pure rounding noise, such as the unused dimensions of an embedding.

Standardising would magnify them to the size of the real columns. A small column may just have other
units, so the rule applies only where nearly all columns share one scale.
"""

import numpy as np

from covaria.core.types import Flags, Floats

# Columns share a scale if this many of them, and this share, lie within this factor of the median.
LEAST_ALIKE, ALIKE_SHARE, ALIKE_FACTOR = 100, 0.9, 10
# Beside that scale, a column this small is within a hundred roundings of float32.
NEGLIGIBLE = 1e-5
# It is kept even so if its F ratio is this many times that of any other column.
OUTSTANDING = 4


def stand_in_spreads(counts: Floats, means: Floats, squares: Floats) -> Floats | None:
    """The median column's SD for each negligible column, and 0 for the rest. None if there is none.

    `means` has a row for each class, and `squares` are the sums of squared deviations from them.
    """
    if means.shape[1] < LEAST_ALIKE:
        return None
    shares = counts / counts.sum()
    within, mean = squares.sum(axis=0) / counts.sum(), shares @ means
    if (within + mean**2).min() > NEGLIGIBLE**2 * within.max():
        return None
    between = shares @ (means - mean) ** 2
    spreads = np.sqrt(within + between)
    usual = np.median(spreads)
    alike = (spreads > usual / ALIKE_FACTOR) & (spreads < usual * ALIKE_FACTOR)
    if alike.sum() < max(LEAST_ALIKE, ALIKE_SHARE * len(alike)):
        return None
    negligible = np.hypot(spreads, mean) < NEGLIGIBLE * usual
    if len(counts) > 1:
        with np.errstate(all="ignore"):
            ratios = between / within
        negligible &= ~(ratios > OUTSTANDING * ratios[alike].max())
    return usual * negligible if negligible.any() else None


def describe_negligible(columns: Flags) -> str:
    count = columns.sum()
    subject = "1 column was" if count == 1 else f"{count} columns were"
    return f"{subject} zero but for rounding, and counted as constant."
