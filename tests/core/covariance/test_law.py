import pickle

import numpy as np
import pytest
from scipy import stats

from covaria import AutoClassifier, Moments, load, save
from tests.samples import CLASSIFIERS, LDA, QDA, RDA, Sebestyen, blobs, close


def correlated(random, count, width):
    root = np.linalg.cholesky(0.8 ** np.abs(np.subtract.outer(range(width), range(width))))
    y = np.repeat(range(3), count)
    return random.standard_normal((len(y), width)) @ root.T, y, 3 * np.eye(3, width)[y]


@pytest.mark.parametrize("model", [LDA(), LDA(ddof=0), QDA(), QDA(ddof=0), Sebestyen()], ids=repr)
def test_without_shrinkage_the_law_is_hotellings(model):
    X, y = blobs(20, 4)
    new, own = blobs(3, 4, seed=1)[0], [np.cov(X[y == k].T) for k in range(3)]
    covariance, freedom = (np.mean(own, axis=0), 57) if isinstance(model, LDA) else (own[1], 19)
    gaps = new - X[y == 1].mean(axis=0)
    squared = np.vecdot(gaps, np.linalg.solve(covariance, gaps.T).T)
    expected = stats.f.sf(squared * 20 / 21 * (freedom - 3) / (freedom * 4), 4, freedom - 3)
    close(model.fit(X, y).typicality(new)[:, 1], expected)


@pytest.mark.parametrize("kind", [*CLASSIFIERS, "moments"])
@pytest.mark.parametrize(("count", "width", "trials"), [(12, 6, 20), (25, 120, 4), (1000, 10, 1)])
def test_true_members_fall_below_five_percent_about_that_often(kind, count, width, trials):
    random, below = np.random.default_rng(1), []
    for _ in range(trials):
        noise, y, means = correlated(random, count, width)
        X = noise + means
        model = QDA().fit_moments(Moments.of(X, y)) if kind == "moments" else kind().fit(X, y)
        noise, y, means = correlated(random, 400, width)
        below.append(np.mean(model.typicality(noise + means)[np.arange(len(y)), y] < 0.05))
        if width == 120:
            assert np.mean(model.typicality(3 * noise + means).max(axis=1) < 0.01) > 0.99
    assert 0.02 < np.mean(below) < 0.1


@pytest.mark.parametrize("kind", [LDA, QDA, RDA])
def test_classes_of_two_rows_do_not_reject_their_own_members(kind):
    y, below = np.arange(330) % 15, []
    for random in map(np.random.default_rng, range(12)):
        X = random.standard_normal((330, 10)) + 3 * random.standard_normal((15, 10))[y]
        typicality = kind().fit(X[:30], y[:30]).typicality(X[30:])
        below.append(np.mean(typicality[np.arange(300), y[30:]] < 0.01))
    assert np.mean(below) < 0.01


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_typicality_does_not_depend_on_the_other_rows(kind):
    X, y = blobs(8, 7)
    model = kind().fit(X, y)
    close(model.typicality(X[:1]), model.typicality(np.vstack([X, 100 * X] * 500))[:1])


