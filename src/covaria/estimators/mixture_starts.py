"""How `GaussianMixture` starts the textbook mixture, and keeps the best of several runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.linalg.whitening import whiten
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Floats
from covaria.models.method import Method, Passes
from covaria.models.mixture.division import regularised
from covaria.models.mixture.em import MixtureMethod, Run, covariances_in, mixture_of, shared_moments
from covaria.models.mixture.method import ClearScale
from covaria.models.mixture.sample import SEARCHED_ROWS, sample_of
from covaria.models.mixture.search import best_of_count, search
from covaria.models.qda import QuadraticModel

STARTS = ("hierarchy", "kmeans", "k-means++", "random", "random_from_data")
# The hierarchy is built on this many rows, or on so many for each component.
LEAST_ROWS, ROWS_FOR_COMPONENT = 500, 40


@dataclass(frozen=True)
class Runs(Method[tuple[MixtureMethod, Run]]):
    settings: dict[str, Any]  # the estimator's parameters
    warm: Run | None
    report: Callable[[int, Run], None]

    def scan(self, rows: Rows, is_all: bool) -> None:
        """The start needs only rows."""

    def fit(self, summary: Summary) -> tuple[MixtureMethod, Run]:
        raise InputError("A mixture reads the rows many times, so a summary is not enough.")

    def passes(self, summary: Summary) -> Passes[tuple[MixtureMethod, Run]]:
        given, count = self.settings, self.settings["n_components"]
        if summary.row_count < max(2, 1 if count == "auto" else count):
            raise InputError(
                "Expected n_samples >= n_components and at least 2 samples, but got "
                f"n_components = {count}, n_samples = {summary.row_count}."
            )
        if count == "auto":
            Moments.of_rows(summary.sample)  # Refuses a gap by its cell.
            sample = sample_of(summary.sample, [ClearScale()])
            count = search(sample.points, sample.unscaled).chosen.division.count
        names = ("covariance_type", "tol", "reg_covar", "max_iter")
        method = MixtureMethod(count, **{name: given[name] for name in names})
        if self.warm is not None:
            return method, (yield from method.improved(self.warm.model, *self.warm.bounds[-1:]))
        chances, runs = check_random_state(given["random_state"]), []
        for attempt in range(given["n_init"]):
            # The hierarchy would only repeat itself.
            kind = (
                "kmeans"
                if attempt and given["init_params"] == "hierarchy"
                else given["init_params"]
            )
            runs.append((yield from method.improved(self._start(method, summary, kind, chances))))
            self.report(attempt, runs[-1])
        return method, max(runs, key=lambda run: run.bounds[-1:])

    def _start(
        self, method: MixtureMethod, summary: Summary, kind: str, chances: Any
    ) -> QuadraticModel:
        rows = summary.rows
        assert rows is not None
        weights, means, covariances = _given(self.settings, method, rows.width)
        if weights is not None and means is not None and covariances is not None:
            return mixture_of(weights, means, covariances, Moments.of_rows(rows.take(np.arange(2))))
        model = _from_hierarchy(method, summary) if kind == "hierarchy" else None
        if model is None:
            rows = replace(rows, values=to_host(rows.values))
            Moments.of_rows(rows, keep=False)  # Refuses a gap by its cell.
            shares = _shares(rows.values, method.n_components, kind, chances) * rows.frequencies
            model = method.fit(Summary.of_moments(shared_moments(rows, shares)))
        return mixture_of(
            model.priors if weights is None else weights,
            model.moments.means if means is None else means,
            covariances_in(model) if covariances is None else covariances,
            model.moments,
        )


def _from_hierarchy(method: MixtureMethod, summary: Summary) -> QuadraticModel | None:
    """None where there are too few rows for each component."""
    count = method.n_components
    size = min(max(LEAST_ROWS, ROWS_FOR_COMPONENT * count), SEARCHED_ROWS)
    rows = replace(summary, sample_size=size).sample
    Moments.of_rows(rows)  # Refuses a gap by its cell.
    sample = sample_of(rows, [ClearScale()], size)
    if len(sample.points) < 8 * count:
        return None
    division = best_of_count(sample.points, count, [], spare=2 * (count > 1))
    codes = division.codes[sample.owners]
    moments = shared_moments(sample.rows, (np.arange(count)[:, None] == codes).astype(np.float64))
    units = moments.column_units[:, None] * moments.column_units
    covariances = regularised(moments.counts, moments.scatter.matrices() / units)[0] * units
    shaped = method.constrained(covariances, moments.counts)
    return mixture_of(moments.counts, moments.means, shaped, moments)


def _shares(values: Floats, count: int, kind: str, chances: Any) -> Floats:
    """Components by rows, drawn as scikit-learn draws them."""
    from sklearn.cluster import KMeans, kmeans_plusplus

    if kind == "random":
        shares: Floats = chances.uniform(size=(len(values), count)).T
        return np.asarray(shares / shares.sum(axis=0))
    if kind == "random_from_data":
        members = chances.choice(len(values), size=count, replace=False)
    elif kind == "k-means++":
        members = kmeans_plusplus(values, count, random_state=chances)[1]
    else:
        codes = KMeans(count, n_init=1, random_state=chances).fit(values).labels_
        return np.asarray(np.arange(count)[:, None] == codes, np.float64)
    return np.asarray(members[:, None] == np.arange(len(values)), np.float64)


def compact(matrices: Floats, covariance_type: str) -> Floats:
    """A matrix for each component, in scikit-learn's shape for that type."""
    diagonals = matrices.diagonal(0, 1, 2)
    shapes = {"tied": matrices[0], "diag": diagonals, "spherical": diagonals[:, 0]}
    return np.asarray(shapes.get(covariance_type, matrices))


def _given(settings: dict[str, Any], method: MixtureMethod, width: int) -> list[Floats | None]:
    """The weights, means and covariances to start from, where the user gave them."""
    count, kind = method.n_components, method.covariance_type
    stack = (count, width, width)
    shapes = (count,), (count, width), compact(np.broadcast_to(0.0, stack), kind).shape
    found: list[Floats | None] = []
    for name, shape in zip(("weights_init", "means_init", "precisions_init"), shapes, strict=True):
        value = None if settings[name] is None else np.array(settings[name], np.float64)
        if value is not None and (value.shape != shape or not np.isfinite(value).all()):
            raise InputError(
                f"{name} must be finite and have the shape {shape}, not {value.shape}."
            )
        found.append(value)
    weights, means, precisions = found
    if weights is not None and (weights.min() < 0 or abs(weights.sum() - 1) > 1e-6):
        raise InputError(f"weights_init must be from 0 to 1 and add up to 1, not {weights}.")
    if precisions is None:
        return found
    return [weights, means, inverted(expanded(precisions, kind, stack), "precisions_init")]


def expanded(matrices: Floats, covariance_type: str, stack: tuple[int, ...]) -> Floats:
    """The reverse of `compact`."""
    if covariance_type in ("diag", "spherical"):
        matrices = matrices.reshape(stack[0], -1, 1) * np.eye(stack[1])
    return np.broadcast_to(matrices, stack)


def inverted(matrices: Floats, name: str) -> Floats:
    maps = whiten(matrices).maps
    if not (np.isfinite(maps).all() and np.allclose(matrices, matrices.mT)):
        raise InputError(f"{name} must be symmetric and positive definite.")
    return np.asarray(maps.mT @ maps)
