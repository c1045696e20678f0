"""Divide each class into clusters, step by step, splitting those where the errors are."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.arrays.labels import code_type
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.linalg.whitening import Shrinkage, shrink, whiten
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.types import Flags, Floats, Integers
from covaria.models.lda import LDAMethod, LinearModel

GROWTH = 0.3
LEAST_ROWS = 4
MOST_CLUSTERS = 2000
LLOYD_ROUNDS = 6
CLUSTER_SHRINKAGE = 0.7
RANGE_DEVIATIONS = 3
# Halving leaves this share of the variance along the cut, or more, in any single clump.
CLUMPED_REMAINDER = 0.15
ROUNDING = 1e-10


class Clusters(NamedTuple):
    model: LinearModel
    owners: Integers
    cluster_of: Integers  # for each row


def grow_clusters(rows: Rows, shrinkage: Shrinkage, most: int) -> Iterator[Clusters]:
    """Ever finer clusters, from one for each class; the last repeats once no split is possible."""
    cluster_of: Integers = rows.codes.astype(np.intp)
    owners: Integers = np.arange(rows.class_count)
    try:
        clusters = _fit(rows, cluster_of, owners, shrinkage)
    except InputError:
        return
    points, weights = _clustering_space(rows, clusters.model.moments), rows.frequencies
    # A class in two clumps is split with the first: its mean lies where it has no member.
    classes = (cluster_of == code for code in owners)
    clumped = [k for k, own in enumerate(classes) if _is_two_clumps(points[own], weights[own])]
    while True:
        yield clusters
        trouble = _trouble(clusters, rows, cluster_of) * (np.bincount(cluster_of) >= LEAST_ROWS)
        worst = np.argsort(-trouble, kind="stable")[: max(1, round(GROWTH * len(owners)))]
        chosen, clumped = list(dict.fromkeys([*worst[trouble[worst] > 0].tolist(), *clumped])), []
        for cluster in chosen[: max(0, min(most, MOST_CLUSTERS) - len(owners))]:
            members = np.flatnonzero(cluster_of == cluster)
            cluster_of[members[_halve(points[members], weights[members])]] = len(owners)
            owners = np.append(owners, owners[cluster])
        if len(owners) > len(clusters.owners):
            cluster_of, owners = _settle(points, rows, cluster_of, owners)
            clusters = _fit(rows, cluster_of, owners, shrinkage)


def without_lone_rows(clusters: Clusters, rows: Rows, shrinkage: Shrinkage) -> Clusters:
    """A cluster of one row gets no prototype, which would be that row itself."""
    _, owners, cluster_of = clusters
    if not (is_lone := np.bincount(cluster_of) == 1).any():
        return clusters
    # A class with nothing but lone rows gets their mean.
    has_others = (np.bincount(owners, ~is_lone) > 0)[owners]
    firsts = owners.searchsorted(owners)
    index = np.flatnonzero(~(is_lone & has_others)[cluster_of])
    kept = np.where(has_others, np.arange(len(owners)), firsts)[cluster_of[index]]
    return _fit(rows.take(index), _renumbered(kept), owners[np.unique(kept)], shrinkage)


def _clustering_space(rows: Rows, moments: Moments) -> Floats:
    """Units are removed, but only partly the shape of the classes, which is what clusters follow.

    A column that is nearly always the same would be all outliers if scaled by its deviation.
    """
    scales = np.maximum(
        moments.column_units, np.ptp(rows.values.astype(float), axis=0) / RANGE_DEVIATIONS
    )
    points = (rows.values - moments.mean) / scales
    points = points[:, moments.total_squares > 0]
    if points.shape[1] >= len(points):
        return np.asarray(points)
    within = Moments.of_rows(
        replace(rows, values=points), pooled=True, keep=False
    ).scatter.matrices()
    shrunk = shrink(within, np.array([CLUSTER_SHRINKAGE]), points.shape[1])[0]
    return np.asarray(points @ whiten(shrunk).maps[0].T)


def _is_two_clumps(points: Floats, weights: Floats) -> bool:
    if len(points) < 10 + 3 * points.shape[1] or not (side := _halve(points, weights)).any():
        return False
    first, second = (np.average(points[half], 0, weights[half]) for half in (side, ~side))
    within = (points - np.where(side[:, None], first, second)) @ (first - second)
    along = (points - np.average(points, 0, weights)) @ (first - second)
    return bool(weights @ within**2 < CLUMPED_REMAINDER * (weights @ along**2))


def _fit(rows: Rows, cluster_of: Integers, owners: Integers, shrinkage: Shrinkage) -> Clusters:
    codes = cluster_of.astype(code_type(len(owners)))
    rows = replace(rows, classes=np.arange(len(owners)), codes=codes)
    summary = Summary(Moments.of_rows(rows, True), rows, len(rows), len(rows))
    return Clusters(LDAMethod("equal", shrinkage).fit(summary), owners, cluster_of.copy())


def _trouble(clusters: Clusters, rows: Rows, cluster_of: Integers) -> Floats:
    """For each cluster, how far its rows are, in sum, from being clearly right."""
    margins = np.empty(len(rows))
    for part in spans(len(rows), max(1, 2**18 // len(clusters.owners))):
        scores = clusters.model.scores(rows.values[part])
        own = clusters.owners == rows.codes[part, None]
        margins[part] = np.where(own, scores, -np.inf).max(axis=1)
        margins[part] -= np.where(own, -np.inf, scores).max(axis=1)
    weights = rows.frequencies
    usual = np.quantile(np.abs(margins), 0.5, weights=weights, method="inverted_cdf")
    doubts = np.exp(-np.logaddexp(0, margins / max(float(usual), 1e-12)))
    return np.bincount(cluster_of, weights * doubts).astype(np.float64)


def _halve(points: Floats, weights: Floats) -> Flags:
    """Two-means, from a cut across each of the leading axes; the tightest result wins."""
    centred, roots = points - np.average(points, 0, weights), np.sqrt(weights)[:, None]
    rooted = centred * roots
    wide = centred.shape[1] > len(centred)
    values, vectors = np.linalg.eigh(rooted @ rooted.T if wide else rooted.T @ rooted)
    # A cut across an axis with no spread would follow rounding errors.
    vectors = vectors[:, values > ROUNDING * values[-1]][:, :-4:-1]
    best, best_gain = np.zeros(len(points), bool), 0.0
    for along in (vectors / roots if wide else centred @ vectors).T:
        # The side that holds the farthest point is the same whichever sign the axis has.
        side, gain = along * along[np.abs(along).argmax()] > 0, 0.0
        for _ in range(LLOYD_ROUNDS):
            if side.all() or not side.any():
                gain = 0.0
                break
            total = (side * weights) @ centred
            first, second = total / (weights @ side), -total / (weights @ ~side)
            gain, settled = float(total @ (first - second)), side
            side = (centred - (first + second) / 2) @ (first - second) > 0
            if np.array_equal(side, settled):
                break
        if gain > best_gain * (1 + ROUNDING):
            best, best_gain = settled, gain
    return best


def _settle(
    points: Floats, rows: Rows, cluster_of: Integers, owners: Integers
) -> tuple[Integers, Integers]:
    """Lloyd's rounds inside each class. Clusters are renumbered by class, and empty ones go."""
    settled = np.empty_like(cluster_of)
    counts: list[int] = []
    for code in range(owners.max() + 1):
        members = np.flatnonzero(rows.codes == code)
        weights = rows.frequencies[members]
        own = points[members] - points[members[0]]
        local = _renumbered(cluster_of[members])
        for _ in range(LLOYD_ROUNDS if local.any() else 0):
            sizes = np.bincount(local, weights)
            centres = class_sums(own, local, weights, len(sizes)) / sizes[:, None]
            lengths = np.vecdot(centres, centres) / 2
            parts = spans(len(own), max(1, 2**16 // len(sizes)))
            moved = np.concatenate([(own[part] @ centres.T - lengths).argmax(1) for part in parts])
            if np.array_equal(moved, local):
                break
            local = _renumbered(moved)
        settled[members] = sum(counts) + local
        counts.append(int(local.max()) + 1)
    return settled, np.repeat(np.arange(len(counts)), counts)


def _renumbered(labels: Integers) -> Integers:
    return np.asarray(((np.bincount(labels) > 0).cumsum() - 1)[labels])
