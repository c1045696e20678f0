"""A GPX file as a table of fixes."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.tables import limits
from covaria.tables.columns.names import column_names
from covaria.tables.formats.text_stream import TextStream
from covaria.tables.layout.chunk import reading

# The parser holds the whole document, at some twenty times its size.
MOST_BYTES = 64 * limits.MEGABYTE


def read_gpx(path: Path) -> tuple[pl.DataFrame, dict[str, str]]:
    """The points of the file's tracks; failing those of its routes, and then its waypoints.

    Also gives the reason for each other kind of point that the file holds.
    """
    with reading(str(path), "GPX"):
        document = ElementTree.fromstring(TextStream.open(path, str(path), None).whole(MOST_BYTES))
        kinds: dict[str, list[tuple[str | None, list[list[ElementTree.Element]]]]] = {
            "track points": [
                (
                    track.findtext("{*}name"),
                    [s.findall("{*}trkpt") for s in track.iterfind("{*}trkseg")],
                )
                for track in document.iterfind("{*}trk")
            ],
            "route points": [
                (route.findtext("{*}name"), [route.findall("{*}rtept")])
                for route in document.iterfind("{*}rte")
            ],
            "waypoints": [("waypoints", [document.findall("{*}wpt")])],
        }
        held = [kind for kind, runs in kinds.items() if any(any(parts) for _, parts in runs)]
        if not held:
            raise InputError(f"{path} has no track points, route points or waypoints.")
        runs = kinds[held[0]]
        # Tracks may share a name, or have none, and must still be told apart.
        names = column_names([name or f"track {at}" for at, (name, _) in enumerate(runs, 1)])
        rows = [
            (*_position(point), point.findtext("{*}name"), name, f"{name}, segment {number}")
            for name, (_, segments) in zip(names, runs, strict=True)
            for number, points in enumerate(segments, 1)
            for point in points
        ]
    schema = dict.fromkeys(["latitude", "longitude"], pl.Float64())
    text = dict.fromkeys(["name", "track", "segment"], pl.String())
    unread = {f"{path}, {kind}": f"not its {held[0]}" for kind in held[1:]}
    return pl.DataFrame(rows, {**schema, **text}, orient="row"), unread


def _position(point: ElementTree.Element) -> tuple[float, float]:
    if point.findtext("{*}fix", "").strip() == "none":
        return np.nan, np.nan
    return float(point.get("lat", "").strip() or "nan"), float(
        point.get("lon", "").strip() or "nan"
    )
