"""Quadratic discriminant analysis: a covariance for each class, partly pooled if asked."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Kernel
from covaria.models.gaussian import check_ddof, measure_classes
from covaria.models.given import GIVEN_KEYS, Adjustable, Estimates, EstimatingMethod
from covaria.models.lda import LDAMethod
from covaria.models.priors import Priors, priors_for


@record("qda", "priors shrinkage ddof pooling reg_param covariance_estimator", eq=True)
class QDAMethod(EstimatingMethod[Adjustable]):
    name, title = "qda", "quadratic discriminant analysis"

    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    pooling: float = 0.0  # Friedman's lambda: 0 is QDA, 1 is LDA
    reg_param: float = 0.0  # the identity's share in each covariance, in the columns' own units
    covariance_estimator: Any = None

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        check_ddof(self.ddof)
        for name, share in (("pooling", self.pooling), ("reg_param", self.reg_param)):
            if not (isinstance(share, (float, Real)) and 0 <= share <= 1):
                raise InputError(f"{name} must be a number from 0 to 1, not {share!r}.")

    def pools(self, class_count: int, width: int) -> bool:
        return self.pooling == 1

    def fit(self, summary: Summary) -> Adjustable:
        moments = summary.moments
        if self.pooling == 1:
            return LDAMethod(self.priors, self.shrinkage, self.ddof).fit(summary)
        priors = priors_for(self.priors, moments)
        if self.reg_param or self.covariance_estimator is not None:
            return QuadraticModel.of_estimates(self, summary, priors, self._regularised(summary))
        metric, held_out = measure_classes(
            summary,
            np.arange(len(priors)),
            check_shrinkage(self.shrinkage),
            ddof=self.ddof,
            pooling=float(self.pooling),
        )
        return QuadraticModel(self, moments, metric, priors, held_out)

    def _regularised(self, summary: Summary) -> Estimates:
        moments = summary.moments
        if self.covariance_estimator is not None:
            matrices, shrinkage = self.estimate(summary)
        elif self.shrinkage in ("as-needed", None, 0):
            moments.require_class_scatter()
            divisors = np.where(moments.sizes > self.ddof, moments.sizes - self.ddof, np.inf)
            matrices = moments.scatter.matrices(pooled=False)
            matrices = matrices * (moments.weight_scale / divisors)[:, None, None]
            shrinkage = np.zeros(len(matrices))
        else:
            shrunk = replace(self, reg_param=0.0).fit_moments(moments)
            matrices, shrinkage = shrunk.covariances(), shrunk.metric.shrinkage
        share = float(self.reg_param)
        blend = (1 - share) * matrices + share * np.eye(moments.width)
        return Estimates(blend, share + (1 - share) * shrinkage)


@record("quadratic model", GIVEN_KEYS)
class QuadraticModel(Adjustable):
    """The score of class k is `log prior - (squared distance + log det covariance) / 2`."""

    @cached_property
    def score_kernel(self) -> Kernel:
        metric = self.metric
        log_determinants = metric.log_determinants[metric.groups] + metric.log_volume_factor
        return metric.kernel(-0.5, self.log_priors - log_determinants / 2, self.moments.spreads)
