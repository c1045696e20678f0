"""Stage 3: statistics of each column's cells. Those of two chunks merge by addition."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from covaria.core.types import Floats
from covaria.tables.cells import INEXACT, KINDS, LOW, NUMBER, WORD, Numbers
from covaria.tables.chunk import Chunk
from covaria.tables.columns.labels import LabelCodes

_GLANCE = 100_000  # This many cells are enough to rule most columns out.


@dataclass(frozen=True)
class Facts:
    """Column statistics. Arrays have an entry per column; dictionaries are keyed by its index.

    `kinds`, the extremes, `by_class` and `limits` cover the references, and the rest all rows.
    """

    rows: int
    labels: Counter[str]
    reference_rows: int
    kinds: NDArray[np.int64]  # How many cells are of each kind.
    all_kinds: NDArray[np.int64]
    smallest_positive: Floats
    largest: Floats  # At least 0. A stated detection limit counts as half of it.
    by_class: dict[int, dict[str, float]]  # The columns that are constant within each class.
    first_word: dict[int, str]
    limits: Counter[tuple[int, float]]  # How many reference cells of a column state each limit.

    def __add__(self, other: "Facts") -> "Facts":
        by_class = {
            column: values | other.by_class[column]
            for column, values in self.by_class.items()
            if column in other.by_class
            and all(values.get(k, value) == value for k, value in other.by_class[column].items())
        }
        return Facts(
            self.rows + other.rows,
            self.labels + other.labels,
            self.reference_rows + other.reference_rows,
            self.kinds + other.kinds,
            self.all_kinds + other.all_kinds,
            np.minimum(self.smallest_positive, other.smallest_positive),
            np.maximum(self.largest, other.largest),
            by_class,
            other.first_word | self.first_word,
            self.limits + other.limits,
        )

    @cached_property
    def is_numeric(self) -> NDArray[np.bool_]:
        """Whether at least half of each column's non-missing cells are numbers."""
        kinds = self.all_kinds
        values = kinds[NUMBER] + kinds[LOW]
        return np.asarray((values > 0) & (values + kinds[INEXACT] >= kinds[WORD]))

    @property
    def substitutes(self) -> Floats:
        """For values below detection: half of the smallest positive value, or NaN for none."""
        halves = np.maximum(self.smallest_positive / 2, np.finfo(float).smallest_subnormal)
        return np.where(np.isinf(halves), np.nan, halves)

    @cached_property
    def floors(self) -> Floats:
        """The limit at which to censor each column, or 0: its highest (Helsel 2012).

        Limits that differ between labs would leak the class. A rare, high limit would censor the
        whole column, so such cells count as missing instead.
        """
        floors, cells = np.zeros((2, len(self.largest)))
        for (column, limit), count in sorted(self.limits.items(), reverse=True):
            cells[column] += count
            if not floors[column] and cells[column] >= max(3, self.reference_rows / 20):
                floors[column] = limit
        return floors


def survey(
    chunk: Chunk, columns: Sequence[str], numbers: Numbers, labels: LabelCodes | None
) -> Facts:
    values, kinds = numbers.values, numbers.kinds
    all_kinds = reference_kinds = count_kinds(kinds)
    first_word = {
        j: chunk.cite(int((kinds[:, j] >= WORD).argmax()), columns[j])
        for j in np.flatnonzero(all_kinds[WORD:].any(axis=0)).tolist()
    }
    reference, codes = values, None if labels is None else labels.codes
    if codes is not None and (codes < 0).any():
        reference, kinds, codes = values[codes >= 0], kinds[codes >= 0], codes[codes >= 0]
        reference_kinds = count_kinds(kinds)
    measured, limits = reference, Counter[tuple[int, float]]()
    if all_kinds[LOW].any():
        measured = np.where(kinds == LOW, np.nan, reference)
        stated = np.nonzero((kinds == LOW) & (reference > 0))
        limits.update(zip(stated[1].tolist(), (2 * reference[stated]).tolist(), strict=True))
    return Facts(
        len(values),
        Counter() if labels is None else labels.counts(),
        len(reference),
        reference_kinds,
        all_kinds,
        _smallest_positive(measured),
        np.fmax.reduce(reference, axis=0, initial=0),
        {} if labels is None or codes is None else _by_class(measured, codes, labels.spellings),
        first_word,
        limits,
    )


def count_kinds(kinds: NDArray[np.int8]) -> NDArray[np.int64]:
    counts = np.zeros((len(KINDS), kinds.shape[1]), np.int64)
    odd = np.flatnonzero(kinds.max(axis=0, initial=0))
    for kind in KINDS[1:] if len(odd) else ():
        counts[kind, odd] = np.count_nonzero(kinds[:, odd] == kind, axis=0)
    counts[NUMBER] = len(kinds) - counts.sum(axis=0)
    return counts


def _smallest_positive(values: Floats) -> Floats:
    # As unsigned integers, positive floats keep their order, and negatives and NaN come last.
    infinity = np.array(np.inf).view(np.uint64).item()
    bits = values.view(np.uint64)
    smallest = bits.min(axis=0, initial=infinity)
    if (zeros := smallest == 0).any():
        wrapped = bits[:, zeros] - np.uint64(1)
        smallest[zeros] = wrapped.min(axis=0, initial=infinity - 1) + np.uint64(1)
    return np.asarray(smallest.view(np.float64))


def _by_class(
    values: Floats, codes: NDArray[np.intp], spellings: list[str]
) -> dict[int, dict[str, float]]:
    order = np.argsort(codes[: max(16, _GLANCE // (values.shape[1] + 100))], kind="stable")
    same_class = np.diff(codes[order]) == 0
    earlier, later = values[order[:-1][same_class]], values[order[1:][same_class]]
    found = {}
    for column in np.flatnonzero(~((earlier < later) | (earlier > later)).any(axis=0)).tolist():
        filled = ~np.isnan(values[:, column])
        cells, classes = values[filled, column], codes[filled]
        table = np.full(len(spellings), np.nan)
        table[classes] = cells
        if (table[classes] == cells).all():
            found[column] = {spellings[k]: table[k] for k in np.flatnonzero(~np.isnan(table))}
    return found
