"""The answer for each unknown: the classes that it could be of, the likeliest, and how sure."""

from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.core.wording import in_words
from covaria.models.classifier import Classifier, Evidence, check_alpha, softmax

if TYPE_CHECKING:
    import polars as pl

# The verdict is "one" if the likeliest class fits and has at least this probability.
SURE = 0.95
# A match is borderline below this typicality.
BORDERLINE = 0.05
# An answer names at most this many candidates.
NAMED_CANDIDATES = 3
VERDICTS = np.array(["none", "several", "one", None], object)
BLAMED_COLUMNS = 3
# A column is blamed for a misfit if it contributes at least this share of the worst column's part.
BLAMED_SHARE = 0.25


class AnswerKind(IntEnum):
    """The kinds of answer. The first two share the verdict "one"."""

    CLEAR = 0
    BORDERLINE = 1
    UNSETTLED = 2
    NONE = 3


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """What `assign` found for each row. A row with no value at all has no class, and NaN figures.

    Attributes
    ----------
    answer
        The verdict in words: "B", "B (borderline)", "probably B", "B or C" or "none of these".
    candidates, assigned, fits
        The classes with a typicality of `alpha` or more, likeliest first, until they hold 95% of
        the probability of all such classes; the first of them, or None; and whether there is any.
    verdict, borderline
        "none" where there is no candidate, "one" where the likeliest class is a candidate with a
        probability of 0.95 or more, and otherwise "several". And whether the verdict is "one" with
        a typicality below 0.05.
    nearest, probability, typicality
        The likeliest class, how sure that is among the known classes, and the chance that a true
        member lies at least as far from it.
    runner_up, runner_up_probability
        The second likeliest class.
    probabilities, typicalities, distances
        A column for each of `classes`.
    blamed
        The positions of up to three columns that put a misfit outside, padded with -1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from covaria import LinearDiscriminantAnalysis
    >>> model = LinearDiscriminantAnalysis().fit(*load_iris(return_X_y=True))
    >>> found = model.assign([[5.0, 3.4, 1.5, 0.2], [6.1, 2.8, 4.9, 1.6], [9.0, 1.0, 1.0, 3.0]])
    >>> found.verdict.tolist(), found.candidates
    (['one', 'several', 'none'], [[0], [1, 2], []])
    >>> found.answer.tolist()
    ['0', '1 or 2', 'none of these']
    """

    model: Classifier
    values: Floats
    evidence: Evidence
    alpha: float
    foreign: Labels | None = None  # see `holding`
    widening: Floats | None = None  # see `assign`

    def __repr__(self) -> str:
        return f"Assignment({len(self.values):,} rows, {self.fits.sum():,} of which fit a class)"

    @property
    def classes(self) -> Labels:
        return self.model.classes

    @property
    def distances(self) -> Floats:
        return self.evidence.distances

    @cached_property
    def _rows(self) -> Integers:
        return np.arange(len(self.values))

    def _best(self, scores: Floats) -> Integers:
        return np.where(np.isnan(self.evidence.scores[:, 0]), -1, scores.argmax(axis=1))

    @cached_property
    def nearest_codes(self) -> Integers:
        return self._best(self.evidence.scores)

    @cached_property
    def runner_up_codes(self) -> Integers:
        others = np.maximum(self.evidence.scores, -np.finfo(self.evidence.scores.dtype).max)
        others[self._rows, self.nearest_codes] = -np.inf
        return self._best(others) if others.shape[1] > 1 else np.full(len(others), -1)

    @cached_property
    def probabilities(self) -> Floats:
        """A column for each class; NaN where the method gives none."""
        scores = self.evidence.scores
        return (
            softmax(scores.copy())
            if self.model.has_probabilities
            else np.full(scores.shape, np.nan)
        )

    @property
    def probability(self) -> Floats:
        return self.probabilities[self._rows, self.nearest_codes]

    @property
    def runner_up_probability(self) -> Floats:
        codes = self.runner_up_codes
        return np.where(codes < 0, np.nan, self.probabilities[self._rows, codes])

    @cached_property
    def typicality(self) -> Floats:
        """For the likeliest class."""
        return self.evidence.typicality(self._rows, self.nearest_codes)

    @cached_property
    def is_candidate(self) -> Flags:
        """For each row and class, whether it is not ruled out. `candidates` lists the likeliest."""
        return self.evidence.reaches(self.alpha)

    @cached_property
    def assigned_codes(self) -> Integers:
        return likeliest_of(self.evidence.scores, self.is_candidate)

    @property
    def fits(self) -> Flags:
        return self.assigned_codes >= 0

    @cached_property
    def ranked_candidates(self) -> tuple[Integers, Integers]:
        """The row and the class of each of the `candidates`, by row and then likeliest first."""
        rows, codes = np.nonzero(self.is_candidate)
        counts = np.bincount(rows, minlength=len(self.values))
        # Packed to the left of a matrix, since many short sorts are quicker than one long one.
        is_listed = np.arange(counts.max(initial=0)) < counts[:, None]
        lags = np.full(is_listed.shape, 2e300)
        lags[is_listed] = -np.maximum(self.evidence.scores[rows, codes], -1e300, dtype=float)
        order = lags.argsort(axis=1, kind="stable")
        if self.model.has_probabilities:
            lags = np.take_along_axis(lags, order, axis=1)
            odds = np.exp(lags[:, :1] - lags)
            totals = odds.cumsum(axis=1)
            is_listed &= totals - odds < SURE * totals[:, -1:]
        rows = np.nonzero(is_listed)[0]
        return rows, codes[(counts.cumsum() - counts)[rows] + order[is_listed]]

    @property
    def candidates(self) -> list[list[Any]]:
        rows, codes = self.ranked_candidates
        names = iter(self.classes[codes].tolist())
        counts = np.bincount(rows, minlength=len(self.values))
        return [list(islice(names, count)) for count in counts.tolist()]

    def lists(self, codes: Integers) -> Flags:
        """Whether each row's `candidates` include its class in `codes`."""
        rows, listed = self.ranked_candidates
        return np.bincount(rows[listed == codes[rows]], minlength=len(codes)) > 0

    @cached_property
    def _texts(self) -> "list[pl.Series]":
        """Each row's answer, and its candidates as one cell."""
        from covaria.fitting.cells import joined_lists, worded_lists

        lists = self.classes, *self.ranked_candidates
        answers = worded_lists(*lists, self.kind_codes, _in_words, NAMED_CANDIDATES + 1)
        return [answers, joined_lists(*lists, len(self.values))]

    @property
    def answer(self) -> Labels:
        return self._texts[0].to_numpy()

    @cached_property
    def typicalities(self) -> Floats:
        """A column for each class."""
        rows, codes = np.indices(self.evidence.squares.shape).reshape(2, -1)
        return self.evidence.typicality(rows, codes).reshape(self.evidence.squares.shape)

    @cached_property
    def is_sure(self) -> Flags:
        """Whether the likeliest class is a candidate, and is probable (or the only candidate)."""
        is_kept = self.is_candidate[self._rows, self.nearest_codes]
        if self.model.has_probabilities:
            return is_kept & (self.probability >= SURE)
        return np.asarray(is_kept & (self.is_candidate.sum(axis=1) == 1))

    @property
    def verdict_codes(self) -> Integers:
        """Positions in `VERDICTS`."""
        return np.select([self.nearest_codes < 0, ~self.fits, self.is_sure], [-1, 0, 2], 1)

    @property
    def verdict(self) -> Labels:
        """Whether the row fits "one" class, may be of "several", or fits "none"."""
        return VERDICTS[self.verdict_codes]

    @cached_property
    def borderline(self) -> Flags:
        """Whether the row matches one class, but is an unusual member of it."""
        return np.asarray(self.is_sure & (self.typicality < BORDERLINE))

    @property
    def kind_codes(self) -> Integers:
        """Each row's `AnswerKind`, or -1 where it has no usable value."""
        kinds = [-1, AnswerKind.NONE, AnswerKind.BORDERLINE, AnswerKind.CLEAR]
        cases = [self.nearest_codes < 0, ~self.fits, self.borderline, self.is_sure]
        return np.select(cases, kinds, AnswerKind.UNSETTLED)

    def holding(self, foreign: Labels) -> "Assignment":
        """Mark as misfits the rows in which `foreign` names a substance that no reference has."""
        if not (is_foreign := foreign != "").any():
            return self
        evidence = self.evidence.excluding(is_foreign)
        return replace(self, evidence=evidence, foreign=foreign)

    @cached_property
    def deviations(self) -> Floats:
        """The differences from the likeliest class's mean, in pooled standard deviations."""
        return self.model.deviations(self.values, self.nearest_codes)

    @cached_property
    def blamed(self) -> Integers:
        """For a misfit, the columns that put it outside, worst first; then -1."""
        blamed = np.full((len(self.values), BLAMED_COLUMNS), -1)
        is_native = True if self.foreign is None else self.foreign == ""
        if len(misfits := np.flatnonzero(~self.fits & (self.nearest_codes >= 0) & is_native)):
            parts = self.model.contributions(self.values[misfits], self.nearest_codes[misfits])
            worst = np.argsort(-parts, axis=1)[:, :BLAMED_COLUMNS]
            parts = np.take_along_axis(parts, worst, axis=1)
            blamed[misfits, : worst.shape[1]] = np.where(
                parts >= BLAMED_SHARE * parts[:, :1], worst, -1
            )
        return blamed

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
        """The first candidate, or None where the row fits no class."""
        return self._labels(self.assigned_codes)

    def to_frame(self, ids: Any = None) -> "pl.DataFrame":
        """Give the results as a table, with the columns that `--out` writes.

        Parameters
        ----------
        ids : array of shape (n_samples,) or None, default=None
            The rows' names. None numbers them from 1.

        Returns
        -------
        polars.DataFrame
            A row for each sample. Classes are text, and a missing figure is null.
        """
        import polars as pl

        from covaria.fitting import cells

        classes, count, names = self.classes, len(self.values), self.model.moments.names
        if not isinstance(ids, pl.Series):
            ids = pl.Series(np.arange(1, count + 1) if ids is None else np.asarray(ids, str))
        if len(ids) != count:
            raise InputError(f"Give an id for each of the {count} rows, not {len(ids)}.")
        most_distances = cells.MOST_DISTANCE_COLUMNS
        columns = {
            "id": ids.cast(pl.String),
            "answer": self._texts[0],
            "nearest": cells.looked_up(classes, self.nearest_codes),
            "probability": self.probability,
            "typicality": self.typicality,
            "verdict": cells.looked_up(VERDICTS[:-1], self.verdict_codes),
            "borderline": self.borderline,
            "candidates": self._texts[1],
            "assigned": cells.looked_up(classes, self.assigned_codes),
            "runner_up": cells.looked_up(classes, self.runner_up_codes),
            "runner_up_probability": self.runner_up_probability,
            "misfit_columns": cells.misfit_columns(names, self.blamed, self.foreign),
            "empty_cells": np.isnan(self.values).sum(axis=1),
            **cells.by_class("probability", classes, lambda: self.probabilities),
            **cells.by_class("typicality", classes, lambda: self.typicalities),
            **cells.by_class("distance", classes, lambda: self.distances, most_distances),
        }
        return pl.DataFrame(columns, nan_to_null=True)


