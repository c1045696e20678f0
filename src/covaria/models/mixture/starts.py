"""Start EM from k-means, random rows or a hierarchy, and keep the likeliest of several runs.

A start gives each row of a sample a share in each component. One M-step then gives the first model.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import MatrixScatter
from covaria.core.moments.soft import matrix_moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Floats, Integers
from covaria.models.method import Method, Passes
from covaria.models.mixture.em import MixtureMethod, Run, given_moments
from covaria.models.mixture.forms import DiagonalModel, Mixture
from covaria.models.mixture.method import ClearScale
from covaria.models.mixture.sample import SEARCHED_ROWS, SearchSample, sample_of
from covaria.models.mixture.search import best_of_count, search
from covaria.models.mixture.student import regularised

STARTS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "hierarchy")
# Rows that a start reads per component; and the least for a hierarchy, in all and per component.
ROWS_FOR_COMPONENT, LEAST_ROWS, LEAST_FOR_COMPONENT = 40, 500, 8
CALIBRATION_ROWS = 1000


@dataclass(frozen=True)
class Restarts(Method[Run]):
    """Several runs of EM, of which the likeliest is the result."""

    method: MixtureMethod
    chooses_count: bool
    start: str  # one of STARTS
    attempts: int
    # From (components, columns): the user's first weights, means and covariances, or None.
    given: Callable[[int, int], tuple[Floats | None, Floats | None, Floats | None]]
    warm: Run | None
    random: np.random.RandomState
    # From the values, count and start: each row's cluster, or the rows that k-means++ picks.
    k_means: Callable[[Floats, int, str], Integers]
    report: Callable[[int, Run], None]

    def scan(self, rows: Rows, is_all: bool) -> None:
        """A start needs only rows."""

    def sample_size(self, width: int) -> int:
        return max(super().sample_size(width), ROWS_FOR_COMPONENT * self.method.n_components)

    def fit(self, summary: Summary) -> Run:
        raise InputError("A mixture reads the rows many times, so a summary is not enough.")

    def passes(self, summary: Summary) -> Passes[Run]:
        method, runs, rows = self.method, [], summary.rows
        assert rows is not None
        if summary.row_count < max(2, method.n_components):
            raise InputError(
                "Expected n_samples >= n_components and at least 2 samples, but got "
                f"n_components = {method.n_components}, n_samples = {summary.row_count}."
            )
        if self.warm is not None:
            runs.append((yield from method.iterate(self.warm.model, *self.warm.bounds[-1:])))
        else:
            if self.chooses_count:
                sample = _searchable(summary, SEARCHED_ROWS)
                count = search(sample.points, sample.unscaled).chosen.mixture.count
                method = replace(method, n_components=count)
            for attempt in range(self.attempts):
                first = self._first_model(method, summary, rows, attempt)
                runs.append((yield from method.iterate(first)))
                self.report(attempt, runs[-1])
        best = max(runs, key=lambda run: run.bounds[-1:])
        if isinstance(best.model, DiagonalModel) and best.bounds:
            some = rows.take(np.arange(0, len(rows), math.ceil(len(rows) / CALIBRATION_ROWS)))
            return best._replace(model=best.model.calibrated_on(some, method.reg_covar))
        return best

    def _first_model(
        self, method: MixtureMethod, summary: Summary, rows: Rows, attempt: int
    ) -> Mixture:
        form = method.form
        weights, means, covariances = self.given(method.n_components, rows.width)
        wants_hierarchy = self.start == "hierarchy" or (self.start == "auto" and self.chooses_count)
        moments = None
        if weights is not None and means is not None and covariances is not None:
            moments = form.scan(rows.take(np.arange(1)), np.ones((1, 1)), 0.0)  # for the names
        elif wants_hierarchy and attempt == 0:  # A second hierarchy would only repeat the first.
            moments = _from_hierarchy(summary, method.n_components)
        moments = moments or self._at_random(method, rows)
        if covariances is None:
            covariances = form.covariances(moments, method.reg_covar)
        counts = moments.counts if weights is None else weights * summary.row_count
        moments = given_moments(counts, moments.means if means is None else means, moments)
        return form.mixture(moments, covariances)

    def _at_random(self, method: MixtureMethod, rows: Rows) -> Moments:
        """Starting moments, from the same random draws as scikit-learn makes."""
        values, count = _finite_values(rows), method.n_components
        shares: Floats = np.eye(count)
        if self.start == "random":
            draws = self.random.uniform(size=(len(values), count))
            shares = (draws / draws.sum(axis=1, keepdims=True)).T
        elif self.start == "random_from_data":
            rows = rows.take(self.random.choice(len(rows), count, replace=False))
        elif self.start == "k-means++":
            rows = rows.take(self.k_means(values, count, self.start))
        else:
            shares = _indicators(self.k_means(values, count, "kmeans"), count)
        return method.summed_over_blocks(
            lambda block, part: method.form.scan(block, shares[:, part], method.reg_covar), rows
        )


def _indicators(codes: Integers, count: int) -> Floats:
    return np.asarray(np.arange(count)[:, None] == codes, np.float32)


def _finite_values(rows: Rows) -> Floats:
    values: Floats = to_host(rows.values)
    if not np.isfinite(values).all():
        refuse_non_finite(values, rows.features)
    return values


def _searchable(summary: Summary, size: int) -> SearchSample:
    rows = replace(summary, sample_size=size).sample
    _finite_values(rows)
    return sample_of(rows, [ClearScale()], size)


def _from_hierarchy(summary: Summary, count: int) -> Moments | None:
    """Starting moments from a Ward tree. None if there are too few rows per component."""
    sample = _searchable(summary, min(max(LEAST_ROWS, ROWS_FOR_COMPONENT * count), SEARCHED_ROWS))
    if len(sample.points) < LEAST_FOR_COMPONENT * count:
        return None
    mixture = best_of_count(sample.points, count, [], spare=2 if count > 1 else 0)
    moments = matrix_moments(sample.rows, _indicators(mixture.codes[sample.owners], count), False)
    units = np.outer(moments.column_units, moments.column_units)
    covariances = regularised(moments.counts, moments.scatter.matrices() / units)[0] * units
    return replace(moments, scatter=MatrixScatter(covariances * moments.counts[:, None, None]))
