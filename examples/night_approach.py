"""A drone lands at night: find the runway's edge rows, centre line and vanishing point.

python examples/night_approach.py                  one approach
python examples/night_approach.py --save night.png and keep its picture
python examples/night_approach.py --frames 200     accuracy and speed over many
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from PIL import Image

from covaria import find_lines, find_spots

WIDTH, HEIGHT, FOCAL = 1280, 720, 1100  # pixels
RUNWAY_WIDTH, RUNWAY_LENGTH, LIGHT_SPACING = 30, 600, 30  # metres
FALSE_SHARE = 0.3


class Runway(NamedTuple):
    """The vanishing point in pixels, and unit vectors from it down the edges and the middle."""

    vanishing_point: np.ndarray
    left: np.ndarray
    right: np.ndarray
    centre: np.ndarray


def unit(vector):
    return vector / np.linalg.norm(vector)


def camera(random):
    """A function from (metres right of the centre line, metres along it) to pixels."""
    position = np.array(
        [random.uniform(-15, 15), -random.uniform(20, 45), -random.uniform(80, 160)]
    )
    yaw, pitch, roll = np.radians(random.uniform([-8, 3, -10], [8, 9, 10]))
    turn = np.eye(3)
    for (first, second), angle in zip([(0, 2), (1, 2), (0, 1)], [yaw, pitch, roll], strict=True):
        step = np.eye(3)
        step[first, first] = step[second, second] = np.cos(angle)
        step[first, second], step[second, first] = -np.sin(angle), np.sin(angle)
        turn = step @ turn

    def project(right, along):
        ground = np.stack(np.broadcast_arrays(right, 0.0, along), axis=-1)
        seen = (ground - position) @ turn.T
        return FOCAL * seen[..., :2] / seen[..., 2:] + [WIDTH / 2, HEIGHT / 2]

    return project


def simulate(seed):
    """A noisy picture from a random place on the approach, and the runway that it shows."""
    random = np.random.default_rng(seed)
    project = camera(random)
    along = np.arange(0, RUNWAY_LENGTH + 1, LIGHT_SPACING)
    edges = RUNWAY_WIDTH / 2 * np.array([-1, 1])
    lights = np.concatenate([project(edge, along) for edge in edges])
    lights += random.normal(0, 0.5, lights.shape)
    false_count = round(len(lights) * FALSE_SHARE / (1 - FALSE_SHARE))
    lights = np.concatenate([lights, random.uniform(0, [WIDTH, HEIGHT], (false_count, 2))])

    across, down = (
        np.exp(-0.5 * ((np.arange(size) - lights[:, [axis]]) / 1.2) ** 2).round(6)
        for axis, size in enumerate([WIDTH, HEIGHT])
    )
    haze = np.linspace(45, 15, HEIGHT)[:, None]
    picture = haze + (down.T * random.uniform(70, 230, len(lights))) @ across
    picture += 8 * random.standard_normal(picture.shape, dtype=np.float32)

    horizon = project(0.0, 1e12)
    rays = [unit(project(right, 0.0) - horizon) for right in [*edges, 0.0]]
    return picture.clip(0, 255).astype(np.uint8), Runway(horizon, *rays)


def find_runway(picture):
    """The runway in the picture, or None if there are not two rows of lights."""
    spots = find_spots(picture)
    rows = find_lines(spots, max_lines=2)
    if len(rows) < 2:
        return None
    first, second = rows
    directions = np.column_stack([first.direction, -second.direction])
    meeting = (
        first.point
        + np.linalg.lstsq(directions, second.point - first.point)[0][0] * first.direction
    )
    left, right = sorted(
        (row_vector(row, spots, meeting) for row in rows), key=lambda v: unit(v)[0]
    )
    return Runway(meeting, unit(left), unit(right), unit(left + right))


def row_vector(row, spots, vanishing_point):
    """From the vanishing point to where the row is one light spacing in front of the camera.

    In perspective the centre line does not halve the angle between the edges. It halves the gap
    between their points at equal depth, and a light's depth goes as 1 / its distance from the
    vanishing point.
    """
    ray = row.direction * np.sign((row.point - vanishing_point) @ row.direction)
    nearest = np.sort((spots[row.inliers] - vanishing_point) @ ray)[::-1][:10]
    steps = np.diff(1 / nearest)
    usual = np.quantile(steps, 0.5, method="lower")
    # A step to a false light, or past a missed one, is left out. Far steps are the least exact.
    weights = (np.abs(steps / usual - 1) < 0.25) * nearest[1:] ** 2
    return ray / np.average(steps, weights=weights)


def degrees_between(found, true):
    return np.degrees(np.arccos(np.clip(found @ true, -1, 1)))


def show_one(seed, save):
    picture, truth = simulate(seed)
    if save:
        Image.fromarray(picture).save(save)
    found = find_runway(picture)
    if found is None:
        raise SystemExit("No runway found.")
    print(
        "vanishing point:", found.vanishing_point.round(1), "true:", truth.vanishing_point.round(1)
    )
    for name, ray, true in zip(
        ["left edge", "right edge", "centre line"], found[1:], truth[1:], strict=True
    ):
        slant, error = np.degrees(np.arctan2(*ray)), degrees_between(ray, true)
        print(f"{name}: {slant:+.2f} degrees from straight down, off by {error:.2f}")


def trial(seed):
    """The centre line's error in degrees, and the seconds from picture to runway."""
    picture, truth = simulate(seed)
    start = time.perf_counter()
    found = find_runway(picture)
    seconds = time.perf_counter() - start
    return np.inf if found is None else degrees_between(found.centre, truth.centre), seconds


def show_many(seed, frames):
    trial(seed)  # the first call loads SciPy
    errors, seconds = np.transpose([trial(seed + frame) for frame in range(frames)])
    print(f"centre line within 1 degree: {(errors < 1).sum()} of {frames}")
    print(f"median error: {np.median(errors):.2f} degrees")
    print(f"{1 / seconds.mean():.0f} frames a second at {WIDTH} x {HEIGHT}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--frames", type=int, default=1)
    parser.add_argument("--save", metavar="PICTURE")
    options = parser.parse_args()
    if options.frames > 1:
        show_many(options.seed, options.frames)
    else:
        show_one(options.seed, options.save)
