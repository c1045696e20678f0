"""Score every setting of the two dials on held-out rows, and choose among them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.metric import covariances_of, fit_metric
from covaria.core.covariance.space import Space, space_of
from covaria.core.linalg.whitening import mean_variances
from covaria.core.moments.moments import Moments
from covaria.core.types import Flags, Floats, Integers
from covaria.models.priors import Priors, priors_for
from covaria.models.rda.temperature import HeldOutOdds

# Settings whose losses differ by less than this part of one row's are tied.
TIE_ROWS = 0.25
# In nats a row. Amounts that fit this much alike, as all do on one column, differ only by rounding.
SAME_FIT = 1e-7
TYPICAL_MARGIN = 20.0
# A fold keeps about this many scores of each setting, from which to find the temperature.
KEPT_ODDS = 5000

Amounts: TypeAlias = Sequence[str | float]


class Trial(NamedTuple):
    """For held-out rows by poolings by shrinkages."""

    weights: Floats
    losses: Floats  # Brier's score
    misfits: Floats  # minus the log density under the row's own class


def try_grid(
    training: Moments, rows: Rows, priors: Priors, poolings: Sequence[float], amounts: Amounts
) -> tuple[Trial, HeldOutOdds] | None:
    """Also gives the odds of some of the rows, with leading axes for poolings and amounts."""
    rows, class_count = rows.among(training.classes), len(training.counts)
    if class_count < 2 or not len(rows) or not training.total_squares.any():
        return None
    rows = rows.sample(max(200, int(4e6 / (len(amounts) * class_count))))
    space = space_of(training, pooled=min(poolings) == 1, textbook=amounts == [0])
    inside, outside = space.standardiser.coordinates(rows.values)
    shares = priors_for(priors, training)
    log_priors = np.log(np.maximum(shares, 1e-300))[:, None, None]
    weights = rows.frequencies * (shares * training.total_count / training.counts)[rows.codes]
    some = slice(None, None, -(-len(rows) // int(np.clip(KEPT_ODDS // class_count, 20, 400))))

    judged, odds = [], []
    with np.errstate(all="ignore"):
        for pooling in poolings:
            scores = _log_densities(space, inside, outside, pooling, amounts)
            odds.append((scores[:, :, some] + log_priors).swapaxes(0, 1))
            judged.append(_judged(scores, log_priors, rows.codes, weights))
    trial = Trial(weights, *(np.stack(parts, axis=1) for parts in zip(*judged, strict=True)))
    return trial, HeldOutOdds(np.stack(odds), rows.codes[some], weights[some])


def _judged(
    scores: Floats, log_priors: Floats, codes: Integers, weights: Floats
) -> tuple[Floats, Floats]:
    own = (codes, slice(None), np.arange(len(codes)))
    misfits = -scores[own]
    scores += log_priors
    scores -= scores[own].T
    scores[own] = -np.inf
    rivals = scores.max(axis=0)
    scores[own] = 0
    scores -= np.maximum(rivals, 0)
    # Odds are tempered, so that a setting is not judged by a few saturated rows.
    typical = np.abs(rivals) @ weights / (weights.sum() or 1.0)
    scores /= np.maximum(typical / TYPICAL_MARGIN, 1)[:, None]
    odds = np.exp(np.maximum(scores, -50, out=scores), out=scores)
    totals = odds.sum(axis=0).T
    losses = 1 - 2 * odds[own] / totals + np.einsum("ksm,ksm->ms", odds, odds) / totals**2
    # Without shrinkage a singular covariance has no answer.
    usable = np.isfinite(losses) & np.isfinite(misfits)
    return np.where(usable, losses, 2.0), np.where(usable, misfits, 1e100)


def _log_densities(
    space: Space, inside: Floats, outside: Floats, pooling: float, amounts: Amounts
) -> Floats:
    """Classes by amounts by rows. One eigendecomposition of a covariance serves every amount."""
    class_count, size = space.means.shape
    groups = np.arange(class_count) * (pooling < 1)
    matrices = covariances_of(space, groups, pooling, ddof=1).matrices
    values, vectors = np.linalg.eigh(matrices)
    shares = np.array([amounts])
    if isinstance(amounts[0], str):
        shares = fit_metric(space, groups, groups, amounts[0], pooling=pooling).shrinkage[:, None]
    floors = mean_variances(matrices, space.dimension)[:, None] * shares
    variances = (1 - shares)[:, :, None] * values.clip(0)[:, None, :] + floors[:, :, None]
    precisions, totals = 1 / variances, np.log(variances).sum(axis=2)[:, :, None]
    if space.dimension > size:
        totals = totals + (space.dimension - size) * np.log(floors)[:, :, None]
        totals = totals + outside / floors[:, :, None]
    if pooling == 1:
        rotated, means = inside @ vectors[0], space.means @ vectors[0]
        weighted = means[:, None, :] * precisions
        densities = (weighted.reshape(-1, size) @ rotated.T).reshape(class_count, len(amounts), -1)
        densities -= np.vecdot(weighted, means[:, None, :])[:, :, None] / 2
        densities -= (precisions[0] @ (rotated**2).T + totals) / 2
        return np.asarray(densities)
    densities = np.empty((class_count, len(amounts), len(inside)))
    for code in range(class_count):
        rotated = (inside - space.means[code]) @ vectors[code]
        rotated *= rotated
        densities[code] = (precisions[code] @ rotated.T + totals[code]) / -2
    return densities


def choose(trial: Trial, copies: float, errors: float) -> tuple[int, int]:
    """The most pooled setting that the best does not clearly beat, and its best fitting amount.

    Pooling makes a model steadier, and a covariance that fits well rejects strangers best.
    `copies` is how many of the held-out rows there are for each independent sample.
    """
    weights, losses, misfits = trial
    total = weights.sum() or 1.0
    means = np.tensordot(weights, losses, 1) / total

    def ties_with(best: tuple[Any, ...], standard_errors: float) -> Flags:
        gaps = losses - losses[:, *best, None, None] - (means - means[best])
        spreads = np.sqrt(copies * np.tensordot(weights, gaps**2, 1)) / total
        return np.asarray(
            means <= means[best] + standard_errors * spreads + TIE_ROWS * copies / total
        )

    pooling = int(
        ties_with(np.unravel_index(means.argmin(), means.shape), errors).any(axis=1).argmax()
    )
    tied = ties_with((pooling, means[pooling].argmin()), errors / 2)[pooling]
    misfit = np.where(tied, (weights / total) @ misfits[:, pooling], np.inf)
    return pooling, int(np.argmax(misfit <= misfit.min() + SAME_FIT))
