"""Separate the points on a line from outliers, without a given threshold.

Lines through pairs of points compete as in least median of squares, except that a line's width is
judged against how far its nearest points spread along it. A tight clump is narrow but not long, so
it loses to the true line. The winner is then refitted to the points within about three deviations
of it, taken in from the nearest outward.

Rousseeuw (1984), Least median of squares regression, Journal of the American Statistical
Association 79, 871.
"""

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.linalg.eigen import EPSILON, unsigned_eigen
from covaria.core.types import Flags, Floats, Integers

# With 50% outliers, all these pairs miss the line once in a hundred million fits.
PAIRS = 66
SAMPLE, PAIR_SAMPLE = 2048, 400
BLOCK_ENTRIES = 2**15
# A point this close, as a share of the line's length, is on it: that is float32's rounding.
EXACT = 1e-6


def on_line(tracks: Floats, seed: int) -> Flags:
    """Which points of each track lie on its line. Shapes: (tracks, n, d) to (tracks, n)."""
    count, n, d = tracks.shape
    flags = np.ones((count, n), dtype=bool)
    if n > 3 and d > 1:
        step = max(1, BLOCK_ENTRIES // (min(n, SAMPLE) * 4))
        for part in spans(count, step):
            flags[part] = _block_on_line(tracks[part], seed)
    return flags


def cutoff(count: Floats | Integers | float) -> Floats:
    """Deviations from a line of `count` points within which 99.7% of its points fall."""
    return 3 + 6 / np.maximum(count - 2, 1)  # close to Student's t


def along_and_across(points: Floats, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Positions along lines, and squared distances from them. Coordinates are the first axis."""
    offsets = [values - origin[..., None] for values, origin in zip(points, origins, strict=True)]
    units = directions[..., None]
    if len(offsets) == 2:
        (x, y), (east, north) = offsets, units
        return x * east + y * north, np.square(y * east - x * north)
    along = sum(offset * unit for offset, unit in zip(offsets, units, strict=True))
    # Pythagoras would be quicker, but loses half the digits of a small distance.
    across = sum(np.square(o - along * unit) for o, unit in zip(offsets, units, strict=True))
    return np.asarray(along), np.asarray(across)


def through(starts: Floats, ends: Floats) -> Floats:
    """Unit directions between pairs of points, or the first axis where a pair coincides."""
    steps = ends - starts
    steps[0] += ~steps.any(axis=0)
    return np.asarray(steps / np.linalg.norm(steps, axis=0))


def refit(points: Floats, weights: Floats | Flags) -> tuple[Floats, Floats]:
    """The weighted mean and first axis of points shaped (d, ..., n)."""
    mean = np.vecdot(points, weights) / weights.sum(axis=-1)
    centred = np.moveaxis(points - mean[..., None], 0, -2)
    if len(points) > points.shape[-1]:
        axes = np.linalg.svd((centred * weights[..., None, :] ** 0.5).mT, full_matrices=False).Vh
    else:
        axes = unsigned_eigen((centred * weights[..., None, :]) @ centred.mT)[1]
    return mean, axes[..., 0, :].T


def pairs_among(n: int, most: int, seed: int) -> tuple[Integers, Integers]:
    """All pairs of n points if there are at most `most`, or else a seeded choice."""
    if n * (n - 1) // 2 <= most:
        first, second = np.triu_indices(n, 1)
        return first, second
    random = np.random.default_rng(seed)
    first = random.integers(n, size=most)
    return first, (first + random.integers(1, n, size=most)) % n


def sample_of(points: Floats, seed: int, most: int = SAMPLE) -> Floats:
    """A seeded choice of at most `most` points, which run along the last axis."""
    n = points.shape[-1]
    if n <= most:
        return points
    return points.take(np.random.default_rng(seed).choice(n, most, replace=False), axis=-1)


def _block_on_line(tracks: Floats, seed: int) -> Flags:
    points = np.array(tracks.transpose(2, 0, 1), dtype=np.float64, order="C")
    sample = sample_of(points, seed)
    n, m = points.shape[-1], sample.shape[-1]
    least, few = _least_on_line(m, n), sample_of(sample, seed, PAIR_SAMPLE)
    origin, direction, length = _best_pair(few, _least_on_line(few.shape[-1], n), seed)
    exact = np.square(EXACT * length + 8 * EPSILON * np.abs(origin).max(axis=0))[:, None]
    across = along_and_across(sample, origin, direction)[1]
    limit = np.sort(across)[:, least - 1, None] + exact
    fitted = np.empty(0, bool)
    for _ in range(3):
        before, fitted = fitted, across <= limit
        if np.array_equal(before, fitted):
            break
        origin, direction = refit(sample, fitted)
        across = along_and_across(sample, origin, direction)[1]
        limit = _limit(np.sort(across) + exact, least, length)
    if n > m:
        across = along_and_across(points, origin, direction)[1]
    return np.asarray(across <= limit)


def _least_on_line(sampled: int, n: int) -> int:
    """A sample may hold fewer than its share of the line's points, by three standard errors."""
    return max(3, int((sampled + 1) / 2 - 1.5 * (sampled * (1 - sampled / n)) ** 0.5))


def _best_pair(points: Floats, least: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """For each track, a point and direction of the best line through a pair, and its length."""
    first, second = pairs_among(points.shape[-1], PAIRS, seed)
    origins = points[..., first]
    directions = through(origins, points[..., second])
    step = max(1, BLOCK_ENTRIES // points[0].size)
    scored = [
        _score(points[:, :, None], origins[..., part], directions[..., part], least)
        for part in spans(len(first), step)
    ]
    scores, lengths = np.concatenate(scored, axis=-1)
    best = np.arange(len(scores)), scores.argmin(axis=-1)
    return origins[:, *best], directions[:, *best], lengths[best]


def _score(points: Floats, origins: Floats, directions: Floats, least: int) -> Floats:
    """Each line's width over its length, by the `least` points nearest to it; and that length."""
    along, across = along_and_across(points, origins, directions)
    rounding = 8 * EPSILON * np.abs(origins).max(axis=0) + 1e-150
    width = np.sqrt(np.partition(across, least - 1)[..., least - 1]) + rounding
    near = across <= np.square(2 * rounding + width)[..., None]
    count = np.count_nonzero(near, axis=-1)
    # The shortest stretch with 40% of these points, so that it never bridges two clumps.
    along, span = np.sort(np.where(near, along, np.nan)), 2 * least // 5
    stretches = along[..., span:] - along[..., :-span]
    length = 2.5 * np.fmin.reduce(stretches, axis=-1) + rounding
    # Exact fits tie, and the one with more points wins.
    return np.array([(width / length + EXACT) / count, length])


def _limit(squares: Floats, least: int, length: Floats) -> Floats:
    """The squared distance beyond which points are outliers, from the sorted squared distances."""
    n = squares.shape[-1]
    kept = np.arange(least, n + 1)
    variance = squares.cumsum(axis=-1)[:, least - 1 :] / (kept - 2)
    limits = np.square(cutoff(kept)) * variance
    # A few points may lie very straight by chance. So among the first counts start from the
    # likeliest, given that the rest are uniform outliers.
    few, rest = kept[:8], n - kept[:8]
    field = np.minimum(2 * length[:, None], 16 * np.sqrt(squares[:, -1:]))
    spread = np.log(2 * np.pi * np.e * variance[:, :8] / np.square(field)) / 2
    cost = (few - 1) * spread - few * np.log(few / n) - rest * np.log(np.maximum(rest, 1) / n)
    # From there, take points in until the next is too far for the deviation so far.
    stops = np.arange(len(kept)) >= cost.argmin(axis=-1)[:, None]
    stops[:, :-1] &= squares[:, least:] > limits[:, :-1]
    return np.take_along_axis(limits, stops.argmax(axis=-1)[:, None], axis=-1)
