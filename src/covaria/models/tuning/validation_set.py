"""The rows on which a method tries its settings, and how each of them is held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import are_coded_levels, draw
from covaria.core.lazy import cached_property
from covaria.core.moments.folds import (
    assign_folds,
    by_size,
    members_of,
    sample_numbers,
    training_moments,
)
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import CALIBRATION_ROWS
from covaria.core.types import Floats, Integers

FITTED_ROWS, FOLDS = 6000, 5
# Judging a setting costs rows times classes. Among many classes fewer rows are judged.
JUDGED_SCORES, LEAST_JUDGED = 100_000, 100
COUNTED_READINGS = 10
# A sample that is downdated may have a reading for every four columns, within these bounds.
DOWNDATED_READINGS = (8, 64)


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """A row is left out with its exact copies and its sample's other readings.

    That is done by a downdate. Only runs, and few or large samples, are left out by folds.
    """

    rows: Rows  # distinct, and in an order that follows from their content
    priors: Floats
    removed: Floats  # the weight that leaves with each row
    judged: Integers
    # of the judged rows, in the priors' proportions, summing to the effective count
    weights: Floats
    seed: int | None
    # For each size of sample, its rows' places among the judged, as samples by readings.
    samples: list[Integers] | None  # None for folds

    @classmethod
    def of(cls, sample: Rows, priors: Floats, seed: int | None) -> Self:
        rows = draw(sample, max(FITTED_ROWS, sample.width))
        rows = rows.take(sample_numbers(replace(rows, replicates=None)).argsort(kind="stable"))
        weights = rows.frequencies * max(1.0, 1 / rows.frequencies.mean())
        replicates = rows.replicates if rows.sample_count < len(rows) else None
        rows = replace(
            rows, weights=weights, codes=rows.codes.astype(np.intp), replicates=replicates
        )
        removed = np.minimum(weights, 1) if _is_coded(rows) else weights
        sizes = np.bincount(rows.codes, weights, rows.class_count)
        # A row cannot be held out if no other sample of its class remains.
        able = np.flatnonzero(_leaving(rows, removed) < sizes[rows.codes] * (1 - 1e-6))
        most = int(np.clip(JUDGED_SCORES // len(sizes), LEAST_JUDGED, CALIBRATION_ROWS))
        step = -(-len(able) // most) or 1
        judged = able[::step]
        samples: list[Integers] | None = None
        if replicates is None:
            samples = [np.arange(len(judged))[:, None]]
        elif len(able) and _are_small(rows):
            _, firsts, numbers = np.unique(replicates[able], return_index=True, return_inverse=True)
            numbers = firsts.argsort().argsort()[numbers]
            # Further readings tell little, so the limit may be passed to judge enough samples.
            is_judged = numbers % min(step, max(1, COUNTED_READINGS * len(firsts) // most)) == 0
            judged, samples = able[is_judged], [block for _, block in by_size(numbers[is_judged])]
        votes = weights[judged] * (priors / sizes.clip(1e-300))[rows.codes[judged]]
        votes *= _effective_count(rows, removed) * len(judged) / len(rows) / (votes.sum() or 1.0)
        return cls(rows, priors, removed, judged, votes, seed, samples)

    @cached_property
    def codes(self) -> Integers:
        """Of the judged rows."""
        return self.rows.codes[self.judged]

    @cached_property
    def sizes(self) -> Floats:
        rows = self.rows
        return np.bincount(rows.codes, rows.frequencies, rows.class_count).astype(np.float64)

    @cached_property
    def sample_count(self) -> float:
        """The effective number of independent samples."""
        return _effective_count(self.rows, self.removed)

    @cached_property
    def folds(self) -> list[Integers]:
        return members_of(assign_folds(self.rows, FOLDS, self.seed))

    def without_folds(self, rows: Rows, pooled: bool) -> Iterator[tuple[Integers, Moments]]:
        """Each fold's places among the judged rows, and the moments of the rest of `rows`."""
        rests = training_moments(rows, self.folds, pooled)
        for test, rest in zip(self.folds, rests, strict=False):
            if len(held := np.flatnonzero(np.isin(self.judged, test))):
                yield held, rest


def _are_small(rows: Rows) -> bool:
    """Whether each sample is a small part of one class, and quicker to downdate than to refit."""
    assert rows.replicates is not None
    sizes = np.unique_counts(rows.replicates).counts
    is_quick = (sizes**3.0).sum() <= len(rows) * np.clip(rows.width / 4, *DOWNDATED_READINGS) ** 2
    return bool(is_quick and rows.cell_count == len(sizes) >= FOLDS * rows.class_count)


def _leaving(rows: Rows, removed: Floats) -> Floats:
    """The weight that a row's class loses with the row's whole sample."""
    if rows.replicates is None:
        return removed
    samples = np.unique(rows.replicates, return_inverse=True)[1]
    cells = np.unique(samples * rows.class_count + rows.codes, return_inverse=True)[1]
    return np.bincount(cells, rows.frequencies)[cells].astype(np.float64)


def _is_coded(rows: Rows) -> bool:
    """Whether the columns are discrete, so that equal rows are distinct samples, not copies."""
    if not are_coded_levels(len(rows), rows.frequencies.sum()):
        return False
    levels = 1 + np.count_nonzero(np.diff(np.sort(rows.values, axis=0), axis=0), axis=0)
    return bool(levels.max() <= len(rows) / 2)


def _effective_count(rows: Rows, removed: Floats) -> float:
    """Kish's effective count."""
    weights = rows.frequencies
    return float(weights.sum() ** 2 / (weights @ _leaving(rows, removed)))
