"""Score rows with missing values by a Gaussian model's marginal on their measured columns.

A Gaussian's marginal keeps the means and covariances of the remaining columns. So each row gets the
distance, density and typicality of that smaller model without a refit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from covaria.core.covariance.law import is_textbook, member_covariances
from covaria.core.covariance.metric import Metric, fit_metric, freedom_and_divisors
from covaria.core.covariance.space import Space, space_of
from covaria.core.covariance.tail import Law
from covaria.core.gaps.conditional import LowRank
from covaria.core.gaps.marginal import Conditioner, conditioner, on_all_columns
from covaria.core.lazy import cached_property
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats, Integers


class Measured(NamedTuple):
    """Rows by classes."""

    squares: Floats
    log_determinants: Floats  # of the covariance of the measured columns, once standardised
    losses: Floats  # how much the gaps lower a member's mean squared distance


# A method's scores and its own distances, for these rows as measured.
Judge: TypeAlias = Callable[[Floats, Measured], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Marginals:
    """A model's marginals for any pattern of gaps. Constant columns are ignored."""

    metric: Metric
    moments: Moments
    space: Callable[[], Space]  # made only if needed, since it is as large as the moments

    @cached_property
    def _members(self) -> tuple[Floats, Floats]:
        """Each group's own covariance, and the leverage that a unit of distance gives its rows."""
        metric = self.metric
        textbook = is_textbook(metric)
        freedom = freedom_and_divisors(self.moments.sizes, metric.groups, metric.ddof)[0]
        if textbook.all():
            return np.linalg.inv(metric.maps.mT @ metric.maps), 1 / (freedom + 1)
        members, weights, _ = member_covariances(self.space(), metric)
        members[textbook] = np.linalg.inv(metric.maps[textbook].mT @ metric.maps[textbook])
        return members, np.where(textbook, 1 / (freedom + 1), weights)

    @cached_property
    def _conditioners(self) -> list[Conditioner]:
        metric = self.metric
        return [conditioner(metric, group) for group in range(len(metric.maps))]

    @cached_property
    def _gradient_covariances(self) -> list[Floats]:
        """For each group, the covariance of P x over its members x, as `traces` takes it."""
        metric, pulls = self.metric, []
        precisions = metric.maps.mT @ metric.maps
        insides = precisions @ self._members[0] @ precisions
        for each, inside in zip(self._conditioners, insides, strict=True):
            if isinstance(each.precision, LowRank):
                basis = metric.standardiser.basis
                pulls.append(basis.T @ (inside @ (basis @ each.precision.axes.T)))
            else:
                pulls.append(on_all_columns(inside, metric.standardiser))
        return pulls

    def measure(self, values: Floats, with_losses: bool) -> Measured:
        """Marginal distances and log-determinants. Only typicality needs the costly losses."""
        metric, means = self.metric, self.moments.means
        squares, log_determinants, losses = np.zeros((3, len(values), len(means)))
        for group, each in enumerate(self._conditioners):
            codes = np.flatnonzero(metric.groups == group)
            for block in each.blocks(values):
                rows, conditional = block.rows, block.conditional
                for code in codes:
                    filled = block.filled(values[rows] - means[code])
                    squares[rows, code] = np.vecdot(filled, metric.solve(filled, group))
                log_determinants[rows, codes] = -conditional.log_determinants[:, None]
                if with_losses:
                    losses[rows, codes] = conditional.traces(self._gradient_covariances[group])[
                        :, None
                    ]
        log_determinants += metric.log_determinants[metric.groups]
        return Measured(squares.clip(0), log_determinants, losses)

    def law(self, law: Law, values: Floats, losses: Floats) -> Law:
        """Adjust the model's law for the missing columns. This is exact without regularisation.

        Fitted rows have the mean squared distance m and the leverage t, and new ones m / (1 - t).
        The gaps lower both m and t, and so the law's scale. Its numerator counts dimensions, and
        falls by the share of the distance that is lost, or of the columns if that is more.
        """
        metric, (members, weights) = self.metric, self._members
        usual = np.einsum("gij,gij->g", metric.maps @ members, metric.maps).clip(1e-300)
        usual, weights = usual[metric.groups], weights[metric.groups]
        kept = (1 - losses / usual).clip(1e-9, 1)
        # By this factor 1 - t grows.
        eased = 1 + weights * losses / (1 - weights * usual).clip(1e-12)
        measured = 1 - np.isnan(values[:, metric.standardiser.varying]).mean(axis=1, keepdims=True)
        textbook = is_textbook(metric)[metric.groups]
        share = np.where(textbook, kept, np.clip(measured, kept / eased, kept))
        numerators = np.maximum(law.numerators * share, np.minimum(law.numerators, 1))
        denominators = law.denominators * np.where(textbook, eased, 1)
        denominators = np.broadcast_to(denominators, kept.shape)
        return Law(law.scales * kept / eased, numerators, denominators, law.ranks)

    def completed(self, values: Floats, codes: Integers) -> Floats:
        """The rows with each gap at its conditional mean, given the classes in `codes`."""
        completed, groups = values.copy(), self.metric.groups[codes]
        for group in np.unique(groups):
            rows = groups == group
            means = self.moments.means[codes[rows]]
            completed[rows] = self._conditioners[group].expected(values[rows], means)
        return completed

    def drawn(self, values: Floats, code: int, pairs: int) -> Floats:
        """Draws x rows x columns: the rows with their gaps drawn from this class.

        The draws are antithetic pairs, and all rows share them, so a row's result is independent of
        the others.
        """
        metric, mean = self.metric, self.moments.means[code]
        group, basis = metric.groups[code], metric.standardiser.basis
        inverse_scales = metric.standardiser.inverse_scales
        noise = np.random.default_rng(0).normal(size=(pairs, len(mean)))
        inside = noise @ basis.T
        free = np.linalg.solve(metric.maps[group], inside.T).T @ basis
        free += (noise - inside @ basis) * np.sqrt(metric.floors[group]) * metric.has_outside
        free /= np.where(inverse_scales, inverse_scales, np.inf)
        drawn = np.empty((2 * pairs, *values.shape))
        for block in self._conditioners[group].blocks(values):
            some = values[block.rows]
            gaps = np.isnan(some)
            middle = np.where(gaps, mean + block.filled(some - mean), some)
            for at, each in enumerate(free):
                errors = gaps * (each - block.filled(np.broadcast_to(each, some.shape)))
                drawn[2 * at : 2 * at + 2, block.rows] = middle + errors, middle - errors
        return drawn


@dataclass(frozen=True, eq=False)
class Completer:
    """Fills the gaps of rows of no known class, from the moments of all classes together."""

    moments: Moments

    @cached_property
    def _conditioner(self) -> Conditioner:
        space = space_of(self.moments.total(), pooled=True)
        return conditioner(fit_metric(space, np.zeros(1), np.zeros(1, np.intp), "as-needed"), 0)

    def completed(self, values: Floats) -> Floats:
        """The rows with each gap at its conditional mean."""
        if not len(rows := np.flatnonzero(np.isnan(values).any(axis=1))):
            return values
        completed = values.copy()
        completed[rows] = self._conditioner.expected(values[rows], self.moments.mean)
        return completed
