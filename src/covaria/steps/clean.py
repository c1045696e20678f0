"""Clean the references: read codes such as -999 as missing, drop gross outliers, fill gaps.

A "stray" is a gross outlier that is left out of the fit. Unknowns and held-out rows are never
dropped or filled: only their missing-value codes and rounding errors are replaced.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from covaria.core.arrays.inputs import LARGEST, Names, refuse_non_finite
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.covariance.bounds import SLACK, Bounds, fences_of
from covaria.core.covariance.tail import are_few, far_out
from covaria.core.moments.negligible import LEAST_ALIKE, describe_negligible, stand_in_spreads
from covaria.core.moments.span import column_statistics
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.robust.codes import coded, find_codes, is_nines
from covaria.core.robust.spread import robust_scores
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.core.wording import count_of, in_words
from covaria.steps.filling import Filler
from covaria.steps.scale import Scales, choose_scales
from covaria.steps.step import Step, Transform

# The whole table's variance may be up to 2 + VARIANCE_LEEWAY / sqrt(n) times that of n sampled
# rows.
VARIANCE_LEEWAY = 10
# Outliers are looked for only with at least this many rows.
LEAST_SCREENED = 10
BLOCK_COLUMNS, BLOCK_VALUES = 64, 2**16


@record("cleaning step", "wild by_class random_state")
@dataclass(frozen=True)
class Cleaning(Step):
    name = "clean"
    is_repair = True

    wild: bool = True  # whether to handle codes and outliers, as well as to fill gaps
    by_class: bool = True  # false where labels are no part of the analysis
    random_state: int = 0

    def check(self, values: Floats, names: Names) -> None:
        lowest, highest = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
        if max(-float(lowest), float(highest)) >= LARGEST:
            refuse_non_finite(np.where(np.isnan(values), 0, values), names)

    def passed_on(self, values: Floats) -> Floats:
        """The values that later steps will see, in which a code such as -999 is missing."""
        is_doubtful = self.wild and (values < 0).any()
        return np.where(is_nines(values), np.nan, values) if is_doubtful else values

    def fit(self, summary: Summary) -> "Cleaner":
        rows = summary.sample
        if not self.by_class:
            rows = rows.unlabelled()
        cleaner = Cleaner(classes=rows.classes)
        # A large table is always screened, since the notices about it come from this sample.
        if self.wild or not summary.is_whole:
            cleaner = replace(Cleaner.screening(rows), sets_aside=self.wild)
        cleaner = replace(cleaner, zeros=_negligible(rows))
        if not summary.is_whole:
            cleaner = _for_large_table(cleaner, summary)
        if not cleaner.is_idle:
            rows = cleaner.references(rows)
            if not rows.frequencies.all():
                rows = rows.take(np.flatnonzero(rows.frequencies))
        has_gaps = bool(np.isnan(rows.values).any())
        # The scan for moments fails if there is a gap anywhere in the table.
        if has_gaps or not (summary.is_whole or summary.scanned):
            cleaner = replace(cleaner, filler=Filler.of(rows, self.random_state, summary.is_whole))
        return replace(cleaner, sentence=_sentences(cleaner, has_gaps))


def _negligible(rows: Rows) -> Floats | None:
    """For each column that is zero but for rounding, the size up to which a value counts as 0."""
    if rows.width < LEAST_ALIKE:
        return None
    if (gaps := np.isnan(rows.values)).any():
        rows = replace(rows, values=np.where(gaps, 0, rows.values))
    usual = stand_in_spreads(*column_statistics(rows))
    return None if usual is None or not rows.values[:, usual > 0].any() else SLACK * usual


def _for_large_table(cleaner: "Cleaner", summary: Summary) -> "Cleaner":
    """Treat rows beyond the sample's fences as outliers, if they could inflate a class's spread."""
    values = summary.sample.values
    far = cleaner.far_and_strays(values)[0]
    ordinary = values[~far] if far.any() and are_few(far) else values
    fences = fences_of(replace(cleaner, sets_aside=True).apply(ordinary))
    cleaner = replace(cleaner, far=cleaner.far[:0], has_strays=False)
    fenced = replace(cleaner, fences=Bounds.of_fences(fences))
    has_strays = fenced.far_and_strays(values)[1].any()
    is_clean = not has_strays and summary.scanned is not None and _is_like_sample(summary)
    return cleaner if is_clean else fenced


def _sentences(cleaner: "Cleaner", has_gaps: bool) -> str:
    sentences = []
    if cleaner.sets_aside and (codes := [f"{code:g}" for code in cleaner.code_values]):
        sentences.append(f"Values of {in_words(codes)} counted as not measured.")
    if cleaner.sets_aside and cleaner.has_strays:
        count = count_of(len(cleaner.far), "grossly far reference")
        sentences.append(f"The fit left out {count}, by Hampel's rule on the log distances.")
    if cleaner.sets_aside and cleaner.fences:
        sentences.append("The fit left out any reference with a cell far beyond those of a sample.")
    if cleaner.zeros is not None:
        sentences.append(describe_negligible(cleaner.zeros > 0))
    if has_gaps:
        sentences.append(
            "Gaps in the references were drawn from a Gaussian law that was fitted by EM "
            "(Dempster et al. 1977)."
        )
    return " ".join(sentences)


def far_rows(rows: Rows) -> Flags:
    """The rows that lie grossly far from their class's medians, each column on its own scale."""
    far = np.zeros(len(rows), bool)
    testable = np.flatnonzero((np.bincount(rows.codes)[rows.codes] > 2) & (rows.frequencies > 0))
    if len(testable) >= LEAST_SCREENED:
        rows = rows.take(testable) if len(testable) < len(rows) else rows
        scales = choose_scales(rows)

        def squares(part: slice) -> Floats:
            scaled = Scales(scales.kinds[part], scales.knees[part]).apply(rows.values[:, part])
            scores = robust_scores(scaled, rows.codes)
            return np.asarray(np.vecdot(scores, scores))

        step = max(BLOCK_COLUMNS, BLOCK_VALUES // len(rows))
        parts = in_parallel(squares, spans(rows.width, step), 200 * rows.values.size)
        far[testable] = far_out(rows.codes, np.sum(parts, axis=0))
    return far


def _is_like_sample(summary: Summary) -> bool:
    """Whether the whole table's variances agree with the sample's, which rules out outliers."""
    whole, (sizes, _, squares) = summary.moments, column_statistics(summary.sample)
    counts, own = whole.counts[:, None], sizes[:, None]
    if whole.is_pooled:
        counts, own, squares = (each.sum(axis=0, keepdims=True) for each in (counts, own, squares))
    if squares.shape != whole.squares.shape:
        return False
    # Duplicate rows add no precision to the sample's variances.
    distinct = own * len(summary.sample) / sizes.sum()
    allowed = squares / own * (2 + VARIANCE_LEEWAY / np.sqrt(distinct))
    return bool((whole.squares / counts <= allowed).all())


@record("cleaner", "sentence codes masks:sets_aside classes far has_strays fences filler zeros")
@dataclass(frozen=True, eq=False)
class Cleaner(Transform):
    sentence: str = ""
    codes: Floats = field(default_factory=lambda: np.empty((0, 1)))  # as `find_codes` gives them
    sets_aside: bool = False  # if false, codes and outliers are only reported
    classes: Labels | None = None
    far: Integers = field(default_factory=lambda: np.empty(0, np.uint64))  # the far rows' keys
    has_strays: bool = False  # whether the far rows are few enough to be left out
    fences: Bounds | None = None  # the outlier limits for a table too large to screen row by row
    filler: Filler | None = None  # None where the references have no gaps
    zeros: Floats | None = None  # for each column, the size below which a value counts as 0

    @staticmethod
    def screening(rows: Rows) -> "Cleaner":
        codes = find_codes(rows.values)
        values = Cleaner(codes=codes, sets_aside=True).apply(rows.values)
        far = far_rows(replace(rows, values=values))
        keys, has_strays = row_keys(rows.values[far]), bool(far.any()) and are_few(far)
        return Cleaner(codes=codes, classes=rows.classes, far=keys, has_strays=has_strays)

    def to_save(self) -> "Cleaner":
        """Unknowns need only the codes and the zeros."""
        return Cleaner(self.sentence, self.codes, self.sets_aside, zeros=self.zeros)

    @property
    def code_values(self) -> list[float]:
        return [float(np.fmax.reduce(code)) for code in self.codes]

    @property
    def has_findings(self) -> bool:
        return bool(len(self.codes) or len(self.far) or self.fences)

    @property
    def is_idle(self) -> bool:
        changes = len(self.codes) or self.has_strays or self.fences
        return self.filler is None and self.zeros is None and not (self.sets_aside and changes)

    def apply(self, values: Floats) -> Floats:
        if self.zeros is not None:
            values = np.where(np.abs(values) < self.zeros, 0.0, values)
        if not (self.sets_aside and len(self.codes)):
            return values
        return np.where(coded(values, self.codes), np.nan, values)

    def describe(self) -> str:
        return self.sentence

    def _class_codes(self, rows: Rows) -> Integers:
        """Each row's class among those that were fitted, or -1."""
        if self.classes is None or rows.classes is None:
            return np.zeros(len(rows), np.intp)
        positions = np.searchsorted(self.classes[:-1], rows.classes)
        return np.where(self.classes[positions] == rows.classes, positions, -1)[rows.codes]

    def far_and_strays(self, values: Floats) -> tuple[Flags, Flags]:
        """Which of these references are grossly far, and which of those a cleaning leaves out."""
        far = np.isin(row_keys(values), self.far) if len(self.far) else np.zeros(len(values), bool)
        strays = far & self.has_strays
        if self.fences is not None:
            strays |= self.fences.outside(replace(self, sets_aside=True).apply(values))
        return far | strays, strays

    def references(self, rows: Rows) -> Rows:
        if self.is_idle:
            return rows
        values = self.apply(rows.values)
        # Leave out rows with no value at all, since they would be imputed entirely.
        left_out = np.isnan(values[:, 0])
        left_out[left_out] = np.isnan(values[left_out]).all(axis=1)
        if self.sets_aside:
            left_out |= self.far_and_strays(rows.values)[1]
        if left_out.any() and rows.frequencies[~left_out].any():
            rows = replace(rows, weights=rows.frequencies * ~left_out)
        if self.filler is not None:
            values = self.filler.filled(values, self._class_codes(rows), rows.frequencies)
        return replace(rows, values=values)
