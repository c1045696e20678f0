"""Each column's scale, and its relevance to the classes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.span import column_statistics
from covaria.core.types import Floats
from covaria.models.tuning.validation_set import ValidationSet

# An uninformative column keeps this share of an average column's weight.
IDLE_WEIGHT = 0.5
LEAST_WITHIN = 1e-3


class Units(NamedTuple):
    inverse_scales: Floats  # 0 for a constant column
    relevance: Floats  # further factors, which favour the columns that separate the classes
    scarcity: float  # 2 * columns / samples, capped at 1


def units_of(values: Floats, validation: ValidationSet) -> Units:
    """Scale by the within-class SD, discounting the class differences that chance would give.

    In a wide table, some columns separate the classes by chance alone. Weighting those up would
    leak the labels of the held-out rows, and make noise look like signal.
    """
    counts, means, squares = column_statistics(replace(validation.rows, values=values))
    centre = means[0] + counts @ (means - means[0]) / counts.sum()
    between = counts @ (means - centre) ** 2
    total = between + squares.sum(axis=0)
    varies = total > (4 * EPSILON * centre) ** 2 * counts.sum()
    if not varies.any():
        raise InputError("Every column is constant, so nothing tells the classes apart.")
    total = np.where(varies, total, np.inf)
    count, width, rivals = validation.sample_count, int(varies.sum()), len(counts) - 1
    scarcity = min(1.0, 2 * width / count)
    # Laurent and Massart's bound, which the share between the classes seldom passes by chance.
    rarity = np.log(width) / 2 * scarcity
    chance = (rivals + 2 * np.sqrt(rivals * rarity) + 2 * rarity) / max(count - 1, 1)
    proven = (between / total - chance).clip(0) / max(1 - chance, 1e-9)
    variances = total / counts.sum() * (1 + LEAST_WITHIN - proven)
    # A column that nearly always has one value would otherwise be all outliers.
    ends = np.maximum(*((values == end).sum(axis=0) for end in (values.min(0), values.max(0))))
    variances *= (len(values) / (len(values) + 1 - ends)) ** scarcity
    relevance = proven + IDLE_WEIGHT * (proven.sum() / width + rivals / count)
    return Units(variances**-0.5, np.sqrt(relevance), scarcity)