def test_repeat_readings_do_not_make_new_samples_look_strange():
    random = np.random.default_rng(0)
    noise, y, means = correlated(random, 15, 80)
    X = np.repeat(noise + means, 2, axis=0) + 0.05 * random.standard_normal((90, 80))
    model = RDA().fit(X, y.repeat(2), replicates=np.arange(90) // 2)
    noise, y, means = correlated(random, 300, 80)
    assert np.mean(model.typicality(noise + means)[np.arange(900), y] < 0.05) < 0.12


@pytest.mark.parametrize("kind", [LDA, QDA, Sebestyen])
@pytest.mark.parametrize("shape", [(12, 5), (8, 60)])
def test_a_weight_counts_as_copies_under_shrinkage(kind, shape):
    X, y = blobs(*shape)
    weights, new = np.random.default_rng(0).integers(0, 4, len(y)), blobs(4, shape[1], seed=1)[0]
    weighted = kind(shrinkage=0.3).fit(X, y, sample_weight=weights)
    copied = kind(shrinkage=0.3).fit(X.repeat(weights, axis=0), y.repeat(weights))
    close(weighted.typicality(new), copied.typicality(new), 1e-6)


def unlike(count, width, seed):
    """Heavy tails, in classes of unlike spread."""
    random, y = np.random.default_rng(seed), np.arange(3 * count) % 3
    sizes = np.array([0.5, 1, 2])[y] / np.sqrt(random.chisquare(4, len(y)) / 4)
    return random.standard_normal((len(y), width)) * sizes[:, None] + 9 * np.eye(3, width)[y], y


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize(("count", "width", "trials"), [(1000, 8, 2), (40, 30, 8), (25, 150, 8)])
def test_each_class_holds_its_rate_where_the_exact_law_fails(kind, count, width, trials):
    found = np.empty((trials, 1500))
    for seed in range(trials):
        new, codes = unlike(500, width, 100 + seed)
        found[seed] = kind().fit(*unlike(count, width, seed)).typicality(new)[range(1500), codes]
    assert all(0.02 < np.mean(found[:, codes == code] < 0.05) < 0.09 for code in range(3))
    assert 0.003 < np.mean(found < 0.01) < 0.025


def test_a_large_sorted_table_holds_its_rate_from_a_sample_by_position():
    (X, y), (new, codes) = unlike(30_000, 4, seed=0), unlike(5000, 4, seed=1)
    order = np.lexsort((X[:, 3], y))
    found = LDA().fit(X[order], y[order]).typicality(new)[range(15_000), codes]
    assert 0.04 < np.mean(found < 0.05) < 0.06


@pytest.mark.parametrize("kind", [LDA, RDA, AutoClassifier])
@pytest.mark.parametrize(("count", "width"), [(100, 4), (1500, 4), (15_000, 4), (10, 50)])
def test_writing_to_the_table_after_the_fit_changes_nothing(kind, count, width):
    (X, y), new = unlike(count, width, seed=0), unlike(5, width, seed=1)[0]
    expected, model = kind().fit(X, y).typicality(new), kind().fit(X, y)
    X[:], y[:] = np.nan, 0
    assert np.array_equal(model.typicality(new), expected)


def test_two_wild_rows_do_not_hide_a_stranger():
    X, y = unlike(40, 4, seed=0)
    X[:2, 3] = 60
    assert LDA().fit(X, y).typicality([[9, 0, 50, 0]]).max() < 0.01


def test_a_streamed_law_is_settled_before_its_rows_are_dropped(tmp_path):
    X, y = unlike(100, 4, seed=0)
    expected = QDA().fit(X, y).typicality(X)
    streams = [QDA().partial_fit(X[:99], y[:99]).partial_fit(X[99:], y[99:]) for _ in range(2)]
    pickled = pickle.dumps(streams[0])
    save(streams[1], tmp_path / "model")
    assert not any(row.tobytes() in pickled + (tmp_path / "model").read_bytes() for row in X)
    for model in (pickle.loads(pickled), load(tmp_path / "model")):
        close(model.typicality(X), expected, 1e-7)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("distance", [2, 4, 6])
def test_an_unseen_class_is_accepted_as_often_as_theory_says(kind, distance):
    random, y = np.random.default_rng(distance), np.arange(4000) % 2
    mixing, axes = np.eye(5) + random.normal(size=(5, 5)) / 4, np.eye(5)
    X = (random.normal(size=(4000, 5)) + 30 * y[:, None] * axes[0]) @ mixing
    unseen = (random.normal(size=(4000, 5)) + distance * axes[1]) @ mixing
    accepted = kind().fit(X, y).assign(unseen, alpha=0.05).fits.mean()
    expected = stats.ncx2.cdf(stats.chi2.isf(0.05, 5), 5, distance**2)
    assert accepted == pytest.approx(expected, abs=0.04)
