"""Latitude and longitude to metres east and north of a nearby centre, and back.

The projection is azimuthal equidistant on WGS 84. It has no seam at a pole or at the date line,
and a geodesic through the centre is a straight line in it.
"""

from importlib.util import find_spec
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from covaria.core.errors import import_extra
from covaria.core.types import Floats, Integers


def _earth() -> Any:
    """A geodesic solver: pyproj, or the slower geographiclib where pyproj has no wheel."""
    if find_spec("pyproj") or not find_spec("geographiclib"):
        return import_extra("pyproj", "geo").Geod(ellps="WGS84")
    earth = import_extra("geographiclib.geodesic", "geo").Geodesic.WGS84

    def solver(solve: Any, *keys: str) -> Any:
        each = np.vectorize(lambda *given: itemgetter(*keys)(solve(*given)), "ddd")
        return np.errstate(invalid="ignore")(each)  # A missing fix is NaN.

    inverse = solver(lambda x, y, u, v: earth.Inverse(y, x, v, u), "azi1", "azi2", "s12")
    direct = solver(lambda x, y, *course: earth.Direct(y, x, *course), "lon2", "lat2", "azi2")
    return SimpleNamespace(inv=inverse, fwd=direct)


def middles(places: Floats, track_of: Integers) -> Floats:
    """A robust centre of each track. Places are (latitude, longitude)."""
    latitude, longitude = np.radians(places.T)
    ring = np.cos(latitude)
    vectors = pl.DataFrame([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    medians = vectors.fill_nan(None).group_by(track=pl.Series(track_of)).median().sort("track")
    x, y, z = medians.drop("track").to_numpy().T
    return np.asarray(np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])).T


def to_plane(places: Floats, centres: Floats) -> Floats:
    """Each place as metres (east, north) of its own centre."""
    azimuth, _, metres = _earth().inv(*centres.T[::-1], *places.T[::-1])
    angle = np.radians(azimuth)
    return np.column_stack([np.sin(angle) * metres, np.cos(angle) * metres])


def to_globe(points: Floats, centres: Floats) -> Floats:
    """The inverse of `to_plane`."""
    azimuth, metres = np.degrees(np.arctan2(*points.T)), np.hypot(*points.T)
    longitude, latitude, _ = _earth().fwd(*centres.T[::-1], azimuth, metres)
    return np.column_stack([latitude, longitude])


def true_bearings(points: Floats, directions: Floats, centres: Floats) -> Floats:
    """Degrees clockwise from true north, which is the plane's north only at the centre."""
    east, north = to_plane(to_globe(points + directions, centres), to_globe(points, centres)).T
    # Rounding first keeps due north from coming out as 359.999999.
    return np.asarray(np.degrees(np.arctan2(east, north)).round(6) % 360)
