"""Sebestyen's classifier: each class has the volume-preserving metric that makes it tightest.

Let C_k be class k's covariance, and g_k = det(C_k)^(1/d). Of all maps that keep volumes, T_k =
(C_k / g_k)^(-1/2) gives the members the least mean squared distance from each other. A row x goes
to the class with the least

    mean over members u of |T_k (x - u)|^2 = g_k ((x - m_k)' C_k^-1 (x - m_k) + d).
"""

import numpy as np

from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import axis_signs
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Kernel, map_rows
from covaria.core.types import Array, Floats
from covaria.models.classifier import Evidence
from covaria.models.gaussian import GAUSSIAN_KEYS, Gaussian, measure_classes
from covaria.models.incomplete import Measured
from covaria.models.method import Method
from covaria.models.priors import priors_for


@record("sebestyen", "shrinkage", eq=True)
class SebestyenMethod(Method["SebestyenModel"]):
    name, title = "sebestyen", "Sebestyen's per-class metric"
    has_probabilities = False

    shrinkage: Shrinkage = "as-needed"

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)

    def fit(self, summary: Summary) -> "SebestyenModel":
        moments = summary.moments
        priors = priors_for("equal", moments)
        groups, shrinkage = np.arange(len(priors)), check_shrinkage(self.shrinkage)
        # Shrink all alike: a nearly singular class would have no volume, and attract every row.
        metric, held_out = measure_classes(summary, groups, shrinkage, ddof=0, alike=True)
        return SebestyenModel(self, moments, metric, priors, held_out)


@record("sebestyen model", GAUSSIAN_KEYS)
class SebestyenModel(Gaussian):
    """The distance to class k is the mean of `|T_k (x - u)|^2` over its members u."""

    @cached_property
    def volumes(self) -> Floats:
        """g_k: the geometric mean of each class's eigenvalues, in the original units."""
        metric = self.metric
        return np.exp((metric.log_determinants + metric.log_volume_factor) / metric.dimension)

    @cached_property
    def member_distances(self) -> Floats:
        """The members' mean squared Mahalanobis distance: the dimension, without shrinkage."""
        if self.is_textbook:
            return np.full(len(self.priors), float(self.metric.dimension))
        maps, space = self.metric.maps, self.space()
        return np.asarray(np.einsum("kij,kij->k", maps @ space.scatter, maps) / space.sizes)

    @cached_property
    def score_kernel(self) -> Kernel:
        return self.metric.kernel(
            -self.volumes, -self.volumes * self.member_distances, self.moments.spreads
        )

    @cached_property
    def _mean_square_kernel(self) -> Kernel:
        return self.metric.kernel(self.volumes, self.volumes * self.member_distances)

    def distances(self, values: Array, squares: Array = None) -> Array:
        return map_rows(values, self._mean_square_kernel, names=self.moments.features)

    def evidence(self, values: Floats) -> Evidence:
        # With redundant columns, the volume depends on which of them a row has.
        is_redundant = self.metric.dimension < len(self.metric.standardiser.varying)
        if is_redundant or not np.isnan(values).any():
            return super().evidence(values)
        return self.marginal_evidence(values, self._by_volume)

    def _by_volume(self, values: Floats, measured: Measured) -> tuple[Floats, Floats]:
        """The scores and distances of rows with gaps, on the columns that each has."""
        standardiser = self.metric.standardiser
        present = ~np.isnan(values[:, standardiser.varying])
        units = present @ np.log(standardiser.inverse_scales[standardiser.varying, None])
        volumes = np.exp((measured.log_determinants - 2 * units) / present.sum(1, keepdims=True))
        sizes = self.moments.sizes
        losses = measured.losses * (1 if self.is_textbook else (sizes - 1).clip(0) / sizes)
        distances = volumes * (measured.squares + (self.member_distances - losses).clip(0))
        return -distances, distances

    @cached_property
    def transforms(self) -> Floats:
        """T_k rotates to the class's eigenvectors, longest first, and scales them to a sphere."""
        transforms = []
        for code, volume in enumerate(self.volumes):
            _, roots, axes = np.linalg.svd(self.metric.sphering_map(code), full_matrices=False)
            rows = (roots[:, None] * axes * axis_signs(axes))[: self.metric.dimension]
            transforms.append(np.sqrt(volume) * rows[::-1])
        return np.stack(transforms)
