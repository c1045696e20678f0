import numpy as np
import pytest
from scipy import special, stats
from sklearn import discriminant_analysis

from tests.samples import LDA, QDA, RDA, blobs, close


def test_matches_scikit_learn_with_its_divisor():
    X, y = (part[7:] for part in blobs())
    theirs = discriminant_analysis.QuadraticDiscriminantAnalysis(store_covariance=True).fit(X, y)
    ours = QDA(ddof=0).fit(X, y)
    close(ours.covariance_, theirs.covariance_)
    close(ours.scalings_, theirs.scalings_)
    close(np.abs(ours.rotations_), np.abs(theirs.rotations_))
    close(ours.decision_function(X), theirs.decision_function(X))
    close(ours.predict_log_proba(X), theirs.predict_log_proba(X))


def test_vowel_errors(vowel):
    X, y, test, truth = vowel
    model = QDA().fit(X, y)
    assert [(model.predict(X) != y).sum(), (model.predict(test) != truth).sum()] == [6, 244]


@pytest.mark.parametrize("shape", [(30, 4), (6, 40)])
def test_the_two_dials_follow_their_formula(shape):
    X, y = blobs(*shape)
    new = blobs(3, shape[1], seed=1)[0]
    own = np.array([np.cov(X[y == k].T) for k in range(3)])
    pooled = own.mean(axis=0)
    logs = []
    for k, blend in enumerate(0.7 * own + 0.3 * pooled):
        target = np.diag(pooled.diagonal()) * np.mean(blend.diagonal() / pooled.diagonal())
        logs.append(
            stats.multivariate_normal(X[y == k].mean(0), 0.8 * blend + 0.2 * target).logpdf(new)
        )
    model = RDA(pooling=0.3, shrinkage=0.2).fit(X, y)
    close(model.predict_log_proba(new), special.log_softmax(logs, axis=0).T)


@pytest.mark.parametrize(("pooling", "kind"), [(0, QDA), (1, LDA)])
def test_the_ends_of_the_pooling_dial(pooling, kind):
    X, y = blobs()
    model = RDA(pooling=pooling, shrinkage=0).fit(X, y)
    close(model.predict_proba(X), kind().fit(X, y).predict_proba(X))
    close(model.typicality(X), kind().fit(X, y).typicality(X))
