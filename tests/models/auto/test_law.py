import numpy as np
import pytest

from covaria.models.auto.law import fitted_law


@pytest.mark.parametrize("freedom", [4, 20, 10_000])
def test_new_distances_fall_beyond_the_limits_about_as_often_as_stated(freedom):
    codes, beyond = np.arange(240) % 3, []
    for random in map(np.random.default_rng, range(10)):
        fitted, new = (random.f(8, freedom, (size, 3)) * [1, 3, 9] for size in (80, 2000))
        law = fitted_law(np.log(fitted.ravel()), codes, 3, 8, least_share=0.0)
        beyond.append([(new > law.limits(level)).mean() for level in (0.01, 0.05)])
    rare, common = np.mean(beyond, axis=0)
    assert 0.004 < rare < 0.02
    assert 0.03 < common < 0.08
