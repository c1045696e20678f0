"""The regularised mixture: a Gaussian for each group, on the scale that suits the groups."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.models.gaussian import Gaussian
from covaria.models.method import Method
from covaria.models.priors import Priors
from covaria.models.qda import QDAMethod, QuadraticModel
from covaria.steps.scale import Scale, Scales, choose_scales


@dataclass(frozen=True)
class ClearScale(Scale):
    """Leaves a column in its own units unless another scale is better by more than chance."""

    def fit(self, summary: Summary) -> Scales:
        return choose_scales(summary.sample, least_gain=4.0)


def check_count(count: object) -> None:
    if count != "auto" and not (isinstance(count, Integral) and int(count) >= 1):
        raise InputError(f"n_components is 'auto' or a whole number from 1 up, not {count!r}.")


@record("groups", "n_components random_state scaled priors regularized")
@dataclass(frozen=True)
class GroupMethod(Method[Gaussian]):
    """It fits rows that already have their groups, which `fitting.grouping` finds."""

    name, title = "groups", "a regularised Gaussian mixture"

    n_components: int | str = "auto"
    random_state: int = 0
    scaled: bool = True  # whether each column's scale is chosen
    priors: Priors = None
    regularized: bool = True  # always; it tells the estimator of a saved model which fit this is

    def __post_init__(self) -> None:
        check_count(self.n_components)

    def fit(self, summary: Summary) -> Gaussian:
        moments, method = summary.moments, QDAMethod(self.priors, "auto", pooling=0.5)
        assert moments.classes is not None
        if len(moments.classes) > 1:
            return method.fit(summary)
        metric = fit_metric(space_of(moments, True), moments.classes, np.zeros(1, np.intp), "auto")
        return QuadraticModel(method, moments, metric, np.ones(1), None)