def _in_words(candidates: list[str], kind: int) -> str:
    if not candidates:
        return "none of these" if kind == AnswerKind.NONE else ""
    if len(candidates) > 1:
        return in_words(candidates, NAMED_CANDIDATES, "or")
    forms: dict[int, str] = {
        AnswerKind.BORDERLINE: "{} (borderline)",
        AnswerKind.UNSETTLED: "probably {}",
    }
    return forms.get(kind, "{}").format(candidates[0])


def likeliest_of(scores: Floats, among: Flags) -> Integers:
    """Each row's best class of those that `among` flags, or -1 where it flags none."""
    lowest = -np.finfo(scores.dtype).max  # A class with a prior of 0 can still be a candidate.
    best = np.where(among, np.maximum(scores, lowest), -np.inf).argmax(axis=1)
    return np.where(among.any(axis=1), best, -1)


def assign(
    model: Classifier, values: Floats, alpha: float, widening: Floats | None = None
) -> Assignment:
    """A row with NaN cells is classified on its other columns, by the marginal model.

    `widening` is the squared distance that an error common to all rows adds, for each class.
    """
    check_alpha(alpha)
    if np.isinf(values).any():
        refuse_non_finite(np.where(np.isnan(values), 0, values), model.moments.features)
    evidence = (model if widening is None else model.by_distance()).evidence(values)
    if widening is not None:
        evidence = replace(evidence, laws=evidence.law.widened(widening))
    return Assignment(model, values, evidence, alpha, widening=widening)
