"""The minimum covariance determinant: the mean and covariance of the tightest share of the rows.

Concentration steps (Rousseeuw and Van Driessen, 1999) run from many starts at once on a sample,
and from the best of them on all rows. Some starts are random, and some are deterministic, in the
manner of Hubert, Rousseeuw and Verdonck (2012), since in many columns a random one is seldom free
of outliers.
"""

from typing import NamedTuple

import numpy as np

from covaria.core.robust.spread import MAD_TO_DEVIATION, quantiles
from covaria.core.types import Flags, Floats

SAMPLE_ROWS, ROWS_PER_COLUMN = 1000, 10
# Random starts are as many as this many multiply-adds a step allow, within these bounds.
START_OPERATIONS, LEAST_STARTS, MOST_STARTS = 4e6, 5, 500
FINALISTS, MOST_STEPS = 5, 100
# On standardised columns. It lets rows that lie exactly in a plane win, without a singular matrix.
RIDGE = 1e-12
# Reweighting drops the rows whose chi-square p-value is below this.
TRIMMED = 0.025


class RobustEstimate(NamedTuple):
    location: Floats
    covariance: Floats  # of the supporting rows, divided by their count
    support: Flags
    distances: Floats  # squared, of every row


def consistency(width: int, share: float) -> float:
    """The consistency factor for the covariance of the innermost `share` of Gaussian rows."""
    from scipy.special import chdtr, chdtri

    return float(share / chdtr(width + 2, chdtri(width, 1 - share)))


def tightest(values: Floats, size: int, random: np.random.Generator) -> Flags:
    """The `size` rows whose covariance has the least determinant that the search finds."""
    count, width = values.shape
    if size >= count:
        return np.ones(count, bool)
    scores = values - quantiles(values)
    units = quantiles(np.abs(scores)) * MAD_TO_DEVIATION
    scores /= np.where(units > 0, units, np.abs(scores).mean(axis=0).clip(1e-300))
    most = max(SAMPLE_ROWS, ROWS_PER_COLUMN * width)
    sample = scores if count <= most else scores[random.choice(count, most, replace=False)]
    kept = -(-size * len(sample) // count)
    distances, volumes = _concentrate(sample, _starts(sample, random), kept, 2)
    distances = distances[np.argsort(volumes)[: FINALISTS * (1 + 3 * (len(volumes) > 100))]]
    distances, volumes = _concentrate(sample, distances, kept, MOST_STEPS if count <= most else 4)
    distances = distances[[volumes.argmin()]]
    if count > most:
        distances = _measured(scores, sample[np.argsort(distances)[:, :kept]])[0]
        distances = _concentrate(scores, distances, size, MOST_STEPS)[0]
    support = np.zeros(count, bool)
    support[np.argpartition(distances[0], size - 1)[:size]] = True
    return support


def estimate(values: Floats, support: Flags, centred: bool = False) -> RobustEstimate:
    """The mean and covariance of the `support`. `centred` fixes the location at 0."""
    location = np.zeros(values.shape[1]) if centred else values[support].mean(axis=0)
    deviations = values - location
    inside = deviations[support]
    covariance = inside.T @ inside / len(inside)
    units = np.sqrt(covariance.diagonal())
    units = np.where(units > 0, units, np.abs(deviations).mean(axis=0).clip(1e-150))
    sphered = deviations @ (_maps(covariance / units / units[:, None]) / units).T
    return RobustEstimate(location, covariance, support, np.vecdot(sphered, sphered))


def reweighted(values: Floats, distances: Floats, centred: bool = False) -> RobustEstimate:
    """The reweighted MCD: a consistent estimate from the rows that `distances` accept."""
    from scipy.special import chdtri

    width = values.shape[1]
    kept = distances < max(chdtri(width, TRIMMED), np.partition(distances, 1)[1] * (1 + 1e-9))
    location, covariance, support, distances = estimate(values, kept, centred)
    factor = consistency(width, 1 - TRIMMED)
    return RobustEstimate(location, covariance * factor, support, distances / factor)


def _maps(covariances: Floats) -> Floats:
    ridge = RIDGE * np.maximum(1, covariances.diagonal(0, -1, -2))[..., None]
    return np.linalg.inv(np.linalg.cholesky(covariances + ridge * np.eye(covariances.shape[-1])))


def _measured(scores: Floats, subsets: Floats) -> tuple[Floats, Floats]:
    """For a stack of subsets: every row's squared distance, and half the log-determinant."""
    size = subsets.shape[1]
    means = np.full((1, size), 1 / size) @ subsets
    subsets -= means
    maps = _maps(subsets.mT @ subsets / size)
    sphered = maps @ scores.T
    sphered -= maps @ means.mT
    return np.einsum("sji,sji->si", sphered, sphered), -np.log(maps.diagonal(0, 1, 2)).sum(axis=1)


def _concentrate(scores: Floats, distances: Floats, size: int, steps: int) -> tuple[Floats, Floats]:
    """C-steps: refit to the `size` nearest rows until no determinant falls."""
    volumes = np.full(len(distances), np.inf)
    for _ in range(steps):
        nearest, before = np.argpartition(distances, size - 1)[:, :size], volumes
        distances, volumes = _measured(scores, scores.take(nearest, axis=0))
        if (volumes > before - 0.1 / size).all():
            break
    return distances, volumes


def _starts(scores: Floats, random: np.random.Generator) -> Floats:
    """Every row's squared distance under each starting estimate."""
    count, width = scores.shape
    lengths = np.sqrt(np.vecdot(scores, scores))
    inner = scores[lengths <= np.median(lengths)]
    ranks = scores.argsort(axis=0).argsort(axis=0) - (count - 1) / 2
    guesses = [lengths**2]
    for bounded in (np.tanh(scores), ranks, scores / lengths.clip(1e-300)[:, None], inner):
        turned = scores @ np.linalg.eigh(bounded.T @ bounded)[1]
        turned -= quantiles(turned)
        turned /= quantiles(np.abs(turned)).clip(RIDGE)
        guesses.append(np.vecdot(turned, turned))
    starts = int(
        np.clip(START_OPERATIONS / (count * width * (width + 4)), LEAST_STARTS, MOST_STARTS)
    )
    chosen = random.random((starts, count)).argpartition(min(width, count - 1))[:, : width + 1]
    return np.vstack([guesses, _measured(scores, scores[chosen])[0]])
