"""Goodness of fit of held-out distances to their theoretical distribution."""

import numpy as np

from covaria.core.covariance.tail import Law
from covaria.core.types import Floats, Integers

# The distribution is rejected if one of the tests has a p-value below this.
LEVEL = 0.001
TAIL_LEVELS = np.array([0.01, 0.001])


def is_contradicted(law: Law, codes: Integers, distances: Floats, weights: Floats) -> bool:
    """Test the normal scores of the distances' p-values.

    There are chi-square tests of the class means and of the variance, and a binomial test of the
    count in the far tail.
    """
    from scipy.special import bdtrc, chdtrc, ndtri

    if len(codes) < 2:
        return False
    distances, codes, weights = _distinct(distances, codes, weights)
    sizes = np.bincount(codes, weights)
    total, present = sizes.sum(), sizes > 0
    typicalities = law.typicality(distances, codes)
    scores = ndtri(typicalities.clip(LEVEL, 1 - LEVEL))
    sums = np.bincount(codes, weights * scores)[present]
    of_means = chdtrc(present.sum(), (sums**2 / sizes[present]).sum())
    of_variance = chdtrc(total, weights @ scores**2)
    beyond = np.floor(weights @ (typicalities[:, None] < TAIL_LEVELS) + 1e-9)
    of_tail = bdtrc(beyond - 1, round(total) + 1, TAIL_LEVELS).min()
    return bool(min(of_means, of_variance, 1 - of_variance, of_tail) < LEVEL)


def _distinct(values: Floats, codes: Integers, weights: Floats) -> tuple[Floats, Integers, Floats]:
    """Merge equal distances, as of duplicates. Weights sum to Kish's effective sample size."""
    order = np.lexsort((values, codes))
    values, codes = values[order], codes[order]
    is_new = (np.diff(values) > 1e-7 * values[1:]) | (codes[1:] != codes[:-1])
    starts = np.flatnonzero(np.append(True, is_new))
    weights = np.add.reduceat(weights[order], starts)
    return values[starts], codes[starts], weights * (weights.sum() / (weights @ weights))
