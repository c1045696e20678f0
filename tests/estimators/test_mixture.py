import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import mixture
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import estimator_checks

import covaria as cv
from covaria.estimators.mixture import GaussianMixture
from tests.samples import close

KINDS = ["full", "tied", "diag", "spherical"]
IRIS = load_iris().data
ATTRIBUTES = "weights_ means_ covariances_ precisions_ precisions_cholesky_ lower_bound_ n_iter_"


def groups(sizes=(60, 50, 40), width=4, gap=8.0, seed=0):
    random = np.random.default_rng(seed)
    centres = random.normal(size=(len(sizes), width))
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    y = np.repeat(np.arange(len(sizes)), sizes)
    return centres[y] * gap / distances[distances > 0].min() + random.normal(
        size=(len(y), width)
    ), y


def agreement(X, y, **settings):
    model = GaussianMixture(**settings).fit(X)
    assert model.n_components_ == len(set(y))
    return adjusted_rand_score(y, model.predict(X[: len(y)]))


@estimator_checks.parametrize_with_checks([GaussianMixture(), GaussianMixture(2)])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        *product(KINDS, [None, "random"]),
        *product(["full", "diag", "spherical"], ["k-means++", "random_from_data"]),
    ],
)
def test_given_a_count_it_is_scikit_learns_mixture(kind, start):
    settings = {"covariance_type": kind, "random_state": 1, "tol": 1e-4, "max_iter": 500}
    settings |= {"init_params": start} if start else {}
    ours, theirs = (
        each(3, **settings).fit(IRIS) for each in (GaussianMixture, mixture.GaussianMixture)
    )
    for name in ATTRIBUTES.split():
        close(getattr(ours, name), getattr(theirs, name), 1e-6)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        close(getattr(ours, name)(IRIS), getattr(theirs, name)(IRIS), 1e-6)
    close(ours.sample(20)[0], theirs.sample(20)[0], 1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["diag", "spherical"])
