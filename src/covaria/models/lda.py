"""Linear discriminant analysis: one covariance for all classes."""

from dataclasses import field, replace
from typing import Any

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.axes import DiscriminantAxes, check_axis_count, discriminant_axes
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.counts import Wanted, check_wanted, count_kept, fewest_reaching
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Linear, map_rows
from covaria.core.scoring.quadratic import Quadratic
from covaria.core.types import Array, Floats, Integers
from covaria.core.wording import count_of
from covaria.models.gaussian import Gaussian, check_ddof, measure_classes
from covaria.models.given import GIVEN_KEYS, Adjustable, Estimates, EstimatingMethod
from covaria.models.priors import Priors, priors_for


@record(
    "lda",
    "priors shrinkage ddof n_components min_between_variance reduced_rank covariance_estimator",
    eq=True,
)
class LDAMethod(EstimatingMethod["LinearModel"]):
    name, title = "lda", "linear discriminant analysis"

    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    n_components: Wanted = None
    min_between_variance: float | None = None
    reduced_rank: bool = False
    covariance_estimator: Any = None

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        check_ddof(self.ddof)
        check_wanted(self.n_components)
        amount = self.min_between_variance
        if amount is not None and (isinstance(amount, str) or not amount >= 0):
            raise InputError(f"min_between_variance must be 0 or more, not {amount!r}.")

    def pools(self, class_count: int, width: int) -> bool:
        return True

    def within(self, width: int) -> "LDAMethod":
        return replace(self, n_components=width) if (self.n_components or 0) > width else self

    def scan(self, rows: Rows, is_all: bool) -> Moments:
        """While they cost little, the classes' own scatters are kept, for Box's M."""
        class_count, width = rows.class_count, rows.width
        return Moments.of_rows(rows, class_count > 64 or class_count * width**2 > 2**17)

    def fit(self, summary: Summary) -> "LinearModel":
        moments = summary.moments
        priors = priors_for(self.priors, moments)
        check_axis_count(self.n_components, moments)
        if self.covariance_estimator is None:
            model = self._pooled(summary, priors, self.shrinkage)
        else:
            # As in scikit-learn, the priors weight the classes' estimates.
            parts = (np.tensordot(priors, part, 1)[None] for part in self.estimate(summary))
            model = LinearModel.of_estimates(self, summary, priors, Estimates(*parts))
        wanted = self.min_between_variance
        if wanted and wanted > (total := float(model.axes.variances.sum())) * (1 + 1e-12):
            raise InputError(
                f"min_between_variance is {wanted:g}, but all the axes together hold {total:g}. "
                "Ask for less."
            )
        return model

    def _pooled(self, summary: Summary, priors: Floats, shrinkage: Shrinkage) -> "LinearModel":
        one_group, amount = np.zeros(len(priors), np.intp), check_shrinkage(shrinkage)
        try:
            metric, held_out = measure_classes(summary, one_group, amount, ddof=self.ddof)
        except InputError:
            if shrinkage is not None:
                raise
            # None is scikit-learn's default, with which a singular covariance is no error.
            return self._pooled(summary, priors, "as-needed")
        return LinearModel(self, summary.moments, metric, priors, held_out)


@record("linear model", f"{GIVEN_KEYS} given_scores given_features")
class LinearModel(Adjustable):
    """The score of class k is `log prior - |x - mean|^2 / 2` in the whitened space."""

    method: LDAMethod
    given_scores: Linear | None = field(default=None, kw_only=True)
    given_features: Linear | None = field(default=None, kw_only=True)  # for every axis

    @cached_property
    def axes(self) -> DiscriminantAxes:
        metric = self.metric
        means = (metric.means, self.moments.means)
        return discriminant_axes(metric.standardiser, metric.maps[0], *means, self.priors)

    @cached_property
    def kept(self) -> int:
        """The fewest axes that meet both `n_components` and `min_between_variance`."""
        variances = self.axes.variances
        wanted, amount = self.method.n_components, self.method.min_between_variance
        counts = [] if amount is None else [fewest_reaching(variances, amount)]
        counts += [] if wanted is None else [count_kept(variances, wanted)]
        return max(counts, default=len(variances))

    @property
    def eigenvalues(self) -> Floats:
        """The eigenvalues of W^-1 B."""
        sizes = self.moments.sizes
        divisor = np.maximum(sizes - self.metric.ddof, 0).sum() or 1.0
        return np.asarray(self.axes.variances * sizes.sum() / divisor)

    @cached_property
    def score_kernel(self) -> Linear:
        if self.given_scores is not None:
            return self.given_scores
        metric = self.metric
        centre = self.priors @ metric.sphered_means
        means = metric.sphered_means - centre
        if self.method.reduced_rank:
            kept = self.axes.sphered[: self.kept]
            means = means @ kept.T @ kept
        offsets = self.log_priors - np.vecdot(means, means) / 2 - means @ centre
        rows = metric.standardiser.on_columns(means @ metric.maps[0])
        return Linear(metric.standardiser.centre, rows, offsets, self.moments.spreads)

    @property
    def every_feature(self) -> Linear:
        return self.given_features or self.axes.kernel(None, self.moments.spreads)

    @cached_property
    def feature_kernel(self) -> Linear:
        every, kept = self.every_feature, self.kept
        return replace(every, rows=every.rows[:kept], offsets=every.offsets[:kept])

    def transform(self, values: Array) -> Array:
        return map_rows(values, self.feature_kernel, names=self.moments.features, like_input=True)

    def marginal(self, columns: Integers) -> Gaussian:
        count = self.kept if self.method.reduced_rank else None
        method = replace(self.method, n_components=count, min_between_variance=None)
        return self.refitted(method.within(len(columns)), columns)

    def describe(self) -> list[str]:
        sentences = super().describe()
        if self.method.reduced_rank:
            sentences.insert(0, f"It classifies on {count_of(self.kept, 'discriminant feature')}.")
        return sentences

    def distances(self, values: Array, squares: Array = None) -> Array:
        if not self.method.reduced_rank:
            return super().distances(values, squares)
        centre, features = self.axes.centre, self.axes.features[: self.kept]
        kernel = Quadratic(centre, features[None], (self.moments.means - centre) @ features.T)
        return map_rows(values, kernel, names=self.moments.features)
