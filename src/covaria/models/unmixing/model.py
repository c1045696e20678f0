"""The calibrated mixing model: shares, their intervals, and whether any mixture fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.bounds import bounds_of
from covaria.core.covariance.tail import law_of_distances
from covaria.core.errors import InputError, listing
from covaria.core.moments.folds import assign_folds
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.summary import Summary
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.core.wording import Option
from covaria.models.method import Method
from covaria.models.unmixing.posterior import Estimate
from covaria.models.unmixing.self_test import FOLDS, SelfTest
from covaria.models.unmixing.sources import Sources, Tracers

MOST_SOURCES = 30


class Shares(NamedTuple):
    """Rows by sources and then by sets of sources, and a typicality for each row."""

    shares: Floats
    low: Floats
    high: Floats
    typicality: Floats


@dataclass(frozen=True, eq=False)
class MixingModel:
    """Its methods take the tracers alone, without any column of contents."""

    method: "UnmixMethod"
    moments: Moments  # of the tracers
    sources: Sources
    test: SelfTest

    @property
    def classes(self) -> Labels:
        return classes_of(self.moments)

    def unmix(self, values: Floats, sets: Sequence[Sequence[int]] = ()) -> Shares:
        """The shares and their 90% intervals. Each of the `sets` of sources gets a joint share."""
        size, sources = len(self.classes), self.sources
        members = np.array([np.isin(range(size), each) for each in sets], float).reshape(-1, size).T
        thorough = len(sources.ratios) > 0 or sources.averaged > 1
        draws = (sources.draws(values[part], thorough) for part in sources.blocks(values))
        parts = [Estimate.of(each, members) for each in draws]
        alone, sums = np.split(np.hstack(parts), [size], axis=2)
        alone = self.test.margins.applied(Estimate(*alone))
        sums = self.test.margins_of_sums(members).applied(Estimate(*sums)) if sets else sums
        found = np.dstack([alone, sums])
        found[:, sources.missing_share(values) == 1] = np.nan
        return Shares._make([*found, self.typicality(values)])

    def typicality(self, values: Floats) -> Floats:
        """The chance that a true mixture fits as badly."""
        # Mixing thins the tails, so calibrating on simulated mixtures would reject pure samples.
        held_out, squares = self.test.unmixed.squares, self.sources.fit(values).squares
        law = law_of_distances(np.zeros(len(held_out), np.intp), held_out, 1)
        # A gap adds a typical cell's distance, so that one distribution serves every row.
        squares = squares + self.sources.missing_share(values) * np.median(held_out)
        typicality = law.typicality(squares[:, None])[:, 0]
        # No mixture leaves a constant column or an exact relation, but a corrected row may.
        rows = replace(self.test.rows, values=self.test.rows.values[:, : self.moments.width])
        bounds = bounds_of(self.sources.metric.standardiser, self.moments, rows)
        if bounds is not None and not self.sources.noise:
            typicality[bounds.outside(values)] = 0
        return typicality

    def are_mixed(self, values: Floats, alpha: float) -> Flags:
        """The rows that a mixture fits, and fits far better than any single source does.

        The gain must be significant for Gaussian rows, with Bonferroni's correction. Real rows have
        heavier tails, so it must also be twice the 95th percentile of the held-out references.
        """
        gains = self.sources.fit(values).gains
        mixed: Flags = gains > 2 * np.log(len(values) / alpha)
        if mixed.any():
            mixed &= gains > 2 * np.quantile(self.test.unmixed.gains, 0.95)
            mixed &= self.typicality(values) >= alpha
        return mixed

    def sides(self, values: Floats) -> Integers:
        """For each cell, 1 or -1 if it lies 3 deviations above or below every source; or else 0."""
        means, sizes = self.moments.means, self.moments.sizes[:, None]
        reach = 3 * np.sqrt((self.moments.squares + self.moments.pooled_variances) / sizes)
        reach += 1e-9 * np.abs(means)  # A constant column's mean may be rounded.
        return np.asarray(1 * (values > (means + reach).max(0)) - (values < (means - reach).min(0)))

    def widened(self, errors: Floats) -> Self:
        """The model for unknowns that carry a further error, of which these rows are examples."""
        squares = np.vecdot(errors, self.sources.metric.solve(errors, 0))
        noise = float(squares.mean() / self.test.unmixed.squares.mean())
        return replace(self, sources=replace(self.sources, noise=noise))

    def of_means(self, count: int) -> Self:
        """The model for rows that are each the mean of `count` mixtures."""
        return replace(self, sources=replace(self.sources, averaged=count))


@dataclass(frozen=True)
class UnmixMethod(Method[MixingModel]):
    """`independent` is for references whose correlations are not known.

    The columns that are `ratios` have their elements' contents, in order, as the last columns.
    """

    name = "unmix"
    title = "linear mixing model"

    independent: bool = False
    seed: int = 0
    ratios: tuple[int, ...] = ()

    def fit(self, summary: Summary) -> MixingModel:
        rows, moments = summary.sample, summary.moments
        _check_sources(rows)
        tracers = Tracers(np.array(self.ratios, np.intp), self.independent)
        sources, test = Sources.of(moments, rows, tracers), SelfTest(rows, tracers, self.seed)
        return MixingModel(self, tracers.moments_in(moments), sources, test)


def _check_sources(rows: Rows) -> None:
    assert rows.classes is not None
    if not 2 <= rows.class_count <= MOST_SOURCES:
        raise InputError(
            f"Unmixing needs 2 to {MOST_SOURCES} sources, and the table has {rows.class_count:,}: "
            f"{listing(rows.classes)}. Check {Option('label')} and {Option('classes')}."
        )
    folds = assign_folds(rows, FOLDS, 0)
    is_lone = [not np.ptp(folds[rows.codes == code]) for code in range(rows.class_count)]
    if any(is_lone):
        raise InputError(
            f"Each source needs at least 2 different samples, and {listing(rows.classes[is_lone])} "
            f"has only one. Add samples, or name the sources to use with {Option('classes')}."
        )
