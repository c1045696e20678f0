"""`covaria line`: the line through points from a table, a GPX file or a picture."""

import re
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from covaria.cli import terminal
from covaria.cli.finish import show_summary, write_report
from covaria.cli.options import (
    Choice,
    Output,
    Reading,
    Text,
    Typed,
    names_in,
    option,
)
from covaria.core.arrays.labels import encode
from covaria.core.errors import InputError
from covaria.core.types import Flags, Floats, Integers
from covaria.lines import globe
from covaria.lines.line import fit_line
from covaria.lines.search import find_lines
from covaria.report import line_summary
from covaria.report.line_summary import LineResult
from covaria.tables.output import write_results
from covaria.tables.points import PointChoice, Points, read_points


def line(
    source: Annotated[
        str,
        Parameter(
            name="POINTS",
            allow_leading_hyphen=True,
            help="A table, a GPX file, or a picture of lights.",
        ),
    ],
    /,
    *,
    robust: Annotated[bool, option("", "Leave out strays: up to half.")] = False,
    lines: Annotated[Text, option("N|auto", "Find up to N lines in clutter.")] = None,
    tolerance: Annotated[
        float | None, option("D", "With --lines: how far off a point may lie.")
    ] = None,
    by: Annotated[Text, option("COL", "Fit a line for each value of this column.")] = None,
    weights: Annotated[Text, option("COL", "Each point's weight.")] = None,
    rows: Annotated[Text, option("FIRST-LAST", "Only these rows, from 1.")] = None,
    choice: Choice = Choice(),
    output: Output = Output(),
    reading: Reading = Reading(),
    typed: Typed,
) -> None:
    """Find the line through points: a track's direction or bearing, or rows of markers."""
    if lines is not None and not re.fullmatch(r"auto|[1-9][0-9]{0,8}", lines):
        raise InputError(f"--lines is a count such as 2, or auto, not {lines!r}.")
    if lines is not None and by is not None:
        raise InputError("Give --by for a line in each track, or --lines to search; not both.")
    if lines is None and tolerance is not None:
        raise InputError("--tolerance goes with --lines. --robust finds its own.")
    named = names_in(choice.columns), names_in(choice.ignore)
    chosen = PointChoice(*named, choice.id, by, weights, _row_span(rows))
    points = read_points(source, chosen, reading.options())
    output.check(points.paths)
    if lines is None:
        result = _fitted(source, points, robust, choice.seed)
    else:
        result = _searched(
            source, points, None if lines == "auto" else int(lines), tolerance, choice.seed
        )
    if output.out is not None:
        write_results([line_summary.point_rows(result)], output.out, points.paths)
    sections = line_summary.sections(result)
    if output.report is not None:
        from covaria.report.pictures import line_pictures

        methods = line_summary.describe(result, robust, searched=lines is not None)
        write_report(output.report, typed, points.paths, sections, line_pictures(result), methods)
    show_summary(
        sections, line_summary.summary(result) if output.json else None, output.out, output.report
    )
    if output.json and (gaps := np.isnan(points.values[:, 0]).sum()):
        terminal.notice(f"Rows left out for a missing value: {gaps:,}.")


def _row_span(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    span = re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})", text)
    if not span or not 1 <= int(span[1]) <= int(span[2]):
        raise InputError(f"--rows is the first and the last row, such as 1-20, not {text!r}.")
    return int(span[1]), int(span[2])


def _fitted(source: str, points: Points, robust: bool, seed: int) -> LineResult:
    """A line for each track, or one for all the points."""
    if (count := np.count_nonzero(points.weights)) < 2:
        kind = "complete rows" if points.image is None else "bright spots"
        raise InputError(f"A line needs at least 2 {kind}, but {source} has {count}.")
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
    return _result(source, points, plane, centres, track_of, inliers, labels)


def _searched(
    source: str, points: Points, most: int | None, tolerance: float | None, seed: int
) -> LineResult:
    plane, centres = _in_plane(points, np.zeros(len(points.values), dtype=np.intp))
    usable, line_of = np.flatnonzero(points.weights), np.full(len(plane), -1)
    found = find_lines(plane[usable], most, tolerance, random_state=seed) if len(usable) else []
    for index, each in enumerate(found):
        line_of[usable[each.inliers]] = index
    return _result(source, points, plane, centres, line_of, line_of >= 0, None)


def _in_plane(
    points: Points, track_of: Integers, among: Flags | None = None
) -> tuple[Floats, Floats | None]:
    """The points to fit; on the globe, about the middle of each track, and those middles."""
    if not points.on_globe:
        return points.values, None
    counted = points.values if among is None else np.where(among[:, None], points.values, np.nan)
    centres = globe.middles(counted, track_of)
    return globe.to_plane(points.values, centres[track_of]), centres


def _result(
    source: str,
    points: Points,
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
    read = source, points.names, points.ids, points.values
    return LineResult(*read, plane, lines, line_of, labels, places, bearings, points.image)
