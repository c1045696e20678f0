"""What more references would gain, of which classes, and which measurements can be dropped.

The samples are dealt into four folds. Fits to one, two and three of them judge the rest, and the
error at n references is fitted by a + b / sqrt(n). docs/plan.md has the rules and their figures.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from operator import call
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.labels import places_of
from covaria.core.arrays.rows import Rows, crossed
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.errors import InputError
from covaria.core.moments.selection import select_forward
from covaria.core.types import Flags, Floats, Integers
from covaria.fitting.assignment import assign
from covaria.fitting.cross_validation import fits_at_once
from covaria.fitting.evaluation import Validation
from covaria.fitting.fit import fit
from covaria.fitting.samples import sample_means
from covaria.fitting.sources import HeldRows
from covaria.models.classifier import Classifier
from covaria.models.lda import LDAMethod
from covaria.models.pipeline import Pipeline
from covaria.steps.spectrum import Band, axis_of, bands

FOLDS = 4
# Fewer samples give a class's standard deviation no better than to a quarter.
FEW_SAMPLES = 10
OVERLAP = 0.1  # the share of two classes' samples that would still be taken for each other
LEAST_GAIN = 0.005
# Each count of measurements costs a validation, so a few of these are tried, by bisection.
COUNTS, MOST_TRIED = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 26, 36, 50), 4
MOST_BANDS = 16


class Pilot(NamedTuple):
    """The references that a plan is made from."""

    pipeline: Pipeline[Classifier]
    rows: Rows
    validation: Validation
    folds: Integers
    holds_runs: bool = False  # whether the rows that are held out together are runs

    def splits(self, used: int) -> list[Flags]:
        """For each fold, the rows of it and of the next folds, `used` in all."""
        count = self.folds.max() + 1
        return [(self.folds - first) % count < used for first in range(count)]

    @property
    def counts(self) -> Integers:
        """Of each class's samples."""
        rows, keys = self.rows, self.rows.samples if self.holds_runs else self.rows.replicates
        firsts = slice(None) if keys is None else np.unique_all(crossed(keys, rows.codes)).indices
        return np.bincount(rows.codes[firsts])

    def confusion(self, splits: Sequence[Flags], columns: Sequence[Integers] = ()) -> Integers:
        """Summed over the splits, each of which may have its own columns."""
        tasks = [*map(partial, repeat(self._confusion), splits, columns or repeat(None))]
        some = spans(len(tasks), fits_at_once(self.pipeline, self.rows))
        return np.asarray(sum(sum(in_parallel(call, tasks[part])) for part in some))

    def _confusion(self, trains: Flags, columns: Integers | None) -> Integers:
        """True classes by likeliest, of the other rows. It is all zero if the fit is refused."""
        rows, table = self.rows, np.zeros((self.rows.class_count,) * 2, np.intp)
        assert rows.classes is not None
        classes, codes = rows.classes, rows.codes[~trains]
        if columns is not None:
            names = rows.features and tuple(rows.features[at] for at in columns)
            rows = replace(rows, values=rows.values[:, columns], features=names)
        with suppress(InputError):  # The samples may be too few, or a step may lack its columns.
            fitted = fit(self.pipeline, HeldRows(rows.take(np.flatnonzero(trains)).present()))
            values, model = fitted.transformed(rows.values[~trains]), fitted.model
            if rows.samples is not None and self.validation.readings is not None:
                _, firsts, samples, _ = np.unique_all(rows.samples[~trains])
                values, codes = sample_means(values, samples)[0], codes[firsts]
            has_gaps = np.isnan(values).any()
            nearest = assign(model, values, 0).nearest_codes if has_gaps else model.nearest(values)
            known = places_of(model.classes, classes)
            is_tested = np.isin(codes, known) & (nearest >= 0) & (len(known) > 1)
            np.add.at(table, (codes[is_tested], known[nearest[is_tested]]), 1)
        return table


def _accuracy(confusion: Integers) -> float:
    return float(confusion.trace() / (confusion.sum() or np.nan))


