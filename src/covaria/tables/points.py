"""Points from a table, a GPX file or a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError, listing
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.lines.spots import find_spots
from covaria.tables import hints, limits, names
from covaria.tables.chunk import account, reading
from covaria.tables.formats import files, image
from covaria.tables.formats.files import TableLike, is_path
from covaria.tables.formats.frame import WHERE, hold_frame
from covaria.tables.formats.text_stream import TextStream
from covaria.tables.header import Header
from covaria.tables.layout.parts import OpenTable
from covaria.tables.ledger import BY_HAND, USED
from covaria.tables.notes import Notes
from covaria.tables.opening import Expected, open_table, place_of_all
from covaria.tables.options import Input, ReadOptions, inputs_of
from covaria.tables.table import Whole, read_whole

MOST_COORDINATES = 1000
GLOBE, PLANE = ("latitude", "longitude"), ("x", "y", "z")
# A column's valid range, and the advice for a value outside it.
_SWAPPED = "It must be in decimal degrees; check that the two columns are not swapped."
_DEGREES = [(-90.0, 90.0, _SWAPPED), (-180.0, 360.0, _SWAPPED)]
_LENGTH, _WEIGHT = (-1e100, 1e100, "Rescale the column."), (0, np.inf, "A weight is 0 or more.")


@dataclass(frozen=True)
class PointChoice:
    """Which columns and rows to take. `rows` is the first and the last, counting from 1."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    by: str | None = None
    weights: str | None = None
    rows: tuple[int, int] | None = None
    unused_label: str | None = None


@dataclass(frozen=True, eq=False)
class PointTable:
    source: str
    values: Floats  # a row with a gap is all NaN
    names: tuple[str, ...]
    on_globe: bool  # then the values are latitude and longitude, in that order
    ids: pl.Series
    tracks: pl.Series | None
    weights: Floats  # 0 for a row with a gap
    image: NDArray[Any] | None
    inputs: tuple[Input, ...]  # as they were read
    by: str | None  # the column of tracks
    notes: Notes
    places: tuple[NDArray[np.str_], NDArray[np.int64]]  # each row's file or sheet, and its line


def read_points(given: TableLike, choice: PointChoice, options: ReadOptions) -> PointTable:
    """The chosen rows as points. One without a position keeps its place, with a weight of 0."""
    inputs = inputs_of(given)
    source = place_of_all(inputs) if is_path(inputs[0].source) else WHERE
    table, picture = _open(inputs, source, choice, options)
    unused = names.match([choice.unused_label or ""], table.names).values()
    choice = replace(choice, ignore=[*choice.ignore, *unused])
    whole = _read_table(table, choice, options)
    first, last = choice.rows or (1, whole.frame.height)
    if last > (count := whole.frame.height):
        raise InputError(f"{Option('rows')} goes up to {last:,}, but there are {count:,}.")
    chosen, chunks = slice(first - 1, last), whole.chunks
    frame = whole.frame[chosen]
    id, by, weight = (n and table.require([n])[0] for n in (choice.id, choice.by, choice.weights))
    if source.lower().endswith(".gpx") and by is None and frame["track"].n_unique() > 1:
        by = "track"

    coordinates = _coordinates(frame, whole.roles, choice, source)
    globe = _named(coordinates, GLOBE)
    if globe and len(coordinates) > 2:
        raise InputError(f"With latitude and longitude, name only those two {Option('columns')}.")
    features = tuple(globe or coordinates)
    ranges = _DEGREES if globe else [_LENGTH] * len(features)
    columns = zip(features, ranges, strict=True)
    values = np.column_stack([_numbers(frame[name], span, first) for name, span in columns])
    weights = _numbers(frame[weight], _WEIGHT, first) if weight else np.ones(frame.height)

    kept = np.concatenate([chunk.is_kept for chunk in chunks])
    gaps = ~np.isfinite(values).all(axis=1) | ~np.isfinite(weights) | ~kept[chosen]
    if globe:
        gaps |= _is_null_island(values)
    values[gaps] = np.nan
    is_chosen, is_used = np.zeros((2, count), bool)
    is_chosen[chosen], is_used[chosen] = True, ~gaps
    fates = {USED: is_used, "no position": is_chosen & kept & ~is_used, BY_HAND: ~kept}
    ledger = account(chunks, fates | {"not among the chosen rows": kept & ~is_chosen})
    roles = {id: "an identifier", by: "the tracks", weight: "the weights"}
    reasons = {n: roles.get(n, "not a coordinate") for n in frame.columns if n not in features}
    kinds = np.transpose([whole.kinds[name] for name in features])
    header = Header(tuple(frame.columns))
    lines = np.concatenate([chunk.lines for chunk in chunks])
    wheres = np.repeat([chunk.where for chunk in chunks], [len(chunk.lines) for chunk in chunks])
    return PointTable(
        source,
        values,
        features,
        bool(globe),
        frame[id] if id else pl.Series(np.arange(first, last + 1)),
        frame[by].cast(pl.String).fill_null("") if by else None,
        np.where(gaps, 0, weights),
        picture,
        table.inputs,
        by,
        Notes(source, header, features, reasons, ledger, table.unread, kinds),
        (wheres[chosen], lines[chosen]),
    )


