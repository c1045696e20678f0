"""The prior over shares, and two ways to draw from a posterior.

Most posteriors are found by weighting draws from the prior. One that is too narrow for those draws
is nearly Gaussian, and is found by expectation propagation.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.types import Array, Floats

LEVEL = 0.9
# The prior probabilities that one, two or all sources are present. Other counts share the rest.
ONE, TWO, ALL = 0.1, 0.3, 0.4
FREEDOM = 5  # of the likelihood's Student law
DRAWS_PER_SOURCE, MOST_PRIOR_DRAWS, POSTERIOR_DRAWS = 1500, 2**13, 256
THOROUGH = 16  # times as many draws from the prior, for curved or narrow posteriors
WEIGHTS_AT_ONCE, NEGLIGIBLE = 2**17, -30  # The second is a log weight.
# Expectation propagation updates all its sites at once, which needs damping to converge.
ROUNDS, DAMPING = 12, 0.7
SERIES_BELOW = -30


def size_chances(size: int) -> Floats:
    """The prior probability that 1, 2, ... or all of `size` sources are present."""
    more = 1 / np.arange(1, size - 1)
    chances = np.append([ONE, TWO], (1 - ONE - TWO - ALL) * more / more.sum())
    chances[-1] += 1 - chances.sum()
    return chances


def prior_shares(uniforms: Floats) -> Floats:
    """Shares of K sources from rows of 2K + 1 uniform numbers: how many, which, and how much."""
    size = uniforms.shape[1] // 2
    counts = size_chances(size).cumsum().searchsorted(uniforms[:, :1]) + 1
    amounts = -np.log(uniforms[:, 1 : size + 1]) * (uniforms[:, -size:].argsort(axis=1) < counts)
    return np.asarray(amounts / amounts.sum(axis=1, keepdims=True))


@lru_cache(4)
def prior_draws(size: int, thorough: bool) -> Floats:
    """Fixed draws, from a Kronecker sequence, which covers the prior more evenly than chance."""
    primes = [n for n in range(2, 300) if all(n % factor for factor in range(2, n))]
    count = min(DRAWS_PER_SOURCE * (size - 1), MOST_PRIOR_DRAWS) * (THOROUGH if thorough else 1)
    shares = prior_shares(np.arange(1.0, count + 1)[:, None] * np.sqrt(primes[: 2 * size + 1]) % 1)
    # With neighbours side by side (Morton's order), systematic resampling is stratified.
    return shares[
        np.lexsort([(column * 2**bits) // 1 for bits in (4, 3, 2, 1) for column in shares.T])
    ]


class Likelihood(NamedTuple):
    """For rows by draws: a squared distance and a log-determinant, each as a matrix product."""

    of_rows: Floats
    of_draws: Floats
    counts: Array
    log_variances: Floats


def weighted_draws(prior: Floats, likelihood: Likelihood, widths: Floats) -> list[Floats]:
    """Each row's posterior draws among the `prior`'s, and the effective number of blends in them.

    `widths` are the rows' numbers of tracers. Single precision is enough for the weights.
    """
    of_rows, of_draws, *rest = likelihood
    prior, widths, counts, log_variances = (each.astype("f4") for each in (prior, widths, *rest))
    is_blend, found = (prior.max(axis=1) < 1).astype("f4"), []
    levels = (np.arange(POSTERIOR_DRAWS, dtype="f4") + 0.5) / POSTERIOR_DRAWS
    for part in spans(len(widths), max(1, WEIGHTS_AT_ONCE // len(prior))):
        logs = np.log((of_rows[part] @ of_draws).clip(0, 1e30).astype("f4") + FREEDOM)
        logs *= -(FREEDOM + widths[part, None]) / 2
        logs -= np.dot(counts[part] / 2, log_variances)
        logs -= logs.max(axis=1, keepdims=True)
        weights = np.exp(logs.clip(NEGLIGIBLE)) * (logs > NEGLIGIBLE)
        picks = [row.searchsorted(levels * row[-1]) for row in weights.cumsum(axis=1)]
        effective = (weights @ is_blend) ** 2 / (weights**2 @ is_blend + 1e-30)
        found.append((prior.take(picks, axis=0), effective))
    return [np.concatenate(each) for each in zip(*found, strict=True)]


def positive_moments(centres: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of unit normal variables with these centres, cut off below 0.

    Far below 0 the formulas cancel, and their series serve. SciPy is slow to import.
    """
    near, far = centres.clip(SERIES_BELOW), centres.clip(-1e3, SERIES_BELOW)
    chances = np.vectorize(math.erfc, [float])(-near / math.sqrt(2)) / 2
    hazards = np.exp(-(near**2) / 2) / math.sqrt(2 * math.pi) / chances
    is_near = centres > SERIES_BELOW
    means = np.where(is_near, near + hazards, (2 / far**2 - 1) / far)
    return means, np.where(is_near, 1 - hazards * means, (1 - 6 / far**2) / far**2)