@dataclass(frozen=True, eq=False)
class Curve:
    """A learning curve. Its last point is the validation that `classify` states."""

    validation: Validation
    counts: Integers  # of each class's samples
    shares: Floats  # of the references that were fitted, at each point
    confusions: Integers  # at each point

    @classmethod
    def of(cls, pilot: Pilot, advance: Callable[[int, int], None]) -> "Curve":
        validation, points = pilot.validation, []
        for used in range(1, pilot.folds.max() + 1):
            splits = pilot.splits(used)
            points.append((float(np.mean(splits)), pilot.confusion(splits)))
            advance(used, FOLDS - 1)
        share = 1 - 1 / (validation.folds or pilot.rows.sample_count)
        points.append((share, validation.tally.confusion()))
        measured = [point for point in points if point[1].any()]
        if len(measured) < 3:
            raise InputError("A plan needs several samples a class. Of runs, it needs 3 or more.")
        shares, confusions = map(np.array, zip(*measured, strict=True))
        return cls(validation, pilot.counts, shares, confusions)

    @property
    def accuracies(self) -> Floats:
        return np.array([*map(_accuracy, self.confusions)])

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.shares * self.counts.sum())

    @property
    def least_accuracy(self) -> float:
        """One standard error below that of the last fits to the plan's own folds."""
        full = self.accuracies[-2]
        return float(full - np.sqrt(full * (1 - full) / self.counts.sum()))

    @property
    def beats_chance(self) -> bool:
        """In the validation, and in the folds of the point before it too."""
        tally = self.validation.tally
        return bool(self.accuracies[-2:].min() - tally.accuracy + tally.interval[0] > tally.chance)

    def _removable(self, errors: Floats) -> Floats:
        """The part b / sqrt(n) of the last errors, with neither a nor b below zero."""
        roots = np.sqrt(self.shares[-1] / self.shares)
        roots -= roots.mean()
        slopes = np.tensordot(roots, errors, 1) / (roots @ roots)
        return np.asarray(np.clip(slopes, 0, errors[-1]) * self.beats_chance)

    def gain(self, times: float = 2) -> float:
        """Of accuracy, from so many times the references."""
        return float(self._removable(1 - self.accuracies) * (1 - np.sqrt(self.shares[-1] / times)))

    @property
    def if_doubled(self) -> tuple[float, float, float]:
        """The accuracy and its range: today's 95% interval, plus from none to twice the gain."""
        tally, gain = self.validation.tally, self.gain()
        return tally.accuracy + gain, tally.interval[0], min(1.0, tally.interval[1] + 2 * gain)

    @cached_property
    def pair_errors(self) -> Floats:
        """At each point, the share of each two classes that is taken for the other."""
        rates = self.confusions / self.confusions.sum(axis=2, keepdims=True).clip(1)
        return np.asarray((rates + rates.swapaxes(1, 2)) / 2 * (1 - np.eye(len(self.counts))))

    @cached_property
    def overlaps(self) -> Flags:
        """The pairs whose errors would remain many with any references, by two standard errors."""
        lasting = self.pair_errors[-1] - self._removable(self.pair_errors)
        noise = np.sqrt(np.add.outer(1 / self.counts, 1 / self.counts)) / 2
        return np.asarray((lasting - noise >= OVERLAP) & self.beats_chance)

    @cached_property
    def additions(self) -> Integers:
        """The samples to add to each class, of as many again as there are, where they help.

        As in Neyman's allocation, the sizes to aim for follow the roots of the classes' errors.
        """
        counts, wanted = self.counts, np.zeros(len(self.counts))
        roots = np.sqrt(np.where(self.overlaps, 0, self.pair_errors.mean(axis=0)).sum(axis=1))
        if roots.any() and self.gain() >= LEAST_GAIN:
            wanted = 2 * counts.sum() * roots / roots.sum() - counts
            wanted[wanted < wanted.max() / 4] = 0  # A small addition is not worth the trip.
            wanted *= counts.sum() / wanted.sum()
        return np.asarray(np.maximum(wanted.round(), FEW_SAMPLES - counts), int)


class FewestColumns(NamedTuple):
    """The fewest measurements whose accuracy is within one standard error of that of all."""

    accuracies: dict[int, float]  # by each count that was tried, and last that of all
    fewest: int  # of selected measurements; of a spectrum, the points that the bands surround
    columns: Sequence[str]
    bands: Sequence[Band]

    @classmethod
    def of(cls, pilot: Pilot, curve: Curve, advance: Callable[[int, int], None]) -> "FewestColumns":
        rows, splits = pilot.rows, pilot.splits(pilot.folds.max())
        names, axis = rows.features or (), axis_of(rows.features)
        orders: list[Integers] = [np.empty(0, np.intp)]
        with suppress(InputError):  # A fold may leave one class, or one sample of each.
            orders = [_ranking(pilot, trains) for trains in [*splits, np.ones(len(rows), bool)]]
        most = rows.width - 1 if axis is None else min(MOST_BANDS, rows.width // 5)
        longest = min(most, *map(len, orders))
        counts, tried = [count for count in COUNTS if count <= longest], dict[int, float]()

        def chosen(order: Integers, count: int) -> tuple[Integers, list[Band]]:
            if axis is None:
                return order[:count], []
            found = bands(axis, np.bincount(order[:count], minlength=len(axis)) / count, count)
            inside = [(axis >= low) & (axis <= high) for low, high, _ in found]
            return np.flatnonzero(np.any(inside, axis=0)), found

        def is_enough(count: int) -> bool:
            if count not in tried and len(tried) < MOST_TRIED:
                columns = [np.sort(chosen(order, count)[0]) for order in orders]
                tried[count] = _accuracy(pilot.confusion(splits, columns))
                advance(len(tried), MOST_TRIED)
            return tried.get(count, 0) >= curve.least_accuracy

        bisect_left(counts, True, key=is_enough)
        count = min(filter(is_enough, counts), default=rows.width)
        accuracies = {each: tried[each] for each in sorted(tried) if not np.isnan(tried[each])}
        accuracies[rows.width] = float(curve.accuracies[-2])
        if not curve.beats_chance or count == rows.width:
            return cls(accuracies, count, names if curve.beats_chance else (), [])
        columns, found = chosen(orders[-1], count)
        return cls(accuracies, count, [names[at] for at in columns], found)


def _ranking(pilot: Pilot, trains: Flags) -> Integers:
    """The columns in the order of forward selection, on these rows after the pipeline's steps."""
    rows, names = pilot.rows.take(np.flatnonzero(trains)).present(), pilot.rows.features or ()
    linear = fit(Pipeline(LDAMethod(), pilot.pipeline.transforming), HeldRows(rows))
    chosen = select_forward(linear.model.moments, COUNTS[-1], p_to_enter=1).names or ()
    return np.array([names.index(name) for name in chosen if name in names], np.intp)
