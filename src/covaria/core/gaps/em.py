"""Fit Gaussian classes to incomplete rows by EM (Dempster, Laird and Rubin 1977), and impute.

Let S be the expected scatter within the classes, with n degrees of freedom in d columns.

- The pooled covariance C has an inverse Wishart prior worth d rows, whose scale is estimated too,
  much as in Huang and Wand (2013): C = (S + d R) / (n + d). The diagonal R holds each column's
  residual variance given the others, so an exact relation between columns stays exact.
- A class's covariance has an inverse Wishart prior about c C, where c is its relative variance.
- With n < 2 d, all classes share the covariance of probabilistic PCA (Tipping and Bishop 1999),
  with sqrt(min(n, d)) components.

A missing value is drawn from its conditional distribution, as in stochastic regression imputation.
Its variance is multiplied by 1 + 2 h for the leverage h: a fit's residuals are too small by 1 - h,
and its predictions err by 1 + h. It also grows with the row's distance, as under a t distribution.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys, scrambled
from covaria.core.arrays.threads import blas_for
from covaria.core.gaps.conditional import Dense, Gaps, LowRank, Matrix, conditionals
from covaria.core.linalg.whitening import AMPLE_FREEDOM
from covaria.core.moments.scan import scan
from covaria.core.records import record
from covaria.core.types import Floats, Integers

# The prior of a class's covariance is worth this many rows for each column.
PRIOR_ROWS = 6
# The degrees of freedom of the t distribution that the draws follow.
TAIL_FREEDOM = 6
# EM stops when a round changes the covariance by this share.
TOLERANCE, MOST_ROUNDS = 0.01, 30
# Where matrices would take more work than this, the classes share one, or it is of low rank.
MOST_OPERATIONS = 5e8
ROUNDING = 1e-8


@record("gap law", "means units precision leverages doubts ranks rounds usual")
class GapLaw:
    """Gaussian classes, from which the gaps of a row of a known class are filled."""

    means: Floats
    units: Floats  # each column's deviation within the classes; 0 where it has none
    precision: Matrix  # in those units, for each class or for all
    leverages: Floats  # for each class
    doubts: Floats  # where a class lacks a column altogether, the uncertainty of its mean
    ranks: Integers  # an order of the columns by content, which seeds their draws
    rounds: int
    usual: float  # the fitted rows' mean squared distance per measured value

    def covariances(self) -> Floats:
        """For each class or for all, in the columns' own units."""
        return np.asarray(self.precision.power(-1).matrices * np.outer(self.units, self.units))

    def filled(self, values: Floats, codes: Integers, seed: int | None) -> Floats:
        """A complete copy: by draws if there is a seed, and otherwise by conditional means."""
        filled, rows = values.astype(np.float64), np.flatnonzero(np.isnan(values).any(axis=1))
        values, codes = filled[rows], codes[rows]
        scores = self._standardised(values, codes)
        if seed is None:
            deviations = _expected(self.precision, scores, codes) * self.units
        else:
            noise = _noise(scores, self.ranks, seed)
            deviations = self._drawn(scores, codes, noise) * self.units + self.doubts[codes] * noise
        filled[rows] = np.where(np.isnan(values), self.means[codes] + deviations, values)
        return filled

    def balanced(self, drawn: Floats, values: Floats, codes: Integers, weights: Floats) -> Floats:
        """Centre the draws' errors within each class, and keep their variance.

        Otherwise a test would mistake imputation noise for differences between the classes.
        """
        centres, count, gaps = self.filled(values, codes, None), len(self.means), np.isnan(values)
        errors = drawn - centres
        totals = class_sums(gaps * 1.0, codes, weights, count).clip(1e-100)
        shifts = class_sums(errors, codes, weights, count) / totals
        # Centring leaves this share of the variance: none, if a class has only one gap in a column.
        kept = 1 - class_sums(gaps * 1.0, codes, weights**2, count) / totals**2
        centred = (errors - shifts[codes]) / np.sqrt(kept.clip(ROUNDING))[codes]
        return np.where(gaps & (kept > ROUNDING)[codes], centres + centred, drawn)

    def distances(self, values: Floats, codes: Integers) -> tuple[Floats, Integers]:
        """Each row's squared distance on its measured cells, and how many of those count."""
        filled = _expected(self.precision, self._standardised(values, codes), codes)
        return np.vecdot(self.precision.times(filled, codes), filled), self._cells(values)

    def _drawn(self, scores: Floats, codes: Integers, noise: Floats) -> Floats:
        """Conditional simulation: an unconditional draw, less its regression on measured cells."""
        free = self.precision.power(-0.5).times(noise, codes)
        centres, errors = np.empty((2, *scores.shape))
        for rows, conditional in conditionals(self.precision, np.isnan(scores), codes):
            centres[rows] = conditional.expected(scores[rows])
            errors[rows] = free[rows] - conditional.expected(free[rows])
        squares = np.vecdot(self.precision.times(centres, codes), centres)
        tails = (TAIL_FREEDOM + squares / self.usual) / (TAIL_FREEDOM + self._cells(scores))
        return np.asarray(
            centres + errors * np.sqrt(tails * (1 + 2 * self.leverages[codes]))[:, None]
        )

    def _standardised(self, values: Floats, codes: Integers) -> Floats:
        return np.asarray((values - self.means[codes]) / np.where(self.units, self.units, np.inf))

    def _cells(self, values: Floats) -> Integers:
        return np.asarray(np.count_nonzero(~np.isnan(values) & (self.units > 0), axis=1))