def _open(
    given: tuple[Input, ...], source: str, choice: PointChoice, options: ReadOptions
) -> tuple[OpenTable, NDArray[Any] | None]:
    """The table of points, and the picture if they are its bright spots."""
    path, picture = files.expanded(source), None
    unread: dict[str, str] = {}
    if given[1:] and path.suffix.lower() in {".gpx", *image.SUFFIXES}:
        raise InputError("Give one track or picture at a time.")
    if path.suffix.lower() in image.SUFFIXES:
        picture = image.read_image(path)
        frame = pl.DataFrame(find_spots(picture), ["x", "y"], orient="row")
    elif path.suffix.lower() == ".gpx":
        frame, unread = read_gpx(path)
    else:
        wanted = [*choice.columns, *_others(choice)]
        return open_table(given, options, wanted, Expected(may_be_spectra=False)), None
    held = hold_frame(frame, frame.columns, source, "point")
    return OpenTable(source, (path,), (held,), unread, inputs=given), picture


def _is_null_island(fixes: Floats) -> NDArray[np.bool_]:
    """The points at 0, 0, which a GPS writes without a fix, unless the track passes there."""
    size = abs(fixes).max(axis=1)
    return np.asarray((size == 0) & ~((size > 0) & (size <= 1)).any() & (size > 1).any())


def _read_table(table: OpenTable, choice: PointChoice, options: ReadOptions) -> Whole:
    header = table.names
    taken = names.match(_others(choice), header).values()
    # A logger's other columns may hold anything, so they are not parsed.
    only = list(choice.columns) or _by_name([name for name in header if name not in taken])
    if only and choice.weights is not None:
        only.append(choice.weights)
    text = [name for name in _others(choice) if name != choice.weights]
    return read_whole(table, options, text=text, only=only)


def _others(choice: PointChoice) -> list[str]:
    return [*choice.ignore, *filter(None, [choice.id, choice.by, choice.weights])]


def _coordinates(
    frame: pl.DataFrame, bookkeeping: dict[str, str], choice: PointChoice, source: str
) -> list[str]:
    taken = names.require(_others(choice), frame.columns, source)
    if choice.columns:
        coordinates = list(dict.fromkeys(names.require(choice.columns, frame.columns, source)))
    else:
        free = [name for name in frame.columns if name not in taken]
        numeric = [name for name in free if frame[name].dtype.is_numeric() and frame[name].count()]
        measured = [name for name in numeric if name not in bookkeeping]
        # One of only two columns is a coordinate, even if it runs 1, 2, 3.
        coordinates = _by_name(free) or (measured if len(measured) > 1 else numeric)
    if len(coordinates) < 2:
        raise InputError(
            f"A line needs 2 or more coordinates, but {source} gives {len(coordinates)}. "
            f"Name them with {Option('columns')}, from {listing(frame.columns)}."
        )
    limits.check(len(coordinates), MOST_COORDINATES, "coordinates", source, "Use covaria pca.")
    return coordinates


