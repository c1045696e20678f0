"""Rows that a model keeps until its law is first needed, so that the fit need not pay for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import draw, row_keys, scrambled
from covaria.core.moments.summary import Summary
from covaria.core.types import Integers

WITNESSES = 2000
# A table of up to so many values is borrowed, since drawing from it costs half as much as a fit.
BORROWED_VALUES = 2**23


@dataclass(eq=False)
class Witnesses:
    """A sample of the fitted rows, drawn by their content when it is first asked for."""

    are_all: bool
    _copied: Rows
    _borrowed: Rows | None = None  # the table, of which `_copied` is then a glance

    @property
    def rows(self) -> Rows:
        if (table := self._borrowed) is not None:
            # If the table's owner has written to it since the fit, the glance has to do.
            if np.array_equal(row_keys(_glance(table).values), row_keys(self._copied.values)):
                self._copied = _drawn(table, WITNESSES)
            self._borrowed = None
        return self._copied


def witnesses_of(summary: Summary, raises_doubt: Callable[[Rows], bool]) -> Witnesses | None:
    """From a large table, none are drawn unless a glance at some of its rows `raises_doubt`."""
    rows = summary.rows
    if span := summary.moments.scatter.span(None):
        rows = span.rows
        if len(rows) <= max(WITNESSES, rows.width):
            return Witnesses(True, rows)
    if rows is None:
        return None
    if not span and summary.is_drawn:
        rows = summary.sample
    if len(rows) <= WITNESSES and summary.row_count <= WITNESSES:
        if type(rows.values) is np.ndarray and rows.weights is None:  # The quick way.
            return Witnesses(True, Rows(rows.values.copy(), rows.classes, rows.codes.copy()))
        return Witnesses(True, rows.take(np.flatnonzero(rows.frequencies)))
    glance = _glance(rows)
    if span or len(rows) * rows.width <= BORROWED_VALUES or len(rows) < summary.row_count:
        return Witnesses(False, glance, rows)
    return Witnesses(False, _drawn(rows, WITNESSES)) if raises_doubt(glance) else None


def _drawn(rows: Rows, size: int) -> Rows:
    return draw(replace(rows, replicates=None), size)


def _glance(rows: Rows) -> Rows:
    return rows.take(_spread_out(len(rows)))


@lru_cache(32)
def _spread_out(count: int) -> Integers:
    """Positions all over a table, in no rhythm that its rows could share."""
    size = min(count, WITNESSES)
    jitter = scrambled(np.arange(size), 0) % np.uint64(count // size)
    return np.arange(size) * count // size + jitter.astype(np.intp)
