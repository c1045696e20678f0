"""Test a law of squared distances against held-out rows, and fit one to them.

The logarithm of an F variable is the difference of two log chi-squares. So a law is handled here as
the mean of that logarithm and the variance of each part: the numerator's sets the lower tail, and
the denominator's the upper.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covaria.core.records import record
from covaria.core.types import Floats, Integers

# Fewer degrees of freedom than this say too little of a spread.
LEAST_FREEDOM = 4
# A row within this share of the usual squared distance is at its class's mean, but for rounding.
AT_MEAN = 1e-14
# A class's own spread counts for as much as that of all classes when it has so many rows.
OWN_SPREAD_ROWS = 40
# The shares of rows beyond the quantiles to which a law is fitted.
TAIL_SHARES = np.array([0.85, 0.7, 0.5, 0.3, 0.15, 0.08, 0.05, 0.03, 0.02, 0.01, 0.005])
# How far those quantiles may be expected to move the mean (in deviations), the logarithm of the
# variance, and the log odds of the upper tail's share in it.
LEEWAY = np.array([0.3, 0.4, 2.0])
# A log distance counts as no more than so many interquartile ranges above the median.
FENCE = 2
# Up to so many rows that lie so many deviations out are taken for faults, and not for a tail.
WILD_ROWS, WILD_SCORE = 3, 3.5


@record("F law", "scales numerators denominators")
@dataclass(frozen=True, eq=False)
class FLaw:
    """For each class, `squared distance / scale` follows F(numerator, denominator).

    With a scale of 0, no distance is typical.
    """

    scales: Floats
    numerators: Floats
    denominators: Floats

    def typicality(self, distances: Floats, codes: Integers | slice = slice(None)) -> Floats:
        """For a column of distances to each class, or for one distance to each of `codes`."""
        from scipy.special import fdtrc

        scales = self.scales[codes]
        with np.errstate(divide="ignore"):
            ratios = (distances if scales.all() else distances + (scales == 0)) / scales
        return fdtrc(self.numerators[codes], self.denominators[codes], ratios)

    def limits(self, typicality: float) -> Floats:
        """For each class, the squared distance that has this typicality."""
        from scipy.special import fdtri

        return self.scales * fdtri(self.numerators, self.denominators, 1 - typicality)


class _LogLaw(NamedTuple):
    mean: Any
    lower: Any
    upper: Any

    @classmethod
    def of(cls, law: FLaw) -> "_LogLaw":
        # These are close to the trigamma function, and can be inverted.
        lower, upper = (2 / each + 2.4 / each**2 for each in (law.numerators, law.denominators))
        return cls(np.log(law.scales) + _log_mean(law.numerators, law.denominators), lower, upper)

    @property
    def variance(self) -> Any:
        return self.lower + self.upper

    def law(self) -> FLaw:
        return law_of_logs(*self, least_numerator=1)

    def bent(self, shift: Any, widening: Any, skewing: Any) -> "_LogLaw":
        odds = (self.upper / self.lower + 0.02) * np.exp(skewing)
        lower = self.variance * np.exp(widening) / (1 + odds)
        return _LogLaw(self.mean + shift * np.sqrt(self.variance), lower, lower * odds)


def law_of_logs(mean: Floats, lower: Floats, upper: Floats, least_numerator: float = 0) -> FLaw:
    """The law whose logarithm has this mean, and these variances in its two parts."""
    numerators, denominators = ((1 + np.sqrt(1 + 2.4 * part)) / part for part in (lower, upper))
    numerators = np.maximum(numerators, least_numerator)
    return FLaw(np.exp(mean - _log_mean(numerators, denominators)), numerators, denominators)


def _log_mean(numerators: Floats, denominators: Floats) -> Floats:
    from scipy.special import digamma

    return digamma(numerators / 2) - digamma(denominators / 2) - np.log(numerators / denominators)


def contradiction(law: FLaw, codes: Integers, distances: Floats, weights: Floats) -> float:
    """By how many standard errors held-out members' squared distances do not follow a law.

    It is the worst of three signs: a class that lies too far out or in, too wide or narrow a
    spread, and too many rows in the far tail.
    """
    from scipy.special import bdtrc, chdtrc, ndtri

    if len(codes) > 1:
        distances, codes, weights = _distinct(distances, codes, weights)
    sizes = np.bincount(codes, weights)
    total, present = sizes.sum(), sizes > 0
    if total < 2 * LEAST_FREEDOM:
        return 0.0
    typicalities = law.typicality(distances, codes)
    # No single wild row may decide it.
    scores = ndtri(typicalities.clip(0.001, 0.999))
    # A law that is too wide for every class does less harm, and takes more proof.
    offset = min(0.0, weights @ scores / total) / 3
    gaps = (np.bincount(codes, weights * (scores - offset))[present] ** 2 / sizes[present]).sum()
    spread = chdtrc(total, weights @ scores**2)
    levels = np.array([0.01, 0.001])
    beyond = np.floor(weights @ (typicalities[:, None] < levels) + 1e-9)
    far = bdtrc(beyond - 1, round(total) + 1, levels).min()
    return float(-ndtri(min(chdtrc(present.sum(), gaps), spread, 1 - spread, far)))


def _distinct(values: Floats, codes: Integers, weights: Floats) -> tuple[Floats, Integers, Floats]:
    """Copies of a row, and the two rows of a pair, are one witness. The count is Kish's."""
    order = np.lexsort((values, codes))
    values, codes = values[order], codes[order]
    is_new = (np.diff(values) > 1e-7 * values[1:]) | (codes[1:] != codes[:-1])
    starts = np.flatnonzero(np.append(True, is_new))
    weights = np.add.reduceat(weights[order], starts)
    return values[starts], codes[starts], weights * (weights.sum() / (weights @ weights))


