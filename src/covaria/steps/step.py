"""The base classes of steps. A step holds settings, and is refitted to each table and fold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from covaria.core.arrays.inputs import Names
from covaria.core.arrays.rows import Rows
from covaria.core.linalg.counts import check_wanted
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Floats


@dataclass(frozen=True)
class Step(ABC):
    """A change to each row's values. Its settings are its fields."""

    name: ClassVar[str | None] = None  # by which users ask for a step that needs no settings
    # whether it is an automatic repair that leaves most tables unchanged
    is_repair: ClassVar[bool] = False

    @abstractmethod
    def fit(self, summary: Summary) -> "Transform": ...

    def check(self, values: Floats, names: Names) -> None:  # noqa: B027
        """Raise `CellError` for a value that the step cannot take."""


@dataclass(frozen=True, eq=False)
class Transform(ABC):
    """A fitted step."""

    keeps_order: ClassVar[bool] = False  # whether it is an increasing function of each column

    @property
    def is_idle(self) -> bool:
        """Whether it found nothing to change."""
        return False

    @abstractmethod
    def apply(self, values: Floats) -> Floats:
        """For any rows, as float64 on the host. A gap stays a gap, and `values` is not changed."""

    def names(self, names: Names) -> Names:
        """The names of its output columns, given those of its input."""
        return names

    def references(self, rows: Rows) -> Rows:
        """Transform training rows, whose classes are known."""
        return replace(rows, values=self.apply(rows.values), features=self.names(rows.features))

    @abstractmethod
    def describe(self) -> str:
        """What was done, in a sentence for the methods of a paper; empty if nothing was."""


@dataclass(frozen=True)
class Projection(ABC):
    """A step to a few linear features. It needs only moments, and so no pass of its own."""

    wanted: int | float  # a count, or a share of the variance

    def __post_init__(self) -> None:
        check_wanted(self.wanted)

    @abstractmethod
    def directions(self, moments: Moments) -> Floats:
        """A row of coefficients for each feature."""

    @abstractmethod
    def describe(self, directions: Floats, names: tuple[str, ...]) -> str:
        """The features, to end the sentence "The columns were reduced to"."""

    def within(self, width: int) -> Self:
        """The same step, limited to at most `width` features."""
        return self if self.wanted < 1 else replace(self, wanted=min(int(self.wanted), width))
