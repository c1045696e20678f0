"""Find the lines among clutter, and decide how many there are.

A line is a strip with far more points than any strip beside it: more than chance would put in one
of all the strips tried. It must also be long, so that two or three aligned clusters do not count.

Strips run through pairs of points, as in RANSAC. Where the clutter would put e points in a strip
that has k, its evidence is `k log(k / e) - k + e`, from Chernoff's bound on a Poisson tail.
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError
from covaria.core.types import Flags, Floats, Integers
from covaria.lines import strays
from covaria.lines.line import Line, as_points, line_through

# How many pairs to try. More are tried only when fewer find nothing.
EFFORTS = (512, 8192)
# Strips widen in steps of sqrt(2), between these shares of the points' range.
FINEST, WIDEST = 2.0**-20, 2.0**-5
# Evidence, in nats, that a strip needs beyond the logarithm of the number of pairs tried.
MARGIN = 4.0
# A line's points stand at five places or more, where a place is as long as the line is wide.
LEAST_PLACES = 4.5


class Strip(NamedTuple):
    origin: Floats
    direction: Floats
    reach: float  # half the width

    def measure(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's position along the strip, and its distance from the middle."""
        along, across = strays.along_and_across(points, self.origin, self.direction)
        return along, np.sqrt(across)


def find_lines(
    points: Any,
    max_lines: int | None = None,
    tolerance: float | None = None,
    *,
    random_state: int = 0,
) -> list[Line]:
    """The lines that chance does not explain, best first: with most points, and thinnest.

    Parameters
    ----------
    points : array
        Points by coordinates, of which there must be two or more.
    max_lines : int or None, default=None
        The most lines to give.
    tolerance : float or None, default=None
        The farthest that a point may lie from its line. By default each line's scatter decides.
    random_state : int, default=0
        Seeds the search.

    Returns
    -------
    list of Line
        A point is among the `inliers` of at most one. Noise alone gives an empty list.

    Notes
    -----
    A line is a strip through a pair of points that holds more of them than the clutter beside it
    would put in any of the strips tried. It needs points at five places or more.

    Examples
    --------
    >>> from covaria import find_lines
    >>> points = [[x, 0] for x in range(30)] + [[40, y] for y in range(5, 25)]
    >>> [int(line.count) for line in find_lines(points)]
    [30, 20]
    """
    if max_lines is not None and not (isinstance(max_lines, int | np.integer) and max_lines > 0):
        raise InputError(f"max_lines must be a whole number above 0, not {max_lines!r}.")
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError(f"tolerance must be a distance above 0, not {tolerance!r}.")
    values = as_points(points)
    if values.shape[1] < 2:
        raise InputError("Finding lines needs at least 2 coordinates for each point.")
    planar = np.array(values.T, dtype=np.float64, order="C")
    planar -= np.median(strays.sample_of(planar, random_state), axis=1)[:, None]
    strips = _strips(planar, tolerance, random_state)
    # Where lines cross, a point goes to the one that it fits best.
    owner, closest = np.full(len(values), -1), np.ones(len(values))
    for index, strip in enumerate(strips):
        share = strip.measure(planar)[1] / strip.reach
        owner[share <= closest] = index
        closest = np.minimum(closest, share)
    members = (owner == index for index in range(len(strips)))
    lines = [line_through(values, flags) for flags in members if flags.sum() >= LEAST_PLACES]
    return sorted(lines, key=_merit, reverse=True)[:max_lines]


def _merit(line: Line) -> float:
    return float(-line.count * np.log(line.spread / line.length + 1e-3))


def _strips(pool: Floats, tolerance: float | None, seed: int) -> list[Strip]:
    """Remove lines from the pool one by one, along with clusters that look like lines."""
    widths = _widths(strays.sample_of(pool, seed), tolerance)
    strips: list[Strip] = []
    effort = 0
    while pool.shape[1] >= LEAST_PLACES and len(widths) and effort < len(EFFORTS):
        sample = strays.sample_of(pool, seed)
        pairs = strays.pairs_among(sample.shape[1], EFFORTS[effort], seed)
        strip = _thinnest_strip(sample, pairs, widths, tolerance)
        if strip is None:
            effort += 1
            continue
        strip = _refitted(pool, strip, widths[0], tolerance)
        along, distance = strip.measure(pool)
        inside = distance <= strip.reach
        surplus = _surplus(along[inside], strip.reach) if inside.any() else None
        if surplus is None or (surplus.sum() > len(inside) / 4 and effort + 1 < len(EFFORTS)):
            # So many points may hide a faint line: look harder before setting them aside.
            effort += 1
            continue
        if surplus.any():
            inside[inside] = surplus
        elif not any(_is_fringe(pool[:, inside], strip, earlier) for earlier in strips):
            strips.append(strip)
        pool, effort = pool[:, ~inside], 0
    return strips


