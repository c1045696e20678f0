import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from covaria.core.errors import InputError
from covaria.lines.line import fit_line
from examples.footprints import FOOTPRINTS

DIAMOND = np.array([[-1, 0], [1, 0], [0, 1], [0, -1]])
VERTICAL = np.array([(7, y) for y in range(6)] + [(1, 2)])
ORIGINS = pytest.mark.parametrize(
    ("origin", "dtype"), [(0, np.float64), (0, np.int32), (4_500_000, np.float32)]
)


def test_footprints_give_the_worked_example():
    line = fit_line(FOOTPRINTS)
    assert_allclose(line.point, [1.91, 1.81])
    assert_allclose(np.abs(line.direction), [0.735179, 0.677873], atol=1e-6)
    assert_allclose(line.variances, [1.284028, 0.049083], atol=1e-6)
    rotated = line.rotate(FOOTPRINTS)
    assert_allclose(np.cov(rotated.T), np.diag(line.variances), atol=1e-12)
    assert_allclose(line.extent, [rotated[:, 0].min(), rotated[:, 0].max()])


def test_pearsons_points_give_the_published_line(shared_data):
    (file,) = (shared_data / "pearson").iterdir()
    line = fit_line(np.loadtxt(file, usecols=(1, 3)))
    slope = line.direction[1] / line.direction[0]
    assert slope == pytest.approx(-0.5455611975, abs=1e-9)
    assert line.point[1] - slope * line.point[0] == pytest.approx(5.7840437745, abs=1e-9)


@ORIGINS
def test_a_vertical_line_ignores_its_stray(origin, dtype):
    line = fit_line((VERTICAL + origin).astype(dtype), robust=True)
    assert line.inliers.tolist() == [True] * 6 + [False]
    assert_allclose(line.ends - origin, [[7, 0], [7, 5]], atol=1e-9)
    assert (line.straightness, line.angle_error) == (1, 0)


@ORIGINS
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("points", [np.full((4, 2), 3), DIAMOND])
def test_round_and_coincident_points_have_no_direction(points, robust, origin, dtype):
    points = (points + origin).astype(dtype)
    for line in fit_line(points, robust=robust), fit_line(np.stack([points] * 99), robust=robust):
        assert not line.has_direction.any()
        assert np.isnan(line.direction).all()
        assert np.isnan(line.angle_error).all()
        assert not line.straightness.any()


@pytest.mark.parametrize("points", [np.full((777, 3), 0.1), DIAMOND * 0.1 + [1e9, 0.3]])
def test_rounding_gives_no_direction(points):
    assert not fit_line(points).has_direction
    assert not fit_line(points[None]).has_direction[0]


@ORIGINS
@pytest.mark.parametrize("robust", [False, True])
def test_a_long_cloud_needs_memory_of_its_own_order(robust, origin, dtype):
    points = (np.arange(200_000)[:, None] * [1, 4, 8] + origin).astype(dtype)
    tracemalloc.start()
    line = fit_line(points, robust=robust)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(line.direction, np.array([1, 4, 8]) / 9, atol=1e-12)
    assert line.inliers.all()
    assert peak < 5 * points.size * 8


@pytest.mark.parametrize("d", [1, 2, 3, 7, 5000])
def test_the_direction_is_the_first_singular_vector_from_early_to_late(d):
    random = np.random.default_rng(d)
    points = np.arange(20)[:, None] * random.normal(size=d) + random.normal(size=(20, d))
    first = np.linalg.svd(points - points.mean(axis=0), full_matrices=False).Vh[0]
    first *= np.sign(first @ (points[-1] - points[0]))
    assert_allclose(fit_line(points).direction, first, atol=1e-10)
    assert_allclose(fit_line(points[::-1]).direction, -first, atol=1e-10)


def test_across_is_to_the_left():
    assert_allclose(fit_line([[0, 2], [0, 0]]).rotate([[3, 0]]), [[1, 3]])


def test_whole_weights_count_as_copies_and_their_scale_leaves_the_error_alone():
    weights = np.array([1, 0, 3, 2, 1, 5, 1, 0, 2, 1])
    line, copies = fit_line(FOOTPRINTS, weights), fit_line(FOOTPRINTS.repeat(weights, axis=0))
    for field in ("point", "direction", "variances", "extent"):
        assert_allclose(getattr(line, field), getattr(copies, field))
    assert fit_line(FOOTPRINTS, weights / 1000).angle_error == pytest.approx(line.angle_error)


