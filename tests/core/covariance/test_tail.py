import numpy as np
import pytest
from scipy import stats

from covaria.core.covariance.tail import contradiction, law_of_distances


@pytest.mark.parametrize("law", [stats.chi2(2), stats.chi2(200), stats.f(30, 4), stats.lognorm(1)])
def test_a_law_from_distances_alone_holds_its_rates(law):
    random, codes, rates = np.random.default_rng(0), np.arange(400) % 2, []
    scales = np.array([1, 30])
    for _ in range(20):
        fitted = law_of_distances(codes, law.rvs(400, random_state=random) * scales[codes], 2)
        rates.append([law.sf(fitted.limits(level) / scales) / level for level in (0.05, 0.01)])
    assert np.all(np.abs(np.log(np.mean(rates, axis=0))) < np.log(2))


def test_two_wild_rows_do_not_hide_a_stranger():
    distances = np.random.default_rng(0).chisquare(5, 60)
    distances[:2] = 1e4
    assert law_of_distances(np.zeros(60, int), distances, 1).limits(0.01)[0] < 40


def test_only_typicalities_that_are_not_uniform_contradict_their_law():
    random, codes, weights = np.random.default_rng(0), np.arange(200) % 4, np.ones(200)
    uniform = random.random((300, 200))
    assert np.mean([contradiction(each, codes, weights) > 3 for each in uniform]) < 0.02
    assert contradiction(uniform[0], codes, 50 * weights) < 3
    assert contradiction(uniform[0] ** np.where(codes, 1, 3), codes, weights) > 3