def _widths(points: Floats, tolerance: float | None) -> Floats:
    """The half widths of the strips to try."""
    size = 2 * np.quantile(np.linalg.norm(points, axis=0), 0.9) or np.abs(points).max()
    if size == 0:
        return np.empty(0)
    # Rounded coordinates fall in exact rows, so no strip is thinner than their step.
    gaps = np.diff(np.sort(points))
    finest = max(float(size) * FINEST, min(float(gaps[gaps > 0].min()) / 2, tolerance or np.inf))
    return np.asarray(finest * 1.0001 * 2 ** np.arange(0, max(np.log2(size / finest), 2) + 1, 0.5))


def _thinnest_strip(
    points: Floats, pairs: tuple[Integers, Integers], widths: Floats, tolerance: float | None
) -> Strip | None:
    """The best of the thinnest significant strips. A wider one might hold two lines."""
    first, second = pairs
    origins = points[:, first]
    directions = strays.through(origins, points[:, second])
    evidence = np.empty((len(first), len(widths) - 4))
    for part in spans(len(first), max(1, strays.BLOCK_ENTRIES // points.shape[1])):
        across = strays.along_and_across(points, origins[:, part], directions[:, part])[1]
        evidence[part] = _evidence(across, widths)
    evidence[:, 1:][:, widths[1:-4] > (tolerance or WIDEST * widths[-1])] = 0
    needed = np.log(min(points.shape[1] ** 2 / 2, EFFORTS[-1])) + MARGIN
    is_enough = evidence.max(axis=0) > needed
    if not is_enough.any():
        return None
    step = is_enough.argmax()
    best = evidence[:, step].argmax()
    return Strip(origins[:, best], directions[:, best], widths[step])


def _evidence(across: Floats, widths: Floats) -> Floats:
    """For each line and width, minus the log p-value of the count of points within it."""
    lines, steps = len(across), len(widths) + 1
    step = np.log2(np.maximum(across / widths[0] ** 2, 0.75)) + 1
    cells = np.minimum(step, steps - 1).astype(np.intp) + steps * np.arange(lines)[:, None]
    counts = np.bincount(cells.ravel(), minlength=lines * steps).reshape(lines, steps)
    within = counts[:, :-1].cumsum(axis=1)
    # The clutter is taken to be as dense as the densest band beyond twice the width. A band from
    # w to 2 w has the area of a strip of w.
    bands = within[:, 4:] - within[:, 2:-2]
    density = np.maximum(bands / widths[2:-2], 1 / widths[-1])
    expected = np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1] * widths[:-4]
    # At the rim of the clutter half of each band is empty. Bands of a few points cannot tell.
    expected *= 1 + expected / (expected + 2)
    found = within[:, :-4] - 2  # the pair is there by construction
    ratio = np.maximum(found / expected, 1)
    return np.asarray((found * (np.log(ratio) - 1) + expected) * ((ratio > 1.25) & (found > 2)))


def _refitted(points: Floats, strip: Strip, finest: float, tolerance: float | None) -> Strip:
    """Refit the strip by EM, as Gaussian scatter on a uniform background."""
    deviation, odds = strip.reach, 0.05
    for _ in range(8):
        distance = strip.measure(points)[1] / deviation
        near = distance < 6
        height = np.exp(-np.square(distance[near]) / 2)
        member = height / (height + odds)
        count = member.sum()
        if count < 3:
            break
        odds = (len(member) - count) / 6 / (count * np.sqrt(2 / np.pi))
        nearby = points.compress(near, axis=1)
        strip = Strip(*strays.refit(nearby, member), strip.reach)
        scatter = member @ np.square(strip.measure(nearby)[1]) / (count - 2)
        deviation = float(np.clip(np.sqrt(scatter), finest / 3, max(tolerance or np.inf, finest)))
        strip = strip._replace(reach=float(strays.cutoff(count) * deviation))
    return strip._replace(reach=tolerance or strip.reach)


def _surplus(along: Floats, reach: float) -> Flags:
    """The points to set aside before a strip can be judged: none, if it is long and even.

    A clump is evidence of one point, so all but its middle one go.
    """
    order = along.argsort()
    along = along[order]
    crowd = along.searchsorted(along + reach, "right") - along.searchsorted(along - reach)
    # Each place counts once, however many points stand there.
    usual = np.quantile(crowd, 0.5, weights=1 / crowd, method="inverted_cdf")
    starts = np.flatnonzero(np.diff(along, prepend=-np.inf) > reach)
    sizes = np.diff(starts, append=len(along))
    beads = ((sizes > 2) & (along[starts + sizes - 1] - along[starts] <= 2 * reach)).repeat(sizes)
    surplus = beads if beads.mean() > 0.75 else crowd > 3 * usual + 4 * np.sqrt(usual) - 3
    surplus[starts + sizes // 2] = False
    if not surplus.any() and (1 / crowd[3 * crowd >= usual]).sum() < LEAST_PLACES:
        surplus[:] = True
    return np.asarray(surplus[order.argsort()])


def _is_fringe(points: Floats, strip: Strip, earlier: Strip) -> bool:
    """Whether the points are only the outskirts of a line already found."""
    return bool(np.quantile(earlier.measure(points)[1], 0.75) < 2 * earlier.reach + strip.reach)
