"""Rows as points: by class with ellipses, unknowns, and axes that a few outliers cannot stretch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covaria.core.arrays.labels import encode
from covaria.core.arrays.rows import Rows
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.core.wording import count_of
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import (
    COLOURS,
    GREY,
    INK,
    LIMIT_LINE,
    colour_of,
    floats_of,
    marks_of,
    ranks_of,
)

UNKNOWN, MISFIT = -1, -2
MOST_POINTS, MOST_VECTORS, MOST_ELLIPSES, MOST_CLASSES = 6000, 1000, 12, 36
# Up to OUTLYING_SHARE of the rows are drawn at the edge, if they would otherwise leave the rest
# less than LEAST_ROOM of the axis.
OUTLYING_SHARE, LEAST_ROOM = 0.03, 0.55
UNBOUNDED = np.array([[-np.inf, -np.inf], [np.inf, np.inf]])


@dataclass(frozen=True, eq=False)
class Cloud:
    """Rows to draw. Any plot takes one in place of `X`, `y`, `unknown` and `fits`."""

    values: Floats
    codes: Integers  # a place in `classes`, or UNKNOWN or MISFIT; 0 where no row has a class
    classes: Sequence[Any] = ()  # in the order of the legend
    ids: Labels | None = None  # of a report's rows, which are few enough to be drawn all
    noun: str = "class"
    matches: Integers | None = None  # the place in `classes` of each unknown's match, or -1

    @staticmethod
    def of(
        X: Any, y: Any = None, unknown: Any = None, fits: Any = None, estimator: Any = None
    ) -> "Cloud":
        if isinstance(X, Cloud):
            return X
        values = floats_of(X, estimator)
        codes, classes = np.zeros(len(values), int), []
        if y is not None:
            labels, places = encode(y, len(values))
            ranks = ranks_of(labels.tolist())
            codes, classes = ranks[places], labels[ranks.argsort()].tolist()
        if unknown is None:
            return Cloud(values, codes, classes)
        others = floats_of(unknown, estimator)
        is_fit = np.ones(len(others)) if fits is None else floats_of(fits)
        codes = np.append(codes, np.where(is_fit, UNKNOWN, MISFIT))
        return Cloud(np.vstack([values, others]), codes, classes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Flags | Integers) -> Self:
        ids, matches = (None if each is None else each[rows] for each in (self.ids, self.matches))
        values, codes = self.values[rows], self.codes[rows]
        return replace(self, values=values, codes=codes, ids=ids, matches=matches)

    def at(self, values: Floats) -> Self:
        """The same rows in other coordinates."""
        return replace(self, values=values)

    def complete(self) -> Self:
        return self[np.flatnonzero(np.isfinite(self.values).all(axis=1))]

    def sample_index(self, most: int) -> Integers:
        """About so many rows, with every class well represented."""
        kinds, codes = np.unique(self.codes, return_inverse=True)
        return Rows(self.values, kinds, codes).sample_index(most)

    def groups(self) -> Iterator[tuple[int, str, Self]]:
        """The code, name and rows of each class, and then of the unknowns and the misfits.

        Classes that are too many for a legend come as one.
        """
        names, codes = dict(enumerate(map(str, self.classes))) or {0: "rows"}, self.codes
        if len(names) > MOST_CLASSES:
            names, codes = {0: f"{len(names):,} in all; colours repeat"}, codes.clip(max=0)
        for code, name in (names | {UNKNOWN: "unknown", MISFIT: f"fits no {self.noun}"}).items():
            if len(members := self[codes == code]):
                yield code, name, members


def bounds_of(drawing: Drawing, cloud: Cloud, showing: Sequence[float] = (np.nan,) * 2) -> Floats:
    """The axis limits that show most rows, every class, and the point `showing`.

    They are infinite on an axis that no outlier stretches.
    """
    scale, cloud = drawing.ax.transScale, cloud.complete()
    points = scale.transform(cloud.values)
    few = int(min(len(points) // 8, max(3, OUTLYING_SHARE * len(points))))
    if not few:
        return UNBOUNDED
    classes = (points[cloud.codes == code] for code in range(min(len(cloud.classes), 100)))
    middles = [np.median(members, axis=0) for members in classes if len(members) >= 3]
    shown = np.where(np.isfinite(showing), showing, np.nan)
    bulk = np.vstack([np.sort(points, axis=0)[[few, -1 - few]], *middles, shown])
    low, high = np.nanmin(bulk, axis=0), np.nanmax(bulk, axis=0)
    near = np.where(np.abs(points - (low + high) / 2) <= high - low, points, np.nan)
    low, high = np.fmin(low, np.nanmin(near, axis=0)), np.fmax(high, np.nanmax(near, axis=0))
    is_squeezed = (high > low) & (high - low < LEAST_ROOM * np.ptp(points, axis=0))
    edges = np.array([low, high]) + 0.08 * np.outer([-1, 1], high - low)
    return np.where(is_squeezed, scale.inverted().transform(edges), UNBOUNDED)


def is_beyond(points: Floats, bounds: Floats) -> Flags:
    return np.asarray(((points < bounds[0]) | (points > bounds[1])).any(axis=1))


def scatter(
    drawing: Drawing, cloud: Cloud, coverage: float | None = None, bounds: Floats | None = None
) -> None:
    """Draw a cloud of two columns, with an ellipse for each class if a `coverage` is given.

    A point beyond the `bounds` is drawn at their edge.
    """
    bounds = bounds_of(drawing, cloud) if bounds is None else bounds
    placed = shown = cloud.complete()
    if cloud.ids is None:
        shown = placed[placed.sample_index(MOST_POINTS)]
    for code, name, members in shown.groups():
        crowd = np.count_nonzero((shown.codes < 0) == (code < 0))
        _dots(drawing, code, name, members.at(members.values.clip(*bounds)), int(crowd))
        drawing.note(name, members.values[:, 0], members.values[:, 1], members.ids)
    if coverage is not None and len(cloud.classes) <= MOST_ELLIPSES:
        _ellipses(drawing, placed[~is_beyond(placed.values, bounds)], coverage, bounds)
    if len(far := shown.values[is_beyond(shown.values, bounds)]):
        box: dict[str, Any] = {"color": INK, "marker": "s", "fillstyle": "none", "markersize": 8}
        drawing.ax.plot(*far.clip(*bounds).T, linestyle="none", markeredgewidth=0.5, **box)
        meaning = "A point in a square lies farther out than it is drawn."
        drawing.key("far out: drawn at the edge", meaning, markeredgewidth=0.5, **box)
    if len(shown) < len(placed):
        drawing.key(f"{len(shown):,} of {len(placed):,} rows")
    if missing := len(cloud) - len(placed):
        drawing.key(f"not drawn: {count_of(missing, 'row')} without these values")


def _dots(drawing: Drawing, code: int, name: str, members: Cloud, crowd: int) -> None:
    """Draw the points, smaller and fainter as their number, `crowd`, grows."""
    size, opacity = (20, 0.85) if crowd <= 400 else (11, 0.7) if crowd <= 1500 else (7, 0.6)
    # Many points are rasterised. A dark theme cannot recolour a bitmap, so use grey.
    is_bitmap = crowd > MOST_VECTORS
    ink = GREY if is_bitmap else INK
    style: dict[str, Any] = {"linewidths": 0.7 if crowd <= 400 else 0.4, "zorder": 3}
    ranks = members.codes if code != UNKNOWN or members.matches is None else members.matches
    ranks = np.where(ranks < 0, -1, ranks % len(COLOURS))
    for rank in np.unique(ranks).tolist():
        if code >= 0:
            style = {"linewidths": 0, **marks_of(code), "color": colour_of(rank)}
            if members.classes:
                meaning = f"Coloured points are the samples of each {members.noun}."
                drawing.key(name, meaning, **marks_of(code))
        elif code == MISFIT:
            style |= {"facecolors": "none", "edgecolors": ink}
            meaning = f"Rings are samples that fit no {members.noun}."
            drawing.key(name, meaning, color=ink, marker="o", fillstyle="none")
        elif rank < 0:
            style |= {"marker": "+", "color": ink}
            kind = "unknown" if members.matches is None else "unsettled unknown"
            drawing.key(kind, f"Thin crosses are {kind}s.", color=ink, marker="+")
        else:
            style |= {"marker": "P", "color": colour_of(rank), "edgecolors": ink, "linewidths": 0.4}
            meaning = "Thick crosses are unknowns, in the colour of the class that they match."
            drawing.key("unknown that matches", meaning, color=ink, marker="P", fillstyle="none")
        # Matplotlib draws marks of one colour several times as fast as a list of colours.
        x, y = members.values[ranks == rank].T
        area = size * (1.6 if style.get("marker") == "P" else 1)
        drawing.ax.scatter(x, y, area, alpha=opacity, rasterized=is_bitmap, **style)
    if members.ids is not None:
        drawing.points.update(zip(members.ids, members.values, strict=True))


def _ellipses(drawing: Drawing, cloud: Cloud, coverage: float, bounds: Floats) -> None:
    """In a plane, a Gaussian holds the share c within the Mahalanobis distance sqrt(-2 ln(1-c))."""
    scale, turn = drawing.ax.transScale, np.linspace(0, 2 * np.pi, 73)
    circle = np.column_stack([np.cos(turn), np.sin(turn)]) * np.sqrt(-2 * np.log1p(-coverage))
    whose = f"a {cloud.noun}" if cloud.classes else "the rows"
    for code, _, members in cloud.groups():
        if code < 0 or len(members) < 3:
            continue
        points = scale.transform(members.values)
        spreads = np.where(points.std(axis=0) > 0, points.std(axis=0), 1.0)
        variances, axes = np.linalg.eigh(np.cov((points / spreads).T))
        offsets = circle * np.sqrt(variances.clip(0)) @ axes.T * spreads
        outline = scale.inverted().transform(points.mean(axis=0) + offsets)
        outline[is_beyond(outline, bounds)] = np.nan
        drawing.ax.plot(*outline.T, color=colour_of(code), linewidth=0.8)
        meaning = f"An ellipse holds {coverage:.0%} of a Gaussian fitted to {whose} in this plane."
        drawing.key(f"holds {coverage:.0%} of {whose}", meaning, color=INK, linestyle="-", lw=0.8)


def scatter_with_limits(drawing: Drawing, cloud: Cloud, limits: Sequence[float], name: str) -> None:
    """With a dashed line across each axis at its limit, if that is finite."""
    scatter(drawing, cloud, bounds=bounds_of(drawing, cloud, limits))
    for draw, limit in zip((drawing.ax.axvline, drawing.ax.axhline), limits, strict=True):
        if np.isfinite(limit):
            draw(limit, **LIMIT_LINE)
            drawing.key(name, **LIMIT_LINE)
    drawing.note("limits", limits[:1], limits[1:])