class Approximation(NamedTuple):
    """A posterior for each row: its moments, and the chance that each source is present."""

    means: Floats
    deviations: Floats
    covariances: Floats
    presence: Floats

    def draws(self) -> Floats:
        """Gaussian draws, of which each source's lowest are 0, as often as it is absent."""
        random, size = np.random.default_rng(0), self.means.shape[1]
        normal = random.standard_normal((POSTERIOR_DRAWS // 2, size))
        normal = normal @ np.linalg.inv(np.linalg.cholesky(normal.T @ normal / len(normal))).T
        scales = np.sqrt(self.covariances.diagonal(0, 1, 2).clip(1e-24))
        values, axes = np.linalg.eigh(self.covariances / scales[:, None] / scales[..., None])
        scores = np.vstack([normal, -normal]) @ (axes * np.sqrt(values.clip(0))[:, None]) @ axes.mT
        limits = np.quantile([normal, -normal], 1 - self.presence)
        shares = (self.means[:, None] + scores * self.deviations[:, None]).clip(1e-30)
        is_main = self.means == self.means.max(axis=1, keepdims=True)
        shares *= (scores >= limits[:, None]) | is_main[:, None]
        return np.asarray(shares / shares.sum(axis=2, keepdims=True))


def propagated(gram: Floats, spreads: Floats, noise: Floats | float, sparse: bool) -> Approximation:
    """The posterior of shares p >= 0, with sum 1, under the likelihood exp(-p' G p / 2 s).

    `gram` is a stack of matrices G, and s is `noise` plus the mean of sum p_k^2 spreads_k. This is
    expectation propagation (Cunningham et al. 2011): a Gaussian site stands in for each share's
    prior, and is tuned until the share has the same two moments under both. Unless the prior is
    `sparse`, every source is present.
    """
    count, size, _ = gram.shape
    each, presence = np.arange(size), np.full((count, size), 1 / size if sparse else 1.0)
    means, variances = np.full((count, size), 1 / size), np.full((count, size), 1 / size**2)
    site_precisions, site_pulls = 1 / variances, means / variances
    # A border of ones holds the sum at 1, as a Lagrange multiplier does.
    bordered = np.ones((count, size + 1, size + 1))
    bordered[:, -1, -1] = 0
    for _ in range(ROUNDS):
        # For an absurdly far row, rounding would otherwise swallow the sites.
        scales = np.maximum((means**2 + variances) @ spreads + noise, 1e-14 * gram[:, 0, 0])
        bordered[:, :-1, :-1] = gram / scales[:, None, None]
        bordered[:, each, each] += site_precisions
        inverse = np.linalg.inv(bordered)[:, :-1]
        means = np.vecdot(inverse[..., :-1], site_pulls[:, None]) + inverse[..., -1]
        variances = inverse[:, each, each].clip(1e-24)
        # The cavity is the marginal without its own site. The prior truncates it.
        precisions = (1 / variances - site_precisions).clip(1e-6)
        pulls, widths = means / variances - site_pulls, precisions**-0.5
        means, variances = positive_moments(pulls * widths)
        if sparse:
            hazards = (means - pulls * widths).clip(0)
            presence = (1 / (1 + hazards / widths / _prior_odds(presence))).clip(1e-3)
            means, variances = presence * means, presence * (variances + (1 - presence) * means**2)
        means, variances = means * widths, variances * widths**2
        # A site of negative precision could leave no proper Gaussian.
        wanted = (1 / variances - precisions).clip(1e-6)
        site_precisions += DAMPING * (wanted - site_precisions)
        site_pulls += DAMPING * (means * (wanted + precisions) - pulls - site_pulls)
    means /= means.sum(axis=1, keepdims=True)
    return Approximation(means, np.sqrt(variances), inverse[..., :-1], presence)


def _prior_odds(presence: Floats) -> Floats:
    """The prior density of a share near 0 over its mass at 0, given how many others are present."""
    size = presence.shape[1]
    others, chances = np.arange(1, size), size_chances(size)
    odds = chances[1:] / chances[:-1] * others * (others + 1) / (size - others)
    present = presence.sum(axis=1, keepdims=True) - presence
    return np.asarray(np.exp(np.interp(present, others, np.log(odds))))


class Estimate(NamedTuple):
    """Shares, or sums of shares, and the ends of their intervals."""

    shares: Floats
    low: Floats
    high: Floats

    @staticmethod
    def of(draws: Floats, members: Floats) -> "Estimate":
        """Of each source, and then of each set of sources that a column of `members` marks.

        A share is its median, which is 0 for a source that is probably absent. Medians need not
        add up to 1, so the large and uncertain shares take up the difference.
        """
        size, tail = draws.shape[2], round(POSTERIOR_DRAWS * (1 - LEVEL) / 2) - 1
        ordered = np.sort(np.concatenate([draws.mT, (draws @ members).mT], axis=1))
        alone = ordered[:, :size].astype(float)
        shares, slack = alone[..., POSTERIOR_DRAWS // 2], alone.var(axis=2) * alone.mean(axis=2)
        slack *= (1 - shares.sum(axis=1, keepdims=True)) / (
            slack.sum(axis=1, keepdims=True) + 1e-30
        )
        shares = (shares + slack).clip(0)
        shares /= shares.sum(axis=1, keepdims=True)
        shares = np.hstack([shares, shares @ members])
        return Estimate(shares, *ordered[..., [tail, -1 - tail]].astype(float).transpose(2, 0, 1))
