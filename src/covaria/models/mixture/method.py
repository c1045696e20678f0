"""The regularised mixture: a Gaussian for each group, on the scale that suits the groups.

The covariances are pooled and shrunk as in regularised discriminant analysis (Friedman 1989).
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.models.auto.typicality import tuned_description
from covaria.models.gaussian import Gaussian
from covaria.models.method import Method
from covaria.models.tuning.validation_set import ValidationSet
from covaria.steps.scale import Scale, Scales, choose_scales


@dataclass(frozen=True)
class ClearScale(Scale):
    """Leaves a column in its own units unless another scale is better by more than chance."""

    def fit(self, summary: Summary) -> Scales:
        return choose_scales(summary.sample, least_gain=4.0)


@record("groups", "n_components random_state scaled regularized", eq=True)
class GroupMethod(Method[Gaussian]):
    """It fits rows that already have their groups, which `fitting.grouping` finds."""

    name, title = "groups", "a regularised Gaussian mixture"

    n_components: int | str = "auto"
    random_state: int = 0
    scaled: bool = True  # whether each column's scale is chosen
    regularized: bool = True  # always; it tells the estimator of a saved model which fit this is

    def fit(self, summary: Summary) -> Gaussian:
        """The covariances are those by which the default classifier judges typicality."""
        rows = summary.sample
        validation = ValidationSet.of(rows, np.ones(rows.class_count), self.random_state)
        method = tuned_description(validation)
        # Typicality allows for the errors of a small group's covariance, but a density does not,
        # and would be overconfident. So pool at least this much.
        least = round((rows.width / (rows.width + np.quantile(validation.sizes, 0.25))) ** 2, 1)
        model = replace(method, pooling=max(float(least), method.pooling)).fit(summary)
        return replace(model, priors=model.moments.counts / model.moments.total_count)
