import numpy as np
import pytest
from PIL import Image

from covaria.core.errors import InputError
from covaria.tables.formats import image
from covaria.tables.options import ReadOptions
from covaria.tables.points import PointChoice, read_points

FIXES = '<{0} lat="1" lon="2"/><{0} lat="3" lon="4"/>'
TRACK = f"<trk><name>Zürich</name><trkseg>{FIXES.format('trkpt')}</trkseg></trk>"


def read(path):
    return read_points(str(path), PointChoice(), ReadOptions())


@pytest.mark.parametrize(
    ("header", "names", "on_globe"),
    [
        ("Longitude (deg),LatAc,GPS_Lat", ("GPS_Lat", "Longitude (deg)"), True),
        ("lng,speed,lat", ("lat", "lng"), True),
        ("time,X,Y", ("X", "Y"), False),
        ("z_m,y_m,x_m", ("x_m", "y_m", "z_m"), False),
        ("Northing,Easting,depth", ("Easting", "Northing"), False),
        ("id,lat_error,long_axis", ("lat_error", "long_axis"), False),
    ],
)
def test_coordinates_are_known_by_their_names(tmp_path, header, names, on_globe):
    (tmp_path / "a.csv").write_text(f"{header}\n1,2.5,3.5\n2,5.5,6.5\n3,1.5,2.5\n")
    points = read(tmp_path / "a.csv")
    assert (points.names, points.on_globe) == (names, on_globe)


def test_a_coordinate_may_count_like_a_row_number(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "".join(f"{i},{i * 0.3}\n" for i in range(40)))
    assert read(tmp_path / "a.csv").names == ("a", "b")


@pytest.mark.parametrize(
    "body", [TRACK, f"<rte>{FIXES.format('rtept')}</rte>", FIXES.format("wpt")]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_gpx_gives_tracks_routes_or_waypoints(tmp_path, body, encoding):
    (tmp_path / "a.gpx").write_text(f'<?xml version="1.0"?><gpx>{body}</gpx>', encoding)
    points = read(tmp_path / "a.gpx")
    assert (points.values.tolist(), points.tracks) == ([[1, 2], [3, 4]], None)


def test_gpx_tracks_of_one_name_stay_apart(tmp_path):
    (tmp_path / "a.gpx").write_text(f"<gpx>{TRACK}{TRACK}</gpx>", "utf-8")
    assert read(tmp_path / "a.gpx").tracks.to_list() == ["Zürich"] * 2 + ["Zürich_2"] * 2


def dots():
    pixels = np.zeros((40, 60), np.uint8)
    pixels[9:12, 19:22] = pixels[29:32, 49:52] = 200
    return Image.fromarray(pixels)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "CMYK", "I;16", "F"])
def test_a_picture_of_any_mode_gives_its_spots(tmp_path, mode):
    dots().convert(mode, dither=Image.Dither.NONE).save(tmp_path / "a.tif")
    np.testing.assert_allclose(read(tmp_path / "a.tif").values, [[20, 10], [50, 30]], atol=1e-3)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # orientation: shown a quarter turn clockwise
    dots().rotate(90, expand=True).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_allclose(read(tmp_path / "a.png").values, [[20, 10], [50, 30]], atol=1e-3)


def test_too_large_a_picture_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(image, "MOST_PIXELS", 100)
    dots().save(tmp_path / "a.png")
    with pytest.raises(InputError, match="100 pixels"):
        read(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.png", "text"), ("a.gpx", "<gpx><trk>"), ("a.gpx", "<gpx/>"), ("a.gpx", "")],
)
def test_a_damaged_or_empty_file_is_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_a_grey_tiff_is_turned_upright(tmp_path):
    dots().rotate(90, expand=True).save(tmp_path / "a.tif", tiffinfo={274: 6})
    np.testing.assert_allclose(read(tmp_path / "a.tif").values, [[20, 10], [50, 30]], atol=1e-3)


def test_transparent_pixels_make_no_spots(tmp_path):
    picture = dots().convert("RGBA")
    picture.paste((255, 255, 255, 0), (5, 25, 9, 29))
    picture.save(tmp_path / "a.png")
    np.testing.assert_allclose(read(tmp_path / "a.png").values, [[20, 10], [50, 30]], atol=1e-3)


@pytest.mark.parametrize(("others", "used"), [("50,8\n50,8.1", 2), ("0.1,0.1\n0.2,0.2", 3)])
def test_a_fix_at_zero_is_no_position_unless_the_track_is_there(tmp_path, others, used):
    (tmp_path / "a.csv").write_text(f"lat,lon\n0,0\n{others}\n")
    points = read(tmp_path / "a.csv")
    assert np.count_nonzero(points.weights) == points.notes.rows == used
