"""Plots of lines through points, and of a linear map with its eigenvectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.core.arrays.inputs import as_matrix
from covaria.core.errors import InputError
from covaria.core.types import Flags, Floats
from covaria.lines.line import Line
from covaria.report.plots.style import (
    COLOURS,
    FAINT,
    INK,
    MOST_IN_LEGEND,
    Key,
    axes_for,
    dots,
    plain,
    thinned,
)

MOST_LINES = 200
# A letter F, which no reflection or rotation maps onto itself.
LETTER = (
    np.array(
        [[0, 0], [0, 10], [6, 10], [6, 8], [2, 8], [2, 6], [5, 6], [5, 4], [2, 4], [2, 0], [0, 0]]
    )
    / 10
)


def _segments(lines: Line | Sequence[Line]) -> Floats:
    """Lines by two ends by coordinates."""
    each = [lines] if isinstance(lines, Line) else lines
    ends = [found.ends.reshape(-1, *found.ends.shape[-2:]) for found in each]
    return np.concatenate(ends)[:MOST_LINES] if ends else np.empty((0, 2, 2))


def _points_and_strays(key: Key, points: Floats, inliers: Flags, ids: Any) -> None:
    shown = np.flatnonzero(np.isfinite(points).all(axis=1))
    shown = shown[thinned(len(shown))]
    for own, text, style in (
        (shown[inliers[shown]], "on a line", {"color": COLOURS[0], "marker": "o"}),
        (shown[~inliers[shown]], "stray", {"color": "#888888", "marker": "X"}),
    ):
        if len(own):
            names = None if ids is None else [ids[at] for at in own.tolist()]
            dots(key.ax, points[own], names, len(shown), **style)
            key.add(text, **style)


def line(
    lines: Line | Sequence[Line], points: Any, *, ids: Any = None, ax: Axes | None = None
) -> Axes:
    """The points and strays in their first two coordinates, with each line and its cross axis."""
    key, names = Key(axes_for(ax)), None
    if np.ndim(points) != 3:
        points, names = as_matrix(points)
    values = np.asarray(points, float)
    values = values.reshape(-1, values.shape[-1])
    if values.shape[1] < 2:
        raise InputError("Drawing a line needs at least 2 coordinates.")
    inliers = np.zeros(len(values), bool)
    for found in [lines] if isinstance(lines, Line) else lines:
        inliers |= found.inliers.reshape(-1)
    _points_and_strays(key, values[:, :2], inliers, ids)
    segments = _segments(lines)[..., :2]
    for start, end in segments[np.isfinite(segments).all(axis=(1, 2))]:
        arrow = {"arrowstyle": "->", "color": COLOURS[5], "shrinkA": 0, "shrinkB": 0, "lw": 1.3}
        key.ax.annotate("", end, start, arrowprops=arrow, annotation_clip=False)
        key.ax.update_datalim([start, end])
    if np.isfinite(segments).any():
        key.add("line", color=COLOURS[5], linestyle="-")
    if isinstance(lines, Line) and len(segments) == 1 and np.isfinite(segments).all():
        reach = 2 * np.sqrt(lines.variances.ravel()[1]) * lines.axes.reshape(-1, values.shape[1])[1]
        key.ax.plot(*(lines.point.ravel() + np.outer([-1, 1], reach)).T[:2], color=INK, lw=1)
        key.add("2 deviations\nacross it", color=INK, linestyle="-")
    first, second = (plain(name, 40) for name in (names or ("x", "y"))[:2])
    key.ax.set(xlabel=first, ylabel=second)
    key.ax.set_aspect("equal", adjustable="datalim")
    return key.draw()


def rotated_track(found: Line, points: Any, *, ids: Any = None, ax: Axes | None = None) -> Axes:
    """Each point's position along its line against its position across it."""
    key, rotated = Key(axes_for(ax)), found.rotate(points)
    rotated = rotated.reshape(-1, rotated.shape[-1])
    across = rotated[:, 1] if rotated.shape[1] == 2 else np.linalg.norm(rotated[:, 1:], axis=1)
    _points_and_strays(
        key, np.column_stack([rotated[:, 0], across]), found.inliers.reshape(-1), ids
    )
    key.ax.axhline(0, color=COLOURS[5], linewidth=1.3)
    key.ax.set(xlabel="Along the line", ylabel="Across the line")
    return key.draw()


def lines_on_image(lines: Line | Sequence[Line], image: Any, *, ax: Axes | None = None) -> Axes:
    """Lines in pixel coordinates (x to the right, y down) over the picture that they came from."""
    key = Key(axes_for(ax))
    key.ax.imshow(image, cmap="gray")
    key.ax.autoscale(False)
    for rank, segment in enumerate(_segments(lines)):
        colour = COLOURS[(rank + 1) % len(COLOURS)]
        key.ax.plot(*segment.T, color=colour, linewidth=1, alpha=0.9)
        if rank < MOST_IN_LEGEND:
            key.add(f"line {rank + 1}", color=colour, linestyle="-")
    key.ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
    return key.draw()


def linear_map(matrix: Any, *, figure: Any = None, ax: Axes | None = None) -> Axes:
    """A figure before and after a 2 x 2 map, with the directions that the map only stretches."""
    key, matrix = Key(axes_for(ax)), np.asarray(matrix, float)
    if matrix.shape != (2, 2) or not np.isfinite(matrix).all():
        raise InputError("Give a 2 x 2 matrix of numbers.")
    before = LETTER if figure is None else np.asarray(figure, float)
    for outline, colour, text in (
        (before, FAINT, "before"),
        (before @ matrix.T, COLOURS[0], "after"),
    ):
        key.ax.fill(*outline.T, color=colour, alpha=0.6, linewidth=0)
        key.add(text, color=colour, marker="s")
    values, vectors = np.linalg.eig(matrix)
    if values.imag.any():
        key.add("no real\neigenvector")
    else:
        values, vectors = values.real, vectors.real
        # A shear has one direction, which the solver reports twice.
        order = np.argsort(-values)[: 1 if abs(np.linalg.det(vectors)) < 1e-6 else 2]
        for at, colour in zip(order, (COLOURS[5], COLOURS[2]), strict=False):
            key.ax.axline((0, 0), 0.1 * vectors[:, at], color=colour, linewidth=1.2)
            key.add(f"stretched by {values[at]:.3g}", color=colour, linestyle="-")
    key.ax.margins(0.15)
    key.ax.set_aspect("equal", adjustable="datalim")
    return key.draw()
