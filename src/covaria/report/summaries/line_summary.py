"""What `covaria line` found, and its three forms: a summary, JSON, and a row for each point."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, count_of, in_words
from covaria.lines.line import Line
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    Reportable,
    Section,
    Shown,
    Table,
    Trust,
    number,
    shown,
)

MOST_LINES = 1000
# With an angle error above this many radians, a 95% interval takes in every direction.
VAGUE = 0.25


@dataclass(frozen=True, eq=False)
class LineResult(Reportable):
    source: str
    names: tuple[str, ...]  # of the coordinates, as read
    ids: pl.Series
    values: Floats  # as read; a row with a gap is NaN
    points: Floats  # as fitted: the values, or on the globe metres east and north
    lines: Line | None  # with a leading axis, also for one line; None if none was found
    line_of: Integers  # each point's line, or -1 for clutter; `lines.inliers` marks the strays
    labels: list[str] | None  # each line's track. On the globe, each track has its own plane.
    places: Floats | None  # on the globe: the latitude and longitude of each line's point
    bearings: Floats | None
    image: NDArray[Any] | None
    first_row: int = 1  # the number in its file of the first point
    bent: Mapping[int, "Parts"] = field(default_factory=dict)  # the lines that are not straight
    checked: int = 0  # how many of the first lines were checked for bends
    is_searched: bool = False  # among clutter
    is_robust: bool = False

    def sections(self) -> list[Section]:
        lines, gaps = self.lines, int(np.isnan(self.values[:, 0]).sum())
        total, kind = len(self.values) - gaps, "point" if self.image is None else "bright spot"
        about: list[Part] = []
        if gaps:
            text = f"Left out: {count_of(gaps, 'row')} with a missing value."
            about.append(Finding(text, Level.NOTE))
        if lines is None:
            text = f"No line among the {count_of(total, kind)} stands out from chance."
            return [Section("Answer", [Answer(text), *about])]
        parts, straight = _parts_table(self, lines), Table.of(_columns(self, lines), name="lines")
        rows = [row for track, row in enumerate(straight.rows) if track not in self.bent]
        straight = replace(straight, rows=rows, omitted=len(lines.count[MOST_LINES:]))
        answer = (
            _bends(self, lines, parts) if self.bent else _answer(self, lines, count_of(total, kind))
        )
        return [
            Section("Answer", [*answer, *about, *_remarks(self, lines)]),
            Section("Straight parts", [parts] if parts.rows else [], leads=True),
            Section("Lines", [straight] if rows else [], leads=True),
        ]

    def methods(self) -> str:
        """The report's methods paragraph."""
        text = (
            "Each line was fitted by orthogonal "
            "regression: it passes through its points' mean along their first principal component."
        )
        if self.is_searched:
            text += (
                " The lines were searched for among clutter, and kept if they stand out from "
                "chance."
            )
        elif self.is_robust:
            text += " Strays were left out first."
        if gaps := int(np.isnan(self.values[:, 0]).sum()):
            text += (
                f" Of {len(self.values):,} rows, {gaps:,} lacked a coordinate and were left out."
            )
        if self.bent:
            text += (
                " A track that departs from its chord by far more than its noise was split at its "
                "farthest points until the pieces were straight, and each long one got a line."
            )
        if self.bearings is not None:
            text += " Latitude and longitude were projected onto a local plane, in metres."
        return text

    def summary(self) -> dict[str, Any]:
        """The content of `--json`."""
        return {
            "rows": len(self.values),
            "incomplete": np.isnan(self.values[:, 0]).sum(),
            "features": self.names,
            "lines": [*_records(self)],
        }


@dataclass(frozen=True, eq=False)
class Parts:
    """The straight parts of a bent track, each with a line of its own."""

    spans: list[tuple[int, int]] | None  # first and last points; None if they are in no order
    fits: "list[LineResult]"


def _heading(result: LineResult, lines: Line) -> str:
    """The first line's direction."""
    if result.bearings is not None:
        return f"on a bearing of {result.bearings[0]:.1f} degrees from true north"
    if len(result.names) > 2:
        return f"in the direction ({_vector(lines.direction[0], 4)})"
    angle = (np.degrees(np.arctan2(*lines.direction[0, ::-1])) + 90) % 180 - 90
    return f"at {angle:z.2f} degrees to the {result.names[0]} axis"


def _precision(lines: Line) -> Iterator[Trust]:
    if len(errors := np.degrees(lines.angle_error[lines.has_direction])):
        whose = "its direction is" if len(lines.count) == 1 else "their directions is at most"
        yield Trust(f"The standard error of {whose} {np.nan_to_num(errors).max():.2g} degrees.")


