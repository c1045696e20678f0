"""The pictures of lines through points."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.lines.line import Line, fit_line
from covaria.report.document import RowId
from covaria.report.figures import Picture
from covaria.report.pictures.scene import Gallery, Scene
from covaria.report.plots import lines
from covaria.report.plots.cloud import MOST_POINTS, Cloud
from covaria.report.summaries.line_summary import LineResult, point_rows

MOST_BENT = 12


def line_gallery(result: LineResult) -> Gallery:
    found: Line | list[Line] = result.lines or []
    points, pictures = result.points, []
    if result.image is not None:
        draw = partial(lines.lines_on_image, found, result.image)
        pictures.append(Picture("The lines over the picture.", draw, "picture", is_photograph=True))
    whole = np.flatnonzero(np.isfinite(points).all(axis=1))
    shown = np.sort(np.random.default_rng(0).permutation(whole)[:MOST_POINTS])
    rows = point_rows(result)[shown]
    scene = Scene(
        [*map(RowId, map(str, rows["id"]), shown.tolist())],
        np.full(len(shown), None),
        result.names,
        result.values[shown],
        [f"on line {line}" if on else "stray" for line, on in rows["line", "inlier"].rows()],
        np.full(len(shown), np.inf),
        {name: rows[name].to_numpy().astype(float) for name in ("along", "across")},
    )

    def cloud_of(drawn: Any, names: Any) -> Cloud:
        return replace(lines.line_cloud(drawn, points, names)[shown], ids=scene.cloud.ids)

    def draw_points(drawn: Any, names: Any, ax: Axes) -> None:
        if result.image is not None:
            ax.invert_yaxis()
        axes = result.names if result.bearings is None else ("East (m)", "North (m)")
        lines.draw_points_and_lines(drawn, cloud_of(drawn, names), axes, ax)

    remark = ""
    if len(shown) < len(whole):
        remark = f" Drawn from a sample of {len(shown):,} of the {len(whole):,} points."
    if len(result.labels or ()) > 1 and result.bearings is not None:
        remark += " Each track is drawn about its own middle."
    if parts := _parts(result):
        caption = f"The track is not a line. The arrows are its straight parts.{remark}"
        draw_parts = partial(draw_points, [*parts.values()], [*parts])
        pictures.append(Picture(caption, draw_parts, "parts"))
    caption = f"The points, and each line as an arrow from its first points to its last.{remark}"
    if len(result.bent) == (0 if result.lines is None else len(result.lines.count)) > 0:
        if not parts:
            caption = f"The points, which are not a line.{remark}"
            pictures.append(Picture(caption, partial(draw_points, [], None), "points"))
        return Gallery(pictures, scene)
    pictures.append(Picture(caption, partial(draw_points, found, result.labels), "lines"))
    if result.lines is not None and result.lines.has_direction.any():
        rotated = scene.plane("along", "across").values
        cloud = cloud_of(found, result.labels).at(rotated).complete()
        caption = "The points turned so that their line is level. The two axes differ in scale."
        pictures.append(Picture(caption, partial(lines.draw_rotated, cloud), "rotated"))
    return Gallery(pictures, scene)


def _parts(result: LineResult) -> dict[str, Line]:
    """The straight parts in the plane of the picture, by their names."""
    found, rows = {}, np.arange(len(result.points))
    for track, parts in [*result.bent.items()][:MOST_BENT]:
        assert result.lines is not None
        is_on_track = (result.line_of == track) & result.lines.inliers
        for first, last in parts.spans or ():
            name = f"rows {result.first_row + first}-{result.first_row + last}"
            found[name] = fit_line(result.points, is_on_track & (rows >= first) & (rows <= last))
    return found
