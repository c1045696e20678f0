"""The law of each class's squared distances, from those of its rows when they are left out."""

from typing import NamedTuple

import numpy as np

from covaria.core.covariance.tail import FLaw, law_of_logs
from covaria.core.types import Floats, Integers

# In robust deviations. No row counts as lying farther out than this.
FENCE = 2.7
# A class's own spread counts for as much as that of all classes when it has so many rows.
OWN_SPREAD_ROWS = 10
# The shares of the variance that the upper tail may get; 0 is a chi-square, as Gaussian rows give.
TAIL_SHARES = (0.0, 0.25, 0.5, 0.8, 1.2)
# A heavier tail lets more strangers in, so it must gain this much log-likelihood for each share.
# The least density keeps a few odd rows from deciding that.
TAIL_COST, LEAST_DENSITY = 2.5, 0.01
# By chance, somewhat more of the rows than this level says may fall below it.
CHECKED_LEVEL, LEEWAY = 0.01, 1.5


class LogDistances(NamedTuple):
    """The mean and variance of each class's log squared distances, and the rows behind them."""

    means: Floats
    variances: Floats
    sizes: Integers
    spare: int  # the degrees of freedom of all classes

    @classmethod
    def of(cls, logs: Floats, codes: Integers, class_count: int) -> "LogDistances":
        """Each class keeps its own figures as far as its rows prove them different."""
        residuals, deviation = robust_residuals(logs, codes)
        logs = logs - residuals + residuals.clip(-2 * FENCE * deviation, FENCE * deviation)
        sizes = np.bincount(codes, minlength=class_count)
        means, present = (
            np.bincount(codes, logs, class_count) / sizes.clip(1),
            np.count_nonzero(sizes),
        )
        squares = np.bincount(codes, (logs - means[codes]) ** 2, class_count)
        spare = max(len(logs) - int(present), 1)
        variance, gaps = squares.sum() / spare + 1e-12, means - logs.mean()
        # Rows share the error of their class's mean: those of a pair lie equally far out.
        free = (sizes - 1).clip(0)
        between = max(0.0, (free @ gaps**2 - variance * (present - 1)) / spare)
        means = logs.mean() + gaps * free * between / (free * between + variance)
        return cls(
            means, (squares + OWN_SPREAD_ROWS * variance) / (free + OWN_SPREAD_ROWS), sizes, spare
        )

    def law(self, dimension: int, tail_share: float) -> FLaw:
        """The logarithm of an F variable is the difference of two log chi-squares."""
        variances = np.maximum(self.variances, 2 / dimension)
        # What is unsure about the mean and the variance widens the upper tail.
        doubt = 1 / self.sizes.clip(1) + 2.7 / np.minimum(self.sizes + OWN_SPREAD_ROWS, self.spare)
        parts = (variances * (1 - min(tail_share, 0.8)), variances * (tail_share + doubt))
        return law_of_logs(self.means, *parts)


def fitted_law(
    logs: Floats, codes: Integers, class_count: int, dimension: int, least_share: float
) -> FLaw:
    """The likeliest law, or the next with a heavier tail that rejects few enough of these rows."""
    distances = LogDistances.of(logs, codes, class_count)
    shares = [least_share, *(share for share in TAIL_SHARES if share > least_share)]
    laws = [distances.law(dimension, share) for share in shares]
    merits = [_log_likelihood(law, logs, codes) for law in laws] - TAIL_COST * np.array(shares)
    for law in laws[merits.argmax() :]:
        rejected = (logs > np.log(law.limits(CHECKED_LEVEL))[codes]).sum()
        if rejected <= 1 + LEEWAY * CHECKED_LEVEL * len(logs):
            break
    return law


def _log_likelihood(law: FLaw, logs: Floats, codes: Integers) -> float:
    from scipy.special import betaln

    upper, lower = law.numerators / 2, law.denominators / 2
    odds = logs + np.log(upper / lower / law.scales)[codes]
    densities = upper[codes] * odds - (upper + lower)[codes] * np.logaddexp(0, odds)
    return float(np.logaddexp(densities - betaln(upper, lower)[codes], np.log(LEAST_DENSITY)).sum())


def robust_residuals(logs: Floats, codes: Integers) -> tuple[Floats, float]:
    """About each class's median, and their deviation as the quartiles give it."""
    order, sizes = np.lexsort((logs, codes)), np.bincount(codes)
    starts = (sizes.cumsum() - sizes)[codes]
    middle = logs[order[starts + (sizes[codes] - 1) // 2]] + logs[order[starts + sizes[codes] // 2]]
    residuals = logs - middle / 2
    low, high = np.quantile(residuals, [0.25, 0.75])
    return residuals, float(high - low) / 1.349 or np.inf
