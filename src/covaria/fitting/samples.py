"""One verdict from several readings of a sample.

In the two-level model, samples of a class vary with covariance B, and a sample's readings about it
with covariance W. A classifier is fitted to readings, so it knows B + W, while the mean of r
readings has B + W / r. With W taken as the share w of B + W, that is (B + W) (1 - w + w / r). So a
sample is judged as the mean of its readings, with its squared distances divided by that factor.
Held-out samples give w. The model is that of Aitken and Lucy (2004), Applied Statistics 53,
109-122.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.fitting.assignment import Assignment, assign
from covaria.models.classifier import Classifier, log_softmax

# Verdicts depend on the tail of the distances, so w is fitted to this share of the largest.
TAIL_SHARE = 0.15


def sample_means(values: Floats, samples: Integers) -> tuple[Floats, Floats]:
    """Each sample's mean, and its number of readings per measured column. Samples count from 0."""
    present, ones, count = ~np.isnan(values), np.ones(len(values)), samples.max() + 1
    readings = class_sums(present.astype(np.float64), samples, ones, count)
    sums = class_sums(np.where(present, values, 0.0), samples, ones, count)
    columns = np.count_nonzero(readings, axis=1).clip(1)
    return sums / np.where(readings, readings, np.nan), (readings.sum(axis=1) / columns).clip(1)


def judged_means(parts: Sequence[Assignment], samples: Integers) -> tuple[Assignment, Floats]:
    """Each sample's mean, judged as one reading, and the count of its readings.

    A sample fits no class if any of its readings has a cell out of bounds.
    """
    values, readings = sample_means(np.vstack([part.values for part in parts]), samples)
    means = assign(parts[0].model, values, parts[0].alpha, parts[0].widening)
    flags = [(part.evidence.excluded, len(part.values)) for part in parts]
    is_out = np.concatenate([np.zeros(size, bool) if out is None else out for out, size in flags])
    evidence = means.evidence.excluding(np.bincount(samples, is_out) > 0)
    return replace(means, evidence=evidence), readings


@record("averaging", "within sharpening most_readings")
@dataclass(frozen=True)
class Averaging:
    """The gain from averaging several readings. By default, their mean counts as one reading."""

    within: float = 0.0  # w, for the distances
    sharpening: float = 0.0  # the same for the log odds, where classes may differ in either level
    most_readings: float = 1.0  # the most in any held-out sample; further readings gain nothing

    def factors(self, share: float, readings: Floats) -> Floats:
        return np.asarray(1 - share + share / np.minimum(readings, self.most_readings))[:, None]

    def applied(self, means: Assignment, readings: Floats) -> Assignment:
        """Correct the answers for sample means, which were judged as if each were one reading."""
        evidence, factors = means.evidence, self.factors(self.within, readings)
        scores = evidence.scores / self.factors(self.sharpening, readings)
        evidence = replace(evidence, squares=evidence.squares / factors, scores=scores)
        if means.widening is not None:
            # An error that all the readings share is not averaged away.
            law = evidence.law.widened(means.widening * (1 / factors - 1))
            evidence = replace(evidence, laws=law)
        return replace(means, evidence=evidence)


class HeldOutSamples(NamedTuple):
    """The samples of one fold, with their means judged by a model fitted without them."""

    firsts: Integers  # a row of each, among the references
    means: Assignment
    readings: Floats
    own: Integers  # the true class in that model; -1 if it lacks the class, or the sample a value
    single_squares: Floats  # of their single readings, to the true class

    @classmethod
    def of(cls, rows: Rows, index: Integers, readings: Assignment, whole: Classifier) -> Self:
        """From the verdicts on the rows at `index`. `whole` is the fit to all the rows."""
        assert rows.samples is not None
        _, firsts, samples, _ = np.unique_all(rows.samples[index])
        means, counts = judged_means([readings], samples)
        labels = whole.classes[rows.codes[index]]
        own = readings.classes[:-1].searchsorted(labels)
        own[(readings.classes[own] != labels) | (readings.nearest_codes < 0)] = -1
        repeats = np.flatnonzero((own >= 0) & (counts[samples] > 1))
        if len(means.classes) == len(whole.classes):
            means = replace(means, model=whole)  # Hundreds of refits would fill the memory.
        squares = readings.evidence.squares[repeats, own[repeats]]
        return cls(index[firsts], means, counts, own[firsts], squares)

    @property
    def repeated(self) -> Integers:
        return np.flatnonzero((self.own >= 0) & (self.readings > 1))


def fit_averaging(folds: Sequence[HeldOutSamples]) -> Averaging:
    """Estimate w, so that the farthest samples lie as far out as the farthest single readings.

    The log odds are scaled as much, or less if that gives the true classes a better log score.
    """
    if not sum(len(fold.repeated) for fold in folds):
        return Averaging()
    readings = np.concatenate([fold.readings[fold.repeated] for fold in folds])
    singles = np.concatenate([fold.single_squares for fold in folds])
    means = np.concatenate(
        [fold.means.evidence.squares[fold.repeated, fold.own[fold.repeated]] for fold in folds]
    )
    # The same quantiles of both, since there are fewer samples than readings.
    levels = np.linspace(1 - TAIL_SHARE, 1 - 1 / (len(means) + 1 / TAIL_SHARE), 20)
    with np.errstate(all="ignore"):
        ratios = np.quantile(means, levels) / np.quantile(singles, levels)
    factor = np.nan_to_num(np.median(ratios), nan=1)  # This is 1 - w + w / r.
    within = float(np.clip((1 - factor) / np.mean(1 - 1 / readings), 0, 1))
    shares = np.linspace(within, -2, 16).tolist()
    trials = [Averaging(within, share, float(readings.max())) for share in shares]
    return max(trials, key=lambda trial: sum(_log_scores(trial, folds)))


def _log_scores(averaging: Averaging, folds: Sequence[HeldOutSamples]) -> Iterator[float]:
    for fold in folds:
        at = fold.repeated
        factors = averaging.factors(averaging.sharpening, fold.readings[at])
        logs = log_softmax(fold.means.evidence.scores[at] / factors)
        # Floor the probability, so that one mislabelled sample cannot dominate the score.
        yield np.logaddexp(logs[np.arange(len(at)), fold.own[at]], np.log(1e-3)).sum()
