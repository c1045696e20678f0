"""Make the reference rows complete: wild cells count as gaps, and gaps are drawn from their class.

Draws keep each class's spread, where predictions would narrow it. Unknowns are left as they are.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.inputs import LARGEST, Names, refuse_non_finite
from covaria.core.arrays.rows import Rows
from covaria.core.gaps.em import GapLaw, fit_gap_law
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.robust.codes import is_nines
from covaria.core.robust.screen import Screen, Wild, fit_screen
from covaria.core.types import Floats, Integers, Labels
from covaria.steps.scale import Scales, choose_scales
from covaria.steps.step import Step, Transform

# A variance of the whole table may exceed the sample's by this, over the root of the sample's rows.
VARIANCE_LEEWAY = 10


@record("cleaning step", "wild by_class random_state")
@dataclass(frozen=True)
class Cleaning(Step):
    name = "clean"
    mends = True

    wild: bool = True  # whether to look for wild cells too
    by_class: bool = True  # false where labels are no part of the analysis
    random_state: int = 0

    def check(self, values: Floats, names: Names) -> None:
        if (
            max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None)))
            >= LARGEST
        ):
            refuse_non_finite(np.where(np.isnan(values), 0, values), names)

    def passed_on(self, values: Floats) -> Floats:
        """What a later step should check: a code such as -999 will not reach it."""
        is_doubtful = self.wild and (values < 0).any()
        return np.where(is_nines(values), np.nan, values) if is_doubtful else values

    def fit(self, summary: Summary) -> "Cleaner":
        rows = summary.sample
        if not self.by_class:
            rows = replace(rows, classes=None, codes=np.zeros_like(rows.codes))
        cleaner = Cleaner("", rows.classes)
        # A large table is screened in any case, since its wild cells are named from this sample.
        if self.wild or not summary.is_whole:
            cleaner = replace(Cleaner.naming(rows), masks=self.wild)
        is_clean = cleaner.screen is None or cleaner.screen.is_clean
        has_wild, has_gaps = self.wild and not is_clean, bool(np.isnan(rows.values).any())
        if not (has_wild or has_gaps):
            if summary.is_whole:
                return cleaner
            if summary.scanned and is_clean and is_like_sample(summary):
                return Cleaner()
            if summary.scanned and not self.wild:
                return cleaner
        values = cleaner.masked(rows)
        gaps = np.isnan(values)
        sentences = (
            "Reference values that were grossly out for their class counted as not measured."
            * has_wild,
            "Gaps in the references were drawn from a Gaussian law that was fitted by EM."
            * bool((gaps.any(axis=1) & ~gaps.all(axis=1)).any()),
        )
        filler = Filler.of(replace(rows, values=values), self.random_state, summary.is_whole)
        return replace(cleaner, sentence=" ".join(filter(None, sentences)), filler=filler)


def is_like_sample(summary: Summary) -> bool:
    """Whether the rows outside the sample hold nothing wild enough to widen a class."""
    whole = summary.moments
    part = Moments.of_rows(summary.sample, whole.is_pooled)
    if part.squares.shape != whole.squares.shape:
        return False
    counts = [
        each.counts.sum() if whole.is_pooled else each.counts[:, None] for each in (whole, part)
    ]
    # Copies of a row make the sample's variances no surer.
    distinct = counts[1] * len(summary.sample) / part.counts.sum()
    allowed = part.squares / counts[1] * (1 + VARIANCE_LEEWAY / np.sqrt(distinct))
    return bool((whole.squares / counts[0] <= allowed).all())


@dataclass(frozen=True, eq=False)
class Filler:
    """Draws on each column's most Gaussian scale."""

    scales: Scales
    law: GapLaw
    floors: Floats
    ceilings: Floats
    seed: int
    balances: bool  # only a table that comes whole can be, or its batches would matter

    @staticmethod
    def of(rows: Rows, seed: int, balances: bool) -> "Filler":
        scales = choose_scales(rows)
        law = fit_gap_law(replace(rows, values=scales.apply(rows.values)))
        # Amounts must stay amounts, and a draw of a logarithm must not become a wild cell.
        lowest, highest = np.fmin.reduce(rows.values), np.fmax.reduce(rows.values)
        floors = np.where(lowest >= 0, lowest / 2, -np.inf)
        ceilings = np.where(scales.kinds, 2 * highest, np.inf)
        return Filler(scales, law, floors, ceilings, seed, balances)

    def filled(self, values: Floats, codes: Integers, weights: Floats) -> Floats:
        if not len(rows := np.flatnonzero(np.isnan(values).any(axis=1))):
            return values
        filled, some = values.copy(), values[rows]
        scaled = self.scales.apply(some)
        drawn = self.law.filled(scaled, codes[rows], self.seed)
        if self.balances:
            drawn = self.law.balanced(drawn, scaled, codes[rows], weights[rows])
        drawn = self.scales.invert(drawn).clip(self.floors, self.ceilings)
        filled[rows] = np.where(np.isnan(some), drawn, some)
        return filled