@pytest.mark.parametrize(("gap", "offset"), [(1, 0), (1, 1e5), (30, 0), (1e6, 0)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_diagonal_step_is_exact_wherever_the_components_lie(kind, gap, offset, dtype):
    X, y = groups((4000, 3000, 1500, 500), width=6, gap=1)
    X[:, 0] = 0.1
    X[y == 3, 1] = 7
    X = (X + offset + gap * (y[:, None] > 1)).astype(dtype)
    exact, means = X.astype(float), np.array([X[y == code].mean(0, float) for code in range(4)])
    precisions = np.ones((4, 6) if kind == "diag" else 4)
    start = {"weights_init": [0.25] * 4, "means_init": means, "precisions_init": precisions}
    model = GaussianMixture(4, covariance_type=kind, max_iter=1, **start).fit(X)
    shares = special.softmax(-((exact[:, None] - means) ** 2).sum(axis=2) / 2, axis=1).T
    means = np.array([np.average(exact, 0, own) for own in shares])
    variances = 1e-6 + np.array(
        [np.average((exact - mean) ** 2, 0, own) for mean, own in zip(means, shares, strict=True)]
    )
    variances = variances if kind == "diag" else variances.mean(axis=1)
    tolerance = 1e-4 if dtype is np.float32 else 1e-7
    np.testing.assert_allclose(model.covariances_, variances, tolerance)
    logs = stats.norm.logpdf(exact[:, None], means, np.sqrt(variances).reshape(4, -1)).sum(axis=2)
    expected = special.logsumexp(logs + np.log(shares.mean(axis=1)), axis=1)
    close(model.score_samples(X), expected, tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_float32_is_kept(kind):
    X = IRIS.astype(np.float32)
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    arrays = [getattr(model, name) for name in ATTRIBUTES.split()[:5]]
    arrays += [model.predict_proba(X), model.score_samples(X)]
    assert {array.dtype for array in arrays} == {np.dtype(np.float32)}
    close(model.score_samples(X), clone(model).fit(IRIS).score_samples(IRIS), 1e-4)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_many_wide_components_take_no_more_room_than_in_scikit_learn(kind):
    X = np.random.default_rng(0).normal(size=(1100, 768))
    settings = {"covariance_type": kind, "init_params": "random_from_data", "random_state": 0}
    model = GaussianMixture(512, tol=np.inf, reg_covar=0.1, **settings).fit(X)
    assert len(pickle.dumps(model)) < 1.05 * len(pickle.dumps(model.to_sklearn()))


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_diagonal_typicality_allows_for_correlated_columns(kind):
    X = groups((6000, 6000), width=20, gap=40)[0]
    X += 2 * np.random.default_rng(1).normal(size=(len(X), 1))
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X[::10])
    assert 0.003 < (model.typicality(X).max(axis=1) < 0.01).mean() < 0.025
    unknowns = pd.DataFrame(np.r_[X[:50], X[:1] + 100]).add_prefix("x")
    unknowns.iloc[:10, 3] = np.nan
    verdicts = cv.predict(model, unknowns).rows["verdict"].to_list()
    assert verdicts[-1] == "none"
    assert verdicts.count("one") >= 48


@pytest.mark.parametrize("kind", KINDS)
def test_an_unfitted_mixture_scores_once_its_parameters_are_assigned(kind):
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(IRIS)
    ours = GaussianMixture(3, covariance_type=kind)
    ours.covariances_ = theirs.covariances_ * 2
    ours.covariances_ /= 2
    ours.weights_, ours.means_ = theirs.weights_, theirs.means_
    close(ours.score_samples(IRIS), theirs.score_samples(IRIS))
    # Assigned parameters count as exact, so the squared distances are chi-square.
    factors = theirs.precisions_cholesky_
    if kind in ("diag", "spherical"):
        factors = factors.reshape(3, -1, 1) * np.eye(4)
    squares = (((IRIS - theirs.means_[:, None]) @ factors) ** 2).sum(axis=2).T
    close(ours.typicality(IRIS), stats.chi2.sf(squares, 4), 1e-5)
    ours.precisions_cholesky_ = theirs.precisions_cholesky_ = theirs.precisions_cholesky_ * 2
    close(ours.predict_proba(IRIS), theirs.predict_proba(IRIS))


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_given_start_and_a_warm_one_are_followed(kind):
    X = groups((9000, 9000), gap=2)[0] + 1e4
    precisions = {"full": [np.eye(4)] * 2, "tied": np.eye(4), "diag": np.ones((2, 4))}
    start = {"weights_init": [0.3, 0.7], "means_init": X[:2], "covariance_type": kind, "tol": 0}
    start["precisions_init"] = np.array(precisions.get(kind, [1.0, 2.0]))
    with pytest.warns(ConvergenceWarning):
        ours = GaussianMixture(2, max_iter=2, warm_start=True, **start).fit(X).fit(X)
    with pytest.warns(ConvergenceWarning):
        theirs = mixture.GaussianMixture(2, max_iter=4, init_params="random", **start).fit(X)
    close(ours.means_ - 1e4, theirs.means_ - 1e4, 1e-5)
    close(ours.covariances_, theirs.covariances_, 1e-5)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_assigned_attributes_are_used(kind):
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(IRIS)
    ours = GaussianMixture(3, covariance_type=kind).fit(IRIS * 2)
    for name in ("weights_", "means_", "precisions_cholesky_"):
        setattr(ours, name, getattr(theirs, name))
    close(ours.score_samples(IRIS), theirs.score_samples(IRIS))


def test_the_likeliest_of_several_starts_is_kept():
    settings = {"n_components": 6, "n_init": 4, "random_state": 0}
    theirs = mixture.GaussianMixture(**settings).fit(IRIS)
    close(GaussianMixture(**settings).fit(IRIS).lower_bound_, theirs.lower_bound_)


def test_the_hierarchy_reaches_the_best_of_many_starts():
    best = mixture.GaussianMixture(3, n_init=5, random_state=0).fit(IRIS).score(IRIS)
    assert GaussianMixture(3, init_params="hierarchy").fit(IRIS).score(IRIS) > best - 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 151}, "n_samples >= n_components"),
        ({"n_components": 60, "regularized": True}, "at most"),
        ({"covariance_type": "round"}, "covariance_type"),
        ({"n_components": 2, "weights_init": [0.9, 0.9]}, "add up to 1"),
        ({"n_components": 2, "means_init": [[1.0]]}, "must be 2 x 4"),
        ({"n_components": 1, "precisions_init": -np.eye(4)[None]}, "positive definite"),
        ({"means_init": IRIS[:3]}, "its own start"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**settings).fit(IRIS)


@pytest.mark.parametrize(
    "cloud",
    [
        lambda normal, random: normal,
        lambda normal, random: np.exp(normal),
        lambda normal, random: normal / np.sqrt(random.chisquare(3, (len(normal), 1)) / 3),
        lambda normal, random: random.lognormal(size=normal.shape) @ normal[: normal.shape[1]],
        lambda normal, random: np.round(normal),
        lambda normal, random: np.where(normal < -0.6, 0, np.exp(normal / 2)),
        lambda normal, random: normal.repeat(3, 0) + random.normal(0, 0.01, (3 * len(normal), 1)),
    ],
    ids=[
        "gaussian",
        "lognormal",
        "student",
        "mixed skew",
        "rounded",
        "censored",
        "repeat readings",
    ],
)
def test_one_cloud_is_one_group(cloud):
    random, counts = np.random.default_rng(0), []
    for size, width in [(40, 3), (150, 2), (100, 12), (250, 5), (50, 100)]:
        mixing = np.eye(width) + random.normal(size=(width, width)) / width**0.5 / 2
        normal = random.normal(size=(max(size, width), width)) @ mixing
        counts.append(GaussianMixture().fit(cloud(normal, random)[: 3 * size]).n_components_)
    assert counts == [1] * 5