def _expected(precision: Matrix, deviations: Floats, codes: Integers) -> Floats:
    filled = np.empty_like(deviations)
    for rows, conditional in conditionals(precision, np.isnan(deviations), codes):
        filled[rows] = conditional.expected(deviations[rows])
    return filled


def _noise(scores: Floats, ranks: Integers, seed: int) -> Floats:
    """Standard normals that depend on the seed and a row's values, but not on its position."""
    # The odd grid keeps round scores, such as 0 and 1, away from its edges.
    rounded = np.floor(np.nan_to_num(scores, nan=1e9) * 91307.7 + 0.4183)
    keys = row_keys(rounded[:, ranks.argsort()])
    # Equal rows are numbered, so that they do not all draw alike.
    order = keys.argsort()
    keys[order] += (np.arange(len(keys)) - keys[order].searchsorted(keys[order])).astype(np.uint64)
    bits = scrambled(np.add.outer(scrambled(keys, seed), ranks.astype(np.uint64)), seed)
    # Box and Muller's transform, of the two halves of the bits.
    radii, angles = ((half + 0.5) / 2**32 for half in np.divmod(bits, 2**32))
    return np.asarray(np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * angles))


class _Round(NamedTuple):
    means: Floats
    precision: Matrix
    squares: float  # the rows' summed squared distance on their measured cells
    change: float  # in the covariance, as a share of it


def fit_gap_law(rows: Rows, tolerance: float = TOLERANCE, most_rounds: int = MOST_ROUNDS) -> GapLaw:
    """Fit by EM. A column with no value at all is filled with 0."""
    values, codes, weights = np.asarray(rows.values, np.float64), rows.codes, rows.frequencies
    weights = weights / min(1.0, float(weights[weights > 0].mean()))
    gaps, width = np.isnan(values), rows.width

    # EM starts from the measured cells' means and deviations. The anchor keeps a constant exact.
    anchor = np.nan_to_num(np.fmin.reduce(values))
    measured, missing = np.subtract(values, anchor, order="C"), np.flatnonzero(gaps)
    measured.ravel()[missing] = 0
    counts = class_sums((~gaps).astype(np.float64), codes, weights, rows.class_count)
    sums = class_sums(measured, codes, weights, rows.class_count)
    totals = counts.sum(axis=0).clip(1e-300)
    means = np.where(counts > 0, sums / counts.clip(1e-300), sums.sum(axis=0) / totals)
    deviations = measured - means.take(codes, axis=0)
    deviations.ravel()[missing] = 0
    units = np.sqrt(weights @ deviations**2 / totals)
    units[units <= 1e-12 * np.abs(means).max(axis=0)] = 0
    scores = deviations / np.where(units, units, np.inf)
    spreads = means.std(axis=0, where=(counts > 0) | ~counts.any(axis=0))
    doubts = np.where(counts > 0, 0, spreads)

    # Order the columns by an arbitrary scale-free statistic, so that their positions do not matter.
    squares = scores * scores
    shapes = weights @ (squares * (scores + squares) + gaps) / weights.sum()
    ranks = shapes.round(9).argsort(kind="stable").argsort()

    scores.ravel()[missing] = np.nan
    rows = replace(rows, values=scores, weights=None if rows.weights is None else weights)
    freedom = max(float((np.bincount(codes, weights) - 1).clip(0).sum()), 1.0)
    work = (np.count_nonzero(gaps, axis=1) ** 3.0).sum() + width**3
    if width == 1 or (freedom >= AMPLE_FREEDOM * width and work <= MOST_OPERATIONS):
        estimates, predictors = _dense_rounds(rows, freedom), width
    else:
        # A row helps to fit both the components and its own scores on them.
        rank = int(np.sqrt(min(freedom, len(rows), width)))
        estimates, predictors = _low_rank_rounds(rows, freedom, rank, ranks), 2 * rank
    with blas_for(values.size * predictors):
        for rounds, last in enumerate(estimates, 1):
            if last.change <= tolerance or rounds == most_rounds:
                break
    means = anchor + means + last.means * units
    leverages = predictors / max(totals.mean(), 1) + 1 / counts.mean(axis=1).clip(1)
    usual = last.squares / max(float(totals[units > 0].sum()), 1) or 1.0
    return GapLaw(means, units, last.precision, leverages, doubts, ranks, rounds, usual)


