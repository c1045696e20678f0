"""Principal components: the eigenvectors of the covariance, by descending eigenvalue.

A row's scores are `(x - mean) / scales @ components.T`. The first k components leave the least
squared error of any k axes: Pearson (1901), On lines and planes of closest fit to systems of
points in space, Philosophical Magazine 2(11), 559-572.
"""

import math
from dataclasses import replace
from typing import Literal, cast

import numpy as np

from covaria.core.arrays.blocks import is_single, namespace, on_device_of
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import blas_for
from covaria.core.errors import InputError, check_matrices
from covaria.core.lazy import cached_property
from covaria.core.linalg.counts import (
    Wanted,
    as_count,
    check_wanted,
    fewest_reaching,
    likeliest_count,
)
from covaria.core.linalg.eigen import EPSILON, rank_tolerance
from covaria.core.moments.moments import Moments
from covaria.core.moments.principal import (
    SINGLE_LEAST_SHARE,
    Eigensystem,
    column_scales,
    rows_suit_iteration,
)
from covaria.core.moments.summary import CALIBRATION_ROWS, Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Linear, map_rows
from covaria.core.types import Array, Floats
from covaria.models.method import Method, Passes
from covaria.models.pca.laws import Laws, laws_of


@record("pca", "n_components scale whiten", eq=True)
class PCAMethod(Method["PrincipalComponents"]):
    name, title = "pca", "principal component analysis"

    n_components: Wanted | Literal["mle"] = None
    scale: bool = False
    whiten: bool = False

    def __post_init__(self) -> None:
        wanted = self.n_components
        if not (wanted == "mle" if isinstance(wanted, str) else self._count == 0):
            check_wanted(cast(Wanted, wanted))

    @cached_property
    def _count(self) -> int | None:
        return as_count(self.n_components)

    @property
    def _keeps_leading(self) -> bool:
        """Whether the small eigenvalues do not affect the result."""
        return bool(self.n_components) and self.n_components != "mle"

    def pools(self, class_count: int, width: int) -> bool:
        return True

    def sample_size(self, width: int) -> int:
        return CALIBRATION_ROWS

    def scan(self, rows: Rows, is_all: bool) -> Moments:
        """The quickest scan that may be exact enough for the components that are kept."""
        keep = True if is_all and rows_suit_iteration(rows.values, self._count) else None
        leading_only = is_all and self._keeps_leading
        return Moments.of_rows(rows, True, keep=keep, leading_only=leading_only)

    def passes(self, summary: Summary) -> Passes["PrincipalComponents"]:
        model, moments = self.fit(summary), summary.moments
        was_quick = len(summary.rows or ()) == summary.row_count and self._keeps_leading
        may_be_rough = was_quick and moments.resolution > EPSILON and not moments.scatter.span(None)
        if may_be_rough and model.variances[-1] < SINGLE_LEAST_SHARE * model.variances[0]:
            return self.fit((yield self.summarise))
        return model

    def fit(self, summary: Summary) -> "PrincipalComponents":
        moments = summary.moments.total()
        size = float(moments.sizes[0])
        if size <= 1:
            raise InputError("PCA needs at least 2 rows, but there is only 1 sample.")
        most = min(moments.width, moments.row_count if moments.scatter.span(None) else round(size))
        if (self._count or 0) > most:
            raise InputError(
                f"{self._count} components were asked for, but {moments.row_count} rows of "
                f"{moments.width} columns (n_features={moments.width}) have at most {most}."
            )
        per_square = moments.weight_scale / (size - 1)
        scales = column_scales(moments) if self.scale else None
        if scales is None:
            total = math.fsum(moments.squares[0].tolist()) * per_square
        else:
            total = float(np.round(moments.squares[0] * per_square / scales**2).sum())
        wanted = 1 if self._count == 0 else self._count
        with blas_for(moments.width**2 * min(moments.width, moments.row_count)):
            spectrum = Eigensystem(moments, None if scales is None else 1 / scales, wanted)
        found = spectrum.values * per_square
        count = self._kept(found, most, size, moments.width)
        known = found if len(found) >= most else None
        axes = spectrum.axes(count)
        parts = (scales, axes, found[:count], total, known)
        return PrincipalComponents(self, moments, *parts, sample=summary.calibration_rows())

    def _kept(self, variances: Floats, most: int, size: float, width: int) -> int:
        if self._count is not None:
            return self._count
        if self.n_components is None:
            return most
        if isinstance(self.n_components, str):
            return likeliest_count(variances, size, width)
        return min(most, fewest_reaching(variances, self.n_components * variances.sum()))


@record("incremental pca", "n_components scale whiten batch_size", eq=True)
class IncrementalPCAMethod(PCAMethod):
    """Every fit is exact and reads a block at a time, so the batch size changes nothing."""

    batch_size: int | None = None