def law_of_distances(
    codes: Integers, distances: Floats, class_count: int, weights: Floats | None = None
) -> FLaw:
    """Each class's law, from nothing but squared distances that are like those of new members."""
    weights = np.ones(len(codes)) if weights is None else weights
    usable = np.isfinite(distances) & (distances > 0)
    mean, variance = 0.0, 1.0
    if np.count_nonzero(usable) > 1:
        logs = _fenced(np.log(distances[usable]), weights[usable])
        mean = float(np.average(logs, weights=weights[usable]))
        variance = float(np.average((logs - mean) ** 2, weights=weights[usable])) + 1e-6
        gaps, _, within = _by_class(codes[usable], logs - mean, weights[usable], class_count)
        if (spare := weights[usable].sum() - np.count_nonzero(gaps)) >= 2 * LEAST_FREEDOM:
            variance = float(within.sum() / spare) + 1e-6
    guess = _LogLaw(*np.outer([mean, 0.6 * variance, 0.2 * variance], np.ones(class_count)))
    return corrected(guess.law(), codes, distances, weights)


def corrected(law: FLaw, codes: Integers, distances: Floats, weights: Floats) -> FLaw:
    """Move a predicted law toward held-out members' squared distances, as far as they warrant.

    First each class gets the mean of its log distances, and any variance beyond the predicted. Then
    one change of shape for all classes fits the upper quantiles, where verdicts are made.
    """
    usable = np.isfinite(distances) & (distances > AT_MEAN * law.scales[codes])
    codes, weights, predicted = codes[usable], weights[usable], _LogLaw.of(law)
    total, class_count = weights.sum(), len(np.unique(codes))
    if total - class_count < LEAST_FREEDOM:
        return law
    logs = np.log(distances[usable]) - predicted.mean[codes]
    medians = _class_medians(codes, logs, weights, len(law.scales))[codes]
    fenced = medians + _fenced(logs - medians, weights)
    mean = weights @ fenced / total
    gaps, sizes, squares = _by_class(codes, fenced - mean, weights, len(law.scales))
    spare = (sizes - 1).clip(0)
    surplus = squares - spare * predicted.variance
    common = surplus.sum() / spare.sum()
    excess = ((surplus + OWN_SPREAD_ROWS * common) / (spare + OWN_SPREAD_ROWS)).clip(0)
    # A class keeps its own mean as far as the classes differ by more than chance. Its rows share
    # that mean's error, so one of them says nothing new: those of a pair lie equally far out.
    free, chance = sizes - (sizes > 1), predicted.variance @ sizes / total + max(common, 0.0)
    between = max(0.0, (free @ gaps**2 - chance * (class_count - 1)) / free.sum())
    trust = free * between / (free * between + chance)
    doubt = between * (1 - trust) + chance / free.sum()  # about a class's own mean
    shifts = mean + trust * gaps
    moved = _LogLaw(predicted.mean + shifts, predicted.lower, predicted.upper + excess + doubt)
    ample = sizes[codes] > LEAST_FREEDOM
    if weights[ample].sum() < 5 * LEAST_FREEDOM:
        return moved.law()
    # Each row is measured from the mean that its class would have without it.
    stretch = 1 / (1 - (trust / sizes.clip(2) + (1 - trust) / total)) / np.sqrt(moved.variance)
    scores = ((logs - shifts[codes]) * stretch[codes])[ample]
    typical = _LogLaw(0.0, *(part @ sizes / total for part in moved[1:]))
    return moved.bent(*_bending(typical, scores, weights[ample])).law()


