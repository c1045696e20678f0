import numpy as np
import pytest
from scipy import stats

from covaria.core.covariance.tail import FLaw, contradiction, law_of_distances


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


def test_only_distances_of_another_law_contradict_it():
    codes, weights = np.arange(200) % 4, np.ones(200)
    law, fair = (
        FLaw(*np.outer([1, 50, 90], np.ones(4))),
        np.random.default_rng(0).f(50, 90, (300, 200)),
    )
    assert np.mean([contradiction(law, codes, each, weights) > 3 for each in fair]) < 0.02
    assert contradiction(law, codes, fair[0], 50 * weights) < 3
    for factors in (np.where(codes, 1, 1.3), 1e-3, 1e30):
        assert contradiction(law, codes, fair[0] * factors, weights) > 3
