"""The fitted components and their variances: all that T-squared and Q are measured by."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.linalg.eigen import rank_tolerance
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats


@dataclass(frozen=True, eq=False)
class Subspace:
    method: Any  # that fits it, and has `n_components`
    moments: Moments
    scales: Floats | None
    components: Floats
    variances: Floats
    total_variance: float
    known_spectrum: Floats | None  # every eigenvalue, unless only the leading ones were sought
    given_noise: float | None = None  # in place of the dropped components' mean variance

    @property
    def size(self) -> float:
        return float(self.moments.sizes[0])

    @property
    def rank(self) -> int:
        """How many of the kept components have any variance."""
        return int(np.count_nonzero(self.variances))

    @property
    def noise_variance(self) -> float:
        """The mean variance of the components that were dropped."""
        if self.given_noise is not None:
            return self.given_noise
        dropped = min(self.moments.row_count, self.moments.width) - len(self.variances)
        remainder = self.total_variance - float(self.variances.sum())
        is_rounding = remainder <= self.total_variance * rank_tolerance(self.moments.width)
        return 0.0 if dropped <= 0 or is_rounding else remainder / dropped
