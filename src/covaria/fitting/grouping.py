"""Find groups on a sample of the rows, then fit them as classes to all of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from covaria.core.arrays.labels import code_type
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys, scrambled
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.assignment import assign
from covaria.fitting.fit import fit
from covaria.fitting.sources import HeldRows, Source, Total
from covaria.models.gaussian import Gaussian
from covaria.models.method import Totals
from covaria.models.mixture.method import ClearScale, GroupMethod
from covaria.models.mixture.sample import SEARCHED_ROWS, SearchSample, sample_of
from covaria.models.mixture.search import Search, search, with_count
from covaria.models.mixture.student import StudentMixture
from covaria.models.pipeline import Fitted, Pipeline
from covaria.steps.clean import LEAST_SCREENED, Cleaning

# In a large table, rows below this typicality are left out of the fit.
STRAY_TYPICALITY = 1e-4
MOST_GROUPS = 100


class Grouping(NamedTuple):
    fitted: Fitted[Gaussian]
    sample: SearchSample
    search: Search | None = None  # None for groups that were given
    # For a searched table in memory: its rows, and each row's group, or -1 for an outlier.
    rows: Rows | None = None
    codes: Integers | None = None


def with_steps(pipeline: Pipeline[Gaussian], by_class: bool = True) -> Pipeline[Gaussian]:
    """Put cleaning before the user's steps, and the choice of scales after them."""
    method = pipeline.method
    assert isinstance(method, GroupMethod)
    is_mended = any(isinstance(step, Cleaning) for step in pipeline.transforming)
    mending = () if is_mended else (Cleaning(by_class=by_class),)
    scale = (ClearScale(),) if method.scaled else ()
    return Pipeline(method, (*mending, *pipeline.steps, *scale))


def drawn_sample(
    pipeline: Pipeline[Any], source: Source, most: int = SEARCHED_ROWS
) -> SearchSample:
    summary = source.total(partial(_sample_summary, pipeline, most))
    if summary.row_count < 2:
        raise InputError("There is 1 sample, and groups need more rows than that.")
    return sample_of(summary.sample, pipeline.transforming, most)


def _sample_summary(pipeline: Pipeline[Any], most: int, rows: Rows) -> Summary:
    pipeline.check(rows)
    return Summary(None, rows, len(rows), most).reduced()


def search_sample(sample: SearchSample, count: int | str) -> Search:
    most = max(1, min(len(sample.points) // 3, MOST_GROUPS))
    if not isinstance(count, str) and count > most:
        raise InputError(
            f"{count:,} groups were asked for, but these rows allow at most {most}: a group needs "
            f"3 samples, and there may be {MOST_GROUPS} groups."
        )
    found = search(sample.points, sample.unscaled)
    return found if isinstance(count, str) else with_count(found, count)


def find_groups(pipeline: Pipeline[Gaussian], source: Source) -> Grouping:
    """The groups are named G1, G2 and so on, from the largest down."""
    method, whole = pipeline.method, with_steps(pipeline)
    assert isinstance(method, GroupMethod)
    sample = drawn_sample(whole, source)
    found = search_sample(sample, method.n_components)
    codes = _drawn_codes(found.chosen.mixture, method.random_state)[sample.owners]
    digits = len(str(codes.max() + 1))
    names = np.array([f"G{code + 1:0{digits}}" for code in range(codes.max() + 1)])
    fitted = fit(whole, HeldRows(members(sample.rows, codes, names)))
    rows, label = source.held, partial(_drawn_by_model, fitted, method.random_state)
    if rows is None:
        fitted = fit(whole, Relabelled(source, label, names))
    elif len(rows) > SEARCHED_ROWS:
        codes = label(rows)
        fitted = fit(whole, HeldRows(members(rows, codes, names)))
    else:
        # An outlier in the search may still lie within the tail of its fitted group.
        rows, strays = sample.rows, np.flatnonzero(codes < 0)
        codes[strays] = label(rows.take(strays)) if len(strays) else []
        if (codes[strays] >= 0).any():
            fitted = fit(whole, HeldRows(members(rows, codes, names)))
    return Grouping(replace(fitted, pipeline=pipeline), sample, found, rows, codes)


def members(rows: Rows, codes: Integers, names: Labels) -> Rows:
    """The rows that have a group, with that as their class."""
    index = np.flatnonzero(codes >= 0)
    kept = rows if len(index) == len(rows) else rows.take(index)
    return replace(kept, classes=names, codes=codes[index].astype(code_type(len(names))))


def _drawn(shares: Floats, draws: Floats) -> Integers:
    """Draw each row's group at random. Hard assignment would truncate overlapping groups."""
    totals = shares.cumsum(axis=1)
    return np.asarray((totals < draws[:, None] * totals[:, -1:]).sum(axis=1))


def _drawn_codes(mixture: StudentMixture, seed: int) -> Integers:
    draws = np.random.default_rng(seed).random(len(mixture.codes))
    codes = np.where(mixture.strays, -1, _drawn(mixture.shares.T, draws))
    kept = np.bincount(codes[codes >= 0], minlength=mixture.count)
    if kept.min() < 2 or kept.sum() < LEAST_SCREENED:  # too few rows to identify outliers
        codes = mixture.codes
    sizes = np.bincount(mixture.codes, minlength=mixture.count)
    ranks = np.argsort(-sizes, kind="stable").argsort()
    return np.where(codes < 0, -1, ranks[codes])


def _drawn_by_model(fitted: Fitted[Gaussian], seed: int, rows: Rows) -> Integers:
    found = assign(fitted.model, fitted.transformed(rows.values), STRAY_TYPICALITY)
    draws = scrambled(row_keys(rows.values), seed) / 2.0**64
    return np.where(found.fits, _drawn(found.probabilities, draws), -1)


@dataclass(frozen=True)
class Relabelled(Source):
    """The rows of a source that `label` gives a group."""

    source: Source
    label: Callable[[Rows], Integers]
    names: Labels

    def total(self, measure: Callable[[Rows], Total]) -> Total:
        totals = self.source.total(partial(_of_members, measure, self.label, self.names))
        return cast(Total, totals[0])


def _of_members(
    measure: Callable[[Rows], Any], label: Callable[[Rows], Integers], names: Labels, rows: Rows
) -> Totals:
    """A batch of only outliers adds nothing."""
    kept = members(rows, label(rows), names)
    return Totals({0: measure(kept.present())} if len(kept) else {})
