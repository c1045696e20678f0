"""Scores to probabilities that match how often held-out rows were right."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.models.auto.boundary.jury import Jury

SLOPE_POWERS = np.concatenate([np.arange(-3, 4.6, 1 / 3), np.arange(5, 15)])
# A slope above this, which gives a typical row odds of 1,000 to 1, needs evidence.
# Larger classes raise it.
PLAUSIBLE_SLOPE = 8.0
# The held-out rows judge each other, and also chose the settings, so they count for less:
# half with this many to a class, and never under the least.
HALF_CREDIT, LEAST_CREDIT = 10, 0.45
# Over the squared size of a class: the chance that a new row is unlike all of its class so far.
UNSEEN = 0.04
# One mislabelled row, however far astray, may cost only so much.
LEAST_CHANCE = 2e-3
LEAST_BELIEF = 2e-3
CROWD, MANY_CLASSES = 8, 100
# The steep ones serve a few close classes among many distant ones, and pay a little for it.
SCREENING_SLOPES = 2.0 ** np.array([-1, 0, 1, 2, 3, 4, 6, 8, 10, 12])
SCREENING_COSTS = np.log2(SCREENING_SLOPES / 16).clip(0) / 4


@record("odds", "knee slopes beliefs priors")
@dataclass(frozen=True, eq=False)
class Odds:
    """A class whose score trails the best by g has the log odds `-slope * asinh(g / knee)`.

    Real classes have heavy tails, so great gaps count for less. Few rows leave the slope in doubt,
    so the probabilities are averaged over those that the rows allow.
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
            odds = _odds(lags, slope, self.priors)
            odds *= belief / odds.sum(axis=0)
            odds += total
            total = odds
        return np.asarray(total)


def _lags(scores: Floats, knee: float) -> Floats:
    lags: Floats = scores.max(axis=0) - scores
    lags /= knee
    return np.arcsinh(lags, out=lags)


def _odds(lags: Floats, slopes: Floats | float, priors: Floats) -> Floats:
    odds: Floats = lags * -slopes
    # Far below this, `exp` is slow and the sum may vanish.
    np.exp(np.maximum(odds, -200, out=odds), out=odds)
    odds *= priors[:, None]
    return odds


def _typical(margins: Floats) -> Floats:
    """The median of the last axis, unless distant classes put it far above the doubtful rows."""
    tenth, half = margins.shape[-1] // 10, margins.shape[-1] // 2
    ranked = np.partition(margins, (tenth, half))
    low, median = ranked[..., tenth], ranked[..., half]
    return np.where((low > 1e-9 * median) & (tenth >= 5), np.minimum(median, 10 * low), median)


def fit_odds(scores: Floats, jury: Jury, priors: Floats) -> Odds:
    """From the held-out `scores` of the judged rows, as classes by rows."""
    class_count, each = len(scores), np.arange(scores.shape[1])
    runner_up, best = np.partition(scores, class_count - 2, axis=0)[-2:]
    knee = float(_typical(best - runner_up)) or float(np.ptp(scores)) or 1.0
    if has_many := class_count > CROWD:
        # The best two of so many are always close, and the tails of the others would add up.
        knee = max(knee, 3 * float(np.quantile(best - scores[jury.codes, each], 0.9)))
    lags, slopes = _lags(scores, knee), 2**SLOPE_POWERS
    size = max(jury.sample_count / class_count, 1)
    credit = max(size / (size + HALF_CREDIT), LEAST_CREDIT)
    plausible = PLAUSIBLE_SLOPE * credit / LEAST_CREDIT
    plausible += np.log(class_count / 2) * (1 + 2 * has_many)
    logs = np.log(np.gradient(SLOPE_POWERS)) - 3 * np.log(slopes / plausible).clip(0)
    least = LEAST_CHANCE / class_count
    for part in spans(len(slopes), max(2, 2**15 // scores.size)):
        odds = _odds(lags, slopes[part, None, None], priors)
        chances = odds[:, jury.codes, each] / odds.sum(axis=1)
        logs[part] += credit * (np.log(chances + least) @ jury.weights)
        if logs[part][-1] < logs[: part.stop].max() + 2 * np.log(LEAST_BELIEF):
            logs[part.stop :] = -np.inf
            break
    beliefs = np.exp(logs - logs.max())
    kept = beliefs > LEAST_BELIEF * beliefs.sum()
    slopes, beliefs = slopes[kept], beliefs[kept] / beliefs[kept].sum()
    if class_count > MANY_CLASSES:
        # They have rows enough to settle the slope, and each further one would cost much.
        slopes, beliefs = np.exp(np.log(slopes) @ beliefs)[None], np.ones(1)
    elif (doubt := UNSEEN / size**2) > LEAST_BELIEF / 2:
        slopes, beliefs = np.append(0, slopes), np.append(doubt, beliefs * (1 - doubt))
    return Odds(knee, slopes, beliefs, priors)


def best_setting(scores: Floats, jury: Jury, priors: Floats) -> int:
    """The first of those that keep each row's class furthest ahead of its nearest rival.

    `scores` are settings by classes by judged rows. This is Brier's score for two classes, which
    ranks settings as well as the full one does, in a small part of the time.
    """
    own = (slice(None), jury.codes, np.arange(len(jury.judged)))
    scores = scores + np.log(priors.clip(1e-300))[:, None]
    margins = scores[own]
    scores[own] = -np.inf
    margins -= scores.max(axis=1)
    sizes = np.abs(margins)
    margins /= np.maximum(_typical(sizes), 1e-12 * sizes.max(axis=1) + 1e-300)[:, None]
    doubts = 1 + np.exp((SCREENING_SLOPES[:, None, None] * margins).clip(-40, 40))
    losses = (1 / (doubts * doubts) @ jury.weights + SCREENING_COSTS[:, None]).min(axis=0)
    return int(np.argmax(losses <= losses.min() + 0.02))
