"""Names written inside a plot, where they cover no other."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.core.types import Floats
from covaria.report.plots.record import points_of, record_of
from covaria.report.plots.style import plain

# Where a name may go, from its point, in shares of the axes: the nearest places first.
_GRID = np.stack(np.meshgrid(np.arange(-6, 7) * 0.04, np.arange(-9, 10) * 0.043), -1).reshape(-1, 2)
STEPS = _GRID[np.argsort(np.hypot(*_GRID.T), kind="stable")]


def name_points(ax: Axes, points: Floats, names: Sequence[Any], beside: bool = False) -> None:
    """Write each name at its point, or with a leader line at the nearest place that is free.

    A name `beside` its point leaves the points in sight, as far as it can.
    """
    ax.autoscale_view()
    ax.apply_aspect()
    to_share, taken = ax.transData - ax.transAxes, record_of(ax).label_boxes
    shares, others = to_share.transform(points), to_share.transform(points_of(ax)[1])[:3000]
    if beside:
        taken += [np.append(share, [0.012, 0.014]) for share in shares]
    for point, share, name in zip(points, shares, names, strict=True):
        lines = plain(name, 24).split("\n")
        half = np.array([0.0095 * max(map(len, lines)) + 0.006, 0.021 * len(lines)])
        places = (share + STEPS).clip(half, 1 - half)
        cost = np.hypot(*(places - share).T)
        for box in taken:
            cost += 10 * (np.abs(places - box[:2]) < half + box[2:]).all(axis=1)
        if beside:
            covered = (np.abs(places[:, None] - others) < half).all(axis=2).sum(axis=1)
            cost += 0.06 * np.log1p(covered)
        place = places[cost.argmin()]
        taken.append(np.append(place, half))
        is_apart = (np.abs(place - share) > half).any()
        leader = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
        ax.annotate(
            "\n".join(lines),
            point,
            tuple(to_share.inverted().transform(place)),
            arrowprops=leader if is_apart else None,
            annotation_clip=False,
            fontsize="x-small" if beside else "small",
            fontweight="normal" if beside else "bold",
            ha="center",
            va="center",
            # A halo turns text into outlines, which could be neither searched nor edited.
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
            zorder=5,
        ).set_in_layout(False)


def name_rows(ax: Axes, ids: Iterable[Any], most: int) -> None:
    """Write the ids of the first so many of these rows that are drawn, beside their points."""
    drawn, places = points_of(ax)
    index = {name: at for at, name in enumerate(drawn)}
    if shown := [name for name in ids if name in index][:most]:
        name_points(ax, places[[index[name] for name in shown]], shown, beside=True)
