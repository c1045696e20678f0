import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.lines.bends import find_bend

U = [(0, 0), (0, 500), (120, 500), (120, 0)]
STRAIGHT = [(0, 0), (300, 400)]


def walk(corners, count, noise, seed=0):
    corners = np.array(corners, float)
    reached = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    steps = np.linspace(0, reached[-1], count)
    points = np.column_stack([np.interp(steps, reached, each) for each in corners.T])
    return points + np.random.default_rng(seed).normal(0, noise, points.shape)


def on_globe(points):
    return pl.DataFrame({"lat": 50 + points[:, 1] / 111_229, "lon": 8 + points[:, 0] / 71_696})


@pytest.mark.parametrize("count", [10, 60, 3000])
@pytest.mark.parametrize("noise", [0, 2, 40])
def test_a_noisy_line_is_not_bent_in_any_order_or_with_strays(count, noise):
    for seed in range(5):
        points, random = walk(STRAIGHT, count, noise, seed), np.random.default_rng(seed)
        assert find_bend(points) is None
        assert find_bend(random.permutation(points)) is None
        points[count // 2] = [-900, 700]
        assert find_bend(points) is None


@pytest.mark.parametrize("count", [30, 150, 5000])
def test_a_u_is_not_a_line_and_offers_its_legs(count):
    track = on_globe(walk(U, count, 1))
    result = cv.line(track)
    assert repr(result).startswith("This track is not a line")
    assert [section.title for section in result.worded_sections() if section.leads] == [
        "Answer",
        "Straight parts",
    ]
    assert [picture.name for picture in result.gallery.pictures] == ["parts"]
    (line,) = result.summary["lines"]
    first, *_, last = line["parts"]
    assert not line["is_straight"]
    assert (first["bearing"] + 180) % 360 == pytest.approx(180, abs=1)
    assert last["bearing"] == pytest.approx(180, abs=1)
    (alone,) = cv.line(track, rows=last["rows"]).summary["lines"]
    assert alone["is_straight"]
    exported = result.rows.filter(part=len(line["parts"]))["along", "across"]
    np.testing.assert_allclose(exported, cv.line(track, rows=last["rows"]).rows["along", "across"])
    assert alone["bearing"] == pytest.approx(last["bearing"])


def test_parts_are_numbered_by_the_rows_of_the_file_in_each_track():
    points = np.stack([walk(STRAIGHT, 100, 1), walk(U, 100, 1)], axis=1).reshape(-1, 2)
    table = pl.DataFrame({"x": points[:, 0], "y": points[:, 1], "trip": ["p", "q"] * 100})
    result = cv.line(table, by="trip", rows="21-200")
    straight, bent = result.summary["lines"]
    assert "Track q is not a line" in str(result)
    assert straight["is_straight"]
    assert bent["parts"][0]["rows"].startswith("22-")
    assert bent["parts"][-1]["rows"].endswith("-200")


def test_points_in_no_order_are_sent_to_the_search():
    points = np.random.default_rng(0).permutation(walk(U, 200, 1))
    assert "lines='auto'" in str(cv.line(pl.DataFrame(points, ["x", "y"])))


def test_only_a_journey_bends_by_doubling_back():
    points = walk([(0, 0), (300, 400), (30, 40)], 100, 1)
    assert find_bend(points) is None
    assert len(find_bend(points, is_journey=True).parts) == 2


def test_the_take_off_is_a_straight_part_of_the_flight(shared_data):
    (line,) = cv.line(shared_data / "flight" / "garmin_g1000.gpx").summary["lines"]
    longest = max(line["parts"], key=lambda part: part["length"])
    assert longest["bearing"] == pytest.approx(191.8, abs=1)
