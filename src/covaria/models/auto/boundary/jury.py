"""The rows on which boundaries are tried, and how each is held out."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import draw, row_keys
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.lazy import cached_property
from covaria.core.moments.folds import assign_folds
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.types import Floats, Integers

FITTED_ROWS, JUDGED_ROWS = 6000, 3000
# Rows times classes, which is what judging a setting costs.
JUDGED_SCORES, LEAST_JUDGED = 100_000, 150
FOLDS = 5
MOST_CLASSES, RIVALS, PROXIES = 2500, 10, 500


@dataclass(frozen=True, eq=False)
class Jury:
    """Each row is left out alone, in closed form. Repeat readings are left out by folds."""

    rows: Rows  # distinct, and in an order that follows from their content
    priors: Floats
    taken: Floats  # the weight that leaves with each row
    judged: Integers
    weights: Floats  # of the judged rows: in the priors' proportions, and summing to their worth
    folds: Integers | None

    @property
    def codes(self) -> Integers:
        return self.rows.codes[self.judged]

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.rows.codes, self.rows.frequencies).astype(np.float64)

    @cached_property
    def sample_count(self) -> float:
        """How many independent samples the rows are worth."""
        return _worth(self.rows, self.taken)

    @property
    def copies(self) -> float:
        """The weight of one independent sample."""
        return float(self.sizes.sum()) / self.sample_count

    def losses(self, probabilities: Floats) -> Floats:
        """Brier's score of each judged row, from classes by rows."""
        own = probabilities[self.codes, np.arange(len(self.judged))]
        return np.asarray(1 - 2 * own + np.einsum("km,km->m", probabilities, probabilities))


def jury_for(sample: Rows, moments: Moments, priors: Floats, seed: int | None) -> Jury:
    """Of thousands of classes, it keeps the judged rows' rivals and a few for all the rest."""
    if len(priors) <= MOST_CLASSES:
        return jury_of(sample, priors, seed)
    groups = np.zeros(len(priors), np.intp)
    metric = fit_metric(space_of(moments, pooled=True), groups, groups, "auto")
    means, sizes = metric.sphered_means, np.bincount(sample.codes)
    lengths = np.vecdot(means, means)
    testable = np.flatnonzero(sizes[sample.codes] >= min(2, sizes.max()))
    judged = sample.take(
        _spaced(testable[row_keys(sample.values)[testable].argsort()], LEAST_JUDGED)
    )
    kept = np.zeros(len(means), bool)
    for point in metric.standardiser.coordinates(judged.values)[0] @ metric.maps[0].T:
        kept[np.argpartition(lengths - means @ (2 * point), RIVALS)[:RIVALS]] = True
    kept[judged.codes] = True
    rest = np.flatnonzero(~kept)[lengths[~kept].argsort()]
    proxies, priors = _spaced(rest, PROXIES), priors.copy()
    priors[proxies] *= len(rest) / len(proxies)
    kept[proxies] = True
    return jury_of(sample.among(classes_of(moments)[kept]), priors[kept], seed, judged)


def _spaced(items: Integers, most: int) -> Integers:
    return items[:: -(-len(items) // most)]


def jury_of(sample: Rows, priors: Floats, seed: int | None, eligible: Rows | None = None) -> Jury:
    """If some rows are `eligible`, no others are judged."""
    rows = _in_order(
        draw(sample, max(FITTED_ROWS, sample.width) if eligible is None else len(sample))
    )
    weights = rows.frequencies * max(1.0, 1 / rows.frequencies.mean())
    rows = replace(rows, weights=weights, codes=rows.codes.astype(np.intp))
    taken = np.minimum(weights, 1) if _is_coded(rows) else weights
    sizes, folds = np.bincount(rows.codes, weights), None
    leaving = taken
    if rows.replicates is not None and rows.sample_count < len(rows):
        folds = assign_folds(rows, FOLDS, seed)
        cells = rows.codes * FOLDS + folds
        leaving = np.bincount(cells, weights)[cells]
    # A row cannot be judged if its class leaves with it.
    able = np.flatnonzero(leaving < sizes[rows.codes] * (1 - 1e-6))
    if eligible is not None:
        able = able[np.isin(row_keys(rows.values)[able], row_keys(eligible.values))]
    most = int(np.clip(JUDGED_SCORES // len(sizes), LEAST_JUDGED, JUDGED_ROWS))
    judged = _spaced(able, most) if len(able) else np.arange(min(len(rows), most))
    votes = (weights * (priors / sizes)[rows.codes])[judged] * (len(able) > 0)
    votes *= _worth(rows, taken) * len(judged) / len(rows) / (votes.sum() or 1.0)
    return Jury(rows, priors, taken * (len(able) > 0), judged, votes, folds)


def _in_order(rows: Rows) -> Rows:
    """By their standardised distance from the mean, which no unit changes."""
    values = rows.values - rows.values[0]
    values -= rows.frequencies @ values / rows.frequencies.sum()
    values *= values
    squares = rows.frequencies @ values
    remoteness = values @ np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    return rows.take(np.argsort(remoteness, kind="stable"))


def _is_coded(rows: Rows) -> bool:
    """In a table of a few levels, equal rows are different samples and not copies of one."""
    if 5 * len(rows) >= rows.frequencies.sum():
        return False
    levels = 1 + np.count_nonzero(np.diff(np.sort(rows.values, axis=0), axis=0), axis=0)
    return bool(levels.max() <= len(rows) / 2)


def _worth(rows: Rows, taken: Floats) -> float:
    """Kish's effective count."""
    weights = rows.frequencies
    if rows.replicates is not None:
        samples = np.unique(rows.replicates, return_inverse=True)[1]
        weights = taken = np.bincount(samples, weights).astype(np.float64)
    return float(weights.sum() ** 2 / (weights @ taken or weights @ weights))
