import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from covaria import InputError
from covaria.core.arrays.rows import Rows
from covaria.models.two_level import CompareMethod, HeldOutRatios, calibration


def items(counts, seed, spread=3.0, width=3):
    """Correlated readings of items with so many each, and the item of each reading."""
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    means = spread * random.normal(size=(len(counts), width))
    noise = random.normal(size=(len(owners), width)) @ np.triu(np.ones((width, width))) / 2
    return 100 + means[owners] + noise, owners


def new_pairs(model, values, owners, readings):
    """The ratios of new items, each split into its first so many readings and the rest."""
    places = np.arange(len(owners)) - owners.searchsorted(owners)
    ratios = model.log10_ratios(values, 2 * owners + (places >= readings))[::2, 1::2]
    return HeldOutRatios(ratios.diagonal(), ratios[~np.eye(len(ratios), dtype=bool)])


def test_the_uncalibrated_ratio_is_that_of_the_two_level_model():
    counts = np.tile([2, 3, 5], 15)
    values, owners = items(counts, 0)
    means = np.array([values[owners == item].mean(axis=0) for item in range(len(counts))])
    residuals = values - means[owners]
    within = residuals.T @ residuals / (len(values) - len(counts))
    between = np.cov(means.T) - within * np.mean(1 / counts)

    def log_density(readings):
        """Of all the readings of one source together."""
        count = len(readings)
        covariance = np.kron(np.eye(count), within) + np.kron(np.ones((count, count)), between)
        law = multivariate_normal(np.tile(means.mean(axis=0), count), covariance)
        return law.logpdf(readings.ravel())

    new, whose = items([1, 4, 2, 4], 1, spread=1)
    found = CompareMethod().fit_rows(Rows.of(values, owners)).uncalibrated(new, whose)
    for first, second in np.argwhere(~np.eye(4, dtype=bool)):
        one, other = new[whose == first], new[whose == second]
        direct = log_density(np.vstack([one, other])) - log_density(one) - log_density(other)
        assert found[first, second] == pytest.approx(direct / np.log(10))


def test_the_calibration_is_a_balanced_logistic_regression():
    random = np.random.default_rng(0)
    is_same = random.random(40_000) < 0.2
    features = random.normal(size=(40_000, 2)) + np.outer(is_same, [1.5, -0.5])
    peer = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-8).fit(features, is_same)
    ours = calibration(np.column_stack([features, np.ones(40_000)]), is_same) * np.log(10)
    assert ours == pytest.approx([*peer.coef_[0], *peer.intercept_], rel=0.005)


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: np.exp((x - 100) / 3)])
@pytest.mark.parametrize("readings", [1, 3])
def test_new_items_get_the_stated_cost_and_calibrated_ratios(shape, readings):
    values, owners = items([6] * 300, 0)
    model = CompareMethod().fit_rows(Rows.of(shape(values), owners))
    values, owners = items([2 * readings] * 600, 1)
    new = new_pairs(model, shape(values), owners, readings)
    assert new.cllr == pytest.approx(model.validation(readings).cllr, abs=0.04)
    assert new.cllr < 0.25
    # A true likelihood ratio reaches k for at most one in k of the pairs of different sources.
    assert (new.different >= 1).mean() < 1 / 10
    assert (new.same <= -1).mean() < 1 / 10


def test_ratios_are_symmetric_and_bounded_by_the_items():
    model = CompareMethod().fit_rows(Rows.of(*items([4] * 20, 0, spread=1000)))
    ratios = model.log10_ratios(*items([1, 2, 3, 9, 2], 1, spread=1000))
    assert ratios == pytest.approx(ratios.T, abs=1e-4)
    assert np.abs(ratios).max() == pytest.approx(np.log10(20))
    assert (ratios[np.triu_indices(5, 1)] < 0).all()


def test_far_out_items_are_not_alike():
    values, owners = items([4] * 100, 0)
    model = CompareMethod().fit_rows(Rows.of(np.exp((values - 100) / 3), owners))
    assert model.model.quantiles is not None
    far = np.repeat([[100.0, 200, 100], [300, 100, 500]], 2, axis=0)
    for size in (1, 1e35):
        assert model.log10_ratios(far * size, np.array([0, 0, 1, 1]))[0, 1] < 0


def test_noise_proves_nothing():
    model = CompareMethod().fit_rows(Rows.of(*items([4] * 60, 0, spread=0)))
    assert 0.95 < model.validation(2).cllr < 1.1


def test_too_few_items_are_refused():
    with pytest.raises(InputError, match=r"at least 10 items with 2 or more .* and has 9"):
        CompareMethod().fit_rows(Rows.of(*items([2] * 9 + [1] * 5, 0)))
