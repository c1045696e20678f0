import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t, truncnorm

from benchmarks.mixtures import blends
from covaria import InputError
from covaria.core.arrays.rows import Rows
from covaria.models.unmixing.model import UnmixMethod
from covaria.models.unmixing.posterior import positive_moments, prior_draws, propagated


def study(count, width, noise=0.15, rows=30, seed=0):
    """Lognormal sources; mixtures of new rows; their shares; and new rows of each source.

    The first 300 mixtures are of all sources, and the other 300 of two.
    """
    random = np.random.default_rng(seed)
    centres = random.lognormal(3, 0.5, (count, 1, width))
    known, new = (centres * random.lognormal(0, noise, (count, n, width)) for n in (rows, 600))
    truth = blends(random, count, 300)
    references = Rows.of(known.reshape(-1, width), np.repeat(np.arange(count), rows))
    return references, np.einsum("nk,knd->nd", truth, new), truth, new


def holds(found, truth):
    return (found.low <= truth) & (truth <= found.high)


def coverage(found, truth):
    """For the sources that are present."""
    return holds(found, truth)[np.broadcast_to(truth, found.low.shape) > 0].mean()


@given(st.integers(2, 4), st.floats(0, 5), st.integers(0, 1000))
def test_expectation_propagation_agrees_with_weighted_even_draws(count, distance, seed):
    random = np.random.default_rng(seed)
    means = distance * random.normal(size=(count, 5))
    offsets = means - random.dirichlet(np.ones(count)) @ means + random.normal(size=5)
    draws = random.dirichlet(np.ones(count), 40_000)
    squares = ((draws @ offsets) ** 2).sum(axis=1)
    weights = np.exp((squares.min() - squares) / 2)
    mean = np.average(draws, axis=0, weights=weights)
    deviation = np.sqrt(np.average((draws - mean) ** 2, axis=0, weights=weights))
    found = propagated((offsets @ offsets.T)[None], np.zeros(count), noise=1, sparse=False)
    assert found.means[0] == pytest.approx(mean, abs=0.015)
    assert found.deviations[0] == pytest.approx(deviation, rel=0.2)


def test_the_prior_has_blends_of_one_two_and_all_sources():
    draws = prior_draws(4, False)
    sizes = np.bincount((draws > 0).sum(axis=1)) / len(draws)
    assert sizes == pytest.approx([0, 0.1, 0.3, 0.4 / 3, 0.4 + 0.2 / 3], abs=0.005)
    assert draws.mean(axis=0) == pytest.approx(0.25, abs=0.005)


def brute_force(means, covariances, contents, mixture):
    """The posterior medians of three shares, on a grid over the corners, edges and inside."""
    steps = (np.arange(60) + 0.5) / 60
    inside = np.array([(a, b, 1 - a - b) for a in steps for b in steps if a + b < 0.999])
    edge = np.column_stack([steps, 1 - steps, 0 * steps])
    parts = np.eye(3), np.vstack([np.roll(edge, turn, axis=1) for turn in range(3)]), inside
    grid = np.vstack(parts)
    weights = np.repeat([0.1, 0.3, 0.6] / np.array([*map(len, parts)]), [*map(len, parts)])
    for at, shares in enumerate(grid):
        own = shares[:, None] * contents / (shares @ contents)
        covariance = np.einsum("ki,kij,kj->ij", own, covariances, own)
        weights[at] *= multivariate_t.pdf(mixture, (own * means).sum(axis=0), covariance, df=5)
    return np.quantile(grid, 0.5, axis=0, weights=weights, method="inverted_cdf")


