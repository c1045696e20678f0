"""Choose the pooling and shrinkage that describe each class most tightly, by leave-one-out.

A class's covariance is a diagonal plus a factor of its own scatter, on the pooled covariance's
axes. So one eigendecomposition serves every setting, and a row's removal is a rank-one change.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import lowest, scrambled
from covaria.core.covariance.space import space_of
from covaria.core.linalg.whitening import whiten
from covaria.core.moments.folds import members_of
from covaria.core.moments.moments import Moments
from covaria.core.types import Flags, Floats, Integers
from covaria.models.auto.law import LogDistances, robust_residuals

POOLINGS = (1.0, 0.85, 0.6, 0.35, 0.15, 0.0)
SHRINKAGES = (1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
# With fewer rows than columns, less would rest the verdict on the directions that no row has shown.
LEAST_WIDE_SHRINKAGE = 0.2
SCORED_ROWS, SCORED_PAIRS = 600, 2**21
# Keeping out a tenth more of the neighbouring classes' rows is worth a radius 5% longer.
RIVALS_WEIGHT = 0.5
# A stray lies so many robust deviations out, in log distance. More of them are a clump.
STRAY_DEVIATIONS, MOST_STRAYS = 5.0, 0.1


class Dials(NamedTuple):
    pooling: float
    shrinkage: float


class _Trial(NamedTuple):
    """Settings by rows."""

    own: Floats  # the log squared distance to the row's class, once it has left that
    rival: Floats  # to the nearest other class
    log_determinants: Floats


class Describer:
    """Tries dials on one row of each sample, in an order that their content sets.

    `units` may give the columns' inverse scales.
    """

    def __init__(
        self,
        rows: Rows,
        poolings: Sequence[float],
        units: Callable[[Moments], Floats | None] = lambda _: None,
    ) -> None:
        self.rows, self.poolings, moments = rows, poolings, Moments.of_rows(rows, pooled=True)
        space = self.space = space_of(moments, pooled=True, inverse_scales=units(moments))
        variances, axes = np.linalg.eigh(space.pooled[0])
        self.variances, self.means = variances.clip(0), space.means @ axes
        self.points = space.standardiser.coordinates(rows.values)[0] @ axes
        self.deviations = self.points - self.means[rows.codes]
        self.factors = []
        for members in members_of(rows.codes) if min(poolings) < 1 else ():
            factor = self.deviations[members] * np.sqrt(rows.frequencies[members, None])
            self.factors.append(
                np.linalg.qr(factor, mode="r") if len(factor) > len(axes) else factor
            )
        self.testable = np.flatnonzero(np.bincount(rows.codes)[rows.codes] > 1)
        self.start = Dials(poolings[len(poolings) // 2], 0.2)

    def strays(self) -> Flags:
        """The few rows that lie far outside their class, and would widen it."""
        found, codes = np.zeros(len(self.rows), bool), self.rows.codes
        if len(self.testable) >= 1 / MOST_STRAYS:
            logs = self.left_out(self.start, self.testable)
            residuals, deviation = robust_residuals(logs, codes[self.testable])
            found[self.testable] = residuals > STRAY_DEVIATIONS * deviation
        few = np.bincount(codes, found) <= MOST_STRAYS * np.bincount(codes)
        return np.asarray(found & few[codes])

    def choose(self) -> Dials:
        """One dial at a time, since the best of each depends little on the other."""
        rows = self.rows.take(self.testable)
        if not self.is_testable:
            return Dials(max(self.poolings), 0.4)
        most = min(SCORED_ROWS, SCORED_PAIRS // len(self.means))
        scored = self.testable[lowest(rows, scrambled(np.arange(len(rows)), 0), most)][: 4 * most]
        rivals = self._rivals(scored) if len(self.means) > 1 else None
        is_wide = self.space.freedom < self.space.dimension
        amounts = [amount for amount in SHRINKAGES if amount >= LEAST_WIDE_SHRINKAGE * is_wide]
        losses: dict[Dials, float] = {}

        def best_of(settings: list[Dials]) -> Dials:
            if new := [dials for dials in settings if dials not in losses]:
                trial = self._try(new, scored, rivals)
                losses.update(zip(new, self._losses(trial, scored, rivals), strict=True))
            return min(losses, key=lambda dials: round(losses[dials], 7))

        best = best_of([self.start._replace(shrinkage=amount) for amount in amounts])
        best = best_of([best._replace(pooling=pooling) for pooling in self.poolings])
        at = amounts.index(best.shrinkage)
        return best_of([best._replace(shrinkage=near) for near in amounts[max(at - 1, 0) : at + 2]])

    def left_out(self, dials: Dials, index: Integers) -> Floats:
        """The log squared distances that these rows would have as new members of their classes."""
        sizes = self.space.sizes[self.rows.codes[index]]
        return np.asarray(self._try([dials], index, None).own[0] + np.log1p(1 / sizes))

    @property
    def is_testable(self) -> bool:
        spare = len(self.testable) - len(np.unique(self.rows.codes[self.testable]))
        return spare >= 4 and bool(self.variances.any())

    def _rivals(self, scored: Integers) -> Integers:
        weighted = self.means / (0.9 * self.variances + 0.1)
        scores = self.points[scored] @ weighted.T - np.vecdot(weighted, self.means) / 2
        scores[np.arange(len(scored)), self.rows.codes[scored]] = -np.inf
        return np.asarray(scores.argmax(axis=1))

    def _try(self, settings: Sequence[Dials], scored: Integers, rivals: Integers | None) -> _Trial:
        space, codes, count = self.space, self.rows.codes[scored], len(scored)
        poolings, amounts = np.array(settings).T[:, :, None]
        targets, gaps = codes, self.deviations[scored]
        if rivals is not None:
            targets = np.append(codes, rivals)
            gaps = np.vstack([gaps, self.points[scored] - self.means[rivals]])
        squares, leverages, determinants = np.empty((3, len(settings), len(gaps)))
        for at in members_of(targets if self.factors else np.zeros_like(targets)):
            code = targets[at[0]]
            factor = self.factors[code] if self.factors else np.empty((0, gaps.shape[1]))
            pooled = poolings if factor.any() else np.ones_like(poolings)
            own = (1 - pooled) / max(space.class_freedom[code], 1)
            trace = own * (factor**2).sum() + pooled * self.variances.sum()
            floors = amounts * np.where(trace > 1e-20, trace / space.dimension, 1)
            precisions = 1 / ((1 - amounts) * pooled * self.variances + floors)
            # Woodbury's identity, for the class's own part of the covariance.
            scaled = factor * (precisions * (1 - amounts) * own)[:, None]
            maps = (
                whiten(np.eye(len(factor)) + scaled @ factor.T).maps
                if len(factor)
                else scaled[..., :0]
            )
            explained = (maps @ (factor * precisions[:, None])) @ gaps[at].T
            squares[:, at] = precisions @ (gaps[at] ** 2).T
            squares[:, at] -= (1 - amounts) * own * np.einsum("sim,sim->sm", explained, explained)
            leverages[:, at] = (1 - amounts) * (own + pooled / (space.freedom or 1))
            inside = np.log(precisions).sum(1) + 2 * np.log(maps.diagonal(0, 1, 2)).sum(1)
            determinants[:, at] = (space.dimension - gaps.shape[1]) * np.log(floors) - inside[
                :, None
            ]
        sizes = space.sizes[targets]
        squares = (
            squares.clip(1e-300) * sizes / (sizes + np.where(np.arange(len(gaps)) < count, -1, 1))
        )
        remainders = np.log(np.maximum(1 - (leverages * squares)[:, :count], 1e-12))
        logs = np.log(squares)
        return _Trial(
            logs[:, :count] - remainders, logs[:, count:], determinants[:, :count] + remainders
        )

    def _losses(self, trial: _Trial, scored: Integers, rivals: Integers | None) -> list[float]:
        """The log radius of the region that holds a class, less a reward for keeping rivals out."""
        codes, losses = self.rows.codes[scored], []
        for own, rival, determinants in zip(*trial, strict=True):
            centres, variances, *_ = LogDistances.of(own, codes, len(self.means))
            spread = float(variances[codes].mean()) ** 0.5
            loss = (determinants.mean() / self.space.dimension + centres[codes].mean() + spread) / 2
            if rivals is not None:
                beyond = (rival - centres[rivals]) / spread - 2.4
                loss -= RIVALS_WEIGHT * (1 + np.tanh(0.75 * beyond).mean()) / 2
            losses.append(float(loss) if np.isfinite(loss) else np.inf)
        return losses
