"""The answer for each unknown: its nearest class, how sure that is, and whether it fits at all."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.errors import InputError
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.models.classifier import Classifier, softmax

BLAMED_COLUMNS = 3
# A column is blamed for a misfit when it gives this share of what the worst column gives.
BLAMED_SHARE = 0.25


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha < 1:
        raise InputError(f"alpha must be at least 0 and below 1, not {alpha!r}.")


@dataclass(frozen=True, eq=False)
class Assignment:
    """A row with no value at all has the codes -1, and NaN for its numbers."""

    classes: Labels
    nearest_codes: Integers
    probability: Floats  # NaN where the method gives none
    typicality: Floats
    fits: Flags
    runner_up_codes: Integers
    runner_up_probability: Floats
    distances: Floats
    deviations: Floats  # from the nearest class, in pooled deviations of each column
    blamed: Integers  # for a misfit, the columns that put it outside, worst first; then -1

    def _labels(self, codes: Integers) -> Labels:
        return np.append(self.classes.astype(object), np.array([None]))[codes]

    @property
    def nearest(self) -> Labels:
        return self._labels(self.nearest_codes)

    @property
    def runner_up(self) -> Labels:
        return self._labels(self.runner_up_codes)

    @property
    def assigned(self) -> Labels:
        """The nearest class, or None where the row fits no class."""
        return self._labels(np.where(self.fits, self.nearest_codes, -1))


def assign(model: Classifier, values: Floats, alpha: float) -> Assignment:
    """A row with NaN cells is classified on its other columns, by the marginal model."""
    check_alpha(alpha)
    count, width = values.shape
    gaps = np.isnan(values)
    if np.isinf(values).any():
        refuse_non_finite(np.where(gaps, 0, values), model.moments.features)
    result = Assignment(
        model.classes,
        np.full(count, -1),
        np.full(count, np.nan),
        np.full(count, np.nan),
        np.zeros(count, bool),
        np.full(count, -1),
        np.full(count, np.nan),
        np.full((count, len(model.classes)), np.nan),
        np.full((count, width), np.nan),
        np.full((count, BLAMED_COLUMNS), -1),
    )
    units = model.moments.column_units
    for rows in _by_pattern(gaps):
        columns = np.flatnonzero(~gaps[rows[0]])
        if model.moments.total_squares[columns].any():
            marginal = model if len(columns) == width else model.marginal(columns)
            _fill(result, marginal, values[rows][:, columns], rows, columns, alpha)
    result.deviations[...] /= units
    return result


def _by_pattern(gaps: Flags) -> list[Integers]:
    incomplete = gaps.any(axis=1)
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(incomplete).tolist():
        patterns.setdefault(gaps[row].tobytes(), []).append(row)
    groups = [np.flatnonzero(~incomplete), *map(np.array, patterns.values())]
    return [rows for rows in groups if len(rows)]


def _fill(
    result: Assignment,
    model: Classifier,
    values: Floats,
    rows: Integers,
    columns: Integers,
    alpha: float,
) -> None:
    scores, each = model.scores(values), np.arange(len(rows))
    nearest = scores.argmax(axis=1)
    others = np.maximum(scores, -np.finfo(scores.dtype).max)
    others[each, nearest] = -np.inf
    runner_up = others.argmax(axis=1)
    result.nearest_codes[rows], result.runner_up_codes[rows] = nearest, runner_up
    if model.has_probabilities:
        probabilities = softmax(scores)
        result.probability[rows] = probabilities[each, nearest]
        result.runner_up_probability[rows] = probabilities[each, runner_up]
    result.typicality[rows] = typicality = model.typicality(values, nearest)
    result.fits[rows] = typicality >= alpha
    result.distances[rows] = model.distances(values)
    result.deviations[rows[:, None], columns] = values - model.moments.means[nearest]
    if len(misfits := np.flatnonzero(typicality < alpha)):
        parts = np.multiply(*model.pulls(values[misfits], nearest[misfits]))
        worst = np.argsort(-parts, axis=1)[:, :BLAMED_COLUMNS]
        parts = np.take_along_axis(parts, worst, axis=1)
        blamed = np.where(parts >= BLAMED_SHARE * parts[:, :1], columns[worst], -1)
        result.blamed[rows[misfits], : worst.shape[1]] = blamed


class Shift(NamedTuple):
    column: int
    deviations: float  # the misfits' mean distance from their classes, in pooled deviations


@dataclass(frozen=True, eq=False)
class Drift:
    """Sums over misfits, which add across batches, to tell whether many miss in one direction."""

    rows: int
    misfits: int
    measured: Integers
    above: Integers
    totals: Floats

    @classmethod
    def of(cls, assignment: Assignment) -> Self:
        missed = assignment.deviations[~assignment.fits & (assignment.nearest_codes >= 0)]
        sums = (
            np.isfinite(missed).sum(axis=0),
            (missed > 0).sum(axis=0),
            np.nansum(missed, axis=0),
        )
        return cls(len(assignment.fits), len(missed), *sums)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(
                ours + theirs
                for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )

    def shifts(self) -> list[Shift]:
        """Columns in which far more misfits lie on one side than chance allows, largest first."""
        if self.misfits < max(5, self.rows / 10):
            return []
        measured = np.maximum(self.measured, 1)
        means, excess = self.totals / measured, 2 * self.above - self.measured
        agreed = excess * np.sign(means) >= np.maximum(0.6 * measured, 2.2 * np.sqrt(measured))
        columns = np.flatnonzero(agreed & (np.abs(means) >= 1))
        return [
            Shift(at, float(means[at]))
            for at in columns[np.argsort(-np.abs(means[columns]))].tolist()
        ]


def deciding_columns(model: Classifier) -> Floats:
    """Each column's share in the separation of the class means, by the model's own measure."""
    moments = model.moments
    class_count = len(moments.counts)
    centres = np.broadcast_to(moments.mean, moments.means.shape)
    deviations, pulls = model.pulls(np.array(centres), np.arange(class_count))
    parts = np.maximum((deviations * pulls).sum(axis=0), 0)
    return np.asarray(parts / (parts.sum() or 1.0))