@pytest.mark.parametrize("independent", [True, False])
def test_with_contents_the_shares_are_those_of_brute_force(independent):
    means = np.array([[-14, 6, 40], [-28, 3, 25], [-20, 13, 30]])
    contents = np.array([[0.3, 0.02, 1], [0.45, 0.01, 1], [0.4, 0.06, 1]])
    deviations = np.array([[0.5, 1.2, 3], [1.1, 0.6, 2], [0.8, 0.8, 5]])
    covariances = deviations[:, None] ** 2 * np.eye(3)
    if not independent:
        covariances[:] = [[0.6, 0.3, 1], [0.3, 0.8, 0], [1, 0, 9]]
    noise = np.random.default_rng(0).normal(size=(3, 400, 3))
    rows = means[:, None] + (noise - noise.mean(1)[:, None]) @ np.linalg.cholesky(covariances).mT
    values = np.column_stack([rows.reshape(-1, 3), contents[:, :2].repeat(400, axis=0)])
    references = Rows.of(values, np.arange(1200) // 400)
    model = UnmixMethod(independent, ratios=(0, 1)).fit_rows(references)
    for shares in ([0.5, 0.3, 0.2], [0.2, 0.4, 0.4], [0.3, 0.7, 0]):
        mixture = np.average(means, axis=0, weights=np.c_[shares] * contents)
        found = model.unmix(mixture[None])
        expected = brute_force(means, covariances, contents, mixture)
        assert found.shares[0] == pytest.approx(expected, abs=0.02)
        assert holds(found, shares).all()


@pytest.mark.parametrize("noise", [0.3, 1e-4])
def test_contents_that_vary_keep_the_rate(noise):
    random, truth = np.random.default_rng(0), blends(np.random.default_rng(1), 3, 300)
    ratios = random.normal(-25, 4, (3, 1, 3)) + random.normal(0, noise, (3, 640, 3))
    contents = np.array([1, 4, 10])[:, None, None] * random.lognormal(0, noise, (3, 640, 1))
    values = np.dstack([ratios, contents.repeat(3, axis=2)])[:, :40].reshape(-1, 6)
    references = Rows.of(values, np.arange(120) // 40)
    model = UnmixMethod(ratios=(0, 1, 2)).fit_rows(references)
    weights = truth.T[..., None] * contents[:, 40:]
    found = model.unmix((weights * ratios[:, 40:]).sum(axis=0) / weights.sum(axis=0))
    assert 0.84 < coverage(found, truth) < 0.96
    assert np.abs(found.shares - truth).mean() < 2 * noise


@pytest.mark.parametrize(
    ("count", "width", "noise", "most_error"),
    [
        (2, 1, 0.05, 0.2),
        (3, 10, 0.15, 0.05),
        (10, 30, 0.15, 0.025),
        (10, 30, 1e-5, 1e-5),  # A posterior too sharp for any draws.
        (6, 2, 0.1, 0.12),  # More sources than the columns can part.
        (3, 300, 0.3, 0.02),
    ],
)
def test_new_mixtures_get_the_stated_error_and_coverage(count, width, noise, most_error):
    references, mixtures, truth, _ = study(count, width, noise)
    model = UnmixMethod().fit_rows(references)
    found = model.unmix(mixtures)
    error = np.abs(found.shares - truth).mean()
    assert error < most_error
    assert model.test.errors.mean() == pytest.approx(error, rel=0.25)
    assert 0.84 < coverage(found, truth) < 0.98
    assert holds(found, truth)[truth > 0.5].mean() > 0.82
    assert found.shares.sum(axis=1) == pytest.approx(1)
    assert ((found.low >= 0) & (found.low <= found.shares) & (found.shares <= found.high)).all()
    assert (found.typicality < 0.01).mean() < 0.03


def test_a_sample_of_one_source_fits_and_a_missing_source_does_not():
    references, _, _, new = study(4, 12)
    model = UnmixMethod().fit_rows(references.among(np.arange(3)))
    pure = model.unmix(new[0])
    assert (pure.typicality < 0.01).mean() < 0.04
    assert coverage(pure, np.eye(3)[0]) > 0.75
    assert (model.unmix((new[0] + new[3]) / 2).typicality < 0.01).mean() > 0.9
    assert not model.are_mixed(new[:3].reshape(-1, 12), 0.01).any()
    assert model.are_mixed(0.4 * new[0, :20] + 0.6 * new[1, :20], 0.01).mean() > 0.8


def test_an_absent_source_gets_no_share():
    references, mixtures, truth, _ = study(6, 20, noise=0.05)
    found = UnmixMethod().fit_rows(references).unmix(mixtures)
    assert np.median(found.shares[truth == 0]) < 0.001
    assert (found.high[truth == 0] < 0.05).mean() > 0.9
    assert (truth[found.high < 0.05] < 0.05).mean() > 0.97


def test_the_mean_of_many_mixtures_has_narrower_intervals_that_hold():
    held, widths = [], []
    for seed in range(8):
        references, _, truth, new = study(3, 6, seed=seed)
        means = np.einsum("nk,knd->nd", truth[:20], new.reshape(3, 20, 30, 6).mean(axis=2))
        model = UnmixMethod().fit_rows(references)
        one, many = model.unmix(means), model.of_means(30).unmix(means)
        held.append(coverage(many, truth[:20]))
        widths.append((many.high - many.low).mean() / (one.high - one.low).mean())
    assert np.mean(held) > 0.83
    assert np.mean(widths) < 0.5


def test_gaps_widen_the_intervals_and_keep_their_rate():
    references, mixtures, truth, _ = study(3, 12)
    model = UnmixMethod().fit_rows(references)
    holed = np.where(np.random.default_rng(0).random(mixtures.shape) < 0.5, np.nan, mixtures)
    holed[0] = np.nan
    whole, found = model.unmix(mixtures), model.unmix(holed)
    assert all(np.isnan(each[0]).all() for each in found)
    assert 0.84 < coverage(found, truth) < 0.96
    assert np.nanmean(found.high - found.low) > 1.2 * np.mean(whole.high - whole.low)
    assert (found.typicality < 0.01).mean() < 0.03


def test_units_and_other_rows_play_no_part():
    references, mixtures, _, _ = study(3, 6)
    units, labels = 10.0 ** np.arange(-6, 6, 2), references.codes
    plain = UnmixMethod().fit_rows(references).unmix(mixtures)
    scaled = UnmixMethod().fit_rows(Rows.of(references.values * units, labels))
    for ours, theirs in zip(scaled.unmix(mixtures[:5] * units), plain, strict=True):
        assert ours == pytest.approx(theirs[:5], abs=1e-6)


def test_a_wild_row_gets_finite_shares_and_no_typicality():
    references, mixtures, _, _ = study(4, 8)
    found = UnmixMethod().fit_rows(references).unmix(mixtures[:3] * [[1e3], [1e35], [-1e6]])
    assert ((found.shares >= 0) & (found.shares <= 1)).all()
    assert (found.typicality < 1e-3).all()


def test_twin_sources_are_named_and_their_joint_share_is_known():
    references, mixtures, truth, new = study(3, 10)
    values, labels = np.vstack([references.values, new[1, :30]]), [*references.codes, *[3] * 30]
    model = UnmixMethod().fit_rows(Rows.of(values, labels))
    assert model.test.confused() == [(1, 3)]
    assert UnmixMethod().fit_rows(references).test.confused() == []
    shares, low, high, _ = model.unmix(mixtures, [(1, 3)])
    assert shares[:, 4] == pytest.approx(shares[:, 1] + shares[:, 3])
    assert np.abs(shares[:, 4] - truth[:, 1]).mean() < 0.06
    assert 0.84 < ((low[:, 4] <= truth[:, 1]) & (truth[:, 1] <= high[:, 4])).mean() < 0.97
    assert (high - low)[:, 4].mean() < 0.6 * (high - low)[:, 1].mean()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aaaaaa", "needs 2 to 30 sources"),
        ("aabbcc", "needs 3 different"),
        ("aaabbc", "at least 2 different samples, and 'c'"),
    ],
)
def test_too_few_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        UnmixMethod().fit_rows(
            Rows.of(np.random.default_rng(0).random((6, 3)), [*labels])
        ).test.confused()


def test_the_moments_of_a_cut_normal_variable_are_scipys():
    centres = np.array([-45, -30.1, -29.9, -3, 0, 2, 50])
    expected = truncnorm.stats(-centres, np.inf, loc=centres, moments="mv")
    np.testing.assert_allclose(positive_moments(centres), expected, rtol=1e-3)


def test_no_mixture_leaves_a_constant_column():
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 4)) + 5 * np.eye(3, 4)[y]
    X[:, 3] = 7
    rows = np.array([[2, 2, 1, 7], [2, 2, 1, 9], [2, 2, 1, np.nan]])
    typicality = UnmixMethod().fit_rows(Rows.of(X, y)).unmix(rows).typicality
    assert typicality[1] == 0
    assert typicality[[0, 2]].min() > 0.05
