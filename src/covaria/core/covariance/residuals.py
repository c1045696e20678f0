"""What a few linear features leave of a row: far too much of it, and the row fits no class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covaria.core.arrays.blocks import minus
from covaria.core.covariance.bounds import Bounds
from covaria.core.moments.moments import Moments
from covaria.core.records import record
from covaria.core.types import Floats

# A column that the features give exactly is allowed this share of its deviation.
LEAST_SPREAD = 0.01


@record(
    "residuals",
    "centre inverse_scales constant basis fences least_length directions loadings limit",
)
@dataclass(frozen=True, eq=False)
class Residuals(Bounds):
    """Each cell less its regression on the row's features, in the deviations of such residuals."""

    directions: Floats
    loadings: Floats
    limit: float

    @classmethod
    def of(cls, moments: Moments, directions: Floats, limit: float) -> Self:
        products = moments.total().scatter.times(directions.T) / moments.total_count
        loadings = np.linalg.pinv(directions @ products, hermitian=True) @ products.T
        spreads = moments.at_least_usual(moments.spreads)
        left = (spreads**2 - np.vecdot(loadings.T, products)).clip((LEAST_SPREAD * spreads) ** 2)
        inverse_scales = np.where(spreads > 0, left, np.inf) ** -0.5
        return cls(moments.mean, inverse_scales, spreads == 0, None, directions, loadings, limit)

    def departures(self, values: Floats) -> Floats:
        centred = minus(values, self.centre)
        residuals = np.abs(centred - centred @ self.directions.T @ self.loadings)
        found: Floats = super().departures(values) + residuals * self.inverse_scales
        return found / self.limit
