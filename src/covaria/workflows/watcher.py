"""How a face follows long work."""


class Watcher:
    """Either method may raise, to stop the work."""

    def advance(self, done: int, total: int) -> None:
        """So much of the present stage is done."""

    def waits(self, reason: str) -> None:
        """The work cannot go on until the user acts."""
