"""Fisher's (1936) discriminant features, for any number of classes (Rao 1948).

They are the eigenvectors of W^-1 B. Let U whiten the pooled covariance. The principal components b
of the whitened class means, weighted by the priors, then give the features U b.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.covariance.space import Standardiser
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.counts import Wanted
from covaria.core.linalg.eigen import axis_signs, rank_tolerance
from covaria.core.moments.moments import Moments
from covaria.core.scoring.kernel import Linear
from covaria.core.types import Floats


@dataclass(frozen=True, eq=False)
class DiscriminantAxes:
    """Scores `(x - centre) @ features.T` have unit covariance inside the classes."""

    centre: Floats
    features: Floats  # as rows, on the original columns
    sphered: Floats  # the same axes as unit rows in the whitened space
    variances: Floats  # of the class means along each, weighted by the priors

    @cached_property
    def shares(self) -> Floats:
        return self.variances / (self.variances.sum() or 1.0)

    def kernel(self, count: int | None, spreads: Floats) -> Linear:
        features = self.features[:count]
        return Linear(self.centre, features, np.zeros(len(features)), spreads)


def discriminant_axes(
    standardiser: Standardiser,
    sphering: Floats,
    means: Floats,
    column_means: Floats,
    weights: Floats,
) -> DiscriminantAxes:
    """The axes of two or more means, given in standardised and in original coordinates."""
    weights = weights / weights.sum()
    offsets = (means - weights @ means) @ sphering.T * np.sqrt(weights)[:, None]
    _, roots, axes = np.linalg.svd(offsets, full_matrices=False)
    roots, axes = roots[: len(means) - 1], axes[: len(means) - 1]
    variances = np.where(roots > roots[0] * rank_tolerance(len(sphering)), roots**2, 0.0)
    features = standardiser.on_columns(axes @ sphering)
    inverse = standardiser.inverse_scales
    scales = np.divide(1, inverse, out=np.zeros(len(inverse)), where=inverse > 0)
    signs = axis_signs(features * scales)
    centre = column_means[0] + weights @ (column_means - column_means[0])
    return DiscriminantAxes(centre, features * signs, axes * signs, variances)


def check_axis_count(wanted: Wanted, moments: Moments) -> None:
    class_count = len(moments.counts)
    if (wanted or 0) > (most := min(class_count - 1, moments.width)):
        raise InputError(
            f"{wanted} discriminant axes were asked for, but {class_count} classes in "
            f"{moments.width} columns have at most {most} (n_components cannot be larger than "
            f"that)."
        )
