import numpy as np
import pytest

from examples.night_approach import degrees_between, find_runway, simulate


@pytest.mark.parametrize("seed", range(12))
def test_the_runway_is_found_among_false_lights(seed):
    picture, truth = simulate(seed)
    found = find_runway(picture)
    assert np.linalg.norm(found.vanishing_point - truth.vanishing_point) < 5
    assert max(map(degrees_between, found[1:], truth[1:])) < 1
