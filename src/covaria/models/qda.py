"""Quadratic discriminant analysis: a covariance for each class, partly pooled if asked."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Kernel
from covaria.models.gaussian import GAUSSIAN_KEYS, Gaussian, check_ddof, measure_classes
from covaria.models.lda import LDAMethod
from covaria.models.method import Method
from covaria.models.priors import Priors, priors_for


@record("qda", "priors shrinkage ddof pooling")
@dataclass(frozen=True)
class QDAMethod(Method[Gaussian]):
    name, title = "qda", "quadratic discriminant analysis"

    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    pooling: float = 0.0  # Friedman's dial: 0 is QDA, 1 is LDA

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        check_ddof(self.ddof)
        if not (isinstance(self.pooling, (float, Real)) and 0 <= self.pooling <= 1):
            raise InputError(f"pooling must be a number from 0 to 1, not {self.pooling!r}.")

    def pools(self, class_count: int, width: int) -> bool:
        return self.pooling == 1

    def fit(self, summary: Summary) -> Gaussian:
        moments = summary.moments
        if self.pooling == 1:
            return LDAMethod(self.priors, self.shrinkage, self.ddof).fit(summary)
        priors = priors_for(self.priors, moments)
        metric, held_out = measure_classes(
            summary,
            np.arange(len(priors)),
            check_shrinkage(self.shrinkage),
            ddof=self.ddof,
            pooling=float(self.pooling),
        )
        return QuadraticModel(self, moments, metric, priors, held_out)


@record("quadratic model", GAUSSIAN_KEYS)
@dataclass(frozen=True, eq=False)
class QuadraticModel(Gaussian):
    """The score of class k is `log prior - (squared distance + log det covariance) / 2`."""

    @cached_property
    def score_kernel(self) -> Kernel:
        metric = self.metric
        log_determinants = metric.log_determinants[metric.groups] + metric.log_volume_factor
        return metric.kernel(-0.5, self.log_priors - log_determinants / 2, self.moments.spreads)
