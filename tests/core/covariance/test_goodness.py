import numpy as np

from covaria.core.covariance.law import is_contradicted
from covaria.core.covariance.tail import Law


def test_only_distances_of_another_law_contradict_it():
    codes, weights = np.arange(200) % 4, np.ones(200)
    law = Law(*np.outer([1, 50, 90], np.ones(4)))
    fair = np.random.default_rng(0).f(50, 90, (300, 200))
    assert np.mean([is_contradicted(law, codes, each, weights) for each in fair]) < 0.02
    assert not is_contradicted(law, codes, fair[0], 50 * weights)
    for factors in (np.where(codes, 1, 1.3), 1e-3, 1e30):
        assert is_contradicted(law, codes, fair[0] * factors, weights)
