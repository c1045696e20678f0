import numpy as np
import pytest

from covaria.core.errors import InputError
from covaria.lines.search import find_lines

NO_LINES = {
    "a few": lambda random: random.uniform(0, 100, (15, 2)),
    "even": lambda random: random.uniform(0, [1280, 720], (300, 2)),
    "whole numbers": lambda random: random.integers(0, 60, (300, 2)),
    "an oval cloud": lambda random: random.normal(0, [3, 1], (300, 2)),
    "in space": lambda random: random.uniform(0, 100, (200, 3)),
    "clumps": lambda random: np.concatenate(
        [
            random.uniform(0, 100, (60, 2)),
            random.normal(random.uniform(0, 100, (5, 2)).repeat(20, 0), 0.5),
        ]
    ),
    "one place": lambda random: np.ones((9, 2)),
    "too few": lambda random: np.eye(2),
}


def row(random, start, end, count, noise=0.3):
    points = start + random.random((count, 1)) * np.subtract(end, start)
    return random.normal(points, noise)


def scene(d, seed=0, times=1):
    random = np.random.default_rng(seed)
    ends = np.array(
        [[[0, 10, 0], [100, 40, 50]], [[50, 0, 90], [50, 100, 0]], [[0, 90, 30], [90, 20, 30]]]
    )[..., :d]
    rows = [
        row(random, *pair, times * count) for pair, count in zip(ends, [80, 50, 30], strict=True)
    ]
    steps = ends[:, 1] - ends[:, 0]
    clutter = random.uniform(0, 100, (times * 120, d))
    return np.concatenate([*rows, clutter]), steps / np.linalg.norm(steps, axis=1)[:, None]


@pytest.mark.parametrize("kind", NO_LINES)
def test_noise_has_no_lines(kind):
    for seed in range(6):
        assert find_lines(NO_LINES[kind](np.random.default_rng(seed))) == []


@pytest.mark.parametrize(("d", "times"), [(2, 1), (3, 1), (2, 100)])
@pytest.mark.parametrize("tolerance", [None, 1.2])
def test_crossing_lines_are_counted_and_ranked(d, times, tolerance):
    points, directions = scene(d, times=times)
    lines = find_lines(points, tolerance=tolerance)
    assert len(lines) == 3
    for line, direction in zip(lines, directions, strict=True):
        assert abs(line.direction @ direction) > np.cos(np.radians(0.5))
    assert lines[0].inliers[: 80 * times].mean() > 0.9
    assert np.sum([line.inliers for line in lines], axis=0).max() == 1


def test_close_parallel_rows_stay_apart():
    random = np.random.default_rng(0)
    rows = [row(random, [0, y], [1000, y], 40, noise=0.2) for y in (0, 5, 10)]
    heights = sorted(line.point[1] for line in find_lines(np.concatenate(rows)))
    np.testing.assert_allclose(heights, [0, 5, 10], atol=0.2)


def test_heavy_tails_are_not_a_second_line():
    random = np.random.default_rng(0)
    points = np.column_stack([random.uniform(0, 1000, 5000), random.standard_t(3, 5000)])
    assert len(find_lines(points)) == 1


def test_the_best_lines_are_the_same_every_time_and_in_any_frame():
    points = scene(2)[0]
    best = find_lines(points)[:2]
    for moved in (points, points * 1e-9, points + 5e6):
        for line, same in zip(best, find_lines(moved, max_lines=2), strict=True):
            assert (line.inliers == same.inliers).all()


def test_an_exact_line_on_the_map_is_found():
    points = np.array([(7, y) for y in range(6)] + [(1, 2)], dtype=np.float32) + 4_500_000
    (line,) = find_lines(points)
    assert line.inliers.tolist() == [True] * 6 + [False]


@pytest.mark.parametrize("options", [{"max_lines": 0}, {"tolerance": 0}, {"tolerance": np.nan}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        find_lines(np.eye(2), **options)


def test_markers_seen_many_times_still_make_their_rows():
    random = np.random.default_rng(0)
    markers = random.normal([(x, y) for x in range(0, 100, 9) for y in (20, 50)], 0.2)
    assert [line.count for line in find_lines(markers.repeat(5, axis=0))] == [60, 60]