def _dense_rounds(rows: Rows, freedom: float) -> Iterator[_Round]:
    """EM with full covariances. `change` is the RMS change of the whitened covariances."""
    codes, count, width = rows.codes, rows.class_count, rows.width
    is_shared = count == 1 or count * width**3 * MOST_ROUNDS > MOST_OPERATIONS
    means, identity = np.zeros((count, width)), np.eye(width)
    covariances: Floats = np.tile(identity, (1 if is_shared else count, 1, 1))
    precisions = covariances
    gaps, pooled_precision = Gaps.of(np.isnan(rows.values), codes, len(precisions)), identity
    # If a class has no value in a column, its gaps must lose the mean's degree of freedom.
    # Otherwise their variance would grow in every iteration.
    measured = class_sums(1.0 - gaps.flags, codes, rows.frequencies, count)
    lost = (measured == 0).any(axis=1) / np.bincount(codes, rows.frequencies, count).clip(1)
    while True:
        conditional = Dense(precisions).given(gaps)
        filled = conditional.expected(rows.values - (means if count == 1 else means[codes]))
        counts, steps, scatter = scan(replace(rows, values=filled), is_shared)
        squares = float(np.vdot(scatter, precisions))
        scatter += conditional.summed(rows.frequencies * (1 - lost[codes]))
        means += steps

        residuals = identity / pooled_precision.diagonal()
        pooled = (scatter.sum(axis=0) + width * residuals) / (freedom + width) + ROUNDING * identity
        pooled_precision, updated = np.linalg.inv(pooled), pooled[None]
        if not is_shared:
            own, prior = (counts - 1).clip(0), PRIOR_ROWS * width
            traces = np.tensordot(scatter, pooled_precision)
            sizes = np.where(own > 0, traces / (width * own.clip(1)) + ROUNDING, 1)
            updated = scatter + prior * sizes[:, None, None] * pooled
            updated /= (own + prior)[:, None, None]
        change = precisions @ (updated - covariances)
        mean_square = np.einsum("gij,gji->", change, change) / (width * len(change))
        covariances, precisions = updated, _symmetric(np.linalg.inv(_symmetric(updated)))
        yield _Round(means, Dense(precisions), squares, np.sqrt(abs(mean_square)))


def _symmetric(matrices: Floats) -> Floats:
    """Where columns are nearly redundant, each round would magnify a rounding error's asymmetry."""
    return (matrices + matrices.mT) / 2


def _low_rank_rounds(rows: Rows, freedom: float, rank: int, ranks: Integers) -> Iterator[_Round]:
    """EM with a low-rank covariance. `change` is the relative change of the noise variance."""
    codes, weights, count, width = rows.codes, rows.frequencies, rows.class_count, rows.width
    gaps, sizes = np.isnan(rows.values), np.bincount(codes, weights, count).clip(1e-300)
    measured_share = 1 - np.average(gaps.mean(axis=1), weights=weights)
    spare = max(measured_share * freedom - rank, 1) / freedom * (width - rank)
    filled, means, noise = np.nan_to_num(rows.values), np.zeros((count, width)), 1.0
    axes = np.random.default_rng(0).normal(size=(width, rank))[ranks]
    while True:
        # The leading axes of the filled rows, by subspace iteration from the last ones.
        weighted = filled * np.sqrt(weights / freedom)[:, None]
        for _ in range(2):
            axes = np.linalg.qr(weighted.T @ (weighted @ axes))[0]
        scores = weighted @ axes
        variances, turns = np.linalg.eigh(scores.T @ scores)
        residuals = np.where(gaps, 0, weighted - scores @ axes.T)
        before, noise = noise, float(np.vdot(residuals, residuals)) / spare + ROUNDING
        # Noise alone inflates a leading eigenvalue by about this much.
        variances = (variances - noise * width / freedom).clip(noise)
        precision = LowRank((axes @ turns).T, 1 / variances, 1 / noise)

        filled = _expected(precision, rows.values - means[codes], codes)
        steps = class_sums(filled, codes, weights, count) / sizes[:, None]
        means += steps
        filled -= steps[codes]
        squares = float(weights @ np.vecdot(precision.times(filled), filled))
        yield _Round(means, precision, squares, abs(noise / before - 1))
