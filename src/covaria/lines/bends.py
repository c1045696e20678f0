"""Whether points follow one line, and where a track that does not is straight.

A running median takes out isolated outliers. The path is then split at its farthest point from the
chord until each piece is straight: the Ramer-Douglas-Peucker algorithm.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covaria.core.types import Floats
from covaria.lines.line import fit_line

LEAST_POINTS, LEAST_UNORDERED, MOST_POINTS, MOST_PARTS = 8, 40, 2000, 8
# A bend must be this share of the track's size, and this many times its noise.
LEAST_BEND, BEND_NOISES = 0.04, 7
# A straight part keeps within this share of its length, and is this share of the track's size.
PART_WIDTH, PART_NOISES, LEAST_PART = 0.015, 3, 0.08


class Bend(NamedTuple):
    """`parts` holds the first and last point of each; None if the points are in no order."""

    parts: list[tuple[int, int]] | None


def find_bend(points: Floats, is_journey: bool = False) -> Bend | None:
    """None if the points scatter about one line. A journey that doubles back on it bends too."""
    if len(points) < LEAST_POINTS:
        return None
    taken = np.unique(np.linspace(0, len(points) - 1, MOST_POINTS).round().astype(int))
    points = points[taken] - points[0]
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    spread = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    if np.quantile(steps, 0.75) > 0.9 * np.quantile(spread, 0.75):
        return Bend(None) if _is_thin_but_not_straight(points) else None
    path = _without_spikes(points)
    noise = _noise(points, path)
    centred = path - path.mean(axis=0)
    direction = np.linalg.svd(centred, full_matrices=False)[2][0]
    size = float(np.ptp(centred @ direction))
    across = np.linalg.norm(centred - np.outer(centred @ direction, direction), axis=1)
    turns = _from_chord(path).max() > max(LEAST_BEND * size, BEND_NOISES * noise)
    leaves_line = np.quantile(across, 0.9) > max(2.5 * noise, size / 1000)
    if not turns or not (is_journey or leaves_line):
        return None
    parts = _straight_parts(path, noise, LEAST_PART * size)
    return Bend([(int(taken[first]), int(taken[last])) for first, last in parts])


def _noise(points: Floats, path: Floats) -> float:
    """The noise SD across the path, from second differences, which a bend hardly affects."""
    rows, reach = np.arange(1, len(points) - 1), _reach(points)
    chords = path[(rows + reach).clip(max=len(path) - 1)] - path[(rows - reach).clip(0)]
    kinks, squares = np.diff(points, 2, axis=0), np.vecdot(chords, chords)
    along = np.vecdot(kinks, chords) / np.where(squares > 0, squares, 1)
    # Of Gaussian noise, this quantile is 2.54 deviations.
    return float(np.quantile(np.linalg.norm(kinks - along[:, None] * chords, axis=1), 0.7)) / 2.54


def _reach(points: Floats) -> int:
    return int(np.clip(len(points) // 12, 1, 12))


def _without_spikes(points: Floats) -> Floats:
    """A running medoid: each point is replaced by the most central point near it."""
    reach = _reach(points)
    starts = (np.arange(len(points)) - reach).clip(0, len(points) - 1 - 2 * reach)
    windows = np.lib.stride_tricks.sliding_window_view(points, 2 * reach + 1, axis=0)[starts]
    gaps = np.linalg.norm(windows - np.median(windows, axis=2, keepdims=True), axis=1)
    return np.asarray(windows[np.arange(len(points)), :, gaps.argmin(axis=1)])


def _from_chord(path: Floats) -> Floats:
    """Each point's distance from the segment between the first and the last."""
    offsets, chord = path - path[0], path[-1] - path[0]
    shares = (offsets @ chord / (chord @ chord or 1)).clip(0, 1)
    return np.asarray(np.linalg.norm(offsets - shares[:, None] * chord, axis=1))


def _straight_parts(path: Floats, noise: float, least: float) -> list[tuple[int, int]]:
    """Split at the farthest point until each piece is straight, and undo needless splits."""

    def length(first: int, last: int) -> float:
        return float(np.linalg.norm(path[last] - path[first]))

    def corner(first: int, last: int) -> int | None:
        gaps = _from_chord(path[first : last + 1])
        allowed = max(PART_WIDTH * length(first, last), PART_NOISES * noise, least / 1000)
        return first + int(gaps.argmax()) if gaps.max() > allowed else None

    corners, ahead = [0], [len(path) - 1]
    while ahead:
        if (at := corner(corners[-1], ahead[-1])) is not None:
            ahead.append(at)
            continue
        if len(corners) > 1 and corner(corners[-2], ahead[-1]) is None:
            corners.pop()
        corners.append(ahead.pop())
    parts = [each for each in pairwise(corners) if each[1] - each[0] > 1 and length(*each) >= least]
    return sorted(sorted(parts, key=lambda each: -length(*each))[:MOST_PARTS])


def _is_thin_but_not_straight(points: Floats) -> bool:
    """Whether unordered points lie on a curve: locally on lines, but not on one line."""
    if len(points) < LEAST_UNORDERED:
        return False
    from scipy.spatial import KDTree

    line = fit_line(points, robust=True)
    if not line.has_direction:
        return False
    rotated = line.rotate(points)
    off = np.quantile(np.linalg.norm(rotated[:, 1:], axis=1), 0.8)
    near = KDTree(points).query(points[:: len(points) // 40], max(8, len(points) // 12))[1]
    local = fit_line(points[near])
    is_thin = np.median(local.straightness) > 0.9 and off > BEND_NOISES * np.median(local.spread)
    return bool(is_thin and off > LEAST_BEND / 2 * np.ptp(np.quantile(rotated[:, 0], [0.1, 0.9])))