@record(
    "principal components",
    "method moments scales components variances total_variance known_spectrum given_noise "
    "witnesses:sample laws:saved_laws",
)
class PrincipalComponents:
    """Scores are uncorrelated, and have the `variances`."""

    method: PCAMethod
    moments: Moments
    scales: Floats | None
    components: Floats
    variances: Floats
    total_variance: float
    known_spectrum: Floats | None  # every eigenvalue, unless only the leading ones were computed
    given_noise: float | None = None  # overrides `noise_variance`
    sample: Rows | None = None  # calibrates the laws, when they are first needed
    saved_laws: Laws | None = None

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

    @cached_property
    def laws(self) -> Laws:
        return self.saved_laws or laws_of(self, self.sample)

    @cached_property
    def _gaussian_laws(self) -> Laws:
        return laws_of(self, None)

    def following(self, other: "PrincipalComponents") -> "PrincipalComponents":
        """This model with the calibration of another fit."""
        laws = self._gaussian_laws.moved_alike(other._gaussian_laws, other.laws)
        return replace(self, sample=None, saved_laws=laws)

    def to_save(self) -> "PrincipalComponents":
        """The model with its laws computed, so that it needs no rows."""
        return self if self.saved_laws else replace(self, sample=None, saved_laws=self.laws)

    @property
    def shares(self) -> Floats:
        return self.variances / (self.total_variance or 1.0)

    def leading_variances(self, count: int | None) -> Floats:
        """The first `count` eigenvalues, or all, including those of dropped components."""
        if self.known_spectrum is not None:
            return self.known_spectrum[:count]
        found = Eigensystem(self.moments, None if self.scales is None else 1 / self.scales, count)
        return found.values[:count] * self.moments.weight_scale / (self.size - 1)

    def covariance(self, power: Literal[1, -1] = 1) -> Floats:
        """The kept variances, with `noise_variance` in other directions; or its pseudo-inverse."""
        width = self.moments.width
        check_matrices(1, width)
        axes, variances = self.components[: self.rank], self.variances[: self.rank]
        rest = self.noise_variance and self.noise_variance**power
        matrix = axes.T * (variances**power - rest) @ axes
        matrix += rest * np.eye(width)
        if self.scales is not None:
            matrix *= np.outer(self.scales, self.scales) ** power
        return matrix

    @cached_property
    def column_deviations(self) -> Floats:
        return np.sqrt(self.moments.pooled_variances)

    @property
    def loadings(self) -> Floats:
        """Components times their SDs. With scaling, these are correlations with the columns."""
        return self.components * np.sqrt(self.variances)[:, None]

    @cached_property
    def feature_kernel(self) -> Linear:
        deviations = np.sqrt(self.variances)
        rows = self.components if self.scales is None else self.components / self.scales
        units = np.where(deviations > 0, deviations, deviations.max(initial=0) or 1.0)
        if self.method.whiten:
            # A component with no variance scores 0, since any other scale would be arbitrary.
            rows, units = rows * ((deviations > 0) / units)[:, None], np.ones_like(units)
        return Linear(self.moments.mean, rows, np.zeros(len(rows)), self.column_deviations, units)

    def transform(self, values: Array) -> Array:
        names = self.moments.features
        if len(self.variances):
            return map_rows(values, self.feature_kernel, names=names, like_input=True)
        # With no components, one score of zero still shows a NaN in the rows.
        zeros = np.zeros(self.moments.width)
        nothing = Linear(zeros, zeros[None], zeros[:1], zeros)
        return map_rows(values, nothing, names=names, like_input=True)[:, :0]

    def _inverse_kernel(self, count: int) -> Linear:
        rows = (self.loadings if self.method.whiten else self.components)[:count]
        rows = rows if self.scales is None else rows * self.scales
        return Linear(np.zeros(count), rows.T, self.moments.mean, np.zeros(count))

    @cached_property
    def _whole_inverse_kernel(self) -> Linear:
        return self._inverse_kernel(len(self.variances))

    def inverse_transform(self, scores: Array) -> Array:
        count, xp = scores.shape[1], namespace(scores)
        if not count:
            means = on_device_of(np.tile(self.moments.mean, (scores.shape[0], 1)), scores)
            return xp.astype(means, scores.dtype) if is_single(scores) else means
        is_whole = count == len(self.variances)
        back = self._whole_inverse_kernel if is_whole else self._inverse_kernel(count)
        return map_rows(scores, back, like_input=True)

    def reconstruct(self, values: Array, count: int | None = None) -> Array:
        """The rows rebuilt from the first `count` components, in the original units."""
        if count is not None and not 1 <= count <= len(self.variances):
            raise InputError(f"The model has 1 to {len(self.variances)} components, not {count}.")
        return self.inverse_transform(self.transform(values)[:, :count])

    def residuals(self, values: Array, count: int | None = None) -> Array:
        rendered = self.reconstruct(values, count)
        given = values[:, ...]
        return namespace(rendered).astype(given, rendered.dtype) - rendered
