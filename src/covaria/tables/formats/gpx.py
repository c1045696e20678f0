"""A GPX file as a table of fixes."""

from pathlib import Path

import polars as pl
from charset_normalizer import from_path

from covaria.core.errors import InputError, import_extra
from covaria.tables import limits
from covaria.tables.columns.names import column_names
from covaria.tables.layout.chunk import reading

# The parser holds the whole document, at some twenty times its size.
MOST_BYTES = 64 * limits.MEGABYTE


def read_gpx(path: Path) -> pl.DataFrame:
    """The points of the file's tracks; failing those of its routes, and then its waypoints."""
    gpxpy = import_extra("gpxpy", "geo")
    with reading(str(path), "GPX"):
        limits.check(path.stat().st_size, MOST_BYTES, "bytes", str(path), "Convert it to CSV.")
        document = gpxpy.parse(str(from_path(path).best()))
    tracks = [(track.name, [part.points for part in track.segments]) for track in document.tracks]
    routes = [(route.name, [route.points]) for route in document.routes]
    for runs in (tracks, routes, [("waypoints", [document.waypoints])]):
        # Tracks may share a name, or have none, and must still be told apart.
        names = column_names([name or f"track {at}" for at, (name, _) in enumerate(runs, 1)])
        rows = [
            (point.latitude, point.longitude, point.name, name, f"{name}, segment {number}")
            for name, (_, segments) in zip(names, runs, strict=True)
            for number, points in enumerate(segments, 1)
            for point in points
        ]
        if rows:
            schema = dict.fromkeys(["latitude", "longitude"], pl.Float64())
            text = dict.fromkeys(["name", "track", "segment"], pl.String())
            return pl.DataFrame(rows, {**schema, **text}, orient="row")
    raise InputError(f"{path} has no track points, route points or waypoints.")
