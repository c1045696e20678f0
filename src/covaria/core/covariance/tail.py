"""The distribution (`Law`) of a true member's squared distance D^2, which gives typicality.

Theory gives a scaled F distribution. Held-out rows then correct it in two steps.

1. Each class's mean of log D^2 is estimated as a random effect, so that a small class borrows from
the others (Henderson 1975). 2. A row's typicality is the rank of its residual among those of the
held-out rows, as in conformal
   prediction (Vovk et al. 2005). Past the highest residuals, the tail is exponential in log D^2,
   which is Pareto's in D^2 (Hill 1975).
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from covaria.core.records import record
from covaria.core.robust.spread import MAD_TO_DEVIATION, class_medians
from covaria.core.types import Flags, Floats, Integers

# A fitted tail replaces the ranks of the top share of n held-out rows, or of the top sqrt(n).
TAIL_SHARE = 0.15
# An outlier lies this many robust SDs out in log distance. Up to this count, or this share of the
# rows, are ignored; more are the data's own tail.
STRAY_DEVIATIONS, MOST_STRAYS, MOST_STRAY_SHARE = 5.0, 2, 0.02
# The tail's prior: this many excesses, with about the mean excess of a normal variable.
PRIOR_COUNT, PRIOR_EXCESS = 2, 0.5
# With this many degrees of freedom, a class's evidence of being tighter gets half its weight.
FEW_SAMPLES = 8
# Below so many, its limits widen no more, or it would take in every stranger.
LEAST_COUNTED = 3
KNOTS = 100
# Distances that differ by less than this share differ by rounding.
ROUNDING = 1e-7


@record("ranks", "scores chances tail_count tail_mean")
class Ranks:
    """The survival function of a new member's score: ranks, and a fitted tail beyond them.

    A new row exceeds the j-th highest of n scores with the chance j / (n + 1). The k excesses over
    the last knot have the mean b, and an excess x is passed with (1 + x / (k b))^-k of that knot's
    chance. That is an exponential tail which allows for the error of b, so few rows give wide
    limits.
    """

    scores: Floats  # ascending
    chances: Floats
    tail_count: float
    tail_mean: float

    @classmethod
    def of(cls, scores: Floats, weights: Floats, prior_count: float) -> Self | None:
        """None unless the scores differ."""
        order = scores.argsort()
        starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf) > ROUNDING)
        if len(starts) < 2:
            return None
        scores, weights = scores[order][starts], np.add.reduceat(weights[order], starts)
        at_least = weights[::-1].cumsum()[::-1]
        in_tail = max(TAIL_SHARE * at_least[0], np.sqrt(at_least[0]))
        last = max(int(np.count_nonzero(at_least[1:] >= in_tail)) - 1, 0)
        count = float(at_least[last + 1]) + prior_count
        excess = (scores[last + 1 :] - scores[last]) @ weights[
            last + 1 :
        ] + prior_count * PRIOR_EXCESS
        knots = np.unique(np.linspace(0, last, KNOTS).round().astype(np.intp))
        chances = at_least[knots] / (at_least[0] + 1)
        return cls(scores[knots], chances, count, float(excess / count))

    def chance_beyond(self, scores: Floats) -> Floats:
        chances = np.interp(scores, self.scores, self.chances)
        excesses = np.maximum(scores - self.scores[-1], 0) / (self.tail_count * self.tail_mean)
        chances *= np.exp(-self.tail_count * np.log1p(excesses))
        return np.where(scores < self.scores[0], 1.0, chances)

    @np.errstate(divide="ignore", over="ignore")
    def limit(self, chance: Floats | float) -> Floats:
        """The score that is exceeded with this probability."""
        growth = np.expm1(np.log(self.chances[-1] / chance).clip(0) / self.tail_count)
        ranked = np.interp(chance, self.chances[::-1], self.scores[::-1])
        return np.asarray(ranked + self.tail_count * self.tail_mean * growth)


@record("F law", "scales numerators denominators ranks")
class Law:
    """For each class, or each row and class, D^2 / scale follows F(numerator, denominator).

    With `ranks`, the F distribution only gives the mean and the variance that standardise log D^2.
    """

    scales: Floats
    numerators: Floats
    denominators: Floats
    ranks: Ranks | None = None

    @classmethod
    def of_logs(cls, mean: Floats, lower: Floats, upper: Floats, ranks: Ranks | None) -> Self:
        """The inverse of `log_moments`."""
        numerators, denominators = ((1 + np.sqrt(1 + 2.4 * v)) / v for v in (lower, upper))
        numerators = np.maximum(numerators, 1)
        offset = _log_mean(numerators, denominators)
        return cls(np.exp(mean - offset), numerators, denominators, ranks)

    @property
    def terms(self) -> tuple[Floats, Floats, Floats]:
        return self.scales, self.numerators, self.denominators

    def __getitem__(self, index: Any) -> "Law":
        return Law(self.scales[index], self.numerators[index], self.denominators[index], self.ranks)

    def spread_over(self, shape: tuple[int, ...]) -> "Law":
        """As a law for each row and class."""
        scales, numerators, denominators = (np.broadcast_to(term, shape) for term in self.terms)
        return Law(scales, numerators, denominators, self.ranks)

    def log_moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean of log D^2, and the parts of its variance from the two chi-squares."""
        # These are close to the trigamma function, and can be inverted.
        lower, upper = (2 / each + 2.4 / each**2 for each in (self.numerators, self.denominators))
        return np.log(self.scales) + _log_mean(self.numerators, self.denominators), lower, upper

    def typicality(self, distances: Floats, codes: Integers | slice = slice(None)) -> Floats:
        """For a column of squared distances to each class, or for one to each of `codes`."""
        if self.ranks is None:
            from scipy.special import fdtrc

            law = self[codes]
            return fdtrc(law.numerators, law.denominators, distances / law.scales)
        mean, lower, upper = self.log_moments()
        with np.errstate(divide="ignore"):
            scores = (np.log(distances) - mean[codes]) / np.sqrt(lower + upper)[codes]
        return self.ranks.chance_beyond(scores)

    @np.errstate(over="ignore")
    def limits(self, typicality: Floats | float) -> Floats:
        """For each class, the squared distance that has this typicality."""
        if self.ranks is None:
            from scipy.special import fdtri

            return self.scales * fdtri(self.numerators, self.denominators, 1 - typicality)
        mean, lower, upper = self.log_moments()
        return np.asarray(np.exp(mean + np.sqrt(lower + upper) * self.ranks.limit(typicality)))

    def widened(self, extra: Floats | float) -> "Law":
        """The law of members whose squared distances are greater by `extra`."""
        scales = self.scales * (1 + extra / np.exp(self.log_moments()[0]))
        return replace(self.spread_over(scales.shape), scales=scales)


