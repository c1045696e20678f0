import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits

import covaria as cv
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


def test_vowel_errors(vowel):
    X, y, test, truth = vowel
    assert (Sebestyen().fit(X, y).predict(test) != truth).mean() < 0.48


def test_a_singular_class_does_not_swallow_the_others():
    X, y = load_digits(return_X_y=True)
    assert len(set(Sebestyen().fit(X, y).shrinkage_)) == 1
    assert cv.evaluate(Sebestyen(), X, y, cv=5).accuracy > 0.96
    assert not hasattr(Sebestyen(), "predict_proba")
