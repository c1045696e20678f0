"""The line through points from a table, a GPX file or a picture."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covaria.core.arrays.labels import encode
from covaria.core.errors import InputError
from covaria.core.types import Flags, Floats, Integers
from covaria.core.wording import Option
from covaria.lines import globe
from covaria.lines.bends import find_bend
from covaria.lines.line import fit_line
from covaria.lines.search import find_lines
from covaria.report.document import Figures
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.line_summary import MOST_LINES, LineResult, Parts, point_rows
from covaria.tables.points import PointChoice, PointTable, read_points
from covaria.workflows.job import ColumnJob, Guess, Inputs, design, file
from covaria.workflows.result import Result
from covaria.workflows.setting import COLUMN, NUMBER, TABLE, TICK, Kind, count, setting


def _span(given: Any) -> str:
    text = given if isinstance(given, str) else "-".join(map(str, given))
    span = re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})", text)
    if not span or not 1 <= int(span[1]) <= int(span[2]):
        raise ValueError
    return text


class FindLines(ColumnJob):
    """Find the line through points: a track's direction or bearing, or rows of markers.

    Returns
    -------
    Result
        Its `summary` has the `lines`, which minimise the squared distances at right angles to them.
        Its `rows` have each point's place `along` its line and `across` it.

    Examples
    --------
    >>> import polars as pl
    >>> import covaria
    >>> points = pl.DataFrame({"x": [0.0, 3.0, 6.0], "y": [0.0, 4.0, 8.0]})
    >>> covaria.line(points).rows["along"].abs().round(6).to_list()
    [5.0, 0.0, 5.0]
    """

    title, row_noun, reads_points = "Lines", "points", True
    asks, heading = "Which line runs through these points?", "Lines in {table}"

    table: Inputs = file(TABLE, "Points", "A table, a GPX file, or a picture of lights.")
    by: str | None = design(
        COLUMN, "A line for each", "The column that names each point's track.", role="Track"
    )
    weights: str | None = design(COLUMN, "Weights are in", role="Weight")
    robust: bool = setting(TICK, "Leave out strays", "Up to half of the points.", default=False)
    lines: int | str | None = setting(
        count(1, "auto", what="a count such as 2, or auto"),
        "Search for several lines",
        "Up to so many, among clutter.",
        hint="no",
        examples=["auto", *"234"],
    )
    tolerance: float | None = setting(
        NUMBER, "How far off its line a point may lie", "In a search."
    )
    rows: str | None = setting(
        Kind(_span, "the first and the last row, such as 1-20", "FIRST-LAST"),
        "Only these rows",
        "Counting from 1.",
        hint="all, or such as 1-20",
    )

    def run(self) -> Result:
        if self.lines is not None and self.named("by") is not None:
            raise InputError(
                f"Give {Option('by')} for a line in each track, or {Option('lines')} to search; "
                "not both."
            )
        if self.lines is None and self.tolerance is not None:
            raise InputError(
                f"{Option('tolerance')} goes with {Option('lines')}. {Option('robust')} finds its "
                "own."
            )
        first, _, last = (self.rows or "1-").partition("-")
        roles = (
            self.columns,
            self.ignore,
            None if self.id == "none" else self.id,
            self.by,
            self.weights,
        )
        chosen = PointChoice(*roles, (int(first), int(last)) if last else None, self.unused_label)
        points = read_points(self.table, chosen, self.options)
        self.watcher.opened(lambda: [points], tuple)
        self.watcher.begins("Fitting")
        if self.lines is None:
            found = _with_bends(_fitted(points, self.robust, self.seed), points)
        else:
            most = None if self.lines == "auto" else int(self.lines)
            found = _searched(points, most, self.tolerance, self.seed)
        found = replace(
            found, first_row=int(first), is_searched=bool(self.lines), is_robust=self.robust
        )
        study = self.study.resolved(
            points.inputs,
            columns=Guess(points.names, "their names or their values are those of coordinates"),
            by=Guess(points.by, "the file has several tracks"),
        )
        figures = Figures("lines", "line_gallery", (found,))
        records = [found, Reading(points.notes, noun="point")]
        return self.result(study, records, partial(_frames, found), figures)


def _frames(found: LineResult) -> list[pl.DataFrame]:
    return [point_rows(found)]


def _fitted(points: PointTable, robust: bool, seed: int) -> LineResult:
    """A line for each track, or one for all the points."""
    if (count := np.count_nonzero(points.weights)) < 2:
        kind = "complete rows" if points.image is None else "bright spots"
        raise InputError(f"A line needs at least 2 {kind}, but {points.source} has {count}.")
    labels, track_of = None, np.zeros(len(points.values), dtype=np.intp)
    if points.tracks is not None:
        found, codes = encode(points.tracks, len(track_of))
        # The tracks keep the order of the file: sorted as text, 10 would come before 2.
        order = np.unique(codes, return_index=True)[1].argsort()
        labels, track_of = found[order].tolist(), order.argsort()[codes]
    plane, centres = _in_plane(points, track_of)
    inliers = points.weights > 0
    if robust:
        inliers = fit_line(plane, inliers, robust, by=track_of, random_state=seed).inliers
        plane, centres = _in_plane(points, track_of, inliers)
    return _result(points, plane, centres, track_of, inliers, labels)


def _with_bends(found: LineResult, points: PointTable) -> LineResult:
    """Each listed track is checked, and a bent one gets a line for each of its straight parts."""
    if found.lines is None:
        return found
    checked, bent = min(len(found.lines.count), MOST_LINES), {}
    used = np.flatnonzero(found.lines.inliers & (found.line_of < checked))
    used = used[found.line_of[used].argsort(kind="stable")]
    for track, rows in enumerate(np.split(used, found.lines.count[: checked - 1].cumsum())):
        if (bend := find_bend(found.points[rows], points.on_globe)) is None:
            continue
        pieces = [rows[first : last + 1] for first, last in bend.parts or ()]
        alone = (
            replace(points, values=points.values[at], weights=points.weights[at], tracks=None)
            for at in pieces
        )
        spans = None if bend.parts is None else [(int(at[0]), int(at[-1])) for at in pieces]
        bent[track] = Parts(spans, [_fitted(piece, False, 0) for piece in alone])
    return replace(found, bent=bent, checked=checked)


def _searched(
    points: PointTable, most: int | None, tolerance: float | None, seed: int
) -> LineResult:
    plane, centres = _in_plane(points, np.zeros(len(points.values), dtype=np.intp))
    usable, line_of = np.flatnonzero(points.weights), np.full(len(plane), -1)
    found = find_lines(plane[usable], most, tolerance, random_state=seed) if len(usable) else []
    for index, each in enumerate(found):
        line_of[usable[each.inliers]] = index
    return _result(points, plane, centres, line_of, line_of >= 0, None)


def _in_plane(
    points: PointTable, track_of: Integers, among: Flags | None = None
) -> tuple[Floats, Floats | None]:
    """The points to fit; on the globe, about the middle of each track, and those middles."""
    if not points.on_globe:
        return points.values, None
    counted = points.values if among is None else np.where(among[:, None], points.values, np.nan)
    centres = globe.middles(counted, track_of)
    return globe.to_plane(points.values, centres[track_of]), centres


def _result(
    points: PointTable,
    plane: Floats,
    centres: Floats | None,
    line_of: Integers,
    inliers: Flags,
    labels: list[str] | None,
) -> LineResult:
    lines = places = bearings = None
    if inliers.any():
        lines = fit_line(plane, points.weights * inliers, by=line_of.clip(0))
        if centres is not None:
            centres = np.broadcast_to(centres, lines.point.shape)
            places = globe.to_globe(lines.point, centres)
            bearings = globe.true_bearings(lines.point, lines.direction, centres)
    read = points.source, points.names, points.ids, points.values
    return LineResult(*read, plane, lines, line_of, labels, places, bearings, points.image)
