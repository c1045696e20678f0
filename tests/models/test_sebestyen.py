import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from tests.samples import Sebestyen, blobs, close


@pytest.mark.parametrize("shape", [(30, 4), (6, 5), (5, 40)])
def test_distances_are_the_mean_over_the_members(shape):
    X, y = blobs(*shape)
    X *= np.arange(1, shape[1] + 1)
    new, model = X[:5] * 1.3 + 0.2, Sebestyen().fit(X, y)
    means = [
        cdist(new @ T.T, X[y == k] @ T.T, "sqeuclidean").mean(axis=1)
        for k, T in enumerate(model.transforms_)
    ]
    close(model.mean_square_distances(new), np.transpose(means))
    close(np.abs(np.linalg.det(model.transforms_)), np.ones(3))
    assert model.predict(new).tolist() == np.argmin(means, axis=0).tolist()


def test_each_map_makes_its_class_the_tightest_sphere():
    X, y = blobs(30, 4)
    for k, T in enumerate(Sebestyen().fit(X, y).transforms_):
        covariance = np.cov(X[y == k].T, ddof=0)
        volume = np.linalg.det(covariance) ** (1 / 4)
        close(T @ covariance @ T.T, volume * np.eye(4))
        close(T @ T.T, np.diag(volume / np.linalg.eigvalsh(covariance)[::-1]))
        close(pdist(X[y == k] @ T.T, "sqeuclidean").mean(), 2 * 4 * volume * 30 / 29)


def test_vowels_are_assigned_by_the_published_formula(vowel):
    X, y, test, _ = vowel
    classes, width, scores = np.unique(y), X.shape[1], []
    for members in (X[y == label] for label in classes):
        covariance = np.cov(members.T, ddof=0)
        inverse, mean = np.linalg.inv(covariance), members.mean(0, keepdims=True)
        squares = cdist(test, mean, "mahalanobis", VI=inverse)[:, 0] ** 2
        scores.append(np.linalg.det(covariance) ** (1 / width) * (squares + width))
    assert (Sebestyen().fit(X, y).predict(test) == classes[np.argmin(scores, axis=0)]).all()


@pytest.mark.parametrize("constant", [1, 3, 5])
def test_a_singular_class_does_not_swallow_the_others(constant):
    y = np.arange(600) % 3
    X = np.random.default_rng(constant).normal(size=(600, 8)) + 12 * np.eye(8)[5 + y]
    X[y == 0, :constant] = 0
    model = Sebestyen().fit(X[:150], y[:150])
    assert len(set(model.shrinkage_)) == 1
    assert (model.predict(X[150:]) == y[150:]).all()
    assert not hasattr(model, "predict_proba")
