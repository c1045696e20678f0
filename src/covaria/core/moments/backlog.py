"""The moments of a stream, in which small batches wait to be scanned together."""

import numpy as np

from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Array

# Below the first size a scan costs more to set up than a copy does. The others bound what waits.
SMALL_BYTES, MOST_BYTES, MOST_BATCHES = 2**19, 2**22, 512
# With no larger sum of squares, a batch has no NaN or infinity and cannot make a scan fail.
SAFE_SQUARES = 1e290


class Backlog:
    """What it stands for never changes, so a batch that fails leaves the stream as it was."""

    def __init__(self, scanned: Summary, waiting: tuple[Array, ...] = (), size: int = 0) -> None:
        self._parts = scanned, waiting, size  # replaced whole, since threads may read at once

    @property
    def summary(self) -> Summary:
        scanned, waiting, _ = self._parts
        if waiting:
            scanned = _extended(scanned, np.concatenate(waiting))
            self._parts = scanned, (), 0
        return scanned

    def with_rows(self, values: Array) -> "Backlog":
        """The stream after these unlabelled rows, which must have its width."""
        if not _may_wait(values):
            return Backlog(_extended(self.summary, values))
        scanned, waiting, size = self._parts
        is_full = size >= MOST_BYTES or len(waiting) >= MOST_BATCHES
        if is_full or (waiting and waiting[0].dtype != values.dtype):
            scanned, waiting, size = self.summary, (), 0
        return Backlog(scanned, (*waiting, values.copy()), size + values.nbytes)


def _extended(summary: Summary, values: Array) -> Summary:
    return Summary.of_moments(summary.moments + Moments.of(values))


def _may_wait(values: Array) -> bool:
    if type(values) is not np.ndarray or values.nbytes > SMALL_BYTES:
        return False
    # Unlike `vdot`, `einsum` wakes no BLAS thread.
    return values.dtype.kind != "f" or float(np.einsum("ij,ij->", values, values)) < SAFE_SQUARES
