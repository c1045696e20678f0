"""Which cells of labelled rows cannot be measurements of their class.

A cell is far out if it is far from its class's median both as it stands and as a ratio, so that
skew explains nothing, and if a wide gap parts it from the column's other cells, so that a long tail
does not. A row is a stray by the same two tests on all its cells together. Whatever has company
enough is a clump, and is kept.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.lazy import cached_property
from covaria.core.robust.codes import coded, find_codes
from covaria.core.robust.slips import Cells, Slips, fit_slips
from covaria.core.robust.spread import MAD_TO_DEVIATION, Spread, quantiles, spread_of
from covaria.core.types import Flags, Floats, Integers

# In robust deviations: a cell is far out beyond the first on one scale, and the second on both.
FAR, OUT = 8.0, 5.0
# The root mean square of a stray row's scores, or of their residuals, is at least this.
STRAY = 3.0
# A cell, and a row, must also be this many times as far out as any that is kept.
CELL_JUMP, ROW_JUMP = 2.0, 1.5
# Slips, and values that do not lie together, are wild up to this share of a class; slips up to
# the second, where the table has others too.
MOST_SHARE, HABIT_SHARE = 0.1, 0.25
RUN = 5
BLOCK_VALUES = 2**15


class Wild(IntEnum):
    """Why a cell counts as not measured."""

    CODE = 1
    ZERO = 2
    FAR = 3
    SLIP = 4
    STRAY = 5


@dataclass(frozen=True, eq=False)
class Screen:
    """A first axis of length 2 is for cells below their class's median, and above it."""

    code_columns: Integers
    code_values: Floats
    spread: Spread
    limits: Floats  # 2 x columns: the score beyond which a cell is far out
    slips: Slips
    clumps: Floats  # 2 x classes x columns: the score that a clump reaches, or 0
    row_limits: Floats  # 2 x classes: of the size of a row's scores, and of its residuals
    is_clean: bool = False  # whether nothing was wild in the rows that it was fitted to

    def wild(self, values: Floats, codes: Integers) -> Integers:
        """For each cell, a member of `Wild`, or 0."""
        if not self.is_clean:
            return self._wild(values, codes)
        # More rows of a clean table are worth a closer look only if some cell stands out.
        kinds, (lows, highs) = np.zeros(values.shape, np.int8), self._fences
        for part in spans(len(values), max(1, BLOCK_VALUES // values.shape[1])):
            out = (values[part] < lows[codes[part]]) | (values[part] > highs[codes[part]])
            if out.any():
                rows = part.start + np.flatnonzero(out.any(axis=1))
                kinds[rows] = self._wild(values[rows], codes[rows])
        return kinds

    @cached_property
    def _fences(self) -> tuple[Floats, Floats]:
        reach = OUT * self.spread.deviations
        return self.spread.medians - reach, self.spread.medians + reach

    def fits_elsewhere(self, values: Floats, wild: Flags) -> Flags:
        """Whether each row, wild cells and all, would be ordinary in some class."""
        found = np.zeros(len(values), bool)
        for code in range(len(self.spread.counts)):
            scores = np.abs(self.spread.plain(values, code))
            blind = wild & np.isinf(self.spread.deviations[code])
            found |= ~((scores > np.where(wild, STRAY, OUT)) | blind).any(axis=1)
        return found

    def _wild(self, values: Floats, codes: Integers) -> Integers:
        is_code = coded(values, self.code_columns, self.code_values)
        cells = Cells.of(np.where(is_code, np.nan, values), codes, self.spread)
        kinds, sizes = self._judged(cells)
        strays = np.any(sizes > self.row_limits[:, codes], axis=0, keepdims=True).T
        kinds[strays & ~np.isnan(cells.values)] = Wild.STRAY
        kinds[is_code] = np.where(values[is_code], Wild.CODE, Wild.ZERO)
        return kinds

    def _judged(self, cells: Cells) -> tuple[Integers, Floats]:
        """The cells that are far out or slipped, and the two sizes of each row."""
        gaps, far = np.isnan(cells.eased), _far(cells, self.spread, self.limits)
        slipped, residuals = self.slips.find(cells, self.spread, far | gaps)
        kinds = np.where(slipped, np.int8(Wild.SLIP), far * np.int8(Wild.FAR))
        if self.clumps.any():
            low, high = self.clumps[:, cells.codes]
            kinds *= (cells.plain < -low) | (cells.plain > high)
        return kinds, _sizes(cells, self.spread, residuals, kinds > 0)


def few(count: Any) -> Any:
    """So many rows of a class are strays even if they lie together. More are a clump."""
    return np.minimum(count / 3, np.maximum(3, np.sqrt(count) / 2))


def fit_screen(values: Floats, codes: Integers, class_count: int) -> Screen:
    code_columns, code_values = find_codes(values, codes, class_count)
    if len(code_columns):
        values = np.where(coded(values, code_columns, code_values), np.nan, values)
    spread = spread_of(values, codes, class_count)
    cells = Cells.of(values, codes, spread)
    limits = _limits(cells, spread)
    slips = fit_slips(cells, spread, _far(cells, spread, limits) | np.isnan(cells.eased))
    clumps: Floats = np.zeros((2, *spread.counts.shape))
    unlimited = np.full((2, class_count), np.inf)
    screen = Screen(code_columns, code_values, spread, limits, slips, clumps, unlimited)
    kinds, sizes = screen._judged(cells)
    if (clumps := _clumps(cells, spread, kinds)).any():
        screen = replace(screen, clumps=clumps)
        kinds, sizes = screen._judged(cells)
    row_limits = _row_limits(cells, sizes, class_count)
    found = len(code_columns) or kinds.any() or (sizes > row_limits[:, codes]).any()
    return replace(screen, row_limits=row_limits, is_clean=not found)


def _outlying(cells: Cells, spread: Spread) -> tuple[Any, Floats]:
    """The cells that are out on both scales, and how far on the scale that shows it more."""
    at = np.nonzero(np.abs(cells.eased) > OUT)
    plain, own = cells.plain[at], (cells.codes[at[0]], at[1])
    with np.errstate(all="ignore"):
        ratios = spread.deviations[own] / spread.medians[own]
        # A zero is infinitely far as a ratio, but may be a small amount rounded.
        logged = np.where(ratios > 0, np.log1p((plain * ratios).clip(-0.9)) / ratios, np.nan)
    return at, np.fmax(np.abs(plain), np.abs(logged))


def _far(cells: Cells, spread: Spread, limits: Floats) -> Flags:
    at, distances = _outlying(cells, spread)
    far = np.zeros(cells.plain.shape, bool)
    far[at] = distances > limits[(cells.plain[at] > 0).astype(np.intp), at[1]]
    return far


def _past_gap(sizes: Floats, least: float, jump: float) -> float:
    """The first limit, from `least` up, that is `jump` times whatever lies within it."""
    limits = np.maximum(least, jump * np.sort(np.append(sizes, 0)))
    return float(limits[np.argmax(np.append(np.sort(sizes), np.inf) > limits)])


def _limits(cells: Cells, spread: Spread) -> Floats:
    at, distances = _outlying(cells, spread)
    others = cells.plain.copy()
    others[at] = 0
    reach = np.stack([-np.fmin.reduce(others), np.fmax.reduce(others)])
    # Among many columns one matters less, and chance gives more long tails.
    limits: Floats = np.fmax(max(FAR, reach.shape[1] ** 0.5), CELL_JUMP * reach)
    places = (cells.plain[at] > 0) * len(reach[0]) + at[1]
    for place in np.unique(places).tolist():
        limits.flat[place] = _past_gap(distances[places == place], limits.flat[place], CELL_JUMP)
    return limits


def _clumps(cells: Cells, spread: Spread, kinds: Integers) -> Floats:
    clumps = np.zeros((2, *spread.counts.shape))
    rows, columns = kinds.nonzero()
    sides = (cells.plain[rows, columns] > 0).astype(np.intp)
    places = np.ravel_multi_index((sides, cells.codes[rows], columns), clumps.shape)
    counts = np.bincount(places, minlength=clumps.size).reshape(clumps.shape)
    slip_count = np.count_nonzero(kinds == Wild.SLIP)
    for side, code, column in np.argwhere(counts > np.maximum(1, few(spread.counts))).tolist():
        members = rows[places == np.ravel_multi_index((side, code, column), clumps.shape)]
        values, median = cells.values[members, column], spread.medians[code, column]
        scores = np.abs(cells.plain[members, column])
        middle = np.median(scores)
        width = max(1.0, np.median(np.abs(scores - middle)) * MAD_TO_DEVIATION)
        # One value again and again is a code, unless it may be a limit of detection.
        is_code = values.min() == values.max() and not 0 <= values[0] < median
        is_alone = np.count_nonzero((kinds[members] > 0).mean(axis=0) > 0.5) == 1
        is_slip = (kinds[members, column] == Wild.SLIP).mean() > 0.5
        is_habit = is_slip and slip_count >= len(members) + 3
        is_rare = len(members) / spread.counts[code, column] <= (
            HABIT_SHARE if is_habit else MOST_SHARE
        )
        if not (is_code or (is_rare and is_alone and (is_slip or width > middle / 2))):
            clumps[side, code, column] = middle + FAR * width
    return clumps


def _sizes(cells: Cells, spread: Spread, residuals: Floats, wild: Flags) -> Floats:
    """The root mean square of each row's scores and of its residuals.

    A row's wild cells are set aside first. If they are many, or a run of neighbours as in a
    spectrum, they are no accidents, and the row's size is infinite.
    """
    judged = np.isfinite(spread.deviations)[cells.codes] & ~np.isnan(cells.eased)
    is_spoilt = np.zeros(len(wild), bool)
    if len(rows := np.flatnonzero(wild.any(axis=1))):
        counts, runs = judged[rows].sum(axis=1), wild[rows].cumsum(axis=1)
        most = np.minimum(np.maximum(3, counts) / 2, RUN + counts / 20)
        is_spoilt[rows] = (runs[:, -1] > most) | (runs[:, RUN:] - runs[:, :-RUN] == RUN).any(axis=1)
        judged &= ~wild
    # Few cells must add up to as much as one that is far out.
    divisors = np.maximum(np.count_nonzero(judged, axis=1), (FAR / STRAY) ** 2)
    parts = (np.where(judged, scores, 0) for scores in (cells.eased, residuals))
    squares = np.stack([np.vecdot(part, part) for part in parts]) / divisors
    return np.where(is_spoilt, np.inf, np.sqrt(squares))


def _row_limits(cells: Cells, sizes: Floats, class_count: int) -> Floats:
    # The scores of a small table rest on rough deviations.
    usual = STRAY * (1 + 6 / len(cells.codes))
    limits = np.full((2, class_count), usual)
    for code in np.unique(cells.codes[(sizes * ROW_JUMP > usual).any(axis=0)]).tolist():
        members = np.flatnonzero(cells.codes == code)
        own = sizes[:, members]
        least = usual * np.maximum(1, quantiles(own.T))
        limits[:, code] = [_past_gap(*each, ROW_JUMP) for each in zip(own, least, strict=True)]
        strays = np.nan_to_num(cells.eased[members[(own > limits[:, code, None]).any(axis=0)]])
        if len(strays) > few(len(members)):
            directions = strays / np.linalg.norm(strays, axis=1, keepdims=True).clip(1e-300)
            company = (directions @ directions[:500].T > 0.9).sum(axis=1).max()
            if len(strays) > MOST_SHARE * len(members) or company > few(len(members)):
                limits[:, code] = np.maximum(least, ROW_JUMP * own.max(axis=1))
    return limits
