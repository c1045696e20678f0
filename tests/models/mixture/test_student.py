import numpy as np
from scipy import stats

from covaria.models.mixture import student
from covaria.models.mixture.points import SearchPoints
from covaria.models.mixture.separation import depth_between
from tests.samples import close


def test_a_row_is_scored_as_a_refit_without_it_would_score_it(monkeypatch):
    monkeypatch.setattr(student, "POOLED_ROWS", 0)
    values = np.random.default_rng(0).normal(size=(40, 3)) @ np.triu(np.ones((3, 3)))
    ones = np.ones((1, 40))
    logs = student._held_out(SearchPoints(values), ones, ones)[2][0]
    for row, found in enumerate(logs):
        rest = np.delete(values, row, axis=0)
        law = stats.multivariate_t(rest.mean(0), np.cov(rest.T) * 40 / 39, df=student.FREEDOM)
        close(found, law.logpdf(values[row]) + np.log(39 / 40), 1e-3)


def test_the_prior_fades_as_rows_are_added():
    own = np.array([np.diag([1.0, 4]), [[2, 1], [1, 2]]])
    errors = []
    for size in (10.0, 1e6):
        covariances = student.regularised(np.array([size, size]), own * (size - 1))[0]
        errors.append(np.abs(covariances - own).max())
    assert errors[0] > 0.3
    assert errors[1] < 1e-4


def test_cutting_one_cloud_in_two_leaves_no_valley():
    random = np.random.default_rng(0)
    for cloud in (stats.norm(), stats.uniform(), stats.lognorm(1), stats.t(2)):
        values = np.sort(cloud.rvs(2000, random_state=random))
        assert max(depth_between(values[:cut], values[cut:]) for cut in (100, 1000, 1900)) < 2.8


def test_a_small_group_is_parted_from_a_large_one():
    random = np.random.default_rng(0)
    assert depth_between(np.sort(random.normal(size=500)), np.sort(random.normal(10, 1, 10))) > 3.5
