"""Discriminant features: the principal components of the class means, once classes are spheres."""

from dataclasses import dataclass

import numpy as np

from covaria.core.covariance.space import Frame
from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import axis_signs, rank_tolerance
from covaria.core.scoring.kernel import Linear
from covaria.core.types import Floats


@dataclass(frozen=True, eq=False)
class DiscriminantAxes:
    """Scores `(x - centre) @ features.T` have unit covariance inside the classes."""

    centre: Floats
    features: Floats  # as rows, on the original columns
    sphered: Floats  # the same axes as unit rows in the normalised space
    variances: Floats  # of the class means along each, weighted by the priors

    @cached_property
    def shares(self) -> Floats:
        return self.variances / (self.variances.sum() or 1.0)

    def kernel(self, count: int | None, spreads: Floats) -> Linear:
        features = self.features[:count]
        return Linear(self.centre, features, np.zeros(len(features)), spreads)


def discriminant_axes(
    frame: Frame, sphering: Floats, means: Floats, column_means: Floats, weights: Floats
) -> DiscriminantAxes:
    """For at least two means, given both in the frame's coordinates and in the original columns."""
    weights = weights / weights.sum()
    offsets = (means - weights @ means) @ sphering.T * np.sqrt(weights)[:, None]
    _, roots, axes = np.linalg.svd(offsets, full_matrices=False)
    roots, axes = roots[: len(means) - 1], axes[: len(means) - 1]
    variances = np.where(roots > roots[0] * rank_tolerance(len(sphering)), roots**2, 0.0)
    features = frame.on_columns(axes @ sphering)
    scales = np.divide(
        1, frame.inverse_scales, out=np.zeros(features.shape[1]), where=frame.inverse_scales > 0
    )
    signs = axis_signs(features * scales)
    centre = column_means[0] + weights @ (column_means - column_means[0])
    return DiscriminantAxes(centre, features * signs, axes * signs, variances)
