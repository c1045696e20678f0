"""Detecting summary rows, such as means and standard deviations, among the samples.

A row is tested if it is headed by a word such as "Mean", ends the table or a class, or follows a
summary. It is a summary if three quarters of its numbers equal one statistic of some rows above,
within rounding, and a sample would rarely match by chance: see the `_CHANCE` limits. Other
statistics are recognised by lying between two summaries, or after them and far from all samples.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.types import Floats, Integers
from covaria.tables import hints
from covaria.tables.chunk import Chunk
from covaria.tables.header import Header

_COLUMNS = _MOST_GROUPS = 12
_CLOSING_ROWS = 8
_MOST_ROWS = 20_000  # Longer tables are searched only for summaries with a heading.
_MOST_MISSES, _MOST_MISSES_OF_WORD, _MOST_UNHEADED = 100, 3, 30
# The highest allowed probability of a chance match, if the statistic is named in a column of
# classes, in another column, or not at all. In a column of ids, any match is accepted.
_CHANCE_AS_CLASS, _CHANCE_WITH_WORD, _CHANCE_WITHOUT = 0.05, 1e-3, 1e-6

_MEAN = r"means?|average|avg|mittel(?:wert)?|moyenne|m[eé]dia|promedio|среднее"
_SUM = r"(?:grand |sub)?totals?|sum|summe|gesamt"
_SPREAD = r"[12]? ?(?:r?s\.? ?d|\u03c3)|st(?:an)?d(?:ard)?\.? ?(?:dev|err)\w*|std|s\.?e\.?m?|cv"
_NAMED = {
    "mean": _MEAN,
    "sum": _SUM,
    "std": rf"{_SPREAD}|var(?:iance)?",
    "median": "median",
    "min": "min(?:imum)?",
    "max": "max(?:imum)?",
    "range": "range",
    "count": "n|count",
}
_CENTRE, _STATISTIC = f"{_MEAN}|{_SUM}", "|".join(_NAMED.values())
_ALONE = r"(?i)^[\s%(]*(?:{})[\s.:%()]*$"
_ANY_WORD = _ALONE.format(_STATISTIC) + rf"|(?:^|[ _(])(?:{_CENTRE}|sd)(?:$|[ _:)])"
_NAME = re.compile(r"[^\W\d_][-_ ]?\d")  # A row called U7 is a sample, wherever it lies.

Words = dict[int, tuple[str, str]]  # For each row that names a statistic, the column and the cell.


def drop_summaries(chunk: Chunk, header: Header, *, is_start: bool) -> Chunk:
    """Leave the summaries out. Unless `is_start`, earlier rows lie in another chunk."""
    frame, leading = chunk.frame, header.names[:2]
    numeric = [header.names[index] for index in header.numeric_indices]
    numeric = [n for n in numeric[:: max(1, len(numeric) // _COLUMNS)] if not hints.names_tag(n)]
    worded = [name for name in header.names if name not in header.numeric]
    probed = (frame[name] for name in dict.fromkeys([*leading, *worded[:3], *worded[-2:]]))
    texts = [column for column in probed if column.dtype == pl.String]
    if numeric and (spreads := _other_statistics(texts)).any():
        return chunk.leave_out(spreads, "a statistic beside the mean")
    words = _headed(texts)
    has_ends = is_start and frame.height < _MOST_ROWS
    if not numeric or not (words or has_ends):
        return chunk
    groups = [_groups(text) for text in texts]
    ends = _ends(texts, groups, frame.height) if has_ends else []
    if not (words or ends):
        return chunk
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        search = _Search(chunk.numbers(numeric).values, texts, groups, chunk.lines)
        failed = search.run(words, ends, leading)
    unchecked = np.zeros(frame.height, bool)
    for row, word in failed.items():
        # It must be among the last rows, or its word must head other, verified summaries.
        is_likely = row >= frame.height - _CLOSING_ROWS or search.hits[word] > 1
        if not is_start and is_likely and (_is(_CENTRE, word) or unchecked[row - 1]):
            unchecked[row] = True
        elif len(word) > 1 and _is(_STATISTIC, word):
            said = "does not match the rows above, so it is read as a sample"
            chunk = chunk.remarking(f"{chunk.place(row)} is headed {word!r}, but {said}.")
    chunk = chunk.leave_out(search.found, "a summary of the rows above")
    return chunk.leave_out(unchecked[~search.found], "a summary of rows too far above to check")


def _is(statistic: str, cell: str) -> bool:
    return bool(re.match(_ALONE.format(statistic), cell))


def _mentions(statistic: str, cell: str) -> bool:
    return bool(re.search(rf"(?i)(?<![^\W_])(?:{statistic})(?![^\W_])", cell))


def _other_statistics(texts: Sequence[pl.Series]) -> NDArray[np.bool_]:
    """If every sample has a row for each statistic, such as mean and SD, the rows not of means."""
    for column in texts:
        if len(column) and all(_mentions(_STATISTIC, cell or "") for cell in column):
            counts = Counter(column)
            spreads = {word for word in counts if _mentions(_SPREAD, word)}
            means = [word for word in counts.keys() - spreads if _mentions(_MEAN, word)]
            if max(counts.values()) == min(counts.values()) > 2 and len(means) == 1 and spreads:
                return np.asarray(column.ne_missing(means[0]))
    return np.zeros(0, bool)


def _headed(texts: Sequence[pl.Series]) -> Words:
    """The rows with a cell that names a statistic. Of two such cells, the rarer is used."""
    cells = []
    for column in texts:
        is_headed = column.str.contains(_ANY_WORD)
        if 0 < 2 * is_headed.sum() <= len(column) + 8:
            rows, words = is_headed.arg_true(), column.filter(is_headed).str.strip_chars()
            cells += [(row, (column.name, word)) for row, word in zip(rows, words, strict=True)]
    counts = Counter(cell for _, cell in cells)
    return dict(sorted(cells, key=lambda found: counts[found[1]])[::-1])


def _groups(text: pl.Series) -> Integers:
    """A number that equal cells share."""
    return (text.fill_null("") if text.has_nulls() else text).rank("dense").to_numpy()


def _ends(texts: Sequence[pl.Series], groups: Sequence[Integers], height: int) -> list[int]:
    """The rows where an unnamed summary could be: at the end of the table or of a class."""
    rows = list(range(max(height - _CLOSING_ROWS, 3), height))
    for codes in groups:
        starts = 1 + np.flatnonzero(codes[1:] != codes[:-1])
        if len(starts) <= _MOST_UNHEADED and 3 * len(starts) < height:
            rows += [int(row) for row in (*starts - 2, *starts - 1, *starts) if row >= 3]
    return [row for row in rows if not (texts and _NAME.search(texts[0][row] or ""))]


def _computed(statistic: str, rows: Floats) -> list[Floats]:
    """The values of this statistic for the rows: for "std", every common measure of spread."""
    count = (~np.isnan(rows)).sum(axis=0)
    if statistic == "range":
        return [np.nanmax(rows, axis=0) - np.nanmin(rows, axis=0)]
    if statistic != "std":
        return [count if statistic == "count" else getattr(np, f"nan{statistic}")(rows, axis=0)]
    sd = np.nanstd(rows, axis=0, ddof=1)
    relative = sd / np.nanmean(rows, axis=0)
    return [sd, np.nanstd(rows, axis=0), 2 * sd, sd**2, sd / count**0.5, relative, 100 * relative]


class _Search:
    """Tests the candidate rows in order, and marks each summary in `found`."""

    def __init__(
        self, values: Floats, texts: list[pl.Series], groups: list[Integers], lines: Integers
    ) -> None:
        self.values, self.texts, self._groups = values, texts, groups
        self.found = np.zeros(len(values), bool)
        self.hits = Counter[str]()  # How many summaries each word heads.
        self._steps = _steps(values[:50]).min(axis=0)
        self._summands = np.array([np.where(gaps := np.isnan(values.T), 0, values.T), ~gaps])
        self._breaks = np.flatnonzero(np.diff(lines) > 1) + 1  # Rows after a heading or blank line.
        self._span = np.zeros(0, np.intp)  # The rows that the last summary covers.
        self._next = 0  # The row after that summary.

    def run(self, words: Words, ends: list[int], leading: Sequence[str]) -> dict[int, str]:
        """Mark the summaries. Returns the rows that a rare word heads, but that match nothing."""
        hits, misses, counts = self.hits, Counter[str](), Counter(words.values())
        firsts = [text.head(99) for text in self.texts if words]
        named = {each.name for each in firsts if 2 * each.n_unique() > len(each)}
        waiting = sorted({*words, *ends}, reverse=True)
        while waiting and misses.total() <= _MOST_MISSES:
            row = waiting.pop()
            column, word = words.get(row, ("", ""))
            if misses[word] >= _MOST_MISSES_OF_WORD + hits[word]:
                continue
            limit = _CHANCE_WITH_WORD if word or self.found[row - 1] else _CHANCE_WITHOUT
            if column in leading:
                limit = 1 if column in named or counts[column, word] == 1 else _CHANCE_AS_CLASS
            spans = [span for span in self._spans(row) if len(span) > 1]
            spans = self._screened(row, spans) if spans and limit == _CHANCE_WITHOUT else spans
            rows = next((span for span in spans if self._matches(row, word, span, limit)), None)
            start = row
            if rows is None and self._continues(row, word):
                rows, start = self._span, self._next
            if rows is not None:
                self.found[start : row + 1], self._span, self._next = True, rows, row + 1
                hits[word] += 1
                if row + 1 < len(self.values) and waiting[-1:] != [row + 1]:
                    waiting.append(row + 1)
            elif word:
                misses[word] += 1
        # A word that heads samples as often is a class or a grade, and matched by chance.
        for row, (_, word) in words.items():
            self.found[row] &= hits[word] > misses[word] or counts[words[row]] == 1
        failed = (row for row in sorted(words) if words[row][0] in leading and not self.found[row])
        return {row: words[row][1] for row in failed if misses[words[row][1]] == 1}

    def _screened(self, row: int, spans: list[NDArray[np.intp]]) -> list[NDArray[np.intp]]:
        """The spans whose sum or mean is near the row. This spares most rows the full test."""
        own, members = self.values[row], np.zeros((len(spans), len(self.values)))
        for flags, span in zip(members, spans, strict=True):
            flags[span] = 1
        sums, counts = members @ self._summands.mT
        close = abs(np.array([sums, sums / counts]) - own) <= 2 * self._steps + 1e-8 * abs(own)
        filled = np.count_nonzero(own == own)
        return [*compress(spans, 4 * close.sum(axis=2).max(axis=0) >= 3 * filled)]

    def _matches(self, row: int, word: str, rows: NDArray[np.intp], limit: float) -> bool:
        """Whether the row equals a statistic of `rows`, with a chance probability under `limit`."""
        own, above = self.values[row], self.values[rows]
        if not (filled := (~np.isnan(own)).sum()):
            return False
        # Both the summary and the rows that it was computed from may have been rounded.
        own_steps = np.minimum(_steps(own), np.inf if limit >= _CHANCE_AS_CLASS else self._steps)
        slack = (own_steps + self._steps * 1.5 / np.sqrt(len(above))) / 2 + 1e-9 * abs(own)
        named = [name for name, spelling in _NAMED.items() if not word or _mentions(spelling, word)]
        named = ["mean", "sum"] if limit == _CHANCE_WITHOUT else named
        for expected in (each for name in named for each in _computed(name, above)):
            if 4 * (close := abs(expected - own) <= slack).sum() >= 3 * filled:
                chances = np.fmin(2 * slack / np.nanstd(above, axis=0, ddof=1), 1)
                if np.sort(chances[close])[:4].prod() <= limit:
                    return True
        return False

    def _continues(self, row: int, word: str) -> bool:
        """Whether the row continues the last summaries, after rows that matched nothing."""
        is_near = word and 0 < self._next > row - 4
        if is_near and self._matches(row, word, self._span, _CHANCE_WITH_WORD):
            return True
        if row < len(self.found) - _CLOSING_ROWS or self.found[row - 2 : row].sum() < 2:
            return False
        own, above = self.values[row], self.values[:row][~self.found[:row]]
        outside = ((own < np.nanmin(above, axis=0)) | (own > np.nanmax(above, axis=0))).sum()
        name = " ".join(text[row] or "" for text in self.texts).strip().lower()
        is_title = re.search("[a-z]{2}", name) and not re.search(r"unkn|[a-z][-_ ]?\d", name)
        is_alone = is_title and (self._groups[0] == self._groups[0][row]).sum() == 1
        return bool(is_alone and 4 * outside >= 3 * max(len(own), 3))

    def _spans(self, row: int) -> Iterator[NDArray[np.intp]]:
        """The sets of rows that this one may summarise: a block above it, or one class of that."""
        if row == self._next:
            yield self._span
        breaks = self._breaks[: np.searchsorted(self._breaks, row - 1)][-2:]
        for start in dict.fromkeys([self._next, *breaks[::-1], 0]):
            above = start + np.flatnonzero(~self.found[start:row])
            yield above
            for groups in self._groups if len(above) > 2 else ():
                codes = groups[above]
                repeated = np.flatnonzero(np.bincount(codes) > 1)
                others = repeated if len(repeated) <= _MOST_GROUPS and not start else ()
                yield from (above[codes == code] for code in {codes[-1], groups[row], *others})


def _steps(values: Floats) -> Floats:
    """The rounding step of each value, such as 0.01 for 3.25."""
    scales, cells = 10.0 ** np.arange(10).reshape(-1, *[1] * values.ndim), values
    is_round = ~(abs(np.rint(cells * scales) / scales - cells) > 1e-12 * abs(cells))
    return np.asarray(np.where(is_round, 1 / scales, 1e-9).max(axis=0))
