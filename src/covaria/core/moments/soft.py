"""Moments under soft assignments, such as the responsibilities of a mixture's components.

`weights` has a row for each class and a column for each row of the table. The scatter comes as a
matrix for each class, as one for all, or as diagonals alone.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from covaria.core.arrays.blocks import block_rows, centred_in_workspace, is_single, take_rows
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.errors import check_matrices
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.moments import Moments
from covaria.core.moments.scan import PILOT_ROWS, TINY, class_anchors, scan
from covaria.core.moments.scatter import DiagonalScatter, MatrixScatter, Scatter
from covaria.core.scoring.kernel import HARMLESS_CANCELLATION
from covaria.core.types import Flags, Floats

Square: TypeAlias = Callable[[Floats], Floats]
AnchoredSums: TypeAlias = tuple[
    Floats, Floats, Floats
]  # the anchors, and the sums and squares about them

# A weight below this share of its class's largest is not scanned. Most are, once classes separate.
LEAST_WEIGHT = 1e-10
# Gathering a row for one class costs about as much as this many classes do in a matrix product.
GATHER_COST = 24


def matrix_moments(rows: Rows, weights: Floats, pooled: bool) -> Moments:
    """With a scatter matrix for each class, or one for all."""
    count, width = len(weights), rows.width
    matrices = 1 if pooled else count
    check_matrices(matrices, width, "Ask for fewer components, or for covariance_type='diag'")
    counts, means = np.zeros(count), np.zeros((count, width))
    scatter = np.zeros((matrices, width, width))
    for code, counted in enumerate(_counted(weights)):
        if not len(index := np.flatnonzero(counted)):
            continue
        own = weights[code].astype(np.float64, copy=False)
        if 3 * len(index) > 2 * len(rows):
            found = scan(replace(rows, weights=own), pooled=True)
        else:
            found = scan(replace(rows.take(index), weights=own[index]), pooled=True)
        counts[code], means[code] = found.counts[0], found.means[0]
        scatter[code % matrices] += found.scatter[0]
    return _moments(rows, counts, means, MatrixScatter(scatter), pooled)


@np.errstate(all="ignore")
def diagonal_moments(rows: Rows, weights: Floats, floor: float, spherical: bool) -> Moments:
    """With each class's sums of squares alone, or for `spherical` classes their mean.

    Squares about an anchor lose digits where the class's mean is far from it. Such a class is
    summed again by a slower route. A variance far below `floor` need not be exact.
    """
    counts = np.maximum(weights.sum(axis=1, dtype=np.float64), TINY)
    means = np.empty((len(counts), rows.width))
    diagonals = np.empty((len(counts), 1 if spherical else rows.width))
    square = _mean_squares if spherical else np.square
    # A few rows tell whether most have weight in many classes.
    pilot = weights[:, :: max(1, len(rows) // PILOT_ROWS)]
    classes_of_row = np.count_nonzero(pilot > LEAST_WEIGHT) / pilot.shape[1]
    is_dense = classes_of_row > 1 + len(counts) / GATHER_COST
    routes = (_about_one_anchor, _about_own_anchors) if is_dense else (_about_own_anchors,)
    precisions = (np.float32, np.float64) if is_single(rows.values) else (np.float64,)
    left = np.arange(len(counts))
    for route, precision in product(routes, precisions):
        some, sizes = weights if len(left) == len(counts) else weights[left], counts[left, None]
        anchors, sums, squares = route(rows, some, precision, square)
        steps = sums / sizes
        means[left] = anchors + steps
        biases = square(steps)
        variances = np.maximum(squares / sizes - biases, 0)
        diagonals[left] = variances * sizes
        is_exact = biases <= HARMLESS_CANCELLATION[precision] * (variances + floor)
        if not len(left := left[~(is_exact & np.isfinite(variances)).all(axis=1)]):
            break
    return _moments(rows, counts, means, DiagonalScatter(diagonals, rows.width), False)


def _mean_squares(block: Floats) -> Floats:
    return np.asarray(np.vecdot(block, block)[:, None] / block.shape[1])


def _about_one_anchor(rows: Rows, weights: Floats, precision: Any, square: Square) -> AnchoredSums:
    """Two matrix products serve all the classes."""
    anchor = class_anchors(rows, averaged=True)[0].astype(precision)
    sums, squares = np.zeros((len(weights), rows.width)), np.zeros((1, 1))
    for part in spans(len(rows), block_rows(rows.values, 4 * anchor.nbytes, len(weights) + 64)):
        centred = centred_in_workspace(rows.values[part], anchor)
        factors = weights[:, part].astype(precision, copy=False)
        sums += factors.dot(centred)
        squares = squares + factors.dot(square(centred))
    return anchor, sums, squares


def _about_own_anchors(rows: Rows, weights: Floats, precision: Any, square: Square) -> AnchoredSums:
    """Each class reads only its own rows, about the one that has most weight in it."""
    anchors = rows.values[weights.argmax(axis=1)].astype(precision)
    codes, index = np.divmod(np.flatnonzero(_counted(weights)), len(rows))
    sums, squares = np.zeros(anchors.shape), np.zeros(square(anchors).shape)
    for part in spans(len(codes), block_rows(rows.values, 3 * anchors[0].nbytes, 32)):
        own, some = codes[part], index[part]
        present = slice(own[0], own[-1] + 1)
        centred = take_rows(rows.values, some, "gathered").astype(precision, copy=False)
        centred -= anchors[own if own[0] < own[-1] else own[0]]
        factors = np.zeros((own[-1] + 1 - own[0], len(own)), precision)
        factors[own - own[0], np.arange(len(own))] = weights[own, some]
        sums[present] += factors.dot(centred)
        squares[present] += factors.dot(square(centred))
    return anchors, sums, squares


def _counted(weights: Floats) -> Flags:
    """Which weights are large enough to scan."""
    return np.asarray(weights > LEAST_WEIGHT * weights.max(axis=1, keepdims=True))


def _moments(rows: Rows, counts: Floats, means: Floats, scatter: Scatter, pooled: bool) -> Moments:
    """An empty class keeps its place, with a tiny weight."""
    resolution = float(np.finfo(np.float32).eps) if is_single(rows.values) else EPSILON
    origin = (len(rows), rows.features, resolution, pooled)
    return Moments(np.arange(len(counts)), np.maximum(counts, TINY), means, scatter, *origin)