def _answer(result: LineResult, lines: Line, points: str) -> list[Part]:
    count, total = len(lines.count), np.isfinite(result.values[:, 0]).sum()
    on_line = (
        f"all {points}" if lines.count.sum() == total else f"{lines.count.sum():,} of the {points}"
    )
    text = f"The {points} have no one direction."
    if count > 1:
        text = f"There are {count:,} lines, through {on_line}."
    elif lines.has_direction[0]:
        text = f"The line runs {_heading(result, lines)}, through {on_line}."
    return [Answer(text), *_precision(lines)]


def _bends(result: LineResult, lines: Line, parts: Table) -> list[Part]:
    """Says what is not a line, and offers its straight `parts`."""
    names, is_alone = in_words(_labels(result, lines).gather([*result.bent])), len(lines.count) == 1
    which = f"Tracks {names} are each" if len(result.bent) > 1 else f"Track {names} is"
    if all(each.spans is None for each in result.bent.values()):
        text = f"{'These points are' if is_alone else which} not a line."
        return [Answer(text), f"To search for straight parts, use {Option('lines', 'auto')}."]
    text = f"{'This track is' if is_alone else which} not a line: it bends"
    fits = [
        (rows, fit, fit.lines)
        for track in result.bent
        for _, rows, fit in _parts_of(result, track)
        if fit.lines
    ]
    if not fits:
        return [Answer(f"{text}, and has no straight part of any length.")]
    rows, fit, longest = max(fits, key=lambda each: each[2].length[0])
    text += (
        f", and has {count_of(len(parts.rows), 'straight part')}. The longest, in rows {rows}, "
        f"runs {_heading(fit, longest)}."
    )
    return [Answer(text), *_precision(longest), f"{Option('rows', rows)} fits that part alone."]


def _parts_of(result: LineResult, track: int) -> Iterator[tuple[int, str, LineResult]]:
    """The number, the rows and the fit of each straight part of a track."""
    if (parts := result.bent.get(track)) is not None:
        for part, (span, fit) in enumerate(zip(parts.spans or (), parts.fits, strict=True), 1):
            yield part, "-".join(str(result.first_row + point) for point in span), fit


def _parts_table(result: LineResult, lines: Line) -> Table:
    labels, measure = _labels(result, lines), "direction" if result.bearings is None else "bearing"
    rows, cells = [], {}
    for track in result.bent:
        for part, span, fit in _parts_of(result, track):
            assert fit.lines is not None
            own = {name: column[0] for name, column in _columns(fit, fit.lines).items()}
            del own["line"]
            name = f"{part}" if len(labels) == 1 else f"{labels[track]}, {part}"
            cells = {"part": name, measure: own[measure], "rows": span} | own
            rows.append([*cells.values()])
    return Table([*cells], rows, name="parts")


def _columns(result: LineResult, lines: Line) -> dict[str, list[Any]]:
    first = slice(MOST_LINES)
    columns: dict[str, list[Any]] = {"line": _labels(result, lines)[first].to_list()}
    columns["points"] = lines.count[first].tolist()
    if result.places is None or result.bearings is None:
        unit = ""
        # Far from the origin, a point needs more digits to be placed on its line.
        scale = np.maximum(np.sqrt(lines.variances[first, 0]), 1e-8 * np.abs(lines.point[first, 0]))
        places = np.nan_to_num(3 - np.log10(np.where(scale > 0, scale, 1)), nan=0).clip(0)
        columns["through"] = list(map(_vector, lines.point[first], places.round().astype(int)))
        columns["direction"] = [_vector(vector, 4) for vector in lines.direction[first]]
    else:
        unit = " (m)"
        columns["through"] = [_vector(place, 6) for place in result.places[first]]
        columns["bearing"] = [
            Shown(value, "none" if np.isnan(value) else f"{round(value, 2) % 360:.2f}")
            for value in result.bearings[first].tolist()
        ]
    columns["standard error (degrees)"] = np.degrees(lines.angle_error[first]).tolist()
    columns[f"length{unit}"] = lines.length[first].tolist()
    columns[f"spread{unit}"] = lines.spread[first].tolist()
    columns["straightness"] = [shown(v, ".4f") for v in lines.straightness[first].tolist()]
    return columns


def _vector(values: Floats, places: int) -> str:
    if np.isnan(values).any():
        return "none"
    return ", ".join(f"{v:z.{places}f}" if places < 12 else number(v) for v in values.tolist())


