"""How a table was read: the role of each column, and what became of each line."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from covaria.tables import names
from covaria.tables.header import Header
from covaria.tables.ledger import NO_MEASUREMENT, REFERENCE, UNKNOWN, USED, Ledger

EMPTY_COLUMN = "empty"


@dataclass(frozen=True)
class Notes:
    """The record of one table. Raises RuntimeError if a line or column is unaccounted for."""

    where: str
    header: Header
    features: tuple[str, ...]
    reasons: Mapping[str, str]  # Why each column is neither a feature nor the label.
    ledger: Ledger
    # The sheets and files not read, and why.
    unread: Mapping[str, str] = field(default_factory=dict)
    kinds: NDArray[np.int64] | None = None  # How many of each feature's cells are of each kind.
    label: str | None = None
    # The class of each rarer spelling.
    merged_labels: Mapping[str, str] = field(default_factory=dict)
    id: str | None = None
    replicates: str | None = None
    doubts: tuple[str, ...] = ()  # Left-out columns that may be measurements after all.
    ends: tuple[str, ...] = ()  # The ids of the first row and of the last.

    def __post_init__(self) -> None:
        object.__setattr__(self, "ledger", self.ledger.balanced())
        if lost := {*self.header.names} - {*self.features, *self.reasons, self.label}:
            raise RuntimeError(f"The reader has not accounted for {lost} of {self.where}.")

    def cells(self, kind: int) -> dict[str, int]:
        """The features that have cells of this kind, with their number."""
        counts = () if self.kinds is None else self.kinds[kind].tolist()
        return {name: count for name, count in zip(self.features, counts, strict=False) if count}

    @property
    def reference_rows(self) -> int:
        return self.ledger.count(REFERENCE)

    @property
    def unlabelled_rows(self) -> int:
        return self.ledger.count(UNKNOWN)

    @property
    def rows(self) -> int:
        return self.ledger.count(REFERENCE, UNKNOWN, NO_MEASUREMENT) or self.ledger.count(USED)

    @property
    def columns_left_out(self) -> dict[str, str]:
        """With their reasons. An unnamed, empty column is a trailing delimiter, and is omitted."""
        reasons = self.reasons.items()
        return {n: why for n, why in reasons if why != EMPTY_COLUMN or not names.is_unnamed(n)}
