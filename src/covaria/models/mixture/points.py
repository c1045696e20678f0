"""The rows as the group search sees them, and the Ward hierarchies from which it starts.

Ties are broken, columns are standardised, and a wide table is reduced to its leading components.
"""

import math
from dataclasses import dataclass

import numpy as np

from covaria.core.lazy import cached_property
from covaria.core.linalg.eigen import eigen
from covaria.core.types import Floats, Integers

MOST_AXES, ROWS_FOR_AXIS = 40, 25
# The outlier component is this much wider than the data, or it would take the groups' edges.
STRAY_REACH = 1.5
# Singular values above this multiple of their median are taken to stand out of the noise.
ABOVE_NOISE = 2.0
# A lowest value that lies more deviations than this below the rest is no detection limit.
MOST_CENSORED_GAP = 8
ORDERINGS = 3
NEIGHBOURS, NEIGHBOUR_ROUNDS, NEIGHBOUR_SHRINKAGE = 5, 3, 0.01
MOST_PROBES = 500


@dataclass(frozen=True, eq=False)
class SearchPoints:
    values: Floats  # centred

    @staticmethod
    def of(columns: Floats) -> "SearchPoints":
        """Standardised; and for a wide table, reduced to its leading principal components."""
        values = standardised(columns)
        values = values[:, values.any(axis=0)] if values.any() else values[:, :1]
        count, width = values.shape
        if width <= max(1, min(MOST_AXES, count // 2)):
            return SearchPoints(values)
        variances, axes = eigen(values @ values.T if width > count else values.T @ values)
        signal = np.count_nonzero(variances > ABOVE_NOISE**2 * np.median(variances))
        wanted = max(signal, 3, count // ROWS_FOR_AXIS)
        kept = max(1, min(wanted, MOST_AXES, count // 4, np.count_nonzero(variances)))
        if width > count:
            scores = axes[:kept].T * np.sqrt(variances[:kept])
        else:
            scores = values @ axes[:kept].T
        return SearchPoints(scores / scores.std())

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def columns(self) -> Floats:
        return np.ascontiguousarray(self.values.T)

    @cached_property
    def hierarchies(self) -> list[Floats]:
        """Ward trees of the columns as they are, and of whitened ones for elongated groups."""
        return [ward(self.values), ward(sphered_by_neighbours(self.values))]

    @cached_property
    def stray_log_density(self) -> float:
        """The log density of outliers, which are uniform on a trimmed bounding box."""
        ordered, trim = np.sort(self.columns), len(self) // 20
        trimmed = ordered[:, -1 - trim] - ordered[:, trim]
        sides = np.minimum(ordered[:, -1] - ordered[:, 0], 4 * trimmed)
        return float(-np.log(STRAY_REACH * sides.clip(1e-12)).sum())


def standardised(values: Floats) -> Floats:
    """Standardise by the winsorised mean and SD. A constant column becomes zero."""
    ordered, trim = np.sort(values, axis=0), len(values) // 20
    low, high = ordered[trim], ordered[-1 - trim]
    tamed = np.where(high > low, values.clip(2 * low - high, 2 * high - low), values)
    deviations = np.where(ordered[0] < ordered[-1], tamed.std(axis=0), np.inf)
    return np.asarray((values - tamed.mean(axis=0)) / deviations)


def untied(values: Floats) -> Floats:
    """Jitter tied values over their rounding interval, or below their detection limit.

    Otherwise the empty stretches between them would look like dips in the density.
    """
    columns = values.T.copy()
    order = columns.argsort(kind="stable")
    ordered = np.take_along_axis(columns, order, axis=1)
    chances = np.random.default_rng(0)
    for at in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):
        if ordered[at, 0] < ordered[at, -1]:
            columns[at, order[at]] = _spread(ordered[at], chances.random(len(values)))
    lowest = values == ordered[:, 0]
    censored = np.flatnonzero(lowest.sum(axis=0) > 2)
    if not (len(censored) and 1 < len(columns) < len(values) / 2):
        return columns.T
    # A regression on the other columns tells which rows below a limit lie farthest below it.
    for _ in range(ORDERINGS):
        scores = standardised(columns.T)
        precision = np.linalg.inv(scores.T @ scores + np.eye(len(columns)))
        residuals = scores @ precision / precision.diagonal()
        guesses = scores - residuals + chances.normal(size=scores.shape) * residuals.std(axis=0)
        for at in censored:
            rows = np.flatnonzero(lowest[:, at])
            columns[at, rows[guesses[rows, at].argsort()]] = np.sort(columns[at, rows])
    return columns.T


def _spread(ordered: Floats, draws: Floats) -> Floats:
    from scipy.special import ndtri

    levels, counts = np.unique(ordered, return_counts=True)
    gaps = np.diff(levels)
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    if len(levels) > 2:
        widths[[0, -1]] = np.minimum(widths[[0, -1]], gaps[[1, -2]])
    spread = ordered + np.repeat(widths * (counts > 1), counts) * (draws - 0.5)
    censored, rest = int(counts[0]), spread[counts[0] :]
    if censored > 1 and len(levels) > 2 and gaps[0] < MOST_CENSORED_GAP * rest.std():
        # The lowest value stands for the normal tail that would continue the others.
        share = censored / len(ordered)
        slope = (np.median(rest) - rest.min()) / (ndtri((1 + share) / 2) - ndtri(share))
        spread[:censored] = rest.min() + slope * (ndtri(draws[:censored] * share) - ndtri(share))
    return np.asarray(spread)


def ward(values: Floats) -> Floats:
    from scipy.cluster.hierarchy import linkage

    return linkage(np.sqrt(squared_distances(values)[~np.tri(len(values), dtype=bool)]), "ward")


def squared_distances(values: Floats) -> Floats:
    lengths = np.vecdot(values, values)
    squares: Floats = -2 * values @ values.T
    squares += lengths
    squares += lengths[:, None]
    return squares.clip(0, out=squares)


def cut(tree: Floats, count: int) -> Integers:
    from scipy.cluster.hierarchy import fcluster

    # By the order of the joins, since equal heights would leave fewer groups.
    ranked = tree.astype(np.float64)
    ranked[:, 2] = np.arange(len(tree))
    return fcluster(ranked, len(tree) - count + 0.5, "distance") - 1


def sphered_by_neighbours(values: Floats) -> Floats:
    """Whiten by the covariance of nearest-neighbour differences, which lie within groups.

    The idea is that of Art, Gnanadesikan and Kettenring (1982).
    """
    probes = np.arange(0, len(values), math.ceil(len(values) / MOST_PROBES))
    sphered, count = values, min(NEIGHBOURS, len(values) - 1)
    for _ in range(NEIGHBOUR_ROUNDS):
        nearness = np.vecdot(sphered, sphered) - 2 * sphered[probes] @ sphered.T
        nearness[np.arange(len(probes)), probes] = np.inf
        steps = values[probes, None] - values[nearness.argpartition(count - 1)[:, :count]]
        steps = steps.reshape(-1, values.shape[1])
        # Cap the long differences that an outlier gives.
        squares = np.vecdot(steps, steps) + 1e-12
        steps /= np.sqrt(np.maximum(squares / (9 * np.median(squares)), 1))[:, None]
        variances, axes = eigen(steps.T @ steps)
        shrunk = variances + NEIGHBOUR_SHRINKAGE * variances.mean() + 1e-12
        sphered = values @ axes.T / np.sqrt(shrunk)
    return sphered