def _log_mean(numerators: Floats, denominators: Floats) -> Floats:
    """The mean logarithm of an F variable."""
    return _log_mean_square(numerators) - _log_mean_square(denominators)


def _log_mean_square(freedom: Floats) -> Floats:
    """The mean logarithm of a chi-square over its freedom: digamma(v / 2) - log(v / 2).

    The series is good to 1e-10, and spares a short command the tenth of a second that SciPy takes.
    """
    half = freedom / 2
    far = half + 8
    square = far**-2.0
    series = 1 / (2 * far) + square * (
        1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240))
    )
    return np.asarray(np.log(far / half) - series - sum(1 / (half + step) for step in range(8)))


def law_of_distances(
    codes: Integers, distances: Floats, class_count: int, weights: Floats | None = None
) -> Law:
    """Each class's law, from nothing but squared distances that are like those of new members."""
    weights = np.ones(len(codes)) if weights is None else weights
    size = np.median(distances[distances > 0]) if (distances > 0).any() else 1.0
    vague = Law(np.full(class_count, size), *np.ones((2, class_count)))
    return corrected(vague, codes, distances, weights, is_predicted=False)


def corrected(
    law: Law, codes: Integers, distances: Floats, weights: Floats, is_predicted: bool = True
) -> Law:
    """A predicted law, fitted to held-out members' squared distances. Weights count as copies."""
    class_count, (predicted, lower, upper) = len(law.scales), law.log_moments()
    # A row at its class's very mean says nothing of the tail.
    usable = np.isfinite(distances) & (distances > ROUNDING**2 * law.scales[codes]) & (weights > 0)
    if not usable.any():
        return law
    codes, weights = codes[usable], weights[usable]
    logs = np.log(distances[usable]) - predicted[codes]

    # Rows count by their class's degrees of freedom: those of a pair lie equally far out.
    sizes = np.bincount(codes, weights, class_count)
    freedom = np.where(sizes > 1, np.maximum(sizes - 1, 1), sizes)
    weights = weights * freedom[codes] / sizes[codes]
    total, grand_mean = freedom.sum(), np.average(logs, weights=weights)
    sums = np.bincount(codes, weights * (logs - grand_mean), class_count)
    effects = sums / np.where(freedom, freedom, 1)

    # The variances within and between the classes, by the analysis of variance.
    within, between = np.average((logs - grand_mean) ** 2, weights=weights), 0.0
    if (spare := (freedom - 1).clip(0).sum()) >= 1:
        within = weights @ (logs - grand_mean - effects[codes]) ** 2 / spare
        chance = within * (np.count_nonzero(freedom) - 1)
        between = max(0.0, (freedom @ effects**2 - chance) / total)
    trust = freedom * between / (freedom * between + within + ROUNDING)
    shifts = grand_mean + trust * effects
    excess = max(0.0, within - freedom @ (lower + upper) / total)
    upper = upper + excess + between * (1 - trust)

    # Each row is measured from the mean that its class would have without it.
    leverage = trust[codes] / freedom[codes].clip(2) + (1 - trust[codes]) / max(total, 2)
    scores = (logs - shifts[codes]) / (1 - leverage) / np.sqrt(lower + upper)[codes]
    ranks = Ranks.of(scores, weights, PRIOR_COUNT if is_predicted else 0)
    return law if ranks is None else Law.of_logs(predicted + shifts, lower, upper, ranks)


