import numpy as np
import pytest

from covaria.core.errors import InputError
from covaria.lines.spots import find_spots

CENTRES = np.array([[40.3, 20.6], [250.5, 90.0], [120.8, 170.2]])
Y, X = np.mgrid[:200, :300]


def lights(size):
    return sum(np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * size**2)) for x, y in CENTRES)


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize(("haze", "noise"), [(0, 0), (0, 6), (0.3, 0), (0.3, 6)])
def test_centres_are_found_to_a_fraction_of_a_pixel(size, haze, noise):
    picture = np.random.default_rng(0).normal(150 * lights(size) + haze * X, noise)
    np.testing.assert_allclose(find_spots(picture.clip(0, 255).astype(np.uint8)), CENTRES, atol=0.3)


def test_a_blue_light_counts():
    picture = lights(2)[..., None] * [0, 0, 1]
    np.testing.assert_allclose(find_spots(picture), CENTRES, atol=0.1)


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (77, 0), (77, 9), (0, 9), (9, 0.3)])
def test_an_empty_picture_has_no_spots(level, noise):
    picture = np.random.default_rng(0).normal(level, noise, (200, 300)).round().clip(0, 255)
    assert find_spots(picture).shape == (0, 2)


@pytest.mark.parametrize("picture", [np.ones(9), np.ones((2, 9)), np.full((9, 9), np.nan)])
def test_what_is_no_picture_is_refused(picture):
    with pytest.raises(InputError, match="picture"):
        find_spots(picture)