def moved_alike(law: FLaw, before: FLaw, after: FLaw) -> FLaw:
    """Give a predicted law the correction that another one got."""
    ours, old, new = map(_LogLaw.of, (law, before, after))
    excess = (new.variance - old.variance).clip(0)
    share = (new.upper - old.upper).clip(0, excess)
    mean = ours.mean + new.mean - old.mean
    return _LogLaw(mean, ours.lower + excess - share, ours.upper + share).law()


def _by_class(
    codes: Integers, values: Floats, weights: Floats, class_count: int
) -> tuple[Floats, Floats, Floats]:
    """Each class's mean, weight and sum of squared deviations."""
    sizes: Any = np.bincount(codes, weights, class_count)
    means = np.bincount(codes, weights * values, class_count) / np.where(sizes, sizes, 1)
    squares: Any = np.bincount(codes, weights * (values - means[codes]) ** 2, class_count)
    return means, sizes, squares


def _class_medians(codes: Integers, values: Floats, weights: Floats, class_count: int) -> Floats:
    """A class of a few rows, which may all be wild, gets the median of all rows."""
    order, sizes = np.lexsort((values, codes)), np.bincount(codes, weights, class_count)
    middles = weights[order].cumsum().searchsorted(sizes.cumsum() - sizes * (0.5 + 1e-9))
    own = values[order[middles.clip(max=len(order) - 1)]]
    return np.where(sizes > LEAST_FREEDOM, own, float(_ranked(values, weights, weights.sum() / 2)))


def _ranked(values: Floats, weights: Floats, ranks: Any) -> Any:
    """The values at these ranks from 1, where a weight counts as so many copies."""
    order = values.argsort()
    return values[order[weights[order].cumsum()[:-1].searchsorted(ranks * (1 - 1e-9))]]


def _fenced(logs: Floats, weights: Floats) -> Floats:
    """A few wild or mislabelled rows must not widen a class for everyone."""
    low, middle, high = _ranked(logs, weights, weights.sum() * np.array([0.25, 0.5, 0.75]))
    return np.asarray(logs.clip(middle - 3 * (high - low), middle + FENCE * (high - low)))


def _bending(law: _LogLaw, scores: Floats, weights: Floats) -> Floats:
    """The arguments of `bent` that give the quantiles of these standard scores their shares.

    A new row passes the j-th largest of n with the chance j / (n + 1), whatever their law.
    """
    from scipy.special import logit

    total = weights.sum()
    beyond = np.unique(np.round(TAIL_SHARES * (total + 1) + 1e-6).clip(1))
    knots = _ranked(scores, weights, total + 1 - beyond)
    is_wild = (beyond <= WILD_ROWS) & (knots > WILD_SCORE)
    beyond, knots = beyond[~is_wild], np.exp(knots[~is_wild] * np.sqrt(law.variance))
    within = total + 1 - beyond
    wanted = np.log(beyond / within)
    # Neighbouring quantiles share their errors, and no F law fits real rows exactly.
    errors = np.sqrt(3 * (1 / beyond + 1 / within) + 0.3 * (beyond / total))
    nudges, found = 1e-4 * np.eye(4, 3, -1), np.zeros(3)
    for stride in (1, 1, 1, 1, 0.7, 0.7, 0.5, 0.5, 0.5, 0.5):
        trials = law.bent(*(found + nudges).T[:, :, None]).law()
        misses = (logit(trials.typicality(knots).clip(1e-200, 1 - 1e-12)) - wanted) / errors
        slopes = (misses[1:] - misses[0]) / 1e-4
        pull = 1 / (LEEWAY**2 + found**2 / 4)  # It slackens where the rows insist.
        step = np.linalg.solve(slopes @ slopes.T + np.diag(pull), slopes @ misses[0] + found * pull)
        found -= stride * step / max(1.0, longest := np.abs(step).max())
        if longest < 0.02:
            break
    return found
