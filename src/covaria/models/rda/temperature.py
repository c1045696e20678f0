"""How far to temper a model's odds, so that its probabilities match how often it is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covaria.core.types import Floats, Integers

# In nats. One mislabelled row, however far astray, may cost only so much.
MOST_SURPRISE = 7.0
# The odds are left alone unless tempering gains more than this, and get the least that comes close.
PROOF, CLOSE = 1.5, 0.25
# At the highest temperature tried, a typical class trails the likeliest by only so much.
FLAT = 0.05


class HeldOutOdds(NamedTuple):
    """What the model of one fold says of that fold's rows."""

    scores: Floats  # log odds, as classes by rows
    codes: Integers
    weights: Floats

    def surprises(self, temperatures: Floats) -> Floats:
        """For each temperature, minus the log chance of the rows' true classes."""
        scores = self.scores / temperatures[:, None, None]
        scores -= scores.max(axis=1, keepdims=True)
        own = scores[:, self.codes, np.arange(len(self.codes))]
        totals = np.exp(np.maximum(scores, -50, out=scores), out=scores).sum(axis=1)
        most = MOST_SURPRISE + np.log(len(self.scores) / 2)
        return np.asarray(np.minimum(np.log(totals) - own, most) @ self.weights)


def temperature(folds: Sequence[HeldOutOdds], copies: float) -> float:
    """What to divide the log odds by. `copies` rows stand for each independent sample."""
    folds = [fold for fold in folds if np.isfinite(fold.scores).all()]
    if not folds:
        return 1.0
    spans = np.concatenate(
        [np.median(np.abs(fold.scores - fold.scores.max(axis=0)), axis=0) for fold in folds]
    )
    hottest = max(float(np.median(spans)) / FLAT, 1.0)
    temperatures = 2 ** np.arange(0, np.log2(hottest) + 0.01, 0.5)
    surprises = np.sum([fold.surprises(temperatures) for fold in folds], axis=0) / copies
    if surprises[0] - surprises.min() <= PROOF:
        return 1.0
    return float(temperatures[np.argmax(surprises <= surprises.min() + CLOSE)])
