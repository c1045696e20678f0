"""LDA and QDA on covariances that come from elsewhere: an estimator, a blend, or an assignment.

They serve scikit-learn's `covariance_estimator`, and attributes that a user sets after the fit.
"""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.covariance.metric import Metric
from covaria.core.covariance.space import Space, Standardiser
from covaria.core.errors import InputError
from covaria.core.linalg.eigen import eigen
from covaria.core.linalg.whitening import Shrinkage, whiten
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.summary import Summary
from covaria.core.types import Floats, Integers
from covaria.models.gaussian import GAUSSIAN_KEYS, Gaussian
from covaria.models.method import Method, Model

GIVEN_KEYS = f"{GAUSSIAN_KEYS} given_covariances"
# No exact distribution holds for an estimator's covariance, so it always counts as a little shrunk.
LEAST_SHRINKAGE = 1e-9


class Estimates(NamedTuple):
    matrices: Floats  # one for all classes, or one for each
    shrinkage: Floats  # for each, the share that does not come from the rows' own covariance


@dataclass(frozen=True, eq=False)
class Adjustable(Gaussian):
    """A Gaussian classifier whose covariances need not be those of its moments."""

    given_covariances: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def of_estimates(
        cls, method: Method[Any], summary: Summary, priors: Floats, estimates: Estimates
    ) -> Self:
        moments = summary.moments
        metric = _metric_of(moments, estimates, vars(method)["ddof"])
        rows = summary.calibration_rows()
        return cls(method, moments, metric, priors, rows, given_covariances=estimates.matrices)

    def with_parameters(self, means: Floats, covariances: Floats) -> Self:
        """The model with these means and covariances. The fitted law is kept."""
        moments = replace(self.moments, means=means)
        estimates = Estimates(covariances, self.metric.shrinkage)
        metric = _metric_of(moments, estimates, self.metric.ddof)
        return replace(
            self.to_save(), moments=moments, metric=metric, given_covariances=covariances
        )

    def covariances(self) -> Floats:
        return super().covariances() if self.given_covariances is None else self.given_covariances

    def space(self) -> Space:
        if self.given_covariances is None:
            return super().space()
        metric, moments = self.metric, self.moments
        scatter = moments.scatter.matrices(pooled=len(metric.maps) == 1) * moments.weight_scale
        scatter = _in_coordinates(metric.standardiser, scatter)
        return Space(metric.standardiser, metric.dimension, moments.sizes, metric.means, scatter, 0)

    def _fit_columns(self, method: Method[Any], columns: Integers) -> Gaussian:
        if self.given_covariances is None:
            return super()._fit_columns(method, columns)
        matrices = self.given_covariances[:, columns[:, None], columns]
        summary = Summary.of_moments(self.moments.select(columns))
        estimates = Estimates(matrices, self.metric.shrinkage)
        return self.of_estimates(method, summary, self.priors, estimates)


def _in_coordinates(standardiser: Standardiser, matrices: Floats) -> Floats:
    scaled: Floats = matrices * np.outer(standardiser.inverse_scales, standardiser.inverse_scales)
    axes = standardiser.axes
    return scaled if axes is None else axes @ scaled @ axes.T


def _metric_of(moments: Moments, estimates: Estimates, ddof: int) -> Metric:
    """A direction in which no covariance has any variance is left out."""
    matrices, classes = estimates.matrices, classes_of(moments)
    variances = matrices.diagonal(0, 1, 2).mean(axis=0)
    if variances.min() < 0 or not variances.any():
        raise InputError("A covariance must be positive definite.")
    standardiser = Standardiser(moments.mean, np.where(variances, variances, np.inf) ** -0.5)
    scaled = _in_coordinates(standardiser, matrices)
    maps, full_rank = whiten(scaled)
    if not full_rank.all():
        values, axes = eigen(scaled.mean(axis=0))
        standardiser = replace(standardiser, axes=axes[values > 0])
        maps, full_rank = whiten(_in_coordinates(standardiser, matrices))
        full_rank &= np.linalg.eigvalsh(scaled)[:, 0] > -1e-6 * values[0]
    if not full_rank.all():
        whose = f" of class {str(classes[full_rank.argmin()])!r}" if len(matrices) > 1 else ""
        raise InputError(f"The covariance{whose} is not positive definite. Regularise it more.")
    groups = np.arange(len(classes)) % len(matrices)
    means, floors = standardiser.coordinates(moments.means)[0], np.zeros(len(matrices))
    shape = (maps, estimates.shrinkage, floors, 0.0, ddof)
    return Metric(standardiser, means.shape[1], means, groups, *shape)


