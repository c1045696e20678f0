"""The pictures of lines through points."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from covaria.report.document import RowId
from covaria.report.figures import Picture
from covaria.report.line_summary import LineResult, point_rows
from covaria.report.pictures.scene import Gallery, Scene
from covaria.report.plots import lines
from covaria.report.plots.style import thinned


class _Ids:
    """Made on demand, since a track may have millions of points."""

    def __init__(self, names: pl.Series) -> None:
        self.names = names

    def __getitem__(self, row: int) -> RowId:
        return RowId(str(self.names[row]), row)


def line_gallery(result: LineResult) -> Gallery:
    found, points, ids = result.lines, result.points, _Ids(result.ids)
    pictures = []
    if result.image is not None:
        draw = partial(lines.lines_on_image, found or [], result.image)
        pictures.append(Picture("The lines over the picture.", draw, "picture", is_photograph=True))
    if points.shape[1] < 2:
        return Gallery(pictures)
    names = ("East (m)", "North (m)") if result.bearings is not None else result.names[:2]
    frame = pl.DataFrame(
        points, [*names, *(f" {n}" for n in range(2, points.shape[1]))], orient="row"
    )

    def draw_points(ax: Axes) -> None:
        if result.image is not None:
            ax.invert_yaxis()
        lines.line(found or [], frame, ids=ids, names=result.labels, ax=ax)

    caption = "The points, and each line from its first points to its last."
    if result.labels and len(result.labels) > 1 and result.bearings is not None:
        caption += " Each track is drawn about its own middle."
    pictures.append(Picture(caption, draw_points, "lines"))
    if found is not None and found.has_direction.any():
        on_lines = np.where((result.line_of >= 0)[:, None], points, np.nan)
        caption = "The points turned so that their line is level. The two axes differ in scale."
        draw = partial(lines.rotated_track, found, on_lines, ids=ids, names=result.labels)
        pictures.append(Picture(caption, draw, "rotated"))
    return Gallery(pictures, _scene(result, ids))


def _scene(result: LineResult, ids: _Ids) -> Scene:
    whole = np.flatnonzero(np.isfinite(result.points[:, :2]).all(axis=1))
    shown = whole[thinned(len(whole))]
    rows = point_rows(result)[shown]
    return Scene(
        [ids[row] for row in shown.tolist()],
        np.full(len(shown), None),
        result.names,
        result.values[shown],
        [f"on line {line}" if on else "stray" for line, on in rows["line", "inlier"].rows()],
        np.full(len(shown), np.inf),
        {name: rows[name].to_numpy().astype(float) for name in ("along", "across")},
    )
