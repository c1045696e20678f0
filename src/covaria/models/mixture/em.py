"""The textbook mixture, by EM: score the rows, scan them with their shares, and repeat."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Integral, Real
from operator import add
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.covariance.metric import Metric
from covaria.core.covariance.standardiser import Standardiser
from covaria.core.errors import InputError, listing
from covaria.core.limits import check_matrices
from covaria.core.linalg.eigen import EPSILON
from covaria.core.linalg.whitening import whiten
from covaria.core.moments.moments import Moments
from covaria.core.moments.scan import scan
from covaria.core.moments.scatter import MatrixScatter
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.models.gaussian import Gaussian
from covaria.models.method import Method, Passes
from covaria.models.qda import QDAMethod, QuadraticModel

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")
# A smaller share of a row is not scanned. Most are, once the groups have parted.
LEAST_SHARE = 1e-10
BLOCK_VALUES = 2**21
# Keeps the mean and the covariance of a component without rows finite.
LEAST_COUNT = 10 * EPSILON


@dataclass(frozen=True, eq=False)
class Expected:
    """What some rows give to each component. These add."""

    moments: Moments
    log_likelihood: float

    def __add__(self, other: "Expected") -> "Expected":
        return Expected(self.moments + other.moments, self.log_likelihood + other.log_likelihood)


class Run(NamedTuple):
    model: QuadraticModel
    bounds: list[float]  # the mean log-likelihood of a row before each step
    converged: bool


@record("mixture", "n_components covariance_type tol reg_covar max_iter")
@dataclass(frozen=True)
class MixtureMethod(Method[QuadraticModel]):
    name, title = "mixture", "a Gaussian mixture"

    n_components: int
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100

    def __post_init__(self) -> None:
        if self.covariance_type not in COVARIANCE_TYPES:
            raise InputError(
                f"covariance_type is one of {listing(COVARIANCE_TYPES)}, not "
                f"{self.covariance_type!r}."
            )
        for name, kind in {"tol": Real, "reg_covar": Real, "max_iter": Integral}.items():
            if not (isinstance(value := getattr(self, name), kind) and float(value) >= 0):
                whole = "whole " * (kind is Integral)
                raise InputError(f"{name} must be a {whole}number from 0 up, not {value!r}.")

    def scan(self, rows: Rows, is_all: bool) -> None:
        """The start is found on the sample."""

    def fit(self, summary: Summary) -> QuadraticModel:
        """The maximisation step, from the moments of rows whose classes are the components."""
        moments, size = summary.moments, self.n_components
        assert moments.classes is not None
        counts, means = np.full(size, LEAST_COUNT), np.tile(moments.mean, (size, 1))
        scatter = np.zeros((size, moments.width, moments.width))
        counts[moments.classes], means[moments.classes] = moments.counts, moments.means
        scatter[moments.classes] = moments.scatter.matrices()
        covariances = self.constrained(scatter / counts[:, None, None], counts)
        return mixture_of(
            counts, means, covariances + self.reg_covar * np.eye(moments.width), moments
        )

    def constrained(self, covariances: Floats, counts: Floats) -> Floats:
        if self.covariance_type == "full":
            return covariances
        if self.covariance_type == "tied":
            return np.broadcast_to(np.average(covariances, 0, counts), covariances.shape)
        variances = covariances.diagonal(0, 1, 2)
        if self.covariance_type == "spherical":
            variances = variances.mean(axis=1, keepdims=True)
        return np.asarray(variances[:, :, None] * np.eye(covariances.shape[1]))

    def improved(self, model: QuadraticModel, bound: float = -np.inf) -> Passes[Run]:
        """Step until the mean log-likelihood of a row, which was `bound`, gains less than `tol`."""
        bounds = [bound]
        while len(bounds) <= self.max_iter:
            total: Expected = yield partial(expected, model)
            model = self.fit(Summary.of_moments(total.moments))
            bounds.append(total.log_likelihood / total.moments.total_count)
            if abs(bounds[-1] - bounds[-2]) < self.tol:
                return Run(model, bounds[1:], True)
        return Run(model, bounds[1:], False)


def mixture_of(counts: Floats, means: Floats, covariances: Floats, like: Moments) -> QuadraticModel:
    """A quadratic classifier whose classes are the components. `like` are moments of the table."""
    count, width = means.shape
    maps, codes = whiten(covariances).maps, np.arange(count)
    if not np.isfinite(maps).all():
        raise InputError(
            "A component's covariance is singular, since it has too few distinct rows. Raise "
            "reg_covar, ask for fewer components, or set regularized=True."
        )
    scatter = MatrixScatter(covariances * counts[:, None, None])
    moments = replace(like, classes=codes, counts=counts, means=means, scatter=scatter)
    unscaled, none = Standardiser(moments.mean, np.ones(width)), np.zeros(count)
    metric = Metric(unscaled, width, means - moments.mean, codes, maps, none, none, 0.0, 0)
    return QuadraticModel(QDAMethod(ddof=0), moments, metric, counts / counts.sum(), None)


def covariances_in(model: Gaussian) -> Floats:
    """One for each component, even where they share it."""
    if model.metric.ddof:
        return np.asarray(model.covariances()[model.metric.groups])
    # A classifier would lend the pooled covariance to a component with one row's weight or less.
    return np.asarray(model.moments.scatter.matrices() / model.moments.counts[:, None, None])


def log_densities(scores: Floats, width: int | Integers) -> Floats:
    """Of each row under the whole mixture. The scores are left as the row's shares."""
    top = scores.max(axis=1, keepdims=True)
    scores -= top
    # Results that underflow take the processor many times as long.
    np.exp(np.maximum(scores, -500, out=scores), out=scores)
    totals = scores.sum(axis=1, keepdims=True)
    scores /= totals
    return np.asarray((top + np.log(totals))[:, 0] - width / 2 * np.log(2 * np.pi))


def expected(model: QuadraticModel, rows: Rows) -> Expected:
    """The expectation step, a block at a time, since every row has a share in every component."""
    step = max(1024, BLOCK_VALUES // (rows.width + len(model.priors)))

    def of_block(part: slice) -> Expected:
        values = to_host(rows.values[part, ...])
        scores = np.asfortranarray(model.scores(values), np.float64)
        densities = log_densities(scores, rows.width)
        if rows.weights is not None:
            scores *= rows.weights[part, None]
            densities *= rows.weights[part]
        block = Rows(values, None, np.zeros(len(values), np.uint8), None, rows.features)
        return Expected(shared_moments(block, scores.T), float(densities.sum()))

    def of_share(share: slice) -> Expected:
        return reduce(add, map(of_block, spans(share.stop, step, share.start)))

    operations = len(rows) * model.metric.maps.size
    return reduce(add, in_parallel(of_share, shares(len(rows), operations)))


def shared_moments(rows: Rows, weights: Floats) -> Moments:
    """With a class for each row of `weights`, which gives every row's weight in that class."""
    check_matrices(len(weights), rows.width, "Ask for fewer components, or set regularized=True")
    scans, classes = [], []
    for code, own in enumerate(weights):
        index = np.flatnonzero(own > LEAST_SHARE * own.max())
        if 3 * len(index) > 2 * len(own):
            scans.append(scan(replace(rows, weights=own), pooled=True))
        elif len(index):
            scans.append(scan(replace(rows.take(index), weights=own[index]), pooled=True))
        classes += [code] * bool(len(index))
    counts, means, scatter = map(np.concatenate, zip(*scans, strict=True))
    origin = (len(rows), rows.features, EPSILON, False)
    return Moments(np.array(classes), counts, means, MatrixScatter(scatter), *origin)
