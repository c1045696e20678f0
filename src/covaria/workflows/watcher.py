"""Progress callbacks for the command line and the app."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

# Gives a table's batches, or for a line its points.
Reader: TypeAlias = Callable[[], Iterable[Any]]


class Watcher:
    """Any method may raise, to stop the work."""

    def begins(self, stage: str) -> None:
        """A stage starts, such as "Reading the table"."""

    def advance(self, done: int, total: int) -> None:
        """`done` of `total` units of the current stage are finished."""

    def opened(self, rows: Reader, unknowns: Reader) -> None:
        """The files are open. These give the table's rows and the unknowns, with their places.

        It is called again if standards then correct the unknowns.
        """

    def waits(self, reason: str) -> None:
        """The work cannot go on until the user acts."""