def _by_name(columns: Sequence[str]) -> list[str]:
    return _named(columns, GLOBE) or _named(columns, PLANE) or _named(columns, PLANE[:2])


def _named(columns: Sequence[str], axes: Sequence[str]) -> list[str]:
    """The first column with each of these hints, or nothing unless all are found."""
    found = [[name for name in columns if hints.hint(name) == hint] for hint in axes]
    return [fitting[0] for fitting in found] if all(found) else []


def _numbers(column: pl.Series, span: tuple[float, float, str], first_row: int) -> Floats:
    if not column.dtype.is_numeric():
        raise InputError(f"Column {column.name!r} must hold numbers, but holds text.")
    values, (low, high, advice) = column.to_numpy(), span
    if len(rows := np.flatnonzero((values < low) | (values > high))):
        raise InputError(
            f"Data row {first_row + rows[0]:,} has {values[rows[0]]:.10g} in column "
            f"{column.name!r}, outside {low:g} to {high:g}. {advice}"
        )
    return values


# The parser holds the whole document, at some twenty times its size.
MOST_GPX_BYTES = 64 * limits.MEGABYTE
_GPX_COLUMNS = {"latitude": float, "longitude": float, "name": str, "track": str, "segment": str}


def read_gpx(path: Path) -> tuple[pl.DataFrame, dict[str, str]]:
    """The points of the file's tracks; failing those of its routes, and then its waypoints.

    Also gives the reason for each other kind of point that the file holds.
    """
    with reading(str(path), "GPX"):
        document = _parsed(TextStream.open(path, str(path), None).whole(MOST_GPX_BYTES).lstrip())
        kinds = {
            "track points": _fixes([*document.iter("trk")] or [document], "trkpt"),
            "route points": _fixes([*document.iter("rte")], "rtept"),
            "waypoints": _fixes([document], "wpt"),
        }
    held = [kind for kind, fixes in kinds.items() if fixes]
    if not held:
        raise InputError(f"{path} has no track points, route points or waypoints.")
    unread = {f"{path}, {kind}": f"its {held[0]} are used instead" for kind in held[1:]}
    return pl.DataFrame(kinds[held[0]], _GPX_COLUMNS, orient="row"), unread


def _fixes(tracks: list[ElementTree.Element], tag: str) -> list[tuple[object, ...]]:
    """A row for each point. Tracks that share a name, or have none, are still told apart."""
    given = (track.findtext("name") or f"track {at}" for at, track in enumerate(tracks, 1))
    titles = ["waypoints"] if tag == "wpt" else names.column_names(list(given))
    return [
        (*_position(point), point.findtext("name"), name, f"{name}, segment {number}")
        for name, track in zip(titles, tracks, strict=True)
        for number, segment in enumerate(track.findall("trkseg") or [track], 1)
        for point in segment.findall(tag)
    ]


def _parsed(text: str) -> ElementTree.Element:
    """Parse XML, dropping namespace prefixes, which loggers often leave undeclared."""
    parser, tree = expat.ParserCreate(), ElementTree.TreeBuilder()
    parser.StartElementHandler = lambda tag, values: tree.start(tag.rpartition(":")[2], values)
    parser.EndElementHandler = lambda tag: tree.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = tree.data
    parser.Parse(text, True)
    return tree.close()


def _position(point: ElementTree.Element) -> list[float]:
    has_fix = point.findtext("fix", "").strip() != "none"
    return [float((has_fix and point.get(axis, "").strip()) or "nan") for axis in ("lat", "lon")]
