import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.cross_decomposition import PLSRegression

import covaria as cv
from covaria.steps.projections import PLS
from tests.samples import blobs, close


@pytest.mark.parametrize("width", [8, 90])
def test_scores_equal_those_of_nipals(width):
    X, y = blobs(15, width)
    X, y = X[7:] * np.geomspace(1, 1e4, width), y[7:]
    peer = PLSRegression(5, scale=False, tol=1e-22, max_iter=10_000)
    expected = peer.fit(zscore(X, ddof=1), np.eye(3)[y]).x_scores_
    scores = (X - X.mean(axis=0)) @ PLS(5).directions(cv.Moments.of(X, y)).T
    close(scores * np.sign(scores[0] * expected[0]), expected, 1e-6)


def test_components_end_with_the_rank_and_too_many_are_refused():
    X, y = blobs()
    moments = cv.Moments.of(np.hstack([X, X]), y)
    assert len(PLS(7).directions(moments)) == 4
    with pytest.raises(cv.InputError, match="1 to 8 components"):
        PLS(9).directions(moments)