@record("cleaner", "sentence classes screen masks filler")
@dataclass(frozen=True, eq=False)
class Cleaner(Transform):
    sentence: str = ""
    classes: Labels | None = None
    screen: Screen | None = None
    masks: bool = False  # whether wild cells count as gaps, or are only named
    filler: Filler | None = None  # None where the references need no change

    @staticmethod
    def naming(rows: Rows) -> "Cleaner":
        return Cleaner("", rows.classes, fit_screen(rows.values, rows.codes, rows.class_count))

    def to_save(self) -> "Cleaner":
        """Unknowns need none of it."""
        return Cleaner(self.sentence)

    @property
    def is_idle(self) -> bool:
        return self.filler is None

    def apply(self, values: Floats) -> Floats:
        return values

    def describe(self) -> str:
        return self.sentence

    def _codes(self, rows: Rows) -> Integers:
        """Each row's class among those that were fitted, or -1."""
        if self.classes is None or rows.classes is None:
            return np.zeros(len(rows), np.intp)
        positions = np.searchsorted(self.classes[:-1], rows.classes)
        return np.where(self.classes[positions] == rows.classes, positions, -1)[rows.codes]

    def wild(self, rows: Rows) -> Integers:
        """For each cell, a member of `Wild`, or 0."""
        if self.screen is None:
            return np.zeros(rows.values.shape, np.int8)
        codes = self._codes(rows)
        kinds = self.screen.wild(rows.values, codes)
        kinds[codes < 0] = 0
        return kinds

    def medians(self, rows: Rows) -> Floats:
        """Those of each row's class."""
        assert self.screen is not None
        return self.screen.spread.medians[self._codes(rows)]

    def masked(self, rows: Rows) -> Floats:
        is_wild = self.masks and (kinds := self.wild(rows)).any()
        return np.where(kinds, np.nan, rows.values) if is_wild else rows.values

    def references(self, rows: Rows) -> Rows:
        if self.filler is None:
            return rows
        values = self.masked(rows)
        # Nothing is left of a stray row, and a draw of all its cells would be no evidence.
        is_empty = np.isnan(values[:, 0])
        is_empty[is_empty] = np.isnan(values[is_empty]).all(axis=1)
        if is_empty.any() and rows.frequencies[~is_empty].any():
            rows = replace(rows, weights=rows.frequencies * ~is_empty)
        return replace(rows, values=self.filler.filled(values, self._codes(rows), rows.frequencies))

    def held_out(self, rows: Rows) -> Floats:
        """A row that may be mislabelled keeps its cells, so that its label cannot excuse it."""
        if self.screen is None or not self.masks or not (kinds := self.wild(rows)).any():
            return np.asarray(rows.values)
        some = np.flatnonzero(kinds.any(axis=1))
        values, found = rows.values[some], kinds[some]
        kept = ((found > 0) | np.isnan(values)).all(axis=1)
        kept |= (found == Wild.FAR).any(axis=1) & self.screen.fits_elsewhere(values, found > 0)
        kinds[some[kept]] = 0
        return np.where(kinds, np.nan, rows.values)
