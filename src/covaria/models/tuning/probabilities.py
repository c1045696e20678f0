"""Calibrate scores into probabilities, on held-out rows.

A class whose score trails the best by g has the log odds -slope * asinh(g / knee), plus its log
prior. This is temperature scaling (Guo et al. 2017) with large gaps damped, since real classes have
heavier tails than Gaussian ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.models.tuning.validation_set import ValidationSet

# The prior on the slope: a typical row leads its runner-up by about USUAL_LEAD in log odds.
USUAL_LEAD, PRIOR_POWER = 10.0, 3
# Lags are capped at this many typical leads, to limit the cost of a mislabelled row.
MOST_LAG = 4
SLOPES = 3.0 ** np.arange(-1, 8)


@record("odds", "knee slopes beliefs priors")
@dataclass(frozen=True, eq=False)
class Calibration:
    """The probabilities are averaged over `slopes`, with the weights `beliefs`.

    Only files of format 2 have more than one slope.
    """

    knee: float
    slopes: Floats
    beliefs: Floats
    priors: Floats

    def probabilities(self, scores: Floats) -> Floats:
        """Both are classes by rows."""
        lags = _lags(scores, self.knee)
        total: Any = 0
        for slope, belief in zip(self.slopes, self.beliefs, strict=True):
            total += belief * _softmax(lags, slope, self.priors)
        return np.asarray(total)


def _lags(scores: Floats, knee: float) -> Floats:
    lags: Floats = scores.max(axis=0) - scores
    lags /= knee
    return np.arcsinh(lags, out=lags)


def _softmax(lags: Floats, slope: float, priors: Floats) -> Floats:
    odds: Floats = lags * -slope
    # Far below this, `exp` is slow and the sum may vanish.
    np.exp(np.maximum(odds, -200, out=odds), out=odds)
    odds *= priors[:, None]
    odds /= odds.sum(axis=0)
    return odds


def fit_slope(lags: Floats, codes: Integers, weights: Floats, priors: Floats) -> float:
    """The likeliest slope on these lags, of classes by rows, by Newton's method.

    A Lomax prior keeps the slope moderate when there are few rows.
    """
    observed = lags[codes, np.arange(len(codes))] @ weights
    slope = 1.0
    for _ in range(50):
        weighted = _softmax(lags, slope, priors) * lags
        means = weighted.sum(axis=0)
        expected = means @ weights
        variance = (np.einsum("km,km->m", weighted, lags) - means**2) @ weights
        if not variance > 0:
            break
        # The likelihood is greatest where the expected lag of the true class is the observed one.
        step = (
            np.log(expected / (observed + PRIOR_POWER / (USUAL_LEAD + slope))) * expected / variance
        )
        slope = max(slope + step, slope / 8)
        if abs(step) < 1e-4 * slope:
            break
    return float(slope)


def typical_lead(scores: Floats) -> float:
    """The median gap between the best class and the runner-up."""
    runner_up, best = np.partition(scores, len(scores) - 2, axis=0)[-2:]
    leads = (best - runner_up)[best > runner_up]
    return float(np.median(leads)) if len(leads) else 1.0


def fit_calibration(
    scores: Floats, validation: ValidationSet, priors: Floats, knee: float = 1
) -> tuple[Calibration, float]:
    """From the judged rows' held-out scores, as classes by rows. Also gives their Brier's score.

    The `knee` is in typical leads.
    """
    if not len(validation.judged):
        return Calibration(1.0, np.array([USUAL_LEAD / 2]), np.ones(1), priors), 0.0
    lead, codes, weights = typical_lead(scores), validation.codes, validation.weights
    slope = fit_slope(lags := knee * _lags(scores, knee * lead), codes, weights, priors)
    errors = _softmax(lags, slope, priors)
    errors[codes, np.arange(len(codes))] -= 1
    loss = float(np.square(errors).sum(axis=0) @ weights)
    return Calibration(knee * lead, np.array([knee * slope]), np.ones(1), priors), loss


def temperature(scores: Floats, codes: Integers, weights: Floats) -> float:
    """The temperature for held-out log odds (classes by rows). It is never below 1."""
    lead = typical_lead(scores)
    lags = np.minimum((scores.max(axis=0) - scores) / lead, MOST_LAG)
    return max(1.0, lead / fit_slope(lags, codes, weights, np.ones(len(scores))))


def rival_brier_scores(scores: Floats, validation: ValidationSet, priors: Floats) -> Floats:
    """For each setting, the Brier score of each row's own class against its nearest rival.

    `scores` are settings by classes by judged rows, and each setting gets the slope that suits it.
    This ranks settings as the full score does, in a small part of the time.
    """
    own = (slice(None), validation.codes, np.arange(len(validation.judged)))
    scores = scores + np.log(priors.clip(1e-300))[:, None]
    margins = scores[own]
    scores[own] = -np.inf
    margins -= scores.max(axis=1)
    margins /= np.median(np.abs(margins), axis=1, keepdims=True).clip(1e-300)
    doubts = 1 + np.exp((SLOPES[:, None, None] * margins).clip(-40, 40))
    losses = 1 / (doubts * doubts) @ validation.weights
    return np.asarray(losses.min(axis=0))
