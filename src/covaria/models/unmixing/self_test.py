"""Simulated mixtures of held-out rows, which measure the errors and calibrate the intervals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.lazy import cached_property
from covaria.core.moments.folds import assign_folds
from covaria.core.moments.moments import Moments
from covaria.core.types import Flags, Floats, Integers
from covaria.models.unmixing.posterior import LEVEL, Estimate, prior_shares
from covaria.models.unmixing.sources import Fit, Sources, Tracers

FOLDS, MIXTURES_PER_FOLD = 10, 100
LARGE = 0.5  # A larger share is the main one.


class Margins(NamedTuple):
    """What is added to the posterior's intervals, as in conformalised quantile regression.

    The margins are multiples of an interval's own width plus the usual width (Romano et al. 2019).
    """

    usual_width: float
    both: float  # makes the intervals hold for the sources that are present
    above: float  # for upper ends that are large, makes them hold for main shares too

    @classmethod
    def of(cls, found: Estimate, truth: Floats) -> Self:
        widths = found.high - found.low
        usual = float(widths.mean()) + 1e-12
        below, above = np.array([found.low - truth, truth - found.high]) / (widths + usual)
        both = float(np.quantile(np.maximum(below, above)[truth > 0], LEVEL))
        if not (is_main := truth > LARGE).any():
            return cls(usual, both, both)
        level = LEVEL + min((below[is_main] > both).mean(), (1 - LEVEL) / 2)
        return cls(usual, both, max(both, float(np.quantile(above[is_main], level))))

    def applied(self, found: Estimate) -> Estimate:
        """Widen the intervals. An end at 0 or 1 stays there, and each contains its estimate."""
        shares, low, high = found
        units = high - low + self.usual_width
        margins = np.where(high > LARGE, self.above, self.both)
        low = np.where(low > 0, low - self.both * units, 0)
        high = np.where(high < 1 - 1e-6, high + margins * units, 1)
        return Estimate(shares.clip(max=1), low.clip(0, shares), high.clip(shares, 1))


@dataclass(frozen=True, eq=False)
class SelfTest:
    """Each fold's mixtures are estimated by a model that never saw their rows."""

    rows: Rows
    tracers: Tracers
    seed: int

    @cached_property
    def _folds(self) -> Integers:
        return assign_folds(self.rows, FOLDS, self.seed)

    def _turns(self) -> Iterator[tuple[Sources, list[Integers]]]:
        """For each fold, the model and the held-out rows of each source."""
        rows = self.rows
        members = [np.flatnonzero(rows.codes == code) for code in range(rows.class_count)]
        for fold in range(FOLDS):
            held = [_held_out(own, self._folds[own], fold) for own in members]
            rest = rows.take(np.setdiff1d(np.arange(len(rows)), np.concatenate(held)))
            yield Sources.of(Moments.of_rows(rest), rest, self.tracers), held

    @cached_property
    def unmixed(self) -> Fit:
        """The fit of each held-out reference, as it is."""
        values = self.tracers.split(self.rows.values)[0]
        turns = zip(np.unique(self._folds), self._turns(), strict=False)
        parts = [sources.fit(values[self._folds == fold]) for fold, (sources, _) in turns]
        return Fit(*np.hstack(parts))

    @cached_property
    def truth(self) -> Floats:
        """Mixtures by sources, a fold after another. They are drawn from the prior."""
        shape = FOLDS * MIXTURES_PER_FOLD, 2 * self.rows.class_count + 1
        return prior_shares(np.random.default_rng(self.seed).random(shape))

    @cached_property
    def _draws(self) -> Floats:
        random, draws = np.random.default_rng([self.seed, 1]), []
        for (sources, held), truth in zip(self._turns(), np.split(self.truth, FOLDS), strict=True):
            drawn = np.transpose([random.choice(own, len(truth)) for own in held])
            draws.append(sources.draws(self.tracers.blended(truth, self.rows.values[drawn])))
        return np.concatenate(draws)

    @cached_property
    def found(self) -> Estimate:
        return Estimate.of(self._draws, np.zeros((self.rows.class_count, 0)))

    @cached_property
    def margins(self) -> Margins:
        return Margins.of(self.found, self.truth)

    def margins_of_sums(self, members: Floats) -> Margins:
        """For the sets of sources that the columns of `members` mark."""
        sums = np.array(Estimate.of(self._draws, members))[..., len(members) :]
        return Margins.of(Estimate(*sums), self.truth @ members)

    @property
    def errors(self) -> Floats:
        return np.abs(self.found.shares - self.truth)

    @cached_property
    def is_covered(self) -> Flags:
        """Whether each interval held the truth, with its margins set by the other folds."""
        found, held = np.array(self.found), []
        for own in np.eye(FOLDS, dtype=bool).repeat(MIXTURES_PER_FOLD, axis=1):
            margins = Margins.of(Estimate(*found[:, ~own]), self.truth[~own])
            _, low, high = margins.applied(Estimate(*found[:, own]))
            held.append((low <= self.truth[own]) & (self.truth[own] <= high))
        return np.concatenate(held)

    def confused(self) -> list[tuple[int, int]]:
        """The pairs of sources whose difference is recovered with R^2 below 0.5, worst first."""
        first, second = np.triu_indices(self.truth.shape[1], 1)
        misses = self._draws.mean(axis=1) - self.truth
        missed = ((misses[:, first] - misses[:, second]) ** 2).mean(axis=0)
        missed /= (self.truth[:, first] - self.truth[:, second]).var(axis=0)
        return [(int(first[at]), int(second[at])) for at in np.argsort(-missed) if missed[at] > 0.5]


def _held_out(members: Integers, folds: Integers, turn: int) -> Integers:
    """Every mixture needs every source, so one with few samples holds them out more than once."""
    own = np.unique(folds)
    return np.extract(folds == (turn if turn in own else own[turn % len(own)]), members)