class EstimatingMethod(Method[Model]):
    """A method whose `covariance_estimator`, if it has one, is fitted to each class's rows."""

    covariance_estimator: Any
    shrinkage: Shrinkage

    @property
    def tunes(self) -> bool:
        return self.covariance_estimator is not None

    def sample_size(self, width: int) -> int:
        return 2**62 if self.covariance_estimator is not None else super().sample_size(width)

    def to_save(self) -> Any:
        """A model file holds no code, so only the estimator's description is kept."""
        method: Any = self
        estimator = self.covariance_estimator
        is_plain = estimator is None or isinstance(estimator, str)
        return self if is_plain else replace(method, covariance_estimator=repr(estimator))

    def estimate(self, summary: Summary) -> Estimates:
        """Fit the `covariance_estimator` to each class."""
        estimator, moments = self.covariance_estimator, summary.moments
        if not hasattr(estimator, "fit"):
            raise InputError(
                f"covariance_estimator must be an object with a `fit` method, not {estimator!r}. "
                "A loaded model keeps only its description, so set it again."
            )
        if self.shrinkage not in ("as-needed", None, 0):
            raise InputError("Give either covariance_estimator or shrinkage, not both.")
        if not summary.is_whole or summary.sample.weights is not None:
            raise InputError("covariance_estimator needs all the rows at once, without weights.")
        rows = summary.sample
        values = to_host(rows.values)
        order, ends = rows.codes.argsort(kind="stable"), np.bincount(rows.codes).cumsum()
        members = (values.take(index, axis=0) for index in np.split(order, ends[:-1]))
        matrices = np.array([_estimate(estimator, part) for part in members])
        # LDA has only the pooled scatter to compare its estimates with.
        if pooled := self.pools(len(matrices), moments.width):
            scaled = np.tensordot(moments.counts, matrices, 1)[None]
        else:
            scaled = matrices * moments.counts[:, None, None]
        shrinkage = _shrinkage_of(scaled, moments.scatter.matrices(pooled))
        return Estimates(matrices, np.broadcast_to(shrinkage, len(matrices)))


def _estimate(estimator: Any, members: Floats) -> Floats:
    fitted, width = deepcopy(estimator), members.shape[1]
    fitted.fit(members)
    matrix = np.array(getattr(fitted, "covariance_", np.nan), np.float64, ndmin=2)
    if matrix.shape != (width, width) or not np.isfinite(matrix).all():
        raise InputError(
            f"{type(estimator).__name__} gave no finite {width} x {width} `covariance_`, so it "
            "cannot be the covariance_estimator."
        )
    return matrix


def _shrinkage_of(estimates: Floats, scatter: Floats) -> Floats:
    """Infer an estimator's shrinkage toward a diagonal from how far the correlations fell.

    It is one less the slope of the estimate's entries on the scatter's, standardised and off the
    diagonal. The law needs it, to take a row's own part out of the estimate.
    """
    squares = scatter.diagonal(0, 1, 2)
    inverses = 1 / np.where(squares > 0, squares, np.inf)
    weighted = scatter * inverses[:, None] * inverses[..., None] * (1 - np.eye(len(inverses[0])))
    kept, own = ((weighted * part).sum(axis=(1, 2)) for part in (estimates, scatter))
    return np.asarray((1 - kept / np.where(own > 0, own, np.inf)).clip(LEAST_SHRINKAGE, 1))
