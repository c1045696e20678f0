"""The rows of a table that a report draws: all of a small table, and of a large one a sample."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import lowest, scrambled
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.report.document import RowId
from covaria.tables.batches import Batch

MOST_ROWS, MOST_VALUES = 5000, 2**22
# More flagged rows than this would inflate the sample's tails and its ellipses.
MOST_URGENT = 200
BY_ROW = ("names", "positions", "labels", "measured", "urgency")


@dataclass(frozen=True, eq=False)
class Sample:
    names: Labels
    positions: Integers
    labels: Labels  # None where a row has none
    measured: Floats
    urgency: Floats  # finite for a flagged row, which must be shown; lowest for the worst
    columns: tuple[str, ...]
    total: int  # of the rows that it was drawn from
    urgent: int  # the number of flagged rows among those

    @property
    def ids(self) -> list[RowId]:
        return [*map(RowId, map(str, self.names), self.positions.tolist())]

    @property
    def is_labelled(self) -> Flags:
        return np.array([label is not None for label in self.labels], bool)

    @property
    def worst(self) -> Integers:
        """The flagged rows, worst first."""
        return np.argsort(self.urgency, kind="stable")[: np.isfinite(self.urgency).sum()]

    @property
    def remark(self) -> str:
        """For a caption."""
        drawn = f" Drawn from a sample of {len(self.names):,} of the {self.total:,} rows."
        return drawn if len(self.names) < self.total else ""

    def __add__(self, other: Self) -> Self:
        both: Any = {name: np.concatenate([vars(self)[name], vars(other)[name]]) for name in BY_ROW}
        total, urgent = self.total + other.total, self.urgent + other.urgent
        return replace(self, **both, total=total, urgent=urgent)

    def reduced(self, seed: int) -> Self:
        size = min(MOST_ROWS, max(300, MOST_VALUES // len(self.columns)))
        labels = pl.Series(self.labels.tolist(), dtype=pl.String).fill_null("").hash().to_numpy()
        keys = scrambled(self.positions, seed)
        chosen = lowest(Rows.of(self.measured[:, :1], labels), keys, size)
        if len(chosen) > 1.25 * size:  # thousands of classes
            chosen = np.argsort(keys)[:size]
        kept = np.union1d(chosen, self.worst[:MOST_URGENT])
        return replace(self, **{name: vars(self)[name][kept] for name in BY_ROW})


def sampled(batches: Iterable[tuple[Batch, Floats | float]], seed: int) -> Sample:
    """Sample from (batch, urgency) pairs, keeping every class and the worst flagged rows."""
    total: Sample | None = None
    for batch, urgency in batches:
        count, urgency = len(batch), np.broadcast_to(urgency, len(batch))
        labels = np.full(count, None) if batch.labels is None else batch.labels.to_numpy()
        rows = batch.ids.to_numpy().astype(object), batch.position, labels, batch.values, urgency
        part = Sample(*rows, batch.features, count, int(np.isfinite(urgency).sum()))
        total = (part if total is None else total + part).reduced(seed)
    assert total is not None
    return total
