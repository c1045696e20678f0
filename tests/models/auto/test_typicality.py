import numpy as np
import polars as pl
import pytest

import covaria as cv

NEW = np.arange(300) % 3


def lost(model, X, y=NEW, alpha=0.01):
    return (model.typicality(X)[np.arange(len(y)), y] < alpha).mean()


def means_of(random, width=8):
    return 100 + 2 * random.normal(size=(3, width))


@pytest.mark.parametrize(
    ("units", "classes"),
    [
        (np.arange(108) // 12, np.arange(108) // 12 % 3),
        (np.arange(90) // 3, np.arange(90) // 3 % 3),
        (np.arange(60) // 15, np.arange(60) % 3),
    ],
    ids=["nine specimens", "triplicates", "four runs"],
)
def test_members_from_new_specimens_and_runs_are_seldom_ruled_out(units, classes):
    random, shares = np.random.default_rng(0), []
    for _ in range(10):
        means, shifts = means_of(random), random.normal(size=(units.max() + 1, 8))
        X = means[classes] + shifts[units] + random.normal(size=(len(units), 8)) / 4
        model = cv.NoveltyDetector().fit(X, classes, replicates=units)._model
        shares.append(lost(model, means[NEW] + random.normal(size=(300, 8)) * np.hypot(1, 1 / 4)))
    assert np.mean(shares) < 0.03


def test_a_small_class_that_is_wider_than_the_others_keeps_its_members(shared_data):
    references, new = (
        pl.read_csv(shared_data.parent / "cases" / "design" / f"small_class{end}.csv")
        for end in ("", "_test")
    )
    columns = references.drop("source").columns
    model = cv.AutoClassifier().fit(references[columns], references["source"])
    assert model.assign(new[columns]).fits.mean() >= 0.95


@pytest.mark.parametrize("width", [2, 20, 100])
def test_three_rounded_references_lose_few_members(width):
    tables = np.random.default_rng(0).normal(100, 1, size=(20, 53, width)).round(1)
    assert np.mean([cv.NoveltyDetector().fit(X[:3]).predict(X[3:]) < 0 for X in tables]) < 0.03


def test_a_stranger_between_the_classes_is_caught_where_noise_hides_its_distance():
    random, y = np.random.default_rng(0), np.arange(900) % 3
    X = 9 * np.eye(3, 150)[y] + random.normal(size=(900, 150))
    model = cv.AutoClassifier().fit(X[:600], y[:600])
    strangers = 3 * np.eye(3, 150).sum(axis=0) + random.normal(size=(300, 150))
    by_distance = cv.LinearDiscriminantAnalysis().fit(X[:600], y[:600]).assign(strangers)
    assert lost(model, X[600:]) < 0.03
    assert model.assign(strangers).fits.mean() < by_distance.fits.mean() - 0.2


def test_a_gap_in_the_deciding_column_makes_no_member_strange():
    random, y = np.random.default_rng(0), np.arange(900) % 3
    X = 10 * y[:, None] * np.eye(1, 20) + random.normal(size=(900, 20))
    model = cv.AutoClassifier().fit(X[:600], y[:600])
    X[:, 0] = np.nan
    assert 0.02 < lost(model, X[600:], alpha=0.05) < 0.09


def test_a_row_of_zeros_is_no_embedding_but_a_mean_of_embeddings_is():
    random, y = np.random.default_rng(0), np.arange(200) % 4
    X = random.normal(size=(4, 30))[y] / 2 + random.normal(size=(200, 30))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    found = cv.AutoClassifier().fit(X, y).assign([0 * X[0], X[y == 0][:5].mean(axis=0)])
    assert found.fits.tolist() == [False, True]


def test_among_many_skewed_columns_members_fit_and_a_cell_sixty_ranges_out_does_not():
    X = np.random.default_rng(0).lognormal(0, 1.5, size=(600, 100))
    detector = cv.NoveltyDetector().fit(X[:100])
    far = np.where(np.eye(100), X[:100].max(axis=0) + 60 * np.ptp(X[:100], axis=0), X[100:200])
    assert (detector.predict(X[100:]) < 0).mean() < 0.03
    assert (detector.predict(far) < 0).all()
