"""The pictures of mixtures: their shares with intervals, as bars and in a triangle."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from covaria.core.wording import count_of
from covaria.report.document import RowId
from covaria.report.figures import Picture
from covaria.report.pictures.scene import Gallery
from covaria.report.plots.cloud import MISFIT, UNBOUNDED, UNKNOWN, Cloud, scatter
from covaria.report.plots.drawing import MOST_TICKS, Drawing
from covaria.report.plots.style import INK, colour_of, plain
from covaria.report.summaries.unmix_summary import MOST_LISTED, Unmixing

CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
MOST_INTERVALS = 80


def unmix_gallery(found: Unmixing) -> Gallery:
    if not len(rows := found.rows.head(MOST_LISTED)):
        return Gallery([])
    ids = [RowId(name, row, is_unknown=True) for row, name in enumerate(rows["id"])]
    shares = np.column_stack([rows[f"share_{name}"] for name in found.names])
    codes = np.where(rows["typicality"].to_numpy() >= found.alpha, UNKNOWN, MISFIT)
    cloud = Cloud(shares, codes, found.names, np.array(ids), "mixture")
    whose = f"the first {MOST_TICKS} unknowns" if len(ids) > MOST_TICKS else "each unknown"
    caption = f"The sources' shares in {whose}. A bar is pale where no mixture fits."
    pictures = [Picture(caption, partial(_bars, cloud, ids[:MOST_TICKS]), "shares")]
    shown = ids[: max(1, MOST_INTERVALS // len(found.intervals))]
    whose = f"the first {count_of(len(shown), 'unknown')}" if ids[len(shown) :] else "each unknown"
    caption = f"The shares in {whose}, with their 90% intervals."
    pictures.insert(0, Picture(caption, partial(_intervals, found, shown), "intervals"))
    if len(found.names) == 3:
        caption = f"The shares of {count_of(len(ids), 'unknown')}. A corner is one source alone."
        pictures.append(Picture(caption, partial(_triangle, cloud), "triangle", ids, "unknowns"))
    return Gallery(pictures)


def _intervals(found: Unmixing, ids: list[RowId], ax: Axes) -> None:
    drawing, intervals = Drawing(ax), found.intervals
    places = drawing.name_ticks(ids)
    for rank, (name, ends) in enumerate(intervals.items()):
        shares, low, high = 100 * ends[: len(ids)].T
        x, colour = places + 0.7 * ((rank + 0.5) / len(intervals) - 0.5), colour_of(rank)
        ax.errorbar(x, shares, [shares - low, high - shares], fmt="o", ms=4, color=colour)
        drawing.key(name, color=colour, marker="o")
        for end, values in (("", shares), (", low", low), (", high", high)):
            drawing.note(name + end, places + 1, values, ids)
    ax.set(ylim=(-2, 102), xlim=(-0.6, places[-1] + 0.6))
    drawing.finish(found.by or "Unknown", "Share (%)")


def _bars(cloud: Cloud, ids: list[RowId], ax: Axes) -> None:
    drawing, shares = Drawing(ax), 100 * cloud.values[: len(ids)]
    places, bottoms = drawing.name_ticks(ids), shares.cumsum(axis=1) - shares
    for rank, name in enumerate(cloud.classes):
        colours = [(colour_of(rank), 0.35 if code == MISFIT else 1) for code in cloud.codes]
        ax.bar(places, shares[:, rank], bottom=bottoms[:, rank], color=colours, ec="white", lw=0.5)
        drawing.key(name, color=colour_of(rank), marker="s")
        drawing.note(name, places + 1, shares[:, rank], ids)
    margin = max(0.6, 3 - len(ids) / 2)
    ax.set(ylim=(0, 100), xlim=(-margin, places[-1] + margin))
    drawing.finish("Unknown", "Share (%)")


def _triangle(cloud: Cloud, ax: Axes) -> None:
    drawing = Drawing(ax)
    for corner, (x, y) in enumerate(CORNERS):
        for level in (0, 0.2, 0.4, 0.6, 0.8):
            ends = level * CORNERS[corner] + (1 - level) * np.delete(CORNERS, corner, axis=0)
            ax.plot(*ends.T, color=INK, linewidth=0.3 if level else 1, alpha=0.4 if level else 1)
        shift, side = (0.02, "bottom") if y else (-0.02, "top")
        ax.text(x, y + shift, plain(cloud.classes[corner], 24), ha="center", va=side)
    scatter(drawing, cloud.at(cloud.values @ CORNERS), bounds=UNBOUNDED)
    drawing.key("steps of 20%", color=INK, linestyle="-", linewidth=0.3)
    ax.set(xlim=(-0.16, 1.16), ylim=(-0.1, 0.96))
    ax.set_axis_off()
    drawing.finish()
