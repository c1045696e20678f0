"""Scores to probabilities that match how often held-out rows were right."""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.models.auto.boundary.jury import Jury

SLOPE_POWERS = np.concatenate([np.arange(-3, 4.6, 1 / 3), np.arange(5, 15)])
# A slope above this, which gives a typical row odds of 1,000 to 1, needs evidence.
PLAUSIBLE_SLOPE = 8.0
# The held-out rows also chose the settings, so their evidence counts for less.
CREDIT = 0.7
# One mislabelled row, however far astray, may cost only so much.
LEAST_CHANCE = 2e-3
LEAST_BELIEF = 2e-3
# The steep ones serve a few close classes among many distant ones, and pay a little for it.
SCREENING_SLOPES = 2.0 ** np.array([-1, 0, 1, 2, 3, 4, 6, 8, 10, 12])
SCREENING_COSTS = np.log2(SCREENING_SLOPES / 16).clip(0) / 4


@record("odds", "knee slopes beliefs log_priors")
@dataclass(frozen=True, eq=False)
class Odds:
    """A class whose score trails the best by g has the log odds `-slope * asinh(g / knee)`.

    Real classes have heavy tails, so great gaps count for less. Few rows leave the slope in doubt,
    so the probabilities are averaged over those that the rows allow.
    """

    knee: float
    slopes: Floats
    beliefs: Floats
    log_priors: Floats

    def probabilities(self, scores: Floats) -> Floats:
        """Both are classes by rows."""
        lags = _lags(scores, self.knee)
        total = np.zeros_like(lags)
        for slope, belief in zip(self.slopes, self.beliefs, strict=True):
            odds = _odds(lags, slope, self.log_priors)
            odds *= belief / odds.sum(axis=0)
            total += odds
        return total


def _lags(scores: Floats, knee: float) -> Floats:
    return np.asarray(np.arcsinh((scores.max(axis=0) - scores) / knee))


def _odds(lags: Floats, slopes: Floats | float, log_priors: Floats) -> Floats:
    odds: Floats = lags * -slopes
    # Far below this, `exp` is slow and the sum may vanish.
    np.exp(np.maximum(odds, -200, out=odds), out=odds)
    odds *= np.exp(log_priors)[:, None]
    return odds


def _typical(margins: Floats) -> Floats:
    """The median of the last axis, unless distant classes put it far above the doubtful rows."""
    tenth, half = margins.shape[-1] // 10, margins.shape[-1] // 2
    ranked = np.partition(margins, (tenth, half))
    low, median = ranked[..., tenth], ranked[..., half]
    return np.where((low > 1e-9 * median) & (tenth >= 5), np.minimum(median, 10 * low), median)


def fit_odds(scores: Floats, jury: Jury, log_priors: Floats) -> Odds:
    """From the held-out `scores` of the judged rows, as classes by rows."""
    class_count, each = len(scores), np.arange(scores.shape[1])
    runner_up, best = np.partition(scores, class_count - 2, axis=0)[-2:]
    knee = float(_typical(best - runner_up)) or float(np.ptp(scores)) or 1.0
    lags, slopes = _lags(scores, knee), 2**SLOPE_POWERS
    plausible = PLAUSIBLE_SLOPE + np.log(class_count / 2)
    logs = np.log(np.gradient(SLOPE_POWERS)) - 3 * np.log(slopes / plausible).clip(0)
    least = LEAST_CHANCE / class_count
    for part in spans(len(slopes), max(2, 2**15 // scores.size)):
        odds = _odds(lags, slopes[part, None, None], log_priors)
        chances = odds[:, jury.codes, each] / odds.sum(axis=1)
        logs[part] += CREDIT * (np.log(chances + least) @ jury.weights)
        if logs[part][-1] < logs[: part.stop].max() + 2 * np.log(LEAST_BELIEF):
            logs[part.stop :] = -np.inf
            break
    beliefs = np.exp(logs - logs.max())
    kept = beliefs > LEAST_BELIEF * beliefs.sum()
    return Odds(knee, slopes[kept], beliefs[kept] / beliefs[kept].sum(), log_priors)


def best_setting(scores: Floats, jury: Jury, log_priors: Floats) -> int:
    """The first of those that keep each row's class furthest ahead of its nearest rival.

    `scores` are settings by classes by judged rows. This is Brier's score for two classes, which
    ranks settings as well as the full one does, in a small part of the time.
    """
    own = (slice(None), jury.codes, np.arange(len(jury.judged)))
    scores = scores + log_priors.clip(-700)[:, None]
    margins = scores[own]
    scores[own] = -np.inf
    margins -= scores.max(axis=1)
    margins /= _typical(np.abs(margins))[:, None].clip(1e-300)
    doubts = 1 + np.exp((SCREENING_SLOPES[:, None, None] * margins).clip(-40, 40))
    losses = (1 / (doubts * doubts) @ jury.weights + SCREENING_COSTS[:, None]).min(axis=0)
    return int(np.argmax(losses <= losses.min() + 0.02))