@pytest.mark.parametrize(
    "shape",
    [
        {"sizes": (300, 30, 10)},
        {"sizes": (6, 6, 6), "gap": 20},
        {"sizes": (20,) * 18, "width": 6},
        {"width": 1},
        {"sizes": (20, 20, 20), "width": 300, "gap": 16},
        {"sizes": (3000, 2000, 40)},
    ],
    ids=str,
)
def test_finds_the_groups_and_their_count(shape):
    assert agreement(*groups(**shape)) > 0.97


@pytest.mark.parametrize("width", [2, 8])
def test_finds_long_parallel_groups(width):
    random, y = np.random.default_rng(0), np.repeat([0, 1, 2], 90)
    X = random.normal(size=(270, width))
    X[:, 0] *= 25
    X[:, 1] += 7 * y
    assert agreement(X @ stats.ortho_group.rvs(width, random_state=0), y) > 0.97


def test_finds_groups_that_cross_without_a_valley():
    random, y = np.random.default_rng(0), np.repeat([0, 1], 200)
    X = random.normal(size=(400, 2)) * np.array([[4, 0.5], [0.5, 4]])[y] + [0, 6] * y[:, None]
    assert agreement(X, y) > 0.75


def test_strays_make_no_group_and_fit_none():
    X, y = groups()
    random = np.random.default_rng(1)
    strays = np.r_[random.uniform(-60, 60, (25, 4)), random.normal(500, 1, (3, 4)), [[1e7] * 4]]
    model = GaussianMixture().fit(np.r_[X, strays])
    assert adjusted_rand_score(y, model.predict(X)) > 0.97
    assert model.n_components_ == 3
    assert model.typicality(strays).max() < 0.01


def test_gaps_and_wild_cells_do_not_hide_the_groups():
    X, y = groups(width=8)
    X += 50
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    X[:6, 0] = -999
    model = GaussianMixture().fit(X)
    assert model.n_components_ == 3
    assert adjusted_rand_score(y[6:], model.predict(X[6:])) > 0.98
    assert np.isfinite(model.score_samples(X)).all()


def test_neither_order_nor_units_change_the_groups():
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    other = X[order] * np.geomspace(1e-3, 1e5, X.shape[1])
    first, second = GaussianMixture().fit(X), GaussianMixture().fit(other)
    close(second.predict_proba(other), first.predict_proba(X)[order], 1e-6)
    assert adjusted_rand_score(y, first.predict(X)) > 0.85


def test_densities_and_samples_are_in_the_original_units():
    X = np.exp(groups((300, 200), width=1, gap=7)[0] / 2)
    model = GaussianMixture().fit(X)
    assert model.scales_ == ("log",)
    grid = np.geomspace(X.min() / 1000, X.max() * 30, 4000)
    assert np.trapezoid(np.exp(model.score_samples(grid[:, None])), grid) == pytest.approx(1, 0.01)
    assert (
        stats.ks_2samp(model.set_params(random_state=0).sample(500)[0][:, 0], X[:, 0]).pvalue > 0.01
    )


def test_the_attributes_give_the_density():
    X = groups()[0] + 100
    model = GaussianMixture().fit(X)
    laws = map(stats.multivariate_normal, model.means_, model.covariances_)
    close(model.score_samples(X), np.log(model.weights_ @ [law.pdf(X) for law in laws]))
    close(model.precisions_ @ model.covariances_, np.tile(np.eye(4), (3, 1, 1)))


def test_new_members_get_the_stated_rates():
    X, y = groups((3000, 3000), width=3, gap=3.5)
    model = GaussianMixture().fit(X[::10])
    probabilities = model.predict_proba(X)
    found = probabilities.argmax(axis=1)
    right = max((found == y).mean(), (found != y).mean())
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.015)
    own = y if (found == y).mean() > 0.5 else 1 - y
    assert 0.002 < (model.typicality(X)[np.arange(len(X)), own] < 0.01).mean() < 0.025


@pytest.mark.parametrize(("count", "kind"), [("auto", "full"), *((3, kind) for kind in KINDS)])
def test_dask_and_a_saved_model_give_the_same_answers(count, kind, tmp_path):
    chunked = pytest.importorskip("dask.array")
    X = groups((1500, 1000, 500))[0]
    model = GaussianMixture(count, covariance_type=kind, init_params="hierarchy").fit(X)
    close(clone(model).fit(chunked.from_array(X, (700, 4))).means_, model.means_, 1e-6)
    cv.save(model, tmp_path / "groups.covaria")
    again = cv.load(tmp_path / "groups.covaria")
    close(again.score_samples(X), model.score_samples(X))
    close(again.typicality(X), model.typicality(X))
    close(again.covariances_, model.covariances_)
    assert again.n_components == count
