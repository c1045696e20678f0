"""The mixing model before it is calibrated: how likely a mixture is, given the shares.

A mixture with shares p of sources with means m_k has the mean sum p_k m_k, on the measured scale.
In an isotope ratio, each share is first weighted by the source's content of the element (Phillips
and Koch 2002). The law is Student's, with the scale matrix s(p) C, where s(p) = sum p_k^2 v_k. C is
the pooled covariance, shrunk by the oracle-approximating amount (Chen et al. 2010), and v_k is the
size of source k's spread. Where the correlations are not known, each source has its own variance in
each tracer instead.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.covariance.metric import Metric, fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.errors import InputError
from covaria.core.gaps.marginal import conditioner
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.types import Floats, Integers
from covaria.models.unmixing.posterior import (
    FREEDOM,
    POSTERIOR_DRAWS,
    Likelihood,
    prior_draws,
    propagated,
    weighted_draws,
)

LEAST_EFFECTIVE_DRAWS = 20  # Fewer of the prior's draws do not resolve a posterior.
LINEARISATIONS = 10  # Gauss-Newton steps, for contents that differ a hundredfold
BLOCK_VALUES = 2**20


class Tracers(NamedTuple):
    """A table's columns are the tracers, followed by a content for each of the `ratios`."""

    ratios: Integers  # the tracers that are isotope ratios with known contents
    independent: bool  # whether the tracers' correlations are not known

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Tracers and contents. A content of 0 becomes a trace, so that its ratio is defined."""
        width = values.shape[-1] - len(self.ratios)
        return values[..., :width], values[..., width:].clip(1e-30)

    def moments_in(self, moments: Moments) -> Moments:
        width = moments.width - len(self.ratios)
        return moments.select(np.arange(width)) if len(self.ratios) else moments

    def blended(self, shares: Floats, rows: Floats) -> Floats:
        """The tracers of mixtures, each of its own row of every source."""
        values, contents = self.split(rows)
        weights = shares[..., None] * np.ones(values.shape)
        weights[..., self.ratios] *= contents
        return np.asarray(np.average(values, axis=1, weights=weights))


class Fit(NamedTuple):
    """How well a mixture of all sources fits each row. A row with no usable value has NaN."""

    squares: Floats  # the squared Mahalanobis distance from that mixture, or a nearer source
    gains: Floats  # how much further the nearest source alone lies than that mixture, squared


@dataclass(frozen=True, eq=False)
class Sources:
    means: Floats
    metric: Metric  # of the shrunk pooled covariance
    spreads: Floats  # of one sample of each source
    sizes: Floats  # each source's number of independent samples
    ratios: Integers  # the columns that are isotope ratios with known contents
    contents: Floats  # sources by ratios
    own_variances: Floats | None  # sources by tracers, where the tracers are independent
    noise: float = 0.0  # added to s(p), for an error that every unknown has
    averaged: int = 1  # how many mixtures each row is the mean of

    @classmethod
    def of(cls, moments: Moments, rows: Rows, tracers: Tracers) -> Self:
        """`rows` are a sample of those that gave the `moments`."""
        contents, moments = tracers.split(moments.means)[1], tracers.moments_in(moments)
        space, groups = space_of(moments, pooled=False), np.zeros(len(moments.means), np.intp)
        shrinkage = 1.0 if tracers.independent else "auto"
        metric = fit_metric(space, classes_of(moments), groups, shrinkage)
        squares = np.tensordot(space.scatter, metric.maps[0].T @ metric.maps[0])
        if not (usual := squares.sum() / (space.freedom or 1)) > 0:
            raise InputError("At least one source needs 3 different samples, to show the spread.")
        # Shrink each source's spread toward the pooled one, with the weight of one row.
        spreads, sizes, own = (squares / usual + 1) / moments.sizes, moments.sizes, None
        if tracers.independent:
            own = (moments.squares * metric.standardiser.inverse_scales**2 + 1) / sizes[:, None]
        if rows.replicates is not None:
            sizes = np.array([len({*rows.replicates[rows.codes == k]}) for k in range(len(sizes))])
        return cls(moments.means, metric, spreads, sizes, tracers.ratios, contents, own)

    @property
    def _factors(self) -> Floats:
        """The error of a source's mean is the same in every mixture, so it never averages out."""
        return 1 / self.averaged + 1 / self.sizes

    @property
    def variances(self) -> Floats:
        """v_k."""
        return self.spreads * self._factors

    def missing_share(self, values: Floats) -> Floats:
        return np.asarray(np.isnan(values[:, self.metric.standardiser.varying]).mean(axis=1))

    def blocks(self, values: Floats) -> list[slice]:
        cells = (len(self.means) + len(self.ratios)) * (POSTERIOR_DRAWS + values.shape[1])
        return [*spans(len(values), max(1, BLOCK_VALUES // cells))]

    def fit(self, values: Floats) -> Fit:
        """A row with gaps is judged on its other columns."""
        found, alone = [], self.variances + self.noise
        for part in self.blocks(values):
            gram = self._gram(values[part])
            _, mixed, scales = self._fitted(gram)
            single = gram.diagonal(0, 1, 2)[:, : len(self.means)]
            squares = np.minimum(mixed / scales, (single / alone).min(axis=1))
            found.append([squares, ((single - mixed[:, None]) / alone).min(axis=1)])
        return Fit(*np.where(self.missing_share(values) == 1, np.nan, np.hstack(found)))

    def draws(self, values: Floats, thorough: bool = False) -> Floats:
        """From each row's posterior, as rows by draws by sources."""
        gram, size = self._gram(values), len(self.means)
        widths = self.metric.dimension * (1 - self.missing_share(values))
        # Order the sources by their means, so that the result does not depend on their names.
        prior = prior_draws(size, thorough)[:, np.lexsort(self.means.T).argsort()]
        if self.own_variances is None:
            likelihood = self._correlated(gram, prior, widths)
        else:
            likelihood = self._independent(values, prior, self.own_variances)
        draws, counts = weighted_draws(prior, likelihood, widths)
        if (narrow := counts < LEAST_EFFECTIVE_DRAWS).any():
            linear, squares, scales = self._fitted(gram[narrow])
            # Student's law is Gaussian with an unknown scale, which the residual shows.
            noise = (FREEDOM * scales + squares) / (FREEDOM + (widths[narrow] - size + 1).clip(0))
            draws[narrow] = propagated(linear, np.zeros(size), noise, sparse=True).draws()
        return draws

    def _correlated(self, gram: Floats, shares: Floats, widths: Floats) -> Likelihood:
        terms, scales = self._terms(shares)
        first, second = np.triu_indices(terms.shape[1])
        entries = gram[:, first, second] * np.where(first == second, 1, 2)
        products = terms.T[first] * terms.T[second] / scales
        return Likelihood(entries, products, widths[:, None], np.log(scales)[None])

    def _independent(self, values: Floats, shares: Floats, variances: Floats) -> Likelihood:
        """Each source has its own variance in each tracer, on standardised columns."""
        centre, scales = self.metric.standardiser.centre, self.metric.standardiser.inverse_scales
        contents = np.ones(self.means.shape)
        contents[:, self.ratios] = self.contents
        totals = shares @ contents
        means = shares @ (contents * (self.means - centre) * scales) / totals
        variances = shares**2 @ (contents**2 * variances * self._factors[:, None]) / totals**2
        variances += self.noise
        known, rows = ~np.isnan(values) & (scales > 0), np.nan_to_num((values - centre) * scales)
        products = np.hstack([means**0, -2 * means, means**2]) / np.tile(variances, 3)
        return Likelihood(np.hstack([rows**2, rows, known]), products.T, known, np.log(variances.T))

    def _terms(self, shares: Floats) -> tuple[Floats, Floats]:
        """The shares, followed by each ratio's departure from linear mixing; and s(p)."""
        parts = shares[:, :, None] * self.contents
        parts /= parts.sum(axis=1, keepdims=True)
        departures = ((parts - shares[..., None]) * self.means[:, self.ratios]).sum(axis=1)
        share = len(self.ratios) / self.means.shape[1]
        squares = (1 - share) * shares**2 + (parts**2).sum(axis=2) / self.means.shape[1]
        return np.hstack([shares, departures]), squares @ self.variances + self.noise

    def _fitted(self, gram: Floats) -> tuple[Floats, Floats, Floats]:
        """At the best mixture of all sources: the G of the tangent linear model, t' G t and s."""
        size, ends = len(self.means), self.means[:, self.ratios]
        linear = gram[:, :size, :size]
        shares = propagated(linear, self.variances, self.noise, False).means
        for _ in range(LINEARISATIONS if len(self.ratios) else 0):
            totals = (shares @ self.contents)[:, None]
            mixed = (shares @ (self.contents * ends))[:, None] / totals
            departures = (self.contents / totals - 1) * (ends - mixed)
            tangents = np.dstack([np.tile(np.eye(size), (len(gram), 1, 1)), departures])
            linear = tangents @ gram @ tangents.mT
            shares = propagated(linear, self.variances, self.noise, False).means
        terms, scales = self._terms(shares)
        return linear, np.einsum("nk,nkl,nl->n", terms, gram, terms).clip(0), scales

    def _gram(self, values: Floats) -> Floats:
        """G, such that t' G t is a row's squared distance from the mixture with the terms t."""
        steps = 1.0 * (self.ratios[:, None, None] == np.arange(values.shape[1])) + 0 * values
        offsets = np.concatenate([self.means[:, None] - values, steps])
        if np.isnan(values).any():
            # With a gap at its conditional mean, a distance is that of the measured columns alone.
            for block in conditioner(self.metric, 0).blocks(values):
                offsets[:, block.rows] = [block.filled(each) for each in offsets[:, block.rows]]
        solved = self.metric.solve(offsets.reshape(-1, values.shape[1]), 0).reshape(offsets.shape)
        return np.asarray(offsets.transpose(1, 0, 2) @ solved.transpose(1, 2, 0))