@pytest.mark.parametrize("n", [10, 1000])
@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_the_interval_on_the_angle_covers_the_truth(n, noise):
    random = np.random.default_rng(n)
    angle = random.uniform(0, 2 * np.pi, 3000)
    truth = np.column_stack([np.cos(angle), np.sin(angle)])
    lines = fit_line(
        np.linspace(-1, 1, n)[:, None] * truth[:, None] + random.normal(0, noise, (3000, n, 2))
    )
    missed_by = np.arccos(np.vecdot(lines.direction, truth).clip(-1, 1))
    assert 0.93 < np.mean(missed_by < stats.t.ppf(0.975, n - 2) * lines.angle_error) < 0.97


def assert_same_line(lines, index, alone):
    for field in ("point", "direction", "variances", "extent", "count", "angle_error"):
        assert_allclose(getattr(lines, field)[index], getattr(alone, field), atol=1e-9)


@pytest.mark.parametrize("shape", [(150, 9, 2), (150, 9, 3), (4, 200, 2), (5, 12, 6)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("robust", [False, True])
def test_a_track_has_the_same_line_alone_and_in_a_stack(shape, weighted, robust):
    random = np.random.default_rng(0)
    tracks = random.normal(size=shape).cumsum(axis=1) + 1000
    weights = random.integers(0, 9, shape[:2]) / 4 if weighted else [None] * shape[0]
    lines = fit_line(tracks, weights if weighted else None, robust)
    for index in range(0, shape[0], 1 + shape[0] // 20):
        alone = fit_line(tracks[index], weights[index], robust)
        assert_same_line(lines, index, alone)
        assert (lines.inliers[index] == alone.inliers).all()
        assert_allclose(lines.rotate(tracks)[index, :, 0], alone.rotate(tracks[index])[:, 0])


@pytest.mark.parametrize("robust", [False, True])
def test_labelled_tracks_may_differ_in_length_and_be_interleaved(robust):
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(400, 2)) * [9, 1], random.choice(list("zyxwvutsrq"), 400)
    lines = fit_line(points, robust=robust, by=labels)
    assert lines.tracks.tolist() == list("qrstuvwxyz")
    for index, label in enumerate(lines.tracks):
        own = labels == label
        alone = fit_line(points[own], robust=robust)
        assert_same_line(lines, index, alone)
        assert_allclose(lines.rotate(points)[own], alone.rotate(points[own]), atol=1e-9)


@pytest.mark.parametrize("robust", [False, True])
def test_degenerate_tracks_do_not_fail_the_rest(robust):
    good = np.arange(8.0).reshape(4, 2)
    tracks = np.stack([good, np.ones((4, 2)), DIAMOND, good * np.nan, good, good])
    weights = np.ones((6, 4))
    weights[4] = 0
    expected = [True, False, False, False, False, True]
    assert fit_line(tracks, weights, robust).has_direction.tolist() == expected
    lone = fit_line([[0, 0], [1, 1], [5, 5]], robust=robust, by=[1, 1, 2])
    assert lone.has_direction.tolist() == [True, False]


def test_a_gap_of_no_weight_is_harmless():
    points, weights = np.array([[0, 0], [np.nan, 1], [3, 4]]), [1, 0, 1]
    assert_allclose(fit_line(points, weights).direction, [0.6, 0.8])
    assert_allclose(fit_line(points[None], weights).direction, [[0.6, 0.8]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_read_and_its_gap_named(frame):
    assert_allclose(fit_line(frame({"x": [0, 3], "y": [0, 4]})).direction, [0.6, 0.8])
    with pytest.raises(InputError, match="row 1, column 'y'"):
        fit_line(frame({"x": [0, 1, 2], "y": [0.0, np.nan, 1.0]}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[[1, 2]]], "at least 2 points"),
        ([DIAMOND, [0, 0, 0, 1]], "weight above 0"),
        ([DIAMOND, [1, -1, 1, 1]], "Row 1"),
        ([np.ones((3, 1, 2))], "at least 2 points"),
        ([np.ones((3, 4, 2)), np.ones(3)], "shape"),
        ([[DIAMOND, DIAMOND[:3]]], "`by`"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_line(*arguments)
