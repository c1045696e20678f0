"""The maximum-likelihood Gaussian mixture, by EM (Dempster, Laird and Rubin 1977).

The E-step scores the rows, and gives row i the responsibility r_ik of component k, in proportion to
w_k N(x_i; m_k, C_k). The M-step scans the rows with those weights: w, m and C are their moments.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import SquaresOnly
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.models.method import Method, Passes
from covaria.models.mixture.forms import FORMS, Form, Mixture

Total = TypeVar("Total")
# A block has about this many shares, but rows enough to repay a call for each component.
BLOCK_SHARES, LEAST_BLOCK_ROWS = 2**18, 2**13
# A component without rows keeps this weight, as in scikit-learn.
LEAST_COUNT = 10 * EPSILON
# A share is at least e to this power. Results that underflow take the processor many times as long.
LEAST_LOG_SHARE = {"f": -50, "d": -500}


@dataclass(frozen=True, eq=False)
class Expectation:
    """The E-step's moments and log-likelihood for some rows. They add across batches."""

    moments: Moments
    log_likelihood: float

    def __add__(self, other: "Expectation") -> "Expectation":
        return Expectation(self.moments + other.moments, self.log_likelihood + other.log_likelihood)


class Run(NamedTuple):
    """EM from one start."""

    model: Mixture
    bounds: list[float]  # the mean log-likelihood of a row before each step
    converged: bool


@record("mixture", "n_components covariance_type tol reg_covar max_iter", eq=True)
class MixtureMethod(Method[Mixture]):
    """Its fields are scikit-learn's parameters of the same names."""

    name, title = "mixture", "a Gaussian mixture"

    n_components: int
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100

    @property
    def form(self) -> Form:
        return FORMS[self.covariance_type]

    def fit(self, summary: Summary) -> Mixture:
        """The M-step, from the moments of rows whose classes are the components."""
        moments = summary.moments
        covariances = self.form.covariances(moments, self.reg_covar)
        counts = np.maximum(moments.counts, LEAST_COUNT)
        return self.form.mixture(replace(moments, counts=counts), covariances)

    def iterate(self, model: Mixture, bound: float = -np.inf) -> Passes[Run]:
        """Step until the mean log-likelihood of a row, which was `bound`, gains less than `tol`."""
        bounds = [bound]
        while len(bounds) <= self.max_iter:
            total: Expectation = yield partial(self.expectation, model)
            model = self.fit_moments(total.moments)
            bounds.append(total.log_likelihood / total.moments.total_count)
            if abs(bounds[-1] - bounds[-2]) < self.tol:
                return Run(model, bounds[1:], True)
        return Run(model, bounds[1:], False)

    def expectation(self, model: Mixture, rows: Rows) -> Expectation:
        """The E-step, and the scan that the M-step needs."""

        def of_block(block: Rows, part: slice) -> Expectation:
            scores = np.asfortranarray(model.scores(block.values))
            densities = log_densities(scores, rows.width)
            moments = self.form.scan(block, scores.T, self.reg_covar)
            return Expectation(moments, float(densities.sum(dtype=np.float64)))

        return self.summed_over_blocks(of_block, rows)

    def summed_over_blocks(self, measure: Callable[[Rows, slice], Total], rows: Rows) -> Total:
        """Sum `measure` over blocks of rows, which bounds the responsibilities' memory."""
        step = max(LEAST_BLOCK_ROWS, BLOCK_SHARES // self.n_components)

        def of_block(part: slice) -> Total:
            values = to_host(rows.values[part, ...])
            return measure(Rows(values, None, rows.codes[part], None, rows.features), part)

        def of_thread(share: slice) -> Total:
            return reduce(add, map(of_block, spans(share.stop, step, share.start)))

        count, width = self.n_components, rows.width
        operations = self.form.parameter_count(count, width) + (count + 8) * (width + 32)
        return reduce(add, in_parallel(of_thread, shares(len(rows), len(rows) * operations)))


def given_moments(counts: Floats, means: Floats, like: Moments | None = None) -> Moments:
    """Moments for components that were given and not fitted. `like` supplies the rest."""
    codes, counts = np.arange(len(counts)), np.maximum(counts, LEAST_COUNT)
    if like is None:
        return Moments(codes, counts, means, SquaresOnly(means * np.nan), 0, None, EPSILON, False)
    return replace(like, classes=codes, counts=counts, means=means)


def log_densities(scores: Floats, width: int | Integers) -> Floats:
    """Each row's log density under the mixture. `scores` become the responsibilities."""
    top = scores.max(axis=1, keepdims=True)
    scores -= top
    np.exp(np.maximum(scores, LEAST_LOG_SHARE[scores.dtype.char], out=scores), out=scores)
    totals = scores.sum(axis=1, keepdims=True)
    scores *= 1 / totals
    return np.asarray((top + np.log(totals))[:, 0] - width / 2 * np.log(2 * np.pi))