def cautious_law(codes: Integers, logs: Floats, weights: Floats, class_count: int) -> Law | None:
    """Each class's law, from the logarithms of held-out members' scores. None if all are equal.

    A small class's spread is uncertain. So an estimate above the other classes' is taken in full,
    and one below is shrunk toward them. Its limits are also wider.
    """
    sizes, mean = np.bincount(codes, weights, class_count), np.average(logs, weights=weights)
    effects = np.bincount(codes, weights * (logs - mean), class_count) / sizes.clip(1e-300)

    def centre_and_width(effects: Floats, count: Any) -> tuple[Floats, Floats]:
        freedom = (count - 1).clip(0)
        trust = np.where(effects > 0, freedom.clip(max=1), freedom / (freedom + FEW_SAMPLES))
        return mean + trust * effects, np.sqrt(1 + FEW_SAMPLES / freedom.clip(LEAST_COUNTED))

    # Each row is measured as its class would measure it without that row.
    others = sizes[codes] - 1
    without = effects[codes] - (logs - mean - effects[codes]) / others.clip(1)
    centres, widths = centre_and_width(without, others)
    residuals = (logs - centres) / widths
    # Rows count by their class's degrees of freedom.
    weights = weights * others.clip(1) / (others.clip(1) + 1)
    unit = np.sqrt(np.average(residuals**2, weights=weights))
    if unit < ROUNDING or not (ranks := Ranks.of(residuals / unit, weights, PRIOR_COUNT)):
        return None
    centres, widths = centre_and_width(effects, sizes)
    return Law.of_logs(centres, np.full(class_count, 1e-12), (unit * widths) ** 2, ranks)


def moved_alike(law: Law, before: Law, after: Law) -> Law:
    """Apply to `law` the calibration that turned `before` into `after`."""
    mean, lower, upper = law.log_moments()
    (old_mean, old_lower, old_upper), new = before.log_moments(), after.log_moments()
    excess = (new[1] + new[2] - old_lower - old_upper).clip(0)
    share = (new[2] - old_upper).clip(0, excess)
    return Law.of_logs(mean + new[0] - old_mean, lower + excess - share, upper + share, after.ranks)


def far_out(codes: Integers, distances: Floats) -> Flags:
    """The rows whose log distance is grossly above the median of their class (Hampel's rule)."""
    is_apart: Flags = distances > ROUNDING**2 * distances.max(initial=0)
    if not is_apart.any():
        return is_apart
    logs, codes = np.log(distances[is_apart]), codes[is_apart]
    residuals = logs - class_medians(logs[:, None], codes)[:, 0]
    # The row that is its class's median would make the spread look smaller than it is.
    spreads = np.abs(residuals[np.abs(residuals) > ROUNDING])
    deviation = MAD_TO_DEVIATION * np.median(spreads) if len(spreads) else np.inf
    is_apart[is_apart] = residuals > STRAY_DEVIATIONS * deviation
    return is_apart


def are_few(far: Flags) -> bool:
    """Whether the outliers are few enough to be errors, and not a heavy tail."""
    return bool(far.sum() <= max(MOST_STRAYS, MOST_STRAY_SHARE * len(far)))
