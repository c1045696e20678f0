"""Judge how well each row belongs to its group, and refine groups that the user gave."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.moments.folds import assign_folds, members_of
from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.assignment import assign
from covaria.fitting.fit import fit
from covaria.fitting.grouping import Grouping, Relabelled, drawn_sample, members, with_steps
from covaria.fitting.sources import HeldRows, Source
from covaria.models.gaussian import Gaussian
from covaria.models.mixture.sample import SEARCHED_ROWS
from covaria.models.pipeline import Fitted, Pipeline, references

FOLDS, MANY_COLUMNS = 10, 100  # half as many folds with more columns
# With this many rows per column, a row's influence on its own group is negligible.
AMPLE_ROWS = 100
# A row is moved or admitted only with at least this probability.
SURE = 0.9
ROUNDS = 3
# A removed row stays in the fit down to this share of alpha. Otherwise each round would trim the
# group further.
RIM = 0.1


class Membership(NamedTuple):
    """For each row. The code -1, with NaN for its numbers, means no group or no value at all."""

    codes: Integers
    probability: Floats
    typicality: Floats


class Memberships(NamedTuple):
    nearest: Membership
    own: Membership  # of the group that was asked about


def judge(model: Gaussian, values: Floats, own: Integers | None = None) -> Memberships:
    """If `own` groups are not given, both memberships are those of the nearest group."""
    found, each = assign(model, values, 0.0), np.arange(len(values))
    nearest = Membership(found.nearest_codes, found.probability, found.typicality)
    if own is None:
        return Memberships(nearest, nearest)
    probability = np.where(own < 0, np.nan, found.probabilities[each, own])
    typicality = np.where(own < 0, np.nan, found.typicality)
    astray = np.flatnonzero((own >= 0) & (own != nearest.codes))
    typicality[astray] = found.evidence.typicality(astray, own[astray])
    return Memberships(nearest, Membership(own.copy(), probability, typicality))


def is_small(rows: Rows) -> bool:
    return len(rows) <= max(SEARCHED_ROWS, AMPLE_ROWS * rows.width)


def judge_held_out(
    fitted: Fitted[Gaussian], rows: Rows, codes: Integers, own: Integers | None, seed: int
) -> Memberships:
    """Judge each fitted row, whose group is in `codes`, by a fit without its fold.

    The scales and the regularisation are those of the whole fit.
    """
    model, inside = fitted.model, np.flatnonzero(codes >= 0)
    kept = references(fitted.transforms, members(rows, codes, model.classes))
    values = fitted.transformed(rows.values)
    judged = judge(model, values, own)
    fold_count = FOLDS if rows.width <= MANY_COLUMNS else FOLDS // 2
    for test in members_of(assign_folds(kept, fold_count, seed)):
        is_rest = kept.frequencies > 0
        is_rest[test] = False
        # A group whose samples all lie in this fold cannot be tested by it.
        is_testable = np.isin(kept.codes, kept.codes[is_rest])
        rest, test = kept.take(np.flatnonzero(is_rest | ~is_testable)), test[is_testable[test]]
        if len(test) and np.ptp(rest.values, axis=0).any():
            refit = replace(model.method.fit_rows(rest), priors=model.priors)
            again = judge(refit, values[inside[test]], None if own is None else own[inside[test]])
            for column, new in zip(chain(*judged), chain(*again), strict=True):
                column[inside[test]] = new
    return judged


def proposed(judged: Memberships, alpha: float, rim: float = 1.0) -> Integers:
    """Each row's group, once those that were given are refined; -1 for none."""
    nearest, own = judged
    is_claimed = (nearest.probability >= SURE) & (nearest.typicality >= alpha)
    stays = own.typicality >= alpha * rim
    return np.where(is_claimed, nearest.codes, np.where(stays, own.codes, -1))


def codes_in(names: Labels, rows: Rows) -> Integers:
    assert rows.classes is not None
    return np.asarray(names.searchsorted(rows.classes)[rows.codes])


def refine_groups(
    pipeline: Pipeline[Gaussian],
    source: Source,
    table: tuple[Rows, Integers] | None,
    alpha: float,
    seed: int,
    keeps: bool = False,
) -> tuple[Grouping, Memberships | None]:
    """Refine the groups of the labelled rows in `source`.

    For a small table, `table` holds all rows and their groups, with -1 for no label. Misplaced rows
    mask one another, so the groups are refitted without them, unless `keeps` is true.
    """
    # If the groups are kept as given, no row is dropped as an outlier of its group.
    whole = with_steps(pipeline, by_class=not keeps)
    fitted = fit(whole, source)
    names, sample = fitted.model.classes, drawn_sample(whole, source)
    if table is None:
        refined = Relabelled(source, partial(_refined, fitted, alpha), names)
        refit = fitted if keeps else fit(whole, refined)
        if len(refit.model.classes) == len(names):
            fitted = refit
        return Grouping(replace(fitted, pipeline=pipeline), sample), None
    rows, given = table
    codes, least = given, np.minimum(np.bincount(given[given >= 0]), 3)
    judged = judge_held_out(fitted, rows, codes, given, seed)
    for _ in range(0 if keeps else ROUNDS - 1):
        better = proposed(judged, alpha, RIM)
        # A group that would be left with too few rows to fit keeps those that it was given.
        dwindled = np.flatnonzero(np.bincount(better[better >= 0], minlength=len(names)) < least)
        better = np.where(np.isin(given, dwindled), given, better)
        if np.array_equal(better, codes) or len(np.unique(better[better >= 0])) < len(names):
            break
        codes = better
        fitted = fit(whole, HeldRows(members(rows, codes, names)))
        judged = judge_held_out(fitted, rows, codes, given, seed)
    return Grouping(replace(fitted, pipeline=pipeline), sample), judged


def _refined(fitted: Fitted[Gaussian], alpha: float, rows: Rows) -> Integers:
    given = codes_in(fitted.model.classes, rows)
    return proposed(judge(fitted.model, fitted.transformed(rows.values), given), alpha, RIM)
