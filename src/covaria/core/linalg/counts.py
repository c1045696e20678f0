"""How many axes to keep: a given count, a share of the variance, or Minka's estimate."""

from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.eigen import EPSILON
from covaria.core.types import Floats

Wanted: TypeAlias = int | float | None


def as_count(wanted: Any) -> int | None:
    """None for anything but a whole number."""
    is_whole = isinstance(wanted, (int, Integral)) and not isinstance(wanted, bool)
    return int(wanted) if is_whole else None


def check_wanted(wanted: Wanted) -> None:
    if wanted is None or (as_count(wanted) or 0) >= 1:
        return
    if not (isinstance(wanted, Real) and 0 < float(wanted) < 1):
        raise InputError(
            "The number of components must be a count from 1 up, or a share of the variance "
            f"between 0 and 1, not {wanted!r}."
        )


def is_share(wanted: Wanted) -> bool:
    return wanted is not None and wanted < 1


def fewest_reaching(variances: Floats, amount: float) -> int:
    """The fewest leading variances whose sum is at least `amount`, up to rounding."""
    return min(int(np.searchsorted(variances.cumsum(), amount * (1 - 1e-12))) + 1, len(variances))


def count_kept(variances: Floats, wanted: int | float) -> int:
    """How many of the descending variances a count or a share asks for."""
    if is_share(wanted):
        return fewest_reaching(variances, wanted * float(variances.sum()))
    return min(int(wanted), len(variances))


def likeliest_count(spectrum: Floats, size: float, width: int) -> int:
    """The count from 1 to `width - 1` with the greatest evidence under probabilistic PCA.

    The evidence is the likelihood integrated over the axes and their variances, by a Laplace
    approximation: Minka, Automatic choice of dimensionality for PCA, NIPS 2000, 598-604.
    """
    from scipy.special import gammaln

    if size < width:
        raise InputError(
            f"n_components='mle' is only supported if n_samples >= n_features, but there are "
            f"{size:g} rows of {width} columns. Give a count or a share."
        )
    most = min(int(np.count_nonzero(spectrum)), width - 1)
    if most <= 1:
        return 1
    values, counts = spectrum / spectrum[0], np.arange(1, most + 1)
    dropped = width - counts
    noises = np.maximum(values[::-1].cumsum()[::-1][counts] / dropped, EPSILON**2)

    def log_gaps(larger: Floats, smaller: Floats) -> float:
        return float(np.log(np.maximum(larger - smaller, EPSILON * larger)).sum())

    # The Hessian has a factor for each pair of a kept axis and a later one.
    inverses = 1 / values[:most]
    later = np.cumsum([log_gaps(values[at], values[at + 1 :]) for at in range(most)])
    kept = np.cumsum([log_gaps(inverses[at], inverses[:at]) for at in range(most)])
    to_noise = dropped * [log_gaps(1 / noises[at], inverses[: at + 1]) for at in range(most)]
    halves = (dropped + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    fit = -size / 2 * (np.log(values[:most]).cumsum() + dropped * np.log(noises))
    parameters = counts * width - counts * (counts - 1) / 2
    evidence = prior + fit + parameters / 2 * np.log(2 * np.pi / size)
    return int(counts[np.argmax(evidence - (later + kept + to_noise) / 2)])