def _remarks(result: LineResult, lines: Line) -> list[Part]:
    labels, is_round = _labels(result, lines), ~lines.has_direction & (lines.count >= 2)
    remarks: list[Part] = []
    if 0 < result.checked < len(lines.count):
        text = f"Only the first {result.checked:,} tracks were checked for bends."
        remarks.append(Finding(text, Level.NOTE))
    is_bent = np.isin(np.arange(len(labels)), [*result.bent])
    options = f"{Option('robust', True)} or {Option('lines', 'auto')}"
    doubts = {
        "Too few points for line {}: a line needs 2.": lines.count < 2,
        "No direction for line {}: the points coincide, or spread alike every way.": is_round,
        "The direction of line {} may be chance: the points are close to a round cloud. If there "
        f"are strays or several lines, try {options}.": (lines.angle_error > VAGUE) & ~is_bent,
    }
    for text, flags in doubts.items():
        if flags.any():
            remarks.append(Finding(text.format(in_words(labels.filter(flags)))))
    return remarks


def _labels(result: LineResult, lines: Line) -> pl.Series:
    return pl.Series("line", result.labels or range(1, len(lines.count) + 1))


def _records(result: LineResult) -> Iterator[dict[str, Any]]:
    if (lines := result.lines) is None:
        return
    fields = {
        "line": _labels(result, lines).to_numpy(),
        "point": lines.point if result.places is None else result.places,
        "direction": lines.direction,
        "bearing": result.bearings,
        "has_direction": lines.has_direction,
        "angle_error_degrees": np.degrees(lines.angle_error),
    }
    for name in ("variances", "straightness", "spread", "extent", "length", "count"):
        fields[name] = getattr(lines, name)
    columns = {name: values.tolist() for name, values in fields.items() if values is not None}
    for track, row in enumerate(zip(*columns.values(), strict=True)):
        parts = _parts_of(result, track)
        yield dict(zip(columns, row, strict=True)) | {
            "is_straight": track not in result.bent if track < result.checked else None,
            "parts": [next(_records(fit)) | {"line": at, "rows": rows} for at, rows, fit in parts],
        }


def _across(rotated: Floats) -> Floats:
    return rotated[:, 1] if rotated.shape[1] == 2 else np.linalg.norm(rotated[:, 1:], axis=1)


def _along_parts(result: LineResult, whole: Mapping[str, Any]) -> dict[str, Any]:
    """A bent track's points are placed by their straight part, and one in a bend has no place."""
    is_straight = ~np.isin(result.line_of, [*result.bent])
    along, across = (np.where(is_straight, whole[name], np.nan) for name in ("along", "across"))
    numbers = np.zeros(len(along), int)
    for track, parts in result.bent.items():
        on_track = np.flatnonzero((result.line_of == track) & whole["inlier"])
        for at, ((first, last), fit) in enumerate(
            zip(parts.spans or (), parts.fits, strict=True), 1
        ):
            assert fit.lines is not None
            rows = on_track[(on_track >= first) & (on_track <= last)]
            rotated = fit.lines.rotate(fit.points)
            numbers[rows], along[rows], across[rows] = at, rotated[:, 0], _across(rotated)
    inlier = whole["inlier"] & np.isfinite(along)
    return {
        "inlier": inlier,
        "along": along,
        "across": across,
        "part": pl.Series(numbers).replace(0, None),
    }


def point_rows(result: LineResult) -> pl.DataFrame:
    """The content of `--out`: each point, its line, and its place in the rotated track."""
    count, clutter = len(result.values), result.line_of < 0
    label, inlier = pl.repeat(None, count, dtype=pl.Int64, eager=True), np.zeros(count, dtype=bool)
    rotated = np.full((count, 2), np.nan)
    if (lines := result.lines) is not None:
        label = _labels(result, lines).gather(result.line_of).scatter(np.flatnonzero(clutter), None)
        rotated, inlier = lines.rotate(result.points), lines.inliers
        rotated[clutter] = np.nan
    found: dict[str, Any] = {
        "line": label,
        "inlier": inlier,
        "along": rotated[:, 0],
        "across": _across(rotated),
    }
    if result.bent:
        found |= _along_parts(result, found)
    coordinates = {
        f"{name} (input)" if name in ("id", *found) else name: values
        for name, values in zip(result.names, result.values.T, strict=True)
    }
    return pl.DataFrame({"id": result.ids, **coordinates, **found}, nan_to_null=True)
