"""Regularised discriminant analysis (Friedman 1989), with its two amounts tuned."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.whitening import check_shrinkage
from covaria.core.moments.moments import classes_of
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.models.gaussian import Gaussian
from covaria.models.method import Method
from covaria.models.pipeline import references
from covaria.models.priors import Priors, priors_by_class, priors_for
from covaria.models.qda import QDAMethod
from covaria.models.tuning.downdates import Trial
from covaria.models.tuning.left_out import POOLINGS, SHRINKAGES, Tuner, robust_log_loss
from covaria.models.tuning.probabilities import rival_brier_scores, temperature
from covaria.models.tuning.validation_set import ValidationSet

# Beyond these, a covariance for each class is too large or too slow to try.
MOST_CLASSES, MOST_VALUES, MOST_OPERATIONS = 300, 8e6, 1e10
# Up to this cost of a trial, the shrinkage is tuned anew at every pooling.
THOROUGH_OPERATIONS = 1e7


@record("rda", "pooling shrinkage priors random_state")
@dataclass(frozen=True)
class RDAMethod(Method[Gaussian]):
    """Each amount is "tuned", a fixed setting, or a sequence of numbers to choose among."""

    name, title = "rda", "regularised discriminant analysis"

    pooling: Any = "tuned"
    shrinkage: Any = "tuned"
    priors: Priors = None
    random_state: int | None = 0

    def __post_init__(self) -> None:
        if not (self.poolings and self.shrinkages):
            raise InputError("Give at least one value of pooling and of shrinkage to try.")
        for pooling in self.poolings:
            QDAMethod(pooling=pooling)
        for shrinkage in self.shrinkages:
            QDAMethod(shrinkage=shrinkage)
        if len(self.shrinkages) > 1 and any(isinstance(each, str) for each in self.shrinkages):
            raise InputError("The amounts of shrinkage to choose among must be numbers.")

    @property
    def poolings(self) -> tuple[Any, ...]:
        return _grid(self.pooling, (*POOLINGS[:-1], 0.0))

    @property
    def shrinkages(self) -> tuple[Any, ...]:
        return _grid(self.shrinkage, SHRINKAGES)

    @property
    def tunes(self) -> bool:
        return len(self.poolings) * len(self.shrinkages) > 1

    def pools(self, class_count: int, width: int) -> bool:
        return self.poolings == (1,) or (1 in self.poolings and is_too_large(class_count, width))

    def fit(self, summary: Summary) -> Gaussian:
        priors = priors_by_class(self.priors, classes_of(summary.moments))
        method = QDAMethod(priors, self.shrinkages[0], pooling=max(self.poolings))
        if not self.tunes:
            return method.fit(summary)
        if summary.rows is None:
            raise InputError("Tuning needs rows. To fit from moments, give pooling and shrinkage.")
        method, divisor = self._tuned(method, summary)
        return replace(method.fit(summary), temperature=divisor)

    def _tuned(self, method: QDAMethod, summary: Summary) -> tuple[QDAMethod, float]:
        moments, priors = summary.moments, priors_for(method.priors, summary.moments)
        size = min(moments.width, moments.row_count)
        only_pooled = moments.is_pooled or self.pools(len(moments.counts), size)
        poolings = [1.0] if only_pooled else sorted(map(float, self.poolings), reverse=True)
        validation = ValidationSet.of(references((), summary.sample), priors, self.random_state)
        if not len(validation.judged):
            fallback = "as-needed" if len(self.shrinkages) > 1 else method.shrinkage
            return replace(method, pooling=poolings[0], shrinkage=fallback), 1.0
        own = (slice(None), validation.codes[None], np.arange(len(validation.judged)))
        log_priors = np.log(priors.clip(1e-300))[:, None]
        of_own = robust_log_loss(validation.codes, validation.weights)

        def loss(trial: Trial) -> Floats:
            # Among settings that classify alike, the one that describes the classes best wins.
            fit = of_own(Trial(trial.squares[own], trial.log_determinants[own], trial.dimension))
            scores = trial.scores
            is_wrong = (scores + log_priors).argmax(axis=1) != validation.codes
            errors = (
                rival_brier_scores(scores, validation, priors) + is_wrong @ validation.weights / 2
            )
            return np.asarray(errors + fit / trial.dimension)

        amounts = [check_shrinkage(amount) for amount in self.shrinkages]
        tuner = Tuner(validation, loss, not only_pooled, moments=moments)
        is_cheap = len(priors) * size**3 <= THOROUGH_OPERATIONS
        best = tuner.search(poolings, amounts, by_size=False, is_thorough=is_cheap)
        scores = tuner.trial([best]).scores[0] + log_priors
        divisor = temperature(scores, validation.codes, validation.weights)
        return replace(method, pooling=best.pooling, shrinkage=best.shrinkage), divisor


def _grid(setting: Any, default: tuple[float, ...]) -> tuple[Any, ...]:
    if isinstance(setting, str) and setting == "tuned":
        return default
    return tuple(setting) if np.ndim(setting) == 1 else (setting,)


def is_too_large(class_count: int, width: int) -> bool:
    values = class_count * width**2
    return class_count > MOST_CLASSES or values > MOST_VALUES or values * width > MOST_OPERATIONS
