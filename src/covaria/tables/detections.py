"""Columns that are below detection in every reference. An unknown that holds one fits no class."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from covaria.tables.batches import Batch
from covaria.tables.columns import names
from covaria.tables.columns.cells import LOW, NUMBER, Numbers
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.features import Preparation

# A reading within this multiple of its detection limit may be chance.
CLEAR = 3


def ceilings_of(parts: Iterable[Numbers], facts: Facts) -> NDArray[np.float64]:
    """For each column, the most that still counts as undetected.

    A limit that is not stated is taken to be like the least readings of the columns that are only
    sometimes detected, or 0 if there are none.
    """
    halves = [
        np.fmax.reduce(part.values, axis=0, where=part.kinds == LOW, initial=0) for part in parts
    ]
    stated, least = 2 * np.max(halves, axis=0), facts.smallest_positive
    least = least[(facts.kinds[LOW] > 0) & np.isfinite(least)]
    return np.asarray(CLEAR * np.where(stated, stated, np.median(least) if len(least) else 0))


def detected(batch: Batch, columns: Preparation) -> NDArray[np.str_]:
    """For each row, the first such column that it clearly holds, or an empty text."""
    ceilings = dict(zip(columns.undetected, columns.ceilings, strict=False))
    found = np.zeros(len(batch), np.array([*ceilings, ""]).dtype)
    for first, chunk in batch.chunks if ceilings else ():
        places = batch.position - first
        rows = np.flatnonzero((places >= 0) & (places < chunk.frame.height))
        for name, spelling in reversed(names.match(ceilings, chunk.frame.columns).items()):
            numbers = chunk.numbers([spelling], columns.codes)
            is_clear = (numbers.kinds == NUMBER) & (numbers.values > ceilings[name])
            found[rows[is_clear[places[rows], 0]]] = name
    return found
