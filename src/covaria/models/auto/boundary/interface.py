"""The interface of a boundary: a candidate that is scored on held-out rows, and then fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from covaria.core.moments.summary import Summary
from covaria.core.types import Floats
from covaria.models.method import Passes
from covaria.steps.step import Transform


class View(NamedTuple):
    """One preprocessing of the columns."""

    name: str  # as `--transform` would give it
    transforms: tuple[Transform, ...]


class Boundary(ABC):
    """A fitted rule that gives each class a calibrated probability."""

    citation: ClassVar[str]  # its method, for a paper

    @abstractmethod
    def probabilities(self, values: Floats) -> Floats:
        """Classes by rows, for rows in the boundary's view."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Its kind, under "boundary", and what was chosen for it."""

    @abstractmethod
    def in_words(self) -> str:
        """For example "a linear discriminant shrunk by 0.1"."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A boundary whose settings are chosen."""

    view: View
    loss: float  # Brier's score, summed over the held-out rows
    fit: Callable[[Summary], Passes[Boundary]]  # to all the rows of the table
    guide: "Candidate | None" = None  # the discriminant that draws gaps, if it cannot take them
