import numpy as np
import pytest

from covaria.lines.line import fit_line
from examples.footprints import FOOTPRINTS

STRAYS = {
    "scattered": lambda random, shape: random.uniform(-50, 50, shape),
    "scattered widely": lambda random, shape: random.uniform(-5000, 5000, shape),
    "a clump": lambda random, shape: random.normal(30, 0.5, shape),
    "a near clump": lambda random, shape: random.normal(8, 0.5, shape),
    "a far clump": lambda random, shape: random.normal(1e6, 0.5, shape),
    "a stuck fix": lambda random, shape: np.full(shape, 30.0),
    "two clumps": lambda random, shape: random.normal(
        np.resize([30, -40], shape[1])[:, None], 0.5, shape
    ),
}


def along_x(random, shape):
    tracks = random.normal(0, 0.5, shape)
    tracks[..., 0] += random.uniform(-50, 50, shape[:2])
    return tracks


@pytest.mark.parametrize("strays", STRAYS)
@pytest.mark.parametrize("shape", [(20, 100, 2), (20, 100, 3), (2, 10_000, 2)])
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_up_to_half_of_the_points_may_be_strays(strays, shape, share):
    random = np.random.default_rng(0)
    tracks, count = along_x(random, shape), int(share * shape[1])
    tracks[:, :count] = STRAYS[strays](random, tracks[:, :count].shape)
    lines = fit_line(tracks, robust=True)
    assert np.abs(lines.direction[:, 0]).min() > np.cos(np.radians(1))
    assert lines.inliers[:, count:].mean() > 0.98
    assert lines.inliers[:, :count].mean() < 0.06


@pytest.mark.parametrize("n", [8, 30, 1000])
def test_clean_tracks_keep_nearly_all_their_points(n):
    tracks = along_x(np.random.default_rng(0), (100, n, 2))
    assert fit_line(tracks, robust=True).inliers.mean() > 0.96


def test_no_footprint_is_a_stray():
    assert fit_line(FOOTPRINTS, robust=True).inliers.all()


def test_a_long_halt_does_not_hide_the_line():
    halt, drive = np.zeros((30, 2)), np.arange(1, 21)[:, None] * [3, 4]
    line = fit_line(np.concatenate([halt, drive, [[50, 0]]]), robust=True)
    np.testing.assert_allclose(line.direction, [0.6, 0.8])
    assert line.count == 50


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_inliers_are_the_same_every_time_and_in_any_unit(unit):
    random = np.random.default_rng(0)
    points = np.concatenate([along_x(random, (1, 3000, 2))[0], random.uniform(-50, 50, (2000, 2))])
    assert (
        fit_line(points * unit, robust=True).inliers == fit_line(points, robust=True).inliers
    ).all()


def test_a_stray_is_found_among_more_coordinates_than_points():
    points = along_x(np.random.default_rng(0), (1, 20, 300))[0] * np.r_[100, np.ones(299)]
    points[3] += 40
    assert np.flatnonzero(~fit_line(points, robust=True).inliers).tolist() == [3]
