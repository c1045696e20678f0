"""The regularised discriminant: pooling and shrinkage chosen on fold moments."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.core.arrays.threads import in_parallel
from covaria.core.errors import InputError
from covaria.core.linalg.whitening import check_shrinkage
from covaria.core.moments.folds import assign_folds, members_of
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Integers
from covaria.models.gaussian import Gaussian
from covaria.models.method import Method
from covaria.models.priors import Priors, priors_by_class
from covaria.models.qda import QDAMethod
from covaria.models.rda.temperature import HeldOutOdds, temperature
from covaria.models.rda.trials import Trial, choose, try_grid

POOLINGS = (1.0, 0.9, 0.7, 0.4, 0.15, 0.0)
# Strongly correlated measurements, such as spectra, need the very small amounts.
SHRINKAGES = (
    *(1e-8, 1e-7, 1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01),
    *(0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0),
)
# Where each pooling costs more than this, only every second one is tried.
COARSE_OPERATIONS = 2e8
FOLDS = 5
SCORED_ROWS = 10_000
# Where rows are few beside the columns, one division into folds is a noisy guide.
REPEATS, REPEATED_ROWS = 3, 500
# A setting ties with the best within so many standard errors.
TIE_ERRORS = 0.5
# Classes with fewer rows than columns barely show their own shapes, so those need more proof,
# and repay less search.
SCARCE_TIE_ERRORS, SCARCE_COARSE_OPERATIONS = 2.0, 2e6
# Beyond these, a covariance for each class in each fold is too large or too slow to try.
MOST_CLASSES, MOST_VALUES, MOST_OPERATIONS = 300, 8e6, 1e10


@record("rda", "pooling shrinkage priors random_state")
@dataclass(frozen=True)
class RDAMethod(Method[Gaussian]):
    """Each dial is "tuned", a fixed setting, or a sequence of numbers to choose among."""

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
        return _grid(self.pooling, POOLINGS)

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
        moments, rows = summary.moments, summary.sample
        size = min(moments.width, moments.row_count)
        only_pooled = moments.is_pooled or self.pools(len(moments.counts), size)
        poolings = [1.0] if only_pooled else sorted(self.poolings, reverse=True)
        is_scarce = moments.sizes.max() < np.count_nonzero(moments.total_squares)
        affordable = SCARCE_COARSE_OPERATIONS if is_scarce else COARSE_OPERATIONS
        if self.poolings == POOLINGS and len(moments.counts) * size**3 > affordable:
            poolings = poolings[::2]
        amounts = [check_shrinkage(amount) for amount in self.shrinkages]
        count, random = moments.total_count, np.random.default_rng(self.random_state)
        is_noisy = count <= REPEATED_ROWS and count <= 10 * np.count_nonzero(moments.total_squares)
        repeats, step = REPEATS if is_noisy else 1, -(-len(rows) // SCORED_ROWS)
        tasks: list[tuple[Moments, Integers]] = []
        for _ in range(repeats):
            tests = members_of(assign_folds(rows, FOLDS, random))
            tasks += zip(summary.without(tests, only_pooled), tests, strict=False)

        def try_without(task: tuple[Moments, Integers]) -> tuple[Trial, HeldOutOdds] | None:
            return try_grid(task[0], rows.take(task[1][::step]), method.priors, poolings, amounts)

        each = size**2 * (moments.row_count + 10 * size * len(poolings))
        if not (tried := [*filter(None, in_parallel(try_without, tasks, each * len(tasks)))]):
            fallback = "as-needed" if len(amounts) > 1 else method.shrinkage
            return replace(method, pooling=poolings[0], shrinkage=fallback), 1.0
        copies = repeats * len(rows) / rows.sample_count
        errors = SCARCE_TIE_ERRORS if is_scarce else TIE_ERRORS
        trials, odds = zip(*tried, strict=True)
        trial = Trial(*map(np.concatenate, zip(*trials, strict=True)))
        pooling, amount = choose(trial, copies, errors)
        tuned = replace(method, pooling=float(poolings[pooling]), shrinkage=amounts[amount])
        chosen = [fold._replace(scores=fold.scores[pooling, amount]) for fold in odds]
        return tuned, temperature(chosen, copies)


def _grid(setting: Any, default: tuple[float, ...]) -> tuple[Any, ...]:
    if isinstance(setting, str) and setting == "tuned":
        return default
    return tuple(setting) if np.ndim(setting) == 1 else (setting,)


def is_too_large(class_count: int, width: int) -> bool:
    values = class_count * width**2
    return class_count > MOST_CLASSES or values > MOST_VALUES or values * width > MOST_OPERATIONS
