import numpy as np
import pytest
from sklearn import discriminant_analysis

from tests.samples import LDA, THREE_DIAMONDS, blobs, close, diamond, labelled


@pytest.mark.parametrize("class_count", [2, 4, 70])
def test_matches_scikit_learn_with_its_divisor(class_count):
    X, y = (part[7:] for part in blobs(30, 5, class_count))
    ours = LDA(ddof=0).fit(X, y)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(store_covariance=True).fit(X, y)
    for name in ("means", "priors", "covariance", "xbar", "coef", "intercept"):
        close(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"))
    close(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    close(ours.predict_proba(X), theirs.predict_proba(X))
    close(ours.decision_function(X), theirs.decision_function(X))
    close(np.abs(ours.transform(X)), np.abs(theirs.transform(X)))


def test_posteriors_near_and_far():
    model = LDA().fit(*THREE_DIAMONDS)
    close(model.predict_proba([[0.5, 1]]), [[0.032708, 0.656964, 0.310328]], 1e-6)
    close(model.predict_log_proba([[1000, 0]]), [[-6000, 0, -3003.75]])
    assert model.assign([[1000, 0], [2, 0]]).assigned.tolist() == [None, 1]


@pytest.mark.parametrize(("ddof", "expected"), [(1, 0.956316), (0, 0.971545)])
@pytest.mark.parametrize("priors", [(0.9, 0.1), {1: 1, 0: 9}])
def test_priors_never_change_the_covariance(ddof, expected, priors):
    model = LDA(priors=priors, ddof=ddof).fit(*labelled([-1, 1], [2, 2, 6, 6]))
    close(model.predict_proba([[1]])[0, 0], expected, 1e-6)


def test_a_prior_of_zero_rules_a_class_out_and_bad_priors_are_refused():
    X, y = THREE_DIAMONDS
    assert 0 not in LDA(priors=[0, 1, 1]).fit(X, y).predict(X)
    for priors in ([0.5, 0.5], [-1, 1, 1], {0: 1}, "uniform"):
        with pytest.raises(ValueError, match="priors"):
            LDA(priors=priors).fit(X, y)


def test_a_class_of_one():
    model = LDA(priors="equal").fit(*labelled(diamond(0, 0), [[5, 0]]))
    close(model.predict_proba([[3, 0]])[0, 1], 0.977023, 1e-6)


def test_features_sphere_the_classes_and_order_the_means():
    X, y = blobs(30, 6, 4)
    model = LDA().fit(X, y)
    scores = model.transform(X)
    means = np.array([scores[y == k].mean(axis=0) for k in range(4)])
    close((scores - means[y]).T @ (scores - means[y]) / 116, np.eye(3))
    close(means.T @ means / 4, np.diag(model.between_variance_))
    close(model.normalization_.T @ model.covariance_ @ model.normalization_, np.eye(6))
    close(scores, (X - model.xbar_) @ model.scalings_)
    close(LDA().fit(X * [1, 1e-5, 1e5, 1, 3, 1], y).transform(X * [1, 1e-5, 1e5, 1, 3, 1]), scores)


def test_the_fewest_axes_that_reach_an_amount_are_kept():
    kept = [LDA(min_between_variance=v).fit(*THREE_DIAMONDS).n_components_ for v in (4, 4.1, 7)]
    assert kept == [1, 2, 2]
    with pytest.raises(ValueError, match="together hold 7"):
        LDA(min_between_variance=7.1).fit(*THREE_DIAMONDS)
    with pytest.raises(ValueError, match="at most 2"):
        LDA(3).fit(*THREE_DIAMONDS)


def test_vowel_errors_and_axes(vowel):
    X, y, test, truth = vowel
    model = LDA(1).fit(X, y)
    assert [(model.predict(X) != y).sum(), (model.predict(test) != truth).sum()] == [167, 257]
    assert [LDA(share).fit(X, y).transform(X).shape[1] for share in (0.9, 0.95)] == [2, 3]
    close(LDA(3).fit(X, y).explained_variance_ratio_.cumsum(), [0.5617, 0.9135, 0.9580], 1e-4)
    reduced = [LDA(count, reduced_rank=True).fit(X, y) for count in range(1, 11)]
    errors = [(model.predict(test) != truth).sum() for model in reduced]
    assert errors == [323, 227, 229, 236, 238, 256, 256, 257, 255, 257]
    assert (reduced[1].distances(test).argmin(axis=1) + 1 != truth).sum() == 227
